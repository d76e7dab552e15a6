"""The heights of a density's contours in several columns, from its values at draws from it."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._densities.blend import Blend

# The standard error allowed in the mass of any contour. It is a quarter of the promised accuracy.
_ERROR = 2.5e-4
# The number of independent batches of draws, whose spread gives the standard error.
_BATCHES = 16
# The size of the first batches.
_SMALLEST = 1 << 11
# The largest size of a batch, at which even independent draws would meet `_ERROR`.
_LARGEST = 1 << 18
# The error of a batch is assumed to fall as this power of its size.
_RATE = 0.6
# The most heights that are kept.
_KEPT = 1 << 16
# The density at a draw may have this many times the usual error.
_SLACK = 1e4
_SEED = 0xC0_27_0E_55


def _even_points(count: int, dim: int, rng: "np.random.Generator") -> Floats:
    """A randomly shifted low-discrepancy sequence in the unit cube. Its step is made of the powers
    of a generalised golden ratio."""
    ratio = 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (dim + 1))
    points = np.arange(count)[:, None] * ratio ** -np.arange(1, dim + 1) + rng.random(dim)
    return np.asarray(np.clip(points - np.floor(points), 1e-16, 1 - 1e-16))


class _Draws:
    """Quasi-random draws from the density, which have far less variance than those of `sample`.

    The rows are sorted by their density and sampled systematically by weight. The offsets from them
    come from a low-discrepancy sequence.
    """

    def __init__(self, blend: Blend, run: _core.Run) -> None:
        self._blend, self._run, parts = blend, run, blend.parts
        self._rng = np.random.default_rng(_SEED)
        self._starts = np.cumsum([0] + [len(part.locations) for part in parts])
        weights = [np.ones(len(p.locations)) if p.weights is None else p.weights for p in parts]
        shares = [
            own * (share / own.sum()) for own, share in zip(weights, blend.shares, strict=True)
        ]
        centres = np.concatenate([part.locations.x for part in parts])
        self._order = np.argsort(blend.logpdf(centres, run, slack=_SLACK), kind="stable")
        self._totals = np.concatenate(shares)[self._order].cumsum()

    def _steps(self, count: int) -> Floats:
        from scipy.special import betainc, ndtri

        dim, (power, exponent) = self._blend.parts[0].step_dim, self._blend.kernel
        if self._blend.kernel.gaussian or dim == 0:
            return ndtri(_even_points(count, dim, self._rng))
        points, radii = _even_points(count, dim + 1, self._rng), np.linspace(0, 1, 4097)
        within = betainc(dim / power, exponent + 1, radii**power)
        steps, lengths = ndtri(points[:, 1:]), np.interp(points[:, 0], within, radii)
        return np.asarray(steps * (lengths / np.linalg.norm(steps, axis=1))[:, None])

    def _points(self, count: int) -> Floats:
        blend, starts, steps = self._blend, self._starts, self._steps(count)
        places = (np.arange(count) + self._rng.random()) * (self._totals[-1] / count)
        chosen = self._order[self._totals[:-1].searchsorted(places)]
        points = np.empty((count, blend.parts[0].locations.x.shape[1]))
        for part, start, end in zip(blend.parts, starts, starts[1:], strict=False):
            own = np.flatnonzero((start <= chosen) & (chosen < end))
            points[own] = part.scattered(chosen[own] - start, steps.take(own, axis=0), self._rng)
        return blend.wrapped(points)

    def logs(self, count: int) -> Floats:
        """The log-density at `count` draws for each batch, sorted within each batch."""
        batches, together = [], 4 if count > _LARGEST // 4 else _BATCHES
        for _ in range(_BATCHES // together):
            points = np.concatenate([self._points(count) for _ in range(together)])
            batches.append(self._blend.logpdf(points, self._run, slack=_SLACK))
        return np.sort(np.reshape(batches, (_BATCHES, count)))


class Contours:
    """The mass above a height is the chance that the density at a draw exceeds it."""

    def __init__(self, blend: Blend, run: _core.Run) -> None:
        draws, count = _Draws(blend, run), _SMALLEST
        while True:
            batches = draws.logs(count)
            levels = batches[0, count // 20 :: count // 10]
            shares = np.array([batch.searchsorted(levels) / count for batch in batches])
            excess = shares.std(axis=0, ddof=1).max() / math.sqrt(_BATCHES) / _ERROR
            if excess <= 1 or count == _LARGEST:
                break
            count = min(math.ceil(1.3 * count * excess ** (1 / _RATE)), _LARGEST)
        logs = np.sort(batches, axis=None)
        # More ranks are kept near both ends, where the mass above or below is small.
        ranks = np.unique(np.rint((len(logs) - 1) * np.sin(np.linspace(0, np.pi / 2, _KEPT)) ** 2))
        self._logs, self._shares = logs[ranks.astype(np.intp)], (ranks + 0.5) / len(logs)

    def log_heights(self, masses: Floats, run: _core.Run) -> Floats:
        return np.asarray(self._logs[self._shares[:-1].searchsorted(1 - masses)])
