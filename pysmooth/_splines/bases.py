"""The basis functions of one column, as the core takes them; see csrc/splines/design.hpp."""

from typing import NamedTuple

import numpy as np

from pysmooth._base.types import Floats

_LINE, _LEVELS, _SPLINE = 1, 2, 3


class Basis(NamedTuple):
    kind: int
    column: int
    width: int
    scale: float = 1.0
    shift: float = 0.0
    knots: Floats | None = None
    inverse_lengths: Floats | None = None
    polynomials: Floats | None = None
    even: bool = False

    @property
    def of_levels(self) -> bool:
        return self.kind == _LEVELS


def line_basis(column: int, scale: float, shift: float) -> Basis:
    return Basis(_LINE, column, 1, scale, shift)


def level_basis(column: int, levels: int) -> Basis:
    return Basis(_LEVELS, column, levels)


class Spline(NamedTuple):
    """Cubic B-splines in x·scale − shift, which continue as straight lines beyond the knots.

    On a cycle the knots span one period, and the last three coefficients repeat the first three.
    """

    column: int
    scale: float
    shift: float
    knots: Floats
    cyclic: bool

    @property
    def intervals(self) -> int:
        return len(self.knots) - 1

    @property
    def width(self) -> int:
        return len(self.knots) + 2

    @property
    def even(self) -> bool:
        """Whether the knots are evenly spaced, up to rounding error."""
        steps = self.knots[1:] - self.knots[:-1]
        return bool(steps.max() - steps.min() < 1e-10 * steps[0])

    def beyond(self, x: Floats) -> Floats:
        """How far each point lies above the last knot or, with a minus sign, below the first."""
        values = x[:, self.column] * self.scale - self.shift
        return np.asarray(values - np.clip(values, self.knots[0], self.knots[-1]))

    def extended_knots(self) -> Floats:
        """The knots with three more at each end, at the spacing of the nearest two."""
        knots, steps = self.knots, np.arange(1, 4)
        before = knots[0] - (knots[1] - knots[0]) * steps[::-1]
        return np.concatenate([before, knots, knots[-1] + (knots[-1] - knots[-2]) * steps])

    def _polynomials(self) -> Floats:
        """The polynomial coefficients, as [interval][power][function], by the recurrence of Cox and
        de Boor."""
        windows = np.lib.stride_tricks.sliding_window_view(self.extended_knots(), 8)
        # Each interval's eight nearest knots, on the scale on which it runs from 0 to 1.
        near = (windows - windows[:, 3:4]) / (windows[:, 4:5] - windows[:, 3:4])
        functions = np.zeros((self.intervals, 4, 1))
        functions[:, 0] = 1
        for degree in 1, 2, 3:
            left, right = near[:, None, 4 - degree : 4], near[:, None, 4 : 4 + degree]
            rising = (np.roll(functions, 1, axis=1) - left * functions) / (right - left)
            higher = np.zeros((self.intervals, 4, degree + 1))
            higher[:, :, :-1] = functions - rising
            higher[:, :, 1:] += rising
            functions = higher
        return functions

    def basis(self, *, derivative: bool = False) -> Basis:
        """The B-splines, or their derivatives with respect to the unscaled x."""
        inner, powers = self._polynomials(), np.arange(4)[:, None]
        pieces = np.zeros((self.intervals + 2, 4, 4))
        pieces[1:-1], pieces[0, :2] = inner, inner[0, :2]
        pieces[-1, :2] = inner[-1].sum(axis=0), (powers * inner[-1]).sum(axis=0)
        basis = self._piecewise(pieces)
        if derivative:
            assert basis.inverse_lengths is not None
            rates = basis.inverse_lengths[:, None, None] * self.scale
            return basis._replace(polynomials=np.roll(pieces * powers, -1, axis=1) * rates)
        return basis

    def subdivided(self, parts: int) -> "Spline":
        """The spline with each interval split evenly into `parts`."""
        places = np.arange(self.intervals * parts + 1) / parts
        return self._replace(knots=np.interp(places, np.arange(len(self.knots)), self.knots))

    def bins(self, parts: int) -> Basis:
        """Indicator functions of `parts` bins in each interval. The last three functions are
        zero."""
        finer = self.subdivided(parts)
        pieces = np.zeros((finer.intervals + 2, 4, 4))
        pieces[:, 0, 0] = 1
        return finer._piecewise(pieces)

    def _piecewise(self, pieces: Floats) -> Basis:
        inverse_lengths = 1 / np.diff(self.extended_knots()[2:-2])
        where = self.column, self.width, self.scale, self.shift
        return Basis(_SPLINE, *where, self.knots, inverse_lengths, pieces, self.even)
