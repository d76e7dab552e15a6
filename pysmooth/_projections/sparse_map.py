"""The sparse projection, whose entries the core draws from a seed whenever it needs them."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_integer
from pysmooth._base.cached import cached
from pysmooth._base.types import Reals
from pysmooth._data.containers import is_sparse
from pysmooth._projections.subspace import check_size

# The matrix is listed about this many entries at a time.
_LISTED_ENTRIES = 2**20


class SparseMap:
    """The k outputs form `blocks` runs, and each input column has one signed entry in each run. See
    `sparse_map.hpp`."""

    def __init__(self, dim: Any, k: Any, blocks: Any, seed: Any) -> None:
        self.dim = check_integer(dim, "dim", low=1, high=2**63 - 1)
        self.k = check_integer(k, "k", low=1, high=2**31 - 1)
        self._blocks = check_integer(blocks, "blocks", low=1, high=self.k)
        self._seed = check_integer(seed, "seed", low=0, high=2**64 - 1)

    @classmethod
    def draw(cls, dim: int, k: int, generator: "np.random.Generator") -> Self:
        # Two one-hot rows then share four coordinates on average, and the tails of their distortion
        # are below a Gaussian map's down to 1e-15. With half as many entries, that holds only down
        # to 1e-8. bench/projection_failures.py measures the outcome.
        blocks = min(math.isqrt(4 * k - 1) + 1, k)
        return cls(dim, k, blocks, int(generator.integers(2**64, dtype=np.uint64)))

    def state(self) -> dict[str, Any]:
        return {"dim": self.dim, "k": self.k, "blocks": self._blocks, "seed": self._seed}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(state["dim"], state["k"], state["blocks"], state["seed"])

    @property
    def _drawn(self) -> tuple[int, int, int]:
        return self._seed, self.k, self._blocks

    def _parts(self) -> Iterator[tuple[slice, Any]]:
        """The matrix, a few rows at a time as CSR arrays."""
        from scipy.sparse import csr_array

        step = _LISTED_ENTRIES // self._blocks + 1
        for first in range(0, self.dim, step):
            count = min(step, self.dim - first)
            values, places = _core.sparse_map_entries(self._drawn, first, count)
            starts = np.arange(count + 1) * self._blocks
            yield slice(first, first + count), csr_array((values, places, starts), (count, self.k))

    def forward(self, rows: Any, run: _core.Run) -> Reals:
        check_size(rows.shape[0], self.k, "the projected rows")
        result = np.empty((rows.shape[0], self.k), rows.dtype)
        if is_sparse(rows):
            starts, columns = (
                np.ascontiguousarray(a, np.int64) for a in (rows.indptr, rows.indices)
            )
            values = np.require(rows.data, requirements=["C", "A"])
            _core.map_sparsely(self._drawn, values, starts, columns, result, run)
        else:
            _core.map_sparsely(self._drawn, np.ascontiguousarray(rows), None, None, result, run)
        return result

    @cached
    def _inverse_gram(self) -> Reals:
        check_size(4 * self.k, self.k, "the inverse of this projection")
        gram = np.zeros((self.k, self.k))
        for _, part in self._parts():
            gram += (part.T @ part).toarray()
        # A small matrix of signs may well have dependent columns.
        return np.linalg.pinv(gram, self.k * 1e-15, hermitian=True)

    def backward(self, rows: Any, run: _core.Run) -> Reals:
        check_size(rows.shape[0], self.dim, "the restored rows")
        wanted = rows.toarray() if is_sparse(rows) else rows
        result = np.zeros((len(wanted), self.dim))
        # The Gram matrix squares the condition number. One step of iterative refinement recovers
        # the lost digits.
        for again in (False, True):
            missed = wanted - self.forward(result, run) if again else wanted
            coefficients = self._inverse_gram @ missed.T
            for columns, part in self._parts():
                result[:, columns] += (part @ coefficients).T
        return result.astype(rows.dtype, copy=False)

    def build_matrix(self, run: _core.Run) -> Reals:
        check_size(self.dim, self.k, "the matrix of this projection")
        matrix = np.zeros((self.dim, self.k))
        for rows, part in self._parts():
            part.toarray(out=matrix[rows])
        return matrix
