"""Data frames and other labelled input, whose columns are matched by name."""

import datetime
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.types import Data
from pysmooth._data.layout import Layout
from pysmooth._data.values import as_array, is_missing

# Entries that tell whether a column has a time zone.
_LOOKED_AT = 32


def column_labels(value: Data) -> list[Any] | None:
    """The keys of a data frame's columns; None for anything else."""
    if hasattr(value, "collect") and not hasattr(value, "__len__"):
        raise TypeError(f"a {type(value).__name__} holds no data yet; call its collect() first")
    labels = getattr(value, "column_names", None) or getattr(value, "columns", None)
    return None if labels is None else list(labels)


def column_names(value: Data) -> tuple[str, ...] | None:
    labels = column_labels(value)
    return None if labels is None else tuple(map(str, labels))


def is_zoned(value: Data) -> bool | None:
    """Whether the dates in a frame, column or single value have a time zone; see `Layout`."""
    if isinstance(value, datetime.date):
        return None if is_missing(value) else getattr(value, "tzinfo", None) is not None
    if (labels := column_labels(value)) is not None:
        parts = [value[label] for label in labels]
    elif isinstance(value, dict):
        parts = list(value.values())
    elif isinstance(value, np.ndarray):
        parts = list(value.flat[:_LOOKED_AT]) if value.dtype.kind == "O" else []
    elif isinstance(value, list | tuple) or hasattr(value, "to_list"):
        parts = list(itertools.islice(value, _LOOKED_AT))
    else:
        parts = []
    return max((zoned for zoned in map(is_zoned, parts) if zoned is not None), default=None)


def _pick(labels: list[Any], wanted: tuple[str, ...], name: str) -> list[Any]:
    """The label that stands for each wanted column."""
    by_name = {str(label): label for label in labels}
    if len(by_name) < len(labels):
        raise ValueError(f"{name} has repeated column names: {labels}; make them distinct")
    if absent := [label for label in wanted if label not in by_name]:
        raise ValueError(f"{name} lacks the columns {absent} of x; it has {list(by_name)}")
    return [by_name[label] for label in wanted]


def frame_columns(frame: Data, name: str, wanted: tuple[str, ...]) -> list[NDArray[Any]]:
    labels = _pick(column_labels(frame) or [], wanted, name)
    return [as_array(frame[label], name) for label in labels]


def in_column_order(value: Data, like: Layout, name: str) -> Data:
    """A dict or series labelled by the columns of `like`, as a list; anything else unchanged."""
    if like.names is None or not hasattr(value, "keys"):
        return value
    labels = list(value.keys())
    if set(map(str, labels)) != set(like.names):
        # The labels of a series may be those of its rows.
        named = not like.flat and labels and all(isinstance(label, str) for label in labels)
        if not named or (like.width == 1 and like.names[0] not in labels):
            return value
    return [value[label] for label in _pick(labels, like.names, name)]


def in_point_order(value: Data, like: Layout) -> Data:
    """Queries with labelled columns, in the order of `like`, for callers that drop the labels."""
    if like.names is not None and column_labels(value) is not None:
        return value[_pick(column_labels(value) or [], like.names, "at")]
    ordered = in_column_order(value, like, "at")
    if ordered is value or np.ndim(ordered[0]) == 0:
        return ordered
    return np.array([list(column) for column in ordered], dtype=object).T


def in_matrix_order(value: Data, like: Layout, name: str) -> Data:
    """As `in_column_order`; a labelled matrix has its rows reordered too, by its index if that
    names the columns of `like`, and otherwise as its own columns are."""
    labels = column_labels(value)
    if labels is None and isinstance(value, dict) and all(np.ndim(v) for v in value.values()):
        labels = list(value)
    if labels is None:
        return in_column_order(value, like, name)
    if like.names is None or set(map(str, labels)) != set(like.names):
        if like.names and not like.flat and all(isinstance(label, str) for label in labels):
            raise ValueError(f"{name} has the columns {labels}, but x has {list(like.names)}")
        return value
    columns = [list(as_array(value[label], name)) for label in _pick(labels, like.names, name)]
    rows = list(getattr(value, "index", ()))
    rows = rows if set(map(str, rows)) == set(like.names) else labels
    if {len(column) for column in columns} != {len(rows)}:
        return value
    return [
        [column[rows.index(row)] for column in columns] for row in _pick(rows, like.names, name)
    ]
