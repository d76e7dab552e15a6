"""Reads an estimator's arguments into `Rows`, checking each against x in the same way."""

import numbers
from typing import Any, get_args

import numpy as np

from pysmooth._base.arguments import check_choice
from pysmooth._base.types import Data, Flags, Floats, Integers, NanPolicy
from pysmooth._data.containers import is_partitioned, lazy_error
from pysmooth._data.description import LINES, Description
from pysmooth._data.labels import encode_labels
from pysmooth._data.outcomes import read_outcomes
from pysmooth._data.pairing import check_paired
from pysmooth._data.rows import NO_EXTRAS, Extras, Rows, require_values
from pysmooth._data.tables import (
    Table,
    read_numbers,
    read_table,
    require_complete,
    with_gaps,
    with_kinds_of,
)
from pysmooth._data.text import warn_of_lookalikes

OMIT_ADVICE = 'pass nan_policy="omit" to leave those rows out'
_NAN_POLICIES = get_args(NanPolicy)
# The largest total of `counts`. Not far above it, adding 1 no longer changes a float.
_MOST_COUNTED = 1e15


def check_same_rows(rows: int, other_rows: int, name: str) -> None:
    if other_rows != rows:
        raise ValueError(f"x has {rows} rows but {name} has {other_rows}; they must match")


def require_labels(missing: Flags, name: str) -> None:
    if missing.any():
        raise ValueError(
            f"{name} is missing (NaN, NaT, None or masked) in {missing.sum()} of its rows (the "
            f"first is row {missing.argmax()}); {OMIT_ADVICE}"
        )


def read_points(x: Data, description: Description = LINES, *, copy: bool = True) -> Table:
    table = read_table(x, "x", copy=copy, description=description)
    if len(table.values) == 0:
        raise ValueError("x is empty; at least one row is needed")
    return table


def _read_table(value: Data, name: str, count: int, strict: bool) -> Table:
    """Numbers for each of `count` rows. If it is `strict`, none may be missing."""
    table = value if isinstance(value, Table) else read_numbers(value, name)
    check_same_rows(count, len(table.values), name)
    if strict and table.missing is not None:
        require_complete(table, name, OMIT_ADVICE)
    return table


def _read_amounts(value: Data, name: str, count: int, strict: bool) -> Floats:
    """One number for each row, which is not negative."""
    if isinstance(value, numbers.Number):
        raise ValueError(f"{name} must have shape ({count},), one for each row; got {value}")
    values = _read_table(value, name, count, strict).values
    if values.shape[1] != 1:
        raise ValueError(f"{name} must have shape ({count},); got {values.shape}")
    if (negative := values[:, 0] < 0).any():
        row = negative.argmax()
        raise ValueError(f"{name} must not be negative; row {row} has {values[row, 0]}")
    return values[:, 0]


def _read_sizes(value: Data, name: str, count: int, strict: bool) -> Floats:
    """Read trials or exposure. A single number applies to every row."""
    if isinstance(value, numbers.Number) or getattr(value, "shape", None) == ():
        value = np.full(count, value)
    return _read_amounts(value, name, count, strict)


def _read_counts(value: Data, name: str, count: int, strict: bool) -> Floats:
    counts = np.nan_to_num(_read_amounts(value, name, count, strict))
    if (wrong := counts != np.rint(counts)).any():
        raise ValueError(
            f"counts must be whole numbers; row {wrong.argmax()} has {counts[wrong.argmax()]}. "
            "For shares or importance, use weights"
        )
    if counts.max() > _MOST_COUNTED or counts.sum() > _MOST_COUNTED:
        raise ValueError(f"counts must add up to at most {_MOST_COUNTED:g}; use weights")
    return counts


def _read_clusters(value: Data, name: str, count: int, strict: bool) -> Integers:
    """Each row's cluster as an integer code, which is -1 where the label is missing."""
    labels, codes = encode_labels(value, name)
    check_same_rows(count, len(codes), name)
    warn_of_lookalikes(labels, name)
    if strict:
        require_labels(codes < 0, name)
    return codes


def _read_regressors(value: Data, name: str, count: int, strict: bool) -> Table:
    try:
        return _read_table(value, name, count, strict)
    except TypeError as error:
        cause = str(error).partition(";")[0]
        raise TypeError(
            f"{cause}; z must hold numbers, with a category as columns of 0 and 1"
        ) from None


