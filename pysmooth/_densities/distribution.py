"""The distribution function of a kernel density in one column, and its inverse."""

import functools
import math

import numpy as np

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.types import Floats
from pysmooth._data.order import column_order
from pysmooth._densities.blend import Blend
from pysmooth._densities.mixture import GAUSSIAN_REACH, Mixture

# A Gaussian's mass beyond this many bandwidths is below the smallest float.
_GAUSSIAN_END = 39.0
# Within this many bandwidths of a wall, a difference of masses would lose too many digits, so the
# density is integrated instead. The bandwidth counts as at most 30 widths of the bounds here.
_THIN = 1e-3
# How many mirror images of the queries are evaluated at once.
_IMAGES = 1 << 16
# The most steps of `invert`. Every second step halves the bracket, so this reaches the last bit.
_MOST_STEPS = 128


class _Side:
    """The unbounded density on ascending points, integrated from the left."""

    def __init__(self, mixture: Mixture, x: Floats, weights: Floats, run: _core.Run) -> None:
        self.x, self._weights = x, weights
        self._core = _core.Distribution(x, weights, mixture.kernel, mixture.bandwidth[0], run)

    def mass(self, at: Floats, run: _core.Run, *, descending: bool = False) -> Floats:
        step, shares = -1 if descending else 1, np.empty(len(at))
        self._core.evaluate(np.ascontiguousarray(at[::step]), shares, run)
        return shares[::step]

    def shifted_mass(self, at: Floats, shifts: Floats, run: _core.Run) -> Floats:
        """The mass below `at − shift`, with a row for each shift. The points must ascend, and the
        shifts must descend in steps larger than the points' range."""
        return self.mass((at - shifts).ravel(), run).reshape(len(shifts), len(at))

    @cached
    def levels(self) -> Floats:
        """The share of the weight up to each point."""
        totals = np.cumsum(self._weights)
        return np.asarray(totals / totals[-1])


