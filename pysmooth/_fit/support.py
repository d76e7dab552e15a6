"""Widens confidence limits at queries that have no row nearby.

A standard error allows only for noise. Away from the rows, the true curve may also bend without the
data showing it. So the limits widen by as much as the fitted curve bends nearby, over the same
distance. Far beyond the rows, and at a level that no row has, they are NaN. bench/gap_coverage.py
checks the constants.
"""

import math
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._data.geometry import Geometry
from pysmooth._data.rows import Rows
from pysmooth._windows.window import Window

# Limits are NaN beyond the last row by more than this share of the rows' extent in that direction.
_FARTHEST = 1 / 3
# The allowance for bending starts when the nearest row is this many standard deviations of the
# kernel away (times √d). It counts in full at twice that distance.
_NEAR = 0.5
# The kernel's standard deviation is capped at this share of a column's range.
_WIDEST = 0.1
# The same cap for a single column, where rows lie closer together.
_WIDEST_ON_LINE = 0.05
# The curve is evaluated at these steps from the query. Step −1 is the nearest row.
_STEPS = np.linspace(-3, 3, 13)
# The weights of the nine bends along those steps. They taper, so that the band has no corners.
_TAPER = np.cos(np.linspace(-1, 1, 9)) ** 2
# The allowance is this multiple of the root mean square of those bends.
_BEND_FACTOR = 2
# A category whose λ is at least this is treated as pooled, so rows of any level count as near.
_POOLED = 0.5


def _embedded(x: Floats, geometry: Geometry | None) -> tuple[Floats, list[int]]:
    """Embed the measured columns in Euclidean space, where cycles are circles and the sphere is a
    sphere. Returns the points, and the column that each axis comes from."""
    if geometry is None:
        return x, list(range(x.shape[1]))
    axes = [(x[:, j], j) for j in geometry.measured if not geometry.roles[j]]
    for j in geometry.cycles:
        radius = geometry.sizes[j] / (2 * math.pi)
        axes += [(radius * f(x[:, j] / radius), j) for f in (np.cos, np.sin)]
    if len(pair := geometry.sphere):
        north, east = np.radians(x[:, pair].T)
        points = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
        axes += [(geometry.radius * axis, pair[0]) for axis in points]
    return np.array([axis for axis, _ in axes]).reshape(-1, len(x)).T, [j for _, j in axes]


class Gaps(NamedTuple):
    """The queries that have no row nearby."""

    # For every query, whether its limits must be NaN.
    unsupported: Flags
    # The queries whose limits widen. The other fields are for these alone.
    away: Integers
    # The share of the allowance that counts, from 0 to 1.
    shares: Floats
    # In one column, a gap's bend is measured at its middle, which stands for the query below. These
    # factors make it fall to 0 at the edges as a parabola, like the error of a chord.
    factors: Floats
    # The distance beyond the last row, as a share of the greatest that still has limits. It is 0 in
    # a gap between rows.
    beyond: Floats
    # The distance of the nearest row, in the units of each column.
    distances: Floats
    # (queries, steps): positions on the line through the nearest row (at −1) and the query (at 0).
    steps: Floats
    # The same positions in the coordinates of x, (queries × steps, d).
    places: Floats

    def bends(self, curve: Floats) -> Floats:
        """The allowance for bending, from the curve's values at `places`.

        A bend is the curve's distance from a chord that reaches two steps to each side. Beyond the
        rows the trend may also end, so the steepest rise is added too. It counts in full halfway
        to the farthest query that has limits.
        """
        values = np.moveaxis(curve.reshape(*self.steps.shape, *curve.shape[1:]), (0, 1), (-2, -1))
        rises, runs = (part[..., 2:] - part[..., :-2] for part in (values, self.steps))
        departures = rises[..., :-2] * runs[:, 2:] - rises[..., 2:] * runs[:, :-2]
        departures /= runs[:, 2:] + runs[:, :-2]
        weights = _TAPER * np.isfinite(departures)
        weights /= np.maximum(weights.sum(axis=-1, keepdims=True), 1e-9)
        typical = np.hypot.reduce(np.sqrt(weights) * np.where(weights, departures, 0), axis=-1)
        trend = np.fmax.reduce(np.abs(rises), axis=-1, initial=0) * np.sqrt(2 * self.beyond)
        bends: Floats = np.hypot(_BEND_FACTOR * typical, trend)
        return np.moveaxis(bends, -1, 0)

    def widen(self, limits: Floats, estimates: Floats, bends: Floats, tail: float) -> None:
        """Widen `limits` in place. Their last axis holds the fields of an `Interval`.

        Three errors are added in quadrature: the `bends`; a bend of one standard error, which the
        noise would hide; and the bias correction of the `estimates`, which is itself extrapolated.
        """
        from scipy.special import ndtri

        center, error, lower, upper = np.moveaxis(limits[self.away], -1, 0)
        extra = np.hypot(bends.reshape(center.shape), np.fmax(error, 0))
        extra = np.hypot(extra, np.fmax(np.abs(center - estimates), 0))
        extra = np.einsum("m...,m->m...", extra, -ndtri(tail / 2) * self.shares)
        below, above = np.hypot(center - lower, extra), np.hypot(upper - center, extra)
        wider = np.stack([center, error, center - below, center + above], axis=-1)
        wider[~np.isfinite(extra), 1:] = np.nan
        limits[self.away] = wider


