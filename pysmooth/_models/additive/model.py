"""A solved additive model: its links, effects and slopes at any points, with their errors.

Points have all the columns of x, and results are in the stored units of `_splines.families`.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats
from pysmooth._data.rows import Rows
from pysmooth._models.additive.assumptions import Assumptions, observe, settle_noise
from pysmooth._models.additive.terms import NamedTerm, name_term
from pysmooth._splines.covariance import Covariance, variances_beyond
from pysmooth._splines.fitting import fit_terms
from pysmooth._splines.search import Request
from pysmooth._splines.solver import Faults, Observations, Solution
from pysmooth._splines.terms import model_matrix, term_columns

# The points in each interval at which a band's path is measured.
_PATH_POINTS = 4


class Model:
    def __init__(
        self,
        terms: list[NamedTerm],
        assumptions: Assumptions,
        observations: Observations,
        solution: Solution,
    ) -> None:
        self.terms, self.assumptions, self.solution = terms, assumptions, solution
        self.observations, self.response = observations, observations.response
        self.columns = term_columns(solution.terms)
        # Made by the first calls that need them.
        self._means: Floats | None = None
        self._covariance: Covariance | None = None

    def covariance(self, run: _core.Run) -> Covariance:
        if self._covariance is None:
            with np.errstate(all="ignore"):
                self._covariance = Covariance(self.observations, self.solution, run)
        return self._covariance

    def column_means(self, run: _core.Run) -> Floats:
        """Of the model matrix, weighted."""
        if self._means is None:
            x = self.observations.x
            weights = self.response.weighted(np.ones(len(x)))
            sums = model_matrix(x, self.solution.terms).column_sums(weights, run)[0]
            self._means = sums / sums[1]
        return self._means

    def mean_of(self, j: int, run: _core.Run) -> float:
        own = self.columns[j]
        return float(self.column_means(run)[own] @ self.solution.coefficients[own])

    def unseen(self, j: int, x: Floats) -> Flags | None:
        """The points with a level that no row has, if there are any."""
        unseen = self.solution.terms[j].unseen(x)
        return unseen if unseen is not None and unseen.any() else None

    def _part(
        self, j: int | None, x: Floats, derivative: int | None, run: _core.Run
    ) -> tuple[_core.ModelMatrix, Callable[[Floats], Floats]]:
        """For the link, or one term less its mean, or either's derivative by a column: the model
        matrix, and the map from all the coefficients to its own, along the first axis."""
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

    def values(
        self, j: int | None, x: Floats, run: _core.Run, derivative: int | None = None
    ) -> Floats:
        """The link, or the effect of term `j`, or either's derivative by a column."""
        matrix, select = self._part(j, x, derivative, run)
        values = matrix.multiply(select(self.solution.coefficients), run)
        for k in range(len(self.terms)) if j is None else [j]:
            if derivative is None and (unseen := self.unseen(k, x)) is not None:
                values[unseen] = 0 if j is not None else values[unseen] + self.mean_of(k, run)
        return values

    def errors(
        self, j: int | None, x: Floats, run: _core.Run, derivative: int | None = None
    ) -> Floats:
        """The standard errors of `values`."""
        matrix, select = self._part(j, x, derivative, run)
        own = np.ascontiguousarray(select(select(self.covariance(run).matrix).T))
        variances = np.maximum(matrix.quadratic_forms(own, run), 0)
        for k in range(len(self.terms)) if j is None else [j]:
            coefficients = self.solution.coefficients[self.columns[k]]
            variances += variances_beyond(
                self.solution.terms[k], coefficients, x, derivative is not None
            )
            if (unseen := self.unseen(k, x)) is not None:
                variances[unseen] = np.nan
        return np.asarray(np.sqrt(variances))

    def path_length(self, j: int | None, derivative: int | None, run: _core.Run) -> float:
        """For Hotelling's tube formula: the length of the standardised error's path on the unit
        sphere, as a term's one column runs over its range."""
        term, column = self.solution.terms[j or 0], self.terms[j or 0].columns[0]
        values = self.observations.x[:, column]
        grid = np.linspace(values.min(), values.max(), 50)
        for spline in term.splines:
            places = np.arange(spline.intervals * _PATH_POINTS + 1) / _PATH_POINTS
            knots = np.interp(places, np.arange(len(spline.knots)), spline.knots)
            grid = (knots + spline.shift) / spline.scale
        x = np.zeros((len(grid), self.observations.x.shape[1]))
        x[:, column] = grid
        matrix, select = self._part(j, x, derivative, run)
        own = np.ascontiguousarray(select(select(self.covariance(run).matrix).T))
        scales, steps = matrix.quadratic_forms(own, run) ** -0.5, len(grid) - 1
        rows = np.arange(2 * steps) // 2 + np.arange(2 * steps) % 2
        differences = 2 * np.arange(steps + 1), rows, scales[rows] * np.resize([1, -1], 2 * steps)
        cosines = 1 - matrix.combined_quadratic_forms(own, differences, run) / 2
        # A change of sign is no step, since the band has two sides.
        return math.fsum(np.nan_to_num(np.arccos(np.minimum(np.abs(cosines), 1))))


def fit_model(
    rows: Rows,
    requests: Sequence[Request],
    assumptions: Assumptions,
    run: _core.Run,
    tick: Callable[[], object] = lambda: None,
) -> tuple[Model, Faults]:
    with np.errstate(all="ignore"):
        assumptions = settle_noise(assumptions, rows)
        observations = observe(rows, assumptions)
        screen = assumptions.noise == "auto" and rows.clusters is None
        solution, faults, tied_column = fit_terms(
            observations, requests, rows.layout.columns, run, tick, screen_ties=screen
        )
        if tied_column is not None:
            assumptions = assumptions._replace(noise="tied", tied_columns=(tied_column,))
            observations = observe(rows, assumptions)
    terms = [name_term(rows.layout, one.columns, one.bandwidth is not None) for one in requests]
    return Model(terms, assumptions, observations, solution), faults
