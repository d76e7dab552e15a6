"""Points in the metric of a bandwidth."""

import numpy as np

from pysmooth._base.runtime import warn
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Space, column_bounds
from pysmooth._data.geometry import Geometry
from pysmooth._windows.kernels import UNIFORM, Kernel

# The widest compact kernel, in periods, for which csrc/sums/images.hpp sums every copy.
_MOST_PERIODS = 50


def check_turns(bandwidth: Floats, kernel: Kernel, geometry: Geometry | None) -> None:
    """Refuse a bandwidth that spans too many periods of a cycle."""
    if geometry is None:
        return
    turns = bandwidth[geometry.cycles] / geometry.sizes[geometry.cycles]
    if (most := turns[turns < np.inf].max(initial=0)) > (
        1e12 if kernel.gaussian else _MOST_PERIODS
    ):
        raise ValueError(
            f"the bandwidth is {most:.3g} periods, which shows nothing of the cycle; narrow it"
        )


def triangle(rows: Floats) -> Floats:
    """The lower triangular matrix whose rows have the same lengths and angles as these."""
    return np.asarray(np.linalg.qr(rows.T)[1].T)


def whitening(bandwidth: Floats) -> Floats:
    """The matrix that maps offsets in x to the axes of a matrix bandwidth's space."""
    # The triangular factor gives the same distances, and keeps the order of the columns that the
    # rank rule depends on.
    return np.tril(np.linalg.inv(triangle(bandwidth)))


def make_space(x: Floats, bandwidth: Floats, kernel: Kernel, geometry: Geometry | None) -> Space:
    """`bandwidth` is one length per column, or a matrix. The kernel matters because only the
    uniform one has weight on its edge."""
    if geometry is not None:
        geometry = geometry.with_lambdas(bandwidth)
        check_turns(bandwidth, kernel, geometry)
    if bandwidth.ndim == 1:
        return Space.of_lengths(x, bandwidth, kernel == UNIFORM, geometry)
    space = Space.of_whitening(x, whitening(bandwidth))
    if np.median(np.abs(space.x[:: len(x) // 1024 + 1]), axis=0).max() > 1e6:
        warn(
            "x spans over a million bandwidths, so a matrix bandwidth loses digits; "
            "rotate the data and give one bandwidth per column"
        )
    return space


def unscaled_space(x: Floats, geometry: Geometry | None = None) -> Space:
    """A space in which squared radii are in the units of x."""
    # The core rescales a shared bandwidth by a power of two into [0.5, 1), so 0.5 changes nothing.
    return Space.of_lengths(x, np.full(x.shape[1], 0.5), False, geometry)


def varying_columns(x: Floats) -> Integers:
    low, high = column_bounds(x)
    return np.flatnonzero(low < high)


def count_axes(x: Floats, geometry: Geometry | None) -> int:
    """The number of varying columns in which a local polynomial has terms. The sphere counts as
    two."""
    varying = varying_columns(x)
    if geometry is None:
        return len(varying)
    on_sphere = np.isin(varying, geometry.sphere)
    return int(np.isin(varying[~on_sphere], geometry.measured).sum() + 2 * on_sphere.any())
