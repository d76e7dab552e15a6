"""Reads the labels that mark rows as belonging together."""

import numpy as np

from pysmooth._base.types import Data, Flags, Integers
from pysmooth._data.dataset import Dataset, check_same_rows
from pysmooth._data.labels import encode_labels
from pysmooth._data.pairing import check_paired
from pysmooth._data.tables import read_numbers

# With fewer, the spread between clusters says next to nothing of a standard error.
FEWEST_CLUSTERS = 5


def _encode(labels: Data) -> Integers:
    whole = type(labels) is np.ndarray and labels.dtype.kind in "iu" and labels.ndim == 1
    # Small whole numbers are codes already, which saves a sort.
    if whole and len(labels) and labels.min() >= 0 and labels.max() < 4 * len(labels):
        return np.asarray(labels, dtype=np.int64)
    try:
        return encode_labels(labels)[1]
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("labels", "clusters", 1)) from None


def _require_labels(missing: Flags) -> None:
    if missing.any():
        raise ValueError(
            f"clusters has {missing.sum()} missing labels (first in row {missing.argmax()}); "
            'label or remove those rows, or pass nan_policy="omit" to a regression'
        )


def read_clusters(
    dataset: Dataset, labels: Data, nan_policy: str, **given: Data
) -> tuple[Dataset, Integers | None]:
    """The data without the rows whose label is missing, and a code for each input row, which
    `number_clusters` takes as a label. `given` are the user's other arguments that have rows."""
    if labels is None:
        return dataset, None
    check_paired(**given, clusters=labels)
    codes, rows = _encode(labels), len(dataset.table.values)
    check_same_rows(rows, len(codes), "clusters")
    if nan_policy != "omit":
        _require_labels(codes < 0)
    if codes.min() >= 0:
        return dataset, codes
    weights, counted = np.zeros(rows), slice(None) if dataset.kept is None else dataset.kept
    weights[counted] = 1 if dataset.weights is None else dataset.weights
    weights[codes < 0] = 0
    if not weights.any():
        raise ValueError("no row is left: each has a missing value or a weight of zero")
    table = read_numbers(weights, "weights")
    return Dataset(dataset.table, dataset.responses, table), np.maximum(codes, 0)


def number_clusters(labels: Data, rows: int, kept: Flags | None = None) -> Integers:
    """The cluster of each kept row, numbered from 0 without gaps."""
    codes = _encode(labels)
    check_same_rows(rows, len(codes), "clusters")
    _require_labels(codes < 0 if kept is None else kept & (codes < 0))
    codes = codes if kept is None else codes[kept]
    numbers = np.cumsum(np.bincount(codes) > 0)
    if numbers[-1] < FEWEST_CLUSTERS:
        raise ValueError(
            f"clusters must mark at least {FEWEST_CLUSTERS} clusters; got {numbers[-1]}. Fit so "
            "few one by one, or make their label a column of x"
        )
    return (numbers - 1)[codes]
