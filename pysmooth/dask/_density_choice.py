"""Chooses a density's bandwidth for the sketch's sample, and scales it to all the rows."""

from typing import Any

import numpy as np

from pysmooth._base.runtime import make_run
from pysmooth._base.types import Data, Flags, KernelName
from pysmooth._data.lengths import show_bandwidth, showable_bandwidth
from pysmooth._data.rows import effective_rows
from pysmooth._densities.bounds import read_bounds
from pysmooth._densities.correlation import at_least, kernel_matrix, split_matrix, tidied
from pysmooth._densities.function import kernel_density
from pysmooth._densities.selection.marginal import Marginal
from pysmooth._densities.selection.sheather_jones import sheather_jones
from pysmooth._windows.kernels import KERNELS, equal_smoothing
from pysmooth.dask._chunks import Smoothing
from pysmooth.dask._pools import FINEST, Pools
from pysmooth.dask._sketch import NoRows, Sample, Sketch, require_rows

# A cell is a point mass if it holds this many times the rows of the cells around it, and at least
# this many rows, which rules out chance.
_MASS_FACTOR, _MASS_ROWS = 5, 50
# If the default bandwidth exceeds Sheather and Jones's by this factor, it has treated tied rows as
# copies of one draw.
_DISCOUNTED = 1.1


def _point_masses(cells: Pools) -> Flags:
    """Which cells are point masses. Two masses may be adjacent, so the fullest of a cell's four
    neighbours is ignored."""
    padded = np.pad(cells.counts, 2, mode="reflect")
    around = np.sort([padded[:-4], padded[1:-3], padded[3:-1], padded[4:]], axis=0)[-2]
    return np.asarray((cells.counts > _MASS_FACTOR * around) & (cells.counts >= _MASS_ROWS))


def _half_step(marginal: Marginal) -> float:
    return marginal.step / 2 if marginal.tied else 0.0


def _measured_shrinkage(
    sketch: Sketch, cells: Pools, sample: Sample, chosen: float, least: float, workers: int | None
) -> float | None:
    """The ratio of the Sheather-Jones bandwidths for all the rows and for the sample, in one
    column.

    The cells show detail that the sample is too small to show. Point masses are left out of both,
    since they would be mistaken for very fine detail.
    """
    places, smooth = cells.x[:, 0], ~_point_masses(cells)
    kept = smooth[np.searchsorted(places[:-1] / 2 + places[1:] / 2, sample.x[:, 0])]
    if len(np.unique(sample.x[kept])) < 2:
        return None
    period = sketch.layout.columns[0].period
    full = Marginal(cells.x[smooth], cells.weights[smooth], 0, period)
    full.rows = max(sketch.effective_rows * cells.counts[smooth].sum() / sketch.rows, full.rows)
    part, run = Marginal(sample.x[kept], sample.weights[kept], 0, period), make_run(workers)
    # The bandwidth must be at least the cells' width, or the cells would look like detail.
    of_all = sheather_jones(full, max(least, 2.0**sketch.level), run, lambda: None)
    of_part = sheather_jones(part, least, run, lambda: None)
    if not (of_all and of_part):
        return None
    if chosen > _DISCOUNTED * of_part and smooth.all() and sketch.level == FINEST:
        # More copies are no more evidence, so only the distinct values count.
        counts = np.unique(sample.x, return_counts=True)[1].astype(np.float64)
        draws = effective_rows(len(counts), counts) / effective_rows(len(places), cells.counts)
        return float(draws ** (1 / 5))
    return of_all / of_part


def choose_for_density(
    sketch: Sketch | NoRows,
    *,
    wanted: Smoothing,
    kernel: KernelName,
    bounds: Data,
    workers: int | None,
    described: dict[str, Any],
) -> Smoothing:
    """Choose whichever of the `wanted` bandwidth and correlation is "auto"."""
    sketch = require_rows(sketch)
    sample, dim = sketch.sample, sketch.layout.width
    assert sample is not None
    options: dict[str, Any] = {
        "correlation": wanted.correlation,
        "bounds": bounds,
        "workers": workers,
    }
    if sketch.whole:
        x, weights = sketch.whole["x"], sketch.whole.get("weights")
        fit = kernel_density(
            x, bandwidth=wanted.bandwidth, kernel=kernel, weights=weights, **options, **described
        )
        return Smoothing(fit.bandwidth, tidied(fit.correlation))
    box = read_bounds(bounds, sketch.layout, sample.x)
    options["bounds"] = box and np.column_stack(box)
    weights = sample.weights if np.ptp(sample.weights) else None
    fit = kernel_density(sample.x, weights=weights, **options, **sketch.as_stored(described))
    chosen, correlation = np.atleast_1d(fit.bandwidth), tidied(fit.correlation)
    if not isinstance(wanted.bandwidth, str):
        return Smoothing(wanted.bandwidth, correlation)
    marginals = [Marginal(sample.x, sample.weights, j) for j in range(dim)]
    # For rounded data, the bandwidth stays at half a step or more, however many rows there are.
    least = np.array([_half_step(marginal) for marginal in marginals])
    if (geometry := sketch.layout.geometry) is not None:
        # Steps in latitude and longitude are degrees, not lengths, so they set no lower bound.
        least[geometry.sphere] = 0
    cells = sketch.pools
    factor = cells and _measured_shrinkage(sketch, cells, sample, chosen[0], least[0], workers)
    factor = factor or (marginals[0].rows / sketch.effective_rows) ** (1 / (dim + 4))
    least = np.minimum(least, chosen)
    lengths = np.maximum(chosen * factor, least)
    if correlation is not None and not np.ndim(wanted.correlation):
        matrix = at_least(kernel_matrix(chosen * factor, correlation), least)
        lengths, correlation = split_matrix(matrix)
    lengths *= equal_smoothing(KERNELS[kernel], dim)
    if geometry is not None:
        lengths[geometry.sphere] = np.minimum(lengths[geometry.sphere], np.pi * geometry.radius)
    shown = show_bandwidth(showable_bandwidth(lengths, sketch.layout), sketch.layout)
    return Smoothing(shown, correlation)
