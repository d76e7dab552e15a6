"""Kernel-weighted moments at fixed queries, on plain arrays: taken, merged and solved."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._engine.kernels import UNIFORM, Kernel
from pysmooth._engine.locations import Locations, Pooled, column_bounds
from pysmooth._engine.space import Space
from pysmooth._engine.sums import Sums, Windows, count_terms

# A centre moves to the mean if the square of their distance is over this share of the mean square.
_OFF_CENTRE = 0.02
_MOST_MOVES = 3
# A bandwidth of this many times the range is as good as infinite, and powers do not yet underflow.
_WIDEST = 2.0**60
# For a column without any offset, whose unit is never the one that a merge keeps.
_ANY_UNIT = 1e308
_LEAST_EXPONENT = -1074


class _Monomials(NamedTuple):
    """Of a row of moments: the weights' up to twice the degree, then each response's up to it."""

    # (moments, d): the power of each variable, and the place of the moment with one power less.
    powers: Integers
    lower: Integers
    # (moments,): 0 for the weights, and from 1 for the responses.
    column: Integers


@functools.lru_cache(maxsize=8)
def _monomials(dim: int, degree: int, responses: int) -> _Monomials:
    choose = itertools.combinations_with_replacement
    terms = [term for k in range(2 * degree + 1) for term in choose(range(dim), k)]
    places = {term: place for place, term in enumerate(terms)}
    powers, lower = np.zeros((2, len(terms), dim), dtype=np.int64)
    for place, term in enumerate(terms):
        for i, axis in enumerate(term):
            powers[place, axis] += 1
            lower[place, axis] = places[term[:i] + term[i + 1 :]]
    sizes = [len(terms)] + [count_terms(dim, degree)] * responses
    within = np.concatenate([np.arange(size) for size in sizes])
    starts = np.arange(len(within)) - within
    column = np.repeat(np.arange(len(sizes)), sizes)
    return _Monomials(powers[within], lower[within] + starts[:, None], column)


def count_moments(dim: int, degree: int, responses: int) -> int:
    return count_terms(dim, 2 * degree) + responses * count_terms(dim, degree)


class Summary(NamedTuple):
    """Σ weight·K·monomial((x − centre)·unit), plain and times each response, for m queries.

    Each centre is near its window's weighted mean, so the solve is as well conditioned as the data
    allows. A column that is constant in a window has that value as its centre, and moments of 0.
    """

    # (m, d) and (d,).
    centres: Floats
    units: Floats
    # (m, moments), still to be multiplied by 2^log2_factors, which is -inf for an empty window.
    moments: Floats
    log2_factors: Floats
    # (r,): the responses are in units of 2 to these powers.
    response_exponents: Integers

    @classmethod
    def blank(cls, at: Floats, degree: int, responses: int) -> "Summary":
        count, dim = at.shape
        return cls(
            at,
            np.full(dim, _ANY_UNIT),
            np.zeros((count, count_moments(dim, degree, responses))),
            np.full(count, -np.inf),
            np.full(responses, _LEAST_EXPONENT),
        )

    def solve(self, at: Floats, degree: int, run: _core.Run) -> Floats:
        estimates = np.empty((len(at), len(self.response_exponents)))
        _core.solve_summary(at, self.centres, self.units, self.moments, degree, estimates, run)
        return np.ldexp(estimates, self.response_exponents, out=estimates)


def _nearest_points(space: Space, at: Floats, run: _core.Run) -> Floats:
    distances, rows = np.empty(len(at)), np.empty(len(at), dtype=np.int64)
    _core.find_neighbors(space.points, None, None, at, None, None, 1, distances, rows, run)
    return space.x[rows]


def summarise(
    x: Floats,
    y: Floats,
    weights: Floats | None,
    at: Floats,
    bandwidth: Floats,
    kernel: Kernel,
    degree: int,
    run: _core.Run,
) -> Summary:
    """`bandwidth` has one length per column, and neither `x` nor `at` is empty."""
    dim, responses = x.shape[1], y.shape[1]
    low, high = column_bounds(np.vstack([column_bounds(x), column_bounds(at)]))
    with np.errstate(over="ignore"):
        bandwidth = np.where(low < high, np.minimum(bandwidth, (high - low) * _WIDEST), bandwidth)
    largest = np.abs(column_bounds(y)).max(axis=0)
    exponents = np.where(largest > 0, np.frexp(largest)[1], _LEAST_EXPONENT).astype(np.int64)
    pooled = Pooled.of(Locations(x, run), np.ldexp(y, -exponents), weights)
    space = Space(pooled.locations.x, bandwidth, closed=kernel == UNIFORM)
    sums = Sums(space, pooled.weights, pooled.y)
    table, terms = _monomials(dim, degree, responses), count_terms(dim, degree)
    squares = np.flatnonzero((table.powers == 2).any(axis=1))[:dim]

    centres = _nearest_points(space, at, run) if degree else at
    moments, factors = np.empty((len(at), len(table.column))), np.empty(len(at))
    chosen = np.arange(len(at))
    for moves in itertools.count():
        windows = Windows(at[chosen], space.squared_radius)
        about = centres[chosen] if degree else None
        taken, factors[chosen] = sums.scaled_moments(
            kernel, windows, run, degree=2 * degree, about=about
        )
        moments[chosen] = np.hstack([taken[:, 0], taken[:, 1:, :terms].reshape(len(chosen), -1)])
        if degree == 0 or moves == _MOST_MOVES:
            break
        shares = taken[:, 0] / np.where(taken[:, 0, :1] > 0, taken[:, 0, :1], 1)
        means = shares[:, 1 : 1 + dim]
        off = means**2 > _OFF_CENTRE * shares[:, squares]
        centres[chosen] += np.where(off, means / space.scale, 0)
        if len(chosen := chosen[off.any(axis=1)]) == 0:
            break

    # With totals near 1, the factors alone say which of two summaries outweighs the other.
    powers = np.frexp(moments[:, 0])[1]
    factors = np.where(moments[:, 0] > 0, factors + powers, -np.inf)
    units = np.where(low < high, space.scale, _ANY_UNIT)
    return Summary(centres, units, np.ldexp(moments, -powers[:, None]), factors, exponents)


def _shift(moments: Floats, offsets: Floats, table: _Monomials) -> None:
    """Turn moments of u into moments of u + offsets, by Pascal's triangle along each axis."""
    for axis, powers in enumerate(table.powers.T):
        for power in range(1, powers.max() + 1):
            places = np.flatnonzero(powers >= power)
            moments[:, places] += offsets[:, [axis]] * moments[:, table.lower[places, axis]]


