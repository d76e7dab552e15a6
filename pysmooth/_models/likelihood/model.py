"""The compiled fit of one response."""

import enum

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._data.rows import Rows
from pysmooth._noise.families import Family, power_of_two_near


class Extra(enum.IntEnum):
    """What follows the link among the results; see csrc/iterative/likelihood.hpp."""

    NOTHING, GRADIENT, LEVERAGE, ROUGH_LEVERAGE, VARIANCE = range(5)


def distinct_responses(statistics: Floats, family: Family) -> int:
    """Of two outcomes that exclude each other, the second's link is minus the first's."""
    two = family.bounded and statistics.shape[1] == 2
    mirrored = two and np.array_equal(statistics[:, 0], statistics[:, 1, ::-1])
    return 1 if mirrored else statistics.shape[1]


def outcomes_of(rows: Rows, statistics: Floats) -> list[Rows]:
    """The rows with a failure and those with an event, where they are neither none nor all."""
    sides = (side > 0 for side in statistics.T)
    return [rows.some(side) for side in sides if 0 < np.count_nonzero(side) < len(side)]


class Likelihood:
    def __init__(
        self,
        rows: Rows,
        statistics: Floats,
        family: Family,
        sizer: _core.WindowSizer,
        outcomes: list[Rows],
        run: _core.Run,
        labels: Integers | None,
    ) -> None:
        """`statistics` are the response's, (n, 2). `sizer` sizes the windows for all the rows, and
        they are then widened to hold `min_neighbors` of each of the `outcomes` too. Rows that share
        one of the `labels` are left out, or summed in a sandwich, together."""
        self.family, self.degree = family, sizer.window.degree
        self.values = values = np.ascontiguousarray(statistics)
        # The core adds up these values, so they are rescaled if that could overflow.
        largest = power_of_two_near(values)
        self.scale = 1.0 if 1e-30 < largest < 1e30 else 1 / largest
        counting = sizer.window._replace(degree=0)
        others = tuple(counting.sizer(some, run) for some in outcomes)
        if rows.weights is not None:
            size = values.sum(axis=1) if family.bounded else values[:, 0]
            values = np.column_stack([values, size * rows.weights]) * rows.weights[:, None]
        if self.scale != 1:
            values = values * self.scale
        self._core = _core.LocalLikelihood(sizer, family.code, values, labels, others)

    def evaluate(
        self,
        at: Floats | None,
        run: _core.Run,
        extra: Extra = Extra.NOTHING,
        degree: int | None = None,
        left_out: Integers | None = None,
    ) -> tuple[Floats, NDArray[np.int8]]:
        degree = self.degree if degree is None else degree
        results, degrees = self._core.evaluate(at, degree, extra, run, left_out)
        if extra >= Extra.LEVERAGE and self.scale != 1:
            results[:, 1] *= self.scale
        return results, degrees
