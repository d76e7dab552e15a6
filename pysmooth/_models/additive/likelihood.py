"""How well an additive model fits: its deviance, AIC and residuals, in the user's units."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._models.additive.model import Model
from pysmooth._splines.families import Response

if TYPE_CHECKING:
    from pysmooth._plot.checks import ChecksPicture

# The quantile plot has at most about so many rows, and its band comes from so many simulations.
_MOST_CHECKED, _SIMULATIONS = 5000, 199


def has_whole_counts(rows: Rows) -> bool:
    """Whether the counts are whole numbers. If not, y holds shares or rates, and the weights are
    its trials or exposure."""
    totals = rows.y[:, 0] * (1 if rows.sizes is None else rows.sizes)
    return bool(np.allclose(totals, np.rint(totals)))


class Deviance(NamedTuple):
    """A weighted sum of deviances, and the sum of its weights."""

    total: float
    weight: float


def _mean_dispersion(model: Model, run: _core.Run) -> float:
    """The dispersion of a row of average weight."""
    given, stored = model.assumptions.dispersion, model.uncertainty(run).dispersion
    return given or float(np.divide(stored, model.response.nominal_dispersion))


def shown_dispersion(model: Model, deviance: Deviance, run: _core.Run) -> float:
    as_it_is = model.response.counts or model.assumptions.dispersion
    return _mean_dispersion(model, run) * (1 if as_it_is else deviance.weight / model.response.rows)


def akaike_criterion(model: Model, log_likelihood: float, run: _core.Run) -> float:
    response, given = model.response, model.assumptions.dispersion
    extra = response.distribution(1).parameters - bool(given and not response.counts)
    return 2 * (model.uncertainty(run).effective_df + extra - log_likelihood)


class RowLikelihoods:
    """The likelihoods of all the rows or of a chunk. Rows count as independent, given the fitted
    effects."""

    def __init__(self, response: Response, links: Floats, rows: Rows, are_shares: bool) -> None:
        """`are_shares` means that y holds shares or rates, whose weights are their trials or
        exposure."""
        self._response, self._y, ones = response, rows.y[:, 0], np.ones(len(rows.x))
        self._means, self._sizes = response.means(links), ones if rows.sizes is None else rows.sizes
        # The weights as the user gave them.
        self._weights = (
            ones if rows.weights is None else np.ldexp(rows.weights, rows.log2_weight_unit)
        )
        if are_shares:
            self._sizes, self._weights = self._sizes * self._weights, ones

    @cached
    def _deviances(self) -> Floats:
        return self._response.distribution(1).deviances(self._y, self._means, self._sizes)

    def add_deviances(self) -> Deviance:
        return Deviance(float(self._weights @ self._deviances), float(self._weights.sum()))

    def log_likelihood(self, deviance: Deviance, dispersion: float | None) -> float:
        """The log likelihood of these rows, given the deviance of all the rows and any dispersion
        that the user has fixed. As in R's `glm`, a Gaussian row's weight is its precision. In other
        families, the weight multiplies the row's log likelihood."""
        weights, response = self._weights, self._response
        family = response.distribution(dispersion or np.divide(deviance.total, deviance.weight))
        if response.iterative:
            return float(weights @ family.log_densities(self._y, self._means, self._sizes))
        relative = weights / (deviance.weight / response.rows)
        of_peaks = family.saturated(self._y, self._sizes) + np.log(relative) / 2
        return float(of_peaks.sum() - relative @ self._deviances / (2 * family.dispersion))


class Likelihood(RowLikelihoods):
    """The likelihood of a model whose rows are in memory."""

    def __init__(self, model: Model, rows: Rows, run: _core.Run) -> None:
        self._model, self._run = model, run
        are_shares = model.response.counts and not has_whole_counts(rows)
        super().__init__(model.response, model.values(None, rows.x, run), rows, are_shares)

    @property
    def deviance(self) -> float:
        return self.add_deviances().total

    @property
    def residuals(self) -> Floats:
        return np.asarray(np.sign(self._y - self._means) * np.sqrt(self._weights * self._deviances))

    @property
    def dispersion(self) -> float:
        return shown_dispersion(self._model, self.add_deviances(), self._run)

    @property
    def aic(self) -> float:
        total = self.log_likelihood(self.add_deviances(), self._model.assumptions.dispersion)
        return akaike_criterion(self._model, total, self._run)

    def picture(self) -> "ChecksPicture":
        """The residuals, against those of responses that are drawn from the fit."""
        from pysmooth._plot.axes import thinned
        from pysmooth._plot.checks import ChecksPicture

        count = len(self._y)
        family = self._response.distribution(_mean_dispersion(self._model, self._run))
        some = thinned(np.arange(count), _MOST_CHECKED)
        precisions = 1 if self._response.counts else self._weights[some] / self._weights.mean()
        means, sizes = self._means[some], self._sizes[some] * precisions
        rng = np.random.default_rng(0)

        def residuals(y: Floats) -> Floats:
            return np.asarray(np.sign(y - means) * np.sqrt(family.deviances(y, means, sizes)))

        # Fitting shrinks the residuals, so they are scaled back up.
        left = 1 - self._model.covariance(self._run).effective_df / count
        own = residuals(self._y[some]) / math.sqrt(max(left, 0.1))
        drawn = np.sort([residuals(family.draw(means, sizes, rng)) for _ in range(_SIMULATIONS)])
        return ChecksPicture(means, own, np.quantile(drawn, [0.5, 0.025, 0.975], axis=0))
