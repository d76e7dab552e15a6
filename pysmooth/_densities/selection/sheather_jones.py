"""Sheather and Jones's solve-the-equation bandwidth, with the constants of R's `bw.SJ`."""

import functools
import math
from collections.abc import Callable

from pysmooth import _core
from pysmooth._densities.selection.marginal import Marginal
from pysmooth._densities.selection.pair_sums import PairSums

NO_ROOT = "the Sheather-Jones equation has no root for this data"


def sheather_jones(
    marginal: Marginal, least: float, run: _core.Run, tick: Callable[[], object]
) -> float | None:
    """The root nearest to the oversmoothed bandwidth, or `least` if it lies below that.

    None if there is no root within five orders of magnitude.
    """
    from scipy.optimize import brentq

    rows, unit = marginal.rows, marginal.spread(1.349)
    pairs = PairSums(marginal, unit, run)

    def roughness(derivative: int, pilot: float) -> float:
        """An estimate of the integral of the density's squared derivative."""
        tick()
        return abs(pairs.mean(2 * derivative, pilot)) * rows / (rows - 1)

    ratio = roughness(2, 1.24 * rows ** (-1 / 7)) / roughness(3, 1.23 * rows ** (-1 / 9))
    factor = 1.357 * ratio ** (1 / 7)

    @functools.cache
    def excess(log_length: float) -> float:
        """The log of the ratio of the optimal bandwidth, estimated with this length's pilot, to
        this length."""
        pilot = factor * math.exp(log_length * 5 / 7)
        return -math.log(2 * math.sqrt(math.pi) * rows * roughness(2, pilot)) / 5 - log_length

    # Ties add roots near zero, so the search starts from the widest sensible bandwidth.
    start = here = math.log(1.144 * rows ** (-1 / 5))
    step = math.copysign(math.log(2) / 2, excess(start))
    while abs(here - start) < math.log(1e5):
        if step < 0 and unit * math.exp(here) <= least:
            return least
        if step > 0 and 0 < marginal.period / 2 <= unit * math.exp(here):
            # A uniform density on a cycle has no root, and any wider kernel is flat too.
            return marginal.period / 2
        if excess(here + step) * step <= 0:
            return max(unit * math.exp(brentq(excess, here, here + step, xtol=1e-10)), least)
        here += step
    return None
