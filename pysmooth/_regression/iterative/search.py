"""Reads or chooses a bandwidth or span, for a model that can score a candidate on held-out rows."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_choice, check_fraction
from pysmooth._base.progress import Settings
from pysmooth._base.types import Data, Floats
from pysmooth._data.dataset import Dataset
from pysmooth._data.lengths import read_window_size, showable_bandwidth
from pysmooth._engine.space import count_axes
from pysmooth._engine.sums import count_terms
from pysmooth._regression.base import show_curve
from pysmooth._regression.iterative.rows import Rows
from pysmooth._regression.windowed import Options, check_options
from pysmooth._tuning.held_out import HeldOut
from pysmooth._tuning.search import ColumnSearch, Curve, search_length
from pysmooth._tuning.unknowns import Unknowns

# Each candidate is dear, so a length is searched as coarsely as on data of this size.
_AS_IF_ROWS = 100_000


class Trial(NamedTuple):
    """How a model scores candidates."""

    # The rows that it fits, in order, and the share of all the information that they hold.
    rows: Rows
    share: float
    # It gets those rows, with the candidate's λ in their layout.
    score: Callable[[Rows, Options], float]


class Request(NamedTuple):
    """The user's options. What is to be searched is NaN."""

    options: Options
    # By column. With a span only the categories' entries count.
    lengths: Floats
    span: float | None


def read_request(
    dataset: Dataset,
    degree: Any,
    bandwidth: Data,
    span: Any,
    kernel: Any,
    min_neighbors: Any,
    *,
    neighbors: Callable[[int], int],
) -> Request:
    """A search for lengths brings a `min_neighbors` of `neighbors(terms)`."""
    layout = dataset.layout
    selector, lengths = read_window_size(bandwidth, span, layout, ("auto",))
    if kernel is None:
        kernel = "gaussian" if span is None else "tricube"
    given = 0 if min_neighbors is None else min_neighbors
    options = check_options(layout.dim, degree, kernel, given, 0)
    if isinstance(span, str):
        check_choice(span, "span", ("auto",))
        return Request(options, lengths, math.nan)
    if span is not None:
        return Request(options, lengths, check_fraction(span, "span", include_one=True))
    if selector and min_neighbors is None:
        terms = count_terms(count_axes(dataset.x, layout.geometry), options.degree)
        options = options._replace(min_neighbors=neighbors(terms))
    return Request(options, lengths, None)


def _minimise(
    score: Callable[[Floats], float], low: Floats, start: Floats, high: Floats, rows: int
) -> tuple[Floats, Curve]:
    free = low < high
    if free.sum() <= 1:
        j = int(free.argmax())
        length, curve = search_length(
            lambda length: score(np.where(free, length, low)), low[j], high[j], rows=_AS_IF_ROWS
        )
        candidates = np.where(free, curve.candidates[:, None], low)
        return np.where(free, length, low), Curve(candidates, curve.scores)
    search = ColumnSearch(score, start, low, high)
    search.scale_together()
    search.refine((1.0, 0.5) if free.sum() <= 4 else (1.0,) if free.sum() <= 16 else (), rows)
    search.rescale(0.25)
    # A candidate that was passed over, as no better than chance, must not pose as the best.
    curve = search.curve()
    kept = curve.scores >= search.best_score
    return search.best, Curve(curve.candidates[kept], curve.scores[kept])


def _search(request: Request, trial: Trial, run: _core.Run) -> tuple[Request, Curve]:
    """The span, if it is searched, is the last of the unknowns."""
    (options, lengths, span), rows = request, trial.rows
    count, geometry, kernel = len(rows.x), rows.layout.geometry, options.model.kernel
    dim, by_span = max(count_axes(rows.x, geometry), 1), span is not None and math.isnan(span)
    places = HeldOut(rows.x, np.ones((count, 1)), None, run, textbook=False, geometry=geometry)
    low, spread, high = places.length_range()
    # Below this, nearly every window on a line is widened to its fewest rows.
    low = np.minimum(low * max(options.min_neighbors / 4, 1), spread) if dim == 1 else low
    unknowns = Unknowns(
        (low, spread / kernel.deviation(dim), high), geometry, kernel, count, lengths
    )
    bounds, size = np.array([unknowns.low, unknowns.start, unknowns.high]), len(unknowns.low)
    if by_span:
        least = min(2 * (count_terms(dim, options.degree) + 2) / count, 1.0)
        bounds = np.column_stack([bounds, [least, max(least, 0.3), 1]])

    def filled(values: Floats) -> Request:
        return Request(options, unknowns.bandwidth(values[:size]), values[-1] if by_span else span)

    def score(values: Floats) -> float:
        candidate = filled(values)
        layout = rows.layout if span is None else rows.layout.with_lambdas(candidate.lengths)
        return trial.score(rows._replace(layout=layout), _sized(candidate))

    best, curve = _minimise(score, bounds[0], bounds[1], bounds[2], count)
    # How the best length of a smooth function falls with the number of rows. Other levels add bias
    # as a length's square does, and a column that is smoothed out stays so.
    powers = np.append(1 + unknowns.lambdas, [dim] * by_span)
    rate = trial.share ** (1 / (dim + 2 * (options.degree | 1) + 2))
    factors = np.where(best < bounds[2] / 2, rate**powers, 1)
    candidates = curve.candidates * factors
    if by_span:
        return filled(best * factors), Curve(candidates[:, -1], curve.scores)
    if span is not None:
        return filled(best * factors), Curve(candidates, curve.scores)
    chosen = showable_bandwidth(filled(best * factors).lengths, rows.layout)
    shown = show_curve(Curve(unknowns.bandwidth(candidates), curve.scores), rows.layout)
    return Request(options, chosen, None), shown


def _sized(request: Request) -> Options:
    options, lengths, span = request
    return options.sized(lengths, None) if span is None else options.sized(None, float(span))


def settle(
    request: Request, dataset: Dataset, settings: Settings, begin: Callable[[_core.Run], Trial]
) -> tuple[Dataset, Options, Curve | None]:
    """The data with a span's λ, the options with their size, and any search's curve."""
    curve = None
    if np.isnan(request.lengths).any() or math.isnan(request.span or 0):
        label = f"choosing the {'bandwidth' if request.span is None else 'span'}"
        with settings.searching(label) as (run, tick), np.errstate(all="ignore"):
            trial = begin(run)

            def score(rows: Rows, candidate: Options) -> float:
                tick()
                return trial.score(rows, candidate)

            request, curve = _search(request, trial._replace(score=score), run)
    if request.span is not None and dataset.layout.categories:
        dataset = dataset.with_lambdas(request.lengths)
    return dataset, _sized(request), curve
