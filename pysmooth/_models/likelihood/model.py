"""The compiled fit of one response."""

import copy
import enum
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.types import Floats, Integers
from pysmooth._data.rows import Rows
from pysmooth._noise.families import Family, power_of_two_near

# A window stops widening to find an outcome once it would hold this many times `min_neighbors` of
# that outcome at the overall rate. Going further would invent events in a stretch that has none.
_AMPLE = 25


class Extra(enum.IntEnum):
    """What follows the link among the results; see csrc/iterative/likelihood.hpp."""

    NOTHING, GRADIENT, LEVERAGE, ROUGH_LEVERAGE, VARIANCE = range(5)


def distinct_responses(statistics: Floats, family: Family) -> int:
    """The number of responses to fit. Two complementary outcomes need only one fit, because the
    second link is minus the first."""
    two = family.bounded and statistics.shape[1] == 2
    mirrored = two and np.array_equal(statistics[:, 0], statistics[:, 1, ::-1])
    return 1 if mirrored else statistics.shape[1]


class Outcome(NamedTuple):
    """The rows with an event, or those with a failure."""

    rows: Rows
    # The total number of rows divided by the number of these events or failures.
    rarity: float


def outcomes_of(rows: Rows, statistics: Floats) -> list[Outcome]:
    """The outcomes that occur in some rows but not in all."""
    counted = ((side, np.count_nonzero(side)) for side in statistics.T)
    return [
        Outcome(rows.some(side > 0), len(side) / max(side.sum(), count))
        for side, count in counted
        if 0 < count < len(side)
    ]


class Likelihood:
    def __init__(
        self,
        rows: Rows,
        statistics: Floats,
        family: Family,
        sizer: _core.WindowSizer,
        outcomes: list[Outcome],
        run: _core.Run,
        labels: Integers | None,
    ) -> None:
        """`statistics` are the response's sufficient statistics, (n, 2).

        `sizer` sizes the windows for all the rows, and they are then widened to hold
        `min_neighbors` of each of the `outcomes` too. Rows with the same entry of `labels` are left
        out together, and form one cluster in a sandwich.
        """
        self.family, self.degree = family, sizer.window.degree
        self.values = values = np.ascontiguousarray(statistics)
        # A steep cluster of rows can make a log link explode in the gap beside it. So with
        # `min_neighbors`, the mean among the rows stays below twice the largest response.
        self.x, self._ceiling = rows.x, math.inf
        if sizer.window.min_neighbors and not family.bounded and values[:, 1].any():
            self._ceiling = math.log(2) + float(np.log((values[:, 1] / values[:, 0]).max()))
        # The core adds up these values, so they are rescaled if that could overflow.
        largest = power_of_two_near(values)
        self.scale = 1.0 if 1e-30 < largest < 1e30 else 1 / largest
        counting = sizer.window._replace(degree=0)
        self.sizers_of_outcomes = others = tuple(
            (
                counting.sizer(some, run),
                math.ceil(max(_AMPLE * rarity, 1) * min(counting.min_neighbors, len(values))),
            )
            for some, rarity in outcomes
        )
        if rows.weights is not None:
            size = values.sum(axis=1) if family.bounded else values[:, 0]
            values = np.column_stack([values, size * rows.weights]) * rows.weights[:, None]
        if self.scale != 1:
            values = values * self.scale
        self._arguments, self._weights = (sizer, family.code, values), rows.weights
        self._core = _core.LocalLikelihood(*self._arguments, labels, others)

    def with_labels(self, labels: Integers) -> "Likelihood":
        other = copy.copy(self)
        other._core = _core.LocalLikelihood(*self._arguments, labels, self.sizers_of_outcomes)
        return other

    def radii(self, at: Floats, run: _core.Run) -> Floats:
        return self._core.radii(at, run)

    @cached
    def _constants(self) -> _core.LocalLikelihood:
        """The model in windows that are not widened to limit a polynomial's leverage."""
        sizer, code, values = self._arguments
        window = sizer.window._replace(limit_leverage=False)
        narrow = _core.WindowSizer(sizer.locations, sizer.space, window, self._weights)
        return _core.LocalLikelihood(narrow, code, values, None, self.sizers_of_outcomes)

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
        limited = self._arguments[0].window.min_neighbors and degree and left_out is None
        if at is not None and limited and extra == Extra.NOTHING and (flat := degrees == 0).any():
            # In many columns a plane needs a very wide window, and often separates the outcomes
            # there. The constant that replaces it would be far too smooth in that window.
            results[flat] = self._constants.evaluate(at[flat], 0, extra, run, None)[0]
        if at is not None and (over := results[:, 0] > self._ceiling).any():
            low, high = _core.column_bounds(self.x)
            over &= ((low <= at) & (at <= high)).all(axis=1)
            results[over, 0] = self._ceiling
            if extra == Extra.GRADIENT:
                results[over, 1:] *= 0
        if extra >= Extra.LEVERAGE and self.scale != 1:
            results[:, 1] *= self.scale
        return results, degrees
