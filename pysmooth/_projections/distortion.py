"""How much a projection changes distances: predicted, and measured."""

import math
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_fraction, check_integer
from pysmooth._base.public import public
from pysmooth._base.runtime import make_run
from pysmooth._base.types import Data, Floats
from pysmooth._data.containers import is_sparse
from pysmooth._data.pairing import check_paired
from pysmooth._data.vectors import magnitude, read_matrix

# Beyond this a float cannot tell one k from the next.
_LARGEST_K = 2**53


def _gamma_lower_tail(shape: float, eps: float) -> float:
    """The probability that a gamma variable falls below 1 − eps times its mean."""
    from scipy.special import gammainc, ndtr

    if shape < 1e5 or eps * math.sqrt(shape) < 4:
        return float(gammainc(shape, shape * (1 - eps)))
    # In this range SciPy truncates its series and underestimates the tail. The leading term of
    # Temme's uniform expansion is accurate to eight digits.
    eta = math.sqrt(-2 * (eps + math.log1p(-eps)))
    density = math.exp(-shape * eta**2 / 2) / math.sqrt(2 * math.pi * shape)
    return float(ndtr(-eta * math.sqrt(shape))) + density * (1 / eps - 1 / eta)


def _pair_failure(k: int, eps: float, dim: int | None) -> float:
    """The probability that one squared distance changes by more than a factor of 1 ± eps."""
    from scipy.special import betainc, gammaincc

    if dim is None:
        return _gamma_lower_tail(k / 2, eps) + float(gammaincc(k / 2, k / 2 * (1 + eps)))
    if k >= dim:
        return 0.0
    kept, lost = k / 2, (dim - k) / 2
    too_short = betainc(kept, lost, (1 - eps) * k / dim)
    too_long = betainc(lost, kept, max(1 - (1 + eps) * k / dim, 0))
    return float(too_short + too_long)


@public
def jl_dimension(n: int, eps: float, *, dim: int | None = None, failure: float = 0.01) -> int:
    """The fewest coordinates in which a random projection keeps all distances among n points.

    This is the smallest k with n(n − 1)/2 · P(|R − 1| > eps) ≤ failure, where R is the factor by
    which one *squared* distance changes: (dim/k)·Beta(k/2, (dim − k)/2) for an orthonormal
    projection, and χ²ₖ/k for a Gaussian one. The tails are exact, and O(log k) are evaluated.

    Parameters
    ----------
    n : int
        The number of points.
    eps : float in (0, 1)
        Every squared distance is to stay within a factor of 1 ± eps.
    dim : int, optional
        Give it for the "orthonormal" method; the result is then at most dim. Leave it out for
        "gaussian" and "unit". The first is a good guide for "hadamard" and the second for "sparse",
        but no proof.
    failure : float in (0, 1)
        The probability allowed that some pair falls outside.

    Returns
    -------
    int

    Examples
    --------
    >>> ps.jl_dimension(10_000, 0.2, dim=768), ps.jl_dimension(10_000, 0.2)
    (580, 2206)
    """
    n = check_integer(n, "n", low=1, high=2**63)
    eps, failure = check_fraction(eps, "eps"), check_fraction(failure, "failure")
    dim = None if dim is None else check_integer(dim, "dim", low=1, high=10**12)

    def enough(k: int) -> bool:
        return math.comb(n, 2) * _pair_failure(k, eps, dim) <= failure

    too_few, k = 0, 1
    while not enough(k):
        if k >= _LARGEST_K:
            raise ValueError(f"eps={eps} needs more than 2**53 coordinates; use a larger eps")
        too_few, k = k, 2 * k
    while k - too_few > 1:
        middle = (too_few + k) // 2
        too_few, k = (too_few, middle) if enough(middle) else (middle, k)
    return k


@public
class Distortion(NamedTuple):
    """The least and greatest factor by which a squared distance changed."""

    min: float
    max: float


def _read_points(value: Data, name: str) -> Floats:
    if not is_sparse(value):
        return read_matrix(value, name)
    # Columns without entries change no distance.
    rows = value.tocsr()
    return read_matrix(rows[:, np.union1d(rows.indices, [0])].toarray(), name)


@public
def distortion(x: Data, z: Data, *, workers: int | None = None) -> Distortion:
    """The extremes of ‖zᵢ − zⱼ‖² / ‖xᵢ − xⱼ‖² over all pairs of distinct rows of x.

    Every pair is bounded in single precision, tile by tile, and those that could be extreme are
    measured exactly. The cost is O(n²·(dim + k)) time and O(n) extra memory.

    Parameters
    ----------
    x : (n, dim) array
        The points. Pairs of equal rows are skipped. The occupied columns of SciPy sparse rows
        are first made dense.
    z : (n, k) array
        Their images under any map.
    workers : int, optional
        Threads.

    Returns
    -------
    Distortion
        A named tuple of `min` and `max`.

    Examples
    --------
    >>> ps.distortion([[0, 0], [1, 0], [1, 1]], [[0], [2], [3]])
    Distortion(min=1.0, max=4.5)
    """
    run = make_run(workers)
    check_paired(x=x, z=z)
    sides = [_read_points(x, "x"), _read_points(z, "z")]
    n, images = map(len, sides)
    if n != images:
        raise ValueError(f"z must have one row for each row of x; got {images} rows for {n}")
    if n < 2:
        raise ValueError(f"x must have at least two distinct rows; got {n}")
    exponents = [math.frexp(magnitude(side))[1] for side in sides]
    shift = 0
    if max(map(abs, exponents)) > 250:
        # Squares could leave the range of a float. Powers of two change no digit.
        sides = [np.ldexp(side, 250 - e) for side, e in zip(sides, exponents, strict=True)]
        shift = 2 * (exponents[1] - exponents[0])
    low, high = _core.distortion(sides[0], sides[1], run)
    if low > high:
        raise ValueError(f"x must have at least two distinct rows; all {n} are equal")
    with np.errstate(over="ignore"):
        return Distortion(float(np.ldexp(low, shift)), float(np.ldexp(high, shift)))
