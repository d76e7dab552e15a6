"""A bandwidth for each row, by Abramson's (1982) square-root law."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._data.rows import Rows
from pysmooth._densities.blend import STEPS_PER_OCTAVE, Widths
from pysmooth._densities.bounds import Box
from pysmooth._densities.correlation import kernel_matrix
from pysmooth._densities.levels import Levels
from pysmooth._densities.mixture import Mixture, log_volume
from pysmooth._densities.selection.selectors import Choice
from pysmooth._windows.kernels import GAUSSIAN, Kernel, equal_smoothing

# The pilot's window is widened until its weights add up to this many rows, the row's own included.
# Otherwise all isolated rows would have the same pilot density, however far out they lie.
_FEWEST_ROWS = 4.0
# The narrowest bandwidth of a row, in octaves from the typical one.
_NARROWEST = -2
# The widest, in the same unit.
_WIDEST = 30
# In one column, all bandwidths are widened by this many octaves. Adapting lowers the bias, so the
# best typical bandwidth is wider than Sheather and Jones's. In more columns, widening lowers the
# held-out likelihood. See bench/default_density.py.
_WIDER = 0.25
# Each distinct bandwidth costs a pass over the queries. Wide kernels have few rows, so the steps
# between bandwidths double at each of these octaves.
_COARSER = np.array([1.5, 3, 6])


def _octaves_to_fill(
    pilot: Mixture, x: Floats, shares: Floats, least: float, run: _core.Run
) -> Floats:
    """The octaves by which each window must widen to hold the share `least` of the weight. `shares`
    is what each holds now."""
    octaves, left = np.full(len(x), float(_WIDEST)), np.arange(len(x))
    for octave in range(1, _WIDEST + 1):
        wider = pilot.shares_within(x.take(left, axis=0), 2.0**octave, run)
        full = wider >= least
        between = np.log(least / shares[full]) / np.log(wider[full] / shares[full])
        octaves[left[full]] = octave - 1 + between
        if len(left := left[~full]) == 0:
            break
        shares = np.maximum(wider[~full], 1e-300)
    return octaves


def _ceiling(lengths: Floats, rows: Rows, box: Box | None) -> float:
    """The most octaves by which a kernel may widen, given the bounds, cycles and sphere."""
    spans = np.full(len(lengths), np.inf) if box is None else box.high - box.low
    if (geometry := rows.layout.geometry) is not None:
        spans[geometry.cycles] = geometry.sizes[geometry.cycles]
        spans[geometry.sphere] = math.pi * geometry.radius
        spans, lengths = spans[geometry.measured], lengths[geometry.measured]
    # A kernel that is many times one column's span has too many images to sum.
    ratios = np.log2(spans) - np.log2(lengths)
    return float(np.clip(min(ratios.max() - 2, ratios.min() + 1), 0, _WIDEST))


def adaptive_widths(
    rows: Rows, choice: Choice, kernel: Kernel, box: Box | None, run: _core.Run
) -> Widths:
    """Each row's bandwidth, as a number of steps from the chosen lengths, which the pilot also
    uses."""
    assert choice.evidence is not None
    x, layout, geometry = rows.x, rows.layout, rows.layout.geometry
    measured = np.arange(layout.width) if geometry is None else geometry.measured
    lengths = choice.lengths.copy()
    lengths[measured] /= equal_smoothing(kernel, layout.dim)
    matrix, levels = kernel_matrix(lengths, choice.correlation), geometry and Levels(x, layout)
    pilot = Mixture(x, rows.weights, GAUSSIAN, matrix, box, run, geometry, levels)
    logs = pilot.logpdf(None, run) + log_volume(GAUSSIAN, pilot.bandwidth, geometry)
    ceiling = _ceiling(lengths, rows, box)
    # With categories no window is widened, since a rare level with a small λ could never fill one.
    least = min(_FEWEST_ROWS / choice.evidence.draws, 0.5)
    if len(sparse := np.flatnonzero(logs < math.log(least))) and not layout.categories:
        shares = np.maximum(np.exp(logs[sparse]), 1e-300)
        octaves = _octaves_to_fill(pilot, x.take(sparse, axis=0), shares, least, run)
        # Beyond two columns, the law would widen a kernel faster than its window had to.
        logs[sparse] = math.log(least) - min(layout.dim, 2) * math.log(2) * octaves
    octaves = (np.average(logs, weights=rows.weights) - logs) / (2 * math.log(2))
    octaves += _WIDER * (layout.dim == 1)

    narrowest = np.zeros(layout.width)
    narrowest[measured] = choice.evidence.half_steps
    if matrix.ndim == 2:
        rounding = np.linalg.norm(np.linalg.inv(matrix) * narrowest, 2)
    else:
        rounding = (narrowest[measured] / lengths[measured]).max()
    lowest = min(math.log2(max(float(rounding), 2.0**_NARROWEST)), 0)
    strides = 2 ** _COARSER.searchsorted(octaves)
    steps: Integers = np.rint(octaves * STEPS_PER_OCTAVE / strides).astype(np.int64) * strides
    limits = math.ceil(lowest * STEPS_PER_OCTAVE), math.floor(ceiling * STEPS_PER_OCTAVE)
    return Widths(choice.lengths, choice.correlation, np.clip(steps, *limits))


def read_steps(steps: object, rows: int) -> Integers:
    """Check the steps of a pickled adaptive density."""
    array = np.array(steps)
    if array.dtype.kind != "i" or array.shape != (rows,):
        raise ValueError("the steps do not match the rows")
    if np.abs(array.astype(np.float64)).max() > _WIDEST * STEPS_PER_OCTAVE:
        raise ValueError("a step is out of range")
    return array.astype(np.int64)
