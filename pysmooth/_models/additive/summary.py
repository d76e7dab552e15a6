"""An additive model in words: its linear coefficients, its table of terms, and its warnings."""

import math
from typing import Any

import numpy as np
from scipy import special

from pysmooth import _core
from pysmooth._base.frozen import brief
from pysmooth._base.runtime import warn
from pysmooth._base.types import Integers
from pysmooth._data.lengths import show_bandwidth, showable_bandwidth
from pysmooth._models.additive.model import Model
from pysmooth._splines.solver import Faults
from pysmooth._splines.terms import Category, Slope

_MOST_NAMED = 6


def shown_bandwidths(model: Model) -> dict[str, Any]:
    return {
        term.name: show_bandwidth(showable_bandwidth(lengths, term.layout), term.layout)
        for term, lengths in zip(model.terms, model.solution.bandwidths, strict=True)
        if lengths is not None
    }


def _coefficient_names(model: Model, j: int) -> list[str]:
    name, _, _, layout = model.terms[j]
    if isinstance(model.solution.terms[j], Category):
        return [f"{name}[{level}]" for level in layout.categories[0].levels]
    return [name]


def linear_coefficients(model: Model, run: _core.Run) -> dict[str, tuple[float, float]]:
    """The estimates and their standard errors, in the user's units."""
    solution = model.solution
    found: dict[str, tuple[float, float]] = {}
    for j, (term, own) in enumerate(zip(solution.terms, model.columns, strict=True)):
        if term.splines:
            continue
        unit, names = model.response.unit, _coefficient_names(model, j)
        if isinstance(term, Slope):
            unit *= term.scale * model.terms[j].layout.unit
        errors = np.sqrt(np.maximum(model.covariance(run).matrix.diagonal()[own], 0))
        both = np.full((term.width, 2), np.nan)
        determined = np.delete(term.prior(1).parametric, solution.smoothing[j].dropped)
        both[determined] = np.column_stack([solution.coefficients[own], errors])[determined] * unit
        found |= {name: (a, b) for name, (a, b) in zip(names, both.tolist(), strict=True)}
        if isinstance(term, Category):
            del found[names[term.reference]]
    return found


def _table(rows: list[list[str]]) -> list[str]:
    """The first row is the heading. Without others there is no table."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for name, *rest in rows
    )
    return ["", *lines] if len(rows) > 1 else []


def _heading(model: Model, intercept: float, run: _core.Run) -> list[str]:
    covariance, (x, response, _, clusters, series) = model.covariance(run), model.observations
    scale = math.sqrt(covariance.dispersion) / response.nominal_scale
    noise = f"dispersion {scale * scale:.4g}" if response.iterative else f"noise {scale:.4g}"
    if series:
        noise += f", serial correlation {model.solution.autoregression.correlation:.2f}"
    groups = "sets of ties" if model.assumptions.tied_columns else "clusters"
    grouped = "" if clusters is None else f" in {clusters.max() + 1:,} {groups}"
    return [
        f"Additive model: {response.name}, {len(x):,} rows{grouped}, "
        f"{covariance.effective_df:.1f} degrees of freedom",
        f"intercept {intercept:.4g}, {noise}",
    ]


def summarise(model: Model, intercept: float, run: _core.Run) -> str:
    covariance, response, bandwidths = (
        model.covariance(run),
        model.response,
        shown_bandwidths(model),
    )
    smooth, references = [["Smooth term", "df", "Degree", "Bandwidth", "Spread"]], []
    for j, ((name, *_), term) in enumerate(zip(model.terms, model.solution.terms, strict=True)):
        if term.splines:
            squares = response.average(np.square(model.values(j, model.observations.x, run)))
            df, degree = abs(covariance.term_df[j]), model.solution.smoothing[j].degree
            spread = math.sqrt(squares) * response.unit
            smooth.append(
                [name, f"{df:.1f}", str(degree), brief(bandwidths[name]), f"{spread:.3g}"]
            )
        elif isinstance(term, Category):
            references.append(_coefficient_names(model, j)[term.reference])
    linear = [["Linear term", "Estimate", "Standard error", "p"]]
    for name, (estimate, error) in linear_coefficients(model, run).items():
        chance = 2 * special.stdtr(covariance.freedom, -np.abs(np.divide(estimate, error)))
        shown = "<0.0001" if chance < 1e-4 else f"{chance:.4f}"
        linear.append([name, f"{estimate:.4g}", f"{error:.3g}", shown])
    footing = ["", f"Reference levels: {', '.join(references)}"] if references else []
    return "\n".join([*_heading(model, intercept, run), *_table(smooth), *_table(linear), *footing])


def _named(model: Model, marked: dict[int, Integers]) -> str:
    """The terms, or the levels, of some of each term's parametric coordinates."""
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
        elif all(len(model.along(column)) == 1 for column in columns):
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
