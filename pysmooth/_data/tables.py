"""The one reader of arrays, lists and data frames: everything becomes a float64 matrix.

Only searches for neighbours may ask to keep rows sparse, or in float32.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.arguments import describe
from pysmooth._base.types import Data, Flags, Floats, Integers
from pysmooth._data.categories import is_pandas_categorical, read_categories, store_categories
from pysmooth._data.clocks import find_zone, on_wall_clock, zone_named
from pysmooth._data.columns import (
    Categories,
    Column,
    Dates,
    Durations,
    Latitudes,
    Longitudes,
    choose_origin,
    kind_of,
)
from pysmooth._data.containers import as_frame, in_memory, is_sparse
from pysmooth._data.description import (
    LINES,
    Description,
    check_place_names,
    describe_columns,
    named_categories,
    random_columns,
    split_norm,
)
from pysmooth._data.frames import align_rows, frame_columns, in_column_order
from pysmooth._data.geometry import Norm
from pysmooth._data.layout import NUMBERS, Layout, make_columns
from pysmooth._data.pairing import check_paired
from pysmooth._data.rounding import warn_of_lost_digits
from pysmooth._data.sparse import SparseRows
from pysmooth._data.values import as_array, as_floats, as_typed
from pysmooth._data.zones import check_same_zones, is_zoned

# The core numbers rows with 32 bits.
MOST_ROWS = 2_000_000_000


class Table(NamedTuple):
    """A C-ordered (n, d) matrix with NaN for missing entries, and the rows that have one."""

    values: Floats
    layout: Layout
    missing: Flags | None

    def take(self, index: Flags | Integers) -> "Table":
        missing = None if self.missing is None else self.missing[index]
        values: Any = self.values
        # `take` is several times as quick as indexing, but sparse rows lack it.
        quick = index.dtype != bool and not self.layout.sparse_width
        values = values.take(index, axis=0) if quick else values[index]
        return Table(
            values, self.layout, missing if missing is not None and missing.any() else None
        )


def _checked(values: Floats, layout: Layout, name: str, *, copy: bool = False) -> Table:
    own = _core.empty_floats(values.shape) if copy else None
    missing = None if _core.all_finite(values, own) else _find_missing(values, name)
    return Table(values if own is None else own, layout, missing)


def _find_missing(values: Floats, name: str) -> Flags:
    _refuse_infinite(np.isinf(values).any(axis=1), name)
    return np.asarray(np.isnan(values).any(axis=1))


def _refuse_infinite(infinite: Any, name: str) -> None:
    if infinite.any():
        raise ValueError(
            f"{name} is infinite in {infinite.sum()} of its rows (the first is row "
            f"{infinite.argmax()}); remove them, or make them NaN"
        )


def _with_directions(table: Table, name: str) -> Table:
    """Return the table, or raise if the metric is the cosine and a row is all zeros."""
    if table.layout.norm != Norm.COSINE:
        return table
    rows: Any = table.values
    # If the first column has no zeros, no row is all zeros and the rest need not be read.
    if table.layout.sparse_width or not rows[:, 0].all():
        zero = np.diff(rows.starts) == 0 if table.layout.sparse_width else ~rows.any(axis=1)
        if zero.any():
            raise ValueError(
                f"{name} is all zeros in {zero.sum()} of its rows (the first is row "
                f"{zero.argmax()}), which have no direction for metric='cosine'; remove them"
            )
    return table


def _sparse_table(value: Data, name: str, norm: Norm) -> Table:
    rows: Any = SparseRows.read(value, name)
    _check_shape(len(rows), rows.shape[1], name)
    _refuse_infinite(rows.rows_with(np.isinf(rows.values)), name)
    missing = rows.rows_with(np.isnan(rows.values))
    layout = Layout(False, None, (NUMBERS,), norm=norm, sparse_width=rows.shape[1])
    return _with_directions(Table(rows, layout, missing if missing.any() else None), name)


# A matrix, or its columns.
_Source = NDArray[Any] | list[NDArray[Any]]


class Source(NamedTuple):
    """An argument that has been converted to arrays, but not yet to stored floats."""

    arrays: _Source
    # The argument as the user gave it, which `is_zoned` needs.
    given: Data
    # Whether it lacked an axis: it is data of shape (n,), or one bare query.
    bare: bool = False
    names: tuple[str, ...] | None = None
    # The leading axes of queries that had several.
    shape: tuple[int, ...] | None = None

    @property
    def width(self) -> int:
        return len(self.arrays) if isinstance(self.arrays, list) else int(self.arrays.shape[1])

    def columns(self) -> tuple[list[NDArray[Any]], list[Data]]:
        """The columns as arrays, and in their own containers, which know levels and zones."""
        if isinstance(self.arrays, list):
            return self.arrays, self.given
        arrays = list(self.arrays.T)
        return arrays, [self.given] if self.width == 1 and self.shape is None else arrays


def _of_columns(columns: list[Data], name: str, names: tuple[str, ...] | None = None) -> Source:
    arrays = [as_array(column, name) for column in columns]
    if any(array.ndim != 1 or len(array) != len(arrays[0]) for array in arrays):
        raise ValueError(f"the columns of {name} must be flat and of one length")
    return Source(arrays, columns, names=names)


def _labels(name: str, width: int) -> list[str]:
    return [name] if width == 1 else [f"column {j} of {name}" for j in range(width)]


def typed_columns(source: _Source, name: str) -> list[tuple[NDArray[Any], str]]:
    """Each column, with what messages call it."""
    arrays = source if isinstance(source, list) else list(source.T)
    labels = _labels(name, len(arrays))
    return [(as_typed(array, label), label) for array, label in zip(arrays, labels, strict=True)]


def _check_size(source: Source, name: str) -> None:
    arrays, width = source.arrays, source.width
    _check_shape(len(arrays[0] if width and isinstance(arrays, list) else arrays), width, name)


def _check_shape(rows: int, columns: int, name: str) -> None:
    if columns == 0:
        raise ValueError(f"{name} has no columns")
    if rows > MOST_ROWS:
        raise ValueError(f"{name} has {rows:,} rows, and the limit is {MOST_ROWS:,}")


def _as_numbers(source: Source, name: str) -> Floats | None:
    """The whole matrix at once, if it is one of numbers."""
    if isinstance(source.arrays, list) or source.arrays.dtype.kind not in "biuf":
        return None
    values = as_floats(source.arrays, name)
    return values if values.flags.aligned else values.copy()


def on_clock_of(column: Column, array: NDArray[Any], given: Data, label: str) -> NDArray[Any]:
    """Convert dates to the local time that a periodic column follows. Leave other arrays."""
    if not isinstance(column, Dates) or column.zone is None or array.dtype.kind != "M":
        return array
    # Results such as quantiles lie in the first period and have no time zone. If they come back as
    # queries, they are already in local time.
    since = Dates(column.unit, column.origin).store(array, label)
    if is_zoned(given) or ((since < 0) | (since > column.period)).any():
        return on_wall_clock(array, given, column.zone)
    return array


def _store(column: Column, array: NDArray[Any], given: Data, label: str) -> Floats:
    """Convert an array of the column's own kind to stored floats."""
    if not isinstance(column, Durations):
        return column.store(as_floats(array, label), label)
    if array.dtype == "m8[ns]":
        # Unlike dates, durations are not counted from near the data.
        ticks = array[~np.isnat(array)].view(np.int64)
        warn_of_lost_digits(ticks, ticks.astype(np.float64), label)
    return column.store(on_clock_of(column, array, given, label), label)


