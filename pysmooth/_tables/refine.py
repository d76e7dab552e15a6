"""Halves boxes until a polynomial on each follows the fit, or the budget is spent."""

import math
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._tables import chebyshev
from pysmooth._tables.boxes import Boxes, Marks, Tree, just_outside
from pysmooth._tables.source import Source
from pysmooth._tables.survey import survey

# A piece must pass its checks within this share of the tolerance, because the error can peak at a
# kink between them. bench/table_errors.py measures the actual errors.
_MARGIN = 0.25
# The share of that margin which may be spent on dropping small coefficients.
_TRIMMED = 0.25
# The estimated error, as a multiple of the last coefficients. They overstate the error where the
# series converges (`_FINE_TAILS`). They can understate it where the nodes are over a bandwidth
# apart and miss most of a bump (`_COARSE_TAILS`).
_FINE_TAILS, _COARSE_TAILS = 0.5, 8
# Besides the worst axis, any other is halved if its error is at least this share of the worst.
_ALSO_HALVED = 0.25
# Both are relative to the largest value. `_ROUNDING` is the rounding error of interpolation, and a
# fit whose range is below `_CONSTANT` counts as constant.
_ROUNDING, _CONSTANT = 2.0**-48, 1e-11
# Halving reaches adjacent floats in 53 rounds, or about twice as many for a jump next to zero.
_MOST_ROUNDS = 160
# An analytic fit's error is spread over its piece, so if there are more than `_PLENTY` checks, only
# one in `_THINNING` is used. Seven divides none of the degrees used in three columns, so the
# remaining checks still lie on every line of the grid.
_PLENTY, _THINNING = 200, 7
# An audit tests each new piece at one random point for every `_CHECKS_PER_TEST` checks, and at no
# fewer than `_FEWEST_TESTS` points.
_CHECKS_PER_TEST, _FEWEST_TESTS = 3, 8
# The number of marks for each piece around which an audit also tests neighbouring boxes.
_SPILLED_MARKS = 4
# An audit halves a piece again if its error exceeds `_REOPENED` times the target. There are at most
# `_MOST_AUDITS` audits.
_REOPENED, _MOST_AUDITS = 2, 12
# A jump that runs across the axes is followed until its boxes are this share of a bandwidth thick.
_THIN = 1 / 16
# A jump explains a box's error if a difference of this share of the error outlasts the bisections.
_JUMP_SHARE, _BISECTIONS = 0.25, 24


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
    # For each response: the largest error found, the range of the values, and whether that error is
    # so large that the tolerance may be exceeded at a point that was not tested.
    errors: Floats
    ranges: Floats
    missed: Flags
    queries: int
    # A point at which the fit jumps in a way that no boxes can follow, if one was found.
    jump: Floats | None


class _Pieces(NamedTuple):
    """A polynomial on each of some boxes."""

    nodes: Integers
    low: Floats
    high: Floats
    coefficients: Floats
    sizes: Integers
    # (boxes, r): the largest error found so far.
    errors: Floats

    def only(self, chosen: Flags | Integers) -> "_Pieces":
        return _Pieces._make(field[chosen] for field in self)


def _joined(parts: list[_Pieces]) -> _Pieces:
    """Concatenate the pieces, and sort them by their nodes in the tree."""
    pieces = _Pieces._make(map(np.concatenate, zip(*parts, strict=True)))
    return pieces.only(pieces.nodes.argsort())


def _choose_degree(source: Source, tolerance: float) -> int:
    """High degrees pay only where the fit is analytic; at a kink they just add nodes."""
    dim, digits = source.rows.layout.width, -math.log10(tolerance)
    highest = (16, 14, 12)[dim - 1] if source.analytic else (8, 8, 6)[dim - 1]
    return min(max(2 * round(digits + 1), 6), highest)


def _differences(found: Floats, exact: Floats) -> Floats:
    """The absolute differences, which are infinite where only one of the two values is NaN."""
    differences = np.abs(found - exact)
    differences[np.isnan(differences)] = np.inf
    differences[np.isnan(found) & np.isnan(exact)] = 0
    return differences


