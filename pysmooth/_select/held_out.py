"""The rows of a search: sorted, pooled by location, and divided into the units held out."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.types import Floats, Integers
from pysmooth._data.order import spread_evenly
from pysmooth._data.rows import Rows
from pysmooth._noise.noise import AUTOMATIC, INDEPENDENT, Noise, deal_folds

# A location is a point mass if it has at least this share of the rows...
MASS_SHARE = 0.25
# ...and this many times the rows of the median location.
MASS_RATIO = 100
# Rows are thinned by whole clusters as long as this many clusters remain.
_FEWEST_WHOLE_CLUSTERS = 100
_PATCHES = 4


class HeldOut:
    """The rows that a search scores. csrc/tuning/held_out.hpp defines the score and `ordinary`.

    `x`, `y` and `weights` are sorted by x. `pooled` holds each location's weight and mean
    responses. All responses are divided by `unit`, a power of two, so that squares cannot overflow.
    """

    # If these rows stand in for a larger set: that set, and the share of its information they hold.
    source: "HeldOut | None" = None
    share = 1.0

    def __init__(
        self, rows: Rows, run: _core.Run, noise: Noise = AUTOMATIC, *, ordinary: bool = False
    ) -> None:
        """Ordinary cross-validation leaves out one row, or one cluster, whatever the noise."""
        self.noise, self.ordinary = INDEPENDENT if ordinary else noise, ordinary
        self._given, self._run = rows, run
        self.layout, self.geometry = rows.layout, rows.layout.geometry
        weights = None if rows.weights is None else np.ascontiguousarray(rows.weights)
        x, y = np.ascontiguousarray(rows.x), np.ascontiguousarray(rows.y)
        self.core = core = _core.HeldOut(x, y, weights, run, ordinary)
        self.x, self.weights, self.y = core.rows()
        self.locations, self.pooled, self.unit = core.locations(), core.pooled(), core.unit
        self.clustered = rows.clusters is not None
        self.by_location = self.noise.holds_out_locations(core, self.geometry, run)

    @cached
    def rows(self) -> Rows:
        """The rows with all their arrays, sorted by x, with ties broken by the other arrays."""
        return self._given.some(self.core.order()).with_sorted_ties(self._run)

    @cached
    def labels(self) -> Integers:
        """For each of `rows`, the index of the unit that is held out: its cluster, location or
        itself."""
        if self.rows.clusters is not None:
            return self.rows.clusters
        index = self.locations.index if self.by_location else None
        return np.arange(len(self.x)) if index is None else index.copy()

    @cached
    def folds(self) -> Integers:
        """For each entry of `x`, the fold that holds its cluster."""
        assert self._given.clusters is not None
        return deal_folds(self.x, self._given.clusters[self.core.order()], self._run, self.share)

    def stand_in(self, rows: Rows, share: float) -> "HeldOut":
        """Other rows to score in place of these. They are held out in the same units."""
        part = HeldOut(rows, self._run, self.noise, ordinary=self.ordinary)
        part.source, part.share = self.source or self, self.share * share
        part.by_location = self.by_location or part.locations.index is None
        return part

    def fewer_locations(self, count: float) -> "HeldOut":
        """About `count` of the locations, with all their rows. Larger subsets contain smaller
        ones."""
        if count >= len(self.locations):
            return self
        chosen = spread_evenly(len(self.locations), count / len(self.locations))
        rows = self._given.some(self.core.order()[self.locations.by_row(chosen)])
        return self.stand_in(rows, len(rows.x) / len(self.x))

    def fewer_rows(self, count: float) -> "HeldOut":
        """About `count` of the rows. If there are many clusters, they are kept or dropped whole."""
        if (share := count / len(self.x)) >= 1:
            return self
        clusters = self.rows.clusters
        if clusters is not None and share * (clusters.max() + 1) >= _FEWEST_WHOLE_CLUSTERS:
            chosen = spread_evenly(clusters.max() + 1, share)[clusters]
        else:
            chosen = spread_evenly(len(self.x), share)
        return self.stand_in(self.rows.some(chosen), float(chosen.mean()))

    def patches(self, count: int) -> tuple["HeldOut", Floats]:
        """About `count` locations with all their rows, taken from a few separate boxes. Also
        returns the median sides of those boxes."""
        x, boxes = self.locations.x, []
        share = (count / _PATCHES / len(x)) ** (1 / x.shape[1])
        for patch in range(_PATCHES):
            inside = np.arange(len(x))
            for j in range(x.shape[1]):
                inside = inside[x[inside, j].argsort(kind="stable")] if j else inside
                middle = ((patch * (2 * j + 1) + j) % _PATCHES + 0.5) / _PATCHES
                first = round(middle * (1 - share) * len(inside))
                inside = inside[first : first + math.ceil(share * len(inside))]
            boxes.append(inside)
        chosen = np.zeros(len(x), dtype=bool)
        chosen[np.concatenate(boxes)] = True
        rows = self._given.some(self.core.order()[self.locations.by_row(chosen)])
        part = HeldOut(rows, self._run, self.noise)
        return part, np.median([np.ptp(x[box], axis=0) for box in boxes], axis=0)

    def without_masses(self) -> "HeldOut":
        """The same rows, with each point mass given the weight of an ordinary location.

        A point mass, such as the zeros of a column, is held out as a whole. Its single error would
        otherwise dominate the score, and leave the choice to chance.
        """
        counts, least = self.locations.counts, MASS_SHARE * len(self.x)
        if counts is None or self.clustered or not self.by_location or counts.max() < least:
            return self
        usual = np.median(counts)
        if not (masses := counts >= max(least, MASS_RATIO * usual)).any():
            return self
        factors = self.locations.by_row(np.where(masses, usual / counts, 1))
        weights = factors if self.weights is None else factors * self.weights
        rows = self._given.some(self.core.order()).replaced(weights=weights)
        return HeldOut(rows, self._run, self.noise)

    def score_locations(self, predictions: Floats, chosen: Integers | None = None) -> float:
        """The weighted mean squared error, in `unit`s, of one (r,) prediction for each location
        (or each chosen one)."""
        return self.core.score_locations(np.ascontiguousarray(predictions), chosen)

    def score_rows(self, predictions: Floats) -> float:
        """The same for one prediction for each row."""
        return self.core.score_rows(np.ascontiguousarray(predictions))

    def in_units_of_y(self, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return scores * self.unit * self.unit

    def length_range(self) -> Floats:
        """(3, d). For each column: a quarter of the typical step between distinct values, a robust
        spread, and twice the range. All are 1 for a constant column."""
        return np.array([self.core.length_range(j, self._run) for j in range(self.x.shape[1])]).T
