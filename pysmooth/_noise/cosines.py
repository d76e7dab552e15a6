"""The cosine coefficients of a series whose steps may be uneven.

The noise's correlation depends on the order of the values, but the signal is smooth in x itself. As
a function of the order, the signal would jump at every gap. So the low frequencies use cosines in
x, and the high frequencies use cosines in the order.
"""

import numpy as np
from scipy import fft

from pysmooth._base.types import Floats
from pysmooth._noise.spectrum import FIRST

# The largest number of cosines in x.
_MOST_SLOW = 64
# Those cosines are fitted to the means of about this many blocks of values.
_BLOCKS = 2048
# Steps count as even if the longest is within this ratio of the shortest, as months are.
_EVEN = 1.15


def fast_length(count: int) -> int:
    """The number of values to transform. A long series loses up to 3% from its end, so that its
    length has only small prime factors."""
    spare = count.bit_length() - 6
    return count if count < 1 << 15 else count >> spare << spare


def _orthonormal_powers(u: Floats, count: int) -> Floats:
    """The polynomials in u that are orthonormal on its values, by Arnoldi's iteration."""
    basis = np.zeros((count, len(u)))
    basis[0] = len(u) ** -0.5
    for k in range(1, count):
        vector = u * basis[k - 1]
        for _ in range(2):
            vector -= np.einsum("k,ki->i", np.einsum("ki,i->k", basis[:k], vector), basis[:k])
        # Values that rounding cannot tell apart support no more polynomials.
        if (norm := np.einsum("i,i->", vector, vector) ** 0.5) < 1e-12:
            break
        basis[k] = vector / norm
    return basis


def _project(u: Floats, count: int, values: Floats) -> tuple[Floats, Floats]:
    basis = _orthonormal_powers(u, count)
    coefficients = np.einsum("ki,i->k", basis, values)
    return coefficients, np.einsum("k,ki->i", coefficients, basis)


def cosine_coefficients(x: Floats, y: Floats) -> Floats:
    """The cosine coefficients of y after a quadratic is removed. x must rise strictly. For white
    noise, each coefficient has the noise's variance."""
    steps, size = np.diff(x), len(x) // _BLOCKS + 1
    t = (x - x[0]) / (x[-1] - x[0])
    whole = len(x) // size * size
    places, means = (v[:whole].reshape(-1, size).mean(axis=1) for v in (t, y))
    quadratic = np.linalg.lstsq(np.vander(places, FIRST), means, rcond=None)[0]
    y = y - np.polyval(quadratic, t)
    slow = np.empty(0)
    if steps.max() > _EVEN * steps.min():
        # cos(jπt) is a polynomial of degree j in cos(πt).
        means = y[:whole].reshape(-1, size).mean(axis=1)
        slow, smooth = _project(np.cos(np.pi * places), min(len(x) // 4, _MOST_SLOW), means)
        y -= np.interp(t, places, smooth)
    coefficients: Floats = fft.dct(y, norm="ortho", overwrite_x=True)
    coefficients[: len(slow)] = slow * size**0.5
    coefficients[:FIRST] = 0
    return coefficients
