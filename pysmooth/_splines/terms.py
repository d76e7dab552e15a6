"""The kinds of term. Each has a basis, a prior on its coefficients, and a stored state.

The solver sees nothing else of a term, so a new kind needs no new solver. Every prior is diagonal
in some linear transform of the coefficients.
"""

import dataclasses
import enum
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._splines.bases import Basis, Spline, level_basis, line_basis
from pysmooth._splines.roughness import ROUGH, find_modes

# The precision that holds a coefficient at zero. A row of average weight gives a precision of 1.
EXCLUDED = 1e40
# The precision of a level's own slope. It matters only for a level with one value of x.
_VAGUE = 1e-6


class Role(enum.IntEnum):
    """What a penalty acts on."""

    # The differences along one column, or those of the levels' departures from their mean curve.
    ROUGHNESS = 0
    # The straight line, and the polynomial's higher powers. These let a term without an effect
    # shrink to zero.
    LINE = 1
    POWERS = 2
    # The size of the rough part. It draws a curve back towards its polynomial in a long gap.
    SIZE = 3
    # Random effects.
    LEVELS = 4


class Prior(NamedTuple):
    """Independent normal coordinates, with the precisions `fixed` + Σ λₖ·`penalties`[k]."""

    # From the coordinates to the coefficients; None if they are the same.
    transform: Floats | None
    fixed: Floats
    penalties: Floats
    # One for each penalty. Those of roughness come first.
    roles: tuple[Role, ...]
    # The coordinates that are checked for collinearity: those without a penalty, and lines.
    parametric: Integers
    # By coordinate: its rank from the simplest on, which is 1 for a line or a level, and whether it
    # makes the effect of one column depend on the other. Only tests of terms need them.
    complexity: Floats | float = 1.0
    interacts: Flags | bool = False


def _prior(
    transform: Any, fixed: Floats, penalties: list[tuple[Role, Any]], *for_tests: Any
) -> Prior:
    """Make a `Prior`, leaving out the penalties that act on no coordinate."""
    used = [(role, penalty) for role, penalty in penalties if penalty.any()]
    matrix = np.array([penalty for _, penalty in used], dtype=np.float64)
    lines = sum(penalty for role, penalty in used if role == Role.LINE)
    parametric = np.flatnonzero((fixed + matrix.sum(axis=0) == 0) | (lines > 0))
    roles = tuple(role for role, _ in used)
    return Prior(transform, fixed, matrix, roles, parametric, *for_tests)


def _complexity(degrees: NDArray[Any], roughness: NDArray[Any]) -> Floats:
    """Polynomials come first, by their degree, and then the other modes, by their roughness."""
    logs = np.log(np.maximum(roughness, 1e-300))
    return np.asarray(np.where(degrees < ROUGH, np.maximum(degrees, 1), 1000 + logs.round(6)))


