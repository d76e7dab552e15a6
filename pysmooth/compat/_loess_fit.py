"""The arithmetic of loess, after Cleveland, Grosse and Shyu (1992), Local regression models.

L is the hat matrix, which takes y to the fitted values before any robustness pass.
"""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.memory import require_memory
from pysmooth._base.runtime import make_run, warn
from pysmooth._base.types import Floats
from pysmooth._windows.sums import count_terms
from pysmooth.compat._loess_options import loess_control, loess_inputs, loess_model
from pysmooth.compat._spans import REJECTED_RESIDUAL, Hat, Spans, biweight

# `normalize` leaves out this share of each column at either end.
_TRIMMED_SHARE = 0.1
# A residual below this share of the rejection limit gets a weight of exactly 1. One within this
# share of the limit itself gets 0.
_ROUNDED_SHARE = 0.001
# Up to so many rows `two_delta` comes from L itself, and beyond that from a subset of this size.
MOST_HAT_ROWS = 300
# A window of that subset holds at least so many rows for each term of the polynomial, but no more
# rows than a window of the whole fit.
_SUBSET_ROWS_PER_TERM = 10
# With fewer residual degrees of freedom than this, the fit passes through every row.
_LEAST_FREEDOM = 1e-6


def _trimmed_deviations(x: Floats) -> Floats:
    cut = math.ceil(_TRIMMED_SHARE * len(x))
    middle = np.sort(x, axis=0)[cut:-cut]
    if len(middle) < 2 or (middle[0] == middle[-1]).any():
        raise ValueError(
            "normalize cannot scale a column of x whose middle 80% is constant; scale the columns "
            "yourself and pass normalize=False"
        )
    return np.asarray(middle.std(axis=0, ddof=1))


def _robustness_weights(residuals: Floats) -> Floats:
    sizes = np.abs(residuals)
    if (limit := REJECTED_RESIDUAL * np.nanmedian(sizes)) == 0:
        return np.ones(len(sizes))
    ratios = np.fmin(sizes, limit) / limit
    ratios[ratios <= _ROUNDED_SHARE] = 0
    ratios[ratios > 1 - _ROUNDED_SHARE] = 1
    return biweight(ratios)


def _warn_if_empty(values: Floats) -> Floats:
    if empty := np.count_nonzero(np.isnan(values)):
        warn(f"the weights are all zero in {empty} windows, which give NaN; widen the span")
    return values


def _hat_statistics(spans: Spans, weights: Floats) -> tuple[float, float]:
    """tr L, and δ₂ − δ₁, where δₖ is the trace of the k-th power of (I − L)(I − L)ᵀ."""
    count = len(weights)
    require_memory(6 * 8 * count**2, "the hat matrix", 'pass statistics="approximate"')
    hat = np.nan_to_num(spans.estimates(np.eye(count), weights))
    rest = np.eye(count) - hat
    product = rest @ rest.T
    return float(np.trace(hat)), float(np.square(product).sum() - np.trace(product))


