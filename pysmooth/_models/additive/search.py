"""Each term's bandwidth, from its partial residuals, in rounds until none moves.

All terms choose from the same solution, so none is favoured by coming first.
"""

import math
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.lengths import showable_bandwidth
from pysmooth._models.additive.cells import Cells, cuts
from pysmooth._models.additive.curves import (
    FEW_VALUES,
    counted_rows,
    is_flat,
    window_model,
    window_sizer,
)
from pysmooth._models.additive.model import AdditiveModel, Solution
from pysmooth._select.search import ColumnSearch
from pysmooth._select.unknowns import Unknowns
from pysmooth._windows.kernels import GAUSSIAN
from pysmooth._windows.sums import Windows

# By the number of columns: a searched bandwidth leaves at most so many stretches of its length with
# four rows. That bounds the work of the search, and the matrices behind the standard errors.
_MOST_STRETCHES = {1: 400, 2: 32}
# Each degree of freedom counts so many times, as plain cross-validation now and then follows the
# noise (Kim and Gu 2004). bench/additive_accuracy.py measures the result.
_COST = 1.25
# It counts this much more while the search picks a valley of the score to descend in, so that a
# narrow one must be clearly deeper than a wide one.
_CAUTION = 1.5
_FOLDS, _MOST_ROUNDS = 5, 8
# In octaves: a bandwidth that would move less has settled.
_SETTLED = 0.15
# The search needs far fewer digits than the fit.
_TOLERANCE = 1e-3


