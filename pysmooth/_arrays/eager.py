"""Smooths an array in memory, which may be one chunk of a larger one."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._arrays.job import Job, Series, largest_weight
from pysmooth._arrays.labelled import as_numbers, result_type
from pysmooth._base.memory import require_memory
from pysmooth._base.runtime import make_run
from pysmooth._base.types import Data, Reals
from pysmooth._windows.window import Window


def _arranged(array: NDArray[Any], places: tuple[int, ...]) -> NDArray[Any]:
    """A view with these axes last, and another of length 1 first."""
    return array.transpose(*(j for j in range(array.ndim) if j not in places), *places)[None]


def as_series(values: Data, weights: Data, places: tuple[int, ...]) -> Series:
    values = as_numbers(values, "values")
    if weights is not None:
        weights = _arranged(np.broadcast_to(as_numbers(weights, "weights"), values.shape), places)
    return Series(_arranged(values, places), weights)


def empty_results(values: NDArray[Any]) -> Reals:
    """An empty array for the results, with the same memory layout as the values."""
    dtype = np.dtype(result_type(values.dtype))
    size = values.size * dtype.itemsize
    require_memory(size, f"{values.size:,} results", "smooth it in parts, or as a Dask array")
    return np.empty_like(values, dtype, subok=False)


def smooth_in_memory(
    job: Job, window: Window | None, values: Data, weights: Data, places: tuple[int, ...]
) -> Reals:
    """If `window` still has a selector, each series gets its own window. If `window` is None, all
    the values are missing, and so are the results."""
    values = as_numbers(values, "values")
    results = empty_results(values)
    if window is None or values.size == 0:
        results.fill(np.nan)
        return results
    series, arranged = as_series(values, weights, places), _arranged(results, places)
    if window.selector is None:
        with job.settings.running("smoothing") as run:
            job.apply(window, series, arranged, run)
        return results

    from pysmooth._arrays.choice import choose_each

    largest_weight(series.weights)
    results.fill(np.nan)
    shape, run = arranged.shape[: -len(places)], make_run(job.settings.workers)
    for number, chosen in choose_each(job, series):
        place = (*np.unravel_index(number, shape), None)
        job.apply(chosen, series.take(place), arranged[place], run)
    return results


def shared_window(job: Job, values: Data, weights: Data, places: tuple[int, ...]) -> Window | None:
    from pysmooth._arrays.choice import choose_shared, take_sample

    series = as_series(values, weights, places)
    largest_weight(series.weights)
    count = math.prod(series.values.shape[: -len(places)])
    require_memory(32 * count, f"the order of {count:,} series", "give a bandwidth")
    return choose_shared(job, [take_sample(job, series, np.arange(count))])
