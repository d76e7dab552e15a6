"""The one reader of arrays, lists and data frames: everything becomes a float64 matrix."""

import datetime
import numbers
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth._arguments import describe
from pysmooth._types import Data, Flags, Floats

NUMBER, DATE, DURATION = "numbers", "dates", "durations"
# The core numbers rows with 32 bits.
MOST_ROWS = 2_000_000_000
_SECOND = np.timedelta64(1, "s")


class Layout(NamedTuple):
    """What the columns of `x` were, so that queries can be read the same way.

    Durations are held as seconds. Dates are seconds from a whole second near the data (`origins`,
    from 1970), which keeps fractions of a second that a float64 timestamp would round away.
    """

    flat: bool
    names: tuple[str, ...] | None
    kinds: tuple[str, ...]
    origins: tuple[int, ...]

    @property
    def width(self) -> int:
        return len(self.kinds)


def restore_layout(width: int, flat: Any, names: Any, kinds: Any, origins: Any) -> Layout:
    """Check a pickled layout."""
    labels = None if names is None else tuple(map(str, names))
    layout = Layout(bool(flat), labels, tuple(kinds), tuple(map(operator.index, origins)))
    sizes = {len(part) for part in layout[1:] if part is not None} | {1 if flat else width}
    if sizes != {width} or set(layout.kinds) - {NUMBER, DATE, DURATION}:
        raise ValueError("the description of the columns does not match the data")
    return layout


class Table(NamedTuple):
    """A C-ordered (n, d) matrix with NaN for missing entries, and the rows that have one."""

    values: Floats
    layout: Layout
    missing: Flags | None


def _is_missing(item: object) -> bool:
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
    present = np.array([not _is_missing(item) for item in column], dtype=bool)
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
                    f"found {describe(item)}"
                )
        try:
            known, blank = items.astype(np.float64), np.nan
        except OverflowError:
            raise ValueError(f"{name} holds a number too large for float64") from None
    result = np.full(len(column), blank, dtype=known.dtype)
    result[present] = known
    return result


def _as_array(value: Data, name: str) -> NDArray[Any]:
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


