"""Limits for the quantiles of tied responses, such as counts and ratings.

Among tied values, a small change of level does not move a quantile, so the interval would have no
width. Tied rows are therefore spread over a cell around their value, as in Machado and Santos Silva
(2005), Quantiles for counts, JASA 100. A quantile of the spread responses lies in the cell of the
true quantile.
"""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.order import golden_sequence
from pysmooth._data.rows import Rows

# Values this close, relative to their size, differ only by rounding and count as tied.
_ROUNDING = 8 * np.finfo(float).eps
# The values beside a point mass count as continuous if the first gap is below this share of their
# spread.
_LEAST_GAP = 0.1


def _room_beyond(ordered: Floats, count: int) -> float:
    """How far below the lowest of these ascending values to spread the `count` rows that tie at it.

    A point mass at the end of continuous values, such as dry days among rainfall, has no gap to
    fill. It is spread outwards, as if it were censored, at about the density of the values beside
    it.
    """
    beside = ordered[count:] - ordered[0]
    room = beside[min(count, len(beside) // 2)]
    return float(room) if count > 1 and beside[0] < _LEAST_GAP * room else 0.0


class TiedValues:
    """The cells of one response's tied values. Each reaches halfway to the nearer of its two
    neighbours."""

    def __init__(self, rows: Rows, response: int) -> None:
        y = rows.y[:, response]
        others = [part for part in (rows.weights, rows.clusters) if part is not None]
        order = _core.sorting_order(np.column_stack([y, rows.x, *others]), _core.Run(1))
        ordered = y[order]
        steps = np.diff(ordered / 2) > _ROUNDING * np.abs(ordered[1:] / 2)
        starts = np.flatnonzero(np.append(True, steps))
        values, counts = ordered[starts], np.diff(starts, append=len(y))
        gaps = np.diff(values / 2, prepend=-np.inf, append=np.inf)
        reach = np.where(counts > 1, np.minimum(gaps[:-1], gaps[1:]), 0)
        low, high = np.maximum(values - reach, values[0]), np.minimum(values + reach, values[-1])
        if len(values) > 1:
            low[0] -= _room_beyond(ordered, counts[0])
            high[-1] += _room_beyond(-ordered[::-1], counts[-1])
        tied = high > low
        # If there is a point mass at an end of the range, no quantile lies beyond it.
        self._piles = (
            values[0] if low[0] < values[0] else -np.inf,
            values[-1] if high[-1] > values[-1] else np.inf,
        )
        self._values, self._low, self._high = values[tied], low[tied], high[tied]
        # The responses with their ties spread. Untied responses are unchanged.
        self.spread = np.empty(len(y))
        shares = golden_sequence(np.arange(len(y)) + 0.5)
        self.spread[order] = low.repeat(counts) + shares * (high - low).repeat(counts)

    def __bool__(self) -> bool:
        return len(self._values) > 0

    def _snapped(self, limits: Floats) -> Floats:
        """Replace each limit that lies in a cell by that cell's tied value."""
        cells = np.minimum(self._high.searchsorted(limits), len(self._values) - 1)
        inside = (self._low[cells] <= limits) & (limits <= self._high[cells])
        return np.where(inside, self._values[cells], limits)

    def widen(self, fields: Floats, center: Floats) -> None:
        """Convert the interval of the spread responses, (..., 4), in place to one for the original
        responses, whose estimate is `center`."""
        lower, upper = fields[..., 2], fields[..., 3]
        lower = np.minimum(lower, self._snapped(lower))
        upper = np.maximum(upper, self._snapped(upper))
        center, lower, upper = np.clip([center, lower, upper], *self._piles)
        fields[..., 0] = center
        fields[..., 2], fields[..., 3] = np.minimum(lower, center), np.maximum(upper, center)
