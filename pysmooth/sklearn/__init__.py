"""scikit-learn estimators. Each keeps the pysmooth fit that it stands for as `fit_`."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

import pysmooth as ps
from pysmooth._base.arguments import check_choice, check_integer
from pysmooth._base.extras import require
from pysmooth._base.types import Data, Floats, Reals
from pysmooth._classification.classes import read_priors
from pysmooth._data.containers import is_sparse
from pysmooth._data.dataset import read_dataset
from pysmooth._data.geometry.description import Description
from pysmooth._data.labels import encode_labels
from pysmooth._projections.projection import METHODS

require("sklearn", "sklearn")

from sklearn import base  # noqa: E402
from sklearn.utils import check_array, check_random_state, multiclass, validation  # noqa: E402

from pysmooth.sklearn._additive import AdditiveRegressor  # noqa: E402
from pysmooth.sklearn._inputs import Columns, queries, row_weights, training_data  # noqa: E402
from pysmooth.sklearn._iterative import (  # noqa: E402
    LocalLikelihoodRegressor,
    LocalQuantileRegressor,
)
from pysmooth.sklearn._neighbors import NeighborsTransformer  # noqa: E402

__all__ = [
    "AdditiveRegressor",
    "HistogramRegressor",
    "KernelDensity",
    "LocalLikelihoodRegressor",
    "LocalPolynomialRegressor",
    "LocalQuantileRegressor",
    "NeighborsRegressor",
    "NeighborsTransformer",
    "PluginClassifier",
    "RandomProjection",
]

# In bytes: the largest matrix that RandomProjection draws unasked for sparse rows.
_LARGEST_MATRIX = 256 << 20


def _seed(random_state: Any) -> Any:
    return check_random_state(random_state).randint(2**31 - 1, size=4)


def _options(estimator: Any, *functions: Any) -> dict[str, Any]:
    """The parameters that are options of the functions.

    A subclass's `get_params` lacks those that it fixes in `super().__init__`, and may add some for
    its own use.
    """
    ours: Any = next(cls for cls in type(estimator).__mro__ if cls.__module__ == __name__)
    taken = {name for f in functions if callable(f) for name in inspect.signature(f).parameters}
    names = [*ours._get_param_names(), *sorted(taken & estimator.get_params(deep=False).keys())]
    return {name: getattr(estimator, name) for name in names if hasattr(estimator, name)}


class _Regressor(base.MultiOutputMixin, base.RegressorMixin, base.BaseEstimator):
    """The parameters of a subclass are the options of its `_function`."""

    _function: ClassVar[Callable[..., Any]]

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to X, (n, d), and y, (n,) or (n, r), with optional weights, (n,)."""
        return self._fit(X, y, sample_weight)

    def _fit(self, X: Data, y: Data, sample_weight: Data, **by_row: Data) -> Self:
        X, y = training_data(self, X, y, multi_output=True, y_numeric=True)
        options = _options(self, type(self)._function) | by_row
        sample_weight = row_weights(sample_weight, X)
        if by_mean := isinstance(options.get("fill_value"), str):
            check_choice(options["fill_value"], "fill_value", ("mean",))
            options["fill_value"] = np.nan
        self.fit_ = type(self)._function(X, y, weights=sample_weight, **options)
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float).ravel()
        self._fill = (
            np.average(np.asarray(y, dtype=float), axis=0, weights=weights) if by_mean else np.nan
        )
        return self

    def predict(self, X: Data) -> Floats:
        """The estimate at each row of X: (m,), or (m, r) for several responses."""
        X = queries(self, X)
        values = self.fit_.predict(X)
        return np.where(np.isnan(values), self._fill, values)


class LocalPolynomialRegressor(Columns, _Regressor):
    """Predicts P(0) at a, for the P that minimises Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖)·(yᵢ − P(xᵢ − a))².

    The parameters, shapes and cost are those of `pysmooth.local_polynomial`. So that every fold
    can be scored, `fill_value` is by default "mean": the weighted mean of y.

    Examples
    --------
    >>> X = np.arange(20.0)[:, None]
    >>> LocalPolynomialRegressor(bandwidth=2).fit(X, 3 * X[:, 0]).predict([[4.5]]).round(9)
    array([13.5])
    """

    _function = ps.local_polynomial
    # For an estimator that was pickled without it.
    noise = "auto"

    def __init__(
        self,
        *,
        degree: int = 1,
        bandwidth: Data = "auto",
        span: float | str | None = None,
        kernel: str | None = None,
        min_neighbors: int | None = None,
        iterations: int = 0,
        noise: str = "auto",
        fill_value: float | str | None = "mean",
        period: Data = None,
        metric: str = "euclidean",
        categorical: Data = None,
        workers: int | None = None,
    ) -> None:
        self.period, self.metric, self.categorical = period, metric, categorical
        self.degree = degree
        self.bandwidth = bandwidth
        self.span = span
        self.kernel = kernel
        self.min_neighbors = min_neighbors
        self.iterations = iterations
        self.noise = noise
        self.fill_value = fill_value
        self.workers = workers

    def fit(self, X: Data, y: Data, sample_weight: Data = None, clusters: Data = None) -> Self:
        """Fit to X, (n, d), and y, (n,) or (n, r), with optional weights and cluster labels, (n,).
        The labels go with the rows, so a search over parameters splits them along with X."""
        return self._fit(X, y, sample_weight, clusters=clusters)


