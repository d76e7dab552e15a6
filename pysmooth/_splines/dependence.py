"""The cross-products of one least-squares problem, under the dependence between its rows.

That is serial noise, the random effects of the largest factor, both or neither. With both, each
level is a series of its own.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._splines.newton import Differences, Limits, minimise
from pysmooth._splines.random import Absorption, Factor
from pysmooth._splines.serial import (
    LEAST_WITHIN,
    PRIOR_POWER,
    Autoregression,
    SerialProducts,
    Series,
)

# The range of a random effect's standard deviation, over that of the noise in a level's mean.
_LEAST_EFFECT, _MOST_EFFECT = 1e-3, 1e5
# The least serial correlation that is tried beside random effects.
_LEAST_CORRELATION = 1e-6
# The relative error of a sum of squares.
_ROUNDING = 1e-15


class Dependence(NamedTuple):
    noise: Autoregression
    # The L of `_splines.random`; None without random effects.
    root: Floats | None


def first_root(factor: Factor, size: float = 1.0) -> Floats:
    """A starting L: independent effects that are `size` times as large as the noise in a level's
    mean."""
    return np.eye(factor.width) * size / math.sqrt(factor.counts.mean())


class Products:
    """The cross-products of independent rows. Those of two chunks can be added."""

    serial: SerialProducts | None = None

    def __init__(self, independent: Floats) -> None:
        self._independent = independent

    def __add__(self, other: "Products") -> "Products":
        return Products(self._independent + other._independent)

    def without_effects(self, noise: Autoregression) -> Floats:
        return self._independent

    def at(self, dependence: Dependence) -> tuple[Floats, Absorption | None]:
        return self.without_effects(dependence.noise), None


class DependentProducts(Products):
    """The cross-products of dependent rows. The rows are kept, since each new `Dependence` needs
    them again."""

    def __init__(
        self,
        x: Floats,
        matrix: _core.ModelMatrix,
        response: Floats,
        weights: Floats | None,
        series: Series | None,
        factor: Factor | None,
        run: _core.Run,
    ) -> None:
        self._x, self._matrix, self.response, self._weights = x, matrix, response, weights
        self._series, self._factor, self._run = series, factor, run
        if series:
            self.serial = SerialProducts(series, matrix, response, weights, run)
        else:
            super().__init__(matrix.cross_products(response, weights, run))
        # The last noise for which the levels were summed, and the result.
        self._summed: tuple[Autoregression, Floats, Floats] | None = None

    def without_effects(self, noise: Autoregression) -> Floats:
        return self.serial.at(noise) if self.serial else self._independent

    def _sum_levels(self, factor: Factor, noise: Autoregression) -> tuple[Floats, Floats]:
        """The arguments `weighted` and `information` of an `Absorption`."""
        if factor.width == 1 and self._weights is None and not self._series:
            # The one effect is an intercept, so WZ holds only ones, and needs no memory.
            information = factor.counts.astype(np.float64)[:, None, None]
            return np.broadcast_to(1.0, (len(self._x), 1)), information
        weighted = design = factor.design(self._x)
        if self._series:
            weighted = self._series.precision_times(design, self._weights, noise)
        elif self._weights is not None:
            weighted = design * self._weights[:, None]
        weighted, design = weighted[factor.order], design[factor.order]
        return weighted, factor.by_level(weighted[:, :, None] * design[:, None])

    def absorb(self, dependence: Dependence) -> Absorption:
        (noise, root), factor = dependence, self._factor
        assert factor is not None and root is not None
        if self._summed is None or self._summed[0] != noise:
            self._summed = noise, *self._sum_levels(factor, noise)
        return Absorption(factor, self._matrix, *self._summed[1:], root, self._run)

    def at(self, dependence: Dependence) -> tuple[Floats, Absorption | None]:
        products = self.without_effects(dependence.noise)
        if self._factor is None:
            return products, None
        absorption = self.absorb(dependence)
        return products - absorption.explained(self.response), absorption

    def within_levels(self, noise: Autoregression) -> Floats:
        """The cross-products that are left if the levels have fixed effects."""
        assert self._factor is not None
        return self.at(Dependence(noise, first_root(self._factor, 100 * _MOST_EFFECT)))[0]

    def estimate(
        self,
        criterion: Callable[[Floats], float],
        dispersion: float,
        start: Dependence,
        tolerance: float,
        tick: Callable[[], object],
        without: int | None = None,
    ) -> tuple[Dependence, float]:
        """The dependence of the greatest marginal likelihood, and minus twice its logarithm. The
        result is `start` itself if that is within the tolerance.

        `criterion` maps cross-products to minus twice the log marginal likelihood. `dispersion` is
        an estimate of the rows' dispersion. The effect at index `without` is left out.
        """
        assert self._factor is not None
        parameters = _Parameters(self._factor, self._series, without)

        def total(place: Floats) -> float:
            noise, _ = dependence = parameters.dependence(place)
            products, absorption = self.at(dependence)
            assert absorption is not None
            value = criterion(products) + absorption.log_determinant
            if self.serial:
                prior = 2 * PRIOR_POWER * math.log(noise.correlation)
                value += self.serial.log_determinant(noise) - prior
            return value

        # With next to no noise, the residual sum of squares keeps few of its digits.
        rounding = _ROUNDING * self.without_effects(start.noise)[0, 0] / max(dispersion, 1e-300)
        first, at = (
            parameters.place(start),
            functools.partial(Differences, total, rounding=rounding),
        )
        found = minimise(at, first, parameters.limits, max(tolerance, 10 * rounding), tick)
        moved = without is not None or not np.allclose(found.point, first, 0, 1e-12)
        return parameters.dependence(found.point) if moved else start, found.value


class _Parameters:
    """The dependence as a vector, on scales that suit Newton's method.

    An entry of L is the hyperbolic sine of its parameter. So the likelihood is about quadratic in
    it, both near a variance of zero and for a large one. The parameters of serial noise follow.
    """

    def __init__(self, factor: Factor, series: Series | None, without: int | None) -> None:
        self._unit, self._width = float(first_root(factor)[0, 0]), factor.width
        rows, columns = np.tril_indices(factor.width)
        kept = (rows != without) & (columns != without)
        self._entries = rows[kept], columns[kept]
        most = math.asinh(_MOST_EFFECT)
        ranges = [(_LEAST_EFFECT if same else -most, most) for same in (rows == columns)[kept]]
        self._correlated = bool(series and series.links)
        self._tied = bool(series and series.times < series.rows)
        if series and self._correlated:
            ranges.append(
                (special.logit(_LEAST_CORRELATION), special.logit(series.most_correlation))
            )
        ranges += [(math.log(LEAST_WITHIN), 0)] * self._tied
        self.limits = Limits(*np.reshape(ranges, (-1, 2)).T)

    def place(self, dependence: Dependence) -> Floats:
        (correlation, within), root = dependence
        assert root is not None
        noise = [special.logit(correlation)] * self._correlated + [math.log(within)] * self._tied
        return np.append(np.arcsinh(root[self._entries] / self._unit), noise)

    def dependence(self, place: Floats) -> Dependence:
        root, count = np.zeros((self._width, self._width)), len(self._entries[0])
        root[self._entries] = np.sinh(place[:count]) * self._unit
        correlation = special.expit(place[count]) if self._correlated else _LEAST_CORRELATION
        within = math.exp(place[-1]) if self._tied else 1.0
        return Dependence(Autoregression(float(correlation), within), root)
