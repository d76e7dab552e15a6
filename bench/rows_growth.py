"""Rows W: calls that would be quadratic if each query visited its window's rows. W7 needs Rscript,
with locfit."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from harness import Limit, Race, best_time, make_data, row
from peers_in_r import in_r
from rows_cliffs import beside, fitting, normal, seconds
from scipy import special

import pysmooth as ps

H = 0.04
# Its Gaussian kernel has a standard deviation of h / 2.5.
LOCFIT = f"""predict(locfit.raw(cbind(data$V1, data$V2), y, family = "binomial", deg = 1,
                                kern = "gauss", alpha = c(0, {2.5 * H}), maxk = 1000),
                     cbind(data$V1, data$V2))"""


def events(n: int) -> tuple[np.ndarray, np.ndarray]:
    x = make_data(n, 2)[0]
    links = 2 * np.sin(6 * x.sum(axis=1) / np.sqrt(2)) - 1
    return x, np.random.default_rng(1).random(n) < special.expit(links)


def places(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Over 20° of latitude by 30° of longitude."""
    x, y = make_data(n, 2)
    return x * [20, 30] + [30, -10], y


def growth(what: str, prepare: Callable[[int], Callable[[], Any]], most: float) -> Iterator[Limit]:
    small, large = seconds(prepare(10**4)), seconds(prepare(10**5), 1)
    yield Limit(f"{what}, n = 1e5", large, " s", most=most)
    yield Limit("n × 10", large / small, most=15)


@row("W1")
def quantile_at_its_rows() -> Iterator[Limit]:
    def prepare(n: int) -> Callable[[], Any]:
        x, y = make_data(n)
        return lambda: ps.local_quantile(x, y, bandwidth=0.02).predict()

    yield from growth("a quantile at its own rows", prepare, 3)


@row("W2")
def logistic_limits() -> Iterator[Limit]:
    def prepare(n: int) -> Callable[[], Any]:
        x, y = events(n)
        return lambda: ps.local_likelihood(x, y, family="binomial", bandwidth=0.05).interval()

    yield from growth("limits for a logistic surface", prepare, 20)


@row("W3")
def poisson_limits() -> Iterator[Limit]:
    def prepare(n: int) -> Callable[[], Any]:
        rng = np.random.default_rng(1)
        x = np.c_[make_data(n)[0], rng.integers(2, size=n)]
        y = rng.poisson(np.exp(np.sin(6 * x[:, 0]) + x[:, 1] / 2))
        options = {"family": "poisson", "bandwidth": [0.02, 0.3], "categorical": [1]}
        return lambda: ps.local_likelihood(x, y, **options).interval()

    yield from growth("Poisson limits beside a category", prepare, 9.8)


@row("W4")
def limits_in_space() -> Iterator[Limit]:
    def prepare(n: int) -> Callable[[], Any]:
        x, y = make_data(n, 3)
        return lambda: ps.local_polynomial(x, y, bandwidth=0.06).interval(x[:100])

    yield from growth("limits at 100 points, 3-D", prepare, 2.2)


@row("W5")
def limits_on_the_earth() -> Iterator[Limit]:
    def prepare(n: int) -> Callable[[], Any]:
        x, y = places(n)
        return lambda: ps.local_polynomial(x, y, bandwidth=80, metric="earth").interval(x[:100])

    yield from growth("limits at 100 places, 80 km", prepare, 1.28)


@row("W6")
def coefficients_on_the_earth() -> Iterator[Limit]:
    def prepare(n: int) -> Callable[[], Any]:
        (x, y), z = places(n), np.random.default_rng(1).normal(size=n)
        options = {"bandwidth": 80, "metric": "earth"}
        return lambda: ps.varying_coefficients(x, y + z, z, **options).coefficients()

    yield from growth("one varying slope, 80 km", prepare, 0.36)


@row("W7")
def logistic_surface() -> Iterator[Race]:
    """The peer is timed on a tenth of the rows, and scaled. Its error is on those rows."""

    def job(x: np.ndarray, y: np.ndarray) -> Any:
        return ps.local_likelihood(x, y, family="binomial", bandwidth=H).predict()

    def error(x: np.ndarray, y: np.ndarray, found: np.ndarray) -> float:
        misses = []
        for a, value in zip(x[:5], found, strict=False):
            u = (x - a) / H
            terms, beta = np.vstack([np.ones(len(u)), u.T]), np.zeros(3)
            weighted = terms * np.exp(-(u * u).sum(axis=1) / 2)
            for _ in range(8):
                p = special.expit(beta @ terms)
                beta += np.linalg.solve((weighted * (p * (1 - p))) @ terms.T, weighted @ (y - p))
            misses.append(abs(special.expit(beta[0]) - value))
        return max(misses)

    x, y = events(10**6)
    ours, values = best_time(lambda: job(x, y), 1)
    some = x[: 10**5], y[: 10**5]
    peer, theirs = in_r("locfit", LOCFIT, *some)
    what, errors = "local logistic, 2-D, n = 1e6", (error(x, y, values), error(*some, theirs))
    yield Race(what, ours, errors[0], "locfit, scaled", 10 * peer, errors[1], 10)


@row("W8")
def limits_beside_predictions() -> Iterator[Limit]:
    x, y = make_data(10**6)
    limits = seconds(lambda: ps.local_polynomial(x, y, bandwidth=0.02).interval())
    yield Limit("interval() over predict()", limits / fitting(x, y, bandwidth=0.02), most=6)


@row("W9")
def far_rows_and_pictures() -> Iterator[Limit]:
    from matplotlib.figure import Figure

    easy = fitting(*make_data(10**6), bandwidth=0.02)
    for shape in "lognormal", "outlier":
        yield beside(f"{shape} x", fitting(*make_data(10**6, 1, shape), bandwidth=0.02), easy)
    for n in 20_000, 200_000:
        density = ps.kernel_density(normal(n, 3)[0])
        yield Limit(f"modes, 3-D, n = {n}", seconds(density.modes, 1), " s", most=4)
    x, y = make_data(200_000, 2)
    plot = seconds(lambda: ps.local_quantile(x, y).plot(Figure().subplots()), 1)
    yield Limit("the default quantile's contours, n = 200000", plot, " s", most=4)


@row("W10")
def limits_of_coefficients() -> Iterator[Limit]:
    def prepare(n: int, make: Callable[[int], Any], **options: Any) -> Callable[[], Any]:
        (x, y), z = make(n), np.random.default_rng(1).normal(size=n)
        return lambda: ps.varying_coefficients(x, y + z, z, **options).interval()

    plane = partial(prepare, make=partial(make_data, dim=2), bandwidth=0.05)
    yield from growth("limits of a varying slope, 2-D", plane, 5)
    yield from growth(
        "the same, 80 km", partial(prepare, make=places, bandwidth=80, metric="earth"), 10
    )
