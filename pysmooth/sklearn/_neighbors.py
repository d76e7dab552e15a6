"""The graph of nearest neighbours as a step of a pipeline."""

import math
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np
import scipy.sparse
import sklearn
from sklearn import base
from sklearn.utils import validation

import pysmooth as ps
from pysmooth._base.arguments import check_choice, check_flag, check_integer, check_real, describe
from pysmooth._base.public import exported_by
from pysmooth._base.types import Data, Floats, Integers, NeighborMetric
from pysmooth._data.columns import RADII
from pysmooth._data.description import check_place_names
from pysmooth.sklearn._estimator import Estimator, with_parameters

_Mode: TypeAlias = Literal["distance", "connectivity"]
_Algorithm: TypeAlias = Literal["auto", "ball_tree", "kd_tree", "brute"]
_Metric: TypeAlias = Literal["minkowski", NeighborMetric, "l1", "cityblock", "l2", "infinity"]

# scikit-learn's other names for the metrics, and the orders of its Minkowski distance.
_SYNONYMS: dict[str, NeighborMetric] = {
    "l1": "manhattan",
    "cityblock": "manhattan",
    "l2": "euclidean",
    "infinity": "chebyshev",
}
_ORDERS: dict[float, NeighborMetric] = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_MODES = get_args(_Mode)
_DTYPES = [np.float64, np.float32]


@exported_by("pysmooth.sklearn")
@with_parameters
class NeighborsTransformer(base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, Estimator):
    """Maps dense or sparse rows, (m, d), to the graph of their nearest fitted rows, (m, n).

    It stands in for scikit-learn's `KNeighborsTransformer`, before any estimator that takes
    `metric="precomputed"`. The search and its cost are those of `pysmooth.NeighborIndex`, so it is
    exact and ties go to the lower row.

    Parameters
    ----------
    mode : "distance" stores `n_neighbors` + 1 distances in each row, since a fitted row is its own
        neighbour. "connectivity" stores `n_neighbors` ones.
    n_neighbors : at least 1.
    metric : any of `pysmooth.nearest_neighbors`, one of scikit-learn's names for those, or
        "minkowski" with a `p` of 1, 2 or infinity.
    p, metric_params : the order of "minkowski", which is all that `metric_params` may hold.
    period : as in `pysmooth.nearest_neighbors`, by position.
    algorithm, leaf_size : scikit-learn's hints, which change no exact result. They are checked,
        and the route is always chosen from the data.
    workers, n_jobs : the number of threads, by pysmooth's rules or by joblib's. Give at most one.

    Examples
    --------
    >>> NeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """

    mode: _Mode = "distance"
    n_neighbors: int = 5
    algorithm: _Algorithm = "auto"
    leaf_size: int = 30
    metric: _Metric = "minkowski"
    p: float = 2
    metric_params: dict[str, Any] | None = None
    period: Data = None
    n_jobs: int | None = None
    workers: int | None = None

    def _metric(self) -> NeighborMetric:
        name = check_choice(self.metric, "metric", get_args(_Metric))
        options = dict(self.metric_params or {})
        if name == "minkowski":
            order = check_real(options.pop("p", self.p), "p")
            if order not in _ORDERS:
                raise ValueError(f"p must be 1, 2 or infinity; got {order}")
            name = _ORDERS[order]
        if options:
            raise ValueError(
                f"metric={self.metric!r} takes no metric_params {describe([*options])}"
            )
        return _SYNONYMS.get(name, name)

    def _workers(self) -> int | None:
        if self.n_jobs is None:
            return self.workers
        if self.workers is not None:
            raise ValueError("n_jobs cannot be combined with workers; give one of them")
        from joblib import effective_n_jobs  # type: ignore[import-untyped]

        return int(effective_n_jobs(self.n_jobs))

    def fit(self, X: Data, y: Data = None) -> Self:
        """Index the rows of X, (n, d). y is ignored."""
        check_choice(self.mode, "mode", _MODES)
        check_integer(self.n_neighbors, "n_neighbors", low=1)
        check_choice(self.algorithm, "algorithm", get_args(_Algorithm))
        check_integer(self.leaf_size, "leaf_size", low=1)
        metric, workers = self._metric(), self._workers()
        X = self._validate(X, dtype=_DTYPES)
        if metric in RADII and len(names := getattr(self, "feature_names_in_", ())) > 1:
            check_place_names(tuple(names), [0, 1], "X")
        self.fit_ = ps.NeighborIndex(X, period=self.period, metric=metric, workers=workers)
        self.effective_metric_ = metric
        self.n_samples_fit_ = self._n_features_out = X.shape[0]
        return self

    def kneighbors(
        self, X: Data = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Integers] | Integers:
        """The distances and rows, each (m, n_neighbors), nearest first. Without X, those of each
        fitted row among the others."""
        validation.check_is_fitted(self)
        if X is not None:
            X = self._validate(X, reset=False, dtype=_DTYPES)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        found = self._search(X, k, exclude_self=X is None)
        return found if check_flag(return_distance, "return_distance") else found[1]

    def _search(self, X: Data, k: int, *, exclude_self: bool = False) -> tuple[Floats, Integers]:
        if check_integer(k, "n_neighbors", low=1) > (most := self.n_samples_fit_ - exclude_self):
            raise ValueError(
                f"{k} neighbours are wanted of each row, but only {most} can be had from "
                f"n_samples = {self.n_samples_fit_}; use a smaller n_neighbors"
            )
        return self.fit_.nearest(X, k=k, exclude_self=exclude_self)

    def kneighbors_graph(
        self, X: Data = None, n_neighbors: int | None = None, mode: _Mode = "connectivity"
    ) -> Any:
        """`kneighbors` as a CSR matrix, (m, n), of ones or of distances, nearest first."""
        check_choice(mode, "mode", _MODES)
        return self._graph(mode, *self.kneighbors(X, n_neighbors))

    def _graph(self, mode: str, distances: Any, rows: Any) -> Any:
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        # SciPy's graph routines refuse wider indices than they need.
        kind = np.int32 if max(rows.size, self.n_samples_fit_) < 2**31 else np.int64
        starts = np.arange(0, rows.size + 1, rows.shape[1], dtype=kind)
        as_array = sklearn.get_config().get("sparse_interface") == "sparray"
        container: Any = scipy.sparse.csr_array if as_array else scipy.sparse.csr_matrix
        return container(
            (values, rows.ravel().astype(kind), starts), (len(rows), self.n_samples_fit_)
        )

    def transform(self, X: Data) -> Any:
        """The graph from the rows of X, (m, d), as a CSR matrix, (m, n)."""
        validation.check_is_fitted(self)
        return self._transform(self._validate(X, reset=False, dtype=_DTYPES))

    def fit_transform(self, X: Data, y: Data = None) -> Any:
        """`fit`, then `transform` of the same rows, which are not read again."""
        return self.fit(X)._transform(None)

    def _transform(self, X: Data) -> Any:
        return self._graph(
            self.mode, *self._search(X, self.n_neighbors + (self.mode == "distance"))
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