class NeighborsRegressor(Columns, _Regressor):
    """Predicts Σ wᵢyᵢ / Σ wᵢ over the k nearest rows; rows tied for the last places share them.

    The parameters, shapes and cost are those of `pysmooth.knn_regression`.

    Examples
    --------
    >>> NeighborsRegressor(k=2).fit([[0], [1], [5]], [2, 4, 9]).predict([[0.2]])
    array([3.])
    """

    _function = ps.knn_regression

    def __init__(
        self,
        *,
        k: int | str = "auto",
        period: Data = None,
        metric: str = "euclidean",
        workers: int | None = None,
    ) -> None:
        self.period, self.metric = period, metric
        self.k = k
        self.workers = workers

    def predict(self, X: Data) -> Floats:
        """The estimate at each dense or sparse row of X: (m,), or (m, r) for several responses."""
        validation.check_is_fitted(self)
        mixed = is_sparse(X) and not self.fit_._dataset.layout.sparse_width
        return super().predict(X.toarray() if mixed else X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class HistogramRegressor(_Regressor):
    """Predicts Σ wᵢyᵢ / Σ wᵢ over the rows in the query's cell.

    The parameters, shapes and cost are those of `pysmooth.histogram_regression`. So that every
    fold can be scored, `fill_value` is by default "mean": the weighted mean of y.

    Examples
    --------
    >>> HistogramRegressor(bandwidth=2).fit([[0], [1], [5]], [2, 4, 9]).predict([[0.5], [3]])
    array([3., 5.])
    """

    _function = ps.histogram_regression

    def __init__(
        self,
        *,
        bandwidth: Data = "auto",
        bins: Data = None,
        origin: Data = None,
        fill_value: float | str | None = "mean",
        workers: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.bins = bins
        self.origin = origin
        self.fill_value = fill_value
        self.workers = workers


class PluginClassifier(Columns, base.ClassifierMixin, base.BaseEstimator):
    """Predicts the class k with the largest estimate of P(Y = k | X = a).

    `estimator`, `priors`, the shapes and the cost are those of `pysmooth.plugin_classifier`. The
    other parameters go to the estimator, and None leaves one at the estimator's default. A class
    whose weights are all zero stays in `classes_`, at probability 0. If only one has weight it is
    always predicted, and `fit_` is None.

    Examples
    --------
    >>> model = PluginClassifier(ps.knn_regression, k=4).fit([[0], [1], [2], [3]], list("abbb"))
    >>> model.predict_proba([[0]])
    array([[0.25, 0.75]])
    """

    fit_: "ps.ClassifierFit | None"
    metric: str | None = None

    def __init__(
        self,
        estimator: Callable[..., Any] = ps.kernel_regression,
        *,
        priors: Data = None,
        bandwidth: Data = None,
        kernel: str | None = None,
        degree: int | None = None,
        span: float | str | None = None,
        min_neighbors: int | None = None,
        k: int | str | None = None,
        bins: Data = None,
        period: Data = None,
        metric: str | None = None,
        categorical: Data = None,
        workers: int | None = None,
    ) -> None:
        self.period, self.metric, self.categorical = period, metric, categorical
        self.estimator = estimator
        self.priors = priors
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.degree = degree
        self.span = span
        self.min_neighbors = min_neighbors
        self.k = k
        self.bins = bins
        self.workers = workers

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to X, (n, d), and labels y, (n,), with optional weights, (n,)."""
        X, y = training_data(self, X, y, ensure_min_samples=2)
        multiclass.check_classification_targets(y)
        given = _options(self, ps.plugin_classifier, getattr(self, "estimator", None))
        options = {name: value for name, value in given.items() if value is not None}
        weights = row_weights(sample_weight, X)
        self.classes_, codes = encode_labels(y)
        policy = options.get("nan_policy", "raise")
        columns = Description(categorical=self.categorical)
        kept = None if weights is None else read_dataset(X, None, weights, policy, columns).kept
        present = np.unique(codes if kept is None else codes[kept])
        if len(present) < len(self.classes_):
            # Ensembles resample through the weights, and line up their members' classes by place.
            if "priors" in options and np.shape(list(options["priors"])) != present.shape:
                priors = read_priors(options["priors"], self.classes_)
                options["priors"] = None if priors is None else priors[present]
            if len(present) == 1:
                self.fit_, self._only = None, int(present[0])
                return self
        self.fit_ = ps.plugin_classifier(X, y, weights=weights, **options)
        return self

    def predict_proba(self, X: Data) -> Floats:
        """The probabilities at each row of X, (m, classes), in the order of `classes_`."""
        X = queries(self, X)
        if self.fit_ is not None and len(self.fit_.classes) == len(self.classes_):
            return self.fit_.predict_proba(X)
        probabilities = np.zeros((len(X), len(self.classes_)))
        if self.fit_ is None:
            probabilities[:, self._only] = 1
        else:
            probabilities[:, self.classes_.searchsorted(self.fit_.classes)] = (
                self.fit_.predict_proba(X)
            )
        return probabilities

    def predict(self, X: Data) -> NDArray[Any]:
        """The likeliest class at each row of X, (m,)."""
        X = queries(self, X)
        if self.fit_ is None:
            return np.repeat(self.classes_[[self._only]], len(X))
        labels: NDArray[Any] = self.fit_.predict(X)
        return labels


class KernelDensity(Columns, base.DensityMixin, base.BaseEstimator):
    """Estimates the density f(a) = Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖) / (Σ wᵢ · |det B| · ∫K).

    The parameters, shapes and cost are those of `pysmooth.kernel_density`.

    Examples
    --------
    >>> KernelDensity(bandwidth=1).fit([[0.0]]).score_samples([[0], [10]]).round(3)
    array([ -0.919, -50.919])
    """

    # For an estimator that was pickled without it.
    correlation: Data = None

    def __init__(
        self,
        *,
        bandwidth: Data = "auto",
        correlation: Data = None,
        kernel: str = "gaussian",
        bounds: Data = None,
        period: Data = None,
        metric: str = "euclidean",
        categorical: Data = None,
        workers: int | None = None,
    ) -> None:
        self.period, self.metric, self.categorical = period, metric, categorical
        self.bandwidth, self.correlation = bandwidth, correlation
        self.kernel = kernel
        self.bounds = bounds
        self.workers = workers

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Fit to X, (n, d), with optional weights, (n,). y is ignored."""
        # A selector needs a spread to measure.
        X = training_data(self, X, ensure_min_samples=1 + isinstance(self.bandwidth, str))
        options, weights = _options(self, ps.kernel_density), row_weights(sample_weight, X)
        self.fit_: ps.DensityFit = ps.kernel_density(X, weights=weights, **options)
        return self

    def score_samples(self, X: Data) -> Floats:
        """log f at each row of X, (m,)."""
        X = queries(self, X)
        return self.fit_.logpdf(X)

    def score(self, X: Data, y: Data = None) -> float:
        """The log-likelihood Σ log f over the rows of X."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draw (n_samples, d) points from f."""
        validation.check_is_fitted(self)
        points: Floats = self.fit_.sample(n_samples, rng=_seed(random_state))
        return points


class RandomProjection(
    base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, base.BaseEstimator
):
    """Maps dense or sparse rows, (n, d), to X @ M, (n, n_components), for a random matrix M.

    `method`, `workers` and the cost are those of `pysmooth.random_projection`. With
    `n_components="auto"`, `pysmooth.jl_dimension` picks the fewest components that keep all squared
    distances among the fitted rows within 1 ± `eps`, with probability 0.99.

    `method="auto"` is "orthonormal", unless X is sparse and that matrix would pass 256 MiB. Then it
    is "sparse", provided that this too has fewer components than X has columns.

    Examples
    --------
    >>> RandomProjection(eps=0.5, random_state=0).fit_transform(np.eye(30, 1000)).shape
    (30, 141)
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        eps: float = 0.1,
        method: str = "auto",
        random_state: Any = None,
        workers: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.eps = eps
        self.method = method
        self.random_state = random_state
        self.workers = workers

    def _components(self, method: str, rows: int, dim: int) -> int:
        if not isinstance(self.n_components, str):
            return check_integer(self.n_components, "n_components", low=1)
        check_choice(self.n_components, "n_components", ("auto",))
        orthogonal = method in ("orthonormal", "hadamard")
        return ps.jl_dimension(max(rows, 2), self.eps, dim=dim if orthogonal else None)

    def fit(self, X: Data, y: Data = None) -> Self:
        """Draw the projection. Only X's shape and whether it is sparse matter; y is ignored."""
        rows, dim = validation.validate_data(self, X, accept_sparse="csr").shape
        method = check_choice(self.method, "method", ("auto", *METHODS))
        if method == "auto":
            # jl_dimension refuses a dim far beyond any matrix, which is large at any k.
            large = is_sparse(X) and (
                8 * dim > _LARGEST_MATRIX
                or 8 * dim * self._components("orthonormal", rows, dim) > _LARGEST_MATRIX
            )
            sparse = large and self._components("sparse", rows, dim) < dim
            method = "sparse" if sparse else "orthonormal"
        k = self._components(method, rows, dim)
        self.fit_ = ps.random_projection(
            dim, k, method=method, rng=_seed(self.random_state), workers=self.workers
        )
        self.n_components_ = self._n_features_out = k
        return self

    def transform(self, X: Data) -> Reals:
        """X @ M, which is float32 if X is."""
        X = queries(self, X)
        return self.fit_.transform(X)

    def inverse_transform(self, X: Data) -> Reals:
        """The shortest rows, (n, d), that project to those of X."""
        validation.check_is_fitted(self)
        return self.fit_.inverse_transform(check_array(X, accept_sparse="csr"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
