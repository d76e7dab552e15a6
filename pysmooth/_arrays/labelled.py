"""Takes an array out of its container, and puts the result into one like it."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.types import Data, Reals
from pysmooth._data.containers import (
    PLAIN,
    as_frame,
    as_series,
    is_instance,
    is_partitioned,
)
from pysmooth._data.pairing import check_paired
from pysmooth._data.values import as_array, as_typed

# What pandas infers for an index of times or floats.
_COORDINATE_KINDS = {
    *("datetime64", "datetime", "date", "time", "period", "timedelta64", "timedelta"),
    *("floating", "mixed-integer-float"),
}


class Labelled(NamedTuple):
    # A NumPy array that the core can read, or a Dask array.
    array: Any
    # Puts a result of the same shape into the original container, with its labels.
    wrap: Callable[[Any], Data]
    # The names of the axes, if they have any.
    names: tuple[Any, ...] = ()
    # The coordinates along an axis, or None.
    coordinates: Callable[[int], Data] = lambda axis: None


def is_lazy(array: Data) -> bool:
    return is_instance(array, "dask.array", "Array")


def result_type(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    return np.float32 if dtype.kind == "f" and dtype.itemsize == 4 else np.float64


def as_numbers(value: Data, name: str) -> NDArray[Any]:
    """Real numbers with NaN for missing entries. An array that the core can read is not copied."""
    array = as_array(value, name)
    if array.dtype.kind not in "biuf":
        array = as_typed(array.reshape(-1), name).reshape(array.shape)
    if array.dtype.kind in "mM":
        raise TypeError(f"{name} must hold numbers, and holds times; coordinates go in x=")
    readable = array.dtype.isnative and (array.dtype.kind != "f" or array.dtype.char in "fd")
    return array if readable else array.astype(result_type(array.dtype))


def _unless_lazy(value: Data, name: str) -> Any:
    return value if is_lazy(value) else as_numbers(value, name)


def _of_index(index: Any, *others: str) -> Data:
    if is_instance(index, "xarray", "CFTimeIndex"):
        return index.asi8.astype("timedelta64[us]")
    usable = index is not None and index.inferred_type in {*_COORDINATE_KINDS, *others}
    return index if usable else None


def _of_xarray(values: Any) -> Labelled:
    def wrap(result: Any) -> Data:
        smoothed = values.copy(deep=False, data=result)
        # The encoding could round the result to integers when it is saved.
        smoothed.encoding = {}
        return smoothed

    def coordinates(axis: int) -> Data:
        return _of_index(values.indexes.get(values.dims[axis]), "integer")

    return Labelled(_unless_lazy(values.data, "values"), wrap, values.dims, coordinates)


def _side_by_side(columns: dict[Any, Data], rows: int) -> tuple[Reals, list[Any]]:
    """A frame's columns as one matrix, and the type of each one's result."""
    arrays = [as_numbers(column, f"column {key!r} of values") for key, column in columns.items()]
    types = [result_type(array.dtype) for array in arrays]
    return np.array(arrays, np.result_type(np.float32, *types)).reshape(len(arrays), rows).T, types


def _of_pandas(values: Any) -> Labelled:
    pandas, types = sys.modules["pandas"], list[Any]()
    if values.ndim == 1:
        array = as_numbers(values, "values")
    elif len(kinds := set(values.dtypes)) == 1 and isinstance(kinds.pop(), np.dtype):
        array = as_numbers(values.to_numpy(), "values")
    else:
        labels = values.columns if values.columns.is_unique else range(values.shape[1])
        columns = {label: values.iloc[:, j] for j, label in enumerate(labels)}
        array, types = _side_by_side(columns, len(values))

    def wrap(result: Reals) -> Data:
        if values.ndim == 1:
            return pandas.Series(result, values.index, name=values.name, copy=False)
        frame = pandas.DataFrame(result, values.index, copy=False)
        frame = frame.astype(dict(enumerate(types))) if len(set(types)) > 1 else frame
        frame.columns = values.columns
        return frame

    names = ("index", "columns")[: values.ndim]
    return Labelled(array, wrap, names, lambda axis: _of_index(values.axes[axis]))


def _series_like(series: Any, result: Reals) -> Any:
    """The result as a narwhals series like `series`. NaN becomes null if `series` had nulls."""
    import narwhals.stable.v2 as nw

    made = nw.new_series(series.name, np.ascontiguousarray(result), backend=series.implementation)
    if not series.null_count():
        return made
    return made.to_frame().select(nw.when(~nw.nth(0).is_nan()).then(nw.nth(0)))[:, 0]


def _of_other_frame(values: Any) -> Labelled:
    import narwhals.stable.v2 as nw

    frame = nw.from_native(values, eager_only=True)
    array, types = _side_by_side({key: frame[key].to_native() for key in frame.columns}, len(frame))

    def wrap(result: Reals) -> Data:
        parts = zip(frame.columns, result.T, types, strict=True)
        columns = (_series_like(frame[key], column.astype(kind)) for key, column, kind in parts)
        return frame.with_columns(*columns).to_native()

    return Labelled(array, wrap)


def read_labelled(values: Data) -> Labelled:
    if is_instance(values, "xarray", "DataArray"):
        return _of_xarray(values)
    if is_instance(values, "pandas", "Series") or is_instance(values, "pandas", "DataFrame"):
        return _of_pandas(values)
    if is_instance(values, "xarray", "Dataset"):
        raise TypeError(
            "values is a Dataset; pass one of its variables, or smooth each with "
            "dataset.map(ps.smooth, axis=...)"
        )
    if is_partitioned(values):
        raise TypeError(
            "values is a Dask frame or series; pass values.to_dask_array(lengths=True), which "
            "stays lazy, or values.compute()"
        )
    if isinstance(values, np.ma.MaskedArray):
        return Labelled(as_numbers(values, "values"), np.ma.masked_invalid)
    if not isinstance(values, PLAIN) and not is_lazy(values):
        if as_frame(values, "values") is not None:
            return _of_other_frame(values)
        if (series := as_series(values, "values")) is not None:
            array = as_numbers(values, "values")
            return Labelled(array, lambda result: _series_like(series, result).to_native())
    return Labelled(_unless_lazy(values, "values"), lambda result: result)


def _by_dimension(weights: Any, values: Any) -> Any:
    """The data of the xarray `weights`, with its axes arranged as in `values`."""
    if others := [name for name in weights.dims if name not in values.dims]:
        raise ValueError(f"weights has the dimensions {others}, which values lacks")
    for name, index in weights.indexes.items():
        if name in values.indexes and not index.equals(values.indexes[name]):
            raise ValueError(
                f"weights and values have different coordinates along {name!r}; align them, as "
                "weights.reindex_like(values) does"
            )
    absent = [name for name in values.dims if name not in weights.dims]
    return weights.expand_dims(absent).transpose(*values.dims).data


def read_weights(weights: Data, values: Data, array: Any, axis: int) -> Any:
    """The weights in a shape that broadcasts against `array`, with the same number of axes. A
    series of weights for a frame runs along the axis that is smoothed."""
    if is_instance(weights, "xarray", "DataArray") and is_instance(values, "xarray", "DataArray"):
        found = _by_dimension(weights, values)
    elif as_frame(weights, "weights") is not None:
        check_paired(values=values, weights=weights)
        if as_frame(values, "values") is not None and {*values.columns} == {*weights.columns}:
            weights = weights[list(values.columns)]
        found = read_labelled(weights).array
    elif axis == 0 and not is_lazy(weights) and as_series(weights, "weights") is not None:
        check_paired(values=values, weights=weights)
        found = as_numbers(weights, "weights").reshape(-1, *[1] * (array.ndim - 1))
    else:
        found = weights
    found = found if is_lazy(found) and is_lazy(array) else as_numbers(found, "weights")
    shape = (1,) * (array.ndim - found.ndim) + found.shape
    if len(shape) > array.ndim or any(
        a not in (1, b) for a, b in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(
            f"weights has shape {found.shape}, which does not broadcast against that of values, "
            f"{array.shape}; give it an axis of length 1 where it does not vary, as in "
            "weights[:, None]"
        )
    return found.reshape(shape)
