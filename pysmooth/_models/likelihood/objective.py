"""The deviance of a candidate window: on held-out rows, or against a pilot."""

import math
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._data.rows import Extras, Rows, as_responses
from pysmooth._data.tables import Table
from pysmooth._models.likelihood.model import Extra, Likelihood, distinct_responses, outcomes_of
from pysmooth._models.likelihood.pilot import likelihood_pilot
from pysmooth._noise.families import (
    ROWS_PER_OUTCOME,
    Family,
    likelihood_terms,
    stabilised,
    stabilised_rows,
    sufficient_statistics,
)
from pysmooth._select.budgets import LIKELIHOOD
from pysmooth._select.held_out import HeldOut
from pysmooth._select.objective import Distances, Objective, Score, Sizes
from pysmooth._select.pilots import Pilot, Target
from pysmooth._windows.space import varying_columns
from pysmooth._windows.window import Window

# With more combinations of levels than this, each would have too few cells.
_MOST_STRATA = 32
# Beyond this leverage, one Newton step is a poor approximation to leaving a row out.
_HEAVY = 0.5
# To be compared with a pilot, one column is pooled into this many cells.
_LINE_CELLS = 4096


def _pooled(rows: Rows, starts: Integers, x: Floats | None = None) -> Rows:
    """Pool each run of rows into one row that keeps all its events. By default, that row lies at
    the run's middle row."""
    if x is None:
        x = rows.x[(starts + np.append(starts[1:], len(rows.x))) // 2]
    weights = np.ones(len(rows.x)) if rows.weights is None else rows.weights
    exposed = weights if rows.sizes is None else weights * rows.sizes
    totals, exposures = np.add.reduceat(weights, starts), np.add.reduceat(exposed, starts)
    y = np.add.reduceat(rows.y * exposed[:, None], starts) / exposures[:, None]
    sizes = None if rows.sizes is None else exposures / totals
    return Rows(Table(x, rows.layout, None), as_responses(y), Extras(totals, None, sizes))


def _in_cells(rows: Rows, columns: Integers, strata: Integers, cells: float) -> Rows:
    """Pool the rows into about this many cells of equal count. They are cut into strips along the
    first of `columns`, and each strip along the next. The rows must be sorted by x."""
    count, side = len(rows.x), round(cells ** (1 / len(columns)))
    if strata.any():
        order = np.lexsort((rows.x[:, columns[0]], strata))
        rows, strata = rows.some(order), strata[order]
    numbers = np.arange(count) * side // count + strata
    if len(columns) == 1:
        return _pooled(rows, np.flatnonzero(np.diff(numbers, prepend=-1)))
    for depth, column in enumerate(columns[1:], 2):
        rows = rows.some(np.lexsort((rows.x[:, column], numbers)))
        numbers += np.arange(count) * side**depth // count
    starts = np.flatnonzero(np.diff(numbers, prepend=-1))
    middles = (starts + np.append(starts[1:], count)) // 2
    # A cell lies at its middle row along the last column, and at its mean along the others.
    x, across = rows.x[middles], columns[:-1]
    sizes = np.diff(starts, append=count)
    x[:, across] = np.add.reduceat(rows.x[:, across] / sizes.repeat(sizes)[:, None], starts)
    return _pooled(rows, starts, x)


def _cell_columns(data: HeldOut) -> tuple[Integers, Integers] | None:
    """The columns along which the locations can be pooled into cells, and each location's
    combination of levels.

    Returns None unless the locations lie in one column with few such combinations, or in two or
    three columns.
    """
    x, categories = data.locations.x, list(data.rows.layout.categories)
    varying = varying_columns(x)
    columns, strata = np.setdiff1d(varying, categories), np.zeros(len(x), dtype=np.int64)
    if categories and len(columns) == 1:
        strata = np.unique(x[:, categories], axis=0, return_inverse=True)[1].ravel()
    on_lines = len(columns) == 1 and strata.max() < _MOST_STRATA
    return (columns, strata) if on_lines or 2 <= len(columns) == len(varying) <= 3 else None


def _cells_per_row(data: HeldOut, statistics: Floats, family: Family) -> float:
    """The factor that converts `min_neighbors` from rows with an outcome to cells with it."""
    if data.source is None:
        return 1
    given = sufficient_statistics(data.source.rows, family)[0]
    cells, before = (np.count_nonzero(v, axis=0).ravel() for v in (statistics, given))
    return float(np.max(cells / np.maximum(before, 1)))


class Deviance(Objective):
    budget = LIKELIHOOD
    has_pilots = True

    def __init__(self, family: Family) -> None:
        self._family = family

    def fewest_rows(self, terms: int) -> int:
        return ROWS_PER_OUTCOME

    def least_rows(self, terms: int) -> int:
        return 1

    def stabilised(self, rows: Rows) -> Rows:
        return stabilised_rows(rows, self._family)

    def reduce_line(self, data: HeldOut) -> HeldOut:
        if len(data.x) <= _LINE_CELLS:
            return data
        return self._pool(data, _LINE_CELLS)

    def pilots(self, data: HeldOut, run: _core.Run) -> list[Pilot] | None:
        found = [likelihood_pilot(data, c, self._family, run) for c in range(data.y.shape[1])]
        return [pilot for pilot in found if pilot] if all(found) else None

    def closest(
        self,
        data: HeldOut,
        target: Target,
        window: Window,
        sizes: Sizes,
        run: _core.Run,
        tick: Callable[[], object],
    ) -> tuple[float, int, Floats, Floats]:
        # Where events are rare the pilot is too smooth, and would favour windows so wide that their
        # intervals miss. So for counts, no `min_neighbors` above the default is tried.
        tried = [k for k in sizes.neighbors if k <= sizes.neighbors[0] or not self._family.counts]
        return super().closest(data, target, window, sizes._replace(neighbors=tried), run, tick)

    def distances(self, data: HeldOut, target: Target, run: _core.Run) -> Distances:
        family, rows, whole = self._family, data.rows, (data.source or data).rows
        statistics, units = sufficient_statistics(rows, family)
        wanted, share = stabilised(family, target.values), _cells_per_row(data, statistics, family)
        outcomes = [outcomes_of(rows, own) for own in statistics.transpose(1, 0, 2)]
        size = 1 if whole.sizes is None else np.average(whole.sizes, weights=whole.weights)

        def measure(window: Window) -> tuple[Floats, Floats]:
            window = window._replace(min_neighbors=math.ceil(window.min_neighbors * share))
            sizer, total = window.sizer(rows, run), np.zeros(len(wanted))
            radii = np.zeros(len(wanted))
            for c, sides in enumerate(outcomes):
                model = Likelihood(
                    rows,
                    statistics[:, c],
                    family,
                    sizer,
                    sides * bool(window.min_neighbors),
                    run,
                    None,
                )
                means = _core.invert_links(
                    family.code, model.evaluate(target.at, run)[0][:, 0], run
                )
                total += np.square(stabilised(family, means * units[c]) - wanted[:, c])
                radii = np.maximum(radii, model.radii(target.at, run))
            # An empty window gets the same large distance as a fit that has diverged.
            return np.fmin(total * (size / len(outcomes)), 1e200), radii

        return measure

    def reduce(self, data: HeldOut, count: float) -> HeldOut:
        return data.fewer_rows(count) if data.clustered else self._pool(data, count)

    @staticmethod
    def _pool(data: HeldOut, count: float) -> HeldOut:
        if not data.by_location:
            return data
        rows = data.rows
        if (index := data.locations.index) is not None:
            rows = _pooled(rows, np.flatnonzero(np.diff(index, prepend=-1)))
        if len(rows.x) > count and (cells := _cell_columns(data)):
            return data.stand_in(_in_cells(rows, *cells, count), 1)
        return (data if index is None else data.stand_in(rows, 1)).fewer_rows(count)

    def scorer(self, data: HeldOut, window: Window, run: _core.Run) -> Score:
        family, rows, whole = self._family, data.rows, (data.source or data).rows
        statistics, units = sufficient_statistics(rows, family)
        responses = range(distinct_responses(statistics, family))
        weighted = statistics if rows.weights is None else statistics * rows.weights[:, None, None]
        a, b = np.maximum(weighted.sum(axis=0), 1e-300).T
        overall = np.log(b) - np.log(a)
        # Held-out links are clipped, so that the loss of a row that its neighbours rule out is
        # finite. The bound corresponds to one event in 100 times as many rows.
        own = np.log(statistics[..., 1]) - np.log(statistics[..., 0])
        own, margin = np.where(np.isfinite(own), own, overall), math.log(100 * len(whole.x))
        lowest = np.minimum(own.min(axis=0), overall) - margin
        highest = np.maximum(own.max(axis=0), overall) + margin

        def mean_deviance(some: Rows, values: Floats, links: Floats) -> float:
            deviances = likelihood_terms(family, links, values, run)[3]
            return float(np.average(deviances, weights=some.weights)) / len(responses)

        def null_deviance(some: Rows, values: Floats, links: Floats) -> float:
            return sum(
                mean_deviance(some, values[:, c], np.full(len(values), links[c])) for c in responses
            )

        within, neighbors = 0.0, window.min_neighbors
        if data.source and data.share == 1:
            # The rows were pooled. The deviance within the cells is the same for every candidate.
            given, given_units = sufficient_statistics(whole, family)
            within = null_deviance(whole, given, overall + np.log(units / given_units))
            within -= null_deviance(rows, statistics, overall)
            neighbors = math.ceil(neighbors * _cells_per_row(data, statistics, family))
        outcomes = [outcomes_of(rows, statistics[:, c]) if neighbors else [] for c in responses]
        # In many columns a row can outweigh all its neighbours, so one step of Newton's method
        # would not take it out of its fit.
        refit = data.clustered or (
            data.by_location and rows.layout.dim > 2 and len(varying_columns(rows.x)) > 2
        )
        labels = data.labels if refit or data.by_location else None

        def held_out_links(model: Likelihood, values: Floats) -> Floats:
            """Each row's link in a fit without it. It is NaN where no other row has weight."""
            if labels is not None and refit:
                return model.evaluate(rows.x, run, left_out=labels)[0][:, 0]
            links, factors = model.evaluate(None, run, Extra.ROUGH_LEVERAGE)[0].T
            scores, curvatures, _, _ = likelihood_terms(family, links, values, run)
            moved = links - factors * scores / np.maximum(1 - factors * curvatures, 1e-9)
            alone = factors * values.sum(axis=1) > 1 - 1e-9
            moved = np.where(np.isinf(links), np.where(alone, np.nan, links), moved)
            # A cell of many rows can outweigh its neighbours too.
            heavy = np.flatnonzero(~(factors * curvatures < _HEAVY) & np.isfinite(links))
            if labels is not None and len(heavy):
                moved[heavy] = model.evaluate(rows.x[heavy], run, left_out=labels[heavy])[0][:, 0]
            return moved

        def score(candidate: Window) -> float:
            sizer, result = candidate._replace(min_neighbors=neighbors).sizer(rows, run), within
            for c in responses:
                model = Likelihood(rows, statistics[:, c], family, sizer, outcomes[c], run, labels)
                links = held_out_links(model, weighted[:, c])
                if (empty := np.isnan(links)).mean() > 0.5 and len(links) > 1:
                    return math.inf
                links = np.where(empty, overall[c], np.clip(links, lowest[c], highest[c]))
                result += mean_deviance(rows, statistics[:, c], links)
            return result

        return score
