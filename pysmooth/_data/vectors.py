"""Reading the vectors that projections act on: complete, numeric, and possibly sparse."""

from typing import Any

import numpy as np

from pysmooth._base.types import Data, Floats
from pysmooth._data.containers import is_sparse
from pysmooth._data.sparse import as_csr, is_single_precision
from pysmooth._data.tables import read_numbers, require_complete, table_source


def read_matrix(value: Data, name: str) -> Floats:
    """A finite (n, d) matrix, which may share the caller's memory. (n,) is one column."""
    return require_complete(read_numbers(value, name, copy=False), name)


def magnitude(values: Floats, axis: int | None = None) -> Any:
    """The largest absolute value, without a temporary copy."""
    return np.maximum(values.max(axis=axis), -values.min(axis=axis))


def read_vectors(value: Data, name: str, width: int, expected: str) -> tuple[Any, bool]:
    """Rows of `width` entries as a C-ordered or CSR array, and whether one bare vector was given.

    float32 stays float32. The entries may not have been checked to be finite. A linear map carries
    NaN and infinity into its result, where `check_mapped` finds them more cheaply.
    """
    if is_sparse(value):
        rows, flat = as_csr(value, name), value.ndim == 1
    elif type(value) is np.ndarray and value.dtype.char in "fd" and value.ndim == 2:
        rows, flat = np.require(value, value.dtype.char, ["C", "A"]), False
    else:
        table = read_numbers(value, name, copy=False)
        rows, flat = require_complete(table, name), table.layout.flat
        arrays = table_source(value, name).arrays
        dtypes = {array.dtype for array in (arrays if isinstance(arrays, list) else [arrays])}
        if is_single_precision(np.result_type(*dtypes)):
            rows = rows.astype(np.float32)
    bare = flat and width > 1
    shape = (rows.shape[0] * rows.shape[1],) if flat else rows.shape
    if flat:
        rows = rows.reshape((1, shape[0]) if bare else (shape[0], 1))
    if rows.shape[1] != width:
        raise ValueError(f"{name} must have {width} columns, {expected}; got shape {shape}")
    return rows, bare


def check_mapped(result: Any, rows: Any, name: str) -> None:
    """Explain why a linear map of `rows` is not finite, if it is not."""
    if np.isfinite(result).all():
        return
    if not is_sparse(rows):
        read_matrix(rows, name)
    elif not (finite := np.isfinite(rows.data)).all():
        row = np.searchsorted(rows.indptr, finite.argmin(), side="right") - 1
        raise ValueError(f"{name} holds NaN or infinity (first in row {row}); remove those rows")
    raise ValueError(f"{name} is so large that the result overflows {result.dtype}; rescale it")
