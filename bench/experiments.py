"""Reproduce the theory by experiment: print the tables of docs/theory.md and draw its figures.

python bench/experiments.py [trade-off] [regression] [additive] [low-noise] [irrelevant]

The exit status is 1 if a slope misses its tolerance.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import simulations
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pysmooth import theory

REGRESSION_TOLERANCE, RISK_TOLERANCE = 0.06, 0.07


def draw_rate(
    ax: Axes, name: str, sizes: Sequence[int], errors: np.ndarray, exponent: float
) -> float:
    """Draw the errors, and through their middle a line of the theory's slope. Returns theirs."""
    seen = simulations.slope(sizes, errors)
    marker, label = "os^x"[len(ax.lines) // 2], f"{name}: {seen:.2f}".replace("-", "−")
    (dots,) = ax.loglog(sizes, errors, marker, fillstyle="none", label=label)
    line = np.power(sizes, -exponent)
    ax.plot(sizes, line * np.exp(np.log(errors / line).mean()), color=dots.get_color(), lw=1)
    ax.set_xlabel("n")
    ax.legend(frameon=False, fontsize=8)
    print(f"{ax.get_title()} {name}: slope {seen:.3f}, theory {-exponent:.3f}".strip(), flush=True)
    return seen


def trade_off(figure: Figure) -> bool:
    result = simulations.trade_off(1000, np.geomspace(0.008, 0.25, 21), repeats=200)
    total, ax = result.bias2 + result.variance, figure.subplots()
    ax.loglog(result.bandwidths, result.bias2, label="squared bias")
    ax.loglog(result.bandwidths, result.variance, label="variance")
    ax.loglog(result.bandwidths, total, color="black", label="their sum")
    low, median, high = np.quantile(result.chosen, [0.1, 0.5, 0.9])
    ax.axvline(median, color="C2", ls="--", label="cross-validation: median")
    ax.axvspan(low, high, color="C2", alpha=0.15, lw=0, label="and middle 80%")
    ax.set(xlabel="bandwidth", ylabel="mean squared error")
    ax.legend(frameon=False, fontsize=8)
    print(f"lowest error {total.min():.4f} at {result.bandwidths[total.argmin()]:.3f}")
    print(f"cross-validation: median {median:.3f}, middle 80% from {low:.3f} to {high:.3f}")
    return True


def regression(figure: Figure) -> bool:
    sizes, misses = [2**12, 2**14, 2**16, 2**18], []
    figure.set_size_inches(9.6, 3.6)
    for dim, ax in enumerate(figure.subplots(1, 3, sharey=True), start=1):
        ax.set_title(f"d = {dim}")
        for name, (_, smoothness) in simulations.REGRESSIONS.items():
            errors = simulations.regression_errors(name, dim, sizes, repeats=30)
            exponent = theory.regression_exponent(dim, smoothness=smoothness)
            misses.append(abs(draw_rate(ax, name, sizes, errors, exponent) + exponent))
    figure.axes[0].set_ylabel("mean squared error")
    return max(misses) <= REGRESSION_TOLERANCE


def additive(figure: Figure) -> bool:
    sizes, misses, ax = [2**12, 2**14, 2**16, 2**18], [], figure.subplots()
    for is_additive, dim in (False, 8), (True, 8), (True, 3), (True, 1):
        errors = simulations.additive_errors(is_additive, dim, sizes, repeats=40 // dim + 5)
        exponent = theory.regression_exponent(1 if is_additive else dim, smoothness=2)
        name = f"{'additive' if is_additive else 'full'}, d = {dim}"
        seen = draw_rate(ax, name, sizes, errors, exponent)
        misses += [abs(seen + exponent)] * is_additive
    ax.set_ylabel("mean squared error")
    return max(misses) <= REGRESSION_TOLERANCE


def low_noise(figure: Figure) -> bool:
    sizes, misses, ax = [2**power for power in range(9, 16)], [], figure.subplots()
    for margin, smoothness in simulations.LOW_NOISE_CASES:
        risks = simulations.excess_risks(margin, smoothness, sizes, repeats=400)
        exponent = theory.classification_exponent(1, smoothness=smoothness, margin=margin)
        name = f"α = {margin}, s = {smoothness}"
        misses.append(abs(draw_rate(ax, name, sizes, risks, exponent) + exponent))
    ax.set_ylabel("excess risk")
    return max(misses) <= RISK_TOLERANCE


def irrelevant(figure: Figure) -> bool:
    counts = [0, 2, 4, 8, 16]
    figure.set_size_inches(8, 3.6)
    for boundary, ax in zip(
        simulations.BOUNDARIES, figure.subplots(1, 2, sharey=True), strict=True
    ):
        risks = [simulations.risks_of_rules(boundary, count, 500, repeats=20) for count in counts]
        for name, curve in zip(simulations.RULES, np.transpose(risks), strict=True):
            ax.semilogy(counts, curve, "o-", ms=4, label=name)
            print(f"{boundary}, {name}: {curve.round(4)}", flush=True)
        ax.set(title=f"{boundary} boundary", xlabel="irrelevant columns", xticks=counts)
    figure.axes[0].set_ylabel("excess risk")
    figure.axes[0].legend(frameon=False, fontsize=8)
    return True


# Each draws on a figure, and says whether its slopes, if it has any, match the theory.
EXPERIMENTS = {
    "trade-off": trade_off,
    "regression": regression,
    "additive": additive,
    "low-noise": low_noise,
    "irrelevant": irrelevant,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "docs/images")
    arguments, missed = parser.parse_args(), []
    if unknown := set(arguments.names) - set(EXPERIMENTS):
        parser.error(f"no experiment is called {unknown.pop()}; choose from {list(EXPERIMENTS)}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or EXPERIMENTS:
        figure = Figure(figsize=(5.4, 3.6), layout="constrained")
        if not EXPERIMENTS[name](figure):
            missed.append(name)
        figure.savefig(arguments.output / f"theory-{name}.png", dpi=90)
    if missed:
        sys.exit(f"slopes are outside their tolerance in: {', '.join(missed)}")


if __name__ == "__main__":
    main()
