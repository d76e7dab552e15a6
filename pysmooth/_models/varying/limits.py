"""Confidence limits for varying coefficients, which allow for bias and for unequal noise."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._fit.critical_values import critical_values
from pysmooth._fit.windowed import widened
from pysmooth._models.varying.regressors import Regressors
from pysmooth._noise.noise import FEW_LOCATIONS, Noise
from pysmooth._noise.weights import sampling_units
from pysmooth._windows.sums import count_terms
from pysmooth._windows.window import MOST_TERMS, Window

# Leverages are capped at this. Above it, rescaling a residual would only magnify rounding.
_MOST_LEVERAGE = 0.99
# The share of serial noise that a fit absorbs is a first-order estimate, so it is capped at this.
_MOST_ABSORBED = 0.5
# Lower bound on the degrees of freedom of the sandwich by location. That sandwich is used only
# where it exceeds the one by row, which makes up for this generous bound.
_LEAST_FREEDOM = 8


def _with_degree(window: Window, degree: int, dim: int) -> Window:
    """The window for another degree, with `min_neighbors` scaled by the number of terms."""
    growth = count_terms(dim, degree) / count_terms(dim, window.degree)
    return window._replace(degree=degree, min_neighbors=math.ceil(window.min_neighbors * growth))


def _serial_factors(
    rows: Rows, window: Window, noise: Noise, z: Floats, errors: Floats, run: _core.Run
) -> Floats:
    """For each column of z, the factor by which the serial correlation of the errors raises its
    coefficient's variance, and the factor's degrees of freedom: (2, p)."""
    timeline, sizer = noise.timeline(rows.with_y(errors[:, None]), run), window.sizer(rows, run)
    influences = z @ np.linalg.pinv(z.T @ z)
    influences /= np.maximum(np.abs(influences).max(axis=0), 1e-300)
    return np.hstack([timeline.factors(sizer, window.degree, run, own) for own in influences.T])


class _Sandwich:
    """The fit in a window, and a sandwich of its residuals by cluster or else by row."""

    def __init__(
        self, rows: Rows, window: Window, noise: Noise, regressors: Regressors, run: _core.Run
    ) -> None:
        self._regressors, values = regressors, regressors.values(rows)
        self._core = regressors.compile(rows, values, window, sampling_units(rows), run)
        coefficients, fitted, leverages, _ = self._core.solve(None, run)
        residuals, leverages = regressors.targets(values) - fitted, leverages * values[:, 0]
        if leverages.min() > _MOST_LEVERAGE:
            residuals[:] = np.nan
        # Rows at one location may share an effect, which a second sandwich allows for.
        self._by_location, self.factors = None, None
        if noise.kind == "serial":
            # The intercept has absorbed the slow part of the noise, so it is added back.
            z, errors = values[:, 1:-1], residuals
            if regressors.intercept:
                errors = values[:, -1] - np.nansum(coefficients[:, 1:] * z[:, 1:], axis=1)
            self.factors = _serial_factors(rows, window, noise, z, errors, run)
            # Under serial noise, a fit absorbs more of each row's error, by about the same factor.
            absorbed = np.minimum(leverages * self.factors[0].max(), _MOST_ABSORBED)
            leverages = np.maximum(leverages, absorbed)
        elif noise.ties_share and rows.clusters is None:
            locations = _core.Locations(rows.x, run, exact=True)
            if FEW_LOCATIONS < len(locations) < len(rows.x):
                labels = locations.by_row(np.arange(len(locations)))
                self._by_location = regressors.compile(rows, values, window, labels, run)
        self._residuals = residuals / np.sqrt(1 - np.clip(leverages, 0, _MOST_LEVERAGE))

    def _errors(self, points: Floats, tail: float, run: _core.Run) -> tuple[Floats, Floats]:
        """The standard errors, and the distances to the limits."""
        variances, freedoms = self._core.variances(points, run, residuals=self._residuals)
        if self._by_location is not None:
            shared, fewer = self._by_location.variances(points, run, residuals=self._residuals)
            fewer = np.minimum(np.fmax(fewer, _LEAST_FREEDOM), freedoms)
            variances, freedoms = np.where(
                shared > variances, [shared, fewer], [variances, freedoms]
            )
        errors = np.sqrt(variances)
        return errors, errors * critical_values(tail, np.fmax(freedoms, 1), 0)

    def at(self, points: Floats, tail: float, run: _core.Run) -> Floats:
        """The centres, standard errors, lower and upper limits, as (m, p, 4)."""
        center, (errors, widths) = self._core.solve(points, run)[0], self._errors(points, tail, run)
        fields = np.stack([center, errors, center - widths, center + widths], axis=-1)
        if self.factors is not None:
            fields = widened(fields, self.factors[0], self.factors[1], tail)
        return np.stack([self._regressors.show(fields[..., k]) for k in range(4)], axis=-1)


class CoefficientLimits:
    """Limits centred on the fit of the next degree. A local constant gets a quadratic, because a
    local line has the same bias as the constant wherever a coefficient bends."""

    def __init__(self, rows: Rows, window: Window, noise: Noise, regressors: Regressors) -> None:
        self._parts, self._made = (rows, window, noise, regressors), dict[int, _Sandwich]()

    def _sandwich(self, degree: int, run: _core.Run) -> _Sandwich:
        if degree not in self._made:
            rows, window, noise, regressors = self._parts
            own = _with_degree(window, degree, rows.layout.dim)
            self._made[degree] = _Sandwich(rows, own, noise, regressors, run)
        return self._made[degree]

    def serial_stretches(self, run: _core.Run) -> Floats:
        """For each regressor, the factor by which serial noise raises the fit's own standard
        error."""
        _, window, noise, regressors = self._parts
        stretches = np.ones(len(regressors.kept))
        if noise.kind == "serial":
            factors = self._sandwich(window.degree, run).factors
            stretches[regressors.kept] = 1 if factors is None else np.sqrt(factors[0])
        return stretches

    def at(self, points: Floats | None, tail: float, run: _core.Run) -> Floats:
        """As `_Sandwich.at`. Where a window cannot determine a degree, the next lower one is
        used."""
        rows, window, _, regressors = self._parts
        points, dim = rows.x if points is None else points, rows.layout.dim
        fields = np.full((len(points), len(regressors.kept), 4), np.nan)
        for degree in range(max(window.degree + 1, 2), window.degree - 1, -1):
            left = np.isnan(fields[:, regressors.kept, 0]).any(axis=1)
            if not left.any() or regressors.kept.sum() * count_terms(dim, degree) > MOST_TERMS:
                continue
            fields[left] = self._sandwich(degree, run).at(points[left], tail, run)
        return fields
