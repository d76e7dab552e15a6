"""The weights w that a local polynomial gives the points, and sums of their powers.

A point of weight 1 has w = K·P, for a polynomial P that differs between queries. So Σw²·v is a
quadratic form in the moments of K², which the local sums give without visiting the points.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._engine.kernels import UNIFORM, Kernel
from pysmooth._engine.space import Space
from pysmooth._engine.sums import Equivalent, Sums, Windows
from pysmooth._local.smoother import Model

# The fast routes' moments are good to about 1e-14 of their scale. A form that cancels by more than
# this is summed again with care. Fourth powers only set degrees of freedom, so they need less.
_MOST_CANCELLATION = {2: 3e4, 4: 1e7}
# Numbers in the arrays of one step of a form, so that they stay in the cache.
_BLOCK = 1 << 16


@functools.cache
def _monomials(dim: int, degree: int) -> list[tuple[int, ...]]:
    """Each as the tuple of its variables, in the order of the local sums."""
    pick = itertools.combinations_with_replacement
    return [term for k in range(degree + 1) for term in pick(range(dim), k)]


@functools.cache
def _products(dim: int, degree: int) -> Integers:
    """The place of each pair's product among the monomials."""
    place = {term: i for i, term in enumerate(_monomials(dim, 2 * degree))}
    factors = _monomials(dim, degree)
    return np.array([[place[tuple(sorted(a + b))] for b in factors] for a in factors])


def _squared(polynomials: Floats, dim: int, degree: int) -> Floats:
    """The squares of polynomials that are held as (monomials, queries)."""
    table = _products(dim, degree)
    squares = np.zeros((table[-1, -1] + 1, polynomials.shape[1]))
    for s, places in enumerate(table):
        # With one column the places are consecutive, and a slice is several times faster.
        squares[slice(s, s + len(places)) if dim == 1 else places] += polynomials[s] * polynomials
    return squares


def _raised(kernel: Kernel, windows: Windows, power: int) -> tuple[Kernel, Windows]:
    if not kernel.gaussian:
        return Kernel(kernel.power, kernel.exponent * power), windows
    return kernel, stretched(windows, 1 / power)


def stretched(windows: Windows, factor: float) -> Windows:
    """With every squared radius multiplied by `factor`."""
    radii = None if windows.squared_radii is None else windows.squared_radii * factor
    return windows._replace(squared_radius=windows.squared_radius * factor, squared_radii=radii)


def squared_radii(windows: Windows, count: int) -> Floats:
    radii = windows.squared_radius if windows.squared_radii is None else windows.squared_radii
    return np.broadcast_to(radii, count)


