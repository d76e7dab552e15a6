"""Local polynomial regression on data that comes in chunks."""

from typing import Any, NamedTuple, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_flag, check_integer, describe
from pysmooth._base.frozen import Frozen
from pysmooth._base.progress import check_settings
from pysmooth._base.public import public
from pysmooth._base.runtime import check_workers, make_run
from pysmooth._base.types import Data, Floats, KernelName, Metric, NanPolicy, Values
from pysmooth._data.columns import Dates
from pysmooth._data.description import for_distances
from pysmooth._data.geometry import Geometry
from pysmooth._data.layout import Layout, restore_layout
from pysmooth._data.lengths import read_bandwidth
from pysmooth._data.queries import Queries, read_at
from pysmooth._data.reader import read_chunk
from pysmooth._data.tables import read_queries, read_table
from pysmooth._fit.regression import check_fill_value, warn_of_empty
from pysmooth._windows.kernels import KERNELS, check_kernel
from pysmooth._windows.space import check_turns, make_space
from pysmooth._windows.summary import Summary
from pysmooth._windows.window import check_degree


class _Problem(NamedTuple):
    """What two summaries must share to be merged."""

    columns: tuple[str, ...] | None
    kinds: tuple[str, ...]
    origins: tuple[int, ...]
    at: Floats
    # True if `at` was a single point, and its leading axes if it had several; otherwise False.
    single: bool | tuple[int, ...]
    y_shape: tuple[int, ...]
    y_names: tuple[str, ...] | None
    bandwidth: Floats
    degree: int
    kernel: str
    # As in `Layout`.
    details: tuple[dict[str, Any], ...] | None

    @property
    def geometry(self) -> Geometry | None:
        described = self.columns, self.kinds, self.origins
        return restore_layout(len(self.kinds), False, *described, details=self.details).geometry

    def require_same(self, other: "_Problem") -> None:
        if self.details != other.details:
            raise ValueError("cannot add local moments that differ in period or metric")
        mine: Any
        theirs: Any
        for name, mine, theirs in zip(_DESCRIPTIONS, self, other, strict=True):
            array = isinstance(mine, np.ndarray)
            if not (np.array_equal(mine, theirs, equal_nan=True) if array else mine == theirs):
                shown = "" if name == "at" else f": {describe(mine)} and {describe(theirs)}"
                raise ValueError(f"cannot add local moments that differ in {name}{shown}")


# The pickle's keys for the fields of `_Problem` and `Summary`. They must never change.
_PROBLEM_KEYS = (
    "columns",
    "kinds",
    "origins",
    "at",
    "single",
    "y_shape",
    "y_names",
    "bandwidth",
    "degree",
    "kernel",
    "details",
)
_SUMMARY_KEYS = ("centres", "units", "moments", "log2_factors", "response_exponents")
_DESCRIPTIONS = (
    "the columns of x",
    "what x holds",
    *["at"] * 3,
    "the shape of a row of y",
    "the columns of y",
    "bandwidth",
    "degree",
    "kernel",
    "period or metric",
)


def require_given_bandwidth(bandwidth: Data) -> None:
    if isinstance(bandwidth, str):
        raise TypeError(
            f"bandwidth must be a length, since every chunk needs the same one; got {bandwidth!r}. "
            "Choose it on a sample of the rows, and pass that fit's bandwidth"
        )


def _with_origins_of(at: Data, layout: Layout) -> Layout:
    """Measure dates from an origin near the queries, which, unlike the rows, every chunk shares."""
    from_1970 = layout.with_origins([0] * layout.width)
    origins = [
        int(np.median(known) / layout.unit)
        if isinstance(column, Dates) and len(known := values[~np.isnan(values)])
        else 0
        for values, column in zip(
            read_at(at, from_1970).table.values.T, layout.columns, strict=True
        )
    ]
    return layout.with_origins(origins)


def _on_axes(points: Floats, geometry: Geometry | None) -> Floats:
    if geometry is None:
        return points
    return _core.Space.for_distances(np.zeros((1, points.shape[1])), geometry).place(points)


def _load(state: dict[str, Any], name: str, like: Any) -> Any:
    array = state[name].astype(like.dtype, order="C", casting="same_kind")
    if array.shape != like.shape or np.isnan(array).any():
        raise ValueError(f"{name} must have shape {like.shape} and no NaN")
    return array


