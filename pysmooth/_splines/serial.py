"""Serial noise: a first-order autoregression along the times of each series.

Rows at one time are averaged, and lags count observed times, however far apart. The inverse of the
noise's correlation matrix is a sum of four fixed matrices whose factors depend on the correlation.
So four passes over the rows serve every correlation that is tried.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._splines.marginal import residual_floor

# Noise whose correlation lasts longer than this share of the times cannot be told from the curve,
# and counts as a part of it. A random walk would otherwise be fitted by a straight line.
_LONGEST_MEMORY = 0.05
# The limit that this puts on the correlation is kept within this range.
_CORRELATION_LIMITS = 0.9, 0.995
# The correlation's prior density is proportional to this power of it, which favours high values. A
# rough curve hides the noise's slow part, and too low an estimate does more harm than too high.
PRIOR_POWER = 1.0
# The lower bound on `Autoregression.within`, which would be 0 for exact copies of rows.
LEAST_WITHIN = 1e-4

Combinations = tuple[Integers, Integers, Floats]


class Autoregression(NamedTuple):
    correlation: float = 0.0
    # The variance of rows about the mean of their time, over that of the means, per unit of weight.
    within: float = 1.0


class Series:
    def __init__(self, times: Floats, labels: Integers | None) -> None:
        """`labels` tells apart the series of a panel."""
        self.order = np.lexsort([times] if labels is None else [times, labels])
        new_series = np.zeros(len(times), dtype=bool)
        if labels is not None:
            new_series[1:] = np.diff(labels[self.order]) != 0
        new_series[0] = True
        firsts = np.flatnonzero(new_series | np.append(True, np.diff(times[self.order]) != 0))
        # By time: where its rows start in `order`, and whether the previous time is in the same
        # series.
        self.starts = np.append(firsts, len(times))
        self.linked: Flags = ~new_series[firsts]
        self.rows, self.times, self.links = len(times), len(firsts), int(self.linked.sum())
        # A correlation ρ lasts for (1 + ρ)/(1 − ρ) steps.
        steps = _LONGEST_MEMORY * self.times
        self.most_correlation = float(np.clip((steps - 1) / (steps + 1), *_CORRELATION_LIMITS))

    def _shares(self, weights: Floats | None) -> Floats:
        """In `order`: each row's factor in its time's mean, which is scaled to unit variance."""
        ordered = np.ones(self.rows) if weights is None else weights[self.order]
        totals = np.add.reduceat(ordered, self.starts[:-1])
        return np.asarray(ordered / np.sqrt(totals).repeat(np.diff(self.starts)))

    def filtered(self, weights: Floats | None, own: Floats, previous: Floats) -> Combinations:
        """For each time: `own` times its mean, plus `previous` times the mean before it."""
        lows = self.starts[np.arange(self.times) - self.linked]
        counts = self.starts[1:] - lows
        starts, time = np.append(0, np.cumsum(counts)), np.arange(self.times).repeat(counts)
        places = np.arange(starts[-1]) + (lows - starts[:-1])[time]
        factors = np.where(places < self.starts[time], previous[time], own[time])
        return starts, self.order[places], factors * self._shares(weights)[places]

    def means(self, weights: Floats | None) -> Combinations:
        return self.starts, self.order, self._shares(weights)

    def whitened(self, weights: Floats | None, correlation: float) -> Combinations:
        """The innovations, which are independent and have the variance of a time's mean."""
        own = np.where(self.linked, 1 / math.sqrt(1 - correlation**2), 1)
        return self.filtered(weights, own, -correlation * own)

    def variances(self, noise: Autoregression) -> tuple[float, float]:
        """The variances between and within times, scaled so that their average over the rows is
        1."""
        between = self.rows / (self.times + (self.rows - self.times) * noise.within)
        return between, between * noise.within

    def precision_times(
        self, values: Floats, weights: Floats | None, noise: Autoregression
    ) -> Floats:
        """Multiply `values`, (n, k), by the inverse of the noise's covariance."""
        innovations = as_sparse(self.whitened(weights, noise.correlation), self.rows)
        means, (between, within) = as_sparse(self.means(weights), self.rows), self.variances(noise)
        own = values if weights is None else weights[:, None] * values
        departures = own - means.T @ (means @ values)
        return np.asarray(innovations.T @ (innovations @ values) / between + departures / within)


def as_sparse(combinations: Combinations, rows: int) -> Any:
    starts, places, factors = combinations
    return sparse.csr_array((factors, places, starts), shape=(len(starts) - 1, rows))


class SerialProducts:
    """The cross-products of the model matrix under any autoregression."""

    def __init__(
        self,
        series: Series,
        matrix: _core.ModelMatrix,
        response: Floats,
        weights: Floats | None,
        run: _core.Run,
    ) -> None:
        self._series, linked = series, series.linked.astype(np.float64)
        self._differences, self._sums = (
            matrix.combined_cross_products(
                response, series.filtered(weights, linked, sign * linked), run
            )
            for sign in (-1, 1)
        )
        self._means = plain = matrix.cross_products(response, weights, run)
        if series.times < series.rows:
            self._means = matrix.combined_cross_products(response, series.means(weights), run)
        self.within = plain - self._means

    def at(self, noise: Autoregression) -> Floats:
        rho, (between, within) = noise.correlation, self._series.variances(noise)
        serial = self._means + rho / 2 * (self._differences / (1 - rho) - self._sums / (1 + rho))
        return serial / between + self.within / within

    def log_determinant(self, noise: Autoregression) -> float:
        """The log determinant of the noise's covariance, which is a term of the marginal
        likelihood."""
        series, (between, within) = self._series, self._series.variances(noise)
        sizes = series.times * math.log(between) + (series.rows - series.times) * math.log(within)
        return sizes + series.links * math.log1p(-(noise.correlation**2))

    def estimate(self, second_moments: Floats) -> Autoregression:
        """A step of the EM algorithm, given the posterior mean of ccᵀ, c = (1, −coefficients).

        It needs no new factorisation, which makes it quicker than Newton's method. That is used
        beside random effects, in `DependentProducts.estimate`.
        """
        series, least = self._series, residual_floor(self._means[0, 0])
        means, differences, sums, within = (
            max(float((part * second_moments).sum()), 0)
            for part in (self._means, self._differences, self._sums, self.within)
        )

        def squares(rho: float) -> float:
            return max(means + rho / 2 * (differences / (1 - rho) - sums / (1 + rho)), 0) + least

        def slope(rho: float) -> float:
            rise = (differences / (1 - rho) ** 2 - sums / (1 + rho) ** 2) / 2
            return series.times * rise / squares(rho) - 2 * (
                series.links * rho / (1 - rho**2) + PRIOR_POWER / rho
            )

        low, high = 0.0, series.most_correlation if series.links else 0.0
        while high - low > 1e-12:
            middle = (low + high) / 2
            low, high = (middle, high) if slope(middle) < 0 else (low, middle)
        if series.times == series.rows:
            return Autoregression(low)
        ratio = within / (series.rows - series.times) / (squares(low) / series.times)
        return Autoregression(low, min(max(ratio, LEAST_WITHIN), 1))
