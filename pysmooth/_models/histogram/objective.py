"""The held-out squared error of a histogram."""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._core import column_bounds
from pysmooth._select.budgets import HISTOGRAM
from pysmooth._select.held_out import HeldOut
from pysmooth._select.objective import Objective, Score, SizeScore
from pysmooth._windows.cells import Cells, Grid
from pysmooth._windows.window import Window


def _error(data: HeldOut, grid: Grid, run: _core.Run) -> float:
    locations, (weights, y) = data.locations, data.pooled
    cells = Cells(grid, locations.x, y, weights, run)
    totals = cells.totals.take(cells.locate(locations.x, run), axis=0)
    if not data.by_location:
        totals, weights, y = locations.by_row(totals), data.weights, data.y
    own = 1.0 if weights is None else weights[:, None]
    others = totals[:, :1] - own
    others[others <= 1e-12 * own] = np.nan
    predictions = (totals[:, 1:] - own * y) / others
    return data.score_locations(predictions) if data.by_location else data.score_rows(predictions)


class CellError(Objective):
    """The held-out error of a histogram. A window's lengths are the sides of the cells."""

    budget = HISTOGRAM
    any_order = False
    # The score jumps whenever an edge passes a row.
    smooth = False

    def __init__(self, origin: Floats) -> None:
        self._origin = origin

    def reduce(self, data: HeldOut, count: float) -> HeldOut:
        return data.fewer_locations(count)

    def bias_order(self, degree: int) -> int:
        return 1

    def report(self, data: HeldOut, scores: Floats) -> Floats:
        return data.in_units_of_y(scores)

    def scorer(self, data: HeldOut, window: Window, run: _core.Run) -> Score:
        bounds = column_bounds(data.locations.x)
        return lambda cell: _error(data, Grid.of_sides(bounds, cell.lengths, self._origin), run)

    def size_scorers(self, data: HeldOut, window: Window, run: _core.Run) -> tuple[SizeScore, None]:
        score, ones = self.scorer(data, window, run), np.ones(len(window.lengths))
        return lambda side: score(window.sized(side * ones)), None
