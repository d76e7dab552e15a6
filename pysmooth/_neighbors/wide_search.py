"""Nearest neighbours among many columns: exactly, or through a random projection.

Both searches take finite, C-ordered float matrices of one width, and 1 ≤ k ≤ len(x). They return
(m, k) distances and row indices, nearest first and ties by lower row.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_integer, describe
from pysmooth._base.types import Floats, Integers
from pysmooth._data.geometry import Norm
from pysmooth._data.vectors import check_mapped, magnitude
from pysmooth._projections.projection import Projection

# Below this, squared distances are close to underflow.
_TINY = 1e-100
# Rows are projected, and candidates held, about this many entries at a time.
_BATCH_ENTRIES = 2**21

_Search = Callable[[Floats, Floats, Floats, Integers], None]


def _search_in_range(
    search: _Search, x: Floats, at: Floats, k: int, norm: Norm
) -> tuple[Floats, Integers]:
    """Run a search. Tiny data is rescaled so that its squares do not underflow, and an overflow
    raises an error."""
    distances, indices = np.empty((len(at), k)), np.empty((len(at), k), dtype=np.int64)
    if not len(at):
        return distances, indices
    # Unless the first row is tiny, the other rows need not be examined.
    suspect = norm != Norm.COSINE and float(magnitude(x[0])) < _TINY
    if suspect and 0 < (size := max(float(magnitude(x)), float(magnitude(at)))) < _TINY:
        exponent = math.frexp(size)[1]
        search(np.ldexp(x, -exponent), np.ldexp(at, -exponent), distances, indices)
        return np.ldexp(distances, exponent), indices
    search(x, at, distances, indices)
    if (overflowed := np.isinf(distances[:, -1])).any():
        raise ValueError(
            f"the squared distance from query {overflowed.argmax()} to its neighbours overflows "
            "float64; rescale x and at"
        )
    return distances, indices


def unit_scales(x: Floats, norm: Norm, run: _core.Run) -> Floats | None:
    """For the cosine, a divisor and a factor that bring each row to unit length. Otherwise None."""
    return _core.unit_scales(x, run) if norm == Norm.COSINE else None


def blocked_nearest(
    x: Floats,
    at: Floats,
    k: int,
    run: _core.Run,
    norm: Norm = Norm.EUCLIDEAN,
    units: Floats | None = None,
) -> tuple[Floats, Integers]:
    """The exact search, in O(n·m·dim) time and O(n + m·k) extra memory. `units` are x's
    `unit_scales`."""
    search = partial(_core.wide_nearest, run=run, norm=norm, units=units)
    return _search_in_range(search, x, at, k, norm)


def _points(rows: Floats, norm: Norm, run: _core.Run) -> Floats:
    """The rows in float64, scaled to unit length if the norm is the cosine."""
    units = unit_scales(np.ascontiguousarray(rows), norm, run)
    return rows.astype(float, copy=False) if units is None else rows / units[:, :1] * units[:, 1:]


def _project(
    projection: Projection,
    rows: Floats,
    name: str,
    norm: Norm,
    origin: Floats | None,
    run: _core.Run,
) -> Floats:
    result = np.empty((len(rows), projection.k))
    step = max(_BATCH_ENTRIES // projection.dim, 1) * run.workers
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(rows), step):
            part = _points(rows[start : start + step], norm, run)
            part = part if origin is None else part - origin
            result[start : start + step] = projection._map.forward(part, run)
    check_mapped(result, rows, name)
    return result


def _far_origin(x: Floats, norm: Norm, run: _core.Run) -> Floats | None:
    """A central point to subtract, if the rows lie so far from zero that projecting them would lose
    digits. Otherwise None."""
    sample = _points(x[:: max(len(x) // 16, 1)], norm, run)
    origin: Floats = np.sort(sample, axis=0)[len(sample) // 2]
    with np.errstate(over="ignore"):
        spread = np.median(magnitude(sample - origin, axis=1))
    return origin if magnitude(origin) / 1e4 > spread else None


def projected_nearest(
    x: Floats,
    at: Floats,
    k: int,
    projection: Any,
    candidates: Any,
    run: _core.Run,
    norm: Norm = Norm.EUCLIDEAN,
) -> tuple[Floats, Integers]:
    """The k nearest, by true distance, of each query's `candidates` nearest after projecting."""
    if not isinstance(projection, Projection):
        raise TypeError(f"projection must come from random_projection; got {describe(projection)}")
    if projection.dim != x.shape[1]:
        raise ValueError(f"projection takes {projection.dim} columns, but x has {x.shape[1]}")
    # bench/projection_digits.py measures recall against this number.
    width = 100 + 10 * k if candidates is None else check_integer(candidates, "candidates", low=1)
    if width < k:
        raise ValueError(f"candidates must be at least k, which is {k}; got {width}")
    units = unit_scales(x, norm, run)
    if width >= len(x):
        return blocked_nearest(x, at, k, run, norm, units)

    def search(points: Floats, queries: Floats, distances: Floats, indices: Integers) -> None:
        origin = _far_origin(points, norm, run)
        images = _project(projection, points, "x", norm, origin, run)
        targets = (
            images if queries is points else _project(projection, queries, "at", norm, origin, run)
        )
        step = max(_BATCH_ENTRIES // width, 256) * run.workers
        for start in range(0, len(queries), step):
            part = slice(start, start + step)
            rows = blocked_nearest(images, targets[part], width, run)[1]
            _core.nearest_candidates(
                points, queries[part], rows, distances[part], indices[part], run, norm, units
            )

    return _search_in_range(search, x, at, k, norm)
