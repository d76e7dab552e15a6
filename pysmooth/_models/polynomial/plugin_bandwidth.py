"""Ruppert, Sheather and Wand's direct plug-in bandwidth for local lines.

The steps and constants are those of their 1995 paper (JASA 90) and of KernSmooth's `dpill`, with
exact local fits at the data in place of binned ones.
"""

import math
from typing import NoReturn

import numpy as np

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.types import Floats
from pysmooth._core import Locations, Sample
from pysmooth._data.geometry import refuse
from pysmooth._data.order import column_order
from pysmooth._data.rows import Rows, effective_rows
from pysmooth._windows.kernels import GAUSSIAN, equal_smoothing
from pysmooth._windows.space import unscaled_space
from pysmooth._windows.sums import Windows
from pysmooth._windows.window import Window

# The share of the rows that is dropped at each end.
_TRIMMED = 0.01
# The share of the range, at each end, whose curvature is ignored.
_TRUNCATED = 0.05
# The largest number of blocks in which quartics are fitted.
_MOST_BLOCKS = 5
# The fewest rows for each block.
_ROWS_PER_BLOCK = 20
# The number of coefficients of a quartic.
_QUARTIC_TERMS = 5
_ROOT_PI = math.sqrt(math.pi)
_VARIANCE_PILOT = (4 * (1 / 2 + 2 * 2**0.5 - 4 / 3 * 3**0.5) / (2**0.5 * _ROOT_PI)) ** (1 / 9)


def _refuse(cause: str) -> NoReturn:
    raise ValueError(f'bandwidth="plugin" {cause}; use "auto", or give a length')


