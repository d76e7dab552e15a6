"""Neighbour counts, searches and covers: the public interface."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_flag, check_integer
from pysmooth._base.cached import cached
from pysmooth._base.frozen import Frozen
from pysmooth._base.memory import require_memory
from pysmooth._base.public import own_error_state, public
from pysmooth._base.runtime import check_workers, make_run
from pysmooth._base.types import Data, Floats, Integers, NeighborMetric
from pysmooth._core import Finder, SparseFinder
from pysmooth._data.containers import is_sparse
from pysmooth._data.description import for_neighbors
from pysmooth._data.geometry import Norm, refuse
from pysmooth._data.lengths import read_radius
from pysmooth._data.pairing import RowLabels, check_paired, rows_of
from pysmooth._data.queries import Queries, read_at
from pysmooth._data.reader import read_points
from pysmooth._data.rows import Rows
from pysmooth._data.state import load_rows, save_rows
from pysmooth._data.tables import Table, require_complete
from pysmooth._neighbors.cross_over import CrossOver
from pysmooth._neighbors.wide_search import projected_nearest

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A distance and a row number.
_ENTRY_BYTES = 16


def check_k(k: Any, rows: int) -> int:
    count = check_integer(k, "k", low=1)
    if count > rows:
        raise ValueError(f"k must not exceed the number of rows, which is {rows}; got {count}")
    return count


def _read_rows(x: Data, period: Data, metric: Any, *, copy: bool) -> Table:
    return read_points(x, for_neighbors(period, metric, with_singles=True), copy=copy)


def _check_exclusion(exclude_self: Any, at: Data) -> bool:
    if check_flag(exclude_self, "exclude_self") and at is not None:
        raise ValueError("exclude_self cannot be combined with at, as a query is no row of x")
    return bool(exclude_self)


@public
class NeighborIndex(Frozen, kind="neighbor index"):
    """The rows of `x`, indexed once for any number of exact searches.

    The squared Euclidean distance is Σⱼ(xⱼ − aⱼ)², added in column order, and a ball includes its
    edge. Along dates and durations a radius is a duration, and distances are in seconds. The first
    search builds the index, in O(n log n) time and O(n) memory. It owns its data, pickles, and may
    be queried from several threads.

    Parameters
    ----------
    x : (n,) or (n, d), without missing values. SciPy sparse rows stay sparse, and an array of
        float32 stays so, though distances are computed in float64.
    period : cycles, as in `local_polynomial`. A row counts once, at its nearest copy.
    metric : "euclidean"; "manhattan", Σⱼ|xⱼ − aⱼ|; "chebyshev", maxⱼ|xⱼ − aⱼ|; "cosine", 1 − cos of
        the angle, to 12 digits, for rows that are not all zeros; or "earth" and "sphere", along a
        great circle, as in `local_polynomial`. Sparse rows take "euclidean" and "cosine".
    workers : the number of threads, which never changes a result.

    Examples
    --------
    >>> index = ps.NeighborIndex([[0, 0], [3, 4], [6, 8]])
    >>> index.nearest([3, 0], k=2)
    (array([3., 4.]), array([0, 1]))
    """

    # The row labels of x. An array of radii with labels must be in the same order.
    _rows: RowLabels | None = None

    @own_error_state
    def __init__(
        self,
        x: Data,
        *,
        period: Data = None,
        metric: NeighborMetric = "euclidean",
        workers: int | None = None,
    ) -> None:
        self._hold(_read_rows(x, period, metric, copy=True), workers, reused=True)
        self._rows = rows_of(x)

    def _hold(self, table: Table, workers: int | None, *, reused: bool) -> None:
        self._table, self._workers = table, check_workers(workers)
        self._x = require_complete(table, "x")
        self._cross_over = CrossOver(self._x, table.layout.geometry, reused=reused)

    @classmethod
    def _of(cls, table: Table, workers: int | None, *, reused: bool = False) -> Self:
        """Make an index that shares the table instead of copying it."""
        index = cls.__new__(cls)
        index._hold(table, workers, reused=reused)
        return index

    @cached
    def _finder(self) -> Finder | SparseFinder:
        layout, run = self._table.layout, make_run(self._workers)
        if layout.sparse_width:
            return SparseFinder(self._x, layout.norm, run)
        return Finder(self._x.astype(float, copy=False), layout.geometry, run)

    def _read_at(self, at: Data) -> Queries:
        if is_sparse(at) and not self._table.layout.sparse_width:
            require_memory(8 * math.prod(at.shape), "dense queries", "make x sparse too")
            at = at.toarray()
        return read_at(at, self._table.layout)

    def _read_balls(self, at: Data, radius: Data) -> tuple[Queries, Floats | None, Floats]:
        """The queries, and the centres and radii of those that are complete."""
        layout = self._table.layout
        queries = Queries(self._table, False) if at is None else self._read_at(at)
        values, _, missing = queries.table
        if queries.shape is not None and np.shape(radius) == queries.shape:
            radius, at = np.ravel(radius), values
        radii = read_radius(radius, layout, len(values))
        if radii.ndim:
            check_paired(**{"x": self._rows} if at is None else {"at": at}, radius=radius)
        if missing is not None:
            values, radii = values[~missing], radii[~missing] if radii.ndim else radii
        return queries, None if at is None else values, radii

    def count(self, at: Data = None, *, radius: Data, exclude_self: bool = False) -> Integers:
        """#{i : ‖xᵢ − a‖ ≤ radius} for each query a, as `count_neighbors` gives it.

        Examples
        --------
        >>> ps.NeighborIndex([0, 1, 2, 5]).count([1, 4], radius=1)
        array([3, 1])
        """
        others = _check_exclusion(exclude_self, at)
        queries, centres, radii = self._read_balls(at, radius)
        counts = self._finder.count(centres, radii, make_run(self._workers))
        if others:
            counts -= 1
        result: Integers = queries.answer(lambda _: counts, -1)
        return result

    def within(
        self, at: Data = None, *, radius: Data, exclude_self: bool = False
    ) -> "csr_array[np.float64]":
        """The distances ‖xᵢ − a‖ ≤ radius, as a SciPy CSR array of shape (m, n).

        The arguments are as in `count`. Each query's entries are stored by distance, then by
        row, zero distances included; one bare point gives one row, and a missing query an empty
        one. The indices are int32 where they fit. The cost follows the size of the result, and one
        too big for memory raises `MemoryError`.

        Examples
        --------
        >>> found = ps.NeighborIndex([0, 1, 2, 5]).within([2], radius=2)
        >>> found.indices.tolist(), found.data.tolist()
        ([2, 1, 0], [0.0, 1.0, 2.0])
        """
        from scipy.sparse import csr_array

        others = _check_exclusion(exclude_self, at)
        queries, centres, radii = self._read_balls(at, radius)
        run = make_run(self._workers)
        counts = self._finder.count(centres, radii, run)
        total = int(counts.sum())
        advice = "use a smaller radius, fewer queries at a time, or count"
        # The rows are briefly held as int32 too.
        require_memory((_ENTRY_BYTES + 4) * total, f"{total:,} neighbours", advice)
        distances, rows = self._finder.within(centres, radii, counts, run)
        if others:
            kept = rows != np.arange(len(counts)).repeat(counts)
            distances, rows, counts = distances[kept], rows[kept], counts - 1
        distances = self._shown(distances)
        sizes = queries._replace(single=False, shape=None).answer(lambda _: counts, 0)
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        # SciPy's graph routines and scikit-learn refuse wider indices.
        if max(total, len(sizes), len(self._x)) <= np.iinfo(np.int32).max:
            rows, offsets = rows.astype(np.int32), offsets.astype(np.int32)
        return csr_array((distances, rows, offsets), shape=(len(sizes), len(self._x)))

    def nearest(
        self, at: Data = None, *, k: int, exclude_self: bool = False
    ) -> tuple[Floats, Integers]:
        """Each query's k nearest rows, as `nearest_neighbors` gives them.

        Examples
        --------
        >>> ps.NeighborIndex([0, 1, 2, 5]).nearest([4], k=2)
        (array([[1., 2.]]), array([[3, 2]]))
        """
        return self._nearest(at, k, exclude_self, None, None)

    def _search(
        self, at: Floats | None, k: int, projection: Any, candidates: Any, run: _core.Run
    ) -> tuple[Floats, Integers]:
        x, layout = self._x, self._table.layout
        total = k * len(x if at is None else at)
        advice = "use a smaller k, or fewer queries at a time"
        require_memory(_ENTRY_BYTES * total, f"{total:,} neighbours", advice)
        if projection is not None:
            if layout.sparse_width:
                raise ValueError("projection cannot be combined with sparse rows; leave it out")
            if layout.norm != Norm.COSINE:
                refuse(layout.geometry, "projection", "leave out the projection")
            queries = x if at is None else at
            return projected_nearest(x, queries, k, projection, candidates, run, layout.norm)
        if candidates is not None:
            raise ValueError("candidates needs a projection; without one the search is exact")
        if not layout.sparse_width and self._cross_over.favours_blocks(total // k, run):
            return self._cross_over.by_blocks(x if at is None else at, k, run)
        return self._finder.nearest(at, k, run)

    def _nearest(
        self, at: Data, k: Any, exclude_self: Any, projection: Any, candidates: Any
    ) -> tuple[Floats, Integers]:
        k, others = check_k(k, len(self._x)), _check_exclusion(exclude_self, at)
        if others and k == len(self._x):
            raise ValueError(f"with exclude_self, k must be below the number of rows, which is {k}")
        if others and candidates is not None:
            # The row itself will be among the candidates, so one more is needed.
            candidates = check_integer(candidates, "candidates", low=k) + 1
        options = k + others, projection, candidates, make_run(self._workers)
        if at is None:
            distances, rows = self._search(None, *options)
            if others:
                distances, rows = _core.drop_own_rows(distances, rows)
            return self._shown(distances), rows
        queries = self._read_at(at)
        values, _, missing = queries.table
        distances, rows = self._search(values if missing is None else values[~missing], *options)
        distances = self._shown(distances)
        return queries.answer(lambda _: distances), queries.answer(lambda _: rows, len(self._x))

    def _shown(self, distances: Floats) -> Floats:
        unit = self._table.layout.unit
        return distances if unit == 1 else distances / unit

    def __repr__(self) -> str:
        return f"NeighborIndex(n={self._x.shape[0]}, d={self._x.shape[1]})"

    def _state(self) -> dict[str, Any]:
        return save_rows(Rows(self._table)) | {"workers": self._workers}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        return cls._of(load_rows(state, with_singles=True).table, state["workers"], reused=True)


@public
def count_neighbors(
    x: Data,
    at: Data = None,
    *,
    radius: Data,
    exclude_self: bool = False,
    period: Data = None,
    metric: NeighborMetric = "euclidean",
    workers: int | None = None,
) -> Integers:
    """The number of rows within `radius` of each query a: by default, Σⱼ(xᵢⱼ − aⱼ)² ≤ radius².

    Cells wholly inside a ball are counted at once, so a query costs O(1) in one column and
    follows the ball's surface, not its volume, in a few.

    Parameters
    ----------
    x : (n,) or (n, d), dense or SciPy sparse.
    at : (m, d), one point, or None for the rows of `x`, each of which then counts itself.
    radius : from 0 to infinity, or one for each query; a duration along dates.
    exclude_self : with `at=None`, whether each row leaves itself out. Its duplicates stay.
    period, metric : as in `NeighborIndex`.
    workers : the number of threads, which never changes the result.

    Returns
    -------
    (m,) of int64. A missing query gives −1.

    Examples
    --------
    >>> ps.count_neighbors([[0, 0], [3, 4], [6, 8]], radius=5)
    array([2, 3, 2])
    """
    if at is None and not isinstance(radius, float | int):
        check_paired(x=x, radius=radius)
    table = _read_rows(x, period, metric, copy=False)
    return NeighborIndex._of(table, workers).count(at, radius=radius, exclude_self=exclude_self)


@public
def nearest_neighbors(
    x: Data,
    at: Data = None,
    *,
    k: int,
    exclude_self: bool = False,
    projection: Any = None,
    candidates: int | None = None,
    period: Data = None,
    metric: NeighborMetric = "euclidean",
    workers: int | None = None,
) -> tuple[Floats, Integers]:
    """The k rows nearest to each query, ties going to the lower row.

    A query costs about O(k + log n) in a few columns, and tends to O(n·d) in many. Among sparse
    rows its cost follows the entries of x in the query's own columns.

    Parameters
    ----------
    x : (n,) or (n, d), dense or SciPy sparse. Distances along dates and durations are in seconds.
    at : (m, d), one point, or None for the rows of `x`, each of which is its own neighbour.
    k : from 1 to n.
    exclude_self : with `at=None`, whether each row leaves itself out. Its duplicates stay.
    projection : from `random_projection`. It makes the search approximate: `candidates` rows are
        found in the projected space, and ranked by their true distance. It takes dense rows, and
        the Euclidean or cosine metric.
    candidates : at least k; 100 + 10·k by default.
    period, metric : as in `NeighborIndex`.
    workers : the number of threads, which never changes an exact result.

    Returns
    -------
    Distances and row indices, each (m, k), nearest first. A missing query gives NaN and the index
    n, which names no row.

    Examples
    --------
    >>> distances, rows = ps.nearest_neighbors([0, 2, 4, 9], [3, 8], k=2)
    >>> rows
    array([[1, 2],
           [3, 2]])
    """
    index = NeighborIndex._of(_read_rows(x, period, metric, copy=False), workers)
    return index._nearest(at, k, exclude_self, projection, candidates)


@public
def cover(
    x: Data,
    *,
    radius: Data,
    period: Data = None,
    metric: NeighborMetric = "euclidean",
    workers: int | None = None,
) -> Integers:
    """A maximal packing: rows more than `radius` apart, with every row within `radius` of one.

    Rows are taken in order, each unless an earlier choice lies within `radius`, so sorting `x`
    sets who has priority. Inside a ball of radius B at most (2B/radius + 1)ᵈ are chosen. The cost
    is one ball search for each chosen row.

    Parameters
    ----------
    x : (n,) or (n, d), dense or SciPy sparse.
    radius : from 0, which picks the first row at each location, to infinity; a duration for dates.
    period, metric : as in `NeighborIndex`.
    workers : the number of threads that build the index.

    Returns
    -------
    The ascending indices of the chosen rows.

    Examples
    --------
    >>> ps.cover([0, 1, 2, 3, 7], radius=1)
    array([0, 2, 4])
    """
    table, run = _read_rows(x, period, metric, copy=False), make_run(workers)
    length = float(read_radius(radius, table.layout))
    return NeighborIndex._of(table, workers)._finder.cover(length, run)
