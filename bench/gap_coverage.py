"""How often 95% limits hold at queries that have no row nearby.

    python bench/gap_coverage.py [REPEATS]

Each line gives the share of the finite limits that hold, the share that are NaN, and their median
width. Every curve has a standard deviation near 1.
"""

import sys
import warnings
from collections.abc import Callable

import numpy as np
from scipy.special import expit

import pysmooth as ps

Rng = np.random.Generator
Pair = tuple[np.ndarray, np.ndarray]
CURVES = [
    lambda x, a: 3 * x,
    lambda x, a: 10 * (x - a) ** 2,
    lambda x, a: 1.4 * np.sin(10 * x + 6 * a),
    lambda x, a: 1.4 * np.sin(20 * x + 6 * a),
    lambda x, a: 2.5 * expit(15 * (x - a)),
    lambda x, a: 4 * np.exp(-5 * x),
]


def gap(rng: Rng, n: int, width: float) -> Pair:
    x = rng.uniform(0, 1 - width, n)
    low = (1 - width) / 2
    return np.where(x < low, x, x + width)[:, None], np.linspace(low, 1 - low, 9)[1:-1, None]


def ring(rng: Rng, n: int) -> Pair:
    angles, radii = rng.uniform(0, 2 * np.pi, n), rng.uniform(0.3, 0.5, n)
    x = 0.5 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return x, rng.uniform(0.35, 0.65, (7, 2))


def diagonal(rng: Rng, n: int) -> Pair:
    x = rng.random((n, 1)) + rng.normal(0, 0.08, (n, 2))
    return x, np.array([[0.7, 0.3], [0.2, 0.6], [0.9, 0.5], [0.1, 0.9], [1.2, 1.2]])


DESIGNS = {
    "a gap of 0.2": lambda rng, n: gap(rng, n, 0.2),
    "a gap of 0.4": lambda rng, n: gap(rng, n, 0.4),
    "nine doses": lambda rng, n: (np.resize(np.linspace(0, 1, 9), n), rng.random(7)),
    "0.03 beyond": lambda rng, n: (rng.random(n), np.array([-0.03, 1.03])),
    "0.15 beyond": lambda rng, n: (rng.random(n), np.array([-0.15, 1.15])),
    "0.3 beyond": lambda rng, n: (rng.random(n), np.array([-0.3, 1.3])),
    "inside a ring": ring,
    "off a diagonal": diagonal,
    "inside a cube": lambda rng, n: (rng.random((n, 3)), rng.random((7, 3))),
}
# From the rows, the curve there and a generator: a fit, and its target as a function of the curve.
MODELS = {
    "polynomial": lambda x, f, rng: (ps.local_polynomial(x, rng.normal(f, 0.3)), lambda f: f),
    "binomial": lambda x, f, rng: (
        ps.local_likelihood(x, rng.random(len(f)) < expit(f - 1), family="binomial"),
        lambda f: expit(f - 1),
    ),
    "poisson": lambda x, f, rng: (
        ps.local_likelihood(x, rng.poisson(np.exp(1 + f / 2)), family="poisson"),
        lambda f: np.exp(1 + f / 2),
    ),
    "median": lambda x, f, rng: (ps.local_quantile(x, rng.normal(f, 0.3)), lambda f: f),
}


def draw(design: Callable, model: Callable, i: int) -> np.ndarray:
    rng = np.random.default_rng(i)
    n, a = rng.choice([150, 600]), rng.uniform(0.2, 0.8)
    x, at = (part.reshape(len(part), -1) for part in design(rng, n))
    there, truth = (CURVES[i % len(CURVES)](part[:, 0], a) for part in (x, at))
    if x.shape[1] > 1:
        there, truth = there + np.sin(4 * x[:, 1]), truth + np.sin(4 * at[:, 1])
    fit, target = model(x, there, rng)
    limits = fit.interval(at)
    held = (limits.lower <= target(truth)) & (target(truth) <= limits.upper)
    return np.array([held, limits.upper - limits.lower])


def main() -> None:
    warnings.simplefilter("ignore")
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 60
    print(" " * 14, *(f"{name:>18}" for name in MODELS))
    for name, design in DESIGNS.items():
        cells = []
        for model in MODELS.values():
            held, widths = np.hstack([draw(design, model, i) for i in range(repeats)])
            finite = ~np.isnan(widths)
            figures = held[finite].mean(), 1 - finite.mean(), np.median(widths[finite])
            cells.append("{:7.2f} {:4.2f} {:5.2f}".format(*figures))
        print(f"{name:14}", *cells, flush=True)


if __name__ == "__main__":
    main()
