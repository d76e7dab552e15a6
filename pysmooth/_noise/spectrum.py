"""Tells serially correlated noise from a smooth signal, by their spectra.

The j-th cosine coefficient of a series of n values has a variance of about f(πj/n) + B/j⁶, where f
is the noise's spectrum and the second part stands for the signal. Whittle's likelihood fits both.
bench/interval_coverage.py measures the constants.
"""

import math
from typing import NamedTuple

import numpy as np

from pysmooth._base.types import Floats

# The first coefficient that is used. The earlier ones vanish when a quadratic is removed.
FIRST = 3
# Each model's free parameters among: the innovations' log variance, two partial autocorrelations,
# a moving-average term, and log B. The models are white noise, AR(1), AR(2) and ARMA(1, 1).
_FREE = np.array([[1, 0, 0, 0, 1], [1, 1, 0, 0, 1], [1, 1, 1, 0, 1], [1, 1, 0, 1, 1]], float)
# The penalty for each parameter, in twice the log-likelihood.
_PRICE = 4
# Coefficients are averaged in bins of this relative width.
_BIN_WIDTH = 0.06
_MOST_STEPS = 30


class Spectrum(NamedTuple):
    """The noise e[i] = first·e[i − 1] + second·e[i − 2] + u[i] + moving·u[i − 1]."""

    # The variance of u.
    innovation_variance: float
    first: float
    second: float
    moving: float
    # B, the size of the signal.
    signal: float
    # The degrees of freedom of the estimate of f at low frequencies.
    freedom: float
    # Twice the log-likelihood gained over white noise.
    evidence: float

    @property
    def white(self) -> bool:
        return self.first == self.second == self.moving == 0

    @property
    def long_run_variance(self) -> float:
        """f(0), which is n times the variance of the mean of a long run of n."""
        return self.innovation_variance * ((1 + self.moving) / (1 - self.first - self.second)) ** 2

    def first_covariances(self) -> tuple[float, float]:
        """The variance of e, and its correlation at lag 1."""
        a, b, m = self.first, self.second, self.moving
        # Those of the autoregression alone, at lags 0, 1 and 2.
        variance = (1 - b) / (1 + b) / ((1 - b) ** 2 - a * a)
        one = a / (1 - b)
        two = a * one + b
        total = 1 + m * m + 2 * m * one
        lagged = (1 + m * m) * one + m * (1 + two)
        return self.innovation_variance * variance * total, lagged / total

    def of_coefficients(self, length: int) -> Floats:
        """The variances of the series' cosine coefficients from the `FIRST` on, signal included."""
        a, b, m, j = self.first, self.second, self.moving, np.arange(FIRST, length, dtype=float)
        # The filter's squared gain is a ratio of polynomials in s = 4 sin²(ω/2).
        s = 4 * np.sin(np.pi / 2 / length * j) ** 2
        gain = ((1 + m) ** 2 - m * s) / ((1 - a - b) ** 2 + s * (a * (1 - b) + b * (4 - s)))
        return np.asarray(self.innovation_variance * gain + self.signal / (j * j * j) ** 2)


