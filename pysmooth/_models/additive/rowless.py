"""An additive model that was fitted to chunks, and keeps sums in place of its rows.

Its `Rows` are only an outline: made-up points that span each column's values and levels. They serve
to read queries and to lay out grids and plots.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_integer
from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._models.additive.assumptions import Assumptions
from pysmooth._models.additive.model import Model
from pysmooth._models.additive.state import load_model
from pysmooth._models.additive.summary import linear_columns
from pysmooth._splines.covariance import Uncertainty
from pysmooth._splines.families import FAMILIES
from pysmooth._splines.observations import Observations
from pysmooth._splines.significance import TermTests
from pysmooth._splines.source import Source
from pysmooth._splines.sums import count_clusters
from pysmooth._splines.totals import Totals


def observe_outline(
    totals: Totals, clusters: int, outline: Rows, assumptions: Assumptions, _: int | None = None
) -> Observations:
    """As `observe`, for an outline of rows that have these totals and this number of clusters."""
    empty, given = np.empty(0), assumptions.dispersion
    response = FAMILIES[assumptions.family](empty, empty, None, totals)
    numbers = np.arange(clusters) if clusters else None
    return Observations(outline.x, response, given and given * response.nominal_dispersion, numbers)


class Results(NamedTuple):
    """All that was added up over the rows."""

    # The fields of an `Uncertainty`, in order.
    covariance: Floats
    freedom: float
    stored_dispersion: float
    effective_df: float
    term_df: Floats
    # By column of the model matrix.
    column_means: Floats
    # By term, and 0 for one that is not smooth.
    mean_squares: Floats
    # Student's degrees of freedom, for each of the `linear_columns`.
    linear_freedom: Floats
    # By term, the fields of `TermTests`.
    tests: Floats
    # In the user's units, as the fit's properties return them.
    deviance: float
    dispersion: float
    aic: float

    @classmethod
    def from_state(cls, state: dict[str, Any], model: Model) -> "Results":
        width, terms = len(model.solution.coefficients), len(model.terms)
        shapes = {
            "covariance": (width, width),
            "term_df": (terms,),
            "column_means": (width,),
            "mean_squares": (terms,),
            "linear_freedom": (len(linear_columns(model)[1]),),
            "tests": (terms, len(TermTests._fields)),
        }
        fields: list[Any] = []
        for name in cls._fields:
            value = np.array(state[name], dtype=np.float64)
            if value.shape != shapes.get(name, ()):
                raise ValueError(f"{name} must have shape {shapes.get(name, ())}")
            fields.append(value if value.ndim else float(value))
        return cls(*fields)


class RowlessModel(Model):
    def __init__(self, model: Model, results: Results) -> None:
        super().__init__(model.terms, model.assumptions, Source(model.observations), model.solution)
        self.results, self._means = results, results.column_means
        self._tests = [TermTests(*row) for row in results.tests.tolist()]

    def uncertainty(self, run: _core.Run) -> Uncertainty:
        return Uncertainty(*self.results[:5])

    def ask_freedom(self, columns: list[int], run: _core.Run) -> Callable[[], Floats]:
        return lambda: self.results.linear_freedom

    def ask_mean_square(self, j: int, run: _core.Run) -> Callable[[], float]:
        return lambda: float(self.results.mean_squares[j])


def save_rowless(model: RowlessModel) -> dict[str, Any]:
    """The state that a model without rows needs in addition to that of `save_model`."""
    return {
        "totals": dataclasses.asdict(model.response.totals),
        "cluster_count": count_clusters(model.observations),
        "results": model.results._asdict(),
    }


def load_rowless(state: dict[str, Any], outline: Rows) -> RowlessModel:
    totals = Totals(**state["totals"])
    rows = check_integer(totals.rows, "the number of rows", low=1)
    clusters = check_integer(state["cluster_count"], "cluster_count", low=0, high=rows)
    model = load_model(state, outline, functools.partial(observe_outline, totals, clusters))
    return RowlessModel(model, Results.from_state(state["results"], model))
