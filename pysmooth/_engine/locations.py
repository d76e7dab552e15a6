"""Rows grouped by their place, so that tied data is visited once per distinct location."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.types import Floats, Integers


def column_bounds(x: Floats) -> Floats:
    """The lowest and highest value in each column, as two rows."""
    bounds = np.empty((2, x.shape[1]))
    _core.column_bounds(x, bounds)
    return bounds


def count_varying_columns(x: Floats) -> int:
    low, high = column_bounds(x)
    return int(np.count_nonzero(low < high))


class Locations:
    """The points that the core sees: `x`, and for each row its location in `index`.

    `index` is None if each row is its own location. Rows are merged only where ties are common,
    unless `exact` asks that no two locations be equal.
    """

    def __init__(self, x: Floats, run: _core.Run, *, exact: bool = False) -> None:
        self.rows = len(x)
        self.x = x
        self.index: Integers | None = None
        if exact or _core.repeats_often(x):
            index, first = np.empty((2, len(x)), dtype=np.int64)
            count = _core.group_rows(x, index, first, run)
            if count < len(x):
                self.x, self.index = x[first[:count]], index

    def __len__(self) -> int:
        return len(self.x)

    @functools.cached_property
    def counts(self) -> Integers | None:
        """The rows at each location; None if there is one at each."""
        return None if self.index is None else np.bincount(self.index)

    @functools.cached_property
    def varying_columns(self) -> int:
        return count_varying_columns(self.x)

    def total(self, values: Floats) -> Floats:
        """Add up (n,) or (n, r) values of rows by location."""
        if self.index is None:
            return values
        if values.ndim == 1:
            return np.asarray(np.bincount(self.index, values), dtype=np.float64)
        return np.column_stack([np.bincount(self.index, column) for column in values.T])

    def weigh(self, weights: Floats | None) -> Floats | None:
        """Each location's weight; None if all are 1."""
        if weights is not None:
            return self.total(weights)
        return None if self.counts is None else self.counts.astype(np.float64)

    def average(self, values: Floats, weights: Floats | None, totals: Floats | None) -> Floats:
        """The weighted mean of (n, r) values at each location, given `totals = weigh(weights)`."""
        if self.index is None or totals is None:
            return values
        # Shares first, so that the largest floats cannot overflow.
        shares = (1 / np.maximum(totals, np.finfo(np.float64).tiny))[self.index]
        if weights is not None:
            shares *= weights
        return self.total(values * shares[:, None])

    def by_row(self, values: NDArray[Any]) -> NDArray[Any]:
        """Give each row its location's entry."""
        return values if self.index is None else values.take(self.index, axis=0)


class Pooled(NamedTuple):
    """Each location's total weight (None for ones) and weighted mean responses."""

    locations: Locations
    weights: Floats | None
    y: Floats

    @classmethod
    def of(cls, locations: Locations, y: Floats, weights: Floats | None) -> "Pooled":
        totals = locations.weigh(weights)
        return cls(locations, totals, locations.average(y, weights, totals))
