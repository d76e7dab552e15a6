"""Reads `bins`: for each column, a number of cells or their edges."""

from typing import Any

import numpy as np

from pysmooth._base.arguments import check_integer
from pysmooth._base.types import Data, Floats
from pysmooth._data.columns import Column
from pysmooth._data.frames import in_column_order
from pysmooth._data.layout import Layout
from pysmooth._data.tables import read_queries
from pysmooth._data.values import as_array, as_floats, as_typed
from pysmooth._windows.cells import Grid


def _is_sequence(value: Any) -> bool:
    return (
        hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0 and not isinstance(value, str)
    )


def _by_column(value: Data, layout: Layout) -> list[Any]:
    value = in_column_order(value, layout, "bins")
    if hasattr(value, "keys") and not hasattr(value, "ndim"):
        raise ValueError(f"bins is keyed by {list(value.keys())}, which are not the names of x")
    if not _is_sequence(value):
        return [value] * layout.width
    if len(value) == layout.width:
        return list(value)
    if layout.width == 1 and len(value) > 1:
        return [value]
    raise ValueError(
        f"bins must be a count, or have a count or a sequence of edges for each of the "
        f"{layout.width} columns of x; got {len(value)} entries"
    )


def _read_edges(value: Data, layout: Layout, j: int) -> Floats:
    name = "bins" if layout.width == 1 else f"bins for {layout.label(j)}"
    if (array := as_array(value, name)).ndim != 1 or len(array) < 2:
        raise ValueError(f"{name} must be a flat sequence of two or more edges; got {array.shape}")
    if (
        type(layout.columns[j]) is Column
        and (typed := as_typed(array, name)).dtype.kind not in "mM"
    ):
        # Unlike a query, an edge may be infinite.
        edges = np.array(as_floats(typed, name))
    else:
        edges = np.array(read_queries(value, layout.only(j), name)[0].values[:, 0])
    if not (rising := edges[1:] > edges[:-1]).all():
        raise ValueError(
            f"the edges in {name} must rise, with none missing; edge {rising.argmin() + 1} is not "
            "above the one before"
        )
    return edges


def read_bins(value: Data, layout: Layout, bounds: Floats) -> Grid:
    """`bounds` are those of x, which a count divides."""
    entries = _by_column(value, layout)
    given = {j: _read_edges(e, layout, j) for j, e in enumerate(entries) if _is_sequence(e)}
    counts = [
        1 if j in given else check_integer(entry, "bins", low=1, high=2**62)
        for j, entry in enumerate(entries)
    ]
    if not given:
        return Grid.of_bins(bounds, np.array(counts))
    # A column with edges of its own must not fail the checks of a count.
    counted = np.isin(np.arange(layout.width), list(given), invert=True)
    regular = Grid.of_bins(bounds * counted, np.array(counts))
    return Grid.of_edges(
        [given[j] if j in given else regular.bin_edges(j) for j in range(len(counts))]
    )
