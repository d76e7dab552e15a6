"""Rows L1 to L3: LOESS in two columns against R's and scikit-misc's, and tables.

They need Rscript.
"""

import functools
from collections.abc import Iterator

import numpy as np
from harness import Limit, Race, best_time, fastest_first, make_data, row
from peers_in_r import in_r
from scipy.interpolate import CubicSpline

import pysmooth as ps

ROWS, SPAN, SAMPLE = 10**5, 0.1, 400
# Without statistics R skips the trace of the smoother, which we do not compute either.
LOESS = f"""fitted(loess(y ~ V1 + V2, data, span = {SPAN}, degree = 2, normalize = FALSE,
                         statistics = "none"))"""


@functools.cache
def loess_peers() -> dict[str, tuple[float, np.ndarray]]:
    """Each one's best time, and its fitted values."""
    import skmisc.loess

    def by_scikit_misc() -> np.ndarray:
        # It reads the array's memory column by column, whatever the array's order.
        columns = x.T.copy().reshape(x.shape)
        options = {"span": SPAN, "degree": 2, "normalize": False, "trace_hat": "approximate"}
        model = skmisc.loess.loess(columns, y, **options)
        model.fit()
        return np.array(model.outputs.fitted_values)

    x, y = make_data(ROWS, 2)
    in_python = best_time(by_scikit_misc)
    return {"R's loess": in_r("stats", LOESS, x, y, repeats=3), "scikit-misc's loess": in_python}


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
    x, y = make_data(ROWS, 2)
    ours, values = best_time(lambda: loess(x, y).predict())
    truth = [loess_at(x, y, a) for a in x[:SAMPLE]]

    def error(found: np.ndarray) -> float:
        return np.abs(found[:SAMPLE] - truth).max() / np.ptp(values)

    yield from fastest_first(
        Race("exact 2-D LOESS", ours, error(values), name, time, error(theirs), 0.12)
        for name, (time, theirs) in loess_peers().items()
    )


@row("L2")
def tabulated_loess() -> Iterator[Race]:
    """The tolerance is the peers' own error. All are measured at every row, against the exact
    fit."""
    x, y = make_data(ROWS, 2)
    exact = loess(x, y).predict()

    def error(found: np.ndarray) -> float:
        return np.abs(found - exact).max() / np.ptp(exact)

    tolerance = min(error(theirs) for _, theirs in loess_peers().values())
    ours, values = best_time(lambda: loess(x, y).tabulate(tolerance=tolerance)(x))
    yield from fastest_first(
        Race("2-D LOESS by a table", ours, error(values), name, time, error(theirs), 1)
        for name, (time, theirs) in loess_peers().items()
    )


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
