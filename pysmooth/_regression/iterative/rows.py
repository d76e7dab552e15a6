"""The rows of one fit or one stage of a search, and their windows."""

from typing import Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._data.dataset import Dataset
from pysmooth._data.layout import Layout
from pysmooth._data.tables import Table, read_numbers
from pysmooth._engine.order import spread_evenly
from pysmooth._local.smoother import Model, make_smoother
from pysmooth._regression.windowed import Options
from pysmooth._tuning.held_out import FEW_LOCATIONS


class Rows(NamedTuple):
    layout: Layout
    x: Floats
    # Whatever the model keeps of each row, (n, ...).
    values: Floats
    weights: Floats | None
    # Numbered from 0.
    clusters: Integers | None

    def take(self, chosen: Any) -> "Rows":
        weights, clusters = (a if a is None else a[chosen] for a in (self.weights, self.clusters))
        return Rows(self.layout, self.x[chosen], self.values[chosen], weights, clusters)

    def thinned(self, share: float) -> "Rows":
        """Whole clusters keep their part in the noise; but where they are few, all are needed."""
        if self.clusters is not None and share * (count := self.clusters.max() + 1) >= 100:
            return self.take(spread_evenly(count, share)[self.clusters])
        return self.take(spread_evenly(len(self.x), share)) if share < 1 else self

    def in_order(self, run: _core.Run) -> "Rows":
        """Sorted by x and then by all else, so that no choice depends on the order of the rows."""
        rows = self.take(_core.sorting_order(self.x, run))
        if (rows.x[1:] != rows.x[:-1]).any(axis=1).all():
            return rows
        rest = [a for a in (rows.weights, rows.clusters) if a is not None]
        keys: Any = np.column_stack([rows.x, rows.values.reshape(len(rows.x), -1), *rest])
        return rows.take(_core.sorting_order(keys, run))

    def locations(self) -> Integers:
        """Each row's number among the distinct places. The rows must be in order."""
        return np.append(0, np.cumsum((self.x[1:] != self.x[:-1]).any(axis=1)))

    def has_few_locations(self, run: _core.Run) -> bool:
        """Then a score that holds out whole ones says little, and rows are held out instead."""
        geometry = self.layout.geometry
        x = self.x if geometry is None else self.x[:, geometry.measured]
        return not x.size or len(_core.Locations(x.copy(), run, exact=True)) <= FEW_LOCATIONS

    def smoother(
        self, options: Options, run: _core.Run, y: Floats | None = None, model: Model | None = None
    ) -> _core.Smoother:
        """The least-squares fit in these windows. Without `y` it serves only to size them."""
        responses = read_numbers(np.ones(len(self.x)) if y is None else y, "y", copy=False)
        weights = self.weights
        given = None if weights is None else read_numbers(weights, "weights", copy=False)
        dataset = Dataset(Table(self.x, self.layout, None), responses, given)
        return make_smoother(
            dataset, model or options.model, options.bandwidth, options.span, 0, run
        )
