"""statsmodels' `lowess`."""

from typing import Literal

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_choice, check_integer, check_real
from pysmooth._base.public import exported_by
from pysmooth._base.runtime import make_run
from pysmooth._base.types import Data, Flags, Floats
from pysmooth._models.polynomial.fit import check_iterations
from pysmooth.compat._spans import REJECTED_RESIDUAL, Spans, biweight

# statsmodels fits no line in a window unless two of its rows have more weight than this.
_LEAST_WEIGHT = 1e-12
# The share of the radius within which the tricube has that weight.
_WEIGHTY_SHARE = (1 - _LEAST_WEIGHT ** (1 / 3)) ** (1 / 3)
# A residual below this share of its response is rounding noise.
_ROUNDING = 256 * np.finfo(float).eps
# The number that NumPy makes of a missing date or duration.
_NOT_A_TIME = float(np.iinfo(np.int64).min)


class _Lines:
    """The local lines at fixed queries, or with None at the rows. `x` is sorted."""

    def __init__(self, spans: Spans, x: Floats, at: Floats | None) -> None:
        self._spans, self._at = spans, None if at is None else at[:, None]
        centres, reach = x if at is None else at, spans.radii(self._at) * _WEIGHTY_SHARE
        self._starts = np.searchsorted(x, centres - reach, side="left")
        self._ends = np.searchsorted(x, centres + reach, side="right")

    def values(self, y: Floats, weights: Floats | None, fill: Floats | float) -> Floats:
        """The estimates, or `fill` where fewer than two rows have weight."""
        counts = self._ends - self._starts
        if weights is not None:
            before = np.concatenate([[0], np.cumsum(weights > _LEAST_WEIGHT)])
            counts = before[self._ends] - before[self._starts]
        return np.where(counts < 2, fill, self._spans.estimates(y, weights, self._at))


def _robustness_weights(y: Floats, fitted: Floats) -> Floats:
    sizes = np.abs(y - fitted)
    exact = sizes <= _ROUNDING * np.abs(y)
    if 2 * np.count_nonzero(exact) > len(y):
        # The median residual is zero, so any other is infinitely larger.
        return exact.astype(float)
    return biweight(sizes / (REJECTED_RESIDUAL * np.median(sizes)))


def _smooth(x: Floats, y: Floats, frac: float, passes: int, at: Floats | None) -> Floats:
    """`x` is sorted."""
    if len(x) < 2:
        return y if at is None else np.full(len(at), np.nan)
    spans = Spans(x[:, None], int(frac * len(x) + 1e-10), degree=1)
    at_rows, weights = _Lines(spans, x, None), None
    own = spans.means_of_ties(y)
    for _ in range(passes):
        weights = _robustness_weights(y, at_rows.values(y, weights, own))
    if at is None:
        return at_rows.values(y, weights, own)
    return _Lines(spans, x, at).values(y, weights, np.nan)


def _read_vector(values: Data, name: str, missing: str) -> tuple[Floats, Flags]:
    """The numbers, and which of them are finite."""
    try:
        vector = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must hold real numbers: {error}") from None
    if vector.ndim != 1:
        raise ValueError(f"{name} must have shape (n,); got {vector.shape}")
    finite = np.isfinite(vector) & (vector != _NOT_A_TIME)
    if missing != "drop" and not finite.all():
        raise ValueError(
            f"{name} is NaN or infinite in row {finite.argmin()}, and missing={missing!r}; pass "
            'missing="drop" to leave such rows out'
        )
    return vector, finite


def _check_time_units(exog: Data, xvals: Data) -> None:
    """Dates are read as counts of their own unit, so days cannot be compared with seconds."""
    own, other = np.asarray(exog).dtype, np.asarray(xvals).dtype
    if own.kind in "mM" and other.kind in "mM" and own != other:
        raise ValueError(f"exog is {own} but xvals is {other}; convert one of them with astype")


@exported_by("pysmooth.compat")
def lowess(
    endog: Data,
    exog: Data,
    frac: float = 2 / 3,
    it: int = 3,
    delta: float = 0.0,
    xvals: Data = None,
    is_sorted: bool = False,
    missing: Literal["drop", "raise", "none"] = "drop",
    return_sorted: bool = True,
) -> Floats:
    """Cleveland's robust local lines, in place of `statsmodels.nonparametric.lowess`.

    The response comes first. After one sort each pass costs O(n), whatever `frac` is. Where fewer
    than two rows of a window have weight, a row keeps its own y and a query in `xvals` gets NaN.

    Parameters
    ----------
    endog, exog : y and x, each (n,).
    frac : the share of the rows in each window, in [0, 1].
    it : the number of robustness passes.
    delta : statsmodels uses it to approximate. Here any value gives the exact result.
    xvals : (m,) queries. By default the curve is evaluated at the rows.
    is_sorted : statsmodels uses it to skip its sort. Here the rows are always sorted.
    missing : "drop" leaves out rows with NaN, NaT or infinity. "raise" and "none" refuse them.
    return_sorted : whether to return the curve's points in the order of x.

    Returns
    -------
    Two columns, the sorted x and the estimates. With `xvals` or `return_sorted=False`, only the
    estimates, in the order given and with NaN for what was dropped.

    Examples
    --------
    >>> lowess([8, 2, np.nan, 4, 6, 10], [4, 1, 9, 2, 3, 5], frac=1).round(6).T
    array([[ 1.,  2.,  3.,  4.,  5.],
           [ 2.,  4.,  6.,  8., 10.]])
    """
    check_choice(missing, "missing", ("drop", "raise", "none"))
    check_real(delta, "delta")
    passes = check_iterations(check_integer(it, "it", low=0))
    if not 0 <= (frac := check_real(frac, "frac")) <= 1:
        raise ValueError(f"frac must lie in [0, 1]; got {frac}")
    y, finite_y = _read_vector(endog, "endog", missing)
    x, finite_x = _read_vector(exog, "exog", missing)
    if len(x) != len(y):
        raise ValueError(f"exog has {len(x)} rows but endog has {len(y)}; they must match")
    rows = np.flatnonzero(finite_x & finite_y)
    rows = rows[_core.sorting_order(x[rows, None], make_run(None))]
    result, x, y = np.full(len(x), np.nan), x[rows], y[rows]
    if xvals is not None:
        _check_time_units(exog, xvals)
        at, finite = _read_vector(xvals if np.ndim(xvals) else [xvals], "xvals", missing)
        result = np.full(len(at), np.nan)
        result[finite] = _smooth(x, y, frac, passes, at[finite])
        return result
    fitted = _smooth(x, y, frac, passes, None)
    if return_sorted:
        return np.column_stack([x, fitted])
    result[rows] = fitted
    return result
