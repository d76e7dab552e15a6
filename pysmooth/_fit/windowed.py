"""What the fits of kernel regressions share: a window, and the polynomial's derivatives in it."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.runtime import make_run
from pysmooth._base.types import Data, Floats, Integers, KernelName, NoiseKind
from pysmooth._data.layout import Layout
from pysmooth._data.rows import Rows
from pysmooth._fit.base import Evaluate
from pysmooth._fit.interval import Interval
from pysmooth._fit.regression import RegressionFit
from pysmooth._fit.support import Support
from pysmooth._noise.noise import Noise
from pysmooth._noise.ties import distinct_locations
from pysmooth._windows.sums import count_terms
from pysmooth._windows.window import MOST_TERMS, Window

if TYPE_CHECKING:
    from pysmooth._tables.source import Source


def along_columns(derivatives: Floats, order: int, layout: Layout) -> Floats:
    """Convert derivatives along the core's axes to derivatives along the columns of x, in the
    user's units.

    The input is (m, r) followed by `order` axes. Derivatives along a category are NaN. If x was
    flat, the last `order` axes are dropped.
    """
    if (geometry := layout.geometry) is not None:
        axes = np.full(layout.width, -1)
        axes[geometry.measured] = geometry.axes
        for place in range(2, 2 + order):
            blank = np.full_like(derivatives.take([0], axis=place), np.nan)
            derivatives = np.concatenate([derivatives, blank], axis=place).take(axes, axis=place)
    if layout.unit != 1:
        derivatives = derivatives * layout.unit**order
    for _ in range(order * layout.flat):
        derivatives = derivatives[:, :, 0]
    return derivatives


def widened(fields: Floats, factors: Floats, freedom: Floats, tail: float) -> Floats:
    """Widen limits, (m, r, ..., 4), for variances that are larger by `factors`, (r,). The factors
    are estimates with `freedom` degrees of freedom, which widens the limits further."""
    from pysmooth._fit.critical_values import critical_values

    doubt = critical_values(tail, freedom, 0) / critical_values(tail, np.array([np.inf]), 0)
    stretches = np.sqrt(factors)[:, None] * np.column_stack([doubt * 0, doubt**0, doubt, doubt])
    center = fields[..., :1] * [1, 0, 1, 1]
    return np.asarray(
        center + (fields - center) * stretches.reshape(-1, *[1] * (fields.ndim - 3), 4)
    )


class WindowedFit(RegressionFit):
    _window: Window
    # Made by the first call of `interval` with queries.
    _support: Support | None = None

    def _curve(self, at: Floats, run: _core.Run, order: int = 0) -> Floats:
        """The estimates, or their derivatives of this order, in the shape of one field of
        `_limits`."""
        return self._predict(at, run)

    def _away_from_rows(
        self, limits: Floats, at: Floats | None, tail: float, run: _core.Run, order: int = 0
    ) -> Floats:
        """Widen the result of `_limits`, or make it NaN, where a query has no row nearby."""
        if at is None or len(at) == 0:
            return limits
        if self._support is None:
            self._support = Support(self._rows, self._window, run)
        gaps = self._support.gaps(at, run)
        if len(gaps.away):
            bends = gaps.bends(self._curve(gaps.places, run))
            if order == 0:
                bends = np.einsum("m...,m->m...", bends, gaps.factors)
            # An error that grows as a cube, to b at a distance d, has derivatives 3b/d and 6b/d².
            for k in range(order):
                factors = (3 - k) * self._rows.layout.unit / gaps.distances
                bends = np.einsum("m...,mj->m...j", bends, factors)
            gaps.widen(limits, self._curve(at[gaps.away], run, order), bends, tail)
        limits[gaps.unsupported, ..., 1:] = np.nan
        return limits

    def _smooth_source(self, cost: int = 1) -> "Source":
        """The `Source` for `tabulate`. `cost` is a query's, in least-squares solves."""
        from pysmooth._tables.source import Source

        window, fill = self._window, self._shared.fill_value

        def evaluate(at: Floats, run: _core.Run) -> Floats:
            values = self._predict(at, run)
            return values if fill is None else np.where(np.isnan(values), fill, values)

        lengths = window.lengths if window.span is None else None
        size = window.kernel, lengths, window.span, window.min_neighbors
        terms = cost * count_terms(self._rows.layout.dim, window.degree)
        return Source(self._rows, self._settings, evaluate, *size, terms)

    @property
    def _width(self) -> float | None:
        window, layout = self._window, self._rows.layout
        if window.local is not None:
            return None
        if window.span is not None:
            return math.log(window.span)
        lengths = window.lengths if window.lengths.ndim == 1 else window.lengths.diagonal()
        lengths = np.delete(lengths, list(layout.categories)) if layout.dim else lengths
        # A length may be infinite, and a λ zero.
        return float(np.log(np.clip(lengths, 1e-300, 1e300)).mean())

    def _stabilised(self, rows: Rows) -> Rows:
        """As `Objective.stabilised`."""
        return rows

    @cached
    def _noise(self) -> Noise:
        """The noise. A fit with a given window tests for serial correlation only on first use."""
        return self._shared.noise.examined(self._rows, self._stabilised)

    @property
    def noise(self) -> NoiseKind:
        """What the fit assumes of its noise: "independent", "tied" or "serial"."""
        if self._noise.kind != "auto":
            return cast("NoiseKind", self._noise.kind)
        run = make_run(self._settings.workers)
        tied = distinct_locations(_core.Locations(self._rows.x, run), run).index is not None
        return "tied" if tied else "independent"

    def _require_degree(self, order: int, name: str) -> None:
        if self.degree < order:
            raise ValueError(f"{name} needs degree {order} or more; this fit has {self.degree}")

    @property
    def bandwidth(self) -> Any:
        """A length for one column, and otherwise one per column or the matrix. An adaptive fit has
        one per row. With a span, it is a dict of the categories' λ, or None without categories."""
        return self._window.show_bandwidth(self._rows)

    @property
    def span(self) -> float | None:
        """The share of the rows in each window; None with a bandwidth."""
        return self._window.span

    @property
    def degree(self) -> int:
        """The degree of the local polynomial."""
        return self._window.degree

    @property
    def kernel(self) -> KernelName:
        """The kernel's name."""
        return cast("KernelName", self._window.kernel.name)

    @property
    def min_neighbors(self) -> int:
        """The fewest rows that a window is widened to hold."""
        return self._window.min_neighbors

    def _parameters(self) -> dict[str, Any]:
        size = {"bandwidth": self.bandwidth} if self.span is None else {"span": self.span}
        return {"degree": self.degree, "kernel": self.kernel} | size

    def _state(self) -> dict[str, Any]:
        return self._shared.state() | self._window.state()

    @classmethod
    def _migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if version < 5 and state["span"] is not None:
            columns = state.get("x_details") or [{}] * len(state["x_kinds"])
            return state | {"lambdas": [column.get("pooling", 1.0) for column in columns]}
        return state


