"""Builds the terms that were asked for, and enlarges any basis that is too small for its fit."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats
from pysmooth._data.columns import Categories, Column
from pysmooth._data.scales import standardise
from pysmooth._splines.bandwidths import kernel_freedom
from pysmooth._splines.bases import Spline
from pysmooth._splines.dependence import Products
from pysmooth._splines.faults import Faults
from pysmooth._splines.observations import Observations
from pysmooth._splines.pilot import Pilot
from pysmooth._splines.residuals import Misfit, find_misfits
from pysmooth._splines.scoring import uses_sandwich
from pysmooth._splines.search import Request, TermSearch
from pysmooth._splines.solution import Solution
from pysmooth._splines.solver import Solver
from pysmooth._splines.source import Position, Source
from pysmooth._splines.terms import Category, CurvesByLevel, Random, Slope, Smooth, Term

# The coefficients are solved as one dense system, which takes about a second a step at this size.
MOST_COEFFICIENTS = 4000
# The starting number of intervals for a curve, and for each column of a pair.
_CURVE_INTERVALS, _PAIR_INTERVALS = 20, 10
# With this many rows or more, a curve starts with twice the intervals, which usually saves a refit.
_MANY_ROWS = 5000
# If there are many curves, each starts with fewer intervals, to keep the total near this many
# coefficients.
_USUAL_COEFFICIENTS = 600
# Each curve still gets this many intervals, if `MOST_COEFFICIENTS` allows.
_FEWEST_INTERVALS = 8
# A basis is doubled when it is too small, but not beyond these intervals.
_MOST_CURVE_INTERVALS, _MOST_PAIR_INTERVALS = 640, 20
# Enlarged bases have at most this many coefficients in all for each row.
_MOST_PER_ROW = 2
# A basis is too small if its fit has more degrees of freedom than this share of its intervals.
_MOST_FREEDOM_PER_INTERVAL = 0.85
# In a column with at most this many values, such as ratings or hours, the curve may follow each
# value.
_FEW_VALUES = 24
# With more values, what tied rows share beyond a smooth curve is treated as noise, provided that a
# value has at least this many rows on average.
_ROWS_PER_TIE = 8
# No basis can follow more values than this one by one. Their ties are therefore examined only after
# the basis has been enlarged, when a fine pattern can no longer be mistaken for shared effects.
_MANY_VALUES = 4 * _MOST_CURVE_INTERVALS


class Fitted(NamedTuple):
    solution: Solution
    faults: Faults
    # The column whose tied rows were found to share an effect, and were taken as clusters.
    tied_column: int | None
    # The source of the rows, with those clusters if there are any.
    source: Source
    # Gives the cross-products at the solution, which the last pass may have added up already.
    products: Callable[[], Products]


def _levels(request: Request, columns: Sequence[Column]) -> int:
    if request.absorbed:
        return 1
    kinds = (columns[j] for j in request.columns[: 1 if request.random else None])
    return math.prod(len(kind.levels) for kind in kinds if isinstance(kind, Categories))


def _lines(request: Request, columns: Sequence[Column]) -> list[int]:
    """The columns along which the term is a spline."""
    smooth = request.bandwidth is not None
    return [j for j in request.columns if smooth and not isinstance(columns[j], Categories)]


def _width(request: Request, columns: Sequence[Column], intervals: Sequence[int]) -> int:
    return _levels(request, columns) * math.prod(count + 3 for count in intervals)


def first_intervals(
    requests: Sequence[Request], columns: Sequence[Column], rows: int
) -> list[list[int]]:
    """The starting number of intervals, for each spline of each term."""
    lines = [len(_lines(request, columns)) for request in requests]
    curves = sum(
        _levels(r, columns) for r, count in zip(requests, lines, strict=True) if count == 1
    )
    usual = min(
        max(_USUAL_COEFFICIENTS // max(curves, 1) - 3, _FEWEST_INTERVALS),
        _CURVE_INTERVALS * (2 if rows >= _MANY_ROWS else 1),
    )
    for most in range(max(usual, _PAIR_INTERVALS), 1, -1):
        found = []
        for request, count in zip(requests, lines, strict=True):
            own = min(most, usual if count == 1 else _PAIR_INTERVALS) // (1 + request.coarse)
            found.append([max(own, (request.degree or 0) - 1)] * count)
        if sum(count_coefficients(requests, columns, found)) <= MOST_COEFFICIENTS:
            break
    return found


def count_coefficients(
    requests: Sequence[Request], columns: Sequence[Column], intervals: list[list[int]]
) -> list[int]:
    return [_width(r, columns, own) for r, own in zip(requests, intervals, strict=True)]


def _make_random(x: Floats, request: Request, seen: Flags) -> Random:
    column, *others = request.columns
    if not others:
        return Random(column, seen, request.absorbed)
    values = x[:, others[0]]
    centre, unit = standardise(values)
    # The intercepts are those at 0, unless that lies beyond the rows.
    origin = 0.0 if values.min() <= 0 <= values.max() else centre
    return Random(column, seen, request.absorbed, others[0], 1 / unit, origin / unit)


def _make_term(
    x: Floats, request: Request, columns: Sequence[Column], splines: tuple[Spline, ...]
) -> Term:
    for place, j in enumerate(request.columns):
        if isinstance(kind := columns[j], Categories):
            seen = np.bincount(x[:, j].astype(np.int64), minlength=len(kind.levels)) > 0
            if request.random:
                return _make_random(x, request, seen)
            if request.bandwidth is None:
                return Category(j, seen, int(seen.argmax()))
            return CurvesByLevel(j, seen, splines, float(request.bandwidth[place]))
    if splines:
        return Smooth(splines)
    centre, unit = standardise(x[:, request.columns[0]])
    return Slope(request.columns[0], 1 / unit, centre / unit)


class _Fitter:
    def __init__(
        self,
        source: Source,
        requests: Sequence[Request],
        columns: Sequence[Column],
        run: _core.Run,
        tick: Callable[[], object],
        pilot: Pilot | None,
    ) -> None:
        self.source, self._requests, self._columns = source, requests, columns
        self._run, self._tick, self._pilot = run, tick, pilot
        self._first = first_intervals(requests, columns, source.rows)
        lines = [_lines(request, columns) for request in requests]
        spreads = source.spreads(set().union(*lines), columns)
        self.spreads = [[spreads[j] for j in own] for own in lines]
        first = source.observations.response.parameters
        self._parameters = pilot.solution.family_parameters if pilot else first

    def solve(self, intervals: list[list[int]]) -> None:
        source, searches, (x, response, *_) = self.source, [], self.source.observations
        smooth_terms, least = sum(map(bool, self.spreads)), response.least_precision
        for request, spreads, own in zip(self._requests, self.spreads, intervals, strict=True):
            splines = tuple(one.spline(count) for one, count in zip(spreads, own, strict=True))
            term = _make_term(x, request, self._columns, splines)
            searches.append(TermSearch(term, request, spreads, source.rows, least, smooth_terms))
        start = Position([search.term for search in searches], self._parameters)
        if self._pilot:
            start = start._replace(guess=self._pilot.links)
        # The last solver's arrays are freed first.
        vars(self).pop("solver", None)
        self.solver = Solver(source, searches, start, self._run, self._tick)
        self.solution, self.faults = self.solver.fit()
        self.intervals, self._searches = intervals, searches
        self._parameters = self.solution.family_parameters
        if source.passes_are_dear and self.faults.is_settled:
            self._pilot = Pilot(self.solution)

    def _enough(self, j: int, axis: int, freedom: float) -> int:
        """The number of intervals that a spline needs for `freedom` degrees of freedom."""
        count, spreads = self._first[j][axis], self.spreads[j]
        most = _MOST_PAIR_INTERVALS if len(spreads) > 1 else _MOST_CURVE_INTERVALS
        room = min(most // 2, spreads[axis].distinct - 1)
        while freedom > _MOST_FREEDOM_PER_INTERVAL * count and count <= room:
            count *= 2
        return count

    def needed(
        self, bandwidths: Sequence[Floats | None], degrees: Sequence[int]
    ) -> list[list[int]]:
        """The intervals that each spline needs. They depend only on the bandwidths and degrees, so
        that passing those back reproduces a fit."""
        found = []
        for j, (request, spreads) in enumerate(zip(self._requests, self.spreads, strict=True)):
            own, given = [], bandwidths[j]
            for axis, spread in enumerate(spreads):
                assert given is not None
                length, freedom = given[request.columns.index(spread.column)] * spread.scale, 0.0
                if request.df is not None:
                    freedom = (request.df / _levels(request, self._columns)) ** (1 / len(spreads))
                elif not math.isnan(length):
                    of_bandwidth = kernel_freedom(spread, degrees[j], len(spreads) > 1)
                    freedom = of_bandwidth(max(length, 1e-30))
                own.append(self._enough(j, axis, freedom))
            found.append(own)
        return self.affordable(found)

    def needed_by_solution(self) -> list[list[int]]:
        degrees = [one.degree for one in self.solution.smoothing]
        return self.needed(self.solution.bandwidths, degrees)

    def affordable(self, intervals: list[list[int]]) -> list[list[int]]:
        """Halves the largest of the enlarged bases until all are within the limit."""
        found, first = (
            list(intervals),
            count_coefficients(self._requests, self._columns, self._first),
        )
        limit = max(min(MOST_COEFFICIENTS, _MOST_PER_ROW * self.source.rows), sum(first))
        while sum(widths := count_coefficients(self._requests, self._columns, found)) > limit:
            j = max(range(len(found)), key=lambda j: widths[j] * (found[j] != self._first[j]))
            found[j] = [
                max(n // 2, least) for n, least in zip(found[j], self._first[j], strict=True)
            ]
        return found

    def misfits(self) -> dict[int, Misfit]:
        """The misfit of each term that has exactly one spline, keyed by the term's index."""
        clusters = self.source.observations.clusters
        curves = {j: t.splines[0] for j, t in enumerate(self.solution.terms) if len(t.splines) == 1}
        if not curves:
            return {}
        correlated = clusters is not None or self.solution.autoregression.correlation > 0
        distinct = [self.spreads[j][0].distinct for j in curves]
        found = find_misfits(self.solver.rows, list(curves.values()), distinct, correlated)
        return dict(zip(curves, found, strict=True))

    def allow_for_unequal_noise(self) -> bool:
        """Refit with a sandwich, so that the curve does not follow single rows in a noisy tail.
        Returns False if the fit already has a sandwich, or a model or family for its noise."""
        source, position = copy.copy(self.source), self.solver.rows.position
        source.has_unequal_noise = True
        changes = uses_sandwich(source, position) and not uses_sandwich(self.source, position)
        if not changes or source.observations.response.iterative:
            return False
        self.source = source
        self.solve(self.intervals)
        return True

    def enlarged(self, misfits: dict[int, Misfit]) -> list[list[int]]:
        """The intervals for the next fit. The residuals are used too, since a fit that misses a
        fine pattern altogether has few degrees of freedom."""
        wanted = self.needed_by_solution()
        for j, misfit in misfits.items():
            if self._searches[j].searches_roughness:
                enough = self._enough(j, 0, _MOST_FREEDOM_PER_INTERVAL * misfit.intervals)
                wanted[j] = max(wanted[j], [enough])
        pairs = zip(wanted, self.intervals, strict=True)
        return self.affordable([list(map(max, new, old)) for new, old in pairs])

    def find_ties(self, misfits: dict[int, Misfit], fewest: float, most: float) -> int | None:
        """The column, if any, whose tied rows share effects that a smooth curve does not explain.
        Only columns whose number of values is in the given range count."""
        tied = [
            (misfit.lack_of_fit, spread.column)
            for j, misfit in misfits.items()
            for spread in self.spreads[j]
            if misfit.lack_of_fit
            and fewest < spread.distinct <= min(most, spread.rows / _ROWS_PER_TIE)
        ]
        return max(tied)[1] if tied else None


