"""The default regression over chunks: exact sums, and the pilot fit where a window is sparse.

An automatic bandwidth is safe only if sparse windows are widened. Sums over chunks cannot widen a
window, because no chunk knows how many rows the others hold.
"""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pysmooth._base.runtime import make_run
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._core import Sample, column_bounds
from pysmooth._data.reader import read_chunk
from pysmooth._data.tables import read_queries
from pysmooth._models.polynomial.moments import LocalMoments, local_moments
from pysmooth._windows import sums
from pysmooth._windows.kernels import KERNELS, UNIFORM
from pysmooth._windows.space import make_space
from pysmooth.dask._regression_choice import Choice, Windows

# About this many of a chunk's rows are counted first. They fill most windows, which avoids building
# a tree of all the rows.
_FIRST_COUNTED = 20_000


@dataclass(frozen=True)
class CountedMoments:
    """Moments, and the number of rows in each window. A count below `min_neighbors` is exact, and a
    larger one is a lower bound. The counts have one column, or one for each response if some
    responses are missing."""

    moments: LocalMoments
    near: Integers

    def __add__(self, other: "CountedMoments") -> "CountedMoments":
        return CountedMoments(self.moments + other.moments, self.near + other.near)


def _count_near(rows: Data, at: Data, windows: Windows, kernel: str, workers: Any) -> Integers:
    # Arrays that came over the network may be unaligned, which the core refuses. Copies are not.
    windows = copy.deepcopy(windows)
    near = np.zeros(len(at), dtype=np.int64)
    if windows.lengths is None or len(rows) == 0:
        return near
    x, queries = (read_queries(v, windows.layout)[0].values for v in (rows, at))
    kernel_shape, geometry = KERNELS[kernel], windows.layout.geometry
    # The reach within which `min_neighbors` counts rows.
    radius = 1 + math.sqrt(x.shape[1]) if kernel_shape.gaussian else 0.9
    reached, (low, high) = np.ones(len(at), dtype=bool), column_bounds(x)
    if geometry is None:
        margin = radius * windows.lengths
        reached = ((low - margin <= queries) & (queries <= high + margin)).all(axis=1)
    for step in sorted({len(x) // _FIRST_COUNTED + 1, 1}, reverse=True):
        if (unsure := reached & (near < windows.min_neighbors)).any():
            space = make_space(
                np.ascontiguousarray(x[::step]), windows.lengths, kernel_shape, geometry
            )
            balls = sums.Windows(
                UNIFORM, space.place(queries[unsure]), space.squared_radius * radius**2
            )
            near[unsure] = np.rint(
                Sample(space, None, None).moments(balls, make_run(workers))[:, 0, 0]
            )
    return near


def take_counted_moments(
    x: Data, y: Data, at: Data, *, windows: Windows, weights: Data = None, **options: Any
) -> CountedMoments:
    moments = local_moments(x, y, at, bandwidth=windows.bandwidth, weights=weights, **options)
    rows = read_chunk(x, y, weights, options["nan_policy"], at)
    counted = (x if part.kept is None else x[part.kept] for part in rows.without_gaps())
    near = [_count_near(own, at, windows, options["kernel"], options["workers"]) for own in counted]
    return CountedMoments(moments, np.column_stack(near))


def solve_or_widen(
    total: CountedMoments, *, at: Data, choice: Choice, fill_value: float | None
) -> Floats:
    windows = choice.windows
    if windows.lengths is None:
        return np.asarray(choice.pilot.predict(at))
    if windows.min_neighbors == 0:
        return total.moments.solve(fill_value=fill_value)
    # An empty window is also sparse, so its fill value is always replaced below.
    values = total.moments.solve(fill_value=0)
    sparse = total.near < windows.min_neighbors
    points = read_queries(at, windows.layout)[0].values
    # The pilot also answers all of a gap that it bridges, so that the curve has no step there.
    sparse |= getattr(choice.pilot, "_first", choice.pilot)._in_gaps(points)[:, None]
    if (asked := sparse.any(axis=1)).any():
        widened = choice.pilot.predict(points[asked])
        exact = values[asked]
        values[asked] = np.where(sparse[asked], widened, exact.reshape(widened.shape)).reshape(
            exact.shape
        )
    return values
