"""The derivatives of a local fit along the columns of x, each with its equivalent kernel."""

import itertools
from collections.abc import Iterator

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Sample, Smoother
from pysmooth._windows.equivalent import LocalFits
from pysmooth._windows.sums import Windows


def _jacobian(smoother: Smoother) -> Floats:
    """How far each scaled axis of the space moves along each column of x."""
    space, start = smoother.space, smoother.locations.x[:1]
    if space.geometry is not None or space.place(start) is start:
        return np.diag(space.scale)
    steps = np.abs(_core.column_bounds(smoother.locations.x)).max(axis=0)
    steps[steps == 0] = 1
    moved = space.place(start + np.diag(steps)) - space.place(start)
    return np.asarray(moved.T * space.scale[:, None] / steps)


class Derivatives:
    """The distinct derivatives of one order; for order 0, the estimate itself.

    Each is computed in a unit near the size of a window, so that its weights neither overflow nor
    underflow. Multiplying by `factors` converts it to the units of x.
    """

    def __init__(self, smoother: Smoother, order: int) -> None:
        self.order, self.factors = order, np.ones(1)
        # For each entry of the gradient or Hessian along the core's axes, the index of its
        # derivative.
        self.entries: Integers = np.zeros((), dtype=np.int64)
        if order == 0:
            return
        jacobian, scale = _jacobian(smoother), smoother.space.scale
        sizes = np.abs(jacobian).max(axis=0)
        jacobian, axes = jacobian / sizes, range(len(scale))
        # In the order of csrc/sums/monomials.hpp.
        monomials = list(itertools.combinations_with_replacement(axes, order))
        # The sphere's axis "up" is never shown, so its entries repeat those of the first axis.
        geometry = smoother.space.geometry
        along = axes if geometry is None else [j * (j in geometry.axes) for j in axes]
        entries = [
            monomials.index(tuple(sorted(e))) for e in itertools.product(along, repeat=order)
        ]
        self._wanted, places = np.unique(entries, return_inverse=True)
        self.entries = places.reshape((len(axes),) * order)
        first, last = np.array(monomials).T[[0, -1]]
        # By the chain rule, [derivative][coefficient].
        self._mixing = jacobian[np.ix_(first, first)].T
        self.factors, self._scales = sizes[first], scale[first]
        if order == 2:
            crossed = jacobian[np.ix_(last, first)] * jacobian[np.ix_(first, last)]
            self._mixing = self._mixing * jacobian[np.ix_(last, last)].T + crossed.T
            # If these factors overflow, so do the derivatives themselves.
            with np.errstate(over="ignore"):
                self.factors, self._scales = self.factors * sizes[last], self._scales * scale[last]
        self.factors = self.factors[self._wanted]

    def solve(
        self, sample: Sample, degree: int, windows: Windows, run: _core.Run
    ) -> Iterator[LocalFits]:
        if self.order == 0:
            yield LocalFits.solve(sample, degree, windows, run)
            return
        solved = sample.solve_with_equivalent(windows, run, degree=degree, order=self.order)
        coefficients, degrees, leverages, (polynomials, *frame) = solved
        with np.errstate(all="ignore"):
            coefficients /= self._scales
        count = len(self._mixing)
        polynomials = polynomials.reshape(len(degrees), count, polynomials.shape[1] // count)
        for i, mixing in zip(self._wanted, self._mixing[self._wanted], strict=True):
            used = np.flatnonzero(mixing)
            # A dropped term adds nothing to the others, and stays NaN itself.
            estimates = np.einsum(
                "mrk,k->mr", np.nan_to_num(coefficients[:, :, used]), mixing[used]
            )
            estimates[np.isnan(coefficients[:, :, i])] = np.nan
            polynomial = np.einsum("mkt,k->mt", polynomials[:, used], mixing[used], order="C")
            yield LocalFits(
                sample.space, degree, windows, estimates, degrees, leverages, (polynomial, *frame)
            )
