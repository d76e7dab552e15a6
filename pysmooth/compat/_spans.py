"""Local polynomials on each query's nearest rows, under weights that change from pass to pass.

`pysmooth.lowess` has its own rules for the robustness passes, and a weight of zero deletes a row
there. The adapters need the other packages' rules, so they choose each pass's weights themselves.
"""

from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.runtime import make_run
from pysmooth._base.types import Floats
from pysmooth._windows.equivalent import LocalFits
from pysmooth._windows.kernels import KERNELS
from pysmooth._windows.sums import Windows
from pysmooth._windows.window import Window

# Cleveland's passes reject a row whose residual is so many times the median absolute residual.
REJECTED_RESIDUAL = 6


def biweight(ratios: Floats) -> Floats:
    return np.asarray(np.square(1 - np.square(np.minimum(ratios, 1))))


class Hat(NamedTuple):
    """By row: the hat matrix times y, its diagonal, and the sums of its rows' squares."""

    estimates: Floats
    leverages: Floats
    squares: Floats


class Spans:
    """Tricube windows that reach the `count` nearest rows, whatever weights those have.

    Queries are complete (m, d) points, or None for the rows of `x`.
    """

    def __init__(self, x: Floats, count: int, degree: int, stretch: float = 1.0) -> None:
        """`stretch` multiplies each squared radius."""
        # The core rounds the span's share of the rows down.
        span = (count + 0.5) / len(x)
        window = Window(KERNELS["tricube"], degree, lengths=np.ones(x.shape[1]), span=span)
        self._degree, self._stretch = degree, stretch
        # Tied rows get the same bits, since callers rank the results.
        self._locations = _core.Locations(x, make_run(None), exact=True)
        self._space = window.space(self._locations.x, None)
        self._sizer = _core.WindowSizer(self._locations, self._space, window, None)

    def _windows(self, at: Floats | None, run: _core.Run) -> Windows:
        windows = Windows(*self._sizer.windows(at, run))
        assert windows.squared_radii is not None
        return windows._replace(squared_radii=windows.squared_radii * self._stretch)

    def _sample(self, weights: Floats | None, y: Floats | None) -> _core.Sample:
        return _core.Sample(self._space, *self._locations.pool(weights, y))

    def _by_query(self, results: Floats, at: Floats | None) -> Floats:
        return self._locations.by_row(np.ascontiguousarray(results)) if at is None else results

    def means_of_ties(self, y: Floats) -> Floats:
        """For each row, the mean response at its location."""
        return self._by_query(self._locations.pool(None, y[:, None])[1][:, 0], None)

    def radii(self, at: Floats | None) -> Floats:
        return self._by_query(self._windows(at, make_run(None)).radii(self._space)[:, 0], at)

    def estimates(self, y: Floats, weights: Floats | None, at: Floats | None = None) -> Floats:
        """The estimates of (n,) or (n, r) responses, which are NaN where no row has weight."""
        run, sample = make_run(None), self._sample(weights, y.reshape(len(y), -1))
        values = sample.solve(self._windows(at, run), run, degree=self._degree)[0]
        return self._by_query(values[:, 0, 0] if y.ndim == 1 else values[:, :, 0], at)

    def _variances(self, fits: LocalFits, noise: Floats, run: _core.Run) -> Floats:
        totals = self._locations.total(noise[:, None])
        sums = fits.power_sums(_core.Sample(self._space, None, totals, weighted=False), run)
        return np.where(fits.degrees < 0, np.nan, sums[:, 0])

    def variances(self, weights: Floats, noise: Floats, at: Floats) -> Floats:
        """The estimates' variances. `noise` is that of each row's weight times its response."""
        run, sample = make_run(None), self._sample(weights, None)
        fits = LocalFits.solve(sample, self._degree, self._windows(at, run), run)
        return self._variances(fits, noise, run)

    def hat(self, y: Floats, weights: Floats) -> Hat:
        """All three results come from one fit at each row."""
        run, sample = make_run(None), self._sample(weights, y[:, None])
        fits = LocalFits.solve(sample, self._degree, self._windows(None, run), run)
        return Hat(
            self._by_query(fits.estimates[:, 0], None),
            self._by_query(fits.leverages, None) * weights,
            self._by_query(self._variances(fits, np.square(weights), run), None),
        )
