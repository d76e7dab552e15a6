"""Cleveland's robustness passes, for one response."""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats
from pysmooth._engine.locations import Pooled
from pysmooth._engine.sums import Solution, Windows
from pysmooth._local.smoother import Smoother

_NOISE = 256 * np.finfo(np.float64).eps


def weighted_median(values: Floats, weights: Floats | None) -> float:
    """With integer weights, the ordinary median of the repeated values."""
    if weights is None:
        middle = len(values) // 2
        parted = np.partition(values, middle)
        return float(parted[middle] / 2 + parted[: len(values) - middle].max() / 2)
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    lower, upper = np.searchsorted(below, below[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[lower]] / 2 + values[order[upper]] / 2)


class RobustSmoother:
    """Each pass weighs a row by the biweight of its residual over six median absolute residuals.

    A window that a pass leaves without weight keeps its value from the pass before. `faults`
    describes whatever went wrong.
    """

    def __init__(
        self, plain: Smoother, y: Floats, weights: Floats | None, iterations: int, run: _core.Run
    ) -> None:
        self.locations, self.model, self.space = plain.locations, plain.model, plain.space
        self.windows = plain.windows
        self._plain, self._y, self._given_weights = plain, y, weights
        # The rows' weights in every pass. Only the last pass keeps its smoother, to save memory.
        self.weights = [weights]
        self.last = self._smoother(0)
        self.faults: list[str] = []
        windows = self.windows(None, run)
        self._own = self.last.solve(windows, run)
        most_empty = 0
        for done in range(iterations + 1):
            fitted = self.locations.by_row(self._own.coefficients[:, 0, 0])
            sizes = np.abs(y[:, 0] - fitted)
            median = weighted_median(sizes, weights)
            if self._is_noise(median, sizes):
                self.faults.append(
                    f"the median residual is zero after {done} robustness passes, so they stopped; "
                    "if y is mostly one value, pass iterations=0"
                )
                break
            if done == iterations:
                break
            self.weights.append(self._biweight(sizes, median))
            self.last, before = self._smoother(-1), self._own
            self._own = self.last.solve(windows, run)
            empty = np.flatnonzero(self._own.degrees < 0)
            self._own.put(empty, before.some(empty))
            most_empty = max(most_empty, len(empty))
        if most_empty:
            self.faults.append(
                f"the robustness passes left {most_empty} windows without weight, which keep their "
                "earlier values; widen the span or bandwidth"
            )

    @property
    def kept(self) -> Flags:
        """The rows that still have weight in the last pass."""
        last = self.weights[-1]
        return np.ones(len(self._y), dtype=bool) if last is None else last > 0

    def _is_noise(self, median: float, sizes: Floats) -> bool:
        y = self._y[:, 0]
        if median > _NOISE * max(-y.min(), y.max()):
            return False
        return bool(np.average(sizes <= _NOISE * np.abs(y), weights=self._given_weights) >= 0.5)

    def _biweight(self, sizes: Floats, median: float) -> Floats:
        np.minimum(sizes, 6 * median, out=sizes)
        sizes /= 6 * median
        sizes *= sizes
        np.subtract(1, sizes, out=sizes)
        sizes *= sizes
        if self._given_weights is not None:
            sizes *= self._given_weights
        return sizes

    def _smoother(self, number: int) -> Smoother:
        return self._plain.reweighted(Pooled.of(self.locations, self._y, self.weights[number]))

    def solve(
        self, windows: Windows, run: _core.Run, *, order: int = 0, leverages: bool = False
    ) -> Solution:
        if windows.at is None and order == 0 and not leverages:
            return Solution(self._own.coefficients.copy(), self._own.degrees.copy(), None)
        solution = self.last.solve(windows, run, order=order, leverages=leverages)
        for number in reversed(range(len(self.weights) - 1)):
            if len(empty := np.flatnonzero(solution.degrees < 0)) == 0:
                break
            some = windows.some(empty, self.space)
            earlier = self._smoother(number).solve(some, run, order=order, leverages=leverages)
            solution.put(empty, earlier)
        return solution
