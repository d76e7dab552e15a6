"""Chooses a local polynomial's bandwidth by fitting stand-in rows made from a sketch."""

import bisect
from dataclasses import dataclass
from typing import Any

import numpy as np

from pysmooth._base.runtime import make_run
from pysmooth._base.types import Data, Floats, KernelName
from pysmooth._data.layout import Layout
from pysmooth._data.lengths import show_bandwidth, showable_bandwidth
from pysmooth._models.polynomial.fit import LocalPolynomialFit
from pysmooth._models.polynomial.function import local_polynomial
from pysmooth._select.choose import for_more_rows
from pysmooth._select.squared_error import SquaredError
from pysmooth._windows.sums import count_terms
from pysmooth.dask._pools import Pools
from pysmooth.dask._sketch import NoRows, Sketch, capacity, require_rows


@dataclass(frozen=True)
class Windows:
    """The part of the choice that each chunk's task needs."""

    bandwidth: Data
    layout: Layout
    # The bandwidth as `layout` stores it; None if the pilot is the fit to all the rows.
    lengths: Floats | None
    min_neighbors: int


@dataclass(frozen=True)
class Choice:
    windows: Windows
    pilot: LocalPolynomialFit


def _stand_ins(pools: Pools, most: int) -> tuple[Floats, Floats, Floats]:
    """Make at most `most` rows (x, y, weights) with the pools' weights, means and standard errors.

    One row for each pool would not do, because windows are widened by their number of rows, and
    the levels of a factor are cross-validated row by row.
    """
    limits = range(1, most + 1)
    limit = bisect.bisect_right(limits, most, key=lambda k: np.minimum(pools.counts, k).sum())
    copies = np.minimum(pools.counts, limit).astype(np.int64)
    pool = np.arange(len(copies)).repeat(copies)
    rank = np.arange(len(pool)) - (copies.cumsum() - copies)[pool]
    signs = np.where(rank < (copies - copies % 2)[pool], 1 - 2 * (rank % 2), 0)
    # A response that only a share of the rows have is noisier in its mean.
    shares = np.where(pools.shares > 0, pools.shares, np.nan)
    variances = (
        pools.squares / pools.weights[:, None] / shares**2 * (copies / pools.counts)[:, None]
    )
    deviations = np.sqrt(np.nan_to_num(variances, posinf=0))
    y = np.where(pools.shares > 0, pools.y, np.nan)[pool] + signs[:, None] * deviations[pool]
    return pools.x[pool], y, (pools.weights / copies)[pool]


def choose_for_regression(
    sketch: Sketch | NoRows,
    *,
    degree: int,
    kernel: KernelName,
    fill_value: float | None,
    workers: int | None,
    described: dict[str, Any],
) -> Choice:
    sketch = require_rows(sketch)
    layout, pools, rows = sketch.layout, sketch.pools, sketch.whole
    assert pools is not None
    if rows is None:
        x, y, weights = _stand_ins(pools, 4 * capacity(layout.width))
        rows = {"x": x, "y": y} | ({"weights": weights} if np.ptp(weights) else {})
    terms = count_terms(layout.dim, degree)
    pilot = local_polynomial(
        rows["x"],
        rows["y"],
        weights=rows.get("weights"),
        degree=degree,
        kernel=kernel,
        # Stand-ins are fewer than the rows, so a searched number of neighbours would not carry
        # over.
        min_neighbors=None if sketch.whole else SquaredError().fewest_rows(terms),
        fill_value=fill_value,
        nan_policy="omit",
        workers=workers,
        **described if sketch.whole else sketch.as_stored(described),
    )
    if sketch.whole:
        return Choice(Windows(pilot.bandwidth, layout, None, pilot.min_neighbors), pilot)
    share = pools.counts.sum() / sketch.rows
    # Responses that are missing in different rows have a fit each, and the first chose the window.
    chooser = getattr(pilot, "_first", pilot)
    lengths = for_more_rows(
        chooser._window, chooser._rows, share, SquaredError(), make_run(workers)
    )
    lengths = showable_bandwidth(lengths, layout)
    windows = Windows(show_bandwidth(lengths, layout), layout, lengths, pilot.min_neighbors)
    return Choice(windows, pilot)
