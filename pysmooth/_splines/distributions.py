"""Each family's distribution, in the user's units: its deviance, its density, and draws from it.

`y` and the `means` are per unit of `sizes`, which are the trials or the exposure. For the normal
and the gamma, the sizes are precisions, and must be 1 when a density is evaluated.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from pysmooth._base.types import Floats

# NumPy cannot draw counts beyond about this.
_MOST_DRAWN = 1e18
# The number of terms of Tweedie's series that are added. Their sizes follow a bell curve. If its
# standard deviation exceeds `_WIDE_BELL`, the terms are spread over eight standard deviations on
# each side.
_SERIES_TERMS, _WIDE_BELL = 65, 5
# For many rows, the series is interpolated between points this far apart in its logarithmic
# argument.
_SERIES_SPACING = 0.01


def _relative_entropy(y: Floats, means: Floats) -> Floats:
    return np.asarray(special.kl_div(y, np.maximum(means, 1e-300)))


def _poisson_draws(means: Floats, rng: np.random.Generator) -> Floats:
    return rng.poisson(np.minimum(means, _MOST_DRAWN)).astype(np.float64)


@dataclass(frozen=True)
class Normal:
    """The normal distribution, and the base class of the others. Counts ignore `dispersion`."""

    dispersion: float
    # The number of parameters beside the mean, as the AIC counts them.
    parameters: ClassVar[int] = 1

    def deviances(self, y: Floats, means: Floats, sizes: Floats) -> Floats:
        return sizes * np.square(y - means)

    def saturated(self, y: Floats, sizes: Floats) -> Floats:
        """The logarithm of each row's density, if its mean were its response."""
        return np.full(len(y), -np.log(2 * math.pi * self.dispersion) / 2)

    def log_densities(self, y: Floats, means: Floats, sizes: Floats) -> Floats:
        return self.saturated(y, sizes) - self.deviances(y, means, sizes) / (2 * self.dispersion)

    def draw(self, means: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
        return rng.normal(means, np.sqrt(self.dispersion / sizes))


@dataclass(frozen=True)
class Gamma(Normal):
    def deviances(self, y: Floats, means: Floats, sizes: Floats) -> Floats:
        return 2 * sizes * _relative_entropy(np.ones(1), y / means)

    def saturated(self, y: Floats, sizes: Floats) -> Floats:
        shape = np.divide(1, self.dispersion)
        return np.asarray(shape * np.log(shape) - shape - special.gammaln(shape) - np.log(y))

    def draw(self, means: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
        return np.maximum(
            rng.gamma(sizes / self.dispersion, means * self.dispersion / sizes), 1e-300
        )


@dataclass(frozen=True)
class Poisson(Normal):
    dispersion: float = 1.0
    parameters: ClassVar[int] = 0

    def deviances(self, y: Floats, means: Floats, sizes: Floats) -> Floats:
        return 2 * sizes * _relative_entropy(y, means)

    def saturated(self, y: Floats, sizes: Floats) -> Floats:
        counts = y * sizes
        return np.asarray(special.xlogy(counts, counts) - counts - special.gammaln(counts + 1))

    def draw(self, means: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
        return _poisson_draws(means * sizes, rng) / sizes


@dataclass(frozen=True)
class Binomial(Poisson):
    """Successes and failures are two Poisson counts with a given total."""

    def deviances(self, y: Floats, means: Floats, sizes: Floats) -> Floats:
        return super().deviances(y, means, sizes) + super().deviances(1 - y, 1 - means, sizes)

    def saturated(self, y: Floats, sizes: Floats) -> Floats:
        of_count = super().saturated
        return of_count(y, sizes) + of_count(1 - y, sizes) - of_count(np.ones(1), sizes)

    def draw(self, means: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
        trials = np.clip(np.rint(sizes), 1, _MOST_DRAWN).astype(np.int64)
        return np.asarray(rng.binomial(trials, means) / trials)


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """A count of mean μ has the variance μ + μ²/θ."""

    theta: float = 1.0
    parameters: ClassVar[int] = 1

    def deviances(self, y: Floats, means: Floats, sizes: Floats) -> Floats:
        shift = self.theta / sizes
        ratios = (y - means) / (means + shift)
        logs = np.where(ratios > -0.5, np.log1p(ratios), np.log((y + shift) / (means + shift)))
        own = special.rel_entr(y, np.maximum(means, 1e-300)) - (y + shift) * logs
        return np.asarray(2 * sizes * np.maximum(own, 0))

    def saturated(self, y: Floats, sizes: Floats) -> Floats:
        counts, theta = y * sizes, self.theta
        ways = -special.betaln(counts + 1, theta) - np.log(counts + theta)
        chances = special.xlogy(counts, counts / (counts + theta)) - theta * np.log1p(
            counts / theta
        )
        return np.asarray(ways + chances)

    def draw(self, means: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
        return super().draw(rng.gamma(self.theta, means / self.theta), sizes, rng)


def _log_series(log_peaks: Floats, shape: float) -> Floats:
    """The logarithm of the sum in Dunn and Smyth (2005), less the exponent of its largest term.

    Term j stands for j events. If the terms form a wide bell curve, a sum with a longer stride is
    just as accurate.
    """
    peaks = np.exp(log_peaks)[:, None]
    widths = np.sqrt(peaks / (1 + shape))
    stride = np.where(widths > _WIDE_BELL, widths / 4, 1)
    first = np.maximum(np.rint(peaks) - stride * (_SERIES_TERMS // 2), 1)
    events = first + stride * np.arange(_SERIES_TERMS)
    terms = events * ((1 + shape) * log_peaks[:, None] + shape * math.log(shape))
    terms -= special.gammaln(events + 1) + special.gammaln(shape * events) + (1 + shape) * peaks
    return np.asarray(special.logsumexp(terms + np.log(stride), axis=1))


@functools.lru_cache(maxsize=8)
def _interpolated_series(low: float, high: float, shape: float) -> Callable[[Floats], Floats]:
    """`_log_series` between two whole numbers, which most blocks of a fit's rows have in common."""
    from scipy import interpolate

    grid = np.arange(low / _SERIES_SPACING - 2, high / _SERIES_SPACING + 3) * _SERIES_SPACING
    spline: Callable[[Floats], Floats] = interpolate.CubicSpline(grid, _log_series(grid, shape))
    return spline


@dataclass(frozen=True)
class Tweedie(Normal):
    """A Poisson number of gamma amounts. Their sum per unit of exposure has the variance
    dispersion·μᵖ/exposure, where p is the `power`."""

    power: float
    parameters: ClassVar[int] = 2

    def deviances(self, y: Floats, means: Floats, sizes: Floats) -> Floats:
        p, ratios = self.power, y / means
        parts = ratios ** (2 - p) / ((1 - p) * (2 - p)) - ratios / (1 - p) + 1 / (2 - p)
        return np.asarray(2 * sizes * means ** (2 - p) * np.maximum(parts, 0))

    def saturated(self, y: Floats, sizes: Floats) -> Floats:
        p, found, positive = self.power, np.zeros(len(y)), y > 0
        if not positive.any():
            return found
        logs, shape = np.log(y[positive]), (2 - p) / (p - 1)
        peaks = (2 - p) * logs + np.log(sizes[positive] / (self.dispersion * (2 - p)))
        low, high = np.floor(peaks.min()), np.floor(peaks.max()) + 1
        if high - low < _SERIES_SPACING * len(peaks):
            series = _interpolated_series(low, high, shape)(peaks)
        else:
            series = _log_series(peaks, shape)
        found[positive] = series - logs
        return found

    def draw(self, means: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
        p, scales = self.power, self.dispersion / sizes
        events = _poisson_draws(means ** (2 - p) / (scales * (2 - p)), rng)
        return rng.gamma(events * (2 - p) / (p - 1), scales * (p - 1) * means ** (p - 1))