@dataclass(frozen=True, eq=False)
class Term:
    kind: ClassVar[str]

    @property
    def splines(self) -> tuple[Spline, ...]:
        return ()

    def bases(self, derivative: int | None = None) -> tuple[Basis, ...]:
        """One basis, or two whose product it is, perhaps differentiated by one of its columns."""
        raise NotImplementedError

    def prior(self, degree: int) -> Prior:
        """`degree` is that of the polynomial which has no roughness."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        return math.prod(spline.width for spline in self.splines)

    def along(self, axis: int, values: NDArray[Any]) -> NDArray[Any]:
        """Reshape one value for each coefficient into rows, each of which runs along the spline
        `axis`."""
        shaped = values.reshape(-1, *(spline.width for spline in self.splines))
        return np.moveaxis(shaped, axis + 1, -1).reshape(-1, self.splines[axis].width)

    def unseen(self, x: Floats) -> Flags | None:
        """Which queries have a level that no row has; None if the term has no levels."""
        return None

    def state(self) -> dict[str, Any]:
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if self.splines:
            fields["axes"] = [spline._asdict() for spline in self.splines]
        return {"kind": self.kind, **fields}


@dataclass(frozen=True, eq=False)
class Slope(Term):
    """A multiple of x·scale − shift."""

    kind: ClassVar[str] = "slope"
    column: int
    scale: float
    shift: float

    def bases(self, derivative: int | None = None) -> tuple[Basis, ...]:
        if derivative is None:
            return (line_basis(self.column, self.scale, self.shift),)
        return (line_basis(self.column, 0, -self.scale),)

    def prior(self, degree: int) -> Prior:
        return Prior(None, np.zeros(1), np.zeros((0, 1)), (), np.arange(1))


@dataclass(frozen=True, eq=False)
class _WithLevels(Term):
    column: int
    # By level: whether any row has it.
    seen: Flags

    @property
    def width(self) -> int:
        return len(self.seen) * super().width

    def unseen(self, x: Floats) -> Flags:
        return np.asarray(~np.append(self.seen, False)[x[:, self.column].astype(np.int64)])


@dataclass(frozen=True, eq=False)
class Category(_WithLevels):
    """Each level's difference from the reference."""

    kind: ClassVar[str] = "category"
    reference: int

    def bases(self, derivative: int | None = None) -> tuple[Basis, ...]:
        return (level_basis(self.column, len(self.seen)),)

    def prior(self, degree: int) -> Prior:
        free = self.seen & (np.arange(self.width) != self.reference)
        fixed = np.where(free, 0, EXCLUDED)
        return Prior(None, fixed, np.zeros((0, self.width)), (), np.flatnonzero(free))


@dataclass(frozen=True, eq=False)
class Smooth(Term):
    """A curve or a cycle in one column, or the tensor product of two."""

    kind: ClassVar[str] = "smooth"
    axes: tuple[Spline, ...]

    @property
    def splines(self) -> tuple[Spline, ...]:
        return self.axes

    def bases(self, derivative: int | None = None) -> tuple[Basis, ...]:
        return tuple(axis.basis(derivative=axis.column == derivative) for axis in self.axes)

    def prior(self, degree: int) -> Prior:
        modes = [find_modes(axis, degree) for axis in self.axes]
        # The first product is the constant, which belongs to the intercept.
        transform = np.kron(modes[0].vectors, modes[1].vectors if modes[1:] else 1)[:, 1:]
        roughness = np.meshgrid(*(one.roughness for one in modes), indexing="ij")
        degrees = functools.reduce(np.add.outer, [one.degrees for one in modes]).ravel()[1:]
        penalties = [
            *((Role.ROUGHNESS, along.ravel()[1:]) for along in roughness),
            (Role.LINE, degrees == 1),
            (Role.POWERS, (degrees > 1) & (degrees < ROUGH)),
            (Role.SIZE, (degrees >= ROUGH) & (not all(axis.cyclic for axis in self.axes))),
        ]
        varying = functools.reduce(np.logical_and.outer, [one.degrees > 0 for one in modes])
        complexity = _complexity(degrees, np.sum(roughness, axis=0).ravel()[1:])
        interacts = len(modes) > 1 and varying.ravel()[1:]
        return _prior(transform, np.zeros(len(degrees)), penalties, complexity, interacts)


