"""Which columns make which term, and what the user has fixed of each term's smoothing."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pysmooth._base.arguments import check_choice, check_integer, check_positive, describe
from pysmooth._base.types import Data, Floats
from pysmooth._data.description import find_column
from pysmooth._data.frames import as_mapping
from pysmooth._data.layout import Layout
from pysmooth._data.lengths import read_partly
from pysmooth._data.rows import Rows
from pysmooth._splines.fitting import MOST_COEFFICIENTS, count_coefficients, first_intervals
from pysmooth._splines.search import Request
from pysmooth._windows.window import MOST_DEGREE

Value = TypeVar("Value")

MOST_TERMS = 1000
_SIGNS = {"increasing": 1, "decreasing": -1}


class NamedTerm(NamedTuple):
    name: str
    columns: tuple[int, ...]
    smooth: bool
    # The layout of the term's own columns.
    layout: Layout
    # As in a `Request`.
    monotone: int = 0

    @property
    def random(self) -> bool:
        return getattr(self.layout.columns[0], "random", False)


def name_term(layout: Layout, columns: Sequence[int], smooth: bool, monotone: int = 0) -> NamedTerm:
    names = layout.term_names()
    own = layout._replace(flat=False, names=names).some(columns)
    return NamedTerm(":".join(names[j] for j in columns), tuple(columns), smooth, own, monotone)


def listed(value: Data) -> list[Any]:
    if value is None:
        return []
    return [value] if isinstance(value, str) or not np.iterable(value) else list(value)


def find_named(key: Any, layout: Layout, option: str) -> int:
    return find_column(key, layout.term_names(), layout.width, option)


def _read_pairs(interactions: Data, layout: Layout) -> list[list[int]]:
    given = listed(interactions)
    if len(given) == 2 and all(isinstance(key, str) or not np.iterable(key) for key in given):
        given = [given]
    pairs: list[list[int]] = []
    for pair in given:
        if len(keys := listed(pair)) != 2:
            raise ValueError(
                f'interactions must hold pairs of columns, as in [("a", "b")]; got {describe(pair)}'
            )
        pairs.append([find_named(key, layout, "interactions") for key in keys])
        if pairs[-1][0] == pairs[-1][1] or set(pairs[-1]) in map(set, pairs[:-1]):
            raise ValueError(f"interactions has a column or a pair twice, in {describe(pair)}")
        if set(pairs[-1]) <= layout.categories.keys():
            raise ValueError(
                f"interactions cannot be combined with categorical on both of {describe(pair)}, as "
                "there is nothing to smooth; join their labels into one column"
            )
    return pairs


def _has_two_values(values: Floats) -> bool:
    """Whether there are at most two distinct values. The first few rows settle it for most
    columns."""
    return len(set(values[:16].tolist())) <= 2 and bool(
        ((values == values.min()) | (values == values.max())).all()
    )


def read_terms(
    rows: Rows, linear: Data, interactions: Data, slopes: Sequence[NamedTerm] = ()
) -> list[NamedTerm]:
    """The terms, in the order of their first columns. `slopes` are the random slopes."""
    layout = rows.layout
    if layout.width > MOST_TERMS:
        raise ValueError(
            f"x has {layout.width:,} columns, and an additive model takes {MOST_TERMS:,}"
        )
    lines = {find_named(key, layout, "linear") for key in listed(linear)}
    pairs = _read_pairs(interactions, layout)
    paired = {j for pair in pairs for j in pair}
    for j in lines:
        if j in paired or layout.columns[j].period:
            other = "interactions" if j in paired else "period"
            raise ValueError(f"linear cannot be combined with {other} on {layout.label(j)}")
    for j, column in layout.categories.items():
        if column.random and j in paired | lines:
            other = "interactions" if j in paired else "linear"
            raise ValueError(f"random cannot be combined with {other} on {layout.label(j)}")
    terms = [name_term(layout, pair, True) for pair in pairs]
    for j in set(range(layout.width)) - paired:
        plain = j in lines or j in layout.categories
        plain = plain or (not layout.columns[j].period and _has_two_values(rows.x[:, j]))
        terms.append(name_term(layout, [j], not plain))
    terms += slopes
    if len(names := {term.name for term in terms}) < len(terms):
        raise ValueError(f"two terms have one name among {sorted(names)}; rename a column of x")
    return sorted(terms, key=lambda term: term.columns[0] if term.random else min(term.columns))


def _matching(key: Any, terms: Sequence[NamedTerm], layout: Layout, option: str) -> list[int]:
    """The term of this name, or those that have this column or pair of columns. A random slope
    matches only if both of its columns are named."""
    names = [term.name for term in terms]
    if isinstance(key, str) and key in names:
        return [names.index(key)]
    columns = {find_named(one, layout, option) for one in listed(key)}
    fewest = [len(term.columns) if term.random else 1 for term in terms]
    if found := [
        j
        for j, term in enumerate(terms)
        if len(columns) >= fewest[j] and columns <= set(term.columns)
    ]:
        return found
    raise ValueError(f"{option} names {describe(key)}, but the terms are {names}")


def find_term(key: Any, terms: Sequence[NamedTerm], layout: Layout) -> int:
    if len(found := _matching(key, terms, layout, "term")) > 1:
        names = [terms[j].name for j in found]
        raise ValueError(f"term names {describe(key)}, which is in each of {names}; name one")
    return found[0]


def _by_term(bandwidth: Data, terms: list[NamedTerm], layout: Layout) -> list[Any]:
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
    named: set[tuple[int, int]] = set()
    for key, value in dict(entries).items():
        for place in _matching(key, terms, layout, "bandwidth"):
            name, own, *_ = terms[place]
            columns = (
                own if key == name else [find_named(k, layout, "bandwidth") for k in listed(key)]
            )
            if not named.isdisjoint(pairs := [(place, j) for j in columns]):
                raise ValueError(f"bandwidth names a column of {name!r} twice")
            named.update(pairs)
            values = listed(value) if len(listed(value)) > 1 else listed(value) * len(columns)
            if len(values) != len(columns):
                raise ValueError(
                    f"the bandwidth of {key!r} must be one length, or one for each column; "
                    f"got {describe(value)}"
                )
            for j, entry in zip(columns, values, strict=True):
                given[place][own.index(j)] = entry
    return given


def _read_bandwidths(
    bandwidth: Data, terms: list[NamedTerm], layout: Layout
) -> list[Floats | None]:
    """A smooth term's lengths, with NaN for those to be searched; None for the other terms."""
    if isinstance(bandwidth, str):
        check_choice(bandwidth, "bandwidth", ("auto",))
    found: list[Floats | None] = []
    for term, given in zip(terms, _by_term(bandwidth, terms, layout), strict=True):
        if isinstance(given, str):
            given = [given] * len(term.columns)
        if not term.smooth:
            if not all(entry in ("auto", math.inf) for entry in listed(given)):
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


