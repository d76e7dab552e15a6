"""The additive classifier, and the parameters that it shares with the additive regressor."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, log_softmax
from sklearn import base
from sklearn.utils import multiclass

import pysmooth as ps
from pysmooth._base.public import exported_by
from pysmooth._base.types import Auto, Data, Direction, Floats, Integers, NoiseKind, Values
from pysmooth._data.containers import NamedColumns
from pysmooth._data.labels import encode_labels
from pysmooth._data.tables import table_source
from pysmooth._models.additive.assumptions import number_few_rows
from pysmooth.sklearn._estimator import Estimator, with_parameters


@with_parameters
class AdditiveEstimator(Estimator):
    """The options of `additive_model`, except its family."""

    _as_declared = True

    linear: Data = ()
    interactions: Data = ()
    degree: int | Auto | Mapping[Any, int | Auto] = "auto"
    df: Data = None
    bandwidth: Values | Auto = "auto"
    monotone: Direction | Mapping[Any, Direction | None] | None = None
    random: Data = ()
    period: Data = None
    categorical: Data = None
    noise: NoiseKind = "auto"
    dispersion: float | Auto = "auto"
    workers: int | None = None


def _few_rows(X: Data, codes: Integers, weights: Floats) -> tuple[Data, Integers, Floats] | None:
    """The distinct rows, their classes and their counts, if they are fewer than the columns.

    So few rows say nothing about the dispersion, which otherwise sets the scale of the weights. A
    weight therefore counts as that many copies of its row, as scikit-learn requires. Smaller
    weights, such as those that add up to 1, are scaled to a mean count of 1.
    """
    source, counted = table_source(X, "X"), weights > 0
    x, codes = np.column_stack(source.columns()[0])[counted], codes[counted]
    if (labels := number_few_rows(x, codes)) is None:
        return None
    firsts, totals = np.unique(labels, return_index=True)[1], np.bincount(labels, weights[counted])
    named = NamedColumns.of_matrix(source.names, x[firsts]) if source.names else x[firsts]
    return named, codes[firsts], totals / min(totals.mean(), 1)


def _link(fit: ps.AdditiveFit, X: Data) -> Floats:
    return np.asarray(fit.intercept + fit.effects(X).sum(axis=1))


@exported_by("pysmooth.sklearn")
@with_parameters
class AdditiveClassifier(base.ClassifierMixin, AdditiveEstimator):
    """A logistic regression whose log odds are an intercept plus a smooth effect for each column.

    The parameters and shapes are those of `pysmooth.additive_model` with `family="binomial"`.

    With two classes, `fit_` models the probability of the second one in `classes_`. With more, one
    model is fitted for each class against the rest, and the probabilities are scaled to add up to
    1. `fit_` is then a dict by class, and `monotone` is refused.

    A class whose weights are all zero is left out of the fit. It stays in `classes_`, at
    probability 0. If only one class has weight, it is always predicted, and `fit_` is None.

    References
    ----------
    Hastie and Tibshirani (1990), Generalized Additive Models.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 2))
    >>> y = np.where(np.hypot(*X.T) + rng.normal(0, 0.3, 1000) < 1, "inside", "outside")
    >>> AdditiveClassifier().fit(X, y).predict([[0, 0.5], [2, 0]]).tolist()
    ['inside', 'outside']
    """

    def fit(self, X: Data, y: Data, sample_weight: Data = None, clusters: Data = None) -> Self:
        """Fit to X, (n, d), and labels y, (n,), with optional weights and cluster labels, (n,)."""
        X, y, by_row = self._read_rows(X, y, sample_weight, clusters, ensure_min_samples=2)
        multiclass.check_classification_targets(y)
        classes, codes = encode_labels(y)
        weights = self._counted_weights(X, y, by_row["weights"])
        if (weights < 0).any() or not weights.any():
            raise ValueError("sample_weight must not be negative, or zero in every row")
        if len(classes) < 2:
            raise ValueError(f"y must hold two classes or more; got one class, {classes.tolist()}")
        present = np.unique(codes[weights > 0])
        if len(present) > 2 and self.monotone:
            raise ValueError(
                f"monotone cannot be combined with {len(present)} classes, since their "
                "probabilities cannot all rise or all fall; it needs two"
            )
        options = self._options(ps.additive_model) | by_row
        trials: Any = 1
        if not self._as_given and clusters is None and (few := _few_rows(X, codes, weights)):
            X, codes, trials = few
            options |= {"weights": None, "trials": trials}
            if self.dispersion == "auto":
                options["dispersion"] = 1

        def against_rest(code: int) -> Any:
            events = np.where(codes < 0, np.nan, trials * (codes == code))
            return ps.additive_model(X, events, family="binomial", **options)

        self.fit_: Any
        if len(present) > 2:
            labels = classes[present].tolist()
            self.fit_ = dict(zip(labels, map(against_rest, present), strict=True))
        else:
            self.fit_ = against_rest(present[1]) if len(present) == 2 else None
        self.classes_, self._present = classes, present
        return self

    def _log_odds(self, X: Data) -> Floats:
        """The log odds of each class against the rest, (m, classes)."""
        X = self._read_queries(X)
        if self.fit_ is None:
            of_present = np.full((len(X), 1), np.inf)
        elif isinstance(self.fit_, dict):
            of_present = np.column_stack([_link(fit, X) for fit in self.fit_.values()])
        else:
            of_present = np.outer(_link(self.fit_, X), [-1, 1])
        log_odds = np.full((len(of_present), len(self.classes_)), -np.inf)
        log_odds[:, self._present] = of_present
        return log_odds

    def decision_function(self, X: Data) -> Floats:
        """The log odds of each class against the rest at each row of X, (m, classes).

        With two classes, it gives only those of the second, (m,).
        """
        log_odds = self._log_odds(X)
        return log_odds[:, 1] if len(self.classes_) == 2 else log_odds

    def predict_log_proba(self, X: Data) -> Floats:
        """The logarithm of `predict_proba`. It stays finite where that underflows to zero."""
        return np.asarray(log_softmax(log_expit(self._log_odds(X)), axis=1))

    def predict_proba(self, X: Data) -> Floats:
        """The probabilities at each row of X, (m, classes), in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Data) -> NDArray[Any]:
        """The likeliest class at each row of X, (m,)."""
        likeliest = self._log_odds(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[likeliest]
        return labels
