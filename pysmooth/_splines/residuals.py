"""Screens the residuals along each curve for a pattern that its basis is too coarse to follow, and
for noise that is far larger where the rows are sparse."""

import math
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._splines.bases import Basis, Spline
from pysmooth._splines.source import Chunk, Pass
from pysmooth._splines.terms import consecutive

# The number of bins in each interval of a spline. The residuals are summed within each bin.
_BINS_PER_INTERVAL = 16
# There is a lack of fit if the squared bin sums are this many standard deviations too high.
_LACK_OF_FIT = 4.0
# There is a cycle if its power is `_PEAK_RATIO` times the median power of the `_PEAK_NEIGHBOURS`
# frequencies on each side. Noise does that in a few of a thousand periodograms.
_PEAK_RATIO, _PEAK_NEIGHBOURS = 30.0, 8
# The intervals that a spline needs for each turn of a cycle.
_INTERVALS_PER_CYCLE = 4
# The noise is unequal if its mean square, averaged over a spline's intervals, is this many times
# that over the rows.
_UNEQUAL_RATIO = 2.0


class Misfit(NamedTuple):
    # In standard deviations; 0 if it is not significant.
    lack_of_fit: float
    # The number of intervals that could follow the pattern; 0 if there is none.
    intervals: int
    unequal: bool


def _excess(sums: Floats, squares: Floats, merged: int) -> float:
    """A z-score for the squared sums of residuals, with bins joined in groups of `merged`. It is
    about standard normal for independent residuals."""
    sums, squares = (one.reshape(-1, merged).sum(axis=1) for one in (sums, squares))
    return float(sums @ sums - squares.sum()) / math.sqrt(2 * squares @ squares + 1e-300)


def _strongest_cycle(sums: Floats, distinct: int) -> int:
    """The number of turns of the strongest cycle that stands out from the noise, or 0."""
    power = np.abs(np.fft.rfft(sums)[1:]) ** 2
    padded = np.pad(power, _PEAK_NEIGHBOURS, "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * _PEAK_NEIGHBOURS + 1)
    peaks = np.flatnonzero(power > _PEAK_RATIO * np.sort(windows)[:, _PEAK_NEIGHBOURS])
    # A column with few values repeats its peaks at higher frequencies.
    peaks = peaks[peaks < distinct / 3]
    return int(peaks[power[peaks].argmax()]) + 1 if len(peaks) else 0


def _binned_scores(chunk: Chunk, bins: list[Basis]) -> Floats:
    """For each bin: the sum of the weighted residuals, that of their squares, and the number of
    rows."""
    weights, residuals, _ = chunk.working
    chunk.release_links()
    matrix = _core.ModelMatrix(chunk.observations.x, [(one,) for one in bins])
    sums = matrix.column_sums(residuals if weights is None else residuals * weights, chunk.run)
    return np.vstack([sums, matrix.column_sums(np.ones(len(residuals)), chunk.run)[0]])


def _is_unequal(squares: Floats, counts: Floats) -> bool:
    squares, counts = (one.reshape(-1, _BINS_PER_INTERVAL).sum(axis=1) for one in (squares, counts))
    means = squares[counts > 0] / counts[counts > 0]
    return bool(means.mean() > _UNEQUAL_RATIO * squares.sum() / counts.sum())


def find_misfits(
    rows: Pass, splines: list[Spline], distinct: list[int], correlated: bool
) -> list[Misfit]:
    """If the residuals are `correlated`, only cycles count. `distinct` has the number of values in
    each spline's column."""
    bins, found = [spline.bins(_BINS_PER_INTERVAL) for spline in splines], []
    totals = rows.ask(_binned_scores, bins)()
    for own, count in zip(consecutive([one.width for one in bins], 2), distinct, strict=True):
        sums, squares, counts = totals[:, own][:, :-3]
        unequal = _is_unequal(squares, counts)
        excess, merged = max((_excess(sums, squares, k), k) for k in (1, 2, 4, 8))
        for_cycle = _INTERVALS_PER_CYCLE * _strongest_cycle(sums, count)
        if correlated or excess < _LACK_OF_FIT:
            found.append(Misfit(0, for_cycle, unequal))
        else:
            found.append(Misfit(excess, max(len(sums) // merged, for_cycle), unequal))
    return found