class _Tail:
    """The mass below each point; with `sign` −1, that of the density's mirror image.

    It keeps its relative accuracy however small it is. Points are in the tail's own direction.
    """

    def __init__(self, mixture: Mixture, sign: int, own: _Side, opposite: _Side) -> None:
        self._mixture, self._sign, self._own, self._opposite = mixture, sign, own, opposite
        self._bandwidth, kernel, box = float(mixture.bandwidth[0]), mixture.kernel, mixture.box
        self._reach = self._bandwidth * (_GAUSSIAN_END if kernel.gaussian else 1)
        ends = (-math.inf, math.inf) if box is None else (float(box.low[0]), float(box.high[0]))
        self.low, self.high = sorted(sign * end for end in ends)

    def _pdf(self, at: Floats, run: _core.Run) -> Floats:
        return self._mixture.pdf(self._sign * at[:, None], run)

    def _along_wall(self, at: Floats, run: _core.Run) -> Floats:
        """Integrate the density from the wall by Gauss-Legendre quadrature. The pieces end at the
        kernels' centres and edges, between which a compact kernel's density is a polynomial."""
        knots, box = np.append(at, self.low), self._mixture.box
        if not self._mixture.kernel.gaussian and box is not None:
            corners = (self._own.x[:, None] + self._bandwidth * np.arange(-1, 2)).reshape(-1, 1)
            corners = self._sign * box.fold(self._sign * corners)[:, 0]
            knots = np.append(knots, corners[corners < at[-1]])
        knots = np.unique(knots)
        nodes, factors = np.polynomial.legendre.leggauss(5)
        widths = np.diff(knots)
        points = knots[:-1, None] + widths[:, None] * (nodes + 1) / 2
        heights = np.einsum("ij,j->i", self._pdf(points.ravel(), run).reshape(-1, 5), factors / 2)
        masses: Floats = np.append(0, np.cumsum(heights * widths))[knots.searchsorted(at)]
        return masses

    def mass(self, at: Floats, run: _core.Run) -> Floats:
        """For ascending points within the bounds."""
        low, high, width = self.low, self.high, self.high - self.low
        thin = 0
        if low > -math.inf:
            thin = int(
                at.searchsorted(low + _THIN * min(self._bandwidth, 30 * width), side="right")
            )
        near, at = self._along_wall(at[:thin], run) if thin else at[:0], at[thin:]
        # The mass that folds into [low, a] lies between the images of a around each image of low.
        masses = self._own.mass(at, run)
        mirrored = low - (at - low)
        if low > -math.inf:
            masses -= self._own.mass(mirrored, run, descending=True)
        elif high < math.inf:
            masses += self._opposite.mass((at - high) - high, run)
        if width < math.inf and len(at):
            reach = self._bandwidth * (GAUSSIAN_REACH if self._mixture.kernel.gaussian else 1)
            shifts = 2 * width * np.arange(1, reach / (2 * width) + 2)[::-1, None]
            for some in np.array_split(
                shifts, min(len(shifts), len(shifts) * len(at) // _IMAGES + 1)
            ):
                own = self._own.shifted_mass(at, some, run)
                own -= self._own.shifted_mass(mirrored[::-1], some, run)[:, ::-1]
                opposite = self._opposite.shifted_mass(-mirrored, some, run)
                opposite -= self._opposite.shifted_mass(-at[::-1], some, run)[:, ::-1]
                masses += (own + opposite).sum(axis=0)
        return np.append(near, masses)

    def start(self, shares: Floats) -> tuple[Floats, Floats]:
        """A guess at each quantile, and the two ends of a bracket."""
        # No mass moves further than the kernel's reach, so the data's quantiles give a bracket.
        # Between two points they take the one that is lower in the user's direction.
        ranks = self._own.levels.searchsorted(shares, side="left" if self._sign > 0 else "right")
        roots = self._own.x[ranks]
        bracket = np.clip([roots - self._reach, roots + self._reach], self.low, self.high)
        roots[shares == 0] = self.low if self._mixture.kernel.gaussian else bracket[0, shares == 0]
        return roots, bracket


class _Turn(_Tail):
    """The mass on a cycle from 0 up to each point or, with `sign` −1, from its end down."""

    def __init__(
        self, mixture: Mixture, sign: int, own: _Side, opposite: _Side, period: float
    ) -> None:
        super().__init__(mixture, sign, own, opposite)
        self.low, self.high = sorted((0, sign * period))
        reach = self._bandwidth * (GAUSSIAN_REACH if mixture.kernel.gaussian else 1)
        # A wrapped Gaussian whose bandwidth is two periods is flat to within 1e-34.
        self._flat = mixture.kernel.gaussian and self._bandwidth > 2 * period
        self._shifts = period * np.arange(1, 0 if self._flat else reach / period + 2)

    def mass(self, at: Floats, run: _core.Run) -> Floats:
        if self._flat:
            return (at - self.low) / (self.high - self.low)
        ends = np.append(self.low, at)
        masses = self._own.mass(ends, run)
        for shift in self._shifts:
            masses += self._own.mass(ends - shift, run)
            masses -= self._opposite.mass(-(ends + shift), run, descending=True)
        return np.asarray(np.maximum(masses[1:] - masses[0], 0))

    def start(self, shares: Floats) -> tuple[Floats, Floats]:
        ends = np.array([[self.low], [self.high]], dtype=np.float64)
        return self.low + shares * (self.high - self.low), ends.repeat(len(shares), axis=1)


def _tails(mixture: Mixture, period: float, run: _core.Run) -> tuple[_Tail, _Tail]:
    x, weights = mixture.locations.x[:, 0], mixture.weights
    if weights is None:
        x, weights = np.sort(x), np.ones(len(x))
    else:
        order = column_order(x, run)
        x, weights = x[order], weights[order]
    if mixture.box is not None:
        # Evaluating the density raises an error if there are too many mirror images.
        mixture.pdf(x[:1, None], run)
    sides = _Side(mixture, x, weights, run), _Side(mixture, -x[::-1], weights[::-1].copy(), run)
    tail = functools.partial(_Turn, period=period) if period else _Tail
    return tail(mixture, 1, *sides), tail(mixture, -1, *sides[::-1])


class _Half:
    """The tails of all the parts of a blend, on one side."""

    def __init__(self, blend: Blend, sign: int, tails: tuple[_Tail, ...]) -> None:
        self._blend, self._sign, self._tails = blend, sign, tails
        self.low, self.high = tails[0].low, tails[0].high

    def mass(self, at: Floats, run: _core.Run) -> Floats:
        masses = np.zeros(len(at))
        for share, tail in zip(self._blend.shares, self._tails, strict=True):
            masses += share * tail.mass(at, run)
        return masses

    def _pdf(self, at: Floats, run: _core.Run) -> Floats:
        return self._blend.pdf(self._sign * at[:, None], run)

    def _start(self, shares: Floats) -> tuple[Floats, Floats]:
        """Guesses and brackets. A quantile lies between the least and the greatest of the parts'
        quantiles."""
        heaviest = int(self._blend.shares.argmax())
        roots, bracket = self._tails[heaviest].start(shares)
        for tail in self._tails[:heaviest] + self._tails[heaviest + 1 :]:
            others, ends = tail.start(shares)
            roots = np.where(shares > 0, roots, np.minimum(roots, others))
            bracket = np.array([np.minimum(bracket[0], ends[0]), np.maximum(bracket[1], ends[1])])
        return roots, bracket

    def invert(self, shares: Floats, run: _core.Run) -> Floats:
        """Newton's method within a bracket, for all of the ascending shares at once."""
        (roots, bracket), todo = self._start(shares), np.flatnonzero(shares > 0)
        (below, above), misses = bracket, np.array([-shares, 1 - shares])
        for step in range(_MOST_STEPS):
            if len(todo) == 0:
                break
            todo = todo[np.argsort(roots[todo], kind="stable")]
            masses = self.mass(roots[todo], run)
            miss = masses - shares[todo]
            side = (miss > 0).astype(np.intp)
            bracket[side, todo], misses[side, todo] = roots[todo], miss
            unconverged = np.abs(miss) > 1e-12 * shares[todo]
            todo, masses = todo[unconverged], masses[unconverged]
            here, low, high = roots[todo], below[todo], above[todo]
            with np.errstate(all="ignore"):
                # Newton's step is taken on the log of the mass, which is nearly linear in a tail.
                newton = here - np.log(masses / shares[todo]) * masses / self._pdf(here, run)
                secant = low + (high - low) * misses[0, todo] / (misses[0, todo] - misses[1, todo])
            guess = low / 2 + high / 2
            if step % 2 == 0:
                guess = np.where((low < secant) & (secant < high), secant, guess)
            if step % 2 == 0 or step < 12:
                guess = np.where((low < newton) & (newton < high), newton, guess)
            moving = (low < guess) & (guess < high) & (newton != here)
            todo = todo[moving]
            roots[todo] = guess[moving]
        return roots


class Distribution:
    """Each half of the range is served by its own tail, so that neither loses digits."""

    def __init__(self, blend: Blend, run: _core.Run) -> None:
        self._period = 0.0 if blend.geometry is None else float(blend.geometry.sizes[0])
        lower, upper = zip(*(_tails(part, self._period, run) for part in blend.parts), strict=True)
        self._lower, self._upper = _Half(blend, 1, lower), _Half(blend, -1, upper)
        self._median = float(self._lower.invert(np.array([0.5]), run)[0])

    def cdf(self, at: Floats, run: _core.Run) -> Floats:
        order = column_order(at, run)
        points = np.clip(at[order], self._lower.low, self._lower.high)
        half = points.searchsorted(self._median, side="right")
        shares = np.empty(len(at))
        shares[order[:half]] = self._lower.mass(points[:half], run)
        shares[order[half:]] = 1 - self._upper.mass(-points[half:][::-1], run)[::-1]
        return np.clip(shares, 0, 1, out=shares)

    def ppf(self, shares: Floats, run: _core.Run) -> Floats:
        order = column_order(shares, run)
        half = shares[order].searchsorted(0.5, side="right")
        lower, upper = order[:half], order[half:][::-1]
        points = np.empty(len(shares))
        points[lower] = self._lower.invert(shares[lower], run)
        points[upper] = -self._upper.invert(1 - shares[upper], run)
        return np.minimum(points, np.nextafter(self._period, 0)) if self._period else points
