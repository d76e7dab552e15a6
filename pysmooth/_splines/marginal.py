"""The marginal likelihood of a penalised least-squares problem, and its maximum (Wood 2011).

Nothing here depends on the number of rows. The penalties are diagonal, so one inverse gives the
exact gradient and Hessian with respect to their logarithms.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pysmooth._base.cached import cached
from pysmooth._base.types import Floats
from pysmooth._splines.newton import Limits, minimise

# Residual sums of squares below this share of the response's are lost in rounding.
_LEAST_RESIDUAL = 1e-11
# Added to the normal equations as a share of their diagonal, so that they can always be factored.
_JITTER = 1e-13


class Equations(NamedTuple):
    # The weighted cross-products of the response, which comes first, and the coordinates.
    products: Floats
    # Their diagonal before any other coordinates were eliminated. It sets the scale of rounding
    # errors.
    magnitudes: Floats
    # The coordinates' precisions are `fixed` + Σ λₖ·`penalties`[k].
    fixed: Floats
    penalties: Floats
    # The residual degrees of freedom in the likelihood.
    freedom: float
    # One for all coordinates, or one for each. With None it is estimated along with the penalties.
    dispersion: Floats | float | None


def residual_floor(total: float) -> float:
    """The smallest residual sum of squares that is not rounding error, given the response's sum of
    squares."""
    return _LEAST_RESIDUAL * float(total) + 1e-100


def factor(matrix: Floats, diagonal: Floats, magnitudes: Floats) -> Floats:
    """The lower Cholesky factor of a matrix with a diagonal added."""
    for jitter in _JITTER * 100.0 ** np.arange(7):
        total = np.array(matrix.T, order="F")
        total.flat[:: len(total) + 1] += diagonal + jitter * magnitudes + 1e-100
        lower, failure = lapack.dpotrf(total, lower=True, overwrite_a=True)
        if not failure:
            return np.asarray(lower)
    raise ValueError("the normal equations cannot be solved; x or the weights are too extreme")


class Posterior:
    """The solution at given logarithms of the penalties."""

    def __init__(self, equations: Equations, logs: Floats) -> None:
        self.equations, self.logs = equations, logs
        products, magnitudes = equations.products, equations.magnitudes
        # Each penalty's part of each coordinate's precision.
        self.parts = np.exp(logs)[:, None] * equations.penalties
        self.precisions = equations.fixed + self.parts.sum(axis=0)
        # The Cholesky factor of the coordinates' posterior precision.
        self.lower = factor(products[1:, 1:], self.precisions, magnitudes[1:])
        self.mean: Floats = lapack.dpotrs(self.lower, products[0, 1:], lower=True)[0]
        # The penalised residual sum of squares.
        self.squares = max(float(products[0, 0] - self.mean @ products[0, 1:]), 0)
        self.squares += residual_floor(magnitudes[0])
        known = equations.dispersion
        self.dispersion = self.squares / equations.freedom if known is None else known

    @cached
    def inverse(self) -> Floats:
        """The coordinates' posterior covariance, over the dispersion."""
        lower = lapack.dpotri(self.lower, lower=True)[0]
        inverse = lower + lower.T
        inverse.flat[:: len(inverse) + 1] /= 2
        return np.asarray(inverse)

    @property
    def degrees_of_freedom(self) -> Floats:
        """The effective degrees of freedom of each coordinate."""
        return np.asarray(np.einsum("ij,ij->i", self.inverse, self.equations.products[1:, 1:]))

    @property
    def criterion(self) -> float:
        """Minus twice the log marginal likelihood, up to a constant. It needs one dispersion."""
        if self.equations.dispersion is None:
            misfit = self.equations.freedom * math.log(self.squares)
        else:
            misfit = self.squares / float(np.mean(self.dispersion))
        prior = np.log(self.precisions[self.precisions > 0]).sum()
        return float(misfit + 2 * np.log(self.lower.diagonal()).sum() - prior)

    @cached
    def _shares(self) -> Floats:
        return np.asarray(self.parts / np.maximum(self.precisions, 1e-300))

    @cached
    def gradient(self) -> Floats:
        """The gradient of the criterion with respect to the logarithms of the penalties."""
        second_moments = self.mean**2 / self.dispersion + self.inverse.diagonal()
        return np.asarray(self.parts @ second_moments - self._shares.sum(axis=1))

    @property
    def hessian(self) -> Floats:
        standardised = self.mean / np.sqrt(self.dispersion)
        pulls = self.parts * standardised
        hessian = np.diag(self.gradient) + self._shares @ self._shares.T
        hessian -= self.parts @ np.square(self.inverse) @ self.parts.T
        hessian -= 2 * pulls @ self.inverse @ pulls.T
        if self.equations.dispersion is None:
            sizes = pulls @ standardised
            hessian -= np.outer(sizes, sizes) / self.equations.freedom
        return np.asarray(hessian)


def maximise(
    equations: Equations, logs: Floats, limits: Limits, tolerance: float, tick: Callable[[], object]
) -> Posterior:
    """The solution at the nearest maximum of the marginal likelihood."""
    return minimise(lambda logs: Posterior(equations, logs), logs, limits, tolerance, tick)
