"""The held-out check loss of a candidate bandwidth or span."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._engine.order import spread_evenly
from pysmooth._engine.sums import count_terms
from pysmooth._regression.iterative.rows import Rows
from pysmooth._regression.iterative.search import Trial
from pysmooth._regression.quantile.model import Quantiles, rearranged
from pysmooth._regression.windowed import Options

# Up to so many rows are each predicted from the others. Beyond, a search takes that many of them,
# or on a line the second number, in folds. Each makes it last about a second.
_ROWS, _ROWS_ON_LINE, _FOLDS = 1200, 20_000, 5
# At most so many levels are scored.
_LEVELS = 5


def _units_held_out(rows: Rows, run: _core.Run) -> Integers:
    """Each row's cluster, or location, or where locations are few its place among folds."""
    if rows.clusters is not None:
        return rows.clusters
    few = rows.has_few_locations(run)
    return np.arange(len(rows.x)) % (4 * _FOLDS) if few else rows.locations()


def _knots(x: Floats, options: Options) -> Floats:
    """Rows of a sorted line, close enough that a fit is straight between them."""
    if options.span is None:
        assert isinstance(options.bandwidth, np.ndarray)
        cells = (x - x[0]) / options.bandwidth[0]
        # A window is at least as wide as its fewest rows.
        steps = np.minimum(np.diff(cells), 4 / max(options.min_neighbors, 1))
        cells = np.append(0, steps.cumsum())
    else:
        cells = np.arange(len(x)) * 2 / (options.span * len(x))
    cells = np.floor(cells * 2 / options.model.kernel.deviation(1))
    changes = np.flatnonzero(np.diff(cells)) + 1
    # The row before a gap, and a few places where the window is wider than the data.
    before_gaps = changes[np.diff(cells)[changes - 1] > 1] - 1
    spaced = np.linspace(0, len(x) - 1, 9).astype(np.int64)
    return np.unique(x[np.concatenate([changes, before_gaps, spaced])])


def begin_trial(given: Rows, levels: Floats, options: Options, run: _core.Run) -> Trial:
    levels = np.sort(levels)
    levels = levels[np.unique(np.linspace(0, len(levels) - 1, _LEVELS).round().astype(np.int64))]
    rows, width = given.in_order(run), given.layout.dim
    on_line = width == given.layout.width == 1 and len(rows.x) > _ROWS
    terms = count_terms(width, options.degree)
    size = _ROWS_ON_LINE if on_line else max(_ROWS * min(1, math.sqrt(4 / terms)), 8 * terms)
    share = min(size / len(rows.x), 1)
    rows = rows.take(spread_evenly(len(rows.x), share))
    labels = _units_held_out(rows, run)
    if on_line := on_line and labels.max() >= _FOLDS:
        labels, share = labels % _FOLDS, share * (1 - 1 / _FOLDS)
    # Rows with one label at one place have one prediction.
    places, of_row = np.unique(rows.locations() * (labels.max() + 1) + labels, True, True)[1:]
    rows = rows._replace(clusters=labels)
    low, high = rows.values.min(axis=0), rows.values.max(axis=0)
    overall = np.quantile(rows.values, levels, axis=0, method="inverted_cdf")

    def predict(model: Quantiles, candidate: Options) -> Floats:
        knots = _knots(rows.x[:, 0], candidate) if on_line else None
        if knots is None or len(knots) * _FOLDS >= len(places):
            at, left_out = rows.x[places], labels[places]
            return model.evaluate(at, options.degree, levels, run, left_out)[0][of_row]
        predictions = np.empty((len(rows.x), len(levels)))
        for fold in range(_FOLDS):
            left_out, mine = np.full(len(knots), fold), labels == fold
            curves = model.evaluate(knots[:, None], options.degree, levels, run, left_out)[0]
            for k, curve in enumerate(curves.T):
                predictions[mine, k] = np.interp(rows.x[mine, 0], knots, curve)
        return predictions

    def score(rows: Rows, candidate: Options) -> float:
        smoother, total = rows.smoother(candidate, run), 0.0
        for c, y in enumerate(rows.values.T):
            predictions = rearranged(predict(Quantiles(rows, c, smoother), candidate), levels)
            if (empty := np.isnan(predictions)).mean() > 0.5 and len(y) > 1:
                return math.inf
            predictions = np.where(empty, overall[:, c], np.clip(predictions, low[c], high[c]))
            # Halves cannot overflow.
            errors = y[:, None] / 2 - predictions / 2
            losses = (errors * (levels - (errors < 0)) / len(y)).mean(axis=1)
            total += float(np.average(losses, weights=rows.weights)) * len(y) / len(low)
        return 2 * total

    return Trial(rows, share, score)