def in_chunks(
    windows: Windows, space: Space, width: int
) -> Iterator[tuple[slice | Integers, Windows]]:
    """Few enough queries at a time that `width` numbers for each take O(n + m) memory."""
    count = len(space.x if windows.at is None else windows.at)
    size = max(16 * max(count, len(space.x), 1 << 18) // width, 1)
    if count <= size:
        yield slice(None), windows
        return
    # Neighbouring queries share most of their work.
    order = np.argsort((space.x if windows.at is None else windows.at)[:, 0], kind="stable")
    for start in range(0, count, size):
        chosen = order[start : start + size]
        yield chosen, windows.some(chosen, space)


class Weights(NamedTuple):
    """Local fits at some queries, with the weights that made them."""

    space: Space
    model: Model
    windows: Windows
    # (queries, responses); NaN where no point has weight.
    estimates: Floats
    degrees: NDArray[np.int8]
    equivalent: Equivalent
    # Where ties left a span no row with weight, so that the kernel is the uniform.
    shared: Flags

    @classmethod
    def solve(
        cls, sums: Sums, space: Space, model: Model, windows: Windows, run: _core.Run
    ) -> "Weights":
        def solved(kernel: Kernel, some: Windows) -> list[Any]:
            equivalent = sums.blank_equivalent(some, model.degree)
            solution = sums.solve(kernel, some, run, degree=model.degree, equivalent=equivalent)
            return [solution.coefficients[:, :, 0], solution.degrees, *equivalent]

        parts = solved(model.kernel, windows)
        shared = (parts[1] < 0) & np.isnan(windows.squared_radius)
        if len(tied := np.flatnonzero(shared)):
            for part, other in zip(parts, solved(UNIFORM, windows.some(tied, space)), strict=True):
                part[tied] = other
        return cls(space, model, windows, parts[0], parts[1], Equivalent(*parts[2:]), shared)

    def some(self, chosen: Integers) -> "Weights":
        return self._replace(
            windows=self.windows.some(chosen, self.space),
            estimates=self.estimates[chosen],
            degrees=self.degrees[chosen],
            equivalent=Equivalent(*(part[chosen] for part in self.equivalent)),
            shared=self.shared[chosen],
        )

    @property
    def queries(self) -> Floats:
        return self.space.x if self.windows.at is None else self.windows.at

    def _off_centre(self) -> Flags:
        return np.asarray((self.equivalent.centres != self.queries).any(axis=1))

    def leverages(self) -> Floats:
        """K·P at each query itself, which is the leverage of a row of weight 1 there."""
        polynomials, centres, log2_factors = self.equivalent
        leverages = polynomials[:, 0].copy()
        if len(moved := np.flatnonzero(self._off_centre() | (log2_factors != 0))):
            offsets = (self.queries[moved] - centres[moved]) * self.space.scale
            terms = _monomials(offsets.shape[1], self.model.degree)
            with np.errstate(over="ignore", invalid="ignore"):
                powers = np.column_stack([offsets[:, term].prod(axis=1) for term in terms])
                values = (powers * polynomials[moved]).sum(axis=1)
                leverages[moved] = values * np.exp2(-log2_factors[moved])
        return leverages

    def power_sums(
        self, values: Sums, run: _core.Run, power: int = 2, *, of_polynomial: int | None = None
    ) -> Floats:
        """Σ(K·P)^power·value for a power of 2 or 4 and columns of values that are not negative, as
        (queries, columns). P may have a power of its own, which may also be 0."""
        powers = power, power if of_polynomial is None else of_polynomial
        totals, doubtful = self._form(values, self.model.kernel, powers, run, careful=False)
        doubtful |= self._off_centre()
        for kernel, again in (self.model.kernel, doubtful & ~self.shared), (UNIFORM, self.shared):
            if len(chosen := np.flatnonzero(again)):
                part = self.some(chosen)
                totals[chosen] = part._form(values, kernel, powers, run, careful=True)[0]
        return totals

    def _form(
        self,
        values: Sums,
        kernel: Kernel,
        powers: tuple[int, int],
        run: _core.Run,
        *,
        careful: bool,
    ) -> tuple[Floats, Flags]:
        """The sums, and the queries at which they cancel too far for the fast routes' moments."""
        polynomials, centres, log2_factors = self.equivalent
        (count, dim), degree = centres.shape, self.model.degree
        power, of_polynomial = powers
        moments, exponents = values.scaled_moments(
            *_raised(kernel, self.windows, power),
            run,
            degree=of_polynomial * degree,
            about=centres if careful else None,
        )
        radii = np.sqrt(squared_radii(self.windows, count))
        orders = np.array([len(term) for term in _monomials(dim, degree)])
        totals, doubtful = np.empty((moments.shape[1], count)), np.empty(count, dtype=bool)
        step = max(_BLOCK // moments.shape[2], 64)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, count, step):
                block = slice(start, start + step)
                raised = np.ascontiguousarray(polynomials[block].T)
                # The most that P's terms add up to at one radius from the centre.
                size = np.zeros(raised.shape[1])
                for order in range(degree, -1, -1):
                    size = size * radii[block] + np.abs(raised[orders == order]).sum(axis=0)
                for doubled in range(of_polynomial // 2):
                    raised = _squared(raised, dim, degree << doubled)
                if of_polynomial == 0:
                    raised = np.ones((1, len(size)))
                sums = totals[:, block] = np.einsum("tq,qct->cq", raised, moments[block])
                bounds = size**of_polynomial * moments[block, :, 0].T
                doubtful[block] = ~(bounds <= _MOST_CANCELLATION[power] * sums).all(axis=0)
            exponents -= power * log2_factors
            if len(scaled := np.flatnonzero(exponents)):
                totals[:, scaled] *= np.exp2(exponents[scaled])
        return totals.T, doubtful

    def on_line(self, x: Floats) -> Floats:
        """K·P itself at (queries, k) places in one column."""
        polynomials, centres, log2_factors = self.equivalent
        kernel, scale = self.model.kernel, self.space.scale[0]
        radii = squared_radii(self.windows, len(x))[:, None]
        with np.errstate(all="ignore"):
            squared = np.square((x - self.queries) * scale)
            inside = squared <= radii
            if kernel.gaussian:
                profile = np.exp2(squared / radii * (-0.5 / np.log(2)) - log2_factors[:, None])
            else:
                profile = inside * (1 - (squared / radii) ** (kernel.power / 2)) ** kernel.exponent
            profile = np.where(self.shared[:, None], inside, profile)
            offsets = (x - centres) * scale
            values = np.polynomial.polynomial.polyval(offsets, polynomials.T[:, :, None], False)
            return np.where(profile > 0, profile * values, 0)
