"""A density whose rows differ in bandwidth, as one mixture for each bandwidth."""

import math
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Locations
from pysmooth._data.geometry import Role
from pysmooth._data.layout import Layout
from pysmooth._data.lengths import showable_bandwidth
from pysmooth._data.rows import Rows
from pysmooth._densities.bounds import Box
from pysmooth._densities.correlation import kernel_matrix
from pysmooth._densities.levels import Levels
from pysmooth._densities.mixture import Mixture, count_derivatives, log_volume
from pysmooth._windows.kernels import Kernel

STEPS_PER_OCTAVE = 4
# The number of queries that are sampled to estimate the highest density.
_PROBES = 32
# Fewer queries than this are summed at full accuracy at once.
_FEW_QUERIES = 256
# Each pass answers the queries down to this share of the highest density that is left.
_DEPTH = 1 / 32
# The most passes.
_MOST_PASSES = 8
# With more columns the core sums every pair, so a looser tolerance saves nothing.
_MOST_EXPANDED_COLUMNS = 3
# A part is skipped at queries where its kernels are this many times below the least total that
# matters.
_NEGLIGIBLE = 1e16
# Queries are dropped only if fewer than this share of them remain.
_CULLED = 0.9
# This many bandwidths from zero, neighbouring floats are 1/500 of a bandwidth apart.
_MOST_BANDWIDTHS = 1e13


class Widths(NamedTuple):
    """The size and shape of each row's kernel."""

    # One entry per column, or a matrix.
    bandwidth: Floats
    # None for the identity.
    correlation: Floats | None = None
    # For each row that counts, the number of steps by which its bandwidth is widened. None if all
    # rows share one bandwidth.
    steps: Integers | None = None

    def at_step(self, step: int, layout: Layout) -> Floats:
        if self.steps is None:
            return self.bandwidth
        lengths = self.bandwidth * 2 ** (step / STEPS_PER_OCTAVE)
        if (geometry := layout.geometry) is not None:
            lengths[geometry.categories] = self.bandwidth[geometry.categories]
            pair = geometry.sphere
            lengths[pair] = np.minimum(lengths[pair], math.pi * geometry.radius)
        return showable_bandwidth(lengths, layout)

    def classes(self) -> list[tuple[int, Integers | slice]]:
        """Each step that occurs, in ascending order, with its rows."""
        if self.steps is None:
            return [(0, slice(None))]
        lowest, order = (
            int(self.steps.min()),
            np.argsort(self.steps.astype(np.int16), kind="stable"),
        )
        runs = np.split(order, np.bincount(self.steps - lowest).cumsum()[:-1])
        return [(lowest + i, rows) for i, rows in enumerate(runs) if len(rows)]


