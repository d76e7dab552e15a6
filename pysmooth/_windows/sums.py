"""The windows that the core's sums take, and a switch that forces their route."""

import contextlib
import enum
import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._core import Sample, Space
from pysmooth._windows.kernels import Kernel

# In the order of csrc/sums/route.hpp.
ROUTES = (
    "interpolated",
    "sphere",
    "spread",
    "series",
    "tilted",
    "sliding",
    "proxies",
    "direct",
    "careful",
)
_CHEAPEST = -1


@contextlib.contextmanager
def forced_route(name: str | None) -> Iterator[Counter[str]]:
    """For tests and benchmarks: try this route first whatever it costs, or with None the cheapest.
    After the block, the counter holds the number of queries that each route answered."""
    earlier, served = _core.first_route(), Counter[str]()
    before = [_core.served_by(route) for route in range(len(ROUTES))]
    _core.start_from(_CHEAPEST if name is None else ROUTES.index(name))
    try:
        yield served
    finally:
        _core.start_from(earlier)
        served.update({ROUTES[i]: _core.served_by(i) - count for i, count in enumerate(before)})


class Sizing(enum.IntEnum):
    COMMON, STEPPED, EACH, SPAN = range(4)


class Windows(NamedTuple):
    """Where sums are taken, and how far each reaches. csrc/sums/windows.hpp explains the fields."""

    kernel: Kernel
    # In the coordinates of the space; None for its own points.
    at: Floats | None
    squared_radius: float
    squared_radii: Floats | None = None
    sizing: int = Sizing.COMMON
    leave_out: Flags | None = None
    own_points: Integers | None = None
    # The queries' levels, if the space has categories and `at` is given.
    codes: Floats | None = None

    @classmethod
    def of_bandwidth(cls, kernel: Kernel, space: Space, at: Floats | None) -> "Windows":
        """`at` is in the coordinates of x."""
        return cls(kernel, space.place(at), space.squared_radius, codes=space.codes_of(at))

    @classmethod
    def each(cls, kernel: Kernel, at: Floats | None, squared_radii: Floats) -> "Windows":
        return cls(kernel, at, 1.0, squared_radii, Sizing.EACH)

    def queries(self, space: Space) -> Floats:
        return space.x if self.at is None else self.at

    def radii(self, space: Space) -> Floats:
        """Each query's radius along each column of the space."""
        squared = self.squared_radius if self.squared_radii is None else self.squared_radii
        lengths = np.sqrt(np.broadcast_to(squared, len(self.queries(space))))
        return np.asarray(lengths[:, None] / space.scale)

    def some(self, chosen: Integers, space: Space) -> "Windows":
        codes = space.codes if self.at is None else self.codes
        return self._replace(
            at=self.queries(space)[chosen],
            codes=None if codes is None else codes[chosen],
            squared_radii=None if self.squared_radii is None else self.squared_radii[chosen],
            leave_out=None if self.leave_out is None else self.leave_out[chosen],
            own_points=chosen if self.own_points is None else self.own_points[chosen],
        )


def count_terms(dim: int, degree: int) -> int:
    return math.comb(dim + degree, degree)


def log_totals(sample: Sample, windows: Windows, run: _core.Run) -> Floats:
    """log ΣK·value for values that are not negative, as (queries, columns), also where the sum
    itself would underflow."""
    totals, log2_factors = sample.scaled_totals(windows, run)
    with np.errstate(divide="ignore"):
        np.log(totals, out=totals)
    totals += math.log(2) * log2_factors[:, None]
    return totals
