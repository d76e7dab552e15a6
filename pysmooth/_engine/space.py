"""Points in the metric of a bandwidth."""

import numpy as np

from pysmooth._base.runtime import warn
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Space, column_bounds
from pysmooth._engine.kernels import GAUSSIAN, UNIFORM, Kernel


def make_space(x: Floats, bandwidth: Floats, kernel: Kernel = GAUSSIAN) -> Space:
    """For one length per column, or a matrix. Only the uniform kernel has weight on its edge."""
    if bandwidth.ndim == 1:
        return Space.of_lengths(x, bandwidth, kernel == UNIFORM)
    # The triangular factor gives the same distances, and keeps the order of the columns that the
    # rank rule depends on.
    triangle = np.linalg.qr(bandwidth.T)[1].T
    space = Space.of_whitening(x, np.tril(np.linalg.inv(triangle)))
    if np.median(np.abs(space.x[:: len(x) // 1024 + 1]), axis=0).max() > 1e6:
        warn(
            "x spans over a million bandwidths, so a matrix bandwidth loses digits; "
            "rotate the data and give one bandwidth per column"
        )
    return space


def unscaled_space(x: Floats) -> Space:
    """Its squared radii are those of x itself."""
    # A shared bandwidth is scaled by a power of two to lie from one half up to 1.
    return Space.of_lengths(x, np.full(x.shape[1], 0.5))


def varying_columns(x: Floats) -> Integers:
    low, high = column_bounds(x)
    return np.flatnonzero(low < high)
