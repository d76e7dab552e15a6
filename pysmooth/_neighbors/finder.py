"""Euclidean searches on checked arrays. `at` is complete, or None for the rows of x."""

import functools

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._engine.kernels import UNIFORM
from pysmooth._engine.locations import Locations
from pysmooth._engine.reach import squared_reach
from pysmooth._engine.space import Space
from pysmooth._engine.sums import Sums, Windows

# Up to this k, sorted lists beat finding the reach and sorting its ball (bench row C1k).
_LONGEST_LIST = 64
# Beyond any squared distance that the core accepts.
_EVERYWHERE = 1e307


class Finder:
    """Holds `x`, which must not change, and builds what each search needs on first use."""

    def __init__(self, x: Floats, run: _core.Run) -> None:
        self._x = x
        self.locations = Locations(x, run)
        self.space = Space.euclidean(self.locations.x)

    @functools.cached_property
    def _counter(self) -> Sums:
        return Sums(self.space, self.locations.weigh(None), None)

    @functools.cached_property
    def _members(self) -> tuple[Integers, Integers] | tuple[None, None]:
        if self.locations.index is None:
            return None, None
        starts = np.empty(len(self.locations) + 1, dtype=np.int64)
        members = np.empty(len(self._x), dtype=np.int64)
        _core.list_members(self.locations.index, starts, members)
        return starts, members

    def _as_rows(self, at: Floats | None) -> Floats | None:
        """Queries for which the core gives one result per row, not per location."""
        return self._x if at is None and self.locations.index is not None else at

    def _squared(self, radius: Floats) -> Floats:
        return np.asarray(np.minimum(self.space.squared(radius), _EVERYWHERE))

    def count(self, at: Floats | None, radius: Floats, run: _core.Run) -> Integers:
        """`radius` has shape () or (m,)."""
        squared = self._squared(radius)
        shared = radius.ndim == 0
        windows = (
            Windows(at, float(squared)) if shared else Windows(self._as_rows(at), np.nan, squared)
        )
        totals = self._counter.moments(UNIFORM, windows, run)[:, 0, 0]
        counts = np.rint(totals, out=totals).astype(np.int64)
        return self.locations.by_row(counts) if shared and at is None else counts

    def _list(
        self,
        at: Floats | None,
        squared_radii: Floats | None,
        offsets: Integers | None,
        k: int,
        size: int,
        run: _core.Run,
    ) -> tuple[Floats, Integers]:
        distances, rows = np.empty(size), np.empty(size, dtype=np.int64)
        starts, members = self._members
        _core.find_neighbors(
            self.space.points, starts, members, at, squared_radii, offsets, k, distances, rows, run
        )
        return distances, rows

    def within(
        self, at: Floats | None, radius: Floats, counts: Integers, run: _core.Run
    ) -> tuple[Floats, Integers]:
        """The distances and rows of one query after another, given what `count` returned."""
        offsets = np.concatenate([[0], np.cumsum(counts)])
        squared = np.full(len(counts), self._squared(radius))
        return self._list(self._as_rows(at), squared, offsets, 0, offsets[-1], run)

    def nearest(self, at: Floats | None, k: int, run: _core.Run) -> tuple[Floats, Integers]:
        reach = None
        if k > _LONGEST_LIST:
            reach = squared_reach(self.space, self.locations.counts, at, k, run)
        size = k * len(self.locations if at is None else at)
        distances, rows = self._list(at, reach, None, k, size, run)
        distances, rows = distances.reshape(-1, k), rows.reshape(-1, k)
        if at is None:
            return self.locations.by_row(distances), self.locations.by_row(rows)
        return distances, rows

    def cover(self, radius: Floats, run: _core.Run) -> Integers:
        chosen = np.empty(len(self.locations), dtype=np.int64)
        count = _core.find_cover(self.space.points, float(self._squared(radius)), chosen, run)
        starts, members = self._members
        if starts is None or members is None:
            return chosen[:count].copy()
        return members[starts[chosen[:count]]]
