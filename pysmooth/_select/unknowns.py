"""The numbers that a search may move, their ranges, and how they scale with the rows."""

import math

import numpy as np

from pysmooth._base.types import Flags, Floats
from pysmooth._core import MOST_IMAGES
from pysmooth._data.geometry import Geometry, Role
from pysmooth._data.layout import Layout
from pysmooth._data.lengths import show_bandwidth, showable_bandwidth
from pysmooth._select.held_out import HeldOut
from pysmooth._select.objective import Objective
from pysmooth._select.search import Curve
from pysmooth._windows.kernels import Kernel
from pysmooth._windows.sums import count_terms
from pysmooth._windows.window import Window

# The starting value of the search for a λ.
_FIRST_LAMBDA = 0.25
# The starting value of the search for a span.
_FIRST_SPAN = 0.3
# The search for a λ ends where the rows of all other levels together weigh this share of one row.
# It stops short of 0 so that an unseen level still has an estimate.
_LEAST_POOL = 0.01
# The most λ that can be searched. Each has its own search, so the cost is quadratic in their
# number.
_MOST_LAMBDAS = 200


def _widest_in_periods(kernel: Kernel, cycles: int) -> float:
    """The widest bandwidth to search on a cycle, in periods.

    A standard deviation of half a period leaves under 1% of any wave. With six cycles or more, so
    wide a Gaussian would have too many images, since each cycle needs 20 bandwidths plus four
    periods.
    """
    if not (kernel.gaussian and cycles):
        return 0.5 / kernel.deviation(1)
    return float(np.clip((MOST_IMAGES ** (1 / cycles) - 4) / 20, 0.02, 0.5))


class Unknowns:
    """The entries of a bandwidth that are searched. The sphere's two columns share one.

    `low`, `start` and `high` give their ranges, `lambdas` tells which belong to categories, and
    `columns` how many columns each stands for.
    """

    def __init__(
        self,
        ranges: Floats,
        geometry: Geometry | None,
        kernel: Kernel,
        rows: float,
        given: Floats,
    ) -> None:
        """`ranges` is (3, d): each column's low, start and high, as if it were a plain column.
        `given` is the bandwidth, with NaN for the entries to search."""
        bounds = np.array(ranges)
        width = bounds.shape[1]
        self._given = given
        self._sources, lambdas = np.arange(width), np.zeros(width, dtype=bool)
        if geometry is not None:
            lambdas = geometry.roles >= Role.CATEGORY
            varying = bounds[0] < bounds[2]
            bounds[:, lambdas & varying] = np.c_[[_LEAST_POOL / rows, _FIRST_LAMBDA, 1.0]]
            widest = _widest_in_periods(kernel, len(geometry.cycles))
            for j in geometry.cycles:
                bounds[2, j] = geometry.sizes[j] * (widest if varying[j] else 1)
                bounds[0, j] = min(bounds[0, j], bounds[2, j] / 4) if varying[j] else bounds[2, j]
            if len(pair := geometry.sphere):
                lengths = bounds[:, pair[varying[pair]] if varying[pair].any() else pair]
                lengths *= geometry.radius * math.pi / 180
                # Degrees of longitude overstate distances, especially across the date line.
                shared = lengths[0].min(), lengths[1].min(), lengths[2].max()
                bounds[:, pair] = np.minimum(shared, math.pi * geometry.radius)[:, None]
                self._sources[pair[1]] = pair[0]
        self._free = np.isnan(self._given) & (self._sources == np.arange(width))
        self.low, self.start, self.high = bounds[:, self._free]
        self.lambdas: Flags = lambdas[self._free]
        self.columns = np.bincount(self._sources, minlength=width)[self._free]
        if (count := self.lambdas.sum()) > _MOST_LAMBDAS:
            raise ValueError(
                f"x has {count:,} categories whose bandwidth is to be searched, and the limit is "
                f"{_MOST_LAMBDAS}; give those bandwidths, or use additive_model"
            )

    def bandwidth(self, unknowns: Floats) -> Floats:
        """The full bandwidth for one vector of unknowns, or for each row of a matrix of them."""
        full = self._given + np.zeros((*unknowns.shape[:-1], 1))
        full[..., self._free] = unknowns
        return full.take(self._sources, axis=-1)

    def of_bandwidth(self, bandwidth: Floats) -> Floats:
        return np.asarray(bandwidth[self._free])


