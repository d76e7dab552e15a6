"""Halves boxes until a polynomial on each follows the fit, or the budget is spent."""

import math
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._tables import chebyshev
from pysmooth._tables.boxes import Boxes, Tree
from pysmooth._tables.source import Source
from pysmooth._tables.survey import survey

# Checks sample the error, whose peak at a kink between them is higher. So a piece must pass them
# within this share of the tolerance. bench/table_errors.py shows what is left.
_MARGIN = 0.25
# Dropping small terms may use this much of that share.
_TRIMMED = 0.25
# An axis is halved along with the worst one if its tail is at least this share of that one's.
_ALSO_HALVED = 0.25
# Relative to the largest value: what interpolation itself rounds, and the range of a constant fit.
_ROUNDING, _CONSTANT = 2.0**-48, 1e-11
# Halving reaches adjacent floats in 53 rounds, or about twice as many for a jump next to zero.
_MOST_ROUNDS = 160
# The last test takes one fresh point in each piece for this many nodes.
_NODES_PER_TEST = 4


class Arrays(NamedTuple):
    """See PiecewiseArrays in csrc/table/piecewise.hpp."""

    box: Floats
    axes: Integers
    children: Integers
    cuts: Floats
    sizes: Integers
    coefficients: Floats


class Outcome(NamedTuple):
    arrays: Arrays
    # For each response: the largest error found, the error allowed, and the range of the values.
    errors: Floats
    allowed: Floats
    ranges: Floats
    queries: int


class _Pieces(NamedTuple):
    """A polynomial on each of some boxes."""

    nodes: Integers
    low: Floats
    high: Floats
    coefficients: Floats
    sizes: Integers
    # (boxes, r): the largest found so far.
    errors: Floats


def _choose_degree(source: Source, tolerance: float) -> int:
    """High degrees pay only where the fit is analytic; at a kink they just add nodes."""
    dim, digits = source.dataset.layout.width, -math.log10(tolerance)
    highest = (16, 14, 12)[dim - 1] if source.analytic else (8, 8, 6)[dim - 1]
    return min(max(2 * round(digits + 1), 6), highest)


def _differences(found: Floats, exact: Floats) -> Floats:
    """Infinite where only one of the two is NaN."""
    differences = np.abs(found - exact)
    differences[np.isnan(differences)] = np.inf
    differences[np.isnan(found) & np.isnan(exact)] = 0
    return differences


