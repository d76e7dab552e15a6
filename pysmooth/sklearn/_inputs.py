"""X as scikit-learn checks it or, where its columns are more than numbers, as it was given."""

import numbers
from typing import Any

import numpy as np
from sklearn.utils import get_tags, validation

from pysmooth._base.types import Data
from pysmooth._data.containers import NamedColumns, as_frame, is_sparse
from pysmooth._data.geometry.categories import holds_categories
from pysmooth._data.tables import table_source


class Columns:
    """Mixed into the estimators that have these parameters. One that was pickled without them finds
    their defaults here."""

    period: Data = None
    metric: Any = "euclidean"
    categorical: Data = None
    # Whether X went to pysmooth as it was given.
    _as_given = False


def _has_categories(X: Data) -> bool:
    if is_sparse(X) or (as_frame(X, "X") is None and np.asarray(X).dtype.kind not in "OSUT"):
        return False
    return np.ndim(X) == 2 and any(map(holds_categories, *table_source(X, "X").columns()))


def count_rows(X: Any) -> int:
    if is_sparse(X):
        return int(X.shape[0])
    return len(X.column(X.labels[0]) if isinstance(X, NamedColumns) else X)


def row_weights(sample_weight: Data, X: Any) -> Data:
    """One number stands for every row's weight."""
    single = isinstance(sample_weight, numbers.Number) or getattr(sample_weight, "ndim", 1) == 0
    return np.full(count_rows(X), sample_weight) if single else sample_weight


def _named(estimator: Any, X: Any) -> Any:
    names = getattr(estimator, "feature_names_in_", None)
    return X if names is None else NamedColumns.of_matrix(names, X)


def _sparse_option(estimator: Any, X: Data) -> dict[str, Any]:
    takes = is_sparse(X) and get_tags(estimator).input_tags.sparse
    return {"accept_sparse": "csr"} if takes else {}


def training_data(estimator: Any, X: Data, y: Data = "no_validation", **options: Any) -> Any:
    """X with its names, and y if that is given."""
    described = (getattr(estimator, name, None) is not None for name in ("period", "categorical"))
    estimator._as_given = np.ndim(X) == 2 if any(described) else _has_categories(X)
    options |= _sparse_option(estimator, X)
    if estimator._as_given:
        return validation.validate_data(estimator, X, y, skip_check_array=True)
    checked = validation.validate_data(estimator, X, y, **options)
    if isinstance(checked, tuple):
        return _named(estimator, checked[0]), checked[1]
    return _named(estimator, checked)


def queries(estimator: Any, X: Data, **options: Any) -> Any:
    validation.check_is_fitted(estimator)
    options |= _sparse_option(estimator, X)
    as_given = getattr(estimator, "_as_given", False)
    return validation.validate_data(estimator, X, reset=False, skip_check_array=as_given, **options)
