"""Rows H4 and P1 to P4: additive models and smoothing splines. They need Rscript, with mgcv.

The errors are root mean squares against the truth, at the rows.
"""

from collections.abc import Callable, Iterator

import numpy as np
from additive_accuracy import BAM, SMOOTHS, eight_columns, error
from growth import extra_memory
from harness import Limit, Race, best_time, make_data, row
from peers_in_r import in_r
from scipy import special

import pysmooth as ps


def race(
    job: str,
    fit: Callable[[], ps.AdditiveFit],
    call: str,
    data: tuple[np.ndarray, ...],
    floor: float,
) -> Race:
    x, y, truth = data
    ours, found = best_time(lambda: fit().predict(), 5)
    peer, theirs = in_r("mgcv", call, x, y, repeats=3)
    return Race(job, ours, error(found, truth), "mgcv's bam", peer, error(theirs, truth), floor)


@row("H4")
def additive() -> Iterator[Race | Limit]:
    x, y, _ = data = eight_columns(np.random.default_rng(0), 10**5)
    yield race("8 columns, n = 1e5", lambda: ps.additive_model(x, y), BAM, data, 2.5)
    yield Limit("with its summary", best_time(lambda: ps.additive_model(x, y).summary())[0], " s")


@row("P1")
def large_additive() -> Iterator[Race | Limit]:
    x, y, _ = data = eight_columns(np.random.default_rng(0), 10**6)
    yield race("8 columns, n = 1e6", lambda: ps.additive_model(x, y), BAM, data, 10)
    memory = extra_memory("ps.additive_model(x, y).predict()", 10**6, 8)
    yield Limit("extra memory, over the data's", memory / (8 * 9), most=3)


@row("P2")
def binomial() -> Iterator[Race | Limit]:
    rng = np.random.default_rng(0)
    x, _, links = eight_columns(rng, 10**5)
    chances = special.expit((links - links.mean()) / 2)
    y = 1.0 * (rng.random(len(x)) < chances)
    call = f"fitted(bam(y ~ {SMOOTHS}, family = binomial, data = data, discrete = TRUE))"
    job = "8 columns, binomial, n = 1e5"
    yield race(job, lambda: ps.additive_model(x, y, family="binomial"), call, (x, y, chances), 3)


@row("P3")
def one_column() -> Iterator[Race | Limit]:
    x, y = make_data(10**6)
    call = "fitted(bam(y ~ s(V1, k = 20), data = data, discrete = TRUE))"
    yield race(
        "1 column, n = 1e6", lambda: ps.smoothing_spline(x, y), call, (x, y, np.sin(6 * x)), 20
    )
    memory = extra_memory("ps.smoothing_spline(x, y).predict()", 10**6, 1)
    yield Limit("extra memory, over the data's", memory / (8 * 2), most=3)
    for family in "binomial", "poisson":
        statement = f"y[:] = y > 0; ps.smoothing_spline(x, y, family={family!r}).predict()"
        memory = extra_memory(statement, 10**6, 1)
        yield Limit(f"the same, {family}", memory / (8 * 2), most=3)


@row("P4")
def random_intercepts() -> Iterator[Race | Limit]:
    def data(n: int, levels: int) -> tuple[np.ndarray, ...]:
        rng = np.random.default_rng(0)
        x = np.c_[rng.random(n), rng.integers(levels, size=n)]
        truth = np.sin(6 * x[:, 0]) + rng.normal(size=levels)[x[:, 1].astype(int)]
        return x, truth + rng.normal(size=n), truth

    x, y, _ = small = data(20_000, 1000)
    formula = 'y ~ s(V1, k = 20) + s(V2, bs = "re")'
    call = f"fitted(bam({formula}, data = transform(data, V2 = factor(V2)), discrete = TRUE))"
    job = "a curve and 1,000 random intercepts, n = 2e4"
    yield race(job, lambda: ps.additive_model(x, y, random=[1]), call, small, 20)
    x, y, _ = data(10**6, 10**5)
    seconds = best_time(lambda: ps.additive_model(x, y, random=[1]).predict(), 1)[0]
    yield Limit("100,000 levels, n = 1e6", seconds, " s")
    statement = "x[:, 1] //= 10 / len(x); ps.additive_model(x, y, random=[1]).predict()"
    memory = extra_memory(statement, 10**6, 2)
    yield Limit("its extra memory, over the data's", memory / (8 * 3), most=3)
