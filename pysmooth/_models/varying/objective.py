"""The size of the windows: by held-out error, or by the corrected Akaike criterion."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._models.varying.regressors import Regressors
from pysmooth._select.budgets import EVERY_ROW, VARYING
from pysmooth._select.held_out import HeldOut
from pysmooth._select.objective import Objective, Score
from pysmooth._windows.window import Window

# Locations are held out whole if there are fewer of them than this share of the rows. Rarer ties
# cannot sway a score, and are left to the far cheaper leverages.
_COMMON_TIES = 0.9


def corrected_akaike(squares: float, trace: float, rows: int) -> float:
    """The AICc of Hurvich, Simonoff and Tsai (1998), with the constants that mgwr includes."""
    if not trace < rows - 2:
        return math.inf
    fit = math.log(2 * math.pi * squares / rows) if squares else -math.inf
    return rows * (fit + (rows + trace) / (rows - 2 - trace))


def _refits(data: HeldOut) -> bool:
    """Whether several rows are held out together, which needs a refit and not just a leverage."""
    return data.clustered or (data.by_location and len(data.locations) < _COMMON_TIES * len(data.x))


class HeldOutError(Objective):
    budget = VARYING

    def __init__(self, regressors: Regressors) -> None:
        self._regressors = regressors

    def fewest_rows(self, terms: int) -> int:
        return super().fewest_rows(terms * len(self._regressors.kept))

    def stabilised(self, rows: Rows) -> Rows:
        return self._regressors.without_slopes(rows)

    def is_linear(self, data: HeldOut, window: Window) -> bool:
        return not _refits(data) and (window.span is None or data.rows.layout.dim == 1)

    def report(self, data: HeldOut, scores: Floats) -> Floats:
        return scores * self._regressors.y_unit * self._regressors.y_unit

    def scorer(self, data: HeldOut, window: Window, run: _core.Run) -> Score:
        regressors, rows = self._regressors, data.rows
        labels = data.labels if _refits(data) else None
        values = regressors.values(rows)
        y, z = regressors.targets(values), np.ascontiguousarray(values[:, 1:-1])
        # A row that cannot be predicted from its neighbours gets the error of a model without z.
        alone = y - np.average(y, weights=rows.weights) * regressors.intercept

        def score(candidate: Window) -> float:
            model = regressors.compile(rows, values, candidate, labels, run)
            if labels is None:
                _, fitted, leverages, _ = model.solve(None, run)
                left = 1 - leverages * values[:, 0]
                errors = np.where(left > 1e-6, (y - fitted) / left, np.nan)
            else:
                errors = y - model.solve(rows.x, run, z=z, left_out=labels)[1]
            if (unknown := np.isnan(errors)).mean() > 0.5:
                return math.inf
            return float(np.average(np.where(unknown, alone, errors) ** 2, weights=rows.weights))

        return score


class CorrectedAkaike(Objective):
    """The score is exp(AICc / n), which is on the scale of a mean squared error."""

    budget = EVERY_ROW
    isotropic = True

    def __init__(self, regressors: Regressors) -> None:
        self._regressors = regressors

    def report(self, data: HeldOut, scores: Floats) -> Floats:
        return len(data.x) * (np.log(scores) + 2 * math.log(self._regressors.y_unit))

    def scorer(self, data: HeldOut, window: Window, run: _core.Run) -> Score:
        rows, count = data.rows, len(data.x)
        values = self._regressors.values(rows)
        y, weights = self._regressors.targets(values), values[:, 0]

        def score(candidate: Window) -> float:
            model = self._regressors.compile(rows, values, candidate, None, run)
            _, fitted, leverages, _ = model.solve(None, run)
            squares = count * float(np.average(np.square(y - fitted), weights=weights))
            criterion = corrected_akaike(squares, float((leverages * weights).sum()), count)
            return float(np.exp(criterion / count))

        return score
