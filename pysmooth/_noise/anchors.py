"""Anchors: a few points in every window, between which a costly result is interpolated.

A location's leverage is about one over the number of rows in its window. So if the anchors' density
is proportional to leverage, every window has equally many, whatever its size or kernel. Visiting
the rows near all the anchors then costs O(n).
"""

from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._core import Finder, Smoother, sorting_order
from pysmooth._noise.ties import is_ascending

# In bandwidths: a Gaussian's weights beyond this distance do not matter to an approximate variance.
ROUGH_REACH = 4.5
# With several columns, the most anchors for each degree of freedom of the fit. Each anchor has more
# rows near it there, so it costs more.
_MOST_IN_SPACE = 3
# The fewest anchors in all.
_FEWEST = 48
# With several columns, anchors are added until there are this many anchor-location pairs, which
# take little time.
_CHEAP_PAIRS = 2e7
# With several columns, a query is interpolated from this many anchors.
_NEAREST = 4
_BATCH = 1 << 18


class Anchors:
    def __init__(self, smoother: Smoother, leverages: Floats, density: int, run: _core.Run) -> None:
        """`leverages` has each location's leverage, summed over its rows. `density` is the number
        of anchors for each degree of freedom of the fit."""
        x, self._space = smoother.locations.x, smoother.space
        order = slice(None) if is_ascending(x) else sorting_order(x, run)
        x, leverages = x[order], np.clip(leverages[order], 1e-300, 1)
        totals = np.cumsum(leverages)
        if x.shape[1] == 1:
            line, count = x[:, 0], min(max(int(density * totals[-1]), _FEWEST), 2 * len(x) + 1000)
            even = np.interp(np.linspace(0, totals[-1], count), totals - leverages / 2, line)
            # A heavy location is an anchor itself, since the windows beside it may be empty.
            self.x = np.unique(np.append(even, line[leverages * density > 1]))[:, None]
        else:
            fewest = max(_FEWEST, _CHEAP_PAIRS / len(x))
            marks = np.floor(totals * max(min(density, _MOST_IN_SPACE), fewest / totals[-1]))
            self.x = x[np.diff(marks, prepend=-1) > 0]
        self._placed = self._space.place(self.x) * self._space.scale
        self._finder = Finder(self._placed, None, run) if x.shape[1] > 1 else None

    def interpolate(self, values: Floats, queries: Floats, run: _core.Run) -> Floats:
        """Interpolate (anchors, columns) values continuously. The queries are in the coordinates of
        the space."""
        queries = queries * self._space.scale
        if self._finder is None:
            # A bandwidth matrix may reverse the line.
            order = np.argsort(self._placed[:, 0])
            line = self._placed[order, 0]
            return np.column_stack([np.interp(queries[:, 0], line, v) for v in values[order].T])
        results, k = np.empty((len(queries), values.shape[1])), min(_NEAREST + 1, len(self.x))
        for start in range(0, len(queries), _BATCH):
            part = slice(start, start + _BATCH)
            distances, nearest = self._finder.nearest(queries[part], k, run)
            # Franke and Little's weights, which vanish as an anchor stops being among the nearest.
            shares = np.square((distances[:, -1:] + 1e-60) / (distances + 1e-60) - (1 - 1e-9))
            shares /= np.einsum("ik->i", shares)[:, None]
            results[part] = np.einsum("ik,ikc->ic", shares, values.take(nearest, axis=0))
        return results


class AnchoredVariances(NamedTuple):
    """Variances and their degrees of freedom at the anchors, in a form that changes slowly.

    If only close rows depend on each other, a variance is proportional to Σw², which is known at
    every query. If it comes from the effects of wide clusters, it does not depend on Σw². So it is
    divided by the power of Σw², from 0 to 1, that fits it best.
    """

    anchors: Anchors
    # For each response.
    powers: Floats
    # The divided variances, then the inverses of the degrees of freedom.
    values: Floats

    @classmethod
    def of(
        cls, anchors: Anchors, variances: Floats, freedom: Floats, norms: Floats
    ) -> "AnchoredVariances":
        powers = np.ones(variances.shape[1])
        for c, column in enumerate(variances.T):
            if (known := (column > 0) & (column < np.inf) & (norms[:, 0] > 0)).any():
                u, v = np.log(norms[known, 0]), np.log(column[known])
                u -= u.mean()
                # The regression slope of log variance on log Σw². It tends to 1 if Σw² hardly
                # varies.
                powers[c] = np.clip((np.mean(u * v) + 1e-3) / (np.mean(u * u) + 1e-3), 0, 1)
        return cls(anchors, powers, np.hstack([variances / norms**powers, 1 / freedom]))

    def at(self, queries: Floats, norms: Floats, run: _core.Run) -> tuple[Floats, Floats]:
        divided, inverses = np.hsplit(self.anchors.interpolate(self.values, queries, run), 2)
        return divided * norms**self.powers, 1 / inverses
