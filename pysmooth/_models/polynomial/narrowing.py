"""A narrower span for the interval of a fit whose own span leaves it biased.

bench/lowess_coverage.py checks the constants.
"""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._noise.noise import Noise
from pysmooth._select.choose import choose
from pysmooth._select.squared_error import SquaredError
from pysmooth._windows.sums import count_terms
from pysmooth._windows.window import ROWS_PER_TERM, Window

# The search clips residuals at this multiple of their median size, so that outliers do not decide
# it.
_LARGEST_RESIDUAL = 6
# The two intervals are compared at about this many rows.
_COMPARED = 200
# Bias counts as clear if the squared distance between the two centres, in standard errors of the
# narrower interval, has a mean above this.
_CLEAR = 0.7


def narrower_window(
    window: Window, rows: Rows, fitted: Floats, noise: Noise, settings: Settings
) -> Window | None:
    """The window with the span that a search picks, or None if that is no narrower. There
    must be only one response."""
    assert window.span is not None
    least = ROWS_PER_TERM * count_terms(rows.layout.dim, window.degree + 1) / len(rows.x)
    if least >= window.span or rows.layout.dim == 0:
        return None
    residuals = np.nan_to_num(rows.y - fitted)
    most = _LARGEST_RESIDUAL * np.median(np.abs(residuals)) or np.inf
    calmed = rows.with_y(rows.y - residuals + residuals.clip(-most, most))
    searched = window._replace(span=math.nan, selector="auto")
    chosen = choose(searched, calmed, noise, SquaredError(), settings._replace(progress=False))[0]
    span = max(chosen.span or 1, least)
    return window._replace(span=span) if span < window.span else None


def compared_rows(rows: Rows, run: _core.Run) -> Floats:
    order = _core.sorting_order(rows.x, run)
    return rows.x[order[:: len(order) // _COMPARED + 1]]


def shows_bias(wide: Floats, narrow: Floats) -> bool:
    """Compare the fields of two intervals. Without bias, their centres differ by less than the
    narrow one's standard error."""
    squares = np.square((wide[..., 0] - narrow[..., 0]) / narrow[..., 1])
    squares = squares[np.isfinite(squares)]
    return len(squares) > 0 and bool(squares.mean() > _CLEAR)
