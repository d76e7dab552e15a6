"""Bandwidths and spans for local polynomials, by cross-validation."""

import math
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Space
from pysmooth._engine.kernels import GAUSSIAN
from pysmooth._engine.order import spread_evenly
from pysmooth._engine.space import count_axes, make_space
from pysmooth._engine.sums import count_terms
from pysmooth._local.smoother import Model
from pysmooth._tuning.held_out import HeldOut
from pysmooth._tuning.search import ColumnSearch, Curve, search_length
from pysmooth._tuning.unknowns import Unknowns

# In one column, octaves are screened at about this many locations, in runs that fill whole tiles.
_SCREENED, _RUN = 1 << 15, 16
# In several, these many locations serve the global phase and then the final one. They are set so
# that a search takes seconds: beyond three columns a score's cost is quadratic.
_STAGE_SIZES = {2: (6000, 120_000), 3: (3000, 25_000)}
# In several columns a span's cost is quadratic, so it is scored on this many.
_SPAN_LOCATIONS = 5000


def _stage_sizes(dim: int, degree: int, locations: int) -> tuple[int, int]:
    if dim in _STAGE_SIZES and degree < 2:
        first, last = _STAGE_SIZES[dim]
        # In three columns a score is still quadratic at these sizes, and must not dwarf the fit.
        return first, last if dim == 2 else min(last, max(3 * first, locations // 4))
    work = 3 * dim + count_terms(dim, 2 * degree)
    size = max(round(2000 * math.sqrt(min(1.0, 96 / work))), 500, 4 * count_terms(dim, degree))
    return size, 4 * size


class Scorer:
    """Held-out scores of windows of any size in one space."""

    def __init__(
        self, data: HeldOut, model: Model, space: Space, run: _core.Run, least: float = 0.0
    ) -> None:
        """`least` is the smallest squared radius that will be asked for."""
        self._data, self._model, self._space, self._run = data, model, space, run
        self._left_out = _core.LeaveOut(
            data.locations,
            space,
            model,
            *data.pooled,
            run,
            by_location=data.by_location,
            least=least,
            least_response=data.typical_response,
        )

    @cached
    def _by_single_rows(self) -> _core.LeaveOut:
        """A leverage takes a tied row out of its window, but not the row's copies on a cycle."""
        data, run = self._data, self._run
        rows, space = _core.Locations(data.x, run, merge=False), self._space.on(data.x)
        typical = data.typical_response
        return _core.LeaveOut(
            rows,
            space,
            self._model,
            data.weights,
            data.y,
            run,
            by_location=True,
            least=0,
            least_response=typical,
        )

    def of_radius(self, squared_radius: float, chosen: Integers | None = None) -> float:
        if not self._data.by_location and self._space.overlaps(self._model.kernel, squared_radius):
            fitted, _ = self._by_single_rows.at_radius(squared_radius, None, self._run)
            return self._data.score_rows(fitted)
        return self._score(*self._left_out.at_radius(squared_radius, chosen, self._run), chosen)

    def of_span(self, span: float, chosen: Integers | None = None) -> float:
        return self._score(*self._left_out.at_span(span, chosen, self._run), chosen)

    def _score(self, fitted: Floats, leverages: Floats | None, chosen: Integers | None) -> float:
        if leverages is None:
            return self._data.score_locations(fitted, chosen)
        return self._data.score_kept_in(fitted, leverages)


def _search_line(
    data: HeldOut,
    score: Callable[[float, Integers | None], float],
    low: float,
    high: float,
    tick: Callable[[], object],
) -> tuple[float, Curve]:
    def counted(chosen: Integers | None) -> Callable[[float], float]:
        def scored(length: float) -> float:
            tick()
            return score(length, chosen)

        return scored

    count, screen = len(data.locations), None
    if data.by_location and count > 3 * _SCREENED:
        starts = _RUN * np.flatnonzero(spread_evenly(count // _RUN, _SCREENED / count))
        screen = counted((starts[:, None] + np.arange(_RUN)).ravel())
    exact = data.textbook and count <= _SCREENED
    best, curve = search_length(counted(None), low, high, rows=count, screen=screen, converge=exact)
    return best, Curve(curve.candidates, data.in_units_of_y(curve.scores))


def _shrinkage(model: Model, dim: int, fewer: HeldOut, more: HeldOut) -> float:
    """How the best bandwidth of a smooth function falls with the number of rows."""
    return float((len(fewer.x) / len(more.x)) ** (1 / (dim + 2 * (model.degree | 1) + 2)))


def _search_columns(
    data: HeldOut, begin: Callable[[], ColumnSearch], steps: tuple[float, ...]
) -> ColumnSearch:
    """One length per column; for indicators, only if that beats a common factor beyond chance.

    Where classes barely overlap, the score comes from a few rows, and each free length can explain
    one away. The price is Akaike's, at the largest variance that indicators can have: half a
    misclassified row for each column. See bench/classifier_accuracy.py.
    """
    common, price = None, 0.0
    if not data.textbook and data.unit == 1 and ((data.y == 0) | (data.y == 1)).all():
        held_out = len(data.locations if data.by_location else data.y)
        price = data.varying_columns / max(data.y.shape[1], 2) / held_out
        common = begin()
        common.scale_together()
        common.rescale(0.25)
        if common.best_score <= price:
            return common
    search = begin()
    search.explore(len(data.locations))
    search.refine(steps, len(data.locations))
    return common if common and common.best_score <= search.best_score + price else search


def choose_bandwidth(
    data: HeldOut,
    model: Model,
    run: _core.Run,
    tick: Callable[[], object],
    *,
    given: Floats | None = None,
    make_scorer: Callable[..., Scorer] = Scorer,
) -> tuple[Floats, Curve]:
    """One bandwidth per column, and the candidates that were scored last. The entries of `given`
    that are not NaN are held."""
    ranges, geometry, width = data.length_range(), data.geometry, data.x.shape[1]
    dim = max(count_axes(data.locations.x, geometry), 1)
    starts = ranges[0], ranges[1] / model.kernel.deviation(dim), ranges[2]
    unknowns = Unknowns(starts, geometry, model.kernel, len(data.x), given)
    low, high = unknowns.low, unknowns.high
    if (
        dim == 1
        and len(low) == width
        and not unknowns.lambdas.any()
        and (geometry is None or width == 1)
    ):
        column = int(np.argmax(high > low))
        space = make_space(data.locations.x, np.full(width, ranges[1][column]), GAUSSIAN, geometry)
        scorer = make_scorer(data, model, space, run)
        best, curve = _search_line(
            data,
            lambda length, chosen: scorer.of_radius(space.squared(length), chosen),
            low[column],
            high[column],
            tick,
        )
        candidates = curve.candidates[:, None].repeat(width, axis=1)
        return np.full(width, best), Curve(candidates, curve.scores)

    def search_on(part: HeldOut, start: Floats, model: Model = model) -> ColumnSearch:
        def score(bandwidth: Floats) -> float:
            tick()
            space = make_space(part.locations.x, bandwidth, model.kernel, geometry)
            radius = space.squared_radius
            return make_scorer(part, model, space, run, radius).of_radius(radius)

        return ColumnSearch(unknowns.scoring(score), start, low, high, unknowns.lambdas)

    def carried(lengths: Floats, best: Floats, fewer: HeldOut, more: HeldOut) -> Floats:
        # A column that is smoothed out stays so, and does not slow the rate.
        relevant = best < high / 2
        axes = unknowns.count_columns(relevant & ~unknowns.lambdas)
        factor = _shrinkage(model, axes, fewer, more)
        # Other levels add bias as a length's square does.
        factors = np.where(relevant, np.where(unknowns.lambdas, factor**2, factor), 1)
        return np.asarray(np.maximum(lengths * factors, low))

    start = unknowns.start
    # A score costs as much as in so many plain columns.
    dim = max(dim + (geometry is not None and geometry.radius > 0), 2)
    first_size, last_size = _stage_sizes(dim, model.degree, len(data.locations))
    part = data.thinned(first_size, run)
    steps = (0.5, 0.25, 0.125, 0.0625) if dim <= 4 and part is data else (0.5,)
    # In many columns or categories, limiting the leverage takes several solves at nearly every
    # query of a poor candidate. So the global phase does without, and the final one has it.
    few = dim in _STAGE_SIZES and (geometry is None or len(geometry.categories) < 2)
    rough = model._replace(limit_leverage=few or not model.min_neighbors)
    search = _search_columns(part, lambda: search_on(part, start, rough), steps)
    if data.textbook and dim <= 4 and part is data:
        search.converge()
    if part is not data or rough != model:
        fewer, part = part, data.thinned(last_size, run)
        search = search_on(part, carried(search.best, search.best, fewer, part))
        if dim in _STAGE_SIZES:
            search.refine((0.5,), len(part.locations))
        else:
            search.rescale(0.25)
    curve = search.curve()
    candidates = carried(curve.candidates, search.best, part, data)
    # A candidate that was passed over, as no better than chance, must not pose as the best.
    kept = curve.scores >= search.best_score
    return unknowns.bandwidth(carried(search.best, search.best, part, data)), Curve(
        unknowns.bandwidth(candidates[kept]), part.in_units_of_y(curve.scores[kept])
    )


def choose_lambdas(
    data: HeldOut,
    model: Model,
    span: float | None,
    given: Floats,
    run: _core.Run,
    tick: Callable[[], object],
    *,
    make_scorer: Callable[..., Scorer] = Scorer,
) -> tuple[Floats, Curve]:
    """The categories' entries of `given` that are NaN, at a span or, if None, at a first guess."""
    geometry, part = data.geometry, data.thinned(_SPAN_LOCATIONS, run)
    assert geometry is not None
    unknowns = Unknowns(data.length_range(), geometry, model.kernel, len(data.x), given)
    share = (
        span
        or choose_span(
            part,
            model,
            run,
            tick,
            lambdas=unknowns.bandwidth(unknowns.start),
            make_scorer=make_scorer,
        )[0]
    )

    def score(lambdas: Floats) -> float:
        tick()
        space = Space.for_spans(part.locations.x, geometry.with_lambdas(lambdas))
        return make_scorer(part, model, space, run).of_span(share)

    search = ColumnSearch(unknowns.scoring(score), unknowns.start, unknowns.low, unknowns.high)
    search.explore(len(part.locations))
    search.refine((0.5,), len(part.locations))
    # At one span, the rows of a query's own level grow in step with all, and λ gives way to them.
    factor = np.where(search.best < unknowns.high / 2, len(part.x) / len(data.x), 1)
    curve = search.curve()
    shown = Curve(curve.candidates * factor, part.in_units_of_y(curve.scores))
    return unknowns.bandwidth(search.best * factor), shown


def choose_span(
    data: HeldOut,
    model: Model,
    run: _core.Run,
    tick: Callable[[], object],
    *,
    lambdas: Floats,
    make_scorer: Callable[..., Scorer] = Scorer,
) -> tuple[float, Curve]:
    dim, geometry = max(count_axes(data.locations.x, data.geometry), 1), data.geometry
    part = data if data.x.shape[1] == 1 else data.thinned(_SPAN_LOCATIONS, run)
    space = Space.for_spans(part.locations.x, geometry and geometry.with_lambdas(lambdas))
    scorer = make_scorer(part, model, space, run)
    low = min((count_terms(dim, model.degree) + 2) / len(part.x), 1.0)
    best, curve = _search_line(part, scorer.of_span, low, 1.0, tick)
    factor = 1.0 if best == 1 else _shrinkage(model, dim, part, data) ** dim
    return best * factor, Curve(curve.candidates * factor, curve.scores)
