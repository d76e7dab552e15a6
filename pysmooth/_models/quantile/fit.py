"""Fitted local quantiles."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.arguments import check_fraction
from pysmooth._base.cached import cached
from pysmooth._base.frozen import read_only
from pysmooth._base.public import public
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Floats
from pysmooth._data.rows import Rows
from pysmooth._fit.interval import Interval
from pysmooth._fit.regression import Shared
from pysmooth._fit.windowed import LocalCurveFit
from pysmooth._models.quantile.model import UNSOLVED, Quantiles, read_levels
from pysmooth._models.quantile.pilot import without_wild_rows
from pysmooth._models.quantile.ties import TiedValues
from pysmooth._noise.weights import informative_weights, sampling_units
from pysmooth._plot.options import Picture, read_options
from pysmooth._windows.window import Window

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pysmooth._tables.source import Source

# An interval needs a window in which at least this many rows are expected beyond the quantile.
_LEAST_BEYOND = 0.5
# The outer limit's least distance from the centre, in those of the inner limit, for each row that a
# window lacks beyond the quantile. This suits normal, exponential and Student's tails.
_OUTER_PER_MISSING_ROW = 2
# Each point of a plotted surface visits its window's rows, so more rows than this get a coarser
# mesh. Its step is the kernel's standard deviation, so interpolation adds at most a quarter to the
# smoothing bias.
_MOST_ROWS_FOR_FINE_MESH = 10_000


@public
class LocalQuantileFit(LocalCurveFit, kind="local quantile"):
    """What `local_quantile` returns. With a sequence `q`, results have a last axis for it."""

    # Made by the first call of `interval`.
    _with_errors: "Sequence[Quantiles]" = ()

    def __init__(self, shared: Shared, window: Window, q: Floats) -> None:
        super().__init__(shared, _window=window)
        rows, self._q, self._levels = shared.rows, q, np.unique(q)
        self._level_of = np.searchsorted(self._levels, q)
        with shared.settings.running("fitting") as run:
            self._sizer = window.sizer(rows, run)
        self._models = self._compiled(self._sizer)

    def _compiled(self, sizer: _core.WindowSizer) -> list[Quantiles]:
        rows = self._rows
        return [Quantiles(rows, c, sizer, rows.clusters) for c in range(rows.y.shape[1])]

    def _models_for_limits(self, run: _core.Run) -> "Sequence[Quantiles]":
        if not self._with_errors:
            rows, sizer = self._rows, self._center_sizer(run)
            models = self._models if sizer is self._sizer else self._compiled(sizer)
            flags = informative_weights(rows, self._window, run)
            self._with_errors = [
                model.for_informative_weights(sampling_units(rows)) if flag else model
                for model, flag in zip(models, flags, strict=True)
            ]
        return self._with_errors

    def _evaluate(
        self, at: Floats | None, degree: int, run: _core.Run, critical: float | None = None
    ) -> tuple[Floats, NDArray[np.int8], list[Floats]]:
        """The quantiles, (m, r, distinct levels), the degrees and the errors. The quantiles are
        sorted at each query, so that their curves never cross."""
        own = degree == self.degree and critical is None
        models = self._models if own else self._models_for_limits(run)
        parts = [m.evaluate(at, degree, self._levels, run, None, critical) for m in models]
        values, degrees, errors = zip(*parts, strict=True)
        lowest = np.minimum.reduce(degrees)
        if unsolved := np.count_nonzero(lowest == UNSOLVED):
            warn(
                f"{unsolved} of {len(lowest)} queries are NaN, because their design is too "
                "ill-conditioned for the simplex method to converge; lower the degree"
            )
        found = np.stack(values, axis=1)
        found = self._bridged(found, at, run) if own else found
        return np.sort(found), lowest, list(errors)

    def _stabilised(self, rows: Rows) -> Rows:
        return without_wild_rows(rows)

    def _filled(self, at: Floats | None, run: _core.Run) -> Floats:
        values, degrees, _ = self._evaluate(at, self.degree, run)
        self._warn_of_empty(int(np.count_nonzero(degrees == -1)), len(values))
        if self._shared.fill_value is not None:
            values[degrees == -1] = self._shared.fill_value
        values = values[:, :, self._level_of]
        return values[:, 0] if self._responses.layout.flat else values

    def _local(self, at: Floats | None, run: _core.Run) -> Floats:
        parts = [model.evaluate(at, self.degree, self._levels, run)[0] for model in self._models]
        return np.stack(parts, axis=1)

    def _curve(self, at: Floats, run: _core.Run, order: int = 0) -> Floats:
        return self._bridged(self._local(at, run), at, run)

    def _degrees(self, at: Floats | None, run: _core.Run) -> NDArray[np.int8]:
        return self._models[0].evaluate(at, self.degree, self._levels[:1], run)[1]

    def _source(self) -> "Source":
        raise ValueError(
            "tabulate needs a smooth fit, and local_quantile has many small jumps; "
            "predict on a grid instead"
        )

    def _effective_df(self, run: _core.Run) -> Any:
        rows = self._rows
        leverages = self._window.smoother(rows, run).leverages(None, run)
        return float(np.sum(leverages if rows.weights is None else leverages * rows.weights))

    @property
    def residuals(self) -> Floats:
        """`y − predict()`, with one entry per input row."""
        predicted = self.predict()
        shape = predicted.shape[: predicted.ndim - self._q.ndim] + (1,) * self._q.ndim
        return self._responses.values.reshape(shape) - predicted

    @property
    def q(self) -> Any:
        """The level, or the levels in the order given."""
        return read_only(self._q) if self._q.ndim else float(self._q)

    @property
    def _part_labels(self) -> list[float] | None:
        return self._q.tolist() if self._q.ndim else None

    @cached
    def _ties(self) -> "tuple[list[TiedValues], LocalQuantileFit | None]":
        """Each response's tied values and, if there are any, a fit to responses whose ties are
        spread."""
        ties = [TiedValues(self._rows, c) for c in range(len(self._models))]
        if not any(ties):
            return ties, None
        rows = self._rows.with_y(np.column_stack([tied.spread for tied in ties]))
        return ties, LocalQuantileFit(self._shared._replace(rows=rows), self._window, self._q)

    def _limits(self, at: Floats | None, tail: float, run: _core.Run) -> Floats:
        ties, spread = self._ties
        if spread is None:
            return self._untied_limits(at, tail, run)
        fields = spread._untied_limits(at, tail, run)
        center = self._evaluate(at, self._center_degree, run)[0][:, :, self._level_of]
        for c, tied in enumerate(ties):
            if tied:
                tied.widen(fields[:, c], center[:, c])
        return fields

    def _untied_limits(self, at: Floats | None, tail: float, run: _core.Run) -> Floats:
        from pysmooth._fit.critical_values import LEAST_FREEDOM, critical_values

        normal = float(critical_values(tail, np.array([np.inf]), 0)[0])
        center, _, errors = self._evaluate(at, self._center_degree, run, max(normal, 1))
        share, freedom, downwards, upwards, rows = np.moveaxis(np.stack(errors, axis=1), -1, 0)
        if self._rows.clusters is None:
            freedom = np.maximum(freedom, LEAST_FREEDOM)
        beyond = rows * np.minimum(self._levels, 1 - self._levels)
        share = np.where((beyond >= _LEAST_BEYOND) & (freedom > 1e-6), share, np.nan)
        width = share * critical_values(tail, np.fmax(np.minimum(freedom, rows - 1), 1), 0)
        error = share * (downwards / 2 + upwards / 2)
        # With fewer than −log(tail/2) rows expected beyond the quantile, there may well be none.
        # They then cannot give the outer limit, so it is extrapolated from the inner one.
        least = _OUTER_PER_MISSING_ROW * (-math.log(tail / 2) - beyond)
        below = np.maximum(downwards, upwards * least * (self._levels < 0.5))
        above = np.maximum(upwards, downwards * least * (self._levels > 0.5))
        fields = center, error, center - width * below, center + width * above
        limits = self._widened_for_serial_noise(np.stack(fields, axis=-1), tail)
        return self._away_from_rows(limits, at, tail, run)[:, :, self._level_of]

    def interval(self, at: Data = None, *, level: float = 0.95) -> Interval:
        """Pointwise confidence limits for the quantile, corrected for smoothing bias.

        The `center` is the fit of one degree more at the same bandwidth or span. The limits follow
        Woodruff's method. The share of the rows below the true curve has a known standard error,
        whatever the noise. That error is converted to the scale of y through the quantiles of the
        window's residuals, so the limits are asymmetric under skewed noise. Each field has the
        shape of `predict(at)`.

        Tied responses, such as counts, are first spread over an interval around their value. A
        limit that falls in such an interval is then widened to include that value.

        Where only a few rows are expected beyond the quantile, the outer limit is extrapolated from
        the inner one. With less than half a row, the limits are NaN, with a warning. For the range
        of a new row, fit two levels instead.

        The limits widen in gaps and beyond the rows. Far beyond them, and at an unseen level, they
        are NaN. If the weights depend on the response, as a survey's may, the variance is a
        sandwich.

        Parameters
        ----------
        at : the queries, as for `predict`.
        level : the confidence level, in (0, 1).

        References
        ----------
        Woodruff (1952), Confidence intervals for medians and other position measures, JASA 47.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(0, 1, 5000)
        >>> limits = ps.local_quantile(x, x + rng.random(5000), q=0.9, bandwidth=0.1).interval(0.5)
        >>> bool(1.35 < limits.lower < 1.4 < limits.upper < 1.45)
        True
        """
        advice = "too few rows there lie beyond the quantile; widen the bandwidth or span"
        tail = 1 - check_fraction(level, "level")
        return self._interval(at, lambda points, run: self._limits(points, tail, run), advice)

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

        One column gives the data (5,000 of the rows, if there are more) and a curve for each level;
        a single level also gets its pointwise 95% `interval`. Two give contours of a single level
        near the data. The options are those of `RegressionFit.plot`. It needs the extra
        `pysmooth-core[plot]`.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> x = np.linspace(0, 6, 200)
        >>> fit = ps.local_quantile(x, np.sin(x) + np.cos(99 * x), q=[0.1, 0.9], bandwidth=0.5)
        >>> fit.plot(Figure().subplots()).get_legend_handles_labels()[1]
        ['q = 0.1', 'q = 0.9', 'data']
        """
        axes: Axes = self._plot(ax, read_options(style, data=data, band=band, colorbar=colorbar))
        return axes

    def _picture(self, run: _core.Run) -> Picture:
        from pysmooth._plot.quantiles import QuantilesPicture

        def band(at: Floats) -> Floats:
            with np.errstate(all="ignore"):
                limits = self._limits(at, 0.05, run)
            lowest = limits[:, :, self._q.argmin()] if self._q.ndim else limits
            return np.moveaxis(lowest[..., 2:], -1, 0)

        def values(at: Floats) -> Floats:
            return self._evaluate(at, self.degree, run)[0]

        rows, window, detail = self._rows, self._window, None
        plain = rows.layout.geometry is None and window.span is None and window.lengths.ndim == 1
        if plain and len(rows.x) > _MOST_ROWS_FOR_FINE_MESH:
            detail = window.lengths * window.kernel.deviation(rows.layout.dim)
        return QuantilesPicture(rows, self._levels, values, band, detail)

    def _parameters(self) -> dict[str, Any]:
        return {"q": self.q} | super()._parameters()

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"q": self._q.tolist()}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        shared = Shared.from_state(state)
        return cls(shared, Window.from_state(state, shared.rows), read_levels(state["q"]))
