"""The regressors. Each names its function and declares that function's options."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self, TypeAlias, get_args

import numpy as np
from scipy.sparse import issparse
from sklearn import base
from sklearn.utils import validation

import pysmooth as ps
from pysmooth._base.arguments import check_choice, check_fraction
from pysmooth._base.public import exported_by
from pysmooth._base.types import (
    Auto,
    Data,
    Floats,
    HistogramSelector,
    KernelName,
    LocalFamily,
    Metric,
    NeighborMetric,
    NoiseKind,
    PolynomialSelector,
    SplineFamily,
    Values,
)
from pysmooth.sklearn._additive import AdditiveEstimator
from pysmooth.sklearn._estimator import Estimator, with_parameters

_FillRule: TypeAlias = Literal["overall", "mean"]


class _Regressor(base.RegressorMixin, Estimator):
    _function: ClassVar[Callable[..., Any]]
    # What `predict` gives in place of NaN.
    _fill = np.nan

    def _fit(self, X: Data, y: Data, sample_weight: Data, clusters: Data = None) -> Self:
        several = isinstance(self, base.MultiOutputMixin)
        X, y, by_row = self._read_rows(
            X, y, sample_weight, clusters, multi_output=several, y_numeric=True
        )
        function = type(self)._function
        options = self._options(function) | by_row
        if by_name := isinstance(fill := options.get("fill_value"), str):
            check_choice(fill, "fill_value", get_args(_FillRule))
            options["fill_value"] = np.nan
        self.fit_, self._fill = function(X, y, **options), np.nan
        if by_name:
            weights = self._counted_weights(X, y, by_row["weights"])
            estimate = self._overall if fill == "overall" else _mean
            self._fill = estimate(np.asarray(y)[weights > 0].astype(float), weights[weights > 0])
        return self

    def _overall(self, y: Floats, weights: Floats) -> Any:
        """The model's estimate from all the rows, for each response."""
        return _mean(y, weights)

    def predict(self, X: Data) -> Floats:
        """The estimate at each row of X: (m,), or (m, r) for several responses."""
        X = self._read_queries(X)
        values = self.fit_.predict(X)
        return np.where(np.isnan(values), self._fill, values)


def _mean(y: Floats, weights: Floats) -> Any:
    return np.average(y, axis=0, weights=weights)


class _RegressorWithClusters(_Regressor):
    def fit(self, X: Data, y: Data, sample_weight: Data = None, clusters: Data = None) -> Self:
        """Fit to X, (n, d), and y, (n,), with optional weights and cluster labels, (n,).

        Local polynomials and quantiles also take several responses, (n, r). The labels go with the
        rows, so a search over parameters splits them along with X.
        """
        return self._fit(X, y, sample_weight, clusters)


@with_parameters
class _LocalRegressor(_RegressorWithClusters):
    degree: int | Auto = 1
    bandwidth: Values | Auto = "auto"
    span: float | Auto | None = None
    kernel: KernelName | None = None
    min_neighbors: int | None = None
    fill_value: float | _FillRule | None = "overall"
    period: Data = None
    metric: Metric = "euclidean"
    categorical: Data = None
    workers: int | None = None


@exported_by("pysmooth.sklearn")
@with_parameters
class LocalPolynomialRegressor(base.MultiOutputMixin, _LocalRegressor):
    """Predicts P(0) at a, for the P that minimises Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖)·(yᵢ − P(xᵢ − a))².

    The parameters, shapes and cost are those of `pysmooth.local_polynomial`. So that every fold
    can be scored, `fill_value` is by default "overall": the weighted mean of y.

    Examples
    --------
    >>> X = np.arange(20.0)[:, None]
    >>> LocalPolynomialRegressor(bandwidth=2).fit(X, 3 * X[:, 0]).predict([[4.5]]).round(9)
    array([13.5])
    """

    _function = ps.local_polynomial

    # The other local models choose their bandwidth in only one way.
    bandwidth: Values | PolynomialSelector = "auto"  # type: ignore[assignment]
    iterations: int = 0
    noise: NoiseKind = "auto"


