"""Centres and units that keep sums of squares within the range of floats."""

import math

import numpy as np

from pysmooth._base.types import Floats


def power_of_two_above(size: float) -> float:
    return math.ldexp(1.0, min(max(math.frexp(size)[1], -1020), 1023))


def standardise(values: Floats) -> tuple[float, float]:
    """A centre, which is one of the values, and a unit in which none lies far from it."""
    centre = float(np.partition(values, len(values) // 2)[len(values) // 2])
    return centre, power_of_two_above(
        max(values.max() / 2 - centre / 2, centre / 2 - values.min() / 2)
    )
