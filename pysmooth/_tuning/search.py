"""Global searches on a log scale, for one length or one per column."""

import bisect
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pysmooth._base.public import public
from pysmooth._base.types import Flags, Floats

# Scores closer than this share count as equal, and the larger length then wins.
_TIE = 1e-11
# In octaves: a search has converged once its steps are shorter than this, which is 0.035%.
_CONVERGED = 5e-4
# In octaves: the spacing of differences. Their error falls as its square, until rounding shows.
_NUDGE = 0.01


@public
@dataclass(frozen=True, eq=False)
class Curve:
    """The candidates that a search scored on the same rows, and their scores."""

    candidates: Any
    scores: Floats


def _finite_part(candidates: Floats, scores: Floats) -> Curve:
    shown = (scores < math.inf) | (scores == math.inf).all()
    return Curve(candidates[shown], scores[shown])


def _beats(score: float, other: float) -> bool:
    return score < other - _TIE * abs(other) or (score < other == math.inf)


class _Line:
    """Scores along one line, by position in octaves."""

    def __init__(self, score: Callable[[float], float]) -> None:
        self._score = score
        self.places: list[float] = []
        self.scores: list[float] = []

    def visit(self, place: float) -> float:
        i = bisect.bisect_left(self.places, place)
        if i == len(self.places) or self.places[i] != place:
            score = self._score(place)
            self.places.insert(i, place)
            self.scores.insert(i, math.inf if math.isnan(score) else score)
        return self.scores[i]

    def best(self) -> int:
        lowest = min(self.scores)
        return max(i for i, score in enumerate(self.scores) if not _beats(lowest, score))

    def minima(self, margin: float) -> list[float]:
        """The places of the best few local minima within `margin` of the lowest."""
        padded, limit = [math.inf, *self.scores, math.inf], min(self.scores) + margin
        found = [
            (score, -place)
            for place, left, score, right in zip(
                self.places, padded, self.scores, padded[2:], strict=False
            )
            if score <= limit and not _beats(left, score) and _beats(score, right)
        ]
        return [-place for _, place in sorted(found)[:3]]

    def descend(self, grid: list[float], i: int) -> None:
        """Walk along the grid until both neighbours are scored and neither is lower."""
        while True:
            here = self.visit(grid[i])
            around = (j for j in (i + 1, i - 1) if 0 <= j < len(grid))
            lower = next((j for j in around if _beats(self.visit(grid[j]), here)), None)
            if lower is None:
                return
            i = lower

    def polish(self, place: float, precision: float, steps: int = 8) -> None:
        """Move a local minimum to the vertices of parabolas through its neighbours."""
        for _ in range(steps):
            i = self.places.index(place)
            if not 0 < i < len(self.places) - 1:
                return
            left, right = place - self.places[i - 1], self.places[i + 1] - place
            here = self.scores[i]
            rise_left, rise_right = self.scores[i - 1] - here, self.scores[i + 1] - here
            bend = rise_left * right + rise_right * left
            if not 0 < bend < math.inf or max(left, right) < 2 * precision:
                return
            step = (rise_left * right**2 - rise_right * left**2) / (2 * bend)
            if abs(step) < precision:
                if max(left, right) <= 16 * precision:
                    return
                # A parabola through distant points can miss, so bring the farther one in.
                step = right / 4 if right > left else -left / 4
            if _beats(self.visit(place + step), here):
                place += step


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

    Every octave is scored, the stretches near the lowest are halved twice, and the best few minima
    are polished. `unit` is the size of one row's term (by default the lowest score), which tells
    how deep chance can make a dip. With `screen`, a cheaper and noisier score, every other
    octave gets only that, and `score` descends from its minima. `converge` is for a smooth
    score whose minimum is itself the promised result.
    """
    octaves = math.log2(high) - math.log2(low)

    def length(place: float) -> float:
        return high if place >= octaves else math.ldexp(low * 2 ** (place % 1), math.floor(place))

    grid = [*map(float, range(math.ceil(octaves - 0.25))), octaves]
    line = _Line(lambda place: score(length(place)))
    first = line if screen is None else _Line(lambda place: screen(length(place)))
    for place in grid if screen is None else [*grid[1::2], octaves]:
        first.visit(place)
    size = abs(min(first.scores)) if unit is None else unit
    margin = size * min(0.1, 20 / rows)
    if screen is not None:
        for place in first.minima(size * 2e-3) or [octaves]:
            line.descend(grid, grid.index(place))
    # With many rows the score is smooth and flat, and each candidate is dear.
    many = rows > 20_000
    for _ in range(0 if many else 2):
        limit, places, scores = min(line.scores) + margin, line.places[:], line.scores[:]
        for i in range(len(places) - 1):
            lower, upper = sorted(scores[i : i + 2])
            if lower <= limit and _beats(lower, upper):
                line.visit((places[i] + places[i + 1]) / 2)
    for place in line.minima(margin / 4):
        line.polish(place, 0.07 if many else 0.005)
    if converge:
        line.polish(line.places[line.best()], _CONVERGED, steps=16)
    lengths = np.array([length(place) for place in line.places])
    return float(lengths[line.best()]), _finite_part(lengths, np.array(line.scores))


# Beyond this many columns only their common factor is searched.
MOST_SEARCHED_COLUMNS = 100


class ColumnSearch:
    """One length per column, in [low, high], by searches along one direction at a time."""

    def __init__(
        self, score: Callable[[Floats], float], start: Floats, low: Floats, high: Floats
    ) -> None:
        self._score, self._low, self._high = score, low, high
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
        return _finite_part(np.array(self._candidates), np.array(list(self._seen.values())))

    def _move(self, columns: Flags, step: float, probes: list[float], gain: float = 0) -> None:
        """Scale some columns alike: try the `probes`, descend by `step` octaves, and polish."""
        if not columns.any():
            return
        start = self.best
        down = float((np.log2(self._low) - np.log2(start))[columns].min())
        up = float((np.log2(self._high) - np.log2(start))[columns].max())

        def lengths(place: float) -> Floats:
            with np.errstate(over="ignore"):
                moved = np.clip(start * np.exp2(place), self._low, self._high)
            return np.where(columns, self._high if place >= up else moved, start)

        line = _Line(lambda place: self._visit(lengths(place)))
        for place in (0.0, *probes):
            line.visit(min(max(place, down), up))
        centre = line.places[line.best()]
        grid = sorted({min(max(centre + i * step, down), up) for i in range(-6, 7)})
        line.descend(grid, grid.index(centre))
        line.polish(line.places[line.best()], step / 16, steps=1)
        best = line.best()
        wider = line.places[best] > 0 and not _beats(self.best_score, line.scores[best])
        if wider or line.scores[best] < self.best_score - gain:
            self.best, self.best_score = lengths(line.places[best]), line.scores[best]

    def _relevant(self) -> Flags:
        return (self._low < self._high) & (self.best < self._high)

    def rescale(self, step: float) -> None:
        """Adjust the common factor of the columns that are not smoothed out."""
        self._move(self._relevant(), step, [])

    def scale_together(self) -> None:
        """Search the common factor of all columns over its whole range."""
        self._move(self._low < self._high, 1, [*range(-8, 5), math.inf])

    def explore(self, rows: int, unit: float | None = None) -> None:
        """The global phase: the common factor, then each column over its whole range."""
        free = self._low < self._high
        self.scale_together()
        few = free.sum() <= 4
        probes = [-math.inf, -6, -4, -2, 2, 4, 6, math.inf] if few else [-2, math.inf]
        for _ in range(3 if few else 2 if free.sum() <= 16 else 1):
            before = self.best_score
            self._sweep(1, probes, rows, unit)
            # Where every window is widened to its fewest rows, small steps change nothing.
            self._move(self._relevant(), 1, [*range(1, 9)] if few else [1, 2, 4])
            if before - self.best_score < 0.005 * (unit or abs(before)):
                break

    def refine(self, steps: tuple[float, ...], rows: int, unit: float | None = None) -> None:
        for step in steps:
            self._sweep(step, [], rows, unit)

    def _derivatives(self, axes: Floats) -> tuple[Floats, Floats]:
        """The score's gradient and Hessian at the best lengths, by octaves along the axes."""

        def rise(direction: Floats) -> float:
            lengths = np.clip(self.best * np.exp2(_NUDGE * direction), self._low, self._high)
            return self._visit(lengths) - self.best_score

        up, down = (np.array([rise(sign * axis) for axis in axes]) for sign in (1, -1))
        hessian = np.diag(up + down)
        for i, j in itertools.combinations(range(len(axes)), 2):
            hessian[i, j] = hessian[j, i] = rise(axes[i] + axes[j]) - up[i] - up[j]
        return (up - down) / (2 * _NUDGE), hessian / _NUDGE**2

    def converge(self) -> None:
        """Newton's method, for a smooth score. Sweeps stall in a valley that runs aslant."""
        for _ in range(20):
            room = np.minimum(self.best / self._low, self._high / self.best)
            axes = np.eye(len(room))[room > 2**_NUDGE]
            with np.errstate(invalid="ignore", over="ignore"):
                gradient, hessian = self._derivatives(axes)
            if not (np.isfinite(hessian).all() and hessian.any()):
                return
            bends, directions = np.linalg.eigh(hessian)
            # Taking each bend as positive leads downhill from a saddle too.
            bends = np.maximum(np.abs(bends), 1e-6 * np.abs(bends).max())
            step = -directions @ (gradient @ directions / bends) @ axes
            step /= max(np.abs(step).max(), 1)
            while True:
                lengths = np.clip(self.best * np.exp2(step), self._low, self._high)
                if gained := _beats(score := self._visit(lengths), self.best_score):
                    self.best, self.best_score = lengths, score
                if np.abs(step).max() < _CONVERGED:
                    return
                if gained:
                    break
                step /= 4

    def _sweep(self, step: float, probes: list[float], rows: int, unit: float | None) -> None:
        free = np.flatnonzero(self._low < self._high)
        # Among many columns, some would be narrowed by chance alone.
        gain = (unit or abs(self.best_score)) / rows if len(free) > 4 else 0
        for column in free if len(free) <= MOST_SEARCHED_COLUMNS else ():
            self._move(np.arange(len(self.best)) == column, step, probes, gain)
        self.rescale(step / 2)
