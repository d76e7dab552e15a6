"""Prediction intervals, from the errors at held-out rows.

The errors' scale is smoothed along x first, because a few rows suffice to estimate it. The shape of
their distribution needs many more rows, so it is estimated in wider windows, from the errors
divided by their scale. Both are smoothed after x is moved towards its ranks, so that one window
suits the dense and the sparse parts of a skewed column.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.types import Data, Floats
from pysmooth._core import Smoother, sorting_order
from pysmooth._data.geometry import Role
from pysmooth._data.order import plotting_positions, spread_evenly
from pysmooth._data.rows import Rows
from pysmooth._noise.noise import Noise
from pysmooth._select.budgets import ROUGH_SQUARES
from pysmooth._select.choose import choose
from pysmooth._select.held_out import HeldOut
from pysmooth._select.objective import Score
from pysmooth._select.squared_error import SquaredError
from pysmooth._windows.kernels import GAUSSIAN
from pysmooth._windows.window import Window

# At most about this many rows are used. More would add time, but little accuracy.
_MOST_ROWS = 50_000
# The fewest rows in a window that estimates the errors' scale.
_FEWEST_FOR_SIZE = 30
# A window that estimates the errors' shape must expect this many rows beyond each limit.
_FEWEST_BEYOND = 20
# The local distribution function is estimated at several thresholds. They are the global quantiles
# at these multiples of the wanted tail probability.
_MULTIPLES = 2.0 ** np.arange(-3, 4)
# A column's ranks are interpolated between this many of its quantiles.
_RANK_KNOTS = 33


class _Ranks:
    """Moves the values of each plain column halfway to where they would fill its range evenly.
    Going all the way would close the gaps between clumps of rows."""

    def __init__(self, rows: Rows) -> None:
        geometry, shares, self._maps = rows.layout.geometry, np.linspace(0, 1, _RANK_KNOTS), {}
        for j, column in enumerate(rows.x.T):
            if geometry is None or geometry.roles[j] == Role.LINE:
                quantiles = np.quantile(column, shares, method="nearest")
                knots, index, counts = np.unique(quantiles, return_inverse=True, return_counts=True)
                ranks = np.bincount(index, shares) / counts
                even = knots[0] * (1 - ranks) + knots[-1] * ranks
                self._maps[j] = knots, knots / 2 + even / 2

    def __call__(self, at: Floats) -> Floats:
        at = at.copy()
        for j, (knots, places) in self._maps.items():
            at[:, j] = np.interp(at[:, j], knots, places)
        return at


class _RoughError(SquaredError):
    """A quick search, since the limits depend little on the exact window."""

    budget = ROUGH_SQUARES

    def price_of_columns(self, data: HeldOut) -> float:
        return 0.0

    def scorer(self, data: HeldOut, window: Window, run: _core.Run) -> Score:
        # Widened windows cannot share their sums, so `min_neighbors` applies only to the choice.
        score = super().scorer(data, window, run)
        return lambda candidate: score(candidate._replace(min_neighbors=0))


def _quantiles(values: Floats, weights: Floats | None, shares: Floats) -> Floats:
    """The quantiles of a new value that is exchangeable with these values. Below the lowest value
    they are extrapolated like Student's quantiles."""
    (ordered, chances), count = plotting_positions(values, weights), len(values)
    found, middle = np.interp(shares, chances, ordered), np.median(values)
    growth = special.stdtrit(count - 1, shares) / special.stdtrit(count - 1, min(chances[0], 0.4))
    return np.where(shares < chances[0], middle + (found - middle) * np.maximum(growth, 1), found)


def _crossings(shares: Floats, thresholds: Floats, wanted: float) -> Floats:
    """Interpolate the threshold at which each row of `shares` reaches the `wanted` share. A row has
    one rising share for each threshold."""
    upper = np.clip((shares < wanted).sum(axis=1), 1, len(thresholds) - 1)
    low, high = (shares[np.arange(len(shares)), upper - back] for back in (1, 0))
    step = np.clip((wanted - low) / np.maximum(high - low, 1e-12), 0, 1)
    return np.asarray(thresholds[upper - 1] + step * np.diff(thresholds)[upper - 1])