class _Trimmed:
    """The trimmed rows in order, with x scaled to [0, 1], y to [−1, 1], and weights to sum to
    `rows`."""

    def __init__(self, x: Floats, y: Floats, weights: Floats | None, run: _core.Run) -> None:
        # Ties may straddle the cuts, and as in `dpill` they keep their input order.
        order = column_order(x, run)
        cut = math.floor(_TRIMMED * len(x))
        order = order[cut : len(x) - cut]
        x, y, weights = x[order], y[order], None if weights is None else weights[order]
        self.rows = effective_rows(len(x), weights)
        self.extent = float(x[-1]) - float(x[0])
        if np.count_nonzero(np.diff(x)) < _QUARTIC_TERMS - 1 or self.rows < _QUARTIC_TERMS + 1:
            _refuse("needs five distinct values of x and six rows, to fit a quartic")
        if self.extent == math.inf:
            _refuse("cannot span the range of x")
        self.x = (x - x[0]) / self.extent
        y = y / 2 - y[len(y) // 2] / 2
        self.y = y / (np.abs(y).max() or 1.0)
        self.weights = np.ones(len(x)) if weights is None else weights * (self.rows / weights.sum())
        self._locations = Locations(self.x[:, None], run)
        self._given = None if weights is None else self.weights
        self._space, self._run = unscaled_space(self._locations.x), run
        self._sample = Sample(self._space, *self._locations.pool(self._given, self.y[:, None]))

    def total(self, values: Floats) -> float:
        return float(np.einsum("i,i->", self.weights, values))

    def quartics(self, blocks: int) -> tuple[float, float]:
        """Fit a quartic in each block. Returns the residual sum of squares, and the mean of
        m″·m⁗."""
        size, squares, products = len(self.x) // blocks, 0.0, 0.0
        for block in range(blocks):
            rows = slice(block * size, None if block == blocks - 1 else (block + 1) * size)
            x, y, weights = self.x[rows], self.y[rows], self.weights[rows]
            half = (x[-1] - x[0]) / 2 or 1.0
            t = (x - x[0]) / half - 1
            powers, term = np.empty((2, 2 * _QUARTIC_TERMS - 1)), weights.copy()
            for k in range(powers.shape[1]):
                powers[:, k] = term.sum(), np.einsum("i,i->", term, y) if k < _QUARTIC_TERMS else 0
                term *= t
            gram = powers[0, np.add.outer(*[range(_QUARTIC_TERMS)] * 2)]
            # If the block has few distinct values, the degree is lowered to what they determine.
            terms = min(np.count_nonzero(np.diff(x)) + 1, _QUARTIC_TERMS)
            c = np.zeros(_QUARTIC_TERMS)
            c[:terms] = np.linalg.lstsq(gram[:terms, :terms], powers[1, :terms], rcond=1e-14)[0]
            residuals = y - np.polyval(c[::-1], t)
            squares += float(np.einsum("i,i,i->", weights, residuals, residuals))
            if c[4]:
                second = np.dot([2 * c[2], 6 * c[3], 12 * c[4]], powers[0, :3])
                # A block narrower than this makes the product too large for the formula anyway.
                products += 24 * c[4] * second / max(half, 1e-40) ** 6
        return squares, products / self.rows

    def curvature(self, bandwidth: float) -> float:
        """The mean of m″² away from the ends, from local cubics."""
        windows = Windows(GAUSSIAN, None, bandwidth**2)
        cubics = self._sample.solve(windows, self._run, degree=3, order=2, least_response=1.0)[0]
        second = 2 * np.nan_to_num(self._locations.by_row(cubics[:, 0, 0]))
        inner = (self.x >= _TRUNCATED) & (self.x <= 1 - _TRUNCATED)
        return self.total(second**2 * inner) / self.rows

    def variance(self, bandwidth: float) -> float:
        """The squared residuals of local lines, over their degrees of freedom n − tr(2S − SSᵀ)."""
        run, by_row = self._run, self._locations.by_row
        windows = Windows(GAUSSIAN, None, bandwidth**2)
        lines = self._sample.solve(windows, run, degree=1, least_response=1.0)[0]
        # The weight of a row at offset u is w·K(u)·(a + b·u), and K² is a narrower Gaussian.
        total, first, second = self._sample.moments(windows, run, degree=2)[:, 0].T
        centred = second - first * first / total
        sloped = centred > 1e-10 * second
        b = np.divide(-first / total, centred, out=np.zeros(len(total)), where=sloped)
        a = (1 - b * first) / total
        squared = self._locations.pool(None if self._given is None else self._given**2)[0]
        narrow = Windows(GAUSSIAN, None, bandwidth**2 / 2)
        sums = Sample(self._space, squared, None).moments(narrow, run, degree=2)[:, 0].T
        noise = self.total(by_row(a * a * sums[0] + 2 * a * b * sums[1] + b * b * sums[2]))
        freedom = self.rows - 2 * self.total(self.weights * by_row(a)) + noise
        residuals = self.y - by_row(lines[:, 0, 0])
        return self.total(residuals**2) / freedom if freedom > 1e-6 * self.rows else 0.0


def _require_positive(value: float, what: str) -> float:
    if not 1e-26 < value < math.inf:
        _refuse(f"found no {what} in the data, and its formula needs some")
    return value


def _gaussian_bandwidth(data: _Trimmed) -> float:
    rows = data.rows
    most = max(min(int(rows / _ROWS_PER_BLOCK + 1e-9), _MOST_BLOCKS), 1)
    fits = {blocks: data.quartics(blocks) for blocks in range(1, most + 1)}

    def variance_of(blocks: int) -> float:
        return _require_positive(fits[blocks][0] / (rows - _QUARTIC_TERMS * blocks), "noise")

    # Mallows's Cp.
    blocks = min(fits, key=lambda k: fits[k][0] / variance_of(most) + 2 * _QUARTIC_TERMS * k)
    variance, product = variance_of(blocks), fits[blocks][1]
    factor = (3 / 8 if product < 0 else 15 / 16) / _ROOT_PI
    pilot = (factor * variance / (_require_positive(abs(product), "curvature") * rows)) ** (1 / 7)
    curvature = _require_positive(data.curvature(pilot), "curvature")
    variance = data.variance(_VARIANCE_PILOT * (variance / (curvature * rows)) ** (2 / 9))
    ratio = _require_positive(variance, "noise") / (2 * _ROOT_PI * curvature * rows)
    return data.extent * math.pow(ratio, 1 / 5)


def plugin_bandwidth(rows: Rows, window: Window, settings: Settings) -> Floats:
    refuse(rows.layout.geometry, 'bandwidth="plugin"', 'use "auto" or "cv"')
    if rows.x.shape[1] > 1 or rows.y.shape[1] > 1 or window.degree != 1:
        _refuse(
            f"needs one column, one response and degree 1; got {rows.x.shape[1]} columns, "
            f"{rows.y.shape[1]} responses and degree {window.degree}"
        )
    with settings.running("choosing the bandwidth") as run:
        data = _Trimmed(rows.x[:, 0], rows.y[:, 0], rows.weights, run)
        return np.array([_gaussian_bandwidth(data) * equal_smoothing(window.kernel, 1)])
