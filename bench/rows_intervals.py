"""Rows E1 and E2: confidence intervals, for independent rows and for dependent ones."""

from collections.abc import Iterator

import numpy as np
from exact import fit_at, weights_at
from harness import Limit, Race, best_time, make_data, row
from nprobust import lprobust
from scipy.signal import lfilter

import pysmooth as ps


def centre_errors(
    results: list[np.ndarray], x: np.ndarray, y: np.ndarray, at: np.ndarray, h: float
) -> list[float]:
    """Each result's largest distance from the local quadratic, over the mean of |y|."""
    truth = [fit_at(x, y, a, weights_at(x, a, h, "epanechnikov"), 2) for a in at]
    return [np.abs(result - truth).max() / np.abs(y).mean() for result in results]


@row("E1")
def intervals() -> Iterator[Race | Limit]:
    """The errors are those of the bias-corrected centres. The two standard errors are not the same
    quantity: the peer takes residuals from each query's polynomial, and we from each row's own."""
    (x, y), at, h = make_data(10**5), np.linspace(0, 1, 200), 0.05
    ours, limits = best_time(
        lambda: ps.local_polynomial(x, y, bandwidth=h, kernel="epanechnikov").interval(at)
    )
    peer, table = best_time(
        lambda: lprobust(y, x, eval=at, h=h, b=h, p=1, kernel="epa", vce="hc3").Estimate
    )
    errors = centre_errors([limits.center, table["tau.bc"].to_numpy()], x, y, at, h)
    yield Race("intervals at 200 points", ours, errors[0], "nprobust", peer, errors[1], 30)
    gap = np.abs(limits.standard_error / table["se.rb"].to_numpy() - 1).max()
    yield Limit("largest gap between the standard errors", 100 * gap, "%")

    x, y = make_data(10**6)
    for kernel, h in ("gaussian", 0.02), ("epanechnikov", 0.05):

        def fit(kernel: str = kernel, h: float = h) -> ps.LocalPolynomialFit:
            return ps.local_polynomial(x, y, bandwidth=h, kernel=kernel)

        predicting = best_time(lambda: fit().predict())[0]
        pointwise = best_time(lambda: fit().interval())[0]
        yield Limit(f"{kernel} intervals over predictions, n = 1e6", pointwise / predicting)
        band = best_time(lambda: fit().interval(simultaneous=True))[0]
        yield Limit(f"{kernel} band over predictions, n = 1e6", band / predicting)


@row("E2")
def dependent_rows() -> Iterator[Limit]:
    """Each fit with its intervals at all rows, over the same on independent rows."""
    rng, n = np.random.default_rng(0), 10**6
    clusters, noise = rng.integers(n // 10, size=n), rng.normal(0, 0.3, n)
    offsets, serial = rng.normal(0, 0.3, n // 10)[clusters], lfilter([0.75**0.5], [1, -0.5], noise)

    def seconds(x: np.ndarray, errors: np.ndarray, **options: object) -> float:
        y = np.sin(6 * x.sum(axis=1)) + errors
        return best_time(lambda: ps.local_polynomial(x, y, workers=1, **options).interval())[0]

    times, line, plane = np.sort(rng.random((n, 1)), axis=0), rng.random((n, 1)), rng.random((n, 2))
    for name, options in ("default", {}), ("h = 0.02", {"bandwidth": 0.02}):
        ratio = seconds(times, serial, noise="serial", **options) / seconds(times, noise, **options)
        yield Limit(f"serial over independent, {name}, n = 1e6", ratio, most=3)
    for name, x, options in [
        ("default", line, {}),
        ("h = 0.02", line, {"bandwidth": 0.02}),
        ("2 columns, h = 0.05", plane, {"bandwidth": 0.05}),
    ]:
        clustered = seconds(x, noise + offsets, clusters=clusters, **options)
        yield Limit(
            f"clusters over none, {name}, n = 1e6", clustered / seconds(x, noise, **options), most=3
        )
