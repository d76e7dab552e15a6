"""Nearest-neighbour regression."""

import functools
import math
from typing import Any, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_choice
from pysmooth._base.progress import Settings, check_settings
from pysmooth._base.public import public
from pysmooth._base.types import Auto, Data, Flags, Floats, NanPolicy, NeighborMetric
from pysmooth._core import Locations
from pysmooth._data.description import for_neighbors
from pysmooth._data.reader import read_regression_rows
from pysmooth._data.rows import Rows
from pysmooth._fit.groups.fit import GroupedFit
from pysmooth._fit.groups.hook import by_group, groupable
from pysmooth._fit.regression import RegressionFit, Shared, summable
from pysmooth._models.knn.means import NeighborMeans, Totals
from pysmooth._models.knn.search import choose_k
from pysmooth._models.knn.sparse import SparseMeans, choose_sparse_k
from pysmooth._neighbors.cross_over import FEW_COLUMNS, CrossOver
from pysmooth._neighbors.index import check_k
from pysmooth._select.held_out import HeldOut

# The most neighbours' responses that are held at a time.
_BATCH_ENTRIES = 1 << 22
# From this k on, neighbours are summed and never listed.
_MOST_LISTED = 256


@public
class NeighborsFit(RegressionFit, kind="nearest neighbors"):
    """What `knn_regression` returns."""

    # If the rows are sparse, this answers every query.
    _sparse: SparseMeans | None = None
    _made_means: NeighborMeans | None = None

    def __init__(self, shared: Shared, k: Any) -> None:
        super().__init__(shared)
        rows = self._rows
        self._k = check_k(k, len(rows.x))
        self._scaled_y, self._unit = summable(self._rows.y)
        with shared.settings.running("fitting") as run:
            if rows.layout.sparse_width:
                self._sparse = SparseMeans(rows, self._scaled_y, run)
                return
            # Rows in float32 are widened only if a query needs the tree.
            if rows.x.itemsize == 8:
                self._means(run)
        self._cross_over = CrossOver(rows.x, rows.layout.geometry, reused=True)

    def _means(self, run: _core.Run) -> NeighborMeans:
        if self._made_means is None:
            rows = self._rows
            locations = Locations(rows.x.astype(float, copy=False), run)
            pooled = locations.pool(rows.weights, self._scaled_y)
            self._made_means = NeighborMeans(locations, rows.layout.geometry, *pooled)
        return self._made_means

    def _totals(self, at: Floats | None, k: int, run: _core.Run, spare: int = 0) -> Totals:
        means = self._means(run)
        return means.totals(means.windows(at, k + spare, run), k, run, spare=spare)

    def _by_balls(self, at: Floats | None, run: _core.Run) -> Floats:
        totals = self._totals(at, self._k, run)
        return totals.y / totals.weight

    def _by_lists(self, at: Floats, run: _core.Run) -> tuple[Floats, Flags]:
        """Average the listed neighbours. Also returns a mask of the queries whose k-th neighbour is
        tied with the next, where that average may be wrong."""
        distances, rows = self._cross_over.by_blocks(at, self._k + 1, run)
        rows, weights = rows[:, :-1], self._rows.weights
        shares = np.ones(rows.shape) if weights is None else weights[rows]
        means = np.einsum("ik,ikr->ir", shares, self._scaled_y[rows]) / shares.sum(1, keepdims=True)
        return means, distances[:, -1] <= distances[:, -2] * (1 + 1e-9)

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        if self._sparse:
            return self._sparse.means(at, np.array([self._k]), run)[:, 0] * self._unit
        queries, responses = self._rows.x if at is None else at, self._rows.y.shape[1]
        # Each location is queried once, unless finding the locations would convert float32 rows.
        pooled = at is None and queries.itemsize == 8
        if pooled:
            queries = self._means(run).locations.x
        listable = self._k < min(len(self._rows.y), _MOST_LISTED)
        if not (listable and self._cross_over.favours_blocks(len(queries), run)):
            means, pooled = self._by_balls(at, run), at is None
        else:
            means, tied = np.empty((len(queries), responses)), np.empty(len(queries), dtype=bool)
            step = _BATCH_ENTRIES // (self._k * responses) + 1
            for start in range(0, len(queries), step):
                part = slice(start, start + step)
                means[part], tied[part] = self._by_lists(queries[part], run)
            if tied.any():
                means[tied] = self._by_balls(queries[tied].astype(float, copy=False), run)
        means *= self._unit
        return self._means(run).locations.by_row(means) if pooled else means

    def _effective_df(self, run: _core.Run) -> float:
        if self._sparse:
            return self._sparse.effective_df(self._k, run)
        totals = self._totals(None, self._k, run)
        own = self._means(run).locations.pool(self._rows.weights)[0]
        return float(np.sum(totals.own_share * (1 if own is None else own) / totals.weight[:, 0]))

    def _held_out_residuals(self, run: _core.Run) -> Floats:
        if self._sparse:
            raise ValueError(
                "prediction_interval cannot be combined with sparse rows; make x dense"
            )
        k, weights = min(self._k, len(self._rows.y) - 1), self._rows.weights
        totals = self._totals(None, k, run, spare=1)
        weight, y, share = map(self._means(run).locations.by_row, totals)
        own = (share if weights is None else share * weights)[:, None]
        return np.asarray(self._rows.y - (y - own * self._scaled_y) / (weight - own) * self._unit)

    @property
    def _width(self) -> float:
        return math.log(self._k)

    @property
    def k(self) -> int:
        """The number of neighbours."""
        return self._k

    def _parameters(self) -> dict[str, Any]:
        return {"k": self._k}

    def _state(self) -> dict[str, Any]:
        return self._shared.state() | self._parameters()

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        return cls(Shared.from_state(state, with_singles=True), state["k"])


