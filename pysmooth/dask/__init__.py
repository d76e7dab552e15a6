"""Exact smoothing of Dask arrays, frames and series, and of xarrays that hold Dask arrays.

Each pair of a chunk of rows and a chunk of queries is one task, whose result is a small summary.
The summaries of a chunk of queries are added up in a tree, so no task holds more than one chunk
of rows, and a lost task is simply run again. To choose a bandwidth, an earlier pass adds up a
bounded sketch of the rows in the same way. A spline adds up the cross-products of each step.
"""

import functools
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from pysmooth._base.arguments import check_choice
from pysmooth._base.types import Auto, Data, KernelName, Metric, NanPolicy, Values
from pysmooth._data.frames import in_matrix_order
from pysmooth._data.pairing import check_paired
from pysmooth._fit.regression import check_fill_value
from pysmooth._models.polynomial.moments import LocalMoments, local_moments
from pysmooth._windows.summary import count_moments
from pysmooth._windows.window import check_degree
from pysmooth.dask import _chunks
from pysmooth.dask._additive import additive_model, smoothing_spline
from pysmooth.dask._arrays import ChunkedRows, delayed_partitions, is_lazy, paired, read_rows
from pysmooth.dask._density_choice import choose_for_density
from pysmooth.dask._graph import add_up, check_now, finished, first_pass, made_after
from pysmooth.dask._regression_choice import Choice, choose_for_regression
from pysmooth.dask._sketch import take_sketch
from pysmooth.dask._sparse import solve_or_widen, take_counted_moments

if TYPE_CHECKING:
    from dask.array import Array

__all__ = [
    "additive_model",
    "count_neighbors",
    "kernel_density",
    "local_polynomial",
    "smoothing_spline",
]


def _is_automatic(bandwidth: Data) -> bool:
    if isinstance(bandwidth, str) and bandwidth != "auto":
        raise ValueError(
            f'bandwidth must be "auto" or a length for data in chunks; got {bandwidth!r}. For '
            "another selector, fit a sample of the rows in memory and pass that fit's bandwidth"
        )
    return isinstance(bandwidth, str)


def _any_length(x: Any) -> Data:
    """A placeholder bandwidth, used while the other arguments are checked."""
    return np.timedelta64(1, "s") if x.dtype.kind in "mM" else 1.0


def _add_up_rows(
    summarise: Callable[..., Any],
    rows: ChunkedRows,
    at: Data,
    by_query: dict[str, Any],
    **chosen: Any,
) -> tuple[Any, Any]:
    """The sum for each chunk of queries, and those queries. `at` is as the user gave it. `chosen`
    holds the delayed results of a first pass, which every task gets as keywords."""
    awaited = by_query["at"] if at is not None and is_lazy(at) else None
    by_row = made_after(rows.arrays, awaited, *chosen.values())
    if at is None:
        by_query = by_query | {"at": by_row["x"]}
    return add_up(summarise, by_query, by_row, **chosen), by_query["at"]


def _logged(choose: Callable[[Any], Any], sketch: Any) -> Any:
    choice = choose(sketch)
    log, message = logging.getLogger(__name__).info, "chose bandwidth %r for %d rows"
    if isinstance(choice, Choice):
        log(message, choice.windows.bandwidth, sketch.rows)
    elif choice.correlation is None:
        log(message, choice.bandwidth, sketch.rows)
    else:
        log(f"{message}, with correlation %r", choice.bandwidth, sketch.rows, choice.correlation)
    return choice


def _choose(
    choose: Callable[..., Any],
    by_row: dict[str, Any],
    nan_policy: str,
    described: dict[str, Any],
    **options: Any,
) -> Any:
    conclude = functools.partial(_logged, functools.partial(choose, described=described, **options))
    return first_pass(
        functools.partial(take_sketch, nan_policy=nan_policy, **described), conclude, by_row
    )


def local_polynomial(
    x: Data,
    y: Data,
    at: Data,
    *,
    bandwidth: "Values | Auto" = "auto",
    degree: int = 1,
    kernel: KernelName = "gaussian",
    fill_value: float | None = None,
    period: Data = None,
    metric: Metric = "euclidean",
    weights: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = 1,
) -> "Array":
    """`pysmooth.local_polynomial(x, y, ...).predict(at)`, as a lazy (m,) or (m, r) array.

    At a, that is P(0) for the P that minimises Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖)·(yᵢ − P(xᵢ − a))². The cost is
    one `local_moments` for each pair of a chunk of rows and a chunk of queries.

    Parameters
    ----------
    x, y, weights : (n,) or (n, d), (n,) or (n, r), and (n,). Each is a Dask array, frame or series,
        or an xarray that holds a Dask array.
    at : (m, d) in chunks or in memory, one point, or None for the rows of `x`.
    bandwidth : a length, one per column, a (d, d) matrix B, or "auto". That reads the rows twice:
        first for a bounded sketch, from which one task chooses about what one machine would. A
        window with too few rows is then answered by the widened fit to the sketch. The choice is
        logged to "pysmooth.dask" at level INFO.
    degree, kernel, fill_value, period, metric, nan_policy : as in `pysmooth.local_polynomial`.
    workers : threads in each task. Dask already runs tasks side by side.

    Examples
    --------
    >>> import dask.array as da
    >>> x = da.linspace(0, 3, 3000, chunks=500)
    >>> local_polynomial(x, x**2, [1, 2], bandwidth=0.2, degree=2).compute().round(9)
    array([1., 4.])
    """
    automatic = _is_automatic(bandwidth)
    rows = read_rows(x, period, y=y, weights=weights)
    dim, tail = rows.layout.width, rows.arrays["y"].shape[1:]
    options: dict[str, Any] = {"degree": degree, "kernel": kernel, "workers": workers}
    described = rows.describe(period, metric)
    length = _any_length(rows.arrays["x"]) if automatic else bandwidth
    summarise = functools.partial(
        local_moments,
        bandwidth=in_matrix_order(length, rows.layout, "bandwidth"),
        nan_policy=nan_policy,
        **described,
        **options,
    )
    size = count_moments(
        dim + (metric != "euclidean"),
        check_degree(degree, dim),
        (*tail, 1)[0],
    )
    queries, single = rows.queries(at, size)
    fill = check_fill_value(fill_value)
    check_now(summarise, rows.arrays | {"at": queries})
    if automatic:
        choice = _choose(
            choose_for_regression, rows.arrays, nan_policy, described, fill_value=fill, **options
        )
        counted = functools.partial(
            take_counted_moments, nan_policy=nan_policy, **described, **options
        )
        sums, queries = _add_up_rows(counted, rows, at, {"at": queries}, windows=choice.windows)
        finish = functools.partial(solve_or_widen, fill_value=fill)
        others = {"at": queries, "choice": choice}
    else:
        sums, queries = _add_up_rows(summarise, rows, at, {"at": queries})
        finish, others = functools.partial(LocalMoments.solve, fill_value=fill), {}
    result: Array = finished(finish, sums, queries, np.float64, tail, **others)
    return result[0] if single else result


