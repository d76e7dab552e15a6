"""Random directions, orthonormal bases and projection onto a span."""

import sys
from typing import Any

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_flag, check_integer, draw_normals, private_generator
from pysmooth._base.memory import require_memory
from pysmooth._base.public import public
from pysmooth._base.runtime import make_run
from pysmooth._base.types import Data, Floats, Reals
from pysmooth._data.pairing import check_coordinates
from pysmooth._data.vectors import check_mapped, magnitude, read_matrix, read_vectors
from pysmooth._projections.products import multiply


def check_size(rows: int, columns: int, what: str) -> None:
    """Refuse a matrix of floats that cannot be made."""
    if 8 * max(rows, 1) * columns > sys.maxsize:
        raise ValueError(f"{what} is too large for any array; ask for a smaller one")
    require_memory(8 * rows * columns, what, "ask for a smaller one")


@public
def sample_sphere(n: int, dim: int, *, rng: Any = None) -> Floats:
    """Draw unit vectors uniformly from the sphere.

    Each row is g / ‖g‖ for a standard normal vector g. The cost is O(n·dim).

    Parameters
    ----------
    n, dim : int
        How many vectors, and how many coordinates each has.
    rng : optional
        Anything `numpy.random.default_rng` takes.

    Returns
    -------
    (n, dim) array

    Examples
    --------
    >>> np.linalg.norm(ps.sample_sphere(3, 50, rng=0), axis=1)
    array([1., 1., 1.])
    """
    shape = check_integer(n, "n", low=0), check_integer(dim, "dim", low=1)
    check_size(*shape, f"a sample with n={n} and dim={dim}")
    vectors = draw_normals(private_generator(rng), shape)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors


def _orthonormalise_in_place(vectors: Floats, name: str) -> Floats:
    dim, k = vectors.shape
    leading = np.ascontiguousarray(vectors[:, :dim])
    column = _core.gram_schmidt(leading, make_run(1))
    if column < k:
        cause = "is zero" if column == 0 else "depends linearly on the columns before it"
        limit = f" ({dim} rows hold at most {dim} independent columns)" if k > dim else ""
        raise ValueError(f"column {column} of {name} {cause}{limit}; remove it")
    return leading


def _read_basis(value: Data, name: str) -> tuple[Floats, Any]:
    """The columns, each divided by a power of two so that its squares stay in range."""
    columns = read_matrix(value, name)
    if not len(columns):
        raise ValueError(f"{name} has no rows")
    exponents = np.frexp(magnitude(columns, axis=0))[1]
    return np.ldexp(columns, -exponents), exponents


@public
def gram_schmidt(vectors: Data) -> Floats:
    """Make columns orthonormal, keeping their nested spans and signs.

    Column j of the result is vⱼ − Σᵢ<ⱼ (qᵢ·vⱼ) qᵢ, scaled to unit length: the Q of the QR
    factorisation whose R has a positive diagonal. The columns are orthogonal to 1e-13 whatever
    the condition number. A pass costs 2·dim·k² operations on BLAS; nearly orthogonal input takes
    one, condition numbers up to about 1e6 take two, and worse ones three or four.

    Parameters
    ----------
    vectors : (dim, k) array
        One vector in each column.

    Returns
    -------
    (dim, k) array

    Raises
    ------
    ValueError
        Names the first column that depends on the earlier ones, to 13 digits.

    References
    ----------
    Fukaya, Kannan, Nakatsukasa, Yamamoto and Yanagisawa (2020), "Shifted Cholesky QR for
    computing the QR factorization of ill-conditioned matrices".

    Examples
    --------
    >>> ps.gram_schmidt([[3, 1], [4, 0]])
    array([[ 0.6,  0.8],
           [ 0.8, -0.6]])
    """
    return _orthonormalise_in_place(_read_basis(vectors, "vectors")[0], "vectors")


def check_subspace_size(dim: Any, k: Any) -> tuple[int, int]:
    dim, k = check_integer(dim, "dim", low=1), check_integer(k, "k", low=1)
    if k > dim:
        raise ValueError(
            f"k must be at most dim, as {dim} dimensions hold only {dim} orthonormal vectors; "
            f"got {k}"
        )
    return dim, k


@public
def random_subspace(dim: int, k: int, *, rng: Any = None) -> Floats:
    """Draw an orthonormal basis of a uniformly random subspace.

    This is `gram_schmidt` of k standard normal vectors, so the basis has the Haar law: no
    rotation changes its distribution. The cost is O(dim·k²).

    Parameters
    ----------
    dim, k : int
        The dimensions of the space and of the subspace, with k ≤ dim.
    rng : optional
        Anything `numpy.random.default_rng` takes.

    Returns
    -------
    (dim, k) array

    Examples
    --------
    >>> q = ps.random_subspace(100, 3, rng=0)
    >>> np.allclose(q.T @ q, np.eye(3))
    True
    """
    shape = check_subspace_size(dim, k)
    check_size(*shape, f"a basis with dim={dim} and k={k}")
    return _orthonormalise_in_place(draw_normals(private_generator(rng), shape), "the draw")


@public
def project(x: Data, basis: Data, *, coefficients: bool = False) -> Reals:
    """Project rows orthogonally onto the span of a basis.

    For a basis W, a row v goes to W(WᵀW)⁻¹Wᵀv. It is computed through an orthonormal basis, so
    WᵀW is never inverted. The cost is O(dim·k² + n·dim·k).

    Parameters
    ----------
    x : (n, dim) or (dim,) array, or SciPy sparse rows
    basis : (dim, k) array
        Independent columns, of any lengths and angles.
    coefficients : bool
        Return (WᵀW)⁻¹Wᵀv instead. These keep distances only if the basis is orthonormal.

    Returns
    -------
    (n, dim) float64 array, or (n, k) coefficients
        Without the first axis for one vector.

    Examples
    --------
    >>> basis = [[1, 1], [0, 1], [0, 0]]
    >>> ps.project([5, 2, 7], basis)
    array([5., 2., 0.])
    >>> ps.project([5, 2, 7], basis, coefficients=True)
    array([3., 2.])
    """
    coefficients = check_flag(coefficients, "coefficients")
    check_coordinates(x, basis)
    columns, exponents = _read_basis(basis, "basis")
    rows, bare = read_vectors(x, "x", len(columns), "one for each row of basis")
    orthonormal = _orthonormalise_in_place(columns.copy(), "basis")
    with np.errstate(over="ignore", invalid="ignore"):
        result = multiply(rows, orthonormal)
        if not coefficients:
            result = multiply(result, orthonormal.T)
        elif len(result):
            from scipy.linalg import solve_triangular

            triangle = multiply(orthonormal.T, columns)
            for part in np.array_split(result, result.size * len(triangle) // 2**31 + 1):
                part[:] = np.ldexp(
                    solve_triangular(triangle, part.T, check_finite=False).T, -exponents
                )
    check_mapped(result, rows, "x")
    return result[0] if bare else result
