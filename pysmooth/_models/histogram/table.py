"""A histogram's occupied cells as a table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pysmooth import _core
from pysmooth._base.public import public
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.rows import Rows
from pysmooth._windows.cells import Cells


@public
@dataclass(frozen=True, eq=False)
class HistogramCells:
    """What `HistogramFit.cells` returns: an entry for each occupied cell.

    `lower` and `upper` are its edges, shaped and typed like rows of x. `count` is its number of
    rows. `mean` and `std` are weighted, and shaped like rows of y.
    """

    lower: Data
    upper: Data
    count: Integers
    mean: Floats
    std: Floats


def _deviations(residuals: Floats, cell: Integers, weights: Floats | None) -> Floats:
    """The root mean square in each cell. Each cell is scaled separately, so that squares cannot
    overflow."""
    sizes = np.zeros(cell.max() + 1)
    np.maximum.at(sizes, cell, np.abs(residuals))
    squares = np.square(residuals / np.where(sizes > 0, sizes, 1)[cell])
    totals = np.bincount(cell, squares if weights is None else squares * weights)
    return np.asarray(sizes * np.sqrt(totals / np.bincount(cell, weights)))


def list_cells(cells: Cells, rows: Rows, y: Floats, unit: Floats, run: _core.Run) -> HistogramCells:
    """`y` is the responses that the cells have added up, which were divided by `unit`."""
    located = cells.locate(rows.x, run)
    inside = np.flatnonzero(located >= 0)
    weights = None if rows.weights is None else rows.weights[inside]
    members = np.full(len(cells.totals), -1)
    members[located[inside]] = inside
    occupied = np.flatnonzero(members >= 0)
    lower, upper = cells.edges_around(rows.x[members[occupied]], run)
    order = _core.sorting_order(lower, run)
    occupied, places = occupied[order], np.empty_like(members)
    places[occupied] = np.arange(len(occupied))
    cell, totals = places[located[inside]], cells.totals[occupied]
    mean = totals[:, 1:] / totals[:, :1]
    std = np.column_stack([_deviations(r, cell, weights) for r in (y[inside] - mean[cell]).T])
    assert rows.responses is not None
    shown = (rows.responses.layout.show(values * unit) for values in (mean, std))
    show = rows.layout.show
    return HistogramCells(show(lower[order]), show(upper[order]), np.bincount(cell), *shown)


def joined_cells(
    parts: list[HistogramCells], join: Callable[[list[Floats]], Floats]
) -> HistogramCells:
    """Join the cells of responses that were fitted separately. `join` puts their columns side by
    side. A cell's count is the largest among the responses."""
    lower = np.concatenate([part.lower for part in parts])
    upper = np.concatenate([part.upper for part in parts])
    edges = np.column_stack([lower, upper])
    ranks = [np.unique(column, return_inverse=True)[1] for column in edges.T]
    _, firsts, places = np.unique(np.column_stack(ranks), True, True, axis=0)
    counts, fields = np.zeros(len(firsts), np.int64), []
    ends = np.cumsum([len(part.count) for part in parts])[:-1]
    for part, own in zip(parts, np.split(places.ravel(), ends), strict=True):
        counts[own] = np.maximum(counts[own], part.count)
        fields.append(np.full((2, len(firsts), part.mean.shape[1]), np.nan))
        fields[-1][:, own] = part.mean, part.std
    means, deviations = (join([field[k] for field in fields]) for k in (0, 1))
    return HistogramCells(lower[firsts], upper[firsts], counts, means, deviations)
