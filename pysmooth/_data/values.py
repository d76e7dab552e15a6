"""Reads the entries of an array: numbers, dates, durations and what stands for missing."""

import datetime
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.arguments import describe
from pysmooth._base.types import Data, Floats
from pysmooth._data.containers import PLAIN, is_instance, to_numpy
from pysmooth._data.rounding import may_be_large, warn_of_lost_digits
from pysmooth._data.text import is_text, unparsed
from pysmooth._data.times import read_dates, read_durations, read_periods, read_times_of_day

_NUMBERS = frozenset({float, int, bool, *(np.dtype(code).type for code in "?bhilqBHILQefdg")})
_ROWS = frozenset({list, tuple, np.ndarray})


def is_missing(item: object) -> bool:
    if item is None or item is np.ma.masked or type(item).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(item, float | np.floating | np.datetime64 | np.timedelta64) and item != item


def as_floats(values: NDArray[Any], name: str) -> Floats:
    """Real numbers as C-ordered float64, which may be `values` itself."""
    floats = np.asarray(values, dtype=np.float64, order="C")
    if values.dtype.kind in "iuO" and values.itemsize > 4 and values.ndim:
        warn_of_lost_digits(values, floats, name)
    return floats


def _text_error(items: NDArray[Any], name: str) -> TypeError:
    wanted = f"{name} must hold real numbers, dates or durations"
    # The text comes first, so that it is quoted before any number beside it.
    cells = sorted(items.tolist(), key=is_text, reverse=True)
    if found := unparsed(list(dict.fromkeys(c if is_text(c) else str(c) for c in cells))):
        return TypeError(f"{wanted}; got {found}")
    return TypeError(
        f"{wanted}; got text (found {describe(cells[0])}): correct it or make it missing. Only the "
        "kernel estimators and additive models take categories, as whole columns of x"
    )


def _object_error(item: object, name: str) -> TypeError:
    advice = "convert the column to one of those"
    if hasattr(item, "__geo_interface__"):
        advice = (
            "for points, pass their latitudes and longitudes as two columns, as in "
            "geometry.get_coordinates()[['y', 'x']]"
        )
    elif is_instance(item, "cftime", "datetime"):
        advice = "convert these with xarray's convert_calendar('standard', use_cftime=False)"
    return TypeError(
        f"{name} must hold real numbers, dates or durations, one kind to a column; found "
        f"{describe(item)}: {advice}"
    )


def _from_objects(column: NDArray[Any], name: str) -> NDArray[Any]:
    present = np.array([not is_missing(item) for item in column], dtype=bool)
    items = column[present]
    types = set(map(type, items))
    blank: Any
    if types and all(issubclass(t, datetime.date | np.datetime64) for t in types):
        known, blank = read_dates(items, name), "NaT"
    elif types and all(issubclass(t, datetime.timedelta | np.timedelta64) for t in types):
        known, blank = read_durations(items, name), "NaT"
    elif types == {datetime.time}:
        known, blank = read_times_of_day(items), "NaT"
    elif len(types) == 1 and is_instance(items[0], "pandas", "Period"):
        known, blank = read_periods(items, name), "NaT"
    else:
        for item in items:
            if is_text(item):
                raise _text_error(items, name)
            if not isinstance(item, numbers.Number | np.bool_) or isinstance(
                item, complex | np.complexfloating | np.timedelta64
            ):
                raise _object_error(item, name)
        try:
            known, blank = as_floats(items, name), np.nan
        except OverflowError:
            raise ValueError(f"{name} holds a number too large for float64") from None
    result = np.full(len(column), blank, dtype=known.dtype)
    result[present] = known
    return result


def _filled(masked: Any, name: str) -> NDArray[Any]:
    values, missing = np.array(masked.data), np.ma.getmaskarray(masked)
    if values.dtype.kind in "biu":
        present, values = values[~missing], np.empty(values.shape)
        values[~missing] = as_floats(present, name)
    if values.dtype.kind in "fmMO":
        values[missing] = None
    return values


def _entries(value: Data, name: str) -> Any:
    """Nested lists of scalars that keep their units. NumPy makes integers of nested nanoseconds."""
    if isinstance(value, list | tuple):
        return [_entries(item, name) for item in value]
    if isinstance(value, np.ndarray) or not (isinstance(value, PLAIN) or is_missing(value)):
        array = as_array(value, name)
        return _entries(list(array), name) if array.ndim else array[()]
    return value


def _stacked(items: Any, name: str, dtype: type | None = None) -> NDArray[Any]:
    try:
        return np.array(items, dtype=dtype)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, with rows of one length") from error


def _from_list(items: Any, name: str) -> NDArray[Any]:
    types = set(map(type, items))
    timed = np.ndarray in types and any(
        type(item) is np.ndarray and item.dtype.kind in "mM" for item in items
    )
    if types <= _NUMBERS or (types <= _ROWS and not timed):
        array = _stacked(items, name)
        # In a list that also holds floats, NumPy silently rounds large integers.
        mixed = array.dtype == np.float64 and not types <= {float, np.float64, np.ndarray}
        rounded = mixed and may_be_large(array) and (np.abs(array) >= 2**53).any()
        if array.dtype.kind in "biuf" and not rounded:
            return array
    elif types == {np.datetime64} and len({item.dtype for item in items}) == 1:
        return np.array(items)
    # NumPy would drop the rows' masks, take a number for a duration, and overflow on mixed units.
    entries = _entries(items, name)
    array = _stacked(entries, name, object)
    if any(isinstance(item, list) for item in array.flat):
        raise ValueError(f"{name} must be rectangular, with rows of one length")
    # NumPy floats keep their dtype, because a projection of float32 input gives float32.
    floats = all(issubclass(t, np.floating) for t in set(map(type, array.flat)))
    return np.array(entries) if floats else array


def as_array(value: Data, name: str) -> NDArray[Any]:
    """The value as an array of any shape and dtype. Masked entries become missing values."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, list | tuple):
        return _from_list(value, name)
    array = to_numpy(value, name)
    return _filled(array, name) if isinstance(array, np.ma.MaskedArray) else array


def as_typed(values: NDArray[Any], name: str) -> NDArray[Any]:
    """One column as real numbers, durations or dates, with NaN or NaT for what is missing."""
    if values.dtype.kind in "OSUT":
        values = _from_objects(values.astype(object, copy=False), name)
    if values.dtype.kind not in "biufmM":
        raise TypeError(
            f"{name} must hold real numbers, dates or durations; got dtype {values.dtype}"
        )
    return values
