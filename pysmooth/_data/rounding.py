"""Handles rounding in float64 that merges distinct values, or makes a constant column vary."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.runtime import warn
from pysmooth._base.types import Floats
from pysmooth._core import column_bounds
from pysmooth._data.layout import NUMBERS, Layout

# float64 holds every integer up to here.
_LAST_EXACT = 2.0**53
# There is no warning if rounding is below this share of the typical step between values. An example
# is timestamps in nanoseconds since 1970 that lie milliseconds apart.
_HARMLESS = 1e-3
# The relative range that a few operations leave in a constant, such as a sum of shares.
_NOISE = 8 * sys.float_info.epsilon


def may_be_large(values: Floats) -> bool:
    """A quick screen: False only if all values are small enough to be exact as integers."""
    if values.size <= 1000:
        # One dot product is the fastest test on a small array, which matters in a small fit.
        return not np.vdot(values, values) < _LAST_EXACT**2
    return not max(values.max(), -values.min()) < _LAST_EXACT


def warn_of_lost_digits(exact: NDArray[Any], rounded: Floats, name: str) -> None:
    """Warn if converting integers to floats blurred them. `exact` is a column or matrix of integers
    or number objects, and `rounded` is the same as floats."""
    if len(exact) < 2 or not may_be_large(rounded):
        return
    for given, floats in zip(*(v.reshape(len(v), -1).T for v in (exact, rounded)), strict=True):
        large = (np.abs(floats) >= _LAST_EXACT) & np.isfinite(floats)
        whole = np.frompyfunc(int, 1, 1)(given[large]) if given.dtype.kind == "O" else given[large]
        if len(distinct := np.unique(whole)) < 2:
            continue
        near = distinct.astype(np.float64)
        # A step that overflows to infinity still gives the right comparison.
        with np.errstate(over="ignore"):
            steps, ulp = np.diff(near), math.ulp(near[len(near) // 2])
            blurred = not steps.all() or ulp > _HARMLESS * np.median(steps)
        if blurred and any(int(a) != int(b) for a, b in zip(distinct, near, strict=True)):
            warn(
                f"{name} holds integers such as {distinct[0]} that float64 can only tell apart in "
                f"steps of {ulp:.0f}; subtract an offset first, or pass times as datetime64"
            )
            return


class Constant(NamedTuple):
    """A column whose rows all equal `value`, up to rounding error."""

    column: int
    value: float
    # Whether the rows are exactly equal.
    exact: bool


def find_constants(x: Floats, layout: Layout) -> list[Constant]:
    """Find the numeric columns that are constant. x must be complete, and is only examined if it is
    dense float64."""
    if len(x) == 0 or layout.sparse_width or x.itemsize != 8:
        return []
    # Comparing the first and last rows rules out nearly every column without a pass over the data.
    for j in range(x.shape[1]):
        if abs((first := x.item(0, j)) - x.item(-1, j)) <= 2 * _NOISE * abs(first):
            break
    else:
        return []
    constants = []
    for j, (low, high) in enumerate(column_bounds(x).T.tolist()):
        if layout.columns[j] == NUMBERS and high - low <= _NOISE * abs(low):
            # Whole numbers that differ are distinct values, and not rounding error.
            counted = low < high and low.is_integer() and high.is_integer()
            if not (counted and abs(low) <= _LAST_EXACT):
                middle = low if low == high else np.partition(x[:, j], len(x) // 2)[len(x) // 2]
                constants.append(Constant(j, float(middle), low == high))
    return constants


def without_rounding(points: Floats, constants: list[Constant]) -> Floats:
    """Set values within rounding error of a column's constant to it, copying if needed."""
    result = points
    for j, value, _ in constants:
        with np.errstate(over="ignore"):
            distances = np.abs(points[:, j] - value)
        # As above, the next whole number is another value.
        noise = _NOISE * abs(value) if abs(value) > _LAST_EXACT else min(_NOISE * abs(value), 0.99)
        if (noisy := (distances > 0) & (distances <= noise)).any():
            result = points.copy() if result is points else result
            result[noisy, j] = value
    return result
