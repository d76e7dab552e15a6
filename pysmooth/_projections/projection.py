"""Johnson-Lindenstrauss projections."""

import math
from collections.abc import Callable
from typing import Any, Self, get_args

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_choice, check_integer, draw_normals, private_generator
from pysmooth._base.frozen import Frozen, read_only
from pysmooth._base.public import public
from pysmooth._base.runtime import check_workers, make_run
from pysmooth._base.types import Data, ProjectionMethod, Reals
from pysmooth._data.vectors import check_mapped, read_vectors
from pysmooth._projections.linear_maps import HadamardMap, MatrixMap
from pysmooth._projections.sparse_map import SparseMap
from pysmooth._projections.subspace import (
    check_size,
    check_subspace_size,
    random_subspace,
    sample_sphere,
)

METHODS: tuple[ProjectionMethod, ...] = get_args(ProjectionMethod)


@public
class Projection(Frozen, kind="projection"):
    """A random linear map from `dim` to `k` coordinates, made by `random_projection`."""

    def __init__(
        self,
        method: ProjectionMethod,
        linear_map: MatrixMap | HadamardMap | SparseMap,
        workers: int | None,
    ) -> None:
        self._method, self._map, self._workers = method, linear_map, workers

    @property
    def method(self) -> ProjectionMethod:
        """How the projection was drawn."""
        return self._method

    @property
    def dim(self) -> int:
        """The number of coordinates before projecting."""
        return self._map.dim

    @property
    def k(self) -> int:
        """The number of coordinates after projecting."""
        return self._map.k

    @property
    def matrix(self) -> Reals:
        """The read-only (dim, k) matrix M for which `transform(x)` is x @ M.

        A Hadamard or sparse projection stores none, and builds it, dense, at each access.

        Examples
        --------
        >>> ps.random_projection(100, 8, method="hadamard").matrix.shape
        (100, 8)
        """
        matrix: Reals = read_only(
            self._map.matrix
            if isinstance(self._map, MatrixMap)
            else self._map.build_matrix(make_run(self._workers))
        )
        return matrix

    def transform(self, x: Data) -> Reals:
        """Project rows: x @ matrix.

        A row costs O(dim·k), or O(k) for each stored entry if it is sparse. With the Hadamard
        method it costs O(dim·log dim) either way, and with the sparse one O(√k) for each entry.

        Parameters
        ----------
        x : (n, dim) or (dim,) array, or SciPy sparse rows

        Returns
        -------
        (n, k) or (k,) array
            float32 for float32 input, and float64 otherwise.

        Examples
        --------
        >>> projection = ps.random_projection(100, 8, rng=0)
        >>> projection.transform(np.ones((5, 100))).shape
        (5, 8)
        """
        return self._apply(self._map.forward, x, "x", self.dim, "the projection's dim")

    def inverse_transform(self, z: Data) -> Reals:
        """The shortest rows that project to z: z @ pinv(matrix).

        If k exceeds dim there may be no such row, and the least-squares one is returned. The cost
        is that of `transform`, plus O(dim·k²) at the first call for "unit" and "gaussian", and
        O(dim·k + k³) for "sparse".

        Parameters
        ----------
        z : (n, k) or (k,) array, or SciPy sparse rows

        Returns
        -------
        (n, dim) or (dim,) array
            float32 for float32 input, and float64 otherwise.

        Examples
        --------
        >>> projection = ps.random_projection(100, 2, rng=0)
        >>> projection.transform(projection.inverse_transform([3, 4]))
        array([3., 4.])
        """
        return self._apply(self._map.backward, z, "z", self.k, "the projection's k")

    def _apply(
        self, step: Callable[[Any, _core.Run], Reals], value: Data, name: str, width: int, why: str
    ) -> Reals:
        rows, bare = read_vectors(value, name, width, why)
        with np.errstate(over="ignore", invalid="ignore"):
            result = step(rows, make_run(self._workers))
        check_mapped(result, rows, name)
        return result[0] if bare else result

    def __repr__(self) -> str:
        return f"Projection(dim={self.dim}, k={self.k}, method={self.method!r})"

    def _state(self) -> dict[str, Any]:
        return {"method": self._method, "workers": self._workers, **self._map.state()}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        method = check_choice(state["method"], "method", METHODS)
        workers = check_workers(state["workers"])
        if method == "hadamard":
            return cls(method, HadamardMap.from_state(state), workers)
        if method == "sparse":
            return cls(method, SparseMap.from_state(state), workers)
        return cls(method, MatrixMap.from_state(state, orthogonal=method == "orthonormal"), workers)


@public
def random_projection(
    dim: int,
    k: int,
    *,
    method: ProjectionMethod = "orthonormal",
    rng: Any = None,
    workers: int | None = None,
) -> Projection:
    """Draw a linear map to k coordinates that keeps squared lengths on average.

    `jl_dimension` gives the k at which it keeps every distance among n points.

    Parameters
    ----------
    dim, k : int
        The number of coordinates before and after. "orthonormal" and "hadamard" need k ≤ dim.
    method : str
        - "orthonormal": √(dim/k) times a `random_subspace`. O(dim·k²) to draw.
        - "unit": √(dim/k) times independent unit columns. O(dim·k) to draw.
        - "gaussian": independent normal entries of variance 1/k. O(dim·k) to draw.
        - "hadamard": two rounds of random signs and fast Hadamard transforms, then k of the
          coordinates times √(dim/k). Its columns are orthogonal for any dim. O(dim) to draw and
          to store. It measures like "orthonormal", but `jl_dimension` proves nothing about it.
        - "sparse": ⌈2√k⌉ entries of one size and random signs for each input column, after Kane
          and Nelson (2014). They follow from a seed, so it is O(1) to draw and to store at any dim.
          It distorts one-hot rows less than "gaussian" does, but that too is measured, not proved.
    rng : optional
        Anything `numpy.random.default_rng` takes.
    workers : int, optional
        Threads for the Hadamard and sparse methods. The others follow BLAS's own setting.

    Returns
    -------
    Projection
        With `transform`, `inverse_transform`, `matrix`, `dim`, `k` and `method`.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(50, 2000))
    >>> projection = ps.random_projection(2000, ps.jl_dimension(50, 0.3, dim=2000), rng=0)
    >>> ratios = ps.distortion(x, projection.transform(x))
    >>> 0.7 < ratios.min < ratios.max < 1.3
    True
    """
    method, workers = check_choice(method, "method", METHODS), check_workers(workers)
    dim, k = check_integer(dim, "dim", low=1), check_integer(k, "k", low=1)
    if method == "hadamard":
        rotation = HadamardMap.draw(*check_subspace_size(dim, k), private_generator(rng))
        return Projection(method, rotation, workers)
    if method == "sparse":
        return Projection(method, SparseMap.draw(dim, k, private_generator(rng)), workers)
    check_size(dim, k, f"a projection with dim={dim} and k={k}")
    if method == "orthonormal":
        matrix = random_subspace(dim, k, rng=rng)
    elif method == "unit":
        matrix = np.ascontiguousarray(sample_sphere(k, dim, rng=rng).T)
    else:
        matrix = draw_normals(private_generator(rng), (dim, k))
    matrix *= math.sqrt((1 if method == "gaussian" else dim) / k)
    return Projection(method, MatrixMap(matrix, orthogonal=method == "orthonormal"), workers)
