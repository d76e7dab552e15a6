"""An additive model in words and tables: its linear coefficients, its terms, and its warnings."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pysmooth import _core
from pysmooth._base.frozen import brief
from pysmooth._base.runtime import warn
from pysmooth._base.types import Floats, Integers
from pysmooth._data.lengths import show_bandwidth, showable_bandwidth
from pysmooth._models.additive.model import Model
from pysmooth._models.additive.random import unscaled_covariances
from pysmooth._splines.faults import Faults
from pysmooth._splines.terms import Category, Slope

_MOST_NAMED = 6


def shown_bandwidths(model: Model) -> dict[str, Any]:
    return {
        term.name: show_bandwidth(showable_bandwidth(lengths, term.layout), term.layout)
        for term, lengths in zip(model.terms, model.solution.bandwidths, strict=True)
        if lengths is not None
    }


def _coefficient_names(model: Model, j: int) -> list[str]:
    name, _, _, layout, _ = model.terms[j]
    if isinstance(model.solution.terms[j], Category):
        return [f"{name}[{level}]" for level in layout.categories[0].levels]
    return [name]


class Linear(NamedTuple):
    """The linear terms' coefficients, in the user's units. NaN marks one that is not determined."""

    names: list[str]
    estimates: Floats
    errors: Floats
    # Student's degrees of freedom; NaN where the outcomes are separated.
    freedom: Floats

    @property
    def p_values(self) -> Floats:
        return np.asarray(2 * special.stdtr(self.freedom, -np.abs(self.estimates / self.errors)))


def linear_columns(model: Model) -> tuple[list[str], list[int], list[float]]:
    """For each linear coefficient: its name, its column of the model matrix, and its unit."""
    solution = model.solution
    names: list[str] = []
    columns: list[int] = []
    units: list[float] = []
    for j, (term, own) in enumerate(zip(solution.terms, model.columns, strict=True)):
        if not isinstance(term, Slope | Category):
            continue
        unit = term.scale * model.terms[j].layout.unit if isinstance(term, Slope) else 1
        determined = set(
            np.delete(term.prior(1).parametric, solution.smoothing[j].dropped).tolist()
        )
        for k, name in enumerate(_coefficient_names(model, j)):
            if isinstance(term, Slope) or k != term.reference:
                names.append(name)
                columns.append(own.start + k)
                units.append(unit * model.response.unit if k in determined else math.nan)
    return names, columns, units


def linear_coefficients(model: Model, run: _core.Run, *, with_freedom: bool = True) -> Linear:
    """Each coefficient's degrees of freedom cost a pass over the rows, so they are NaN unless
    `with_freedom` is set."""
    names, columns, units = linear_columns(model)
    variances = np.maximum(model.uncertainty(run).matrix.diagonal()[columns], 0)
    estimates, errors = model.solution.coefficients[columns] * units, np.sqrt(variances) * units
    if not with_freedom:
        return Linear(names, estimates, errors, np.full(len(names), np.nan))
    return Linear(names, estimates, errors, model.ask_freedom(columns, run)())


def _shown_p(p_value: float) -> str:
    return "" if math.isnan(p_value) else "<0.0001" if p_value < 1e-4 else f"{p_value:.4f}"


def _table(rows: list[list[str]]) -> list[str]:
    """Align a table whose first row is the heading. With no other rows, the result is empty."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for name, *rest in rows
    )
    return ["", *lines] if len(rows) > 1 else []


def _heading(model: Model, intercept: float, event: str | None, run: _core.Run) -> list[str]:
    covariance, response = model.uncertainty(run), model.response
    clusters, series = model.observations.clusters, model.observations.series
    scale = math.sqrt(covariance.dispersion) * response.unit
    ratio = np.divide(covariance.dispersion, response.nominal_dispersion)
    noise = f"dispersion {ratio:.4g}" if response.iterative else f"noise {scale:.4g}"
    noise += "".join(f", {name} {value:.4g}" for name, value in response.named_parameters.items())
    if series:
        noise += f", serial correlation {model.solution.autoregression.correlation:.2f}"
    groups = "sets of ties" if model.assumptions.tied_columns else "clusters"
    grouped = "" if clusters is None else f" in {clusters.max() + 1:,} {groups}"
    family = response.name if event is None else f"{response.name} with the event {event!r}"
    return [
        f"Additive model: {family}, {response.rows:,} rows{grouped}, "
        f"{covariance.effective_df:.1f} degrees of freedom",
        f"intercept {intercept:.4g}, {noise}",
    ]


def _smooth_table(model: Model, run: _core.Run) -> list[str]:
    response, bandwidths = model.response, shown_bandwidths(model)
    rows = [["Smooth term", "df", "Degree", "Bandwidth", "Spread", "p", "p linear", "Concurvity"]]
    for j, (term, test) in enumerate(zip(model.terms, model.tests(run), strict=True)):
        if term.smooth:
            squares = model.ask_mean_square(j, run)()
            df, degree = abs(model.uncertainty(run).term_df[j]), model.solution.smoothing[j].degree
            rows.append(
                [
                    *(term.name, f"{df:.1f}", str(degree), brief(bandwidths[term.name])),
                    f"{math.sqrt(squares) * response.unit:.3g}",
                    *(_shown_p(test.p_value), _shown_p(test.p_linear), f"{test.concurvity:.2f}"),
                ]
            )
    return _table(rows)


