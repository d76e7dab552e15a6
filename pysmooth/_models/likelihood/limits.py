"""Confidence limits for a local likelihood."""

from collections.abc import Callable

import numpy as np
from scipy import special

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._fit.critical_values import LEAST_FREEDOM, critical_values
from pysmooth._models.likelihood.model import Extra, Likelihood
from pysmooth._noise.families import likelihood_terms
from pysmooth._noise.weights import relative_weight, sampling_units
from pysmooth._windows.window import Window

# The dispersion at a query is estimated from at least this many rows near it.
_DISPERSION_ROWS = 60
# Far from any event, the Wald upper limit grows without bound. It is kept within this distance, on
# the link scale, of the limit for a local constant.
_ROOM_FOR_SLOPES = 1.5
# Binary outcomes hide much. So in a gap, their limits allow for an unseen bend of this many
# standard errors, where other fits allow for one. bench/gap_coverage.py checks this constant and
# the next.
_HIDDEN_BEND = 1.5
# Bends are measured on log odds to which this many events and failures are added, over all trials.
_ADDED_OUTCOMES = 5


class Dispersion:
    """The dispersion near each query: the residuals' variance divided by the model's."""

    def __init__(
        self,
        model: Likelihood,
        center: Likelihood,
        rows: Rows,
        window: Window,
        run: _core.Run,
        informative: bool,
        serial_factor: float,
        serial_freedom: float,
    ) -> None:
        """The residuals are those of `model`, and `center` has the windows of the interval's
        centre. With `informative` weights, a sandwich replaces the model's variance. The last two
        arguments are the factor by which serial noise raises every variance, and its degrees of
        freedom."""
        self.serial_factor, self.serial_freedom = serial_factor, serial_freedom
        self._counts, self._smoother, self.freedom = model.family.counts, None, np.inf
        self.model, self._event_weights = center, None
        self.least_freedom = 0
        if informative:
            assert rows.weights is not None
            self.model = center.with_labels(sampling_units(rows))
            self.least_freedom = LEAST_FREEDOM if rows.clusters is None else 0
            sizes = model.values.sum(axis=1) if model.family.bounded else model.values[:, 0]
            self._event_weights = [relative_weight(rows.weights, v, sizes) for v in model.values.T]
            return
        # A single trial cannot be overdispersed, and clusters use a sandwich instead.
        single = model.family.bounded and model.values.sum(axis=1).max() <= 1 + 1e-9
        if single or rows.clusters is not None:
            return
        links, factors = model.evaluate(None, run, Extra.LEVERAGE)[0].T
        scores, _, information, _ = likelihood_terms(model.family, links, model.values, run)
        leverages = factors * information * (1 if rows.weights is None else rows.weights)
        left = np.clip(1 - leverages, 0, 1)
        if self._counts and left.sum() < 1:
            # The fit passes through the rows and leaves no residuals, so the dispersion is taken as
            # 1.
            return
        # A residual keeps a share of its variance between 1 − leverage and the square of that,
        # hence the power 1.3.
        unit = max(information.max(), 1e-300)
        parts = np.column_stack([(scores / np.sqrt(unit)) ** 2, information / unit * left**1.3])
        wide = window._replace(degree=0, min_neighbors=_DISPERSION_ROWS)
        self._smoother = wide.smoother(rows.with_y(np.nan_to_num(parts, posinf=1e300)), run)
        self.freedom = min(left.sum(), _DISPERSION_ROWS)

    def of_sandwich(self, links: Floats, of_model: Floats, sandwich: Floats) -> Floats:
        """Combine the model's variance with the sandwich over clusters or weighted rows."""
        if self._event_weights is not None:
            # A window with only one outcome has no residuals, so it rescales the model's variance.
            return np.where(
                np.isinf(links), of_model * np.where(links > 0, *self._event_weights), sandwich
            )
        # Few clusters can agree by chance, so counts keep at least the model's variance.
        return np.fmax(of_model, sandwich) if self._counts else sandwich

    def at(self, at: Floats | None, run: _core.Run) -> Floats | float:
        if self._smoother is None:
            return 1.0
        squares, expected = self._smoother.evaluate(at, 0, run)[0].T
        ratios: Floats = np.maximum(squares, 0) / np.where(expected > 0, expected, np.nan)
        if self._counts:
            return np.fmax(ratios, 1)
        return ratios if self.freedom >= 1 else np.nan


