"""Averages over the k nearest rows. Rows tied at the k-th distance share the remaining places."""

from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Census, Locations, Sample, Space
from pysmooth._data.geometry import Geometry
from pysmooth._windows.kernels import UNIFORM
from pysmooth._windows.sums import Windows


class Totals(NamedTuple):
    """Sums over each query's k nearest rows."""

    # (m, 1) and (m, r): of the weights, and of weights × responses.
    weight: Floats
    y: Floats
    # (m,): the share with which a row at the query's own location counts. Ties make it less than 1.
    own_share: Floats


class NeighborMeans:
    """Sums over the k nearest rows, in O(1) memory per query. They are a mixture of the sums over
    the closed and the open ball of the k-th distance.

    The weights and `y` are by location, and `y` must be small enough for its sums not to overflow.
    """

    def __init__(
        self, locations: Locations, geometry: Geometry | None, weights: Floats | None, y: Floats
    ) -> None:
        self.locations = locations
        self.space = Space.for_distances(locations.x, geometry)
        counts = np.ones(len(y)) if locations.counts is None else locations.counts.astype(float)
        weights = counts if weights is None else weights
        # If the weights equal the counts, one column serves as both.
        leading = [counts] if np.array_equal(counts, weights) else [counts, weights]
        self._first_response = len(leading)
        columns = np.column_stack([*leading, weights[:, None] * y])
        self._sample = Sample(self.space, None, np.ascontiguousarray(columns), weighted=False)
        self._census: Census | None = None

    def census(self, run: _core.Run) -> Census:
        """Made on first use, because it needs the tree, which a search among many columns may
        not."""
        self._census = self._census or Census(self.space, self.locations.counts, run)
        return self._census

    def held_out_windows(self, chosen: Integers, k: int, run: _core.Run) -> Windows:
        """Balls around the chosen locations, each of which holds k rows from other locations."""
        at = self.space.x[chosen]
        reach = self.census(run).reach(at, k, run, exclude_location=True, own_points=chosen)
        windows = Windows.each(UNIFORM, at, reach)
        return windows._replace(leave_out=np.ones(len(chosen), dtype=bool), own_points=chosen)

    def windows(self, at: Floats | None, k: int, run: _core.Run) -> Windows:
        at = self.space.place(at)
        return Windows.each(UNIFORM, at, self.census(run).reach(at, k, run))

    def _open_sums(self, windows: Windows, run: _core.Run) -> Floats:
        assert windows.squared_radii is not None
        radii = np.where(windows.squared_radii > 0, np.nextafter(windows.squared_radii, 0), -1)
        return self._sample.moments(windows._replace(squared_radii=radii), run)[:, :, 0]

    def totals(self, windows: Windows, k: int, run: _core.Run, *, spare: int = 0) -> Totals:
        """`spare` rows at each query's own location are summed too, but do not count towards k."""
        sums = self._sample.moments(windows, run)[:, :, 0]
        own_share = np.ones(len(sums))
        if len(crowded := np.flatnonzero(sums[:, 0] > k + spare + 0.5)):
            closed, opened = sums[crowded], self._open_sums(windows.some(crowded, self.space), run)
            nearer = np.maximum(np.rint(opened[:, :1]), spare)
            share = (k + spare - nearer) / (np.rint(closed[:, :1]) - nearer)
            # A mixture of the two balls, since their difference could cancel.
            sums[crowded] = share * closed + (1 - share) * opened
            own_share[crowded] = np.where(opened[:, 0] > 0.5, 1, share[:, 0])
        first = self._first_response
        return Totals(sums[:, first - 1 : first], sums[:, first:], own_share)
