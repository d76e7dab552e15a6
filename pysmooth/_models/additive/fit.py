"""A fitted additive model."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import special

from pysmooth import _core
from pysmooth._base.arguments import check_flag, check_fraction, check_integer
from pysmooth._base.public import public
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Floats
from pysmooth._data.containers import as_frame
from pysmooth._data.frames import as_mapping
from pysmooth._data.queries import Queries, read_at
from pysmooth._data.tables import Table
from pysmooth._fit.critical_values import tube_tail
from pysmooth._fit.interval import Interval
from pysmooth._fit.regression import RegressionFit, Shared, without_own_share
from pysmooth._models.additive.assumptions import Assumptions, find_copies
from pysmooth._models.additive.model import Model, fit_model
from pysmooth._models.additive.state import load_model, refit_backfitted, save_model
from pysmooth._models.additive.summary import linear_coefficients, shown_bandwidths, summarise
from pysmooth._models.additive.terms import find_term
from pysmooth._noise.noise import INDEPENDENT
from pysmooth._plot.options import Picture, read_options
from pysmooth._splines.search import Request
from pysmooth._splines.terms import model_matrix

if TYPE_CHECKING:
    from pysmooth._tables.source import Source

# The first format in which an additive model is a penalised spline.
_SPLINE_FORMAT = 6


@public
class Coefficient(NamedTuple):
    """An entry of `AdditiveFit.linear`. Both are NaN where the rows cannot determine it."""

    estimate: float
    standard_error: float


@public
class AdditiveFit(RegressionFit, kind="additive"):
    """What `additive_model` and `smoothing_spline` return. Its `residuals` are on the scale of
    `predict`."""

    _by_query = (*RegressionFit._by_query, "effects", "gradient", "interval")

    _model: Model
    # Whether it came from `smoothing_spline`, whose plot shows the mean and not the effect.
    _plots_mean: bool
    # Made by the first call of `prediction_interval`.
    _size_model: Model | None = None

    def __init__(self, shared: Shared, model: Model, plots_mean: bool) -> None:
        super().__init__(shared._replace(noise=INDEPENDENT), _model=model, _plots_mean=plots_mean)

    def _points(self, at: Floats | None) -> Floats:
        return self._rows.x if at is None else at

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        with np.errstate(all="ignore"):
            return self._model.response.means(self._model.values(None, self._points(at), run))[
                :, None
            ]

    def _effective_df(self, run: _core.Run) -> float:
        return self._model.covariance(run).effective_df

    def _source(self) -> "Source":
        raise ValueError(
            "tabulate is not built for an additive_model; evaluate effects on a grid of each column"
        )

    def _for_rows(self, values: Floats) -> Floats:
        """From a value for each row of a Gaussian model, which may have merged some copies."""
        copies = find_copies(self._rows)
        return values if copies is None else values[copies]

    def _held_out_residuals(self, run: _core.Run) -> Floats:
        if self.family != "gaussian":
            raise ValueError(
                f"prediction_interval cannot be combined with family={self.family!r}; it needs "
                '"gaussian"'
            )
        covariance = self._model.covariance(run)
        residuals = covariance.residuals[:, None] * self._model.response.unit
        return self._for_rows(without_own_share(residuals, covariance.leverages))

    def _uncertainty(self, at: Floats, run: _core.Run) -> Floats:
        matrix = model_matrix(at, self._model.solution.terms)
        return np.maximum(matrix.quadratic_forms(self._model.covariance(run).unscaled, run), 0)

    def _noise_places(self, at: Floats | None, run: _core.Run) -> Floats:
        """A local mean in many columns is slow and vague, so the errors are ordered along one: an
        additive model of their size."""
        if self._size_model is None:
            roots = self._for_rows(np.sqrt(np.abs(self._model.covariance(run).residuals)))
            requests = [
                Request(
                    term.columns, np.full(len(term.columns), np.nan) if term.smooth else None, 1
                )
                for term in self._model.terms
            ]
            rows = self._rows.with_y(roots[:, None])
            self._size_model = fit_model(rows, requests, Assumptions(noise="independent"), run)[0]
        matrix = model_matrix(self._points(at), self._size_model.solution.terms)
        return matrix.multiply(self._size_model.solution.coefficients, run)[:, None]

    def effects(self, at: Data = None) -> Floats:
        """Each term's part of the link, (m, terms), in the order of `terms`.

        Each has a weighted mean of 0 over the rows. With `intercept` they add up to `predict`, or
        to its logit or logarithm. `at` is as for `predict`.

        Examples
        --------
        >>> x = np.random.default_rng(0).random((200, 2))
        >>> fit = ps.additive_model(x, x[:, 0] ** 2 + 3 * x[:, 1])
        >>> np.diff(fit.effects([[0.1, 0.1], [0.5, 0.6]]), axis=0).round(6)
        array([[0.24, 1.5 ]])
        """

        def evaluate(points: Floats | None, run: _core.Run) -> Floats:
            effects = np.empty((len(x := self._points(points)), len(self._model.terms)))
            for j in range(effects.shape[1]):
                effects[:, j] = self._model.values(j, x, run) * self._model.response.unit
            return effects

        with np.errstate(all="ignore"):
            result: Floats = self._answer(at, "effects", evaluate)
        return result

    def gradient(self, at: Data = None) -> Floats:
        """The first derivatives of `predict`, (m, d), per second along dates and NaN along a
        category. There is no d axis if x was (n,).

        Examples
        --------
        >>> x = np.arange(20.0)
        >>> ps.smoothing_spline(x, x**2).gradient([1, 4]).round(4)
        array([2., 8.])
        """
        model, layout = self._model, self._rows.layout

        def evaluate(points: Floats | None, run: _core.Run) -> Floats:
            slopes = np.full((x := self._points(points)).shape, np.nan)
            for column in set(range(layout.width)) - layout.categories.keys():
                slopes[:, column] = model.values(None, x, run, column) * layout.unit
            slopes *= model.response.slopes(model.values(None, x, run))[:, None]
            return slopes[:, 0] if layout.flat else slopes

        with np.errstate(all="ignore"):
            result: Floats = self._answer(at, "gradient", evaluate)
        return result

    def _fields(
        self, j: int | None, x: Floats, tail: float, run: _core.Run, derivative: int | None = None
    ) -> Floats:
        """Those of an `Interval`, (m, 4), for a term's effect or for the mean."""
        model, response = self._model, self._model.response
        centres, errors = model.values(j, x, run, derivative), model.errors(j, x, run, derivative)
        margins = -special.stdtrit(model.covariance(run).freedom, tail / 2) * errors
        fields = np.column_stack([centres, errors, centres - margins, centres + margins])
        if j is not None:
            return fields * response.unit * (1 if derivative is None else self._rows.layout.unit)
        if derivative is not None:
            slopes = response.slopes(model.values(None, x, run)) * self._rows.layout.unit
            return fields * slopes[:, None]
        fields = response.means(fields)
        fields[:, 1] = errors * response.slopes(centres)
        return fields

    def _limits(self, at: Floats | None, tail: float, run: _core.Run) -> Floats:
        return self._fields(None, self._points(at), tail, run)[:, None]

    def _read_queries(self, at: Data, options: dict[str, Any]) -> Queries:
        """With `term`, they may hold only that term's columns, and the others are filled in."""
        layout = self._rows.layout
        if options.get("term") is None or isinstance(at, Table):
            return self._rows.read_at(at)
        columns = self._model.terms[find_term(options["term"], self._model.terms, layout)].columns
        by_name = layout.names and (as_frame(at, "at") or as_mapping(at) is not None)
        if layout.width == 1 or (not by_name and np.shape(at)[-1:] == (layout.width,)):
            return self._rows.read_at(at)
        queries = read_at(at, layout.some(columns))
        values = np.repeat(self._rows.x[:1], len(queries.table.values), axis=0)
        values[:, columns] = queries.table.values
        return queries._replace(table=Table(values, layout, queries.table.missing))

    def _one_column(self, j: int | None, option: str) -> int:
        layout = self._rows.layout
        columns = range(layout.width) if j is None else self._model.terms[j].columns
        if len(columns) > 1:
            other = f"term={None if j is None else self.terms[j]!r}"
            raise ValueError(f"{option} cannot be combined with {other}; name a term in one column")
        return columns[0]

    def interval(
        self,
        at: Data = None,
        *,
        term: Any = None,
        level: float = 0.95,
        simultaneous: bool = False,
        derivative: int = 0,
    ) -> Interval:
        """Confidence limits for the mean or for one effect, around the estimate itself.

        They come from the coefficients' posterior covariance, which allows for the other terms, for
        the bias of smoothing and for the error in its choice. They follow `weights`, `clusters`,
        serial noise and noise of unequal size, and they widen in gaps and beyond the rows.

        Parameters
        ----------
        at : the queries, as for `predict`. With `term` they need only that term's columns.
        term : a term's name, or one of its columns, for limits on the scale of `effects`. With None
            they are found on the link scale and mapped to that of `predict`.
        level : the chance that the limits hold, in (0, 1).
        simultaneous : whether they hold over the column's whole range at once.
        derivative : 0, or 1 for the slope, which is per second along dates. This and `simultaneous`
            need a term in one column, or a model of one column.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(-3, 3, (5000, 2))
        >>> fit = ps.additive_model(x, np.sin(x[:, 0]) + x[:, 1] + rng.normal(0, 0.3, 5000))
        >>> peak = fit.interval(np.pi / 2, term="x0")
        >>> bool(0.9 < peak.lower < peak.upper < 1.1)
        True
        """
        model, layout, tail = self._model, self._rows.layout, 1 - check_fraction(level, "level")
        j, along = None if term is None else find_term(term, model.terms, layout), None
        if check_integer(derivative, "derivative", low=0, high=1):
            along = self._one_column(j, "derivative=1")
            if along in layout.categories:
                raise ValueError(
                    f"derivative=1 cannot be combined with categorical on {layout.label(along)}"
                )
        with self._settings.running("standard errors") as run, np.errstate(all="ignore"):
            if check_flag(simultaneous, "simultaneous"):
                if category := layout.categories.get(self._one_column(j, "simultaneous=True")):
                    tail /= len(category.levels)
                else:
                    tail = tube_tail(model.path_length(j, along, run), tail)
            self._warn_if_saturated(run)

        def evaluate(points: Floats | None, run: _core.Run) -> Floats:
            fields = self._fields(j, self._points(points), tail, run, along)
            like_gradient = j is None and along is not None and not layout.flat
            return fields[:, None] if like_gradient else fields

        with np.errstate(all="ignore"):
            queries = None if at is None else self._read_queries(at, {"term": term})
            fields = self._answer(queries, "intervals", evaluate)
        return Interval(*(field.copy() for field in np.moveaxis(fields, -1, 0)))

    def _warn_if_saturated(self, run: _core.Run) -> None:
        if math.isnan(self._model.covariance(run).freedom):
            warn(
                "the fit passes through the rows and leaves no residual, so standard errors are NaN"
            )

    @property
    def linear(self) -> dict[str, Coefficient]:
        """Each linear term's slope (per second along dates), and each `name[level]`'s difference
        from the reference level, on the link scale, with its standard error."""
        with self._settings.running("standard errors") as run, np.errstate(all="ignore"):
            if found := linear_coefficients(self._model, run):
                self._warn_if_saturated(run)
        return {name: Coefficient(*both) for name, both in found.items()}

    def summary(self) -> str:
        """A table of the terms, to print: each smooth one's degrees of freedom, degree, bandwidth
        and spread over the rows, the `linear` ones with their p-values, and the reference levels.

        Examples
        --------
        >>> x = np.random.default_rng(0).random((200, 2))
        >>> fit = ps.additive_model(x, np.sin(x.sum(axis=1)), linear=[1])
        >>> print(fit.summary())  # doctest: +ELLIPSIS
        Additive model: gaussian, 200 rows, ...
        """
        with self._settings.running("standard errors") as run, np.errstate(all="ignore"):
            self._warn_if_saturated(run)
            return summarise(self._model, self.intercept, run)

    def plot(
        self,
        ax: Any = None,
        *,
        data: bool = True,
        band: bool = True,
        colorbar: bool = True,
        **style: Any,
    ) -> Any:
        """Draw a panel for each term, and return their Matplotlib axes as a flat array.

        A panel shows the effect on the link scale with its pointwise 95% `interval`, and marks
        where the rows lie. Two columns of numbers give contours. The one panel of a
        `smoothing_spline` shows the mean itself, with the data. `ax` holds axes for each term, by
        default those of a new figure. The options are those of `RegressionFit.plot`. It needs the
        extra `pysmooth-core[plot]`.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> x = np.random.default_rng(0).random((200, 2))
        >>> panels = ps.additive_model(x, np.sin(x.sum(axis=1))).plot(Figure().subplots(1, 2))
        >>> [panel.get_xlabel() for panel in panels]
        ['x0', 'x1']
        """
        if self._plots_mean and np.ndim(ax) and np.size(ax):
            ax = np.ravel(ax)[0]
        with np.errstate(all="ignore"):
            return np.ravel(
                self._plot(ax, read_options(style, data=data, band=band, colorbar=colorbar))
            )

    def _picture(self, run: _core.Run) -> Picture:
        from pysmooth._plot.panels import Panel, PanelsPicture

        if self._plots_mean:
            return super()._picture(run)
        model, x, scale = self._model, self._rows.x, {"gaussian": "", "binomial": " on the logit"}

        def panel(j: int) -> Panel:
            columns = model.terms[j].columns

            def filled(at: Floats) -> Floats:
                points = np.zeros((len(at), x.shape[1]))
                points[:, columns] = at
                return points

            return Panel(
                f"effect{scale.get(self.family, ' on the log')}",
                x.take(columns, axis=1),
                model.terms[j].layout,
                lambda at: model.values(j, filled(at), run) * model.response.unit,
                lambda at: self._fields(j, filled(at), 0.05, run)[:, 2:].T,
            )

        return PanelsPicture("terms", [panel(j) for j in range(len(model.terms))])

    @property
    def terms(self) -> tuple[str, ...]:
        """Their names, in the order of the columns: a column's own, "x0" and so on if x has none,
        and "a:b" for a pair."""
        return tuple(term.name for term in self._model.terms)

    @property
    def intercept(self) -> float:
        """The link's weighted mean over the rows."""
        model = self._model
        with self._settings.running("centring") as run, np.errstate(all="ignore"):
            stored = float(model.column_means(run) @ model.solution.coefficients)
        return model.response.origin + model.response.unit * stored

    @property
    def bandwidth(self) -> dict[str, Any]:
        """By smooth term: a length, or one per column of a pair, with λ for a category. Passed back
        with `degree`, it gives the same fit. Infinity leaves one polynomial."""
        return shown_bandwidths(self._model)

    @property
    def degree(self) -> dict[str, int]:
        """By smooth term: the degree of the polynomial that has no roughness."""
        pairs = zip(self._model.terms, self._model.solution.smoothing, strict=True)
        return {term.name: one.degree for term, one in pairs if term.smooth}

    @property
    def family(self) -> str:
        """The family's name."""
        return self._model.assumptions.family

    @property
    def noise(self) -> str:
        """What the fit assumes of its noise: "independent", "tied" or "serial"."""
        kind = self._model.assumptions.noise
        return "independent" if kind == "auto" else kind

    def _parameters(self) -> dict[str, Any]:
        return {"family": self.family, "terms": len(self.terms)}

    def _state(self) -> dict[str, Any]:
        return self._shared.state() | save_model(self._model) | {"plots_mean": self._plots_mean}

    @classmethod
    def _migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        return (
            state if version >= _SPLINE_FORMAT else refit_backfitted(state) | {"plots_mean": False}
        )

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        shared = Shared.from_state(state)
        plots_mean = check_flag(state["plots_mean"], "plots_mean")
        return cls(shared, load_model(state, shared.rows), plots_mean)
