"""One column's distribution, as the density selectors summarise it."""

import copy
import math

import numpy as np

from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._core import empty_floats
from pysmooth._data.rows import effective_rows

# A standard deviation above this multiple of the typical distance from the middle is taken to be
# inflated by outliers.
_INFLATED = 20.0
# Gaps are computed for this many rows at a time, so that they fit in the cache.
_CACHED = 1 << 15
# The typical step is the median of at most this many gaps.
_SAMPLED_GAPS = 20_000


class Marginal:
    """A column in ascending order, as `offsets` from its `middle` value."""

    def __init__(
        self,
        x: Floats,
        weights: Floats | None,
        column: int,
        period: float = 0,
        counts: Floats | None = None,
        name: str = "x",
    ) -> None:
        """With a period, the column is a cycle that has been cut open. With counts, each entry
        stands for that many rows, and its weight is that of all of them. Errors call the column
        `name`."""
        self.period, self.counts = period, counts
        if weights is None:
            values = empty_floats((len(x),))
            values[:] = x[:, column]
            values.sort()
        else:
            order = np.argsort(x[:, column])
            values, weights = x[order, column], weights[order]
            self.counts = None if counts is None else counts[order]
        self.rows = effective_rows(len(x), weights, self.counts)
        self.extent = float(values[-1]) - float(values[0])
        # Wrapping turns the rounding of large values into differences.
        constant = self.extent <= 1e-10 * period
        if constant or self.rows < 1 + 1e-9:
            cause = f"{name} is constant" if constant else "one row has all the weight"
            raise ValueError(f"{cause}, so no bandwidth can be chosen; give bandwidth as a length")
        if not 1e-290 < self.extent < 1e300:
            raise ValueError(
                f"{name} spans {self.extent:.3g}, too extreme for a selector; change its units"
            )
        self.middle = 0.0
        self._hold(values, weights)

    def _hold(self, values: Floats, weights: Floats | None) -> None:
        """Store sorted values, which are offsets from the current `middle`. They are changed in
        place."""
        self.weights, middle = weights, len(values) // 2
        if weights is not None:
            self._totals = np.append(0, np.cumsum(weights))
            middle = int(self._totals.searchsorted(self._totals[-1] / 2)) - 1
        self.middle += float(values[middle])
        self._noise = 8 * math.ulp(self.middle)
        values -= values[middle]
        self.offsets = values
        # The spread uses this true number of rows, even after `discounted` has lowered `rows`.
        self._rows = self.rows
        self.deviation = self._standard_deviation()
        self._apart: Flags | None = None

    def some(self, kept: Flags | Integers) -> "Marginal | None":
        """Some of the sorted rows; None if they are too few to have a spread."""
        part, values = copy.copy(self), self.offsets[kept]
        weights = None if self.weights is None else self.weights[kept]
        if weights is not None:
            weights /= weights.max()
        part.counts = None if self.counts is None else self.counts[kept]
        part.rows = effective_rows(len(values), weights, part.counts)
        part.extent = float(values[-1] - values[0])
        if part.rows < 2 or part.extent <= 1e-290:
            return None
        part._hold(values, weights)
        return part

    def discounted(self, copies: float) -> "Marginal":
        """The same distribution, in which `copies` rows count as one."""
        same = copy.copy(self)
        same.rows = max(self.rows / copies, min(self.rows, 2))
        return same

    def _quantile(self, share: float) -> float:
        """R's default quantile is the mean of the data's quantile function over one row's width.
        With weights, that width is an effective row's."""
        start = (self._rows - 1) * share
        if self.weights is None:
            first, second = self.offsets[int(start) : int(start) + 2]
            return float(first + (second - first) * (start % 1))
        ends = np.array([start, start + 1]) * (self._totals[-1] / self._rows)
        low, high = self._totals.searchsorted(ends, side="right")
        overlaps = np.diff(np.clip(self._totals[low - 1 : high + 1], *ends))
        return float(np.average(self.offsets[low - 1 : high], weights=overlaps))

    def _standard_deviation(self) -> float:
        # Unless offsets or weights may be extreme, the squares stay among the floats as they are.
        unit = 1.0 if self.weights is None and 1e-50 < self.extent < 1e50 else self.extent
        scaled = self.offsets if unit == 1 else self.offsets / unit
        if self.weights is None:
            mean, mean_square = scaled.mean(), np.einsum("i,i->", scaled, scaled) / len(scaled)
        else:
            mean = np.einsum("i,i->", scaled, self.weights) / self._totals[-1]
            mean_square = np.einsum("i,i,i->", scaled, scaled, self.weights) / self._totals[-1]
        # The median is within a standard deviation of the mean, so at most one bit cancels.
        return unit * math.sqrt((mean_square - mean**2) * self.rows / (self.rows - 1))

    def spread(self, normal_range: float = 1.34) -> float:
        """The lesser of the standard deviation and the interquartile range over `normal_range`.

        If the quartiles coincide, it is the standard deviation, as in R. If outliers have also
        inflated that, it is the median distance of the other values from the middle.
        """
        between = self._quantile(0.75) - self._quantile(0.25)
        if between > self._noise:
            return min(self.deviation, between / normal_range)
        distances = np.abs(self.offsets)
        others = distances[distances > self._noise]
        typical = float(np.quantile(others, 0.5, method="lower")) if len(others) else math.inf
        return typical if self.deviation > _INFLATED * typical else self.deviation

    @property
    def apart(self) -> Flags:
        """Whether each value but the last differs from the next."""
        if self._apart is None:
            # Arithmetic on rounded data leaves ties that differ in their last bits.
            self._apart, least = np.empty(len(self.offsets) - 1, dtype=bool), 1e-10 * self.spread()
            for start in range(0, len(self._apart), _CACHED):
                gaps = np.diff(self.offsets[start : start + _CACHED + 1])
                np.greater(gaps, least, out=self._apart[start : start + _CACHED])
        return self._apart

    @property
    def tied(self) -> bool:
        return self.counts is not None or not self.apart.all()

    @property
    def step(self) -> float:
        """The typical distance between neighbouring distinct values."""
        gaps = int(np.count_nonzero(self.apart))
        ranks = np.arange(0, gaps, gaps // _SAMPLED_GAPS + 1)
        if 2 * gaps < len(self.apart):
            some = np.flatnonzero(self.apart)[ranks]
        else:
            # The ties are fewer, so list those. Each moves the later gaps on by one place.
            ties = np.flatnonzero(~self.apart)
            some = ranks + (ties - np.arange(len(ties))).searchsorted(ranks, side="right")
        return float(np.quantile(self.offsets[some + 1] - self.offsets[some], 0.5, method="lower"))
