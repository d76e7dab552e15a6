"""Chooses a window for each series, or one for all, by running the estimators' searches."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pysmooth import _core
from pysmooth._arrays.axes import layout_of, table_of
from pysmooth._arrays.forecast import choose_for_forecasts
from pysmooth._arrays.job import Job, Series, Side
from pysmooth._base.memory import require_memory
from pysmooth._base.types import Integers
from pysmooth._data.order import golden_sequence
from pysmooth._data.rows import Extras, Rows
from pysmooth._data.tables import Table, read_numbers, with_gaps
from pysmooth._fit.groups.responses import SeparateResponsesFit
from pysmooth._fit.groups.split import Split
from pysmooth._models.polynomial.batch import PolynomialBatch
from pysmooth._models.polynomial.function import local_polynomial
from pysmooth._models.quantile.function import local_quantile
from pysmooth._windows.window import Window

# The largest number of series from which a shared window is chosen.
_MOST_SAMPLED = 64
# The approximate number of values that are copied for a search at one time.
_VALUES_AT_ONCE = 1 << 20
# With fewer series, the compiled loop does not repay its set-up.
_FEWEST_IN_LOOP = 8
# The approximate memory that a search needs for each value.
_SEARCH_BYTES = 200

# Some series, one after another, and the number of each in the whole array.
Sample = tuple[Series, Integers]


def _series_at_once(job: Job) -> int:
    size = math.prod(axis.size for axis in job.axes)
    advice = "give a bandwidth, such as that chosen for a part of the array"
    require_memory(_SEARCH_BYTES * size, f"a search among {size:,} values", advice)
    return max(_VALUES_AT_ONCE // size, 1)


def _rows(table: Table, series: Series, responses: int) -> Rows:
    """The series as a regression's rows. Responses must share their weights, so the series' weights
    are averaged."""
    y = read_numbers(series.with_gaps().reshape(responses, -1).T, "values", copy=False)
    weights = None
    if series.weights is not None:
        weights = np.nan_to_num(series.weights.reshape(responses, -1) / responses).sum(
            0, np.float64
        )
    return Rows(table, with_gaps(y), Extras(weights)).without_rounding()


def _fit(job: Job, window: Window, rows: Rows) -> Any:
    options = {
        "degree": "auto" if window.free_degree else window.degree,
        "bandwidth": "auto" if np.isnan(window.lengths).all() else job.bandwidths,
        "kernel": window.kernel.name,
        "nan_policy": "omit",
        **job.settings.state(),
    }
    if job.q is None:
        return local_polynomial(rows, rows.y, **options)
    return local_quantile(rows, rows.y, q=job.q, **options)


def choose_one(job: Job, series: Series) -> Window:
    """Choose one window for all these series. None of them may be entirely missing."""
    if job.side == Side.PAST:
        return choose_for_forecasts(job, series)
    fit = _fit(job, job.window, _rows(table_of(job.axes), series, len(series.values)))
    window: Window = (fit._first if isinstance(fit, SeparateResponsesFit) else fit)._window
    return window


def _counts(series: Series) -> Integers:
    present = ~np.isnan(series.with_gaps().reshape(len(series.values), -1))
    return np.asarray(present.sum(axis=1))


def _choose_in_loop(job: Job, series: Series, fullest: int) -> dict[int, Window]:
    """Choose windows in the compiled loop over groups, which is faster than `choose_one` and gives
    the same result. Series that the loop cannot handle are left out."""
    count, asked = len(series.values), job.window
    plain = job.q is None and job.side == Side.BOTH and len(job.axes) == 1
    if count < _FEWEST_IN_LOOP or not plain or not layout_of(job.axes).numeric:
        return {}
    table = table_of(job.axes)
    rows = _rows(table._replace(values=np.tile(table.values, (count, 1))), series, 1)
    split = Split.read(rows, np.arange(count).repeat(job.axes[0].size), "omit")
    found = []
    for degree in (1, 2) if asked.free_degree else (asked.degree,):
        window = asked._replace(degree=degree, free_degree=False)
        example = _fit(job, window, split.part(fullest))
        if (batch := PolynomialBatch.attempt(window, "auto", example, split, job.settings)) is None:
            return {}
        found.append(batch)
    low, high = found[0], found[-1]
    return {
        one: (high if _core.beats(high.score_of(one), low.score_of(one)) else low).window_of(one)
        for one in np.flatnonzero(low.served & high.served).tolist()
    }


def _in_parts(job: Job, series: Series, numbers: Integers, most: int) -> Iterator[Sample]:
    """Yield the series with these flat indices, at most `most` at a time."""
    shape = series.values.shape[: -len(job.axes)]
    for start in range(0, len(numbers), most):
        some = numbers[start : start + most]
        yield series.take(np.unravel_index(some, shape)), some


def choose_each(job: Job, series: Series) -> Iterator[tuple[int, Window]]:
    """Yield the flat index and the chosen window of each series that is not entirely missing."""
    count = math.prod(series.values.shape[: -len(job.axes)])
    single = job if count == 1 else job._replace(settings=job.settings._replace(progress=False))
    # The progress bar advances once for each series, although they are searched in batches.
    ticks = iter(job.settings.each(range(count), "choosing") if count > 1 else range(1))
    for part, numbers in _in_parts(job, series, np.arange(count), _series_at_once(job)):
        counts = _counts(part)
        known = _choose_in_loop(single, part, int(counts.argmax())) if counts.any() else {}
        for i, number in enumerate(numbers.tolist()):
            next(ticks)
            if counts[i]:
                yield number, known.get(i) or choose_one(single, part.take([i]))
    next(ticks, None)


def _joined(samples: list[Sample]) -> Sample:
    parts, numbers = zip(*samples, strict=True)
    values, weights = zip(*parts, strict=True)
    joined = Series(np.concatenate(values), None if weights[0] is None else np.concatenate(weights))
    return joined, np.concatenate(numbers)


def take_sample(job: Job, series: Series, numbers: Integers) -> Sample:
    """A fixed, evenly spread sample of the series that have values. Sampling each chunk and then
    sampling the results gives the same series as sampling the whole array."""
    numbers, most = numbers.ravel(), min(_series_at_once(job), _MOST_SAMPLED)
    places = np.argsort(golden_sequence(numbers), kind="stable")
    found, count = [], 0
    for part, some in _in_parts(job, series, places, most):
        kept = np.flatnonzero(_counts(part))[: most - count]
        found.append((part.take(kept), numbers[some[kept]]))
        if (count := count + len(kept)) == most:
            break
    return _joined(found)


def choose_shared(job: Job, samples: list[Sample]) -> Window | None:
    """None if no series has a value."""
    series, numbers = _joined(samples)
    if len(numbers) == 0:
        return None
    series, numbers = take_sample(job, series, numbers)
    return choose_one(job, series.take(numbers.argsort()))
