"""How well an additive model fits: its deviance, AIC and residuals, in the user's units."""

import math
from typing import TYPE_CHECKING

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._models.additive.model import Model

if TYPE_CHECKING:
    from pysmooth._plot.checks import ChecksPicture

# The quantile plot has at most about so many rows, and its band comes from so many simulations.
_MOST_CHECKED, _SIMULATIONS = 5000, 199


class Likelihood:
    """The rows count as independent, given the fitted effects."""

    def __init__(self, model: Model, rows: Rows, run: _core.Run) -> None:
        self._model, self._run, self._y = model, run, rows.y[:, 0]
        self._response, ones = model.response, np.ones(len(rows.x))
        self._means = model.response.means(model.values(None, rows.x, run))
        self._sizes = ones if rows.sizes is None else rows.sizes
        # As they were given.
        self._weights = (
            ones if rows.weights is None else np.ldexp(rows.weights, rows.log2_weight_unit)
        )
        totals = self._y * self._sizes
        if self._response.counts and not np.allclose(totals, np.rint(totals)):
            # These are shares or rates, whose weights are their trials or exposure.
            self._sizes, self._weights = self._sizes * self._weights, ones
        self._deviances = self._response.distribution(1).deviances(
            self._y, self._means, self._sizes
        )

    @property
    def deviance(self) -> float:
        return float(self._weights @ self._deviances)

    @property
    def residuals(self) -> Floats:
        return np.asarray(np.sign(self._y - self._means) * np.sqrt(self._weights * self._deviances))

    @property
    def _mean_dispersion(self) -> float:
        """That of a row of average weight."""
        given, stored = (
            self._model.assumptions.dispersion,
            self._model.covariance(self._run).dispersion,
        )
        return given or float(np.divide(stored, self._response.nominal_dispersion))

    @property
    def dispersion(self) -> float:
        as_it_is = self._response.counts or self._model.assumptions.dispersion
        return self._mean_dispersion * (1 if as_it_is else float(self._weights.mean()))

    @property
    def aic(self) -> float:
        """By the conventions of R's `glm`: a normal row's weight is its precision, and any other's
        multiplies its log likelihood."""
        weights, given = self._weights, self._model.assumptions.dispersion
        family = self._response.distribution(given or self.deviance / weights.sum())
        if self._response.iterative:
            total = weights @ family.log_densities(self._y, self._means, self._sizes)
        else:
            of_peaks = family.saturated(self._y, self._sizes) + np.log(weights / weights.mean()) / 2
            total = of_peaks.sum() - self.deviance / weights.mean() / (2 * family.dispersion)
        extra = family.parameters - bool(given and not self._response.counts)
        return float(2 * (self._model.covariance(self._run).effective_df + extra - total))

    def picture(self) -> "ChecksPicture":
        """The residuals, against those of responses that are drawn from the fit."""
        from pysmooth._plot.axes import thinned
        from pysmooth._plot.checks import ChecksPicture

        count, family = len(self._y), self._response.distribution(self._mean_dispersion)
        some = thinned(np.arange(count), _MOST_CHECKED)
        precisions = 1 if self._response.counts else self._weights[some] / self._weights.mean()
        means, sizes = self._means[some], self._sizes[some] * precisions
        rng = np.random.default_rng(0)

        def residuals(y: Floats) -> Floats:
            return np.asarray(np.sign(y - means) * np.sqrt(family.deviances(y, means, sizes)))

        # A fit draws its own rows' residuals in.
        left = 1 - self._model.covariance(self._run).effective_df / count
        own = residuals(self._y[some]) / math.sqrt(max(left, 0.1))
        drawn = np.sort([residuals(family.draw(means, sizes, rng)) for _ in range(_SIMULATIONS)])
        return ChecksPicture(means, own, np.quantile(drawn, [0.5, 0.025, 0.975], axis=0))
