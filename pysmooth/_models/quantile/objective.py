"""The held-out check loss of a candidate window."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._models.quantile.model import Quantiles, rearranged
from pysmooth._select.budgets import QUANTILE
from pysmooth._select.held_out import HeldOut
from pysmooth._select.objective import Objective, Score
from pysmooth._windows.window import Window

# On a line with more rows than the budget for other data, the rows are scored in this many folds.
_FOLDS = 5
# At most this many levels are scored.
_LEVELS = 5
# A default window expects at least this many rows beyond the most extreme level...
_FEWEST_BEYOND = 1
# ...and up to this many, as far as that takes at most `_MOST_SHARE` of all the rows. With fewer,
# new rows fall beyond the outer curves too often, and more would blur small data. See
# bench/quantile_accuracy.py.
_ENOUGH_BEYOND = 1.5
_MOST_SHARE = 1 / 6


def _knots(x: Floats, window: Window) -> Floats:
    """Rows of a sorted line, close enough that a fit is straight between them."""
    if window.span is None:
        cells = (x - x[0]) / window.lengths[0]
        # A window is at least as wide as its fewest rows.
        steps = np.minimum(np.diff(cells), 4 / max(window.min_neighbors, 1))
        cells = np.append(0, steps.cumsum())
    else:
        cells = np.arange(len(x)) * 2 / (window.span * len(x))
    cells = np.floor(cells * 2 / window.kernel.deviation(1))
    changes = np.flatnonzero(np.diff(cells)) + 1
    # The row before a gap, and a few places where the window is wider than the data.
    before_gaps = changes[np.diff(cells)[changes - 1] > 1] - 1
    spaced = np.linspace(0, len(x) - 1, 9).astype(np.int64)
    return np.unique(x[np.concatenate([changes, before_gaps, spaced])])


def _labels(data: HeldOut) -> Integers:
    """What is held out together. Single rows go in 20 folds, so that tied ones share their fits."""
    return data.labels if data.clustered or data.by_location else data.labels % (4 * _FOLDS)


def _in_folds(data: HeldOut) -> bool:
    layout = data.rows.layout
    many = len(data.x) > QUANTILE.otherwise[0] and _labels(data).max() >= _FOLDS
    return bool(many and layout.dim == layout.width == 1)


class CheckLoss(Objective):
    budget = QUANTILE

    def __init__(self, q: Floats, count: int) -> None:
        """For data of `count` rows."""
        levels, self._count = np.unique(q), count
        self._levels = levels[
            np.unique(np.linspace(0, len(levels) - 1, _LEVELS).round().astype(np.int64))
        ]

    def fewest_rows(self, terms: int) -> int:
        tail = max(self._levels[0].clip(max=1 - self._levels[-1]), 1 / self._count)
        beyond = np.clip(_MOST_SHARE * self._count, _FEWEST_BEYOND / tail, _ENOUGH_BEYOND / tail)
        # Less a rounding error, so that 0.9 needs as many as 0.1.
        return max(super().fewest_rows(terms), math.ceil(beyond - 1e-6))

    def reduce(self, data: HeldOut, count: float) -> HeldOut:
        part = data.fewer_rows(count)
        if _in_folds(part):
            # Each fit lacks one fold.
            part.share *= 1 - 1 / _FOLDS
        return part

    def is_linear(self, data: HeldOut, window: Window) -> bool:
        return data.rows.layout.width == 1

    def scorer(self, data: HeldOut, window: Window, run: _core.Run) -> Score:
        rows, levels, in_folds = data.rows, self._levels, _in_folds(data)
        labels = _labels(data) % _FOLDS if in_folds else _labels(data)
        # Rows with one label at one location have one prediction.
        locations = data.locations.by_row(np.arange(len(data.locations)))
        places, of_row = np.unique(locations * (labels.max() + 1) + labels, True, True)[1:]
        low, high = rows.y.min(axis=0), rows.y.max(axis=0)
        overall = np.quantile(rows.y, levels, axis=0, method="inverted_cdf")

        def predict(model: Quantiles, candidate: Window) -> Floats:
            knots = _knots(rows.x[:, 0], candidate) if in_folds else None
            if knots is None or len(knots) * _FOLDS >= len(places):
                at, left_out = rows.x[places], labels[places]
                return model.evaluate(at, candidate.degree, levels, run, left_out)[0][of_row]
            predictions = np.empty((len(rows.x), len(levels)))
            for fold in range(_FOLDS):
                left_out, mine = np.full(len(knots), fold), labels == fold
                curves = model.evaluate(knots[:, None], candidate.degree, levels, run, left_out)[0]
                for k, curve in enumerate(curves.T):
                    predictions[mine, k] = np.interp(rows.x[mine, 0], knots, curve)
            return predictions

        def score(candidate: Window) -> float:
            sizer, total = candidate.sizer(rows, run), 0.0
            for c, y in enumerate(rows.y.T):
                predictions = rearranged(
                    predict(Quantiles(rows, c, sizer, labels), candidate), levels
                )
                if (empty := np.isnan(predictions)).mean() > 0.5 and len(y) > 1:
                    return math.inf
                predictions = np.where(empty, overall[:, c], np.clip(predictions, low[c], high[c]))
                # Halves cannot overflow.
                errors = y[:, None] / 2 - predictions / 2
                losses = (errors * (levels - (errors < 0)) / len(y)).mean(axis=1)
                total += float(np.average(losses, weights=rows.weights)) * len(y) / len(low)
            return 2 * total

        return score