def _load_summary(state: dict[str, Any], blank: Summary) -> Summary:
    summary = Summary._make(_load(state, *pair) for pair in zip(_SUMMARY_KEYS, blank, strict=True))
    exponents = summary.response_exponents
    if ((exponents != blank.response_exponents) & (np.abs(exponents) > 1074)).any():
        raise ValueError("response_exponents must be the exponents of floats")
    return summary


@public
class LocalMoments(Frozen, kind="local moments"):
    """What `local_moments` returns. `a + b`, or `sum` of several, summarises all of their rows."""

    def __init__(
        self,
        problem: _Problem,
        placed: Floats,
        summaries: list[Summary],
        rows: int,
        workers: int | None,
    ) -> None:
        """`placed` holds the queries without missing values, in the coordinates of the summaries.
        There is one summary for all responses, or one for each if they are missing in different
        rows."""
        self._problem, self._placed, self._summaries = problem, placed, summaries
        self._rows, self._workers = rows, workers

    def _as_many(self, count: int) -> list[Summary]:
        own = self._summaries
        return own if len(own) == count else own[0].by_response(self._problem.degree)

    def __add__(self, other: "LocalMoments") -> "LocalMoments":
        if not isinstance(other, LocalMoments):
            return NotImplemented
        self._problem.require_same(other._problem)
        count, degree = max(len(self._summaries), len(other._summaries)), self._problem.degree
        summaries = []
        for pair in zip(self._as_many(count), other._as_many(count), strict=True):
            summaries.append(Summary.blank(self._placed, degree, len(pair[0].response_exponents)))
            _core.merge_summaries(summaries[-1], degree, *pair)
        rows = self._rows + other._rows
        return LocalMoments(self._problem, self._placed, summaries, rows, self._workers)

    def __radd__(self, other: int) -> "LocalMoments":
        # `sum` starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def solve(self, *, fill_value: float | None = None) -> Floats:
        """What `local_polynomial(x, y, ...).predict(at)` gives on all the rows: (m,) or (m, r).

        Where no row has weight the result is `fill_value`: by default NaN, with a warning. The cost
        is O(m·t³) for t polynomial terms.

        Examples
        --------
        >>> moments = ps.local_moments([0, 1], [5, 7], [0.5, 9], bandwidth=2, kernel="uniform")
        >>> moments.solve(fill_value=0)
        array([6., 0.])
        """
        fill, problem = check_fill_value(fill_value), self._problem
        if self._rows == 0:
            raise ValueError("no row is left: every chunk is empty, missing or of weight zero")
        asked = problem.degree, self._placed, problem.geometry, make_run(self._workers)
        values = np.hstack([_core.solve_summary(summary, *asked) for summary in self._summaries])
        empty = np.isnan(values)
        if fill is None:
            warn_of_empty(int(empty.any(axis=1).sum()), len(values))
        else:
            values[empty] = fill
        shape = problem.single if isinstance(problem.single, tuple) else None
        queries = Queries(read_table(problem.at, "at", copy=False), problem.single is True, shape)
        result: Floats = queries.answer(lambda _: values.reshape(len(values), *problem.y_shape))
        return result

    def __repr__(self) -> str:
        problem = self._problem
        return (
            f"LocalMoments(n={self._rows}, m={len(problem.at)}, d={len(problem.kinds)}, "
            f"degree={problem.degree}, kernel={problem.kernel!r})"
        )

    def _state(self) -> dict[str, Any]:
        state = dict(zip(_PROBLEM_KEYS, self._problem, strict=True))
        state |= {"placed": self._placed, "rows": self._rows, "workers": self._workers}
        parts = [dict(zip(_SUMMARY_KEYS, summary, strict=True)) for summary in self._summaries]
        return state | (parts[0] if len(parts) == 1 else {"by_response": parts})

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        problem = _Problem._make(({"details": None} | state)[name] for name in _PROBLEM_KEYS)
        table = read_table(problem.at, "at", copy=False)
        restore_layout(table.layout.width, False, *problem[:3])
        single = (
            problem.single
            if isinstance(problem.single, tuple)
            else check_flag(problem.single, "single")
        )
        problem = problem._replace(at=table.values, single=single, y_shape=tuple(problem.y_shape))
        check_degree(problem.degree, table.layout.width)
        check_kernel(problem.kernel)
        (responses,) = problem.y_shape or (1,)
        complete = table.values if table.missing is None else table.values[~table.missing]
        complete = _on_axes(complete, problem.geometry)
        parts = state.get("by_response", [state])
        if len(parts) not in (1, check_integer(responses, "y_shape", low=1)):
            raise ValueError("the summaries do not match the responses")
        blank = Summary.blank(complete, problem.degree, responses // len(parts))
        summaries = [_load_summary(part, blank) for part in parts]
        placed, rows = _load(state, "placed", complete), check_integer(state["rows"], "rows", low=0)
        return cls(problem, placed, summaries, rows, check_workers(state["workers"]))


@public
def local_moments(
    x: Data,
    y: Data,
    at: Data,
    *,
    bandwidth: "Values",
    degree: int = 1,
    kernel: KernelName = "gaussian",
    period: Data = None,
    metric: Metric = "euclidean",
    weights: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
    progress: bool = False,
) -> LocalMoments:
    """Summarise one chunk of rows, so that the chunks add up to the exact local polynomial fit.

    For each query a, the summary holds Σ wᵢKᵢ·(xᵢ − c)^α and Σ wᵢKᵢ·yᵢ·(xᵢ − c)^α, with
    Kᵢ = K(‖B⁻¹(xᵢ − a)‖) and c near the window's weighted mean. Its size is O(m·t²) for t
    polynomial terms, whatever the number of rows. Making it costs a sort of the chunk and at most
    a few passes over each query's neighbours.

    Parameters
    ----------
    x, y : (n,) or (n, d), and (n,) or (n, r). A chunk may be empty.
    at : (m, d) or one point; the same for every chunk.
    bandwidth : a length, one per column, or a (d, d) matrix B; not a selector.
    degree, kernel, period, metric, nan_policy, workers, progress : as in `local_polynomial`.
    weights : (n,), on one scale across the chunks. Rows without weights count as 1.

    Returns
    -------
    An immutable summary that pickles. `a + b` merges two in any order, and `solve()` predicts.

    Examples
    --------
    >>> x = np.linspace(0, 3, 3000)
    >>> chunks = np.split(x, 3)
    >>> total = sum(ps.local_moments(c, c**2, [1, 2], bandwidth=0.2, degree=2) for c in chunks)
    >>> total.solve().round(9)
    array([1., 4.])
    """
    settings = check_settings(workers, progress)
    for name, value in (("y", y), ("at", at)):
        if value is None:
            raise TypeError(f"{name} must be an array; got None")
    require_given_bandwidth(bandwidth)
    rows = read_chunk(x, y, weights, nan_policy, at, for_distances(period, metric))
    assert rows.responses is not None
    layout, points, described = rows.layout, rows.x, rows.responses.layout
    degree, kernel = check_degree(degree, layout.width), check_kernel(kernel)
    lengths = read_bandwidth(bandwidth, layout)
    if layout.timed:
        layout = _with_origins_of(at, layout)
        points = read_queries(x, layout, "x")[0].values
        points = points if rows.kept is None else points[rows.kept]
    (values, _, missing), single, shape = read_at(at, layout)
    problem = _Problem(
        None if layout.flat else layout.names,
        layout.kinds,
        layout.origins,
        values.copy(),
        single if shape is None else shape,
        () if described.flat else (described.width,),
        None if described.flat else described.names,
        lengths,
        degree,
        kernel,
        layout.details,
    )
    placed = problem.at if missing is None else values[~missing]
    if lengths.ndim == 2 and len(placed):
        # Whitened about the queries, so that every chunk has the same coordinates.
        frame = make_space(placed, lengths, KERNELS[kernel], None)
        points, placed, lengths = frame.place(points), frame.place(placed), np.ones(layout.width)
    geometry = layout.geometry
    on_axes = _on_axes(placed, geometry)
    summaries = []
    for part in rows.without_gaps():
        summaries.append(summary := Summary.blank(on_axes, degree, part.y.shape[1]))
        if len(part.x) == 0 or len(placed) == 0:
            continue
        own = points
        if part is not rows and part.kept is not None:
            own = points[part.kept if rows.kept is None else part.kept[rows.kept]]
        arrays, kernel_shape = (own, part.y, part.weights), KERNELS[kernel]
        check_turns(lengths, kernel_shape, geometry)
        with settings.running("summing") as run:
            _core.summarise(summary, degree, placed, *arrays, lengths, kernel_shape, geometry, run)
        summary.log2_factors[:] += rows.log2_weight_unit
    return LocalMoments(problem, on_axes, summaries, len(points), settings.workers)
