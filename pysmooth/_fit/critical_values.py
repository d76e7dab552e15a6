"""Critical values for intervals and bands."""

import math

import numpy as np
from scipy import special

from pysmooth import _core
from pysmooth._base.types import Floats

# A few outliers can make the sample skewness as large as √n, so it counts only up to that of the
# exponential distribution.
_MOST_SKEWNESS = 2.0
# Lower bound on the degrees of freedom of a sandwich over weighted rows or over locations. One
# heavy unit would reduce them to 1, and Student's quantile would then be far too cautious.
LEAST_FREEDOM = 8


def critical_values(tail: float, freedom: Floats, skewness: float) -> Floats:
    """Two-sided critical values of a studentised mean, one for each number of degrees of freedom.
    Each is Student's quantile plus the Edgeworth correction for skewed noise."""
    z = -float(special.ndtri(tail / 2))
    # Fisher's expansion in 1/ν (Abramowitz and Stegun 26.7.5) is a hundred times faster than the
    # exact inverse, and within 1e-10 of it from `enough` degrees of freedom on.
    s = z * z
    terms = (
        (s + 1) / 4,
        ((5 * s + 16) * s + 3) / 96,
        (((3 * s + 19) * s + 17) * s - 15) / 384,
        ((((79 * s + 776) * s + 1482) * s - 1920) * s - 945) / 92160,
    )
    enough = 40 + 14 * s
    edgeworth = min(abs(skewness), _MOST_SKEWNESS) ** 2 * z * (s + 3) * max(s - 1, 0) / 18
    coefficients = z * terms[3], z * terms[2], z * terms[1], z * terms[0] + edgeworth, z
    quantiles = _core.quartic_of_inverse(coefficients, np.ascontiguousarray(freedom, np.float64))
    few = freedom < enough
    quantiles[few] = edgeworth / freedom[few] - special.stdtrit(freedom[few], tail / 2)
    return quantiles


def tube_tail(length: float, tail: float) -> float:
    """The pointwise error rate 2(1 − Φ(c)) that gives a band the simultaneous error rate `tail`.

    c solves Hotelling's tube formula 2(1 − Φ(c)) + (length/π)·exp(−c²/2) = tail.
    """

    from scipy import optimize

    def pointwise(c: float) -> float:
        return math.erfc(c / math.sqrt(2))

    def excess(c: float) -> float:
        return pointwise(c) + length / math.pi * math.exp(-c * c / 2) - tail

    return pointwise(optimize.brentq(excess, 0, 40))
