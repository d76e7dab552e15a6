"""The windows of the fit of a higher degree that centres an interval."""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._windows.sums import Windows

# A window's radius is at least this share of the one that holds a further bunch of rows. More would
# bias the centre at peaks, and less would leave spikes in the band.
_SHARE_OF_FURTHER = 2 / 3


class CenterWindows:
    """A window that is wide enough for a fit may be too narrow for a higher degree, so
    `min_neighbors` grows with the degree.

    Rows may come in bunches, as visits do. A fit of degree p then needs p + 1 bunches, and its
    `min_neighbors` may be anything from just over p of them to all p + 1. The centre's windows suit
    the second case, and are widened part of the way towards those that suit the first.
    """

    def __init__(self, smoother: _core.Smoother, degree: int, weights: Floats | None) -> None:
        own, space = smoother.window, smoother.space
        self._sizer: _core.WindowSizer = smoother
        self._further = None
        if not own.min_neighbors:
            return
        fewest = own.min_neighbors * (degree + 1) // (own.degree + 1)
        window = own._replace(degree=degree, min_neighbors=fewest)
        self._sizer = _core.WindowSizer(smoother.locations, space, window, weights)
        if own.degree and space.x.shape[1] == 1:
            further = own.min_neighbors * degree // own.degree
            window = window._replace(min_neighbors=further, limit_leverage=False)
            self._further = _core.WindowSizer(smoother.locations, space, window, weights)

    def at(self, at: Floats | None, run: _core.Run) -> Windows:
        windows = Windows(*self._sizer.windows(at, run))
        further = None if self._further is None else Windows(*self._further.windows(at, run))
        if further is None or further.squared_radii is None:
            return windows
        own = windows.squared_radius if windows.squared_radii is None else windows.squared_radii
        least = _SHARE_OF_FURTHER**2 * further.squared_radii
        if not (least > own).any():
            return windows
        return further._replace(squared_radii=np.maximum(own, least))