def _joined(columns: list[Floats]) -> Floats:
    return columns[0][:, None] if len(columns) == 1 else np.column_stack(columns)


def _assemble_rows(source: Source, name: str, description: Description) -> tuple[Floats, Layout]:
    """Decide the kind of each column, and return the stored values with their layout."""
    _check_size(source, name)
    layout = Layout(source.bare, source.names, (NUMBERS,) * source.width)
    plain = description.silent and not (
        description.as_declared and is_pandas_categorical(source.given)
    )
    if plain and (numbers := _as_numbers(source, name)) is not None:
        return numbers, layout
    (arrays, given), labels = source.columns(), _labels(name, source.width)
    random, found = random_columns(description, layout), {}
    named = named_categories(description, source.names, source.width) | random
    for j in range(source.width if description.with_categories else 0):
        if read := read_categories(
            arrays[j],
            given[j],
            layout.label(j),
            named=j in named,
            as_declared=description.as_declared,
        ):
            found[j] = read
    typed = [found[j][1] if j in found else as_typed(a, labels[j]) for j, a in enumerate(arrays)]
    kinds = [Categories if j in found else kind_of(array) for j, array in enumerate(typed)]
    columns = list(make_columns(kinds, map(choose_origin, typed)))
    for j, (column, _) in found.items():
        columns[j] = dataclasses.replace(column, unit=columns[j].unit, random=j in random)
    zoned = is_zoned(source.given) if Dates in kinds else None
    layout = layout._replace(columns=tuple(columns), zoned=zoned)
    if zoned:
        pairs = zip(given, kinds, strict=True)
        zones = (find_zone(g) if kind is Dates else None for g, kind in pairs)
        layout = layout.with_zones([zone if zone and zone_named(zone) else None for zone in zones])
    if not description.silent:
        layout = describe_columns(layout, description, given)
    stored = [
        array
        if j in found
        else _store(
            column, array, given[j], layout.label(j) if isinstance(column, Latitudes) else labels[j]
        )
        for j, (column, array) in enumerate(zip(layout.columns, typed, strict=True))
    ]
    if "latitudes" in layout.kinds:
        # A pole is one location.
        latitude, longitude = map(layout.kinds.index, (Latitudes.kind, Longitudes.kind))
        if (polar := (np.abs(stored[latitude]) == 90) & np.isfinite(stored[longitude])).any():
            stored[longitude] = np.where(polar, 0, stored[longitude])
    return _joined(stored), layout


