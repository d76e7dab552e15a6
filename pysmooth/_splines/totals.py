"""What a family needs to know of all the rows, before it can store any of them."""

from dataclasses import dataclass

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._data.scales import power_of_two_above

# A search trims the weights of so many rows. Otherwise it may take the few heaviest rows for the
# whole sample, and smooth away what all the others show.
_HEAVY_ROWS = 10


def _mean(values: Floats, largest: float, weights: Floats | None = None) -> float:
    """It cannot overflow."""
    unit = power_of_two_above(largest)
    return float((values / unit if weights is None else values / unit * weights).mean()) * unit


def _between(first: float, second: float, ratio: float) -> float:
    """The mean of two values, of which the first weighs `ratio` times as much as the second."""
    half_step = (second / 2 - first / 2) / (1 + ratio)
    return first + half_step + half_step


def _largest(values: Floats, count: int) -> Floats:
    """So many of them, in ascending order."""
    return np.sort(np.partition(values, -count)[-count:] if len(values) > count else values)


@dataclass(frozen=True)
class Totals:
    """Those of two chunks of rows add up. Sizes are trials or exposure."""

    rows: int
    # Of y.
    lowest: float
    highest: float
    # The mean of y under the weights and sizes, or for the Gaussian just a value among the others.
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
        """The most that a row weighs in a search, over the mean weight."""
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
