"""A fitted additive model."""

import contextlib
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np
from scipy import special

from pysmooth import _core
from pysmooth._base.arguments import check_flag, check_fraction, check_integer
from pysmooth._base.public import public
from pysmooth._base.runtime import warn
from pysmooth._base.types import Backend, Data, Floats, NoiseKind, SplineFamily
from pysmooth._data.queries import Queries
from pysmooth._data.tables import Table, query_source
from pysmooth._fit.base import Joined
from pysmooth._fit.frames import Columns, make_frame, tidy_frame
from pysmooth._fit.interval import Interval, interval_of
from pysmooth._fit.regression import RegressionFit, Shared, without_own_share
from pysmooth._models.additive.assumptions import Assumptions, find_copies
from pysmooth._models.additive.likelihood import Likelihood
from pysmooth._models.additive.limits import Estimates, tail_of_contrasts, whole_range
from pysmooth._models.additive.model import Model, fit_model
from pysmooth._models.additive.queries import (
    Given,
    find_given,
    fixed_columns,
    grid_over,
    read_contrast,
    read_given,
)
from pysmooth._models.additive.random import variances_of_new_levels
from pysmooth._models.additive.rowless import RowlessModel, load_rowless, save_rowless
from pysmooth._models.additive.state import (
    load_model,
    refit_backfitted,
    save_model,
    with_keys_of_format_7,
)
from pysmooth._models.additive.summary import (
    Linear,
    linear_coefficients,
    shown_bandwidths,
    summarise,
)
from pysmooth._models.additive.terms import find_term, read_requests
from pysmooth._noise.noise import INDEPENDENT
from pysmooth._plot.options import Picture, PlotOptions, read_options

if TYPE_CHECKING:
    from pysmooth._tables.source import Source

# The first format in which an additive model is a penalised spline.
_SPLINE_FORMAT = 6
_INSTEAD_OF_RESIDUALS = "compare y with predict(x) in a chunk or a sample"


@public
class Coefficient(NamedTuple):
    """An entry of `AdditiveFit.linear`. Both are NaN where the rows cannot determine it."""

    estimate: float
    standard_error: float


