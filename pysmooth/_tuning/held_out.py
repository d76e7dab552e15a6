"""The rows and the score of cross-validation, for every regression estimator."""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._data.dataset import Dataset
from pysmooth._data.geometry import Geometry
from pysmooth._engine.order import spread_evenly

FEW_LOCATIONS = _core.FEW_LOCATIONS


class HeldOut:
    """Data sorted by x and pooled by location; csrc/tuning/held_out.hpp gives the rules.

    `pooled` is each location's weight and mean responses. Those and `y` are divided by `unit`,
    a power of two, so that squares cannot overflow. No array can be written.
    """

    def __init__(
        self,
        x: Floats,
        y: Floats,
        weights: Floats | None,
        run: _core.Run,
        *,
        textbook: bool,
        geometry: Geometry | None,
    ) -> None:
        self.geometry = geometry
        given = None if weights is None else np.ascontiguousarray(weights)
        self._core = _core.HeldOut(
            np.ascontiguousarray(x), np.ascontiguousarray(y), given, run, textbook
        )
        self.textbook, self._run = textbook, run
        self.x, self.weights, self.y = self._core.rows()
        self.locations, self.pooled = self._core.locations(), self._core.pooled()
        self.unit, self.varying_columns, self.by_location, self.typical_response = self._core.rule()
        if self.locations.index is not None and geometry is not None and len(geometry.categories):
            # Then a whole location is most of what λ could tell apart.
            measured = self.locations.x.take(geometry.measured, axis=1)
            few = (
                not measured.size
                or len(_core.Locations(measured, run, exact=True)) <= FEW_LOCATIONS
            )
            self.by_location = not (textbook or few)

    @classmethod
    def of(cls, dataset: Dataset, run: _core.Run, *, textbook: bool) -> "HeldOut":
        assert dataset.y is not None
        rows = dataset.x, dataset.y, dataset.weights
        return cls(*rows, run, textbook=textbook, geometry=dataset.layout.geometry)

    def thinned(self, locations: int, run: _core.Run) -> "HeldOut":
        """About so many of the locations, with all their rows. A larger choice holds a smaller."""
        if locations >= len(self.locations):
            return self
        chosen = spread_evenly(len(self.locations), locations / len(self.locations))
        rows = self.locations.by_row(chosen)
        weights = None if self.weights is None else self.weights[rows]
        return HeldOut(
            self.x[rows],
            self.y[rows] * self.unit,
            weights,
            run,
            textbook=self.textbook,
            geometry=self.geometry,
        )

    def score_locations(self, predictions: Floats, chosen: Integers | None = None) -> float:
        """The weighted mean squared error, in `unit`s, of one (r,) prediction for each location
        (or each chosen one)."""
        return self._core.score_locations(np.ascontiguousarray(predictions), chosen)

    def score_rows(self, predictions: Floats) -> float:
        """The same for one prediction for each row."""
        return self._core.score_rows(np.ascontiguousarray(predictions))

    def score_kept_in(self, fitted: Floats, leverages: Floats) -> float:
        """The same for fits at the locations that kept their rows, each of which is taken out
        through the leverage of a row of weight 1."""
        return self._core.score_kept_in(fitted, leverages)

    def in_units_of_y(self, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return scores * self.unit * self.unit

    def length_range(self) -> tuple[Floats, Floats, Floats]:
        """For each column: a quarter of the typical step between distinct values, a robust spread,
        and twice the range. All are 1 for a constant column."""
        lengths = np.ones((3, self.x.shape[1]))
        for j in range(self.x.shape[1]):
            lengths[:, j] = self._core.length_range(j, self._run)
        return lengths[0], lengths[1], lengths[2]