def merge(first: Summary, second: Summary, degree: int) -> Summary:
    """The summary of both sets of rows, about their combined mean."""
    dim, parts = len(first.units), (first, second)
    units = np.minimum(first.units, second.units)
    exponents = np.maximum(first.response_exponents, second.response_exponents)
    factors = np.maximum(first.log2_factors, second.log2_factors)
    table = _monomials(dim, degree, len(exponents))

    def in_common_units(part: Summary) -> Floats:
        shares = np.exp2(part.log2_factors - np.where(factors > -np.inf, factors, 0))
        ratios = np.prod((units / part.units) ** table.powers, axis=1)
        ratios = np.ldexp(ratios, np.append(0, part.response_exponents - exponents)[table.column])
        moments: Floats = part.moments * shares[:, None] * ratios
        return moments

    moments = [in_common_units(part) for part in parts]
    # Measured from the heavier part, a centre that the two share stays exactly where it is.
    centres = np.where(moments[0][:, :1] >= moments[1][:, :1], first.centres, second.centres)
    if degree:
        totals = moments[0][:, :1] + moments[1][:, :1]
        offsets = sum(
            own[:, :1] * (part.centres - centres) + own[:, 1 : 1 + dim] / units
            for part, own in zip(parts, moments, strict=True)
        )
        centres += offsets / np.where(totals > 0, totals, 1)
        for part, own in zip(parts, moments, strict=True):
            _shift(own, (part.centres - centres) * units, table)
    return Summary(centres, units, moments[0] + moments[1], factors, exponents)
