"""What a fit assumes of its noise, and what follows for the rows that a search holds out."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_choice
from pysmooth._base.types import Floats, Integers
from pysmooth._data.geometry import Geometry, Role
from pysmooth._data.order import column_order
from pysmooth._data.rows import Rows
from pysmooth._noise.evidence import find_evidence

if TYPE_CHECKING:
    from pysmooth._noise.series import SerialNoise
    from pysmooth._noise.timeline import Timeline

# With fewer clusters than this, the variation between them cannot give a standard error.
FEWEST_CLUSTERS = 5
# With at most this many locations, x is treated like a factor: no location can be predicted from
# the others.
FEW_LOCATIONS = _core.FEW_LOCATIONS
# Clusters are dealt into this many folds.
_FOLDS = 10
# Each fold costs a pass over the rows, so data with more rows than this gets fewer folds.
_MANY_ROWS = 50_000
# The number of folds for such data.
_FEWER_FOLDS = 3


class Noise(NamedTuple):
    """The option `noise`. Clusters are stored in `Rows`, and combine with any kind except
    serial."""

    # "auto" acts as "tied", unless `examined` finds it serial.
    kind: str = "auto"
    # Whether the noise is not serial but the signal has cycles, which the search must then fit.
    beside_cycles: bool = False
    # Whether "auto" must not be examined: either it has been, or the fit was pickled by a version
    # that did not test for serial noise.
    final: bool = False

    @property
    def ties_share(self) -> bool:
        """Whether rows at one location may share an effect."""
        return self.kind != "independent"

    def holds_out_locations(
        self, data: _core.HeldOut, geometry: Geometry | None, run: _core.Run
    ) -> bool:
        """Whether a search holds out all the rows at a location together, and not one at a time."""
        locations = data.locations()
        if locations.index is None:
            return True
        if not self.ties_share or geometry is None or not len(geometry.categories):
            return self.ties_share and data.by_location
        # Each level has its own locations, so only those along the other columns are counted.
        measured = locations.x.take(geometry.measured, axis=1)
        return measured.size > 0 and len(_core.Locations(measured, run, exact=True)) > FEW_LOCATIONS

    def series(
        self, x: Floats, y: Floats, weights: Floats | None, run: _core.Run
    ) -> "SerialNoise | None":
        """The model of serial noise, for distinct locations in ascending order with their mean
        responses and total weights. None unless the noise is serial or beside cycles."""
        if self.kind != "serial" and not self.beside_cycles:
            return None
        from pysmooth._noise.series import model_series

        return model_series(x, y, weights, run, correlated=self.kind == "serial")

    def timeline(self, rows: Rows, run: _core.Run) -> "Timeline":
        """The model of serial noise for rows with any columns."""
        from pysmooth._noise.timeline import Timeline

        return Timeline(rows, first_dates(rows) or 0, run)

    def examined(self, rows: Rows, stabilised: Callable[[Rows], Rows]) -> "Noise":
        """Turn "auto" into "serial" if the rows are clearly correlated along their single column.
        `stabilised` transforms the responses so that their noise is roughly Gaussian."""
        plain = rows.layout.width == 1 and rows.layout.geometry is None
        if (
            self.kind != "auto"
            or self.final
            or not plain
            or rows.of_classes
            or rows.clusters is not None
        ):
            return self
        rows, locations = stabilised(rows), _core.Locations(rows.x, _core.Run(1))
        evidence = find_evidence(locations, rows.y, rows.weights)
        return SERIAL if evidence.serial else Noise("auto", evidence.cycles, final=True)


AUTOMATIC, INDEPENDENT, SERIAL = Noise(), Noise("independent"), Noise("serial")


def _is_line(rows: Rows, column: int) -> bool:
    return rows.layout.geometry is None or rows.layout.geometry.roles[column] == Role.LINE


def first_dates(rows: Rows) -> int | None:
    """The first column of dates that has no period."""
    for j, column in enumerate(rows.layout.columns):
        if column.kind == "dates" and _is_line(rows, j):
            return j
    return None


def _obstacle_to_serial(rows: Rows) -> str | None:
    """Why these rows cannot have serial noise, as the end of an error message. None if they can."""
    if rows.clusters is not None:
        return "does not combine with clusters, which already allow any correlation within one"
    if (geometry := rows.layout.geometry) is None or _is_line(rows, first_dates(rows) or 0):
        return None
    return (
        f"does not combine with {' or '.join(geometry.options())} on the first column, which then "
        "has no order; put the time first"
    )


def check_noise(kind: Any, rows: Rows) -> Noise:
    """Check that the rows, with their clusters, can have noise of this kind."""
    if rows.clusters is not None and (count := rows.clusters.max() + 1) < FEWEST_CLUSTERS:
        raise ValueError(
            f"clusters must mark at least {FEWEST_CLUSTERS} clusters; got {count}. With so "
            "few, fit each separately, or make their label a column of x"
        )
    if check_choice(kind, "noise", ("auto", "independent", "tied", "serial")) == "auto":
        return AUTOMATIC
    if kind == "serial" and (obstacle := _obstacle_to_serial(rows)):
        raise ValueError(f'noise="serial" {obstacle}')
    return Noise(str(kind))


def read_noise(kind: Any, rows: Rows) -> Noise:
    """As `check_noise`, but "auto" becomes serial if there are dates and no clusters. That does not
    apply to a classifier, which has no intervals and searches for the best held-out Brier score."""
    noise = check_noise(kind, rows)
    if noise is not AUTOMATIC or first_dates(rows) is None:
        return noise
    return noise if rows.of_classes or rows.clusters is not None else SERIAL


def deal_folds(x: Floats, clusters: Integers, run: _core.Run, share: float = 1.0) -> Integers:
    """Each row's fold, from 0.

    Clusters are dealt out in the order of their lowest first coordinate, so that no fold takes a
    whole stretch of x. `share` is the share of the whole data that these rows are.
    """
    lowest = np.full(clusters.max() + 1, np.inf)
    np.minimum.at(lowest, clusters, x[:, 0])
    folds = np.empty(len(lowest), dtype=np.int64)
    count = _FOLDS if len(x) <= share * _MANY_ROWS else _FEWER_FOLDS
    folds[column_order(lowest, run)] = np.arange(len(lowest)) % count
    return folds[clusters]
