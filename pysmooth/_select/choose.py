"""The one search for a window, on which every kernel regression rests."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.types import Floats, Integers
from pysmooth._data.layout import Layout
from pysmooth._data.rows import Rows
from pysmooth._noise.noise import Noise, read_noise
from pysmooth._select.held_out import HeldOut
from pysmooth._select.objective import Objective, Sizes, SizeScore
from pysmooth._select.pilots import Target
from pysmooth._select.search import ColumnSearch, Curve, finite_part, search_length
from pysmooth._select.unknowns import WindowUnknowns, shown
from pysmooth._windows.space import count_axes, varying_columns
from pysmooth._windows.sums import count_terms
from pysmooth._windows.window import Window

# A line is searched as coarsely as on this many rows if candidates are dear.
_COARSE_ROWS = 100_000
# Up to this many locations, a named selector's minimum is found to full precision.
_MOST_CONVERGED = 1 << 15
# A score is jagged in a span's number of rows, so a named selector tries this many on each side...
_NEARBY_COUNTS = 25
# ...on data of up to this many rows.
_MOST_SCANNED = 3000
# Patches hold so many rows in all, and a window must lower their score by this share.
_PATCH_ROWS, _PATCH_GAIN = 1600, 0.02


class _Choice(NamedTuple):
    score: float
    window: Window
    curve: Curve


def noise_for_search(kind: str, window: Window, rows: Rows, objective: Objective) -> Noise:
    """From the user's `noise`. Only the default search needs to know at once if it is serial."""
    noise = read_noise(kind, rows)
    return noise.examined(rows, objective.stabilised) if window.selector == "auto" else noise


def choose(
    window: Window, rows: Rows, noise: Noise, objective: Objective, settings: Settings
) -> tuple[Window, Curve | None]:
    """Fill in what the window leaves open. The curve holds the candidates that were scored last,
    and is None if there was nothing to search."""
    if window.selector is None:
        return window, None
    layout, lengths = rows.layout, window.lengths
    order = _column_order(window, rows, objective)
    rows = _in_blocks(window, rows, noise, objective, len(order))
    if order.tolist() == list(range(layout.width)):
        window, curve = _choose(window, rows, noise, objective, settings)
    else:
        part = window._replace(lengths=lengths[order])
        window, curve = _choose(part, rows.with_columns(order), noise, objective, settings)

        def whole(own: Floats) -> Floats:
            # Any length serves a constant column.
            full = np.where(np.isnan(lengths), 1, lengths) * np.ones((*own.shape[:-1], 1))
            full[..., order] = own
            return full

        window = window._replace(lengths=whole(window.lengths))
        if curve.candidates.ndim > 1 and window.span is None:
            curve = Curve(whole(curve.candidates), curve.scores)
    return window, shown(curve, layout) if window.span is None else curve


def _column_order(window: Window, rows: Rows, objective: Objective) -> Integers:
    """Subsets and sweeps follow the order of the columns. So "auto" takes them from the one most
    correlated with the first response, and leaves out plain ones that are constant."""
    geometry, given = rows.layout.geometry, np.arange(rows.layout.width)
    on_sphere = geometry is not None and geometry.radius > 0
    if window.selector != "auto" or len(given) == 1 or on_sphere or window.lengths.ndim > 1:
        return given
    if not objective.any_order:
        return given
    bounds = _core.column_bounds(rows.x)
    with np.errstate(all="ignore"):
        x, y = rows.x / np.abs(bounds).max(axis=0), rows.y[:, 0] / np.abs(rows.y[:, 0]).max()
        x -= np.einsum("ij->j", x) / len(x)
        sizes = np.abs(np.einsum("ij,i->j", x, y - y.mean())) / np.sqrt(np.einsum("ij,ij->j", x, x))
        order = np.argsort(-np.nan_to_num(sizes / len(x) ** 0.5 / y.std()).round(9), kind="stable")
    varying = order[np.isin(order, varying_columns(rows.x))]
    searched = window.span is not None or np.isnan(window.lengths[varying]).any()
    return varying if geometry is None and len(varying) and searched else order


def _has_pilots(window: Window, rows: Rows, objective: Objective, columns: int) -> bool:
    plain = columns == 1 and rows.layout.geometry is None
    return window.selector == "auto" and plain and objective.has_pilots


def _in_blocks(
    window: Window, rows: Rows, noise: Noise, objective: Objective, columns: int
) -> Rows:
    """Correlated noise would let its neighbours foretell a held-out row. So a search without a
    pilot takes blocks of time as clusters."""
    if (
        window.selector != "auto"
        or noise.kind != "serial"
        or _has_pilots(window, rows, objective, columns)
    ):
        return rows
    blocks = noise.timeline(objective.stabilised(rows), _core.Run(1)).blocks()
    return rows if blocks is None else rows.with_y(rows.y).replaced(clusters=blocks)


