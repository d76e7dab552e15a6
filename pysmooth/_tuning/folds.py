"""Folds of whole clusters, for searches that must not see a held-out row's companions."""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._core import sorting_order
from pysmooth._data.geometry import Geometry
from pysmooth._engine.order import column_order, spread_evenly
from pysmooth._tuning.held_out import HeldOut

# Each fold costs a pass over the rows, so beyond this many of them there are fewer folds.
_MOST_FOLDS, _FEWEST_FOLDS, _MANY_ROWS = 10, 3, 50_000


def deal_folds(x: Floats, clusters: Integers, run: _core.Run) -> Integers:
    """Each row's fold, from 0. `clusters` are numbered from 0 without gaps. They are dealt out in
    the order of their lowest first coordinate, so that no fold takes a whole stretch of x."""
    lowest = np.full(clusters.max() + 1, np.inf)
    np.minimum.at(lowest, clusters, x[:, 0])
    count = _MOST_FOLDS if len(x) <= _MANY_ROWS else _FEWEST_FOLDS
    folds = np.empty(len(lowest), dtype=np.int64)
    folds[column_order(lowest, run)] = np.arange(len(lowest)) % count
    return folds[clusters]


class Folded(HeldOut):
    """As HeldOut, with `folds` for its sorted rows."""

    def __init__(
        self,
        x: Floats,
        y: Floats,
        weights: Floats | None,
        folds: Integers,
        run: _core.Run,
        *,
        textbook: bool,
        geometry: Geometry | None,
    ) -> None:
        # The sort is stable, so the one that follows leaves this order alone.
        order = sorting_order(x, run)
        x, y = x.take(order, axis=0), y.take(order, axis=0)
        super().__init__(
            x,
            y,
            None if weights is None else weights[order],
            run,
            textbook=textbook,
            geometry=geometry,
        )
        self.folds = folds[order]

    def thinned(self, locations: int, run: _core.Run) -> "Folded":
        if locations >= len(self.locations):
            return self
        chosen = spread_evenly(len(self.locations), locations / len(self.locations))
        rows = self.locations.by_row(chosen)
        weights = None if self.weights is None else self.weights[rows]
        x, y, folds = self.x[rows], self.y[rows] * self.unit, self.folds[rows]
        return Folded(x, y, weights, folds, run, textbook=self.textbook, geometry=self.geometry)
