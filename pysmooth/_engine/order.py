"""Orders and fixed subsets of rows."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._core import Space

_GOLDEN = (math.sqrt(5) - 1) / 2


def spread_evenly(count: int, share: float) -> Flags:
    """A fixed choice of about this share of `count` ranks, which no period in them can bias."""
    return np.asarray(np.arange(count) * _GOLDEN % 1 < share)


def sorting_order(x: Floats, run: _core.Run) -> Integers:
    return np.lexsort(x.T[::-1]) if x.shape[1] > 1 else Space.for_distances(x).order(run)
