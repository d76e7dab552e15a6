"""The regressor of additive models."""

from typing import Any, Self

from sklearn import base

import pysmooth as ps
from pysmooth._base.public import exported_by
from pysmooth._base.types import Data, Floats
from pysmooth.sklearn._inputs import Columns, queries, row_weights, training_data


@exported_by("pysmooth.sklearn")
class AdditiveRegressor(Columns, base.RegressorMixin, base.BaseEstimator):
    """Predicts a mean whose link is an intercept plus an effect for each column.

    The parameters, shapes and cost are those of `pysmooth.additive_model`. As with scikit-learn's
    own GLMs, give y per trial or unit of exposure, and those as `sample_weight`.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> AdditiveRegressor().fit(X, X[:, 0] ** 2 + X[:, 1]).predict([[0.5, 1]]).round(6)
    array([1.25])
    """

    def __init__(
        self,
        *,
        linear: Data = (),
        interactions: Data = (),
        family: str = "gaussian",
        degree: int = 2,
        bandwidth: Data = "auto",
        period: Data = None,
        categorical: Data = None,
        workers: int | None = None,
    ) -> None:
        self.linear, self.interactions, self.family = linear, interactions, family
        self.degree, self.bandwidth, self.workers = degree, bandwidth, workers
        self.period, self.categorical = period, categorical

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to X, (n, d), and y, (n,), with optional weights, (n,)."""
        X, y = training_data(self, X, y, y_numeric=True)
        sample_weight = row_weights(sample_weight, X)
        self.fit_ = ps.additive_model(X, y, weights=sample_weight, **self.get_params(deep=False))
        return self

    def predict(self, X: Data) -> Floats:
        """The estimate at each row of X, (m,)."""
        X = queries(self, X)
        values: Floats = self.fit_.predict(X)
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags
