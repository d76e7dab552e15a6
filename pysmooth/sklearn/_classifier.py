"""The plug-in classifier."""

from collections.abc import Callable
from dataclasses import field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import base
from sklearn.utils import multiclass

import pysmooth as ps
from pysmooth._base.public import exported_by
from pysmooth._base.types import (
    Auto,
    Data,
    DensitySelector,
    Floats,
    KernelName,
    NeighborMetric,
    NoiseKind,
    PolynomialSelector,
    Values,
)
from pysmooth._classification.classes import read_priors
from pysmooth._data.labels import encode_labels
from pysmooth.sklearn._estimator import Estimator, with_parameters


@exported_by("pysmooth.sklearn")
@with_parameters
class PluginClassifier(base.ClassifierMixin, Estimator):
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

    estimator: Callable[..., Any] = field(default=ps.kernel_regression, kw_only=False)
    priors: Data = None
    bandwidth: Values | PolynomialSelector | DensitySelector | None = None
    kernel: KernelName | None = None
    degree: int | Auto | None = None
    span: float | Auto | None = None
    min_neighbors: int | None = None
    iterations: int | None = None
    k: int | Auto | None = None
    bins: Data = None
    origin: Data = None
    bounds: Data = None
    period: Data = None
    metric: NeighborMetric | None = None
    categorical: Data = None
    noise: NoiseKind | None = None
    workers: int | None = None

    def fit(self, X: Data, y: Data, sample_weight: Data = None, clusters: Data = None) -> Self:
        """Fit to X, (n, d), and labels y, (n,), with optional weights and cluster labels, (n,)."""
        X, y, by_row = self._read_rows(X, y, sample_weight, clusters, ensure_min_samples=2)
        multiclass.check_classification_targets(y)
        given = self._options(ps.plugin_classifier, getattr(self, "estimator", None)) | by_row
        options = {name: value for name, value in given.items() if value is not None}
        self.classes_, codes = encode_labels(y)
        weights = self._counted_weights(X, y, by_row["weights"])
        present = np.unique(codes[weights != 0])
        # `plugin_classifier` reports negative weights.
        if len(present) < len(self.classes_) and (weights >= 0).all():
            # Ensembles resample through the weights, and match their members' classes by position.
            if "priors" in options and np.shape(list(options["priors"])) != present.shape:
                priors = read_priors(options["priors"], self.classes_)
                options["priors"] = None if priors is None else priors[present]
            if len(present) == 1:
                self.fit_: ps.ClassifierFit | None = None
                self._only = int(present[0])
                return self
        self.fit_ = ps.plugin_classifier(X, y, **options)
        return self

    def predict_proba(self, X: Data) -> Floats:
        """The probabilities at each row of X, (m, classes), in the order of `classes_`."""
        X = self._read_queries(X)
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
        X = self._read_queries(X)
        if self.fit_ is None:
            return np.repeat(self.classes_[[self._only]], len(X))
        labels: NDArray[Any] = self.fit_.predict(X)
        return labels


# A function left on the class as a default would be bound as a method.
del PluginClassifier.estimator
