"""Exact smoothing of Dask arrays.

Each pair of a chunk of rows and a chunk of queries is one task, whose result is a small summary.
The summaries of a chunk of queries are added up in a tree, so no task holds more than one chunk
of rows, and a lost task is simply run again.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.extras import require
from pysmooth._base.types import Data
from pysmooth._data.frames import in_matrix_order
from pysmooth._data.pairing import check_paired
from pysmooth._local.summary import count_moments
from pysmooth._regression.base import check_fill_value
from pysmooth._regression.polynomial.fit import check_options
from pysmooth._regression.polynomial.moments import (
    LocalMoments,
    local_moments,
    require_given_bandwidth,
)
from pysmooth.dask import _chunks
from pysmooth.dask._arrays import paired, read_rows

if TYPE_CHECKING:
    from dask.array import Array

_da = require("dask.array", "dask")

__all__ = ["count_neighbors", "kernel_density", "local_polynomial"]


def _boxed(summarise: Callable[..., Any], names: list[str], *blocks: Any) -> NDArray[np.object_]:
    box = np.empty((1, 1), dtype=object)
    box[0, 0] = summarise(**dict(zip(names, blocks, strict=True)))
    return box


def _unboxed(finish: Callable[[Any], NDArray[Any]], box: NDArray[np.object_]) -> NDArray[Any]:
    return finish(box[0])


def _without_rows(array: Any) -> NDArray[Any]:
    return np.empty((0, *array.shape[1:]), dtype=array.dtype)


def _reduce(
    summarise: Callable[..., Any],
    finish: Callable[[Any], NDArray[Any]],
    by_query: dict[str, Any],
    by_row: dict[str, Any],
    dtype: type,
    tail: tuple[int, ...] = (),
) -> Any:
    """Apply `finish` to the sum of what `summarise` makes of each chunk of rows."""
    if by_row["x"].shape[0] == 0:
        raise ValueError("x is empty; at least one row is needed")
    arrays, indexed = by_query | by_row, []
    # Bad arguments are reported now, not by a task. But only their rows tell what objects are.
    if by_row["x"].dtype != object:
        summarise(**{name: _without_rows(array) for name, array in arrays.items()})
    for name, array in arrays.items():
        indexed += [array, ("query" if name in by_query else "row", name)[: array.ndim]]
    summaries = _da.blockwise(
        functools.partial(_boxed, summarise, list(arrays)),
        ("query", "row"),
        *indexed,
        adjust_chunks={"query": 1, "row": 1},
        align_arrays=False,
        concatenate=True,
        meta=np.empty((0, 0), dtype=object),
        token="summarise",
    )
    return summaries.sum(axis=1, dtype=object, split_every=8).map_blocks(
        functools.partial(_unboxed, finish),
        chunks=(by_query["at"].chunks[0], *((size,) for size in tail)),
        new_axis=list(range(1, 1 + len(tail))),
        meta=np.empty((0, *tail), dtype=dtype),
    )


def local_polynomial(
    x: Data,
    y: Data,
    at: Data,
    *,
    bandwidth: Data,
    degree: int = 1,
    kernel: str = "gaussian",
    fill_value: float | None = None,
    weights: Data = None,
    nan_policy: str = "raise",
    workers: int | None = 1,
) -> "Array":
    """`pysmooth.local_polynomial(x, y, ...).predict(at)`, as a lazy (m,) or (m, r) array.

    At a, that is P(0) for the P that minimises Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖)·(yᵢ − P(xᵢ − a))². The cost is
    one `local_moments` for each pair of a chunk of rows and a chunk of queries.

    Parameters
    ----------
    x, y, weights : Dask arrays of shape (n,) or (n, d), (n,) or (n, r), and (n,).
    at : a Dask or NumPy array (m, d), one point, or None for the rows of `x`.
    bandwidth : a length, one per column, or a (d, d) matrix B; not a selector.
    degree, kernel, fill_value, nan_policy : as in `pysmooth.local_polynomial`.
    workers : threads in each task. Dask already runs tasks side by side.

    Examples
    --------
    >>> import dask.array as da
    >>> x = da.linspace(0, 3, 3000, chunks=500)
    >>> local_polynomial(x, x**2, [1, 2], bandwidth=0.2, degree=2).compute().round(9)
    array([1., 4.])
    """
    rows = read_rows(x, y=y) if weights is None else read_rows(x, y=y, weights=weights)
    dim, tail = rows.layout.width, rows.arrays["y"].shape[1:]
    summarise = functools.partial(
        local_moments,
        bandwidth=in_matrix_order(bandwidth, rows.layout, "bandwidth"),
        degree=degree,
        kernel=kernel,
        nan_policy=nan_policy,
        workers=workers,
    )
    size = count_moments(dim, check_options(dim, degree, kernel, 0, 0).degree, (*tail, 1)[0])
    queries, single = rows.queries(at, size)
    finish = functools.partial(LocalMoments.solve, fill_value=check_fill_value(fill_value))
    result: Array = _reduce(summarise, finish, {"at": queries}, rows.arrays, np.float64, tail)
    return result[0] if single else result


def kernel_density(
    x: Data,
    at: Data,
    *,
    bandwidth: Data,
    kernel: str = "gaussian",
    bounds: Data = None,
    weights: Data = None,
    nan_policy: str = "raise",
    workers: int | None = 1,
) -> "Array":
    """`pysmooth.kernel_density(x, ...).pdf(at)`, as a lazy (m,) array.

    At a, that is Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖) / (Σ wᵢ · |det B| · ∫K). The cost is one density for each
    pair of a chunk of rows and a chunk of queries. `bounds` is as in `pysmooth.kernel_density`, and
    the other arguments as in this module's `local_polynomial`.

    Examples
    --------
    >>> import dask.array as da
    >>> x = da.linspace(0, 2, 2001, chunks=500)
    >>> kernel_density(x, [0, 1, 3], bandwidth=0.1, bounds=(0, 2)).compute().round(2)
    array([0.5, 0.5, 0. ])
    """
    require_given_bandwidth(bandwidth)
    rows = read_rows(x) if weights is None else read_rows(x, weights=weights)
    rows.check_zones(bounds, "bounds")
    summarise = functools.partial(
        _chunks.take_mass,
        bandwidth=in_matrix_order(bandwidth, rows.layout, "bandwidth"),
        kernel=kernel,
        bounds=bounds,
        nan_policy=nan_policy,
        workers=workers,
    )
    queries, single = rows.queries(at, 1)
    result: Array = _reduce(
        summarise, _chunks.Mass.density, {"at": queries}, rows.arrays, np.float64
    )
    return result[0] if single else result


def count_neighbors(x: Data, at: Data, *, radius: Data, workers: int | None = 1) -> "Array":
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
    rows = read_rows(x)
    queries, single = rows.queries(at, 1)
    by_query, summarise = {"at": queries}, functools.partial(_chunks.take_counts, workers=workers)
    if np.ndim(radius) == 0:
        summarise = functools.partial(summarise, radius=radius)
    else:
        check_paired(**{"x": x} if at is None else {"at": at}, radius=radius)
        by_query["radius"] = paired(radius, "radius", queries, "at")
    result: Array = _reduce(summarise, _chunks.Counts.total, by_query, rows.arrays, np.int64)
    return result[0] if single else result
