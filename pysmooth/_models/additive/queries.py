"""Queries that give only some of the columns of x: for one term, a population, or a contrast."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from pysmooth._base.types import Data, Floats
from pysmooth._data.containers import as_frame
from pysmooth._data.frames import as_mapping
from pysmooth._data.layout import Layout
from pysmooth._data.pairing import check_paired
from pysmooth._data.queries import Queries
from pysmooth._data.rows import Rows
from pysmooth._data.tables import Table, read_shaped
from pysmooth._models.additive.terms import NamedTerm

# A term's grid has so many points along one column of numbers, or along each of two.
_CURVE_POINTS, _SURFACE_POINTS = 200, 40


class Given(NamedTuple):
    """The columns of x that some queries have, and the layout to read them in."""

    columns: list[int]
    layout: Layout


def _named_columns(at: Data, names: tuple[str, ...]) -> list[int]:
    first = at[0] if isinstance(at, list) and at else at
    if (frame := as_frame(first, "at")) is not None:
        labels = set(frame.names)
    elif isinstance(title := getattr(first, "name", None), str) and title in names:
        labels = {title}
    else:
        labels = set() if (entries := as_mapping(first)) is None else set(map(str, entries.keys()))
    return [j for j, name in enumerate(names) if name in labels]


def fixed_columns(layout: Layout) -> list[int]:
    return [j for j, column in enumerate(layout.columns) if not getattr(column, "random", False)]


def _refuse_unknown(labels: Collection[Any], name: str, layout: Layout) -> None:
    """Where columns may be left out, a misspelt one would silently count as left out."""
    names = layout.term_names()
    if unknown := [label for label in labels if str(label) not in names]:
        raise ValueError(
            f"{name} names the column {unknown[0]!r}, but x has {list(names)}; correct it, or "
            "leave it out"
        )


def find_given(
    at: Data,
    layout: Layout,
    unnamed: Collection[int],
    optional: Collection[int] = (),
    name: str = "at",
) -> Given:
    """Find which columns the queries give. Queries without names have all the columns, or else the
    `unnamed` ones. Queries with names must have each `unnamed` column that is not `optional`, and
    may have any `optional` one."""
    if named := _named_columns(at, layout.term_names()):
        columns = sorted({*unnamed} - {*optional} | {*named} & {*optional}) or sorted(unnamed)
        layout = layout._replace(names=layout.term_names())
    elif layout.width == 1 or not unnamed or np.shape(at)[-1:] == (layout.width,):
        columns = list(range(layout.width))
    else:
        columns = list(unnamed)
    if isinstance(at, dict) and {*optional} - {*named}:
        _refuse_unknown(at, name, layout)
    return Given(columns, layout.some(columns))


def _filled(rows: Rows, columns: Collection[int], values: Floats) -> Floats:
    """Points with all the columns. Those that were left out have a new level if they are random,
    and otherwise a value that some row has."""
    fixed, blank = fixed_columns(rows.layout), np.full(rows.layout.width, -1.0)
    blank[fixed] = rows.x[0, fixed]
    points = np.tile(blank, (len(values), 1))
    points[:, list(columns)] = values
    return points


def read_given(at: Data, given: Given, rows: Rows, name: str = "at") -> Queries:
    (values, _, missing), single, shape = read_shaped(at, given.layout, name)
    if given.columns != list(range(rows.layout.width)):
        values = _filled(rows, given.columns, values)
    return Queries(Table(values, rows.layout, missing), single, shape)


def grid_over(term: NamedTerm, rows: Rows) -> Floats:
    """Points that cover a term's rows, with every level that they have."""
    axes, count = [], _CURVE_POINTS if term.layout.dim < 2 else _SURFACE_POINTS
    for place, j in enumerate(term.columns):
        values, period = np.unique(rows.x[:, j]), rows.layout.columns[j].period
        if period:
            values = np.arange(count) * period / count
        elif place not in term.layout.categories and len(values) > 2:
            values = np.linspace(values[0], values[-1], 2 if term.random else count)
        axes.append(values)
    # The levels change slowest, so that each one's curve is in one piece.
    order = sorted(range(len(axes)), key=lambda place: place not in term.layout.categories)
    mesh = np.meshgrid(*(axes[place] for place in order), indexing="ij")
    points = np.column_stack([one.ravel() for one in mesh])
    return _filled(rows, [term.columns[place] for place in order], points)


def _given_for_contrast(at: Data, name: str, layout: Layout, unnamed: Collection[int]) -> Given:
    given = find_given(at, layout, unnamed, range(layout.width), name)
    if (frame := as_frame(at, name)) and {*fixed_columns(layout)} - {*given.columns}:
        _refuse_unknown(frame.names, name, layout)
    return given


def read_contrast(at: Data, reference: Data, rows: Rows, terms: list[NamedTerm]) -> Queries:
    """Read the queries, and append each one's reference point as further columns."""
    if at is None or reference is None:
        raise TypeError("contrast needs both at and reference: the points to compare")
    layout, fixed = rows.layout, set(fixed_columns(rows.layout))
    first = _given_for_contrast(at, "at", layout, sorted(fixed))
    second = _given_for_contrast(reference, "reference", layout, first.columns)
    if lopsided := fixed & ({*first.columns} ^ {*second.columns}):
        has, lacks = ("at", "reference")[:: 1 if min(lopsided) in first.columns else -1]
        raise ValueError(
            f"{has} has {layout.label(min(lopsided))}, and {lacks} lacks it; give it in both, or "
            "in neither if it is the same"
        )
    queries, others = read_given(at, first, rows), read_given(reference, second, rows, "reference")
    points, bases = queries.table.values, others.table.values
    if len(bases) not in (1, len(points)):
        raise ValueError(
            f"at has {len(points)} queries but reference has {len(bases)}; give one point, or one "
            "for each"
        )
    if len(bases) > 1:
        check_paired(at=at, reference=reference)
    both = np.hstack(np.broadcast_arrays(points, bases))
    missing = np.isnan(both).any(axis=1)
    differs = (points != bases)[~missing].any(axis=0)
    for term in terms:
        if (left_out := fixed & {*term.columns} - {*first.columns}) and differs[
            list(term.columns)
        ].any():
            raise ValueError(
                f"the contrast depends on {layout.label(min(left_out))} through the term "
                f"{term.name!r}; give that column in both at and reference"
            )
    return queries._replace(table=Table(both, layout, missing if missing.any() else None))
