"""Rows that lie at the same place."""

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._core import Locations, sorting_order


def is_ascending(x: Floats) -> bool:
    """Whether the first column is strictly increasing."""
    return bool(x[0, 0] <= x[-1, 0] and (x[1:, 0] > x[:-1, 0]).all())


def distinct_locations(locations: Locations, run: _core.Run) -> Locations:
    """Merge all tied rows. A plain `Locations` merges them only if ties are common."""
    if locations.index is not None or is_ascending(locations.x):
        return locations
    exact = Locations(locations.x, run, exact=True)
    return locations if exact.index is None else exact


def in_order(
    locations: Locations, y: Floats, weights: Floats | None, run: _core.Run
) -> tuple[Floats, Floats, Floats | None]:
    """The rows, pooled by these distinct locations and in ascending order: x, y and weights."""
    x, (totals, means) = locations.x, locations.pool(weights, y)
    if is_ascending(x):
        return x, means, totals
    order = sorting_order(x, run)
    return x[order], means[order], None if totals is None else totals[order]
