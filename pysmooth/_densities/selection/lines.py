"""Unrolls a density's cycles and sphere into plain columns, to which the usual rules apply."""

import math

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._data.layout import Layout
from pysmooth._densities.selection.marginal import Marginal
from pysmooth._densities.sphere import flattened


def _cut_open(values: Floats, weights: Floats | None, period: float) -> Floats:
    """Cut the cycle open at the place that minimises the variance, by adding a period to the values
    below it. The result does not depend on where the cycle starts."""
    if weights is None:
        ordered, shares = np.sort(values), np.full(len(values), 1 / len(values))
    else:
        order = np.argsort(values)
        ordered, shares = values[order], weights[order] / weights.sum()
    turns = ordered / period
    turns -= np.einsum("i,i->", shares, turns)
    moved = np.cumsum(shares) - shares
    change = 2 * (np.cumsum(shares * turns) - shares * turns) + moved * (1 - moved)
    return np.where(values < ordered[change.argmin()], values + period, values)


class Lines:
    """A density's columns as plain lines. `x`, `layout` and `marginals` describe the measured
    columns after unrolling. `rows` and `whole` are the original values and layout of all
    columns."""

    def __init__(
        self, rows: Floats, weights: Floats | None, whole: Layout, counts: Floats | None = None
    ) -> None:
        """The weight of a row with a count is that of all the rows that it stands for."""
        self.rows, self.weights, self.whole, self.counts = rows, weights, whole, counts
        self.x, self.layout, self._columns = rows, whole, np.arange(whole.width)
        if (geometry := whole.geometry) is not None:
            x = rows.copy()
            for j in geometry.cycles:
                x[:, j] = _cut_open(x[:, j], weights, geometry.sizes[j])
            if len(pair := geometry.sphere):
                x[:, pair] = flattened(x[:, pair], weights, geometry.radius)
            self._columns = geometry.measured
            self.x, self.layout = x.take(self._columns, axis=1), whole.some(self._columns.tolist())
        self.marginals = [
            Marginal(self.x, weights, j, column.period, counts, whole.label(self._columns[j]))
            for j, column in enumerate(self.layout.columns)
        ]

    def as_bandwidth(self, lengths: Floats) -> Floats:
        """Convert the measured columns' lengths to a bandwidth, with one length for the sphere and
        NaN for each category."""
        bandwidth = np.full(self.whole.width, np.nan)
        bandwidth[self._columns] = lengths
        if (geometry := self.whole.geometry) is not None and len(pair := geometry.sphere):
            bandwidth[pair] = min(math.sqrt(bandwidth[pair].prod()), math.pi * geometry.radius)
        return bandwidth

    def as_ranges(self, low: Floats, start: Floats, high: Floats) -> Floats:
        """Convert the measured columns' ranges to the (3, d) array that `Unknowns` takes."""
        ranges = np.ones((3, self.whole.width))
        ranges[:, self._columns] = low, start, high
        if (geometry := self.whole.geometry) is not None:
            ranges[2, geometry.categories] += np.ptp(self.rows[:, geometry.categories], axis=0)
            ranges[:, geometry.sphere] /= geometry.radius * math.pi / 180 or 1
        return ranges