def _choose(
    window: Window, rows: Rows, noise: Noise, objective: Objective, settings: Settings
) -> tuple[Window, Curve]:
    axes, automatic = count_axes(rows.x, rows.layout.geometry), window.selector == "auto"
    windows = [window._replace(degree=1), window] if window.free_degree else [window]
    if window.free_neighbors:
        windows = [
            one._replace(min_neighbors=objective.fewest_rows(count_terms(axes, one.degree)))
            for one in windows
        ]
    label = "choosing the bandwidth" if window.span is None else "choosing the span"
    with settings.searching(label) as (run, tick), np.errstate(all="ignore"):

        def hold_out(data: HeldOut, one: Window) -> _Choice:
            search = _Search(
                one, window.degree, data.without_masses(), objective, max(axes, 1), run, tick
            )
            best, curve = search.run()
            shown = search.unknowns.sizes(curve)
            return _Choice(curve.scores.min(), search.unknowns.chosen(best, rows.layout), shown)

        data, target = HeldOut(rows, run, noise, ordinary=not automatic), None
        if (
            _has_pilots(window, rows, objective, rows.layout.width)
            and len(data.locations) >= _core.FEWEST_POINTS
        ):
            line = objective.reduce_line(data)
            enough = len(line.locations) >= _core.FEWEST_POINTS
            if enough and (pilots := objective.pilots(line, run)):
                target = Target.of(pilots, line)
        if target is not None:
            # A pilot takes the rows as independent. Clusters can only ask for a wider window.
            floors = [hold_out(data, one).window if data.clustered else None for one in windows]
            found = [
                _closest(one, floor, line, target, objective, rows.layout, run)
                for one, floor in zip(windows, floors, strict=True)
            ]
            for _ in range(sum(len(choice.curve.scores) for choice in found)):
                tick()
        else:
            found = [hold_out(data, one) for one in windows]
    best = found[-1] if _core.beats(found[-1].score, found[0].score) else found[0]
    return best.window, best.curve


def _closest(
    window: Window,
    floor: Window | None,
    data: HeldOut,
    target: Target,
    objective: Objective,
    layout: Layout,
    run: _core.Run,
) -> _Choice:
    """The window whose fit comes closest to the target, among those as wide as the `floor`."""
    unknowns, neighbors = WindowUnknowns(window, data, 1, objective), [window.min_neighbors]
    if window.free_neighbors:
        least, locations = objective.least_rows(window.degree + 1), (data.source or data).locations
        neighbors = _core.neighbor_candidates(window.min_neighbors, least, window.degree, locations)
    low, high = unknowns.size_range()
    if floor is not None:
        low = min(floor.span or floor.lengths[0], high)
    size, chosen, sizes, distances = objective.closest(
        data, target, window, Sizes(low, high, neighbors), run
    )
    best = unknowns.of_size(size)
    curve = finite_part(unknowns.scaled(unknowns.of_size(sizes), best, data.share), distances)
    curve = Curve(curve.candidates, objective.report(data, curve.scores + target.noise))
    window = unknowns.chosen(unknowns.scaled(best, best, data.share), layout)
    return _Choice(distances.min(), window._replace(min_neighbors=chosen), unknowns.sizes(curve))


class _Search:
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
        """The stages are those of the `dearest` degree, so that all are scored on the same rows."""
        self._data, self._objective, self._run, self._tick = data, objective, run, tick
        geometry, budget = data.geometry, objective.budget
        categories = 0 if geometry is None else len(geometry.categories)
        # A score costs as much as in this many plain columns. The sphere has three axes.
        on_sphere = geometry is not None and geometry.radius > 0
        self._width = max(axes + on_sphere, 2) if categories or on_sphere else axes
        linear = objective.is_linear(data, window._replace(degree=dearest))
        sizes = budget.stages(self._width, dearest, len(data.locations), linear)
        self._stages = [objective.reduce(data, size) for size in sizes]
        self.unknowns = WindowUnknowns(window, self._stages[-1], axes, objective)
        # In many columns or categories, limiting the leverage takes several solves at nearly every
        # query of a poor candidate. So the global search does without, and the last stage has it.
        self._rough = window.min_neighbors > 0 and (self._width > 3 or categories > 1)

    def run(self) -> tuple[Floats, Curve]:
        """The best unknowns, and the candidates, for all the rows."""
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
        """Thinned or pooled rows hide a fine pattern. So a few small patches of all the rows are
        scored too. If narrow windows clearly beat the `best` there, they are searched instead."""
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
        """For a single unknown, or several that share one size."""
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
        """`final` says that no stage with more rows will follow."""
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
            search.refine(budget.steps if fine else budget.steps[:1], count)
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


def for_more_rows(
    window: Window, rows: Rows, share: float, objective: Objective, run: _core.Run
) -> Floats:
    """Lengths for all of some data, from a window that suits this share of its rows."""
    axes = max(count_axes(rows.x, rows.layout.geometry), 1)
    searched = window._replace(lengths=np.full(rows.layout.width, np.nan))
    unknowns = WindowUnknowns(searched, HeldOut(rows, run), axes, objective)
    best = unknowns.of_lengths(window.lengths)
    return unknowns.window(unknowns.scaled(best, best, share)).lengths
