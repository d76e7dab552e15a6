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
# The least share of the weight that is reported as a point mass, and the fewest rows.
LEAST_SHARE, _FEWEST_ROWS = 0.01, 5
# A point mass is compared with so many values on each side. Digit preference makes heaps at every
# fifth or tenth value, and those then hide each other.
_AROUND = 10
# How many times heavier than those values it is: on a full grid, whose counts vary smoothly;
# elsewhere; and, beside all but one of the others, if it is a few rows with large weights.
_ON_GRID, _OFF_GRID, _BY_WEIGHT = 1.8, 4.5, 10.0
# If more values than this share most of the weight, they are round numbers and not point masses.
_MOST_MASSES = 4
# A grid's step may drift, as after a logarithm, so it is measured in runs of this many gaps.
_RUN = 32
# A grid is full if this share of the weight has a neighbour one step away. Without any grid about
# a fifth seems to, by chance.
_FULL, _UNROUNDED = 0.75, 0.4
# Fewer copies of each draw than this change a bandwidth by about 5%, and are ignored.
_FEWEST_COPIES = 1.25
# A large column is examined in so many runs of sorted rows, unless one value fills a stretch.
_SAMPLED_RUNS, _SAMPLED_RUN, _STRETCH = 32, 1024, 64


def _sample_of_runs(count: int) -> Integers:
    """All of so many places, or if they are many, evenly spaced runs of them."""
    if count <= 2 * _SAMPLED_RUNS * _SAMPLED_RUN:
        return np.arange(count)
    starts = np.linspace(0, count - _SAMPLED_RUN, _SAMPLED_RUNS).astype(np.int64)
    return (starts[:, None] + np.arange(_SAMPLED_RUN)).ravel()


def _single_steps(gaps: Floats) -> Flags:
    """The gaps near the lower quartile of their run: on a grid, the single steps. Among
    unrounded values they are about a ninth of all."""
    width = min(len(gaps), _RUN)
    runs = np.append(gaps[: (len(gaps) - 1) // width * width], gaps[-width:]).reshape(-1, width)
    steps = np.sort(runs)[:, width // 4].repeat(width)[: len(gaps)]
    return np.asarray(np.abs(gaps - steps) <= steps / 4)


def _even_steps(gaps: Floats) -> Flags:
    """The gaps in line with those beside them, as on a grid that has been squared or logged."""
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
        # By the lighter end of each gap, so that a point mass has no say.
        ends = np.minimum(self.totals[some], self.totals[some + 1])
        regular = ends[_single_steps(gaps) | _even_steps(gaps)].sum()
        self._full_grid = regular > _FULL * ends.sum()
        self.unrounded = bool(regular < _UNROUNDED * ends.sum())

    def _gaps(self, places: Integers) -> Floats:
        """From each of these values to the next."""
        starts = self.edges[places + 1]
        return self._offsets[starts] - self._offsets[starts - 1]

    def _trend(self, place: int) -> float:
        """The most that a steep rise towards a value explains. The square covers power laws."""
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
        """The weight at the median row's value, apart from the heaviest few. Where some rows are
        rounded more coarsely than others, it is that of a round number."""
        totals = np.sort(self.totals)[:-_MOST_MASSES]
        sums = totals.cumsum()
        return float(totals[sums.searchsorted(sums[-1] / 2)])

    def point_masses(self) -> list[int]:
        """The values that hold far more than the density around them explains, heaviest first."""
        totals, least = self.totals, LEAST_SHARE * self.totals.sum()
        if not self._full_grid:
            # Among many rows, a far smaller share has enough pairs to pass for copies of them all.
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
        # Two that lie close together are each other's only rival.
        found.update(place for place, rival in rivals.items() if rival in rivals)
        return sorted(found, key=lambda place: (-totals[place], place))

    def _dispersion(self, single: Flags) -> tuple[float, float]:
        """On a full grid: the variance of the counts over that of independent rows, and the most
        that chance makes of it. Fourth differences remove the density, and a median its edges."""
        terms = np.array([1.0, -4, 6, -4, 1])
        # Where values have few rows, those without any are missed.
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
        """Elsewhere: rounding ties as many pairs as it puts one step apart; the rest are copies."""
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
    # A value with twice so many rows would fill one of these stretches.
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
