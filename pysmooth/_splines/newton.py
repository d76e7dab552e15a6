"""Newton's method within bounds, for the few parameters that a marginal likelihood chooses."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from pysmooth._base.cached import cached
from pysmooth._base.types import Floats

MOST_STEPS = 60
_MOST_HALVINGS = 6
# The most that a parameter changes in one step. The parameters are on roughly logarithmic scales.
_LONGEST_STEP = 3.0
# Eigenvalues of the Hessian are raised to this, where the criterion is flat.
_LEAST_CURVATURE = 1e-3
# The least step of a finite difference.
_DIFFERENCE = 0.002


class Limits(NamedTuple):
    """The bounds of each parameter. One whose bounds are equal is not searched."""

    lower: Floats
    upper: Floats
    # This multiple of the parameter is added to the criterion. It is a weak prior, which gives a
    # flat criterion a minimum.
    tilt: Floats | float = 0.0


class Derivatives(Protocol):
    @property
    def gradient(self) -> Floats: ...
    @property
    def hessian(self) -> Floats: ...


Point = TypeVar("Point", bound=Derivatives)


class Differences:
    """The derivatives of a function at a point, by finite differences."""

    def __init__(
        self, function: Callable[[Floats], float], point: Floats, rounding: float = 0.0
    ) -> None:
        """`rounding` is about the error of the function's values."""
        self._function, self.point = function, point
        self._length = max(_DIFFERENCE, min(rounding, 0.01) ** (1 / 3))
        self._steps = self._length * np.eye(len(point))

    @cached
    def value(self) -> float:
        return self._function(self.point)

    @cached
    def _sides(self) -> Floats:
        steps = self._steps, -self._steps
        return np.array([[self._function(self.point + step) for step in side] for side in steps])

    @property
    def gradient(self) -> Floats:
        return np.asarray((self._sides[0] - self._sides[1]) / (2 * self._length))

    @property
    def hessian(self) -> Floats:
        rises = self._sides - self.value
        second = np.diag(rises.sum(axis=0))
        for a, b in itertools.combinations(range(len(self.point)), 2):
            corner = self._function(self.point + self._steps[a] + self._steps[b])
            second[a, b] = second[b, a] = corner - self.value - rises[0, a] - rises[0, b]
        return np.asarray(second / self._length**2)


def _step(here: Derivatives, place: Floats, gradient: Floats, limits: Limits) -> Floats:
    step = np.zeros(len(gradient))
    free = np.where(gradient > 0, place > limits.lower, place < limits.upper)
    if not free.any():
        return step
    values, vectors = np.linalg.eigh(here.hessian[np.ix_(free, free)])
    step[free] = -vectors @ (gradient[free] @ vectors / np.maximum(abs(values), _LEAST_CURVATURE))
    room = (
        np.maximum(limits.lower - place, -_LONGEST_STEP),
        np.minimum(limits.upper - place, _LONGEST_STEP),
    )
    # Clipping can spoil the direction of descent, which a shorter step restores.
    for _ in range(2 * _MOST_HALVINGS):
        if (clipped := np.clip(step, *room)) @ gradient < 0:
            return clipped
        step /= 2
    return np.clip(-gradient, *room)


def minimise(
    at: Callable[[Floats], Point],
    start: Floats,
    limits: Limits,
    tolerance: float,
    tick: Callable[[], object],
    most_steps: int = MOST_STEPS,
) -> Point:
    """Stops when a step would lower the criterion by less than the tolerance. `at` gives the
    criterion's derivatives at a place, and its last result is returned."""
    here = at(place := np.clip(start, limits.lower, limits.upper))
    if tolerance == math.inf or (limits.lower == limits.upper).all():
        return here
    for _ in range(most_steps):
        tick()
        gradient = here.gradient + limits.tilt
        if not np.isfinite(gradient).all():
            break
        step = _step(here, place, gradient, limits)
        if -step @ gradient < tolerance:
            break
        for _ in range(_MOST_HALVINGS):
            trial = at(moved := np.clip(place + step, limits.lower, limits.upper))
            # The change in the criterion, by the trapezoidal rule on its gradient. Unlike the
            # criterion itself, this keeps its digits near the minimum, and it still applies when
            # each term has its own dispersion.
            if step @ (gradient + trial.gradient + limits.tilt) <= 0:
                break
            step /= 2
        else:
            break
        here, place = trial, moved
    return here
