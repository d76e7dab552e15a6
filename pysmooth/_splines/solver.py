"""Fits given terms: Fisher scoring, with the smoothing chosen on each step's working model.

That is the performance iteration of Gu (1992). A step passes over the rows once for their
cross-products, and all else is done on those.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._splines.families import Response, Working
from pysmooth._splines.marginal import Limits, maximise
from pysmooth._splines.rank import independent_columns
from pysmooth._splines.sandwich import Scores
from pysmooth._splines.search import TermSearch
from pysmooth._splines.serial import Autoregression, SerialProducts, Series
from pysmooth._splines.system import OneTerm, Smoothing, System
from pysmooth._splines.terms import Role, Term, model_matrix, term_columns

_MOST_STEPS = 100
_MOST_HALVINGS = 30
# The fit has converged when a step's squared length, in standard errors, is below this.
_TOLERANCE = 1e-11
# The estimates of the noise may settle slowly or circle. So after some steps, the tolerance grows
# by this factor with each, until it is about a tenth of a standard error.
_STRICT_STEPS, _RELAXATION = 30, 1.3
# Without noise, the links' mean squared step need only be below this.
_LEAST_SQUARED_STEP = 1e-16
# Each term's whole range of smoothing is searched at the start, and again whenever the squared step
# has fallen below this, until that changes nothing or has been done so many times.
_RESCAN_BELOW, _MOST_SCANS = 0.1, 3
# Serial noise and a rough curve can stand in for each other, so the search starts from each.
_FIRST_CORRELATIONS = 0.0, 0.6, 0.9
# A coefficient without a penalty is running off to infinity if its variance grows by this factor.
_RUNAWAY_VARIANCE = 1e6
# In the search, no squared residual counts for more than this multiple of one of the largest: the
# third, or a lower one for each so many rows.
_OUTLIER_RATIO, _OUTLIERS, _ROWS_PER_OUTLIER = 4.0, 3, 1000


class Observations(NamedTuple):
    x: Floats
    response: Response
    # In the stored unit, if the user has fixed it.
    dispersion: float | None = None
    # Numbered from 0, without gaps. There cannot be both these and a series.
    clusters: Integers | None = None
    series: Series | None = None


class Solution(NamedTuple):
    """All that a fit stores."""

    terms: list[Term]
    smoothing: list[Smoothing]
    # By column of the model matrix, so the first is 0 and the second is the intercept.
    coefficients: Floats
    # By term, as in a `Request`.
    bandwidths: list[Floats | None]
    autoregression: Autoregression


class Faults(NamedTuple):
    converged: bool
    # By term: places among its prior's `parametric` coordinates that repeat earlier ones.
    repeated: list[Integers]
    # The same for those that separate the outcomes.
    separating: list[Integers]


def pearson_dispersion(
    response: Response,
    links: Floats,
    working: Working,
    effective_df: float,
    *,
    robust: bool = False,
) -> float:
    """For counts it is at least the nominal one, and has Fletcher's (2012) correction, without
    which the events in rows of little exposure would inflate it. If it is `robust`, a few wild
    counts cannot set it."""
    nominal = response.nominal_dispersion
    if response.binary:
        return nominal
    squares = np.square(working.residuals)
    squares = squares if working.weights is None else squares * working.weights
    if robust and len(squares) > 3 * (rank := _OUTLIERS + len(squares) // _ROWS_PER_OUTLIER):
        squares = np.minimum(squares, _OUTLIER_RATIO * np.partition(squares, -rank)[-rank])
    estimate = float(squares.sum()) / max(len(links) - effective_df, 0.5)
    if not response.counts:
        return estimate
    return max(estimate / max(1 + response.skewness(links, working), 0.1), nominal)


class Solver:
    def __init__(
        self,
        observations: Observations,
        searches: list[TermSearch],
        run: _core.Run,
        tick: Callable[[], object],
    ) -> None:
        self._observations, self._searches = observations, searches
        self._run, self._tick = run, tick
        self._response, self._rows = observations.response, len(observations.x)
        self._terms = [search.term for search in searches]
        self._matrix = model_matrix(observations.x, self._terms)
        self._smoothing = [search.first_smoothing() for search in searches]
        self._noise = Autoregression(_FIRST_CORRELATIONS[1] if observations.series else 0.0)
        self._serial: SerialProducts | None = None
        self._scans_left = _MOST_SCANS
        # The dispersion of the rows, unless it is estimated with the penalties.
        self._dispersion = observations.dispersion
        if self._dispersion is None and self._response.binary:
            self._dispersion = self._response.nominal_dispersion
        # With weights or clusters, the dispersion that each term's coefficients meet.
        self._term_dispersions: Floats | None = None
        self.links: Floats = self._response.first_links()
        self.working: Working = self._response.working(self.links)

    def _pass_over_rows(self) -> None:
        weights, series = self.working.weights, self._observations.series
        y = self.links + self.working.residuals if self._response.iterative else self._response.y
        if series is None:
            self._use_products(self._matrix.cross_products(y, weights, self._run))
        else:
            self._serial = SerialProducts(series, self._matrix, y, weights, self._run)
            self._use_products(self._serial.at(self._noise))

    def _use_products(self, products: Floats) -> None:
        self._products = products
        for search, own in zip(self._searches, term_columns(self._terms), strict=True):
            search.hold_bandwidths(products[own, own])

    def _solve(self, tolerance: float = math.inf) -> None:
        """With a tolerance, the penalties first move to the nearest maximum of the likelihood."""
        pairs = list(zip(self._searches, self._smoothing, strict=True))
        priors = [search.priors[one.degree] for search, one in pairs]
        self._system = system = System(self._terms, priors, self._smoothing)
        dispersions = self._term_dispersions
        if dispersions is None and self._dispersion is not None:
            dispersions = np.full(len(priors), self._dispersion)
        equations = system.equations(self._products, self._rows, dispersions)
        by_term = (search.limits(one.degree) for search, one in pairs)
        limits = Limits(*map(np.concatenate, zip(*by_term, strict=True)))
        self._posterior = maximise(equations, system.logs, limits, tolerance, self._tick)
        self._smoothing = [
            one._replace(logs=self._posterior.logs[place])
            for one, place in zip(self._smoothing, system.places, strict=True)
        ]

    def _one_term(self, j: int) -> OneTerm:
        return OneTerm(self._system, self._posterior, self._products, j)

    def _find_repeats(self) -> list[Integers]:
        """Smooth terms come before linear ones. A repeat without a penalty is held at 0."""
        self._solve()
        system, terms = self._system, self._terms
        order = sorted(range(len(terms)), key=lambda j: not terms[j].splines)
        own = {j: system.priors[j].parametric + system.coordinates[j].start for j in order}
        chosen = np.concatenate([[0], *own.values()]) + 1
        repeats = np.zeros(len(system.fixed), dtype=bool)
        products = self._posterior.equations.products
        repeats[chosen - 1] = ~independent_columns(products[np.ix_(chosen, chosen)])
        unpenalised = ~system.penalties.any(axis=0)
        for j, one in enumerate(self._smoothing):
            self._smoothing[j] = one._replace(
                dropped=np.flatnonzero((repeats & unpenalised)[own[j]])
            )
        return [np.flatnonzero(repeats[own[j]]) for j in range(len(terms))]

    def _scan(self) -> bool:
        """Searches each term's whole range, and tells whether any changed. All start from the same
        solution, so that their order does not matter."""
        before = self._smoothing
        self._smoothing = [
            search.improve(self._one_term(j), one, self._tick) if search.searches else one
            for j, (search, one) in enumerate(zip(self._searches, before, strict=True))
        ]
        return any(new is not old for new, old in zip(self._smoothing, before, strict=True))

    def _update_noise(self) -> None:
        assert self._serial is not None
        system, posterior = self._system, self._posterior
        residual = -system.expand(posterior.mean)
        residual[0] = 1
        spread = np.mean(posterior.dispersion) * system.expand_matrix(posterior.inverse)
        self._noise = self._serial.estimate(np.outer(residual, residual) + spread)
        self._use_products(self._serial.at(self._noise))

    def _scan_correlations(self) -> None:
        assert self._serial is not None
        found, first = [], self._smoothing
        for correlation in _FIRST_CORRELATIONS:
            self._smoothing, self._noise = first, self._noise._replace(correlation=correlation)
            self._use_products(self._serial.at(self._noise))
            self._solve()
            self._scan()
            for _ in range(3):
                self._solve(_RESCAN_BELOW)
                self._update_noise()
            self._solve(_RESCAN_BELOW)
            criterion = self._posterior.criterion + self._serial.log_determinant(self._noise)
            found.append((criterion, self._smoothing, self._noise))
        _, self._smoothing, self._noise = min(found, key=lambda candidate: candidate[0])
        self._use_products(self._serial.at(self._noise))

    def _update_dispersions(self) -> None:
        """The likelihood takes the rows for independent, and the weights for their precisions.
        Where they may not be, each term gets the dispersion that leaves its score unbiased."""
        response, system, posterior = self._response, self._system, self._posterior
        given, clusters = self._observations.dispersion, self._observations.clusters
        if response.counts and given is None:
            df = float(posterior.degrees_of_freedom.sum())
            self._dispersion = pearson_dispersion(
                response, self.links, self.working, df, robust=True
            )
        if not self._uses_sandwich:
            return
        inverse = system.expand_matrix(posterior.inverse)
        scores = Scores(self._matrix, response, self.working, inverse, self._run, trimmed=True)
        covariance = scores.of_rows() if clusters is None else scores.of_clusters(clusters)
        found = system.term_dispersions(posterior, system.project(covariance)[1:, 1:], 1.0)
        before = self._term_dispersions
        self._term_dispersions = found if before is None else found**0.7 * before**0.3

    @property
    def _uses_sandwich(self) -> bool:
        observations = self._observations
        weighted = self._response.weights is not None and observations.dispersion is None
        unequal = observations.clusters is not None or (weighted and observations.series is None)
        return unequal and any(term.splines for term in self._terms)

    def _take_step(self, before: Floats | None) -> Floats:
        """Returns the new coordinates. The step from those `before` is halved until the penalised
        deviance does not rise."""
        mean, precisions = self._posterior.mean, self._posterior.precisions
        links = self._matrix.multiply(self._system.expand(mean), self._run)
        working = self._response.working(links)
        if before is not None and self._response.iterative and self._serial is None:
            allowed = self.working.deviance + precisions @ before**2 + 1e-9 * self._rows
            for _ in range(_MOST_HALVINGS):
                if working.deviance + precisions @ mean**2 <= allowed:
                    break
                mean, links = (mean + before) / 2, (links + self.links) / 2
                working = self._response.working(links)
        self.links, self.working = links, working
        return mean

    def _choose_smoothing(self, step: int, change: float) -> None:
        """On the present working model, and only as closely as the last `change` warrants."""
        with_df = [j for j, search in enumerate(self._searches) if search.request.df is not None]
        scanning = self._scans_left > 0 and (step == 0 or change < _RESCAN_BELOW)
        if scanning or with_df:
            self._solve()
        for j in with_df:
            self._searches[j].hold_df(self._one_term(j))
        if scanning and self._serial and step == 0:
            self._scan_correlations()
        elif scanning:
            self._scans_left = self._scans_left - 1 if self._scan() or step == 0 else 0
        last = self._products_are_final and not self._scans_left
        self._solve(_TOLERANCE if last else min(max(1e-3 * change, _TOLERANCE), _RESCAN_BELOW))

    @property
    def _products_are_final(self) -> bool:
        """Whether one pass over the rows gives all that the search needs."""
        return not (self._response.iterative or self._uses_sandwich or self._observations.series)

    def _squared_length(self, step: Floats) -> float:
        """Of a step in the coefficients, in standard errors."""
        least = _LEAST_SQUARED_STEP / _TOLERANCE * self._rows
        return float(step @ self._products @ step / max(np.min(self._posterior.dispersion), least))

    def _iterate(self) -> bool:
        """Tells whether it converged."""
        alone = sum(search.searches for search in self._searches) < 2
        if alone and self._products_are_final:
            self._scans_left = 1
        coefficients, change, taken = np.zeros(len(self._products)), math.inf, None
        if self._uses_sandwich:
            self._take_step(None)
            self._update_dispersions()
        for step in range(_MOST_STEPS):
            if step and self._response.iterative:
                self._pass_over_rows()
            degrees = [one.degree for one in self._smoothing]
            self._choose_smoothing(step, change)
            last, coefficients = coefficients, self._system.expand(self._posterior.mean)
            change = self._squared_length(coefficients - last) if step else math.inf
            tolerance = _TOLERANCE * _RELAXATION ** max(step - _STRICT_STEPS, 0)
            if change < tolerance and not self._scans_left:
                return True
            if self._response.iterative or self._uses_sandwich:
                # Another degree has other coordinates, which cannot be compared with the last.
                same = degrees == [one.degree for one in self._smoothing]
                taken = self._take_step(taken if same else None)
                self._update_dispersions()
            if self._serial:
                self._update_noise()
        return False

    def fit(self) -> tuple[Solution, Faults]:
        """It leaves the last `links` and `working` as attributes."""
        self._pass_over_rows()
        repeated = self._find_repeats()
        self._solve()
        first_variances, converged = self._parametric_variances(), self._iterate()
        self._take_step(None)
        by_term = zip(self._searches, self._smoothing, self._system.columns, strict=True)
        bandwidths = [
            search.bandwidth(one, self._products[own, own]) for search, one, own in by_term
        ]
        coefficients = self._system.expand(self._posterior.mean)
        solution = Solution(self._terms, self._smoothing, coefficients, bandwidths, self._noise)
        return solution, Faults(converged, repeated, self._find_separation(first_variances))

    def _parametric_variances(self) -> list[Floats]:
        variances, system = self._posterior.inverse.diagonal(), self._system
        pairs = zip(system.coordinates, system.priors, strict=True)
        return [variances[own][prior.parametric] for own, prior in pairs]

    def _find_separation(self, first_variances: list[Floats]) -> list[Integers]:
        """A smooth term separates the outcomes if it takes the least penalty that is allowed."""
        found = []
        by_term = self._searches, self._smoothing, first_variances, self._parametric_variances()
        for search, one, first, last in zip(*by_term, strict=True):
            lower, upper, _ = search.limits(one.degree)
            lines = np.array(search.priors[one.degree].roles) == Role.LINE
            stopped = ((one.logs <= lower) & (lower < upper) & lines).any()
            running = (last > _RUNAWAY_VARIANCE * first) | stopped
            found.append(np.flatnonzero(running & self._response.counts))
        return found
