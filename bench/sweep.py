"""Look for cliffs: `python bench/sweep.py [--rows N] [--columns D ...] [CALL ...]`.

Times every estimator and method at n and 4n rows, on each shape of data. It prints the time on
uniform data, and every case that grows faster than n^1.5, costs over five times as much, or is
refused. A prefix picks a group of calls. At the end it lists the slowest cases. Calls that have no
option for cycles, places or categories treat those columns as plain numbers.
"""

import argparse
import os
import signal
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from harness import make_data
from matplotlib.figure import Figure

import pysmooth as ps

SHAPES = ("uniform", "lognormal", "clusters", "rounded", "0/1", "collinear")
# In these, the last column is a cycle or a category, or both of two columns are a place.
KINDS = ("cycle", "category", "places")
MOST_GROWTH, MOST_COST = 8, 5
# Shorter times are mostly noise and fixed costs.
LEAST_SECONDS = 0.05
# So many cases are listed at the end.
SLOWEST = 20


class Data(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    # A bandwidth that suits the number of columns. With a category it has an entry for each.
    h: Any
    # The options that describe a cycle, a category or a place.
    kinds: dict[str, Any]

    @property
    def window(self) -> dict[str, Any]:
        return {"bandwidth": self.h} | self.kinds

    def kinds_but(self, option: str) -> dict[str, Any]:
        return {name: value for name, value in self.kinds.items() if name != option}

    @property
    def some(self) -> np.ndarray:
        return self.x[:100]

    @property
    def labels(self) -> np.ndarray:
        """Twenty rows have each."""
        return np.arange(len(self.x)) // 20


def polynomial(d: Data, **options: Any) -> Any:
    return ps.local_polynomial(d.x, d.y, **d.window | options)


def logistic(d: Data, **options: Any) -> Any:
    return ps.local_likelihood(d.x, d.y > 0, family="binomial", **d.window | options)


def quantile(d: Data, **options: Any) -> Any:
    return ps.local_quantile(d.x, d.y, **d.window | options)


def varying(d: Data, **options: Any) -> Any:
    z = np.random.default_rng(1).normal(size=len(d.y))
    return ps.varying_coefficients(d.x, d.y + z, z, **d.window | options)


def additive(d: Data, **options: Any) -> Any:
    return ps.additive_model(d.x, d.y, **d.kinds_but("metric") | options)


def knn(d: Data, **options: Any) -> Any:
    return ps.knn_regression(d.x, d.y, **d.kinds_but("categorical") | options)


def index(d: Data) -> Any:
    return ps.NeighborIndex(d.x, **d.kinds_but("categorical"))


def density(d: Data, **options: Any) -> Any:
    return ps.kernel_density(d.x, **d.window | options)


def conditional(d: Data) -> Any:
    joint = ps.kernel_density(np.c_[d.y, d.x], bandwidth=np.min(d.h))
    return joint.conditional({0: 0.0}).pdf(d.some)


def smooth(d: Data, **options: Any) -> Any:
    """On the uneven axis that the distinct values of x make."""
    x, rows = np.unique(d.x, return_index=True)
    return ps.smooth(d.y[rows], x=x, **options)


def plot(fit: Any) -> Any:
    return fit.plot(Figure().subplots())


Call = Callable[[Data], Any]
# By the most columns that they take.
CALLS: dict[float, dict[str, Call]] = {
    np.inf: {
        "polynomial.default": lambda d: polynomial(d, bandwidth="auto").predict(),
        "polynomial.predict": lambda d: polynomial(d).predict(),
        "polynomial.compact": lambda d: polynomial(
            d, bandwidth=2 * d.h, kernel="epanechnikov"
        ).predict(),
        "polynomial.gradient": lambda d: polynomial(d).gradient(),
        "polynomial.hessian": lambda d: polynomial(d, degree=2).hessian(d.some),
        "polynomial.local_degree": lambda d: polynomial(d).local_degree(),
        "polynomial.effective_df": lambda d: polynomial(d).effective_df,
        "polynomial.interval": lambda d: polynomial(d).interval(d.some),
        "polynomial.clusters": lambda d: polynomial(d, clusters=d.labels).interval(d.some),
        "polynomial.prediction_interval": lambda d: polynomial(d).prediction_interval(),
        "polynomial.to_frame": lambda d: polynomial(d).to_frame(),
        "polynomial.by": lambda d: polynomial(d, by=d.labels).predict(),
        "lowess": lambda d: ps.lowess(d.x, d.y, span=0.1, **d.kinds).predict(),
        "local_moments": lambda d: ps.local_moments(d.x, d.y, d.x, bandwidth=d.h).solve(),
        "kernel_regression": lambda d: ps.kernel_regression(d.x, d.y, **d.window).predict(),
        "likelihood.default": lambda d: logistic(d, bandwidth="auto").predict(d.some),
        "likelihood.predict": lambda d: logistic(d).predict(),
        "likelihood.gradient": lambda d: logistic(d).gradient(d.some),
        "likelihood.effective_df": lambda d: logistic(d).effective_df,
        "likelihood.interval": lambda d: logistic(d).interval(d.some),
        "quantile.default": lambda d: quantile(d, bandwidth="auto").predict(d.some),
        "quantile.predict": lambda d: quantile(d).predict(),
        "quantile.interval": lambda d: quantile(d).interval(d.some),
        "varying.default": lambda d: varying(d, bandwidth="auto").predict(),
        "varying.coefficients": lambda d: varying(d).coefficients(),
        "varying.interval": lambda d: varying(d).interval(d.some),
        "varying.aicc": lambda d: varying(d).aicc,
        "additive.default": lambda d: additive(d).predict(),
        "additive.binomial": lambda d: ps.additive_model(d.x, d.y > 0, family="binomial").predict(),
        "additive.clusters": lambda d: additive(d, clusters=d.labels).interval(),
        "additive.random": lambda d: ps.additive_model(
            np.c_[d.labels, d.x], d.y, random=[0]
        ).interval(),
        "additive.summary": lambda d: additive(d).summary(),
        "additive.effects": lambda d: additive(d).effects(),
        "additive.gradient": lambda d: additive(d).gradient(),
        "additive.contrast": lambda d: additive(d).contrast(d.x, d.x[0]),
        "additive.prediction_interval": lambda d: additive(d).prediction_interval(),
        "additive.to_frame": lambda d: additive(d).to_frame(),
        "additive.plot": lambda d: additive(d).plot(Figure().subplots(), term=0),
        "knn.default": lambda d: knn(d).predict(),
        "knn.prediction_interval": lambda d: knn(d, k=10).prediction_interval(),
        "histogram.default": lambda d: ps.histogram_regression(d.x, d.y).predict(),
        "histogram.cells": lambda d: ps.histogram_regression(d.x, d.y, bandwidth=d.h).cells(),
        "kernel_sum": lambda d: ps.kernel_sum(d.x, values=d.y, **d.window),
        "density.default": lambda d: density(d, bandwidth="auto").pdf(),
        "density.adaptive": lambda d: density(d, bandwidth="adaptive").pdf(),
        "density.cv": lambda d: density(d, bandwidth="cv"),
        "density.exclude_self": lambda d: density(d).logpdf(exclude_self=True),
        "density.gradient": lambda d: density(d).gradient(),
        "density.sample": lambda d: density(d).sample(len(d.x), rng=0),
        "density.height": lambda d: density(d).height(0.9),
        "density.modes": lambda d: density(d).modes(),
        "density.marginal": lambda d: density(d).marginal(0).pdf(),
        "density.conditional": conditional,
        "density.to_frame": lambda d: density(d).to_frame(),
        "classifier": lambda d: ps.plugin_classifier(d.x, d.y > 0).predict(d.x),
        "neighbors.nearest": lambda d: index(d).nearest(d.x, k=10),
        "neighbors.count": lambda d: index(d).count(d.x, radius=np.min(d.h)),
        "neighbors.within": lambda d: index(d).within(d.some, radius=np.min(d.h)),
        "neighbors.cover": lambda d: ps.cover(d.x, radius=np.min(d.h)),
        "projection": lambda d: ps.random_projection(d.x.shape[1], 1, rng=0).transform(d.x),
    },
    3: {
        "polynomial.tabulate": lambda d: polynomial(d).tabulate(tolerance=1e-3)(d.x),
        "density.tabulate": lambda d: density(d).tabulate(tolerance=1e-3)(d.x),
    },
    2: {
        "polynomial.plot": lambda d: plot(polynomial(d)),
        "likelihood.plot": lambda d: plot(logistic(d)),
        "quantile.plot": lambda d: plot(quantile(d)),
        "density.plot": lambda d: plot(density(d)),
    },
    1: {
        "polynomial.plugin": lambda d: polynomial(d, bandwidth="plugin").predict(),
        "polynomial.adaptive": lambda d: polynomial(d, bandwidth="adaptive").predict(),
        "polynomial.band": lambda d: polynomial(d).interval(simultaneous=True),
        "polynomial.serial": lambda d: polynomial(d, noise="serial").interval(),
        "spline.default": lambda d: ps.smoothing_spline(d.x, d.y).predict(),
        "spline.band": lambda d: ps.smoothing_spline(d.x, d.y).interval(simultaneous=True),
        "spline.serial": lambda d: ps.smoothing_spline(d.x, d.y, noise="serial").interval(),
        "density.cdf": lambda d: density(d).cdf(d.x),
        "density.ppf": lambda d: density(d).ppf(np.linspace(0, 1, len(d.x))),
        "density.region": lambda d: density(d).region(0.9),
        "smooth.default": smooth,
        "smooth.gaussian": lambda d: smooth(d, bandwidth=d.h),
        "smooth.median": lambda d: smooth(d, bandwidth=d.h, kernel="uniform", degree=0, q=0.5),
        "smooth.past": lambda d: smooth(d, bandwidth=d.h, side="past"),
        "smooth.series": lambda d: ps.smooth(d.y.reshape(4, -1), axis=1),
        "smooth.image": lambda d: ps.smooth(d.y.reshape(20, -1), axis=(0, 1), bandwidth=2),
    },
}


def make(n: int, dim: int, shape: str) -> Data:
    x, y = make_data(n, dim, shape)
    x, h = x.reshape(n, dim), 0.03 * dim
    if shape == "0/1":
        x[:, -1] = x[:, -1] > 0.5
    elif shape == "collinear":
        x[:, -1] = 1.8 * x[:, 0] + 32
    elif shape == "cycle":
        return Data(x, y, h, {"period": [None] * (dim - 1) + [1]})
    elif shape == "category":
        x[:, -1] = np.floor(5 * x[:, -1])
        return Data(x, y, np.r_[[h] * (dim - 1), 0.1], {"categorical": [dim - 1]})
    elif shape == "places":
        return Data(x * [20, 30], y, 2700 * h, {"metric": "earth"})
    return Data(x, y, h, {})


def time_is_up(*_: Any) -> None:
    raise TimeoutError


def seconds(call: Call, data: Data, limit: float) -> float:
    """The processor's, which other work on the machine changes little. It is NaN if the call is
    refused, and infinite if it is stopped after `limit` seconds."""
    start = time.process_time()
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        with warnings.catch_warnings(action="ignore"):
            call(data)
    except ValueError as error:
        print(f"  {type(error).__name__}: {error}")
        return np.nan
    except TimeoutError:
        return np.inf
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return time.process_time() - start


def sweep(
    call: Call, n: int, dim: int, shapes: list[str], limit: float
) -> tuple[dict[str, float], list[str]]:
    """The time for 4n rows of each shape, and what stands out."""
    # The first call imports what it needs.
    seconds(call, make(200, 1, "uniform"), limit=0)
    times, found = {}, []
    for shape in dict.fromkeys(["uniform", *shapes]):
        times[shape] = large = seconds(call, make(4 * n, dim, shape), limit)
        if np.isnan(large):
            found.append(f"{shape} is refused")
        elif np.isinf(large):
            found.append(f"{shape} was stopped")
        elif large > LEAST_SECONDS:
            if (growth := large / seconds(call, make(n, dim, shape), limit)) > MOST_GROWTH:
                found.append(f"{shape} grows {growth:.0f}×")
            if (cost := large / times["uniform"]) > MOST_COST:
                found.append(f"{shape} costs {cost:.0f}×")
    return times, found


def main() -> None:
    names = sorted(name for group in CALLS.values() for name in group)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", nargs="*", help=", ".join(names))
    parser.add_argument("--rows", type=int, default=4000, help="a multiple of 20")
    parser.add_argument("--columns", type=int, nargs="+", default=[1, 2, 3, 5, 10])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES + KINDS, default=SHAPES + KINDS)
    parser.add_argument("--limit", type=float, default=60, help="the most seconds for a call")
    signal.signal(signal.SIGALRM, time_is_up)
    arguments, cases = parser.parse_args(), []
    for dim in arguments.columns:
        calls = {k: v for most, group in CALLS.items() if dim <= most for k, v in group.items()}
        unfit = {"places": dim != 2, "category": dim == 1}
        shapes = [shape for shape in arguments.shapes if not unfit.get(shape)]
        for name in sorted(k for k in calls if k.startswith(tuple(arguments.calls) or "")):
            times, found = sweep(calls[name], arguments.rows, dim, shapes, arguments.limit)
            print(f"{name}, {dim}-D: {times['uniform']:.2g} s. {', '.join(found)}", flush=True)
            cases += [(t, f"{name}, {dim}-D, {shape}") for shape, t in times.items() if t > 0]
    print("The slowest:")
    for spent, case in sorted(cases, reverse=True)[:SLOWEST]:
        print(f"  {case}: {spent:.2g} s")


if __name__ == "__main__":
    main()
