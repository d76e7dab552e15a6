"""One column's distribution, as the density selectors summarise it."""

import math

import numpy as np

from pysmooth._base.cached import cached
from pysmooth._base.types import Floats

# A standard deviation this many times the typical distance from the middle is an outlier's.
_INFLATED = 20.0


def effective_rows(rows: int, weights: Floats | None) -> float:
    """Kish's effective sample size."""
    return rows if weights is None else float(weights.sum() ** 2 / np.square(weights).sum())


class Marginal:
    """A column in ascending order, as `offsets` from its middle value."""

    def __init__(self, x: Floats, weights: Floats | None, column: int) -> None:
        values, self.weights = x[:, column], weights
        self.rows = effective_rows(len(x), weights)
        if weights is None:
            values, middle = np.sort(values), len(x) // 2
        else:
            order = np.argsort(values)
            values, self.weights = values[order], weights[order]
            self._totals = np.append(0, np.cumsum(self.weights))
            middle = int(self._totals.searchsorted(self._totals[-1] / 2)) - 1
        self.extent = float(values[-1]) - float(values[0])
        name = "x" if x.shape[1] == 1 else f"column {column} of x"
        if self.extent == 0 or self.rows < 1 + 1e-9:
            cause = f"{name} is constant" if self.extent == 0 else "one row has all the weight"
            raise ValueError(f"{cause}, so no bandwidth can be chosen; give bandwidth as a length")
        if not 1e-290 < self.extent < 1e300:
            raise ValueError(
                f"{name} spans {self.extent:.3g}, too extreme for a selector; change its units"
            )
        self._noise = 8 * math.ulp(values[middle])
        values -= values[middle]
        self.offsets = values

    def _quantile(self, share: float) -> float:
        """R's default quantile is the mean of the data's quantile function over one row's width.
        With weights, that width is an effective row's."""
        start = (self.rows - 1) * share
        if self.weights is None:
            first, second = self.offsets[int(start) : int(start) + 2]
            return float(first + (second - first) * (start % 1))
        ends = np.array([start, start + 1]) * (self._totals[-1] / self.rows)
        low, high = self._totals.searchsorted(ends, side="right")
        overlaps = np.diff(np.clip(self._totals[low - 1 : high + 1], *ends))
        return float(np.average(self.offsets[low - 1 : high], weights=overlaps))

    @cached
    def _deviation(self) -> float:
        scaled = self.offsets / self.extent
        scaled -= np.average(scaled, weights=self.weights)
        mean_square = np.average(np.square(scaled, out=scaled), weights=self.weights)
        return self.extent * math.sqrt(mean_square * self.rows / (self.rows - 1))

    def spread(self, normal_range: float = 1.34) -> float:
        """The lesser of the standard deviation and the interquartile range over `normal_range`.

        If the quartiles coincide it is the former, as in R, unless outliers have inflated that far
        beyond the typical distance of the other values, which then takes its place.
        """
        between = self._quantile(0.75) - self._quantile(0.25)
        if between > self._noise:
            return min(self._deviation, between / normal_range)
        distances = np.abs(self.offsets)
        others = distances[distances > self._noise]
        typical = float(np.quantile(others, 0.5, method="lower")) if len(others) else math.inf
        return typical if self._deviation > _INFLATED * typical else self._deviation

    @cached
    def gaps(self) -> Floats:
        return np.diff(self.offsets)

    @cached
    def _steps(self) -> Floats:
        # Arithmetic on rounded data leaves ties that differ in their last bits.
        return self.gaps[self.gaps > 1e-10 * self.spread()]

    @property
    def tied(self) -> bool:
        return len(self._steps) < len(self.gaps)

    @cached
    def step(self) -> float:
        """The typical distance between neighbouring distinct values."""
        some = self._steps[:: len(self._steps) // 20_000 + 1]
        return float(np.quantile(some, 0.5, method="lower"))