class _Refiner:
    def __init__(self, source: Source, box: Floats, tolerance: float, run: _core.Run) -> None:
        self.source, self.box, self.tolerance, self.run = source, box, tolerance, run
        # A fixed seed, so that a fit always gives the same table.
        self.rng = np.random.default_rng(0x7AB1E)
        landmarks, self.lengths, self.budget = survey(source, box, self.rng)
        degree = _choose_degree(source, tolerance)
        self.grid = chebyshev.Grid([degree if low < high else 0 for low, high in box.T])
        plenty = source.analytic and not source.min_neighbors and len(self.grid.checks) > _PLENTY
        self.checks = self.grid.checks[:: _THINNING if plenty else 1]
        self.tests = max(len(self.checks) // _CHECKS_PER_TEST, _FEWEST_TESTS)
        self.least, self.most = np.full((2, source.responses), np.nan)
        self.queries = 0
        self.jump: Floats | None = None
        self.marks = Marks(landmarks, self.ask(landmarks))
        self.tree = Tree(box, self.marks)

    def ask(self, points: Floats) -> Floats:
        values = self.source.evaluate(points, self.run)
        self.queries += len(points)
        self.least = np.fmin(self.least, np.fmin.reduce(values))
        self.most = np.fmax(self.most, np.fmax.reduce(values))
        return values

    @property
    def ranges(self) -> Floats:
        """Each response's range so far. It only grows, so a piece that has passed stays valid."""
        return np.asarray(np.nan_to_num(self.most - self.least))

    @property
    def magnitudes(self) -> Floats:
        return np.asarray(np.nan_to_num(np.maximum(-self.least, self.most)))

    @property
    def allowed(self) -> Floats:
        ranges, noise = self.ranges, _CONSTANT * self.magnitudes
        return np.where(ranges <= noise, noise, self.tolerance * ranges)

    @property
    def target(self) -> Floats:
        floor = np.maximum(_ROUNDING * self.magnitudes, np.finfo(float).tiny)
        return np.maximum(_MARGIN * self.allowed, floor)

    def interpolate(self, boxes: Boxes) -> tuple[_Pieces, Floats]:
        """Fit a piece to each box, and estimate its error on each axis relative to the target."""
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
        tails = (self.grid.tails(values) / self.target[:, None]).max(axis=1)
        coarse = boxes.high - boxes.low > self.lengths * (np.array(self.grid.shape) - 1)
        tails *= np.where(coarse, _COARSE_TAILS, _FINE_TAILS)
        coefficients[share > 0.5] = 0
        sizes = chebyshev.trim(coefficients, _TRIMMED * self.target)
        coefficients.reshape(values.shape)[share > 0.5, 0] = np.nan
        errors = np.where((share > 0) & (share < 1), np.inf, 0)
        return _Pieces(boxes.nodes, boxes.low, boxes.high, coefficients, sizes, errors), tails

    def compare(self, pieces: _Pieces, owners: Integers, marks: Marks) -> Floats:
        """Return the errors at the marks, and update each piece's largest error with them."""
        low, high, coefficients = pieces.low, pieces.high, pieces.coefficients
        found = _core.evaluate_pieces(low, high, coefficients, owners, marks.points, self.run)
        errors = _differences(found, marks.values)
        for worst, column in zip(pieces.errors.T, errors.T, strict=True):
            np.maximum.at(worst, owners, column)
        return errors

    def excess(self, errors: Floats) -> Floats:
        """The errors as multiples of the target, taking the worst response."""
        return np.asarray((errors / self.target).max(axis=1))

    def check(self, boxes: Boxes, pieces: _Pieces, tails: Floats) -> Floats:
        """Each piece's error relative to the target. Only pieces that may pass get new queries."""
        self.compare(pieces, boxes.owners, boxes.marks)
        estimates = tails.max(axis=1)
        hopeful = np.flatnonzero(np.maximum(self.excess(pieces.errors), estimates) <= 1)
        if len(hopeful):
            points = chebyshev.place(self.checks, boxes.low[hopeful], boxes.high[hopeful])
            owners = np.repeat(hopeful, len(self.checks))
            self.compare(pieces, owners, Marks(points, self.ask(points)))
        return np.asarray(np.maximum(self.excess(pieces.errors), estimates))

    def choose_axes(self, boxes: Boxes, tails: Floats, excess: Floats) -> Flags:
        """(boxes, d): where to halve each box that has failed."""
        worst = tails.max(axis=1, keepdims=True)
        # If the last coefficients do not explain the error, all axes are halved.
        unexplained = worst < _ALSO_HALVED * excess[:, None]
        along: Flags = unexplained | (tails >= _ALSO_HALVED * worst)
        return along & (boxes.low < boxes.high) & (excess > 1)[:, None]

    def find_jumps(self, low: Floats, high: Floats, excess: Floats) -> Integers:
        """The boxes whose errors a jump explains. It is sought between two of their corners."""
        count, dim = low.shape
        shares = np.indices((2,) * dim, dtype=float).reshape(dim, -1).T
        corners = chebyshev.place(shares, low, high)
        values = self.ask(corners).reshape(count, len(shares), -1)
        gaps = _differences(values, values[:, [0] * len(shares)]) / self.target
        boxes = np.arange(count)
        pairs = boxes[:, None], np.c_[0 * boxes, gaps.max(axis=2).argmax(axis=1)]
        ends, values = corners.reshape(count, -1, dim)[pairs], values[pairs]
        for _ in range(_BISECTIONS):
            middles = ends[:, 0] + (ends[:, 1] - ends[:, 0]) / 2
            found = self.ask(middles)
            first, second = (self.excess(_differences(found, values[:, k])) for k in (0, 1))
            moved = np.arange(len(boxes)), (second < first).astype(np.int64)
            ends[moved], values[moved] = middles, found
            apart = np.maximum(first, second) >= _JUMP_SHARE * excess[boxes]
            boxes, ends, values = boxes[apart], ends[apart], values[apart]
            if not len(boxes):
                return boxes
        if (large := excess[boxes] > _REOPENED).any():
            self.jump = ends[large.argmax(), 0]
        return boxes

    def leave_jumps(self, along: Flags, excess: Floats, low: Floats, high: Floats) -> None:
        """Cancel, in `along`, the splits along several axes of thin boxes that a jump crosses. Each
        round would double the number of such boxes, and leave their errors as they are."""
        lengths = np.minimum(self.lengths, _THIN * (self.box[1] - self.box[0]))
        thin = (high - low < _THIN * lengths).any(axis=1)
        if len(suspects := np.flatnonzero(thin & (along.sum(axis=1) > 1))):
            found = self.find_jumps(low[suspects], high[suspects], excess[suspects])
            along[suspects[found]] = False

    def afford(self, along: Flags, excess: Floats, unaudited: int) -> None:
        """Cancel, in `along`, the splits that exceed the budget. The worst boxes have priority."""
        audit = self.tests * (1 if along.shape[1] == 1 else 2)
        each = len(self.grid.nodes) + len(self.checks) + audit
        left = self.budget - self.queries - unaudited * audit
        order = np.argsort(-excess, kind="stable")
        parts = np.where(along.any(axis=1), 2 ** along.sum(axis=1), 0)
        along[order[each * parts[order].cumsum() > left]] = False

    def subdivide(self, boxes: Boxes) -> _Pieces:
        """Pieces that cover the boxes. All of one depth are tried in one batch of queries."""
        finished: list[_Pieces] = []
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            pieces, tails = self.interpolate(boxes)
            excess = self.check(boxes, pieces, tails)
            along = self.choose_axes(boxes, tails, excess) & (rounds_left > 0)
            self.leave_jumps(along, excess, boxes.low, boxes.high)
            self.afford(along, excess, len(along) + sum(len(part.nodes) for part in finished))
            halved = np.asarray(along.any(axis=1))
            finished.append(pieces.only(~halved))
            if not halved.any():
                break
            boxes = self.tree.halve(boxes.only(halved), along[halved])
        return _joined(finished)

    def some(self, points: Floats, most: int) -> Floats:
        return points if len(points) <= most else self.rng.choice(points, most, replace=False)

    def spill(self, pieces: _Pieces, new: _Pieces) -> Floats:
        """Test points in the larger neighbours of the new boxes. A narrow feature that forced a box
        to be small may extend into a neighbour whose nodes are too far apart to detect it. The
        points lie just outside the new box, level with its centre and with its marks."""
        marks = self.some(self.marks.points, _SPILLED_MARKS * len(pieces.nodes))
        points = np.concatenate([new.low + (new.high - new.low) / 2, marks])
        owners = self.tree.locate(points)
        in_new = np.isin(pieces.nodes[owners], new.nodes)
        points, owners = points[in_new], owners[in_new]
        around = just_outside(points, pieces.low[owners], pieces.high[owners])
        owners, around = np.repeat(owners, around.shape[1]), around.reshape(-1, points.shape[1])
        sides = pieces.high - pieces.low
        # Sides differ by powers of two, apart from rounding and cuts at a density's bounds.
        larger = (sides[self.tree.locate(around)] > 1.5 * sides[owners]).any(axis=1)
        inside = ((around >= self.box[0]) & (around <= self.box[1])).all(axis=1)
        return self.some(around[larger & inside], self.tests * len(new.nodes))

    def audit(self, pieces: _Pieces, new: _Pieces) -> None:
        """Test all the leaves at fresh points in and around the new ones, and mark the failures."""
        count, dim = new.low.shape
        points = chebyshev.place(self.rng.random((count, self.tests, dim)), new.low, new.high)
        # In one column, neighbouring boxes meet only at a node, so no feature can cross unseen.
        if dim > 1:
            points = np.concatenate([points, self.spill(pieces, new)])
        fresh = Marks(points, self.ask(points))
        errors = self.compare(pieces, self.tree.locate(points), fresh)
        failed = fresh.only(self.excess(errors) > 1)
        self.marks = Marks._make(map(np.concatenate, zip(self.marks, failed, strict=True)))

    def refine(self) -> Outcome:
        tree, walls = self.tree, self.source.walls
        boxes = tree.root if walls is None else tree.cut_at_walls(tree.root, walls)
        kept: list[_Pieces] = []
        for audits_left in reversed(range(_MOST_AUDITS)):
            new = self.subdivide(boxes)
            pieces = _joined([*kept, new])
            self.audit(pieces, new)
            excess = self.excess(pieces.errors)
            along = (pieces.low < pieces.high) & (excess > _REOPENED)[:, None] & (audits_left > 0)
            self.leave_jumps(along, excess, pieces.low, pieces.high)
            self.afford(along, excess, 0)
            if not (reopened := np.asarray(along.any(axis=1))).any():
                break
            owners = tree.locate(self.marks.points)
            leaves = Boxes(pieces.nodes, pieces.low, pieces.high, self.marks, owners)
            kept = [pieces.only(~reopened)]
            boxes = tree.halve(leaves.only(reopened), along[reopened])
        packed = chebyshev.pack(pieces.coefficients, pieces.sizes)
        arrays = Arrays(self.box, *tree.arrays(), pieces.sizes, packed)
        errors = pieces.errors.max(axis=0)
        missed = errors > _REOPENED * _MARGIN * self.allowed
        return Outcome(arrays, errors, self.ranges, missed, self.queries, self.jump)


def refine(source: Source, box: Floats, tolerance: float, run: _core.Run) -> Outcome:
    # Infinite errors are ordinary here, and values that overflow end as such errors.
    with np.errstate(over="ignore", invalid="ignore"):
        return _Refiner(source, box, tolerance, run).refine()
