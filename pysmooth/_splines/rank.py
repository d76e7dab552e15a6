"""Finds the columns of a least-squares problem that repeat earlier ones."""

import numpy as np

from pysmooth._base.types import Flags, Floats

# A column is dependent if the earlier ones leave less than this share of its sum of squares. It is
# the rule of the local fits, in csrc/finish/design.hpp.
_NEGLIGIBLE_RESIDUAL = 1e-10


def independent_columns(products: Floats, squares: Floats | None = None) -> Flags:
    """From their cross-products. `squares` is the diagonal before any columns were eliminated."""
    squares = products.diagonal() if squares is None else squares
    least = np.maximum(_NEGLIGIBLE_RESIDUAL * squares, 1e-300)
    if len(products) == 1:
        return np.asarray(products[0] > least)
    try:
        if (np.linalg.cholesky(products).diagonal() ** 2 > least).all():
            return np.ones(len(products), dtype=bool)
    except np.linalg.LinAlgError:
        pass
    half = len(products) // 2
    kept = independent_columns(products[:half, :half], squares[:half])
    first = np.flatnonzero(kept)
    explained = np.linalg.solve(
        np.linalg.cholesky(products[np.ix_(first, first)]), products[first, half:]
    )
    left = products[half:, half:] - explained.T @ explained
    return np.append(kept, independent_columns(left, squares[half:]))
