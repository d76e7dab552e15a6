"""Rows L1 to L3: LOESS in two columns against R's, which needs Rscript, and tables."""

import functools
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Limit, Race, best_time, make_data, row
from scipy.interpolate import CubicSpline

import pysmooth as ps

ROWS, SPAN, SAMPLE = 10**5, 0.1, 400
# R times itself, so that neither its start nor the files count. Without statistics it skips the
# trace of the smoother, which we do not compute either.
LOESS = """
files <- commandArgs(TRUE)
data <- as.data.frame(matrix(readBin(files[1], "double", 3 * {rows}), ncol = 3, byrow = TRUE))
seconds <- Inf
for (i in 1:3) seconds <- min(seconds, system.time(
  values <- fitted(loess(V3 ~ V1 + V2, data, span = {span}, degree = 2, normalize = FALSE,
                         statistics = "none"))
)[["elapsed"]])
writeBin(c(seconds, as.vector(values)), files[2])
"""


@functools.cache
def r_loess() -> tuple[float, np.ndarray]:
    """Its best time, and its fitted values."""
    with tempfile.TemporaryDirectory() as folder:
        script, data, result = (Path(folder, name) for name in ("loess.R", "data", "result"))
        script.write_text(LOESS.format(rows=ROWS, span=SPAN))
        np.column_stack(make_data(ROWS, 2)).tofile(data)
        subprocess.run(["Rscript", script, data, result], check=True)
        output = np.fromfile(result)
    return output[0], output[1:]


def loess_at(x: np.ndarray, y: np.ndarray, a: np.ndarray) -> float:
    """The definition."""
    distances = np.hypot(*(x - a).T)
    last = round(SPAN * len(x)) - 1
    radius = np.partition(distances, last)[last]
    near = distances < radius
    root = (1 - (distances[near] / radius) ** 3) ** 1.5
    u, v = (x[near] - a).T
    design = np.column_stack([np.ones_like(u), u, v, u * u, u * v, v * v])
    return np.linalg.lstsq(design * root[:, None], y[near] * root)[0][0]


def loess(x: np.ndarray, y: np.ndarray) -> ps.LocalPolynomialFit:
    return ps.local_polynomial(x, y, span=SPAN, degree=2)


@row("L1")
def exact_loess() -> Iterator[Race]:
    """The errors are shares of the range of the fitted values, as in the next row."""
    (x, y), (peer, theirs) = make_data(ROWS, 2), r_loess()
    ours, values = best_time(lambda: loess(x, y).predict())
    truth = [loess_at(x, y, a) for a in x[:SAMPLE]]
    errors = [np.abs(v[:SAMPLE] - truth).max() / np.ptp(values) for v in (values, theirs)]
    yield Race("exact 2-D LOESS", ours, errors[0], "R's loess", peer, errors[1], 0.12)


@row("L2")
def tabulated_loess() -> Iterator[Race]:
    """The tolerance is R's own error. Both are measured at every row, against the exact fit."""
    (x, y), (peer, theirs) = make_data(ROWS, 2), r_loess()
    exact = loess(x, y).predict()
    tolerance = np.abs(theirs - exact).max() / np.ptp(exact)
    ours, values = best_time(lambda: loess(x, y).tabulate(tolerance=tolerance)(x))
    error = np.abs(values - exact).max() / np.ptp(exact)
    yield Race("2-D LOESS by a table", ours, error, "R's loess", peer, tolerance, 1)


@row("L3")
def one_point() -> Iterator[Race | Limit]:
    x, y = make_data(10**6)
    fit = ps.local_polynomial(x, y, bandwidth=0.02)
    knots, points = np.linspace(x.min(), x.max(), 400), x[:20_000].tolist()
    table, spline = fit.tabulate(), CubicSpline(knots, fit.predict(knots))
    ours, values = best_time(lambda: [table(a) for a in points])
    peer, theirs = best_time(lambda: [spline(a) for a in points])
    exact, count = fit.predict(points), len(points)
    errors = [np.abs(np.array(v) - exact).max() / np.ptp(exact) for v in (values, theirs)]
    yield Race("one point", ours / count, errors[0], "CubicSpline", peer / count, errors[1], 1)
    ours, peer = best_time(lambda: table(x))[0], best_time(lambda: spline(x))[0]
    yield Race("a million points", ours, errors[0], "CubicSpline", peer, errors[1])

    for dim in 2, 3:
        x, y = make_data(10**5, dim)
        table = ps.local_polynomial(x, y, bandwidth=0.2).tabulate()
        rows = x[:20_000].tolist()
        alone = best_time(lambda table=table, rows=rows: [table(a) for a in rows])[0]
        yield Limit(f"one point in {dim} columns", 1e6 * alone / len(rows), " µs")
        together = best_time(functools.partial(table, x))[0]
        yield Limit(f"each of 1e5 points in {dim} columns", 1e6 * together / len(x), " µs")
