"""How often 95% intervals and bands cover the truth: `python bench/interval_coverage.py [WORD]`.

Each repeat draws fresh data, chooses the bandwidth afresh and asks for limits at 101 even points of
[0, 1]. A NaN interval counts as a miss. A word picks the cases whose names hold it.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.signal import lfilter

import pysmooth as ps

GRID = np.linspace(0, 1, 101)
SIGNALS = {
    "peak": lambda x: np.sin(2 * np.pi * x) + np.exp(-100 * (x - 0.5) ** 2),
    "waves": lambda x: np.sin(6 * np.pi * x),
    "growth": lambda x: 2 / (1 + np.exp(-12 * (x - 0.4))),
}


def shared_effects(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    places, index = np.unique(x, return_inverse=True)
    return rng.normal(0, 0.2, len(places))[index] + rng.normal(0, 0.5, len(x))


NOISES = {
    "equal": lambda rng, x: rng.normal(0, 0.5, len(x)),
    "unequal": lambda rng, x: rng.normal(0, 0.2 + 0.6 * x),
    "skewed": lambda rng, x: rng.exponential(0.5, len(x)) - 0.5,
    "heavy": lambda rng, x: 0.3 * rng.standard_t(3, len(x)),
    "shared": shared_effects,
    "serial": lambda rng, x: lfilter([0.75**0.5], [1, -0.5], rng.normal(0, 0.5, len(x))),
}


def sixty_places(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.integers(60, size=n) / 59


@dataclass
class Case:
    signal: str
    noise: str
    n: int = 500
    note: str = "default"
    options: dict[str, Any] = field(default_factory=dict)
    design: Callable[[np.random.Generator, int], np.ndarray] = lambda rng, n: rng.random(n)


CASES = [
    *(Case(signal, noise) for signal in SIGNALS for noise in ("equal", "unequal", "skewed")),
    *(Case("peak", noise, 5000) for noise in ("unequal", "skewed")),
    Case("peak", "unequal", note="Epanechnikov", options={"kernel": "epanechnikov"}),
    Case("peak", "unequal", note="uniform kernel", options={"kernel": "uniform"}),
    Case("growth", "equal", note="sparse tails", design=lambda rng, n: rng.beta(2, 2, n)),
    Case("growth", "shared", 3000, "60 locations", design=sixty_places),
    Case("growth", "equal", 3000, "60 locations", design=sixty_places),
    *(
        Case("growth", noise, note="LOWESS, span 0.3", options={"span": 0.3, "iterations": 3})
        for noise in ("unequal", "heavy", "skewed")
    ),
    Case("peak", "unequal", note="adaptive", options={"bandwidth": "adaptive"}),
    Case("growth", "serial", note="correlation 0.5", design=lambda _, n: np.linspace(0, 1, n)),
]


def coverage(case: Case, repeats: int) -> tuple[float, float, float]:
    """Pointwise on average and at the worst point, and the band's."""
    rng, signal = np.random.default_rng(0), SIGNALS[case.signal]
    truth, points, bands = signal(GRID), np.zeros(len(GRID)), 0
    for _ in range(repeats):
        x = np.sort(case.design(rng, case.n))
        y = signal(x) + NOISES[case.noise](rng, x)
        fit = ps.local_polynomial(x, y, workers=1, **case.options)
        limits, band = fit.interval(GRID), fit.interval(GRID, simultaneous=True)
        points += (limits.lower <= truth) & (truth <= limits.upper)
        bands += np.all((band.lower <= truth) & (truth <= band.upper))
    return points.mean() / repeats, points.min() / repeats, bands / repeats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("word", nargs="?", default="")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ps.SmoothingWarning)
    print("| Fit | Signal | Noise | n | Pointwise | Worst point | Band |")
    for case in CASES:
        name = f"{case.note} | {case.signal} | {case.noise} | {case.n:,}"
        if arguments.word in name:
            shares = " | ".join(f"{share:.3f}" for share in coverage(case, arguments.repeats))
            print(f"| {name} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
