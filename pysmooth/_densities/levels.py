"""Categories in a density: each row spreads its weight over the levels."""

import numpy as np

from pysmooth._base.types import Flags, Floats
from pysmooth._data.layout import Layout


class Levels:
    """The levels that a density covers: all declared levels of an ordered column, and the observed
    levels of any other."""

    def __init__(self, x: Floats, layout: Layout) -> None:
        self._columns = {
            j: (
                np.arange(len(c.levels), dtype=float) if c.ordered else np.unique(x[:, j]),
                c.ordered,
            )
            for j, c in layout.categories.items()
        }

    def normalised(self, x: Floats, weights: Floats | None, bandwidth: Floats) -> Floats | None:
        """Divide each row's weight by the sum of its factors over all levels, so that its mass is
        kept."""
        for j, (levels, ordered) in self._columns.items():
            totals = np.full(len(x), 1 + bandwidth[j] * (len(levels) - 1))
            if ordered:
                below = np.cumsum(bandwidth[j] ** levels)
                totals = (below + below[::-1] - 1)[x[:, j].astype(np.intp)]
            weights = (1 if weights is None else weights) / totals
        return weights

    def unseen(self, at: Floats) -> Flags:
        found = np.zeros(len(at), dtype=bool)
        for j, (levels, _) in self._columns.items():
            found |= ~np.isin(at[:, j], levels)
        return found

    def redraw(self, points: Floats, bandwidth: Floats, rng: "np.random.Generator") -> None:
        """Redraw each point's levels in place, with probabilities proportional to their factors."""
        for j, (levels, ordered) in self._columns.items():
            codes, share = points[:, j], bandwidth[j]
            if not ordered:
                # The factors are λ for every level, plus 1 − λ for the point's own.
                anywhere = share * len(levels)
                moved = rng.random(len(codes)) * (anywhere + 1 - share) < anywhere
                codes[moved] = rng.choice(levels, np.count_nonzero(moved))
                continue
            within = np.cumsum(share**levels)
            own = codes.astype(np.intp)
            down, up = within[own], within[len(levels) - 1 - own] - 1
            drawn = rng.random(len(codes)) * (down + up)
            steps = within.searchsorted(np.where(drawn < down, drawn, drawn - down + 1), "right")
            codes += np.where(drawn < down, -steps, np.minimum(steps, len(levels) - 1 - own))