def _assemble_like(source: Source, name: str, like: Layout) -> Floats:
    if source.width != like.width:
        raise ValueError(f"{name} has {source.width} columns, but x has {like.width}")
    _check_size(source, name)
    if like.numeric and (numbers := _as_numbers(source, name)) is not None:
        return numbers
    stored = []
    parts = zip(like.columns, *source.columns(), _labels(name, like.width), strict=True)
    for j, (column, array, given, label) in enumerate(parts):
        if isinstance(column, Categories):
            stored.append(store_categories(column, array, given, label, like.label(j)))
            continue
        kind = kind_of(array := as_typed(array, label))
        if kind is (type(column) if isinstance(column, Durations) else Column):
            stored.append(_store(column, array, given, label))
        elif np.isnan(array).all():
            stored.append(np.full(len(array), np.nan))
        else:
            raise TypeError(f"{name} holds {kind.kind} in column {j}, where x holds {column.kind}")
    return _joined(stored)


@functools.lru_cache(maxsize=64)
def _layout_of_numbers(flat: bool, width: int) -> Layout:
    return Layout(flat, None, (NUMBERS,) * width)


def table_source(value: Data, name: str) -> Source:
    if not isinstance(value, list | np.ndarray):
        value = in_memory(value, name)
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


def _is_finite_singles(value: Data) -> bool:
    return (
        type(value) in (np.ndarray, np.memmap)
        and value.dtype == np.float32
        and value.ndim == 2
        and value.size > 0
        and math.isfinite(value.min())
        and math.isfinite(value.max())
    )


def _read_for_neighbors(value: Data, name: str, copy: bool, description: Description) -> Table:
    norm, columns = split_norm(description)
    if is_sparse(value):
        if not columns.silent or norm in (Norm.MANHATTAN, Norm.CHEBYSHEV):
            other = f"metric={description.metric!r}" if columns.period is None else "period"
            raise ValueError(
                f"sparse rows cannot be combined with {other}; they take the plain 'euclidean' and "
                f"'cosine' metrics, so use one of those or pass {name}.toarray()"
            )
        return _sparse_table(value.reshape(-1, 1) if value.ndim == 1 else value, name, norm)
    if description.with_singles and columns.silent and _is_finite_singles(value):
        _check_shape(len(value), value.shape[1], name)
        rows = np.array(value, order="C") if copy else np.require(value, None, ["C", "A", "E"])
        table = Table(rows, _layout_of_numbers(False, rows.shape[1]), None)
    else:
        table = read_table(value, name, copy=copy, description=columns)
    if not norm:
        return table
    if norm == Norm.COSINE and table.layout.timed:
        raise TypeError(f"metric='cosine' needs columns of numbers, but {name} holds times")
    return _with_directions(table._replace(layout=table.layout._replace(norm=norm)), name)


def read_table(
    value: Data, name: str, *, copy: bool = True, description: Description = LINES
) -> Table:
    """Read (n,) or (n, d) data. With `copy=False` the result may share the caller's memory."""
    if description.of_neighbors:
        return _read_for_neighbors(value, name, copy, description)
    # Most input needs no conversion, and skipping that halves the time of a small call.
    if description.silent and (values := _core.finite_matrix(value, copy)) is not None:
        return Table(values, _layout_of_numbers(value.ndim == 1, values.shape[1]), None)
    source = table_source(value, name)
    values, layout = _assemble_rows(source, name, description)
    borrowed = copy and np.may_share_memory(values, source.columns()[0][0])
    return _checked(values, layout, name, copy=borrowed)


def read_numbers(value: Data, name: str, *, copy: bool = True) -> Table:
    """As `read_table`, for data in which dates and durations make no sense."""
    table = read_table(value, name, copy=copy)
    if not table.layout.numeric:
        other = next(column.kind for column in table.layout.columns if column != NUMBERS)
        raise TypeError(f"{name} must hold numbers; got {other}: convert them to a unit")
    return table


