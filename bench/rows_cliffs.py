"""Rows K: ordinary calls that could fall off the fast routes, each beside an easy twin."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from harness import Limit, best_time, make_data, row

import pysmooth as ps


def normal(n: int, dim: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(n, dim))
    return x, np.sin(x.sum(axis=1)) + rng.normal(0, 0.3, n)


def seconds(job: Callable[[], Any], repeats: int = 3) -> float:
    with warnings.catch_warnings(action="ignore"):
        return best_time(job, repeats)[0]


def fitting(x: np.ndarray, y: np.ndarray, **options: Any) -> float:
    return seconds(lambda: ps.local_polynomial(x, y, **options).predict())


def beside(what: str, hard: float, easy: float) -> Limit:
    return Limit(f"{what}, {hard:.2g} s over {easy:.2g} s", hard / easy, most=3)


@row("K1")
def indicator() -> Iterator[Limit]:
    x, y = normal(64_000, 2)
    twins, lengths = (np.c_[x[:, 0], x[:, 1] > 0], x), [0.5, 0.1]
    yield beside("a 0/1 column", *(fitting(one, y, bandwidth=lengths) for one in twins))

    def interval(x: np.ndarray) -> float:
        return seconds(lambda: ps.local_polynomial(x, y[: len(x)], bandwidth=lengths).interval())

    yield beside("its interval", *(interval(one[:16_000]) for one in twins))


@row("K2")
def collinear() -> Iterator[Limit]:
    x, y = normal(10_000, 2)
    dependent = np.c_[x[:, 0], 1.8 * x[:, 0] + 32]
    yield beside("the default on a dependent column", fitting(dependent, y), fitting(x, y))


@row("K3")
def kept_moments() -> Iterator[Limit]:
    x, y = make_data(16_000, 2)
    kept = seconds(lambda: ps.local_moments(x, y, x, bandwidth=0.1).solve())
    yield beside("local_moments", kept, fitting(x, y, bandwidth=0.1))


@row("K4")
def steep_weights() -> Iterator[Limit]:
    for n in (16_000, 160_000):
        x, y = make_data(n, 2)
        steep = fitting(x, y, bandwidth=0.2, weights=np.exp(-30 * x[:, 0]))
        yield beside(f"weights exp(−30x), n = {n}", steep, fitting(x, y, bandwidth=0.2))
    narrow = fitting(x, y, bandwidth=0.05, weights=np.exp(-30 * x[:, 0]))
    yield beside("the same in narrow windows", narrow, fitting(x, y, bandwidth=0.05))


@row("K5")
def giant() -> Iterator[Limit]:
    x, y = normal(64_000, 2)
    spoilt = np.r_[1e20, y[1:]]
    yield beside("one y of 1e20", *(fitting(x, one, bandwidth=0.3) for one in (spoilt, y)))


@row("K6")
def several_columns() -> Iterator[Limit]:
    def interval(n: int) -> float:
        x, y = normal(n, 5)
        return seconds(lambda: ps.local_polynomial(x, y, bandwidth=0.5).interval(np.zeros(5)), 1)

    def quadratic(n: int) -> float:
        x, y = normal(n, 3)
        return seconds(lambda: ps.local_polynomial(x, y, bandwidth=0.3, degree=2).predict(), 1)

    for what, job, n in (
        ("one interval, 5-D", interval, 16_000),
        ("degree 2, 3-D", quadratic, 40_000),
    ):
        yield Limit(f"{what}, n = {n}", (time := job(n)), " s")
        yield Limit("over a quarter of the rows", time / job(n // 4), most=6)
    x, y = normal(20_000, 3)
    default = seconds(lambda: ps.local_polynomial(x, y).predict(), 1)
    yield Limit("the default, 3-D, n = 20000", default, " s", most=2.7)
