"""A fitted local polynomial."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.arguments import check_flag, check_fraction, check_integer
from pysmooth._base.cached import cached
from pysmooth._base.public import public
from pysmooth._base.runtime import make_run, warn
from pysmooth._base.types import Data, Flags, Floats
from pysmooth._fit.interval import Interval
from pysmooth._fit.regression import Shared
from pysmooth._fit.windowed import LocalCurveFit, along_columns
from pysmooth._models.polynomial.passes import Passes, warn_of_passes
from pysmooth._windows.window import Window

if TYPE_CHECKING:
    from pysmooth._models.polynomial.limits import Inference
    from pysmooth._tables.source import Source

_MOST_ITERATIONS = 1000


def check_iterations(iterations: Any) -> int:
    return check_integer(iterations, "iterations", low=0, high=_MOST_ITERATIONS)


@public
class LocalPolynomialFit(LocalCurveFit, kind="local polynomial"):
    """What `local_polynomial`, `kernel_regression` and `lowess` return."""

    _by_query = (*LocalCurveFit._by_query, "gradient", "hessian")

    _iterations: int
    _smoother: _core.Smoother

    def __init__(self, shared: Shared, window: Window, iterations: int = 0) -> None:
        with shared.settings.running("fitting") as run:
            smoother = window.smoother(shared.rows, run, iterations)
        super().__init__(
            shared, _window=window, _iterations=iterations, _smoother=smoother, _sizer=smoother
        )

    @property
    def _passes(self) -> list[Passes]:
        """The robustness passes of each response. The list is empty without iterations."""
        responses = self._rows.y.shape[1] if self._iterations else 0
        return [Passes(*self._smoother.passes(c)) for c in range(responses)]

    def _local(self, at: Floats | None, run: _core.Run) -> Floats:
        return self._smoother.evaluate(at, 0, run)[0]

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        return self._bridged(self._local(at, run), at, run)

    def _in_gaps(self, at: Floats) -> Flags:
        """Which queries lie on a bridge. Only those get a value in place of NaN."""
        blank = np.full((len(at), self._rows.y.shape[1]), np.nan)
        return ~np.isnan(self._bridged(blank, at, make_run(self._settings.workers))[:, 0])

    def _curve(self, at: Floats, run: _core.Run, order: int = 0) -> Floats:
        values = self._bridged(self._smoother.evaluate(at, order, run)[0], at, run, order)
        return along_columns(values, order, self._rows.layout) if order else values

    def _degrees(self, at: Floats | None, run: _core.Run) -> NDArray[np.int8]:
        # When only estimates are requested, the core may skip terms that are too small to matter.
        order = min(self.degree, self._rows.layout.width - 1, 1)
        return self._smoother.evaluate(at, order, run)[1]

    def _source(self) -> "Source":
        if self._window.local is not None:
            raise ValueError(
                'tabulate needs a smooth fit, and bandwidth="adaptive" makes a jump wherever the '
                "bandwidth changes; fit with one bandwidth, or a span"
            )
        return self._smooth_source()

    def _effective_df(self, run: _core.Run) -> Any:
        def trace(response: int | None, weights: Floats | None) -> float:
            leverages = self._smoother.leverages(None, run, response)
            return float(np.sum(leverages if weights is None else leverages * weights))

        traces = [trace(c, passes.weights) for c, passes in enumerate(self._passes)]
        traces = traces or [trace(None, self._rows.weights)]
        return traces[0] if len(traces) == 1 else np.array(traces)

    def _held_out_residuals(self, run: _core.Run) -> Floats:
        from pysmooth._models.polynomial.held_out_rows import held_out_residuals

        return held_out_residuals(self._smoother, self._rows, self._passes, run)

    def _uncertainty(self, at: Floats, run: _core.Run) -> Floats:
        weights = self._rows.weights
        return self._smoother.leverages(at, run) * (1 if weights is None else weights.mean())

    def _warn_of_passes(self) -> None:
        warn_of_passes(self._passes, self._smoother, self._rows, self._settings.workers)

    def _derivatives(self, at: Data, order: int, name: str) -> Floats:
        self._require_degree(order, name)

        def evaluate(points: Floats | None, run: _core.Run) -> Floats:
            values, degrees = self._smoother.evaluate(points, order, run)
            self._warn_of_empty(int(np.count_nonzero(degrees < 0)), len(degrees))
            return along_columns(
                self._bridged(values, points, run, order), order, self._rows.layout
            )

        result: Floats = self._by_response(at, name, evaluate)
        return result

    def gradient(self, at: Data = None) -> Floats:
        """The local polynomial's first derivatives, (m, d), per second along dates.

        On the sphere they are north then east, per km or degree, and along a category NaN.

        There is no d axis if x was (n,), and an r axis after m for several responses. A term that
        the data near a query cannot determine gives NaN. In a gap that `min_neighbors` bridges, it
        is the bridge's slope.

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

    @cached
    def _inferences(self) -> "dict[int, Sequence[Inference]]":
        """A cache of what `interval` has computed, keyed by the degree of its centre."""
        return {}

    def _infer(self, run: _core.Run, order: int = 0) -> "Sequence[Inference]":
        from pysmooth._models.polynomial.limits import Inference

        # A derivative's leading bias comes from the term two degrees above it.
        degree = max(self.degree + 1, order + 2 if order else 0)
        if degree not in self._inferences:
            rows = self._rows
            parts = [(rows.y[:, [c]].copy(), passes) for c, passes in enumerate(self._passes)]
            self._inferences[degree] = [
                Inference(self._smoother, degree, rows, y, passes, self._noise, run)
                for y, passes in parts or [(rows.y, Passes(0, rows.weights))]
            ]
        return self._inferences[degree]

    @cached
    def _stand_ins(self) -> "list[LocalPolynomialFit]":
        """The fits whose intervals replace this one's, one for each response. They have narrower
        spans where this span is biased. The list is empty for most fits."""
        rows, count = self._rows, self._rows.y.shape[1]
        if self.span is None:
            return []
        if count == 1:
            return [narrow] if (narrow := self._narrowed()) else []
        shared = self._shared._replace(noise=self._noise)
        parts = (shared._replace(rows=rows.with_y(rows.y[:, [c]])) for c in range(count))
        fits = (LocalPolynomialFit(part, self._window, self._iterations) for part in parts)
        return [fit._narrowed() or fit for fit in fits]

    def _narrowed(self) -> "LocalPolynomialFit | None":
        """A fit with a narrower span, if one more degree leaves clear bias at this span; otherwise
        None."""
        from pysmooth._models.polynomial import narrowing

        rows, run = self._rows, make_run(self._settings.workers)
        window = narrowing.narrower_window(
            self._window, rows, self._predict(None, run), self._noise, self._settings
        )
        if window is None:
            return None
        narrow = LocalPolynomialFit(self._shared, window, self._iterations)
        at = narrowing.compared_rows(rows, run)
        limits = (fit._own_limits(at, 0.05, run, 0, None) for fit in (self, narrow))
        return narrow if narrowing.shows_bias(*limits) else None

    def _limits(
        self,
        at: Floats | None,
        tail: float,
        run: _core.Run,
        order: int = 0,
        extent: tuple[float, float] | None = None,
    ) -> Floats:
        """`order` is that of the derivatives. With an `extent`, the limits are a simultaneous band
        over it."""
        fits = self._stand_ins or [self]
        parts = [fit._own_limits(at, tail, run, order, extent) for fit in fits]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def _own_limits(
        self,
        at: Floats | None,
        tail: float,
        run: _core.Run,
        order: int,
        extent: tuple[float, float] | None,
    ) -> Floats:
        parts = [
            inference.limits(at, tail, order, extent, run) for inference in self._infer(run, order)
        ]
        fields = parts[0] if len(parts) == 1 else np.hstack(parts)
        if self._rows.layout.width > 1 and self._noise.kind == "serial":
            fields = self._widened_for_serial_noise(fields, tail)
        fields = fields if at is not None else self._smoother.locations.by_row(fields)
        fields = along_columns(fields, order, self._rows.layout) if order else fields
        return self._away_from_rows(fields, at, tail, run, order)

    def interval(
        self,
        at: Data = None,
        *,
        level: float = 0.95,
        simultaneous: bool = False,
        derivative: int = 0,
    ) -> Interval:
        """Confidence limits for the regression function, corrected for smoothing bias.

        The `center` is Σwᵢyᵢ, the fit of one degree more in the same window, so it differs from
        `predict`. With that fit's residuals rᵢ and leverages Lᵢ, the squared `standard_error` is
        Σwᵢ²rᵢ²/(1 − Lᵢ)². `lower` and `upper` lie a Student quantile away, on (Σw²)²/Σw⁴ degrees of
        freedom, and a little further under skewed noise. Each has the shape of `predict(at)`.

        The fit's `noise` and `clusters` change the standard error. If tied rows show a shared
        effect, it is at least the value of the same sum taken over locations. With clusters, the
        sum is taken over clusters. For serial noise, the variance is wᵀΣw for a fitted covariance
        Σ. Beyond 5,000 rows, the variances for clusters and serial noise are computed at several
        places in each window and interpolated.

        If y often repeats one value, as counts of rare events repeat 0, a window without events
        still gets limits that allow for about four. After robustness passes, the limits are for the
        centre of the rows that were kept. Under skewed noise that is near the median and not the
        mean, and a warning says so.

        The limits widen in gaps and beyond the rows. Far beyond them, and at an unseen level, they
        are NaN. If the rows show that a span is too wide for one more degree to remove its bias,
        the interval is that of a narrower span.

        Where the data cannot support an interval it is NaN, with a warning, whatever `fill_value`
        is. The first call fits at every row; after that a query costs a few times what `predict`
        does. Memory is O(n + m).

        Parameters
        ----------
        at : the queries, as for `predict`.
        level : the confidence level, in (0, 1).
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
        tail, rows, extent = 1 - check_fraction(level, "level"), self._rows, None
        order = check_integer(derivative, "derivative", low=0, high=2)
        self._require_degree(order, f"derivative={order}")
        if order and rows.layout.dim == 0:
            raise ValueError(
                "derivative needs a column of numbers or times, and x is all categories"
            )
        if check_flag(simultaneous, "simultaneous"):
            if rows.layout.width > 1:
                raise ValueError(
                    f"simultaneous=True needs one column, and x has {rows.layout.width}"
                )
            asked = rows.table.values if at is None else (at := rows.read_at(at)).table.values
            if not np.isnan(asked).all():
                extent = float(np.nanmin(asked)), float(np.nanmax(asked))
        limits = self._interval(
            at,
            lambda points, run: self._limits(points, tail, run, order, extent),
            "too few rows have weight there, or the fit passes through them and leaves no "
            "residual, or they all belong to one cluster; widen the bandwidth or span, or set "
            "min_neighbors",
            order,
        )
        fits = self._stand_ins or [self]
        if any(inference.skewed for fit in fits for inference in fit._infer(make_run(1), order)):
            warn(
                "the noise is skewed, so after robustness passes the fit and its interval follow "
                "something near the median of y, not its mean; for the mean, pass iterations=0"
            )
        return limits

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"iterations": self._iterations}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        shared = Shared.from_state(state)
        window = Window.from_state(state, shared.rows)
        return cls(shared, window, check_iterations(state["iterations"]))
