"""A checked request, and the call of the core that carries it out with a given window."""

import enum
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._arrays.axes import Axis
from pysmooth._base.progress import Settings
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Reals
from pysmooth._windows.window import Window


class Side(enum.IntEnum):
    """In the order of csrc/grid/grid.hpp. BEFORE is PAST without each point's own value."""

    BOTH, PAST, BEFORE = range(3)


class Series(NamedTuple):
    """Values and weights of the same shape. The last axes are smoothed. There is at least one
    leading axis, and each index into the leading axes selects one series."""

    values: NDArray[Any]
    weights: NDArray[Any] | None

    def take(self, index: Any) -> "Series":
        return Series(self.values[index], None if self.weights is None else self.weights[index])

    def with_gaps(self) -> NDArray[np.float64]:
        """A copy of the values, with NaN where they have no weight."""
        values = self.values.astype(np.float64)
        if self.weights is not None:
            values[~(self.weights > 0) & ~np.isinf(values)] = np.nan
        return values


def largest_weight(weights: NDArray[Any] | None) -> float:
    """Check the weights and return the largest. A broadcast axis is read only once."""
    if weights is None:
        return 1.0
    own = weights[tuple(slice(None if stride else 1) for stride in weights.strides)]
    low, high = (float(end.reduce(own, axis=None, initial=0)) for end in (np.fmin, np.fmax))
    if low < 0 or high == math.inf:
        raise ValueError(f"weights must be finite and not negative; got {low or high}")
    return high


class Job(NamedTuple):
    axes: tuple[Axis, ...]
    # It has a selector if its size is still to be chosen.
    window: Window
    # The user's bandwidth for each axis, or "auto".
    bandwidths: list[Data]
    derivative: int
    q: float | None
    side: Side
    settings: Settings

    def apply(self, window: Window, series: Series, results: Reals, run: _core.Run) -> None:
        # The core processes adjacent series along the last leading axis together, so that axis
        # should have the smallest stride.
        others = np.abs(series.values.strides[: -len(self.axes)])
        others[np.equal(results.shape[: len(others)], 1)] = np.iinfo(others.dtype).max
        order = [*np.argsort(-others, kind="stable"), *range(len(others), results.ndim)]
        unsolved = _core.smooth_array(
            series.values.transpose(order),
            None if series.weights is None else series.weights.transpose(order),
            largest_weight(series.weights),
            results.transpose(order),
            self.axes[0].column.unit ** self.derivative,
            self.axes,
            window,
            self.derivative,
            self.side,
            math.nan if self.q is None else self.q,
            run,
        )
        if unsolved:
            warn(
                f"{unsolved} of the results are NaN, because their design is too ill-conditioned "
                "for the simplex method to converge; lower the degree"
            )
