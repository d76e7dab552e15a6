"""Tensor Chebyshev interpolation on many boxes at once.

Coefficients have an axis for the boxes, one for the responses, and one for each column.
"""

import numpy as np

from pysmooth._base.types import Flags, Floats, Integers


def _product(axes: list[Floats]) -> Floats:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def _shares(steps: Floats, degree: int) -> Floats:
    return np.asarray((1 - np.cos(np.pi * steps / max(degree, 1))) / 2)


def _transform(degree: int) -> Floats:
    """From values at the nodes, in increasing order, to coefficients."""
    if degree == 0:
        return np.ones((1, 1))
    steps = np.arange(degree + 1)
    halved = np.where(steps % degree, 1, 0.5)
    cosines = np.cos(np.pi * (np.outer(steps, degree - steps) % (2 * degree)) / degree)
    return np.asarray(2 / degree * np.outer(halved, halved) * cosines)


def place(shares: Floats, low: Floats, high: Floats) -> Floats:
    """The points at these shares of each box's sides, box after box, as (boxes × points, d)."""
    low, high = low[:, None], high[:, None]
    return np.minimum(low + shares * (high - low), high).reshape(-1, low.shape[-1])


class Grid:
    """Points are given as shares of a box's sides."""

    def __init__(self, degrees: list[int]) -> None:
        self.shape = tuple(degree + 1 for degree in degrees)
        # The nodes include the ends, so neither a kink nor a jump can hide next to a wall.
        self.nodes = _product([_shares(np.arange(p + 1.0), p) for p in degrees])
        # The checks lie midway between the nodes, where the error of interpolation peaks. One
        # column gets three times as many, since the errors from kinks could cancel at so few
        # points.
        step = 1 / 3 if len(degrees) == 1 else 1
        self.checks = _product([_shares(np.arange(step / 2, max(p, 1), step), p) for p in degrees])
        self._transforms = [_transform(degree) for degree in degrees]

    def interpolate(self, values: Floats) -> Floats:
        """The coefficients that interpolate finite values of shape (boxes, r, nodes)."""
        # Subtracting the first value makes a constant exact, and a large offset harmless.
        level = values[:, :, :1]
        result = (values - level).reshape(*values.shape[:2], *self.shape)
        for transform in self._transforms:
            # Each step transforms the first axis and moves it to the end. einsum is used because
            # BLAS's rounding could vary with the number of threads.
            result = np.einsum("brj...,kj->br...k", result, transform, order="C")
        result.reshape(values.shape)[:, :, :1] += level
        return result

    def tails(self, values: Floats) -> Floats:
        """Estimate the error along each axis, (boxes, r, d), as the largest of the last two
        coefficients on any line of nodes. Two are used because symmetry may make one of them
        zero."""
        lines = (values - values[:, :, :1]).reshape(*values.shape[:2], *self.shape)
        result = np.zeros((*values.shape[:2], len(self.shape)))
        for axis, transform in enumerate(self._transforms):
            last = np.einsum("...j,kj->...k", np.moveaxis(lines, axis + 2, -1), transform[1:][-2:])
            result[:, :, axis] = np.abs(last).max(axis=tuple(range(2, last.ndim)), initial=0)
        return result


def _by_degree(coefficients: Floats, axis: int) -> Floats:
    """(boxes, r, degree + 1): the most that the terms of each degree along an axis can add."""
    others = tuple(j for j in range(2, coefficients.ndim) if j != axis + 2)
    return np.asarray(np.abs(coefficients).sum(axis=others))


def trim(coefficients: Floats, allowed: Floats) -> Integers:
    """Zero the highest degrees, changing each response by at most `allowed`. It returns how many
    are left along each axis, (boxes, d)."""
    dim = coefficients.ndim - 2
    sizes = np.empty((len(coefficients), dim), dtype=np.int64)
    for axis in range(dim):
        beyond = _by_degree(coefficients, axis)[:, :, :0:-1].cumsum(axis=2)
        sizes[:, axis] = 1 + (beyond > allowed[:, None] / dim).any(axis=1).sum(axis=1)
    coefficients[~_kept(coefficients, sizes)] = 0
    return sizes


def _kept(coefficients: Floats, sizes: Integers) -> Flags:
    kept = np.ones(coefficients.shape, dtype=bool)
    for axis, degrees in enumerate(np.ix_(*map(np.arange, coefficients.shape[2:]))):
        kept &= degrees < sizes[:, axis].reshape(-1, *[1] * (coefficients.ndim - 1))
    return kept


def pack(coefficients: Floats, sizes: Integers) -> Floats:
    """What `trim` left, in one flat array."""
    return coefficients[_kept(coefficients, sizes)]
