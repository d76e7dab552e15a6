"""A kernel's matrix as a length per column and a correlation, which is None for the identity."""

import numpy as np

from pysmooth._base.arguments import check_choice
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.frames import in_matrix_order
from pysmooth._data.geometry import refuse
from pysmooth._data.layout import Layout
from pysmooth._data.values import as_array, as_typed
from pysmooth._windows.space import triangle

# The tolerance for symmetry and a unit diagonal. It admits matrices computed in single precision.
_ROUNDING = 1e-6
_SINGULAR = 1e-13


def tidied(correlation: Floats) -> Floats | None:
    """Make a correlation exactly symmetric, with a unit diagonal. The identity becomes None. A
    second call changes no bit."""
    tidy = (correlation + correlation.T) / 2
    np.fill_diagonal(tidy, 1)
    return tidy if np.count_nonzero(tidy) > len(tidy) else None


def read_fixed_correlation(value: Data, layout: Layout, bandwidth: Floats) -> Floats | None:
    """As `read_correlation`, but "auto" is refused, as it must be in a pickle."""
    correlation = None if value is None else read_correlation(value, layout)
    if isinstance(correlation, str):
        raise ValueError("correlation must be a matrix, as nothing is chosen here")
    refuse_with_matrix(correlation, bandwidth)
    return correlation


def read_correlation(value: Data, layout: Layout) -> Floats | str | None:
    """A matrix, "auto", or None where the identity is given or is the only choice."""
    dim, advice = layout.width, "leave correlation out"
    if isinstance(value, str):
        check_choice(value, "correlation", ("auto",))
        refuse(layout.geometry, "correlation", advice)
        return value if dim > 1 else None
    array = as_array(in_matrix_order(value, layout, "correlation"), "correlation")
    if array.shape != (dim, dim):
        raise ValueError(
            f'correlation must be "auto" or have shape ({dim}, {dim}), as x has {dim} '
            f"column{'s' * (dim > 1)}; got shape {array.shape}"
        )
    if (entries := as_typed(array.reshape(-1), "correlation")).dtype.kind in "mM":
        raise TypeError(f"correlation must hold numbers; got {entries.dtype}")
    matrix = entries.astype(np.float64).reshape(dim, dim)
    if not np.isfinite(matrix).all():
        raise ValueError("correlation must be finite; it has a missing or infinite entry")
    if np.abs(matrix.diagonal() - 1).max() > _ROUNDING:
        raise ValueError(
            f"correlation must have ones on its diagonal; got {matrix.diagonal()}. For a "
            "covariance, give its standard deviations as bandwidth and divide them out"
        )
    if np.abs(matrix).max() > 1 + _ROUNDING:
        raise ValueError(
            f"correlation must lie in [−1, 1]; got {matrix.flat[abs(matrix).argmax()]}"
        )
    if np.abs(matrix - matrix.T).max() > _ROUNDING:
        raise ValueError("correlation must be symmetric")
    if (tidy := tidied(matrix)) is not None:
        refuse(layout.geometry, "correlation", advice)
        if (least := np.linalg.eigvalsh(tidy)[0]) < _SINGULAR:
            raise ValueError(
                f"correlation must be positive definite; its least eigenvalue is {least:.3g}"
            )
    return tidy


def refuse_with_matrix(correlation: Floats | str | None, bandwidth: Floats) -> None:
    if correlation is not None and bandwidth.ndim == 2:
        raise ValueError(
            "a bandwidth matrix cannot be combined with correlation, since it has its own; give "
            "one length per column"
        )


def kernel_matrix(lengths: Floats, correlation: Floats | None) -> Floats:
    """A bandwidth as the sums take it: the lengths themselves, or a matrix."""
    return lengths if correlation is None else lengths[:, None] * np.linalg.cholesky(correlation)


def split_matrix(matrix: Floats) -> tuple[Floats, Floats | None]:
    """The lengths and the correlation of the same kernel."""
    lengths = np.hypot.reduce(np.abs(matrix), axis=1)
    rows = matrix / lengths[:, None]
    correlation = np.einsum("ik,jk->ij", rows, rows)
    # Uncorrelated columns get a tiny correlation from rounding, which is set to 0.
    return lengths, tidied(np.where(np.abs(correlation) > 1e-13, correlation, 0))


def shadow(bandwidth: Floats, columns: Integers) -> Floats:
    """The bandwidth of the kernel's marginal distribution in some columns."""
    if bandwidth.ndim == 1 or np.array_equal(columns, np.arange(len(bandwidth))):
        return bandwidth[columns]
    matrix = triangle(bandwidth[columns])
    return np.abs(matrix[0]) if len(columns) == 1 else matrix


def at_least(matrix: Floats, least: Floats) -> Floats:
    """The kernel, widened in just those directions in which it is narrower than one with the
    `least` lengths and no correlation."""
    axes, ratios, _ = np.linalg.svd(np.linalg.inv(matrix) * least)
    return matrix if ratios[0] <= 1 else matrix @ (axes * np.maximum(ratios, 1))
