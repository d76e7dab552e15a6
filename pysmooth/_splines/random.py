"""The random effects of the largest factor, which are eliminated level by level.

Each level has k effects b, an intercept and perhaps slopes, with the covariance φLLᵀ, where φ is
the dispersion. A level's rows give it the information T = ZᵀWZ and the sums A = ZᵀWX. Given the
other coefficients, its b has the covariance φRRᵀ, where R = LS and SSᵀ = (I + LᵀTL)⁻¹. Integrating
b out takes (RᵀA)ᵀ(RᵀA) from the cross-products XᵀWX, so time and memory are linear in the levels.
"""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.types import Floats, Integers
from pysmooth._splines.blocks import row_blocks
from pysmooth._splines.serial import Combinations, as_sparse
from pysmooth._splines.terms import Random, Term

# Dense rows are made in blocks of about this many numbers.
_BLOCK = 1 << 18


class Effects(NamedTuple):
    """The random effects as a fit stores them. Only levels that some row has are included."""

    # L, which is (k, k).
    root: Floats
    # By level: the effects, and their covariance given the other coefficients.
    values: Floats
    covariances: Floats

    @property
    def penalty(self) -> float:
        """The penalty that the effects add to the deviance."""
        return float(np.square(self.values @ np.linalg.inv(self.root).T).sum())


class Factor:
    """The absorbed terms, and the rows of each of their levels."""

    def __init__(self, terms: dict[int, Random], x: Floats) -> None:
        """`terms` is keyed by each term's index in the whole model."""
        self.terms, self._x = terms, x
        self._first = next(iter(terms.values()))
        self.column = self._first.column
        self.levels, self.width = int(self._first.seen.sum()), len(terms)
        self._numbers = np.append(self._first.seen.cumsum() - 1, 0)

    @classmethod
    def of(cls, terms: Sequence[Term], x: Floats) -> "Factor | None":
        absorbed = {j: t for j, t in enumerate(terms) if isinstance(t, Random) and t.absorbed}
        return cls(absorbed, x) if absorbed else None

    def numbers(self, x: Floats) -> Integers:
        """Each point's place among the levels. It means nothing for a level that no row has."""
        return np.asarray(self._numbers[x[:, self.column].astype(np.int64)])

    @cached
    def order(self) -> Integers:
        return np.argsort(self.numbers(self._x), kind="stable")

    @cached
    def counts(self) -> Integers:
        return np.bincount(self.numbers(self._x))

    def design(self, x: Floats, j: int | None = None, derivative: int | None = None) -> Floats:
        """Z, or term j's column of it alone, or either's derivative. A new level has zeros."""
        seen = self._first.is_seen(x)
        return np.column_stack(
            [
                t.multipliers(x, derivative) * (seen * (j in (None, k)))
                for k, t in self.terms.items()
            ]
        )

    def values(
        self, effects: Floats, x: Floats, j: int | None = None, derivative: int | None = None
    ) -> Floats:
        values = np.empty(len(x))
        for some in row_blocks(len(x)):
            design = self.design(x[some], j, derivative)
            values[some] = np.einsum("ia,ia->i", design, effects[self.numbers(x[some])])
        return values

    def spreads(self, effects: Effects) -> Floats:
        """The standard deviation of each row's link, given the other coefficients."""
        design, own = self.design(self._x), effects.covariances[self.numbers(self._x)]
        return np.asarray(np.sqrt(np.maximum(np.einsum("ia,iab,ib->i", design, own, design), 0)))

    def by_level(self, ordered: Floats) -> Floats:
        """Sum values within each level. They must already be sorted by `order`."""
        return np.add.reduceat(ordered, self.counts.cumsum() - self.counts)


