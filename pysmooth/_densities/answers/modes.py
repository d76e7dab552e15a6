"""The local maxima of a density, by Newton's method from all over its rows."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._core import Finder
from pysmooth._densities import sphere
from pysmooth._densities.blend import Blend
from pysmooth._densities.bounds import Box
from pysmooth._densities.mixture import transformed

# In bandwidths: the distance between starting points, the longest step, the distance within which
# climbers count as one, and the spacing of the differences that give the curvature.
_APART, _STRIDE, _MERGED, _NUDGE = 0.5, 0.5, 0.02, 1e-4
# A maximum is higher by this much, in its logarithm, than the places around it.
_STANDS_OUT = 1e-12
_CONVERGED = 1e-10
# A maximum is within √d bandwidths of a row. So a climber that needs more steps, or goes so many
# times as far, would only repeat another.
_MOST_STEPS, _FARTHEST = 60, 4
# A slope is steady if even its sharpest bend would need over this many bandwidths to level it, so
# that no maximum is likely within a step. At 0.75, about one in 20,000 is lost.
_STEADY = 1.0
# A scan along one column takes so many places around each starting point.
_SCANNED = 17
# With more locations than this, the end of one kernel hardly bends the density, and is not scanned.
_MOST_ENDS = 100_000
# Beyond two columns, a compact kernel's climbs also start halfway to so many neighbouring starts.
_PAIRED = 8
# That doubles or triples the work, and is left out with more starts than this.
_MOST_PAIRED = 10_000
# So many halvings narrow a step of the scan to `_CONVERGED`.
_BISECTIONS = 30
# So many entries of Hessians are held at once.
_ENTRIES = 1 << 22
# With bandwidths beyond this or below its inverse, a Hessian in the units of x could overflow.
_EXTREME = 1e100


class _Starts(NamedTuple):
    points: Floats
    # As in `_Climbers`.
    scales: Floats
    radii: Floats


class _Tops(NamedTuple):
    points: Floats
    # The logarithm of the density.
    heights: Floats


class _Climbers(NamedTuple):
    points: Floats
    # The logarithm of the density, and its derivatives.
    heights: Floats
    slopes: Floats
    hessians: Floats
    # In the narrowest bandwidth: that of the kernels nearby, and the longest step that is trusted.
    scales: Floats
    radii: Floats
    # How far each has come, in the bandwidths along its way.
    ways: Floats

    def some(self, chosen: Flags | Integers) -> "_Climbers":
        return _Climbers(*(field[chosen] for field in self))


class _Landscape:
    """The log-density, on axes along which the narrowest kernel is round and 1 wide."""

    def __init__(self, blend: Blend, run: _core.Run) -> None:
        self._blend, self._run, self._geometry = blend, run, blend.geometry
        matrix, self._origin = blend.parts[0].bandwidth, blend.parts[0].locations.x[0]
        if matrix.ndim == 1:
            # Steps must be short beside a cycle or the bounds, however wide the kernel is.
            spans = np.full(len(matrix), np.inf) if blend.box is None else np.ptp(blend.box, axis=0)
            if (geometry := blend.geometry) is not None:
                spans[geometry.cycles] = geometry.sizes[geometry.cycles]
                spans[geometry.sphere] = 2 * geometry.radius
            matrix = np.diag(np.minimum(matrix, spans / 4))
        self._matrix, self.dim = matrix, len(matrix)
        # For one column, the narrowest kernel's bandwidth on these axes.
        self.reach = float(blend.parts[0].lengths[0] / np.abs(matrix[0]).max())
        self._pair = np.arange(0) if blend.geometry is None else blend.geometry.sphere
        moderate = (np.abs(np.log(blend.parts[0].lengths)) < math.log(_EXTREME)).all()
        # Whether the sums give the Hessian. Otherwise it is taken from differences of gradients.
        self._summed = blend.kernel.gaussian and len(self._pair) == 0 and moderate

    def _shifted(self, points: Floats, steps: Floats) -> Floats:
        offsets = np.einsum("ij,kj->ik", steps, self._matrix)
        moved: Floats = points + offsets
        if self._geometry is not None and len(pair := self._pair):
            moved[:, pair] = sphere.moved(points[:, pair], offsets[:, pair], self._geometry.radius)
        return self._blend.wrapped(moved)

    def moved(self, points: Floats, steps: Floats) -> Floats:
        """Beyond a wall lies the density's mirror image, so a maximum on one is like any other."""
        moved, box = self._shifted(points, steps), self._blend.box
        return moved if box is None else box.fold(moved)

    def with_walls(self, points: Floats, box: Box, stretch: float) -> Floats:
        """With their feet on the walls nearby, where a kernel and its image make new maxima."""
        reach, feet = 2 * stretch * np.hypot.reduce(np.abs(self._matrix), axis=1), [points]
        walls = np.where(points - box.low < box.high - points, box.low, box.high)
        near = np.abs(points - walls) < reach
        for axes in [*np.eye(self.dim, dtype=bool)[box.walled_axes()], True]:
            feet.append(np.where(near & axes, walls, points)[(near & axes).any(axis=1)])
        return np.concatenate(feet)

    def with_midpoints(self, points: Floats, reach: float) -> Floats:
        """With the points halfway to their nearest others, if those are within reach. Across the
        end of a cycle, such a point is merely an idle start."""
        placed, count = self.placed(points), min(_PAIRED + 1, len(points))
        distances, nearest = Finder(placed, None, self._run).nearest(placed, count, self._run)
        own, rank = np.nonzero((distances > 0) & (distances < reach))
        return np.concatenate([points, points[own] / 2 + points[nearest[own, rank]] / 2])

    def heights(self, points: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self._blend.scaled(points, 0, self._run)[:, 0])

    def slopes(self, places: Floats) -> Floats:
        """For one column, those of the density itself."""
        return self._blend.scaled(places[:, None], 1, self._run)[:, 1]

    def _by_sums(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        dim, sums = self.dim, self._blend.scaled(points, 2, self._run)
        ratios = sums[:, 1:] / np.maximum(sums[:, :1], 1e-300)
        slopes = np.einsum("ij,jk->ik", ratios[:, :dim], self._matrix)
        hessians = transformed(ratios[:, dim:].reshape(-1, dim, dim), self._matrix)
        return sums[:, 0], slopes, hessians - slopes[:, :, None] * slopes[:, None]

    def _by_differences(self, points: Floats, scales: Floats) -> tuple[Floats, Floats, Floats]:
        dim, nudges = self.dim, _NUDGE * scales[:, None, None]
        centres = points.repeat(1 + dim, axis=0)
        points = self._shifted(centres, (nudges * np.eye(1 + dim, dim, -1)).reshape(-1, dim))
        sums = self._blend.scaled(points, 1, self._run)
        slopes = sums[:, 1:] / np.maximum(sums[:, :1], 1e-300)
        if len(pair := self._pair):
            slopes[:, pair] = sphere.carried(slopes[:, pair], points[:, pair], centres[:, pair])
        slopes = np.einsum("ij,jk->ik", slopes, self._matrix).reshape(-1, 1 + dim, dim)
        hessians = (slopes[:, 1:] - slopes[:, :1]) / nudges
        return sums[:: 1 + dim, 0], slopes[:, 0], (hessians + hessians.transpose(0, 2, 1)) / 2

    def derivatives(self, points: Floats, scales: Floats) -> tuple[Floats, Floats, Floats]:
        """The heights, their gradients and their Hessians."""
        found = self._by_sums(points) if self._summed else self._by_differences(points, scales)
        with np.errstate(divide="ignore"):
            return np.log(found[0]), found[1], found[2]

    def placed(self, points: Floats) -> Floats:
        """On straight axes, where a cycle is a circle and distances are Euclidean."""
        columns = np.einsum("ij,kj->ki", points - self._origin, np.linalg.inv(self._matrix))
        placed = [*columns]
        if (geometry := self._geometry) is not None:
            placed = [columns[j] for j in np.flatnonzero(geometry.roles == 0)]
            for j in geometry.cycles:
                radius = geometry.sizes[j] / self._matrix[j, j] / (2 * math.pi)
                placed += [radius * f(columns[j] / radius) for f in (np.cos, np.sin)]
            for j in self._pair[:1]:
                radius = geometry.radius / self._matrix[j, j]
                placed += [*radius * sphere.unit_vectors(points[:, self._pair]).T]
        return np.column_stack(placed)

    def spaced(self, points: Floats, distance: float) -> Integers:
        """The points that are over so far from every earlier one that is chosen."""
        if len(points) == 0:
            return np.arange(0)
        return Finder(self.placed(points), None, self._run).cover(distance, self._run)

    def distinct(self, points: Floats, ranks: Floats) -> Integers:
        """The first of those that count as one, in ascending order of `ranks`."""
        order = np.argsort(ranks, kind="stable")
        return order[self.spaced(points[order], _MERGED)]


def _starts(land: _Landscape, blend: Blend) -> _Starts:
    groups = []
    for part, stretch in zip(blend.parts, blend.stretches.tolist(), strict=True):
        points, apart = part.locations.x, _APART * stretch
        # A compact kernel's bandwidth is its whole reach, and its detail is finer.
        apart *= part.kernel.deviation(land.dim)
        points = points[land.spaced(points, apart)]
        if land.dim == 1 or (land.dim == 2 and not part.kernel.gaussian):
            # A maximum lies within a bandwidth of a row, but perhaps with none on its slopes.
            apart /= 4 if land.dim == 1 else 2
            count = math.ceil(stretch / apart)
            steps = np.stack(np.meshgrid(*[np.arange(-count, count + 1) * apart] * land.dim), -1)
            steps = steps[np.linalg.norm(steps, axis=-1) < stretch + apart / 2]
            if land.dim == 2:
                # Rows this close would only repeat each other's steps.
                points = points[land.spaced(points, stretch / 4)]
            around = land.moved(points.repeat(len(steps), axis=0), np.tile(steps, (len(points), 1)))
            points = around[land.spaced(around, 0.8 * apart)]
        elif not part.kernel.gaussian and len(points) <= _MOST_PAIRED:
            # Overlapping kernels can make a maximum between their rows, with neither on its slopes.
            points = land.with_midpoints(points, 2 * stretch)
            points = points[land.spaced(points, apart)]
        if blend.box is not None:
            points = land.with_walls(points, blend.box, stretch)
            points = points[land.spaced(points, apart / 2)]
        groups.append(_Starts(points, np.full(len(points), stretch), np.full(len(points), apart)))
    return _Starts(*map(np.concatenate, zip(*groups, strict=True)))


class _Relay:
    """Ends a climb up a steady slope beside a higher start, whose own climber covers the rest."""

    def __init__(self, land: _Landscape, starts: _Climbers, run: _core.Run) -> None:
        self._land, self._heights, self._run = land, starts.heights, run
        self._finder = Finder(land.placed(starts.points), None, run)

    def takes_over(self, points: Floats, heights: Floats) -> Flags:
        """Whether each point's nearest start is close by, and above the given height."""
        distances, nearest = self._finder.nearest(self._land.placed(points), 1, self._run)
        return (distances[:, 0] < _APART) & (self._heights[nearest[:, 0]] > heights)


def _climb(land: _Landscape, climbers: _Climbers, relay: _Relay | None) -> tuple[_Climbers, _Tops]:
    """One step. Those that go on, and the maxima that others have come to."""
    points, heights, slopes, hessians, scales, radii, ways = climbers
    bends, axes = np.linalg.eigh(hessians)
    scales = 1 / np.sqrt(np.maximum(-bends[:, 0], scales**-2))
    # Taking every bend as downward leads uphill from a saddle too.
    along = np.einsum("ijk,ij->ik", axes, slopes) / np.maximum(
        np.abs(bends), 1e-14 / scales[:, None] ** 2
    )
    wanted = np.linalg.norm(along, axis=1)
    lengths = np.minimum(wanted, radii)
    steps = np.einsum("ijk,ik->ij", axes, along) * (lengths / np.maximum(wanted, 1e-300))[:, None]
    tried = land.moved(points, steps)
    if relay is not None:
        relieved = np.linalg.norm(slopes, axis=1) > _STEADY * scales * np.abs(bends).max(axis=1)
        relieved[relieved] = relay.takes_over(tried[relieved], heights[relieved])
        points, heights, slopes, hessians, _, radii, ways = climbers.some(kept := ~relieved)
        scales, axes, lengths, tried = scales[kept], axes[kept], lengths[kept], tried[kept]
    reached, new_slopes, new_hessians = land.derivatives(tried, scales)
    # So close to the top, rounding hides the gain of a step that the gradient still shows.
    better = reached > heights - _STANDS_OUT * (lengths < _NUDGE * scales)
    stalled = (reached <= heights) & (lengths < _NUDGE * scales)
    climbers = _Climbers(
        np.where(better[:, None], tried, points),
        np.where(better, reached, heights),
        np.where(better[:, None], new_slopes, slopes),
        np.where(better[:, None, None], new_hessians, hessians),
        scales,
        np.where(better, np.minimum(2 * radii, _STRIDE * scales), lengths / 4),
        ways + better * lengths / scales,
    )
    done = stalled | (lengths < _CONVERGED * scales)
    going = ~done & (climbers.ways < _FARTHEST * math.sqrt(land.dim))
    units = scales[done, None, None] * axes[done].transpose(0, 2, 1)
    return climbers.some(going), _peaks(land, climbers.points[done], units)


def _peaks(land: _Landscape, points: Floats, units: Floats) -> _Tops:
    """Those that are higher than the places around them, along each one's (d, d) unit steps. A flat
    top shows that only from afar, and a shallow one on a slope only from nearby."""
    dim, peaks, heights = land.dim, np.zeros(len(points), bool), land.heights(points)
    steps = np.concatenate([units, -units], axis=1).reshape(-1, dim)
    for distance in _MERGED, _NUDGE:
        around = land.heights(land.moved(points.repeat(2 * dim, axis=0), distance * steps))
        peaks |= around.reshape(-1, 2 * dim).max(axis=1) < heights - _STANDS_OUT
    return _Tops(points[peaks], heights[peaks])


def _turning_points(land: _Landscape, blend: Blend, starts: _Starts) -> _Tops:
    """For one column, the maxima at which a scan sees the slope turn downwards. A climber can step
    over a shallow one, which most often lies beside the end of a row's kernel."""
    steps = starts.radii[:, None] * np.linspace(-1, 1, _SCANNED)
    scan = [land.moved(starts.points.repeat(_SCANNED, axis=0), steps.reshape(-1, 1))]
    for part, stretch in zip(blend.parts, blend.stretches.tolist(), strict=True):
        rows = part.locations.x
        if not blend.kernel.gaussian and len(rows) <= _MOST_ENDS:
            reach = stretch * land.reach
            for end in reach * np.array([-1 - _NUDGE, -1 + _NUDGE, 1 - _NUDGE, 1 + _NUDGE]):
                scan.append(land.moved(rows, np.full(rows.shape, end)))
    points = np.unique(np.concatenate(scan))
    slopes = land.slopes(points)
    turns = np.flatnonzero((slopes[:-1] > 0) & (slopes[1:] < 0))
    low, high = points[turns], points[turns + 1]
    for _ in range(_BISECTIONS * bool(len(turns))):
        rising = land.slopes(middle := low / 2 + high / 2) > 0
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    return _peaks(land, low[:, None], np.ones((len(low), 1, 1)))


def _climb_from(land: _Landscape, blend: Blend, starts: _Starts, run: _core.Run) -> Iterator[_Tops]:
    batch = _ENTRIES // land.dim**2 + 1
    for first in range(0, len(starts.points), batch):
        points, scales, radii = (field[first : first + batch] for field in starts)
        derivatives = land.derivatives(points, scales)
        climbers = _Climbers(points, *derivatives, scales, radii, np.zeros(len(points)))
        climbers = climbers.some(climbers.heights > -np.inf)
        # Under a compact kernel, the bends change abruptly and say little about the slope ahead.
        relayed = blend.kernel.gaussian and len(climbers.points) > 0
        relay = _Relay(land, climbers, run) if relayed else None
        for _ in range(_MOST_STEPS):
            if len(climbers.points) == 0:
                break
            climbers, tops = _climb(land, climbers, relay)
            climbers = climbers.some(land.distinct(climbers.points, climbers.ways))
            yield tops


def find_modes(blend: Blend, run: _core.Run) -> Floats:
    """(k, d), highest first."""
    land = _Landscape(blend, run)
    starts = _starts(land, blend)
    none = _Tops(np.empty((0, land.dim)), np.empty(0))
    scanned = _turning_points(land, blend, starts) if land.dim == 1 else none
    found = [scanned, *_climb_from(land, blend, starts, run)]
    points, heights = map(np.concatenate, zip(*found, strict=True))
    return np.asarray(points[land.distinct(points, -heights)])
