"""Orders and fixed subsets of rows."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers, Reals

_GOLDEN = (math.sqrt(5) - 1) / 2


def golden_sequence(indices: Integers | Reals) -> Floats:
    """The fractional parts of these multiples of the golden ratio. Any run of them is spread evenly
    over [0, 1), and they do not alias with any periodic pattern in the indices."""
    return np.asarray(indices * _GOLDEN % 1)


def spread_evenly(count: int, share: float) -> Flags:
    """Select about this share of `count` items, evenly and always in the same way."""
    return golden_sequence(np.arange(count)) < share


def column_order(values: Floats, run: _core.Run) -> Integers:
    """A stable argsort of finite values, which unlike NumPy's can be interrupted."""
    return _core.sorting_order(np.ascontiguousarray(values)[:, None], run)


def distinct_values(values: Floats, run: _core.Run) -> Floats:
    """As `numpy.unique`, but it can be interrupted."""
    ordered = values[column_order(values, run)]
    return ordered.compress(np.append(True, ordered[1:] != ordered[:-1]))


def plotting_positions(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The values in ascending order, and the chance that a new one falls below each. Without
    weights those are Weibull's positions, k/(n + 1)."""
    order, count = np.argsort(values), len(values)
    parts = np.ones(count) if weights is None else weights[order] / weights.mean()
    return values[order], (parts.cumsum() - parts / 2 + 0.5) / (count + 1)
