"""Arguments as Dask arrays of whole rows.

Chunks are bare arrays, so whatever else a container knows is used up here: column names, row
labels, masks and time zones.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.extras import require
from pysmooth._base.types import Data
from pysmooth._data.description import Description, describe_columns, periods_by_column
from pysmooth._data.frames import as_mapping
from pysmooth._data.layout import NUMBERS, Layout
from pysmooth._data.pairing import check_paired
from pysmooth._data.tables import Source, query_source, table_source, typed_columns
from pysmooth._data.values import as_array, as_floats
from pysmooth._data.zones import check_same_zones, is_zoned

_da = require("dask.array", "dask")

# Queries that are not chunked already are split so that a summary holds about this many numbers.
_SUMMARY_SIZE = 1 << 21


def _is_chunked(value: Data, name: str) -> bool:
    if value is None:
        raise TypeError(f"{name} must be an array; got None")
    if hasattr(type(value), "to_dask_array"):
        raise TypeError(f"{name} is a Dask data frame or series; pass {name}.to_dask_array()")
    return isinstance(value, _da.Array)


def _plain(block: Data, name: str) -> NDArray[Any]:
    """Without a mask, and of a dtype that does not depend on whether it had one."""
    array = as_array(block, name)
    return as_floats(array, name) if array.dtype.kind in "biu" else array


def _from_chunks(array: Any, name: str) -> Any:
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (n,) or (n, d); got {array.shape}")
    # Joining chunks drops their masks, and an array does not always know that they have any.
    meta = np.empty((0,) * array.ndim, np.float64 if array.dtype.kind in "biu" else array.dtype)
    array = array.map_blocks(_plain, name, meta=meta)
    return array.rechunk({1: -1}) if array.numblocks[1:] > (1,) else array


def _as_matrix(source: Source, name: str) -> NDArray[Any]:
    """Of objects only if its columns differ in dtype."""
    if not isinstance(source.arrays, list) and source.arrays.dtype.kind in "biufmM":
        return _plain(source.arrays, name)
    columns = [_plain(array, label) for array, label in typed_columns(source.arrays, name)]
    if not columns:
        raise ValueError(f"{name} has no columns")
    if len({"f" if column.dtype.kind == "f" else column.dtype for column in columns}) > 1:
        columns = [np.fromiter(column, dtype=object) for column in columns]
    return np.column_stack(columns)


def _from_memory(source: Source, name: str) -> Any:
    matrix = _as_matrix(source, name)
    # Dask cannot size chunks of objects.
    chunks = -1 if matrix.dtype.kind == "O" else ("auto", -1)
    array = _da.from_array(matrix, chunks=chunks)
    return array[:, 0] if source.bare else array


def paired(value: Data, name: str, rows: Any, rows_name: str) -> Any:
    """A Dask array that is chunked like `rows`."""
    if _is_chunked(value, name):
        array = _from_chunks(value, name)
    else:
        array = _from_memory(table_source(value, name), name)
    size, wanted = array.shape[0], rows.shape[0]
    if np.isnan([size, wanted]).any():
        if array.numblocks[0] != rows.numblocks[0]:
            raise ValueError(
                f"{rows_name} and {name} have different chunks of unknown size; call "
                "compute_chunk_sizes() on both"
            )
        return array
    if size != wanted:
        raise ValueError(f"{rows_name} has {wanted} rows but {name} has {size}; they must match")
    return array.rechunk({0: rows.chunks[0]})


def _checked_rows(zoned: bool, block: NDArray[Any]) -> NDArray[Any]:
    check_same_zones(is_zoned(block), zoned, "at")
    return block


def _checked_queries(zoned: bool, block: NDArray[Any]) -> NDArray[Any]:
    check_same_zones(zoned, is_zoned(block), "at")
    return block


@dataclass
class ChunkedRows:
    """x and the arguments paired with it, by name. The layout tells nothing of kinds."""

    arrays: dict[str, Any]
    layout: Layout

    def check_zones(self, value: Data, name: str) -> None:
        check_same_zones(self.layout.zoned, is_zoned(value), name)

    def describe(self, period: Data, metric: Any) -> dict[str, Any]:
        """Both options, as a chunk without names can take them."""
        layout = self.layout
        if period is not None and layout.zoned:
            raise ValueError(
                "period cannot be combined with a time zone in chunks, which hold none; give x and "
                "at as their wall clock shows them, as with tz_localize(None)"
            )
        if self.arrays["x"].dtype.kind == "f":
            # The names may show that the latitude and the longitude are swapped.
            describe_columns(layout, Description(metric=metric), [])
        if period is not None and as_mapping(period) is not None:
            periods = periods_by_column(period, layout)
            period = [periods.get(j) for j in range(layout.width)]
        return {"period": period, "metric": metric}

    def queries(self, at: Data, numbers_per_query: int) -> tuple[Any, bool]:
        """The queries as chunked rows, and whether one bare point was given.

        Dates in chunks of objects show their zone only to a task, so a task checks them.
        """
        x, layout = self.arrays["x"], self.layout
        if at is None:
            return x, False
        if _is_chunked(at, "at"):
            single = at.ndim == (0 if layout.width == 1 else 1) and at.size != 0
            queries = _from_chunks(at[None] if single else at, "at")
            if queries.dtype == object and layout.zoned is not None:
                check = functools.partial(_checked_queries, layout.zoned)
                queries = queries.map_blocks(check, meta=queries._meta)
            return queries, single
        source = query_source(at, layout, "at")
        if source.shape is not None:
            raise ValueError(
                f"at must have shape (m, {layout.width}) for data in chunks; reshape it"
            )
        matrix, zoned = _as_matrix(source, "at").copy(), is_zoned(source.given)
        check_same_zones(layout.zoned, zoned, "at")
        if x.dtype == object and zoned is not None:
            self.arrays["x"] = x.map_blocks(functools.partial(_checked_rows, zoned), meta=x._meta)
        chunks = max(_SUMMARY_SIZE // numbers_per_query, 1), -1
        return _da.from_array(matrix, chunks=chunks), source.bare


def read_rows(x: Data, **others: Data) -> ChunkedRows:
    names = zoned = None
    if _is_chunked(x, "x"):
        array = _from_chunks(x, "x")
    else:
        source = table_source(x, "x")
        array, names, zoned = _from_memory(source, "x"), source.names, is_zoned(source.given)
    check_paired(x=x, **others)
    arrays = {name: paired(value, name, array, "x") for name, value in others.items()}
    layout = Layout(array.ndim == 1, names, (NUMBERS,) * (*array.shape, 1)[1], zoned)
    return ChunkedRows({"x": array} | arrays, layout)
