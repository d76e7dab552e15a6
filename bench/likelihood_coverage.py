"""How often the default 95% intervals of `local_likelihood` and `local_quantile` cover the truth.

python bench/likelihood_coverage.py [--repeats 200] [WORD]

Each repeat draws 500 uniform rows, chooses the bandwidth afresh and asks for limits at 21 even
points of [0, 1]. A NaN interval counts as a miss. A word picks the cases whose names hold it.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

import pysmooth as ps

GRID, ROWS = np.linspace(0, 1, 21), 500
Curve = Callable[[np.ndarray], np.ndarray]


class Case(NamedTuple):
    truth: Curve
    fit: Callable[[np.random.Generator, np.ndarray], Any]


def wave(x: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * x)


def binary(logit: Curve) -> Case:
    def fit(rng: np.random.Generator, x: np.ndarray) -> Any:
        y = rng.random(len(x)) < special.expit(logit(x))
        return ps.local_likelihood(x, y, family="binomial", workers=1)

    return Case(lambda x: special.expit(logit(x)), fit)


def shares(correlation: float) -> Case:
    """Out of 20 trials, which are correlated within a row."""

    def truth(x: np.ndarray) -> np.ndarray:
        return special.expit(wave(x) - 1)

    def fit(rng: np.random.Generator, x: np.ndarray) -> Any:
        size = 1 / correlation - 1
        y = rng.binomial(20, rng.beta(size * truth(x), size * (1 - truth(x))))
        return ps.local_likelihood(x, y, family="binomial", trials=20, workers=1)

    return Case(truth, fit)


def counts(log_rate: Curve, shape: float = 1e9) -> Case:
    """Negative binomial, over exposures from 0.5 to 1.5."""

    def fit(rng: np.random.Generator, x: np.ndarray) -> Any:
        exposure = rng.uniform(0.5, 1.5, len(x))
        y = rng.poisson(rng.gamma(shape, np.exp(log_rate(x)) * exposure / shape))
        return ps.local_likelihood(x, y, family="poisson", exposure=exposure, workers=1)

    return Case(lambda x: np.exp(log_rate(x)), fit)


def amounts(shape: Curve) -> Case:
    def fit(rng: np.random.Generator, x: np.ndarray) -> Any:
        y = rng.gamma(shape(x), np.exp(wave(x)) / shape(x))
        return ps.local_likelihood(x, y, family="gamma", workers=1)

    return Case(lambda x: np.exp(wave(x)), fit)


def quantiles(q: float, noise: Any, spread: Curve) -> Case:
    def fit(rng: np.random.Generator, x: np.ndarray) -> Any:
        return ps.local_quantile(
            x, wave(x) + spread(x) * noise.rvs(size=len(x), random_state=rng), q=q, workers=1
        )

    return Case(lambda x: wave(x) + spread(x) * noise.ppf(q), fit)


def subjects(count: int, estimator: str) -> Case:
    """Each has an effect on all its rows, of mean 1 for the Poisson and of median 0 otherwise."""

    def fit(rng: np.random.Generator, x: np.ndarray) -> Any:
        labels = np.arange(len(x)) % count
        if estimator == "poisson":
            y = rng.poisson(np.exp(wave(x) + 1) * rng.gamma(4, 1 / 4, count)[labels])
            return ps.local_likelihood(x, y, family="poisson", clusters=labels, workers=1)
        y = wave(x) + rng.normal(0, 0.4, count)[labels] + rng.normal(0, 0.4, len(x))
        return ps.local_quantile(x, y, clusters=labels, workers=1)

    return Case((lambda x: np.exp(wave(x) + 1)) if estimator == "poisson" else wave, fit)


CASES = {
    "binomial, logit 6x − 5.5": binary(lambda x: 6 * x - 5.5),
    "binomial, logit 2 sin 2πx − 2.5": binary(lambda x: 2 * wave(x) - 2.5),
    "binomial, over-dispersed trials": shares(0.15),
    "poisson, log rate sin 2πx + 1": counts(lambda x: wave(x) + 1),
    "poisson, log rate 3x − 4": counts(lambda x: 3 * x - 4),
    "poisson, over-dispersed": counts(lambda x: 1.5 * wave(x) + 1.5, shape=2),
    "poisson, 15 clusters": subjects(15, "poisson"),
    "gamma, shape 2": amounts(lambda x: 2 + 0 * x),
    "gamma, shape from 1 to 9": amounts(lambda x: 1 + 8 * x),
    "median, normal noise": quantiles(0.5, stats.norm(), lambda x: 0.5 + 0 * x),
    "median, Cauchy noise": quantiles(0.5, stats.cauchy(), lambda x: 0.3 + 0 * x),
    "median, 50 clusters": subjects(50, "median"),
    "quantile 0.9, noise that triples": quantiles(0.9, stats.norm(), lambda x: 0.25 + x / 2),
    "quantile 0.25, exponential noise": quantiles(0.25, stats.expon(), lambda x: 0.5 + 0 * x),
}


def coverage(case: Case, repeats: int, seed: int = 0) -> np.ndarray:
    """At each point of the grid."""
    rng, truth, hits = np.random.default_rng(seed), case.truth(GRID), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ps.SmoothingWarning)
        for _ in range(repeats):
            limits = case.fit(rng, rng.random(ROWS)).interval(GRID)
            hits.append((limits.lower <= truth) & (truth <= limits.upper))
    return np.mean(hits, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("word", nargs="?", default="")
    arguments = parser.parse_args()
    print("| Case | Mean | Worst point | There |\n|---|---|---|---|")
    for name, case in CASES.items():
        if arguments.word in name:
            found = coverage(case, arguments.repeats)
            worst = f"{found.min():.2f} | {GRID[found.argmin()]:.2f}"
            print(f"| {name} | {found.mean():.3f} | {worst} |", flush=True)


if __name__ == "__main__":
    main()
