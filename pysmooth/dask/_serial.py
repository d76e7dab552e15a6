"""Refuses rows whose noise is serial. Chunks may hold the times in any order, so a fit to them
cannot follow a correlation from each time to the next."""

import functools
from dataclasses import dataclass

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Data
from pysmooth._data.rows import Rows
from pysmooth._noise.evidence import find_evidence
from pysmooth._noise.families import ALL_FAMILIES, stabilised
from pysmooth._noise.noise import FEW_LOCATIONS, first_dates
from pysmooth.dask._partitions import Partitions
from pysmooth.dask._pools import Pools
from pysmooth.dask._reader import Reader
from pysmooth.dask._survey import Survey

# The number of consecutive locations that are examined for serial noise.
_STRETCH = 4096

SERIAL_ADVICE = (
    "Serial noise is not built for data in chunks. Pass labels of long stretches, such as months, "
    'as clusters, or pass noise="independent" to accept limits that may be too narrow'
)


@dataclass(frozen=True)
class _Stretch:
    """The `_STRETCH` lowest values of x, each with its rows pooled."""

    pools: Pools

    @classmethod
    def of(cls, pools: Pools) -> "_Stretch":
        pools = pools.take(np.argsort(pools.x[:, 0]))
        pools = pools.merged(pools.x[:, 0])
        return cls(pools.take(np.arange(min(len(pools.x), _STRETCH))))

    def __add__(self, other: "_Stretch") -> "_Stretch":
        return self.of(self.pools.joined(other.pools))


def _take_stretch(reader: Reader, start: float, _: int, parts: dict[str, Data]) -> _Stretch | None:
    if (part := reader.read(parts)) is None:
        return None
    x, y, weights = part.rows.x, part.rows.y, part.weights
    if not len(locations := np.unique(x[x >= start])[:_STRETCH]):
        return None
    chosen = np.flatnonzero((x[:, 0] >= start) & (x[:, 0] <= locations[-1]))
    y = (
        stabilised(ALL_FAMILIES[reader.family], y[chosen])
        if reader.family in ALL_FAMILIES
        else y[chosen]
    )
    own = np.ones(len(chosen)) if weights is None else weights[chosen]
    return _Stretch.of(Pools.of_rows(x[chosen], y, own))


def refuse_serial(partitions: Partitions, reader: Reader, survey: Survey, outline: Rows) -> None:
    """Raises where `noise="auto"` would be serial in memory."""
    layout = outline.layout
    if (dates := first_dates(outline)) is not None:
        if survey.columns[dates].distinct > FEW_LOCATIONS:
            raise ValueError(
                f'noise="auto" is serial along the dates in {layout.label(dates)}. {SERIAL_ADVICE}'
            )
    elif layout.width == 1 and layout.geometry is None:
        # As in memory, the stretch is taken from the middle of the column.
        (values,) = survey.columns
        start = np.quantile(values.with_bounds, max(1 - _STRETCH / values.distinct, 0) / 2)
        pools = partitions.add_up(functools.partial(_take_stretch, reader, start)).pools
        weights = pools.weights / pools.weights.max()
        if find_evidence(_core.Locations(pools.x, _core.Run(1)), pools.y, weights).serial:
            raise ValueError(
                f'noise="auto" finds the noise correlated along {layout.label(0)}. {SERIAL_ADVICE}'
            )
