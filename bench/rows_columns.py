"""Rows H5, H8 and H11: categories and places against their peers, and a cycle against a line."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from harness import Limit, Race, best_time, best_times, make_data, row
from sklearn.neighbors import BallTree
from statsmodels.nonparametric.kernel_regression import KernelReg

import pysmooth as ps

EARTH, SAMPLE = 6371.0088, 40


@row("H5")
def categories() -> Iterator[Race]:
    n, rng = 10**5, np.random.default_rng(0)
    x, y = (np.ravel(part) for part in make_data(n))
    levels, lambdas = np.array([5, 2]), np.array([0.3, 0.2])
    codes = rng.integers(levels, size=(n, 2))
    y += codes @ [0.2, 0.5]
    names = np.array(list("abcde"))[codes]
    frame = pd.DataFrame({"x": x, "first": names[:, 0], "second": names[:, 1]})

    def exact(i: int) -> float:
        weights = np.exp(-(((x - x[i]) / 0.02) ** 2) / 2) * (lambdas ** (codes != codes[i])).prod(1)
        return np.polyfit(x - x[i], y, 1, w=np.sqrt(weights))[1]

    expected = np.array([exact(i) for i in range(SAMPLE)])
    ours, found = best_time(
        lambda: ps.local_polynomial(frame, y, bandwidth=[0.02, *lambdas]).predict()
    )
    coded, others = np.c_[x, codes], lambdas * (levels - 1)
    model = KernelReg(y, coded, "cuu", bw=[0.02, *others / (1 + others)])
    peer, theirs = best_time(lambda: model.fit(coded[:SAMPLE])[0])
    errors = (np.abs(v[:SAMPLE] - expected).max() / np.abs(y).mean() for v in (found, theirs))
    # Its error is not rounding: it also fits slopes along the codes.
    job = "one number and two categories, n = 1e5"
    yield Race(job, ours, next(errors), "statsmodels†", peer * n / SAMPLE, next(errors), 10_000)


@row("H8")
def nearest_on_earth() -> Iterator[Race]:
    n, some, rng = 10**6, 20_000, np.random.default_rng(0)
    places = np.c_[np.degrees(np.arcsin(rng.uniform(-1, 1, n))), rng.uniform(-180, 180, n)]
    ours, (found, _) = best_time(lambda: ps.nearest_neighbors(places, k=10, metric="earth"))
    lat, lon = (angles := np.radians(places)).T
    building, tree = best_time(lambda: BallTree(angles, metric="haversine"), 1)
    asking, (theirs, _) = best_time(lambda: tree.query(angles[:some], k=10))

    def exact(i: int) -> np.ndarray:
        across = np.cos(lat) * np.cos(lat[i]) * np.sin((lon - lon[i]) / 2) ** 2
        halves = np.sort(np.sin((lat - lat[i]) / 2) ** 2 + across)[1:10]
        return 2 * EARTH * np.arcsin(np.sqrt(halves))

    expected = np.array([exact(i) for i in range(SAMPLE)])
    errors = (np.abs(v[:SAMPLE, 1:] / expected - 1).max() for v in (found, EARTH * theirs))
    peer = building + asking * n / some
    yield Race("10 nearest on the Earth", ours, next(errors), "BallTree†", peer, next(errors), 100)


def fitted(
    estimator: Callable[..., Any], x: np.ndarray, y: np.ndarray, **options: Any
) -> np.ndarray:
    if estimator is ps.kernel_density:
        return estimator(x, **options).pdf()
    return estimator(x, y, **options).predict()


@row("H11")
def cycles() -> Iterator[Limit]:
    """The first column is the cycle, and the response has one wave along it."""
    fit, density = ps.local_polynomial, ps.kernel_density
    jobs = {
        "Gaussian local linear": (10**6, 1, fit, {"bandwidth": 0.02}),
        "Epanechnikov": (10**6, 1, fit, {"bandwidth": 0.05, "kernel": "epanechnikov"}),
        "the default call": (10**6, 1, fit, {}),
        "LOWESS": (10**6, 1, ps.lowess, {"span": 0.3}),
        "Gaussian density": (10**6, 1, density, {"bandwidth": 0.02}),
        "2-D Gaussian local linear": (10**6, 2, fit, {"bandwidth": 0.02}),
        "2-D default, n = 1e5": (10**5, 2, fit, {}),
    }
    for name, (n, dim, estimator, options) in jobs.items():
        x = (rng := np.random.default_rng(0)).random((n, dim))
        y = np.sin(2 * np.pi * x[:, 0] + 3 * x[:, 1:].sum(axis=1)) + rng.normal(0, 0.3, n)

        periods = None, [1] + [None] * (dim - 1)
        calls = (functools.partial(fitted, estimator, x, y, period=p, **options) for p in periods)
        (line, _), (cycle, _) = best_times(*calls, repeats=3)
        yield Limit(f"{name}, with a period", cycle / line, most=1.5)
