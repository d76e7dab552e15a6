"""Local polynomials on pooled data: from a bandwidth or span to windows, and to solutions."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._engine.kernels import UNIFORM, Kernel
from pysmooth._engine.locations import Locations, Pooled, column_bounds
from pysmooth._engine.reach import squared_reach
from pysmooth._engine.space import Space
from pysmooth._engine.sums import Solution, Sums, Windows
from pysmooth._local.local_bandwidths import LocalBandwidths, group_by_radius


class Model(NamedTuple):
    """Everything about a local polynomial but the size of its windows."""

    kernel: Kernel
    degree: int
    min_neighbors: int

    def squared_cover(self, locations: Locations) -> float:
        """Within how many bandwidths `min_neighbors` rows must lie, squared."""
        return (1 + math.sqrt(locations.varying_columns)) ** 2 if self.kernel.gaussian else 0.81


def rows_in_span(span: float, rows: int) -> int:
    return min(max(math.floor(span * rows + 1e-7), 2), rows)


def span_space(x: Floats) -> Space:
    """Unscaled columns, in a unit near their typical spread so that moments stay in range."""
    some = x[:: len(x) // 256 + 1] / 4  # So that no difference, or mean of two, overflows.
    spread = np.median(np.abs(some - np.median(some, axis=0)), axis=0).max()
    low, high = column_bounds(x)
    return Space(x, np.full(x.shape[1], spread or (high / 2 - low / 2).max() or 1.0))


def widen(windows: Windows, reach: Floats, cover: float) -> Windows:
    """Stretch the windows whose squared `reach` exceeds `cover` times their squared radius."""
    radii = windows.squared_radius if windows.squared_radii is None else windows.squared_radii
    sparse = reach > radii * cover
    if not sparse.any():
        return windows
    return windows._replace(squared_radii=np.where(sparse, reach / cover, radii))


def solve_windows(
    sums: Sums,
    space: Space,
    model: Model,
    windows: Windows,
    run: _core.Run,
    plain: Sums | None = None,
    **options: Any,
) -> Solution:
    """As `Sums.solve`; where ties leave a span no row with weight, the nearest share it equally.

    `plain` holds the weights before any robustness pass, which tell ties from rejected rows.
    """
    solution = sums.solve(model.kernel, windows, run, degree=model.degree, **options)
    if windows.squared_radii is None or not math.isnan(windows.squared_radius):
        return solution
    empty = np.flatnonzero(solution.degrees < 0)
    if len(empty) and plain is not None:
        empty = empty[plain.moments(model.kernel, windows.some(empty, space), run)[:, 0, 0] == 0]
    if len(empty):
        solution.put(
            empty,
            sums.solve(UNIFORM, windows.some(empty, space), run, degree=model.degree, **options),
        )
    return solution


class Smoother:
    """Solves at any queries. Results for `at=None` have one entry per location."""

    def __init__(
        self,
        pooled: Pooled,
        model: Model,
        bandwidth: Floats | LocalBandwidths | None,
        span: float | None,
    ) -> None:
        self._local = None
        if isinstance(bandwidth, LocalBandwidths):
            self._local, bandwidth = bandwidth, bandwidth.typical
        self.locations, self.model, self._span = pooled.locations, model, span
        x = self.locations.x
        self.space = (
            span_space(x)
            if bandwidth is None
            else Space(x, bandwidth, closed=model.kernel == UNIFORM)
        )
        self.sums = Sums(self.space, pooled.weights, pooled.y)
        self._plain_sums: Sums | None = None
        # A list, so that reweighted copies share it.
        self._own_windows: list[Windows] = []

    def reweighted(self, pooled: Pooled) -> "Smoother":
        """The same windows on other weights or responses."""
        other = copy.copy(self)
        other.sums = Sums(self.space, pooled.weights, pooled.y)
        other._plain_sums = self._plain_sums or self.sums
        return other

    def windows(self, at: Floats | None, run: _core.Run) -> Windows:
        if at is None and self._own_windows:
            return self._own_windows[0]
        space, counts = self.space, self.locations.counts
        placed = None if at is None else space.place(at)
        windows = Windows(placed, space.squared_radius)
        if self._span is not None:
            k = rows_in_span(self._span, self.locations.rows)
            windows = Windows(placed, math.nan, squared_reach(space, counts, placed, k, run))
        if self._local is not None:
            lengths = self._local.at(space.x if at is None else at)
            windows = windows._replace(squared_radii=space.squared(lengths))
        if self.model.min_neighbors:
            cover = self.model.squared_cover(self.locations)
            least = space.squared_radius * cover if windows.squared_radii is None else 0.0
            k = min(self.model.min_neighbors, self.locations.rows)
            reach = squared_reach(space, counts, placed, k, run, at_least=least)
            windows = widen(windows, reach, cover)
        if at is None:
            self._own_windows.append(windows)
        return windows

    def groups(self, windows: Windows) -> list[tuple[Integers, Windows]]:
        """Parts of the queries that are faster apart, if there are any."""
        return [] if self._local is None else group_by_radius(windows, self.space)

    def solve(
        self, windows: Windows, run: _core.Run, *, order: int = 0, leverages: bool = False
    ) -> Solution:
        if groups := self.groups(windows):
            parts = [self.solve(some, run, order=order, leverages=leverages) for _, some in groups]
            return Solution.joined(parts, np.concatenate([chosen for chosen, _ in groups]))
        return solve_windows(
            self.sums,
            self.space,
            self.model,
            windows,
            run,
            self._plain_sums,
            order=order,
            leverages=leverages,
        )
