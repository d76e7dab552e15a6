"""A kernel density on checked arrays: a mixture with one component at each location."""

import math
from collections.abc import Iterator

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import draw_normals
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Locations, Sample
from pysmooth._data.geometry import Geometry
from pysmooth._densities import sphere
from pysmooth._densities.bounds import Box, Images
from pysmooth._densities.levels import Levels
from pysmooth._windows.kernels import KERNELS, Kernel
from pysmooth._windows.space import make_space, whitening
from pysmooth._windows.sums import Windows, log_totals

# A Gaussian's weight this many bandwidths away is below rounding.
GAUSSIAN_REACH = 9.0
# A Gaussian wider than this many times the distance between its walls folds to a density that is
# flat to within 1e-19.
_FLAT = 3.0
# Queries are mirrored this many at a time, so that their images stay in the cache.
_MIRRORED_AT_ONCE = 1 << 16
# With walls on more axes than this, it is cheaper to sum every pair axis by axis than to make all
# the mirror images.
_MOST_MIRRORED_AXES = 5
# Subtracting more than this share of a sum would leave too few of its digits.
_MOST_SUBTRACTED = 0.75
# The kernels whose gradient is the offset times a multiple of another kernel. Each maps to that
# multiple and the other kernel.
SLOPES = {
    "gaussian": (1, "gaussian"),
    "epanechnikov": (2, "uniform"),
    "biweight": (4, "epanechnikov"),
    "triweight": (6, "biweight"),
}
_SLOPES = {KERNELS[name]: (factor, KERNELS[other]) for name, (factor, other) in SLOPES.items()}


def _straightened(bandwidth: Floats, geometry: Geometry) -> Floats:
    """The lengths of the measured columns, with arcs on the sphere converted to chords."""
    lengths = bandwidth.copy()
    for j in geometry.sphere:
        lengths[j] = sphere.chord(lengths[j], geometry.radius)
    return lengths[geometry.measured]


def log_volume(kernel: Kernel, bandwidth: Floats, geometry: Geometry | None = None) -> float:
    """log ∫ K(‖B⁻¹v‖) dv, by which a mean of kernel weights is divided to make a density."""
    if geometry is not None:
        lengths, share = _straightened(bandwidth, geometry), 1.0
        if kernel.gaussian and len(pair := geometry.sphere):
            share = sphere.gaussian_share(bandwidth[pair[0]], geometry.radius)
        return log_volume(kernel, lengths) + math.log(share) if len(lengths) else 0.0
    size = np.log(bandwidth).sum() if bandwidth.ndim == 1 else np.linalg.slogdet(bandwidth)[1]
    return kernel.log_integral(len(bandwidth)) + float(size)


def count_derivatives(dim: int, order: int) -> int:
    """The value, then the gradient, then the whole Hessian."""
    return sum(dim**k for k in range(order + 1))


def transformed(hessians: Floats, matrix: Floats) -> Floats:
    """MᵀHM for each: the Hessians along the columns of the matrix."""
    return np.asarray(np.einsum("ja,ijb->iab", matrix, np.einsum("ijk,kb->ijb", hessians, matrix)))


