"""The rows and the score of cross-validation, for every regression estimator."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Locations, column_bounds, sorting_order
from pysmooth._data.dataset import Dataset
from pysmooth._data.geometry import Geometry
from pysmooth._engine.order import distinct_values, spread_evenly
from pysmooth._engine.space import varying_columns

# With so few locations, a score that leaves out whole ones does not depend on the bandwidth.
FEW_LOCATIONS = 12


class HeldOut:
    """Data sorted by x, so that no choice depends on the order of rows, and pooled by location.

    The rule of "auto" leaves out every row at the query's location, unless there are few locations,
    and clips predictions to the range of y. The `textbook` rule leaves out one row. Under both, a
    NaN prediction (an empty window) counts as the mean of y. On pure noise that would make the
    narrowest windows win, so "auto" refuses a candidate that leaves most of them empty.

    `pooled` is each location's weight and mean responses. Those and `y` are divided by `unit`,
    a power of two, so that squares cannot overflow.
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
        order = sorting_order(x, run)
        self.x, self.y = x.take(order, axis=0), y.take(order, axis=0)
        self.weights = None if weights is None else weights[order]
        self.textbook, self._run = textbook, run
        self._range = column_bounds(y)
        self.unit = math.ldexp(1.0, max(math.frexp(np.abs(self._range).max())[1] - 1, -1000))
        self.y /= self.unit
        self._range /= self.unit
        tied = (self.x[1:] == self.x[:-1]).all(axis=1).any()
        self.locations = Locations(self.x, run, exact=bool(tied))
        self.pooled = self.locations.pool(self.weights, self.y)
        self.varying_columns = len(varying_columns(self.locations.x))
        # Fewer locations than columns are repeated records, not the levels of a factor.
        levels = self.varying_columns <= len(self.locations) <= FEW_LOCATIONS
        if tied and geometry is not None and len(geometry.categories):
            # Then a whole location is most of what λ could tell apart.
            measured = self.locations.x.take(geometry.measured, axis=1)
            levels = not measured.size or len(Locations(measured, run, exact=True)) <= FEW_LOCATIONS
        self.by_location = not tied or not (textbook or levels)
        self._mean = np.average(self.y, axis=0, weights=self.weights)
        # What predictions' errors may be judged against.
        self.typical_response = float(np.abs(self.y[:: len(y) // 4096 + 1]).mean(axis=0).min())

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

    def _mean_square(self, predictions: Floats, y: Floats, weights: Floats | None) -> float:
        if not self.textbook:
            np.clip(predictions, *self._range, out=predictions)
        with np.errstate(over="ignore"):
            errors = np.subtract(predictions, y, out=predictions)
            if weights is None:
                total = np.einsum("ij,ij->", errors, errors) / errors.size
            else:
                total = np.einsum("ij,ij,i->", errors, errors, weights) / weights.sum() / y.shape[1]
        if math.isnan(total):
            if not self.textbook and len(self.x) > 1 and np.isnan(errors[:, 0]).mean() > 0.5:
                return math.inf
            filled = np.where(np.isnan(errors), self._mean, errors + y)
            return self._mean_square(filled, y, weights)
        # Below rounding noise, all candidates are equally good.
        return max(float(total), 1e-26)

    @cached
    def _within(self) -> float:
        """The part of the score that comes from rows differing at one location."""
        if self.locations.index is None:
            return 0.0
        return self.score_rows(self.locations.by_row(self.pooled[1]))

    def score_locations(self, predictions: Floats, chosen: Integers | None = None) -> float:
        """The weighted mean squared error, in `unit`s, of one (r,) prediction for each location
        (or each chosen one). Overwrites the predictions."""
        weights, y = self.pooled
        if chosen is not None:
            y, weights = y[chosen], None if weights is None else weights[chosen]
        return self._mean_square(predictions, y, weights) + self._within

    def score_rows(self, predictions: Floats) -> float:
        """The same for one prediction for each row."""
        return self._mean_square(predictions, self.y, self.weights)

    def in_units_of_y(self, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return scores * self.unit * self.unit

    def length_range(self) -> tuple[Floats, Floats, Floats]:
        """For each column: a quarter of the typical step between distinct values, a robust spread,
        and twice the range. All are 1 for a constant column."""
        lengths = np.ones((3, self.x.shape[1]))
        for j, column in enumerate(self.locations.x.T):
            values = column if self.x.shape[1] == 1 else distinct_values(column, self._run)
            if len(values) == 1:
                continue
            extent = float(values[-1]) - float(values[0])
            if not 1e-290 < extent < 1e300:
                raise ValueError(
                    f"column {j} of x spans {extent:.3g}, too extreme to search; change its units"
                )
            starts = np.arange(0, len(values) - 1, len(values) // 20_000 + 1)
            step = max(float(np.median(values[starts + 1] - values[starts])), extent * 1e-140)
            quartiles = values[[len(values) // 4, (3 * len(values) - 1) // 4]]
            lengths[:, j] = step / 4, max(quartiles[1] - quartiles[0], step) / 1.35, 2 * extent
        return lengths[0], lengths[1], lengths[2]
