"""How often 95% limits hold under survey weights.

    python bench/survey_coverage.py [REPEATS]

Each cell gives the coverage, and the mean standard error over the centres' standard deviation.
"""

import sys
import warnings
from collections.abc import Callable

import numpy as np
from scipy import special, stats

import pysmooth as ps

AT = np.array([0.25, 0.5, 0.75])


def chance(x: np.ndarray) -> np.ndarray:
    return special.expit(x - 3.5)


def fit_of(function: Callable, **options: object) -> Callable:
    return lambda x, y, weights: function(x, y, weights=weights, bandwidth=0.15, **options)


# The responses in the population, the fit, and its target.
MODELS = {
    "polynomial, events": (
        lambda x, rng: 1.0 * (rng.random(len(x)) < chance(x)),
        fit_of(ps.local_polynomial),
        chance(AT),
    ),
    "polynomial": (lambda x, rng: rng.normal(x), fit_of(ps.local_polynomial), AT),
    "binomial": (
        lambda x, rng: 1.0 * (rng.random(len(x)) < chance(x)),
        fit_of(ps.local_likelihood, family="binomial"),
        chance(AT),
    ),
    "poisson": (
        lambda x, rng: rng.poisson(np.exp(x - 2)),
        fit_of(ps.local_likelihood, family="poisson"),
        np.exp(AT - 2),
    ),
    "gamma": (
        lambda x, rng: rng.exponential(np.exp(x)),
        fit_of(ps.local_likelihood, family="gamma"),
        np.exp(AT),
    ),
    "quantile 0.9": (
        lambda x, rng: rng.normal(x),
        fit_of(ps.local_quantile, q=0.9),
        AT + stats.norm.ppf(0.9),
    ),
}
# From whether a row's response is high, to its chance of being sampled.
DESIGNS = {
    "high oversampled": lambda high, rng: np.where(high, 0.4, 0.04),
    "high undersampled": lambda high, rng: np.where(high, 0.025, 0.1),
    "unrelated": lambda high, rng: np.minimum(0.05 * rng.lognormal(0, 0.8, len(high)), 1),
}


def draw(responses: Callable, fit: Callable, design: Callable, rng: np.random.Generator) -> tuple:
    x = rng.random(30_000)
    y = responses(x, rng)
    chances = design(y > np.quantile(y, 0.85), rng)
    kept = rng.random(len(x)) < chances
    limits = fit(x[kept], y[kept], 1 / chances[kept]).interval(AT)
    return limits.center, limits.standard_error, limits.lower, limits.upper


def main() -> None:
    warnings.simplefilter("ignore")
    repeats, rng = int(sys.argv[1]) if len(sys.argv) > 1 else 200, np.random.default_rng(0)
    print(" " * 18, *(f"{name:>18}" for name in DESIGNS))
    for name, (responses, fit, truth) in MODELS.items():
        cells = []
        for design in DESIGNS.values():
            draws = [draw(responses, fit, design, rng) for _ in range(repeats)]
            center, error, lower, upper = np.moveaxis(draws, 1, 0)
            held, ratio = (lower <= truth) & (truth <= upper), error / center.std(axis=0)
            cells.append(f"{held.mean():13.2f} {ratio.mean():4.2f}")
        print(f"{name:18}", *cells, flush=True)


if __name__ == "__main__":
    main()