class Blend:
    """Queries are complete (m, d) points, or None for the rows that count.

    The `parts` are densities in ascending order of width, and `shares` holds their weights.
    """

    def __init__(
        self, rows: Rows, kernel: Kernel, widths: Widths, box: Box | None, run: _core.Run
    ) -> None:
        x, weights, layout = rows.x, rows.weights, rows.layout
        self.kernel, self.box, self.geometry = kernel, box, layout.geometry
        self._x, self._levels = x, self.geometry and Levels(x, layout)
        self.parts: list[Mixture] = []
        totals, steps = [], []
        for step, members in widths.classes():
            matrix = kernel_matrix(widths.at_step(step, layout), widths.correlation)
            some = x if isinstance(members, slice) else x.take(members, axis=0)
            own = None if weights is None else weights[members]
            self.parts.append(
                Mixture(some, own, kernel, matrix, box, run, self.geometry, self._levels)
            )
            totals.append(len(some) if own is None else own.sum())
            steps.append(step)
        self.shares = np.array(totals) / sum(totals)
        self._steps, self._widths, self._weight = steps, widths, sum(totals)

    @property
    def stretches(self) -> Floats:
        """Each part's width over the first's."""
        return np.array([2 ** ((s - self._steps[0]) / STEPS_PER_OCTAVE) for s in self._steps])

    @property
    def bandwidth(self) -> Floats:
        """The bandwidth of the part with the most weight."""
        return self.parts[int(self.shares.argmax())].bandwidth

    @cached
    def log_volume(self) -> float:
        return log_volume(self.kernel, self.bandwidth, self.geometry)

    @cached
    def unresolved(self) -> float:
        """The share of the weight on rows so far from zero that floats cannot resolve their
        kernels."""
        total, geometry = 0.0, self.geometry
        lines = np.ones(self._x.shape[1], bool) if geometry is None else geometry.roles == Role.LINE
        for share, part in zip(self.shares, self.parts, strict=True):
            coarse = np.abs(part.locations.x[:, lines]) / _MOST_BANDWIDTHS > part.lengths[lines]
            total += share * np.average(coarse.any(axis=1), weights=part.weights)
        return float(total)

    def wrapped(self, points: Floats) -> Floats:
        """Wrap the points onto their cycles, in place."""
        for j in [] if self.geometry is None else self.geometry.cycles:
            assert self.geometry is not None
            points[:, j] = _core.wrap(np.ascontiguousarray(points[:, j]), self.geometry.sizes[j])
        return points

    def _distances(self, points: Floats) -> Floats:
        """Each point's Chebyshev distance from one row of the narrowest part, in that part's
        bandwidths."""
        first, distances = self.parts[0], np.zeros(len(points))
        for column, centre, length in zip(
            points.T, first.locations.x[0], first.lengths, strict=True
        ):
            np.maximum(distances, np.abs(column - centre) / length, out=distances)
        return distances

    @cached
    def _extents(self) -> Floats:
        return np.array([self._distances(part.locations.x).max() for part in self.parts])

    def _sum(self, at: Floats, least: float, order: int, run: _core.Run) -> Floats:
        """Errors are relative to `least` where the total is smaller."""
        total = recent = np.zeros((len(at), count_derivatives(at.shape[1], order)))
        rows, limits = None, np.full(len(self.parts), np.inf)
        # Elsewhere a copy or a mirror image of a query may be nearer than it is.
        if least and self.geometry is None and (self.box is None or self.bandwidth.ndim == 1):
            reach = math.sqrt(2 * max(math.log(_NEGLIGIBLE / least), 0))
            limits = np.maximum.accumulate(self._extents + reach * self.stretches)
        distances = self._distances(at) if limits[0] < np.inf else np.zeros(1)
        # Narrow parts tend to lie within wide ones, so each leaves fewer queries to the next.
        for i, part in reversed(list(enumerate(self.parts))):
            if np.count_nonzero(near := distances <= limits[i]) < _CULLED * len(near):
                if rows is not None:
                    total[rows] += recent
                kept = np.flatnonzero(near)
                rows = kept if rows is None else rows[kept]
                at, distances = at.take(kept, axis=0), distances[kept]
                recent = np.zeros((len(kept), total.shape[1]))
            log_factor = self.log_volume + math.log(max(self.shares[i], 5e-324))
            recent += part.scaled(at, log_factor, least / len(self.parts), order, run)
        if rows is not None:
            total[rows] += recent
        return total

    def _in_passes(
        self, at: Floats, order: int, slack: float, run: _core.Run
    ) -> tuple[Floats, Integers]:
        """As `scaled`, but also returns the queries that are still unanswered.

        Most queries lie far out in the tail of some part, where relative accuracy is costly and
        does not improve the total. So each pass allows errors relative to a high guess at the
        total. Queries whose total is below the guess are repeated with a lower one.
        """
        result, left = (
            np.zeros((len(at), count_derivatives(at.shape[1], order))),
            np.arange(len(at)),
        )
        helps = self.kernel.gaussian and len(self.parts) > 1
        for _ in range(_MOST_PASSES * (helps and at.shape[1] <= _MOST_EXPANDED_COLUMNS)):
            if len(at) < _FEW_QUERIES:
                break
            probes = np.ascontiguousarray(at[:: len(at) // _PROBES])
            if (least := _DEPTH * self._sum(probes, 0, 0, run).max()) < 1e-200:
                break
            sums = self._sum(at, least / 2, order, run)
            if len(left) == len(result):
                result = sums
            else:
                result[left] = sums
            low = np.flatnonzero(sums[:, 0] < least / slack)
            at, left = at.take(low, axis=0), left[low]
        return result, left

    def scaled(self, at: Floats, order: int, run: _core.Run) -> Floats:
        """The density at queries within the bounds and its derivatives up to `order` side by side,
        times exp(`log_volume`) so that neither overflows."""
        result, left = self._in_passes(at, order, 1, run)
        result[left] = self._sum(at.take(left, axis=0), 0, order, run)
        return result

    def _inside(self, at: Floats) -> Integers | None:
        """The queries that may have any density; None if all may."""
        inside = np.ones(1, dtype=bool) if self.box is None else self.box.holds(at)
        if self._levels:
            inside = inside & ~self._levels.unseen(at)
        return None if inside.all() else np.flatnonzero(inside)

    def logpdf(self, at: Floats | None, run: _core.Run, *, slack: float = 1) -> Floats:
        """Errors may be `slack` times those that are promised."""
        if len(self.parts) == 1:
            return self.parts[0].logpdf(at, run)
        if at is None:
            locations = Locations(self._x, run)
            return locations.by_row(self.logpdf(locations.x, run, slack=slack))
        if (inside := self._inside(at)) is not None:
            result = np.full(len(at), -np.inf)
            result[inside] = self.logpdf(at[inside], run, slack=slack)
            return result
        sums, left = self._in_passes(at, 0, slack, run)
        sums[left] = 1
        result, rest = np.log(sums[:, 0]) - self.log_volume, at.take(left, axis=0)
        logs = np.full(len(left), -np.inf)
        for share, part in zip(self.shares, self.parts, strict=True):
            np.logaddexp(logs, part.logpdf(rest, run) + math.log(max(share, 5e-324)), out=logs)
        result[left] = logs
        return result

    def logpdf_without(self, removed: Floats, run: _core.Run) -> Floats:
        """At each row, the `logpdf` of the density with `removed` taken from that row's weight."""
        result = np.full(len(self._x), -np.inf)
        for share, part, (_, members) in zip(
            self.shares, self.parts, self._widths.classes(), strict=True
        ):
            logs, outside = np.empty(len(result)), np.ones(len(result), bool)
            outside[members], logs[members] = False, part.logpdf_without(removed[members], run)
            if outside.any():
                logs[outside] = part.logpdf(self._x[outside], run)
            np.logaddexp(result, logs + math.log(max(share, 5e-324)), out=result)
        result -= np.log1p(-removed / self._weight)
        return result

    def pdf(self, at: Floats | None, run: _core.Run) -> Floats:
        if len(self.parts) == 1:
            return self.parts[0].pdf(at, run)
        with np.errstate(over="ignore"):
            return np.exp(self.logpdf(at, run))

    def gradient(self, at: Floats | None, log_factor: float, run: _core.Run) -> Floats:
        """Times exp(`log_factor`). It is 0 outside the bounds, and NaN along a category."""
        at = self._x if at is None else at
        result, inside = np.zeros(at.shape), self._inside(at)
        rows = slice(None) if inside is None else inside
        # The scale is applied as two square roots, so that it cannot overflow unless the result
        # does.
        root = math.exp(min((log_factor - self.log_volume) / 2, 709))
        with np.errstate(over="ignore"):
            result[rows] = self.scaled(at[rows], 1, run)[:, 1:] * root * root
        if self.geometry is not None:
            result[:, self.geometry.categories] = np.nan
        return result

    def sample(self, count: int, rng: "np.random.Generator") -> Floats:
        """Cycles are not yet wrapped."""
        if len(self.parts) == 1:
            return self.parts[0].sample(count, rng)
        counts = rng.multinomial(count, self.shares).tolist()
        draws = [part.sample(some, rng) for part, some in zip(self.parts, counts, strict=True)]
        return np.concatenate(draws).take(rng.permutation(count), axis=0)
