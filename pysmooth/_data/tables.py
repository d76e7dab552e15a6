"""The one reader of arrays, lists and data frames: everything becomes a float64 matrix."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.arguments import describe
from pysmooth._base.types import Data, Flags, Floats
from pysmooth._data.frames import column_names, frame_columns, in_column_order, is_zoned
from pysmooth._data.layout import DATE, NUMBER, Layout
from pysmooth._data.values import as_array, read_column

# The core numbers rows with 32 bits.
MOST_ROWS = 2_000_000_000


class Table(NamedTuple):
    """A C-ordered (n, d) matrix with NaN for missing entries, and the rows that have one."""

    values: Floats
    layout: Layout
    missing: Flags | None


def _checked(values: Floats, layout: Layout, name: str, *, copy: bool = False) -> Table:
    own = np.empty_like(values) if copy else None
    missing = None if _core.all_finite(values, own) else _find_missing(values, name)
    return Table(values if own is None else own, layout, missing)


def _find_missing(values: Floats, name: str) -> Flags:
    if (infinite := np.isinf(values).any(axis=1)).any():
        raise ValueError(
            f"{name} is infinite in {infinite.sum()} of its rows (the first is row "
            f"{infinite.argmax()}); remove them, or make them NaN"
        )
    return np.asarray(np.isnan(values).any(axis=1))


def _assemble(
    source: NDArray[Any] | list[NDArray[Any]], name: str, like: Layout | None
) -> tuple[Floats, tuple[str, ...], tuple[int, ...]]:
    width = len(source) if isinstance(source, list) else source.shape[1]
    if like is not None and width != like.width:
        raise ValueError(f"{name} has {width} columns, but x has {like.width}")
    if (rows := len(source[0] if isinstance(source, list) and source else source)) > MOST_ROWS:
        raise ValueError(f"{name} has {rows:,} rows, and the limit is {MOST_ROWS:,}")
    if width == 0:
        raise ValueError(f"{name} has no columns")
    if not isinstance(source, list) and source.dtype.kind in "biuf":
        values = np.asarray(source, dtype=np.float64, order="C")
        return values if values.flags.aligned else values.copy(), (NUMBER,) * width, (0,) * width
    columns = source if isinstance(source, list) else list(source.T)
    values = np.empty((len(columns[0]), width))
    kinds, origins = [], []
    for j, column in enumerate(columns):
        label = name if width == 1 else f"column {j} of {name}"
        values[:, j], kind, origin = read_column(column, label, like.origins[j] if like else None)
        kinds.append(kind)
        origins.append(origin)
    if NUMBER in (like.kinds if like else kinds):
        values[:, np.array(kinds) != NUMBER] /= 1e9
    return values, tuple(kinds), tuple(origins)


def read_table(value: Data, name: str, *, copy: bool = True) -> Table:
    """Read (n,) or (n, d) data. With `copy=False` the result may share the caller's memory."""
    source: NDArray[Any] | list[NDArray[Any]]
    flat, names = False, column_names(value)
    if names is not None:
        source = frame_columns(value, name, names)
    else:
        source = as_array(value, name)
        if source.ndim == 0 and source.dtype.kind in "OSU":
            raise TypeError(f"{name} must be an array, list or data frame; got {describe(value)}")
        if source.ndim not in (1, 2):
            raise ValueError(f"{name} must have shape (n,) or (n, d); got {source.shape}")
        if flat := source.ndim == 1:
            label = getattr(value, "name", None)
            source, names = source[:, None], (label,) if label and isinstance(label, str) else None
    values, kinds, origins = _assemble(source, name, None)
    zoned = is_zoned(value) if DATE in kinds else None
    borrowed = values is source or not values.flags.owndata
    layout = Layout(flat, names, kinds, origins, zoned)
    return _checked(values, layout, name, copy=copy and borrowed)


def read_numbers(value: Data, name: str, *, copy: bool = True) -> Table:
    """As `read_table`, for data in which dates and durations make no sense."""
    table = read_table(value, name, copy=copy)
    if other := set(table.layout.kinds) - {NUMBER}:
        raise TypeError(f"{name} must hold numbers; got {other.pop()}: convert them to a unit")
    return table


def _query_columns(
    value: Data, like: Layout, name: str
) -> tuple[NDArray[Any] | list[NDArray[Any]], bool]:
    source: NDArray[Any] | list[NDArray[Any]]
    single, names = False, column_names(value)
    if names is not None:
        by_name = like.names is not None and not (like.flat and len(names) == 1)
        source = frame_columns(value, name, like.names if by_name and like.names else names)
    elif (ordered := in_column_order(value, like, name)) is not value and np.ndim(ordered[0]):
        source = [as_array(column, name) for column in ordered]
        if {column.shape for column in source} != {(len(source[0]),)}:
            raise ValueError(f"the columns of {name} must be flat and of one length")
    else:
        source = as_array(ordered, name)
        single = source.ndim == (0 if like.width == 1 else 1)
        if source.ndim == 1 and source.size == 0:
            source, single = source.reshape(0, like.width), False
        elif source.ndim == 2:
            pass
        elif source.ndim < 2 and (like.width == 1 or source.shape == (like.width,)):
            source = source.reshape(-1, like.width)
        else:
            raise ValueError(
                f"{name} must have shape (m, {like.width}), as x has {like.width} "
                f"column{'s' * (like.width > 1)}, or be one point; got {source.shape}"
            )
    return source, single


def read_queries(value: Data, like: Layout, name: str = "at") -> tuple[Table, bool]:
    """Read points in the columns of `like`. The flag says that one bare point was given."""
    source, single = _query_columns(value, like, name)
    values, kinds, _ = _assemble(source, name, like)
    if like.zoned is not None and is_zoned(value) is (not like.zoned):
        has, lacks = ("x", name) if like.zoned else (name, "x")
        raise TypeError(
            f"the dates in {has} have a time zone and those in {lacks} have none; give both one, "
            "or neither"
        )
    if kinds != like.kinds:
        for j, (kind, wanted) in enumerate(zip(kinds, like.kinds, strict=True)):
            if kind != wanted and not np.isnan(values[:, j]).all():
                raise TypeError(f"{name} holds {kind} in column {j}, where x holds {wanted}")
    return _checked(values, like, name), single


def with_kinds_of(at: Data, table: Table) -> Layout:
    """A table's layout, in which a column without any value holds what the queries do."""
    like = table.layout
    if not (blank := np.isnan(table.values[:: max(len(table.values) - 1, 1)]).all(axis=0)).any():
        return like
    blank &= np.isnan(table.values).all(axis=0)
    kinds = _assemble(_query_columns(at, like, "at")[0], "at", like)[1]
    chosen = np.where(blank & (np.array(like.kinds) == NUMBER), kinds, like.kinds)
    return like._replace(kinds=tuple(chosen.tolist()))


def require_complete(table: Table, name: str, advice: str = "remove those rows") -> Floats:
    if table.missing is not None:
        raise ValueError(
            f"{name} is missing (NaN, NaT, None or masked) in {table.missing.sum()} of its rows "
            f"(the first is row {table.missing.argmax()}); {advice}"
        )
    return table.values
