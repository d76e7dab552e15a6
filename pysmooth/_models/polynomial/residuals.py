"""What the residuals of a local polynomial say about the noise at each location."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pysmooth import _core
from pysmooth._base.types import Flags, Floats
from pysmooth._core import Locations, Sample, Smoother
from pysmooth._data.rows import Rows
from pysmooth._noise.noise import FEW_LOCATIONS
from pysmooth._noise.ties import distinct_locations
from pysmooth._noise.weights import informative_weights, relative_weight
from pysmooth._windows.kernels import KERNELS, UNIFORM
from pysmooth._windows.sums import Windows
from pysmooth._windows.window import Window

# A row whose leverage is within this of 1 has no usable residual.
_LEAST_FREEDOM = 1e-6
# The lowest or highest response is taken to mean "no event" if this share of the rows hold it...
_REPEATED = 0.05
# ...and at least this many of them.
_FEWEST_REPEATS = 5
# A value between the extremes needs a larger share, since rounded measurements repeat too.
_REPEATED_INSIDE = 0.25
# Departures from the repeated value are signal, and not chance events, if the fit predicts them to
# within this share of their size.
_PREDICTED = 1 / 3
# The significance level of the test for an effect that tied rows share. It is generous, because a
# false alarm costs little.
_CHANCE = 0.2
# A false alarm costs more at a location whose leverage in its own fit is above this, because the
# variance there becomes that of the fit without it.
_HEAVY = 0.5
# So such a location uses this stricter significance level.
_CHANCE_IF_HEAVY = 0.01
# `NearbyVariances` pools the residuals in a tricube window of this many rows.
_NEARBY_ROWS = 24


class ResidualSums(NamedTuple):
    """Sums over the independent units at each location, which are its rows or the location itself.

    With ω a unit's weight, r its residual and L its leverage, the fields hold the sums of:
    """

    # ω² and ω⁴.
    squares: Floats
    fourths: Floats
    # ω² over the units of leverage 1. They have no residual, so their variance is unknown, and the
    # fields below leave them out.
    unknown: Floats
    # ω²r²/(1 − L)² and ω²r²/(1 − L), for each response.
    held_out: Floats
    unbiased: Floats
    # The last two fields are not by location. This is the largest ω.
    heaviest: float
    # The skewness of ωr/√(1 − L) over all units, for each response.
    skewness: Floats


_BY_LOCATION = ResidualSums._fields[:-2]


def _of_units(residuals: Floats, leverages: Floats, weights: Floats | None) -> ResidualSums:
    held_out, unbiased, unknown, (squared, cubed) = _core.square_residuals(
        residuals, leverages, weights, _LEAST_FREEDOM
    )
    skewness = cubed * len(leverages) ** 0.5 / np.maximum(squared, 1e-200) ** 1.5
    squares = np.ones(len(leverages)) if weights is None else weights * weights
    of_unknown = np.zeros(len(squares))
    of_unknown[unknown] = squares[unknown]
    return ResidualSums(
        squares,
        squares if weights is None else squares * squares,
        of_unknown,
        held_out,
        unbiased,
        1.0 if weights is None else float(weights.max()),
        skewness,
    )


def _mapped(noise: ResidualSums, change: Callable[[Floats], Floats]) -> ResidualSums:
    fields: dict[str, Any] = {name: change(getattr(noise, name)) for name in _BY_LOCATION}
    return noise._replace(**fields)


def _chance_of_scatter(by_row: ResidualSums, pooled: ResidualSums, distinct: Locations) -> Floats:
    """For each response, the p-value of a test that tied rows share no effect.

    At a location of m rows, the squared sum of the residuals over their sum of squares has a mean
    of 1 and a variance of 2(m − 1)/(m + 2). A weighted sum of those is about a scaled χ².
    """
    squares, within = distinct.total(by_row.squares), distinct.total(by_row.unbiased)
    others = (pooled.squares / np.maximum(squares, 1e-300) - 1)[:, None]
    telling = (others > 1e-9) & (within > 0) & (pooled.unknown == 0)[:, None]
    others = others * telling
    shares = np.sqrt(others)
    mean = shares.sum(axis=0)
    total = (shares * pooled.unbiased / np.where(telling, within, 1)).sum(axis=0)
    with np.errstate(invalid="ignore"):
        unit = (others * others / (others + 3)).sum(axis=0) / mean
        return np.where(mean > 0, special.chdtrc(mean / unit, total / unit), 1)


def sum_residuals(
    locations: Locations,
    residuals: Floats,
    leverages: Floats,
    weights: Floats | None,
    ties_share: bool,
    run: _core.Run,
) -> list[ResidualSums]:
    """The sums with rows as the units. If tied rows show a shared effect, the sums with locations
    as the units follow.

    The arguments have one entry per row; `leverages` are those of a row of weight 1.
    """
    distinct = distinct_locations(locations, run) if ties_share else locations
    of_rows = _of_units(residuals, leverages, weights)
    by_row = _mapped(of_rows, locations.total)
    if not ties_share or distinct.index is None or len(distinct) <= FEW_LOCATIONS:
        return [by_row]
    totals, means = distinct.pool(weights, residuals)
    shared = np.empty(len(distinct))
    shared[distinct.index] = leverages
    pooled = _of_units(means, shared, totals)
    assert totals is not None
    levels = np.where(shared * totals > _HEAVY, _CHANCE_IF_HEAVY, _CHANCE)
    shown: Flags = _chance_of_scatter(of_rows, pooled, distinct) < levels[:, None]
    # A location of leverage 1 cannot show a shared effect, so it keeps the variance of its rows.
    shown &= (pooled.unknown == 0)[:, None]
    if not shown.any():
        return [by_row]
    if distinct is not locations:
        # Rare ties were not merged, so each of their rows takes an equal share.
        counts = np.asarray(distinct.counts)
        pooled = _mapped(pooled, lambda part: distinct.by_row((part.T / counts).T))
        shown = distinct.by_row(shown)
    for name in _BY_LOCATION:
        part = getattr(pooled, name)
        np.copyto(
            part, getattr(by_row, name), where=~(shown if part.ndim > 1 else shown.any(axis=1))
        )
    return [by_row, pooled]


def _event_size(departures: Floats, errors: Floats) -> float:
    """The lower quartile of the departures from the repeated value. If the held-out errors of the
    rows that depart so little are much smaller still, their root mean square replaces it. That
    does not apply to a response with two values, all of whose departures are events."""
    if not len(departures):
        return 0.0
    size = np.quantile(departures, 0.25, method="lower")
    error = np.sqrt(np.mean(np.square(errors[departures <= size])))
    return float(error if error < _PREDICTED * size and np.ptp(departures) > 0 else size)


def event_sizes(
    y: Floats, residuals: Floats, leverages: Floats, rows: Rows, window: Window, run: _core.Run
) -> Floats:
    """For each response, the size of an event, or 0 if no value is repeated often.

    An event is a departure from the repeated value. With informative weights, its size is scaled by
    the events' relative weight. `leverages` are those of a row of weight 1.
    """
    sizes = np.zeros(y.shape[1])
    for c, column in enumerate(y.T):
        values, counts = np.unique(column[:: len(y) // 10_000 + 1], return_counts=True)
        total = counts.sum()
        counts[1:-1] *= counts[1:-1] >= _REPEATED_INSIDE * total
        if counts.max() >= max(_REPEATED * total, _FEWEST_REPEATS):
            common = values[counts.argmax()]
            events = column != common
            left = 1 - leverages * (1 if rows.weights is None else rows.weights)
            # A row without a residual counts as not predicted.
            errors = residuals[:, c] / np.where(left > _LEAST_FREEDOM, left, np.nan)
            sizes[c] = _event_size(np.abs(column[events] - common), errors[events])
            if rows.weights is not None and informative_weights(
                rows.with_y(y[:, [c]]), window, run
            ):
                sizes[c] *= relative_weight(rows.weights, events)
    return sizes


def is_skewed(residuals: Floats, robust_weights: Floats) -> bool:
    """Whether even the rows that the robustness passes kept lie clearly to one side of the fit.
    Outliers do not cause that, but skewed noise does."""
    kept = residuals[(robust_weights > 0) & np.isfinite(residuals)]
    return len(kept) > 1 and bool(abs(kept.mean()) > kept.std() * max(0.04, 2.5 / len(kept) ** 0.5))


def pooling_windows(windows: Windows) -> Windows:
    """Uniform windows for pooling residuals. Their radius is twice that of the Epanechnikov kernel
    that smooths as much as the given windows."""
    factor = (2 * windows.kernel.deviation(1) / KERNELS["epanechnikov"].deviation(1)) ** 2
    radii = None if windows.squared_radii is None else windows.squared_radii * factor
    return windows._replace(
        kernel=UNIFORM, squared_radius=windows.squared_radius * factor, squared_radii=radii
    )


def smoothed_variances(noise: ResidualSums, smoother: Smoother, run: _core.Run) -> Floats:
    """ω²σ̂² at each location, where σ̂² is the mean of r²/(1 − L) nearby, weighted by ω²."""
    seen = noise.squares - noise.unknown
    sums = Sample(smoother.space, None, np.column_stack([seen, noise.unbiased]), weighted=False)
    windows = pooling_windows(Windows(*smoother.windows(None, run)))
    totals = np.maximum(sums.moments(windows, run)[:, :, 0], 0)
    return totals[:, 1:] * (noise.squares / np.maximum(totals[:, 0], 1e-300))[:, None]


class NearbyVariances:
    """At each location, σ̂² = Σr²/Σ(1 − L)² over the rows nearby. This is a weighted mean of the
    squared held-out errors, in which rows of high leverage count less."""

    def __init__(
        self, smoother: Smoother, residuals: Floats, leverages: Floats, weights: Floats | None
    ) -> None:
        """The residuals are by row. The leverages are by location, for a row of weight 1."""
        self._smoother, self._residuals = smoother, residuals
        self._leverages, self._weights = leverages, weights
        self._terms: Sample | None = None

    def terms(self, run: _core.Run) -> Sample:
        """ω²σ̂², for each response. Few fits need them, so they are found on first use."""
        if self._terms is None:
            locations, space = self._smoother.locations, self._smoother.space
            weights = np.ones(len(self._residuals)) if self._weights is None else self._weights
            left = 1 - locations.by_row(self._leverages) * weights
            squares = np.square(np.column_stack([left, self._residuals]) * weights[:, None])
            squares[np.isnan(squares).any(axis=1)] = 0
            window = Window(KERNELS["tricube"], 0, span=min(_NEARBY_ROWS / len(left), 1))
            windows = Windows(*_core.WindowSizer(locations, space, window, None).windows(None, run))
            sums = Sample(space, None, locations.total(squares), weighted=False)
            totals = np.maximum(sums.moments(windows, run)[:, :, 0], 0)
            factors = locations.total(weights * weights) / np.maximum(totals[:, 0], 1e-300)
            self._terms = Sample(space, None, totals[:, 1:] * factors[:, None], weighted=False)
        return self._terms
