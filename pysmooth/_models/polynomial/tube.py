"""The length of the curve in Hotelling's tube formula: the path that a fit's normalised weights
trace along one column.

The more that neighbouring estimates differ, the longer the path, and the wider a band must be.
"""

from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._core import Smoother, sorting_order
from pysmooth._windows.equivalent import LocalFits
from pysmooth._windows.sums import Windows

# The fewest grid steps per standard deviation of the kernel. Halving the steps changes a smooth
# kernel's length by under 1%.
_STEPS = 8
# Radii beyond which the Gaussian's squared weights are negligible.
_GAUSSIAN_REACH = 5
# A window is cut into this many runs of equal count, and also into as many of equal length. Each
# run is represented by its middle point, so a window with fewer points than this is summed exactly.
_RUNS = 96
_BLOCK = 1024


def _extents(smoother: Smoother, windows: Windows) -> tuple[Floats, Floats]:
    """Each window's radius and reach, in the units of x."""
    radii = windows.radii(smoother.space)[:, 0]
    return radii, radii * (_GAUSSIAN_REACH if smoother.window.kernel.gaussian else 1 + 1e-9)


def _fine_grid(smoother: Smoother, x: Floats, low: float, high: float, run: _core.Run) -> Floats:
    """A grid whose steps are halved until each is short compared with its windows, or those hold
    fewer than two points."""
    share = smoother.window.kernel.deviation(1) / _STEPS
    grid, ends = [np.array([low, high])], np.array([[low], [high]])
    while ends.size:
        radii, reach = _extents(smoother, Windows(*smoother.windows(ends.reshape(-1, 1), run)))
        radii, reach = radii.reshape(2, -1), reach.reshape(2, -1)
        first = np.searchsorted(x, (ends - reach).min(axis=0))
        last = np.searchsorted(x, (ends + reach).max(axis=0), side="right")
        middles = ends[0] / 2 + ends[1] / 2
        split = (middles - ends[0] > share / 2 * radii.min(axis=0)) & (last - first > 1)
        split &= (ends[0] < middles) & (middles < ends[1])
        grid.append(middles := middles[split])
        ends = np.array([np.r_[ends[0, split], middles], np.r_[middles, ends[1, split]]])
    return np.sort(np.concatenate(grid))


def _angles(fits: LocalFits, reach: Floats, x: Floats, variances: Floats) -> Floats:
    """The arccosine of the correlation of each query's estimate with the next one's, by column."""
    grid, steps = fits.queries[:, 0], np.arange(len(reach) - 1)
    low = np.minimum((grid - reach)[:-1], (grid - reach)[1:])
    high = np.maximum((grid + reach)[:-1], (grid + reach)[1:])
    first, last = np.searchsorted(x, low), np.searchsorted(x, high, side="right")
    by_count = first[:, None] + (last - first)[:, None] * np.arange(_RUNS + 1) // _RUNS
    by_length = np.searchsorted(x, np.linspace(low, high, _RUNS, endpoint=False, axis=1))
    cuts = np.sort(np.hstack([by_count, by_length]), axis=1)
    places = x[np.minimum((cuts[:, :-1] + cuts[:, 1:]) // 2, len(x) - 1)]
    here, there = (fits.some(steps + shift).on_line(places) for shift in (0, 1))
    angles = []
    for column in variances:
        masses = np.add.reduceat(column[: cuts.max() + 1], cuts.ravel()).reshape(cuts.shape)
        masses = masses[:, :-1] * (np.diff(cuts) > 0)
        with np.errstate(all="ignore"):
            a, b = (np.sqrt((masses * w * w).sum(axis=1)) for w in (here, there))
            cosines = np.nan_to_num((masses * here * there).sum(axis=1) / a / b)
        # Entering or leaving an empty stretch counts as a right angle, and staying in one as zero.
        angles.append(np.arccos(np.clip(cosines, -1, 1)) * ((a > 0) | (b > 0)))
    return np.array(angles)


def tube_lengths(
    smoother: Smoother,
    solve: Callable[[Windows], LocalFits],
    variances: Floats,
    extent: tuple[float, float],
    run: _core.Run,
) -> Floats:
    """Σ arccos(correlation of neighbouring estimates) over a fine grid on `extent`. There is one
    result for each column of `variances`, which holds each location's weight² × variance."""
    order = sorting_order(smoother.space.x, run)
    x = smoother.space.x[order, 0]
    # A run may start just past the last point.
    padded = np.zeros((variances.shape[1], len(x) + 1))
    padded[:, :-1] = variances[order].T
    with np.errstate(over="ignore", invalid="ignore"):
        grid = _fine_grid(smoother, x, *extent, run)
    lengths = np.zeros(len(padded))
    for start in range(0, len(grid) - 1, _BLOCK):
        windows = Windows(*smoother.windows(grid[start : start + _BLOCK + 1, None], run))
        lengths += _angles(solve(windows), _extents(smoother, windows)[1], x, padded).sum(axis=1)
    return lengths
