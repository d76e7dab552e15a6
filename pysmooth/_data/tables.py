"""The one reader of arrays, lists and data frames: everything becomes a float64 matrix."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.arguments import describe
from pysmooth._base.types import Data, Flags, Floats
from pysmooth._data.columns import Column, Dates, choose_origin, kind_of
from pysmooth._data.containers import as_frame, in_memory
from pysmooth._data.frames import align_rows, frame_columns, in_column_order
from pysmooth._data.layout import NUMBERS, Layout, make_columns
from pysmooth._data.pairing import check_paired
from pysmooth._data.rounding import warn_of_lost_digits
from pysmooth._data.values import as_array, as_floats, as_typed
from pysmooth._data.zones import check_same_zones, is_zoned

# The core numbers rows with 32 bits.
MOST_ROWS = 2_000_000_000
_FLOAT = np.dtype(np.float64)


class Table(NamedTuple):
    """A C-ordered (n, d) matrix with NaN for missing entries, and the rows that have one."""

    values: Floats
    layout: Layout
    missing: Flags | None


def _checked(values: Floats, layout: Layout, name: str, *, copy: bool = False) -> Table:
    own = _core.empty_floats(values.shape) if copy else None
    missing = None if _core.all_finite(values, own) else _find_missing(values, name)
    return Table(values if own is None else own, layout, missing)


def _find_missing(values: Floats, name: str) -> Flags:
    if (infinite := np.isinf(values).any(axis=1)).any():
        raise ValueError(
            f"{name} is infinite in {infinite.sum()} of its rows (the first is row "
            f"{infinite.argmax()}); remove them, or make them NaN"
        )
    return np.asarray(np.isnan(values).any(axis=1))


# A matrix, or its columns.
_Source = NDArray[Any] | list[NDArray[Any]]


class Source(NamedTuple):
    """An argument out of its container, before its values are stored."""

    arrays: _Source
    # The same as it was given, for `is_zoned`.
    given: Data
    # Whether it lacked an axis: it is data of shape (n,), or one bare query.
    bare: bool = False
    names: tuple[str, ...] | None = None


def _of_columns(columns: list[Data], name: str, names: tuple[str, ...] | None = None) -> Source:
    arrays = [as_array(column, name) for column in columns]
    if any(array.ndim != 1 or len(array) != len(arrays[0]) for array in arrays):
        raise ValueError(f"the columns of {name} must be flat and of one length")
    return Source(arrays, columns, names=names)


def typed_columns(source: _Source, name: str) -> list[tuple[NDArray[Any], str]]:
    """Each column, with what messages call it."""
    arrays = source if isinstance(source, list) else list(source.T)
    labels = [name] if len(arrays) == 1 else [f"column {j} of {name}" for j in range(len(arrays))]
    return [(as_typed(array, label), label) for array, label in zip(arrays, labels, strict=True)]


def _assemble(source: _Source, name: str, like: Layout | None) -> tuple[Floats, tuple[Column, ...]]:
    """Store the values in the columns of `like`, or in columns that suit them."""
    width = len(source) if isinstance(source, list) else source.shape[1]
    if like is not None and width != like.width:
        raise ValueError(f"{name} has {width} columns, but x has {like.width}")
    if (rows := len(source[0] if isinstance(source, list) and source else source)) > MOST_ROWS:
        raise ValueError(f"{name} has {rows:,} rows, and the limit is {MOST_ROWS:,}")
    if width == 0:
        raise ValueError(f"{name} has no columns")
    numeric = like is None or like.numeric
    if numeric and not isinstance(source, list) and source.dtype.kind in "biuf":
        values = as_floats(source, name)
        return values if values.flags.aligned else values.copy(), (NUMBERS,) * width
    typed = typed_columns(source, name)
    kinds = [kind_of(array) for array, _ in typed]
    origins = (choose_origin(array) for array, _ in typed)
    columns = make_columns(kinds, origins) if like is None else like.columns
    values = np.full((rows, width), np.nan)
    for j, ((array, label), kind, column) in enumerate(zip(typed, kinds, columns, strict=True)):
        if kind is type(column):
            values[:, j] = column.store(as_floats(array, label) if kind is Column else array, label)
            if array.dtype == "m8[ns]":
                # Unlike dates, durations are not counted from near the data.
                ticks = array[~np.isnat(array)].view(np.int64)
                warn_of_lost_digits(ticks, ticks.astype(np.float64), label)
        elif not np.isnan(array).all():
            raise TypeError(f"{name} holds {kind.kind} in column {j}, where x holds {column.kind}")
    return values, columns


def _is_clean(value: Data) -> bool:
    """Whether it is an array that the core can take as it is. This shortcut halves a small call."""
    return (
        type(value) is np.ndarray
        and value.dtype is _FLOAT
        and 0 < value.ndim <= 2
        and 0 < value.size <= MOST_ROWS
        and (flags := value.flags).c_contiguous
        and flags.aligned
    )


@functools.lru_cache(maxsize=64)
def _layout_of_numbers(flat: bool, width: int) -> Layout:
    return Layout(flat, None, (NUMBERS,) * width)


def table_source(value: Data, name: str) -> Source:
    if not isinstance(value, list | np.ndarray):
        value = in_memory(value)
    if (frame := as_frame(value, name)) is not None:
        return _of_columns(frame_columns(frame, name, frame.names), name, frame.names)
    value, names = align_rows(value, None, name)
    array = as_array(value, name)
    if array.ndim == 0 and array.dtype.kind in "OSU":
        raise TypeError(f"{name} must be an array, list or data frame; got {describe(value)}")
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (n,) or (n, d); got {array.shape}")
    if array.ndim == 2:
        return Source(array, value, False, names)
    label = getattr(value, "name", None)
    return Source(
        array[:, None], value, True, (label,) if label and isinstance(label, str) else None
    )


def read_table(value: Data, name: str, *, copy: bool = True) -> Table:
    """Read (n,) or (n, d) data. With `copy=False` the result may share the caller's memory."""
    if _is_clean(value):
        flat = value.ndim == 1
        values = value[:, None] if flat else value
        return _checked(values, _layout_of_numbers(flat, values.shape[1]), name, copy=copy)
    source, given, flat, names = table_source(value, name)
    values, columns = _assemble(source, name, None)
    zoned = is_zoned(given) if Dates in map(type, columns) else None
    borrowed = values is source or not values.flags.owndata
    layout = Layout(flat, names, columns, zoned)
    return _checked(values, layout, name, copy=copy and borrowed)


