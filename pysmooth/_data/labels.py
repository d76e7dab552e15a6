"""Encodes labels from any container as their sorted distinct values and an index for each row."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.arguments import describe
from pysmooth._base.types import Data, Integers
from pysmooth._data.containers import as_frame, as_series, to_numpy
from pysmooth._data.values import is_missing
from pysmooth._data.zones import is_zoned

_UNSORTABLE = "must be values that sort together, such as all strings or all numbers"


def _as_column(labels: Data, name: str) -> NDArray[Any]:
    """The labels as a one-dimensional array, which may be masked."""
    if isinstance(labels, list | tuple):
        # NumPy alone would turn a NaN or a number among strings into text.
        if labels and isinstance(labels[0], tuple):
            return np.fromiter(labels, dtype=object)
        column = np.array([None if item is np.ma.masked else item for item in labels], dtype=object)
    else:
        column = to_numpy(labels, name)
        zoned = column.dtype.kind == "M" and is_zoned(labels)
        if zoned and (series := as_series(labels, name)) is not None:
            # The classes keep their time zone.
            column = np.array(series.to_list(), dtype=object)
    if column.ndim == 0:
        raise TypeError(f"{name} must be an array, list or series; got {describe(labels)}")
    if column.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must have shape (n,), one for each row; got {column.shape}")
    return column.reshape(-1)


def _narrowed(classes: list[Any]) -> NDArray[Any]:
    """In a NumPy dtype if one holds them exactly, and otherwise as objects."""
    if all(type(c) in (str, bytes, bool, int, float) or isinstance(c, np.generic) for c in classes):
        plain = np.array(classes)
        if list(plain) == classes:
            return plain
    return np.fromiter(classes, dtype=object)


def _encode_objects(column: NDArray[Any], name: str) -> tuple[NDArray[Any], Integers]:
    # Hashing is far quicker than sorting every row by Python's comparisons.
    items = column.tolist()
    try:
        code_of = dict.fromkeys(items, -1)
        classes = sorted(item for item in code_of if not is_missing(item))
    except TypeError as error:
        raise TypeError(f"{name} {_UNSORTABLE}; {error}") from None
    code_of.update(zip(classes, range(len(classes)), strict=True))
    return _narrowed(classes), np.fromiter(map(code_of.__getitem__, items), np.int64, len(items))


def _encode_values(column: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    if column.dtype.kind == "i" and len(column):
        low, high = int(column.min()), int(column.max())
        if high - low <= len(column):
            # Counting is several times as quick as sorting.
            offsets = column.astype(np.int64) - low
            seen = np.bincount(offsets) > 0
            return (np.flatnonzero(seen) + low).astype(column.dtype), (seen.cumsum() - 1)[offsets]
    return np.unique(column, return_inverse=True)


def encode_labels(labels: Data, name: str = "labels") -> tuple[NDArray[Any], Integers]:
    """The sorted distinct labels, and each row's place among them: -1 where it is missing."""
    if (frame := as_frame(labels, name)) is not None:
        if len(frame.labels) != 1:
            raise ValueError(
                f"{name} must have shape (n,), one for each row; got the columns {frame.labels}"
            )
        labels = frame.column(frame.labels[0])
    masked = _as_column(labels, name)
    if type(masked) is np.ndarray and masked.dtype.kind == "i":
        return _encode_values(masked)
    column, present = np.asarray(masked), ~np.ma.getmaskarray(masked)
    if column.dtype.kind in "fmM":
        present &= column == column
    codes = np.full(len(column), -1)
    if column.dtype.kind in "OT":
        classes, codes[present] = _encode_objects(column[present], name)
    else:
        classes, codes[present] = _encode_values(column[present])
    if classes.dtype.kind == "c":
        raise TypeError(f"{name} {_UNSORTABLE}; got complex numbers")
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError(f"{name} holds an infinity; remove those rows, or make them NaN")
    return classes, codes


def number_labels(labels: Integers) -> Integers:
    """Integer labels, numbered from 0 without gaps."""
    return _encode_values(labels)[1]


class Keys(NamedTuple):
    """Sorted distinct labels. If they have several parts, `columns` has an array for each."""

    columns: list[NDArray[Any]]
    # Whether labels are shown as tuples. Otherwise each has one part, which is shown by itself.
    tupled: bool = False
    names: tuple[str, ...] | None = None

    def labels(self) -> list[Any]:
        # Python has no type that holds every NumPy date.
        parts = [list(c) if c.dtype.kind in "mM" else c.tolist() for c in self.columns]
        return list(zip(*parts, strict=True)) if self.tupled else parts[0]


def _key_columns(labels: Data, name: str) -> tuple[list[Data], bool, tuple[str, ...] | None]:
    if (frame := as_frame(labels, name)) is not None:
        return [frame.column(label) for label in frame.labels], len(frame.labels) > 1, frame.names
    if isinstance(labels, dict):
        return list(labels.values()), len(labels) > 1, tuple(map(str, labels))
    if isinstance(labels, np.ndarray) and (fields := labels.dtype.names):
        return [labels[field] for field in fields], len(fields) > 1, fields
    if isinstance(labels, list | tuple) and labels and isinstance(labels[0], list):
        labels = np.array(labels, dtype=object)
    if isinstance(labels, np.ndarray) and labels.ndim == 2 and labels.shape[1] > 1:
        return list(labels.T), True, None
    column = _as_column(labels, name)
    first = next((item for item in column if not is_missing(item)), None)
    if isinstance(first, tuple):
        rows = [(None,) * len(first) if is_missing(item) else item for item in column]
        if all(isinstance(row, tuple) and len(row) == len(first) for row in rows):
            return [np.fromiter(part, object) for part in zip(*rows, strict=True)], True, None
    title = getattr(labels, "name", None)
    return [column], False, (title,) if title and isinstance(title, str) else None


def encode_keys(
    labels: Data, name: str, order: tuple[str, ...] | None = None
) -> tuple[Keys, Integers]:
    """As `encode_labels`, for one column or several. A row is missing if any of its parts is.
    Several named columns are taken in the `order` of these names, if it is given."""
    columns, tupled, names = _key_columns(labels, name)
    if tupled and order and names:
        if absent := [label for label in order if label not in names]:
            raise ValueError(f"{name} lacks the column {absent[0]!r}; it has {list(names)}")
        columns, tupled, names = [columns[names.index(n)] for n in order], len(order) > 1, order
    if not columns:
        raise ValueError(f"{name} has no columns")
    parts = [encode_labels(column, name) for column in columns]
    if len({len(codes) for _, codes in parts}) > 1:
        raise ValueError(f"the columns of {name} must be of one length")
    if not tupled:
        return Keys([parts[0][0]], False, names), parts[0][1]
    present = np.flatnonzero(np.logical_and.reduce([codes >= 0 for _, codes in parts]))
    ranks = np.zeros(len(present), dtype=np.int64)
    for classes, codes in parts:
        # Ranking after each column keeps the product below the square of the rows.
        distinct, ranks = _encode_values(ranks * len(classes) + codes[present])
    examples, joint = np.empty(len(distinct), dtype=np.int64), np.full(len(parts[0][1]), -1)
    examples[ranks], joint[present] = present, ranks
    return Keys([classes[codes[examples]] for classes, codes in parts], True, names), joint
