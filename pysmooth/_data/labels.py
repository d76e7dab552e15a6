"""Class labels and priors as people hold them, read into indicators."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.arguments import describe
from pysmooth._base.memory import require_memory
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.dataset import Dataset, check_same_rows, read_dataset
from pysmooth._data.frames import column_labels, is_zoned
from pysmooth._data.tables import read_numbers
from pysmooth._data.values import as_array, is_missing

_UNSORTABLE = "labels must be values that sort together, such as all strings or all numbers"


def _as_column(labels: Data) -> NDArray[Any]:
    if isinstance(labels, list | tuple):
        # NumPy alone would turn a NaN or a number among strings into text.
        if labels and isinstance(labels[0], tuple):
            return np.fromiter(labels, dtype=object)
        column = np.array(labels, dtype=object)
    elif isinstance(labels, np.ma.MaskedArray):
        column = np.asarray(labels.data)
    else:
        column = as_array(labels, "labels")
        kind = column.dtype.kind
        changed = (kind == "f" and np.isnan(column).any()) or (kind == "M" and is_zoned(labels))
        if changed and hasattr(labels, "to_list"):
            # Nullable integers would come back as floats, and dates without their time zone.
            column = np.array(labels.to_list(), dtype=object)
    if column.ndim == 0:
        raise TypeError(f"labels must be an array, list or series; got {describe(labels)}")
    if column.shape[1:] not in ((), (1,)):
        raise ValueError(f"labels must have shape (n,), one for each row; got {column.shape}")
    return column.reshape(-1)


def _narrowed(classes: list[Any]) -> NDArray[Any]:
    """In a NumPy dtype if one holds them exactly, and otherwise as objects."""
    if all(type(c) in (str, bytes, bool, int, float) or isinstance(c, np.generic) for c in classes):
        plain = np.array(classes)
        if list(plain) == classes:
            return plain
    return np.fromiter(classes, dtype=object)


def _encode_objects(column: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    # Hashing is far quicker than sorting every row by Python's comparisons.
    items = column.tolist()
    try:
        code_of = dict.fromkeys(items, -1)
        classes = sorted(item for item in code_of if not is_missing(item))
    except TypeError as error:
        raise TypeError(f"{_UNSORTABLE}; {error}") from None
    code_of.update(zip(classes, range(len(classes)), strict=True))
    return _narrowed(classes), np.fromiter(map(code_of.__getitem__, items), np.int64, len(items))


def encode_labels(labels: Data) -> tuple[NDArray[Any], Integers]:
    """The sorted distinct labels, and each row's place among them: -1 where it is missing."""
    if (names := column_labels(labels)) is not None and len(names) == 1:
        labels = labels[names[0]]
    column = _as_column(labels)
    present = np.ones(len(column), dtype=bool)
    if isinstance(labels, np.ma.MaskedArray):
        present = ~np.ma.getmaskarray(labels).reshape(-1)
    if column.dtype.kind in "fmM":
        present &= column == column
    codes = np.full(len(column), -1)
    if column.dtype.kind in "OT":
        classes, codes[present] = _encode_objects(column[present])
    else:
        classes, codes[present] = np.unique(column[present], return_inverse=True)
    if classes.dtype.kind == "c":
        raise TypeError(f"{_UNSORTABLE}; got complex numbers")
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("labels holds an infinity; remove those rows, or make them NaN")
    return classes, codes


def read_labelled(
    x: Data, labels: Data, weights: Data, nan_policy: Any
) -> tuple[Dataset, NDArray[Any]]:
    """Data whose responses are the indicators of the classes, and the classes.

    A label that only deleted rows have is no class.
    """
    unlabelled = read_dataset(x, None, weights, nan_policy)
    classes, codes = encode_labels(labels)
    check_same_rows(x, len(unlabelled.table.values), labels, len(codes), "labels")
    missing = codes < 0
    if nan_policy == "raise" and missing.any():
        raise ValueError(
            f"labels is missing in {missing.sum()} of its rows (the first is row "
            f'{missing.argmax()}); pass nan_policy="omit" to leave those rows out'
        )
    counted = ~missing if unlabelled.kept is None else ~missing & unlabelled.kept
    used = np.flatnonzero(np.bincount(codes[counted]))
    if len(used) < 2:
        found = f"only {describe(classes[used].tolist()[0])}" if len(used) else "none"
        among = "" if counted.all() else " among the complete rows with weight"
        raise ValueError(f"labels must hold two classes or more; got {found}{among}")
    # A search holds about six arrays of this shape at once.
    require_memory(
        6 * 8 * len(codes) * len(used),
        f"the indicators of {len(used):,} classes",
        "if the labels are measurements, use a regression",
    )
    indicators = (codes[:, None] == used).astype(np.float64)
    indicators[~counted] = np.nan
    return unlabelled.labelled(read_numbers(indicators, "labels", copy=False)), classes[used]


def class_shares(dataset: Dataset) -> Floats:
    """Each class's share of the weight."""
    assert dataset.y is not None
    totals = np.bincount(dataset.y.argmax(axis=1), dataset.weights)
    return np.asarray(totals / totals.sum())


def read_priors(priors: Data, classes: NDArray[Any]) -> Floats | None:
    """One number per class, of which only the ratios matter."""
    if priors is None:
        return None
    wanted = f"one number for each of the {len(classes)} classes, in their sorted order"
    if hasattr(priors, "keys"):
        # Such as value_counts(), whose order is not that of the classes.
        keys = list(priors.keys())
        timed = classes.dtype.kind in "mM" and not any(isinstance(key, int | str) for key in keys)
        by_label = dict(zip(np.array(keys, classes.dtype) if timed else keys, keys, strict=True))
        if set(by_label) == set(classes):
            priors = [priors[by_label[label]] for label in classes]
        elif keys != list(range(len(keys))) or isinstance(priors, dict):
            raise ValueError(f"priors has the keys {keys}, but the classes are {classes.tolist()}")
    values = read_numbers(priors, "priors").values
    if values.shape != (len(classes), 1):
        raise ValueError(f"priors must be {wanted}; got shape {np.shape(priors)}")
    if not ((values >= 0).all() and values.any()):
        raise ValueError(
            f"priors must not be negative, missing or all zero; got {describe(priors)}"
        )
    return values[:, 0]


def decode_labels(classes: NDArray[Any], codes: Any) -> Any:
    """The labels at these places; NaN for -1, in an array of objects if their dtype has none."""
    if np.any(codes < 0):
        kind = classes.dtype.kind
        blank = np.array(
            ["NaT" if kind in "mM" else np.nan], classes.dtype if kind in "fmM" else object
        )
        classes = np.concatenate([classes.astype(blank.dtype), blank])
    return classes[codes]