def read_numbers(value: Data, name: str, *, copy: bool = True) -> Table:
    """As `read_table`, for data in which dates and durations make no sense."""
    table = read_table(value, name, copy=copy)
    if not table.layout.numeric:
        other = next(column.kind for column in table.layout.columns if column != NUMBERS)
        raise TypeError(f"{name} must hold numbers; got {other}: convert them to a unit")
    return table


def query_source(value: Data, like: Layout, name: str) -> Source:
    """With its columns in the order of `like`."""
    if type(value) is not np.ndarray:
        if (frame := as_frame(value, name)) is not None:
            by_name = like.names is not None and not (like.flat and len(frame.labels) == 1)
            wanted = like.names if by_name and like.names else frame.names
            return _of_columns(frame_columns(frame, name, wanted), name)
        if (ordered := in_column_order(value, like, name)) is not value and np.ndim(ordered[0]):
            labels = (f"column {label!r} of {name}" for label in like.names or ())
            check_paired(**dict(zip(labels, ordered, strict=True)))
            return _of_columns(ordered, name)
        value = align_rows(ordered, None if like.flat else like.names, name)[0]
    array = as_array(value, name)
    if array.ndim == 2:
        return Source(array, value)
    if array.shape == (0,):
        return Source(array.reshape(0, like.width), value)
    if array.ndim > 2 or not (like.width == 1 or array.shape == (like.width,)):
        raise ValueError(
            f"{name} must have shape (m, {like.width}), as x has {like.width} "
            f"column{'s' * (like.width > 1)}, or be one point; got {array.shape}"
        )
    return Source(array.reshape(-1, like.width), value, array.ndim == (0 if like.width == 1 else 1))


def read_queries(value: Data, like: Layout, name: str = "at") -> tuple[Table, bool]:
    """Read points in the columns of `like`. The flag says that one bare point was given."""
    if isinstance(value, float) and like.columns == (NUMBERS,) and math.isfinite(value):
        return Table(np.array(value, ndmin=2), like, None), True
    source, given, single, _ = query_source(value, like, name)
    values = _assemble(source, name, like)[0]
    if like.zoned is not None:
        check_same_zones(like.zoned, is_zoned(given), name)
    return _checked(values, like, name), single


def with_kinds_of(at: Data, table: Table) -> Layout:
    """A table's layout, in which a column without any value holds what the queries do."""
    like = table.layout
    if not (blank := np.isnan(table.values[:: max(len(table.values) - 1, 1)]).all(axis=0)).any():
        return like
    blank &= np.isnan(table.values).all(axis=0)
    asked = typed_columns(query_source(at, like, "at").arrays, "at")
    if len(asked) != like.width:
        raise ValueError(f"at has {len(asked)} columns, but x has {like.width}")
    kinds = [
        kind_of(array) if empty and column == NUMBERS else type(column)
        for (array, _), column, empty in zip(asked, like.columns, np.ravel(blank), strict=True)
    ]
    return like._replace(columns=make_columns(kinds, like.origins))


def require_complete(table: Table, name: str, advice: str = "remove those rows") -> Floats:
    if table.missing is not None:
        raise ValueError(
            f"{name} is missing (NaN, NaT, None or masked) in {table.missing.sum()} of its rows "
            f"(the first is row {table.missing.argmax()}); {advice}"
        )
    return table.values
