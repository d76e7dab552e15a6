"""Other libraries' frames and series, as NumPy arrays and labels. Narwhals tells them apart.

Probing for attributes would not: pandas and xarray answer to the name of any column or label.
"""

import datetime
import numbers
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.types import Data

if TYPE_CHECKING:
    from narwhals.stable.v2 import Series

# These types bypass narwhals, whose import and dispatch would take longer than a small call.
PLAIN = (
    *(np.ndarray, list, tuple, float, int, np.generic, dict, range, str, type(None)),
    *(datetime.date, datetime.timedelta, numbers.Number),
)
# The largest Dask input that is loaded into memory: about two chunks of Dask's recommended size.
_MOST_COMPUTED_BYTES = 1 << 28
_MOST_COMPUTED_PARTITIONS = 2


@dataclass(frozen=True)
class NamedColumns:
    """A data frame of any library. A column is only fetched, and checked, if it is wanted."""

    labels: Sequence[Any]
    column: Callable[[Any], Data]

    @classmethod
    def of_matrix(cls, labels: Sequence[Any], matrix: Any) -> Self:
        places = {label: j for j, label in enumerate(labels)}
        return cls(list(labels), lambda label: matrix[:, places[label]])

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, self.labels))


def is_instance(value: Data, module: str, kind: str) -> bool:
    """`isinstance` that imports nothing. It is False if the module is not loaded, or if another
    thread is still loading it."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def is_sparse(value: Data) -> bool:
    return hasattr(type(value), "tocsr")


def _is_numpy_series(value: Data) -> bool:
    """Whether it is a pandas series around NumPy's numbers, with nothing for narwhals to convert.
    This shortcut saves most of the time of a small call."""
    return (
        is_instance(value, "pandas", "Series")
        and isinstance(value.dtype, np.dtype)
        and value.dtype.kind in "biuf"
    )


def is_partitioned(value: Data) -> bool:
    """Whether it is one of Dask's frames, series or indexes."""
    return any(is_instance(value, "dask.dataframe", kind) for kind in ("Series", "DataFrame"))


def lazy_error(value: Data, name: str) -> TypeError:
    return TypeError(
        f"{name} is a Dask {type(value).__name__}, which this function would load whole; use "
        f"pysmooth.dask, which keeps it in chunks, or pass {name}.compute()"
    )


def in_memory(value: Data, name: str = "a column") -> Data:
    """Computes a Dask collection if it is small. Dask's own conversion to an array would drop masks
    and time zones."""
    if is_instance(value, "dask.array", "Array"):
        # An unknown size is NaN.
        small = value.nbytes <= _MOST_COMPUTED_BYTES
    elif is_partitioned(value):
        small = value.npartitions <= _MOST_COMPUTED_PARTITIONS
    else:
        return value
    if not small:
        raise lazy_error(value, name)
    return value.compute()


def _decoded(column: Any) -> Any:
    """Decode an Arrow column, since encoded ones lose their nulls and time zones on conversion."""
    import pyarrow as pa

    if pa.types.is_run_end_encoded(column.type):
        import pyarrow.compute as pc

        column = pc.run_end_decode(column)
    if pa.types.is_dictionary(column.type):
        chunks = [chunk.dictionary_decode() for chunk in column.chunks]
        column = pa.chunked_array(chunks, column.type.value_type)
    return column


def _wrapped(value: Data, name: str) -> Any:
    """Narwhals' frame or series, or the value itself if it is neither."""
    import narwhals.stable.v2 as nw

    value = in_memory(value, name)
    # Narwhals takes each library's table and series, but not their close relatives.
    if is_instance(value, "pyarrow", "RecordBatch"):
        value = sys.modules["pyarrow"].table(value)
    elif is_instance(value, "pyarrow", "Array"):
        value = sys.modules["pyarrow"].chunked_array([value])
    elif is_instance(value, "pandas", "Index"):
        value = sys.modules["pandas"].Series(value.to_flat_index())
    elif is_instance(value, "pandas.api.extensions", "ExtensionArray"):
        value = sys.modules["pandas"].Series(value)
    try:
        wrapped = nw.from_native(value, pass_through=True, allow_series=True)
    except nw.exceptions.DuplicateError:
        raise ValueError(f"{name} has repeated column names; make them distinct") from None
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"a {type(value).__name__} holds no data yet; call its collect() first")
    return wrapped


