"""The classes of labelled rows: their indicators, shares and priors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.arguments import describe
from pysmooth._base.memory import require_memory
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.frames import as_mapping
from pysmooth._data.labels import encode_labels
from pysmooth._data.reader import check_same_rows, require_labels
from pysmooth._data.rows import Rows
from pysmooth._data.tables import read_numbers
from pysmooth._data.text import warn_of_lookalikes


def with_classes(
    unlabelled: Rows, labels: Data, nan_policy: Any, most_indicators: float
) -> tuple[Rows, NDArray[Any]]:
    """Return the rows, with the classes' indicators as their responses, and the sorted classes.

    With more than `most_indicators` classes, the only response is each row's code, which is the
    index of its class. A label is not a class if all its rows are omitted or have zero weight.
    """
    classes, codes = encode_labels(labels)
    check_same_rows(len(unlabelled.table.values), len(codes), "labels")
    warn_of_lookalikes(classes, "labels")
    missing = codes < 0
    if nan_policy == "raise":
        require_labels(missing, "labels")

    def labelled(values: Floats) -> tuple[Rows, NDArray[Any]]:
        responses = read_numbers(values, "labels", copy=False)
        return Rows(unlabelled.table, responses, unlabelled.extras, of_classes=True), classes[used]

    counted = ~missing if unlabelled.kept is None else ~missing & unlabelled.kept
    used = np.flatnonzero(np.bincount(codes[counted]))
    if len(used) < 2:
        found = f"only {describe(classes[used].tolist()[0])}" if len(used) else "none"
        among = "" if counted.all() else " among the complete rows with weight"
        raise ValueError(f"labels must hold two classes or more; got {found}{among}")
    if len(used) > most_indicators:
        return labelled(np.where(counted, used.searchsorted(codes), np.nan))
    # A search holds about six arrays of this shape at once.
    require_memory(
        6 * 8 * len(codes) * len(used),
        f"the indicators of {len(used):,} classes",
        "if the labels are measurements, use a regression",
    )
    indicators = (codes[:, None] == used).astype(np.float64)
    indicators[~counted] = np.nan
    return labelled(indicators)


def class_codes(rows: Rows) -> Integers:
    """The class of each row that counts, from its indicators or its one column of codes."""
    codes = rows.y[:, 0] if rows.y.shape[1] == 1 else rows.y.argmax(axis=1)
    return np.asarray(codes, dtype=np.int64)


def class_shares(rows: Rows) -> Floats:
    """Each class's share of the weight."""
    totals = np.bincount(class_codes(rows), rows.weights)
    return np.asarray(totals / totals.sum())


def read_priors(priors: Data, classes: NDArray[Any]) -> Floats | None:
    """One number per class, of which only the ratios matter."""
    if priors is None:
        return None
    wanted = f"one number for each of the {len(classes)} classes, in their sorted order"
    if not isinstance(priors, tuple) and (labelled := as_mapping(priors)) is not None:
        # Match by label, since a series such as value_counts() is not in the order of the classes.
        keys = list(labelled.keys())
        timed = classes.dtype.kind in "mM" and not any(isinstance(key, int | str) for key in keys)
        by_label = dict(zip(np.array(keys, classes.dtype) if timed else keys, keys, strict=True))
        if set(by_label) == set(classes):
            priors = [labelled[by_label[label]] for label in classes]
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
    """The labels with these codes. A code of -1 gives NaN or NaT, in an array of objects if the
    labels' dtype has no missing value."""
    if np.any(codes < 0):
        kind = classes.dtype.kind
        blank = np.array(
            ["NaT" if kind in "mM" else np.nan], classes.dtype if kind in "fmM" else object
        )
        classes = np.concatenate([classes.astype(blank.dtype), blank])
    return classes[codes]
