"""The compiled fit of one response."""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.arguments import check_fraction, describe
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.rows import Rows

# The degree that the core reports where the simplex method did not converge.
UNSOLVED = -2


def read_levels(q: Data) -> Floats:
    """Check `q`. The result has the shape () for one number, and otherwise (levels,)."""
    if not np.iterable(q) or isinstance(q, str):
        return np.array(check_fraction(q[()] if isinstance(q, np.ndarray) else q, "q"))
    if not (levels := [check_fraction(level, "q") for level in q]):
        raise ValueError(f"q must hold at least one number; got {describe(q)}")
    return np.array(levels)


class Quantiles:
    def __init__(
        self, rows: Rows, response: int, sizer: _core.WindowSizer, labels: Integers | None
    ) -> None:
        """Rows with the same label are left out together, and form one cluster in a sandwich."""
        y = rows.y[:, response]
        # A power of two, which leaves room for residuals far above and far below the largest y.
        self._unit = math.ldexp(1.0, max(math.frexp(np.abs(y).max())[1] - 400, -1020))
        values = np.ones((len(y), 2))
        with np.errstate(under="ignore"):
            values[:, 1] = y / self._unit
        if rows.weights is not None:
            values[:, 0] = rows.weights
        self._arguments, self._informative = (sizer, values, rows.weights), False
        self._core = _core.LocalQuantile(*self._arguments, labels)

    def for_informative_weights(self, labels: Integers) -> "Quantiles":
        """The same fit, with standard errors that come only from a sandwich over these labels."""
        other = copy.copy(self)
        other._core, other._informative = _core.LocalQuantile(*self._arguments, labels), True
        return other

    def evaluate(
        self,
        at: Floats | None,
        degree: int,
        levels: Floats,
        run: _core.Run,
        left_out: Integers | None = None,
        critical: float | None = None,
    ) -> tuple[Floats, NDArray[np.int8], Any]:
        """The quantiles, (m, levels), the degrees and, with `critical`, the fields of the core's
        QuantileError along a last axis."""
        values, degrees, errors = self._core.evaluate(
            at, degree, levels, run, left_out, critical, self._informative
        )
        with np.errstate(over="ignore", under="ignore"):
            values *= self._unit
            if errors is not None:
                errors[..., 2:4] *= self._unit
        return values, degrees, errors
