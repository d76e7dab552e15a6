"""The minimax rates of regression and classification."""

import math

from pysmooth._base.arguments import check_integer, check_positive, check_real
from pysmooth._base.public import exported_by


def _check_problem(dim: int, smoothness: float) -> tuple[int, float]:
    return check_integer(dim, "dim", low=1), check_positive(smoothness, "smoothness")


@exported_by("pysmooth.theory")
def rate_bandwidth(n: int, dim: int, *, smoothness: float = 1) -> float:
    """n^(−1/(2s + d)), the bandwidth that balances squared bias h^(2s) and variance 1/(n·h^d).

    It is one number, for data on a unit scale, and right only up to a constant factor. Smoothness s
    needs a local polynomial of degree ⌈s⌉ − 1. The cost is O(1).

    Examples
    --------
    >>> round(ps.theory.rate_bandwidth(10_000, 2), 3)
    0.1
    """
    dim, smoothness = _check_problem(dim, smoothness)
    if (rows := check_positive(n, "n")) < 1:
        raise ValueError(f"n must be at least 1; got {n}")
    return math.pow(rows, -1 / (2 * smoothness + dim))


@exported_by("pysmooth.theory")
def regression_exponent(dim: int, *, smoothness: float = 1) -> float:
    """2s/(2s + d): at the rate bandwidth, mean squared error falls as n to minus this number.

    The cost is O(1).

    Examples
    --------
    >>> ps.theory.regression_exponent(1, smoothness=2)
    0.8
    """
    dim, smoothness = _check_problem(dim, smoothness)
    return smoothness / (smoothness + dim / 2)


@exported_by("pysmooth.theory")
def classification_exponent(dim: int, *, smoothness: float = 1, margin: float = 0) -> float:
    """s(1 + α)/(2s + d): a plug-in classifier's excess risk falls as n to minus this number.

    `margin` is the α of the low-noise condition P(0 < |η − ½| ≤ t) ≤ C·t^α. The result exceeds ½
    when αs > d/2, and 1 when (α − 1)s > d. The cost is O(1).

    References
    ----------
    Audibert and Tsybakov (2007), Fast learning rates for plug-in classifiers, Annals of
    Statistics 35.

    Examples
    --------
    >>> ps.theory.classification_exponent(1, smoothness=2, margin=1)
    0.8
    """
    if not (alpha := check_real(margin, "margin")) >= 0:
        raise ValueError(f"margin must be at least 0; got {alpha}")
    return (1 + alpha) / 2 * regression_exponent(dim, smoothness=smoothness)