@public
class AdditiveFit(RegressionFit, kind="additive"):
    """What `additive_model` and `smoothing_spline` return. Its `residuals` are on the scale of
    `predict`. One from `pysmooth.dask` holds no rows, so it needs queries, and has no residuals."""

    _by_query = (*RegressionFit._by_query, "contrast", "effects", "gradient", "interval")
    _by_row = (*RegressionFit._by_row, "deviance_residuals")
    _picture_options = ("term", "residuals")

    _model: Model
    # Whether it came from `smoothing_spline`, whose plot shows the mean and not the effect.
    _plots_mean: bool
    # Made by the first call of `prediction_interval`.
    _size_model: Model | None = None

    def __init__(self, shared: Shared, model: Model, plots_mean: bool) -> None:
        super().__init__(shared._replace(noise=INDEPENDENT), _model=model, _plots_mean=plots_mean)

    @property
    def _holds_rows(self) -> bool:
        return not isinstance(self._model, RowlessModel)

    @property
    def _row_count(self) -> int:
        return super()._row_count if self._holds_rows else self._model.response.rows

    def _require_rows(self, what: str, advice: str) -> None:
        if not self._holds_rows:
            raise ValueError(f"{what} needs the rows, and a fit to chunks holds none; {advice}")

    @contextlib.contextmanager
    def _with_errors(self) -> Iterator[_core.Run]:
        """For work that needs the coefficients' covariance."""
        with self._settings.running("standard errors") as run, np.errstate(all="ignore"):
            if math.isnan(self._model.uncertainty(run).freedom):
                warn(
                    "the fit passes through the rows and leaves no residual, so standard errors "
                    "are NaN"
                )
            yield run

    def _find_term(self, term: Any) -> int | None:
        return None if term is None else find_term(term, self._model.terms, self._rows.layout)

    def _given(self, at: Data, term: Any) -> Given:
        """Queries may leave out random columns or, with `term`, all but that term's."""
        layout = self._rows.layout
        if (j := self._find_term(term)) is not None:
            return find_given(at, layout, self._model.terms[j].columns)
        if len(fixed := fixed_columns(layout)) == layout.width:
            return Given(fixed, layout)
        return find_given(at, layout, fixed, set(range(layout.width)).difference(fixed))

    def _read_queries(self, at: Data, options: dict[str, Any]) -> Queries:
        if isinstance(at, Table):
            return Queries(at, False)
        return read_given(at, self._given(at, options.get("term")), self._rows)

    def _answer(self, at: Data, *arguments: Any, **options: Any) -> Any:
        if at is None:
            self._require_rows("at=None, as in residuals,", "pass the queries as at")
        else:
            queries = at if type(at) is Queries else self._read_queries(at, {})
            at = queries._replace(table=self._rows.read_at(queries.table).table)
        return super()._answer(at, *arguments, **options)

    def _points(self, at: Floats | None) -> Floats:
        return self._rows.x if at is None else at

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        with np.errstate(all="ignore"):
            return self._model.response.means(self._model.values(None, self._points(at), run))[
                :, None
            ]

    def _effective_df(self, run: _core.Run) -> float:
        return self._model.uncertainty(run).effective_df

    def _source(self) -> "Source":
        raise ValueError(
            "tabulate is not built for additive_model or smoothing_spline; evaluate predict or "
            "effects on a grid instead"
        )

    def _for_rows(self, values: Floats) -> Floats:
        """Expand values for a Gaussian model's rows, whose copies may be merged, to the fit's
        rows."""
        copies = find_copies(self._rows)
        return values if copies is None else values[copies]

    def _held_out_residuals(self, run: _core.Run) -> Floats:
        self._require_rows("prediction_interval", "fit a sample of the rows in memory for that")
        if self.family != "gaussian":
            raise ValueError(
                f"prediction_interval cannot be combined with family={self.family!r}; it needs "
                '"gaussian"'
            )
        model = self._model
        residuals = model.residuals(run)[:, None] * model.response.unit
        return self._for_rows(without_own_share(residuals, model.covariance(run).leverages(run)))

    def _uncertainty(self, at: Floats, run: _core.Run) -> Floats:
        model = self._model
        of_fit = Estimates(model, None, at, run).unscaled_variances()
        return of_fit + variances_of_new_levels(model.solution, model.factor, at)

    def _noise_places(self, at: Floats | None, run: _core.Run) -> Floats:
        """The position of each point on the one axis along which errors are compared. That axis is
        an additive model of the errors' size, since a local mean in many columns is slow and
        imprecise."""
        if self._size_model is None:
            roots = self._for_rows(np.sqrt(np.abs(self._model.residuals(run))))
            rows = self._rows.with_y(roots[:, None])
            requests = read_requests(rows, self._model.terms, degree=1)
            self._size_model = fit_model(rows, requests, Assumptions(noise="independent"), run)[0]
        return self._size_model.values(None, self._points(at), run)[:, None]

    def effects(self, at: Data = None) -> Floats:
        """Each term's part of the link, (m, terms), in the order of `terms`.

        Each has a weighted mean of 0 over the rows, except that a random effect has a mean of 0 in
        the population. With `intercept` they add up to `predict`, or to its logit or logarithm.
        `at` is as for `predict`.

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
        """The fields of an `Interval`, (m, 4), for a term's effect or for the mean."""
        model, response = self._model, self._model.response
        fields = Estimates(model, j, x, run, derivative).fields(tail)
        if j is not None:
            return fields * response.unit * (1 if derivative is None else self._rows.layout.unit)
        if derivative is not None:
            slopes = response.slopes(model.values(None, x, run)) * self._rows.layout.unit
            return fields * slopes[:, None]
        means = response.means(fields)
        means[:, 1] = fields[:, 1] * response.slopes(fields[:, 0])
        return means

    def _limits(self, at: Floats | None, tail: float, run: _core.Run) -> Floats:
        return self._fields(None, self._points(at), tail, run)[:, None]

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
        j, along = self._find_term(term), None
        if check_integer(derivative, "derivative", low=0, high=1):
            along = self._one_column(j, "derivative=1")
            if along in layout.categories:
                raise ValueError(
                    f"derivative=1 cannot be combined with categorical on {layout.label(along)}"
                )
        with self._with_errors() as run:
            if check_flag(simultaneous, "simultaneous"):
                if category := layout.categories.get(self._one_column(j, "simultaneous=True")):
                    tail /= len(category.levels)
                else:
                    path = Estimates(model, j, whole_range(model, j or 0), run, along)
                    tail = path.simultaneous_tail(tail)

        def evaluate(points: Floats | None, run: _core.Run) -> Floats:
            fields = self._fields(j, self._points(points), tail, run, along)
            like_gradient = j is None and along is not None and not layout.flat
            return fields[:, None] if like_gradient else fields

        with np.errstate(all="ignore"):
            queries = None if at is None else self._read_queries(at, {"term": term})
            fields = self._answer(queries, "intervals", evaluate)
        return interval_of(fields)

    def _joined(
        self, name: str, at: Data, rows: Table, /, *arguments: Any, **options: Any
    ) -> Joined | None:
        if name != "contrast":
            return None
        reference = arguments[0] if arguments else options.get("reference")
        queries = read_contrast(at, reference, self._rows, self._model.terms)
        return Joined(queries, options | {"reference": None})

    def contrast(
        self, at: Data, reference: Data, *, level: float = 0.95, simultaneous: bool = False
    ) -> Interval:
        """Confidence limits for link(at) − link(reference).

        That is a difference of means, a log odds ratio or a log rate ratio, by the family. It may
        compare doses, or two groups' curves. At the reference itself it is exactly 0.

        Parameters
        ----------
        at : the queries. As a dict or a frame they may hold only some of the columns of x, and a
            column that `reference` also leaves out is taken to be the same in both. In a dict, one
            value stands for a whole column.
        reference : one point, or one for each query.
        level : the chance that the limits hold, in (0, 1).
        simultaneous : whether they hold at all these queries at once.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(0, 3, (20_000, 2))
        >>> y = rng.random(20_000) < 1 / (1 + np.exp(2 - x[:, 0] - np.sin(x[:, 1])))
        >>> fit = ps.additive_model(x, y, family="binomial")
        >>> fit.contrast({"x0": [1, 2]}, {"x0": 1}).center.round(1)
        array([0., 1.])
        """
        model, rows, tail = self._model, self._rows, 1 - check_fraction(level, "level")
        simultaneous = check_flag(simultaneous, "simultaneous")
        # Groups hand over a table in which the queries are joined to their references already.
        both = (
            Queries(at, False)
            if isinstance(at, Table)
            else read_contrast(at, reference, rows, model.terms)
        )

        def evaluate(joined: Floats) -> Floats:
            halves = joined.reshape(-1, 2, rows.layout.width).swapaxes(0, 1)
            x, bases = (
                rows.read_at(Table(half, rows.layout, None)).table.values for half in halves
            )
            own = tail_of_contrasts(model, x, bases, tail, run) if simultaneous else tail
            return Estimates(model, None, x, run, None, bases).fields(own) * model.response.unit

        with self._with_errors() as run:
            fields = both.answer(evaluate)
        return interval_of(fields)

    def _frame_queries(self, at: Data, term: Any) -> tuple[Table | None, Columns]:
        layout, j = self._rows.layout, self._find_term(term)
        if at is not None:
            given = self._given(at, term)
            source = query_source(at, given.layout, "at")
            table = read_given(source, given, self._rows).table
            return table, Columns.given(source, *given, layout)
        if j is None:
            return super()._frame_queries(at, None)
        grid = grid_over(self._model.terms[j], self._rows)
        return Table(grid, layout, None), Columns.stored(grid, layout, self._model.terms[j].columns)

    def to_frame(
        self, at: Data = None, *, term: Any = None, level: float = 0.95, backend: Backend = "pandas"
    ) -> Any:
        """The queries with their estimates and limits, as a data frame.

        It is that of `RegressionFit.to_frame`. With `term` the estimate is that term's effect, as
        in `interval`, and the queries are by default a grid over its rows.

        Examples
        --------
        >>> x = np.random.default_rng(0).random((200, 2))
        >>> frame = ps.additive_model(x, np.sin(x.sum(axis=1))).to_frame(term="x1")
        >>> list(frame.columns), len(frame)
        (['x1', 'estimate', 'lower', 'upper'], 200)
        """
        return tidy_frame(self, at, term, level, backend)

    def _linear(self, *, with_freedom: bool) -> Linear:
        if all(term.smooth or term.random for term in self._model.terms):
            return Linear([], *np.empty((3, 0)))
        with self._with_errors() as run:
            return linear_coefficients(self._model, run, with_freedom=with_freedom)

    @property
    def linear(self) -> dict[str, Coefficient]:
        """Each linear term's slope (per second along dates), and each `name[level]`'s difference
        from the reference level, on the link scale, with its standard error."""
        names, estimates, errors, _ = self._linear(with_freedom=False)
        return dict(zip(names, map(Coefficient, estimates.tolist(), errors.tolist()), strict=True))

    def coefficients(self, level: float = 0.95, *, backend: Backend = "pandas") -> Any:
        """The entries of `linear` as a data frame, with confidence limits and p-values.

        Its columns are `name`, `estimate`, `standard_error`, `lower`, `upper` and `p_value`. All
        are on the link scale. A coefficient that separates the outcomes has no limits or p-value,
        but `tests` still has its term's. `backend` is "pandas", "polars" or "pyarrow".

        Examples
        --------
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
        >>> ps.additive_model(x, 2 * x + noise, linear=[0]).coefficients().round(1)
          name  estimate  standard_error  lower  upper  p_value
        0   x0       2.0             0.0    2.0    2.0      0.0
        """
        tail, found = 1 - check_fraction(level, "level"), self._linear(with_freedom=True)
        with np.errstate(all="ignore"):
            margins = -special.stdtrit(found.freedom, tail / 2) * found.errors
            columns = {
                "name": np.array(found.names, dtype=str),
                "estimate": found.estimates,
                "standard_error": found.errors,
                "lower": found.estimates - margins,
                "upper": found.estimates + margins,
                "p_value": found.p_values,
            }
        return make_frame(columns, backend)

    def tests(self, *, interactions: bool = False, backend: Backend = "pandas") -> Any:
        """A data frame with a row for each term, which tells whether its effect is real.

        Its columns are `term`; `df`, the term's effective degrees of freedom; `p_value`, for no
        effect at all; `p_linear`, for a straight line, a plane, or a line for each level; and
        `concurvity`, the share of the term's variation that the other terms could take on. An entry
        is NaN where it means nothing, as `p_linear` does for a cycle. The p-values allow for
        `weights`, `clusters`, serial noise and random effects, and take no account of `monotone`.

        Parameters
        ----------
        interactions : whether to add `p_interaction`, for the hypothesis that a pair is the sum of
            its columns' own effects. With a category, that means parallel curves.
        backend : "pandas", "polars" or "pyarrow".

        Examples
        --------
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 500, 3))
        >>> tests = ps.additive_model(x, np.cos(x[:, 0]) + x[:, 1] + noise[:, 0]).tests()
        >>> (tests.p_value < 0.01).tolist(), (tests.p_linear < 0.01).tolist()
        ([True, True, False], [True, False, False])
        """
        extra = ["p_interaction"] * check_flag(interactions, "interactions")
        with self._with_errors() as run:
            found, df = self._model.tests(run), np.abs(self._model.uncertainty(run).term_df)
        columns: dict[str, Any] = {"term": np.array(self.terms), "df": df}
        for name in "p_value", "p_linear", *extra, "concurvity":
            columns[name] = np.array([getattr(one, name) for one in found])
        return make_frame(columns, backend)

    def _of_likelihood(self, name: str) -> Any:
        if isinstance(self._model, RowlessModel):
            return getattr(self._model.results, name)
        with self._settings.running("adding deviances") as run, np.errstate(all="ignore"):
            return getattr(Likelihood(self._model, self._rows, run), name)

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood of a perfect fit, minus twice that of `predict()`, under the
        weights as they were given. It is not divided by the dispersion."""
        return float(self._of_likelihood("deviance"))

    @property
    def deviance_residuals(self) -> Floats:
        """The signed square root of each input row's part of the `deviance`. It is NaN for a row
        that was omitted or has no weight."""
        self._require_rows("deviance_residuals", _INSTEAD_OF_RESIDUALS)
        return self._rows.for_input_rows(self._of_likelihood("residuals"), np.nan)

    @property
    def aic(self) -> float:
        """Minus twice the log-likelihood, plus twice the `effective_df` and the family's
        parameters. It treats the rows as independent, given any random effects, and ignores
        over-dispersion in a Poisson or binomial fit."""
        return float(self._of_likelihood("aic"))

    @property
    def dispersion(self) -> float:
        """The variance of y divided by the variance that the family implies. It is the given value,
        or else Pearson's estimate. For the Gaussian it is the noise's variance. As in R, a
        Gaussian, gamma or Tweedie estimate refers to a row of weight 1, whereas the argument
        `dispersion` refers to a typical row."""
        return float(self._of_likelihood("dispersion"))

    @property
    def family_parameters(self) -> dict[str, float]:
        """`theta` for the negative binomial, whose variance is μ + μ²/theta; `power` for the
        Tweedie, whose variance grows as μ to that power; and otherwise nothing."""
        return self._model.response.named_parameters

    def summary(self) -> str:
        """Tables of the terms, to print: each smooth one's degrees of freedom, degree, bandwidth,
        spread over the rows and `tests`; the `linear` ones with their p-values; the variances of
        the random ones; and the reference levels.

        Examples
        --------
        >>> x = np.random.default_rng(0).random((200, 2))
        >>> fit = ps.additive_model(x, np.sin(x.sum(axis=1)), linear=[1])
        >>> print(fit.summary())  # doctest: +ELLIPSIS
        Additive model: gaussian, 200 rows, ...
        """
        with self._with_errors() as run:
            return summarise(self._model, self.intercept, self._responses.layout.event, run)

    def plot(
        self,
        ax: Any = None,
        *,
        term: Any = None,
        residuals: bool = False,
        data: bool = True,
        band: bool = True,
        colorbar: bool = True,
        **style: Any,
    ) -> Any:
        """Draw a panel for each term, and return their Matplotlib axes as a flat array.

        A panel shows the effect on the link scale with its pointwise 95% `interval`, and marks
        where the rows lie. Two columns of numbers give contours, and random effects are drawn in
        ascending order against normal quantiles. The one panel of a `smoothing_spline` shows the
        mean itself, with the data. It needs the extra `pysmooth-core[plot]`.

        Parameters
        ----------
        ax : axes for each panel, by default those of a new figure.
        term : the one term to draw.
        residuals : whether to add partial residuals to curves and levels: each row's effect plus
            its residual on the link scale.
        data, band, colorbar, style : as in `RegressionFit.plot`.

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
        options = read_options(style, data=data, band=band, colorbar=colorbar)
        with np.errstate(all="ignore"):
            return np.ravel(self._plot(ax, options, term=term, residuals=residuals))

    def _plot(self, ax: Any, options: PlotOptions, **own: Any) -> Any:
        return super()._plot(ax, options._replace(data=options.data and self._holds_rows), **own)

    def _picture(self, run: _core.Run, term: Any = None, residuals: bool = False) -> Picture:
        from pysmooth._models.additive.pictures import term_panel
        from pysmooth._plot.panels import Panel, PanelsPicture

        if check_flag(residuals, "residuals"):
            self._require_rows("residuals=True", _INSTEAD_OF_RESIDUALS)
        elif term is None and self._plots_mean:
            if self._holds_rows:
                return super()._picture(run)
            mean = Panel(
                "y",
                self._rows.x,
                self._rows.layout,
                lambda at: self._predict(at, run)[:, 0],
                lambda at: self._fields(None, at, 0.05, run)[:, 2:].T,
            )
            return PanelsPicture("terms", [mean])
        model, j = self._model, self._find_term(term)
        chosen = range(len(model.terms)) if j is None else [j]
        if residuals and all(
            model.terms[k].random or model.terms[k].layout.dim > 1 for k in chosen
        ):
            raise ValueError("residuals does not apply to contours or random effects; leave it out")
        return PanelsPicture("terms", [term_panel(model, k, residuals, run) for k in chosen])

    def plot_checks(self, ax: Any = None) -> Any:
        """Draw the residuals against the fit, and a quantile plot, and return the two axes.

        The first should show no pattern. The second compares the deviance residuals with those of
        responses that are simulated from the fit, so it holds for counts too. If the family is
        right, about 95% of the dots lie in the band. Over-dispersed counts give a steeper line. Up
        to 5,000 rows are drawn. Weights are taken for precisions, except beside whole counts. `ax`
        holds two Matplotlib axes, by default those of a new figure.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> x = np.linspace(0, 6, 200)
        >>> y = np.random.default_rng(0).poisson(2 + np.sin(x))
        >>> fit = ps.smoothing_spline(x, y, family="poisson")
        >>> [panel.get_xlabel() for panel in fit.plot_checks(Figure().subplots(1, 2))]
        ['fitted mean', 'expected under the model']
        """
        self._require_rows("plot_checks", _INSTEAD_OF_RESIDUALS)
        with self._settings.running("plotting") as run, np.errstate(all="ignore"):
            return Likelihood(self._model, self._rows, run).picture().draw(ax)

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms' names, in the order of the columns. A term has its column's name, or "x0" and
        so on if x has no names. A pair is named "a:b"."""
        return tuple(term.name for term in self._model.terms)

    @property
    def intercept(self) -> float:
        """The link's weighted mean over the rows, without any random effects."""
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
    def family(self) -> SplineFamily:
        """The family's name."""
        return cast("SplineFamily", self._model.assumptions.family)

    @property
    def noise(self) -> NoiseKind:
        """What the fit assumes of its noise: "independent", "tied" or "serial"."""
        kind = self._model.assumptions.noise
        return "independent" if kind == "auto" else cast("NoiseKind", kind)

    def _parameters(self) -> dict[str, Any]:
        return {"family": self.family, "terms": len(self.terms)}

    def _state(self) -> dict[str, Any]:
        state = self._shared.state() | save_model(self._model) | {"plots_mean": self._plots_mean}
        return state | save_rowless(self._model) if isinstance(self._model, RowlessModel) else state

    @classmethod
    def _migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        if version < _SPLINE_FORMAT:
            return refit_backfitted(state) | {"plots_mean": False}
        return with_keys_of_format_7(state) if version == _SPLINE_FORMAT else state

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        shared = Shared.from_state(state)
        plots_mean = check_flag(state["plots_mean"], "plots_mean")
        load = load_rowless if "results" in state else load_model
        return cls(shared, load(state, shared.rows), plots_mean)
