"""Points in the metric of a bandwidth."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Floats
from pysmooth._engine.locations import column_bounds


def _power_of_two_inverse(length: float) -> float:
    return math.ldexp(1.0, min(max(-math.frexp(length)[1], -1020), 1020))


class Space:
    """The core's points, whose squared distances are Σ((xⱼ − aⱼ)·scaleⱼ)².

    The bandwidth is at `squared_radius`. One that is the same for all columns has a power of two
    as its scale, so that a ball's edge falls exactly as in the user's coordinates.
    """

    def __init__(self, x: Floats, bandwidth: Floats, *, closed: bool = False) -> None:
        """With `closed`, a point exactly one bandwidth away on an axis is inside the unit ball;
        otherwise it is not strictly inside."""
        self.whitening: Floats | None = None
        if bandwidth.ndim == 2:
            # The triangular factor gives the same distances, and keeps the order of the columns
            # that the rank rule depends on.
            triangle = np.linalg.qr(bandwidth.T)[1].T
            self.whitening = np.tril(np.linalg.inv(triangle))
            self.origin = np.median(x[:: len(x) // 1024 + 1], axis=0)
            x, bandwidth = self.place(x), np.ones(len(bandwidth))
            if np.median(np.abs(x[:: len(x) // 1024 + 1]), axis=0).max() > 1e6:
                warn(
                    "x spans over a million bandwidths, so a matrix bandwidth loses digits; "
                    "rotate the data and give one bandwidth per column"
                )
        lengths = bandwidth.tolist()
        if min(lengths) == max(lengths):
            factor = _power_of_two_inverse(lengths[0])
            self.scale = np.full(len(lengths), factor)
            self.squared_radius = (lengths[0] * factor) * (lengths[0] * factor)
        else:
            self.scale = 1 / np.maximum(bandwidth, 1e-308)
            wrong = self.scale * bandwidth > 1 if closed else self.scale * bandwidth < 1
            self.scale[wrong] = np.nextafter(self.scale[wrong], 0 if closed else np.inf)
            self.squared_radius = 1.0
        self.x = x
        self.points = _core.Points(x, self.scale)

    @classmethod
    def euclidean(cls, x: Floats) -> "Space":
        """For plain distances, which are unscaled unless their squares would leave the floats."""
        low, high = column_bounds(x).tolist()
        extent = max(b / 2 - a / 2 for a, b in zip(low, high, strict=True))
        unit = extent / 1e120 if extent > 1e120 else extent if 0 < extent < 1e-60 else 0.5
        if extent > 1e120:
            gaps = np.diff(np.sort(x / 2, axis=0), axis=0)
            if (finest := gaps[gaps > 0].min()) < unit * 1e-150:
                raise ValueError(
                    f"x spans {2 * extent:.0e} in steps as fine as {2 * finest:.0e}, so its "
                    "squared distances would overflow or vanish; remove the extreme values"
                )
        return cls(x, np.full(x.shape[1], unit))

    def place(self, at: Floats) -> Floats:
        """Queries in the coordinates of the points."""
        if self.whitening is None:
            return at
        with np.errstate(over="ignore", invalid="ignore"):
            placed: Floats = np.einsum("ij,kj->ik", at - self.origin, self.whitening, order="C")
        return np.nan_to_num(placed, nan=np.inf, posinf=np.inf, neginf=-np.inf, copy=False)

    def squared(self, radius: Data) -> Data:
        """The squared radius of a length, where all columns share one scale."""
        with np.errstate(over="ignore"):
            return np.square(radius * self.scale[0])
