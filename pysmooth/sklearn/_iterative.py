"""The regressors of local likelihood and local quantiles."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import base

import pysmooth as ps
from pysmooth._base.arguments import check_choice, check_fraction
from pysmooth._base.public import exported_by
from pysmooth._base.types import Data, Floats
from pysmooth.sklearn._inputs import Columns, queries, row_weights, training_data


class _IterativeRegressor(Columns, base.RegressorMixin, base.BaseEstimator):
    """Each option of `_function` that it has as an attribute is passed on."""

    _function: ClassVar[Callable[..., Any]]

    def _overall(self, y: Floats, weights: Floats | None) -> Any:
        """The estimate from all the rows, for each response."""
        raise NotImplementedError

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to X, (n, d), and y, (n,), with optional weights, (n,)."""
        several = isinstance(self, base.MultiOutputMixin)
        X, y = training_data(self, X, y, multi_output=several, y_numeric=True)
        function = type(self)._function
        names = [name for name in inspect.signature(function).parameters if hasattr(self, name)]
        options = {name: getattr(self, name) for name in names}
        sample_weight = row_weights(sample_weight, X)
        if overall := isinstance(options["fill_value"], str):
            check_choice(options["fill_value"], "fill_value", ("overall",))
            options["fill_value"] = np.nan
        self.fit_ = function(X, y, weights=sample_weight, **options)
        dataset = self.fit_._dataset
        self._fill = self._overall(dataset.y, dataset.weights) if overall else np.nan
        return self

    def predict(self, X: Data) -> Floats:
        """The estimate at each row of X: (m,), or (m, r) for several responses."""
        X = queries(self, X)
        values = self.fit_.predict(X)
        return np.where(np.isnan(values), self._fill, values)


@exported_by("pysmooth.sklearn")
class LocalLikelihoodRegressor(_IterativeRegressor):
    """Predicts a rate, a probability or a positive mean, by a local GLM.

    The parameters, shapes and cost are those of `pysmooth.local_likelihood`. As with scikit-learn's
    own GLMs, give y per trial or unit of exposure, and those as `sample_weight`. So that every fold
    can be scored, `fill_value` is by default "overall": the weighted mean of y.

    Examples
    --------
    >>> X = np.arange(8.0)[:, None]
    >>> LocalLikelihoodRegressor(bandwidth=2).fit(X, 2 ** X[:, 0]).predict([[10]]).round(3)
    array([1024.])
    """

    _function = ps.local_likelihood

    def __init__(
        self,
        *,
        family: str = "poisson",
        degree: int = 1,
        bandwidth: Data = "auto",
        span: float | str | None = None,
        kernel: str | None = None,
        min_neighbors: int | None = None,
        fill_value: float | str | None = "overall",
        period: Data = None,
        metric: str = "euclidean",
        categorical: Data = None,
        workers: int | None = None,
    ) -> None:
        self.family, self.degree, self.kernel = family, degree, kernel
        self.bandwidth, self.span, self.min_neighbors = bandwidth, span, min_neighbors
        self.period, self.metric, self.categorical = period, metric, categorical
        self.fill_value, self.workers = fill_value, workers

    def _overall(self, y: Floats, weights: Floats | None) -> Any:
        return np.average(y, axis=0, weights=weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


@exported_by("pysmooth.sklearn")
class LocalQuantileRegressor(base.MultiOutputMixin, _IterativeRegressor):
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

    def __init__(
        self,
        *,
        q: float = 0.5,
        degree: int = 1,
        bandwidth: Data = "auto",
        span: float | str | None = None,
        kernel: str | None = None,
        min_neighbors: int | None = None,
        fill_value: float | str | None = "overall",
        period: Data = None,
        metric: str = "euclidean",
        categorical: Data = None,
        workers: int | None = None,
    ) -> None:
        self.q, self.degree, self.kernel = q, degree, kernel
        self.bandwidth, self.span, self.min_neighbors = bandwidth, span, min_neighbors
        self.period, self.metric, self.categorical = period, metric, categorical
        self.fill_value, self.workers = fill_value, workers

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to X, (n, d), and y, (n,) or (n, r), with optional weights, (n,)."""
        check_fraction(self.q, "q")
        return super().fit(X, y, sample_weight)

    def _overall(self, y: Floats, weights: Floats | None) -> Any:
        place = np.zeros(len(y))
        return ps.local_quantile(
            place, y, q=self.q, degree=0, bandwidth=1, weights=weights
        ).predict(0)