class Mixture:
    """Queries are complete (m, d) points, or None for the rows of `x`."""

    def __init__(
        self,
        x: Floats,
        weights: Floats | None,
        kernel: Kernel,
        bandwidth: Floats,
        box: Box | None,
        run: _core.Run,
        geometry: Geometry | None = None,
        levels: Levels | None = None,
    ) -> None:
        """`levels` come with categories."""
        self.geometry, self._levels = geometry, levels
        if box is not None and kernel.gaussian and bandwidth.ndim == 1:
            bandwidth = np.minimum(bandwidth, _FLAT * (box.high - box.low))
        if (widest := np.abs(bandwidth).max()) > 1e300:
            raise ValueError(f"bandwidth must be at most 1e300 for a density; got {widest}")
        self.kernel, self.bandwidth, self.box = kernel, bandwidth, box
        self.locations = Locations(x, run)
        self.weights = self.locations.pool(weights)[0]
        self._space = make_space(self.locations.x, bandwidth, kernel, geometry)
        spread = self.weights
        if levels is not None:
            spread = levels.normalised(self.locations.x, spread, bandwidth)
        self._spread, self._sample = spread, Sample(self._space, spread, None)
        self._log_weight = math.log(len(x) if weights is None else weights.sum())
        self._log_divisor = self._log_weight + log_volume(kernel, bandwidth, geometry)

    @property
    def lengths(self) -> Floats:
        """How far one bandwidth reaches along each column."""
        matrix = self.bandwidth
        return matrix if matrix.ndim == 1 else np.hypot.reduce(matrix, axis=1)

    def _log_sums(self, at: Floats | None, run: _core.Run) -> Floats:
        windows = Windows.of_bandwidth(self.kernel, self._space, at)
        return log_totals(self._sample, windows, run)[:, 0]

    def _images(self, box: Box, at: Floats, log_sums: Floats) -> Iterator[Images]:
        """The mirror images whose contribution is not negligible beside the queries' own sums."""
        diagonal, lengths = self.bandwidth.ndim == 1, self.lengths
        reach = np.full((len(at), 1 + len(lengths)), 1 + 1e-9)
        if self.kernel.gaussian:
            # Beyond this reach, all the weight together is negligible beside the query's own sum.
            # That sum can exceed the total weight on a cycle, and can be 0 at a level without rows.
            excess = np.where(log_sums > -np.inf, np.maximum(self._log_weight - log_sums, 0), 0)
            reach[:] = np.sqrt(2 * excess + GAUSSIAN_REACH**2)[:, None]
            if diagonal:
                # The query itself is within one width of every point.
                with np.errstate(over="ignore"):
                    widths = (box.high - box.low) / lengths
                np.minimum(reach[:, 1:], widths + GAUSSIAN_REACH, out=reach[:, 1:])
        return box.images(at, reach, lengths, radial=diagonal)

    def _log_sums_by_axis(self, box: Box, at: Floats, own_logs: Floats | None = None) -> Floats:
        """Sum over all images axis by axis, which works because a Gaussian is a product over the
        axes.

        If `own_logs` is given, the queries must be the locations. Each location's own kernel is
        then written there, and left out of its sum.
        """
        from scipy.special import logsumexp

        x, result = self.locations.x, np.empty(len(at))
        block = _MIRRORED_AT_ONCE // len(x) + 1
        for start in range(0, len(at), block):
            queries = at[start : start + block]
            logs = np.zeros((len(queries), len(x)))
            for axis, length in enumerate(self.bandwidth):
                values, factor = queries[:, axis, None], np.ones(logs.shape)
                own = np.square((x[:, axis] - values) / length) / 2
                for image in box.images_along(axis, values, GAUSSIAN_REACH * length):
                    with np.errstate(over="ignore"):
                        excess = np.square((x[:, axis] - image) / length) / 2 - own
                    # The limit keeps slow subnormal numbers out.
                    factor += np.exp(-np.clip(excess, 0, 100))
                logs += np.log(factor) - own
            if own_logs is not None:
                own_logs[start : start + block] = logs[:, start:].diagonal()
                np.fill_diagonal(logs[:, start:], -np.inf)
            result[start : start + block] = logsumexp(logs, axis=1, b=self.weights)
        return result

    def _sums_by_axis(self, box: Box) -> bool:
        separable = self.kernel.gaussian and self.bandwidth.ndim == 1 and self.geometry is None
        return separable and len(box.walled_axes()) > _MOST_MIRRORED_AXES

    def _bounded_log_sums(self, box: Box, at: Floats | None, run: _core.Run) -> Floats:
        # The sums without images also refuse queries whose squared distances would overflow.
        points, result = self.locations.x if at is None else at, self._log_sums(at, run)
        if self._sums_by_axis(box):
            return self._log_sums_by_axis(box, points)
        for start in range(0, len(points), _MIRRORED_AT_ONCE):
            part = slice(start, start + _MIRRORED_AT_ONCE)
            for owners, images, _ in self._images(box, points[part], result[part]):
                np.logaddexp.at(result[part], owners, self._log_sums(images, run))
        return result

    def _log_kernel(self, offsets: Floats, run: _core.Run) -> Floats:
        """The weight of one row at these offsets from it, with its copies on any cycle."""
        space = make_space(
            np.zeros((1, offsets.shape[1])), self.bandwidth, self.kernel, self.geometry
        )
        windows = Windows.of_bandwidth(self.kernel, space, offsets)
        return log_totals(Sample(space, None, None), windows, run)[:, 0]

    def _log_sums_apart(self, run: _core.Run) -> tuple[Floats, Floats]:
        """At each location, the logs of the sum over the other locations and of its own kernel's
        weight."""
        x, box = self.locations.x, self.box
        own = self._log_kernel(np.zeros((1, x.shape[1])), run).repeat(len(x))
        if box is not None and self._sums_by_axis(box):
            return self._log_sums_by_axis(box, x, own), own
        windows = Windows.of_bandwidth(self.kernel, self._space, None)
        others = log_totals(self._sample, windows._replace(leave_out=np.ones(len(x), bool)), run)
        others = others[:, 0]
        if box is None:
            return others, own
        # The images' sums cannot leave a location out, so its part in them is subtracted.
        mirrored = np.full(len(x), -np.inf)
        for owners, images, _ in self._images(box, x, others.copy()):
            np.logaddexp.at(others, owners, self._log_sums(images, run))
            np.logaddexp.at(mirrored, owners, self._log_kernel(images - x[owners], run))
        weights = np.ones(len(x)) if self.weights is None else self.weights
        with np.errstate(all="ignore"):
            shares = np.exp(mirrored - others) * (1 if self._spread is None else self._spread)
            others += np.log1p(-np.nan_to_num(shares))
        # Where that would cancel most of the digits, the sum is taken anew.
        for place in np.flatnonzero(shares > _MOST_SUBTRACTED):
            others[place] = -np.inf
            if len(x) > 1:
                rest, kept = np.delete(x, place, axis=0), np.delete(weights, place)
                options = self.kernel, self.bandwidth, box, run, self.geometry, self._levels
                mixture = Mixture(rest, kept, *options)
                others[place] = mixture._bounded_log_sums(box, x[[place]], run)[0]
        return others, np.logaddexp(own, mirrored)

    def logpdf_without(self, removed: Floats, run: _core.Run) -> Floats:
        """At each row, `logpdf` with `removed` taken from that row's weight, and without
        renormalising."""
        others, own = map(self.locations.by_row, self._log_sums_apart(run))
        left = (1 if self.weights is None else self.locations.by_row(self.weights)) - removed
        if self._levels is not None:
            rows = self.locations.by_row(self.locations.x)
            left = self._levels.normalised(rows, left, self.bandwidth)
        with np.errstate(divide="ignore"):
            result: Floats = np.logaddexp(others, own + np.log(np.maximum(left, 0)))
        return result - self._log_divisor

    def _hessians(self, moments: Floats) -> Floats:
        """A Gaussian sum's, (m, d, d), from its moments up to degree 2."""
        space, dim = self._space, len(self.bandwidth)
        rows, columns = np.triu_indices(dim)
        hessians = np.empty((len(moments), dim, dim))
        hessians[:, rows, columns] = moments[:, 1 + dim :] / space.squared_radius
        hessians[:, columns, rows] = hessians[:, rows, columns]
        hessians -= moments[:, :1, None] * np.eye(dim)
        # This takes offsets along the columns to bandwidths along the axes.
        to_axes = np.diag(space.scale / math.sqrt(space.squared_radius))
        if self.bandwidth.ndim == 2:
            to_axes = to_axes @ whitening(self.bandwidth)
        return transformed(hessians, to_axes)

    def _plain_sums(self, at: Floats, least: float, order: int, run: _core.Run) -> Floats:
        space, windows = self._space, Windows.of_bandwidth(self.kernel, self._space, at)
        if order == 0:
            return self._sample.moments(windows, run, least=least)[:, 0]
        (factor, other), dim = _SLOPES[self.kernel], at.shape[1]
        of_slopes = windows._replace(kernel=other)
        moments = self._sample.moments(of_slopes, run, degree=order, least=least)[:, 0]
        result = np.zeros((len(at), count_derivatives(dim, order)))
        totals = moments if other.gaussian else self._sample.moments(windows, run)[:, 0]
        result[:, 0], slopes = totals[:, 0], result[:, 1 : 1 + dim]
        factors = space.scale * (factor / space.squared_radius)
        along_axes = moments[:, 1 : 1 + len(factors)] * factors
        if self.geometry is not None:
            slopes[:, self.geometry.measured] = along_axes[:, self.geometry.axes]
        elif self.bandwidth.ndim == 2:
            slopes[:] = np.einsum("ij,jk->ik", along_axes, whitening(self.bandwidth))
        else:
            slopes[:] = along_axes
        if order == 2:
            result[:, 1 + dim :] = self._hessians(moments).reshape(len(at), dim * dim)
        return result

    def scaled(
        self, at: Floats, log_factor: float, least: float, order: int, run: _core.Run
    ) -> Floats:
        """The density and its derivatives up to `order` side by side, times exp(`log_factor`).
        Errors are relative to `least` where the result is smaller. The queries are within the
        bounds. Order 2 needs the Gaussian, on lines and cycles.
        """
        factor, box = math.exp(log_factor - self._log_divisor), self.box
        walled = 0 if box is None else len(box.walled_axes())
        # The allowed error is divided among a query's nearest images.
        least = least and min(least / max(factor, 1e-300), 1e300) / 3**walled
        result = self._plain_sums(at, least, order, run)
        for start in range(0, len(at) if walled else 0, _MIRRORED_AT_ONCE):
            assert box is not None
            part = slice(start, start + _MIRRORED_AT_ONCE)
            with np.errstate(divide="ignore"):
                log_sums = np.log(np.maximum(result[part, 0], least))
            for owners, images, flipped in self._images(box, at[part], log_sums):
                sums = self._plain_sums(images, least, order, run)
                # Each derivative along a mirrored column changes the sign.
                if order >= 1:
                    signs, dim = 1 - 2 * flipped, at.shape[1]
                    sums[:, 1 : 1 + dim] *= signs
                if order == 2:
                    sums[:, 1 + dim :] *= signs.repeat(dim, axis=1) * np.tile(signs, dim)
                for column, values in zip(result[part].T, sums.T, strict=True):
                    column += np.bincount(owners, values, len(column))
        result *= factor
        return result

    def shares_within(self, at: Floats, stretch: float, run: _core.Run) -> Floats:
        """The rows' mean kernel weight in windows `stretch` times as wide, without mirror
        images."""
        windows = Windows.of_bandwidth(self.kernel, self._space, at)
        windows = windows._replace(squared_radius=windows.squared_radius * stretch**2)
        return self._sample.moments(windows, run)[:, 0, 0] / math.exp(self._log_weight)

    def logpdf(self, at: Floats | None, run: _core.Run) -> Floats:
        box = self.box
        if box is not None and at is not None and not (inside := box.holds(at)).all():
            result = np.full(len(at), -np.inf)
            result[inside] = self.logpdf(at[inside], run)
            return result
        result = self._log_sums(at, run) if box is None else self._bounded_log_sums(box, at, run)
        result -= self._log_divisor
        if self._levels and at is not None:
            result[self._levels.unseen(at)] = -np.inf
        return self.locations.by_row(result) if at is None else result

    def pdf(self, at: Floats | None, run: _core.Run) -> Floats:
        # With a tiny divisor, a sum may underflow where the density does not.
        if self.box is not None or not -20 < self._log_divisor < 700:
            with np.errstate(over="ignore"):
                return np.exp(self.logpdf(at, run))
        windows = Windows.of_bandwidth(self.kernel, self._space, at)
        result = self._sample.moments(windows, run)[:, 0, 0]
        result *= math.exp(-self._log_divisor)
        if self._levels and at is not None:
            result[self._levels.unseen(at)] = 0
        return self.locations.by_row(result) if at is None else result

    @property
    def step_dim(self) -> int:
        return len(self.bandwidth) if self.geometry is None else len(self.geometry.measured)

    def _random_steps(self, count: int, rng: "np.random.Generator") -> Floats:
        """Draws from the kernel, in bandwidths."""
        steps, kernel = draw_normals(rng, (count, dim := self.step_dim)), self.kernel
        if not kernel.gaussian and dim:
            # The radius has density ∝ r^(d − 1)·K(r), so r^power has a beta distribution.
            radii = rng.beta(dim / kernel.power, kernel.exponent + 1, count)
            steps *= (radii ** (1 / kernel.power) / np.linalg.norm(steps, axis=1))[:, None]
        return steps

    def _move(
        self, centres: Floats, units: Floats, geometry: Geometry, rng: "np.random.Generator"
    ) -> None:
        steps, lengths = np.zeros(centres.shape), _straightened(self.bandwidth, geometry)
        steps[:, geometry.measured] = units * lengths
        if len(pair := geometry.sphere):
            flat, arc = steps[:, pair], self.bandwidth[pair[0]]
            if self.kernel.gaussian:
                # Truncate the Gaussian to the chords that the sphere has, by matching quantiles.
                squares = np.square(flat / sphere.chord(arc, geometry.radius)).sum(axis=1)
                share = sphere.gaussian_share(arc, geometry.radius)
                flat *= np.sqrt(-2 * np.log1p(share * np.expm1(-squares / 2)) / squares)[:, None]
            steps[:, pair], centres[:, pair] = (
                0,
                sphere.moved(centres[:, pair], flat, geometry.radius),
            )
        centres += steps
        if self._levels:
            self._levels.redraw(centres, self.bandwidth, rng)

    def sample(self, count: int, rng: "np.random.Generator") -> Floats:
        shares = None if self.weights is None else self.weights / self.weights.sum()
        chosen = rng.choice(len(self.locations), count, p=shares)
        return self.scattered(chosen, self._random_steps(count, rng), rng)

    def scattered(self, chosen: Integers, steps: Floats, rng: "np.random.Generator") -> Floats:
        """Move the chosen locations by these steps, which are in bandwidths, and redraw their
        levels. Cycles are not yet wrapped."""
        centres = self.locations.x.take(chosen, axis=0)
        if self.geometry is not None:
            self._move(centres, steps, self.geometry, rng)
        elif self.bandwidth.ndim == 1:
            centres += steps * self.bandwidth
        else:
            centres += np.einsum("ij,kj->ik", steps, self.bandwidth)
        return centres if self.box is None else self.box.fold(centres)