class LocalCurveFit(WindowedFit):
    """A fit of one polynomial in each window, which has intervals and may lower its degree."""

    _by_query: ClassVar[tuple[str, ...]] = (*RegressionFit._by_query, "interval", "local_degree")

    _sizer: _core.WindowSizer
    # Made by the first call that has queries.
    _bridges: _core.Bridges | None = None

    def _local(self, at: Floats | None, run: _core.Run) -> Floats:
        """The local polynomials' own values, on the scale on which they are fitted."""
        raise NotImplementedError

    def _bridged(self, values: Floats, at: Floats | None, run: _core.Run, order: int = 0) -> Floats:
        """The result of `_local`, or its slopes, with the wide gaps bridged."""
        if (at is None and order == 0) or not self._window.bridged:
            return values
        if self._bridges is None:
            self._bridges = _core.Bridges(self._sizer, self._local, run)
        return self._bridges.blend(self._rows.x if at is None else at, values, order)

    def _interval(self, at: Data, evaluate: Evaluate, advice: str, order: int = 0) -> Interval:
        if at is not None:
            advice += ". Limits are also NaN far beyond the rows, and at a level that no row has"
        return super()._interval(at, evaluate, advice, order)

    def _degrees(self, at: Floats | None, run: _core.Run) -> NDArray[np.int8]:
        """The degree that was fitted at each query. It is negative where there is no fit."""
        raise NotImplementedError

    @property
    def _center_degree(self) -> int:
        """The degree of an interval's centre: one more than the fit's, unless that has too many
        terms."""
        more = self.degree + 1
        return more - (count_terms(self._rows.layout.dim, more) > MOST_TERMS)

    def _center_sizer(self, run: _core.Run) -> _core.WindowSizer:
        """What sizes the windows of an interval's centre. Between bunched rows, the fit's own may
        be too narrow for it, which would draw a spike in the band."""
        if not self._window.min_neighbors:
            return self._sizer
        return self._window.for_degree(self._center_degree).sizer(self._rows, run)

    @cached
    def _serial_factors(self) -> tuple[Floats, Floats]:
        """For each response: the factor by which serial noise raises the variance of an interval's
        centre, and its degrees of freedom."""
        run, ones = make_run(self._settings.workers), np.ones(self._rows.y.shape[1])
        if self._noise.kind != "serial":
            return ones, ones * np.inf
        timeline = self._noise.timeline(self._stabilised(self._rows), run)
        return timeline.factors(self._window.sizer(self._rows, run), self._center_degree, run)

    def _widened_for_serial_noise(self, fields: Floats, tail: float) -> Floats:
        """Widen limits that were computed for independent rows."""
        factors, freedom = self._serial_factors
        return widened(fields, factors, freedom, tail) if (factors > 1).any() else fields

    def local_degree(self, at: Data = None) -> Integers:
        """The highest degree fitted in full at each query; -1 where it is empty or missing.

        Examples
        --------
        >>> fit = ps.local_polynomial([0, 1, 5], [1, 2, 3], bandwidth=1.5, kernel="uniform")
        >>> fit.local_degree([0, 5, 9])
        array([ 1,  0, -1])
        """

        def evaluate(points: Floats | None, run: _core.Run) -> Integers:
            return np.maximum(self._degrees(points, run), -1).astype(np.int64)

        result: Integers = self._answer(at, "local_degree", evaluate, blank=-1)
        return result