@public
@groupable
def knn_regression(
    x: Data,
    y: Data,
    *,
    k: int | Auto = "auto",
    period: Data = None,
    metric: NeighborMetric = "euclidean",
    by: Data = None,
    weights: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
    progress: bool = False,
) -> NeighborsFit | GroupedFit[NeighborsFit]:
    """Average the responses of the k rows nearest to each query.

    The estimate is Σ sᵢwᵢyᵢ / Σ sᵢwᵢ, where sᵢ is 1 for a row nearer than the k-th, and rows tied
    at the k-th distance share the remaining places equally. So the order of rows never matters.
    Distances are on the unscaled columns. With one column a query costs O(1) whatever k
    is; memory never depends on k.

    Parameters
    ----------
    x : (n,) or (n, d) numbers, dates or durations; an array, list or data frame. SciPy sparse
        rows stay sparse, and their fit has no `plot` or `prediction_interval`.
    y : (n,) or (n, r). Several responses share one search and one k.
    k : from 1 to n, or "auto", which cross-validates by leaving out all rows at the query's
        location (one row, if there are 12 locations or fewer). It scores every small k, then
        steps of 30% while larger ones may help. On large data it predicts at a fixed subset of
        the locations, from all the rows.
    period, metric : as in `NeighborIndex`, which adds the cosine, Manhattan and Chebyshev distances
        to cycles and places on a sphere.
    by : a label for each row, or a frame of several keys. Each label then gets its own fit, and the
        result is a `GroupedFit`.
    weights : (n,), not negative. They weigh the average; each row counts once towards k, and a zero
        deletes it.
    nan_policy : "raise" or "omit", for rows with a missing value.
    workers : the number of threads, which never changes the result.
    progress : whether to show a bar on long work.

    Returns
    -------
    An immutable fit with `predict`, `k`, `residuals`, `effective_df`, `cv_score` and `cv_curve`.

    Examples
    --------
    >>> ps.knn_regression([0, 1, 2, 3], [0, 10, 40, 90], k=2).predict([0.2, 1])
    array([ 5., 15.])
    """
    settings = check_settings(workers, progress)
    # In few columns every query needs the tree, which holds float64.
    wide = isinstance(x, np.ndarray) and x.ndim == 2 and x.shape[1] > FEW_COLUMNS
    description = for_neighbors(period, metric, with_singles=wide)
    rows = read_regression_rows(x, y, nan_policy, description, weights=weights, by=by)
    return by_group(functools.partial(_fit, k=k), rows, settings, by, nan_policy)


def _fit(rows: Rows, settings: Settings, *, k: Any) -> NeighborsFit:
    curve = None
    if isinstance(k, str):
        check_choice(k, "k", ("auto",))
        k = 1
        if len(rows.x) > 1:
            with settings.searching("choosing k") as (run, tick):
                if rows.layout.sparse_width:
                    k, curve = choose_sparse_k(rows, run, tick)
                else:
                    k, curve = choose_k(HeldOut(rows.in_float64(), run), run, tick)
    return NeighborsFit(Shared(rows, settings, None, curve), k)
