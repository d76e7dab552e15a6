"""The search for the window whose fit comes closest to a pilot, on a line or on a plane."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.lengths import showable_bandwidth
from pysmooth._data.order import spread_evenly
from pysmooth._data.rows import Rows
from pysmooth._select.held_out import HeldOut
from pysmooth._select.objective import Objective, Sizes
from pysmooth._select.pilots import Target
from pysmooth._select.search import ColumnSearch, Curve, finite_part
from pysmooth._select.unknowns import WindowUnknowns
from pysmooth._windows.window import Window

# Two columns get a pilot only if there are at least this many locations...
_FEWEST_ON_PLANE = 50
# ...and at most this many.
_MOST_ON_PLANE = 6000
# A candidate is compared with that pilot at about this many rows.
_PROBES = 800
# With fewer rows than this the pilot has a coarse basis. The usual one has 169 coefficients.
_COARSE_ROWS = 300
# Few and precise rows need narrow windows, so this share of the usual `min_neighbors` is tried too.
_FEWER_NEIGHBORS = 0.4
# The window closest to the pilot may raise the held-out error by at most this share, divided by the
# square root of the number of locations.
_CHANCE = 1.5


class Choice(NamedTuple):
    score: float
    window: Window
    curve: Curve


def closest_on_line(
    window: Window,
    floor: Window | None,
    data: HeldOut,
    target: Target,
    objective: Objective,
    run: _core.Run,
    tick: Callable[[], object],
) -> Choice:
    """The window whose fit comes closest to the target, among those as wide as the `floor`."""
    unknowns, neighbors = WindowUnknowns(window, data, 1, objective), [window.min_neighbors]
    if window.free_neighbors:
        least, locations = objective.least_rows(window.degree + 1), (data.source or data).locations
        neighbors = _core.neighbor_candidates(window.min_neighbors, least, window.degree, locations)
    low, high = unknowns.size_range()
    if floor is not None:
        low = min(floor.span or floor.lengths[0], high)
    elif window.span is None and low < high:
        low = _core.narrowest_length(data.locations.x)
    size, chosen, sizes, distances = objective.closest(
        data, target, window, Sizes(low, high, neighbors), run, tick
    )
    best = unknowns.of_size(size)
    curve = finite_part(unknowns.scaled(unknowns.of_size(sizes), best, data.share), distances)
    curve = Curve(curve.candidates, objective.report(data, curve.scores + target.noise))
    window = unknowns.chosen(unknowns.scaled(best, best, data.share), data.layout)
    return Choice(distances.min(), window._replace(min_neighbors=chosen), unknowns.sizes(curve))


def _plane_pilot(rows: Rows, degree: int, at: Floats, run: _core.Run) -> Floats:
    """A tensor-product spline's values at `at`. Polynomials of this degree are not penalised."""
    from pysmooth._splines.families import Response
    from pysmooth._splines.fitting import fit_terms
    from pysmooth._splines.observations import Observations
    from pysmooth._splines.search import Request
    from pysmooth._splines.terms import model_matrix

    response = Response(rows.y[:, 0], rows.weights, None)
    request = Request((0, 1), np.full(2, np.nan), degree, coarse=len(rows.x) < _COARSE_ROWS)
    observations = Observations(np.ascontiguousarray(rows.x), response)
    found = fit_terms(
        observations, [request], rows.layout.columns, run, lambda: None, screen_ties=False
    )
    matrix = model_matrix(at, found.solution.terms)
    return response.means(matrix.multiply(found.solution.coefficients, run))


def closest_on_plane(
    window: Window,
    choices: list[Choice],
    data: HeldOut,
    objective: Objective,
    run: _core.Run,
    tick: Callable[[], object],
) -> list[Choice]:
    """For least squares in two plain columns. Held-out errors are noisy, so the cross-validated
    `choices` are replaced by the window closest to a pilot, unless that window predicts clearly
    worse."""
    count = len(data.locations)
    plain = data.geometry is None and not data.clustered and data.y.shape[1] == 1
    # Class indicators keep the cross-validated choice, which minimises their Brier score.
    plain = plain and not objective.price_of_columns(data)
    searched = window.span is None and np.isnan(window.lengths).all() and window.degree > 0
    # Tied rows may share an effect, which the pilot would follow.
    if not (
        plain and searched and max(_FEWEST_ON_PLANE, 0.9 * len(data.x)) <= count <= _MOST_ON_PLANE
    ):
        return choices
    rows = data.rows.with_y(data.rows.y / data.unit)
    at = rows.x[spread_evenly(len(rows.x), min(_PROBES / len(rows.x), 1))]
    wanted = _plane_pilot(rows, min(window.degree, 2), at, run)
    low, _, high = data.length_range()

    def distance(candidate: Window, lengths: Floats) -> float:
        tick()
        fitted = candidate.sized(lengths).smoother(rows, run).evaluate(at, 0, run)[0][:, 0]
        return float(np.fmin(np.square(fitted - wanted), 4).mean())

    def closest_to_pilot(start: Window) -> tuple[float, Window]:
        search = ColumnSearch(partial(distance, start), start.lengths, low, high)
        search.refine((1,), count)
        if window.free_neighbors:
            fewer = start._replace(min_neighbors=round(_FEWER_NEIGHBORS * start.min_neighbors))
            other = ColumnSearch(partial(distance, fewer), search.best, low, high)
            if _core.beats(other.best_score, search.best_score):
                start, search = fewer, other
        search.refine((0.5,), count)
        # Rounding to eighths of an octave keeps the pilot's last digits from affecting the result.
        octaves = np.round(8 * np.log2(search.best / start.lengths)) / 8
        lengths = showable_bandwidth(start.lengths * np.exp2(octaves), rows.layout)
        return search.best_score, start.sized(lengths)

    found = [closest_to_pilot(choice.window) for choice in choices]
    winner = min(range(len(found)), key=lambda i: found[i][0])
    chosen, curve = found[winner][1], choices[winner].curve
    scores = [objective.scorer(data, one, run)(one) for one in (chosen, choices[winner].window)]
    if not scores[0] <= scores[1] * (1 + _CHANCE / count**0.5):
        return choices
    # As in any search, the curve omits candidates that scored lower but were not chosen.
    score = objective.report(data, np.array(scores[:1]))
    kept = (curve.scores > score) & (curve.candidates != chosen.lengths).any(axis=1)
    curve = Curve(
        np.vstack([curve.candidates[kept], chosen.lengths]), np.append(curve.scores[kept], score)
    )
    return [Choice(score[0], chosen, curve)]
