"""Cuts along a term's columns, and the rows pooled between them.

The fit itself is on the rows. Its search and its standard errors need fewer digits, and take these.
"""

import numpy as np

from pysmooth._base.types import Floats, Integers


def cuts(ordered: Floats, width: float) -> Floats:
    """Of values in rising order, the first in each stretch of this width that holds any."""
    stretches = np.floor((ordered / 2 - ordered[0] / 2) / (width / 2))
    return np.asarray(ordered[np.append(True, stretches[1:] != stretches[:-1])])


def knots(ordered: Floats, width: float) -> Floats:
    """As `cuts`, with at least four rows between them, and the highest value at the end."""
    inner = cuts(ordered[::4], width)[1:]
    return np.unique([ordered[0], *inner[inner < ordered[-1] - width / 4], ordered[-1]])


class Cells:
    def __init__(self, x: Floats, edges: list[Floats]) -> None:
        """`edges` has each column's cuts."""
        keys = np.zeros(len(x), dtype=np.int64)
        for column, along in zip(x.T, edges, strict=True):
            keys = keys * len(along) + (np.searchsorted(along, column, side="right") - 1)
        # Along one column, every stretch that has a cut has a row.
        self.of_row: Integers = keys if len(edges) == 1 else np.unique(keys, return_inverse=True)[1]
        self.counts = np.bincount(self.of_row)
        # From a corner of the cell, so that tied values and levels stay exactly as they are.
        corners = np.full((x.shape[1], len(self.counts)), np.inf)
        for corner, column in zip(corners, x.T, strict=True):
            np.minimum.at(corner, self.of_row, column)
            corner += self.total(column - corner[self.of_row]) / self.counts
        self.x = np.ascontiguousarray(corners.T)

    def total(self, values: Floats | None) -> Floats:
        """None stands for ones."""
        if values is None:
            return self.counts.astype(np.float64)
        return np.asarray(np.bincount(self.of_row, values), dtype=np.float64)
