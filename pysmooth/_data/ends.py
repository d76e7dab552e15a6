"""Reads `bounds`: the two ends of each column."""

import math

import numpy as np

from pysmooth._base.arguments import describe
from pysmooth._base.types import Data
from pysmooth._data.geometry import Role, refuse
from pysmooth._data.layout import Layout
from pysmooth._data.tables import read_queries


def _is_sequence(value: Data) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _read_end(end: Data, open_end: float, layout: Layout, j: int) -> float:
    if end is None or (isinstance(end, float | np.floating) and end == open_end):
        return open_end
    refuse(layout.only(j).geometry, f"bounds on {layout.label(j)}", "give None for that column")
    table, single = read_queries(end, layout.only(j), "bounds")
    if not single or table.missing is not None:
        raise ValueError(f"each end of bounds must be one value, or None; got {describe(end)}")
    return float(table.values[0, 0])


def read_pairs(bounds: Data, layout: Layout) -> list[Data]:
    """Each column's (low, high), as the user gave it."""
    wanted = f"bounds must be (low, high), or a list with one such pair per column ({layout.width})"
    if not _is_sequence(bounds):
        raise TypeError(f"{wanted}; got {describe(bounds)}")
    # A single pair applies to every column that can have bounds. If none can, it is applied to all,
    # so that the error names one of them.
    lines = [column.role[0] == Role.LINE for column in layout.columns]
    shared: Data = [bounds if line or not any(lines) else None for line in lines]
    pairs = bounds if any(map(_is_sequence, bounds)) else shared
    pairs = [(None, None) if pair is None else pair for pair in pairs]
    if len(pairs) != layout.width or not all(_is_sequence(p) and len(p) == 2 for p in pairs):
        raise ValueError(f"{wanted}; got {describe(bounds)}")
    return pairs


def read_pair(pair: Data, layout: Layout, j: int) -> tuple[float, float]:
    """Column j's stored ends, which are infinite where it is open."""
    low, high = _read_end(pair[0], -math.inf, layout, j), _read_end(pair[1], math.inf, layout, j)
    if not low < high:
        raise ValueError(f"bounds must have low < high; got {describe(pair)}")
    if any(1e300 < abs(end) < math.inf for end in (low, high)):
        raise ValueError(f"bounds {describe(pair)} are too large; give None for an open end")
    return low, high
