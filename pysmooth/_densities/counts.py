"""Rows that stand for several, as in a frequency table."""

import numpy as np

from pysmooth._base.types import Data, Floats
from pysmooth._data.dataset import OMIT_ADVICE, Dataset, check_same_rows
from pysmooth._data.layout import NUMBERS, Layout
from pysmooth._data.tables import Table, read_numbers, require_complete

# Floats must tell one row more from this many.
_MOST_ROWS = 1e15


def reweighted(table: Table, weights: Floats | None) -> Dataset:
    """There is a weight for each input row, and 0 for one that does not count."""
    if weights is None:
        return Dataset(table, None, None)
    return Dataset(table, None, Table(weights[:, None], Layout(True, None, (NUMBERS,)), None))


def by_input_row(dataset: Dataset, weights: Floats | None) -> Floats | None:
    """The weights of the rows that count, with 0 for the others."""
    if dataset.kept is None:
        return weights
    result = np.zeros(len(dataset.kept))
    result[dataset.kept] = 1 if weights is None else weights
    return result


def with_counts(dataset: Dataset, counts: Data, nan_policy: str) -> tuple[Dataset, Floats]:
    """The dataset whose weights include the counts, and the count of each input row."""
    rows = len(dataset.table.values)
    if np.isscalar(counts):
        raise ValueError(f"counts must have shape ({rows},), one for each row; got {counts!r}")
    table = read_numbers(counts, "counts")
    check_same_rows(rows, len(table.values), "counts")
    if table.layout.width != 1:
        raise ValueError(f"counts must have shape ({rows},); got {table.values.shape}")
    if nan_policy == "raise":
        require_complete(table, "counts", OMIT_ADVICE)
    values = np.nan_to_num(table.values[:, 0])
    if (wrong := (values < 0) | (values != np.rint(values))).any():
        raise ValueError(
            f"counts must be whole numbers and not negative; row {wrong.argmax()} has "
            f"{values[wrong.argmax()]}. For shares or importance, use weights"
        )
    if values.max() > _MOST_ROWS or values.sum() > _MOST_ROWS:
        raise ValueError(f"counts must add up to at most {_MOST_ROWS:g}; use weights")
    weights = by_input_row(dataset, dataset.weights)
    if values.max() > 1 or values.min() < 1:
        dataset = reweighted(dataset.table, values if weights is None else values * weights)
    if len(dataset.x) == 0:
        raise ValueError("no row is left: each has a missing value, or a weight or count of zero")
    return dataset.without_noise(), values


def of_kept_rows(dataset: Dataset, counts: Floats | None) -> Floats | None:
    """None if each stands for one."""
    counts = dataset.of_kept(counts)
    return None if counts is None or counts.max() == 1 else counts
