"""Keeps terms monotone. A spline with rising coefficients rises everywhere, even beyond its knots.

The smoothing is chosen without the constraints. The fit is then the nearest that meets them, in the
metric of the penalised likelihood (Meyer 2012).
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, optimize

from pysmooth._base.types import Floats, Integers
from pysmooth._splines.marginal import Posterior
from pysmooth._splines.terms import Term, term_columns

# The least rise from one coefficient to the next, so that rounding cannot make a flat part fall.
_LEAST_RISE = 1e-10


class Constraints:
    def __init__(self, terms: Sequence[Term], signs: Sequence[int]) -> None:
        """A sign is 1 for a term that rises, -1 for one that falls, and otherwise 0."""
        columns = term_columns(terms)
        self._width = columns[-1].stop
        # Each chain is a sign and the columns whose coefficients must be ordered that way. A slope
        # is compared with column 0, whose coefficient is zero.
        self._chains: list[tuple[int, Integers]] = []
        for term, own, sign in zip(terms, columns, signs, strict=True):
            places = np.arange(own.start, own.stop)
            chains = term.along(0, places) if term.splines else [np.append(0, places)]
            self._chains += [(sign, chain) for chain in chains if sign]

    def rises(self) -> Floats:
        """A row for each constraint, whose product with the coefficients may not be negative."""
        identity = np.eye(self._width)
        return np.vstack([sign * np.diff(identity[chain], axis=0) for sign, chain in self._chains])

    def enforce(self, coefficients: Floats) -> Floats:
        """Remove any violation of the constraints that rounding error has left."""
        result = coefficients.copy()
        for sign, chain in self._chains:
            ramp = _LEAST_RISE * np.arange(len(chain)) * (chain[0] > 0)
            result[chain] = sign * (np.maximum.accumulate(sign * result[chain] - ramp) + ramp)
        return result


def nearest_allowed(posterior: Posterior, rises: Floats) -> Floats:
    """The most probable coordinates whose products with the rows of `rises` are not negative.

    The dual of this quadratic programme is a least-squares problem with bounds.
    """
    if (rises @ posterior.mean >= 0).all():
        return posterior.mean
    normals = linalg.solve_triangular(posterior.lower, rises.T, lower=True)
    lengths = np.linalg.norm(normals, axis=0)
    normals, whitened = (
        normals[:, lengths > 0] / lengths[lengths > 0],
        posterior.mean @ posterior.lower,
    )
    size = np.linalg.norm(whitened)
    dual = optimize.lsq_linear(normals, -whitened / size, (0, np.inf), method="bvls", tol=1e-14)
    shift = linalg.solve_triangular(posterior.lower, normals @ dual.x * size, lower=True, trans=1)
    return np.asarray(posterior.mean + shift)