# By the argument's name: its field in `Extras`, and its reader.
_READERS = {
    "weights": ("weights", _read_amounts),
    "clusters": ("clusters", _read_clusters),
    "trials": ("sizes", _read_sizes),
    "exposure": ("sizes", _read_sizes),
    "sizes": ("sizes", _read_sizes),
    "counts": ("counts", _read_counts),
    "z": ("z", _read_regressors),
}


def read_extras(count: int, strict: bool, given: dict[str, Data]) -> Extras:
    fields: dict[str, Any] = {}
    for name, value in given.items():
        if value is not None and name in _READERS:
            field, read = _READERS[name]
            fields[field] = read(value, name, count, strict)
    if "counts" in fields and (fields["counts"] != 1).any():
        fields["weights"] = fields.get("weights", 1) / _largest(fields) * fields["counts"]
    if "clusters" in fields and (unlabelled := fields["clusters"] < 0).any():
        fields["weights"] = np.where(unlabelled, 0, fields.get("weights", 1.0))
    return Extras(**fields) if fields else NO_EXTRAS


def _largest(fields: dict[str, Any]) -> float:
    """A power of two near the largest weight. Counts times weights could overflow without it."""
    largest = np.fmax.reduce(fields["weights"], initial=0) if "weights" in fields else 1
    return float(np.ldexp(1.0, np.frexp(largest)[1] - 1))


def read_beside(
    table: Table,
    x: Data,
    y: Data,
    nan_policy: Any,
    given: dict[str, Data],
    *,
    with_outcomes: bool = False,
) -> Rows:
    strict = check_choice(nan_policy, "nan_policy", _NAN_POLICIES) == "raise"
    count, extras = len(table.values), NO_EXTRAS
    given = {name: value for name, value in given.items() if value is not None}
    if given or type(x) is not np.ndarray:
        check_paired(x=x, y=y, **given)
    if strict and table.missing is not None:
        require_complete(table, "x", OMIT_ADVICE)
    if with_outcomes and "trials" not in given:
        y = read_outcomes(y) or y
    responses = None if y is None else with_gaps(_read_table(y, "y", count, strict))
    if given:
        extras = read_extras(count, strict, given)
    return Rows(table, responses, extras)


def read_rows(
    x: Data, y: Data, nan_policy: Any, description: Description = LINES, **given: Data
) -> Rows:
    """Check an estimator's data. `y` is None for a density.

    `given` holds the other arguments that have an entry for each row, by name. Of `by` and
    `labels`, which are read elsewhere, only the row labels are compared with the others'.
    If `x` is `Rows` already, as when a classifier calls its estimator, it is returned as it is.
    """
    if type(x) is Rows:
        return x
    arrays = type(x) is type(y) is np.ndarray
    if not arrays and (is_partitioned(x) or is_partitioned(y)):
        raise lazy_error(x, "x") if is_partitioned(x) else lazy_error(y, "y")
    table = read_points(x, description)
    rows = read_beside(table, x, y, nan_policy, given, with_outcomes=description.with_outcomes)
    if nan_policy == "omit" and rows.responses is not None and rows.has_gaps:
        require_values(rows.responses, "y")
    return rows.require_some().without_rounding()


def read_regression_rows(
    x: Data, y: Data, nan_policy: Any, description: Description = LINES, **given: Data
) -> Rows:
    if y is None:
        raise TypeError("y must be an array of responses; got None")
    return read_rows(x, y, nan_policy, description, **given)


def read_chunk(
    x: Data, y: Data, weights: Data, nan_policy: Any, at: Data, description: Description = LINES
) -> Rows:
    """Like `read_rows`, but all rows may be omitted. A column that is entirely missing takes its
    kind from the queries."""
    table = read_table(x, "x", description=description)
    table = table._replace(layout=with_kinds_of(at, table))
    return read_beside(table, x, y, nan_policy, {"weights": weights})


def require_one_response(rows: Rows, estimator: str) -> None:
    if (count := rows.y.shape[1]) > 1:
        raise ValueError(f"{estimator} takes one response, and y has {count} columns; fit each")
