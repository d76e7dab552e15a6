"""Lepski's method for one column: at each place, the widest window that agrees with all the
narrower ones. bench/adaptive.py measures the constants."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Sample
from pysmooth._data.geometry import refuse
from pysmooth._data.rows import Rows
from pysmooth._select.held_out import HeldOut
from pysmooth._windows.equivalent import LocalFits
from pysmooth._windows.kernels import GAUSSIAN, KERNELS
from pysmooth._windows.space import make_space
from pysmooth._windows.sums import Windows
from pysmooth._windows.window import Window

# The narrowest candidate, as an Epanechnikov radius in typical steps between values.
_NARROWEST = 1.5
# The ratio between successive candidates.
_GROWTH = 1.25
# Intervals reach this many standard errors either side.
_THRESHOLD = 2
# The number of locations in the running medians, such as the one that smooths the choices.
_FILTER = 7
# Intervals stop overlapping only once the bias is well past its best size, so the choice steps back
# by this many candidates.
_STEPS_BACK = 3
# Among thousands of windows, some intervals fail to overlap by chance. The constants above balance
# that against faint detail, for normal noise and untied rows. Tied rows often share skewed effects,
# which cause spikes. So if this share of the rows are tied, a second, stricter set of intervals is
# used, which holds in all windows at once.
_TIED = 0.1
# The choice may then lie at most this many candidates below that of the stricter intervals.
_UNCONFIRMED = 5
# The stricter intervals allow for skewness by this many more standard errors in a window of one
# location. The allowance falls as the square root of the window's size.
_SKEWNESS = 2
# The median absolute value of a standard normal.
_MEDIAN_SIZE = 0.6745
# Locations in each local estimate of the noise.
_NOISE_WINDOW = 512
# Without noise, estimates that differ by this share of the largest response still agree.
_ROUNDING = 1e-12
# Windows are widened to this multiple of the gap to the next location on each side.
_BRIDGE = 1.01
# A gap is not bridged if it is over this many times the usual gap there.
_HOLE = 30
# A Gaussian's least bandwidth, as a share of the radius that bridges the gaps.
_GAUSSIAN_BRIDGE = 0.3


def _running_median(values: NDArray[Any], size: int) -> NDArray[Any]:
    around = sliding_window_view(np.pad(values, size // 2, "edge"), size)
    return np.sort(around, axis=1)[:, size // 2]


def _noise_levels(x: Floats, y: Floats, variances: Floats) -> Floats:
    """The standard deviation of a row at each location, for each response.

    It is estimated from each location's distance from the line through its two neighbours.
    `variances` holds the variance of each location's mean, relative to that of one row.
    """
    left = (x[2:] - x[1:-1]) / (x[2:] - x[:-2])
    misses = np.abs(left * y[:-2].T + (1 - left) * y[2:].T - y[1:-1].T)
    misses /= np.sqrt(left**2 * variances[:-2] + (1 - left) ** 2 * variances[2:] + variances[1:-1])
    size = min(_NOISE_WINDOW, len(left))
    starts = np.r_[0 : len(left) - size : _NOISE_WINDOW // 4, len(left) - size]
    levels = []
    for column in misses:
        blocks = sliding_window_view(column, size)[starts]
        level = np.median(blocks, axis=1) / _MEDIAN_SIZE
        # The median is often 0 for counts and indicators, so fall back to a mean square.
        for fallback in np.mean(blocks**2, axis=1), np.mean(column**2):
            level = np.where(level > _ROUNDING, level, np.sqrt(fallback))
        levels.append(np.interp(np.arange(len(y)), starts + size / 2, level))
    return np.column_stack(levels).clip(min=_ROUNDING)


def _bridging_radii(x: Floats) -> Floats:
    """For each location, the radius that reaches across the gaps on both sides."""
    gaps = np.diff(x)
    usual = np.maximum(_running_median(gaps, _FILTER), np.median(gaps))
    gaps = np.pad(np.where(gaps <= _HOLE * usual, gaps, 0), 1)
    return _BRIDGE * np.maximum(gaps[:-1], gaps[1:])


def _strict_threshold(spread: Floats, typical_variance: float, locations: int) -> Floats:
    """The largest error to expect, in standard errors, among as many disjoint windows as fit."""
    one_over_size = np.clip(spread**2 / typical_variance, 1 / locations, 1)
    largest = np.sqrt(2 * np.log(np.maximum(locations * one_over_size, 1)))
    return np.asarray(np.maximum(largest + _SKEWNESS * np.sqrt(one_over_size), _THRESHOLD))


def _last_agreeing(
    data: HeldOut, window: Window, candidates: Floats, run: _core.Run, tick: Callable[[], object]
) -> Integers:
    """For each location, the last candidate whose interval shares a point with all earlier ones."""
    locations, (totals, y) = data.locations, data.pooled
    space = make_space(locations.x, candidates[len(candidates) // 2, None], GAUSSIAN, None)
    squares = locations.pool(None if data.weights is None else data.weights**2)[0]
    squares = np.ones(len(y)) if squares is None else squares
    variances = squares if totals is None else np.maximum(squares, 1e-300) / totals / totals
    levels, typical = _noise_levels(locations.x[:, 0], y, variances), float(np.median(variances))
    sample, norms = Sample(space, totals, y), Sample(space, None, squares[:, None], weighted=False)
    # The second set of intervals, if there is one, holds in all windows at once.
    sets = 1 + (len(y) <= (1 - _TIED) * len(data.y))
    last, active = np.zeros((sets, len(y)), dtype=np.int64), np.arange(len(y))
    lower, upper = np.full((sets, *y.shape), -np.inf), np.full((sets, *y.shape), np.inf)
    for j, length in enumerate(candidates):
        at = None if len(active) == len(y) else space.x[active]
        windows = Windows(window.kernel, at, space.squared(length))
        fits = LocalFits.solve(sample, window.degree, windows, run)
        spread = np.sqrt(np.abs(fits.power_sums(norms, run)))
        for k in range(sets):
            widths = (
                levels * spread * (_strict_threshold(spread, typical, len(y)) if k else _THRESHOLD)
            )
            np.fmax(lower[k], fits.estimates - widths, out=lower[k])
            np.fmin(upper[k], fits.estimates + widths, out=upper[k])
        agree = np.asarray((lower <= upper).all(axis=2))
        last[:, active] = np.where(agree, j, last[:, active])
        if not agree[-1].all():
            active, levels = active[agree[-1]], levels[agree[-1]]
            lower, upper = lower[:, agree[-1]], upper[:, agree[-1]]
        tick()
        if len(active) == 0:
            break
    return np.asarray(np.maximum(last[0], last[-1] - _UNCONFIRMED))


def choose_local_bandwidths(rows: Rows, window: Window, settings: Settings) -> Floats:
    """A bandwidth for each distinct value of x, in increasing order of x."""
    refuse(rows.layout.geometry, 'bandwidth="adaptive"', 'use "auto"')
    if rows.layout.width != 1:
        raise ValueError(
            f'bandwidth="adaptive" needs one column, and x has {rows.layout.width}; use "auto"'
        )
    with settings.searching("adapting the bandwidth") as (run, tick):
        data = HeldOut(rows, run)
        x = data.locations.x[:, 0]
        if len(x) == 1:
            return np.ones(1)
        quarter_step, _, twice_range = (float(length[0]) for length in data.length_range())
        # Tied rows need no neighbours, so their candidates start as low as half a step.
        narrowest = _NARROWEST * 4 * quarter_step * max(len(x) / len(data.x), 1 / 3)
        count = 1 + max(math.floor(math.log(twice_range / 8 / narrowest, _GROWTH)), 0)
        # Other kernels get the bandwidths that smooth as much.
        factor = KERNELS["epanechnikov"].deviation(1) / window.kernel.deviation(1)
        candidates = factor * narrowest * _GROWTH ** np.arange(count)
        last = np.zeros(len(x), dtype=np.int64)
        # With few candidates, the step back leads to the first whatever the data says.
        if count > _STEPS_BACK + 1 and len(x) > 2:
            last = _last_agreeing(data, window, candidates, run, tick)
    chosen: Floats = candidates[np.maximum(_running_median(last, _FILTER) - _STEPS_BACK, 0)]
    # A Gaussian has no empty windows, but a line through two close points would overshoot in a gap.
    return np.maximum(
        chosen, _bridging_radii(x) * (_GAUSSIAN_BRIDGE if window.kernel.gaussian else 1)
    )
