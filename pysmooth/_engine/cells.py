"""Regular grids, and totals over their occupied cells."""

from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers


class Grid(NamedTuple):
    """Cells of the given sides from the origin, on data within `low` and `high`; each is (d,)."""

    origin: Floats
    sides: Floats
    low: Floats
    high: Floats
    # If given, the cells divide [low, high] as NumPy's bins do.
    bins: Integers | None = None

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


class Cells:
    """`totals` has a row for each numbered cell, and a last one of zeros for all the others. Its
    columns are the weight, then weight × each response."""

    def __init__(
        self, grid: Grid, x: Floats, y: Floats, weights: Floats | None, run: _core.Run
    ) -> None:
        binned = grid.bins is not None
        bins = np.zeros(x.shape[1]) if grid.bins is None else grid.bins.astype(np.float64)
        axes = np.column_stack([grid.origin, grid.sides, grid.low, grid.high, bins])
        self._histogram = _core.Histogram(x, axes, binned, weights, y, run)
        self.totals = np.zeros((self._histogram.cells + 1, 1 + y.shape[1]))
        self._histogram.take_totals(self.totals)

    def locate(self, at: Floats, run: _core.Run) -> Integers:
        """Each query's row of `totals`."""
        cells = np.empty(len(at), dtype=np.int64)
        self._histogram.locate(at, cells, run)
        return cells
