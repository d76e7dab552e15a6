"""Chooses the one-sided window that best predicts each value from the earlier ones."""

import functools

import numpy as np

from pysmooth import _core
from pysmooth._arrays.job import Job, Series, Side
from pysmooth._select.search import search_length
from pysmooth._windows.window import Window

# Only the latest values are scored: `_SCORED` for least squares, and `_SCORED_FOR_QUANTILE` for a
# quantile, which costs more. Several series divide that number among them, but each has at least
# `_FEWEST_SCORED`.
_SCORED, _SCORED_FOR_QUANTILE, _FEWEST_SCORED = 5000, 500, 100
# The first values have too little history for any window, so up to this many are not scored.
_WARM_UP = 10


def _latest(job: Job, series: Series) -> tuple[Job, Series]:
    """The latest values of the series, sorted by coordinate and scaled to at most 1."""
    (axis,) = job.axes
    series = series if axis.order is None else series.take((slice(None), axis.order))
    values = series.with_gaps()
    most = (_SCORED if job.q is None else _SCORED_FOR_QUANTILE) // len(values)
    present = np.flatnonzero(~np.isnan(values).all(axis=0))[-max(most, _FEWEST_SCORED) :]
    start, stop = int(present[0]), int(present[-1]) + 1
    values = values[:, start:stop]
    values /= np.max(np.abs(values), where=np.isfinite(values), initial=0) or 1
    latest = job._replace(axes=(axis.part(start, stop),), side=Side.BEFORE, derivative=0)
    return latest, Series(values, series.take(np.s_[:, start:stop]).weights)


def choose_for_forecasts(job: Job, series: Series) -> Window:
    """Minimise the error one step ahead. An empty window predicts the previous value."""
    asked, derivative = job.window, job.derivative
    job, series = _latest(job, series)
    values, x = series.values, job.axes[0].ascending
    present = ~np.isnan(values)
    last = np.maximum.accumulate(np.where(present, np.arange(len(x)), 0), axis=1)
    earlier = x.searchsorted(x)
    previous = np.take_along_axis(values, last[:, np.maximum(earlier - 1, 0)], axis=1)
    warm = present.cumsum(axis=1) > np.minimum(present.sum(axis=1, keepdims=True) // 4, _WARM_UP)
    scored = present & warm & (earlier > 0) & ~np.isnan(previous)
    degrees = range(derivative, 3) if asked.free_degree else [asked.degree]
    if not scored.any() or np.isinf(values).any():
        return asked._replace(degree=degrees[0]).sized(np.array([np.ptp(x) or 1.0]))
    weights = None
    if series.weights is not None:
        weights = series.weights[scored] / series.weights[scored].max()
    forecasts, step = np.empty(values.shape), float(np.median(np.diff(np.unique(x))))

    def sized(degree: int, length: float) -> Window:
        return asked._replace(degree=degree).sized(np.array([length]))

    with job.settings.searching("choosing the bandwidth") as (run, tick):

        def score(degree: int, length: float) -> float:
            job.apply(sized(degree, length), series, forecasts, run)
            tick()
            errors = (values - np.where(np.isnan(forecasts), previous, forecasts))[scored]
            losses = errors * (errors if job.q is None else job.q - (errors < 0))
            return float(np.average(losses, weights=weights))

        best, lowest = asked, np.inf
        for degree in degrees:
            # The narrowest window holds about as many earlier values as the polynomial has terms.
            low = step * (degree + 1.5) / (3 if asked.kernel.gaussian else 1)
            length, curve = search_length(
                functools.partial(score, degree), low, max(low, np.ptp(x)), rows=int(scored.sum())
            )
            if degree == degrees[0] or _core.beats(curve.scores.min(), lowest):
                best, lowest = sized(degree, length), curve.scores.min()
    return best
