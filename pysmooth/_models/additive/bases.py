"""Functions of a term's columns, as the core takes them; see csrc/additive/bases.hpp."""

import itertools
from typing import NamedTuple

import numpy as np

from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._data.scales import standardise
from pysmooth._models.additive.terms import Term


class Basis(NamedTuple):
    """Entry e of row i has values[e, i], and lies in column starts[i] + steps[e] of `width`."""

    values: Floats
    starts: Integers | None
    steps: Integers
    width: int

    @classmethod
    def dense(cls, values: Floats) -> "Basis":
        return cls(values, None, np.arange(len(values)), len(values))

    @classmethod
    def of_ones(cls, rows: int) -> "Basis":
        return cls.dense(np.ones((1, rows)))

    @classmethod
    def of_levels(cls, codes: Floats, levels: int, first: int = -1) -> "Basis":
        """An indicator for each level, of which the `first` stays 0."""
        present = ((codes >= 0) & (codes != first)).astype(np.float64)
        return cls(present[None], np.maximum(codes, 0).astype(np.int64), np.arange(1), levels)

    def times(self, other: "Basis") -> "Basis":
        """Each of these columns times each of the other's. Both must have `starts`."""
        assert self.starts is not None and other.starts is not None
        values = (self.values[:, None] * other.values).reshape(-1, len(self.starts))
        steps = (self.steps[:, None] * other.width + other.steps).ravel()
        starts = self.starts * other.width + other.starts
        return Basis(values, starts, steps, self.width * other.width)


class Parametric:
    """The part of a term that least squares fits: the monomials of its lines up to a degree, and
    the levels of its category against the first that the rows have."""

    def __init__(self, term: Term, x: Floats, degree: int) -> None:
        """`x` has the term's own columns, here and below."""
        columns = term.layout.columns
        self.category = next(iter(term.layout.categories), None)
        self._lines = [j for j, c in enumerate(columns) if j != self.category and not c.period]
        self.scales = [standardise(x[:, j]) for j in self._lines]
        self._monomials = [
            factors
            for order in range(1, (degree if term.smooth else 1) + 1)
            for factors in itertools.combinations_with_replacement(range(len(self._lines)), order)
        ]
        # By level: whether any row has it.
        self.seen: Flags = np.zeros(0, dtype=bool)
        if self.category is not None:
            levels = len(term.layout.categories[self.category].levels)
            self.seen = np.bincount(x[:, self.category].astype(np.int64), minlength=levels) > 0
        self.width = len(self._monomials) + len(self.seen)

    def bases(self, x: Floats) -> list[Basis]:
        found = []
        if self._monomials:
            pairs = zip(self._lines, self.scales, strict=True)
            lines = [x[:, j] / unit - centre / unit for j, (centre, unit) in pairs]
            values = np.empty((len(self._monomials), len(x)))
            for row, (*rest, last) in zip(values, self._monomials, strict=True):
                before = values[self._monomials.index(tuple(rest))] if rest else 1
                np.multiply(lines[last], before, out=row)
            found.append(Basis.dense(values))
        if self.category is not None:
            first = int(self.seen.argmax())
            found.append(Basis.of_levels(x[:, self.category], len(self.seen), first))
        return found

    def unseen(self, x: Floats) -> Flags:
        """Which queries have a level that no row has."""
        if self.category is None:
            return np.zeros(len(x), dtype=bool)
        return np.asarray(~np.append(self.seen, False)[x[:, self.category].astype(np.int64)])
