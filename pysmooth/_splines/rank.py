"""Finds the columns of a least-squares problem that are collinear with earlier ones."""

import numpy as np
from scipy import linalg

from pysmooth._base.types import Flags, Floats

# A column is dependent if the earlier ones leave less than this share of its sum of squares. It is
# the rule of the local fits, in csrc/finish/design.hpp.
_NEGLIGIBLE_RESIDUAL = 1e-10


def factor_independent(products: Floats, squares: Floats) -> tuple[Flags, Floats]:
    """Given cross-products, return which columns are independent, and the lower Cholesky factor of
    those. `squares` is the diagonal before any columns were eliminated. The factor is returned
    because factoring those columns again would round differently, and could fail."""
    least = np.maximum(_NEGLIGIBLE_RESIDUAL * squares, 1e-300)
    try:
        if ((lower := np.linalg.cholesky(products)).diagonal() ** 2 > least).all():
            return np.ones(len(products), dtype=bool), np.asarray(lower)
    except np.linalg.LinAlgError:
        pass
    if len(products) == 1:
        return np.zeros(1, dtype=bool), np.empty((0, 0))
    half = len(products) // 2
    kept, first = factor_independent(products[:half, :half], squares[:half])
    explained = products[:half, half:][kept]
    if kept.any():
        explained = linalg.solve_triangular(first, explained, lower=True, check_finite=False)
    left = products[half:, half:] - explained.T @ explained
    later, second = factor_independent(left, squares[half:])
    lower = np.block([[first, np.zeros((len(first), len(second)))], [explained.T[later], second]])
    return np.append(kept, later), np.asarray(lower)


def independent_columns(products: Floats) -> Flags:
    """Which columns are independent of earlier ones, given their cross-products."""
    return factor_independent(products, products.diagonal())[0]
