"""Grids, and totals over their occupied cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.memory import require_memory
from pysmooth._base.types import Floats, Integers


class Grid(NamedTuple):
    """A grid of cells with these sides and origin, for data from `low` to `high`. Each is (d,)."""

    origin: Floats
    sides: Floats
    low: Floats
    high: Floats
    # If given, the cells divide [low, high] as NumPy's bins do.
    bins: Integers | None = None
    # If given, each column's own edges. The other fields then describe a grid of the cells'
    # indices.
    edges: tuple[Floats, ...] | None = None

    @classmethod
    def of_edges(cls, edges: Sequence[Floats]) -> "Grid":
        last = np.array([len(column) - 2.0 for column in edges])
        return cls(0 * last, np.ones(len(last)), 0 * last, last, None, tuple(edges))

    @classmethod
    def of_sides(cls, bounds: Floats, sides: Floats, origin: Floats) -> "Grid":
        with np.errstate(over="ignore"):
            countable = np.isfinite((bounds - origin) / sides).all(axis=0)
        if not countable.all():
            raise ValueError(
                f"column {countable.argmin()} of x lies more cells from the origin than a float "
                "can count; use a larger bandwidth, or rescale x"
            )
        return cls(origin, sides, bounds[0], bounds[1])

    @classmethod
    def of_bins(cls, bounds: Floats, bins: Integers) -> "Grid":
        constant = bounds[0] == bounds[1]
        margin = constant * np.maximum(0.5, 1e-15 * np.abs(bounds[0]) * bins)
        with np.errstate(over="ignore"):
            low, high = bounds[0] - margin, bounds[1] + margin
            sides = (high - low) / bins
        # Edges closer than a few ulps would not be in order.
        distinct = np.isfinite(sides) & (sides >= 4 * np.spacing(np.maximum(-low, high)))
        if not distinct.all():
            j = distinct.argmin()
            raise ValueError(
                f"column {j} of x, from {low[j]} to {high[j]}, cannot be cut into {bins[j]} "
                "bins in float64; use fewer bins, or rescale x"
            )
        return cls(low, sides, low, high, bins)

    def edges_at(self, j: int, numbers: Floats) -> Floats:
        """The lower edges of these cells of column j."""
        if self.edges is not None:
            return self.edges[j][numbers.astype(np.int64)]
        with np.errstate(over="ignore"):
            edges: Floats = numbers * self.sides[j] + self.origin[j]
        return edges if self.bins is None else np.where(numbers < self.bins[j], edges, self.high[j])

    def bin_edges(self, j: int) -> Floats:
        assert self.bins is not None
        count = int(self.bins[j]) + 1
        require_memory(32 * count, f"{count:,} edges", "use fewer bins")
        return self.edges_at(j, np.arange(count, dtype=np.float64))


def _on_grid(grid: Grid, points: Floats, run: _core.Run) -> Floats:
    return points if grid.edges is None else _core.number_by_edges(points, grid.edges, run)


class Cells:
    """`totals` has a row for each numbered cell, and a last one of zeros for all the others. Its
    columns are the weight, then weight × each response."""

    def __init__(
        self, grid: Grid, x: Floats, y: Floats, weights: Floats | None, run: _core.Run
    ) -> None:
        self._grid, x = grid, _on_grid(grid, x, run)
        if grid.edges is not None and x.min() < 0:
            if not (inside := (x >= 0).all(axis=1)).any():
                raise ValueError("no row of x lies within the edges in bins")
            x, y, weights = x[inside], y[inside], None if weights is None else weights[inside]
        binned = grid.bins is not None
        bins = np.zeros(x.shape[1]) if grid.bins is None else grid.bins.astype(np.float64)
        axes = np.column_stack([grid.origin, grid.sides, grid.low, grid.high, bins])
        self._histogram = _core.Histogram(x, axes, binned, weights, y, run)
        self.totals = np.zeros((self._histogram.cells + 1, 1 + y.shape[1]))
        self._histogram.take_totals(self.totals)

    def locate(self, at: Floats, run: _core.Run) -> Integers:
        """Each query's row of `totals`."""
        cells = np.empty(len(at), dtype=np.int64)
        self._histogram.locate(_on_grid(self._grid, at, run), cells, run)
        return cells

    def numbers(self) -> Floats:
        """For each row of `totals` but the last, its cell's number along each column."""
        return self._histogram.place_cells()

    def edges_around(self, at: Floats, run: _core.Run) -> tuple[Floats, Floats]:
        """The lower and upper corners of each query's cell. Every query must lie in a cell."""
        numbers = self._histogram.place(_on_grid(self._grid, at, run), run).T
        lower, upper = (
            np.column_stack([self._grid.edges_at(j, n + step) for j, n in enumerate(numbers)])
            for step in (0, 1)
        )
        return lower, upper
