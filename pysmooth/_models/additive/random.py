"""The option `random`, and the variances that a fit finds for it."""

import math
from typing import Any, NamedTuple

import numpy as np

from pysmooth._base.arguments import describe
from pysmooth._base.types import Data, Floats
from pysmooth._data.rows import Rows
from pysmooth._models.additive.assumptions import Assumptions
from pysmooth._models.additive.terms import NamedTerm, find_named, listed, name_term
from pysmooth._splines.families import FAMILIES
from pysmooth._splines.random import Factor
from pysmooth._splines.solution import Solution
from pysmooth._splines.terms import Random


class RandomOption(NamedTuple):
    # Each is a column, or a column and the one in which it has slopes, as the user named them.
    entries: list[list[Any]]
    # The second of two names in a plain tuple, which could mean a random slope or a second factor.
    doubtful: Any = None

    @classmethod
    def read(cls, random: Data) -> "RandomOption":
        entries = [listed(entry) for entry in listed(random)]
        if len(entries) > 2 * len({str(entry) for entry in entries}):
            raise ValueError("random holds labels, and must name columns; make them a column of x")
        if wrong := [entry for entry in entries if len(entry) not in (1, 2)]:
            raise ValueError(
                'random must hold columns or pairs of them, as in ["site", ("subject", "time")]; '
                f"got {describe(wrong[0])}"
            )
        if isinstance(random, tuple) and list(map(len, entries)) == [1, 1]:
            return cls(entries, entries[1][0])
        return cls(entries)

    def subjects(self, *, with_doubtful: bool) -> tuple[Any, ...]:
        entries = self.entries if with_doubtful or self.doubtful is None else self.entries[:1]
        return tuple(entry[0] for entry in entries)

    def check_doubtful(self, rows: Rows) -> None:
        """Refuse the doubtful column if it holds numbers. `rows` must have been read without
        treating it as a category."""
        if find_named(self.doubtful, rows.layout, "random") not in rows.layout.categories:
            pair = self.subjects(with_doubtful=True)
            raise ValueError(
                f"random={pair} is ambiguous, since the second column holds numbers; write "
                f"{[pair]} for slopes in it, or {list(pair)} for intercepts of both"
            )

    def slopes(self, rows: Rows) -> list[NamedTerm]:
        layout, pairs = rows.layout, []
        for entry in self.entries:
            if len(pair := [find_named(key, layout, "random") for key in entry]) < 2:
                continue
            label, category = layout.label(pair[1]), layout.categories.get(pair[1])
            if layout.columns[pair[1]].period:
                raise ValueError(f"a random slope cannot be combined with period on {label}")
            if category and (category.random or len(category.levels) > 2):
                raise ValueError(
                    f"a random slope needs numbers or two levels, and {label} is a category; for "
                    "nested or crossed intercepts, name each column in random by itself"
                )
            pairs.append(tuple(pair))
        return [name_term(layout, pair, False) for pair in dict.fromkeys(pairs)]


def check_random(rows: Rows, terms: list[NamedTerm], assumptions: Assumptions) -> None:
    """Refuses random effects whose variance these rows cannot determine."""
    layout = rows.layout
    for name, (column, *slope), *_ in filter(lambda term: term.random, terms):
        if rows.clusters is not None or assumptions.noise == "tied":
            other = 'noise="tied"' if rows.clusters is None else "clusters"
            raise ValueError(
                f"random cannot be combined with {other}; make those labels a column of x, and "
                "name it in random too"
            )
        levels = np.count_nonzero(np.bincount(rows.x[:, column].astype(np.int64)))
        if levels < 2:
            raise ValueError(
                f"the random term {name!r} has only one level, so no variance between levels can "
                "be estimated; leave that column out"
            )
        if levels == len(rows.x) and (slope or not FAMILIES[assumptions.family].counts):
            raise ValueError(
                f"each level of the random term {name!r} has one row, so its effects cannot be "
                "told from the noise; leave that column out"
            )
        if slope and np.ptp(rows.x[:, slope[0]]) == 0:
            raise ValueError(
                f"{layout.label(slope[0])} is constant, so it can have no random slope"
            )


def unscaled_covariances(
    solution: Solution, factor: Factor | None
) -> dict[tuple[int, ...], Floats]:
    """The covariance of random effects divided by the dispersion, for each set of terms whose
    effects may be correlated."""
    found: dict[tuple[int, ...], Floats] = {
        (j,): np.array([[math.exp(-smoothing.logs[0])]])
        for j, (term, smoothing) in enumerate(zip(solution.terms, solution.smoothing, strict=True))
        if isinstance(term, Random) and not term.absorbed
    }
    if factor and solution.effects:
        found[tuple(factor.terms)] = solution.effects.root @ solution.effects.root.T
    return dict(sorted(found.items()))


def variances_of_new_levels(solution: Solution, factor: Factor | None, x: Floats) -> Floats:
    """The variance that unseen levels' random effects add to each link, divided by the
    dispersion."""
    variances = np.zeros(len(x))
    for places, covariance in unscaled_covariances(solution, factor).items():
        terms: list[Any] = [solution.terms[j] for j in places]
        design = np.column_stack([term.multipliers(x) * ~term.is_seen(x) for term in terms])
        variances += np.einsum("ia,ab,ib->i", design, covariance, design)
    return variances
