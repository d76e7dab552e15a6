"""Where a fit may have narrow features, and how many of its queries a table may spend."""

import math
from typing import NamedTuple

import numpy as np

from pysmooth._base.types import Floats, Integers
from pysmooth._tables.source import Source

# Work is counted in pairs of a query and a row, about 3 ns each. A clock would make the table
# depend on the machine and the number of threads.
_MOST_WORK = 2e9
# The fixed work of a query, and the work for each term of its polynomial. Together with
# `_MOST_WORK`, they allow at most 4 million queries.
_QUERY_WORK, _TERM_WORK = 400, 100
# In several columns, the work of finding a window's radius, and that of a series expansion for each
# pair of terms.
_RADIUS_WORK, _SERIES_WORK = 1500, 200
# Enough for a few pieces in three columns, whatever they cost.
_FEWEST_QUERIES = 10_000
# The side of a cell that gets one landmark, and how far a Gaussian's sums reach, in bandwidths.
_CELL, _GAUSSIAN_REACH = 0.5, 6
# Landmarks for each window of a span. A window then misses them all with probability exp(−16).
_PER_WINDOW = 16
# The share of the budget for random landmarks, and the largest share for all landmarks together.
_SCATTERED_SHARE, _MOST_SHARE = 1 / 2048, 1 / 4
# Odd numbers without a pattern, which mix a cell's coordinates into one key.
_MIXERS = np.array([1, 0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F])


class Survey(NamedTuple):
    # Points in the box at which every piece is checked, however wide it is. A feature much
    # narrower than a piece could otherwise lie between its nodes.
    landmarks: Floats
    # A bandwidth along each axis; infinite for a span.
    lengths: Floats
    # The most queries of the fit.
    budget: int


def _axis_lengths(bandwidth: Floats) -> Floats:
    """How far one bandwidth goes along each axis."""
    if bandwidth.ndim == 1:
        return bandwidth
    return np.asarray(1 / np.hypot.reduce(np.linalg.inv(bandwidth), axis=0))


def _occupied_cells(x: Floats, sides: Floats) -> tuple[Integers, Integers]:
    """One row of each cell, and the number of rows in it."""
    cells = np.floor(np.clip((x - x[0]) / sides, -(2.0**62), 2.0**62)).astype(np.int64)
    keys = cells @ _MIXERS[: x.shape[1]]
    order = keys.argsort()
    starts = np.r_[0, 1 + np.flatnonzero(np.diff(keys[order]))]
    return np.minimum.reduceat(order, starts), np.diff(starts, append=len(x))


def _middles_of_gaps(x: Floats, least: float, min_neighbors: int) -> Floats:
    """In one column, the local maxima of the distance to the nearest row and to the
    `min_neighbors`-th nearest. Every stretch of empty or widened windows contains one of them."""
    line, middles = np.sort(x, axis=0), []
    for k in {1, max(min_neighbors, 1)}:
        wide = np.flatnonzero(line[k:, 0] - line[:-k, 0] > least)
        middles.append(line[wide] / 2 + line[wide + k] / 2)
    return np.concatenate(middles)


def _budget(source: Source, neighbors: float) -> int:
    rows, dim = source.rows.x.shape
    work: float = _QUERY_WORK + _TERM_WORK * source.terms * source.responses
    if dim > 1 and (source.span is not None or source.min_neighbors):
        work += _RADIUS_WORK
    if source.analytic:
        # Where the rows are dense, the core uses series expansions, which caps the work.
        work += min(neighbors, rows, (dim - 1) * _SERIES_WORK * source.terms**2)
    elif dim > 1 or source.kernel.gaussian:
        # Each query visits its rows. Only a compact kernel in one column avoids that.
        work += min(neighbors, rows)
    return max(int(_MOST_WORK / work), _FEWEST_QUERIES)


def survey(source: Source, box: Floats, rng: "np.random.Generator") -> Survey:
    x, gaussian = source.rows.x, source.kernel.gaussian
    rows, dim = x.shape
    if source.bandwidth is None:
        assert source.span is not None
        lengths, neighbors = np.full(dim, np.inf), rows * (1 if gaussian else source.span)
        chosen = rng.choice(rows, min(math.ceil(_PER_WINDOW / source.span), rows), replace=False)
        marks = [x[chosen]]
    else:
        lengths = _axis_lengths(source.bandwidth)
        sides = _CELL * lengths
        chosen, counts = _occupied_cells(x, sides)
        cells_in_window = (2 * (_GAUSSIAN_REACH if gaussian else 1) / _CELL) ** dim
        neighbors = cells_in_window * float(counts @ counts) / rows
        marks = [x[chosen]]
        if dim == 1:
            marks.append(_middles_of_gaps(x, sides[0], source.min_neighbors))
    budget = _budget(source, neighbors)
    scattered = int(_SCATTERED_SHARE * budget)
    marks.append(x[rng.choice(rows, min(scattered, rows), replace=False)])
    marks.append(rng.uniform(box[0], box[1], (scattered, dim)))
    # A row outside the box has most weight at the nearest point inside.
    landmarks = np.clip(np.concatenate(marks), box[0], box[1])
    if len(landmarks) > (most := int(_MOST_SHARE * budget)):
        landmarks = landmarks[rng.choice(len(landmarks), most, replace=False)]
    return Survey(landmarks, lengths, budget)
