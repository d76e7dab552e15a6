"""The adaptive fit's mean squared error over that of the best global bandwidth.

`python bench/adaptive.py [--kernel gaussian] [--design random] [--noise unequal]`

The best global bandwidth is picked with the truth in hand, by its mean error over the repeats. The
signal-to-noise ratio is 7. With a random design the error is taken at fresh points.
"""

import argparse
import warnings
from collections.abc import Callable

import numpy as np

import pysmooth as ps

# Donoho and Johnstone (1994), Ideal spatial adaptation by wavelet shrinkage, Biometrika 81.
PLACES = np.array([0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81])
JUMPS = np.array([4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2])
HEIGHTS = np.array([4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2])
WIDTHS = np.array([5, 5, 6, 10, 10, 30, 10, 10, 5, 8, 5]) / 1000

Signal = Callable[[np.ndarray], np.ndarray]
SIGNALS: dict[str, Signal] = {
    "Doppler": lambda x: np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)),
    "Bumps": lambda x: (1 + np.abs(x[:, None] - PLACES) / WIDTHS) ** -4.0 @ HEIGHTS,
    "Blocks": lambda x: (x[:, None] > PLACES) @ JUMPS,
    "HeaviSine": lambda x: 4 * np.sin(4 * np.pi * x) - np.sign(x - 0.3) - np.sign(0.72 - x),
    "sin 4πx": lambda x: np.sin(4 * np.pi * x),
}
# No constant was chosen on these.
UNSEEN: dict[str, Signal] = {
    "Spectrum": lambda x: (
        x + sum(1 / (1 + ((x - c) / w) ** 2) for c, w in ((0.2, 0.002), (0.5, 0.05), (0.8, 0.008)))
    ),
    "Relaxation": lambda x: np.exp(-12 * (3 * x % 1)),
}


def relative_error(signal: Signal, n: int, repeats: int, arguments: argparse.Namespace) -> float:
    rng = np.random.default_rng(n)
    at = (np.arange(n) + 0.5) / n
    truth = signal(at)
    lengths = np.geomspace(0.5 / n, 0.1, 36)
    errors = np.zeros(1 + len(lengths))
    for _ in range(repeats):
        x = at if arguments.design == "even" else rng.random(n)
        noise = truth.std() / 7 * (1 if arguments.noise == "equal" else 0.25 + 1.5 * x)
        y = signal(x) + noise * rng.normal(size=n)
        for i, bandwidth in enumerate(["adaptive", *lengths]):
            fit = ps.local_polynomial(x, y, bandwidth=bandwidth, kernel=arguments.kernel)
            errors[i] += np.mean((fit.predict(at) - truth) ** 2)
    return errors[0] / np.nanmin(errors[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", default="gaussian")
    parser.add_argument("--design", choices=("even", "random"), default="even")
    parser.add_argument("--noise", choices=("equal", "unequal"), default="equal")
    arguments = parser.parse_args()
    # The narrowest global candidates leave windows empty, which rules them out.
    warnings.simplefilter("ignore", ps.SmoothingWarning)
    signals = SIGNALS | UNSEEN
    print("| n |", " | ".join(signals), "|")
    for n, repeats in (2048, 20), (16384, 4):
        ratios = (relative_error(signal, n, repeats, arguments) for signal in signals.values())
        print(f"| {n:,} |", " | ".join(f"{ratio:.2f}" for ratio in ratios), "|", flush=True)


if __name__ == "__main__":
    main()