class NewErrors:
    """The distribution of one response's error at a new row."""

    def __init__(
        self, rows: Rows, response: int, noise: Noise, settings: Settings, run: _core.Run
    ) -> None:
        """`rows.y` holds the held-out residuals, with NaN where a row has none."""
        residuals = rows.y[:, response]
        chosen = np.isfinite(residuals)
        if len(chosen) > _MOST_ROWS:
            chosen[sorting_order(rows.x, run)] &= spread_evenly(
                len(chosen), _MOST_ROWS / len(chosen)
            )
        self._unit = float(np.abs(residuals[chosen]).max(initial=0))
        # If set, every limit has this value: NaN with too few rows, and 0 if all errors are zero.
        self._only = np.nan if chosen.sum() < 3 else 0.0 if self._unit == 0 else None
        if self._only is not None:
            return
        rows, self._noise = rows.some(chosen), noise._replace(beside_cycles=False)
        self._ranks = _Ranks(rows)
        self._rows = rows.replaced(rows.table._replace(values=self._ranks(rows.x)))
        self._settings, errors = settings, residuals[chosen] / self._unit
        # Square roots keep a few large errors from deciding the scale.
        roots = np.sqrt(np.abs(errors))
        self._least = 1e-3 * roots.mean()
        self._sizes = self._smooth(roots[:, None], roots[:, None], _FEWEST_FOR_SIZE, run)
        own = self._sizes.leverages(None, run) * (1 if self._weights is None else self._weights)
        own = np.minimum(own, 0.5)
        held_out = (self._sizes.evaluate(None, 0, run)[0][:, 0] - own * roots) / (1 - own)
        self._scaled = errors / np.maximum(held_out, self._least) ** 2

    @property
    def _weights(self) -> Floats | None:
        return self._rows.weights

    def _smooth(self, values: Data, scored: Data, fewest: int, run: _core.Run) -> Smoother:
        """Smooth `values` by local means, in the windows that best predict `scored`."""
        lengths = np.full(self._rows.layout.width, np.nan)
        window = Window(GAUSSIAN, 0, fewest, lengths, selector="auto")
        rows, objective = self._rows.with_y(scored.astype(np.float64)), _RoughError()
        window = choose(window, rows, self._noise, objective, self._settings)[0]
        return window.smoother(self._rows.with_y(values.astype(np.float64)), run)

    def limits(self, tail: float, run: _core.Run) -> Callable[[Floats], Floats]:
        """A function from queries to the errors' quantiles at `tail` and 1 − `tail`, as (m, 2)."""
        if self._only is not None:
            return lambda at: np.full((len(at), 2), self._only)
        # The upper tail is the lower one of the negated errors.
        sides = self._scaled, -self._scaled
        overall = np.array([_quantiles(side, self._weights, np.array([tail]))[0] for side in sides])
        fewest, shape = math.ceil(_FEWEST_BEYOND / tail), None
        if len(self._scaled) >= 2 * fewest:
            shares = np.minimum(tail * _MULTIPLES, 0.9)
            thresholds = [_quantiles(side, self._weights, shares) for side in sides]
            below = np.hstack([s[:, None] <= t for s, t in zip(sides, thresholds, strict=True)])
            shape = self._smooth(below, np.column_stack(sides) <= overall, fewest, run)

        def evaluate(at: Floats) -> Floats:
            at, limits = self._ranks(at), overall
            if shape is not None:
                local = zip(np.hsplit(shape.evaluate(at, 0, run)[0], 2), thresholds, strict=True)
                limits = np.column_stack([_crossings(*pair, tail) for pair in local])
            sizes = np.maximum(self._sizes.evaluate(at, 0, run)[0], self._least) ** 2
            return np.sort(limits * [1, -1] * sizes * self._unit, axis=1)

        return evaluate
