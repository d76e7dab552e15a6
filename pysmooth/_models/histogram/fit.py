"""Histogram regression."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, Self, get_args

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_choice, describe
from pysmooth._base.progress import Settings, check_settings
from pysmooth._base.public import public
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Floats, HistogramSelector, NanPolicy, Values
from pysmooth._core import column_bounds
from pysmooth._data.layout import Layout
from pysmooth._data.lengths import read_bandwidth, show_bandwidth
from pysmooth._data.reader import read_regression_rows
from pysmooth._data.rows import Rows
from pysmooth._data.tables import read_queries
from pysmooth._fit.groups.fit import GroupedFit
from pysmooth._fit.groups.hook import by_group, groupable
from pysmooth._fit.regression import (
    RegressionFit,
    Shared,
    check_fill_value,
    summable,
    without_own_share,
)
from pysmooth._models.histogram.bins import read_bins
from pysmooth._models.histogram.objective import CellError
from pysmooth._models.histogram.table import HistogramCells, joined_cells, list_cells
from pysmooth._noise.noise import AUTOMATIC
from pysmooth._select.choose import choose
from pysmooth._windows.cells import Cells, Grid
from pysmooth._windows.kernels import UNIFORM
from pysmooth._windows.window import Window


def _read_sides(value: Data, layout: Layout) -> Floats:
    sides = read_bandwidth(value, layout)
    if sides.ndim == 2:
        raise ValueError("a histogram's bandwidth must be a length or one per column, not a matrix")
    return sides


def _read_origin(value: Data, layout: Layout) -> Floats:
    if np.ndim(value) == 0 and not hasattr(value, "keys"):
        value = [[value] * layout.width]
    table = read_queries(value, layout, "origin")[0]
    if len(table.values) != 1 or table.missing is not None:
        raise ValueError(f"origin must be one point without missing values; got {describe(value)}")
    return np.array(table.values[0])


def _warn_of_far_origin(grid: Grid, x: Floats) -> None:
    distance = np.abs(grid.origin)
    if (far := distance / 1e12 > grid.sides).any():
        far &= distance / 4 > np.abs(np.median(x[:: len(x) // 256 + 1], axis=0))
    if far.any():
        warn(
            f"in column {far.argmax()} the origin is over 1e12 cells from most of x, so rounding "
            "blurs the cells' edges; pass an origin near the data"
        )


@public
class HistogramFit(RegressionFit, kind="histogram"):
    """What `histogram_regression` returns."""

    _joins: ClassVar[dict[str, Callable[..., Any]]] = {"cells": joined_cells}

    def __init__(self, shared: Shared, grid: Grid) -> None:
        super().__init__(shared)
        self._grid = grid
        y, unit = summable(self._rows.y)
        with shared.settings.running("fitting") as run:
            self._cells = Cells(grid, self._rows.x, y, self._rows.weights, run)
        totals = self._cells.totals
        with np.errstate(invalid="ignore"):
            self._means = totals[:, 1:] / totals[:, :1] * unit

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        cells = self._cells.locate(self._rows.x if at is None else at, run)
        return self._means.take(cells, axis=0)

    @property
    def _widened(self) -> str:
        return "bandwidth" if self._grid.edges is None else "edges in bins"

    @property
    def _width(self) -> float | None:
        return float(np.log(self._grid.sides).mean()) if self._grid.edges is None else None

    def _effective_df(self, run: _core.Run) -> float:
        # The leverages in each occupied cell add up to 1.
        return float(np.count_nonzero(self._cells.totals[:, 0]))

    def _held_out_residuals(self, run: _core.Run) -> Floats:
        x, weights = self._rows.x, self._rows.weights
        shares = self._uncertainty(x, run) * (1 if weights is None else weights / weights.mean())
        return without_own_share(self._rows.y - self._predict(None, run), shares)

    def _uncertainty(self, at: Floats, run: _core.Run) -> Floats:
        totals = self._cells.totals[:, 0]
        return np.asarray(totals.sum() / len(self._rows.y) / totals[self._cells.locate(at, run)])

    @property
    def bandwidth(self) -> Any:
        """The side of a cell: a length for one column, else one per column. None if `bins` gave
        edges."""
        grid = self._grid
        return show_bandwidth(grid.sides, self._rows.layout) if grid.edges is None else None

    def cells(self) -> HistogramCells:
        """Each occupied cell's edges, number of rows, mean and standard deviation.

        Cells are in order of their lower edges, by the first column and then the next. The standard
        deviation is √(Σ wᵢ(yᵢ − mean)² / Σ wᵢ), so it is 0 for one row. The cost is O(n·d).

        Examples
        --------
        >>> fit = ps.histogram_regression([0, 1, 5, 9], [10, 20, 40, 80], bins=[0, 2, 3, 8])
        >>> cells = fit.cells()
        >>> cells.lower, cells.upper, cells.count
        (array([0., 3.]), array([2., 8.]), array([2, 1]))
        >>> cells.mean, cells.std
        (array([15., 40.]), array([5., 0.]))
        """
        with self._settings.running("listing cells") as run:
            return list_cells(self._cells, self._rows, *summable(self._rows.y), run)

    def _parameters(self) -> dict[str, Any]:
        if self._grid.edges is not None:
            return {"bins": [len(edges) - 1 for edges in self._grid.edges]}
        return {"bandwidth": self.bandwidth}

    def _state(self) -> dict[str, Any]:
        grid = self._grid
        return self._shared.state() | {
            "bandwidth": grid.sides,
            "origin": grid.origin,
            "bins": grid.bins if grid.edges is None else grid.edges,
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        shared = Shared.from_state(state)
        stored, bounds = shared.rows.layout.as_stored, column_bounds(shared.rows.x)
        if state["bins"] is not None:
            return cls(shared, read_bins(state["bins"], stored, bounds))
        sides = _read_sides(state["bandwidth"], stored)
        origin = _read_origin(state["origin"], stored)
        return cls(shared, Grid.of_sides(bounds, sides, origin))


@public
@groupable
def histogram_regression(
    x: Data,
    y: Data,
    *,
    bandwidth: "Values | HistogramSelector" = "auto",
    bins: Data = None,
    origin: Data = None,
    fill_value: float | None = None,
    by: Data = None,
    weights: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
    progress: bool = False,
) -> HistogramFit | GroupedFit[HistogramFit]:
    """Average the responses in the query's cell of a grid.

    The estimate is Σ wᵢyᵢ / Σ wᵢ over the rows with the same ⌊(x − origin) / bandwidth⌋ as the
    query in every column. A value within rounding of an edge lies on it, so 4.3 opens a cell of
    side 0.1. Fitting costs O(n·d) and a query O(d); memory follows the occupied cells.

    Parameters
    ----------
    x : (n,) or (n, d) numbers, dates or durations; an array, list or data frame.
    y : (n,) or (n, r). Several responses share the cells.
    bandwidth : the side of a cell, one per column, or a selector: "auto" or "cv", with the rules
        of `local_polynomial`. On large data they score a fixed subset of the rows, and scale the
        result by the rate n^(−1/(d + 2)).
    bins : instead of a bandwidth, a number of cells, which divide the range of x as NumPy's do; or
        rising edges, which may be dates or infinite; or either for each column. The last cell is
        closed. Rows and queries outside the edges are in no cell.
    origin : a corner of a cell; each column's minimum by default. Not with `bins`.
    fill_value : the prediction in an empty cell. By default NaN, with a warning.
    by : a label for each row, or a frame of several keys. Each label then gets its own fit, and the
        result is a `GroupedFit`.
    weights : (n,), not negative. Only their ratios matter, and a zero deletes the row.
    nan_policy : "raise" or "omit", for rows with a missing value.
    workers : the number of threads, which never changes the result.
    progress : whether to show a bar on long work.

    Returns
    -------
    An immutable fit with `predict`, `cells`, `bandwidth`, `residuals`, `effective_df`, `cv_score`
    and `cv_curve`.

    Examples
    --------
    >>> fit = ps.histogram_regression([0, 1, 2, 3], [10, 20, 40, 80], bandwidth=2)
    >>> fit.predict([1.9, 2])
    array([15., 60.])
    """
    settings = check_settings(workers, progress)
    rows = read_regression_rows(x, y, nan_policy, weights=weights, by=by)
    fill = check_fill_value(fill_value)
    fit = functools.partial(_fit, bandwidth=bandwidth, bins=bins, origin=origin, fill=fill)
    return by_group(fit, rows, settings, by, nan_policy)


def _fit(
    rows: Rows, settings: Settings, *, bandwidth: Data, bins: Data, origin: Data, fill: float | None
) -> HistogramFit:
    layout, bounds = rows.layout, column_bounds(rows.x)
    selector = None
    if isinstance(bandwidth, str):
        selector = check_choice(bandwidth, "bandwidth", get_args(HistogramSelector))
    if bins is not None:
        if selector != "auto" or origin is not None:
            raise ValueError("bins sets the cells, so give no bandwidth or origin with it")
        grid = read_bins(bins, layout, bounds)
        return HistogramFit(Shared(rows, settings, fill), grid)

    corner, curve = bounds[0] if origin is None else _read_origin(origin, layout), None
    if selector is None:
        sides = _read_sides(bandwidth, layout)
    else:
        window = Window(UNIFORM, 0, 0, np.full(layout.width, np.nan), selector=selector)
        window, curve = choose(window, rows, AUTOMATIC, CellError(corner), settings)
        sides = window.lengths
    grid = Grid.of_sides(bounds, sides, corner)
    _warn_of_far_origin(grid, rows.x)
    return HistogramFit(Shared(rows, settings, fill, curve), grid)