class LoessFit:
    """Each result is computed on first use, so that a prediction pays only for what it needs."""

    def __init__(self, inputs: loess_inputs, model: loess_model, control: loess_control) -> None:
        self.inputs, self.n, self._y, self._model = inputs, len(inputs.y), inputs.y, model
        self._exact = control.statistics == "exact"
        # Weights are scaled so that their squares stay in range.
        self._weight_unit = float(inputs.weights.max())
        self._weights = inputs.weights / self._weight_unit
        # scikit-misc's `iterations` counts the robustness passes. R's counts the first fit too.
        self._follows_r = inputs.p > 1
        self._passes = max(control.iterations - self._follows_r, 0) * (model.family == "symmetric")
        x = inputs.x.reshape(inputs.n, inputs.p)
        normalized = model.normalize and inputs.p > 1
        self.divisor = _trimmed_deviations(x) if normalized else np.ones(inputs.p)
        self._x = x / self.divisor
        self._terms = count_terms(inputs.p, model.degree)
        self._count = math.floor(inputs.n * min(model.span, 1) + 1e-5)
        if self._count < max(self._terms, 2):
            raise ValueError(
                f"span={model.span} leaves {self._count} of the {inputs.n} rows in a window, which "
                f"is too few for degree={model.degree}; widen the span or lower the degree"
            )
        self._spans = self._spans_on(self._x, self._count)

    def _spans_on(self, x: Floats, count: int) -> Spans:
        # As in R, a span above 1 multiplies the squared distance of the farthest row.
        return Spans(x, count, self._model.degree, stretch=max(self._model.span, 1))

    def _estimates(self, robust: Floats, at: Floats | None) -> Floats:
        """A window whose rows were all rejected keeps the fit without robustness weights."""
        values = self._spans.estimates(self._y, self._weights * robust, at)
        if (empty := np.isnan(values)).any():
            places = (self._x if at is None else at)[empty]
            values[empty] = self._spans.estimates(self._y, self._weights, places)
        return values

    @cached
    def robust(self) -> Floats:
        robust = np.ones(self.n)
        for _ in range(self._passes):
            robust = _robustness_weights(self._y - self._estimates(robust, None))
        return robust

    def values(self, at: Floats | None) -> Floats:
        return _warn_if_empty(
            self._estimates(self.robust, None if at is None else at / self.divisor)
        )

    @cached
    def fitted_values(self) -> Floats:
        return self.values(None)

    @cached
    def fitted_residuals(self) -> Floats:
        return self._y - self.fitted_values

    @cached
    def pseudovalues(self) -> Floats:
        """Adjusted responses, on which a least-squares fit has the variance of the robust fit."""
        residuals = np.nan_to_num(self.fitted_residuals)
        sizes = np.abs(residuals) * np.sqrt(self._weights)
        if self._passes == 0 or (limit := REJECTED_RESIDUAL * np.median(sizes)) == 0:
            return self._y
        # The derivative of u·(1 − u²)² is (1 − u²)·(1 − 5u²).
        slopes = np.sqrt(self.robust) * (1 - 5 * np.square(sizes / limit))
        return np.asarray(self._y - residuals + self.robust * residuals / slopes.mean())

    @cached
    def _hat(self) -> Hat:
        return self._spans.hat(self._y, self._weights)

    @cached
    def diagonal(self) -> Floats:
        return np.nan_to_num(self._hat.leverages)

    @cached
    def trace_hat(self) -> float:
        return float(self.diagonal.sum())

    @cached
    def enp(self) -> float:
        """tr LLᵀ."""
        return float(np.nansum(self._hat.squares))

    @cached
    def one_delta(self) -> float:
        return self.n - 2 * self.trace_hat + self.enp

    @cached
    def two_delta(self) -> float:
        if self._exact or self.n <= MOST_HAT_ROWS:
            return self.one_delta + _hat_statistics(self._spans, self._weights)[1]
        # δ₂ − δ₁ is a multiple of tr L, which hardly depends on the number of rows.
        size = MOST_HAT_ROWS
        order = _core.sorting_order(self._x, make_run(None))
        rows = order[(2 * np.arange(size) + 1) * self.n // (2 * size)]
        least = min(self._count, _SUBSET_ROWS_PER_TERM * self._terms, size)
        spans = self._spans_on(self._x[rows], max(self._count * size // self.n, least))
        trace, gap = _hat_statistics(spans, self._weights[rows])
        return self.one_delta + (gap * self.trace_hat / trace if trace else 0)

    @cached
    def _has_residuals(self) -> bool:
        if self.one_delta < _LEAST_FREEDOM:
            warn("the fit passes through every row, so its errors are NaN; widen the span")
        return self.one_delta >= _LEAST_FREEDOM

    @cached
    def df(self) -> float:
        return self.one_delta**2 / self.two_delta if self._has_residuals else math.nan

    @cached
    def residual_scale(self) -> float:
        if not self._has_residuals:
            return math.nan
        if self._passes:
            residuals = self.pseudovalues - self._spans.estimates(self.pseudovalues, self._weights)
        else:
            residuals = self._y - _warn_if_empty(self._hat.estimates)
        total = np.nansum(self._weights * np.square(residuals))
        return math.sqrt(total / self.one_delta) * math.sqrt(self._weight_unit)

    def standard_errors(self, at: Floats) -> Floats:
        """A row's variance is taken to be the inverse of its weight."""
        # R's equivalent kernels include the robustness weights, and scikit-misc's do not.
        robust = self.robust if self._follows_r else 1
        weights = self._weights * robust
        variances = self._spans.variances(weights, weights * robust, at / self.divisor)
        return np.sqrt(variances) * (self.residual_scale / math.sqrt(self._weight_unit))
