"""A summary of the rows for choosing a bandwidth. Its size is bounded, and two can be added."""

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.description import for_distances
from pysmooth._data.layout import Layout
from pysmooth._data.reader import read_chunk
from pysmooth._data.tables import read_queries
from pysmooth.dask._pools import FINEST, Pools, at_some_locations, in_cells

# Keeps the sample independent of data that was itself drawn with a small seed.
_SALT = 0x5EED_0F_5A3B1E
# Pooling makes about a dozen copies of its rows, so a chunk is sketched in slices of this size.
_ROWS_AT_ONCE = 1 << 19

NO_ROWS = "no row is left: every chunk is empty, missing or of weight zero"


def capacity(columns: int) -> int:
    """The most rows, cells or locations in a sketch. With several columns, this is just above the
    number of rows that the in-memory search scores."""
    return 1 << 17 if columns <= 2 else 1 << 15


def chunk_generator(number: int) -> np.random.Generator:
    """The generator of a `Sample`'s random keys in the chunk with this number."""
    return np.random.default_rng([_SALT, number])


class Sample(NamedTuple):
    """The rows that drew the lowest random keys."""

    keys: Floats
    x: Floats
    weights: Floats

    def joined(self, other: "Sample") -> "Sample":
        return Sample(*map(np.concatenate, zip(self, other, strict=True)))

    def lowest(self, most: int) -> "Sample":
        if len(self.keys) <= most:
            return self
        chosen = np.argpartition(self.keys, most)[:most]
        return Sample(*(field[chosen] for field in self))


@dataclass(frozen=True)
class Sketch:
    """A summary of one or more rows. Weights are in units of 2^`log2_unit`, so that no sum
    overflows."""

    # Dates count from 1970, as chunks share no other origin.
    layout: Layout
    rows: int
    log2_unit: int
    weight: float
    squared_weight: float
    # The arguments as they were given, while the rows are within the capacity.
    whole: dict[str, NDArray[Any]] | None
    # With one column, cells of width 2^level. With several, a random subset of the locations.
    pools: Pools | None
    level: int
    # Only for a density, which needs repeated rows to stay separate.
    sample: Sample | None

    @property
    def effective_rows(self) -> float:
        return self.weight**2 / self.squared_weight

    def as_stored(self, described: dict[str, Any]) -> dict[str, Any]:
        """`period` and `metric`, for the rows as the sketch stores them."""
        return described | {"period": [column.period or None for column in self.layout.columns]}

    def _in_unit(self, log2_unit: int) -> "Sketch":
        shift, pools, sample = self.log2_unit - log2_unit, self.pools, self.sample
        return replace(
            self,
            log2_unit=log2_unit,
            weight=np.ldexp(self.weight, shift),
            squared_weight=np.ldexp(self.squared_weight, 2 * shift),
            pools=pools and pools.scaled(shift),
            sample=sample and sample._replace(weights=np.ldexp(sample.weights, shift)),
        )

    def bounded(self) -> "Sketch":
        most, pools, level = capacity(self.layout.width), self.pools, self.level
        if pools and self.layout.width == 1:
            pools, level = in_cells(pools, most, level)
        elif pools:
            pools = at_some_locations(pools, most)
        whole = self.whole if self.rows <= most else None
        sample = self.sample and self.sample.lowest(most)
        return replace(self, whole=whole, pools=pools, level=level, sample=sample)

    def __add__(self, other: "Sketch | NoRows") -> "Sketch":
        if isinstance(other, NoRows):
            return self
        unit = max(self.log2_unit, other.log2_unit)
        a, b = self._in_unit(unit), other._in_unit(unit)
        whole = None
        if a.whole and b.whole:
            whole = {name: np.concatenate([a.whole[name], b.whole[name]]) for name in a.whole}
        return Sketch(
            a.layout,
            a.rows + b.rows,
            unit,
            a.weight + b.weight,
            a.squared_weight + b.squared_weight,
            whole,
            a.pools and b.pools and a.pools.joined(b.pools),
            max(a.level, b.level),
            a.sample and b.sample and a.sample.joined(b.sample),
        ).bounded()


class NoRows:
    """The sketch of a chunk in which no row counts."""

    def __add__(self, other: "Sketch | NoRows") -> "Sketch | NoRows":
        return other


def require_rows(sketch: Sketch | NoRows) -> Sketch:
    if isinstance(sketch, NoRows):
        raise ValueError(NO_ROWS)
    return sketch


def take_sketch(
    *, number: Integers, nan_policy: str, period: Data, metric: str, **given: Data
) -> Sketch | NoRows:
    """Sketch the chunk with this `number`. `given` holds its x, and its y and weights if any."""
    x = given["x"]
    if len(x) == 0:
        return NoRows()
    chunk = read_chunk(
        x, given.get("y"), given.get("weights"), nan_policy, x, for_distances(period, metric)
    )
    layout, points, rows = chunk.layout, chunk.x, len(chunk.x)
    if rows == 0:
        return NoRows()
    kept = slice(None) if chunk.kept is None else chunk.kept
    whole = {name: array[kept] for name, array in given.items()}
    if layout.timed:
        layout = layout.with_origins([0] * layout.width)._replace(zoned=None)
        points = read_queries(whole["x"], layout, "x")[0].values
    rng = chunk_generator(number[0])

    def of_slice(start: int) -> Sketch:
        part = slice(start, start + _ROWS_AT_ONCE)
        x, pools, sample = points[part], None, None
        weights = np.ones(len(x)) if chunk.weights is None else chunk.weights[part]
        if chunk.responses is None:
            sample = Sample(rng.random(len(x)), x, weights)
        if chunk.responses is not None or layout.width == 1:
            pools = Pools.of_rows(
                x, x[:, :0] if chunk.responses is None else chunk.y[part], weights
            )
        totals = chunk.log2_weight_unit, weights.sum(), np.square(weights).sum()
        own = {name: array[part] for name, array in whole.items()}
        return Sketch(layout, len(x), *totals, own, pools, FINEST, sample).bounded()

    return functools.reduce(Sketch.__add__, map(of_slice, range(0, rows, _ROWS_AT_ONCE)))
