"""Reads or chooses a bandwidth or span, for a model that can score a candidate on held-out rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_choice, check_fraction, describe
from pysmooth._base.progress import Settings
from pysmooth._base.types import Data, Floats
from pysmooth._data.dataset import Dataset
from pysmooth._data.lengths import read_bandwidth, showable_bandwidth
from pysmooth._engine.space import varying_columns
from pysmooth._engine.sums import count_terms
from pysmooth._regression.base import show_curve
from pysmooth._regression.iterative.rows import Rows
from pysmooth._regression.polynomial.fit import Options, check_options
from pysmooth._tuning.held_out import HeldOut
from pysmooth._tuning.search import ColumnSearch, Curve, search_length

# Each candidate is dear, so a length is searched as coarsely as on data of this size.
_AS_IF_ROWS = 100_000


class Trial(NamedTuple):
    """How a model scores candidates."""

    # The rows that it fits, in order, and the share of all the information that they hold.
    rows: Rows
    share: float
    score: Callable[[Options], float]


def check_window_options(
    dataset: Dataset,
    degree: Any,
    bandwidth: Data,
    span: Any,
    kernel: Any,
    min_neighbors: Any,
    *,
    least_neighbors: int,
) -> Options:
    """A search brings a `min_neighbors` of five for each term, or of `least_neighbors`."""
    automatic = isinstance(bandwidth, str) and check_choice(bandwidth, "bandwidth", ("auto",))
    if span is not None and not automatic:
        raise ValueError(f"give span or bandwidth, not both; got bandwidth={describe(bandwidth)}")
    if kernel is None:
        kernel = "gaussian" if span is None else "tricube"
    given = 0 if min_neighbors is None else min_neighbors
    options = check_options(dataset.layout.width, degree, kernel, given, 0)
    if span is None and automatic and min_neighbors is None:
        terms = count_terms(len(varying_columns(dataset.x)), options.degree)
        options = options._replace(min_neighbors=max(5 * terms, least_neighbors))
    return options


def _choose_span(trial: Trial, options: Options, dim: int, factor: float) -> tuple[float, Curve]:
    rows = len(trial.rows.x)
    low = min(2 * (count_terms(dim, options.degree) + 2) / rows, 1.0)
    best, curve = search_length(
        lambda span: trial.score(options.sized(None, span)), low, 1.0, rows=_AS_IF_ROWS
    )
    factor = 1.0 if best == 1 else factor**dim
    return min(best * factor, 1.0), Curve(curve.candidates * factor, curve.scores)


def _choose_bandwidth(
    trial: Trial, options: Options, dim: int, factor: float, run: _core.Run
) -> tuple[Floats, Curve]:
    x = trial.rows.x
    low, spread, high = HeldOut(x, np.ones((len(x), 1)), None, run, textbook=False).length_range()

    def score(lengths: Floats) -> float:
        return trial.score(options.sized(lengths, None))

    if dim == 1:
        column = int(np.argmax(high > low))
        # Below this, nearly every window is widened to its fewest rows.
        least = min(max(low[column] * options.min_neighbors / 4, low[column]), spread[column])
        length, curve = search_length(
            lambda length: score(np.full(len(low), length)), least, high[column], rows=_AS_IF_ROWS
        )
        best = np.full(len(low), length)
        candidates, scores = curve.candidates[:, None].repeat(len(low), axis=1), curve.scores
        relevant = best < high[column] / 2
    else:
        search = ColumnSearch(score, spread / options.model.kernel.deviation(dim), low, high)
        search.scale_together()
        search.refine((1.0, 0.5) if dim <= 4 else (1.0,) if dim <= 16 else (), len(x))
        search.rescale(0.25)
        best, curve = search.best, search.curve()
        # A candidate that was passed over, as no better than chance, must not pose as the best.
        kept = curve.scores >= search.best_score
        candidates, scores, relevant = curve.candidates[kept], curve.scores[kept], best < high / 2
    # A column that is smoothed out stays so.
    factors = np.where(relevant, factor, 1)
    return best * factors, Curve(candidates * factors, scores)


def with_windows(
    options: Options,
    bandwidth: Data,
    span: Any,
    dataset: Dataset,
    settings: Settings,
    begin: Callable[[_core.Run], Trial],
) -> tuple[Options, Curve | None]:
    """The options with their span or bandwidth, and the candidates if there was a search."""
    layout = dataset.layout
    if isinstance(span, str):
        check_choice(span, "span", ("auto",))
    elif span is not None:
        return options.sized(None, check_fraction(span, "span", include_one=True)), None
    elif not isinstance(bandwidth, str):
        return options.sized(read_bandwidth(bandwidth, layout), None), None
    label = f"choosing the {'bandwidth' if span is None else 'span'}"
    with settings.searching(label) as (run, tick), np.errstate(all="ignore"):
        silent = begin(run)

        def score(candidate: Options) -> float:
            tick()
            return silent.score(candidate)

        trial, dim = silent._replace(score=score), max(len(varying_columns(silent.rows.x)), 1)
        # How the best bandwidth of a smooth function falls with the number of rows.
        factor = trial.share ** (1 / (dim + 2 * (options.degree | 1) + 2))
        if span is not None:
            span, curve = _choose_span(trial, options, dim, factor)
            return options.sized(None, span), curve
        best, curve = _choose_bandwidth(trial, options, dim, factor, run)
    return options.sized(showable_bandwidth(best, layout), None), show_curve(curve, layout)
