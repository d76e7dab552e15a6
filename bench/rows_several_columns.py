"""Rows A5 and B1 to B6: counts, sums and regression on several columns."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import finufft
import numpy as np
from exact import regression_errors, sum_errors
from growth import by_shape, by_size, by_threads
from harness import Limit, Race, best_time, make_data, row
from scipy.spatial import cKDTree
from sklearn.neighbors import RadiusNeighborsRegressor

import pysmooth as ps

N = 10**6


def scaled_up(
    build: Callable[[], Any], query: Callable[[Any], Any], share: float
) -> tuple[float, Any]:
    """A slow peer's time for all queries, from its time for a share of them."""
    building, index = best_time(build)
    querying, result = best_time(lambda: query(index))
    return building + querying / share, result


@functools.cache
def scipy_count() -> tuple[float, float]:
    x, _ = make_data(N, 2)
    time, counts = scaled_up(
        lambda: cKDTree(x),
        lambda tree: tree.query_ball_point(x[: N // 20], 0.01, return_length=True),
        1 / 20,
    )
    return time, sum_errors([counts], x, np.ones(N), 0.01, "uniform")[0]


@row("A5")
def count() -> Iterator[Race | Limit]:
    x, _ = make_data(N, 2)
    ours, counts = best_time(lambda: ps.count_neighbors(x, radius=0.01))
    (error,) = sum_errors([counts], x, np.ones(N), 0.01, "uniform")
    yield Race("2-D count", ours, error, "SciPy (scaled from 5%)", *scipy_count(), 30)
    yield by_threads(lambda workers: ps.count_neighbors(x, radius=0.01, workers=workers))
    yield from by_size("ps.count_neighbors(x, radius=0.01 / 10**0.5)", 2, ours)


def ball_average(dim: int, floor: float) -> Iterator[Race | Limit]:
    def job(h: float = 0.05, workers: int = 1) -> np.ndarray:
        return ps.kernel_regression(x, y, bandwidth=h, kernel="uniform", workers=workers).predict()

    x, y = make_data(N, dim)
    ours, fitted = best_time(job)
    peer, peer_fitted = scaled_up(
        lambda: RadiusNeighborsRegressor(radius=0.05).fit(x, y),
        lambda model: model.predict(x[: N // 200]),
        1 / 200,
    )
    errors = regression_errors([fitted, peer_fitted], x, y, 0.05, "uniform", 0)
    name = "scikit-learn (scaled from 0.5%)"
    yield Race(f"{dim}-D ball average", ours, errors[0], name, peer, errors[1], floor)
    if dim == 2:
        yield Limit(
            "neighbours × 25, from h = 0.01", ours / best_time(lambda: job(0.01))[0], most=6
        )
        yield Limit("neighbours × 25, to h = 0.25", best_time(lambda: job(0.25))[0] / ours, most=6)
        yield by_threads(lambda workers: job(workers=workers))


@row("B1")
def disc_average() -> Iterator[Race | Limit]:
    return ball_average(2, 300)


@row("B2")
def local_plane() -> Iterator[Race]:
    x, y = make_data(N, 2)
    fit = functools.partial(ps.local_polynomial, bandwidth=0.01, kernel="epanechnikov")
    ours, fitted = best_time(lambda: fit(x, y).predict())
    (error,) = regression_errors([fitted], x, y, 0.01, "epanechnikov", 1)
    yield Race("2-D local linear", ours, error, "SciPy's count alone", *scipy_count(), 20)


@row("B3")
def sphere_average() -> Iterator[Race | Limit]:
    return ball_average(3, 60)


def fourier_sum(x: np.ndarray, values: np.ndarray, h: float, eps: float = 1e-10) -> np.ndarray:
    """The Gaussian's Fourier series, on a period and with modes just enough for `eps`."""
    dim, cutoff = x.shape[1], np.sqrt(-2 * np.log(eps))
    period = np.ptp(x) + cutoff * h
    half = int(np.ceil(cutoff / h * period / (2 * np.pi)))
    frequencies = np.arange(-half, half + 1) * 2 * np.pi / period
    factor = np.sqrt(2 * np.pi) * h / period * np.exp(-((frequencies * h) ** 2) / 2)
    plan = finufft.Plan(1, (2 * half + 1,) * dim, eps=eps, nthreads=1)
    plan.setpts(*np.ascontiguousarray(x.T * (2 * np.pi / period)))
    modes = plan.execute(values.astype(complex))
    return plan.execute_adjoint(modes * functools.reduce(np.multiply.outer, [factor] * dim)).real


def gaussian_sum(dim: int, h: float, floor: float) -> Iterator[Race | Limit]:
    def job(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return ps.kernel_sum(x, values=y, bandwidth=h)

    x, y = make_data(N, dim)
    ours, sums = best_time(lambda: job(x, y))
    peer, peer_sums = best_time(lambda: fourier_sum(x, y, h))
    errors = sum_errors([sums, peer_sums], x, y, h, "gaussian")
    yield Race(f"{dim}-D Gaussian sum", ours, errors[0], "FINUFFT", peer, errors[1], floor)
    if dim == 2:
        yield from by_shape(job, dim, ours)


@row("B4")
def plane_sum() -> Iterator[Race | Limit]:
    return gaussian_sum(2, 0.02, 1.5)


@row("B5")
def space_sum() -> Iterator[Race | Limit]:
    return gaussian_sum(3, 0.05, 1)


def blocked_average(x: np.ndarray, y: np.ndarray, h: float, block: int = 32) -> np.ndarray:
    u = (x - x.mean(axis=0)) / h
    halves, ones = -(u**2).sum(axis=1) / 2, np.ones(len(x))
    left, right = np.column_stack([u, halves, ones]), np.vstack([u.T, ones, halves])
    columns, sums = np.column_stack([ones, y]), np.empty((len(x), 2))
    weights = np.empty((block, len(x)))
    for start in range(0, len(x), block):
        np.matmul(left[start : start + block], right, out=weights)
        sums[start : start + block] = np.exp(weights, out=weights) @ columns
    return sums[:, 1] / sums[:, 0]


@row("B6")
def many_columns() -> Iterator[Race | Limit]:
    def job(workers: int = 1) -> np.ndarray:
        return ps.kernel_regression(x, y, bandwidth=0.15, workers=workers).predict()

    x, y = make_data(20_000, 8)
    ours, fitted = best_time(job)
    peer, peer_fitted = best_time(lambda: blocked_average(x, y, 0.15))
    errors = regression_errors([fitted, peer_fitted], x, y, 0.15, "gaussian", 0)
    yield Race("8-D Gaussian average", ours, errors[0], "blocked NumPy", peer, errors[1], 1.5)
    yield by_threads(job)