def fit_terms(
    rows: Source | Observations,
    requests: Sequence[Request],
    columns: Sequence[Column],
    run: _core.Run,
    tick: Callable[[], object],
    *,
    screen_ties: bool,
    pilot: Pilot | None = None,
) -> Fitted:
    """`columns` describes those of x. `tick` is called after each candidate of the search."""
    source = rows if isinstance(rows, Source) else Source(rows)
    fitter, tied_column = _Fitter(source, requests, columns, run, tick, pilot), None
    degrees = [2 if request.degree is None else request.degree for request in requests]
    fitter.solve(fitter.needed([request.bandwidth for request in requests], degrees))
    misfits = fitter.misfits()
    if any(misfit.unequal for misfit in misfits.values()) and fitter.allow_for_unequal_noise():
        misfits = fitter.misfits()
    for values in (_FEW_VALUES, _MANY_VALUES), (_MANY_VALUES, math.inf):
        screening = screen_ties and tied_column is None
        if screening and (tied_column := fitter.find_ties(misfits, *values)) is not None:
            fitter.source = source.with_tied_clusters(tied_column)
            fitter.solve(fitter.intervals)
        while (larger := fitter.enlarged(misfits)) != fitter.intervals:
            fitter.solve(larger)
            misfits = fitter.misfits()
    if (needed := fitter.needed_by_solution()) != fitter.intervals:
        fitter.solve(needed)
    if any(request.monotone for request in requests):
        fitter.solution = fitter.solver.make_monotone(fitter.solution)
    return Fitted(
        fitter.solution, fitter.faults, tied_column, fitter.source, fitter.solver.products
    )
