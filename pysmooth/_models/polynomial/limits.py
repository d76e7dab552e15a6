"""Bias-corrected intervals and bands for local polynomials; docs/intervals.md has the formulas."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._core import Sample, Smoother, column_bounds
from pysmooth._data.rows import Rows
from pysmooth._fit.critical_values import LEAST_FREEDOM, critical_values, tube_tail
from pysmooth._models.polynomial.center_windows import CenterWindows
from pysmooth._models.polynomial.derivatives import Derivatives
from pysmooth._models.polynomial.passes import Passes
from pysmooth._models.polynomial.residuals import (
    NearbyVariances,
    ResidualSums,
    event_sizes,
    is_skewed,
    pooling_windows,
    smoothed_variances,
    sum_residuals,
)
from pysmooth._models.polynomial.tube import tube_lengths
from pysmooth._noise.anchors import AnchoredVariances, Anchors
from pysmooth._noise.noise import SERIAL, Noise
from pysmooth._noise.variances import Dependence, find_dependence
from pysmooth._windows.equivalent import (
    LocalFits,
    are_interpolated,
    estimates_and_leverages,
    in_chunks,
)
from pysmooth._windows.sums import Windows, count_terms

# The most terms in the fit that centres an interval.
MOST_TERMS = 500
# From this many degrees of freedom on, they are approximated by the inverse leverage. That is right
# within a factor of about two, which moves a 95% limit by under 0.5%.
AMPLE_FREEDOM = 200
# Exact degrees of freedom need moments of four times the fit's degree. The core computes moments up
# to this degree.
_MOST_MOMENT_DEGREE = 16
# More moments than this would cost ten times as much as the fit.
_MOST_MOMENTS = 500
# A row with leverage 1 has no residual, so its variance is unknown. The interval is NaN if such
# rows hold more than this share of Σw².
_MAX_UNKNOWN_VARIANCE_SHARE = 1e-4
# Residuals below this share of the responses are rounding noise.
_ROUNDING = 1e-13
# Lower bound on the standard error of a window without events, in multiples of Σw² times the size
# of an event. At 95% it allows about four events, as Wilson's interval does.
_NO_EVENTS = 2
# With `min_neighbors`, a variance with fewer degrees of freedom than this is topped up from the
# residuals nearby. Student's quantile for a single row would draw a spike in the band.
_MODERATED_FREEDOM = 8
# With `min_neighbors`, a row's held-out square is at most this multiple of its unbiased one. At an
# isolated row it would be the error of a wild extrapolation.
_MOST_INFLATION = 4
# If a fit follows a cycle with more than this mean leverage, its residuals are mostly its own bias.
# The variance then comes from the model of serial noise, which removes the cycle first.
_MOST_LEVERAGE_ON_CYCLES = 0.25
# Limits are computed for this many queries at a time, so that their arrays fit in the cache.
_CACHED = 1 << 14


class _Variance(NamedTuple):
    """One estimate of the variance, ready to be summed."""

    noise: ResidualSums
    # Each location's ω² × variance, for each response.
    terms: Floats
    # Holds `terms`. If any unit has leverage 1, two more columns follow: ω² with those units
    # counted twice, and ω².
    sums: Sample
    # Of `noise.squares` and of `noise.fourths`.
    squares: Sample
    fourths: Sample


class Inference:
    """The fit of a higher degree that centres an interval, with its variances. It serves responses
    that have the same weights."""

    def __init__(
        self,
        smoother: Smoother,
        degree: int,
        rows: Rows,
        y: Floats,
        passes: Passes,
        noise: Noise,
        run: _core.Run,
    ) -> None:
        """`y` holds the responses that went through these robustness passes."""
        self._smoother, self._space = smoother, smoother.space
        self._given_weights, self._passes = rows.weights, passes
        self._degree = degree
        locations, dim = smoother.locations, smoother.space.x.shape[1]
        self._windows = CenterWindows(smoother, degree, rows.weights, run)
        if (terms := count_terms(dim, self._degree)) > MOST_TERMS:
            raise ValueError(
                f"an interval needs the fit of degree {self._degree}, which has {terms} "
                f"terms in {dim} columns, and the limit is {MOST_TERMS}; lower the degree or use "
                "fewer columns"
            )
        self._totals, means = locations.pool(passes.weights, y)
        self._sample = Sample(self._space, self._totals, means)
        windows = self._windows.at(None, run)
        # Interpolated fits hold no equivalent kernels, so they are small enough to keep.
        self._at_locations = None
        if are_interpolated(windows, self._space):
            self._at_locations = LocalFits.for_sums(self._sample, degree, windows, run)
            fitted, leverages = self._at_locations.estimates, self._at_locations.leverages
        else:
            fitted, leverages = np.empty(means.shape), np.empty(len(locations))
            for chunk, part in in_chunks(windows, self._space, terms, run):
                fitted[chunk], leverages[chunk] = estimates_and_leverages(
                    self._sample, degree, part, run
                )
        # Residuals are in a unit that keeps their squares in range.
        self._units = np.ldexp(1.0, np.frexp(np.abs(column_bounds(y)).max(axis=0))[1] - 1)
        y = np.divide(y, self._units, out=_core.empty_floats(y.shape))
        some = np.abs(y[:: len(y) // 1024 + 1]).T
        self._typical = np.array([np.median(c[c > 0]) if c.any() else 1.0 for c in some])
        scaled = np.divide(fitted, self._units, out=_core.empty_floats(fitted.shape))
        residuals = locations.by_row(scaled)
        np.subtract(y, residuals, out=residuals)
        self.skewed = passes.done > 0 and is_skewed(residuals[:, 0], np.asarray(passes.weights))
        of_rows = locations.by_row(leverages)
        self._event_sizes = event_sizes(y, residuals, of_rows, rows, smoother.window, run)
        self._noises = sum_residuals(
            locations,
            residuals,
            of_rows,
            passes.weights,
            noise.ties_share,
            run,
        )
        self._nearby = None
        whole = leverages if self._totals is None else leverages * self._totals
        if smoother.window.min_neighbors:
            own = self._noises[0]
            held_out = np.minimum(own.held_out, _MOST_INFLATION * own.unbiased)
            self._noises[0] = own._replace(held_out=held_out)
            self._nearby = NearbyVariances(smoother, residuals, leverages, passes.weights)
            if noise.beside_cycles and whole.mean() > _MOST_LEVERAGE_ON_CYCLES:
                noise = SERIAL
        self._dependence: Dependence | None = find_dependence(
            smoother, noise, rows.clusters, y, residuals, passes.weights, run
        )
        self._anchors = None
        if self._dependence and not self._dependence.exact:
            self._anchors = Anchors(smoother, whole, self._dependence.density, run)
        # By the order of the derivatives.
        self._anchored: dict[int, list[AnchoredVariances]] = {}
        self._variances: dict[bool, list[_Variance]] = {}

    def _chunks(
        self, at: Floats | None, width: int, run: _core.Run
    ) -> Iterator[tuple[slice | Integers, Windows]]:
        return in_chunks(self._windows.at(at, run), self._space, width, run)

    def _columns(self, *columns: Floats) -> Sample:
        values = columns[0] if len(columns) == 1 else np.column_stack(columns)
        return Sample(self._space, None, values.reshape(len(values), -1), weighted=False)

    def _estimates_of_variance(self, smoothed: bool, run: _core.Run) -> list[_Variance]:
        def prepare(noise: ResidualSums) -> _Variance:
            terms = smoothed_variances(noise, self._smoother, run) if smoothed else noise.held_out
            # The few units of leverage 1 are added to all the others. Summed alone, they would need
            # relative accuracy even at distant queries, which is slow.
            extra = (noise.squares + noise.unknown, noise.squares) if noise.unknown.any() else ()
            squares = self._columns(noise.squares)
            fourths = squares if noise.fourths is noise.squares else self._columns(noise.fourths)
            return _Variance(noise, terms, self._columns(terms, *extra), squares, fourths)

        if smoothed not in self._variances:
            self._variances[smoothed] = [prepare(noise) for noise in self._noises]
        return self._variances[smoothed]

    @property
    def _exact_freedom(self) -> bool:
        degree = 4 * self._degree
        moments = count_terms(self._space.x.shape[1], degree)
        return degree <= _MOST_MOMENT_DEGREE and moments <= _MOST_MOMENTS

    def _freedom(
        self, fits: LocalFits, leverages: Floats, variance: _Variance, run: _core.Run
    ) -> Floats:
        """The degrees of freedom (Σw²)²/Σw⁴, which is the effective number of rows in the
        variance."""
        freedom = np.divide(1, leverages, out=_core.empty_floats(leverages.shape))
        few = np.flatnonzero(~(freedom >= AMPLE_FREEDOM) & (fits.degrees >= 0))
        if len(few) == 0:
            return freedom
        part, power = fits.some(few), 4 if self._exact_freedom else 2
        fourths = part.power_sums(variance.fourths, run, 4, of_polynomial=power)
        if power == 2:
            # As if P had the kurtosis of a normal variable.
            fourths *= 3 * fourths / part.power_sums(variance.fourths, run, 4, of_polynomial=0)
        ratios = (part.power_sums(variance.squares, run) ** 2 / fourths)[:, 0]
        freedom[few] = np.where(np.isfinite(ratios), np.maximum(ratios, 1), 1)
        return freedom

    def _pooled_freedom(self, fits: LocalFits, variance: _Variance, run: _core.Run) -> Floats:
        """The effective number of units in the smoothed variance at each query."""
        windows = pooling_windows(fits.windows)
        counts = variance.squares.moments(windows, run)[:, 0, 0]
        if variance.noise.fourths is not variance.noise.squares:
            counts *= counts / variance.fourths.moments(windows, run)[:, 0, 0]
        return np.fmax(counts, 1)

    @cached
    def _coordinates(self) -> tuple[Floats, Sample]:
        x = self._space.x
        origin = np.median(x[:: len(x) // 1024 + 1], axis=0)
        return origin, Sample(self._space, self._totals, x - origin)

    def _displaced(self, fits: LocalFits, run: _core.Run) -> Integers:
        """The queries at which the fit fell to degree 0 and its rows are centred away from the
        query. Such a fit estimates the curve at another place."""
        flat = np.flatnonzero(fits.degrees == 0)
        if len(flat) == 0:
            return flat
        (origin, coordinates), space = self._coordinates, self._space
        windows = fits.windows.some(flat, space)
        places = coordinates.solve(windows, run, degree=self._degree)[0][:, :, 0]
        radii = windows.radii(space)
        misses = np.abs(fits.queries[flat] - origin - places)
        low, high = column_bounds(space.x)
        far = (misses > 1e-3 * radii + 1e-9 * np.abs(places)) & (low < high)
        return flat.compress(far.any(axis=1))

    @cached
    def _influence(self) -> Sample:
        given, robust = self._given_weights, self._passes.weights
        assert robust is not None
        root = np.sqrt(robust if given is None else robust / given)
        # The biweight (1 − u²)² minus the derivative of u·(1 − u²)².
        shortfall = 4 * root * (1 - root) * (1 if given is None else given)
        return self._columns(*map(self._smoother.locations.total, (robust, shortfall)))

    def _feedback(self, fits: LocalFits, run: _core.Run) -> Floats:
        """The factor by which robustness passes raise the standard error.

        Their weights favour the rows that agree with the previous pass, so each pass keeps a share
        λ of that pass's error. The factor is 1 + λ + λ² + ..., with one more term for each pass.
        """
        totals = fits.power_sums(self._influence, run, of_polynomial=0)
        share = np.clip(totals[:, 1:] / totals[:, :1], 0, 1)
        return np.asarray(np.polynomial.polynomial.polyval(share, np.ones(1 + self._passes.done)))

    def _norms(self, fits: LocalFits, run: _core.Run) -> Floats:
        """Σw² over the rows, as (queries, 1)."""
        return fits.power_sums(self._estimates_of_variance(False, run)[0].squares, run)

    def _at_anchors(self, derivatives: Derivatives, run: _core.Run) -> list[AnchoredVariances]:
        """The variances at the anchors, for each derivative."""
        anchors, dependence = self._anchors, self._dependence
        assert anchors and dependence
        if derivatives.order not in self._anchored:
            tables = np.empty((len(derivatives.factors), 3, len(anchors.x), len(self._units)))
            for chunk, windows in self._chunks(anchors.x, self._width(derivatives), run):
                solved = derivatives.solve(self._sample, self._degree, windows, run)
                for table, fits in zip(tables, solved, strict=True):
                    table[2, chunk] = norms = self._norms(fits, run)
                    table[0, chunk], table[1, chunk] = dependence.variances(fits, norms, run)
            self._anchored[derivatives.order] = [AnchoredVariances.of(anchors, *t) for t in tables]
        return self._anchored[derivatives.order]

    def _dependent(
        self, fits: LocalFits, derivatives: Derivatives, i: int, run: _core.Run
    ) -> tuple[Floats, Floats]:
        """The variances and degrees of freedom of the i-th derivative, as (queries, responses)."""
        assert self._dependence
        if self._anchors is None:
            return self._dependence.variances(fits, self._norms(fits, run), run)
        return self._at_anchors(derivatives, run)[i].at(fits.queries, self._norms(fits, run), run)

    def _estimates(
        self, fits: LocalFits, leverages: Floats, simultaneous: bool, run: _core.Run
    ) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Yield the variances, their degrees of freedom and the skewness. The first estimate treats
        rows as the independent units. If tied rows share an effect, a second one follows for
        locations."""
        responses, variances = len(self._units), self._estimates_of_variance(simultaneous, run)
        for variance in variances:
            sums = fits.power_sums(variance.sums, run)
            if sums.shape[1] > responses:
                sums[~(sums[:, -2] <= (1 + _MAX_UNKNOWN_VARIANCE_SHARE) * sums[:, -1])] = np.nan
            if simultaneous:
                freedom = self._pooled_freedom(fits, variance, run)
            elif variance is variances[0]:
                freedom = self._freedom(fits, leverages, variance, run)
            else:
                of_locations = fits.leverages * variance.noise.heaviest
                least = np.minimum(freedom, LEAST_FREEDOM)
                freedom = np.maximum(self._freedom(fits, of_locations, variance, run), least)
            yield sums[:, :responses], freedom[:, None], variance.noise.skewness

    def _moderated(
        self,
        fits: LocalFits,
        leverages: Floats,
        estimates: list[tuple[Floats, Floats, Floats]],
        run: _core.Run,
    ) -> list[tuple[Floats, Floats, Floats]]:
        """Average each estimate with the variance from the residuals nearby, weighted by degrees of
        freedom. The nearby variance gets as many as the query lacks of `_MODERATED_FREEDOM`."""
        assert self._nearby
        if self._dependence is None:
            own = estimates[0][1][:, 0]
        else:
            own = self._freedom(fits, leverages, self._estimates_of_variance(False, run)[0], run)
        borrowed = np.maximum(_MODERATED_FREEDOM - own, 0)[:, None]
        if not len(few := np.flatnonzero(borrowed > 0)):
            return estimates
        nearby = np.zeros((len(own), len(self._units)))
        nearby[few] = fits.some(few).power_sums(self._nearby.terms(run), run)
        return [
            (
                variances + borrowed / (freedom + borrowed) * (nearby - variances),
                freedom + borrowed,
                skewness,
            )
            for variances, freedom, skewness in estimates
        ]

    def _fields(
        self,
        fits: LocalFits,
        derivatives: Derivatives,
        i: int,
        tails: Floats,
        simultaneous: bool,
        run: _core.Run,
    ) -> Iterator[tuple[slice, Floats]]:
        """Yield blocks of the queries, with the four fields of the i-th derivative's interval. All
        but the centres are NaN where the data cannot support an interval."""
        unsupported: Flags = fits.degrees < 0
        unsupported[self._displaced(fits, run)] = True
        rows, dependence = self._noises[0], self._dependence
        leverages = fits.leverages if rows.heaviest == 1 else fits.leverages * rows.heaviest
        if dependence is None:
            estimates = list(self._estimates(fits, leverages, simultaneous, run))
        else:
            dependent = *self._dependent(fits, derivatives, i, run), rows.skewness
            estimates = [dependent]
            if not dependence.responses.all() or len(self._noises) > 1 or rows.unknown.any():
                others = list(self._estimates(fits, leverages, simultaneous, run))
                estimates = _merged(dependence, dependent, others)
        # A band and a model of serial noise already pool their residuals.
        if self._nearby and not simultaneous and not (dependence and dependence.includes_ties):
            estimates = self._moderated(fits, leverages, estimates, run)
        least = None
        if self._event_sizes.any():
            norms = self._norms(fits, run)
            if derivatives.order:
                norms = np.sqrt(norms * leverages[:, None])
            least = _NO_EVENTS * self._event_sizes * norms
        feedback = self._feedback(fits, run) if self._passes.done else None
        for start in range(0, len(leverages), _CACHED):
            block = slice(start, start + _CACHED)
            errors, widths = _widest(estimates, least, block, tails)
            centres, errors, widths = map(
                np.ascontiguousarray, (fits.estimates[block], errors, widths)
            )
            of_queries = centres, errors, widths, leverages[block], unsupported[block]
            factors = None if feedback is None else feedback[block]
            yield (
                block,
                _core.limit_fields(*of_queries, self._units, self._typical, factors, _ROUNDING),
            )

    def _width(self, derivatives: Derivatives) -> int:
        """About how many numbers a query needs at once."""
        terms = count_terms(self._space.x.shape[1], self._degree)
        return (4 * len(self._units) + terms) * len(derivatives.factors)

    def limits(
        self,
        at: Floats | None,
        tail: float,
        order: int,
        extent: tuple[float, float] | None,
        run: _core.Run,
    ) -> Floats:
        """The centres, standard errors, and lower and upper limits at the queries, or with None at
        the locations: (m, r, ..., 4), with `order` axes of derivatives. With an `extent`, the
        limits hold over all of it at once."""
        tails, derivatives = np.full(len(self._units), tail), Derivatives(self._smoother, order)

        def solve(windows: Windows) -> Iterator[LocalFits]:
            return derivatives.solve(self._sample, self._degree, windows, run)

        if extent is not None:
            terms = np.max([v.terms for v in self._estimates_of_variance(True, run)], axis=0)
            lengths = tube_lengths(self._smoother, lambda w: next(solve(w)), terms, extent, run)
            tails = np.array([tube_tail(length, tail) for length in lengths])
        count = len(self._space.x if at is None else at)
        fields = _core.empty_floats((4, count, len(tails), len(derivatives.factors)))
        for chunk, windows in self._chunks(at, self._width(derivatives), run):
            # Only derivatives and dependent noise need each query's equivalent kernel.
            if order or self._dependence:
                solved = solve(windows)
            elif at is None and isinstance(chunk, slice) and self._at_locations:
                solved = iter([self._at_locations])
            else:
                solved = iter([LocalFits.for_sums(self._sample, self._degree, windows, run)])
            for i, fits in enumerate(solved):
                blocks = self._fields(fits, derivatives, i, tails, extent is not None, run)
                for block, found in blocks:
                    queries = block if isinstance(chunk, slice) else chunk[block]
                    fields[..., i][:, queries] = found
        if order == 0:
            return np.moveaxis(fields[..., 0], 0, -1)
        return np.moveaxis((fields * derivatives.factors)[..., derivatives.entries], 0, -1)


