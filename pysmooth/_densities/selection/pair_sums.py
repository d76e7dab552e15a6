"""Sums of a Gaussian's derivatives over all pairs of points in one column."""

import functools
import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._core import Locations, Sample
from pysmooth._data.geometry import Geometry, Role
from pysmooth._densities.selection.marginal import Marginal
from pysmooth._windows.kernels import GAUSSIAN
from pysmooth._windows.space import unscaled_space
from pysmooth._windows.sums import Windows

# This many nodes interpolate the sixth derivative across one bandwidth to a relative error of
# 1e-13.
_NODES = 16
# Up to this many points are summed directly, which is faster than condensing them.
_FEW_POINTS = 256


@functools.cache
def _hermite(order: int) -> Floats:
    return np.asarray(np.polynomial.hermite_e.herme2poly([0] * order + [1]))


def _node_weights(powers: Floats, nodes: Floats) -> Floats:
    """Weights at the Chebyshev nodes with the given (degree, cell) power sums, as (cell, node)."""
    from numpy.polynomial.chebyshev import chebvander

    coefficients = np.eye(_NODES)
    for k in range(2, _NODES):
        coefficients[k] = 2 * np.roll(coefficients[k - 1], 1) - coefficients[k - 2]
    # Converting in two steps puts the rounding errors in the high degrees, where the kernel is
    # tiny.
    chebyshev_sums = np.einsum("kj,jc->ck", coefficients, powers)
    chebyshev_sums[:, 1:] *= 2
    return np.asarray(
        np.einsum("ck,ik->ci", chebyshev_sums, chebvander(nodes, _NODES - 1) / _NODES)
    )


class _Cloud:
    """Points with weights of either sign, which represent the data for bandwidths of at least
    `least`."""

    def __init__(self, x: Floats, weights: Floats, least: float, period: float) -> None:
        self.x, self.weights, self.least, self.period = x, weights, least, period
        space = unscaled_space(
            x[:, None], Geometry.of([Role.CYCLE if period else Role.LINE], [period])
        )
        self.sample = Sample(space, None, weights[:, None], weighted=False)

    def condensed(self, width: float) -> "_Cloud":
        """Replace the points of each crowded cell by nodes, if that halves their number. The points
        are ascending, and the width is a power of two."""
        places = self.x / width
        cells = np.floor(places)
        starts = np.append(0, np.flatnonzero(cells[1:] != cells[:-1]) + 1)
        counts = np.diff(starts, append=len(cells))
        if np.minimum(counts, _NODES).sum() > len(cells) / 2:
            return self
        places -= cells
        places -= 0.5
        crowded, term = counts > _NODES, self.weights.copy()
        powers = np.empty((_NODES, np.count_nonzero(crowded)))
        for k in range(_NODES):
            powers[k] = np.add.reduceat(term, starts)[crowded] * 2**k
            term *= places
        nodes = np.cos(np.pi * (np.arange(_NODES) + 0.5) / _NODES)
        x = width * (cells[starts[crowded], None] + (nodes + 1) / 2)
        sparse = np.repeat(~crowded, counts)
        weights = np.append(_node_weights(powers, nodes), self.weights[sparse])
        return _Cloud(np.append(x, self.x[sparse]), weights, width, self.period)


class PairSums:
    """Σᵢ Σⱼ pᵢ·pⱼ·φ_h⁽ʳ⁾(xᵢ − xⱼ), for shares of weight p, with lengths in `unit`s.

    Across a cell no wider than h the kernel is a polynomial, to rounding, so a few nodes with the
    same power sums stand for all the cell's points. One pass over the rows serves a whole search.
    """

    def __init__(self, marginal: Marginal, unit: float, run: _core.Run) -> None:
        if marginal.extent / 1e140 > unit:
            raise ValueError("x spans over 1e140 times its spread; remove the extreme values")
        locations = Locations(marginal.offsets[:, None] / unit, run)
        weights = locations.pool(marginal.weights)[0]
        weights = np.ones(len(locations)) if weights is None else weights
        self._run, self._total = run, float(weights.sum())
        self._exact = self._latest = _Cloud(locations.x[:, 0], weights, 0.0, marginal.period / unit)

    def mean(self, order: int, bandwidth: float) -> float:
        """For an even order of derivative. Each point is paired with itself too."""
        stale = not self._latest.least <= bandwidth <= 256 * self._latest.least
        if stale and len(self._exact.x) > _FEW_POINTS:
            # Condense more finely than is needed now, since a search soon tries smaller bandwidths.
            self._latest = self._exact.condensed(2.0 ** math.floor(math.log2(bandwidth / 8)))
        cloud = self._latest
        moments = cloud.sample.moments(
            Windows(GAUSSIAN, None, bandwidth**2), self._run, degree=order
        )
        hermite = _hermite(order)
        heights = np.einsum("ij,j->i", moments[:, 0], hermite / bandwidth ** np.arange(order + 1))
        mean = float((heights * cloud.weights).sum()) / self._total**2
        return mean / (bandwidth ** (order + 1) * math.sqrt(2 * math.pi))
