"""What all regression fits have in common."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_flag, check_fraction, check_real
from pysmooth._base.frozen import read_only
from pysmooth._base.progress import Settings
from pysmooth._base.public import public
from pysmooth._base.runtime import warn
from pysmooth._base.types import Backend, Data, Flags, Floats
from pysmooth._core import column_bounds
from pysmooth._data.rows import Rows
from pysmooth._data.state import load_rows, save_rows
from pysmooth._data.tables import Table, read_numbers
from pysmooth._fit.base import Evaluate, Explain, Fit, count_and_advise
from pysmooth._fit.frames import tidy_frame
from pysmooth._fit.interval import Interval, PredictionInterval, interval_of
from pysmooth._noise.noise import AUTOMATIC, Noise, check_noise
from pysmooth._plot.options import Picture, read_options
from pysmooth._select.search import Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pysmooth._fit.prediction import NewErrors
    from pysmooth._tables import table
    from pysmooth._tables.source import Source


def check_fill_value(value: Any) -> float | None:
    return None if value is None else check_real(value, "fill_value")


def warn_of_empty(count: int, total: int, wider: str = "bandwidth") -> None:
    if count:
        warn(
            f"{count} of {total} queries have no point with weight, so they are NaN; widen the "
            f"{wider}, or pass fill_value"
        )


def summable(y: Floats) -> tuple[Floats, Floats]:
    """Scale the responses so that their sums cannot overflow. Returns them and each one's divisor,
    which is a power of two."""
    unit = np.where(np.abs(column_bounds(y)).max(axis=0) > 1e280, 2.0**100, 1.0)
    return y if (unit == 1).all() else y / unit, unit


def without_own_share(residuals: Floats, leverages: Floats) -> Floats:
    """r/√(1 − L), which has the variance of the noise. It is NaN where the leverage L is 1."""
    return residuals / np.sqrt(np.where(leverages < 1 - 1e-6, 1 - leverages, np.nan))[:, None]


class Shared(NamedTuple):
    """The parts of a regression's fit that do not depend on its model."""

    rows: Rows
    settings: Settings
    fill_value: float | None = None
    curve: Curve | None = None
    noise: Noise = AUTOMATIC

    def state(self) -> dict[str, Any]:
        return {
            **save_rows(self.rows),
            **self.settings.state(),
            "fill_value": self.fill_value,
            "cv_candidates": None if self.curve is None else self.curve.candidates,
            "cv_scores": None if self.curve is None else self.curve.scores,
            "noise": self.noise.kind,
            # Cycles are not stored, so a fit that has them looks for them again.
            "noise_settled": self.noise.final and not self.noise.beside_cycles,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], *, with_singles: bool = False) -> "Shared":
        if state["y"] is None:
            raise ValueError("it has no responses")
        rows, curve = load_rows(state, with_singles=with_singles), None
        if state["cv_scores"] is not None:
            curve = Curve(np.array(state["cv_candidates"]), np.array(state["cv_scores"], float))
        fill, noise = check_fill_value(state["fill_value"]), state.get("noise", "auto")
        final = check_flag(state.get("noise_settled", True), "noise_settled")
        assumed = check_noise(noise, rows)._replace(final=final)
        return cls(rows, Settings.from_state(state), fill, curve, assumed)


