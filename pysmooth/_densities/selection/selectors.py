"""The table of bandwidth selectors for densities. They work on checked arrays."""

import math
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.runtime import warn
from pysmooth._base.types import Floats
from pysmooth._data.geometry import refuse
from pysmooth._data.layout import Layout
from pysmooth._densities.selection.automatic import automatic_bandwidth
from pysmooth._densities.selection.cross_validation import cross_validate
from pysmooth._densities.selection.lines import Lines
from pysmooth._densities.selection.rules import SILVERMAN, half_step, normal_reference
from pysmooth._densities.selection.sheather_jones import NO_ROOT, sheather_jones
from pysmooth._engine.kernels import GAUSSIAN, Kernel
from pysmooth._tuning.marginal import Marginal

Tick = Callable[[], object]


def _log_canonical_bandwidth(kernel: Kernel, dim: int) -> float:
    """Of (∫K² / σ⁴)^(1/(d + 4)): kernels scaled by it share one balance of bias and variance."""
    if kernel.gaussian:
        log_square = dim / 2 * math.log(math.pi)
    else:
        log_square = Kernel(kernel.power, 2 * kernel.exponent).log_integral(dim)
    log_roughness = log_square - 2 * kernel.log_integral(dim)
    return (log_roughness - 4 * math.log(kernel.deviation(dim))) / (dim + 4)


def equal_smoothing(kernel: Kernel, dim: int) -> float:
    """The bandwidth at which a kernel smooths as much as the Gaussian does at 1."""
    return math.exp(_log_canonical_bandwidth(kernel, dim) - _log_canonical_bandwidth(GAUSSIAN, dim))


def _sheather_jones(marginals: list[Marginal], run: _core.Run, tick: Tick) -> Floats:
    if len(marginals) > 1:
        raise ValueError(
            f'bandwidth="sheather-jones" needs one column, and x has {len(marginals)}; use "scott" '
            'or "cv"'
        )
    root = sheather_jones(marginals[0], 0.0, run, tick)
    if root is None:
        raise ValueError(f'{NO_ROOT}; use bandwidth="scott", or give a length')
    if root < half_step(marginals[0]):
        warn(
            "the Sheather-Jones bandwidth is below half the step of this rounded data, so the "
            'density is a comb of spikes; bandwidth="auto" avoids that'
        )
    return np.array([root])


def _automatic(lines: Lines, run: _core.Run, tick: Tick) -> Floats:
    if "latitudes" in lines.layout.kinds:
        # On the map, values that tie are no longer the user's, nor are their steps.
        return normal_reference(lines.marginals)
    return automatic_bandwidth(lines.x, lines.weights, lines.marginals, lines.layout, run, tick)


# Each gives one Gaussian bandwidth per measured column.
_RULES: dict[str, Callable[[Lines, _core.Run, Tick], Floats]] = {
    "auto": _automatic,
    "silverman": lambda lines, run, tick: normal_reference(lines.marginals, SILVERMAN),
    "scott": lambda lines, run, tick: normal_reference(lines.marginals),
    "sheather-jones": lambda lines, run, tick: _sheather_jones(lines.marginals, run, tick),
}
DENSITY_SELECTORS = (*_RULES, "cv", "lscv")


def select_density_bandwidth(
    selector: str,
    x: Floats,
    weights: Floats | None,
    layout: Layout,
    kernel: Kernel,
    settings: Settings,
    given: Floats | None = None,
) -> Floats:
    """One entry per column of (n, d) finite points with positive weights. Those of `given` that
    are not NaN are held. A rule leaves each λ to the likelihood."""
    if selector == "lscv":
        refuse(layout.geometry, 'bandwidth="lscv"', 'use "cv"', but=["period"])
    given = np.full(layout.width, np.nan) if given is None else given
    lines, factors = (
        Lines(x, weights, layout),
        np.full(layout.width, equal_smoothing(kernel, layout.dim or 1)),
    )
    factors[list(layout.categories)] = 1
    gaussian = given / factors
    with settings.searching("choosing the bandwidth") as (run, tick):
        if selector in _RULES and np.isnan(np.delete(given, list(layout.categories))).any():
            ruled = lines.as_bandwidth(_RULES[selector](lines, run, tick))
            gaussian = np.where(np.isnan(gaussian), ruled, gaussian)
        if np.isnan(gaussian).any():
            gaussian = cross_validate(lines, gaussian, run, tick, likelihood=selector != "lscv")
    chosen = np.where(np.isnan(given), gaussian * factors, given)
    if (geometry := layout.geometry) is not None:
        chosen[geometry.sphere] = np.minimum(chosen[geometry.sphere], math.pi * geometry.radius)
    return chosen