def _read_degree(value: Any, name: str) -> int | None:
    if isinstance(value, str):
        check_choice(value, name, ("auto",))
        return None
    return check_integer(value, name, low=0, high=MOST_DEGREE)


def _read_df(value: Any, name: str) -> float | None:
    return None if value is None else check_positive(value, name)


def _for_smooth_terms(
    value: Data,
    option: str,
    read: Callable[[Any, str], Value | None],
    terms: list[NamedTerm],
    layout: Layout,
) -> dict[int, Value | None]:
    """One value for all the smooth terms, or a dict by term."""
    if (entries := as_mapping(value)) is None:
        common = read(value, option)
        return {j: common for j, term in enumerate(terms) if term.smooth}
    found: dict[int, Value | None] = {}
    for key, entry in dict(entries).items():
        for j in _matching(key, terms, layout, option):
            if j in found:
                raise ValueError(f"{option} names {terms[j].name!r} twice")
            if not terms[j].smooth:
                raise ValueError(
                    f"{option} cannot be combined with linear on {terms[j].name!r}, which is named "
                    "there, a category, or two-valued; leave it out"
                )
            found[j] = read(entry, f"the {option} of {terms[j].name!r}")
    return found


def _read_sign(value: Any, name: str) -> int:
    return 0 if value is None else _SIGNS[check_choice(value, name, _SIGNS)]


