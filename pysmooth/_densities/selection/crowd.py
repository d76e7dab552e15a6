"""A fast path for very many distinct rows in two columns, which spares the search a full sort."""

from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._core import Locations, column_bounds, sorting_order
from pysmooth._densities.selection.marginal import Marginal
from pysmooth._densities.selection.trials import Places
from pysmooth._windows.cells import Cells, Grid

# About this many rows are sampled.
_SAMPLED = 20_000
# The fast path needs this many times as many rows in all.
_LEAST_RATIO = 5
# A cell's side, in standard deviations of the kernel. Pooling adds side²/12 to the kernel's
# variance.
_CELL = 0.5
# Rows are rounded to steps of this many spreads before they are hashed, so that a change of units
# is unlikely to change the hash.
_STEP = 2.0**-22
# Rows within one step are sampled together, so a step must seldom hold this many.
_MOST_IN_STEP = 64
# The largest share of the rows that may repeat, or lie in such crowded steps.
_SELDOM = 0.01
# Rows are hashed this many at a time, so that the hashes fit in the cache.
_CACHED = 1 << 14
# 2⁶⁴ over the golden ratio.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def tells_rows_apart(column: Marginal) -> bool:
    """Whether hardly any of the column's values repeat, or lie too close together for the hash."""
    crammed = np.diff(column.offsets[::_MOST_IN_STEP]) < _STEP * column.spread()
    repeats = len(column.apart) - np.count_nonzero(column.apart)
    hidden = max(repeats, _MOST_IN_STEP * np.count_nonzero(crammed))
    return bool(hidden <= _SELDOM * len(column.offsets))


def _uniform_draws(x: Floats) -> Floats:
    """A hash of each row in (0, 1], which does not depend on the order of the columns."""
    steps = (x * (1 / _STEP)).astype(np.int64).view(np.uint64)
    steps += _MULTIPLIER
    first = steps[:, 0] * steps[:, 1]
    first *= _MULTIPLIER
    first >>= np.uint64(12)
    return np.asarray((first.view(np.int64) + 1) * 2.0**-52)


class Crowd(NamedTuple):
    # In spreads from the middle.
    x: Floats
    # Each row's share of the weight, or 0 if it was drawn.
    other_shares: Floats
    # A priority sample, in which each location also stands for the rows that were not drawn.
    sample: Places
    # The share that each of those locations has by itself.
    own_shares: Floats

    @classmethod
    def of_rows(cls, x: Floats, weights: Floats | None, run: _core.Run) -> "Crowd | None":
        """None if the rows, or those that have weight, are too few. Some column must
        tell the rows apart."""
        if x.shape[1] != 2 or len(x) <= _LEAST_RATIO * _SAMPLED:
            return None
        shares = _core.empty_floats((len(x),))
        shares[:] = 1 / len(x) if weights is None else weights / weights.sum()
        least = 1 / _SAMPLED
        blocks = (slice(start, start + _CACHED) for start in range(0, len(x), _CACHED))
        chosen = [shares[block] > least * _uniform_draws(x[block]) for block in blocks]
        drawn = np.flatnonzero(np.concatenate(chosen))
        if len(drawn) < _SAMPLED / 2:
            return None
        drawn = drawn[sorting_order(x.take(drawn, axis=0), run)]
        locations = Locations(x.take(drawn, axis=0), run, exact=True)
        own = locations.total(shares[drawn])
        noise = least * float(np.maximum(least - own, 0).sum())
        priorities = own / _uniform_draws(locations.x)
        sample = Places(locations.x, np.maximum(own, least), priorities, noise)
        shares[drawn] = 0
        return cls(x, shares, sample, own)

    def pooled(self, matrix: Floats, run: _core.Run) -> Places:
        """The sample, and all other rows at the centres of cells that are small beside this kernel.
        The cells have no priority, so they are never held out."""
        # Along each axis, the kernel's deviation while the other coordinate is fixed.
        sides = _CELL / np.linalg.norm(np.linalg.inv(matrix), axis=0)
        grid = Grid.of_sides(column_bounds(self.x), sides, -sides / 2)
        cells = Cells(grid, self.x, self.x[:, :0], self.other_shares, run)
        filled = np.flatnonzero(cells.totals[:, 0])
        centres = cells.numbers().take(filled, axis=0) * sides
        order = sorting_order(centres, run)
        return Places(
            np.vstack([self.sample.x, centres.take(order, axis=0)]),
            np.append(self.own_shares, cells.totals[filled[order], 0]),
            np.append(self.sample.priorities, np.zeros(len(order))),
        )
