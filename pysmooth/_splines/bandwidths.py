"""Converts between a roughness penalty and the bandwidth of a local polynomial with the same
degrees of freedom.

A Gaussian local polynomial of bandwidth h on a stretch of length R has about
degree + 1 + ∛(t³ + a³) − a degrees of freedom, where t = K(0)·R/h for its equivalent kernel K, and
a allows for the ends. A gap between rows counts only as far as a window reaches across it.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import linalg, optimize

from pysmooth._base.types import Floats
from pysmooth._splines.knots import Spread
from pysmooth._splines.roughness import ROUGH, find_modes
from pysmooth._splines.terms import Term

# Indexed by degree // 2: K(0) for the equivalent kernel, and the allowance a for the ends.
_PEAKS = 0.3989, 0.5984, 0.7480
_END_ALLOWANCES = 0.6, 1.5, 2.4
# On a cycle there are no ends, and the constant takes one degree of freedom from t.
_CYCLE_ALLOWANCE = 1.0
# A tensor product has more degrees of freedom than a round window with the same margins.
_PAIR_FACTOR = 0.8
# Within this many rows of either end, windows are widened, so a gap there adds fewer degrees of
# freedom: down to this share of what it would add elsewhere.
_ROWS_IN_TAIL, _LEAST_TAIL_SHARE = 30, 0.1
# Logarithms of penalties and of bandwidths lie within this distance of 0.
FARTHEST_LOG = 70.0


def solve_decreasing(function: Callable[[float], float], target: float) -> float:
    """The logarithm at which a decreasing function meets the target, or the nearer end."""
    if function(FARTHEST_LOG) >= target:
        return FARTHEST_LOG
    if function(-FARTHEST_LOG) <= target:
        return -FARTHEST_LOG

    def excess(log: float) -> float:
        # Degrees of freedom are roughly a power of a penalty or bandwidth, so this is nearly
        # linear.
        return math.log(max(function(log), 1e-300) / max(target, 1e-300))

    return float(optimize.brentq(excess, -FARTHEST_LOG, FARTHEST_LOG, xtol=1e-10, maxiter=500))


def kernel_freedom(spread: Spread, degree: int, paired: bool) -> Callable[[float], float]:
    """The degrees of freedom beyond the polynomial's, as a function of a bandwidth on the spread's
    scale."""
    gaps = np.diff(spread.values)
    peak = _PEAKS[degree // 2] * (_PAIR_FACTOR if paired else 1)
    allowance = _CYCLE_ALLOWANCE if spread.period else _END_ALLOWANCES[degree // 2]
    # A wide gap acts as two more ends, which caps its degrees of freedom. The cap is lower in a
    # tail.
    widest, ranks = max(degree + 1 - allowance, 1), np.arange(1, len(gaps) + 1)
    rows_beyond = np.minimum(ranks, ranks[::-1]) * spread.rows / len(gaps)
    most = np.clip(rows_beyond / _ROWS_IN_TAIL, _LEAST_TAIL_SHARE, 1) * widest

    def freedom(bandwidth: float) -> float:
        shares = gaps * (peak / bandwidth)
        # Beyond the cap a gap's share still grows slowly, so that the function can be inverted.
        t = float(np.minimum(shares, most + np.log(np.maximum(shares / most, 1)) / 10).sum())
        return allowance * math.expm1(math.log1p((t / allowance) ** 3) / 3)

    return freedom


class Margin:
    """A term's smoothing along one of its splines, as if that were fitted alone."""

    def __init__(
        self, term: Term, axis: int, degree: int, spread: Spread, products: Floats
    ) -> None:
        """`products` are the cross-products of the term's own columns."""
        self._scale = spread.scale
        self._of_bandwidth = kernel_freedom(spread, degree, len(term.splines) > 1)
        spline = term.splines[axis]
        # The B-splines of a pair's other column add up to 1, so summing over them removes it.
        lines = term.along(axis, np.arange(term.width))
        summed = products[lines].sum(axis=0)[:, lines].sum(axis=1)
        modes = find_modes(spline, degree)
        own, rough = modes.vectors.T @ summed @ modes.vectors, modes.degrees == ROUGH
        mixed, roughness = own[~rough][:, rough], modes.roughness[rough]
        inverse = np.linalg.pinv(own[~rough][:, ~rough], 1e-12, hermitian=True)
        left = own[rough][:, rough] - mixed.T @ inverse @ mixed
        # The eigenvalues span too many orders to be found directly, so they are found as the
        # shrinkage factors at a middling penalty.
        middling = own[0, 0] / math.sqrt(roughness.min() * roughness.max())
        penalised = left + np.diag(middling * roughness + 1e-12 * own[0, 0])
        factors = np.clip(linalg.eigh(left, penalised, eigvals_only=True), 0, 1 - 1e-16)
        self._eigenvalues = middling * factors / (1 - factors)

    def _spline_freedom(self, log_penalty: float) -> float:
        return float((self._eigenvalues / (self._eigenvalues + math.exp(log_penalty))).sum())

    def _kernel_freedom(self, log_bandwidth: float) -> float:
        return self._of_bandwidth(math.exp(log_bandwidth))

    def log_penalty(self, bandwidth: float) -> float:
        if bandwidth == math.inf:
            return FARTHEST_LOG
        log_bandwidth = math.log(bandwidth) + math.log(self._scale)
        wanted = self._kernel_freedom(min(max(log_bandwidth, -FARTHEST_LOG), FARTHEST_LOG))
        return solve_decreasing(self._spline_freedom, wanted)

    def bandwidth(self, log_penalty: float) -> float:
        if log_penalty >= FARTHEST_LOG:
            return math.inf
        wanted = self._spline_freedom(log_penalty)
        return math.exp(solve_decreasing(self._kernel_freedom, wanted)) / self._scale
