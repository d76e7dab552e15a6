"""Why values in a column are equal: by rounding, as a point mass, or as copies of one draw.

A selector takes close pairs of rows as evidence of fine detail. Ties from rounding are such
evidence, since the rows were close before they were rounded. The other two kinds are not.
bench/default_density.py checks the constants.
"""

import math

import numpy as np

from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._data.rows import squared_weights
from pysmooth._densities.selection.marginal import Marginal

# With no more distinct values than this, a column is a few levels and has no smooth part.
_FEW_VALUES = 8
# The least share of the weight that is reported as a point mass.
LEAST_SHARE = 0.01
# A point mass has at least this many rows, unless their weights are very large.
_FEWEST_ROWS = 5
# A candidate point mass is compared with this many values on each side. Digit preference makes
# heaps at every fifth or tenth value, so no such heap stands out from all of those.
_AROUND = 10
# On a full grid, whose counts vary smoothly, a point mass has this many times the weight of those
# values.
_ON_GRID = 1.8
# The same ratio if the values are not on a full grid.
_OFF_GRID = 4.5
# A point mass of only a few rows needs this many times the weight of the third heaviest value.
_BY_WEIGHT = 10.0
# If more values than this share most of the weight, they are round numbers and not point masses.
_MOST_MASSES = 4
# A grid's step may drift, as after a logarithm, so it is measured in runs of this many gaps.
_RUN = 32
# A grid is full if this share of the weight has a neighbour one step away.
_FULL = 0.75
# Values count as unrounded if less than this share has. By chance, about a fifth of it does.
_UNROUNDED = 0.4
# Fewer copies of each draw than this change a bandwidth by about 5%, and are ignored.
_FEWEST_COPIES = 1.25
# A large column is examined in this many runs of its sorted rows.
_SAMPLED_RUNS = 32
# The number of rows in each run.
_SAMPLED_RUN = 1024
# All rows are examined if one value fills a stretch of this many.
_STRETCH = 64


def _sample_of_runs(count: int) -> Integers:
    """The indices below `count`, or evenly spaced runs of them if they are many."""
    if count <= 2 * _SAMPLED_RUNS * _SAMPLED_RUN:
        return np.arange(count)
    starts = np.linspace(0, count - _SAMPLED_RUN, _SAMPLED_RUNS).astype(np.int64)
    return (starts[:, None] + np.arange(_SAMPLED_RUN)).ravel()