class LogOdds:
    """The scale on which a probability's limits widen away from the rows. It is finite at 0 and 1.
    On the probability's own scale, half of the allowance for a rare outcome would fall below 0."""

    def __init__(self, trials: float) -> None:
        self._added = _ADDED_OUTCOMES / max(trials, 1)

    def __call__(self, chances: Floats) -> Floats:
        chances = chances.clip(0, 1)
        return np.asarray(np.log((chances + self._added) / (1 - chances + self._added)))

    def widened(self, limits: Floats, widen: Callable[[Floats], Floats], tail: float) -> Floats:
        """Apply `widen` to the fields of an interval, (..., 4), on this scale."""
        odds = self(limits)
        # The nearer limit gives the standard error. It is 0 where only one outcome occurs.
        nearer = np.minimum(odds[..., 0] - odds[..., 2], odds[..., 3] - odds[..., 0])
        odds[..., 1] = _HIDDEN_BEND * nearer / -special.ndtri(tail / 2)
        wider = widen(odds.copy())
        chances = special.expit(wider) * (1 + 2 * self._added) - self._added
        return np.where(wider == odds, limits, chances)


def _on_link_scale(
    dispersion: Dispersion,
    at: Floats | None,
    degree: int,
    tail: float,
    run: _core.Run,
) -> tuple[Floats, Floats, Floats]:
    """The links, their standard errors, and the critical values."""
    results = dispersion.model.evaluate(at, run, Extra.VARIANCE, degree)[0]
    links, variances = results[:, 0].copy(), results[:, 1]
    if results.shape[1] > 2:
        variances = dispersion.of_sandwich(links, variances, results[:, 2])
        freedom = np.where(np.isinf(links), np.inf, results[:, 3])
        variances = np.where(freedom > 1e-6, variances, np.nan)
        freedom = np.maximum(freedom, dispersion.least_freedom)
    else:
        variances = variances * dispersion.at(at, run)
        freedom = np.full(len(links), float(dispersion.freedom))
    variances = variances * dispersion.serial_factor
    freedom = np.minimum(freedom, dispersion.serial_freedom)
    return links, np.sqrt(variances), critical_values(tail, np.fmax(freedom, 1), 0)


def _upper_of_few(links: Floats, errors: Floats, critical: Floats) -> Floats:
    """The upper limit of a local constant, which may rest on few events or none.

    With m events in an exposure n, the Wald limit of the rate is m·exp(z/√m)/n. As m falls, this
    reaches a minimum at z²/4 events and then rises without bound. So fewer events get that minimum.
    """
    widths, finite = critical * errors, np.isfinite(links)
    held = np.where(finite, links, 0) + 2 * np.log(widths / 2) + 2
    return np.where(finite & (widths <= 2), links + widths, held)


def find_limits(
    dispersion: Dispersion,
    at: Floats | None,
    degree: int,
    tail: float,
    run: _core.Run,
) -> Floats:
    """The fields of an `Interval`, (m, 4), in the core's unit of the mean."""
    family = dispersion.model.family
    links, errors, critical = _on_link_scale(dispersion, at, degree, tail, run)
    lower, upper = links - critical * errors, links + critical * errors
    if family.counts and (vague := np.isinf(links) | (critical * errors > 2)).any():
        points = (dispersion.model.x if at is None else at)[vague]
        level, *spread = _on_link_scale(dispersion, points, 0, tail, run)
        # For the binomial, failures may be the rare outcome.
        signs = np.where((level > 0) & family.bounded, -1, 1)
        bound = _upper_of_few(signs * level, *spread)
        own, widths = signs * links[vague], (critical * errors)[vague]
        capped = np.clip(bound + _ROOM_FOR_SLOPES, own + 2, own + widths)
        limits = signs * np.where(np.isinf(own), bound, capped)
        upper[vague] = np.where(signs > 0, limits, upper[vague])
        lower[vague] = np.where(signs < 0, limits, lower[vague])
    center, lower, upper = (_core.invert_links(family.code, v, run) for v in (links, lower, upper))
    errors *= _core.invert_links(family.code, links, run, slopes=True)
    return np.column_stack([center, errors, lower, upper])
