"""Plug-in classifiers: the public function and its fit."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.arguments import describe
from pysmooth._base.frozen import class_of, read_only
from pysmooth._base.progress import check_settings
from pysmooth._base.public import public
from pysmooth._base.runtime import warn
from pysmooth._base.types import (
    Auto,
    Data,
    DensitySelector,
    Floats,
    KernelName,
    NanPolicy,
    NeighborMetric,
    NoiseKind,
    PolynomialSelector,
    Values,
)
from pysmooth._classification.class_densities import ClassDensities, fit_class_densities
from pysmooth._classification.classes import (
    class_codes,
    class_shares,
    decode_labels,
    read_priors,
    with_classes,
)
from pysmooth._classification.doubt import find_doubt, with_doubt
from pysmooth._classification.votes import MOST_INDICATORS, NeighborVotes, fit_votes
from pysmooth._data.containers import is_sparse
from pysmooth._data.description import Description
from pysmooth._data.reader import read_rows
from pysmooth._densities.function import kernel_density
from pysmooth._fit.base import Fit
from pysmooth._fit.regression import RegressionFit, Shared
from pysmooth._models.histogram.fit import histogram_regression
from pysmooth._models.knn.fit import knn_regression
from pysmooth._models.likelihood.function import local_likelihood
from pysmooth._models.polynomial.function import kernel_regression, local_polynomial, lowess
from pysmooth._plot.options import Picture, read_options

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ESTIMATORS: tuple[Callable[..., Any], ...] = (
    kernel_regression,
    local_polynomial,
    lowess,
    local_likelihood,
    knn_regression,
    histogram_regression,
    kernel_density,
)
# The options that the classifier applies itself.
_COMMON = {"weights", "nan_policy", "workers", "progress"}
# Probabilities closer than this are a tie that rounding has split.
_TIE = 1e-12


class EstimatorOptions(TypedDict, total=False):
    """The options that `plugin_classifier` passes on. Each estimator takes some of them."""

    bandwidth: Values | PolynomialSelector | DensitySelector
    span: float | Auto | None
    kernel: KernelName | None
    degree: int | Auto
    min_neighbors: int | None
    iterations: int
    family: Literal["binomial"]
    k: int | Auto
    bins: Data
    origin: Data
    bounds: Data
    fill_value: float | None
    period: Data
    metric: NeighborMetric
    categorical: Data
    noise: NoiseKind
    clusters: Data


def _with_defaults(estimator: Any, options: dict[str, Any]) -> dict[str, Any]:
    if not any(estimator is known for known in _ESTIMATORS):
        names = ", ".join(f"ps.{known.__name__}" for known in _ESTIMATORS)
        raise TypeError(f"estimator must be one of {names}; got {describe(estimator)}")
    parameters = inspect.signature(estimator).parameters.values()
    allowed = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
    if "by" in options:
        raise TypeError(
            "plugin_classifier cannot be combined with by; fit each group separately, or make the "
            "label a column of x"
        )
    del allowed["by"]
    if estimator is local_likelihood:
        # Each row is one trial of each class.
        if not isinstance(family := options.get("family", "binomial"), str) or family != "binomial":
            raise ValueError(f'plugin_classifier implies family="binomial"; got {describe(family)}')
        allowed["family"] = "binomial"
        for name in "trials", "exposure":
            if name in options:
                raise TypeError(f"plugin_classifier cannot be combined with {name}; give weights")
            del allowed[name]
    if estimator is lowess:
        # Robustness passes would discount the locally rarer class as outliers.
        allowed["iterations"] = 0
    if estimator is kernel_density:
        for name, advice in ("correlation", "a bandwidth matrix"), ("counts", "weights"):
            if name in options:
                raise TypeError(f"plugin_classifier cannot be combined with {name}; give {advice}")
            del allowed[name]
    if unknown := [name for name in options if name not in allowed]:
        raise TypeError(
            f"{estimator.__name__} has no option {unknown[0]!r}; it takes {', '.join(allowed)}"
        )
    if common := options.keys() & _COMMON:
        raise TypeError(f"pass {min(common)} to plugin_classifier itself, not in a partial")
    return {name: value for name, value in (allowed | options).items() if name not in _COMMON}


@public
def plugin_classifier(
    x: Data,
    labels: Data,
    estimator: Callable[..., Any] = kernel_regression,
    *,
    priors: Data = None,
    weights: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
    progress: bool = False,
    **options: "Unpack[EstimatorOptions]",
) -> "ClassifierFit":
    """Estimate each class's probability at a query, and predict the likeliest class.

    With a regression, η̂ₖ(a) is its fit to the indicator of class k, clipped to [0, 1], and the
    probabilities are proportional to η̂ₖ(a)·πₖ/sₖ, for priors π and observed shares s. With
    densities they are proportional to πₖ·p̂ₖ(a). The cost is the estimator's with one response per
    class, all in one pass, and memory is O(n·classes). With `knn_regression` on dense rows it is
    O(n): beyond 100 classes, the k neighbours vote instead, with the same result.

    A kernel average or density with `bandwidth="auto"` can be overconfident. A small share of each
    probability is therefore spread evenly over the classes, unless the held-out errors show that
    this is not needed. That changes no prediction. The fit's repr shows the share as `doubt`.

    Parameters
    ----------
    x : (n,) or (n, d) numbers, dates or durations; an array, list or data frame.
    labels : (n,) values that sort, such as strings, integers or booleans, of two classes or more.
    estimator : `kernel_regression`, `local_polynomial`, `lowess`, `local_likelihood`,
        `knn_regression`, `histogram_regression` or `kernel_density`. Densities share one bandwidth
        and ignore constant columns; with bounds or extreme priors they take one pass per class.
        `lowess` makes no robustness passes here, since a rare class is no outlier.
        `local_likelihood` is a local logistic regression of each class against the rest.
    priors : one number per class, in the order of `classes` or keyed by label, to replace the
        observed shares. Only their ratios matter, and selectors ignore them.
    weights : (n,), not negative. Only their ratios matter, and a zero deletes the row.
    nan_policy : "raise" or "omit", for rows with a missing value or label.
    workers : the number of threads, which never changes the result.
    progress : whether to show a bar on long work.
    options : the estimator's, such as `bandwidth`, `k` or `period`. "auto" and "cv" minimise the
        held-out Brier score, also for densities, whose other selectors apply to all rows together.
        A `fill_value` would be the same for every class, so it only silences the warning where no
        point has weight.

    Returns
    -------
    An immutable fit with `classes`, `predict`, `predict_proba`, `margin` and `plot`.

    References
    ----------
    Audibert and Tsybakov (2007), Fast learning rates for plug-in classifiers, Annals of
    Statistics 35.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(1000, 2))
    >>> fit = ps.plugin_classifier(x, np.where(np.hypot(*x.T) < 1, "inside", "outside"))
    >>> fit.predict([[0, 0.5], [2, 0]]).tolist()
    ['inside', 'outside']
    """
    preset: dict[str, Any] = {}
    if isinstance(estimator, functools.partial) and not estimator.args:
        preset, estimator = estimator.keywords, estimator.func
    passed = _with_defaults(estimator, {**preset, **options})
    settings = check_settings(workers, progress)
    by_neighbors = estimator is knn_regression
    most = MOST_INDICATORS if by_neighbors and not is_sparse(x) else math.inf
    # An estimator takes the options that its signature has.
    described = {name: passed.pop(name) for name in Description._fields if name in passed}
    description = Description(
        **described, with_categories="categorical" in described, of_neighbors=by_neighbors
    )
    by_row = {"weights": weights, "labels": labels, "clusters": passed.pop("clusters", None)}
    unlabelled = read_rows(x, None, nan_policy, description, **by_row)
    rows, classes = with_classes(unlabelled, labels, nan_policy, most)
    given = read_priors(priors, classes)
    if len(classes) > most:
        return ClassifierFit(
            Shared(rows, settings), classes, given, fit_votes(rows, settings, **passed)
        )
    automatic = isinstance(bandwidth := passed.get("bandwidth"), str) and bandwidth == "auto"
    if estimator is kernel_density:
        densities = fit_class_densities(rows, settings, given, **passed)
        doubt = find_doubt(rows, settings, densities.window) if automatic else 0.0
        return ClassifierFit(Shared(rows, settings), classes, given, densities, doubt)
    fit, doubt = estimator(rows, rows.y, workers=workers, progress=progress, **passed), 0.0
    if automatic and estimator is kernel_regression and fit.span is None:
        doubt = find_doubt(rows, settings, fit._window)
    return ClassifierFit(fit._shared, classes, given, fit, doubt)


@public
class ClassifierFit(Fit, kind="plug-in classifier"):
    """What `plugin_classifier` returns. It owns its data, pickles, and is safe across threads."""

    def __init__(
        self,
        shared: Shared,
        classes: NDArray[Any],
        priors: Floats | None,
        estimate: RegressionFit | ClassDensities | NeighborVotes,
        doubt: float = 0.0,
    ) -> None:
        self._shared, self._rows, self._settings = shared, shared.rows, shared.settings
        self._doubt = doubt
        self._classes, self._given_priors, self._estimate = classes, priors, estimate
        self._shares = self._priors = class_shares(shared.rows)
        if priors is not None:
            self._priors = priors / priors.max()
            self._priors /= self._priors.sum()

    def _scores(self, at: Floats | None, run: _core.Run) -> Floats:
        """Proportional to the probabilities; zeros or NaN where no point has weight."""
        scores = self._estimated(at, run)
        return with_doubt(scores, self._doubt, self._priors > 0) if self._doubt else scores

    def _estimated(self, at: Floats | None, run: _core.Run) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            if isinstance(self._estimate, ClassDensities):
                logs = self._estimate.logs(at, run) + np.log(self._priors)
            else:
                fitted = np.clip(self._estimate._predict(at, run), 0, 1)
                if self._given_priors is None:
                    return fitted
                logs = np.log(fitted) + (np.log(self._priors) - np.log(self._shares))
            return np.asarray(np.exp(logs - logs.max(axis=1, keepdims=True)))

    def _probabilities(self, at: Floats | None, run: _core.Run) -> tuple[Floats, int]:
        """The probabilities, and the number of queries whose windows are empty."""
        scores = self._scores(at, run)
        empty = ~(scores.sum(axis=1) > 0)
        scores[empty] = self._priors
        top = scores.max(axis=1, keepdims=True)
        np.copyto(scores, top, where=scores >= top * (1 - _TIE))
        scores /= scores.sum(axis=1, keepdims=True)
        return scores, int(empty.sum())

    def _reduced(self, at: Floats | None, reduce: Callable[[Floats], Any], run: _core.Run) -> Any:
        if isinstance(self._estimate, NeighborVotes):
            result, done, empty = None, 0, 0
            for batch in self._estimate.batches(at):
                probabilities, count = self._probabilities(batch, run)
                part = reduce(probabilities)
                if result is None:
                    queries = len(self._rows.x if at is None else at)
                    result = np.empty((queries, *part.shape[1:]), part.dtype)
                result[done : done + len(part)] = part
                done, empty = done + len(part), empty + count
        else:
            probabilities, empty = self._probabilities(at, run)
            result, done = reduce(probabilities), len(probabilities)
        if empty and self._shared.fill_value is None:
            warn(
                f"{empty} of {done} queries have no point with weight, so they get the priors; "
                "widen the bandwidth"
            )
        return result

    def _from_probabilities(
        self, at: Data, reduce: Callable[[Floats], Any], blank: float = np.nan
    ) -> Any:
        return self._answer(
            at, "predicting", lambda points, run: self._reduced(points, reduce, run), blank=blank
        )

    @property
    def classes(self) -> NDArray[Any]:
        """The sorted labels of the rows that count."""
        classes: NDArray[Any] = read_only(self._classes)
        return classes

    def predict_proba(self, at: Data = None) -> Floats:
        """The probabilities, (m, classes), each row summing to 1, in one pass of the estimator.

        `at` is (m, d), one point, or None for the rows of x in their input order. A missing query
        gives NaN. Where no point has weight the result is the priors, with a warning.

        Examples
        --------
        >>> fit = ps.plugin_classifier([0, 1, 2, 3, 9], list("abbbb"), ps.knn_regression, k=4)
        >>> fit.predict_proba([0, 9])
        array([[0.25, 0.75],
               [0.  , 1.  ]])
        """
        result: Floats = self._from_probabilities(at, lambda probabilities: probabilities)
        return result

    def predict(self, at: Data = None) -> Any:
        """The class with the largest `predict_proba`, (m,), at the same cost.

        A tie goes to the earlier class. A missing query gives NaN, in an array of objects unless
        the labels are floats or dates.

        Examples
        --------
        >>> ps.plugin_classifier([0, 2], ["no", "yes"], bandwidth=1).predict([0, 1, 2]).tolist()
        ['no', 'no', 'yes']
        """
        return decode_labels(
            self._classes, self._from_probabilities(at, lambda p: p.argmax(axis=1), -1)
        )

    def margin(self, at: Data = None) -> Floats:
        """Half the gap between the two largest of `predict_proba`, (m,), at the same cost.

        With two classes it is |η̂ − ½|.

        Examples
        --------
        >>> ps.plugin_classifier([0, 2], ["no", "yes"], bandwidth=1).margin([1, 9]).round(3)
        array([0. , 0.5])
        """

        def half_gap(probabilities: Floats) -> Floats:
            probabilities.partition(-2, axis=1)
            return (probabilities[:, -1] - probabilities[:, -2]) / 2

        result: Floats = self._from_probabilities(at, half_gap)
        return result

    def plot(self, ax: "Axes | None" = None, *, data: bool = True, **style: Any) -> "Axes":
        """Draw the fit on Matplotlib axes, by default those of a new figure, and return them.

        One column gives each class's probability over a rug of its rows. Two give the regions in
        which each class is predicted, near the data. Where no point has weight nothing is drawn.
        The cost is that of 2,000 or 26,000 queries. It needs the extra `pysmooth-core[plot]`.

        Parameters
        ----------
        data : whether to draw the rows.
        style : for the curves, such as `color`, `label` or `linestyle`. With any of those, or over
            earlier contours, two columns give only the boundaries between the regions.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> fit = ps.plugin_classifier([0, 1, 2, 3], ["low", "low", "high", "high"], bandwidth=1)
        >>> fit.plot(Figure().subplots()).get_legend_handles_labels()[1]
        ['high', 'low']
        """
        axes: Axes = self._plot(ax, read_options(style, data=data))
        return axes

    def _picture(self, run: _core.Run) -> Picture:
        from pysmooth._plot.classes import ClassesPicture

        def probabilities(points: Floats) -> Floats:
            scores = self._scores(points, run)
            with np.errstate(invalid="ignore"):
                return np.asarray(scores / scores.sum(axis=1, keepdims=True))

        names = list(map(str, self._classes))
        return ClassesPicture(self._rows, class_codes(self._rows), names, probabilities)

    def _parameters(self) -> dict[str, Any]:
        own, name = self._estimate._parameters(), self._estimate._kind
        if name == "local polynomial" and own["degree"] == 0:
            name = "kernel regression"
        shown = {"classes": len(self._classes), "estimator": name} | own
        return shown | {"doubt": self._doubt} if self._doubt else shown

    def _state(self) -> dict[str, Any]:
        own = {"classes": self._classes, "priors": self._given_priors, "doubt": self._doubt}
        estimate = {"estimator": self._estimate._kind} | self._estimate._state()
        state = self._shared.state() | estimate | own
        if isinstance(self._estimate, NeighborVotes):
            # The codes get their own key, so that "y" always means indicators.
            state["codes"], state["y"] = state["y"], None
        return state

    @classmethod
    def _migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        """The state includes that of the underlying regression, which migrates it."""
        inner = class_of(state["estimator"])
        return (
            inner._migrate(state, version) if inner and issubclass(inner, RegressionFit) else state
        )

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        classes = np.array(state["classes"])
        if "codes" in state:
            shared = Shared.from_state(state | {"y": state["codes"]})
            codes = shared.rows.y
            each = np.arange(len(classes))
            if (
                classes.ndim != 1
                or codes.shape[1] != 1
                or not np.array_equal(np.unique(codes), each)
            ):
                raise ValueError("the classes do not match their codes")
            votes = NeighborVotes(shared.rows, shared.settings, state["k"])
            return cls(shared, classes, read_priors(state["priors"], classes), votes)
        if classes.shape != state["y"].shape[1:]:
            raise ValueError("the classes do not match their indicators")
        priors, doubt = read_priors(state["priors"], classes), float(state.get("doubt", 0))
        if not 0 <= doubt < 1:
            raise ValueError(f"the doubt must lie in [0, 1); got {doubt}")
        if state["estimator"] == ClassDensities._kind:
            shared = Shared.from_state(state)
            densities = ClassDensities.from_state(shared.rows, shared.settings, priors, state)
            return cls(shared, classes, priors, densities, doubt)
        inner = class_of(state["estimator"])
        if not (inner and issubclass(inner, RegressionFit)):
            raise ValueError(f"{state['estimator']!r} is no regression")
        fit = inner._from_state(state)
        return cls(fit._shared, classes, priors, fit, doubt)
