"""The windows of a smooth term at one bandwidth, and local polynomials in them."""

from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._data.geometry import Geometry
from pysmooth._models.additive.terms import Term
from pysmooth._noise.families import ROWS_PER_OUTCOME
from pysmooth._windows.kernels import GAUSSIAN
from pysmooth._windows.space import make_space
from pysmooth._windows.sums import Windows, count_terms
from pysmooth._windows.window import ROWS_PER_TERM, Window

# Up to so many values, such as ratings, years of school or hours of the day, may be followed one by
# one. Among more, tied rows count as at most three: however many they are, a polynomial through a
# few isolated values swings between them, and takes over any level that one of them goes with.
FEW_VALUES, _MOST_TIED = 24, 3


def window_model(term: Term, degree: int) -> Window:
    return Window(GAUSSIAN, degree, ROWS_PER_TERM * count_terms(term.layout.dim, degree))


def is_flat(bandwidth: Floats, term: Term) -> bool:
    """Whether every row weighs alike in every window, which leaves only the parametric part."""
    categories = term.layout.categories
    return all(h == (1 if j in categories else np.inf) for j, h in enumerate(bandwidth))


def narrowed(bandwidth: Floats, term: Term, x: Floats) -> Floats:
    """For the centre of an interval. A local quadratic then has a fifth of the bias. The cap is
    for a bend that was too faint for the search, and yet is as large as a standard error."""
    sizes = np.abs(x).max(axis=0) + 1e-300
    spreads = (x / sizes).std(axis=0) * sizes
    lengths = np.minimum(0.65 * bandwidth, np.where(spreads > 0, spreads / 2, np.inf))
    categories = list(term.layout.categories)
    lengths[categories] = bandwidth[categories]
    return lengths


def counted_rows(x: Floats, counts: Integers, model: Window, run: _core.Run) -> _core.Locations:
    """Distinct places, each with as many of its rows as count towards filling a window."""
    most = model.min_neighbors if len(x) <= FEW_VALUES else _MOST_TIED
    return _core.Locations(x.repeat(np.minimum(counts, most), axis=0), run, exact=True)


class Sites(NamedTuple):
    """Where a term's rows are, whatever its bandwidth."""

    locations: _core.Locations
    # The same with only the rows that count, and their weights.
    counted: _core.Locations
    weights: Floats | None
    # Of the rows with an event, and of those with a failure.
    outcomes: list[_core.Locations]

    @classmethod
    def of(
        cls, x: Floats, weights: Floats | None, outcomes: list[Flags], model: Window, run: _core.Run
    ) -> "Sites":
        counted = locations = _core.Locations(x, run, exact=True)
        if (counts := locations.counts) is not None:
            counted = counted_rows(locations.x, counts, model, run)
            if weights is not None:
                weights = counted.by_row(
                    np.bincount(locations.by_row(np.arange(len(counts))), weights) / counts
                )
        return cls(
            locations, counted, weights, [_core.Locations(x[rows], run) for rows in outcomes]
        )


def window_sizer(
    locations: _core.Locations,
    weights: Floats | None,
    bandwidth: Floats,
    geometry: Geometry | None,
    model: Window,
    run: _core.Run,
) -> _core.WindowSizer:
    space = make_space(locations.x, bandwidth, GAUSSIAN, geometry)
    return _core.WindowSizer(locations, space, model, weights)


class TermWindows:
    """They depend on the rows' given weights alone, so they stay put during scoring."""

    def __init__(
        self, term: Term, sites: Sites, bandwidth: Floats, degree: int, run: _core.Run
    ) -> None:
        self.locations, self.bandwidth, self.degree = sites.locations, bandwidth, degree
        geometry, model = term.layout.geometry, window_model(term, degree)
        self._all = window_sizer(sites.counted, sites.weights, bandwidth, geometry, model, run)
        counting = Window(GAUSSIAN, 0, ROWS_PER_OUTCOME, limit_leverage=False)
        self._outcomes = [
            window_sizer(some, None, bandwidth, geometry, counting, run) for some in sites.outcomes
        ]
        self.space = self._all.space
        self.own = self.at(None, run)

    def at(self, points: Floats | None, run: _core.Run) -> Windows:
        """None stands for the locations."""
        windows = Windows(*self._all.windows(points, run))
        for outcome in self._outcomes:
            other = Windows(*outcome.windows(self.locations.x if points is None else points, run))
            if other.squared_radii is not None:
                own = (
                    windows.squared_radius
                    if windows.squared_radii is None
                    else windows.squared_radii
                )
                radii = other.squared_radii * (windows.squared_radius / other.squared_radius)
                windows = windows._replace(squared_radii=np.maximum(own, radii))
        return windows


class LocalFit:
    """The local polynomials of some responses, on points that may only stand in for the rows."""

    def __init__(
        self, windows: TermWindows, space: _core.Space, weights: Floats | None, y: Floats
    ) -> None:
        self._windows, self._sample = windows, _core.Sample(space, weights, y)
        # Errors are judged against this, and not only against a window's own responses.
        self._typical = float(np.sqrt(np.average(y * y, axis=0, weights=weights).min()))

    def __call__(self, points: Floats, run: _core.Run) -> Floats:
        """(m, responses)."""
        sized, space = self._windows.at(points, run), self._sample.space
        windows = Windows.of_bandwidth(GAUSSIAN, space, points)
        if sized.squared_radii is not None:
            ratio = space.squared_radius / sized.squared_radius
            windows = windows._replace(squared_radii=sized.squared_radii * ratio)
        options = {"degree": self._windows.degree, "least_response": self._typical}
        return self._sample.solve(windows, run, **options)[0][:, :, 0]  # type: ignore[arg-type]
