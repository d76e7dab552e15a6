"""The sides of a histogram's cells, by cross-validation."""

from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._core import column_bounds
from pysmooth._engine.cells import Cells, Grid
from pysmooth._tuning.held_out import HeldOut
from pysmooth._tuning.search import ColumnSearch, Curve, search_length

# A search takes some dozens of scores for each column, so it uses about this many locations, over
# the square of the number of columns, to stay within seconds.
_MOST_SCORED, _FEWEST_SCORED = 400_000, 5000


def held_out_score(data: HeldOut, grid: Grid, run: _core.Run) -> float:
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


def choose_sides(
    data: HeldOut, origin: Floats, run: _core.Run, tick: Callable[[], object]
) -> tuple[Floats, Curve]:
    """One side per column, and the candidates."""
    low, spread, high = data.length_range()
    dim = max(data.varying_columns, 1)
    part = data.thinned(max(_MOST_SCORED // dim**2, _FEWEST_SCORED), run)
    bounds, count = column_bounds(part.locations.x), len(part.locations)

    def score(sides: Floats) -> float:
        tick()
        return held_out_score(part, Grid.of_sides(bounds, sides, origin), run)

    if dim == 1:
        column = int(np.argmax(high > low))
        side, curve = search_length(
            lambda length: score(np.full(len(low), length)), low[column], high[column], rows=count
        )
        best, candidates = np.full(len(low), side), np.outer(curve.candidates, np.ones(len(low)))
        scores = curve.scores
    else:
        search = ColumnSearch(score, spread, low, high)
        search.explore(count)
        search.refine((0.5, 0.25), count)
        curve = search.curve()
        kept = curve.scores >= search.best_score
        best, candidates, scores = search.best, curve.candidates[kept], curve.scores[kept]
    # The best side falls as n^(-1/(d + 2)), in the d columns that have more than one cell.
    divided = best <= high / 2
    factors = np.where(divided, (len(part.x) / len(data.x)) ** (1 / (divided.sum() + 2)), 1)
    return best * factors, Curve(candidates * factors, part.in_units_of_y(scores))
