"""Rows A1 to A4 and C3: regression on one column. Rows G: the cost of small calls.

Row C3 needs Rscript.
"""

import itertools
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import r2py_kernsmooth
from exact import SAMPLE, fit_at, regression_errors, weights_at
from growth import by_shape, by_size
from harness import Limit, Race, best_time, best_times, fastest_first, make_data, row
from peers_in_r import in_r
from statsmodels.nonparametric.kernel_regression import KernelReg
from statsmodels.nonparametric.smoothers_lowess import lowess

import pysmooth as ps

N = 10**6


def binned(x: np.ndarray, y: np.ndarray, bandwidth: float) -> np.ndarray:
    grid = r2py_kernsmooth.locpoly(x, y, degree=1, bandwidth=bandwidth)
    return np.interp(x, grid["x"], grid["y"])


def fixed_bandwidth(kernel: str, h: float, floor: float) -> Iterator[Race | Limit]:
    def job(x: np.ndarray, y: np.ndarray, h: float = h) -> np.ndarray:
        return ps.local_polynomial(x, y, bandwidth=h, kernel=kernel).predict()

    x, y = make_data(N)
    # The peer has only the Gaussian, so it is timed and judged on that.
    (ours, fitted), (peer, peer_fitted) = best_times(lambda: job(x, y), lambda: binned(x, y, 0.02))
    (error,) = regression_errors([fitted], x, y, h, kernel, 1)
    (peer_error,) = regression_errors([peer_fitted], x, y, 0.02, "gaussian", 1)
    yield Race(f"{kernel} local linear", ours, error, "binned locpoly", peer, peer_error, floor)
    yield Limit("bandwidth × 10", best_time(lambda: job(x, y, 10 * h))[0] / ours, most=1.5)
    yield from by_shape(job, 1, ours)
    call = f"ps.local_polynomial(x, y, bandwidth={h}, kernel={kernel!r}).predict()"
    yield from by_size(call, 1, ours)


@row("A1")
def gaussian() -> Iterator[Race | Limit]:
    return fixed_bandwidth("gaussian", 0.02, 3)


@row("A2")
def epanechnikov() -> Iterator[Race | Limit]:
    return fixed_bandwidth("epanechnikov", 0.05, 1)


@row("A3")
def automatic() -> Iterator[Race]:
    x, y = make_data(N)
    (ours, (fit, fitted)), (peer, (h, peer_fitted)) = best_times(
        lambda: (fit := ps.local_polynomial(x, y), fit.predict()),
        lambda: (h := r2py_kernsmooth.dpill(x, y), binned(x, y, h)),
    )
    (error,) = regression_errors([fitted], x, y, fit.bandwidth, "gaussian", 1)
    (peer_error,) = regression_errors([peer_fitted], x, y, h, "gaussian", 1)
    yield Race("automatic bandwidth", ours, error, "dpill + locpoly", peer, peer_error, 2)


@row("A4")
def cross_validation() -> Iterator[Race]:
    """The error is how far the score at the chosen bandwidth lies above the lower of the two."""
    x, y = make_data(1000)
    ours, fit = best_time(lambda: ps.local_polynomial(x, y, bandwidth="cv"))
    with warnings.catch_warnings(action="ignore"):
        peer, model = best_time(lambda: KernelReg(y, x, "c", bw="cv_ls"))
    scores = np.ravel(
        [model.cv_loo(np.array([h]), model.est["ll"]) for h in (fit.bandwidth, *model.bw)]
    )
    errors = scores / scores.min() - 1
    yield Race("cross-validation", ours, errors[0], "statsmodels", peer, errors[1], 200)


