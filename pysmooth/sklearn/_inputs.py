"""What the estimators need to know about their input before pysmooth reads it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from pysmooth._base.types import Data, Flags
from pysmooth._data.categories import holds_categories, is_pandas_categorical
from pysmooth._data.containers import as_frame
from pysmooth._data.tables import table_source
from pysmooth._data.values import is_missing


def has_categories_or_times(X: Data, as_declared: bool) -> bool:
    """Whether a column of X holds categories, dates or durations. With `as_declared`, any pandas
    categorical counts."""
    if issparse(X) or (as_frame(X, "X") is None and np.asarray(X).dtype.kind not in "OSUT"):
        return False
    if np.ndim(X) != 2:
        return False
    arrays, given = table_source(X, "X").columns()
    declared = as_declared and any(map(is_pandas_categorical, given))
    timed = any(array.dtype.kind in "mM" for array in arrays)
    return declared or timed or any(map(holds_categories, arrays, given))


def _unusable_entries(column: NDArray[Any]) -> Flags:
    if column.dtype.kind in "OT":
        return np.array([is_missing(item) or item in (np.inf, -np.inf) for item in column], bool)
    return ~np.isfinite(column) if column.dtype.kind in "fmM" else np.zeros(len(column), bool)


def incomplete_rows(value: Data, name: str) -> Flags:
    """Whether each row has a missing or infinite entry."""
    columns, _ = table_source(value, name).columns()
    return np.asarray(np.any([_unusable_entries(column) for column in columns], axis=0))


def require_complete(value: Data, name: str) -> None:
    """Refuse missing or infinite values. pysmooth's own error would advise `nan_policy`, which the
    estimators do not take."""
    if value is not None and not issparse(value) and (rows := incomplete_rows(value, name)).any():
        raise ValueError(
            f"{name} is missing (NaN, NaT, None or masked) or infinite in {rows.sum()} of its rows "
            f"(the first is row {rows.argmax()}); remove those rows, or fill in their values"
        )
