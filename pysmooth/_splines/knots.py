"""Where a column's values lie, and the knots that suit them."""

from typing import NamedTuple

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._data.order import golden_sequence
from pysmooth._data.scales import power_of_two_above
from pysmooth._splines.bases import Spline

# The number of distinct values that stand for a column.
_MOST_VALUES = 2048
# The number of rows in the sample of a long column.
_SAMPLE_ROWS = 16_384
# A column's local scale is the distance within which this share of its distinct values lies.
_NEIGHBOURHOOD = 0.25
# The neighbourhood spans at least this many steps between values, or a third of the values if that
# is less.
_FEWEST_STEPS = 6
# Knots are evenly spaced wherever the local scale is within this factor of its smallest, and
# elsewhere their spacing grows with it. bench/additive_accuracy.py has skewed and real columns.
_EVEN_RANGE = 5.0
# With fewer values than this the factor falls in proportion, down to 2. A short design, such as the
# sampling times after a dose, is dense where the curve is expected to change fast.
_SHORT_DESIGN = 25
# Values closer than this share of the range count as one in placing knots.
_RESOLUTION = 1e-13


class Spread(NamedTuple):
    """A summary of one column. Its knots do not depend on the order of the rows."""

    column: int
    scale: float
    shift: float
    # Some of the distinct values of x·scale − shift, evenly by rank and with both ends. On a cycle
    # the first is repeated one period later.
    values: Floats
    distinct: int
    rows: int
    # On the same scale; 0 for a line.
    period: float

    @classmethod
    def of(cls, x: Floats, column: int, period: float, bounds: Floats) -> "Spread":
        """`bounds` are the column's lowest and highest values."""
        if len(x) > 4 * _SAMPLE_ROWS:
            # Sorting a long column takes longer than a pass over it. A sample is enough to show
            # that it has few ties and suits evenly spaced knots, which depend only on its bounds.
            rows = golden_sequence(np.arange(_SAMPLE_ROWS)) * len(x)
            sample = np.append(x[rows.astype(np.int64), column], bounds)
            spread = cls.of_values(sample, column, period)
            if spread.distinct > 0.99 * len(sample) and spread._stretched() is None:
                return spread._replace(distinct=len(x), rows=len(x))
        return cls.of_values(x[:, column], column, period)

    @classmethod
    def of_values(cls, x: Floats, column: int, period: float) -> "Spread":
        ordered = np.sort(x)
        differs = ordered[1:] > ordered[:-1]
        if not differs.all():
            ordered = ordered[np.append(True, differs)]
        ranks = np.linspace(0, len(ordered) - 1, min(len(ordered), _MOST_VALUES))
        values = ordered[ranks.round().astype(np.int64)]
        scale = 1 / power_of_two_above(period or values[-1] / 2 - values[0] / 2 or abs(values[0]))
        shift = 0.0 if period else float(values[len(values) // 2] * scale)
        values = values * scale - shift
        if period or len(values) == 1:
            values = np.append(values, values[0] + (period * scale or 1))
        return cls(column, scale, shift, values, len(ordered), len(x), period * scale)

    def _stretched(self) -> Floats | None:
        """The values on a scale on which the knots are evenly spaced. None if the knots are evenly
        spaced on the original scale."""
        values, count = self.values, len(self.values)
        fewest = np.clip(count // 3, 3, _FEWEST_STEPS)
        reach = min(max(round(_NEIGHBOURHOOD * count), fewest), count - 1)
        # The tightest run of `reach` steps around a value is one of the two whose midpoints are
        # nearest.
        lows, highs = values[:-reach], values[reach:]
        after = np.searchsorted((lows + highs) / 2, values)
        runs = np.clip([after - 1, after], 0, len(lows) - 1)
        radii = np.maximum(values - lows[runs], highs[runs] - values).min(axis=0)
        factor = max(_EVEN_RANGE * min(count / _SHORT_DESIGN, 1), 2)
        least = max(factor * radii.min(), _RESOLUTION * np.abs(values).max())
        if radii.max() <= least:
            return None
        scales = np.maximum(np.maximum(radii[1:], radii[:-1]), least)
        return np.append(0, np.cumsum(np.diff(values) / scales))

    def spline(self, intervals: int) -> Spline:
        if self.period:
            knots = np.linspace(0, self.period, intervals + 1)
        elif (stretched := self._stretched()) is None:
            knots = np.linspace(self.values[0], self.values[-1], intervals + 1)
        else:
            knots = np.interp(np.linspace(0, stretched[-1], intervals + 1), stretched, self.values)
        return Spline(self.column, self.scale, self.shift, knots, bool(self.period))
