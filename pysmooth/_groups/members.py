"""How each public method and property of a fit carries over to groups."""

import enum
import inspect
from typing import Any

import numpy as np

from pysmooth._data.layout import Layout
from pysmooth._data.tables import Table


class Member(enum.Enum):
    # A method whose first parameter is `at`.
    QUERY = enum.auto()
    # A method whose result has one shape in every group, so that they make a leading axis. A fit's
    # class lists these in `_stacked_by_group`.
    STACKED = enum.auto()
    METHOD = enum.auto()
    # `residuals`, which has an entry for each input row.
    BY_ROW = enum.auto()
    PROPERTY = enum.auto()


def public_members(kind: type) -> list[str]:
    return [name for name in dir(kind) if not name.startswith("_")]


def classify(kind: type, name: str) -> Member:
    """It raises AttributeError if fits of this kind have no such member."""
    member: Any = getattr(kind, name, None)
    if member is None:
        raise AttributeError(f"a {kind.__name__} has no attribute {name!r}")
    if not inspect.isfunction(member):
        return Member.BY_ROW if name == "residuals" else Member.PROPERTY
    if list(inspect.signature(member).parameters)[1:2] == ["at"]:
        return Member.QUERY
    return Member.STACKED if name in getattr(kind, "_stacked_by_group", ()) else Member.METHOD


def no_queries(layout: Layout) -> Table:
    """Asking a fit for these shows the shape of its results, and checks the other arguments."""
    return Table(np.empty((0, layout.width)), layout, None)
