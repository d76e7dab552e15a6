"""What all regression fits have in common."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_fraction, check_real
from pysmooth._base.frozen import Frozen, brief, read_only
from pysmooth._base.progress import Settings
from pysmooth._base.public import public
from pysmooth._base.runtime import check_workers, warn
from pysmooth._base.types import Data, Floats
from pysmooth._core import column_bounds
from pysmooth._data.dataset import Dataset, read_dataset
from pysmooth._data.geometry.description import LINES, Description
from pysmooth._data.layout import Layout
from pysmooth._data.lengths import show_bandwidth, showable_bandwidth
from pysmooth._data.tables import Table
from pysmooth._local.dependence.assumption import DEFAULT, Assumption
from pysmooth._plot.options import PlotOptions, read_options
from pysmooth._tuning.search import Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pysmooth._local.inference.interval import PredictionInterval
    from pysmooth._regression.prediction import NewErrors
    from pysmooth._tables import table
    from pysmooth._tables.source import Source


def read_regression_data(
    x: Data, y: Data, weights: Data, nan_policy: Any, description: Description = LINES
) -> Dataset:
    if y is None:
        raise TypeError("y must be an array of responses; got None")
    return read_dataset(x, y, weights, nan_policy, description)


def require_one_response(dataset: Dataset, estimator: str) -> None:
    assert dataset.y is not None
    if (count := dataset.y.shape[1]) > 1:
        raise ValueError(f"{estimator} takes one response, and y has {count} columns; fit each")


def check_fill_value(value: Any) -> float | None:
    return None if value is None else check_real(value, "fill_value")


def warn_of_empty(count: int, total: int) -> None:
    if count:
        warn(
            f"{count} of {total} queries have no point with weight, so they are NaN; widen the "
            "bandwidth, or pass fill_value"
        )


def summable(y: Floats) -> tuple[Floats, Floats]:
    """Responses small enough to add up, and the power of two that each was divided by."""
    unit = np.where(np.abs(column_bounds(y)).max(axis=0) > 1e280, 2.0**100, 1.0)
    return y if (unit == 1).all() else y / unit, unit


def show_curve(curve: Curve, layout: Layout) -> Curve:
    candidates = curve.candidates
    if layout.timed:
        shown = [show_bandwidth(showable_bandwidth(c, layout), layout) for c in candidates]
        return Curve(np.array(shown), curve.scores)
    return Curve(candidates[:, 0] if layout.width == 1 else candidates, curve.scores)


class Shared(NamedTuple):
    """The parts of a fit that do not depend on its kind."""

    dataset: Dataset
    settings: Settings
    fill_value: float | None = None
    curve: Curve | None = None

    def state(self) -> dict[str, Any]:
        return self.dataset.state() | {
            "workers": self.settings.workers,
            "progress": self.settings.progress,
            "fill_value": self.fill_value,
            "cv_candidates": None if self.curve is None else self.curve.candidates,
            "cv_scores": None if self.curve is None else self.curve.scores,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], *, with_singles: bool = False) -> "Shared":
        if state["y"] is None:
            raise ValueError("it has no responses")
        curve = None
        if state["cv_scores"] is not None:
            curve = Curve(np.array(state["cv_candidates"]), np.array(state["cv_scores"], float))
        settings = Settings(check_workers(state["workers"]), bool(state["progress"]))
        dataset = Dataset.from_state(state, with_singles=with_singles)
        return cls(dataset, settings, check_fill_value(state["fill_value"]), curve)


@public
class RegressionFit(Frozen):
    """A fitted regression. It owns its data, pickles, and may be queried from several threads."""

    _shared: Shared
    _dataset: Dataset
    _responses: Table
    _y: Floats
    _assumption: Assumption = DEFAULT
    # One for each response, made by the first call of `prediction_interval`.
    _new_errors: "Sequence[NewErrors]" = ()

    def __init__(self, shared: Shared) -> None:
        data = shared.dataset
        # In one step, since the guard on attributes is a tenth of a small fit's time.
        vars(self).update(_shared=shared, _dataset=data, _responses=data.responses, _y=data.y)

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        """A new (m, r) array for complete queries, or for the rows that count if `at` is None. It
        is NaN where no point has weight."""
        raise NotImplementedError

    def _effective_df(self, run: _core.Run) -> Any:
        raise NotImplementedError

    def _held_out_residuals(self, run: _core.Run) -> Floats:
        """(n, r): each row's error in a fit without it, over the root of 1 + that fit's
        `_uncertainty`. It is NaN where there is no such fit."""
        raise NotImplementedError

    def _uncertainty(self, at: Floats, run: _core.Run) -> Floats:
        """About the estimate's variance at each query, over the noise's. Where it is the same
        everywhere it may be left at 0."""
        return np.zeros(len(at))

    def _noise_places(self, at: Floats | None, run: _core.Run) -> Floats | None:
        """Numbers along which the noise changes, (m, 1), if not the queries themselves."""
        return None

    def _band(self, at: Floats, run: _core.Run) -> Floats | None:
        """The lower and upper 95% limits, (2, m, r), if this kind of fit has intervals."""
        return None

    def _source(self) -> "Source":
        """What `tabulate` follows, if this kind of fit is smooth."""
        raise ValueError(
            f"tabulate needs a smooth fit, and a {self._kind} fit is made of steps; "
            "use local_polynomial"
        )

    def _parameters(self) -> dict[str, Any]:
        """What the repr shows."""
        raise NotImplementedError

    def _warn_of_empty(self, count: int, total: int) -> None:
        if self._shared.fill_value is None:
            warn_of_empty(count, total)

    def predict(self, at: Data = None) -> Floats:
        """The estimate at each query: (m,), or (m, r) for several responses.

        `at` is (m, d), one point, or None for the rows of x in their input order. A missing query
        gives NaN. Where no point has weight, the result is `fill_value`.
        """
        with self._shared.settings.running("predicting") as run:
            result: Floats = self._dataset.answer(at, lambda points: self._filled(points, run))
        return result

    def _filled(self, at: Floats | None, run: _core.Run) -> Floats:
        values = self._predict(at, run)
        if not _core.all_finite(np.ascontiguousarray(values)):
            empty, fill = np.isnan(values[:, 0]), self._shared.fill_value
            self._warn_of_empty(int(empty.sum()), len(values))
            values[empty] = np.nan if fill is None else fill
        return values[:, 0] if self._responses.layout.flat else values

    def prediction_interval(self, at: Data = None, *, level: float = 0.95) -> "PredictionInterval":
        """Limits that hold the response of a new row at each query, with the chance `level`.

        They follow noise that is skewed or changes with x. Each row's held-out error is divided by
        the errors' smoothed size there. The limits are `predict(at)` plus the size at the query
        times quantiles of those ratios, which are local too once each tail holds 40 rows. They
        widen where the estimate is uncertain, and with `clusters` they are for a new cluster.

        `lower` and `upper` have the shape of `predict(at)`. Where no point has weight, or no row
        leaves a residual, they are NaN with a warning, whatever `fill_value` is. A call costs one
        or two default `kernel_regression` fits of up to 50,000 rows for each response.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(1, 3, 5000)
        >>> y, new = x * rng.exponential(size=(2, 5000))
        >>> limits = ps.local_polynomial(x, y).prediction_interval(level=0.8)
        >>> np.mean([new < limits.lower, new > limits.upper], axis=1).round(1)
        array([0.1, 0.1])
        """
        from pysmooth._local.inference.interval import PredictionInterval
        from pysmooth._regression.prediction import NewErrors

        tail, dataset = (1 - check_fraction(level, "level")) / 2, self._dataset.widened()
        settings, counts = self._shared.settings, np.zeros(2, dtype=np.int64)

        def evaluate(points: Floats | None) -> Floats:
            at = dataset.x if points is None else points
            places = self._noise_places(points, run)
            limits = np.stack([part(at if places is None else places) for part in parts], axis=1)
            limits *= np.sqrt(1 + self._uncertainty(at, run))[:, None, None]
            limits += self._predict(points, run)[:, :, None]
            counts[:] += np.isnan(limits).any(axis=(1, 2)).sum(), len(limits)
            return limits[:, 0] if self._responses.layout.flat else limits

        with settings.running("prediction intervals") as run, np.errstate(all="ignore"):
            if not self._new_errors:
                residuals, places = self._held_out_residuals(run), self._noise_places(None, run)
                rows = (
                    dataset
                    if places is None
                    else read_dataset(places, None, dataset.weights, "raise")
                )
                self._new_errors = [
                    NewErrors(rows, column, self._assumption, settings, run)
                    for column in residuals.T
                ]
            parts = [errors.limits(tail, run) for errors in self._new_errors]
            limits = dataset.answer(at, evaluate)
        if counts[0]:
            warn(
                f"{counts[0]} of {counts[1]} prediction intervals are NaN: no point has weight "
                "there, or the fit passes through the rows and leaves no residual; smooth more"
            )
        lower, upper = np.moveaxis(limits, -1, 0)
        return PredictionInterval(lower.copy(), upper.copy())

    def tabulate(self, *, tolerance: float = 1e-6, bounds: Data = None) -> "table.Table":
        """A piecewise polynomial that stands in for `predict`, and holds no training rows.

        It takes a local polynomial in up to three columns, unless the kernel is uniform or the
        bandwidth adaptive. The cost is at most 4 million queries, and fewer if they are slow.
        If those do not meet the tolerance, it warns and returns the table that it has reached.

        Parameters
        ----------
        tolerance : the error allowed, as a share of the range of the fit inside the bounds.
        bounds : (low, high) for every column, or one pair per column. None, for all or for one
            end, means the data's. The table is NaN outside.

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
        style : for the curve or contours, such as `color`, `label` or `linestyle`. The rest follows
            its colour. A colour, a label or earlier contours on the axes make contours lines.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> x = np.linspace(0, 6, 200)
        >>> fit = ps.local_polynomial(x, np.sin(x) + np.cos(99 * x) / 4, bandwidth=0.3)
        >>> ax = fit.plot(Figure().subplots())
        >>> ax.get_legend_handles_labels()[1]
        ['fit', '95% interval', 'data']
        """
        return self._plot(ax, read_options(style, data=data, band=band, colorbar=colorbar))

    def _plot(self, ax: "Axes | None", options: PlotOptions) -> "Axes":
        from pysmooth._regression.plot import plot_regression

        return plot_regression(self, ax, options)

    @property
    def residuals(self) -> Floats:
        """`y − predict()`, with one entry per input row."""
        predicted = self.predict()
        return self._responses.values.reshape(predicted.shape) - predicted

    @property
    def effective_df(self) -> Any:
        """The trace of the smoother matrix: roughly, how many parameters the fit spends."""
        with self._shared.settings.running("adding leverages") as run:
            return self._effective_df(run)

    @property
    def cv_curve(self) -> Curve | None:
        """The search's `candidates` and `scores`; None if nothing was cross-validated."""
        curve = self._shared.curve
        return curve and Curve(read_only(curve.candidates), read_only(curve.scores))

    @property
    def cv_score(self) -> float | None:
        """The search's lowest weighted mean squared held-out residual, or None. For serial noise
        it includes the correction for the correlation."""
        return None if self._shared.curve is None else float(self._shared.curve.scores.min())

    def __repr__(self) -> str:
        rows, columns = self._dataset.x.shape
        shown = {"n": rows, "d": columns} | self._parameters()
        return f"{type(self).__name__}({', '.join(f'{k}={brief(v)}' for k, v in shown.items())})"
