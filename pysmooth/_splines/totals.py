"""The totals over all the rows that a family needs to choose its stored units."""

from dataclasses import dataclass

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._data.scales import power_of_two_above

# The search caps the weights of this many of the heaviest rows. Otherwise those few rows may
# dominate it, and detail that all the others show is smoothed away.
_HEAVY_ROWS = 10


def _mean(values: Floats, largest: float, weights: Floats | None = None) -> float:
    """The mean of values times weights, scaled by `largest` so that the sum cannot overflow."""
    unit = power_of_two_above(largest)
    return float((values / unit if weights is None else values / unit * weights).mean()) * unit


def _between(first: float, second: float, ratio: float) -> float:
    """The mean of two values, of which the first weighs `ratio` times as much as the second."""
    half_step = (second / 2 - first / 2) / (1 + ratio)
    return first + half_step + half_step


def _largest(values: Floats, count: int) -> Floats:
    """The `count` largest values, in ascending order."""
    return np.sort(np.partition(values, -count)[-count:] if len(values) > count else values)


@dataclass(frozen=True)
class Totals:
    """Totals over some rows. Those of two chunks can be added. Sizes are trials or exposure."""

    rows: int
    # The range of y.
    lowest: float
    highest: float
    # The mean of y under the weights and sizes. For the Gaussian, it is the median, or a mean of
    # the chunks' medians.
    centre: float
    # Whether y is 0 or 1 in every row, and every size is 1.
    single_trials: bool
    lightest: float
    # The largest few weights, in ascending order.
    heaviest: Floats
    mean_weight: float
    largest_size: float
    mean_size: float
    weighted_mean_size: float

    @classmethod
    def of(cls, y: Floats, weights: Floats | None, sizes: Floats | None, family: str) -> "Totals":
        lightest, heaviest, mean_weight = 1.0, np.ones(1), 1.0
        if weights is not None:
            lightest, heaviest = float(weights.min()), _largest(weights, _HEAVY_ROWS + 1)
            mean_weight = _mean(weights, heaviest[-1])
            weights = weights / mean_weight
        sizes = np.ones(1) if sizes is None else sizes
        lowest, highest, largest_size = float(y.min()), float(y.max()), float(sizes.max())
        relative = sizes / largest_size
        weighted = relative if weights is None else relative * weights
        if family == "gaussian":
            centre = float(np.partition(y, len(y) // 2)[len(y) // 2])
        else:
            centre = _mean(y, highest, weighted) / float(weighted.mean())
        single = family == "binomial" and bool((sizes == 1).all() and ((y == 0) | (y == 1)).all())
        return cls(
            *(len(y), lowest, highest, centre, single),
            *(lightest, heaviest, mean_weight),
            largest_size,
            mean_size=float(relative.mean()) * largest_size,
            weighted_mean_size=float(weighted.mean()) * largest_size,
        )

    @property
    def weighted(self) -> bool:
        """Whether the weights differ."""
        return bool(self.lightest < self.heaviest[-1])

    @property
    def trimmed_weight(self) -> float:
        """The cap on a row's weight in the search, as a multiple of the mean weight."""
        rank = min(_HEAVY_ROWS, self.rows // 10) + 1
        return float(self.heaviest[-rank]) / self.mean_weight

    def __add__(self, other: "Totals") -> "Totals":
        by_rows = self.rows / other.rows
        by_weight = by_rows * (self.mean_weight / other.mean_weight)
        by_size = by_weight * (self.weighted_mean_size / other.weighted_mean_size)
        return Totals(
            self.rows + other.rows,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
            _between(self.centre, other.centre, by_size),
            self.single_trials and other.single_trials,
            min(self.lightest, other.lightest),
            _largest(np.append(self.heaviest, other.heaviest), _HEAVY_ROWS + 1),
            _between(self.mean_weight, other.mean_weight, by_rows),
            max(self.largest_size, other.largest_size),
            _between(self.mean_size, other.mean_size, by_rows),
            _between(self.weighted_mean_size, other.weighted_mean_size, by_weight),
        )
