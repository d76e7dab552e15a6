"""A fitted local polynomial."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_flag, check_fraction, check_integer
from pysmooth._base.public import public
from pysmooth._base.runtime import make_run
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.lengths import read_bandwidth, show_bandwidth
from pysmooth._engine.kernels import KERNELS, check_kernel
from pysmooth._engine.locations import Locations, Pooled
from pysmooth._engine.sums import Solution, count_terms
from pysmooth._local.local_bandwidths import LocalBandwidths
from pysmooth._local.robust import RobustSmoother
from pysmooth._local.smoother import Model, Smoother
from pysmooth._regression.base import RegressionFit, Shared

if TYPE_CHECKING:
    from pysmooth._local.inference.interval import Interval
    from pysmooth._local.inference.limits import Inference

MOST_DEGREE, MOST_TERMS, MOST_ITERATIONS = 5, 252, 1000


class Options(NamedTuple):
    """Exactly one of `bandwidth` and `span` is set."""

    degree: int
    kernel: str
    min_neighbors: int
    iterations: int
    bandwidth: Floats | LocalBandwidths | None = None
    span: float | None = None

    @property
    def model(self) -> Model:
        return Model(KERNELS[self.kernel], self.degree, self.min_neighbors)


def check_options(
    dim: int, degree: Any, kernel: Any, min_neighbors: Any, iterations: Any
) -> Options:
    degree = check_integer(degree, "degree", low=0, high=MOST_DEGREE)
    if (terms := count_terms(dim, degree)) > MOST_TERMS:
        raise ValueError(
            f"degree {degree} in {dim} columns makes {terms} terms, and the limit is {MOST_TERMS}; "
            "lower the degree or use fewer columns"
        )
    return Options(
        degree,
        check_kernel(kernel),
        check_integer(min_neighbors, "min_neighbors", low=0),
        check_integer(iterations, "iterations", low=0, high=MOST_ITERATIONS),
    )


@public
class LocalPolynomialFit(RegressionFit, kind="local polynomial"):
    """What `local_polynomial`, `kernel_regression` and `lowess` return."""

    def __init__(self, shared: Shared, options: Options) -> None:
        super().__init__(shared)
        self._options = options
        # Made by the first call of `interval`.
        self._inferences: list[Inference] = []
        dataset, y = self._dataset, self._y
        with shared.settings.running("fitting") as run:
            self._locations = Locations(dataset.x, run)
            pooled = Pooled.of(self._locations, y, dataset.weights)
            self._plain = Smoother(pooled, options.model, options.bandwidth, options.span)
            # Each response has its own outliers.
            self._robust = [
                RobustSmoother(self._plain, y[:, [c]], dataset.weights, options.iterations, run)
                for c in range(y.shape[1] if options.iterations else 0)
            ]

    def _solve(self, at: Floats | None, run: _core.Run, order: int = 0) -> Solution:
        windows = self._plain.windows(at, run)
        if not self._robust:
            return self._plain.solve(windows, run, order=order)
        parts = [smoother.solve(windows, run, order=order) for smoother in self._robust]
        coefficients = np.concatenate([part.coefficients for part in parts], axis=1)
        return Solution(coefficients, np.min([part.degrees for part in parts], axis=0), None)

    def _by_row(self, at: Floats | None, values: Any) -> Any:
        return self._locations.by_row(values) if at is None else values

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        values: Floats = self._by_row(at, self._solve(at, run).coefficients[:, :, 0])
        return values

    def _effective_df(self, run: _core.Run) -> Any:
        windows, traces = self._plain.windows(None, run), []
        for smoother, weights in [(s.last, s.weights[-1]) for s in self._robust] or [
            (self._plain, self._dataset.weights)
        ]:
            leverages = smoother.solve(windows, run, leverages=True).leverages
            assert leverages is not None
            totals = self._locations.weigh(weights)
            traces.append(float(np.sum(leverages if totals is None else leverages * totals)))
        return traces[0] if len(traces) == 1 else np.array(traces)

    def _mean_leverage(self, rows: Integers) -> float:
        """Of some rows, without robustness."""
        run, weights = make_run(self._shared.settings.workers), self._dataset.weights
        windows = self._plain.windows(self._dataset.x[rows], run)
        leverages = self._plain.solve(windows, run, leverages=True).leverages
        assert leverages is not None
        return float(np.mean(leverages if weights is None else leverages * weights[rows]))

    def _derivatives(self, at: Data, order: int, name: str) -> Floats:
        if self.degree < order:
            raise ValueError(f"{name} needs degree {order} or more; this fit has {self.degree}")
        layout, whitening = self._dataset.layout, self._plain.space.whitening

        def evaluate(points: Floats | None) -> Floats:
            solution = self._solve(points, run, order)
            values = solution.coefficients
            values *= layout.unit**order
            empty = self._by_row(points, solution.degrees < 0)
            self._warn_of_empty(int(empty.sum()), len(empty))
            if order == 2:
                place = np.zeros((layout.width,) * 2, dtype=np.intp)
                place[np.triu_indices(layout.width)] = range(values.shape[2])
                values = values[:, :, np.maximum(place, place.T)] * (1 + np.eye(layout.width))
            if whitening is not None:
                dropped = np.isnan(values)
                values = np.where(dropped, 0, values) @ whitening
                values = np.where(dropped, np.nan, whitening.T @ values if order == 2 else values)
            values = values.reshape(values.shape[:2]) if layout.flat else values
            return np.asarray(
                self._by_row(points, values[:, 0] if self._responses.layout.flat else values)
            )

        with self._shared.settings.running(name) as run:
            result: Floats = self._dataset.answer(at, evaluate)
        return result

    def gradient(self, at: Data = None) -> Floats:
        """The local polynomial's first derivatives, (m, d), per second along dates.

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
            return self._by_row(points, self._solve(points, run).degrees.astype(np.int64))

        with self._shared.settings.running("local_degree") as run:
            result: Integers = self._dataset.answer(at, evaluate, -1)
        return result

    def _infer(self, run: _core.Run) -> "list[Inference]":
        from pysmooth._local.inference.limits import Inference

        if not self._inferences:
            self._inferences = [
                Inference(self._plain, self._y[:, [c]], robust.weights, run)
                for c, robust in enumerate(self._robust)
            ] or [Inference(self._plain, self._y, [self._dataset.weights], run)]
        return self._inferences

    def _band(self, at: Floats, run: _core.Run) -> Floats:
        parts = [inference.prepare(0.05, None, run)(at) for inference in self._infer(run)]
        center, _, width = np.dstack(parts)
        return np.array([center - width, center + width])

    def interval(
        self, at: Data = None, *, level: float = 0.95, simultaneous: bool = False
    ) -> "Interval":
        """Confidence limits for the regression function, corrected for smoothing bias.

        The `center` is Σwᵢyᵢ, the fit of one degree more in the same window, so it differs from
        `predict`. With that fit's residuals rᵢ and leverages Lᵢ, the squared `standard_error` is
        Σwᵢ²rᵢ²/(1 − Lᵢ)², or the same sum over locations if that is larger, as when tied rows share
        an effect. `lower` and `upper` lie a Student quantile away, on (Σw²)²/Σw⁴ degrees of
        freedom, and a little further under skewed noise. Each has the shape of `predict(at)`.

        The noise may be unequal and skewed, but not serially correlated. Where the data cannot
        support an interval it is NaN, with a warning, whatever `fill_value` is. The first call fits
        at every row; after that a query costs a few times what `predict` does. Memory is O(n + m).

        Parameters
        ----------
        at : the queries, as for `predict`.
        level : the chance that the limits hold, in (0, 1).
        simultaneous : for one column, make them hold over the whole range of `at` at once, by the
            tube formula on a smoothed variance.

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
        with self._shared.settings.running("intervals") as run:
            return find_interval(self._infer(run), dataset, at, level, simultaneous, run)

    @property
    def bandwidth(self) -> Any:
        """A length for one column, else one per column or the matrix; one per row if adaptive; None
        with a span."""
        bandwidth = self._options.bandwidth
        if isinstance(bandwidth, LocalBandwidths):
            return bandwidth.show(self._dataset.table.values, self._dataset.layout)
        return None if bandwidth is None else show_bandwidth(bandwidth, self._dataset.layout)

    @property
    def span(self) -> float | None:
        """The share of the rows in each window; None with a bandwidth."""
        return self._options.span

    @property
    def degree(self) -> int:
        """The degree of the local polynomial."""
        return self._options.degree

    @property
    def kernel(self) -> str:
        """The kernel's name."""
        return self._options.kernel

    @property
    def min_neighbors(self) -> int:
        """The fewest rows that a window is widened to hold."""
        return self._options.min_neighbors

    def _parameters(self) -> dict[str, Any]:
        size = {"bandwidth": self.bandwidth} if self.span is None else {"span": self.span}
        return {"degree": self.degree, "kernel": self.kernel} | size

    def _state(self) -> dict[str, Any]:
        state = self._shared.state() | self._options._asdict()
        if isinstance(local := self._options.bandwidth, LocalBandwidths):
            state |= {"bandwidth": None, "local_bandwidths": local.lengths}
        return state

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        shared = Shared.from_state(state)
        layout = shared.dataset.layout
        options = check_options(layout.width, *(state[name] for name in Options._fields[:4]))
        if state["span"] is not None:
            span = check_fraction(state["span"], "span", include_one=True)
            return cls(shared, options._replace(span=span))
        if "local_bandwidths" in state:
            local = LocalBandwidths(shared.dataset.x, state["local_bandwidths"])
            return cls(shared, options._replace(bandwidth=local))
        plain = layout.as_stored
        return cls(shared, options._replace(bandwidth=read_bandwidth(state["bandwidth"], plain)))
