"""Labelled rows pooled by location and class, and lists of those nearest to each query."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Finder, Locations, Space
from pysmooth._data.geometry import Geometry
from pysmooth._neighbors.cross_over import CrossOver

# The approximate number of neighbours or probabilities that are held at one time.
BATCH_ENTRIES = 1 << 17
# The cost of listing one neighbour, in units where a pass over all rows costs 1 + d/2 per row.
_LIST_COST = 8


class Lists(NamedTuple):
    """The nearest ballots of some queries. Each list includes every ballot that is no farther than
    the query's k-th nearest row."""

    queries: Integers
    # These are (queries, width), nearest first. A ballot that is left out has no rows or weight.
    ballots: Integers
    squared_distances: Floats
    rows: Integers
    weights: Floats


def _shares(squared: Floats, reach: Floats, rows: Integers, k: int) -> Floats:
    """Each row's share of a vote. Rows nearer than `reach` get a whole vote, and rows at that
    distance share the rest of the k votes equally."""
    nearer, tied = squared < reach, squared == reach
    left = k - (nearer * rows).sum(axis=1, keepdims=True)
    return np.where(tied, left / (tied * rows).sum(axis=1, keepdims=True), nearer)


class Ballots:
    """A ballot pools the rows of one class at one location. Ballots are sorted by class."""

    def __init__(
        self,
        locations: Locations,
        geometry: Geometry | None,
        codes: Integers,
        weights: Floats | None,
        run: _core.Run,
    ) -> None:
        self._count = count = len(locations)
        keys = codes * count + locations.by_row(np.arange(count))
        self._keys, self.of_row, self.rows = np.unique(
            keys, return_inverse=True, return_counts=True
        )
        self.codes, self.locations = np.divmod(self._keys, count)
        self.weights = np.bincount(self.of_row, weights).astype(np.float64)
        self.classes = int(self.codes[-1]) + 1
        self._x = locations.x[self.locations]
        # Powers of two, which keep squares within a float's range.
        self._scale = Space.for_distances(self._x, None).scale.copy()
        self._columns = np.ascontiguousarray(self._x.T)
        self._cross_over = CrossOver(self._x, geometry, reused=True)
        self._finder, self._straight = Finder(self._x, geometry, run), geometry is None

    def weight_of(self, codes: Integers, locations: Integers) -> Floats:
        """The weight that each of these classes has at its location."""
        keys = codes * self._count + locations
        places = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[places] == keys, self.weights[places], 0)

    def _squared_distances(self, at: Floats, ballots: Integers | slice) -> Floats:
        """Squares are added in column order, as in the core, so that ties match a regression's."""
        total: Floats = np.zeros(())
        with np.errstate(over="ignore", under="ignore"):
            for column, centres, scale in zip(self._columns, at.T, self._scale, strict=True):
                squares = column[ballots] - centres[:, None]
                squares *= scale
                total = np.add(total, np.square(squares, out=squares), out=squares)
        return total

    def lists(self, at: Floats, k: int, own: Integers | None, run: _core.Run) -> Iterator[Lists]:
        """Yield the queries' lists in batches. `own` gives each query a location to leave out."""
        pending, width = np.arange(len(at)), k + 1 + (own is not None)
        while len(pending):
            width, unfinished = min(width, len(self._x)), []
            by_blocks = self._cross_over.favours_blocks(len(pending), run)
            for queries in np.array_split(
                pending, min(len(pending) * width // BATCH_ENTRIES + 1, len(pending))
            ):
                if by_blocks:
                    lengths, ballots = self._cross_over.by_blocks(at[queries], width, run)
                else:
                    lengths, ballots = self._finder.nearest(at[queries], width, run)
                squared = (
                    self._squared_distances(at[queries], ballots) if self._straight else lengths**2
                )
                if (squared[:, 1:] < squared[:, :-1]).any():
                    # Squares that differ in their last bits can have the same root.
                    order = squared.argsort(axis=1, kind="stable")
                    ballots = np.take_along_axis(ballots, order, axis=1)
                    squared = np.take_along_axis(squared, order, axis=1)
                rows, weights = self.rows[ballots], self.weights[ballots]
                if own is not None:
                    left_out = self.locations[ballots] == own[queries, None]
                    rows[left_out] = weights[left_out] = 0
                inside = squared < squared[:, -1:] * (1 - 1e-9)
                whole = ((rows * inside).sum(axis=1) >= k) | (width == len(self._x))
                unfinished.append(queries[~whole])
                if whole.any():
                    yield Lists(*(a[whole] for a in (queries, ballots, squared, rows, weights)))
            # A tie may go on beyond the end of a list.
            pending, width = np.concatenate(unfinished), 2 * width

    def _votes_by_lists(self, at: Floats, k: int, own: Integers | None, run: _core.Run) -> Floats:
        votes = np.empty((len(at), self.classes))
        for queries, ballots, squared, rows, weights in self.lists(at, k, own, run):
            counts = rows.cumsum(axis=1)
            last = (counts >= np.minimum(counts[:, -1:], k)).argmax(axis=1, keepdims=True)
            shares = _shares(squared, np.take_along_axis(squared, last, axis=1), rows, k)
            cells = np.arange(len(queries))[:, None] * self.classes + self.codes[ballots]
            cast = (np.minimum(shares, 1) * weights).ravel()
            totals = np.bincount(cells.ravel(), cast, len(queries) * self.classes)
            votes[queries] = totals.reshape(len(queries), -1)
        return votes

    def _votes_by_passes(self, at: Floats, k: int, own: Integers | None) -> Floats:
        votes, step = np.empty((len(at), self.classes)), BATCH_ENTRIES // len(self._x) + 1
        starts = self.codes.searchsorted(np.arange(self.classes))
        for start in range(0, len(at), step):
            part = slice(start, start + step)
            squared = self._squared_distances(at[part], slice(None))
            if own is not None:
                # NaN sorts last, and is neither nearer than the reach nor at it.
                squared[self.locations == own[part, None]] = np.nan
            by_row = squared if len(self.of_row) == len(self._x) else squared.repeat(self.rows, 1)
            reach = np.partition(by_row, k - 1, axis=1)[:, k - 1 : k]
            if np.isnan(reach).any():
                reach = np.fmin(reach, np.nanmax(squared, axis=1, keepdims=True))
            shares = squared <= reach
            cast = shares * self.weights
            if len(crowded := np.flatnonzero(np.count_nonzero(by_row <= reach, axis=1) > k)):
                cast[crowded] *= _shares(squared[crowded], reach[crowded], self.rows, k)
            votes[part] = np.add.reduceat(cast, starts, axis=1)
        return votes

    def probabilities(self, at: Floats, k: int, own: Integers | None, run: _core.Run) -> Floats:
        """(m, classes): each class's share of the weight in the k nearest rows. `own` is as in
        `lists`."""
        short = _LIST_COST * min(k, len(self._x)) < len(self.of_row) * (1 + self._x.shape[1] / 2)
        if short or not self._straight:
            votes = self._votes_by_lists(at, k, own, run)
        else:
            votes = self._votes_by_passes(at, k, own)
        votes /= votes.sum(axis=1, keepdims=True)
        return votes