@public
class RegressionFit(Fit):
    """A fitted regression. It owns its data, pickles, and may be queried from several threads."""

    _by_query: ClassVar[tuple[str, ...]] = ("predict", "prediction_interval")
    _by_row: ClassVar[tuple[str, ...]] = ("residuals",)
    # Used when responses are fitted separately. It maps the name of a method that takes no queries
    # to a function that joins the parts' results. That function's second argument puts their
    # columns side by side.
    _joins: ClassVar[dict[str, Callable[..., Any]]] = {}

    _shared: Shared
    _responses: Table
    # One for each response, made by the first call of `prediction_interval`.
    _new_errors: "Sequence[NewErrors]" = ()

    def __init__(self, shared: Shared, **own: Any) -> None:
        """`own` holds the model's attributes. They are set in one step that bypasses `__setattr__`,
        which would otherwise take a tenth of a small fit's time."""
        rows = shared.rows
        vars(self).update(
            own, _shared=shared, _rows=rows, _settings=shared.settings, _responses=rows.responses
        )

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        """A new (m, r) array for complete queries, or for the rows that count if `at` is None. It
        is NaN where no point has weight."""
        raise NotImplementedError

    def _effective_df(self, run: _core.Run) -> Any:
        raise NotImplementedError

    def _held_out_residuals(self, run: _core.Run) -> Floats:
        """Each row's error in a fit without it, divided by √(1 + that fit's `_uncertainty`), as (n,
        r). It is NaN where there is no such fit."""
        raise ValueError(
            f"prediction_interval is not built for a {self._kind} fit; for the range of a new row, "
            "use local_quantile with two levels, such as q=[0.025, 0.975]"
        )

    def _uncertainty(self, at: Floats, run: _core.Run) -> Floats:
        """The approximate variance of the estimate at each query, relative to that of the noise. A
        model in which it is constant may return 0."""
        return np.zeros(len(at))

    def _noise_places(self, at: Floats | None, run: _core.Run) -> Floats | None:
        """An (m, 1) covariate on which the noise depends. None means that it depends on x
        itself."""
        return None

    def _limits(self, at: Floats | None, tail: float, run: _core.Run) -> Floats:
        """For a model with intervals: the centres, standard errors, lower limits and upper limits,
        along the last axis of (m, r, ..., 4). `tail` is 1 minus the confidence level."""
        raise NotImplementedError

    @property
    def _width(self) -> float | None:
        """The logarithm of the window's size, for comparing fits of one model. None if the windows
        are specific to these rows and cannot be used for others."""
        return None

    def _source(self) -> "Source":
        """The function that `tabulate` approximates, if this kind of fit is smooth."""
        raise ValueError(
            f"tabulate needs a smooth fit, and a {self._kind} fit is made of steps; "
            "use local_polynomial"
        )

    def _picture(self, run: _core.Run) -> Picture:
        from pysmooth._plot.regression import RegressionPicture

        def band(at: Floats) -> Floats:
            with np.errstate(all="ignore"):
                return np.moveaxis(self._limits(at, 0.05, run)[..., 2:], -1, 0)

        has_band = "interval" in self._by_query
        return RegressionPicture(
            self._rows, lambda at: self._predict(at, run), band if has_band else None
        )

    def _by_response(
        self, at: Data, label: str, evaluate: Evaluate, explain: Explain | None = None
    ) -> Any:
        """As `_answer`, for results of shape (m, r, ...). The r axis is dropped if y was flat."""
        if not self._responses.layout.flat:
            return self._answer(at, label, evaluate, explain=explain)
        return self._answer(at, label, lambda at, run: evaluate(at, run)[:, 0], explain=explain)

    def _interval(self, at: Data, evaluate: Evaluate, advice: str, order: int = 0) -> Interval:
        """Make an `Interval` from `evaluate`, whose result is laid out like that of `_limits`.
        `order` is that of the derivatives, and `advice` ends the warning about limits that are
        NaN."""

        def explain(missing: Flags) -> None:
            # A derivative along a category is NaN by definition.
            for j in self._rows.layout.categories if order else ():
                missing[..., j, :] = False
                if order == 2:
                    missing[..., j, :, :] = False
            if missing.any():
                count_and_advise("intervals", advice)(missing)

        with np.errstate(all="ignore"):
            fields = self._by_response(at, "intervals", evaluate, explain)
        return interval_of(fields)

    @property
    def _widened(self) -> str:
        """What the user can widen to reach more rows."""
        return "bandwidth"

    def _warn_of_empty(self, count: int, total: int) -> None:
        if self._shared.fill_value is None:
            warn_of_empty(count, total, self._widened)

    def predict(self, at: Data = None) -> Floats:
        """The estimate at each query: (m,), or (m, r) for several responses.

        `at` is (m, d), one point, or None for the rows of x in their input order. A missing query
        gives NaN. Where no point has weight, the result is `fill_value`.
        """
        result: Floats = self._answer(at, "predicting", self._filled)
        return result

    def _filled(self, at: Floats | None, run: _core.Run) -> Floats:
        values = self._predict(at, run)
        if not _core.all_finite(np.ascontiguousarray(values)):
            empty, fill = np.isnan(values[:, 0]), self._shared.fill_value
            self._warn_of_empty(int(empty.sum()), len(values))
            values[empty] = np.nan if fill is None else fill
        return values[:, 0] if self._responses.layout.flat else values

    def prediction_interval(self, at: Data = None, *, level: float = 0.95) -> PredictionInterval:
        """Limits that contain the response of a new row at each query, with probability `level`.

        They allow for noise that is skewed or changes with x. Each row's held-out error is divided
        by the errors' smoothed scale at that row. The limits are `predict(at)` plus the scale at
        the query times quantiles of those ratios. The quantiles vary with x too, if the data has at
        least 40 rows in each tail. The limits widen where the estimate is uncertain. With
        `clusters`, they are for a row of a new cluster.

        `lower` and `upper` have the shape of `predict(at)`. Where no point has weight, or no row
        leaves a residual, they are NaN with a warning, whatever `fill_value` is. A call costs one
        or two rough searches for a window, on up to 50,000 rows, for each response.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(1, 3, 5000)
        >>> y, new = x * rng.exponential(size=(2, 5000))
        >>> limits = ps.local_polynomial(x, y).prediction_interval(level=0.8)
        >>> np.mean([new < limits.lower, new > limits.upper], axis=1).round(1)
        array([0.1, 0.1])
        """
        from pysmooth._fit.prediction import NewErrors

        tail, rows = (1 - check_fraction(level, "level")) / 2, self._rows.in_float64()
        parts: list[Callable[[Floats], Floats]] = []

        def evaluate(points: Floats | None, run: _core.Run) -> Floats:
            if not self._new_errors:
                residuals, places = self._held_out_residuals(run), self._noise_places(None, run)
                along = rows.with_y(residuals)
                if places is not None:
                    along = along.replaced(read_numbers(places, "x"))
                self._new_errors = [
                    NewErrors(along, c, self._shared.noise, self._settings, run)
                    for c in range(residuals.shape[1])
                ]
            parts[:] = parts or [errors.limits(tail, run) for errors in self._new_errors]
            at = rows.x if points is None else points
            places = self._noise_places(points, run)
            limits = np.stack([part(at if places is None else places) for part in parts], axis=1)
            limits *= np.sqrt(1 + self._uncertainty(at, run))[:, None, None]
            return limits + self._predict(points, run)[:, :, None]

        explain = count_and_advise(
            "prediction intervals",
            "no point has weight there, or the fit passes through the rows and leaves no residual; "
            "smooth more",
        )
        with np.errstate(all="ignore"):
            limits = self._by_response(at, "prediction intervals", evaluate, explain)
        return PredictionInterval(*(side.copy() for side in np.moveaxis(limits, -1, 0)))

    def to_frame(self, at: Data = None, *, level: float = 0.95, backend: Backend = "pandas") -> Any:
        """The queries with their estimates and limits, as a data frame.

        Its columns are the queries' own, `estimate`, and `lower` and `upper` if the fit has an
        `interval`. Where a query has several results, each is a row, and a column `part` names its
        response, quantile or varying coefficient.

        Parameters
        ----------
        at : the queries, as for `predict`.
        level : the confidence level, in (0, 1).
        backend : "pandas", "polars" or "pyarrow", which must be installed.

        Examples
        --------
        >>> x = np.linspace(0, 6, 200)
        >>> fit = ps.local_polynomial(x, np.sin(x) + np.cos(99 * x) / 4, bandwidth=0.3)
        >>> fit.to_frame([1.0, 4.0]).round(1)
             x  estimate  lower  upper
        0  1.0       0.8    0.8    0.9
        1  4.0      -0.7   -0.8   -0.7
        """
        return tidy_frame(self, at, None, level, backend)

    def tabulate(self, *, tolerance: float = 1e-6, bounds: Data = None) -> "table.Table":
        """A piecewise polynomial that approximates `predict`, and holds no training rows.

        It works for a local polynomial or likelihood in up to three columns, unless the kernel is
        uniform or the bandwidth adaptive. It costs at most 4 million queries, and fewer if they are
        slow. If those do not meet the tolerance, it warns and returns the table that it has.

        Parameters
        ----------
        tolerance : the error allowed, as a share of the range of the fit inside the bounds.
        bounds : (low, high) for every column, or one pair per column. None, in place of all bounds
            or of one end, means the range of the data. The table is NaN outside the bounds.

        Examples
        --------
        >>> x = np.linspace(0, 6, 200)
        >>> fit = ps.local_polynomial(x, np.sin(x), bandwidth=0.3)
        >>> bool(abs(fit.tabulate()(2.0) - fit.predict(2.0)) < 2e-6)
        True
        """
        from pysmooth._tables.tabulate import tabulate

        return tabulate(self._source(), tolerance, bounds)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        data: bool = True,
        band: bool = True,
        colorbar: bool = True,
        **style: Any,
    ) -> "Axes":
        """Draw the fit on Matplotlib axes, by default those of a new figure, and return them.

        One column gives the data (the means of 200 bins, beyond 5,000 rows), the curve and, if the
        fit has one, its pointwise 95% `interval`. Categories give a curve for each level. Two
        columns give contours near the data. The cost is that of 2,000 or 26,000 queries. It needs
        the extra `pysmooth-core[plot]`.

        Parameters
        ----------
        data, band, colorbar : whether to draw the rows, a curve's interval and the contours' scale.
        style : for the curve or contours, such as `color`, `label` or `linestyle`. The data and the
            band take the curve's colour. Contours are drawn as lines, not filled, if a colour or a
            label is given, or if the axes already have contours.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> x = np.linspace(0, 6, 200)
        >>> fit = ps.local_polynomial(x, np.sin(x) + np.cos(99 * x) / 4, bandwidth=0.3)
        >>> ax = fit.plot(Figure().subplots())
        >>> ax.get_legend_handles_labels()[1]
        ['fit', '95% interval', 'data']
        """
        axes: Axes = self._plot(ax, read_options(style, data=data, band=band, colorbar=colorbar))
        return axes

    @property
    def residuals(self) -> Floats:
        """`y − predict()`, with one entry per input row."""
        predicted = self.predict()
        return self._responses.values.reshape(predicted.shape) - predicted

    @property
    def effective_df(self) -> Any:
        """The trace of the smoother matrix: roughly, how many parameters the fit spends."""
        with self._settings.running("adding leverages") as run:
            return self._effective_df(run)

    @property
    def cv_curve(self) -> Curve | None:
        """The search's `candidates` and `scores`; None if nothing was searched."""
        curve = self._shared.curve
        return curve and Curve(read_only(curve.candidates), read_only(curve.scores))

    @property
    def cv_score(self) -> float | None:
        """The search's lowest score, or None if nothing was searched.

        It estimates the mean squared error, deviance or check loss on new rows, from held-out rows
        or from a pilot fit. With "aicc" it is that criterion.
        """
        return None if self._shared.curve is None else float(self._shared.curve.scores.min())
