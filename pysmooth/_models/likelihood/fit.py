"""A fitted local likelihood."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.arguments import check_fraction
from pysmooth._base.cached import cached
from pysmooth._base.public import public
from pysmooth._base.types import Data, Floats, LocalFamily
from pysmooth._data.rows import Rows
from pysmooth._fit.interval import Interval
from pysmooth._fit.regression import Shared
from pysmooth._fit.windowed import LocalCurveFit, along_columns
from pysmooth._models.likelihood.model import Extra, Likelihood, distinct_responses, outcomes_of
from pysmooth._noise.families import (
    FAMILIES,
    check_family,
    check_responses,
    likelihood_terms,
    stabilised_rows,
    sufficient_statistics,
)
from pysmooth._noise.weights import informative_weights
from pysmooth._windows.window import Window

if TYPE_CHECKING:
    from pysmooth._models.likelihood.limits import Dispersion, LogOdds
    from pysmooth._tables.source import Source


@public
class LocalLikelihoodFit(LocalCurveFit, kind="local likelihood"):
    """What `local_likelihood` returns. Its `residuals` are per trial or unit of exposure."""

    _by_query = (*LocalCurveFit._by_query, "gradient")

    # Made by the first call of `interval`.
    _dispersions: "Sequence[Dispersion]" = ()

    def __init__(self, shared: Shared, window: Window, family: str) -> None:
        super().__init__(shared, _window=window)
        rows, self._family_name, self._family = shared.rows, family, FAMILIES[family]
        self._statistics, self._units = sufficient_statistics(rows, self._family)
        with shared.settings.running("fitting") as run:
            self._sizer = window.sizer(rows, run)
            self._models = self._compiled(self._sizer, run)

    def _compiled(self, sizer: _core.WindowSizer, run: _core.Run) -> list[Likelihood]:
        rows, family, models = self._rows, self._family, []
        for c in range(distinct_responses(self._statistics, family)):
            own = self._statistics[:, c]
            outcomes = outcomes_of(rows, own) if self._window.min_neighbors else []
            with np.errstate(under="ignore"):
                models.append(Likelihood(rows, own, family, sizer, outcomes, run, rows.clusters))
        return models

    def _stabilised(self, rows: Rows) -> Rows:
        return stabilised_rows(rows, self._family)

    def _links(self, at: Floats | None, run: _core.Run, extra: Extra = Extra.NOTHING) -> Floats:
        """The links and any `extra` results, as (m, r, results)."""
        parts = [model.evaluate(at, run, extra)[0] for model in self._models]
        if len(parts) < len(self._units):
            parts.append(-parts[0])
            if extra == Extra.LEVERAGE:
                parts[1][:, 1] *= -1
        return parts[0][:, None] if len(parts) == 1 else np.stack(parts, axis=1)

    def _means(self, links: Floats, run: _core.Run, *, slopes: bool = False) -> Floats:
        means = _core.invert_links(self._family.code, np.ascontiguousarray(links), run, slopes)
        if (self._units != 1).any():
            with np.errstate(over="ignore", under="ignore"):
                means *= self._units
        return means

    def _local(self, at: Floats | None, run: _core.Run) -> Floats:
        return self._links(at, run)[..., 0]

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        return self._means(self._bridged(self._local(at, run), at, run), run)

    def _degrees(self, at: Floats | None, run: _core.Run) -> NDArray[np.int8]:
        return np.minimum.reduce([model.evaluate(at, run)[1] for model in self._models])  # type: ignore[no-any-return]

    def _source(self) -> "Source":
        # Newton's method takes several solves.
        return self._smooth_source(cost=4)

    def _terms(self, links: Floats, run: _core.Run) -> Floats:
        """The `likelihood_terms` of the weighted rows, (4, n, r)."""
        weights = 1 if self._rows.weights is None else self._rows.weights[:, None, None]
        statistics = (self._statistics * weights).reshape(-1, 2)
        return likelihood_terms(self._family, links.ravel(), statistics, run).reshape(
            4, *links.shape
        )

    def _effective_df(self, run: _core.Run) -> Any:
        links, factors = np.moveaxis(self._links(None, run, Extra.LEVERAGE), -1, 0)
        with np.errstate(all="ignore"):
            traces = np.nansum(factors * self._terms(links, run)[2], axis=0)
        return float(traces[0]) if len(traces) == 1 else traces

    @property
    def deviance(self) -> Any:
        """Twice the gap between the log-likelihood of a perfect fit and that of `predict()`, with
        the weights as they were given. It is not divided by a dispersion."""
        with self._settings.running("adding deviances") as run, np.errstate(all="ignore"):
            totals = self._terms(self._local(None, run), run)[3].sum(axis=0)
            totals = np.ldexp(totals, self._rows.log2_weight_unit)
        return float(totals[0]) if len(totals) == 1 else totals

    @property
    def family(self) -> LocalFamily:
        """The family's name."""
        return cast("LocalFamily", self._family_name)

    def gradient(self, at: Data = None) -> Floats:
        """The local curve's first derivatives on the scale of `predict`, (m, d), per second along
        dates.

        On the sphere they are north then east, per km or degree, and along a category NaN.

        There is no d axis if x was (n,), and an r axis after m for several responses. A term that
        was dropped, as where the degree was lowered to 0, gives NaN.

        Examples
        --------
        >>> x = np.arange(10.0)
        >>> ps.local_likelihood(x, np.exp(x), family="gamma", bandwidth=2).gradient([0, 1]).round(3)
        array([1.   , 2.718])
        """
        self._require_degree(1, "gradient")

        def evaluate(points: Floats | None, run: _core.Run) -> Floats:
            results = self._links(points, run, Extra.GRADIENT)
            self._warn_of_empty(int(np.isnan(results[:, 0, 0]).sum()), len(results))
            links = self._bridged(results[..., 0], points, run)
            slopes = self._bridged(results[..., 1:], points, run, 1)
            with np.errstate(all="ignore"):
                slopes = self._means(links, run, slopes=True)[..., None] * slopes
                return along_columns(slopes, 1, self._rows.layout)

        result: Floats = self._by_response(at, "gradient", evaluate)
        return result

    @cached
    def _log_odds(self) -> "LogOdds":
        from pysmooth._models.likelihood.limits import LogOdds

        return LogOdds(float(self._statistics[:, 0].sum()))

    def _curve(self, at: Floats, run: _core.Run, order: int = 0) -> Floats:
        means = self._predict(at, run)
        return self._log_odds(means) if self._family.bounded else means

    def _limits(self, at: Floats | None, tail: float, run: _core.Run) -> Floats:
        from pysmooth._models.likelihood.limits import Dispersion, find_limits

        if not self._dispersions:
            flags = informative_weights(self._rows, self._window, run)
            # A probability's band cannot spike far, and wider windows would miss more in gaps.
            sizer = self._sizer if self._family.bounded else self._center_sizer(run)
            centers = self._models if sizer is self._sizer else self._compiled(sizer, run)
            self._dispersions = [
                Dispersion(model, center, self._rows, self._window, run, *noise)
                for model, center, *noise in zip(
                    self._models, centers, flags, *self._serial_factors, strict=False
                )
            ]
        parts = [
            find_limits(dispersion, at, self._center_degree, tail, run)
            for dispersion in self._dispersions
        ]
        if len(parts) < len(self._units):
            center, error, lower, upper = parts[0].T
            parts.append(np.column_stack([1 - center, error, 1 - upper, 1 - lower]))
        limits = np.stack(parts, axis=1) * self._units[:, None]
        widen = partial(self._away_from_rows, at=at, tail=tail, run=run)
        limits = (
            self._log_odds.widened(limits, widen, tail) if self._family.bounded else widen(limits)
        )
        limits[..., 2:] = limits[..., 2:].clip(0, 1 if self._family.bounded else np.inf)
        return limits

    def interval(self, at: Data = None, *, level: float = 0.95) -> Interval:
        """Pointwise confidence limits for the probability, rate or mean, corrected for smoothing
        bias.

        The `center` is the fit of one degree more at the same bandwidth or span. Its limits are
        found on the link scale, from the model's variances, and mapped back, so they stay in range.
        `center` and `standard_error` are on the scale of `predict`, and all four have its shape.

        The variance is multiplied by a dispersion that is estimated from the residuals near the
        query. For counts, that dispersion is at least 1. With `clusters`, the variance is a
        sandwich over the clusters instead. A window without events gets an upper limit of about
        seven events. Where the data cannot support an interval it is NaN, with a warning. The first
        call fits at every row, unless y holds only 0 and 1 or there are clusters.

        The limits widen in gaps and beyond the rows. Far beyond them, and at an unseen level, they
        are NaN. If the weights depend on the response, as a survey's may, the variance is a
        sandwich.

        Parameters
        ----------
        at : the queries, as for `predict`.
        level : the confidence level, in (0, 1).

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(0, 1, 5000)
        >>> fit = ps.local_likelihood(x, rng.random(5000) < x**2, family="binomial", bandwidth=0.1)
        >>> limits = fit.interval(0.5)
        >>> bool(0.2 < limits.lower < 0.25 < limits.upper < 0.3)
        True
        """
        advice = "too few rows or clusters have weight there; widen the bandwidth or span"
        tail = 1 - check_fraction(level, "level")
        return self._interval(at, lambda points, run: self._limits(points, tail, run), advice)

    def _parameters(self) -> dict[str, Any]:
        return {"family": self.family} | super()._parameters()

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"family": self.family}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        shared, family = Shared.from_state(state), check_family(state["family"])
        check_responses(shared.rows.y, None, family)
        return cls(shared, Window.from_state(state, shared.rows), family)
