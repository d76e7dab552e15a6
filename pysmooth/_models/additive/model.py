"""A solved additive model: its links, effects and slopes at any points.

Points have all the columns of x, and results are in the stored units of `_splines.families`.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats
from pysmooth._data.layout import Layout
from pysmooth._data.rows import Rows
from pysmooth._models.additive.assumptions import Assumptions, observe, settle_noise
from pysmooth._models.additive.random import check_random
from pysmooth._models.additive.terms import NamedTerm, name_term
from pysmooth._splines.covariance import Covariance, Uncertainty
from pysmooth._splines.faults import Faults
from pysmooth._splines.fitting import fit_terms
from pysmooth._splines.random import Factor
from pysmooth._splines.search import Request
from pysmooth._splines.significance import TermTests, ask_term_tests, is_separated
from pysmooth._splines.solution import Solution
from pysmooth._splines.source import Chunk, Pass, Source
from pysmooth._splines.sums import column_sums
from pysmooth._splines.terms import model_matrix, term_columns


def _mean_square(chunk: Chunk, j: int, coefficients: Floats) -> float:
    matrix = model_matrix(chunk.observations.x, [chunk.position.terms[j]])
    return chunk.response.average(np.square(matrix.multiply(coefficients, chunk.run)))


class Model:
    def __init__(
        self, terms: list[NamedTerm], assumptions: Assumptions, source: Source, solution: Solution
    ) -> None:
        self.terms, self.assumptions, self.solution = terms, assumptions, solution
        self.source, self.observations = source, source.observations
        self.response = self.observations.response.with_parameters(solution.family_parameters)
        self.columns = term_columns(solution.terms)
        self.factor = Factor.of(solution.terms, self.observations.x)
        # Made by the first calls that need them.
        self._means: Floats | None = None
        self._covariance: Covariance | None = None
        self._tests: list[TermTests] | None = None

    def _pass(self, run: _core.Run) -> Pass:
        return self.source.at(self.solution.position, run)

    def covariance(self, run: _core.Run) -> Covariance:
        if self._covariance is None:
            with np.errstate(all="ignore"):
                self._covariance = Covariance(self.source, self.solution, run)
        return self._covariance

    def uncertainty(self, run: _core.Run) -> Uncertainty:
        """The part of `covariance` that is also available in a model without rows."""
        return self.covariance(run)

    def residuals(self, run: _core.Run) -> Floats:
        """The working residuals, which are on the link scale."""
        with np.errstate(all="ignore"):
            return self.covariance(run).chunk(run).working.residuals

    def tests(self, run: _core.Run) -> list[TermTests]:
        if self._tests is None:
            fitted = self.source, self.solution, self.covariance(run)
            with np.errstate(all="ignore"):
                asked = [ask_term_tests(*fitted, j, run) for j in range(len(self.terms))]
                self._tests = [answer() for answer in asked]
        return self._tests

    def ask_freedom(self, columns: list[int], run: _core.Run) -> Callable[[], Floats]:
        """Ask for Student's degrees of freedom for the coefficients of these columns. They are NaN
        where the outcomes are separated."""
        covariance = self.covariance(run)
        unscaled, variances = covariance.unscaled, covariance.matrix.diagonal()[columns]
        asked = [covariance.ask_freedom_along(unscaled[:, [k]], run) for k in columns]

        def freedom() -> Floats:
            of_rest = np.array([answer() for answer in asked])
            found = covariance.freedom_of(
                np.maximum(variances, 0), lambda part: part.diagonal()[columns], of_rest
            )
            separated = is_separated(self.observations, covariance, unscaled.diagonal()[columns])
            return np.where(separated, np.nan, found)

        return freedom

    def ask_mean_square(self, j: int, run: _core.Run) -> Callable[[], float]:
        """Ask for the weighted mean square of a smooth term's effect over the rows."""
        own = np.r_[0, -self.mean_of(j, run), self.solution.coefficients[self.columns[j]]]
        return self._pass(run).ask(_mean_square, j, own)

    def _sum_columns(self, run: _core.Run) -> Floats:
        return self._pass(run).ask(column_sums)()

    def column_means(self, run: _core.Run) -> Floats:
        """The weighted column means of the model matrix. Those of random effects are set to zero,
        since these are not centred."""
        if self._means is None:
            sums = self._sum_columns(run)
            for term, own in zip(self.terms, self.columns, strict=True):
                sums[own] *= not term.random
            self._means = sums / sums[1]
        return self._means

    def mean_of(self, j: int, run: _core.Run) -> float:
        own = self.columns[j]
        return float(self.column_means(run)[own] @ self.solution.coefficients[own])

    def unseen(self, j: int, x: Floats) -> Flags | None:
        """The points with a level that no row has, if there are any."""
        unseen = self.solution.terms[j].unseen(x)
        return unseen if unseen is not None and unseen.any() else None

    def part(
        self, j: int | None, x: Floats, derivative: int | None, run: _core.Run
    ) -> tuple[_core.ModelMatrix, Callable[[Floats], Floats]]:
        """The model matrix for the link, for term `j` less its mean, or for the derivative of
        either. Also return a function that maps all the coefficients to that matrix's, along the
        first axis."""
        if j is None and derivative is None:
            return model_matrix(x, self.solution.terms), lambda values: values
        chosen = [j] if j is not None else self.along(derivative)
        columns = np.r_[(0, 0, *(self.columns[k] for k in chosen))]
        means = self.column_means(run)[columns[2:]] if derivative is None else None

        def select(values: Floats) -> Floats:
            own = values[columns]
            if means is not None:
                own[1] = -means @ own[2:]
            return own

        return model_matrix(x, [self.solution.terms[k] for k in chosen], derivative), select

    def along(self, column: int | None) -> list[int]:
        return [j for j, term in enumerate(self.terms) if column in term.columns]

    def has_absorbed(self, j: int | None) -> bool:
        """Whether the link, or term `j`, includes effects that the model matrix lacks."""
        return self.factor is not None and (j is None or j in self.factor.terms)

    def values(
        self, j: int | None, x: Floats, run: _core.Run, derivative: int | None = None
    ) -> Floats:
        """The link, or the effect of term `j`, or either's derivative by a column."""
        matrix, select = self.part(j, x, derivative, run)
        values = matrix.multiply(select(self.solution.coefficients), run)
        if self.factor and self.solution.effects and self.has_absorbed(j):
            values += self.factor.values(self.solution.effects.values, x, j, derivative)
        for k in range(len(self.terms)) if j is None else [j]:
            if derivative is None and (unseen := self.unseen(k, x)) is not None:
                values[unseen] = 0 if j is not None else values[unseen] + self.mean_of(k, run)
        return values


def name_terms(layout: Layout, requests: Sequence[Request]) -> list[NamedTerm]:
    return [
        name_term(layout, one.columns, one.bandwidth is not None, one.monotone) for one in requests
    ]


def fit_model(
    rows: Rows,
    requests: Sequence[Request],
    assumptions: Assumptions,
    run: _core.Run,
    tick: Callable[[], object] = lambda: None,
) -> tuple[Model, Faults]:
    terms = name_terms(rows.layout, requests)
    check_random(rows, terms, assumptions)
    subjects = next((one.columns[0] for one in requests if one.absorbed), None)
    with np.errstate(all="ignore"):
        assumptions = settle_noise(assumptions, rows)
        observations = observe(rows, assumptions, subjects)
        screen = assumptions.noise == "auto" and rows.clusters is None and subjects is None
        solution, faults, tied_column, *_ = fit_terms(
            observations, requests, rows.layout.columns, run, tick, screen_ties=screen
        )
        if tied_column is not None:
            assumptions = assumptions._replace(noise="tied", tied_columns=(tied_column,))
            observations = observe(rows, assumptions, subjects)
    return Model(terms, assumptions, Source(observations), solution), faults
