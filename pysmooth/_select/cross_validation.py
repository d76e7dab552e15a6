"""The search for the window whose fit best predicts rows that are held out."""

import math
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._select.held_out import HeldOut
from pysmooth._select.objective import Objective, SizeScore
from pysmooth._select.search import ColumnSearch, Curve, search_length
from pysmooth._select.unknowns import WindowUnknowns
from pysmooth._windows.window import Window

# If candidates are costly, a line is searched as coarsely as it would be for this many rows.
_COARSE_ROWS = 100_000
# Up to this many locations, a named selector's minimum is found to full precision.
_MOST_CONVERGED = 1 << 15
# The score is jagged as a function of a span's number of rows, so a named selector tries this many
# counts on each side of the minimum.
_NEARBY_COUNTS = 25
# It does so only on data of up to this many rows.
_MOST_SCANNED = 3000
# The total number of locations in the patches that `_in_patches` scores.
_PATCH_ROWS = 1600
# A narrow window must lower the patches' score by this share.
_PATCH_GAIN = 0.02


class HeldOutSearch:
    """A global search on the first stage of the rows, refined on the last, and scaled to all."""

    def __init__(
        self,
        window: Window,
        dearest: int,
        data: HeldOut,
        objective: Objective,
        axes: int,
        run: _core.Run,
        tick: Callable[[], object],
    ) -> None:
        """The stages are sized for the `dearest` degree that is tried, so that every degree is
        scored on the same rows."""
        self._data, self._objective, self._run, self._tick = data, objective, run, tick
        geometry, budget = data.geometry, objective.budget
        categories = 0 if geometry is None else len(geometry.categories)
        # `_width` is the number of plain columns with the same cost. The sphere has three axes.
        on_sphere = geometry is not None and geometry.radius > 0
        self._width = max(axes + on_sphere, 2) if categories or on_sphere else axes
        linear = objective.is_linear(data, window._replace(degree=dearest))
        sizes = budget.stages(self._width, dearest, len(data.locations), linear)
        self._stages = [objective.reduce(data, size) for size in sizes]
        self.unknowns = WindowUnknowns(window, self._stages[-1], axes, objective)
        # With many columns or categories, limiting the leverage takes several solves at nearly
        # every query of a poor candidate. So only the last stage limits it.
        self._rough = window.min_neighbors > 0 and (self._width > 3 or categories > 1)

    def run(self) -> tuple[Floats, Curve]:
        """The best unknowns and the curve of candidates, both scaled to all the rows."""
        first, last, unknowns = self._stages[0], self._stages[-1], self.unknowns
        if unknowns.on_line:
            best, curve = self._along_line(first)
        else:
            best, curve = self._by_column(first, final=first is last)
        if first is not last or (self._rough and not unknowns.on_line):
            search = self._begin(last, unknowns.scaled(best, best, first.share / last.share))
            if self._width <= 3:
                search.refine((0.5,), len(last.locations))
            else:
                search.rescale(0.25)
            best, curve = search.best, search.curve()
        if finer := self._in_patches(unknowns.scaled(best, best, last.share)):
            best, curve, last = finer
        candidates = unknowns.scaled(curve.candidates, best, last.share)
        scores = self._objective.report(last, curve.scores)
        return unknowns.scaled(best, best, last.share), Curve(candidates, scores)

    def _in_patches(self, best: Floats) -> tuple[Floats, Curve, HeldOut] | None:
        """Look for a fine pattern, which thinning or pooling the rows would hide.

        A few small patches are scored with all their rows. If narrow windows clearly beat `best`
        there, they are refined and returned.
        """
        data, unknowns = self._data, self.unknowns
        hidden = len(data.locations) > _PATCH_ROWS * 4 and self._stages[0] is not data
        plain = data.geometry is None and unknowns.uniform and unknowns.window(best).span is None
        if not (hidden and plain and self._width <= 3) or data.ordinary or data.clustered:
            return None
        patches, sides = data.patches(_PATCH_ROWS)
        narrow = [np.clip(sides / parts, unknowns.low, best) for parts in (6, 20)]
        search = self._begin(patches, best)
        starts = [self._begin(patches, lengths) for lengths in narrow]
        finest = min(starts, key=lambda start: start.best_score)
        if not finest.best_score < (1 - _PATCH_GAIN) * search.best_score:
            return None
        finest.refine((1, 0.5), len(patches.locations))
        return finest.best, finest.curve(), patches

    def _counted(self, score: SizeScore) -> SizeScore:
        def scored(size: float) -> float:
            self._tick()
            return score(size)

        return scored

    def _along_line(self, data: HeldOut) -> tuple[Floats, Curve]:
        """Search a single unknown, or several that share one size."""
        objective, unknowns, count = self._objective, self.unknowns, len(data.locations)
        window = unknowns.window(
            unknowns.of_size(unknowns.start[np.argmax(unknowns.low < unknowns.high)])
        )
        scorers = objective.size_scorers(data, window, self._run) if unknowns.uniform else None
        if scorers is None:
            of_window = objective.scorer(data, window, self._run)
            scorers = lambda size: of_window(unknowns.window(unknowns.of_size(size))), None
        score, screen = self._counted(scorers[0]), scorers[1] and self._counted(scorers[1])
        exact = data.ordinary and objective.smooth
        best, curve = search_length(
            score,
            *unknowns.size_range(),
            rows=count if objective.budget.thorough else _COARSE_ROWS,
            screen=screen,
            converge=exact and window.span is None and count <= _MOST_CONVERGED,
        )
        if exact and window.span is not None:
            best, curve = _whole_span(score, best, curve, len(data.x))
        return unknowns.of_size(best), Curve(unknowns.of_size(curve.candidates), curve.scores)

    def _begin(self, data: HeldOut, start: Floats, *, rough: bool = False) -> ColumnSearch:
        unknowns = self.unknowns
        of_window = self._objective.scorer(data, unknowns.window(start), self._run)

        def score(values: Floats) -> float:
            self._tick()
            window = unknowns.window(values)
            return of_window(window._replace(limit_leverage=False) if rough else window)

        return ColumnSearch(score, start, unknowns.low, unknowns.high, unknowns.lambdas)

    def _by_column(self, data: HeldOut, *, final: bool) -> tuple[Floats, Curve]:
        """Search each unknown in turn. `final` says that no stage with more rows will follow."""
        objective, unknowns, count = self._objective, self.unknowns, len(data.locations)
        budget, free = objective.budget, int(np.sum(unknowns.low < unknowns.high))
        common = None
        if price := objective.price_of_columns(data):
            common = self._begin(data, unknowns.start, rough=self._rough)
            common.scale_together()
            common.rescale(0.25)
            if common.best_score <= price:
                return common.best, common.curve()
        search = self._begin(data, unknowns.start, rough=self._rough)
        fine = final and max(self._width, free) <= 4
        if budget.thorough:
            search.explore(count)
            # A named selector promises its minimum. To the default, finer steps are only noise.
            steps = budget.steps if data.ordinary else budget.steps[:2]
            search.refine(steps if fine else steps[:1], count)
        else:
            search.scale_together()
            search.refine(budget.steps if fine else budget.steps[: free <= 16], count)
            search.rescale(0.25)
        if common and common.best_score <= search.best_score + price:
            search = common
        if fine and data.ordinary and objective.smooth:
            search.converge()
        return search.best, search.curve()


def _whole_span(score: SizeScore, best: float, curve: Curve, rows: int) -> tuple[float, Curve]:
    """The best span that is a whole number of rows. Among equals it is the widest."""
    counts = np.floor(curve.candidates * rows + 1e-7).astype(np.int64).tolist()
    scores = dict(zip(counts, curve.scores.tolist(), strict=True))
    middle, reach = round(best * rows), _NEARBY_COUNTS * (rows <= _MOST_SCANNED)
    for count in range(max(middle - reach, min(counts)), min(middle + reach, rows) + 1):
        if count not in scores:
            scores[count] = math.inf if math.isnan(found := score(count / rows)) else found
    ordered = sorted(scores)
    winner = min(reversed(ordered), key=scores.__getitem__)
    return winner / rows, Curve(np.array(ordered) / rows, np.array([scores[k] for k in ordered]))
