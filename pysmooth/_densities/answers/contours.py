"""The heights of a density's contours in several columns, from its values at draws from it."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._densities.blend import Blend

# The standard error allowed in the share of any contour: a quarter of what is promised.
_ERROR = 2.5e-4
# The draws that measure the variance, those that are made at once, and the heights that are kept.
_FIRST, _BATCH, _KEPT = 1 << 15, 1 << 20, 1 << 16
_SEED = 0xC0_27_0E_55


class Contours:
    """The mass above a height is the chance that the density at a draw exceeds it.

    Rows are lined up by the density at them and drawn at even steps of their weight, so that only
    the kernel's own scatter is left to chance. The seed is fixed.
    """

    def __init__(self, blend: Blend, run: _core.Run) -> None:
        self._blend, parts = blend, blend.parts
        self._starts = np.cumsum([0] + [len(part.locations) for part in parts])
        weights = [np.ones(len(p.locations)) if p.weights is None else p.weights for p in parts]
        shares = [
            own * (share / own.sum()) for own, share in zip(weights, blend.shares, strict=True)
        ]
        centres = np.concatenate([part.locations.x for part in parts])
        self._order = np.argsort(blend.logpdf(centres, run), kind="stable")
        self._totals = np.concatenate(shares)[self._order].cumsum()
        rng = np.random.default_rng(_SEED)
        logs = self._draw(_FIRST, rng, run)
        # Successive draws come from rows that are alike, so their differences show the variance.
        levels = np.sort(logs)[_FIRST // 20 :: _FIRST // 20]
        variance = max(np.diff(logs > level).mean() / 2 for level in levels)
        batches = math.ceil((needed := variance / _ERROR**2) / _BATCH)
        more = [self._draw(math.ceil(needed / batches), rng, run) for _ in range(batches)]
        logs = np.sort(np.concatenate([logs, *more]))
        # The ranks crowd towards both ends, where a share is small.
        ranks = np.unique(np.rint((len(logs) - 1) * np.sin(np.linspace(0, np.pi / 2, _KEPT)) ** 2))
        self._logs, self._shares = logs[ranks.astype(np.intp)], (ranks + 0.5) / len(logs)
        del self._order, self._totals

    def _draw(self, count: int, rng: "np.random.Generator", run: _core.Run) -> Floats:
        blend, starts = self._blend, self._starts
        places = (np.arange(count) + rng.random()) * (self._totals[-1] / count)
        chosen = self._order[self._totals[:-1].searchsorted(places)]
        points = np.empty((count, blend.parts[0].locations.x.shape[1]))
        for part, start, end in zip(blend.parts, starts, starts[1:], strict=False):
            own = np.flatnonzero((start <= chosen) & (chosen < end))
            points[own] = part.scattered(chosen[own] - start, rng)
        return blend.logpdf(blend.wrapped(points), run)

    def log_heights(self, masses: Floats, run: _core.Run) -> Floats:
        places = self._shares[:-1].searchsorted(1 - masses)
        return self._logs[places]