def text_labels(value: Data, axis: int) -> list[str] | None:
    """The coordinates along an axis of an xarray, if they are names and not positions."""
    index = value.indexes.get(value.dims[axis])
    return list(index) if index is not None and index.inferred_type == "string" else None


def _of_other_table(value: Data) -> NamedColumns | None:
    """A table that narwhals does not know may still list its columns and give them by name."""
    labels = getattr(value, "column_names", None) or getattr(value, "columns", None)
    return None if labels is None else NamedColumns(list(labels), value.__getitem__)


def as_frame(value: Data, name: str) -> NamedColumns | None:
    """None for anything without named columns."""
    if isinstance(value, PLAIN):
        # A table may subclass a dict or a record array.
        subclass = isinstance(value, dict | np.ndarray) and type(value) not in PLAIN
        return _of_other_table(value) if subclass else None
    if isinstance(value, NamedColumns):
        return value
    if _is_numpy_series(value):
        return None
    if is_instance(value, "xarray", "DataArray"):
        labels = text_labels(value, 1) if value.ndim == 2 else None
        return None if labels is None else NamedColumns.of_matrix(labels, value.data)
    import narwhals.stable.v2 as nw

    wrapped = _wrapped(value, name)
    if isinstance(wrapped, nw.DataFrame):
        return NamedColumns(wrapped.columns, lambda label: wrapped.get_column(label).to_native())
    if isinstance(wrapped, nw.Series):
        if wrapped.implementation.is_pandas() or not isinstance(dtype := wrapped.dtype, nw.Struct):
            return None
        return NamedColumns([field.name for field in dtype.fields], wrapped.struct.field)
    return _of_other_table(value)


def as_series(value: Data, name: str) -> "Series[Any] | None":
    """None for anything but one column of pandas, Polars, Arrow or their like."""
    if isinstance(value, PLAIN):
        return None
    import narwhals.stable.v2 as nw

    series = _wrapped(value, name)
    if not isinstance(series, nw.Series):
        return None
    native = series.to_native()
    if series.implementation.is_pandas() and is_instance(native.dtype, "pandas", "ArrowDtype"):
        native = native.array.__arrow_array__()
    if is_instance(native, "pyarrow", "ChunkedArray"):
        series = nw.from_native(_decoded(native), series_only=True)
    return cast("Series[Any]", series)


def _series_values(series: "Series[Any]") -> NDArray[Any]:
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    # NumPy has no integers of this size.
    if (dtype.inner if isinstance(dtype, nw.Array) else dtype) in (nw.Int128, nw.UInt128):
        return np.array(series.to_list(), dtype=object)
    if not ((dtype.is_integer() or dtype in (nw.Boolean, nw.Categorical)) and series.null_count()):
        return series.to_numpy()
    # A mask keeps integers exact, where NaN would make them floats.
    missing, present = series.is_null().to_numpy(), series.drop_nulls().to_numpy()
    values = np.zeros(len(series), dtype=present.dtype)
    values[~missing] = present
    return np.ma.MaskedArray(values, missing)


def unwrapped(value: Data, name: str = "a column") -> Data:
    """What a Dask collection or an xarray holds."""
    return in_memory(value.data if is_instance(value, "xarray", "DataArray") else value, name)


def to_numpy(value: Data, name: str) -> NDArray[Any]:
    """Convert any container except a list. The result may be masked, and its dates are in UTC."""
    if isinstance(value, np.ma.MaskedArray):
        return value
    if _is_numpy_series(value):
        return np.asarray(value)
    # Some sparse matrices are dicts, and would pass for plain.
    if is_sparse(value):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if not isinstance(value, PLAIN):
        value = unwrapped(value, name)
        if (series := as_series(value, name)) is not None:
            return _series_values(series)
    try:
        return value if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, with rows of one length") from error
