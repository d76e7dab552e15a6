"""An additive model as a pickle holds it: its assumptions, bases, penalties and coefficients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pysmooth._base.arguments import check_integer
from pysmooth._base.runtime import warn
from pysmooth._base.types import Floats
from pysmooth._data.lengths import read_bandwidth
from pysmooth._data.rows import Rows
from pysmooth._fit.regression import Shared
from pysmooth._models.additive.assumptions import Assumptions, observe, read_assumptions
from pysmooth._models.additive.model import Model, fit_model
from pysmooth._models.additive.terms import NamedTerm, name_term
from pysmooth._noise.families import check_responses
from pysmooth._noise.noise import check_noise
from pysmooth._splines.observations import Observations
from pysmooth._splines.random import Effects, Factor
from pysmooth._splines.search import Request
from pysmooth._splines.serial import Autoregression
from pysmooth._splines.solution import Solution
from pysmooth._splines.source import Source
from pysmooth._splines.system import Smoothing
from pysmooth._splines.terms import Random, Term, restore_term
from pysmooth._windows.window import MOST_DEGREE


def save_model(model: Model) -> dict[str, Any]:
    """The model's state. `link_scale` holds origin and unit, where the link is origin + unit·(the
    model matrix times the coefficients)."""
    solution = model.solution
    by_term = zip(model.terms, solution.terms, solution.smoothing, solution.bandwidths, strict=True)
    return {
        "assumptions": model.assumptions._asdict() | solution.autoregression._asdict(),
        "terms": [
            {"columns": list(named.columns), "basis": term.state(), "bandwidth": bandwidth}
            | {"monotone": named.monotone}
            | smoothing._asdict()
            for named, term, smoothing, bandwidth in by_term
        ],
        "coefficients": solution.coefficients,
        "link_scale": np.array([model.response.origin, model.response.unit]),
        "family_parameters": solution.family_parameters,
        "random_effects": solution.effects and solution.effects._asdict(),
    }


def _finite(values: Any, count: int | tuple[int, ...], name: str) -> Floats:
    array = np.array(values, dtype=np.float64)
    if array.shape != np.broadcast_shapes(count) or not np.isfinite(array).all():
        raise ValueError(f"{name} must be {count} finite numbers")
    return array


def _named_terms(rows: Rows, family: str, columns: Any, bandwidths: Any) -> list[NamedTerm]:
    if {j for own in columns for j in own} != set(range(rows.layout.width)) or rows.y.shape[1] != 1:
        raise ValueError("the terms do not match the columns")
    if family != "gaussian":
        check_responses(rows.y, None, family)
    pairs = zip(columns, bandwidths, strict=True)
    return [name_term(rows.layout, own, bandwidth is not None) for own, bandwidth in pairs]


def _stored_bandwidth(given: Any, term: NamedTerm) -> Floats | None:
    return None if given is None else read_bandwidth(given, term.layout.as_stored, infinite=True)


def _checked_term(state: dict[str, Any], named: NamedTerm) -> Term:
    """Restore a term, and check that its basis matches the columns of x, which the core assumes."""
    term = restore_term(state)
    for spline in term.splines:
        knots = _finite(spline.knots, max(len(spline.knots), 2), "the knots")
        if (np.diff(knots) <= 0).any():
            raise ValueError("the knots must ascend")
    levels = {named.columns[k]: len(one.levels) for k, one in named.layout.categories.items()}
    bases = term.bases()
    _finite([basis.scale + basis.shift for basis in bases], len(bases), "the scales")
    columns = [basis.column for basis in bases]
    widths = {basis.column: basis.width for basis in bases if basis.of_levels}
    if isinstance(term, Random):
        columns = [term.column] if term.slope is None else [term.column, term.slope]
        widths = levels | {term.column: len(term.seen)}
        _finite([term.scale, term.shift], 2, "the scales")
    matching = sorted(columns) == sorted(named.columns) and levels == widths
    if not matching or named.random != isinstance(term, Random):
        raise ValueError(f"the basis of {named.name!r} does not match its columns")
    return term


def _checked_effects(stored: Any, factor: Factor | None, x: Floats) -> Effects | None:
    if factor is None:
        return None
    levels, width = factor.levels, factor.width
    if (
        not all(term.is_seen(x).all() for term in factor.terms.values())
        or not factor.counts.all()
        or len(factor.counts) != levels
    ):
        raise ValueError("the random effects do not match the levels")
    shapes = (width, width), (levels, width), (levels, width, width)
    pairs = zip(Effects._fields, shapes, strict=True)
    return Effects(*(_finite(stored[key], shape, "the random effects") for key, shape in pairs))


def load_model(
    state: dict[str, Any],
    rows: Rows,
    observe: Callable[[Rows, Assumptions, int | None], Observations] = observe,
) -> Model:
    assumed, stored = state["assumptions"], state["terms"]
    assumptions = read_assumptions(
        assumed["family"], assumed["noise"], assumed["dispersion"] or "auto"
    )
    check_noise(assumptions.noise, rows)
    assumptions = assumptions._replace(tied_columns=tuple(assumed["tied_columns"]))
    columns, given = ([one[key] for one in stored] for key in ("columns", "bandwidth"))
    named = _named_terms(rows, assumptions.family, columns, given)
    signs = (check_integer(one["monotone"], "monotone", low=-1, high=1) for one in stored)
    named = [term._replace(monotone=sign) for term, sign in zip(named, signs, strict=True)]
    terms = [_checked_term(one["basis"], name) for one, name in zip(stored, named, strict=True)]
    smoothing = [Smoothing(*(one[key] for key in Smoothing._fields)) for one in stored]
    factor = Factor.of(terms, rows.x)
    with np.errstate(all="ignore"):
        observations = observe(rows, assumptions, factor.column if factor else None)
    coefficients = _finite(state["coefficients"], 2 + sum(t.width for t in terms), "coefficients")
    # This changes nothing, unless the response is now stored in other units than it was.
    (origin, unit), response = _finite(state["link_scale"], 2, "link_scale"), observations.response
    coefficients *= unit / response.unit
    coefficients[:2] = 0, coefficients[1] + (origin - response.origin) / response.unit
    bandwidths = list(map(_stored_bandwidth, given, named))
    noise = Autoregression(float(assumed["correlation"]), float(assumed["within"]))
    parameters = _finite(
        state["family_parameters"], len(response.parameters), "the family's parameters"
    )
    parameters = np.clip(parameters, *response.limits[:2])
    effects = _checked_effects(state["random_effects"], factor, rows.x)
    solution = Solution(terms, smoothing, coefficients, bandwidths, noise, parameters, effects)
    return Model(named, assumptions, Source(observations), solution)


def with_keys_of_format_7(state: dict[str, Any]) -> dict[str, Any]:
    terms = [term | {"monotone": 0} for term in state["terms"]]
    return state | {"terms": terms, "family_parameters": [], "random_effects": None}


def refit_backfitted(state: dict[str, Any]) -> dict[str, Any]:
    """Before format 6, a state held the bandwidths of local polynomials, and no coefficients."""
    shared = Shared.from_state(state)
    assumptions = read_assumptions(state["family"], "independent", "auto")
    named = _named_terms(shared.rows, assumptions.family, state["terms"], state["bandwidths"])
    degree = check_integer(state["degree"], "degree", low=0, high=MOST_DEGREE)
    requests = [
        Request(term.columns, _stored_bandwidth(given, term), degree)
        for term, given in zip(named, state["bandwidths"], strict=True)
    ]
    with shared.settings.running("fitting") as run:
        model = fit_model(shared.rows, requests, assumptions, run)[0]
    warn(
        "this additive model was stored by an earlier pysmooth, and has been refitted as penalised "
        "splines at its stored bandwidths, so its curves have moved slightly; store it again"
    )
    return shared.state() | save_model(model)