class Support:
    """A fit's rows, scaled to standard deviations of its kernel, for finding the nearest one."""

    def __init__(self, rows: Rows, window: Window, run: _core.Run) -> None:
        x, self._geometry, self._dim = rows.x, rows.layout.geometry, max(rows.layout.dim, 1)
        # Sorting makes the choice among equally near rows independent of the input order.
        self._x = x = x if x.shape[1] == 1 else x[_core.sorting_order(x, run)]
        self._levels = {j: np.unique(x[:, j]) for j in rows.layout.categories}
        self._separate = [j for j in self._levels if window.lengths[j] < _POOLED]
        points, self._columns = _embedded(x, self._geometry)
        self._origin, extents = points.min(axis=0), np.zeros(x.shape[1])
        np.maximum.at(extents, self._columns, points.max(axis=0) - self._origin)
        if window.span is not None:
            radii = extents * window.span ** (1 / self._dim) / 2
        else:
            radii = np.hypot.reduce(np.abs(window.lengths.reshape(len(extents), -1)), axis=1)
        widest = _WIDEST if self._dim > 1 else _WIDEST_ON_LINE
        lengths = np.minimum(radii * window.kernel.deviation(self._dim), widest * extents)
        # The lower bound keeps squared distances from overflowing. Constant columns are ignored.
        self._lengths = np.where(extents > 0, np.maximum(lengths, 1e-9 * extents), np.inf)
        if self._geometry is not None and len(pair := self._geometry.sphere):
            self._lengths[pair] = self._lengths[pair[0]]
        # The row nearest to a point this far away is the outermost row in that direction.
        self._far = 1000 * (1 + float(np.linalg.norm(extents / self._lengths)))
        self._points = self._placed(x)
        self._finder = _core.Finder(self._points, None, run)

    def _placed(self, x: Floats) -> Floats:
        """The scaled coordinates. Levels that are fitted separately are placed farther apart than
        any two rows of one level."""
        points = (_embedded(x, self._geometry)[0] - self._origin) / self._lengths[self._columns]
        parts = points.clip(-self._far, self._far), 10 * self._far * x[:, self._separate]
        return np.ascontiguousarray(np.column_stack([*parts, np.zeros(len(x))]))

    def _nearest(self, points: Floats, run: _core.Run) -> Integers:
        return self._finder.nearest(points, 1, run)[1][:, 0]

    def _along(self, at: Floats, rows: Floats, steps: Floats) -> Floats:
        """The points at these steps from each query, where step −1 is its entry of `rows`. The
        shape is (queries × steps, d)."""
        offsets, geometry = at - rows, self._geometry
        periods = {}
        if geometry is not None:
            offsets[:, geometry.categories] = 0
            periods = {j: geometry.sizes[j] for j in geometry.cycles}
            periods |= dict.fromkeys(geometry.sphere[1:], 360.0)
        for j, period in periods.items():
            offsets[:, j] = (offsets[:, j] + period / 2) % period - period / 2
        places = (at[:, None] + steps[:, :, None] * offsets[:, None]).reshape(-1, at.shape[1])
        for j, period in periods.items():
            places[:, j] %= period
        for j in () if geometry is None else geometry.sphere[:1]:
            places[:, j] = places[:, j].clip(-90, 90)
        return places

    @cached
    def _line(self) -> Floats:
        """The rows of one column in order, with one more at each end of a cycle."""
        line = np.sort(self._x[:, 0])
        if self._geometry is None:
            return line
        period = self._geometry.sizes[0]
        return np.concatenate([line[-1:] - period, line, line[:1] + period])

    def _middles(self, at: Floats) -> tuple[Floats, Floats]:
        """Move queries in one column to the middles of their gaps. Also returns `Gaps.factors`."""
        line, middles, factors = self._line, at.copy(), np.ones(len(at))
        inside = np.flatnonzero((line[0] < at[:, 0]) & (at[:, 0] < line[-1]))
        after = np.searchsorted(line, at[inside, 0])
        low, halves = line[after - 1], line[after] / 2 - line[after - 1] / 2
        middles[inside, 0] = low + halves
        factors[inside] = 1 - ((at - middles)[inside, 0] / halves) ** 2
        return middles, factors

    def gaps(self, at: Floats, run: _core.Run) -> Gaps:
        points = self._placed(at)
        nearest = self._nearest(points, run)
        distances = np.linalg.norm(points - self._points[nearest], axis=1)
        unsupported = distances >= self._far / 2
        for j, levels in self._levels.items():
            unsupported |= ~np.isin(at[:, j], levels)
        shares = np.clip(distances / (_NEAR * math.sqrt(self._dim)) - 1, 0, 1)
        away = np.flatnonzero((shares > 0) & ~unsupported)
        at, points, nearest, factors = at[away], points[away], nearest[away], np.ones(len(away))
        if at.shape[1] == 1 and len(away):
            at, factors = self._middles(at)
            nearest = self._nearest(points := self._placed(at), run)
        offsets = points - self._points[nearest]
        distances = np.linalg.norm(offsets, axis=1, keepdims=True)
        directions = offsets / distances
        # How many steps from the query the rows begin and end.
        first, last = (
            np.einsum("ij,ij->i", self._points[ends] - points, directions / distances)
            for ends in (self._nearest(points + s * self._far * directions, run) for s in (-1, 1))
        )
        beyond = np.maximum(-last, 0) / np.maximum(_FARTHEST * (last - first), 1e-9)
        unsupported[away] = beyond > 1
        steps = _STEPS.clip(np.minimum(first, -1)[:, None], np.maximum(last, 0)[:, None])
        places = self._along(at, self._x[nearest], steps)
        lengths = distances * self._lengths
        return Gaps(unsupported, away, shares[away], factors, beyond, lengths, steps, places)