def _to_seconds(column: NDArray[Any], name: str, origin: int | None) -> tuple[Floats, str, int]:
    unit = np.datetime_data(column.dtype)[0]
    if column.dtype.kind == "m":
        if unit in ("Y", "M", "generic") and not np.isnat(column).all():
            raise ValueError(
                f"{name} needs a unit of fixed length, such as days; got {column.dtype}"
            )
        return column / _SECOND, DURATION, 0
    whole = column.astype("datetime64[s]")
    if origin is None:
        known = whole[~np.isnat(whole)].astype(np.int64)
        origin = int(np.partition(known, len(known) // 2)[len(known) // 2]) if len(known) else 0
    return (whole - np.datetime64(origin, "s")) / _SECOND + (column - whole) / _SECOND, DATE, origin


def _read_column(column: NDArray[Any], name: str, origin: int | None) -> tuple[Floats, str, int]:
    if column.dtype.kind == "O":
        column = _from_objects(column, name)
    if column.dtype.kind in "mM":
        return _to_seconds(column, name, origin)
    if column.dtype.kind not in "biuf":
        found = "text" if column.dtype.kind in "SUT" else f"dtype {column.dtype}"
        raise TypeError(f"{name} must hold real numbers, dates or durations; got {found}")
    return column, NUMBER, 0


def column_names(value: Data) -> tuple[str, ...] | None:
    """The names of a data frame's columns; None for anything else."""
    labels = getattr(value, "column_names", None) or getattr(value, "columns", None)
    return None if labels is None else tuple(map(str, labels))


def _frame_columns(frame: Data, name: str, wanted: tuple[str, ...]) -> list[NDArray[Any]]:
    labels = list(getattr(frame, "column_names", None) or frame.columns)
    by_name = {str(label): label for label in labels}
    if len(by_name) < len(labels):
        raise ValueError(f"{name} has repeated column names: {labels}; make them distinct")
    if absent := [label for label in wanted if label not in by_name]:
        raise ValueError(f"{name} lacks the columns {absent} of x; it has {list(by_name)}")
    return [_as_array(frame[by_name[label]], name) for label in wanted]


def _find_missing(values: Floats, name: str) -> Flags | None:
    if np.isfinite(values).all():
        return None
    if (infinite := np.isinf(values).any(axis=1)).any():
        raise ValueError(
            f"{name} is infinite in {infinite.sum()} of its rows (the first is row "
            f"{infinite.argmax()}); remove them, or make them NaN"
        )
    return np.asarray(np.isnan(values).any(axis=1))


def _assemble(
    source: NDArray[Any] | list[NDArray[Any]], name: str, like: Layout | None, copy: bool
) -> tuple[Floats, tuple[str, ...], tuple[int, ...]]:
    width = len(source) if isinstance(source, list) else source.shape[1]
    if like is not None and width != like.width:
        raise ValueError(f"{name} has {width} columns, but x has {like.width}")
    if (rows := len(source[0] if isinstance(source, list) and source else source)) > MOST_ROWS:
        raise ValueError(f"{name} has {rows:,} rows, and the limit is {MOST_ROWS:,}")
    if width == 0:
        raise ValueError(f"{name} has no columns")
    if not isinstance(source, list) and source.dtype.kind in "biuf":
        convert = np.array if copy else np.asarray
        values = convert(source, dtype=np.float64, order="C")
        return values if values.flags.aligned else values.copy(), (NUMBER,) * width, (0,) * width
    columns = source if isinstance(source, list) else list(source.T)
    values = np.empty((len(columns[0]), width))
    kinds, origins = [], []
    for j, column in enumerate(columns):
        values[:, j], kind, origin = _read_column(column, name, like.origins[j] if like else None)
        kinds.append(kind)
        origins.append(origin)
    return values, tuple(kinds), tuple(origins)


def read_table(value: Data, name: str, *, copy: bool = True) -> Table:
    """Read (n,) or (n, d) data. With `copy=False` the result may share the caller's memory."""
    source: NDArray[Any] | list[NDArray[Any]]
    flat, names = False, column_names(value)
    if names is not None:
        source = _frame_columns(value, name, names)
    else:
        source = _as_array(value, name)
        if source.ndim == 0 and source.dtype.kind in "OSU":
            raise TypeError(f"{name} must be an array, list or data frame; got {describe(value)}")
        if source.ndim not in (1, 2):
            raise ValueError(f"{name} must have shape (n,) or (n, d); got {source.shape}")
        if flat := source.ndim == 1:
            label = getattr(value, "name", None)
            source, names = source[:, None], (label,) if label and isinstance(label, str) else None
    values, kinds, origins = _assemble(source, name, None, copy)
    return Table(values, Layout(flat, names, kinds, origins), _find_missing(values, name))


def read_numbers(value: Data, name: str, *, copy: bool = True) -> Table:
    """As `read_table`, for data in which dates and durations make no sense."""
    table = read_table(value, name, copy=copy)
    if other := set(table.layout.kinds) - {NUMBER}:
        raise TypeError(f"{name} must hold numbers; got {other.pop()}: convert them to a unit")
    return table


def read_queries(value: Data, like: Layout, name: str = "at") -> tuple[Table, bool]:
    """Read points in the columns of `like`. The flag says that one bare point was given."""
    source: NDArray[Any] | list[NDArray[Any]]
    single, names = False, column_names(value)
    if names is not None:
        by_name = like.names is not None and not (like.flat and len(names) == 1)
        source = _frame_columns(value, name, like.names if by_name and like.names else names)
    else:
        source = _as_array(in_column_order(value, like), name)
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
    values, kinds, _ = _assemble(source, name, like, copy=False)
    if kinds != like.kinds:
        for j, (kind, wanted) in enumerate(zip(kinds, like.kinds, strict=True)):
            if kind != wanted and not np.isnan(values[:, j]).all():
                raise TypeError(f"{name} holds {kind} in column {j}, where x holds {wanted}")
    return Table(values, like, _find_missing(values, name)), single


def in_column_order(value: Data, like: Layout) -> Data:
    """A dict or series labelled by the columns of `like`, as a list; anything else unchanged."""
    if like.names is None or not hasattr(value, "keys") or len(value) != like.width:
        return value
    labels = {str(label): label for label in value.keys()}  # noqa: SIM118 (a series iterates values)
    if set(labels) != set(like.names):
        return value
    entries = [value[labels[label]] for label in like.names]
    return np.array(entries, dtype=object).T if np.ndim(entries[0]) else entries


def read_lengths(value: Data, name: str) -> tuple[Floats, NDArray[np.str_]]:
    """Read numbers or durations of any shape. Durations become seconds; each entry has a kind."""
    array = _as_array(value, name)
    if array.dtype.kind == "O":
        parts = [_read_column(array.reshape(-1)[i : i + 1], name, 0) for i in range(array.size)]
        lengths = np.array([part[0][0] for part in parts], dtype=np.float64).reshape(array.shape)
        return lengths, np.array([part[1] for part in parts]).reshape(array.shape)
    column, kind, _ = _read_column(array.reshape(-1), name, 0)
    return column.astype(np.float64).reshape(array.shape), np.array(kind)


def require_complete(table: Table, name: str, advice: str = "remove those rows") -> Floats:
    if table.missing is not None:
        raise ValueError(
            f"{name} is missing (NaN, NaT, None or masked) in {table.missing.sum()} of its rows "
            f"(the first is row {table.missing.argmax()}); {advice}"
        )
    return table.values
