"""How far each query must reach to take in k rows."""

import weakref

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._engine.space import Space

# A census takes O(n) to make, which one query on a large fit must not pay again.
_CENSUSES: weakref.WeakKeyDictionary[Space, tuple[Integers | None, _core.Census]]
_CENSUSES = weakref.WeakKeyDictionary()


def _census(space: Space, counts: Integers | None, run: _core.Run) -> _core.Census:
    known = _CENSUSES.get(space)
    if known is None or known[0] is not counts:
        known = _CENSUSES[space] = counts, _core.Census(space.points, counts, run)
    return known[1]


def squared_reach(
    space: Space,
    counts: Integers | None,
    at: Floats | None,
    k: int,
    run: _core.Run,
    *,
    at_least: float = 0.0,
    exclude_location: bool = False,
    own_points: Integers | None = None,
) -> Floats:
    """The squared distance of each query's k-th nearest row, or `at_least` if that is more.

    Point i stands for `counts[i]` rows (one if None; the array must not change). With fewer than k
    rows the farthest is taken. `at` is in the space's coordinates, or None for its own points,
    which with `exclude_location` do not count for themselves. To exclude them when `at` is only
    some of the points, name those in `own_points`. The arithmetic is that of the sums, so the
    row lies exactly on the edge of a kernel of this squared radius.
    """
    if k < 1 or (exclude_location and (at is None) != (own_points is None)):
        raise ValueError("k must be positive, and only a point of the space can leave itself out")
    squared = np.empty(len(space.x if at is None else at))
    own_rows = counts if counts is None or own_points is None else counts[own_points]
    _census(space, counts, run).reach(at, k, at_least, exclude_location, own_rows, squared, run)
    return squared
