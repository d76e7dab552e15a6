"""Confidence limits for varying coefficients, which allow for bias and for unequal noise."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._fit.critical_values import critical_values
from pysmooth._models.varying.regressors import Regressors
from pysmooth._windows.sums import count_terms
from pysmooth._windows.window import MOST_TERMS, Window

# A row with a leverage above this has no residual worth the name. Scaling it up further would only
# magnify rounding.
_MOST_LEVERAGE = 0.99


def _center_window(window: Window, regressors: int, dim: int) -> Window:
    """The same window with the next degree, if that has not too many terms. A local constant gets
    a quadratic, because a line has the constant's bias wherever a coefficient bends."""
    degree = max(window.degree + 1, 2)
    while regressors * count_terms(dim, degree) > MOST_TERMS:
        degree -= 1
    # A window that was widened for its terms is widened for these.
    growth = count_terms(dim, degree) / count_terms(dim, window.degree)
    return window._replace(degree=degree, min_neighbors=math.ceil(window.min_neighbors * growth))


class CoefficientLimits:
    """A fit of higher degree, and a sandwich of its residuals by cluster or else by row."""

    def __init__(self, rows: Rows, window: Window, regressors: Regressors, run: _core.Run) -> None:
        self._regressors, values = regressors, regressors.values(rows)
        window = _center_window(window, int(regressors.kept.sum()), rows.layout.dim)
        labels = np.arange(len(rows.x)) if rows.clusters is None else rows.clusters
        self._core = regressors.compile(rows, values, window, labels, run)
        _, fitted, leverages, _ = self._core.solve(None, run)
        leverages = leverages * values[:, 0]
        self._residuals = regressors.targets(values) - fitted
        self._residuals /= np.sqrt(1 - np.clip(leverages, 0, _MOST_LEVERAGE))
        if leverages.min() > _MOST_LEVERAGE:
            self._residuals[:] = np.nan

    def at(self, points: Floats | None, tail: float, run: _core.Run) -> Floats:
        """The centres, standard errors, lower and upper limits, as (m, p, 4)."""
        show = self._regressors.show
        center = show(self._core.solve(points, run)[0])
        variances, freedoms = self._core.variances(points, run, residuals=self._residuals)
        errors = np.sqrt(variances)
        widths = show(errors * critical_values(tail, np.fmax(freedoms, 1), 0))
        return np.stack([center, show(errors), center - widths, center + widths], axis=-1)