@exported_by("pysmooth.sklearn")
@with_parameters
class LocalLikelihoodRegressor(_LocalRegressor):
    """Predicts a rate, a probability or a positive mean, by a local GLM.

    The parameters, shapes and cost are those of `pysmooth.local_likelihood`. As with scikit-learn's
    own GLMs, divide y by the trials or the exposure, and pass the divisor as `sample_weight`. So
    that every fold can be scored, `fill_value` is by default "overall": the weighted mean of y.

    Examples
    --------
    >>> X = np.arange(8.0)[:, None]
    >>> LocalLikelihoodRegressor(bandwidth=2).fit(X, 2 ** X[:, 0]).predict([[10]]).round(3)
    array([1024.])
    """

    _function = ps.local_likelihood

    family: LocalFamily = "poisson"
    noise: NoiseKind = "auto"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


@exported_by("pysmooth.sklearn")
@with_parameters
class LocalQuantileRegressor(base.MultiOutputMixin, _LocalRegressor):
    """Predicts the quantile `q` of y, one number in (0, 1), by a local polynomial.

    The parameters, shapes and cost are those of `pysmooth.local_quantile`. So that every fold can
    be scored, `fill_value` is by default "overall": the weighted quantile of y. `score` is R², as
    for every regressor; tune other levels than the median by the pinball loss.

    Examples
    --------
    >>> X, y = np.arange(7.0)[:, None], [0, 1, 2, 99, 4, 5, 6]
    >>> LocalQuantileRegressor(bandwidth=2).fit(X, y).predict([[3]]).round(9)
    array([3.])
    """

    _function = ps.local_quantile

    q: float = 0.5
    noise: NoiseKind = "auto"

    def _fit(self, X: Data, y: Data, sample_weight: Data, clusters: Data = None) -> Self:
        check_fraction(self.q, "q")
        return super()._fit(X, y, sample_weight, clusters)

    def _overall(self, y: Floats, weights: Floats) -> Any:
        x = np.zeros(len(y))
        return ps.local_quantile(x, y, q=self.q, degree=0, bandwidth=1, weights=weights).predict(0)


@exported_by("pysmooth.sklearn")
@with_parameters
class AdditiveRegressor(_RegressorWithClusters, AdditiveEstimator):
    """Predicts a mean whose link is an intercept plus an effect for each column.

    The parameters, shapes and cost are those of `pysmooth.additive_model`. As with scikit-learn's
    own GLMs, divide y by the trials or the exposure, and pass the divisor as `sample_weight`.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> AdditiveRegressor().fit(X, X[:, 0] ** 2 + X[:, 1]).predict([[0.5, 1]]).round(6)
    array([1.25])
    """

    _function = ps.additive_model

    family: SplineFamily = "gaussian"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags


@exported_by("pysmooth.sklearn")
@with_parameters
class NeighborsRegressor(base.MultiOutputMixin, _Regressor):
    """Predicts Σ wᵢyᵢ / Σ wᵢ over the k nearest rows; rows tied for the last places share them.

    The parameters, shapes and cost are those of `pysmooth.knn_regression`.

    Examples
    --------
    >>> NeighborsRegressor(k=2).fit([[0], [1], [5]], [2, 4, 9]).predict([[0.2]])
    array([3.])
    """

    _function = ps.knn_regression

    k: int | Auto = "auto"
    period: Data = None
    metric: NeighborMetric = "euclidean"
    workers: int | None = None

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to dense or sparse X, (n, d), and y, (n,) or (n, r), with optional weights, (n,)."""
        return self._fit(X, y, sample_weight)

    def _read_queries(self, X: Data) -> Any:
        validation.check_is_fitted(self)
        # A fit to dense rows takes only dense queries.
        mixed = issparse(X) and not self.fit_._rows.layout.sparse_width
        return super()._read_queries(X.toarray() if mixed else X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@exported_by("pysmooth.sklearn")
@with_parameters
class HistogramRegressor(base.MultiOutputMixin, _Regressor):
    """Predicts Σ wᵢyᵢ / Σ wᵢ over the rows in the query's cell.

    The parameters, shapes and cost are those of `pysmooth.histogram_regression`. So that every
    fold can be scored, `fill_value` is by default "overall": the weighted mean of y.

    Examples
    --------
    >>> HistogramRegressor(bandwidth=2).fit([[0], [1], [5]], [2, 4, 9]).predict([[0.5], [3]])
    array([3., 5.])
    """

    _function = ps.histogram_regression

    bandwidth: Values | HistogramSelector = "auto"
    bins: Data = None
    origin: Data = None
    fill_value: float | _FillRule | None = "overall"
    workers: int | None = None

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to X, (n, d), and y, (n,) or (n, r), with optional weights, (n,)."""
        return self._fit(X, y, sample_weight)