def kernel_density(
    x: Data,
    at: Data,
    *,
    bandwidth: "Values | Auto" = "auto",
    correlation: "Values | Auto | None" = None,
    kernel: KernelName = "gaussian",
    bounds: Data = None,
    period: Data = None,
    metric: Metric = "euclidean",
    weights: Data = None,
    nan_policy: NanPolicy = "raise",
    workers: int | None = 1,
) -> "Array":
    """`pysmooth.kernel_density(x, ...).pdf(at)`, as a lazy (m,) array.

    At a, that is Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖) / (Σ wᵢ · |det B| · ∫K). The cost is one density for each
    pair of a chunk of rows and a chunk of queries. `correlation` and `bounds` are as in
    `pysmooth.kernel_density`, and the other arguments as in this module's `local_polynomial`.

    Examples
    --------
    >>> import dask.array as da
    >>> x = da.linspace(0, 2, 2001, chunks=500)
    >>> kernel_density(x, [0, 1, 3], bandwidth=0.1, bounds=(0, 2)).compute().round(2)
    array([0.5, 0.5, 0. ])
    """
    automatic = _is_automatic(bandwidth)
    rows = read_rows(x, period, weights=weights)
    rows.check_zones(bounds, "bounds")
    described = rows.describe(period, metric)
    summarise = functools.partial(
        _chunks.take_mass,
        kernel=kernel,
        bounds=bounds,
        nan_policy=nan_policy,
        workers=workers,
        **described,
    )
    wanted = _chunks.Smoothing(
        in_matrix_order(bandwidth, rows.layout, "bandwidth"),
        in_matrix_order(correlation, rows.layout, "correlation"),
    )
    if shaped := isinstance(correlation, str):
        check_choice(correlation, "correlation", ("auto",))
    known = _chunks.Smoothing(
        _any_length(rows.arrays["x"]) if automatic else wanted.bandwidth,
        None if shaped else wanted.correlation,
    )
    given = functools.partial(summarise, smoothing=known)
    queries, single = rows.queries(at, 1)
    check_now(given, rows.arrays | {"at": queries})
    if automatic or shaped:
        options = {"wanted": wanted, "kernel": kernel, "bounds": bounds, "workers": workers}
        chosen = _choose(choose_for_density, rows.arrays, nan_policy, described, **options)
        sums, queries = _add_up_rows(summarise, rows, at, {"at": queries}, smoothing=chosen)
    else:
        sums, queries = _add_up_rows(given, rows, at, {"at": queries})
    result: Array = finished(_chunks.Mass.density, sums, queries, np.float64)
    return result[0] if single else result


def count_neighbors(
    x: Data,
    at: Data,
    *,
    radius: Data,
    period: Data = None,
    metric: Metric = "euclidean",
    workers: int | None = 1,
) -> "Array":
    """`pysmooth.count_neighbors(x, at, ...)`, as a lazy (m,) array of int64.

    At a, that is #{i : ‖xᵢ − a‖ ≤ radius}, or −1 if a is missing. The cost is one count for each
    pair of a chunk of rows and a chunk of queries. `radius` is a length or one for each query, and
    the other arguments are as in this module's `local_polynomial`.

    Examples
    --------
    >>> import dask.array as da
    >>> count_neighbors(da.arange(1000, chunks=100), [0, 500], radius=150).compute()
    array([151, 301])
    """
    with_radius = ({"x": x} if at is None else {"at": at}) | {"radius": radius}
    rows = read_rows(x, period, delayed_partitions(**with_radius))
    queries, single = rows.queries(at, 1)
    by_query, summarise = (
        {"at": queries},
        functools.partial(_chunks.take_counts, workers=workers, **rows.describe(period, metric)),
    )
    if np.ndim(radius) == 0:
        summarise = functools.partial(summarise, radius=radius)
    else:
        check_paired(**with_radius)
        by_query["radius"] = paired(radius, "radius", queries, "at", rows.partitions)
    check_now(summarise, rows.arrays | by_query)
    sums, queries = _add_up_rows(summarise, rows, at, by_query)
    result: Array = finished(_chunks.Counts.total, sums, queries, np.int64)
    return result[0] if single else result
