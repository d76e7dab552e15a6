"""A bandwidth that varies along one column."""

from typing import Any

import numpy as np

from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.layout import Layout
from pysmooth._engine.space import Space
from pysmooth._engine.sums import Windows

# Fewer queries than this do not repay a pass of their own.
_LEAST_GROUP = 2000


class LocalBandwidths:
    """A length for each distinct value of x, in increasing order of x. A query takes its nearest
    value's, and the lower one's at a tie."""

    def __init__(self, x: Floats, lengths: Any) -> None:
        places = np.unique(x)
        self.lengths = np.array(lengths, dtype=np.float64)
        sound = (self.lengths > 0) & (self.lengths < np.inf)
        if x.shape[1] != 1 or self.lengths.shape != places.shape or not sound.all():
            raise ValueError("there must be one positive bandwidth for each distinct value of x")
        # Neighbours mostly agree, so a query searches only the places where the length changes.
        changes = np.flatnonzero(np.diff(self.lengths))
        below, above = places[changes], places[changes + 1]
        self._borders = np.minimum(below / 2 + above / 2, np.nextafter(above, below))
        self._steps = self.lengths[np.r_[0, changes + 1]]
        middle = len(places) // 2
        self.typical = np.partition(self.lengths, middle)[middle : middle + 1].copy()

    def at(self, points: Floats) -> Floats:
        return self._steps[np.searchsorted(self._borders, points[:, 0])]

    def show(self, x: Floats, layout: Layout) -> Data:
        """One entry for each row, which is missing where x is."""
        lengths, missing = self.at(x), np.isnan(x[:, 0])
        shown = layout.columns[0].show_lengths(lengths)
        shown[missing] = None
        return shown


def group_by_radius(windows: Windows, space: Space) -> list[tuple[Integers, Windows]]:
    """Split the queries so that each common radius is summed alone; none if no radius is common.

    Neighbours with very different radii cannot share work, which makes a mixed pass far slower.
    """
    radii = windows.squared_radii
    if radii is None or len(radii) < _LEAST_GROUP:
        return []
    values, counts = np.unique(radii, return_counts=True)
    groups, rest = [], np.ones(len(radii), dtype=bool)
    for radius in values[counts >= _LEAST_GROUP].tolist():
        chosen = np.flatnonzero(radii == radius)
        rest[chosen] = False
        groups.append((chosen, Windows(windows.some(chosen, space).at, radius)))
    if groups and len(chosen := np.flatnonzero(rest)):
        groups.append((chosen, windows.some(chosen, space)))
    return groups
