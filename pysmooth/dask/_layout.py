"""The kinds, levels and origins of columns that come in chunks.

Each chunk supplies a few example rows that include all its levels. The in-memory reader then reads
these together, so the columns are interpreted as they would be in memory.
"""

import functools
from typing import Any

import numpy as np

from pysmooth._base.extras import require
from pysmooth._base.types import Data, Integers
from pysmooth._data.categories import holds_categories, is_pandas_categorical
from pysmooth._data.containers import is_instance, is_partitioned
from pysmooth._data.description import Description, named_categories
from pysmooth._data.layout import Layout
from pysmooth._data.outcomes import read_outcomes
from pysmooth._data.reader import read_points
from pysmooth._data.tables import table_source
from pysmooth._data.values import as_typed
from pysmooth._splines.fitting import MOST_COEFFICIENTS
from pysmooth.dask._arrays import bare, example, is_lazy
from pysmooth.dask._partitions import Partitions, take_rows
from pysmooth.dask._reader import encode_chunk


def _holds_numbers(value: Data) -> bool:
    """Whether the dtypes alone show that every column holds numbers."""
    dtypes = value.dtypes if is_partitioned(value) and value.ndim == 2 else [value.dtype]
    return all(dtype.kind in "biuf" for dtype in dtypes)


def _check_levels(count: int, label: str) -> None:
    if count > MOST_COEFFICIENTS:
        raise ValueError(
            f"{label} has more than {MOST_COEFFICIENTS:,} levels, which is the limit; drop it, or "
            "merge its rare levels"
        )


def _telling_rows(part: Data, name: str, named: set[int]) -> Integers:
    """The positions of example rows: one for each level of each category, and one with a value in
    each other column."""
    source, rows = table_source(part, name), [np.zeros(1, dtype=np.int64)]
    for j, (array, given) in enumerate(zip(*source.columns(), strict=True)):
        label = f"column {source.names[j] if source.names else j!r} of {name}"
        if j in named or is_pandas_categorical(given) or holds_categories(array, given):
            levels, codes = encode_chunk(given, label)
            _check_levels(len(levels), label)
            # The last entry is for a row whose level is missing (code -1).
            rows.append(np.zeros(len(levels) + 1, dtype=np.int64))
            rows[-1][codes] = np.arange(len(codes))
        else:
            rows.append(np.flatnonzero(~np.isnan(as_typed(array, label)))[:1])
    return np.unique(np.concatenate(rows))


def _gather(named: dict[str, set[int]], _: int, parts: dict[str, Data]) -> Any:
    """The number of rows, and for each argument a list that holds its example rows."""
    if len(first := next(iter(parts.values()))) == 0:
        return None
    telling = ([take_rows(v, _telling_rows(v, name, named[name]))] for name, v in parts.items())
    return len(first), *telling


def _with_levels_in_order(whole: Data, first: Data) -> Data:
    """Where partitions have their own categories, those are joined in the order in which they
    appear. They are sorted instead, as they would be in memory."""
    if whole.ndim == 2:
        for j in range(whole.shape[1]):
            whole.isetitem(j, _with_levels_in_order(whole.iloc[:, j], first.iloc[:, j]))
    elif is_pandas_categorical(whole) and not whole.cat.categories.equals(first.cat.categories):
        return whole.cat.reorder_categories(whole.cat.categories.sort_values())
    return whole


def _joined(parts: list[Data], rows: int) -> Data:
    """Concatenate the example rows and repeat them, up to `rows` in all. Without the repeats, a
    column of text would look like an identifier."""
    if isinstance(parts[0], np.ndarray):
        whole = (np.ma if any(map(np.ma.isMaskedArray, parts)) else np).concatenate(parts)
    else:
        whole = require("dask.dataframe.dispatch", "dask").concat(parts)
        whole = _with_levels_in_order(whole.copy(), parts[0])
    return take_rows(whole, np.arange(min(2 * len(whole), max(rows, len(whole)))) % len(whole))


def _labelled(rows: Data, like: Data) -> Data:
    """Restore the column names that an xarray has and its chunks lack."""
    if not is_instance(like, "xarray", "DataArray"):
        return rows
    coordinates = {name: like.indexes[name] for name in like.dims[1:] if name in like.indexes}
    return type(like)(rows, coordinates, like.dims, like.name)


def _made_up(value: Data) -> Data:
    if is_partitioned(value):
        return example(value)
    return _labelled(np.zeros((2, *value.shape[1:]), bare(value).dtype), value)


def read_layouts(
    partitions: Partitions, x: Data, y: Data, description: Description
) -> tuple[Layout, Layout | None]:
    """The layout of x, and the layout of y if it holds two levels instead of numbers. This takes a
    pass over the chunks, unless all columns are plain numbers."""
    known = {"x": _made_up(x) if is_lazy(x) else x, "y": _made_up(y) if is_lazy(y) else y}
    source, named = table_source(known["x"], "x"), {}
    categories = named_categories(description, source.names, source.width)
    if is_lazy(x) and (categories or not _holds_numbers(x)):
        named["x"] = categories
    if description.with_outcomes and is_lazy(y) and not _holds_numbers(y):
        named["y"] = set()
    if named:
        if (found := partitions.add_up(functools.partial(_gather, named), list(named))) is None:
            raise ValueError("x is empty; at least one row is needed")
        for name, parts in zip(named, found[1:], strict=True):
            known[name] = _labelled(_joined(parts, found[0]), x if name == "x" else y)
    layout = read_points(known["x"], description).layout
    for j, column in layout.categories.items():
        _check_levels(len(column.levels), layout.label(j))
    outcomes = read_outcomes(known["y"]) if description.with_outcomes else None
    return layout, outcomes and outcomes.layout
