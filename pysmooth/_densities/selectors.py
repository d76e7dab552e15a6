"""The table of bandwidth selectors for densities. They work on checked arrays."""

import functools
import math
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.runtime import warn
from pysmooth._base.types import Floats
from pysmooth._data.layout import Layout
from pysmooth._densities.automatic import automatic_bandwidth
from pysmooth._densities.cross_validation import cross_validate
from pysmooth._densities.rules import SILVERMAN, half_step, normal_reference
from pysmooth._densities.sheather_jones import NO_ROOT, sheather_jones
from pysmooth._engine.kernels import GAUSSIAN, Kernel
from pysmooth._tuning.marginal import Marginal

Tick = Callable[[], object]
# From the rows, their weights and their columns to one Gaussian bandwidth per column.
Selector = Callable[[Floats, Floats | None, list[Marginal], _core.Run, Tick], Floats]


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


def _sheather_jones(
    x: Floats, weights: Floats | None, marginals: list[Marginal], run: _core.Run, tick: Tick
) -> Floats:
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


_NAMED: dict[str, Selector] = {
    "silverman": lambda x, weights, marginals, run, tick: normal_reference(marginals, SILVERMAN),
    "scott": lambda x, weights, marginals, run, tick: normal_reference(marginals),
    "sheather-jones": _sheather_jones,
    "cv": functools.partial(cross_validate, likelihood=True),
    "lscv": functools.partial(cross_validate, likelihood=False),
}
DENSITY_SELECTORS = ("auto", *_NAMED)


def select_density_bandwidth(
    selector: str,
    x: Floats,
    weights: Floats | None,
    layout: Layout,
    kernel: Kernel,
    settings: Settings,
) -> Floats:
    """One bandwidth per column of (n, d) finite points with positive weights. The layout
    serves to quote their values."""
    marginals = [Marginal(x, weights, column) for column in range(x.shape[1])]
    with settings.searching("choosing the bandwidth") as (run, tick):
        if selector == "auto":
            gaussian = automatic_bandwidth(x, weights, marginals, layout, run, tick)
        else:
            gaussian = _NAMED[selector](x, weights, marginals, run, tick)
    return gaussian * equal_smoothing(kernel, x.shape[1])