class _Refiner:
    def __init__(self, source: Source, box: Floats, tolerance: float, run: _core.Run) -> None:
        self.source, self.box, self.tolerance, self.run = source, box, tolerance, run
        # A fixed seed, so that a fit always gives the same table.
        self.rng = np.random.default_rng(0x7AB1E)
        self.landmarks, self.budget = survey(source, box, self.rng)
        degree = _choose_degree(source, tolerance)
        self.grid = chebyshev.Grid([degree if low < high else 0 for low, high in box.T])
        self.tests = -(-len(self.grid.nodes) // _NODES_PER_TEST)
        responses = 1 if source.dataset.y is None else source.dataset.y.shape[1]
        self.least, self.most = np.full((2, responses), np.nan)
        self.queries = 0
        self.at_landmarks = self.ask(self.landmarks)

    def ask(self, points: Floats) -> Floats:
        values = self.source.evaluate(points, self.run)
        self.queries += len(points)
        self.least = np.fmin(self.least, np.fmin.reduce(values))
        self.most = np.fmax(self.most, np.fmax.reduce(values))
        return values

    @property
    def ranges(self) -> Floats:
        """Of the values seen so far. They only grow, so a piece that has passed stays good."""
        return np.nan_to_num(self.most - self.least)

    @property
    def magnitudes(self) -> Floats:
        return np.nan_to_num(np.maximum(-self.least, self.most))

    @property
    def allowed(self) -> Floats:
        ranges, noise = self.ranges, _CONSTANT * self.magnitudes
        return np.where(ranges <= noise, noise, self.tolerance * ranges)

    @property
    def target(self) -> Floats:
        floor = np.maximum(_ROUNDING * self.magnitudes, np.finfo(float).tiny)
        return np.maximum(_MARGIN * self.allowed, floor)

    def interpolate(self, boxes: Boxes) -> tuple[_Pieces, Floats]:
        """The pieces, and their tails along each axis as multiples of the target."""
        count = len(boxes.nodes)
        values = self.ask(chebyshev.place(self.grid.nodes, boxes.low, boxes.high))
        values = values.reshape(count, len(self.grid.nodes), -1).transpose(0, 2, 1)
        empty = np.isnan(values)
        share = empty.mean(axis=2)
        if share.any():
            # A box that is partly empty is halved if it can be, and otherwise follows its majority.
            means = np.nansum(values, axis=2) / np.maximum((~empty).sum(axis=2), 1)
            values = np.where(empty, means[:, :, None], values)
        coefficients = self.grid.interpolate(values)
        tails = (chebyshev.tails(coefficients) / self.target[:, None]).max(axis=1)
        coefficients[share > 0.5] = 0
        sizes = chebyshev.trim(coefficients, _TRIMMED * self.target)
        coefficients.reshape(values.shape)[share > 0.5, 0] = np.nan
        errors = np.where((share > 0) & (share < 1), np.inf, 0)
        return _Pieces(boxes.nodes, boxes.low, boxes.high, coefficients, sizes, errors), tails

    def compare(self, pieces: _Pieces, owners: Integers, points: Floats, exact: Floats) -> Floats:
        low, high, coefficients = pieces.low, pieces.high, pieces.coefficients
        found = _core.evaluate_pieces(low, high, coefficients, owners, points, self.run)
        return _differences(found, exact)

    def check(self, pieces: _Pieces, chosen: Integers, shares: Floats) -> None:
        """Raise the chosen pieces' errors to those at these shares of their sides."""
        if len(chosen):
            points = chebyshev.place(shares, pieces.low[chosen], pieces.high[chosen])
            owners = np.repeat(chosen, shares.shape[-2])
            errors = self.compare(pieces, owners, points, self.ask(points))
            worst = errors.reshape(len(chosen), shares.shape[-2], -1).max(axis=1)
            pieces.errors[chosen] = np.maximum(pieces.errors[chosen], worst)

    def judge(self, boxes: Boxes, pieces: _Pieces, tails: Floats) -> Floats:
        """Each piece's error as a multiple of the target. Only one that may pass costs queries."""

        def excess() -> Floats:
            return np.maximum((pieces.errors / self.target).max(axis=1), tails.max(axis=1))

        points, exact = self.landmarks[boxes.marks], self.at_landmarks[boxes.marks]
        errors = self.compare(pieces, boxes.owners, points, exact)
        np.maximum.at(pieces.errors, boxes.owners, errors)
        self.check(pieces, np.flatnonzero(excess() <= 1), self.grid.checks)
        return excess()

    def choose_axes(self, boxes: Boxes, tails: Floats, excess: Floats) -> Flags:
        """(boxes, d): where to halve each box that has failed."""
        worst = tails.max(axis=1, keepdims=True)
        # Tails that do not account for the error say nothing of its direction.
        blind = worst < _ALSO_HALVED * excess[:, None]
        along: Flags = blind | (tails >= _ALSO_HALVED * worst)
        return along & (boxes.low < boxes.high) & (excess > 1)[:, None]

    def afford(self, along: Flags, excess: Floats, settled: int) -> None:
        """Leave whole the boxes whose parts the budget cannot pay for, the best ones first."""
        each = len(self.grid.nodes) + len(self.grid.checks) + self.tests
        left = self.budget - self.queries - (settled + len(along)) * self.tests
        order = np.argsort(-excess, kind="stable")
        parts = np.where(along.any(axis=1), 2 ** along.sum(axis=1), 0)
        along[order[each * parts[order].cumsum() > left]] = False

    def refine(self) -> Outcome:
        tree = Tree(self.box, self.landmarks)
        walls = self.source.walls
        boxes = tree.root if walls is None else tree.cut_at_walls(tree.root, walls)
        settled: list[_Pieces] = []
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            pieces, tails = self.interpolate(boxes)
            excess = self.judge(boxes, pieces, tails)
            along = self.choose_axes(boxes, tails, excess) & (rounds_left > 0)
            self.afford(along, excess, sum(len(part.nodes) for part in settled))
            halved = along.any(axis=1)
            settled.append(_Pieces._make(field[~halved] for field in pieces))
            if not halved.any():
                break
            boxes = tree.halve(boxes.only(halved), along[halved])
        pieces = _Pieces._make(map(np.concatenate, zip(*settled, strict=True)))
        count, dim = pieces.low.shape
        self.check(pieces, np.arange(count), self.rng.random((count, self.tests, dim)))
        order = pieces.nodes.argsort()
        sizes = pieces.sizes[order]
        packed = chebyshev.pack(pieces.coefficients[order], sizes)
        arrays = Arrays(self.box, *tree.arrays(), sizes, packed)
        return Outcome(arrays, pieces.errors.max(axis=0), self.allowed, self.ranges, self.queries)


def refine(source: Source, box: Floats, tolerance: float, run: _core.Run) -> Outcome:
    # Infinite errors are ordinary here, and values that overflow end as such errors.
    with np.errstate(over="ignore", invalid="ignore"):
        return _Refiner(source, box, tolerance, run).refine()
