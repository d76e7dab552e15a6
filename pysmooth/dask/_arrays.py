"""Arguments as Dask arrays of whole rows.

Chunks are plain NumPy arrays, so this module handles whatever else a container holds: column names,
row labels, masks and time zones.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.extras import require
from pysmooth._base.types import Data
from pysmooth._data.clocks import find_zone
from pysmooth._data.columns import Column
from pysmooth._data.containers import NamedColumns, is_instance, is_partitioned, text_labels
from pysmooth._data.description import Description, describe_columns, periods_by_column
from pysmooth._data.frames import as_mapping, frame_columns
from pysmooth._data.layout import NUMBERS, Layout
from pysmooth._data.pairing import check_paired
from pysmooth._data.tables import (
    Source,
    on_clock_of,
    query_source,
    read_table,
    table_source,
    typed_columns,
)
from pysmooth._data.values import as_array, as_floats
from pysmooth._data.zones import check_same_zones, is_zoned

_da = require("dask.array", "dask")
_dask = require("dask", "dask")

# The columns of x if any has a period on the local time of a time zone, and otherwise empty. Chunks
# hold those dates as local times.
Clocks = tuple[Column, ...]

# Queries that are not chunked already are split so that a summary holds about this many numbers.
_SUMMARY_SIZE = 1 << 21


def is_chunked(value: Data, name: str) -> bool:
    if value is None:
        raise TypeError(f"{name} must be an array; got None")
    return isinstance(bare(value), _da.Array)


def is_lazy(value: Data) -> bool:
    return is_partitioned(value) or isinstance(bare(value), _da.Array)


def bare(value: Data) -> Data:
    return value.data if is_instance(value, "xarray", "DataArray") else value


def _names(value: Data) -> tuple[str, ...] | None:
    """The column names of a chunked array. Only an xarray has any."""
    labels = text_labels(value, 1) if bare(value) is not value and value.ndim == 2 else None
    return None if labels is None else tuple(labels)


def example(value: Data) -> Data:
    """A few made-up rows with the columns and types of a Dask frame or series."""
    return require("dask.dataframe.utils", "dask").meta_nonempty(value._meta)


def _plain(block: Data, name: str) -> NDArray[Any]:
    """The block without its mask. Integers always become floats, so that the dtype does not depend
    on whether there was a mask."""
    array = as_array(block, name)
    return as_floats(array, name) if array.dtype.kind in "biu" else array


def from_chunks(array: Any, name: str) -> Any:
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (n,) or (n, d); got {array.shape}")
    # Joining chunks drops their masks, and an array does not always know that they have any.
    meta = np.empty((0,) * array.ndim, np.float64 if array.dtype.kind in "biu" else array.dtype)
    array = array.map_blocks(_plain, name, meta=meta)
    return array.rechunk({1: -1}) if array.numblocks[1:] > (1,) else array


def _as_matrix(source: Source, name: str, clocks: Clocks = ()) -> NDArray[Any]:
    """The source as a matrix, whose dtype is object only if its columns differ in dtype."""
    if not clocks and not isinstance(source.arrays, list) and source.arrays.dtype.kind in "biufmM":
        return _plain(source.arrays, name)
    typed = typed_columns(source.arrays, name)
    columns = [_plain(array, label) for array, label in typed]
    if clocks and len(clocks) != len(columns):
        raise ValueError(f"{name} has {len(columns)} columns, but x has {len(clocks)}")
    for j, clock in enumerate(clocks):
        columns[j] = on_clock_of(clock, columns[j], source.columns()[1][j], typed[j][1])
    if not columns:
        raise ValueError(f"{name} has no columns")
    if len({"f" if column.dtype.kind == "f" else column.dtype for column in columns}) > 1:
        columns = [np.fromiter(column, dtype=object) for column in columns]
    return np.column_stack(columns)


def _read_part(part: Data, name: str, clocks: Clocks, like: Layout | None) -> NDArray[Any]:
    """Read a partition of a frame or a chunk of an array. Queries take the columns of `like`."""
    source = table_source(part, name) if like is None else query_source(part, like, name)
    matrix = _as_matrix(source, name, clocks)
    return matrix[:, 0] if part.ndim == 1 else matrix


def _bundled(names: list[str], *parts: Data) -> dict[str, Data]:
    check_paired(**(bundle := dict(zip(names, parts, strict=True))))
    return bundle


def delayed_partitions(**values: Data) -> dict[str, list[Any]]:
    """The partitions of those values that are Dask frames or series, by name.

    They are optimised as one expression. Otherwise each column of a merged or shuffled frame would
    get a shuffle of its own, and so its own order of the rows.
    """
    if not (frames := {name: value for name, value in values.items() if is_partitioned(value)}):
        return {}
    first = next(iter(frames))
    for name, frame in frames.items():
        check_chunk_counts(frame.npartitions, name, frames[first].npartitions, first)
    joint = require("dask.dataframe", "dask").map_partitions(
        functools.partial(_bundled, list(frames)),
        *frames.values(),
        meta=(None, object),
        enforce_metadata=False,
        transform_divisions=False,
        align_dataframes=False,
    )
    # A full optimisation may merge files, and the partitions would no longer match other chunks.
    bundles = joint.simplify().to_delayed(optimize_graph=False)
    return {name: [bundle[name] for bundle in bundles] for name in frames}


def _from_partitions(
    value: Data, name: str, partitions: list[Any], clocks: Clocks = (), like: Layout | None = None
) -> Any:
    """A Dask frame or series as a Dask array, whose chunk sizes are unknown."""
    read = functools.partial(_read_part, name=name, clocks=clocks, like=like)
    try:
        meta = read(example(value))[:0]
    except TypeError:
        # The error would quote a made-up value.
        types = value.dtypes.to_dict() if value.ndim == 2 else value.dtype
        raise TypeError(
            f"{name} must hold numbers, dates or durations, and has the types {types}; convert or "
            "drop the other columns"
        ) from None
    shape = (np.nan, *meta.shape[1:])
    parts = map(_dask.delayed(read, pure=True), partitions)
    chunks = [_da.from_delayed(part, shape, meta=meta) for part in parts]
    return _da.concatenate(chunks, allow_unknown_chunksizes=True)


def _from_memory(source: Source, name: str, clocks: Clocks = ()) -> Any:
    matrix = _as_matrix(source, name, clocks)
    # Dask cannot size chunks of objects.
    chunks = -1 if matrix.dtype.kind == "O" else ("auto", -1)
    array = _da.from_array(matrix, chunks=chunks)
    return array[:, 0] if source.bare else array


def paired(
    value: Data, name: str, rows: Any, rows_name: str, partitions: dict[str, list[Any]]
) -> Any:
    """A Dask array that is chunked like `rows`. `partitions` is from `delayed_partitions`."""
    if is_chunked(value, name):
        array = from_chunks(bare(value), name)
    elif is_partitioned(value):
        array = _from_partitions(value, name, partitions[name])
    else:
        array = _from_memory(table_source(value, name), name)
    return rechunked(array, name, rows.chunks[0], rows_name)


def check_chunk_counts(count: int, name: str, wanted: int, rows_name: str) -> None:
    if count != wanted:
        raise ValueError(
            f"{rows_name} and {name} have different chunks of unknown size; take both from one "
            "frame, or call compute_chunk_sizes() on both arrays"
        )


def rechunked(array: Any, name: str, sizes: tuple[float, ...], rows_name: str) -> Any:
    """Rechunk the array to these numbers of rows. If any size is unknown, only check that the
    number of chunks matches."""
    size, wanted = array.shape[0], sum(sizes)
    if np.isnan([size, wanted]).any():
        check_chunk_counts(array.numblocks[0], name, len(sizes), rows_name)
        return array
    if size != wanted:
        raise ValueError(f"{rows_name} has {wanted} rows but {name} has {size}; they must match")
    return array.rechunk({0: sizes})


def _checked_rows(zoned: bool, block: NDArray[Any]) -> NDArray[Any]:
    check_same_zones(is_zoned(block), zoned, "at")
    return block


def _checked_queries(zoned: bool, block: NDArray[Any]) -> NDArray[Any]:
    check_same_zones(zoned, is_zoned(block), "at")
    return block


@dataclass
class ChunkedRows:
    """x and the arguments paired with it, by name. The layout lists every column as numbers,
    whatever it holds."""

    arrays: dict[str, Any]
    layout: Layout
    clocks: Clocks
    # Whether there is a period.
    cyclic: bool
    # The partitions of the arguments that are Dask frames or series.
    partitions: dict[str, list[Any]]

    def check_zones(self, value: Data, name: str) -> None:
        check_same_zones(self.layout.zoned, is_zoned(value), name)

    def describe(self, period: Data, metric: Any) -> dict[str, Any]:
        """`period` and `metric`, in a form that suits a chunk without column names."""
        layout = self.layout
        if self.arrays["x"].dtype.kind == "f":
            # The names may show that the latitude and the longitude are swapped.
            describe_columns(layout, Description(metric=metric), [])
        if period is not None and as_mapping(period) is not None:
            periods = periods_by_column(period, layout)
            period = [periods.get(j) for j in range(layout.width)]
        return {"period": period, "metric": metric}

    def _chunked_queries(self, at: Data) -> tuple[Any, bool]:
        layout, names, at = self.layout, _names(at), bare(at)
        if names and layout.names:
            columns = NamedColumns(names, names.index)
            at = at[:, frame_columns(columns, "at", layout.names)]
        single = at.ndim == (0 if layout.width == 1 else 1) and at.size != 0
        queries = from_chunks(at[None] if single else at, "at")
        if queries.dtype == object and layout.zoned is not None:
            check = functools.partial(_checked_queries, layout.zoned)
            queries = queries.map_blocks(check, meta=queries._meta)
        if self.clocks:
            meta = np.empty((0,) * queries.ndim, self.arrays["x"].dtype)
            queries = queries.map_blocks(_read_part, "at", self.clocks, None, meta=meta)
        return queries, single

    def queries(self, at: Data, numbers_per_query: int) -> tuple[Any, bool]:
        """The queries as chunked rows, and whether one bare point was given.

        Only a task can see the time zone of dates in a chunk of objects, so a task checks it.
        """
        x, layout = self.arrays["x"], self.layout
        if at is None:
            return x, False
        if is_chunked(at, "at"):
            return self._chunked_queries(at)
        source = query_source(example(at) if is_partitioned(at) else at, layout, "at")
        if source.shape is not None:
            raise ValueError(
                f"at must have shape (m, {layout.width}) for data in chunks; reshape it"
            )
        check_same_zones(layout.zoned, zoned := is_zoned(source.given), "at")
        if zoned and self.cyclic and layout.zoned is None and x.dtype.kind == "M":
            _require_utc(source)
        if x.dtype == object and zoned is not None and layout.zoned is None:
            self.arrays["x"] = x.map_blocks(functools.partial(_checked_rows, zoned), meta=x._meta)
        if is_partitioned(at):
            parts = self.partitions.get("at") or delayed_partitions(at=at)["at"]
            return _from_partitions(at, "at", parts, self.clocks, layout), False
        chunks = max(_SUMMARY_SIZE // numbers_per_query, 1), -1
        matrix = _as_matrix(source, "at", self.clocks).copy()
        return _da.from_array(matrix, chunks=chunks), source.bare


def _require_utc(queries: Source) -> None:
    if {find_zone(given) for given in queries.columns()[1]} - {None, "UTC"}:
        raise ValueError(
            "at has a time zone, but x is an array, which holds none, so period would wrap on the "
            "clock of UTC; pass x as the series itself and not its to_dask_array(), or give at in "
            "UTC"
        )


def read_rows(
    x: Data, period: Data, split: dict[str, list[Any]] | None = None, **others: Data
) -> ChunkedRows:
    """Read x and the arguments paired with it. Any that is None is left out, except y. `split` has
    the partitions of arguments that the caller has already passed to `delayed_partitions`."""
    others = {name: value for name, value in others.items() if value is not None or name == "y"}
    clocks: Clocks = ()
    split = split or {}
    whole = {name: value for name, value in ({"x": x} | others).items() if name not in split}
    partitions = split | delayed_partitions(**whole)
    if is_chunked(x, "x"):
        array, names, zoned = from_chunks(bare(x), "x"), _names(x), None
    else:
        known = example(x) if is_partitioned(x) else x
        source = table_source(known, "x")
        names, zoned = source.names, is_zoned(source.given)
        if zoned and period is not None:
            clocks = read_table(known, "x", description=Description(period)).layout.columns
        array = (
            _from_memory(source, "x", clocks)
            if known is x
            else _from_partitions(x, "x", partitions["x"], clocks)
        )
    check_paired(x=x, **others)
    arrays = {name: paired(value, name, array, "x", partitions) for name, value in others.items()}
    layout = Layout(array.ndim == 1, names, (NUMBERS,) * (*array.shape, 1)[1], zoned)
    return ChunkedRows({"x": array} | arrays, layout, clocks, period is not None, partitions)
