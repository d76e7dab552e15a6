"""Sums of a Gaussian's derivatives over all pairs of points in one column."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._bounds import ranks_within
from pysmooth._kernels import GAUSSIAN
from pysmooth._locations import Locations
from pysmooth._marginal import Marginal
from pysmooth._mixture import GAUSSIAN_REACH
from pysmooth._space import Space
from pysmooth._sums import Sums, Windows
from pysmooth._types import Floats

# In units: no bandwidth may be wider, so that points much further apart never meet.
WIDEST = 24.0
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


class _Cloud:
    """Weighted points that stand for the data convolved with a Gaussian of deviation `blur`."""

    def __init__(self, x: Floats, weights: Floats | None, blur: float, run: _core.Run) -> None:
        self.blur, self._weights, self._run = blur, weights, run
        self._total = len(x) if weights is None else float(weights.sum())
        # Half a unit gives the space a scale of one.
        self._sums = Sums(Space(x, np.array([0.5])), weights, None)

    def blurred(self, nodes: Floats, blur: float) -> "_Cloud":
        heights = self._sums.moments(GAUSSIAN, Windows(nodes, blur * blur), self._run)
        return _Cloud(nodes, heights.ravel(), blur, self._run)

    def mean(self, order: int, bandwidth: float) -> float:
        width = math.sqrt(bandwidth**2 - 2 * self.blur**2)
        moments = self._sums.moments(GAUSSIAN, Windows(None, width**2), self._run, degree=order)
        hermite = np.polynomial.hermite_e.herme2poly([0] * order + [1])
        heights = np.einsum("ij,j->i", moments[:, 0], hermite / width ** np.arange(order + 1))
        mean = np.average(heights, weights=self._weights) / self._total
        return float(mean / (width ** (order + 1) * _ROOT_TWO_PI))


class PairSums:
    """Σᵢ Σⱼ pᵢ·pⱼ·φ_h⁽ʳ⁾(xᵢ − xⱼ), for shares of weight p, with lengths in `unit`s.

    Gaussians compose: φ_h is φ_b ∗ φ_s ∗ φ_b if h² = s² + 2b². The data's density at bandwidth b,
    read off at steps of b/2, therefore stands in for the data at every h ≥ 2b. The trapezoidal rule
    that this amounts to errs by 1e-23, so one pass over the rows serves a whole search exactly.
    """

    def __init__(self, marginal: Marginal, unit: float, run: _core.Run) -> None:
        self._run, apart = run, GAUSSIAN_REACH * WIDEST
        if marginal.extent <= 1e4 * unit:
            self._x = marginal.offsets / unit
        else:
            # Closing the wide gaps changes no sum, and keeps outliers where a grid can resolve them.
            self._x = np.append(0, np.cumsum(np.minimum(marginal.gaps, apart * unit) / unit))
        self._gaps = np.diff(self._x)
        locations = Locations(self._x[:, None], run)
        self._size = len(locations)
        self._exact = self._latest = _Cloud(locations.x, locations.weigh(marginal.weights), 0, run)

    def _cloud(self, bandwidth: float) -> _Cloud:
        if bandwidth / 64 <= self._latest.blur <= bandwidth / 2:
            return self._latest
        # Finer than is needed now, since a search soon asks for less.
        blur = 2.0 ** math.floor(math.log2(bandwidth / 4))
        step, reach = blur / 2, GAUSSIAN_REACH * blur
        breaks = np.flatnonzero(self._gaps > 2 * (reach + step))
        firsts = np.floor((self._x[np.append(0, breaks + 1)] - reach) / step)
        counts = np.ceil((self._x[np.append(breaks, -1)] + reach) / step) - firsts + 1
        if counts.sum() > self._size / 2:
            return self._exact
        nodes = np.repeat(firsts, counts.astype(np.int64)) + ranks_within(counts.astype(np.int64))
        self._latest = self._exact.blurred(step * nodes[:, None], blur)
        return self._latest

    def mean(self, order: int, bandwidth: float) -> float:
        """For an even order of derivative. Each point is paired with itself too."""
        return self._cloud(bandwidth).mean(order, bandwidth)
