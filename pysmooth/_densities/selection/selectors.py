"""The table of bandwidth selectors for densities. They work on checked arrays."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.runtime import warn
from pysmooth._base.types import Floats
from pysmooth._data.geometry import refuse
from pysmooth._densities.bounds import Box
from pysmooth._densities.selection.automatic import Evidence
from pysmooth._densities.selection.cross_validation import cross_validate
from pysmooth._densities.selection.lines import Lines
from pysmooth._densities.selection.marginal import Marginal
from pysmooth._densities.selection.rules import SILVERMAN, half_step, normal_reference
from pysmooth._densities.selection.shape import search_shape
from pysmooth._densities.selection.sheather_jones import NO_ROOT, sheather_jones
from pysmooth._windows.kernels import Kernel, equal_smoothing

Tick = Callable[[], object]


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


# Each gives one Gaussian bandwidth per measured column.
_RULES: dict[str, Callable[[Lines, _core.Run, Tick], Floats]] = {
    "silverman": lambda lines, run, tick: normal_reference(lines.marginals, SILVERMAN),
    "scott": lambda lines, run, tick: normal_reference(lines.marginals),
    "sheather-jones": lambda lines, run, tick: _sheather_jones(lines.marginals, run, tick),
}
DENSITY_SELECTORS = ("auto", *_RULES, "cv", "lscv")


class Choice(NamedTuple):
    # One entry per column.
    lengths: Floats
    # None for the identity.
    correlation: Floats | None
    # The data that the default rule used, or None if it was not used.
    evidence: Evidence | None


def select_kernel(
    selector: str | None,
    lines: Lines,
    kernel: Kernel,
    settings: Settings,
    given: Floats | None = None,
    correlation: Floats | str | None = None,
    box: Box | None = None,
) -> Choice:
    """Choose the NaN entries of `given`, and the correlation if it is "auto".

    A rule of thumb chooses only lengths, and each λ is then chosen by likelihood. For "adaptive",
    the result is the kernel of the pilot density.
    """
    if adaptive := selector == "adaptive":
        selector = "auto"
    layout = lines.whole
    if selector == "lscv":
        refuse(layout.geometry, 'bandwidth="lscv"', 'use "cv"', but=["period"])
    given = np.full(layout.width, np.nan) if given is None else given
    factors = np.full(layout.width, equal_smoothing(kernel, layout.dim or 1))
    factors[list(layout.categories)] = 1
    gaussian, evidence, ruled = given / factors, None, None
    free = np.isnan(np.delete(given, list(layout.categories)))
    wanted = free.any()
    with settings.searching("choosing the bandwidth") as (run, tick):
        if (automatic := selector == "auto" and wanted) or isinstance(correlation, str):
            evidence = Evidence(lines, run)
            if automatic:
                evidence.warn_of_masses()
            searched = automatic and free.all()
            if isinstance(correlation, str) or (searched and layout.width > 1):
                shaped, correlation = search_shape(
                    evidence, correlation, given, box, run, tick, adaptive=adaptive
                )
                ruled = shaped if searched else None
            if automatic and ruled is None:
                ruled = evidence.rule(run, tick)
        assert not isinstance(correlation, str)
        if selector in _RULES and wanted:
            ruled = _RULES[selector](lines, run, tick)
        if ruled is not None:
            gaussian = np.where(np.isnan(gaussian), lines.as_bandwidth(ruled), gaussian)
        if np.isnan(gaussian).any():
            likelihood = selector != "lscv"
            gaussian = cross_validate(
                lines, gaussian, correlation, run, tick, likelihood=likelihood
            )
    chosen = np.where(np.isnan(given), gaussian * factors, given)
    if (geometry := layout.geometry) is not None:
        chosen[geometry.sphere] = np.minimum(chosen[geometry.sphere], math.pi * geometry.radius)
    return Choice(chosen, correlation, evidence)
