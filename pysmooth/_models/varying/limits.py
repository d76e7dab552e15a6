"""Confidence limits for varying coefficients, which allow for bias and for unequal noise."""

import math
from collections.abc import Sequence

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._fit.critical_values import LEAST_FREEDOM, critical_values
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
# If the rows behind an estimate have a typical leverage above this, their residuals say nothing.
_MOST_TYPICAL_LEVERAGE = 0.9
# The most numbers of equivalent kernels that are held at a time.
_MOST_HELD = 1 << 25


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
        self._x, self._clustered = rows.x, rows.clusters is not None
        self._leverages = np.clip(leverages, 0, _MOST_LEVERAGE)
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

    def _by_row(self, points: Floats | None, run: _core.Run) -> Floats:
        """The centres, their variances, and the degrees of freedom of those: (3, m, p).

        An estimate Σlᵢyᵢ has the variance Σlᵢ²rᵢ²/(1 − h), with 1/h degrees of freedom. Here h is
        the root mean square of the rows' leverages under the weights lᵢ². That needs only kernel
        sums, whereas Satterthwaite's rule would need each window's rows.
        """
        center, _, _, kept = self._core.solve(points, run, keep=True)
        squares = np.nan_to_num(self._residuals**2)
        noises = np.column_stack([squares, self._leverages**2, np.ones(len(squares))])
        sums = self._core.variances(points, run, kept, noises).reshape(*center.shape, 3)
        typical = np.sqrt(sums[..., 1] / sums[..., 2])
        left = np.where(typical <= _MOST_TYPICAL_LEVERAGE, 1 - typical, np.nan)
        return np.stack([center, sums[..., 0] / left, 1 / typical])

    def _estimates(self, points: Floats | None, run: _core.Run) -> Sequence[Floats]:
        """As `_by_row`, but for the fit's kind of noise."""
        if self._clustered:
            center = self._core.solve(points, run)[0]
            return center, *self._core.sandwiches(points, run, self._residuals)
        places = self._x if points is None else points
        parts = math.ceil(len(places) * self._core.equivalent_width / _MOST_HELD)
        batches = np.array_split(places, parts) if parts > 1 else [points]
        center, variances, freedoms = np.hstack([self._by_row(some, run) for some in batches])
        if self._by_location is not None:
            shared, fewer = self._by_location.sandwiches(points, run, self._residuals)
            # It counts only where it is the larger, which makes up for this generous bound.
            fewer = np.minimum(np.fmax(fewer, LEAST_FREEDOM), freedoms)
            variances, freedoms = np.where(
                shared > variances, [shared, fewer], [variances, freedoms]
            )
        return center, variances, freedoms

    def at(self, points: Floats | None, tail: float, run: _core.Run) -> Floats:
        """The centres, standard errors, lower and upper limits, as (m, p, 4)."""
        center, variances, freedoms = self._estimates(points, run)
        errors = np.sqrt(variances)
        widths = errors * critical_values(tail, np.fmax(freedoms, 1), 0)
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
        places, dim = rows.x if points is None else points, rows.layout.dim
        fields = np.full((len(places), len(regressors.kept), 4), np.nan)
        for degree in range(max(window.degree + 1, 2), window.degree - 1, -1):
            left = np.isnan(fields[:, regressors.kept, 0]).any(axis=1)
            if not left.any() or regressors.kept.sum() * count_terms(dim, degree) > MOST_TERMS:
                continue
            some = points if left.all() else places[left]
            fields[left] = self._sandwich(degree, run).at(some, tail, run)
        return fields
