"""Rows are paired by position. These checks refuse arguments whose labels contradict that."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from pysmooth._base.types import Data
from pysmooth._data.containers import PLAIN, as_frame, is_instance


class RowLabels(NamedTuple):
    """What an argument says about its rows."""

    # A pandas index, or None.
    labels: Any
    # The names of its dimensions, the rows' first. Any may be None.
    dimensions: tuple[Any, ...]


def rows_of(value: Data) -> RowLabels | None:
    """None for a container without labels."""
    if isinstance(value, dict):
        return next(filter(None, map(rows_of, value.values())), None)
    if isinstance(value, PLAIN):
        return value if isinstance(value, RowLabels) else None
    if is_instance(value, "xarray", "DataArray"):
        return RowLabels(value.indexes.get(value.dims[0]), value.dims) if value.ndim else None
    import narwhals.stable.v2 as nw

    value = nw.to_native(value, pass_through=True)
    if nw.dependencies.is_pandas_like_dataframe(value):
        return RowLabels(value.index, (value.index.name, value.columns.name))
    if nw.dependencies.is_pandas_like_series(value):
        return RowLabels(value.index, (value.index.name,))
    return RowLabels(None, (value.name,)) if is_instance(value, "pandas", "Index") else None


def _is_reordered(first: Any, second: Any) -> bool:
    """Whether two indexes hold the same labels, each as often, in different orders."""
    if first is None or second is None or len(first) != len(second) or first.equals(second):
        return False
    codes = first.to_flat_index().astype(object) if first.dtype != second.dtype else first
    ours, theirs = np.split(codes.append(second).factorize()[0], 2)
    return not np.array_equal(ours, theirs) and np.array_equal(np.sort(ours), np.sort(theirs))


def _check_dimensions(rows: RowLabels, name: str, other: RowLabels, other_name: str) -> None:
    along = rows.dimensions[0]
    if along is not None and along != other.dimensions[0] and along in other.dimensions[1:]:
        raise ValueError(
            f"the rows of {name} run along {along!r}, but {other_name} has that as its columns; "
            f"transpose {other_name}"
        )


def check_paired(**arguments: Data) -> None:
    """Raise if the arguments' labels show that their rows are not in the same order. Each argument
    has a row for each observation or query, or is the `RowLabels` of such a value."""
    labelled = [(name, rows) for name, value in arguments.items() if (rows := rows_of(value))]
    for (name, rows), (other_name, other) in itertools.combinations(labelled, 2):
        _check_dimensions(rows, name, other, other_name)
        _check_dimensions(other, other_name, rows, name)
        if _is_reordered(rows.labels, other.labels):
            raise ValueError(
                f"{name} and {other_name} have the same index labels in different orders; put "
                f"them in one order, or pair them by position by calling to_numpy() on {other_name}"
            )


def check_coordinates(x: Data, basis: Data) -> None:
    """Raise if the labels show that the columns of x and the rows of a basis differ in order."""
    if (rows := rows_of(basis)) is None or rows.labels is None:
        return
    if (frame := as_frame(x, "x")) is None:
        if np.ndim(x) == 1:
            check_paired(x=x, basis=basis)
        return
    names = tuple(map(str, rows.labels))
    if names != frame.names and sorted(names) == sorted(frame.names):
        raise ValueError(
            "the columns of x and the rows of basis have the same labels in different orders; put "
            "them in one order, or pair them by position with basis.to_numpy()"
        )
