"""Where a density of one column is at least some height, and how much mass lies there."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.memory import require_memory
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._data.order import distinct_values
from pysmooth._densities.blend import Blend
from pysmooth._densities.distribution import Distribution
from pysmooth._densities.mixture import Mixture

# The number of grid points per bandwidth, and the number of pieces into which a cell is refined.
_CUTS = 16
# In bandwidths: beyond this a Gaussian has 1e-12 of its mass.
_GAUSSIAN_REACH = 7
# Cells are refined until those that the height crosses hold at most this share of the mass inside
# the region, or of the mass outside if that is smaller.
_UNDECIDED = 1e-5
# The most rounds of refinement.
_MOST_ROUNDS = 8
# Heights that differ by less than this, relatively, are one plateau.
_LEVEL = 1e-12


def _grid_of(part: Mixture, span: float, run: _core.Run) -> Floats:
    """Points wherever the part has mass, and at the corners of a compact kernel."""
    x, bandwidth = part.locations.x[:, 0], float(part.bandwidth[0])
    width, reach = min(bandwidth, span), _GAUSSIAN_REACH if part.kernel.gaussian else 1
    cells = distinct_values(np.floor(x / width), run)
    count = int(np.minimum(np.diff(cells), 2 * reach + 1).sum() + 2 * reach + 1) * _CUTS
    require_memory(64 * count, f"a grid of {count:,} points", "use a wider bandwidth")
    cells = distinct_values((cells[:, None] + np.arange(-reach, reach + 1)).ravel(), run)
    grid = (cells[:, None] + np.arange(_CUTS) / _CUTS).ravel() * width
    if part.kernel.gaussian:
        return grid
    # The uniform kernel jumps at its ends, so each gets a point on either side.
    ends = [1.0] if part.kernel.exponent else [1 - 1e-9, 1 + 1e-9]
    corners = bandwidth * np.array([*ends, *np.negative(ends)] + [0] * (part.kernel.power % 2))
    return np.append(grid, x[:, None] + corners)


class _Grid:
    """Ascending points, with the density at each as a share of its peak, and the mass up to
    each."""

    def __init__(self, points: Floats, heights: Floats, masses: Floats) -> None:
        self.points, self.heights, self.masses = points, heights, masses

    def crossed(self, level: float) -> tuple[Flags, Integers]:
        above = self.heights >= level
        return above, np.flatnonzero(above[1:] != above[:-1])

    def bridged(self, level: float) -> "_Grid":
        """The grid without dips below the level that are only rounding, as at the very top of a
        peak."""
        above = self.heights >= level
        stretch = np.cumsum(self.heights < level * (1 - _LEVEL))
        before = np.maximum.accumulate(np.where(above, stretch, -1))
        after = np.minimum.accumulate(np.where(above, stretch, len(above))[::-1])[::-1]
        heights = np.where(before == after, np.maximum(self.heights, level), self.heights)
        return _Grid(self.points, heights, self.masses)

    def level(self, mass: float) -> float:
        """The greatest height whose region holds this mass, if the density is linear within each
        cell."""
        first, second = self.heights[:-1], self.heights[1:]
        cells = np.array(
            [np.minimum(first, second), np.maximum(first, second), np.diff(self.masses)]
        )
        low, high = 1e-300, 2.0
        for _ in range(60):
            level = math.sqrt(low) * math.sqrt(high)
            bottoms, tops, masses = cells
            with np.errstate(over="ignore"):
                inside = np.clip((tops - level) / np.maximum(tops - bottoms, 1e-300), 0, 1)
            # Cells that lie wholly above or below the remaining bracket are dropped.
            if (inside * masses).sum() >= mass:
                low, cells = level, cells[:, tops >= level]
            else:
                mass -= masses[bottoms > level].sum()
                high, cells = level, cells[:, bottoms <= level]
        return low * (1 - _LEVEL)


class Profile:
    def __init__(self, blend: Blend, distribution: Distribution, run: _core.Run) -> None:
        self._blend, self._distribution = blend, distribution
        ends = np.array([-np.inf, np.inf]) if blend.box is None else np.ravel(blend.box)
        if blend.geometry is not None:
            ends = np.array([0, blend.geometry.sizes[0]])
        span = float(ends[1] - ends[0])
        points = np.concatenate([_grid_of(part, span, run) for part in blend.parts])[:, None]
        points = blend.wrapped(points) if blend.box is None else blend.box.fold(points)
        points = distinct_values(np.append(points, ends[np.isfinite(ends)]), run)
        logs = self._logs(points, run)
        self._log_peak = float(logs.max())
        self._grid = _Grid(points, np.exp(logs - self._log_peak), distribution.cdf(points, run))
        # A peak or a dip between two points could hide a pair of crossings.
        for _ in range(
            2 * (blend.kernel.gaussian or blend.kernel.power > 1 <= blend.kernel.exponent)
        ):
            rises = np.diff(self._grid.heights)
            turns = np.flatnonzero((rises[1:] > 0) != (rises[:-1] > 0))
            bends = np.abs(rises[turns + 1] - rises[turns])
            turns = turns[bends > _LEVEL * self._grid.heights[turns + 1]]
            self._grid = self._cut(self._grid, np.union1d(turns, turns + 1), run)

    def _logs(self, points: Floats, run: _core.Run) -> Floats:
        return self._blend.logpdf(self._blend.wrapped(points[:, None].copy()), run)

    def _heights(self, points: Floats, run: _core.Run) -> Floats:
        return np.exp(self._logs(points, run) - self._log_peak)

    def _cut(self, grid: _Grid, cells: Integers, run: _core.Run) -> _Grid:
        low, high = grid.points[cells, None], grid.points[cells + 1, None]
        points = (low + (high - low) * (np.arange(1, _CUTS) / _CUTS)).ravel()
        places = np.repeat(cells + 1, _CUTS - 1)
        return _Grid(
            np.insert(grid.points, places, points),
            np.insert(grid.heights, places, self._heights(points, run)),
            np.insert(grid.masses, places, self._distribution.cdf(points, run)),
        )

    def _solve(self, mass: float, run: _core.Run) -> tuple[_Grid, float]:
        grid = self._grid
        for _ in range(_MOST_ROUNDS):
            cells = grid.crossed(level := grid.level(mass))[1]
            masses = grid.masses[cells + 1] - grid.masses[cells]
            allowed = _UNDECIDED * min(mass, 1 - mass)
            if masses.sum() <= allowed:
                break
            grid = self._cut(grid, cells[masses > allowed / len(cells)], run)
        return grid, level

    def log_heights(self, masses: Floats, run: _core.Run) -> Floats:
        return self._log_peak + np.log([self._solve(mass, run)[1] for mass in masses.tolist()])

    def region(self, mass: float, run: _core.Run) -> Floats:
        grid, level = self._solve(mass, run)
        above, cells = grid.bridged(level).crossed(level)
        inner, outer = grid.points[cells + above[cells + 1]], grid.points[cells + above[cells]]
        for _ in range(40):
            middle = inner / 2 + outer / 2
            high = self._heights(middle, run) >= level
            inner, outer = np.where(high, middle, inner), np.where(high, outer, middle)
        first, last = grid.points[:1][above[:1]], grid.points[-1:][above[-1:]]
        return np.concatenate([first, inner, last]).reshape(-1, 2)
