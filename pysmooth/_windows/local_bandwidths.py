"""A bandwidth that varies along one column."""

from typing import Any

import numpy as np

from pysmooth._base.types import Data, Floats
from pysmooth._data.layout import Layout


class LocalBandwidths:
    """A length for each distinct value of x, in increasing order of x. A query takes the length of
    the nearest value, or of the lower one if two are equally near."""

    def __init__(self, x: Floats, lengths: Any) -> None:
        places = np.unique(x)
        self.lengths = np.array(lengths, dtype=np.float64)
        sound = (self.lengths > 0) & (self.lengths < np.inf)
        if x.shape[1] != 1 or self.lengths.shape != places.shape or not sound.all():
            raise ValueError("there must be one positive bandwidth for each distinct value of x")
        # Neighbours mostly agree, so a query searches only the places where the length changes.
        changes = np.flatnonzero(np.diff(self.lengths))
        below, above = places[changes], places[changes + 1]
        self.borders = np.minimum(below / 2 + above / 2, np.nextafter(above, below))
        self.steps = self.lengths[np.r_[0, changes + 1]]
        middle = len(places) // 2
        self.typical = np.partition(self.lengths, middle)[middle : middle + 1].copy()

    def show(self, x: Floats, layout: Layout) -> Data:
        """One entry for each row, which is missing where x is."""
        shown = layout.columns[0].show_lengths(self.steps[self.borders.searchsorted(x[:, 0])])
        shown[np.isnan(x[:, 0])] = None
        return shown
