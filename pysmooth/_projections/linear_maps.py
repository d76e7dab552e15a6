"""The two forms a random projection takes: a stored matrix, or a fast Hadamard rotation."""

import math
from typing import Any, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.types import Floats, Integers, Reals
from pysmooth._data.containers import is_sparse
from pysmooth._data.vectors import read_matrix
from pysmooth._projections.products import multiply
from pysmooth._projections.subspace import check_size, gram_schmidt

# Sparse rows are made dense about this many entries at a time.
_DENSE_ENTRIES = 2**21


class MatrixMap:
    """Multiplies rows by a (dim, k) matrix. `orthogonal` means that its columns are orthogonal and
    have length √(dim/k)."""

    def __init__(self, matrix: Floats, orthogonal: bool) -> None:
        self.matrix, self._orthogonal = matrix, orthogonal
        self.dim, self.k = matrix.shape

    def state(self) -> dict[str, Any]:
        return {"matrix": self.matrix}

    @classmethod
    def from_state(cls, state: dict[str, Any], orthogonal: bool) -> Self:
        if (matrix := read_matrix(state["matrix"], "matrix")).size == 0:
            raise ValueError("the matrix is empty")
        return cls(matrix, orthogonal)

    @cached
    def _single(self) -> Reals:
        return self.matrix.astype(np.float32)

    @cached
    def _pseudoinverse(self) -> Floats:
        from scipy.linalg import solve_triangular

        tall = self.matrix if self.k <= self.dim else self.matrix.T
        basis = gram_schmidt(tall)
        inverse: Floats = solve_triangular(multiply(basis.T, tall), basis.T)
        return inverse if self.k <= self.dim else inverse.T

    def forward(self, rows: Any, run: _core.Run) -> Reals:
        return multiply(rows, self._single if rows.dtype == np.float32 else self.matrix)

    def backward(self, rows: Any, run: _core.Run) -> Reals:
        if self._orthogonal:
            result = multiply(rows * (self.k / self.dim), self.matrix.T)
        else:
            result = multiply(rows, self._pseudoinverse)
        return result.astype(rows.dtype, copy=False)


class HadamardMap:
    """Sign flips and Hadamard transforms, then k of the coordinates: see `hadamard.hpp`."""

    def __init__(self, flips: Any, shuffle: Integers, kept: Integers) -> None:
        self.dim, self.k = len(shuffle), len(kept)
        self._signs = np.where(flips, -1.0, 1.0) / math.sqrt(flips.shape[1])
        self._shuffle, self._kept = shuffle, kept

    @staticmethod
    def _flips_shape(dim: int) -> tuple[int, int]:
        block = 1 << (dim.bit_length() - 1)
        return 2 if block == dim else 4, block

    @classmethod
    def draw(cls, dim: int, k: int, generator: "np.random.Generator") -> Self:
        # Up to four rounds of signs, and the shuffle.
        check_size(dim, 5, f"a Hadamard projection with dim={dim}")
        flips = generator.integers(2, size=cls._flips_shape(dim), dtype=bool)
        kept = np.sort(generator.choice(dim, k, replace=False))
        return cls(flips, generator.permutation(dim), kept)

    def state(self) -> dict[str, Any]:
        return {"flips": self._signs < 0, "shuffle": self._shuffle, "kept": self._kept}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        flips = np.array(state["flips"], dtype=bool, order="C")
        shuffle, kept = (np.array(state[name], dtype=np.int64) for name in ("shuffle", "kept"))
        coordinates = np.arange(len(shuffle))
        if not (
            flips.shape == cls._flips_shape(len(shuffle))
            and np.array_equal(np.sort(shuffle), coordinates)
            and np.array_equal(np.intersect1d(kept, coordinates), kept)
            and len(kept)
        ):
            raise ValueError("flips, shuffle and kept do not describe a Hadamard projection")
        return cls(flips, shuffle, kept)

    def _apply(self, rows: Any, scale: float, transposed: bool, run: _core.Run) -> Reals:
        n = rows.shape[0]
        result = np.empty((n, self.dim if transposed else self.k), dtype=rows.dtype)
        step = max(_DENSE_ENTRIES // rows.shape[1], 1) * run.workers if is_sparse(rows) else n or 1
        for start in range(0, n, step):
            part = slice(start, start + step)
            dense = rows[part].toarray() if is_sparse(rows) else rows[part]
            _core.hadamard(
                dense, result[part], self._signs, self._shuffle, self._kept, scale, transposed, run
            )
        return result

    def forward(self, rows: Any, run: _core.Run) -> Reals:
        return self._apply(rows, math.sqrt(self.dim / self.k), False, run)

    def backward(self, rows: Any, run: _core.Run) -> Reals:
        return self._apply(rows, math.sqrt(self.k / self.dim), True, run)

    def build_matrix(self, run: _core.Run) -> Reals:
        check_size(self.dim + self.k, self.k, "the matrix of this projection")
        return self._apply(np.eye(self.k), math.sqrt(self.dim / self.k), True, run).T
