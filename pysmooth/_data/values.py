"""Reads the entries of an array: numbers, dates, durations and what stands for missing."""

import datetime
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.arguments import describe
from pysmooth._base.types import Data

_TEXT_ADVICE = ": parse dates with numpy.datetime64 or pandas.to_datetime, and encode categories"


def is_missing(item: object) -> bool:
    if item is None or item is np.ma.masked or type(item).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(item, float | np.floating | np.datetime64 | np.timedelta64) and item != item


def _as_datetime64(item: Any) -> np.datetime64:
    if hasattr(item, "to_datetime64"):  # A pandas Timestamp has nanoseconds.
        item = item.to_datetime64()
    elif getattr(item, "tzinfo", None) is not None:
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    moment: np.datetime64 = np.datetime64(item)
    return moment


def _from_objects(column: NDArray[Any], name: str) -> NDArray[Any]:
    present = np.array([not is_missing(item) for item in column], dtype=bool)
    items = column[present]
    types = set(map(type, items))
    blank: Any
    if types and all(issubclass(t, datetime.date | np.datetime64) for t in types):
        known, blank = np.array([_as_datetime64(item) for item in items]), "NaT"
    elif types and all(issubclass(t, datetime.timedelta | np.timedelta64) for t in types):
        spans = [getattr(item, "asm8", item) for item in items]
        known, blank = np.array([np.timedelta64(span) for span in spans]), "NaT"
    else:
        for item in items:
            if not isinstance(item, numbers.Number | np.bool_) or isinstance(
                item, complex | np.complexfloating | np.timedelta64
            ):
                raise TypeError(
                    f"{name} must hold real numbers, dates or durations, one kind to a column; "
                    f"found {describe(item)}{_TEXT_ADVICE * isinstance(item, str)}"
                )
        try:
            known, blank = items.astype(np.float64), np.nan
        except OverflowError:
            raise ValueError(f"{name} holds a number too large for float64") from None
    result = np.full(len(column), blank, dtype=known.dtype)
    result[present] = known
    return result


def as_array(value: Data, name: str) -> NDArray[Any]:
    if isinstance(value, np.ma.MaskedArray):
        if value.dtype.kind in "biuf":
            return np.ma.filled(value.astype(np.float64), np.nan)
        filled: NDArray[Any] = np.array(value.data)
        if value.dtype.kind in "mMO":
            filled[np.ma.getmaskarray(value)] = None
        return filled
    if hasattr(value, "tocsr"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    dtype = getattr(value, "dtype", None)
    # Dates with a time zone would otherwise arrive as one Python object each.
    target = getattr(dtype, "base", None) if getattr(dtype, "tz", None) else None
    try:
        array = np.asarray(value, dtype=target)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, with rows of one length") from error
    if array.dtype.kind == "m" and isinstance(value, list | tuple):
        return np.array(value, dtype=object)  # NumPy would take a plain number for a duration.
    return array


def as_typed_array(value: Data, name: str) -> NDArray[Any]:
    """With NaN or NaT for what is missing; of objects only if its columns differ in kind."""
    array = as_array(value, name)
    if array.dtype.kind != "O" or array.ndim > 2 or array.size == 0:
        return array
    columns = [_from_objects(c, name) for c in array.reshape(len(array) if array.ndim else 1, -1).T]
    if len({column.dtype.kind for column in columns}) > 1:
        return array
    return np.column_stack(columns).reshape(array.shape)


def as_typed(values: NDArray[Any], name: str) -> NDArray[Any]:
    """One column as real numbers, durations or dates, with NaN or NaT for what is missing."""
    if values.dtype.kind == "O":
        values = _from_objects(values, name)
    if values.dtype.kind not in "biufmM":
        found = f"text{_TEXT_ADVICE}" if values.dtype.kind in "SUT" else f"dtype {values.dtype}"
        raise TypeError(f"{name} must hold real numbers, dates or durations; got {found}")
    return values