def _linear_table(model: Model, run: _core.Run) -> list[str]:
    found, rows = (
        linear_coefficients(model, run),
        [["Linear term", "Estimate", "Standard error", "p"]],
    )
    for name, estimate, error, p_value in zip(*found[:3], found.p_values, strict=True):
        rows.append([name, f"{estimate:.4g}", f"{error:.3g}", _shown_p(p_value)])
    return _table(rows)


def _category_table(model: Model, run: _core.Run) -> list[str]:
    """Each category's levels are tested together."""
    rows = [["Category", "df", "p"]]
    for j, (term, test) in enumerate(zip(model.solution.terms, model.tests(run), strict=True)):
        if isinstance(term, Category):
            df = model.uncertainty(run).term_df[j]
            rows.append([model.terms[j].name, f"{df:.0f}", _shown_p(test.p_value)])
    return _table(rows)


def _random_table(model: Model, run: _core.Run) -> tuple[list[str], list[str]]:
    """The table of random terms, and its footnotes."""
    covariance, notes = model.uncertainty(run), []
    rows = [["Random term", "Levels", "df", "Variance", "Standard deviation", "p"]]
    for places, unscaled in unscaled_covariances(model.solution, model.factor).items():
        names, sizes = [model.terms[j].name for j in places], np.sqrt(unscaled.diagonal())
        for j, name, size in zip(places, names, sizes, strict=True):
            term: Any = model.solution.terms[j]
            layout = model.terms[j].layout
            size *= math.sqrt(covariance.dispersion) * model.response.unit
            if term.slope is not None:
                size *= term.scale * layout.unit
                origin = layout.columns[1].show(np.array([term.shift / term.scale]))[0]
                shown = f"{origin:.6g}" if isinstance(origin, float) else origin
                notes.append(f"The slopes of {name} turn about {layout.term_names()[1]} = {shown}")
            rows.append(
                [
                    *(name, f"{term.seen.sum():,}", f"{abs(covariance.term_df[j]):.1f}"),
                    *(f"{size * size:.4g}", f"{size:.4g}", _shown_p(model.tests(run)[j].p_value)),
                ]
            )
        for a, b in itertools.combinations(range(len(places)), 2):
            correlation = unscaled[a, b] / sizes[a] / sizes[b]
            notes.append(f"Correlation of {names[a]} and {names[b]}: {correlation:.2f}")
    return _table(rows), notes


def summarise(model: Model, intercept: float, event: str | None, run: _core.Run) -> str:
    random, notes = _random_table(model, run)
    references = [
        _coefficient_names(model, j)[term.reference]
        for j, term in enumerate(model.solution.terms)
        if isinstance(term, Category)
    ]
    notes += [f"Reference levels: {', '.join(references)}"] * bool(references)
    for sign, word in (1, "Increasing"), (-1, "Decreasing"):
        names = [term.name for term in model.terms if term.monotone == sign]
        notes += [f"{word} by constraint: {', '.join(names)} (tested without it)"] * bool(names)
    fixed = *_smooth_table(model, run), *_linear_table(model, run), *_category_table(model, run)
    heading = _heading(model, intercept, event, run)
    return "\n".join([*heading, *fixed, *random, *[""] * bool(notes), *notes])


def _named(model: Model, marked: dict[int, Integers]) -> str:
    """List the names of the terms or levels that the marked parametric coordinates belong to."""
    names = []
    for j, places in marked.items():
        own, term = _coefficient_names(model, j), model.solution.terms[j]
        if isinstance(term, Category):
            names += [own[level] for level in term.prior(1).parametric[places]]
        elif len(places):
            names += own
    more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    return ", ".join(map(repr, names[:_MOST_NAMED])) + more


def warn_of_faults(model: Model, faults: Faults) -> None:
    constant, repeated, x = {}, {}, model.observations.x
    for j, places in enumerate(faults.repeated):
        columns = model.terms[j].columns
        if len(places) and (x[:, columns] == x[0, columns]).all():
            constant[j] = places
        # Pairs that share a column were asked for, and are bound to repeat each other.
        elif all(sum(not model.terms[k].random for k in model.along(c)) == 1 for c in columns):
            repeated[j] = places
    if names := _named(model, constant):
        warn(f"the effect of {names} cannot be determined, as it is constant; it is taken as 0")
    if names := _named(model, repeated):
        warn(
            f"the effect of {names} cannot be determined, in whole or in part, as other columns "
            "repeat it; predictions hold where the columns stay so related"
        )
    if names := _named(model, dict(enumerate(faults.separating))):
        warn(
            f"the effect of {names} cannot be determined, as it separates rows that have only one "
            "outcome; their means are right, but it grows without bound and was stopped"
        )
    elif not faults.converged:
        warn(
            "the additive model did not converge, so its effects may be wrong in places: some "
            "columns may be functions of others, or separate the outcomes; drop one, make it "
            "linear, or give it a df"
        )
