"""Whether nearest neighbours are cheaper by the tree or by blocks of all pairs.

Both give the same bits. A tree's cost follows the dimension that the data really fill, which for
correlated columns is far below their number. Bench row C2d checks the constants, which are in
nanoseconds.
"""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._data.geometry import Geometry, Norm
from pysmooth._neighbors.wide_search import blocked_nearest, unit_scales

# Up to this many columns, the tree is always used.
FEW_COLUMNS = 7
_PROBES, _PROBED_NEIGHBORS = 32, 64
# For each norm: the cost of one pair and column in the search by blocks, and the number of times
# that the tree's cost doubles with each intrinsic dimension of the data.
_COSTS = {
    Norm.EUCLIDEAN: (0.014, 0.6),
    Norm.COSINE: (0.014, 0.72),
    Norm.MANHATTAN: (0.08, 0.68),
    Norm.CHEBYSHEV: (0.08, 0.5),
}


class CrossOver:
    def __init__(self, x: Floats, geometry: Geometry | None, *, reused: bool) -> None:
        """If the tree will be `reused`, the cost of building it is ignored."""
        self._x, self._reused = x, reused
        self._straight = geometry is None or not geometry.roles.any()
        self._norm = Norm.EUCLIDEAN if geometry is None else geometry.norm
        self._dimension: float | None = None
        self._units: Floats | None = None

    def by_blocks(self, at: Floats, k: int, run: _core.Run) -> tuple[Floats, Integers]:
        """Find the distances and rows of the k nearest by comparing all pairs in blocks."""
        if self._units is None:
            self._units = unit_scales(self._x, self._norm, run)
        return blocked_nearest(self._x, at, k, run, self._norm, self._units)

    def _local_dimension(self, run: _core.Run) -> float:
        """Hill's estimate of d, where the rows within r of a point number about rᵈ."""
        if self._dimension is None:
            x = self._x
            probes = np.ascontiguousarray(x[:: len(x) // _PROBES + 1])
            try:
                distances = self.by_blocks(probes, min(_PROBED_NEIGHBORS, len(x)), run)[0]
            except ValueError:  # Squares overflow, which the tree avoids by scaling.
                return 0.0
            if self._norm == Norm.COSINE:
                distances = np.sqrt(distances)
            ratios = distances[:, 1:] / np.maximum(distances[:, -1:], 1e-300)
            spread = -np.log(np.maximum(ratios, 0.01)).mean()
            self._dimension = 1 / max(float(spread), 1 / x.shape[1])
        return self._dimension

    def favours_blocks(self, queries: int, run: _core.Run) -> bool:
        rows, columns = self._x.shape
        if columns <= FEW_COLUMNS or not self._straight:
            return False
        per_column, per_dimension = _COSTS[self._norm]
        blocks = queries * rows * (0.12 + per_column * columns)
        building = 0 if self._reused else 25 * rows * columns
        # Queries as dense as the rows share much of their way through the tree.
        sharing = 1 + 3 * min(queries / rows, 1)
        # The tree wins if it spends less than this on each query and column. It spends at least
        # about 100 ns, and that time is multiplied by a fixed factor for each intrinsic dimension.
        budget = sharing * (blocks - building) / max(queries * columns, 1)
        return budget <= 100 or bool(
            np.log2(budget / 100) < per_dimension * self._local_dimension(run)
        )
