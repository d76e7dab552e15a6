"""The Python face of the local sums, on which every kernel estimator stands."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._engine.kernels import Kernel
from pysmooth._engine.space import Space

ROUTES = ("series", "moments", "direct", "careful")
_CHEAPEST = -1
_route = _CHEAPEST
_served: Counter[str] | None = None


@contextlib.contextmanager
def forced_route(name: str | None) -> Iterator[Counter[str]]:
    """The switch for tests and benchmarks: start from a route whatever it costs, or with None from
    the cheapest. Yields a count of the queries that each route then answers."""
    global _route, _served
    before = _route, _served
    _route, _served = _CHEAPEST if name is None else ROUTES.index(name), Counter()
    try:
        yield _served
    finally:
        _route, _served = before


class Windows(NamedTuple):
    """Where sums are taken, and how far each reaches."""

    # In the coordinates of the space; None for its own points.
    at: Floats | None
    # NaN if the queries have no radius in common, as with a span.
    squared_radius: float
    # One per query instead. The series route serves those that equal `squared_radius`.
    squared_radii: Floats | None = None
    # For the space's own points: which leave themselves out.
    leave_out: Flags | None = None
    # If `at` is some of the space's points, and they leave themselves out: which they are.
    own_points: Integers | None = None

    def some(self, chosen: Integers, space: Space) -> "Windows":
        return Windows(
            (space.x if self.at is None else self.at)[chosen],
            self.squared_radius,
            None if self.squared_radii is None else self.squared_radii[chosen],
            None if self.leave_out is None else self.leave_out[chosen],
            chosen if self.own_points is None else self.own_points[chosen],
        )


class Solution(NamedTuple):
    # (queries, responses, monomials of the wanted order); NaN where a term was dropped.
    coefficients: Floats
    # The highest degree fully determined; -1 where no point has weight.
    degrees: NDArray[np.int8]
    # Of a row of weight 1 at the query.
    leverages: Floats | None

    def some(self, chosen: Integers) -> "Solution":
        leverages = None if self.leverages is None else self.leverages[chosen]
        return Solution(self.coefficients[chosen], self.degrees[chosen], leverages)

    @classmethod
    def joined(cls, parts: list["Solution"], places: Integers) -> "Solution":
        """One solution from several, whose queries in turn belong at `places`."""
        fields: list[Any] = [
            None if field[0] is None else np.concatenate(field)
            for field in zip(*parts, strict=True)
        ]
        sources = np.empty_like(places)
        sources[places] = np.arange(len(places))
        return cls(*fields).some(sources)

    def put(self, chosen: Integers, other: "Solution") -> None:
        self.coefficients[chosen], self.degrees[chosen] = other.coefficients, other.degrees
        if self.leverages is not None:
            self.leverages[chosen] = other.leverages


class Equivalent(NamedTuple):
    """A fit's weights: a row counts weight·K·P((x − centre)·scale) / 2^log2_factor."""

    # (queries, monomials), the coefficients of P.
    polynomials: Floats
    # The query itself and 0, unless the fit there was ill-conditioned or far from the data.
    centres: Floats
    log2_factors: Floats


def count_terms(dim: int, degree: int) -> int:
    return math.comb(dim + degree, degree)


class Sums:
    """Columns of values on the points of a space, with whatever the routes have built for them.

    If `weighted`, column 0 is the weights (None for ones) and the others are weights × values.
    Otherwise the columns are the values. The arrays are C-ordered float64 and must not change.
    """

    def __init__(
        self, space: Space, weights: Floats | None, values: Floats | None, *, weighted: bool = True
    ) -> None:
        self._x = space.x
        self._size, self._dim = space.x.shape
        self._columns = weighted + (0 if values is None else values.shape[1])
        self._sample = _core.Sample(space.points, weighted, weights, values)

    def _count(self, windows: Windows) -> int:
        return self._size if windows.at is None else len(windows.at)

    def _evaluate(
        self,
        kernel: Kernel,
        windows: Windows,
        degrees_of_moments: tuple[int, int],
        run: _core.Run,
        **outputs: Any,
    ) -> None:
        leave_out = None if windows.leave_out is None else windows.leave_out.view(np.uint8)
        served = self._sample.evaluate(
            run,
            _route,
            kernel[:],
            degrees_of_moments,
            *windows[:3],
            leave_out,
            windows.own_points,
            **outputs,
        )
        if _served is not None:
            _served.update(dict(zip(ROUTES, served, strict=True)))

    def moments(
        self, kernel: Kernel, windows: Windows, run: _core.Run, *, degree: int = 0
    ) -> Floats:
        """ΣK·value·monomial((x − a)·scale), as (queries, columns, monomials up to `degree`).

        Monomials are ordered by degree, then by column.
        """
        shape = self._count(windows), self._columns, count_terms(self._dim, degree)
        moments = np.empty((shape[0], shape[1] * shape[2]))
        self._evaluate(kernel, windows, (degree, degree), run, moments=moments)
        return moments.reshape(shape)

    def scaled_moments(
        self,
        kernel: Kernel,
        windows: Windows,
        run: _core.Run,
        *,
        degree: int,
        about: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """As `moments`, short of a factor 2^p for each query so that none underflows, and p.

        With `about`, the monomials are of (x − about)·scale, by the slower careful route.
        """
        shape = self._count(windows), self._columns, count_terms(self._dim, degree)
        moments, factors = np.empty((shape[0], shape[1] * shape[2])), np.empty(shape[0])
        self._evaluate(
            kernel,
            windows,
            (degree, degree),
            run,
            moments=moments,
            log2_factors=factors,
            about=about,
        )
        return moments.reshape(shape), factors

    def log_totals(self, kernel: Kernel, windows: Windows, run: _core.Run) -> Floats:
        """log ΣK·value for values that are not negative, as (queries, columns), also where the sum
        itself would underflow."""
        moments, factors = self.scaled_moments(kernel, windows, run, degree=0)
        totals = moments[:, :, 0]
        with np.errstate(divide="ignore"):
            np.log(totals, out=totals)
        totals += math.log(2) * factors[:, None]
        return totals

    def blank_equivalent(self, windows: Windows, degree: int) -> Equivalent:
        centres = np.array(self._x if windows.at is None else windows.at)
        count = len(centres)
        return Equivalent(
            np.empty((count, count_terms(self._dim, degree))), centres, np.zeros(count)
        )

    def solve(
        self,
        kernel: Kernel,
        windows: Windows,
        run: _core.Run,
        *,
        degree: int,
        order: int = 0,
        leverages: bool = False,
        least_response: float = 0.0,
        once: bool = False,
        equivalent: Equivalent | None = None,
    ) -> Solution:
        """Fit the local polynomials, and return their coefficients of one order about each query.

        Errors are judged against `least_response` where the responses nearby are smaller. An
        `equivalent` from `blank_equivalent` is filled in. `once` says that nothing built for this
        radius will be used again.
        """
        count = self._count(windows)
        solution = Solution(
            np.empty((count, self._columns - 1, count_terms(self._dim - 1, order))),
            np.empty(count, dtype=np.int8),
            np.empty(count) if leverages else None,
        )
        weights = dict(
            zip(("equivalents", "centres", "log2_factors"), equivalent or (), strict=False)
        )
        self._evaluate(
            kernel,
            windows,
            (2 * degree, degree),
            run,
            coefficients=solution.coefficients,
            degrees=solution.degrees,
            leverages=solution.leverages,
            order=order,
            least_response=least_response,
            once=once,
            **weights,
        )
        return solution
