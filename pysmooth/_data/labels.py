"""Labels as people hold them, read into their sorted values and each row's place among those."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.arguments import describe
from pysmooth._base.types import Data, Integers
from pysmooth._data.containers import as_frame, as_series, to_numpy
from pysmooth._data.values import is_missing
from pysmooth._data.zones import is_zoned

_UNSORTABLE = "labels must be values that sort together, such as all strings or all numbers"


def _as_column(labels: Data) -> NDArray[Any]:
    """It may be masked."""
    if isinstance(labels, list | tuple):
        # NumPy alone would turn a NaN or a number among strings into text.
        if labels and isinstance(labels[0], tuple):
            return np.fromiter(labels, dtype=object)
        column = np.array([None if item is np.ma.masked else item for item in labels], dtype=object)
    else:
        column = to_numpy(labels, "labels")
        zoned = column.dtype.kind == "M" and is_zoned(labels)
        if zoned and (series := as_series(labels, "labels")) is not None:
            # The classes keep their time zone.
            column = np.array(series.to_list(), dtype=object)
    if column.ndim == 0:
        raise TypeError(f"labels must be an array, list or series; got {describe(labels)}")
    if column.shape[1:] not in ((), (1,)):
        raise ValueError(f"labels must have shape (n,), one for each row; got {column.shape}")
    return column.reshape(-1)


def _narrowed(classes: list[Any]) -> NDArray[Any]:
    """In a NumPy dtype if one holds them exactly, and otherwise as objects."""
    if all(type(c) in (str, bytes, bool, int, float) or isinstance(c, np.generic) for c in classes):
        plain = np.array(classes)
        if list(plain) == classes:
            return plain
    return np.fromiter(classes, dtype=object)


def _encode_objects(column: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    # Hashing is far quicker than sorting every row by Python's comparisons.
    items = column.tolist()
    try:
        code_of = dict.fromkeys(items, -1)
        classes = sorted(item for item in code_of if not is_missing(item))
    except TypeError as error:
        raise TypeError(f"{_UNSORTABLE}; {error}") from None
    code_of.update(zip(classes, range(len(classes)), strict=True))
    return _narrowed(classes), np.fromiter(map(code_of.__getitem__, items), np.int64, len(items))


def encode_labels(labels: Data) -> tuple[NDArray[Any], Integers]:
    """The sorted distinct labels, and each row's place among them: -1 where it is missing."""
    if (frame := as_frame(labels, "labels")) is not None:
        if len(frame.labels) != 1:
            raise ValueError(
                f"labels must have shape (n,), one for each row; got the columns {frame.labels}"
            )
        labels = frame.column(frame.labels[0])
    masked = _as_column(labels)
    column, present = np.asarray(masked), ~np.ma.getmaskarray(masked)
    if column.dtype.kind in "fmM":
        present &= column == column
    codes = np.full(len(column), -1)
    if column.dtype.kind in "OT":
        classes, codes[present] = _encode_objects(column[present])
    else:
        classes, codes[present] = np.unique(column[present], return_inverse=True)
    if classes.dtype.kind == "c":
        raise TypeError(f"{_UNSORTABLE}; got complex numbers")
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("labels holds an infinity; remove those rows, or make them NaN")
    return classes, codes
