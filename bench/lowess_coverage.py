"""How often the 95% limits of the default `lowess` hold, whether or not its span suits the curve.

    python bench/lowess_coverage.py [REPEATS]

Each cell gives the coverage at 41 even points, and the median width.
"""

import sys
import warnings
from collections.abc import Callable

import numpy as np

import pysmooth as ps

CURVES = {
    "line": lambda x: x,
    "bowl": lambda x: 4 * (x - 0.4) ** 2,
    "wave": lambda x: np.sin(2 * np.pi * x),
    "growth": lambda x: 2 / (1 + np.exp(-12 * (x - 0.4))),
    "peak": lambda x: np.sin(2 * np.pi * x) + np.exp(-100 * (x - 0.5) ** 2),
    "spike": lambda x: 2 * np.exp(-1000 * (x - 0.5) ** 2),
    "ten waves": lambda x: np.sin(20 * np.pi * x),
}
NOISES = {
    "100, normal": lambda rng: rng.normal(0, 0.5, 100),
    "400, heavy": lambda rng: 0.2 * rng.standard_t(2, 400),
    "400, faint": lambda rng: rng.normal(0, 0.05, 400),
    "2000, normal": lambda rng: rng.normal(0, 0.5, 2000),
}
GRID = np.linspace(0, 1, 41)


def draw(curve: Callable, noise: Callable, rng: np.random.Generator) -> tuple[float, float]:
    errors = noise(rng)
    x = rng.random(len(errors))
    limits, truth = ps.lowess(x, curve(x) + errors).interval(GRID), curve(GRID)
    held = (limits.lower <= truth) & (truth <= limits.upper)
    return held.mean(), np.median(limits.upper - limits.lower)


def main() -> None:
    warnings.simplefilter("ignore")
    repeats, rng = int(sys.argv[1]) if len(sys.argv) > 1 else 100, np.random.default_rng(0)
    print(" " * 9, *(f"{name:>13}" for name in NOISES))
    for name, curve in CURVES.items():
        draws = [[draw(curve, noise, rng) for _ in range(repeats)] for noise in NOISES.values()]
        print(f"{name:9}", *("{:8.2f} {:4.2f}".format(*cell) for cell in np.mean(draws, axis=1)))


if __name__ == "__main__":
    main()