def _narrowest(ordered: Floats, most: int) -> float:
    """The least bandwidth that is searched along a column that varies."""
    gaps = np.diff(ordered)
    gaps = gaps[gaps > 0][:: len(gaps) // 4096 + 1]
    least, width = float(np.median(gaps)) / 2, float(ordered[-1] - ordered[0]) / most
    some = ordered[::4].copy()
    # Skewed or clustered values leave most stretches empty.
    for factor in 256, 16, 2:
        while width > least and len(cuts(some, width / factor)) <= most:
            width /= factor
    return max(width, least)


class TermSearch:
    def __init__(self, model: AdditiveModel, j: int, given: Floats, run: _core.Run) -> None:
        self._model, self._j, self._term, self._run = model, j, model.terms[j], run
        self._rule = window_model(self._term, model.degree)._replace(limit_leverage=False)
        layout, ranges, edges = self._term.layout, np.ones((3, len(given))), []
        for k, column in enumerate(model.x[j].T):
            ordered, width = np.sort(column), 1.0
            if (extent := ordered[-1] - ordered[0]) > 0:
                low = (
                    1.0
                    if k in layout.categories
                    else _narrowest(ordered, _MOST_STRETCHES[layout.dim])
                )
                middle = ordered[len(ordered) * 9 // 10] - ordered[len(ordered) // 10]
                ranges[:, k] = low, max(low, (middle or extent) / 6), 2 * extent
                width = low / (3 - layout.dim)
            edges.append(cuts(ordered, width))
        self._unknowns = Unknowns(tuple(ranges), layout.geometry, GAUSSIAN, model.rows, given)  # type: ignore[arg-type]
        self._widest = np.where(np.isnan(given), ranges[2], np.inf)
        self._cells = Cells(model.x[j], edges)
        self._locations = counted_rows(self._cells.x, self._cells.counts, self._rule, run)
        self._windows: dict[bytes, tuple[_core.Space, Windows]] = {}
        self._best, self._parametric = self._unknowns.start, float(model.own_kept[j].sum())
        # What the term spends beyond its parametric part.
        self.df = 0.0

    def _bandwidth(self, unknowns: Floats) -> Floats:
        bandwidth = self._unknowns.bandwidth(unknowns)
        lines = [not c.role[0] for c in self._term.layout.columns]
        bandwidth = np.where(lines & (bandwidth >= self._widest), np.inf, bandwidth)
        return showable_bandwidth(bandwidth, self._term.layout)

    def _smooth(self, bandwidth: Floats, weights: Floats, means: Floats) -> tuple[Floats, Floats]:
        """The fit at each cell, and its leverage."""
        if (key := bandwidth.tobytes()) not in self._windows:
            geometry = self._term.layout.geometry
            sizer = window_sizer(self._locations, None, bandwidth, geometry, self._rule, self._run)
            own = Windows(*sizer.windows(None, self._run))
            radii = None if own.squared_radii is None else own.squared_radii.copy()
            self._windows = {key: (sizer.space, own._replace(squared_radii=radii))}
        space, windows = self._windows[key]
        sample = _core.Sample(space, weights, means[:, None])
        fit, _, leverages, _ = sample.solve_with_equivalent(
            windows, self._run, degree=self._rule.degree
        )
        return fit[:, 0], leverages * weights

    def _by_clusters(self, weights: Floats | None, weighted: Floats) -> Callable[[Floats], float]:
        """The error on a fifth of the clusters, of the fit to the others."""
        assert self._model.clusters is not None
        size = len(self._cells.x)
        keys = self._model.clusters % _FOLDS * size + self._cells.of_row
        totals, sums = (
            np.bincount(keys, v, _FOLDS * size).reshape(-1, size) for v in (weights, weighted)
        )
        rest = [
            (np.delete(totals, k, 0).sum(axis=0, dtype=float), np.delete(sums, k, 0).sum(axis=0))
            for k in range(_FOLDS)
        ]
        # The scatter of the means, without which the search could not tell a small gain from none.
        squares = float((sums * sums / np.maximum(totals, 1e-300)).sum())

        def score(bandwidth: Floats) -> float:
            error = squares
            for total, summed, (others, theirs) in zip(totals, sums, rest, strict=True):
                fit = self._smooth(bandwidth, others, theirs / np.maximum(others, 1e-300))[0]
                error += float(np.nansum(fit * (fit * total - 2 * summed)))
            return max(error, 0)

        return score

    def choose(
        self, solution: Solution, spent: float, first: bool, tick: Callable[[], object]
    ) -> Floats:
        """`spent` is the degrees of freedom of the whole solution."""
        model, cells, weights = self._model, self._cells, solution.working.weights
        curve = solution.curves.get(self._j)
        partial = solution.residuals if curve is None else solution.residuals + curve.values
        weighted = partial if weights is None else partial * weights
        totals = cells.total(weights)
        means = cells.total(weighted) / totals
        within = np.square(partial - means[cells.of_row])
        scatter = float((within if weights is None else within * weights).sum())
        # A far row cannot be foretold at any bandwidth, and its error must not decide the choice.
        worst = 9 * totals * float((weighted * partial).sum() / totals.sum())
        others, dfs = spent - self.df - self._parametric, {}
        held_out = None if model.clusters is None else self._by_clusters(weights, weighted)
        mean_weight = 1.0 if model.response.weights is None else model.response.weights.mean()

        def find_score(unknowns: Floats) -> float:
            tick()
            fit, leverages = self._smooth(bandwidth := self._bandwidth(unknowns), totals, means)
            df = dfs[unknowns.tobytes()] = float(leverages.sum())
            misses = totals * np.square(means - fit)
            if (left := 1 - _COST * (others + df) / model.rows) <= 0:
                return math.inf
            if held_out:
                return scatter + held_out(bandwidth)
            # Generalised cross-validation or, where the dispersion is known, Mallows' criterion.
            squares = scatter + float(misses.sum())
            by_rows = (
                squares + 2 * _COST * df * mean_weight
                if model.response.binary
                else squares / left**2
            )
            if len(means) <= FEW_VALUES:
                return by_rows
            # Tied rows often share more than their place, and only holding them all out shows that.
            errors = np.minimum(misses / np.square(np.maximum(1 - leverages, 1e-7)), misses + worst)
            by_cells = scatter + float(errors.sum())
            return max(
                by_rows,
                by_cells
                if model.response.binary
                else by_cells / (1 - _COST * others / model.rows) ** 2,
            )

        scores: dict[bytes, float] = {}

        def score(unknowns: Floats) -> float:
            if (key := unknowns.tobytes()) not in scores:
                scores[key] = find_score(unknowns)
            return scores[key]

        low, high = self._unknowns.low, self._unknowns.high
        # What other terms had left may have hidden one that was smoothed out.
        anew = first or bool((self._best == high).all())
        start = self._best
        if anew:
            row_cost = mean_weight if model.response.binary else None

            def cautious(unknowns: Floats) -> float:
                plain, extra = score(unknowns), 2 * _CAUTION * dfs[unknowns.tobytes()]
                return plain + extra * (row_cost or plain / model.rows)

            wide = ColumnSearch(cautious, self._unknowns.start, low, high, self._unknowns.lambdas)
            wide.explore(model.rows) if len(low) > 1 else wide.scale_together()
            start = wide.best
        search = ColumnSearch(score, start, low, high, self._unknowns.lambdas)
        search.refine((1.0, 0.5) if len(low) > 1 else (), model.rows)
        search.rescale(0.5)
        self._best = search.best if search.best_score < math.inf else high
        bandwidth = self._bandwidth(self._best)
        spent_here = dfs.get(self._best.tobytes(), 0) - self._parametric
        self.df = 0 if is_flat(bandwidth, self._term) else max(spent_here, 0)
        return bandwidth


def _has_moved(old: Floats | None, new: Floats) -> bool:
    return old is None or bool(((new > old * 2**_SETTLED) | (old > new * 2**_SETTLED)).any())


def choose_bandwidths(
    model: AdditiveModel, given: list[Floats | None], run: _core.Run, tick: Callable[[], object]
) -> list[Floats | None]:
    """With a length for each NaN."""
    searches = {j: TermSearch(model, j, one, run) for j, one in enumerate(given) if one is not None}
    chosen = [None if one is None or np.isnan(one).any() else one for one in given]
    windows = [model.windows(j, one, run) for j, one in enumerate(chosen)]
    solution = None
    for count in range(_MOST_ROUNDS):
        solution = model.solve(windows, run, solution, _TOLERANCE)
        spent = model.kept.sum() + sum(search.df for search in searches.values())
        found = {
            j: search.choose(solution, spent, count == 0, tick) for j, search in searches.items()
        }
        moved = [j for j, one in found.items() if _has_moved(chosen[j], one)]
        if not moved:
            break
        for j in moved:
            chosen[j], windows[j] = found[j], model.windows(j, found[j], run)
    return [found.get(j) for j in range(len(given))]