class WindowUnknowns:
    """The unknowns of a window: some entries of its lengths, followed by its span if that is
    open."""

    def __init__(self, window: Window, data: HeldOut, axes: int, objective: Objective) -> None:
        self._window, self._axes, self._geometry = window, axes, data.geometry
        self._order = objective.bias_order(window.degree)
        self._by_span = math.isnan(window.span or 0)
        bounds, self.lambdas, self._columns = np.empty((3, 0)), np.empty(0, bool), np.empty(0)
        self._lengths: Unknowns | None = None
        if np.isnan(window.lengths).any():
            ranges, rows = data.length_range(), len(data.x) / data.share
            ranges[1] /= window.kernel.deviation(axes)
            self._lengths = found = Unknowns(
                ranges, data.geometry, window.kernel, rows, window.lengths
            )
            bounds = np.array([found.low, found.start, found.high])
            self.lambdas, self._columns = found.lambdas, found.columns
        # If only the degree is open, the given size is the one candidate.
        self._given = self._lengths is None and not self._by_span
        if self._by_span or self._given:
            # The narrowest span holds two rows more than the polynomial has terms.
            least = min((count_terms(axes, window.degree) + 2) / len(data.x), 1.0)
            given = [window.span or abs(window.lengths.flat[0])] * 3
            ends = given if self._given else [least, max(least, _FIRST_SPAN), 1]
            bounds = np.column_stack([bounds, ends])
            self.lambdas = np.append(self.lambdas, False)
            self._columns = np.append(self._columns, axes)
        self.low, self.start, self.high = bounds
        self._free = self.low < self.high
        # Whether the search has one dimension, because a single size sets every free unknown.
        self.on_line = objective.isotropic or np.count_nonzero(self._free) <= 1
        # Whether that size is the span, or else the length of every column.
        if window.span is not None:
            self.uniform = self._lengths is None
        elif self._given:
            self.uniform = False
        else:
            plain = data.geometry is None or (len(window.lengths) == 1 and not self.lambdas.any())
            self.uniform = objective.isotropic or (plain and len(self.low) == len(window.lengths))

    def size_range(self) -> tuple[float, float]:
        """The ends of the search, if it is `on_line`."""
        free = self._free if self._free.any() else slice(1)
        low, high, geometry = self.low[free].min(), self.high[free].max(), self._geometry
        if geometry is not None and self.uniform and self._window.span is None:
            # A length that serves every column must still fit the sphere and the cycles.
            high = min(
                high, math.pi * geometry.radius or high, *4 * geometry.sizes[geometry.cycles]
            )
        return float(min(low, high)), float(high)

    def of_size(self, size: float | Floats) -> Floats:
        """The unknowns for one size, or a row of them for each of several sizes."""
        return np.where(self._free | self.uniform, np.asarray(size)[..., None], self.low)

    def of_lengths(self, lengths: Floats) -> Floats:
        assert self._lengths is not None
        return self._lengths.of_bandwidth(lengths)

    def window(self, values: Floats) -> Window:
        window = self._window
        span = float(values[-1]) if self._by_span else window.span
        if self._lengths is None:
            return window.sized(window.lengths, span)
        return window.sized(self._lengths.bandwidth(values[: len(self._lengths.low)]), span)

    def scaled(self, values: Floats, best: Floats, share: float) -> Floats:
        """Scale values that suit this `share` of the rows so that they suit all the rows.

        The best length for a smooth function falls as n^(−1/(d + 2b)), where the bias is
        proportional to the length's b-th power. A column that `best` smooths out is not scaled, and
        does not count in d.
        """
        if share == 1 or self._given:
            return values
        active = best < self.high / 2
        if self._window.span is None:
            rate = share ** (1 / (self._columns[active & ~self.lambdas].sum() + 2 * self._order))
            # The bias from other levels is proportional to λ, so λ scales like a squared length.
            factors = np.where(self.lambdas, rate**2, rate)
            least = np.minimum(self.low, values)
            return np.maximum(values * np.where(active, factors, 1), least)
        narrower = self._by_span and best[-1] < 1
        rate = share ** (self._axes / (self._axes + 2 * self._order)) if narrower else 1
        # With more rows, a window holds more of the query's own level, so λ falls in proportion.
        return np.asarray(values * np.where(self.lambdas, np.where(active, share / rate, 1), rate))

    def chosen(self, values: Floats, layout: Layout) -> Window:
        """The final window. Lengths of time are rounded, so that the displayed bandwidth reproduces
        the fit."""
        window = self.window(values)
        if window.span is None and layout.timed:
            return window.sized(showable_bandwidth(window.lengths, layout))
        return window

    def sizes(self, curve: Curve) -> Curve:
        """Convert the curve's candidates from unknowns to spans, (k,), or bandwidths, (k, d)."""
        if self._window.span is not None or self._lengths is None:
            ends = self._by_span or self._given
            return Curve(curve.candidates[:, -1] if ends else curve.candidates, curve.scores)
        return Curve(self._lengths.bandwidth(curve.candidates), curve.scores)


def shown(curve: Curve, layout: Layout) -> Curve:
    """Convert the result of `WindowUnknowns.sizes` to the form of the fit's `span` or
    `bandwidth`."""
    if (candidates := curve.candidates).ndim == 1:
        return curve
    if layout.timed:
        lengths = [show_bandwidth(showable_bandwidth(c, layout), layout) for c in candidates]
        return Curve(np.array(lengths), curve.scores)
    return Curve(candidates[:, 0] if layout.width == 1 else candidates, curve.scores)
