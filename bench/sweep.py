"""Look for cliffs: `python bench/sweep.py [--rows N] [--columns D ...] [CALL ...]`.

Times each call at n and 4n rows on each shape of data. It prints the time on uniform data, and
every case that grows faster than n^1.5 or costs over five times as much.
"""

import argparse
import os
import warnings
from collections.abc import Callable
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from harness import best_time, make_data

import pysmooth as ps

SHAPES = ("uniform", "lognormal", "clusters", "rounded", "0/1", "collinear")
MOST_GROWTH, MOST_COST = 8, 5
# Shorter times are mostly noise and fixed costs.
LEAST_SECONDS = 0.02

Call = Callable[[np.ndarray, np.ndarray, float], Any]
CALLS: dict[str, Call] = {
    "gaussian": lambda x, y, h: ps.local_polynomial(x, y, bandwidth=h).predict(),
    "gradient": lambda x, y, h: ps.local_polynomial(x, y, bandwidth=h).gradient(),
    "compact": lambda x, y, h: ps.local_polynomial(
        x, y, bandwidth=2 * h, kernel="epanechnikov"
    ).predict(),
    "default": lambda x, y, _: ps.local_polynomial(x, y).predict(),
    "interval": lambda x, y, h: ps.local_polynomial(x, y, bandwidth=h).interval(x[:100]),
    "lowess": lambda x, y, _: ps.lowess(x, y, span=0.1).predict(),
    "local_moments": lambda x, y, h: ps.local_moments(x, y, x, bandwidth=h).solve(),
    "kernel_regression": lambda x, y, h: ps.kernel_regression(x, y, bandwidth=h).predict(),
    "knn_regression": lambda x, y, _: ps.knn_regression(x, y).predict(),
    "histogram_regression": lambda x, y, _: ps.histogram_regression(x, y).predict(),
    "kernel_sum": lambda x, y, h: ps.kernel_sum(x, values=y, bandwidth=h),
    "kernel_density": lambda x, _, __: ps.kernel_density(x).pdf(),
    "plugin_classifier": lambda x, y, _: ps.plugin_classifier(x, y > 0).predict(x),
    "neighbors": lambda x, _, __: ps.NeighborIndex(x).nearest(x, k=10),
    "count": lambda x, _, h: ps.NeighborIndex(x).count(x, radius=h),
}


def data(n: int, dim: int, shape: str) -> tuple[np.ndarray, np.ndarray]:
    x, y = make_data(n, dim, shape)
    x = x.reshape(n, dim)
    if shape == "0/1":
        x[:, -1] = x[:, -1] > 0.5
    elif shape == "collinear":
        x[:, -1] = 1.8 * x[:, 0] + 32
    return x, y


def seconds(call: Call, n: int, dim: int, shape: str) -> float:
    x, y = data(n, dim, shape)
    with warnings.catch_warnings(action="ignore"):
        return best_time(lambda: call(x, y, 0.03 * dim), 1)[0]


def sweep(name: str, n: int, dim: int) -> str:
    call = CALLS[name]
    # The first call imports what it needs.
    seconds(call, 200, dim, "uniform")
    times = {shape: [seconds(call, rows, dim, shape) for rows in (n, 4 * n)] for shape in SHAPES}
    usual, found = times["uniform"][1], []
    for shape, (small, large) in times.items():
        if large > max(MOST_GROWTH * small, LEAST_SECONDS):
            found.append(f"{shape} grows {large / small:.0f}×")
        if large > max(MOST_COST * usual, LEAST_SECONDS):
            found.append(f"{shape} costs {large / usual:.0f}×")
    return f"{name}, {dim}-D: {usual:.2g} s. {', '.join(found)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", nargs="*", help=", ".join(CALLS))
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--columns", type=int, nargs="+", default=[1, 2, 3, 5, 10])
    arguments = parser.parse_args()
    for dim in arguments.columns:
        for name in arguments.calls or CALLS:
            print(sweep(name, arguments.rows, dim), flush=True)


if __name__ == "__main__":
    main()
