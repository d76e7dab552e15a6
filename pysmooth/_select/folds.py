"""The held-out squared error of rows that come in clusters."""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Integers
from pysmooth._core import LeaveOut, Space
from pysmooth._select.held_out import HeldOut
from pysmooth._windows.window import Window

# For each fold: its positions among the scored rows, its locations, and for each of its rows an
# index into those locations.
_Plan = list[tuple[Integers, Integers, Integers | slice]]


class FoldErrors:
    """Predicts each fold of clusters from the others, in windows sized for all the rows."""

    def __init__(
        self, data: HeldOut, window: Window, space: Space, least: float, run: _core.Run
    ) -> None:
        self._data, self._run, self._folds = data, run, data.folds
        self._fits: dict[int, LeaveOut] = {}
        for fold in np.flatnonzero(np.bincount(data.folds)).tolist():
            weights = (data.folds != fold) * (1.0 if data.weights is None else data.weights)
            self._fits[fold] = LeaveOut(
                data.locations,
                space,
                window,
                *data.locations.pool(weights, data.y),
                run,
                by_location=data.by_location,
                least=least,
                least_response=data.core.typical_response,
            )
        self._plans: dict[int, _Plan] = {}

    def _plan(self, chosen: Integers | None) -> _Plan:
        index = self._data.locations.index
        plan: _Plan = []
        folds = self._folds if chosen is None else self._folds[chosen]
        for fold in self._fits:
            rows = np.flatnonzero(folds == fold)
            if index is None:
                plan.append((rows, rows if chosen is None else chosen[rows], slice(None)))
                continue
            # The rows are sorted, and so are their locations.
            firsts = np.diff(index[rows], prepend=-1) > 0
            plan.append((rows, index[rows[firsts]], firsts.cumsum() - 1))
        return plan

    def __call__(self, size: float, chosen: Integers | None) -> float:
        data = self._data
        tied = data.locations.index is not None
        chosen = None if tied else chosen
        count = len(data.y if chosen is None else chosen)
        if count not in self._plans:
            self._plans[count] = self._plan(chosen)
        predictions = np.empty((count, data.y.shape[1]))
        for fit, (rows, places, spread) in zip(
            self._fits.values(), self._plans[count], strict=True
        ):
            if len(rows):
                predictions[rows] = fit.predict(size, places, self._run)[spread]
        return data.score_rows(predictions) if tied else data.score_locations(predictions, chosen)