def query_source(value: Data, like: Layout, name: str) -> Source:
    """The queries as a `Source`, with their columns in the order of `like`."""
    if type(value) is Source:
        # Out of its container already, for a caller that also wants the queries as given.
        return value
    if type(value) is not np.ndarray:
        if (frame := as_frame(value, name)) is not None:
            by_name = like.names is not None and not (like.flat and len(frame.labels) == 1)
            wanted = like.names if by_name and like.names else frame.names
            if not by_name and len(wanted) == like.width and "latitudes" in like.kinds:
                pair = [like.kinds.index(kind.kind) for kind in (Latitudes, Longitudes)]
                check_place_names(wanted, pair, name)
            return _of_columns(frame_columns(frame, name, wanted), name)
        ordered = in_column_order(value, like, name)
        if ordered is not value and (lengths := [len(one) for one in ordered if np.ndim(one)]):
            # A single value stands for a whole column.
            ordered = [one if np.ndim(one) else [one] * lengths[0] for one in ordered]
            labels = (f"column {label!r} of {name}" for label in like.names or ())
            check_paired(**dict(zip(labels, ordered, strict=True)))
            return _of_columns(ordered, name)
        value = align_rows(ordered, None if like.flat else like.names, name)[0]
    array = as_array(value, name)
    if array.ndim == 2 and (like.width > 1 or array.shape[1] == 1):
        return Source(array, value)
    if array.ndim >= 2 and like.width in (1, array.shape[-1]):
        shape = array.shape[:-1] if array.shape[-1] == like.width else array.shape
        return Source(array.reshape(-1, like.width), value, shape=shape)
    if array.shape == (0,):
        return Source(array.reshape(0, like.width), value)
    if not (like.width == 1 or array.shape == (like.width,)):
        raise ValueError(
            f"{name} must have shape (m, {like.width}) or (..., {like.width}), as x has "
            f"{like.width} columns, or be one point; got {array.shape}"
        )
    return Source(array.reshape(-1, like.width), value, array.ndim == (0 if like.width == 1 else 1))


def _read_like_sparse(
    value: Data, like: Layout, name: str
) -> tuple[Table, bool, tuple[int, ...] | None]:
    width = like.sparse_width
    given = as_array(value, name).shape if isinstance(value, list | tuple) else np.shape(value)
    if (given or (1,))[-1] != width and (is_sparse(value) or (width > 1 and given != (0,))):
        raise ValueError(f"{name} must have {width} columns, as x has; got shape {given}")
    if is_sparse(value):
        return _sparse_table(value, name, like.norm), value.ndim == 1, None
    table, single, shape = read_shaped(value, _layout_of_numbers(False, width), name)
    return _sparse_table(table.values, name, like.norm), single, shape


def read_shaped(
    value: Data, like: Layout, name: str = "at"
) -> tuple[Table, bool, tuple[int, ...] | None]:
    """Read points that have the columns of `like`. Return their table, whether a single point was
    given without a leading axis, and the shape of their leading axes if they had several."""
    if isinstance(value, Table):
        # The queries were already read, once for all groups.
        return value, False, None
    if like.sparse_width:
        return _read_like_sparse(value, like, name)
    if isinstance(value, float) and like.columns == (NUMBERS,) and math.isfinite(value):
        return Table(np.array(value, ndmin=2), like, None), True, None
    source = query_source(value, like, name)
    values = _assemble_like(source, name, like)
    if like.zoned is not None:
        check_same_zones(like.zoned, is_zoned(source.given), name)
    return _with_directions(_checked(values, like, name), name), source.bare, source.shape


def read_queries(value: Data, like: Layout, name: str = "at") -> tuple[Table, bool]:
    """As `read_shaped`, where only a list of points makes sense."""
    table, single, shape = read_shaped(value, like, name)
    if shape is not None:
        raise ValueError(f"{name} must have shape (m, {like.width}); got leading axes {shape}")
    return table, single


def with_kinds_of(at: Data, table: Table) -> Layout:
    """The table's layout, in which a column that is entirely missing takes the queries' kind."""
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
    if kinds == list(map(type, like.columns)):
        return like
    made = zip(make_columns(kinds, like.origins), like.columns, strict=True)
    return like._replace(columns=tuple(new if old.role[0] == 0 else old for new, old in made))


def with_gaps(responses: Table) -> Table:
    """The same responses, in which a row is missing only if all its values are."""
    if responses.missing is None:
        return responses
    missing = np.asarray(np.isnan(responses.values).all(axis=1))
    return responses._replace(missing=missing if missing.any() else None)


def require_complete(table: Table, name: str, advice: str = "remove those rows") -> Floats:
    if table.missing is not None:
        raise ValueError(
            f"{name} is missing (NaN, NaT, None or masked) in {table.missing.sum()} of its rows "
            f"(the first is row {table.missing.argmax()}); {advice}"
        )
    return table.values
