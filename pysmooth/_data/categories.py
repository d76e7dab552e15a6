"""Tells categories from other columns, and reads their levels."""

import dataclasses
import datetime
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.arguments import describe
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.columns import Categories
from pysmooth._data.containers import PLAIN, as_series, is_instance
from pysmooth._data.labels import encode_labels
from pysmooth._data.text import is_text, quote_unknown, unparsed, warn_of_lookalikes
from pysmooth._data.values import is_missing

# Text with more distinct values than this share of its rows is taken for an identifier.
_NEARLY_ALL = 0.9


def is_pandas_categorical(given: Data) -> bool:
    return is_instance(getattr(given, "dtype", None), "pandas", "CategoricalDtype")


def _declared(given: Data) -> tuple[bool, list[Any] | None]:
    """Whether the column has a categorical dtype, and its levels if that dtype is ordered."""
    if isinstance(given, PLAIN):
        return False, None
    dtype = getattr(given, "dtype", None)
    if is_instance(dtype, "pandas", "CategoricalDtype"):
        return True, list(dtype.categories) if dtype.ordered else None  # type: ignore[union-attr]
    if is_instance(dtype, "polars", "Enum"):
        return True, dtype.categories.to_list()  # type: ignore[union-attr]
    if is_instance(dtype, "pandas", "ArrowDtype"):
        given = sys.modules["pyarrow"].array(given)
    if is_instance(getattr(given, "type", None), "pyarrow", "DictionaryType"):
        whole = given.combine_chunks() if hasattr(given, "chunks") else given
        return True, whole.dictionary.drop_null().to_pylist() if given.type.ordered else None
    return False, None


def as_level(value: Any) -> Any:
    """Convert a level to a plain Python value, so that levels from different containers match."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if type(value) is datetime.date:
        return datetime.datetime.combine(value, datetime.time())
    return value.item() if isinstance(value, np.generic) else value


def _encode(array: NDArray[Any], given: Data, label: str) -> tuple[list[Any], Integers]:
    try:
        # Converting a series to an array may have rounded its integers or dropped its time zone.
        exact = array.dtype.kind in "fM" and as_series(given, label) is not None
        found, codes = encode_labels(given if exact else array)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{label} cannot be read as categories: {error}") from None
    return [as_level(level) for level in found], codes


def _check_text(levels: list[Any], rows: int, label: str) -> None:
    named = "if it does hold categories, name it in categorical"
    if found := unparsed(levels):
        raise TypeError(f"{label} holds {found} or, {named}")
    if len(levels) > max(_NEARLY_ALL * rows, 1):
        raise TypeError(
            f"{label} holds text that is nearly all distinct ({len(levels)} values in {rows} rows, "
            f"such as {describe(levels[0])}), like an identifier; drop it or, {named}"
        )


def holds_categories(array: NDArray[Any], given: Data) -> bool:
    if array.dtype.kind != "O":
        return array.dtype.kind in "SUT" and len(array) > 0
    first = next((item for item in array if not is_missing(item)), None)
    plain = isinstance(first, PLAIN) and not isinstance(first, tuple)
    return is_text(first) or (not plain and _declared(given)[0])


def read_categories(
    array: NDArray[Any], given: Data, label: str, *, named: bool, as_declared: bool
) -> tuple[Categories, Floats] | None:
    """The column and its stored values; None if it holds numbers, dates or durations."""
    as_declared = as_declared and is_pandas_categorical(given)
    named = named or as_declared
    if not (named or holds_categories(array, given)):
        return None
    declared, order = _declared(given)
    if not named and array.dtype.kind == "O" and not declared:
        kinds = {type(item) for item in set(array.tolist()) if not is_missing(item)}
        if not all(issubclass(kind, str | bytes) for kind in kinds):
            # The column mixes text and numbers. The reader of numbers raises the error for that.
            return None
    levels, codes = _encode(array, given, label)
    if not named and levels and is_text(levels[0]):
        _check_text(levels, int(np.count_nonzero(codes >= 0)), label)
    warn_of_lookalikes(levels, label)
    column = Categories(levels=tuple(levels))
    if order is not None:
        column = dataclasses.replace(column, levels=tuple(map(as_level, order)), ordered=True)
    elif as_declared:
        places = {as_level(level): k for k, level in enumerate(given.dtype.categories)}
        column = Categories(levels=tuple(sorted(levels, key=places.__getitem__)))
    return column, _stored(column, levels, codes)


def _stored(column: Categories, levels: list[Any], codes: Integers) -> Floats:
    places = {level: place for place, level in enumerate(column.levels)}
    return np.array([*(places.get(level, -1) for level in levels), np.nan])[codes]


def warn_of_unseen(unseen: list[Any], seen: Iterable[Any], label: str) -> None:
    if unseen:
        warn(
            f"no row has the level {quote_unknown(unseen, seen)} in {label}, so the result there "
            "is that for a level which differs from all"
        )


def store_categories(
    column: Categories, array: NDArray[Any], given: Data, label: str, label_in_x: str
) -> Floats:
    """Convert queries to the stored codes of a column's levels, and warn of unseen levels."""
    levels, codes = _encode(array, given, label)
    if levels and column.levels and is_text(levels[0]) != is_text(column.levels[0]):
        raise TypeError(
            f"{label} holds {describe(levels[0])}, where x holds categories such as "
            f"{describe(column.levels[0])}"
        )
    if not column.random:
        known = set(column.levels)
        warn_of_unseen([level for level in levels if level not in known], known, label_in_x)
    return _stored(column, levels, codes)
