"""The check loss of a candidate window: on held-out rows, or against a pilot."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._data.rows import Rows
from pysmooth._models.quantile.model import Quantiles
from pysmooth._models.quantile.pilot import quantile_pilots, without_wild_rows
from pysmooth._select.budgets import QUANTILE
from pysmooth._select.held_out import HeldOut
from pysmooth._select.objective import Distances, Objective, Score
from pysmooth._select.pilots import Pilot, Target
from pysmooth._windows.sums import Windows
from pysmooth._windows.window import Window

# At most about this many rows of one column are fitted for comparison with a pilot.
_LINE_ROWS = 20_000
# Tied rows that would be held out singly are dealt into this many folds, so that they share fits.
_FOLDS = 20
# At most this many levels are scored.
_LEVELS = 5


def _labels(data: HeldOut) -> Integers:
    """Labels that are equal for the rows that are held out together."""
    return data.labels if data.clustered or data.by_location else data.labels % _FOLDS


class CheckLoss(Objective):
    budget = QUANTILE
    has_pilots = True

    def __init__(self, q: Floats, count: int) -> None:
        """For data of `count` rows."""
        levels = np.unique(q)
        self._levels = levels[
            np.unique(np.linspace(0, len(levels) - 1, _LEVELS).round().astype(np.int64))
        ]
        self._tail = max(levels[0].clip(max=1 - levels[-1]), 1 / count)

    def fewest_rows(self, terms: int) -> int:
        return max(super().fewest_rows(terms), self.least_rows(terms))

    def least_rows(self, terms: int) -> int:
        # A window must expect one row beyond the most extreme level. The small subtraction absorbs
        # rounding, so that 0.9 needs as many rows as 0.1.
        return max(terms + 1, math.ceil(1 / self._tail - 1e-6))

    def stabilised(self, rows: Rows) -> Rows:
        return without_wild_rows(rows)

    def reduce_line(self, data: HeldOut) -> HeldOut:
        return data.fewer_rows(_LINE_ROWS)

    def pilots(self, data: HeldOut, run: _core.Run) -> list[Pilot] | None:
        found = [quantile_pilots(data, c, self._levels, run) for c in range(data.y.shape[1])]
        return [pilot for own in found for pilot in own or ()] if all(found) else None

    def distances(self, data: HeldOut, target: Target, run: _core.Run) -> Distances:
        rows, levels = data.rows, self._levels
        wanted = target.values.reshape(len(target.at), -1, len(levels))

        def measure(window: Window) -> tuple[Floats, Floats]:
            sizer, total = window.sizer(rows, run), np.zeros(len(wanted))
            for c in range(wanted.shape[1]):
                model = Quantiles(rows, c, sizer, None)
                found = np.sort(model.evaluate(target.at, window.degree, levels, run)[0])
                total += np.square(found / data.unit - wanted[:, c]).mean(axis=1)
            # Near its minimum, the check loss grows by about this multiple of the squared distance.
            total *= np.mean(levels * (1 - levels)) / (4 * target.noise) / wanted.shape[1]
            radii = Windows(*sizer.windows(target.at, run)).radii(sizer.space)
            return np.fmin(total, 1e200), radii[:, 0]

        return measure

    def report(self, data: HeldOut, scores: Floats) -> Floats:
        return scores * data.unit

    def scorer(self, data: HeldOut, window: Window, run: _core.Run) -> Score:
        rows, levels, labels = data.rows, self._levels, _labels(data)
        # Rows with one label at one location have one prediction.
        locations = data.locations.by_row(np.arange(len(data.locations)))
        places, of_row = np.unique(locations * (labels.max() + 1) + labels, True, True)[1:]
        low, high = rows.y.min(axis=0), rows.y.max(axis=0)
        overall = np.quantile(rows.y, levels, axis=0, method="inverted_cdf")

        def score(candidate: Window) -> float:
            sizer, total = candidate.sizer(rows, run), 0.0
            for c, y in enumerate(rows.y.T):
                model, at = Quantiles(rows, c, sizer, labels), rows.x[places]
                found = model.evaluate(at, candidate.degree, levels, run, labels[places])[0]
                predictions = np.sort(found[of_row])
                if (empty := np.isnan(predictions)).mean() > 0.5 and len(y) > 1:
                    return math.inf
                predictions = np.where(empty, overall[:, c], np.clip(predictions, low[c], high[c]))
                # Halving first keeps the difference from overflowing.
                errors = y[:, None] / 2 - predictions / 2
                losses = (errors * (levels - (errors < 0)) / len(y)).mean(axis=1)
                total += float(np.average(losses, weights=rows.weights)) * len(y) / len(low)
            return 2 * total / data.unit

        return score