@dataclass(frozen=True, eq=False)
class CurvesByLevel(_WithLevels):
    """A mean curve, and each level's departure from it, which is at least as smooth."""

    kind: ClassVar[str] = "curves by level"
    axes: tuple[Spline, ...]
    # The category's λ, or NaN if it is searched. The departures' bandwidth is the mean curve's
    # divided by 1 − λ, and at 1 they are constants.
    pooling: float

    @property
    def splines(self) -> tuple[Spline, ...]:
        return self.axes

    def bases(self, derivative: int | None = None) -> tuple[Basis, ...]:
        curve = self.axes[0].basis(derivative=derivative is not None)
        return level_basis(self.column, len(self.seen)), curve

    def prior(self, degree: int) -> Prior:
        modes, count = find_modes(self.axes[0], degree), np.count_nonzero(self.seen)
        contrasts = np.zeros((len(self.seen), count))
        contrasts[self.seen] = np.linalg.qr(np.ones((count, 1)), "complete")[0] * np.sqrt(count)
        degrees, roughness = (np.tile(one, count)[1:] for one in (modes.degrees, modes.roughness))
        departs = np.arange(1, len(degrees) + 1) >= len(modes.degrees)
        powers, fixed = (degrees > 1) & (degrees < ROUGH), _VAGUE * (departs & (degrees == 1))
        if math.isnan(self.pooling):
            rough = [roughness, roughness * departs]
        elif self.pooling < 1:
            rough = [roughness * np.where(departs, (1 - self.pooling) ** (-2 * degree - 2), 1)]
        else:
            rough, fixed = [roughness], EXCLUDED * (departs & (degrees > 0))
        penalties = [
            *((Role.ROUGHNESS, penalty) for penalty in rough),
            (Role.LINE, (degrees == 1) & ~departs),
            (Role.POWERS, powers & ~departs),
            (Role.POWERS, powers & departs),
            (Role.SIZE, degrees >= ROUGH),
        ]
        transform, complexity = np.kron(contrasts, modes.vectors), _complexity(degrees, roughness)
        return _prior(transform[:, 1:], fixed, penalties, complexity, departs & (degrees > 0))


@dataclass(frozen=True, eq=False)
class Random(Term):
    """A random intercept for each level, or a random multiple of x·scale − shift in another column.

    The largest factor's effects are `absorbed`: they are solved for level by level, in
    `_splines.random`, and the model matrix has one column of zeros in their place.
    """

    kind: ClassVar[str] = "random"
    column: int
    # By level: whether any row has it. The others have no effect.
    seen: Flags
    absorbed: bool
    slope: int | None = None
    scale: float = 0.0
    shift: float = -1.0

    @property
    def width(self) -> int:
        return 1 if self.absorbed else len(self.seen)

    def is_seen(self, x: Floats) -> Flags:
        return np.asarray(np.append(self.seen, False)[x[:, self.column].astype(np.int64)])

    def multipliers(self, x: Floats, derivative: int | None = None) -> Floats:
        """The factor by which each point multiplies its level's effect."""
        if derivative is not None:
            return np.full(len(x), self.scale * (derivative == self.slope))
        return np.ones(len(x)) if self.slope is None else x[:, self.slope] * self.scale - self.shift

    def bases(self, derivative: int | None = None) -> tuple[Basis, ...]:
        if self.absorbed:
            return (line_basis(self.column, 0, 0),)
        levels = level_basis(self.column, len(self.seen))
        if self.slope is None:
            return (levels,)
        return levels, *Slope(self.slope, self.scale, self.shift).bases(derivative)

    def prior(self, degree: int) -> Prior:
        if self.absorbed:
            return Prior(None, np.array([EXCLUDED]), np.zeros((0, 1)), (), np.arange(0))
        return _prior(None, np.where(self.seen, 0, EXCLUDED), [(Role.LEVELS, self.seen)])


_KINDS = {one.kind: one for one in (Slope, Category, Smooth, CurvesByLevel, Random)}


def restore_term(state: dict[str, Any]) -> Term:
    kind = _KINDS[state["kind"]]
    fields = {field.name: state[field.name] for field in dataclasses.fields(kind)}
    if "axes" in fields:
        fields["axes"] = tuple(Spline(**axis) for axis in fields["axes"])
    return kind(**fields)


def model_matrix(
    x: Floats, terms: Sequence[Term], derivative: int | None = None
) -> _core.ModelMatrix:
    """Its columns are the response, the intercept, and each term's in turn."""
    return _core.ModelMatrix(np.ascontiguousarray(x), [term.bases(derivative) for term in terms])


def consecutive(sizes: Sequence[int], first: int) -> list[slice]:
    ends = (first + np.cumsum(sizes, dtype=np.int64)).tolist()
    return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]


def term_columns(terms: Sequence[Term]) -> list[slice]:
    """Where each term lies in the model matrix."""
    return consecutive([term.width for term in terms], 2)
