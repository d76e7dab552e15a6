"""A fitted local polynomial."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_flag, check_fraction, check_integer
from pysmooth._base.cached import cached
from pysmooth._base.public import public
from pysmooth._base.runtime import make_run, warn
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.geometry import Geometry
from pysmooth._data.lengths import read_bandwidth
from pysmooth._engine.kernels import KERNELS
from pysmooth._engine.sums import count_terms
from pysmooth._local.dependence.assumption import DEFAULT, Assumption, obstacle_to_serial
from pysmooth._local.dependence.evidence import looks_serial
from pysmooth._local.local_bandwidths import LocalBandwidths
from pysmooth._local.smoother import Passes, make_smoother
from pysmooth._local.ties import distinct_locations
from pysmooth._regression.base import Shared
from pysmooth._regression.windowed import Options, WindowedFit, check_options

if TYPE_CHECKING:
    from pysmooth._local.inference.interval import Interval
    from pysmooth._local.inference.limits import Inference
    from pysmooth._tables.source import Source


def along_columns(derivatives: Floats, geometry: Geometry) -> Floats:
    """From (m, r, axis, ...) to the columns of x, with NaN along a category."""
    axes = np.full(len(geometry.roles), -1)
    axes[geometry.measured] = geometry.axes
    for place in range(2, derivatives.ndim):
        blank = np.full_like(derivatives.take([0], axis=place), np.nan)
        derivatives = np.concatenate([derivatives, blank], axis=place).take(axes, axis=place)
    return derivatives


@public
class LocalPolynomialFit(WindowedFit, kind="local polynomial"):
    """What `local_polynomial`, `kernel_regression` and `lowess` return."""

    def __init__(self, shared: Shared, options: Options, assumption: Assumption = DEFAULT) -> None:
        super().__init__(shared)
        vars(self).update(_options=options, _assumption=assumption)
        with shared.settings.running("fitting") as run:
            self._smoother = make_smoother(
                shared.dataset,
                options.model,
                options.bandwidth,
                options.span,
                options.iterations,
                run,
            )

    @property
    def _passes(self) -> list[Passes]:
        """One for each response, if there are iterations."""
        responses = self._y.shape[1] if self._options.iterations else 0
        return [Passes(*self._smoother.passes(c)) for c in range(responses)]

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        return self._smoother.evaluate(at, 0, run)[0]

    def _source(self) -> "Source":
        from pysmooth._tables.source import Source

        dataset, settings, fill, _ = self._shared
        if isinstance(bandwidth := self._options.bandwidth, LocalBandwidths):
            raise ValueError(
                'tabulate needs a smooth fit, and bandwidth="adaptive" makes a jump wherever the '
                "bandwidth changes; fit with one bandwidth, or a span"
            )

        def evaluate(at: Floats, run: _core.Run) -> Floats:
            values = self._predict(at, run)
            if fill is not None:
                values[np.isnan(values[:, 0])] = fill
            return values

        terms = count_terms(dataset.layout.width, self.degree)
        windows = KERNELS[self.kernel], bandwidth, self.span, self.min_neighbors
        return Source(dataset, settings, evaluate, *windows, terms)

    def _effective_df(self, run: _core.Run) -> Any:
        def trace(response: int | None, weights: Floats | None) -> float:
            leverages = self._smoother.leverages(None, run, response)
            return float(np.sum(leverages if weights is None else leverages * weights))

        traces = [trace(c, passes.weights) for c, passes in enumerate(self._passes)]
        traces = traces or [trace(None, self._dataset.weights)]
        return traces[0] if len(traces) == 1 else np.array(traces)

    def _held_out_residuals(self, run: _core.Run) -> Floats:
        from pysmooth._local.held_out_rows import held_out_residuals

        passes = [part.weights for part in self._passes]
        weights, clusters = self._dataset.weights, self._assumption.clusters
        return held_out_residuals(self._smoother, self._y, weights, passes, clusters, run)

    def _uncertainty(self, at: Floats, run: _core.Run) -> Floats:
        weights = self._dataset.weights
        return self._smoother.leverages(at, run) * (1 if weights is None else weights.mean())

    def _leverages(self, rows: Integers) -> Floats:
        """Of some rows, before any robustness pass."""
        run, weights = make_run(self._shared.settings.workers), self._dataset.weights
        leverages = self._smoother.leverages(self._dataset.x[rows], run)
        return leverages if weights is None else leverages * weights[rows]

    def _derivatives(self, at: Data, order: int, name: str) -> Floats:
        if self.degree < order:
            raise ValueError(f"{name} needs degree {order} or more; this fit has {self.degree}")
        layout = self._dataset.layout

        def evaluate(points: Floats | None) -> Floats:
            values, degrees = self._smoother.evaluate(points, order, run)
            self._warn_of_empty(int(np.count_nonzero(degrees < 0)), len(degrees))
            if (geometry := layout.geometry) is not None:
                values = along_columns(values, geometry)
            if layout.unit != 1:
                values *= layout.unit**order
            values = values.reshape(values.shape[:2]) if layout.flat else values
            return values[:, 0] if self._responses.layout.flat else values

        with self._shared.settings.running(name) as run:
            result: Floats = self._dataset.answer(at, evaluate)
        return result

    def gradient(self, at: Data = None) -> Floats:
        """The local polynomial's first derivatives, (m, d), per second along dates.

        On the sphere they are north then east, per km or degree, and along a category NaN.

        There is no d axis if x was (n,), and an r axis after m for several responses. A term that
        the data near a query cannot determine gives NaN.

        Examples
        --------
        >>> x = np.arange(10.0)
        >>> ps.local_polynomial(x, x**2, degree=2, bandwidth=2).gradient([1, 4]).round(6)
        array([2., 8.])
        """
        return self._derivatives(at, 1, "gradient")

    def hessian(self, at: Data = None) -> Floats:
        """The local polynomial's second derivatives, (m, d, d); otherwise as `gradient`.

        Examples
        --------
        >>> x = np.arange(10.0)
        >>> ps.local_polynomial(x, x**2, degree=2, bandwidth=2).hessian([1, 4]).round(6)
        array([2., 2.])
        """
        return self._derivatives(at, 2, "hessian")

    def local_degree(self, at: Data = None) -> Integers:
        """The highest degree fully determined at each query; -1 where it is empty or missing.

        Examples
        --------
        >>> fit = ps.local_polynomial([0, 1, 5], [1, 2, 3], bandwidth=1.5, kernel="uniform")
        >>> fit.local_degree([0, 5, 9])
        array([ 1,  0, -1])
        """

        def evaluate(points: Floats | None) -> Any:
            # Estimates alone may skip a column's terms where they are too faint to matter.
            order = min(self.degree, self._dataset.layout.width - 1, 1)
            return self._smoother.evaluate(points, order, run)[1].astype(np.int64)

        with self._shared.settings.running("local_degree") as run:
            result: Integers = self._dataset.answer(at, evaluate, -1)
        return result

    @cached
    def _inferences(self) -> "dict[int, Sequence[Inference]]":
        """By degree, as `interval` has needed them."""
        return {}

    def _infer(self, run: _core.Run, order: int = 0) -> "Sequence[Inference]":
        from pysmooth._local.inference.limits import Inference

        # A derivative's leading bias comes from the term two degrees above it.
        degree = max(self.degree + 1, order + 2 if order else 0)
        if degree not in self._inferences:
            weights = self._dataset.weights
            parts = [(self._y[:, [c]].copy(), passes) for c, passes in enumerate(self._passes)]
            self._inferences[degree] = [
                Inference(self._smoother, degree, y, weights, passes, self._assumption, run)
                for y, passes in parts or [(self._y, Passes(0, weights))]
            ]
        return self._inferences[degree]

    @cached
    def _looks_serial(self) -> bool:
        (kind, clusters), dataset = self._assumption, self._dataset
        if kind != "auto" or dataset.of_classes or obstacle_to_serial(dataset, clusters):
            return False
        return looks_serial(self._smoother.locations, self._y, dataset.weights)

    def _warn_if_serial(self, harm: str) -> None:
        if self._looks_serial:
            warn(
                f"the noise is clearly correlated in the order of x, so {harm}; for a time series "
                'pass noise="serial", or pass noise="tied" to keep this result'
            )

    def _band(self, at: Floats, run: _core.Run) -> Floats | None:
        parts = [inference.prepare(0.05, None, run)(at) for inference in self._infer(run)]
        center, _, width = np.dstack(parts)
        return np.array([center - width, center + width])

    def interval(
        self,
        at: Data = None,
        *,
        level: float = 0.95,
        simultaneous: bool = False,
        derivative: int = 0,
    ) -> "Interval":
        """Confidence limits for the regression function, corrected for smoothing bias.

        The `center` is Σwᵢyᵢ, the fit of one degree more in the same window, so it differs from
        `predict`. With that fit's residuals rᵢ and leverages Lᵢ, the squared `standard_error` is
        Σwᵢ²rᵢ²/(1 − Lᵢ)². `lower` and `upper` lie a Student quantile away, on (Σw²)²/Σw⁴ degrees of
        freedom, and a little further under skewed noise. Each has the shape of `predict(at)`.

        The fit's `noise` and `clusters` change the standard error. Where tied rows show a shared
        effect, it is at least the same sum over locations. With clusters the sum is over those, and
        for serial noise it is wᵀΣw for a fitted covariance Σ. Beyond 5,000 rows these two are found
        at several places in each window and interpolated.

        Where y repeats one value, as events and counts do, a window in which no row departs from it
        still allows about four that do. After robustness passes the limits are for the centre of
        the rows that were kept, which under skewed noise is near the median and not the mean; a
        warning says so.

        Where the data cannot support an interval it is NaN, with a warning, whatever `fill_value`
        is. The first call fits at every row; after that a query costs a few times what `predict`
        does. Memory is O(n + m).

        Parameters
        ----------
        at : the queries, as for `predict`.
        level : the chance that the limits hold, in (0, 1).
        simultaneous : for one column, make them hold over the whole range of `at` at once, by the
            tube formula on a smoothed variance.
        derivative : 1 or 2 for limits on `gradient` or `hessian`, in their shapes and units. The
            centre is then from a fit of at least two degrees more than the derivative.

        References
        ----------
        Calonico, Cattaneo and Farrell (2018), On the effect of bias estimation on coverage accuracy
        in nonparametric inference, JASA 113. Sun and Loader (1994), Simultaneous confidence bands
        for linear regression and smoothing, Annals of Statistics 22.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(0, 6, 2000)
        >>> fit = ps.local_polynomial(x, np.sin(x) + rng.normal(0, 0.3, 2000), bandwidth=0.3)
        >>> peak = fit.interval(np.pi / 2)
        >>> print(f"{peak.lower:.1f} to {peak.upper:.1f}")
        1.0 to 1.1
        >>> grid = np.linspace(0, 6, 200)
        >>> band = fit.interval(grid, simultaneous=True)
        >>> bool(np.all((band.lower < np.sin(grid)) & (np.sin(grid) < band.upper)))
        True
        """
        from pysmooth._local.inference.limits import find_interval

        level, dataset = check_fraction(level, "level"), self._dataset
        if check_flag(simultaneous, "simultaneous") and dataset.layout.width > 1:
            raise ValueError(
                f"simultaneous=True needs one column, and x has {dataset.layout.width}"
            )
        order = check_integer(derivative, "derivative", low=0, high=2)
        if self.degree < order:
            raise ValueError(
                f"derivative={order} needs degree {order} or more; this fit has {self.degree}"
            )
        if order and dataset.layout.dim == 0:
            raise ValueError(
                "derivative needs a column of numbers or times, and x is all categories"
            )
        with self._shared.settings.running("intervals") as run:
            inferences = self._infer(run, order)
            limits = find_interval(inferences, dataset, at, level, simultaneous, order, run)
        self._warn_if_serial("these limits are too narrow")
        return limits

    @property
    def noise(self) -> str:
        """What the fit assumes of its noise: "independent", "tied" or "serial"."""
        if self._assumption.kind != "auto":
            return self._assumption.kind
        run = make_run(self._shared.settings.workers)
        tied = distinct_locations(self._smoother.locations, run).index is not None
        return "tied" if tied else "independent"

    def _state(self) -> dict[str, Any]:
        state = super()._state() | self._assumption.state()
        state["iterations"] = self._options.iterations
        if isinstance(local := self._options.bandwidth, LocalBandwidths):
            state |= {"bandwidth": None, "local_bandwidths": local.lengths}
        return state

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        shared = Shared.from_state(state)
        layout = shared.dataset.layout
        given = (state[key] for key in ("degree", "kernel", "min_neighbors", "iterations"))
        options = check_options(layout.dim, *given)
        assumption = Assumption.from_state(state, shared.dataset)
        if state["span"] is not None:
            span = check_fraction(state["span"], "span", include_one=True)
            return cls(shared, options.sized(None, span), assumption)
        if "local_bandwidths" in state:
            local = LocalBandwidths(shared.dataset.x, state["local_bandwidths"])
            return cls(shared, options.sized(local, None), assumption)
        bandwidth = read_bandwidth(state["bandwidth"], layout.as_stored, infinite=True)
        return cls(shared, options.sized(bandwidth, None), assumption)
