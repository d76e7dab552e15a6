"""Rows H1 and H2: local likelihood and quantiles. They need Rscript, with locfit and quantreg."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from growth import by_threads
from harness import Limit, Race, best_time, make_data, row
from peers_in_r import in_r
from scipy import optimize, special

import pysmooth as ps

H, LEVEL, GRID = 0.02, 0.9, np.linspace(0, 1, 200)
# Its Gaussian kernel has a standard deviation of h / 2.5.
LOCFIT = f"""predict(locfit.raw(x, y, family = "binomial", deg = 1, kern = "gauss",
                                alpha = c(0, {2.5 * H}), maxk = 1000), x)"""
# Its points are evenly spaced over the range of x, and each costs the same.
LPRQ_POINTS = 20
LPRQ = f"lprq(x, y, h = {H}, tau = {LEVEL}, m = {LPRQ_POINTS})$fv"


def window(x: np.ndarray, y: np.ndarray, a: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    near = np.abs(x - a) < 10 * H
    u = (x[near] - a) / H
    return np.array([np.ones(len(u)), u]), np.exp(-u * u / 2), y[near]


def logistic_at(x: np.ndarray, y: np.ndarray, a: float) -> float:
    (terms, weights, events), beta = window(x, y, a), np.zeros(2)
    for _ in range(10):
        p = special.expit(beta @ terms)
        information = (terms * weights * p * (1 - p)) @ terms.T
        beta += np.linalg.solve(information, terms @ (weights * (events - p)))
    return special.expit(beta[0])


def quantile_at(x: np.ndarray, y: np.ndarray, a: float) -> float:
    terms, weights, near = window(x, y, a)
    bounds = np.outer(weights, [LEVEL - 1, LEVEL])
    found = optimize.linprog(-near, None, None, terms, [0, 0], bounds, options={"presolve": False})
    return -found.eqlin.marginals[0]


def events(n: int) -> tuple[np.ndarray, np.ndarray]:
    x = make_data(n)[0]
    return x, np.random.default_rng(1).random(n) < special.expit(2 * np.sin(6 * x) - 1)


@row("H1")
def logistic() -> Iterator[Race | Limit]:
    def job(x: np.ndarray, y: np.ndarray, workers: int = 1) -> Any:
        return ps.local_likelihood(x, y, family="binomial", bandwidth=H, workers=workers).predict()

    x, y = events(10**6)
    ours, values = best_time(lambda: job(x, y))
    peer, theirs = in_r("locfit", LOCFIT, x, y)
    truth = np.array([logistic_at(x, y, a) for a in x[:20]])
    errors = [np.abs(found[:20] - truth).max() for found in (values, theirs)]
    yield Race("local logistic, n = 1e6", ours, errors[0], "locfit", peer, errors[1], 50)
    yield by_threads(lambda workers: job(x, y, workers))
    x, y = events(10**7)
    yield Limit("n × 10", best_time(lambda: job(x, y))[0] / ours, most=15)


@row("H2")
def quantile() -> Iterator[Race | Limit]:
    """The peer is timed at a tenth of the points, and scaled."""

    def fit(x: np.ndarray, y: np.ndarray, workers: int = 1) -> Any:
        return ps.local_quantile(x, y, q=LEVEL, bandwidth=H, workers=workers)

    x, y = make_data(10**5)
    ours = best_time(lambda: fit(x, y).predict(GRID))[0]
    peer, theirs = in_r("quantreg", LPRQ, x, y)
    at = np.linspace(x.min(), x.max(), LPRQ_POINTS)[::6]
    truth = np.array([quantile_at(x, y, a) for a in at])
    errors = [np.abs(found - truth).max() for found in (fit(x, y).predict(at), theirs[::6])]
    peer *= len(GRID) / LPRQ_POINTS
    yield Race("0.9 quantile at 200 points", ours, errors[0], "lprq, scaled", peer, errors[1], 200)
    yield by_threads(lambda workers: fit(x, y, workers).predict(GRID))
    x, y = make_data(10**6)
    yield Limit("n × 10", best_time(lambda: fit(x, y).predict(GRID))[0] / ours, most=15)
