"""From a fit and the user's options to a table."""

from typing import Any

import numpy as np

from pysmooth._base.arguments import check_fraction, describe
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Floats
from pysmooth._core import column_bounds
from pysmooth._data.ends import read_pair, read_pairs
from pysmooth._data.geometry import refuse
from pysmooth._data.rows import Rows
from pysmooth._tables.refine import Outcome, refine
from pysmooth._tables.source import Source
from pysmooth._tables.table import Table
from pysmooth._windows.kernels import UNIFORM

_MOST_COLUMNS = 3


def _read_box(bounds: Data, rows: Rows) -> Floats:
    """The table's bounds, (2, d). An open end becomes the end of the data, or of the cycle."""
    box, layout = column_bounds(rows.x), rows.layout
    for j, column in enumerate(layout.columns):
        box[:, j] = (0, column.period) if column.period else box[:, j]
    if bounds is not None:
        pairs = enumerate(read_pairs(bounds, layout))
        ends = np.column_stack([read_pair(pair, layout, j) for j, pair in pairs])
        box = np.where(np.isfinite(ends), ends, box)
    if (box[0] > box[1]).any():
        raise ValueError(
            f"an open end of bounds stands for the data's, which leaves {describe(bounds)} empty; "
            "give both ends"
        )
    if (box[1] / 2 - box[0] / 2 > np.finfo(float).max / 2).any():
        raise ValueError("the table's width overflows; rescale x, or pass narrower bounds")
    return np.ascontiguousarray(box)


def _warn_if_missed(outcome: Outcome, tolerance: float) -> None:
    if not (missed := outcome.missed).any():
        return
    opening = f"the table cannot be held to tolerance={tolerance:g} in {outcome.queries:,} queries"
    if np.isinf(outcome.errors).any():
        warn(
            f"{opening}: it cannot follow the edge of the empty windows, where the fit turns NaN; "
            "pass bounds that leave them out, or fit with min_neighbors or a wider bandwidth"
        )
        return
    with np.errstate(over="ignore", divide="ignore"):
        reached = (outcome.errors[missed] / outcome.ranges[missed]).max()
    advice = "loosen the tolerance, or narrow the bounds"
    if outcome.jump is not None:
        place = ", ".join(f"{value:.3g}" for value in outcome.jump)
        advice = f"the fit jumps near ({place}), so widen the bandwidth or narrow the bounds"
    warn(
        f"{opening}: errors of {reached:.1e} of the fit's range were found, and there may be "
        f"larger ones; {advice}"
    )


def tabulate(source: Source, tolerance: Any, bounds: Data) -> Table:
    rows = source.rows
    if (width := rows.layout.width) > _MOST_COLUMNS:
        raise ValueError(f"tabulate takes up to {_MOST_COLUMNS} columns, and this fit has {width}")
    refuse(rows.layout.geometry, "tabulate", "predict on a grid instead", but=["period"])
    if source.kernel == UNIFORM:
        raise ValueError(
            "tabulate needs a smooth fit, and the uniform kernel makes a jump wherever a row "
            "enters the window; fit with another kernel"
        )
    tolerance, box = check_fraction(tolerance, "tolerance"), _read_box(bounds, rows)
    with source.settings.running("tabulating") as run:
        outcome = refine(source, box, tolerance, run)
    _warn_if_missed(outcome, tolerance)
    flat = rows.responses is None or rows.responses.layout.flat
    return Table(outcome.arrays, rows.layout, outcome.errors, flat, source.settings.workers)
