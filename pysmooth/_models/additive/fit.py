"""A fitted additive model."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_choice, check_fraction, check_integer
from pysmooth._base.progress import Settings
from pysmooth._base.public import public
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Floats
from pysmooth._data.lengths import read_bandwidth, show_bandwidth
from pysmooth._data.rows import Rows
from pysmooth._fit.interval import Interval
from pysmooth._fit.regression import RegressionFit, Shared
from pysmooth._models.additive.bases import Basis
from pysmooth._models.additive.curves import LocalFit, narrowed
from pysmooth._models.additive.model import AdditiveModel
from pysmooth._models.additive.response import FAMILY_NAMES
from pysmooth._models.additive.search import choose_bandwidths
from pysmooth._models.additive.terms import Term, find_term, make_term
from pysmooth._noise.families import check_responses
from pysmooth._noise.noise import INDEPENDENT
from pysmooth._plot.options import Picture, read_options
from pysmooth._windows.window import MOST_DEGREE

if TYPE_CHECKING:
    from pysmooth._models.additive.covariance import Covariance
    from pysmooth._tables.source import Source


@public
class Coefficient(NamedTuple):
    """An entry of `AdditiveFit.linear`. Both are NaN where the rows cannot determine it."""

    estimate: float
    standard_error: float


@public
class AdditiveFit(RegressionFit, kind="additive"):
    """What `additive_model` returns. Its `residuals` are on the scale of `predict`."""

    _by_query = (*RegressionFit._by_query, "effects", "interval")

    # Made by the first calls that need them.
    _found_covariance: "Covariance | None" = None
    _centre: "AdditiveFit | None" = None
    _size_model: "AdditiveFit | None" = None

    def __init__(
        self, shared: Shared, model: AdditiveModel, bandwidths: list[Floats | None]
    ) -> None:
        super().__init__(shared._replace(noise=INDEPENDENT))
        self._model, self._bandwidths = model, bandwidths
        with shared.settings.running("fitting") as run, np.errstate(all="ignore"):
            self._windows = [model.windows(j, one, run) for j, one in enumerate(bandwidths)]
            self._solution = solution = model.solve(self._windows, run)
        self._local_fits: dict[int, LocalFit] = {}
        # By term: the constant and the coefficients that its local polynomial, if any, is added to.
        self._coefficients, self._intercept = [], float(solution.coefficients[0])
        for j, places in enumerate(model.places):
            own = np.append(0, solution.coefficients[places])
            own[0] = -np.average(self._uncentred(j), weights=model.response.weights)
            self._intercept -= own[0]
            self._coefficients.append(own)

    def _uncentred(self, j: int) -> Floats:
        """A term at the rows."""
        solution, model = self._solution, self._model
        values = model.own[j].combine(np.append(0, solution.coefficients[model.places[j]]))
        return values + solution.curves[j].values if j in solution.curves else values

    def _local_fit(self, j: int) -> LocalFit:
        if j not in self._local_fits and (windows := self._windows[j]):
            partial = self._solution.curves[j].partial_residuals[:, None]
            pooled = windows.locations.pool(self._solution.working.weights, partial)
            self._local_fits[j] = LocalFit(windows, windows.space, *pooled)
        return self._local_fits[j]

    def _effect(self, j: int, x: Floats | None, run: _core.Run) -> Floats:
        """As links are stored. `x` has the term's own columns."""
        coefficients, part = self._coefficients[j], self._model.parametric[j]
        if x is None:
            return np.asarray(self._uncentred(j) + coefficients[0])
        curve = self._solution.curves.get(j)
        with np.errstate(over="ignore"):
            bases = _core.Bases([Basis.of_ones(len(x)), *part.bases(x)])
        values = bases.combine(coefficients if curve is None else coefficients - curve.taken)
        if curve is not None:
            values += self._local_fit(j)(x, run)[:, 0]
        if (unseen := part.unseen(x)).any():
            warn(
                f"{unseen.sum()} of {len(x)} queries have a level that no row has in "
                f"{self.terms[j]!r}, so that term's effect there is its mean, 0"
            )
            values[unseen] = 0
        return values

    def _effects(self, at: Floats | None, run: _core.Run) -> list[Floats]:
        terms = enumerate(self._model.terms)
        return [self._effect(j, None if at is None else term.take(at), run) for j, term in terms]

    def _links(self, at: Floats | None, run: _core.Run) -> Floats:
        if at is None:
            return self._solution.links
        return np.asarray(self._intercept + sum(self._effects(at, run)))

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        return self._model.response.means(self._links(at, run), run)[:, None]

    def _covariance(self, run: _core.Run) -> "Covariance":
        from pysmooth._models.additive.covariance import Covariance

        if self._found_covariance is None:
            with np.errstate(all="ignore"):
                self._found_covariance = Covariance(self._model, self._windows, self._solution, run)
        return self._found_covariance

    def _effective_df(self, run: _core.Run) -> float:
        return self._covariance(run).effective_df

    def _source(self) -> "Source":
        raise ValueError(
            "tabulate is not built for an additive_model; evaluate effects on a grid of each column"
        )

    def _held_out_residuals(self, run: _core.Run) -> Floats:
        if self._model.response.family is not None:
            raise ValueError(
                f"prediction_interval cannot be combined with family={self.family!r}; it needs "
                '"gaussian"'
            )
        left = 1 - self._covariance(run).leverages
        residuals = self._solution.residuals * self._model.response.unit
        return np.where(left > 1e-6, residuals / np.sqrt(left), np.nan)[:, None]

    def _uncertainty(self, at: Floats, run: _core.Run) -> Floats:
        model, weights = self._model, self._model.response.weights
        x = [term.take(at) for term in model.terms]
        variances = self._covariance(run).of_link(x, run, unit=True)
        return variances * (1 if weights is None else weights.mean())

    def _noise_places(self, at: Floats | None, run: _core.Run) -> Floats:
        """A local mean in many columns is slow and vague, so the errors are ordered along one: an
        additive model of their size."""
        if self._size_model is None:
            roots = np.sqrt(np.abs(self._solution.residuals))
            rows, model = self._rows.with_y(roots[:, None]).replaced(sizes=None), self._model
            searched = [
                None if one is None else np.full(len(one), np.nan) for one in self._bandwidths
            ]
            self._size_model = fit_terms(
                rows,
                self._shared.settings,
                model.terms,
                searched,
                1,
                "gaussian",
            )
        return self._size_model._links(at, run)[:, None]

    def effects(self, at: Data = None) -> Floats:
        """Each term's part of the link, (m, terms), in the order of `terms`.

        Each has a weighted mean of 0 over the rows. With `intercept` they add up to `predict`, or
        to its logit or logarithm. `at` is as for `predict`.

        Examples
        --------
        >>> x = np.random.default_rng(0).random((200, 2))
        >>> fit = ps.additive_model(x, x[:, 0] ** 2 + 3 * x[:, 1])
        >>> np.diff(fit.effects([[0, 0], [0.5, 1]]), axis=0).round(6)
        array([[0.25, 3.  ]])
        """
        with self._shared.settings.running("effects") as run:
            result: Floats = self._rows.answer(at, lambda x: np.column_stack(self._effects(x, run)))
        return result * self._model.response.unit

    def _undersmoothed(self) -> "AdditiveFit":
        """The fit that intervals are centred on, whose bias is small beside its standard error."""
        if self._centre is None:
            model, narrower = self._model, []
            for term, x, bandwidth in zip(model.terms, model.x, self._bandwidths, strict=True):
                narrower.append(None if bandwidth is None else narrowed(bandwidth, term, x))
            self._centre = AdditiveFit(self._shared, model, narrower)
        return self._centre

    def _term_limits(self, j: int | None, x: list[Floats], tail: float, run: _core.Run) -> Floats:
        """The fields of an `Interval`, (m, 4), for a term or for the mean. `x` is by term."""
        from scipy import special

        fit, response = self._undersmoothed(), self._model.response
        covariance, terms = fit._covariance(run), range(len(self.terms)) if j is None else [j]
        errors = np.sqrt(
            covariance.of_link(x, run) if j is None else covariance.of_effect(j, x[0], run)
        )
        centres = np.zeros(len(errors))
        for k, one in zip(terms, x, strict=True):
            centres += fit._effect(k, one, run)
            errors[self._model.parametric[k].unseen(one)] = np.nan
        margins = -special.stdtrit(covariance.freedom, tail / 2) * errors
        if j is not None:
            fields = centres, errors, centres - margins, centres + margins
            return np.column_stack([response.unit * field for field in fields])
        centres += fit._intercept
        middle, lower, upper = (response.means(centres + by, run) for by in (0, -margins, margins))
        return np.column_stack(
            [middle, errors * response.means(centres, run, slopes=True), lower, upper]
        )

    def interval(self, at: Data = None, *, term: Any = None, level: float = 0.95) -> Interval:
        """Pointwise confidence limits for the mean or for one effect, corrected for smoothing bias.

        The `center` is the fit at 0.65 times each bandwidth, and at most half its column's standard
        deviation. Standard errors allow for the other terms, and for `clusters`. They follow noise
        of unequal size under the Gaussian and the gamma, and widen for over-dispersed counts.

        Parameters
        ----------
        at : the queries, as for `predict`.
        term : a term's name, or one of its columns, for limits on the scale of `effects`. With None
            they are found on the link scale and mapped to that of `predict`.
        level : the chance that the limits hold, in (0, 1).

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(-3, 3, (5000, 2))
        >>> fit = ps.additive_model(x, np.sin(x[:, 0]) + x[:, 1] + rng.normal(0, 0.3, 5000))
        >>> peak = fit.interval([np.pi / 2, 0], term="x0")
        >>> bool(0.9 < peak.lower < peak.upper < 1.1)
        True
        """
        tail, terms = 1 - check_fraction(level, "level"), self._model.terms
        j = None if term is None else find_term(term, terms, self._rows.layout, "term")

        def evaluate(points: Floats | None) -> Floats:
            rows = self._rows.x if points is None else points
            return self._term_limits(
                j, [t.take(rows) for t in (terms if j is None else [terms[j]])], tail, run
            )

        with self._shared.settings.running("intervals") as run, np.errstate(all="ignore"):
            self._undersmoothed()._warn_if_saturated(run)
            if not self._undersmoothed()._solution.converged:
                warn("the intervals' centre did not converge, so they may be wrong in places")
            fields = np.moveaxis(self._rows.answer(at, evaluate), -1, 0)
        return Interval(*(field.copy() for field in fields))

    def _warn_if_saturated(self, run: _core.Run) -> None:
        if math.isnan(self._covariance(run).freedom):
            warn(
                "the fit passes through the rows and leaves no residual, so standard errors are NaN"
            )

    def _linear(self, j: int, run: _core.Run) -> dict[str, Coefficient]:
        model, term, places = self._model, self._model.terms[j], self._model.places[j]
        part, names, unit = model.parametric[j], [term.name], model.response.unit
        if part.category is None:
            unit = unit / part.scales[0][1] * term.layout.unit
        else:
            first = int(part.seen.argmax())
            names = [f"{term.name}[{level}]" for level in term.layout.categories[0].levels]
            names, places = names[:first] + names[first + 1 :], np.delete(places, first)
        errors = np.sqrt(np.maximum(self._covariance(run).matrix.diagonal()[places], 0))
        both = np.column_stack([self._solution.coefficients[places], errors]) * unit
        both[~model.kept[places]] = np.nan
        return {name: Coefficient(*row) for name, row in zip(names, both.tolist(), strict=True)}

    @property
    def linear(self) -> dict[str, Coefficient]:
        """Each linear term's slope (per second along dates), and each `name[level]`'s difference
        from the first level, on the link scale, with its standard error."""
        with self._shared.settings.running("standard errors") as run:
            terms = [j for j, term in enumerate(self._model.terms) if not term.smooth]
            if terms:
                self._warn_if_saturated(run)
            return {name: one for j in terms for name, one in self._linear(j, run).items()}

    def summary(self) -> str:
        """A table of the terms, to print: each smooth one's degrees of freedom, bandwidth and
        spread over the rows, and the `linear` ones with their p-values.

        Examples
        --------
        >>> x = np.random.default_rng(0).random((200, 2))
        >>> fit = ps.additive_model(x, np.sin(x.sum(axis=1)), linear=[1])
        >>> print(fit.summary())  # doctest: +ELLIPSIS
        Additive model: gaussian, 200 rows, ...
        """
        from pysmooth._models.additive.summary import summarise

        with self._shared.settings.running("standard errors") as run:
            return summarise(self, run)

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
        where the rows lie. Two columns of numbers give contours. `ax` holds axes for each term, by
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
        with np.errstate(all="ignore"):
            return self._plot(ax, read_options(style, data=data, band=band, colorbar=colorbar))

    def _picture(self, run: _core.Run) -> Picture:
        from pysmooth._plot.panels import Panel, PanelsPicture

        model, scale = self._model, {"gaussian": "", "binomial": " on the logit"}
        name = f"effect{scale.get(self.family, ' on the log')}"

        def panel(j: int) -> Panel:
            return Panel(
                name,
                model.x[j],
                model.terms[j].layout,
                lambda at: self._effect(j, at, run) * model.response.unit,
                lambda at: self._term_limits(j, [at], 0.05, run)[:, 2:].T,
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
        return float(self._model.response.origin + self._model.response.unit * self._intercept)

    @property
    def bandwidth(self) -> dict[str, Any]:
        """By smooth term: a length, or one per column of a pair. Infinity leaves one polynomial."""
        pairs = zip(self._model.terms, self._bandwidths, strict=True)
        return {t.name: show_bandwidth(h, t.layout) for t, h in pairs if h is not None}

    @property
    def family(self) -> str:
        """The family's name."""
        return self._model.family

    @property
    def degree(self) -> int:
        """The degree of the local polynomials."""
        return self._model.degree

    def _parameters(self) -> dict[str, Any]:
        return {"family": self.family, "degree": self.degree, "terms": len(self.terms)}

    def _state(self) -> dict[str, Any]:
        model = self._model
        return self._shared.state() | {
            "terms": [list(term.columns) for term in model.terms],
            "bandwidths": self._bandwidths,
            "degree": model.degree,
            "family": model.family,
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        shared, family = (
            Shared.from_state(state),
            check_choice(state["family"], "family", FAMILY_NAMES),
        )
        dataset, terms, bandwidths = shared.rows, [], []
        assert dataset.y is not None
        columns = sorted(j for term in state["terms"] for j in term)
        if columns != list(range(dataset.layout.width)) or dataset.y.shape[1] != 1:
            raise ValueError("the terms do not match the columns")
        if family != "gaussian":
            check_responses(dataset.y, None, family)
        for some, given in zip(state["terms"], state["bandwidths"], strict=True):
            terms.append(term := make_term(dataset.layout, some, given is not None))
            stored = term.layout.as_stored
            bandwidths.append(
                None if given is None else read_bandwidth(given, stored, infinite=True)
            )
        degree = check_integer(state["degree"], "degree", low=0, high=MOST_DEGREE)
        with shared.settings.running("fitting") as run:
            return cls(shared, AdditiveModel(dataset, terms, degree, family, run), bandwidths)


def fit_terms(
    dataset: Rows,
    settings: Settings,
    terms: list[Term],
    bandwidths: list[Floats | None],
    degree: int,
    family: str,
) -> AdditiveFit:
    """A NaN among the bandwidths is searched."""
    with settings.searching("choosing the bandwidths") as (run, tick), np.errstate(all="ignore"):
        model = AdditiveModel(dataset, terms, degree, family, run)
        if any(one is not None and np.isnan(one).any() for one in bandwidths):
            bandwidths = choose_bandwidths(model, bandwidths, run, tick)
    return AdditiveFit(Shared(dataset, settings), model, bandwidths)
