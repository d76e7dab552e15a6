"""The standard errors and limits of an additive model's estimates, in its stored units."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._fit.critical_values import critical_values, tube_tail
from pysmooth._models.additive.model import Model
from pysmooth._splines.covariance import variances_beyond
from pysmooth._splines.random import Reduced

# The points in each interval of a spline at which a band's path is measured.
_PATH_POINTS = 4


class Sums(NamedTuple):
    """Linear combinations of points. Each row holds the indices of some points, and their
    factors."""

    places: Integers
    factors: Floats


class Estimates:
    """The link, or term `j`'s effect, or either's derivative by a column, at some points. With
    `reference` points, one for each, they are differences from the values at those."""

    def __init__(
        self,
        model: Model,
        j: int | None,
        x: Floats,
        run: _core.Run,
        derivative: int | None = None,
        reference: Floats | None = None,
    ) -> None:
        self._model, self._j, self._run, self._derivative = model, j, run, derivative
        self._covariance, self._count, self._sums = model.uncertainty(run), len(x), None
        if reference is not None:
            places = np.arange(2 * len(x)).reshape(2, -1).T
            x, self._sums = (
                np.vstack([x, reference]),
                Sums(places, np.resize([1.0, -1], places.shape)),
            )
        self._x = x
        self._matrix: _core.ModelMatrix | Reduced
        self._matrix, self._select = model.part(j, x, derivative, run)
        if (absorption := self._covariance.absorption) and model.has_absorbed(j):
            self._matrix = absorption.reduce(self._matrix, x, j, derivative)
            if j is not None or derivative is not None:
                embedding = self._select(np.eye(len(self._covariance.matrix)))
                self._matrix = self._matrix._replace(embedding=embedding)

    def _variances(self, covariance: Floats, dispersion: float, sums: Sums | None) -> Floats:
        """The variances, given the coefficients' covariance and the absorbed effects'
        dispersion."""
        if isinstance(matrix := self._matrix, Reduced):
            matrix = matrix._replace(dispersion=dispersion)
        else:
            covariance = np.ascontiguousarray(self._select(self._select(covariance).T))
        if sums is None:
            return np.maximum(matrix.quadratic_forms(covariance, self._run), 0)
        starts = sums.places.shape[1] * np.arange(len(sums.places) + 1)
        combinations = starts, sums.places.ravel(), sums.factors.ravel()
        return np.maximum(matrix.combined_quadratic_forms(covariance, combinations, self._run), 0)

    def unscaled_variances(self) -> Floats:
        """The variances if the model held, and a row of average weight had a variance of 1."""
        return self._variances(self._model.covariance(self._run).unscaled, 1, self._sums)

    def _variances_away_from_rows(self, j: int) -> Floats:
        model, x = self._model, self._x
        coefficients, is_slope = (
            model.solution.coefficients[model.columns[j]],
            self._derivative is not None,
        )
        variances = variances_beyond(model.solution.terms[j], coefficients, x, is_slope)
        if (unseen := model.unseen(j, x)) is not None:
            variances[unseen] = np.nan
        if self._sums is None:
            return variances
        (at, reference), term = np.split(x, 2), model.solution.terms[j]
        differs = (at != reference)[:, model.terms[j].columns]
        on_one_curve = ~differs[:, list(model.terms[j].layout.categories)].any(axis=1)
        shared = variances_beyond(term, coefficients, at, is_slope, reference) * on_one_curve
        total = np.maximum(np.add(*np.split(variances, 2)) - 2 * shared, 0)
        # A term that is the same at a point and its reference cancels.
        return np.where(differs.any(axis=1), total, 0)

    def fields(self, tail: float) -> Floats:
        """The fields of an `Interval`, (m, 4), whose limits miss with the probability `tail`."""
        model, covariance, sums = self._model, self._covariance, self._sums
        centres = model.values(self._j, self._x, self._run, self._derivative)
        centres = centres if sums is None else np.subtract(*np.split(centres, 2))
        variances = self._variances(covariance.matrix, covariance.dispersion, sums)
        freedom = covariance.freedom_of(
            variances, lambda part: self._variances(part, 0, sums), covariance.freedom
        )
        for j in range(len(model.terms)) if self._j is None else [self._j]:
            variances += self._variances_away_from_rows(j)
        errors = np.sqrt(variances)
        margins = errors * (
            critical_values(tail, freedom, 0)
            if freedom.ndim
            else -special.stdtrit(freedom, tail / 2)
        )
        return np.column_stack([centres, errors, centres - margins, centres + margins])

    def simultaneous_tail(self, tail: float) -> float:
        """The pointwise tail at which some limit misses with the probability `tail`.

        Hotelling's tube formula bounds that by the length of the standardised error's path on the
        unit sphere, as it visits the points in their order. Bonferroni's bound may be better.
        """
        covariance = self._covariance
        sums = self._sums or Sums(np.arange(self._count)[:, None], np.ones((self._count, 1)))
        variances = self._variances(covariance.matrix, covariance.dispersion, sums)
        places, factors = (part[variances > 0] for part in sums)
        factors = factors / np.sqrt(variances[variances > 0, None])
        steps = Sums(np.hstack([places[1:], places[:-1]]), np.hstack([factors[1:], -factors[:-1]]))
        cosines = 1 - self._variances(covariance.matrix, covariance.dispersion, steps) / 2
        # A change of sign adds no length, since the band has two sides.
        length = math.fsum(np.nan_to_num(np.arccos(np.minimum(np.abs(cosines), 1))))
        return max(tube_tail(length, tail), tail / max(len(places), 1))


def tail_of_contrasts(
    model: Model, x: Floats, reference: Floats, tail: float, run: _core.Run
) -> float:
    """As `Estimates.simultaneous_tail`, for contrasts. The path visits one level after another, and
    within each level the numeric columns in ascending order."""
    levels = {term.columns[k] for term in model.terms for k in term.layout.categories}
    columns = sorted(range(x.shape[1]), key=levels.__contains__)
    order = np.lexsort([points[:, j] for j in columns for points in (reference, x)])
    return Estimates(model, None, x[order], run, None, reference[order]).simultaneous_tail(tail)


def whole_range(model: Model, j: int) -> Floats:
    """Points that cover the range of a term in one numeric column."""
    values = model.observations.x[:, column := model.terms[j].columns[0]]
    grid = np.linspace(values.min(), values.max(), 50)
    for spline in model.solution.terms[j].splines:
        grid = (spline.subdivided(_PATH_POINTS).knots + spline.shift) / spline.scale
    x = np.zeros((len(grid), model.observations.x.shape[1]))
    x[:, column] = grid
    return x
