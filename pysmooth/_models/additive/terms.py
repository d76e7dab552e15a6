"""Which columns make which term, and each smooth term's bandwidth as it was given."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pysmooth._base.arguments import check_choice, describe
from pysmooth._base.types import Data, Floats
from pysmooth._data.description import find_column
from pysmooth._data.frames import as_mapping
from pysmooth._data.layout import Layout
from pysmooth._data.lengths import read_partly
from pysmooth._data.rows import Rows

# Every term keeps a few numbers for each row, and the linear ones are solved as one dense system.
MOST_TERMS = 1000


class Term(NamedTuple):
    name: str
    columns: tuple[int, ...]
    smooth: bool
    # Of its own columns.
    layout: Layout

    def take(self, x: Floats) -> Floats:
        return x.take(self.columns, axis=1)


def make_term(layout: Layout, columns: Sequence[int], smooth: bool) -> Term:
    names = layout.term_names()
    own = layout._replace(flat=False, names=names).some(columns)
    return Term(":".join(names[j] for j in columns), tuple(columns), smooth, own)


def _listed(value: Data) -> list[Any]:
    if value is None:
        return []
    return [value] if isinstance(value, str) or not np.iterable(value) else list(value)


def _find(key: Any, layout: Layout, option: str) -> int:
    return find_column(key, layout.term_names(), layout.width, option)


def _read_pairs(interactions: Data, layout: Layout) -> list[list[int]]:
    given = _listed(interactions)
    if len(given) == 2 and all(isinstance(key, str) or not np.iterable(key) for key in given):
        given = [given]
    pairs, seen = [], set()
    for pair in given:
        if len(keys := _listed(pair)) != 2:
            raise ValueError(
                f'interactions must hold pairs of columns, as in [("a", "b")]; got {describe(pair)}'
            )
        pairs.append([_find(key, layout, "interactions") for key in keys])
        for j in pairs[-1]:
            if j in seen:
                raise ValueError(
                    f"{layout.label(j)} is in interactions twice; it may be in one pair"
                )
            seen.add(j)
        if set(pairs[-1]) <= layout.categories.keys():
            raise ValueError(
                f"interactions cannot be combined with categorical on both of {describe(pair)}, as "
                "there is nothing to smooth; join their labels into one column"
            )
    return pairs


def _has_two_values(values: Floats) -> bool:
    """Or one. The first few rows settle it for most columns."""
    return len(set(values[:16].tolist())) <= 2 and bool(
        ((values == values.min()) | (values == values.max())).all()
    )


def read_terms(dataset: Rows, linear: Data, interactions: Data) -> list[Term]:
    """In the order of their first columns."""
    layout = dataset.layout
    if layout.width > MOST_TERMS:
        raise ValueError(
            f"x has {layout.width:,} columns, and an additive model takes {MOST_TERMS:,}"
        )
    lines = {_find(key, layout, "linear") for key in _listed(linear)}
    pairs = _read_pairs(interactions, layout)
    paired = {j for pair in pairs for j in pair}
    for j in lines:
        if j in paired or layout.columns[j].period:
            other = "interactions" if j in paired else "period"
            raise ValueError(f"linear cannot be combined with {other} on {layout.label(j)}")
    terms = [make_term(layout, pair, True) for pair in pairs]
    for j in set(range(layout.width)) - paired:
        plain = j in lines or j in layout.categories
        plain = plain or (not layout.columns[j].period and _has_two_values(dataset.x[:, j]))
        terms.append(make_term(layout, [j], not plain))
    if len(names := {term.name for term in terms}) < len(terms):
        raise ValueError(f"two terms have one name among {sorted(names)}; rename a column of x")
    return sorted(terms, key=lambda term: min(term.columns))


def find_term(key: Any, terms: Sequence[Term], layout: Layout, option: str) -> int:
    """By its name, its pair of columns, or one of its columns."""
    names = [term.name for term in terms]
    if isinstance(key, str) and key in names:
        return names.index(key)
    columns = {_find(one, layout, option) for one in _listed(key)}
    for place, term in enumerate(terms):
        if columns and columns <= set(term.columns):
            return place
    raise ValueError(f"{option} names {describe(key)}, but the terms are {names}")


def _by_term(bandwidth: Data, terms: list[Term], layout: Layout) -> list[Any]:
    """What is given for each term: one entry for all its columns, or one for each."""
    if (entries := as_mapping(bandwidth)) is None:
        if not isinstance(bandwidth, list | tuple) and np.ndim(bandwidth) == 0:
            if not (isinstance(bandwidth, str) or any(term.smooth for term in terms)):
                raise ValueError("bandwidth needs a smooth term, and every column is linear")
            return [bandwidth if term.smooth else "auto" for term in terms]
        if len(bandwidth) != layout.width or any(map(np.ndim, bandwidth)):
            raise ValueError(
                "bandwidth must be one length, a dict by term, or have an entry for each of the "
                f"{layout.width} columns of x; got {describe(bandwidth)}"
            )
        entries = dict(enumerate(bandwidth))
    given: list[Any] = [["auto"] * len(term.columns) for term in terms]
    named: set[int] = set()
    for key, value in dict(entries).items():
        place = find_term(key, terms, layout, "bandwidth")
        own = terms[place].columns
        columns = (
            own
            if key == terms[place].name
            else [_find(k, layout, "bandwidth") for k in _listed(key)]
        )
        if named.intersection(columns):
            raise ValueError(f"bandwidth names a column of {terms[place].name!r} twice")
        named.update(columns)
        values = _listed(value) if len(_listed(value)) > 1 else _listed(value) * len(columns)
        if len(values) != len(columns):
            raise ValueError(
                f"the bandwidth of {key!r} must be one length, or one for each column; "
                f"got {describe(value)}"
            )
        for j, entry in zip(columns, values, strict=True):
            given[place][own.index(j)] = entry
    return given


def read_bandwidths(bandwidth: Data, terms: list[Term], layout: Layout) -> list[Floats | None]:
    """A smooth term's lengths, with NaN for those to be searched; None for the other terms."""
    if isinstance(bandwidth, str):
        check_choice(bandwidth, "bandwidth", ("auto",))
    found: list[Floats | None] = []
    for term, given in zip(terms, _by_term(bandwidth, terms, layout), strict=True):
        if isinstance(given, str):
            given = [given] * len(term.columns)
        if not term.smooth:
            if not all(entry in ("auto", math.inf) for entry in _listed(given)):
                raise ValueError(
                    f"bandwidth cannot be combined with linear on {term.name!r}, which is named "
                    'there, a category, or two-valued; leave it out, or give it "auto"'
                )
            found.append(None)
            continue
        found.append(lengths := read_partly(given, term.layout, f"the bandwidth of {term.name!r}"))
        if lengths.ndim != 1:
            raise ValueError(f"{term.name!r} takes one bandwidth per column, not a matrix")
    return found