def _single_steps(gaps: Floats) -> Flags:
    """Mark the gaps near the lower quartile of their run, which on a grid are the single steps.
    Among unrounded values, about a ninth of the gaps are marked."""
    width = min(len(gaps), _RUN)
    runs = np.append(gaps[: (len(gaps) - 1) // width * width], gaps[-width:]).reshape(-1, width)
    steps = np.sort(runs)[:, width // 4].repeat(width)[: len(gaps)]
    return np.asarray(np.abs(gaps - steps) <= steps / 4)


def _even_steps(gaps: Floats) -> Flags:
    """Mark the gaps that change smoothly from their neighbours, as on a squared or logged grid."""
    even = np.zeros(len(gaps), dtype=bool)
    even[1:-1] = np.abs(np.diff(np.log(gaps), 2)) < 0.25
    if len(gaps) > 2:
        even[[0, -1]] = even[[1, -2]]
    return even


class Ties:
    """A column's distinct values, with the rows and the weight at each."""

    def __init__(self, marginal: Marginal) -> None:
        self._offsets = marginal.offsets
        # Value i has the marginal's rows from edges[i] up to edges[i + 1].
        self.edges: Integers = np.flatnonzero(np.concatenate([[True], marginal.apart, [True]]))
        self._rows: Floats = np.diff(self.edges).astype(np.float64)
        if marginal.counts is not None:
            self._rows = np.add.reduceat(marginal.counts, self.edges[:-1])
        if marginal.weights is None:
            self.totals = self._squares = self._rows
        else:
            self.totals = np.add.reduceat(marginal.weights, self.edges[:-1])
            squares = squared_weights(marginal.weights, marginal.counts)
            self._squares = np.add.reduceat(squares, self.edges[:-1])
        some = _sample_of_runs(len(self.totals) - 1)
        gaps = self._gaps(some)
        # Each gap is weighted by its lighter end, so that a point mass has no influence.
        ends = np.minimum(self.totals[some], self.totals[some + 1])
        regular = ends[_single_steps(gaps) | _even_steps(gaps)].sum()
        self._full_grid = regular > _FULL * ends.sum()
        self.unrounded = bool(regular < _UNROUNDED * ends.sum())

    def _gaps(self, places: Integers) -> Floats:
        """The gap from each of these distinct values to the next."""
        starts = self.edges[places + 1]
        return self._offsets[starts] - self._offsets[starts - 1]

    def _trend(self, place: int) -> float:
        """The most weight that a steep rise towards this value could explain. The ratio of its
        neighbours' weights is squared, to allow for power laws."""
        most = 0.0
        for side in (-1, 1):
            if 0 <= place + 2 * side < len(self.totals):
                near, far = self.totals[[place + side, place + 2 * side]].tolist()
                most = max(most, near * min(near / far, 1e50) ** 2)
        return most

    def _stands_out(self, place: int, rival: float, ratio: float) -> bool:
        """Whether a value has far more weight than a `rival` near it."""
        total = self.totals[place]
        if self._full_grid:
            row = self._squares[place] / total
            # The root of a Poisson count has a standard deviation of a half.
            by_chance = math.sqrt(total) - math.sqrt(rival) < 2 * math.sqrt(row)
            if total < _ON_GRID * self._trend(place) or (by_chance and total < _OFF_GRID * rival):
                return False
        if self._rows[place] < _FEWEST_ROWS and total < _BY_WEIGHT * np.sort(self.totals)[-3]:
            return False
        return bool(total >= ratio * rival)

    def _usual_total(self) -> float:
        """The weight of the value that holds the median row, leaving out the heaviest few values.
        If some rows are rounded more coarsely than others, this is the weight of a round number."""
        totals = np.sort(self.totals)[:-_MOST_MASSES]
        sums = totals.cumsum()
        return float(totals[sums.searchsorted(sums[-1] / 2)])

    def point_masses(self) -> list[int]:
        """The values that hold far more than the density around them explains, heaviest first."""
        totals, least = self.totals, LEAST_SHARE * self.totals.sum()
        if not self._full_grid:
            # Among many rows, a far smaller mass has enough tied pairs to make all rows look
            # repeated.
            own = self._squares.sum()
            least = min(least, max(math.sqrt(own) / 2, _STRETCH * own / totals.sum()))
        heavy = np.flatnonzero(totals >= least)
        if len(totals) <= _FEW_VALUES or len(heavy) == 0:
            return []
        if not self._full_grid:
            heavy = heavy[totals[heavy] >= _OFF_GRID * self._usual_total()]
        found, rivals = set(), {}
        for place in heavy.tolist():
            around = np.arange(max(place - _AROUND, 0), min(place + _AROUND + 1, len(totals)))
            around = around[around != place]
            second, first = around[np.argsort(totals[around])[-2:]].tolist()
            if self._stands_out(place, totals[first], _ON_GRID if self._full_grid else _OFF_GRID):
                found.add(place)
            if self._stands_out(place, totals[second], _OFF_GRID):
                rivals[place] = first
        # Two point masses that lie close together hide each other, so they are accepted as a pair.
        found.update(place for place, rival in rivals.items() if rival in rivals)
        return sorted(found, key=lambda place: (-totals[place], place))

    def _dispersion(self, single: Flags) -> tuple[float, float]:
        """For a full grid: the counts' variance relative to that of independent rows, and the
        largest ratio that chance would give.

        Fourth differences remove the smooth density, and the median ignores its jumps.
        """
        terms = np.array([1.0, -4, 6, -4, 1])
        # Sparse stretches are skipped, because grid values without any row are not seen.
        usable = np.convolve(self._rows, np.ones(5), "valid") >= 25
        usable &= np.convolve(single, np.ones(4), "valid") == 4
        if (count := np.count_nonzero(usable)) < 2 * _FEW_VALUES:
            return 1.0, 1.0
        differences = np.convolve(self.totals, terms, "valid")[usable]
        variances = np.convolve(self._squares, terms**2, "valid")[usable]
        ratios = differences**2 / np.maximum(variances, np.finfo(float).tiny)
        # The median of a squared standard normal is 0.455.
        return float(np.median(ratios)) / 0.455, math.exp(8 / math.sqrt(count))

    def _excess_pairs(self, single: Flags) -> tuple[float, float]:
        """As `_dispersion`, without a full grid. Rounding ties about as many pairs as it puts one
        step apart, so any further tied pairs are copies."""
        totals, own = self.totals, self._squares.sum()
        neighbors = (totals[1:] * totals[:-1])[single].sum()
        pairs = np.square(totals).sum() - neighbors
        # Three standard deviations, for independent rows.
        noise = 3 * math.sqrt(3 * neighbors / own * (own / totals.sum()) / totals.sum())
        return float(pairs / own), 1 + noise

    def copies(self) -> float:
        """How many rows amount to one independent draw; 1 if rounding explains the ties."""
        if len(self.totals) <= _FEW_VALUES:
            return 1.0
        single = _single_steps(self._gaps(np.arange(len(self.totals) - 1)))
        copies, by_chance = (self._dispersion if self._full_grid else self._excess_pairs)(single)
        return copies if copies > max(by_chance, _FEWEST_COPIES) else 1.0


def _only_light_values(marginal: Marginal) -> bool:
    """Whether no value has enough rows or weight for a sample of runs to mislead."""
    rows, weights = len(marginal.offsets), marginal.weights
    # A value with twice `_STRETCH` rows would fill one of these stretches.
    stretches = marginal.apart[: (rows - 1) // _STRETCH * _STRETCH].reshape(-1, _STRETCH)
    heaviest = 1 / rows if weights is None else weights.max() / weights.sum()
    return bool(2 * _STRETCH * heaviest < LEAST_SHARE and stretches.any(axis=1).all())


def find_ties(marginal: Marginal) -> tuple[Ties | None, list[int]]:
    """The ties, or on large data a sample of them, and the places of the point masses there."""
    some = _sample_of_runs(rows := len(marginal.offsets))
    if len(some) < rows and _only_light_values(marginal):
        sample = marginal.some(some)
        return (Ties(sample) if sample and sample.tied else None), []
    if not marginal.apart.any() or (marginal.weights is None and not marginal.tied):
        return None, []
    ties = Ties(marginal)
    return ties, ties.point_masses()