def _read_monotone(monotone: Data, terms: list[NamedTerm], layout: Layout) -> list[int]:
    """A sign for each term, from a dict by column, or from one word if x has one column of
    numbers."""
    signs, numbers = [0] * len(terms), set(range(layout.width)) - layout.categories.keys()
    if (entries := as_mapping(monotone)) is not None:
        given = {find_named(key, layout, "monotone"): word for key, word in dict(entries).items()}
    elif _read_sign(monotone, "monotone") and len(numbers) > 1 and len(terms) > 1:
        example = {layout.term_names()[min(numbers)]: monotone}
        raise ValueError(f"monotone must name its columns, as in {example}; x has several")
    else:
        given = dict.fromkeys(numbers or [0], monotone)
    for column, word in given.items():
        label = layout.label(column)
        if not (sign := _read_sign(word, f"monotone for {label}")):
            continue
        if column not in numbers:
            raise ValueError(
                f"monotone cannot be combined with categorical on {label}: a category has no "
                "direction. Give its levels numbers"
            )
        if layout.columns[column].period:
            raise ValueError(
                f"monotone cannot be combined with period on {label}: a cycle returns to its start"
            )
        for j, term in enumerate(terms):
            if column in term.columns and (term.random or term.layout.dim > 1):
                other = "a random slope" if term.random else "a surface in two columns"
                raise ValueError(f"monotone cannot be combined with {other}, as in {term.name!r}")
            signs[j] = sign if column in term.columns else signs[j]
    return signs


def _largest_factor(terms: list[NamedTerm]) -> int | None:
    """The random column that has the most effects."""
    counts: Counter[int] = Counter()
    for term in filter(lambda term: term.random, terms):
        counts[term.columns[0]] += len(term.layout.categories[0].levels)
    return counts.most_common(1)[0][0] if counts else None


def read_requests(
    rows: Rows,
    terms: list[NamedTerm],
    bandwidth: Data = "auto",
    degree: Data = "auto",
    df: Data = None,
    monotone: Data = None,
) -> list[Request]:
    layout, requests = rows.layout, []
    degrees = _for_smooth_terms(degree, "degree", _read_degree, terms, layout)
    dfs = _for_smooth_terms(df, "df", _read_df, terms, layout)
    if df is not None and not any(term.smooth for term in terms):
        raise ValueError("df needs a smooth term, and every column is linear")
    signs, absorbed = _read_monotone(monotone, terms, layout), _largest_factor(terms)
    for j, lengths in enumerate(_read_bandwidths(bandwidth, terms, layout)):
        name, columns, _, own, _ = term = terms[j]
        if (
            dfs.get(j)
            and lengths is not None
            and not np.isnan(np.delete(lengths, list(own.categories))).all()
        ):
            raise ValueError(f"df cannot be combined with bandwidth on {name!r}; give one of them")
        request = Request(
            columns, lengths, degrees.get(j), dfs.get(j), name=name, monotone=signs[j]
        )
        requests.append(request._replace(random=term.random, absorbed=columns[0] == absorbed))
    _check_size(requests, rows)
    return requests


def read_one_term(
    rows: Rows, bandwidth: Data, degree: Data, df: Data, monotone: Data
) -> list[Request]:
    """For `smoothing_spline`, whose term has all the columns."""
    if (layout := rows.layout).width > 2 or layout.dim == 0:
        raise ValueError(
            "smoothing_spline takes a number, two numbers, or a number and a category, but x has "
            f"{layout.dim:,} columns of numbers and {len(layout.categories):,} of categories; use "
            "additive_model"
        )
    terms = [name_term(layout, (0, 1), True)] if layout.width == 2 else read_terms(rows, (), ())
    (request,) = read_requests(rows, terms, bandwidth, degree, df, monotone)
    return [request._replace(df_has_intercept=True)]


def _check_size(requests: list[Request], rows: Rows) -> None:
    columns = rows.layout.columns
    counts = count_coefficients(requests, columns, first_intervals(requests, columns, len(rows.x)))
    if sum(counts) > MOST_COEFFICIENTS:
        raise ValueError(
            f"the {len(counts):,} terms have {sum(counts):,} coefficients, {max(counts):,} of "
            f"them in {requests[np.argmax(counts)].name!r}, and the limit is "
            f"{MOST_COEFFICIENTS:,}; use fewer smooth terms, merge rare levels, or pass such "
            "labels as clusters. One random column may have any number of levels"
        )
