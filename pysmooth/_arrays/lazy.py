"""Smooths a Dask array chunk by chunk. Nothing is computed here."""

import functools
import itertools
import math
from typing import Any

import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap
from dask.delayed import delayed

from pysmooth._arrays.axes import Axis
from pysmooth._arrays.choice import Sample, choose_shared, take_sample
from pysmooth._arrays.eager import as_series, smooth_in_memory
from pysmooth._arrays.job import Job, largest_weight
from pysmooth._arrays.labelled import result_type
from pysmooth._base.types import Data, Reals
from pysmooth._windows.window import Window

# In bandwidths: as in csrc/grid/grid.cpp, a Gaussian has no weight beyond this.
_GAUSSIAN_REACH = 37


def _depth(axis: Axis, window: Window, j: int) -> int | None:
    """How many neighbours a chunk needs on each side; None if it needs the whole axis."""
    if window.selector is not None or axis.order is not None or axis.period:
        return None
    reach = window.lengths[j] * (_GAUSSIAN_REACH if window.kernel.gaussian else 1)
    if axis.x is None:
        depth = reach + 1
    else:
        depth = (axis.x.searchsorted(axis.x + reach, "right") - np.arange(axis.size)).max() + 1
    return int(depth) if 2 * depth < axis.size else None


def _smooth_chunk(
    job: Job,
    places: tuple[int, ...],
    overlaps: dict[int, tuple[int, list[int]]],
    values: Data,
    weights: Data,
    *shared: Window | None,
    block_id: tuple[int, ...],
) -> Reals:
    """For each smoothed axis that has several chunks, `overlaps` holds the depth of their overlap
    and their borders. A `shared` window replaces the job's."""
    axes, own = list(job.axes), [slice(None)] * values.ndim
    for place, (depth, borders) in overlaps.items():
        start, stop = borders[block_id[place] : block_id[place] + 2]
        first, j = max(start - depth, 0), places.index(place)
        axes[j] = axes[j].part(first, first + values.shape[place])
        own[place] = slice(start - first, stop - first)
    job, window = job._replace(axes=tuple(axes)), shared[0] if shared else job.window
    return smooth_in_memory(job, window, values, weights, places)[tuple(own)]


def _sample_chunk(
    job: Job, places: tuple[int, ...], values: Data, weights: Data, numbers: Any
) -> Sample:
    series = as_series(values, weights, places)
    largest_weight(series.weights)
    return take_sample(job, series, numbers)


def _shared_window(job: Job, values: Any, weights: Any, places: tuple[int, ...]) -> Any:
    """The shared window as a Dask task. It equals the window chosen for the array in memory."""
    shape = [1 if j in places else size for j, size in enumerate(values.shape)]
    chunks = [1 if j in places else sizes for j, sizes in enumerate(values.chunks)]
    numbers = da.arange(math.prod(shape)).reshape(shape).rechunk(tuple(chunks))
    parts = [
        itertools.repeat(None) if array is None else array.to_delayed().ravel()
        for array in (values, weights, numbers)
    ]
    sample = delayed(functools.partial(_sample_chunk, job, places))
    samples = list(itertools.starmap(sample, zip(*parts, strict=False)))
    return delayed(functools.partial(choose_shared, job))(samples)


def smooth_lazily(
    job: Job, values: Any, weights: Any, places: tuple[int, ...], *, shared: bool
) -> Any:
    if job.settings.progress:
        raise ValueError("progress=True does not combine with a Dask array; use Dask's own bar")
    dtype = result_type(values.dtype)
    if values.size == 0:
        return values.astype(dtype)
    chunks: dict[int, Any] = {}
    depths = {}
    for j, place in enumerate(places):
        if values.numblocks[place] == 1:
            continue
        if (depth := _depth(job.axes[j], job.window, j)) is None:
            chunks[place] = -1
        else:
            chunks[place] = ensure_minimum_chunksize(depth, values.chunks[place])
            depths[place] = depth
    if -1 in chunks.values():
        # Chunks that are joined along one axis are cut along others, so that they stay small.
        chunks |= {j: "auto" for j in range(values.ndim) if j not in places}
    values = values.rechunk(chunks)
    if weights is not None:
        weights = da.broadcast_to(da.asarray(weights), values.shape).rechunk(values.chunks)
    if values.npartitions > 1:
        job = job._replace(settings=job.settings._replace(workers=job.settings.workers or 1))
    chosen = [_shared_window(job, values, weights, places)] if shared else []
    overlaps = {
        place: (depth, [0, *itertools.accumulate(values.chunks[place])])
        for place, depth in depths.items()
    }
    arrays = [
        overlap(array, depths, "none") if depths and array is not None else array
        for array in (values, weights)
    ]
    return da.map_blocks(
        functools.partial(_smooth_chunk, job, places, overlaps),
        *arrays,
        *chosen,
        chunks=values.chunks,
        meta=np.empty((0,) * values.ndim, dtype),
    )