def lowess_peers(
    x: np.ndarray, y: np.ndarray, passes: int, repeats: int
) -> dict[str, tuple[float, np.ndarray]]:
    """Each one's time and fitted values at a span of 0.3. They all interpolate."""
    from fastlowess import Lowess
    from skmisc.loess import loess

    def by_scikit_misc() -> np.ndarray:
        family = "symmetric" if passes else "gaussian"
        model = loess(
            x, y, span=0.3, degree=1, family=family, iterations=passes + 1, trace_hat="approximate"
        )
        model.fit()
        return np.array(model.outputs.fitted_values)

    fast = Lowess(0.3, iterations=passes, delta=0.01, boundary_policy="noboundary", parallel=False)
    jobs = {
        "statsmodels, delta=0.01": lambda: lowess(
            y, x, frac=0.3, it=passes, delta=0.01, return_sorted=False
        ),
        "fastlowess, delta=0.01": lambda: fast.fit(x, y).y,
        "scikit-misc's loess": by_scikit_misc,
    }
    in_order = f"lowess(x[rows], y[rows], f = 0.3, iter = {passes}, delta = 0.01)$y"
    call = f"{{rows <- order(x); replace(y, rows, {in_order})}}"
    results = {name: best_time(job, repeats) for name, job in jobs.items()}
    return results | {"R's lowess, delta=0.01": in_r("stats", call, x, y, repeats)}


@row("C3")
def robust_span() -> Iterator[Race]:
    """All errors are those of the fit without robustness passes, which has a direct definition."""
    x, y = make_data(N)
    k = 3 * N // 10 - 1
    radii = [np.partition(np.abs(x - a), k)[k] for a in x[SAMPLE]]
    truth = [
        fit_at(x, y, a, weights_at(x, a, radius, "tricube"), 1)
        for a, radius in zip(x[SAMPLE], radii, strict=True)
    ]

    def error(fitted: np.ndarray) -> float:
        return np.abs(fitted[SAMPLE] - truth).max() / np.abs(y).mean()

    ours = best_time(lambda: ps.lowess(x, y, span=0.3).predict())[0]
    job = "LOWESS", ours, error(ps.lowess(x, y, span=0.3, iterations=0).predict())
    plain = lowess_peers(x, y, passes=0, repeats=1)
    yield from fastest_first(
        Race(*job, name, time, error(plain[name][1]), 3 if "statsmodels" in name else 1)
        for name, (time, _) in lowess_peers(x, y, passes=3, repeats=2).items()
    )


def per_call(*jobs: Callable[[], object]) -> list[float]:
    """For calls too short to time one at a time."""
    batches = (lambda job=job: [job() for _ in range(200)] for job in jobs)
    return [time / 200 for time, _ in best_times(*batches, repeats=75)]


@row("G1")
def one_query() -> Iterator[Race | Limit]:
    x, y = make_data(N)
    fit = ps.local_polynomial(x, y, bandwidth=0.02)
    grid = np.linspace(0, 1, 400)
    table, places = fit.predict(grid), itertools.cycle(x[:1000].tolist())
    ours, peer = per_call(
        lambda: fit.predict(next(places)), lambda: np.interp(next(places), grid, table)
    )
    answers = [fit.predict(x), np.interp(x, grid, table)]
    error, peer_error = regression_errors(answers, x, y, 0.02, "gaussian", 1)
    yield Race("one query", ours, error, "np.interp on 400 points", peer, peer_error, 0.1)
    for name, options in (
        ("Epanechnikov", {"kernel": "epanechnikov", "bandwidth": 0.05}),
        ("default", {}),
    ):
        other = ps.local_polynomial(x, y, **options)
        times = per_call(*(lambda f=f: f.predict(next(places)) for f in (other, fit)))
        yield Limit(f"the {name} fit's", times[0] / times[1])


@row("G2")
def small_fit() -> Iterator[Race]:
    """The peer fits one line, so its error is that of a different model."""
    x, y = make_data(100)
    jobs = (
        lambda: ps.local_polynomial(x, y, bandwidth=0.1).predict(),
        lambda: np.polyval(np.polyfit(x, y, 1), x),
    )
    truth = [fit_at(x, y, a, weights_at(x, a, 0.1, "gaussian"), 1) for a in x]
    errors = (np.abs(job() - truth).max() / np.abs(y).mean() for job in jobs)
    ours, peer = zip(per_call(*jobs), errors, strict=True)
    yield Race("fit and predict, n = 100", *ours, "np.polyfit", *peer, 0.8)


@row("G3")
def start_up() -> Iterator[Limit]:
    def importing(module: str) -> float:
        timed = f"from time import perf_counter as t; s = t(); import {module}; print(t() - s)"
        runs = (subprocess.check_output([sys.executable, "-c", timed]) for _ in range(9))
        return min(map(float, runs))

    yield Limit("import over NumPy's", importing("pysmooth") / importing("numpy"), most=1.5)