def _widest(
    estimates: list[tuple[Floats, Floats, Floats]],
    least: Floats | None,
    block: slice,
    tails: Floats,
) -> tuple[Floats, Floats]:
    """The largest standard errors and half-widths that the estimates give a block of queries.
    The first estimate's standard errors are raised to `least`."""
    errors, widths = [], []
    for k, (variances, freedom, skewness) in enumerate(estimates):
        error = np.sqrt(variances[block])
        if k == 0 and least is not None:
            np.maximum(error, least[block], out=error)
        width = np.empty_like(error)
        for c, tail in enumerate(tails):
            critical = critical_values(tail, freedom[block, c % freedom.shape[1]], skewness[c])
            np.multiply(error[:, c], critical, out=width[:, c])
        errors.append(error)
        widths.append(width)
    return reduce(np.maximum, errors), reduce(np.maximum, widths)


def _merged(
    dependence: Dependence,
    dependent: tuple[Floats, Floats, Floats],
    others: list[tuple[Floats, Floats, Floats]],
) -> list[tuple[Floats, Floats, Floats]]:
    """Replace the variance for independent rows by the dependent one, in the responses that have
    it. Entries that were NaN stay NaN."""
    (of_rows, freedom, skewness), *pooled = others
    served = dependence.responses
    variances = np.where(served, dependent[0] + 0 * of_rows, of_rows)
    if dependence.includes_ties:
        pooled = [(part[0] * ~served, part[1], part[2]) for part in pooled]
    return [(variances, np.where(served, dependent[1], freedom), skewness), *pooled]
