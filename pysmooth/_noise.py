"""What the residuals of a local polynomial say about the noise at each location."""

from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._equivalent import stretched
from pysmooth._held_out import FEW_LOCATIONS
from pysmooth._kernels import KERNELS, UNIFORM, Kernel
from pysmooth._locations import Locations
from pysmooth._smoother import Smoother
from pysmooth._sums import Sums, Windows
from pysmooth._types import Floats

# A row whose leverage is closer to 1 than this has no residual to speak of.
_LEAST_FREEDOM = 1e-6


class Noise(NamedTuple):
    """Sums over the independent units at each location, which are its rows or the location itself.

    With ω a unit's weight, r its residual and L its leverage, the fields hold the sums of:
    """

    # ω² and ω⁴.
    squares: Floats
    fourths: Floats
    # ω² over the units of leverage 1, which the fields below leave out.
    blind: Floats
    # ω²r²/(1 − L)² and ω²r²/(1 − L), for each response.
    held_out: Floats
    unbiased: Floats
    # The largest ω of all.
    heaviest: float


def _of_units(residuals: Floats, leverages: Floats, weights: Floats | None) -> Noise:
    """Overwrites the residuals."""
    freedom = 1 - (leverages if weights is None else leverages * weights)
    blind = ~(freedom > _LEAST_FREEDOM) | np.isnan(residuals[:, 0])
    freedom[blind], residuals[blind] = 1, 0
    unbiased = np.square(residuals, out=residuals)
    unbiased /= freedom[:, None]
    if weights is None:
        ones = np.ones(len(freedom))
        return Noise(ones, ones, blind.astype(float), unbiased / freedom[:, None], unbiased, 1.0)
    squares = weights * weights
    unbiased *= squares[:, None]
    held_out = unbiased / freedom[:, None]
    return Noise(squares, squares**2, squares * blind, held_out, unbiased, float(weights.max()))


def measure_noise(
    locations: Locations,
    residuals: Floats,
    leverages: Floats,
    weights: Floats | None,
    run: _core.Run,
) -> list[Noise]:
    """The noise with rows as the units and, if tied rows may share an effect, with locations.

    The arguments have one entry per row; `leverages` are those of a row of weight 1.
    """
    distinct = locations if locations.index is not None else Locations(locations.x, run, exact=True)
    pooled = None
    if distinct.index is not None and len(distinct) > FEW_LOCATIONS:
        totals = distinct.weigh(weights)
        shared = np.empty(len(distinct))
        shared[distinct.index] = leverages
        pooled = _of_units(distinct.average(residuals, weights, totals), shared, totals)
    rows = _of_units(residuals, leverages, weights)
    by_row = Noise(*map(locations.total, rows[:-1]), rows.heaviest)  # type: ignore[call-arg]
    if pooled is None:
        return [by_row]
    parts = list(pooled[:-1])
    if distinct is not locations:
        # Rare ties were not merged, so each of their rows takes an equal share.
        parts = [distinct.by_row((part.T / distinct.counts).T) for part in parts]
    # A location that the fit passes through says nothing of shared effects, but its rows still
    # show their own scatter.
    through = parts[2] > 0
    for part, of_rows in zip(parts, by_row, strict=False):
        part[through] = of_rows[through]
    return [by_row, Noise(*parts, pooled.heaviest)]  # type: ignore[call-arg]


def pooling_windows(kernel: Kernel, windows: Windows) -> Windows:
    """Twice the radius of the Epanechnikov kernel that smooths as much as this one."""
    return stretched(windows, (2 * kernel.deviation(1) / KERNELS["epanechnikov"].deviation(1)) ** 2)


def smoothed_variances(noise: Noise, smoother: Smoother, run: _core.Run) -> Floats:
    """ω²σ̂² at each location, where σ̂² is the mean of r²/(1 − L) nearby, weighted by ω²."""
    seen = noise.squares - noise.blind
    sums = Sums(smoother.space, None, np.column_stack([seen, noise.unbiased]), weighted=False)
    windows = pooling_windows(smoother.model.kernel, smoother.windows(None, run))
    totals = np.maximum(sums.moments(UNIFORM, windows, run)[:, :, 0], 0)
    return totals[:, 1:] * (noise.squares / np.maximum(totals[:, 0], 1e-300))[:, None]