class Reduced(NamedTuple):
    """A model matrix less what its points' random effects account for: X − ZRRᵀA. It has the
    methods of `_core.ModelMatrix` that variances need."""

    matrix: _core.ModelMatrix
    # ZR as a sparse matrix, with k columns for each level, and RᵀA with as many rows.
    loadings: Any
    sums: Floats
    # Quadratic forms add this multiple of the random effects' own variance.
    dispersion: float = 1.0
    # Maps the columns of `matrix` to those of `sums`. None if they are the same.
    embedding: Floats | None = None

    def _blocks(self, combinations: Combinations, run: _core.Run) -> Iterator[tuple[Floats, Any]]:
        starts, rows, factors = combinations
        loadings = as_sparse(combinations, self.loadings.shape[0]) @ self.loadings
        size = max(_BLOCK // self.sums.shape[1], 1)
        for first in range(0, len(starts) - 1, size):
            dense = self.matrix.dense_rows((starts[first : first + size + 1], rows, factors), run)
            own = loadings[first : first + size]
            dense = dense if self.embedding is None else dense @ self.embedding
            yield dense - own @ self.sums, own

    def _rows(self, factors: Floats) -> Combinations:
        return np.arange(len(factors) + 1), np.arange(len(factors)), factors

    def combined_quadratic_forms(
        self, matrix: Floats, combinations: Combinations, run: _core.Run
    ) -> Floats:
        forms = (
            np.einsum("ij,ij->i", rows @ matrix, rows) + self.dispersion * own.power(2).sum(axis=1)
            for rows, own in self._blocks(combinations, run)
        )
        return np.concatenate([np.empty(0), *forms])

    def quadratic_forms(self, matrix: Floats, run: _core.Run) -> Floats:
        rows = self._rows(np.ones(self.loadings.shape[0]))
        return self.combined_quadratic_forms(matrix, rows, run)

    def combined_cross_products(
        self, response: None, combinations: Combinations, run: _core.Run
    ) -> Floats:
        return np.asarray(sum(rows.T @ rows for rows, _ in self._blocks(combinations, run)))

    def cross_products(self, response: None, weights: Floats, run: _core.Run) -> Floats:
        return self.combined_cross_products(None, self._rows(np.sqrt(weights)), run)


class Absorption:
    """The elimination of the effects from one least-squares problem, at a given L."""

    def __init__(
        self,
        factor: Factor,
        matrix: _core.ModelMatrix,
        weighted: Floats,
        information: Floats,
        root: Floats,
        run: _core.Run,
    ) -> None:
        """`weighted` is WZ in the factor's order, and `information` is each level's T."""
        self._factor, self._matrix, self._weighted, self._run = factor, matrix, weighted, run
        self.root = root
        inner = np.einsum("ab,gac,cd->gbd", root, information, root) + np.eye(len(root))
        self._shrinkage = _inverse_roots(inner)
        self._roots = np.einsum("ab,gbc->gac", root, self._shrinkage)
        # The term that the effects add to minus twice the log marginal likelihood.
        self.log_determinant = -2 * float(np.log(self._shrinkage.diagonal(0, 1, 2)).sum())

    def _combinations(self) -> Combinations:
        """The combinations of rows that give RᵀA, for one effect after another."""
        factor = self._factor

        def of_effect(a: int) -> Floats:
            part: Floats = self._roots[:, a].T.repeat(factor.counts, axis=1)
            part *= self._weighted[:, a]
            return part

        factors = functools.reduce(operator.iadd, map(of_effect, range(factor.width)))
        starts = np.append(0, np.tile(factor.counts, factor.width).cumsum())
        # `np.tile` would copy the order even for one effect.
        rows = factor.order if factor.width == 1 else np.tile(factor.order, factor.width)
        return starts, rows, factors.ravel()

    def explained(self, response: Floats) -> Floats:
        """What the elimination subtracts from the cross-products."""
        return self._matrix.combined_cross_products(response, self._combinations(), self._run)

    def effects(self, response: Floats, coefficients: Floats, dispersion: float) -> Effects:
        """The effects, given the other coefficients."""
        residuals = self._matrix.multiply(coefficients, self._run)
        residuals = np.subtract(response, residuals, out=residuals)[self._factor.order]
        sums = self._factor.by_level(self._weighted * residuals[:, None])
        own = np.einsum("gac,gbc->gab", self._roots, self._roots)
        return Effects(self.root, np.einsum("gab,gb->ga", own, sums), dispersion * own)

    @cached
    def _sums(self) -> Floats:
        return self._matrix.dense_rows(self._combinations(), self._run)

    @property
    def _sums_by_level(self) -> Floats:
        return self._sums.reshape(self._factor.width, self._factor.levels, -1).swapaxes(0, 1)

    def reduce(
        self,
        matrix: _core.ModelMatrix,
        x: Floats,
        j: int | None = None,
        derivative: int | None = None,
    ) -> Reduced:
        """For points with this model matrix. The last arguments are as in `Factor.design`."""
        design = self._factor.design(x, j, derivative)
        numbers, levels, width = self._factor.numbers(x), self._factor.levels, self._factor.width
        entries = np.einsum("ia,iab->ib", design, self._roots[numbers]).ravel()
        columns = (numbers[:, None] + levels * np.arange(width)).ravel()
        starts = width * np.arange(len(x) + 1)
        loadings = sparse.csr_array((entries, columns, starts), shape=(len(x), levels * width))
        return Reduced(matrix, loadings, self._sums)

    def of_prior(self) -> Floats:
        """The part of the scores' covariance, over the dispersion, that the effects cause."""
        parts = np.einsum("gab,gbp->gap", self._shrinkage, self._sums_by_level)
        return np.tensordot(parts, parts, ((0, 1), (0, 1)))

    def degrees_of_freedom(self, inverse: Floats | None = None) -> Floats:
        """The degrees of freedom of each effect. Without the `inverse` of the other coefficients'
        normal equations, they include the few that belong to those coefficients."""
        inner = np.broadcast_to(np.eye(len(self.root)), self._shrinkage.shape)
        if inverse is not None:
            spread = (self._sums @ inverse).reshape(len(self.root), self._factor.levels, -1)
            inner = inner + np.einsum("agp,gbp->gab", spread, self._sums_by_level)
        total = np.einsum("gab,gbc,gdc->ad", self._shrinkage, inner, self._shrinkage)
        left = (self.root @ total @ np.linalg.inv(self.root)).diagonal()
        return np.asarray(self._factor.levels - left)


def _inverse_roots(matrices: Floats) -> Floats:
    """For each small positive definite M, the upper triangular S with SᵀMS = I, by Gram-Schmidt.
    A call of LAPACK for each would take ten times as long."""
    roots = np.zeros_like(matrices)
    for a in range(matrices.shape[1]):
        overlaps = np.einsum("gcb,gc->gb", roots, matrices[:, :, a])
        column = -np.einsum("gcb,gb->gc", roots, overlaps)
        column[:, a] = 1
        # This is at least 1, up to rounding error, since M exceeds the identity.
        squares = np.maximum(matrices[:, a, a] - np.square(overlaps).sum(axis=1), 1)
        roots[:, :, a] = column / np.sqrt(squares)[:, None]
    return roots
