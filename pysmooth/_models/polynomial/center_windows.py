"""The windows of the fit of a higher degree that centres an interval."""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._windows.sums import Windows

# A window's radius is at least this share of the one that holds a further bunch of rows. More would
# bias the centre at peaks, and less would leave spikes in the band.
_SHARE_OF_FURTHER = 2 / 3
# A Gaussian window's radius is at least this share of the one that holds a second location. That
# determines a slope, and is too little to bias the centre.
_SHARE_OF_SECOND = 1 / 2


class CenterWindows:
    """A window that is wide enough for a fit may be too narrow for a higher degree, so
    `min_neighbors` grows with the degree.

    Rows may come in bunches, as visits do. A fit of degree p then needs p + 1 bunches, and its
    `min_neighbors` may be anything from just over p of them to all p + 1. The centre's windows suit
    the second case, and are widened part of the way towards those that suit the first.

    A bridged fit may have windows that hold one location of tied rows. The centre's windows give
    some weight to a second, without which it would have no slope.
    """

    def __init__(
        self, smoother: _core.Smoother, degree: int, weights: Floats | None, run: _core.Run
    ) -> None:
        own, space, locations = smoother.window, smoother.space, smoother.locations
        self._sizer: _core.WindowSizer = smoother
        # Each radius is at least a share of the one that each of these sizers gives.
        self._floors: list[tuple[float, _core.WindowSizer]] = []
        if not own.min_neighbors:
            return
        self._sizer = _core.WindowSizer(locations, space, own.for_degree(degree), weights)
        if not own.degree or space.x.shape[1] > 1:
            return

        def holding(count: int, among: _core.Locations) -> _core.WindowSizer:
            plain = own._replace(min_neighbors=count, limit_leverage=False)
            return _core.WindowSizer(among, space, plain, None)

        further = own.min_neighbors * (own.degree + 1) // own.degree
        self._floors.append((_SHARE_OF_FURTHER, holding(further, locations)))
        if own.bridged and locations.index is not None:
            share = _SHARE_OF_SECOND if own.kernel.gaussian else 1
            self._floors.append((share, holding(2, _core.Locations(locations.x, run, merge=False))))

    def at(self, at: Floats | None, run: _core.Run) -> Windows:
        windows = Windows(*self._sizer.windows(at, run))
        for share, sizer in self._floors:
            floor = Windows(*sizer.windows(at, run))
            own = windows.squared_radius if windows.squared_radii is None else windows.squared_radii
            if floor.squared_radii is not None and (share**2 * floor.squared_radii > own).any():
                radii = np.maximum(own, share**2 * floor.squared_radii)
                windows = floor._replace(squared_radii=radii)
        return windows
