"""Splits arguments into delayed chunks that keep their containers, and makes passes over them.

Unlike the bare arrays of `_arrays`, these keep their categories.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pysmooth._base.extras import require
from pysmooth._base.types import Data, Integers
from pysmooth._data.containers import is_partitioned
from pysmooth._data.pairing import check_paired
from pysmooth._data.reader import check_same_rows
from pysmooth._data.tables import table_source
from pysmooth.dask._arrays import (
    bare,
    check_chunk_counts,
    delayed_partitions,
    from_chunks,
    is_chunked,
    rechunked,
)

_dask = require("dask", "dask")

# The number of summaries that one task adds up.
_FAN_IN = 4


def take_rows(value: Data, rows: slice | Integers) -> Data:
    """Select rows by position."""
    return value.iloc[rows] if hasattr(type(value), "iloc") else value[rows]


def _count_rows(value: Data, name: str) -> int:
    return len(table_source(value, name).columns()[0][0])


def _chunk_sizes(x: Data) -> tuple[float, ...]:
    """The number of rows in each chunk, or NaN where it is unknown. x must not be a Dask frame."""
    if is_chunked(x, "x"):
        return tuple(from_chunks(bare(x), "x").chunks[0])
    return (_count_rows(x, "x"),)


def _split(value: Data, name: str, sizes: tuple[float, ...]) -> list[Any]:
    """Split an array, or a value in memory, into delayed chunks of the same sizes as those of x."""
    if is_chunked(value, name):
        array = bare(value)
        fits = np.isnan([*sizes, array.shape[0]]).any() or array.chunks[0] == sizes
        # Joining chunks would drop their masks, so they first become floats, with NaN.
        if not fits or array.numblocks[1:] not in ((), (1,)):
            array = from_chunks(array, name)
        array = rechunked(array, name, sizes, "x")
        return list(array.to_delayed().ravel())
    count = _count_rows(value, name)
    if len(sizes) == 1:
        return [_dask.delayed(value, traverse=False)]
    if np.isnan(sizes).any():
        raise ValueError(
            f"{name} is in memory, but the chunks of x are of unknown size; make {name} a column "
            "of the same frame, or call compute_chunk_sizes() on an array"
        )
    ends = np.cumsum((0, *sizes)).tolist()
    check_same_rows(ends[-1], count, name)
    pieces = (take_rows(value, slice(start, end)) for start, end in itertools.pairwise(ends))
    return [_dask.delayed(piece, traverse=False) for piece in pieces]


def add(*summaries: Any) -> Any:
    """Add summaries, skipping None. Tuples add entry by entry, unless they define `__add__`."""
    present = [summary for summary in summaries if summary is not None]
    if not present:
        return None
    kind = type(present[0])
    if not issubclass(kind, tuple) or kind.__add__ is not tuple.__add__:
        return sum(present[1:], present[0])
    entries = (add(*entry) for entry in zip(*present, strict=True))
    return getattr(kind, "_make", tuple)(entries)


def _summarise(
    summarise: Callable[[int, dict[str, Data]], Any], number: int, names: Sequence[str], *parts: Any
) -> Any:
    try:
        with np.errstate(all="ignore"):
            return summarise(number, dict(zip(names, parts, strict=True)))
    except (TypeError, ValueError) as error:
        error.add_note(f"This is in chunk {number}, and rows are counted from its start.")
        raise


class Partitions:
    def __init__(self, x: Data, **others: Data) -> None:
        check_paired(x=x, **others)
        self._parts = delayed_partitions(x=x, **others)
        sizes = (math.nan,) * len(self._parts["x"]) if is_partitioned(x) else _chunk_sizes(x)
        for name, value in ({"x": x} | others).items():
            if is_partitioned(value):
                check_chunk_counts(len(self._parts[name]), name, len(sizes), "x")
            else:
                self._parts[name] = _split(value, name, sizes)

    def add_up(
        self, summarise: Callable[[int, dict[str, Data]], Any], names: Sequence[str] | None = None
    ) -> Any:
        """Make one pass, and return the sum of `summarise(number, arguments)` over the chunks.
        `names` selects the arguments, by default all. The order of addition is fixed, so running a
        lost task again does not change the result."""
        names = names or list(self._parts)
        tasks = [
            _dask.delayed(functools.partial(_summarise, summarise, number, names), "summarise")(
                *own
            )
            for number, own in enumerate(zip(*(self._parts[name] for name in names), strict=True))
        ]
        while len(tasks) > 1:
            starts = range(0, len(tasks), _FAN_IN)
            tasks = [_dask.delayed(add)(*tasks[start : start + _FAN_IN]) for start in starts]
        return tasks[0].compute()
