"""How often limits cover the truth: `python bench/interval_coverage.py [WORD]`.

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

Noise = Callable[[np.random.Generator, np.ndarray], np.ndarray]

GRID = np.linspace(0, 1, 101)
SIGNALS = {
    "peak": lambda x: np.sin(2 * np.pi * x) + np.exp(-100 * (x - 0.5) ** 2),
    "waves": lambda x: np.sin(6 * np.pi * x),
    "growth": lambda x: 2 / (1 + np.exp(-12 * (x - 0.4))),
    "chirp": lambda x: np.cos(9 * x * x + 2 * x),
    "pulse": lambda x: 20 * x * np.exp(-5 * x) - x,
    "ripple": lambda x: 2 * x + np.sin(14 * x) / (1 + 2 * x),
}


def shared_effects(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    places, index = np.unique(x, return_inverse=True)
    return rng.normal(0, 0.2, len(places))[index] + rng.normal(0, 0.5, len(x))


def filtered(moving: list[float], recursive: list[float], skewed: bool = False) -> Noise:
    """Stationary noise of 0.5, for ascending x."""
    size = np.linalg.norm(lfilter(moving, recursive, np.eye(1, 500)[0]))

    def draw(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
        count = len(x) + 200
        innovations = rng.exponential(size=count) - 1 if skewed else rng.normal(size=count)
        return lfilter(moving, recursive, innovations)[200:] * 0.5 / size

    return draw


NOISES: dict[str, Noise] = {
    "equal": lambda rng, x: rng.normal(0, 0.5, len(x)),
    "unequal": lambda rng, x: rng.normal(0, 0.2 + 0.6 * x),
    "skewed": lambda rng, x: rng.exponential(0.5, len(x)) - 0.5,
    "heavy": lambda rng, x: 0.3 * rng.standard_t(3, len(x)),
    "shared": shared_effects,
    "AR 0.5": filtered([1], [1, -0.5]),
    "AR 0.8": filtered([1], [1, -0.8]),
    "MA 2": filtered([1, 0.6, 0.3], [1]),
    "AR 0.5, unequal": lambda rng, x: NOISES["AR 0.5"](rng, x) * (0.4 + 1.2 * x),
    "AR 0.8 + equal": lambda rng, x: (NOISES["AR 0.8"](rng, x) + rng.normal(0, 0.5, len(x))) * 0.7,
    "AR 3, skewed": filtered([1], [1, -0.5, 0.2, -0.25], skewed=True),
    "MA 5": filtered([1] * 6, [1]),
    "ARMA, skewed": filtered([1, 0.4], [1, -0.5], skewed=True),
    "AR 2": filtered([1], [1, -0.9, 0.3]),
}


@dataclass
class Case:
    signal: str
    noise: str
    n: int = 500
    note: str = "default"
    options: dict[str, Any] = field(default_factory=dict)
    design: Callable[[np.random.Generator, int], np.ndarray] = lambda rng, n: rng.random(n)
    # The share of the rows that go missing once the noise is drawn.
    missing: float = 0
    # Each of so many subjects has an offset of 0.5, and if `slopes` a slope of 1.
    subjects: int = 0
    slopes: bool = False
    derivative: int = 0

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        x = np.sort(self.design(rng, self.n))
        y, options = SIGNALS[self.signal](x) + NOISES[self.noise](rng, x), self.options
        if self.subjects:
            subject = rng.permutation(self.n) % self.subjects
            offsets, slopes = rng.normal(size=(2, self.subjects))[:, subject]
            y += 0.5 * offsets + self.slopes * slopes * (x - 0.5)
            options = {"clusters": subject} | options
        kept = rng.random(self.n) >= self.missing if self.missing else slice(None)
        return x[kept], y[kept], options


def even(_: np.random.Generator, n: int) -> np.ndarray:
    return np.linspace(0, 1, n)


def sixty_places(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.integers(60, size=n) / 59


def mostly_zero(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.random(n) * (np.arange(n) < 500)


def serial(signal: str, noise: str, n: int = 500, note: str = "", **more: Any) -> Case:
    options = {"noise": "serial"} | more.pop("options", {})
    return Case(
        signal, noise, n, f"serial{note and ', '}{note}", options, **{"design": even} | more
    )


THREE = "peak", "waves", "growth"
CASES = [
    *(Case(signal, noise) for signal in THREE for noise in ("equal", "unequal", "skewed")),
    *(Case("peak", noise, 5000) for noise in ("unequal", "skewed")),
    Case("peak", "unequal", note="Epanechnikov", options={"kernel": "epanechnikov"}),
    Case("peak", "unequal", note="uniform kernel", options={"kernel": "uniform"}),
    Case("growth", "equal", note="sparse tails", design=lambda rng, n: rng.beta(2, 2, n)),
    *(
        Case("growth", noise, n, note, design=design)
        for n, note, design in ((3000, "60 locations", sixty_places), (5500, "zeros", mostly_zero))
        for noise in ("shared", "equal")
    ),
    *(
        Case("growth", noise, note="LOWESS, span 0.3", options={"span": 0.3, "iterations": 3})
        for noise in ("unequal", "heavy", "skewed")
    ),
    Case("peak", "unequal", note="adaptive", options={"bandwidth": "adaptive"}),
    Case("peak", "equal", 2000, "first derivative", derivative=1),
    Case("chirp", "unequal", 2000, "first derivative", derivative=1),
    Case("peak", "equal", 2000, "second derivative", {"degree": 2}, derivative=2),
    Case("peak", "equal", note="50 clusters, not given", options={"clusters": None}, subjects=50),
    Case("peak", "equal", note="50 clusters", subjects=50),
    Case("peak", "equal", 150, "15 clusters", subjects=15),
    Case("pulse", "unequal", 600, "6 clusters with slopes", subjects=6, slopes=True),
    Case("chirp", "skewed", 6000, "200 clusters with slopes", subjects=200, slopes=True),
    Case("growth", "AR 0.5", note="serial, not given", design=even),
    *(serial(signal, noise) for noise in ("equal", "AR 0.5", "MA 2", "AR 0.8") for signal in THREE),
    serial("peak", "AR 0.5", note="a fifth missing", missing=0.2),
    serial("peak", "AR 0.5, unequal"),
    serial("ripple", "ARMA, skewed", note="uneven steps", design=lambda rng, n: rng.random(n)),
    serial("ripple", "AR 2"),
    serial("pulse", "MA 5"),
    serial("chirp", "AR 3, skewed"),
    serial("chirp", "AR 0.8 + equal"),
    serial("pulse", "AR 0.5", 100),
    serial("ripple", "AR 0.8", 6000),
    serial("pulse", "AR 0.5", note="LOWESS", options={"span": "auto", "iterations": 3}),
]


def derivative_of(signal: Callable[[np.ndarray], np.ndarray], order: int) -> np.ndarray:
    step, stencil = 1e-4, [[0, 1, 0], [-0.5, 0, 0.5], [1, -2, 1]][order]
    return signal(GRID[:, None] + [-step, 0, step]) @ stencil / step**order


def coverage(case: Case, repeats: int) -> list[float]:
    """Pointwise on average and at the worst point, and the band's. For serial noise, also the mean
    squared error over that of the best fixed bandwidth."""
    rng, signal = np.random.default_rng(0), SIGNALS[case.signal]
    truth, points, bands = derivative_of(signal, case.derivative), np.zeros(len(GRID)), 0
    lengths = np.geomspace(0.01, 0.12, 11) if "serial" in case.note else []
    errors = np.zeros(1 + len(lengths))
    for _ in range(repeats):
        x, y, options = case.draw(rng)
        fit = ps.local_polynomial(x, y, workers=1, **options)
        limits = fit.interval(GRID, derivative=case.derivative)
        band = fit.interval(GRID, derivative=case.derivative, simultaneous=True)
        points += (limits.lower <= truth) & (truth <= limits.upper)
        bands += np.all((band.lower <= truth) & (truth <= band.upper))
        fits = [fit, *(ps.local_polynomial(x, y, bandwidth=h, workers=1) for h in lengths)]
        errors += [np.mean((each.predict() - signal(x)) ** 2) for each in fits]
    shares = [points.mean() / repeats, points.min() / repeats, bands / repeats]
    return [*shares, errors[0] / errors[1:].min()] if len(lengths) else shares


def error_at_zero(repeats: int) -> float:
    """The median standard error where 5,000 independent rows tie, over that of their mean."""
    rng, case = np.random.default_rng(0), Case("growth", "equal", 5500, design=mostly_zero)
    fits = (ps.local_polynomial(*case.draw(rng)[:2], workers=1) for _ in range(repeats))
    return np.median([fit.interval(0).standard_error for fit in fits]) / (0.5 / 5000**0.5)


def prediction_coverage(estimator: Callable[..., Any], n: int, repeats: int) -> np.ndarray:
    """Of 90% limits on skewed noise that triples along x: in each third of x, then the shares of
    new rows below and above."""
    rng, shares = np.random.default_rng(0), np.zeros(5)
    for _ in range(repeats):
        x = np.r_[rng.random(n), np.linspace(0.001, 0.999, 3000)]
        y = SIGNALS["peak"](x) + NOISES["skewed"](rng, x) * (0.5 + x)
        limits = estimator(x[:n], y[:n], workers=1).prediction_interval(x[n:], level=0.9)
        inside = (limits.lower <= y[n:]) & (y[n:] <= limits.upper)
        sides = np.mean([y[n:] < limits.lower, y[n:] > limits.upper], axis=1)
        shares += [*inside.reshape(3, -1).mean(axis=1), *sides]
    return shares / repeats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("word", nargs="?", default="")
    arguments = parser.parse_args()
    word, repeats = arguments.word, arguments.repeats
    warnings.simplefilter("ignore", ps.SmoothingWarning)

    def show(name: str, figures: Any) -> None:
        print(f"| {name} | {' | '.join(f'{figure:.3f}' for figure in figures)} |", flush=True)

    print("| Fit | Signal | Noise | n | Pointwise | Worst point | Band | Error |")
    for case in CASES:
        if word in (name := f"{case.note} | {case.signal} | {case.noise} | {case.n:,}"):
            show(name, coverage(case, repeats))
    if word in (name := "zeros: standard error at 0 over the true one"):
        show(name, [error_at_zero(repeats)])
    for estimator in ps.local_polynomial, ps.knn_regression, ps.histogram_regression:
        for n in 200, 2000:
            if word in (name := f"prediction | {estimator.__name__} | {n:,}"):
                show(name, prediction_coverage(estimator, n, repeats // 4))


if __name__ == "__main__":
    main()
