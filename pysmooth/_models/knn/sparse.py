"""Averages over the k nearest among sparse rows, and the held-out scores that choose k."""

from collections import Counter
from collections.abc import Callable
from typing import cast

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.rows import Rows
from pysmooth._data.sparse import SparseRows
from pysmooth._data.tables import read_numbers
from pysmooth._models.knn.search import count_small_k, next_k, scored_locations, search_k
from pysmooth._noise.noise import FEW_LOCATIONS
from pysmooth._select.held_out import HeldOut
from pysmooth._select.search import Curve

# To set the number of scored rows, a sparse distance is taken to cost as much as this many dense
# columns. Most of a search's time goes to sorting the neighbours for large k.
_AS_COLUMNS = 50
# One search for neighbours serves every smaller k too, so this many candidates are scored at once.
_AT_ONCE = 6
# About this many sums are held at a time.
_BATCH_ENTRIES = 1 << 22


class SparseMeans:
    def __init__(self, rows: Rows, y: Floats, run: _core.Run) -> None:
        """`y` must be small enough to add up."""
        self._finder = _core.SparseFinder(rows.x, rows.layout.norm, run)
        self._weights = np.ones(len(y)) if rows.weights is None else rows.weights
        self._values = np.column_stack([self._weights, self._weights[:, None] * y])

    def means(
        self,
        at: Data,
        ks: Integers,
        run: _core.Run,
        left_out: tuple[Integers, Integers, Integers] | tuple[None, None, None] = (None,) * 3,
    ) -> Floats:
        """(m, len(ks), r). `left_out` is as in csrc/neighbors/sparse_finder.hpp."""
        queries = SparseRows.read(at, "at") if isinstance(at, np.ndarray) else at
        sums = self._finder.add_up(queries, self._values, ks, run, left_out)
        return sums[:, :, 1:-1] / sums[:, :, :1]

    def effective_df(self, k: int, run: _core.Run) -> float:
        sums = self._finder.add_up(None, self._values, np.array([k]), run)[:, 0]
        return float(np.sum(sums[:, -1] * self._weights / sums[:, 0]))


def _are_levels(x: SparseRows, distinct: Integers) -> bool:
    """Whether the distinct rows are like the levels of a factor, so that single rows are left out
    and not whole locations. This is the rule of csrc/tuning/held_out.cpp."""
    if len(distinct) > FEW_LOCATIONS:
        return False
    rows = x[distinct]
    counts = Counter(zip(rows.columns.tolist(), rows.values.tolist(), strict=True))
    varying = {column for (column, _), count in counts.items() if count < len(distinct)}
    return len(varying) <= len(distinct)


class _SparseScorer:
    """Scores sparse rows. `HeldOut` needs a dense x, so it gets one number for each row: the index
    of the first row that is left out together with it."""

    def __init__(self, rows: Rows, run: _core.Run) -> None:
        self._x = cast("SparseRows", rows.x)
        self._labels, self._run = self._x.first_copies(), run
        if _are_levels(self._x, np.unique(self._labels)):
            self._labels = np.arange(len(self._x))
        labels = self._labels[:, None].astype(np.float64)
        self.data = HeldOut(rows.with_y(rows.y).replaced(read_numbers(labels, "x")), run)
        self.chosen = scored_locations(self.data, _AS_COLUMNS)
        self._own = self.data.locations.x[self.chosen, 0].astype(np.int64)
        self._own_counts = np.bincount(self._labels)[self._own]
        self._queries = self._x[self._own]
        self._means = SparseMeans(rows, rows.y / self.data.unit, run)
        self._known: dict[int, float] = {}

    def _scores(self, ks: Integers) -> Floats:
        left_out, scores = (self._labels, self._own, self._own_counts), []
        step = _BATCH_ENTRIES // (len(self._own) * self.data.y.shape[1]) + 1
        for start in range(0, len(ks), step):
            means = self._means.means(self._queries, ks[start : start + step], self._run, left_out)
            scores += [self.data.score_locations(one, self.chosen) for one in means.swapaxes(0, 1)]
        return np.array(scores)

    def of_k(self, k: int) -> float:
        if k not in self._known:
            ks = [k]
            while len(ks) < _AT_ONCE and ks[-1] < len(self._x) - 1:
                ks.append(next_k(ks[-1], len(self._x)))
            self._known = dict(zip(ks, self._scores(np.array(ks)).tolist(), strict=True))
        return self._known[k]

    def of_small_k(self) -> Floats:
        return self._scores(np.arange(count_small_k(self.data, self.chosen)) + 1)


def choose_sparse_k(rows: Rows, run: _core.Run, tick: Callable[[], object]) -> tuple[int, Curve]:
    scorer = _SparseScorer(rows, run)
    k, curve = search_k(scorer, len(rows.x), tick)
    return k, Curve(curve.candidates, scorer.data.in_units_of_y(curve.scores))
