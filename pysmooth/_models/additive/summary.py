"""An additive model in words: its table of terms, and its warnings."""

import math
from typing import Any

import numpy as np

from pysmooth import _core
from pysmooth._base.frozen import brief
from pysmooth._base.runtime import warn
from pysmooth._base.types import Flags
from pysmooth._models.additive.model import AdditiveModel, Solution

_MOST_NAMED = 6


def _table(rows: list[list[str]]) -> list[str]:
    """The first row is the heading. Without others there is no table."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for name, *rest in rows
    )
    return ["", *lines] if len(rows) > 1 else []


def summarise(fit: Any, run: _core.Run) -> str:
    from scipy import special

    model, covariance = fit._model, fit._covariance(run)
    response, bandwidths = model.response, fit.bandwidth
    clusters = "" if model.clusters is None else f" in {model.clusters.max() + 1:,} clusters"
    noise = f"dispersion {covariance.dispersion:.4g}"
    if response.family is None:
        noise = f"noise {math.sqrt(covariance.dispersion) * response.unit:.4g}"
    smooth = [["Smooth term", "df", "Bandwidth", "Spread"]]
    for j, term in enumerate(model.terms):
        if term.smooth:
            df = model.kept[model.places[j]].sum() + covariance.curve_df.get(j, 0)
            squares = np.average(np.square(fit._effect(j, None, run)), weights=response.weights)
            spread = f"{math.sqrt(squares) * response.unit:.3g}"
            smooth.append([term.name, f"{abs(df):.1f}", brief(bandwidths[term.name]), spread])
    linear = [["Linear term", "Estimate", "Standard error", "p"]]
    for name, (estimate, error) in fit.linear.items():
        with np.errstate(all="ignore"):
            chance = 2 * special.stdtr(covariance.freedom, -np.abs(np.divide(estimate, error)))
        shown = "<0.0001" if chance < 1e-4 else f"{chance:.4f}"
        linear.append([name, f"{estimate:.4g}", f"{error:.3g}", shown])
    heading = [
        f"Additive model: {model.family}, {model.rows:,} rows{clusters}, "
        f"{covariance.effective_df:.1f} degrees of freedom",
        f"intercept {fit.intercept:.4g}, {noise}",
    ]
    return "\n".join([*heading, *_table(smooth), *_table(linear)])


def _named(model: AdditiveModel, marked: Flags) -> str:
    """The terms, or levels, of some of the coefficients."""
    names = []
    for term, places in zip(model.terms, model.places, strict=True):
        if term.smooth or not term.layout.categories:
            names += [term.name] * bool(marked[places].any())
        else:
            levels = term.layout.categories[0].levels
            names += [f"{term.name}[{levels[k]}]" for k in np.flatnonzero(marked[places])]
    more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    return ", ".join(map(repr, names[:_MOST_NAMED])) + more


def warn_of_faults(model: AdditiveModel, solution: Solution) -> None:
    constant, repeated = np.zeros((2, len(model.kept)), dtype=bool)
    for term, places, own in zip(model.terms, model.places, model.own_kept, strict=True):
        constant[places] = not own[1:].any() and not term.layout.categories
        repeated[places] = own[1:] & ~model.kept[places]
    if names := _named(model, constant):
        warn(f"the effect of {names} cannot be determined, as it is constant; it is taken as 0")
    if names := _named(model, repeated):
        warn(
            f"the effect of {names} cannot be determined, in whole or in part, as other columns "
            "repeat it; they take that part, and predictions hold where the columns stay so related"
        )
    if not solution.converged:
        warn(
            "the additive model did not converge, so its effects may be wrong in places: some "
            "columns may be functions of others, or separate the outcomes; drop one, make it "
            "linear, widen its bandwidth, or take the logarithm of a skewed one"
        )
    elif solution.running is not None and (names := _named(model, solution.running)):
        warn(
            f"the effect of {names} cannot be determined, as it separates rows that have only one "
            "outcome; their means are right, but it grows without bound and was stopped"
        )
