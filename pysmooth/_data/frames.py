"""Matches labelled input to the columns of x by name: frames, dicts, series and lists of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pysmooth._base.types import Data
from pysmooth._data.containers import PLAIN, NamedColumns, as_frame, is_instance, text_labels
from pysmooth._data.layout import Layout
from pysmooth._data.pairing import rows_of
from pysmooth._data.values import as_array

_UNLABELLED = frozenset({list, tuple, np.ndarray, float, int, np.float64})


def _pick(labels: Sequence[Any], wanted: tuple[str, ...], name: str) -> list[Any]:
    """The label that stands for each wanted column."""
    by_name = {str(label): label for label in labels}
    if len(by_name) < len(labels):
        raise ValueError(f"{name} has repeated column names: {labels}; make them distinct")
    if absent := [label for label in wanted if label not in by_name]:
        raise ValueError(f"{name} lacks the columns {absent} of x; it has {list(by_name)}")
    return [by_name[label] for label in wanted]


def frame_columns(frame: NamedColumns, name: str, wanted: tuple[str, ...]) -> list[Data]:
    return [frame.column(label) for label in _pick(frame.labels, wanted, name)]


def as_mapping(value: Data) -> Any:
    """The value as an object with `keys`, or None if its entries have no labels."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if hasattr(type(value), "keys"):
        return value
    if not isinstance(value, PLAIN) and is_instance(value, "xarray", "DataArray"):
        return value.to_series() if value.ndim == 1 and text_labels(value, 0) else None
    return None


def _in_order(value: Data, names: tuple[str, ...], flat: bool, name: str) -> Data:
    if (entries := as_mapping(value)) is None or (flat and len(entries) != 1):
        return value
    labels = list(entries.keys())
    if isinstance(value, tuple) and not set(names) <= set(labels):
        # A named tuple's fields must be identifiers, so they cannot always equal the column names.
        # It is read by position if every field that does match a name is in that column's position.
        if all(label not in names or names.index(label) == j for j, label in enumerate(labels)):
            return value
    elif set(map(str, labels)) != set(names):
        # The labels of a series may be those of its rows.
        named = not flat and labels and all(isinstance(label, str) for label in labels)
        if not named or (len(names) == 1 and names[0] not in labels):
            return value
    return [entries[label] for label in _pick(labels, names, name)]


def in_column_order(value: Data, like: Layout, name: str) -> Data:
    """A dict or series labelled by the columns of `like`, as a list; anything else unchanged."""
    return value if like.names is None else _in_order(value, like.names, like.flat, name)


def align_rows(
    value: Data, names: tuple[str, ...] | None, name: str
) -> tuple[Data, tuple[str, ...] | None]:
    """Put the entries of each labelled row in the order of `names`, or else of the first row. Also
    return the names, if they are text. Input without labelled rows is returned unchanged."""
    if not isinstance(value, list | tuple) or not value or isinstance(value[0], float | int):
        return value, None
    if _UNLABELLED.issuperset(map(type, value)):
        return value, None
    labelled = [entries for entries in map(as_mapping, value) if entries is not None]
    if not labelled:
        return value, None
    first = list(labelled[0].keys())
    if names is None:
        names = tuple(map(str, first))
        if len(set(names)) < len(names):
            return value, None
        if any(len(entries) != len(names) for entries in labelled):
            raise ValueError(f"{name} must be rectangular, with rows of one length")
    rows = [_in_order(row, names, False, f"row {i} of {name}") for i, row in enumerate(value)]
    return rows, names if all(isinstance(label, str) for label in first) else None


def in_matrix_order(value: Data, like: Layout, name: str) -> Data:
    """Like `in_column_order`, but also reorders the rows of a labelled matrix. Rows are matched by
    the index if that names the columns of `like`, and otherwise follow the matrix's own columns."""
    frame, own = as_frame(value, name), rows_of(value)
    rows = [] if own is None or own.labels is None else list(own.labels)
    if isinstance(value, dict) and all(np.ndim(v) for v in value.values()):
        frame = NamedColumns(list(value), value.__getitem__)
    elif frame is None:
        aligned, names = align_rows(value, None, name)
        if names is None:
            return in_column_order(aligned, like, name)
        rows, value = [getattr(row, "name", None) for row in value], as_array(aligned, name)
        frame = NamedColumns.of_matrix(names, value)
    labels = list(frame.labels)
    if like.names is None or set(frame.names) != set(like.names):
        if like.names and not like.flat and all(isinstance(label, str) for label in labels):
            raise ValueError(f"{name} has the columns {labels}, but x has {list(like.names)}")
        return value
    columns = [list(as_array(column, name)) for column in frame_columns(frame, name, like.names)]
    rows = rows if set(map(str, rows)) == set(like.names) else labels
    if {len(column) for column in columns} != {len(rows)}:
        return value
    return [
        [column[rows.index(row)] for column in columns] for row in _pick(rows, like.names, name)
    ]
