"""The squared error of a local polynomial: on held-out rows, or against a pilot."""

import functools
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._data.order import spread_evenly
from pysmooth._select.budgets import LEAST_SQUARES
from pysmooth._select.held_out import HeldOut
from pysmooth._select.objective import Objective, Score, Sizes, SizeScore
from pysmooth._select.pilots import Pilot, Target, fit_pilot
from pysmooth._windows.kernels import GAUSSIAN
from pysmooth._windows.space import make_space
from pysmooth._windows.window import ROWS_PER_TERM, Window

# On a long line, the range is screened at about this many locations...
_SCREENED = 1 << 15
# ...which come in runs of this many, so that they fill the core's tiles.
_RUN = 16

# Maps a span or a squared radius to the error at some locations, or with None at all of them.
Errors = Callable[[float, Integers | None], float]


def _by_single_rows(data: HeldOut, window: Window, space: _core.Space, run: _core.Run) -> Errors:
    """Leave out each tied row by refitting. This is slower than using its leverage, but also leaves
    out the row's copies on a cycle."""
    rows = _core.Locations(data.x, run, merge=False)
    fits = _core.LeaveOut(
        rows,
        space.on(data.x),
        window,
        data.weights,
        data.y,
        run,
        by_location=True,
        least=0,
        least_response=data.core.typical_response,
    )
    return lambda size, _: data.score_rows(fits.predict(size, None, run))


def _errors(
    data: HeldOut, window: Window, space: _core.Space, least: float, run: _core.Run
) -> Errors:
    """For windows of any size in one space. No squared radius below `least` will be asked for."""
    if data.clustered:
        from pysmooth._select.folds import FoldErrors

        return FoldErrors(data, window, space, least, run)
    core = _core.SquaredError(data.core, space, window, data.by_location, least, run)
    if data.by_location or window.span is not None or data.geometry is None:
        return lambda size, chosen: core.score(size, chosen, run)
    by_rows = functools.cache(lambda: _by_single_rows(data, window, space, run))

    def errors(size: float, chosen: Integers | None) -> float:
        overlaps = space.overlaps(window.kernel, size)
        return by_rows()(size, None) if overlaps else core.score(size, chosen, run)

    return errors


class SquaredError(Objective):
    budget = LEAST_SQUARES
    has_pilots = has_plane_pilot = True

    def fewest_rows(self, terms: int) -> int:
        # A local mean stays within the range of its responses, however few rows it has.
        return ROWS_PER_TERM * terms if terms > 1 else 0

    def pilots(self, data: HeldOut, run: _core.Run) -> list[Pilot]:
        x, (totals, means) = data.locations.x, data.pooled
        series, pilots = data.noise.series(x, means, totals, run), []
        tied = len(data.x) - len(x)
        for c, y in enumerate(means.T):
            within = data.core.squares_within(c), tied, data.by_location
            least, inflation = 0.0, 1.0
            if series and series.spectra[c]:
                squares, inflation = np.square(series.sizes[:, c]), series.restrained_inflation(c)
                least = inflation * squares.sum() / (len(x) if totals is None else totals.sum())
            pilot = fit_pilot(
                x[:, 0], y, totals, series, c, within=within, least=least, known=least > 0
            )
            pilots.append(pilot._replace(noise=pilot.noise / inflation))
        return pilots

    def closest(
        self,
        data: HeldOut,
        target: Target,
        window: Window,
        sizes: Sizes,
        run: _core.Run,
        tick: Callable[[], object],
    ) -> tuple[float, int, Floats, Floats]:
        found = _core.closest_polynomial(data.core, window, target, *sizes, run)
        # The core scores all the candidates in one call.
        for _ in found[2]:
            tick()
        return found

    def is_linear(self, data: HeldOut, window: Window) -> bool:
        return data.core.varying_columns <= 1 or (window.degree < 2 and window.span is None)

    def reduce(self, data: HeldOut, count: float) -> HeldOut:
        # The rows at one location are pooled, and cost no more than one.
        return data.fewer_locations(count)

    def price_of_columns(self, data: HeldOut) -> float:
        """A penalty for class indicators, and 0 for other responses.

        Where classes barely overlap, the score comes from a few rows, and each free length can
        overfit one of them. The penalty is Akaike's, at the largest variance that indicators can
        have: half a misclassified row for each column. See bench/classifier_accuracy.py.
        """
        if data.ordinary or data.unit != 1 or not ((data.y == 0) | (data.y == 1)).all():
            return 0.0
        held_out = len(data.locations if data.by_location else data.y)
        return float(data.core.varying_columns / max(data.y.shape[1], 2) / held_out)

    def report(self, data: HeldOut, scores: Floats) -> Floats:
        return data.in_units_of_y(scores)

    def scorer(self, data: HeldOut, window: Window, run: _core.Run) -> Score:
        def score(candidate: Window) -> float:
            space = candidate.space(data.locations.x, data.geometry)
            least = space.squared_radius if candidate.span is None else 0
            return _errors(data, candidate, space, least, run)(candidate.span or least, None)

        return score

    def size_scorers(
        self, data: HeldOut, window: Window, run: _core.Run
    ) -> tuple[SizeScore, SizeScore | None]:
        """One space serves every size, and so do the sums that the core keeps in it."""
        x, count = data.locations.x, len(data.locations)
        if window.span is None:
            space = make_space(x, window.lengths, GAUSSIAN, data.geometry)
        else:
            space = window.space(x, data.geometry)
        errors = _errors(data, window, space, 0, run)

        def score_at(chosen: Integers | None) -> SizeScore:
            if window.span is None:
                return lambda length: errors(space.squared(length), chosen)
            return lambda span: errors(span, chosen)

        if not (data.by_location and count > 3 * _SCREENED):
            return score_at(None), None
        starts = _RUN * np.flatnonzero(spread_evenly(count // _RUN, _SCREENED / count))
        return score_at(None), score_at((starts[:, None] + np.arange(_RUN)).ravel())