class _Whittle:
    """Whittle's likelihood for many trials at once. A trial is a row of parameters as in
    `_FREE`."""

    def __init__(self, squares: Floats, length: int, most_per_bin: float) -> None:
        count = math.ceil(math.log(length / FIRST) / _BIN_WIDTH)
        ends = np.unique(np.rint(FIRST * (length / FIRST) ** (np.arange(count + 1) / count)))
        sizes = np.diff(ends)
        self.means = np.add.reduceat(squares, ends[:-1].astype(np.int64)) / sizes
        self.counts, self.j = np.minimum(sizes, most_per_bin), ends[:-1] + (sizes - 1) / 2
        angles = np.pi / length * self.j
        self._cos, self._sin = np.cos([angles, 2 * angles]), np.sin([angles, 2 * angles])
        self._decay = self.j**-6.0
        # Noise that stays correlated over more than a twentieth of the series counts as signal.
        self._most = max(math.exp(-20 / length), 0.8)
        # With a moving-average term the limit is a hundredth, because a spike in the signal has the
        # same spectrum as persistent noise plus white noise.
        self._most_with_moving = min(max(math.exp(-100 / length), 0.8), 0.95)

    def bounds(self, free: Floats) -> Floats:
        """The largest sizes of the partial autocorrelations and the moving-average term."""
        bounds = np.full((len(free), 3), 0.9)
        bounds[:, 0] = np.where(free[:, 3], self._most_with_moving, self._most)
        return bounds

    def evaluate(self, trials: Floats, bounds: Floats) -> tuple[Floats, ...]:
        """Returns each trial's −2·log-likelihood, and three arrays by bin: the share of the
        variance that is noise, the derivatives of log f by the parameters, and the variance."""
        squashed = np.tanh(trials[:, 1:4])
        k, b, m = (bounds * squashed).T[:, :, None]
        a, cos, sin = k * (1 - b), self._cos, self._sin
        real, imaginary = 1 - a * cos[0] - b * cos[1], a * sin[0] + b * sin[1]
        inverse, numerator = 1 / (real * real + imaginary * imaginary), 1 + m * (m + 2 * cos[0])
        noise = np.exp(trials[:, :1]) * numerator * inverse
        total = noise + np.exp(trials[:, 4:]) * self._decay
        by_a, by_b = 2 * inverse * (real * cos[:, None] - imaginary * sin[:, None])
        slopes = np.ones((len(trials), 5, len(self.j)))
        slopes[:, 1], slopes[:, 2] = by_a * (1 - b), by_b - k * by_a
        slopes[:, 3] = 2 * (m + cos[0]) / numerator
        slopes[:, 1:4] *= (bounds * (1 - squashed * squashed))[:, :, None]
        slopes[:, 4] = 0
        return (np.log(total) + self.means / total) @ self.counts, noise / total, slopes, total

    def starts(self, models: int) -> tuple[Floats, Floats]:
        """Starting values, and their free parameters: one row for each model."""
        high = self.j > self.j[-1] / 4
        level = math.log(np.average(self.means[high], weights=self.counts[high]))
        # The signal starts large enough to explain the lowest quarter of the bins.
        signal = np.log(self.means / self._decay)[: len(self.j) // 4].max()
        free = _FREE[:models]
        trials = np.zeros(free.shape)
        trials[:, 0], trials[:, 4] = level, signal
        trials[:, 1] = 0.3 * free[:, 1] + free[:, 3]
        trials[:, 3] = -0.5 * free[:, 3]
        return trials, free


def fit_spectrum(squares: Floats, *, as_test: bool = False) -> Spectrum:
    """Fit the spectrum to all the squared cosine coefficients of a series that is scaled to about
    1.

    A smoother depends on f at low frequencies, and the far more numerous high frequencies must not
    decide it. So each bin's weight is capped. With `as_test` there is no cap, and only AR(1) and
    white noise are compared.
    """
    most_per_bin = math.inf if as_test else min(max(len(squares) / 50, 10), 200)
    whittle = _Whittle(np.maximum(squares, 1e-60), len(squares), most_per_bin)
    trials, free = whittle.starts(2 if as_test else len(_FREE))
    bounds, damping = whittle.bounds(free), np.full(len(free), 1.0)

    def scored(trials: Floats) -> list[Floats]:
        losses, shares, slopes, totals = whittle.evaluate(trials, bounds)
        lowest = slopes[:, :, 0] * free
        slopes *= shares[:, None]
        slopes[:, 4] = 1 - shares
        slopes *= free[:, :, None]
        weighted = slopes * whittle.counts
        pulls = np.einsum("tpb,tb->tp", weighted, whittle.means / totals - 1)
        return [trials, losses, pulls, weighted @ slopes.transpose(0, 2, 1), lowest]

    # Fisher's scoring, with Levenberg's damping.
    state = scored(trials)
    for _ in range(_MOST_STEPS):
        trials, losses, pulls, information, _ = state
        damped = information + damping[:, None, None] * np.eye(5)
        steps = np.linalg.solve(damped, pulls[:, :, None])[:, :, 0]
        if (steps * pulls).sum(axis=1).max() < 0.03:
            break
        steps /= np.maximum(np.abs(steps / [2, 1, 1, 1, 4]).max(axis=1, keepdims=True), 1)
        tried = scored(trials + steps)
        better = tried[1] < losses
        damping = np.where(better, np.maximum(damping / 3, 0.05), damping * 8)
        for kept, new in zip(state, tried, strict=True):
            kept[better] = new[better]

    trials, losses, _, information, lowest = state
    best = int(np.argmin(losses + _PRICE * free.sum(axis=1)))
    k, second, moving = bounds[best] * np.tanh(trials[best, 1:4])
    spread = lowest[best] @ np.linalg.solve(information[best] + 0.1 * np.eye(5), lowest[best])
    return Spectrum(
        math.exp(trials[best, 0]),
        k * (1 - second),
        second,
        moving,
        math.exp(trials[best, 4]),
        1 / spread,
        losses[0] - losses[best],
    )
