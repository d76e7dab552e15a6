"""Global searches on a log scale, for one length or one per column."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pysmooth import _core
from pysmooth._base.public import public
from pysmooth._base.types import Flags, Floats
from pysmooth._core import CONVERGED, Line, beats

# The step of finite differences, in octaves. Much smaller steps would be spoilt by rounding.
_NUDGE = 0.01


@public
@dataclass(frozen=True, eq=False)
class Curve:
    """The candidates that a search scored on the same rows, and their scores."""

    candidates: Any
    scores: Floats


def finite_part(candidates: Floats, scores: Floats) -> Curve:
    shown = (scores < math.inf) | (scores == math.inf).all()
    return Curve(candidates[shown], scores[shown])


def search_length(
    score: Callable[[float], float],
    low: float,
    high: float,
    *,
    rows: int,
    unit: float | None = None,
    screen: Callable[[float], float] | None = None,
    converge: bool = False,
) -> tuple[float, Curve]:
    """The length in [low, high] with the lowest score, which is a mean over `rows`.

    csrc/tuning/line_search.hpp explains the method and the options.
    """
    best, lengths, scores = _core.search_length(score, low, high, rows, unit, screen, converge)
    return best, finite_part(lengths, scores)


# Beyond this many columns only their common factor is searched.
MOST_SEARCHED_COLUMNS = 100


class ColumnSearch:
    """One length per column, in [low, high], by searches along one direction at a time."""

    def __init__(
        self,
        score: Callable[[Floats], float],
        start: Floats,
        low: Floats,
        high: Floats,
        lambdas: Flags | None = None,
    ) -> None:
        """`lambdas` marks the categories' λ, which are not scaled together with the lengths."""
        self._score, self._low, self._high = score, low, high
        self._lengths = (low < high) if lambdas is None else (low < high) & ~lambdas
        self._seen: dict[bytes, float] = {}
        self._candidates: list[Floats] = []
        self.best = np.clip(start, low, high)
        self.best_score = self._visit(self.best)

    def _visit(self, lengths: Floats) -> float:
        key = lengths.tobytes()
        if key not in self._seen:
            score = self._score(lengths)
            self._seen[key] = math.inf if math.isnan(score) else score
            self._candidates.append(lengths)
        return self._seen[key]

    def curve(self) -> Curve:
        """The candidates and their scores, without those that scored lower than `best` but were not
        accepted, because their gain could be chance."""
        scores = np.array(list(self._seen.values()))
        kept = scores >= self.best_score
        return finite_part(np.array(self._candidates)[kept], scores[kept])

    def _move(self, columns: Flags, step: float, probes: list[float], gain: float = 0) -> None:
        """Scale some columns by one factor: try the `probes`, descend in steps of `step` octaves,
        and refine the minimum. The move must lower the score by `gain`, or widen the window at no
        loss."""
        if not columns.any():
            return
        start = self.best
        down = float((np.log2(self._low) - np.log2(start))[columns].min())
        up = float((np.log2(self._high) - np.log2(start))[columns].max())

        def lengths(place: float) -> Floats:
            with np.errstate(over="ignore"):
                moved = np.minimum(np.maximum(start * np.exp2(place), self._low), self._high)
            return np.where(columns, self._high if place >= up else moved, start)

        line = Line(lambda place: self._visit(lengths(place) if place else start))
        for place in (0.0, *probes):
            line.visit(min(max(place, down), up))
        centre = line.best()[0]
        grid = sorted({min(max(centre + i * step, down), up) for i in range(-6, 7)})
        line.descend(grid, grid.index(centre))
        line.polish(line.best()[0], step / 16, steps=1)
        place, score = line.best()
        wider = place > 0 and not beats(self.best_score, score)
        if wider or score < self.best_score - gain:
            self.best, self.best_score = lengths(place), score

    def _relevant(self) -> Flags:
        return self._lengths & (self.best < self._high)

    def rescale(self, step: float) -> None:
        """Adjust the common factor of the columns that are not smoothed out."""
        self._move(self._relevant(), step, [])

    def scale_together(self) -> None:
        """Search the common factor of all columns over its whole range."""
        # Each λ is searched first. Otherwise narrow windows would win merely by holding fewer rows
        # of other levels.
        for column in np.flatnonzero((self._low < self._high) & ~self._lengths):
            self._move(np.arange(len(self.best)) == column, 1, [-6, -3, math.inf])
        self._move(self._lengths, 1, [*range(-8, 5), math.inf])

    def explore(self, rows: int, unit: float | None = None) -> None:
        """The global phase: the common factor, then each column over its whole range."""
        free = self._low < self._high
        self.scale_together()
        few = free.sum() <= 4
        probes = [-math.inf, -6, -4, -2, 2, 4, 6, math.inf] if few else [-2, math.inf]
        for _ in range(3 if few else 2 if free.sum() <= 16 else 1):
            before = self.best_score
            self._sweep(1, probes, rows, unit)
            # If `min_neighbors` widens every window, small steps change nothing, so try large ones.
            self._move(self._relevant(), 1, [*range(1, 9)] if few else [1, 2, 4])
            if before - self.best_score < 0.005 * (unit or abs(before)):
                break

    def refine(self, steps: tuple[float, ...], rows: int, unit: float | None = None) -> None:
        for step in steps:
            self._sweep(step, [], rows, unit)

    def _derivatives(self, axes: Floats) -> tuple[Floats, Floats]:
        """The score's gradient and Hessian at the best lengths, per octave along the given axes."""

        def rise(direction: Floats) -> float:
            lengths = np.clip(self.best * np.exp2(_NUDGE * direction), self._low, self._high)
            return self._visit(lengths) - self.best_score

        up, down = (np.array([rise(sign * axis) for axis in axes]) for sign in (1, -1))
        hessian = np.diag(up + down)
        for i, j in itertools.combinations(range(len(axes)), 2):
            hessian[i, j] = hessian[j, i] = rise(axes[i] + axes[j]) - up[i] - up[j]
        return (up - down) / (2 * _NUDGE), hessian / _NUDGE**2

    def converge(self) -> None:
        """Newton's method, for a smooth score. Coordinate descent stalls in a diagonal valley."""
        for _ in range(20):
            room = np.minimum(self.best / self._low, self._high / self.best)
            axes = np.eye(len(room))[room > 2**_NUDGE]
            with np.errstate(invalid="ignore", over="ignore"):
                gradient, hessian = self._derivatives(axes)
            if not (np.isfinite(hessian).all() and hessian.any()):
                return
            bends, directions = np.linalg.eigh(hessian)
            # Making every eigenvalue positive gives a descent direction even at a saddle.
            bends = np.maximum(np.abs(bends), 1e-6 * np.abs(bends).max())
            step = -directions @ (gradient @ directions / bends) @ axes
            step /= max(np.abs(step).max(), 1)
            while True:
                lengths = np.clip(self.best * np.exp2(step), self._low, self._high)
                if gained := beats(score := self._visit(lengths), self.best_score):
                    self.best, self.best_score = lengths, score
                if np.abs(step).max() < CONVERGED:
                    return
                if gained:
                    break
                step /= 4

    def _sweep(self, step: float, probes: list[float], rows: int, unit: float | None) -> None:
        free = np.flatnonzero(self._low < self._high)
        # Among many columns some would be narrowed by chance, so each move needs a minimum gain.
        gain = (unit or abs(self.best_score)) / rows if len(free) > 4 else 0
        for column in free if len(free) <= MOST_SEARCHED_COLUMNS else ():
            self._move(np.arange(len(self.best)) == column, step, probes, gain)
        self.rescale(step / 2)
