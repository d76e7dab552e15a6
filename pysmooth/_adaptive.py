"""Lepski's method for one column: at each place, the widest window that agrees with all the
narrower ones. bench/adaptive.py measures the constants."""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pysmooth import _core
from pysmooth._dataset import Dataset
from pysmooth._equivalent import Weights
from pysmooth._held_out import HeldOut
from pysmooth._kernels import KERNELS
from pysmooth._progress import Settings
from pysmooth._smoother import Model
from pysmooth._space import Space
from pysmooth._sums import Sums, Windows
from pysmooth._types import Floats, Integers

# The narrowest Epanechnikov radius in sample spacings, and the ratio between candidates.
_NARROWEST, _GROWTH = 1.5, 1.25
# Intervals reach this many standard errors either side.
_THRESHOLD = 2
# Intervals part only once the bias is well past its best size, so the choice steps back.
_FILTER, _STEPS_BACK = 7, 3
# The median absolute difference of two standard normals.
_MEDIAN_DIFFERENCE = 0.954
# Differences in each local estimate of the noise.
_NOISE_WINDOW = 256
_FLOOR = 0


def _noise_levels(y: Floats, variances: Floats) -> Floats:
    """The standard deviation of a row at each location, for each response, from the differences of
    neighbouring means whose variances are `variances` times a row's."""
    differences = np.abs(np.diff(y, axis=0)).T / np.sqrt(variances[1:] / 2 + variances[:-1] / 2)
    count = differences.shape[1]
    size = min(_NOISE_WINDOW, count)
    starts = np.unique(np.r_[0 : count - size : max(size // 4, 1), count - size])
    levels = []
    for column in differences:
        blocks = sliding_window_view(column, size)[starts]
        level = np.median(blocks, axis=1) / _MEDIAN_DIFFERENCE
        # Counts and indicators mostly repeat their neighbour.
        level = np.where(level > 0, level, np.sqrt(np.mean(blocks**2, axis=1) / 2))
        level = np.where(level > 0, level, math.sqrt(np.mean(column**2) / 2))
        levels.append(np.interp(np.arange(len(y)), starts + size / 2, level))
    # Without noise, estimates that differ by rounding still agree.
    return np.maximum(np.column_stack(levels), 1e-12)


def _last_agreeing(
    data: HeldOut, model: Model, candidates: Floats, run: _core.Run, tick: Callable[[], object]
) -> Integers:
    """For each location, the last candidate whose interval meets those of all before it."""
    locations, totals, y = data.pooled
    space = Space(locations.x, candidates[len(candidates) // 2, None])
    squares = locations.weigh(None if data.weights is None else data.weights**2)
    squares = np.ones(len(y)) if squares is None else squares
    variances = squares if totals is None else np.maximum(squares, 1e-300) / totals / totals
    margins = _THRESHOLD * _noise_levels(y, variances)
    sums, norms = Sums(space, totals, y), Sums(space, None, squares[:, None], weighted=False)
    last, active = np.zeros(len(y), dtype=np.int64), np.arange(len(y))
    lower, upper = np.full(y.shape, -np.inf), np.full(y.shape, np.inf)
    for j, length in enumerate(candidates):
        at = None if len(active) == len(y) else space.x[active]
        weights = Weights.solve(sums, space, model, Windows(at, space.squared(length)), run)
        widths = margins * np.sqrt(np.abs(weights.power_sums(norms, run)))
        np.fmax(lower, weights.estimates - widths, out=lower)
        np.fmin(upper, weights.estimates + widths, out=upper)
        if not (agree := (lower <= upper).all(axis=1)).all():
            active, lower, upper, margins = (a[agree] for a in (active, lower, upper, margins))
        last[active] = j
        tick()
        if len(active) == 0:
            break
    return last


def choose_local_bandwidths(dataset: Dataset, model: Model, settings: Settings) -> Floats:
    """A bandwidth for each distinct value of x, in increasing order of x."""
    if dataset.layout.width != 1:
        raise ValueError(
            f'bandwidth="adaptive" needs one column, and x has {dataset.layout.width}; use "auto"'
        )
    assert dataset.y is not None
    with settings.searching("adapting the bandwidth") as (run, tick):
        data = HeldOut(dataset.x, dataset.y, dataset.weights, run, robust=True)
        x = data.locations.x[:, 0]
        if len(x) == 1:
            return np.ones(1)
        quarter_step, _, twice_range = (float(length[0]) for length in data.length_range())
        narrowest = _NARROWEST * 4 * quarter_step
        count = 1 + max(math.floor(math.log(twice_range / 8 / narrowest, _GROWTH)), 0)
        # Other kernels get the bandwidths that smooth as much.
        factor = KERNELS["epanechnikov"].deviation(1) / model.kernel.deviation(1)
        candidates = factor * narrowest * _GROWTH ** np.arange(count)
        last = _last_agreeing(data, model, candidates, run, tick)
    around = sliding_window_view(np.pad(last.astype(np.int16), _FILTER // 2, "edge"), _FILTER)
    chosen = np.sort(around, axis=1)[:, _FILTER // 2] - _STEPS_BACK
    return candidates[np.maximum(chosen, 0)]
