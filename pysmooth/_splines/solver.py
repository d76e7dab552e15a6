"""Fits given terms: Fisher scoring, with the smoothing chosen on each step's working model.

That is the performance iteration of Gu (1992). A step passes over the rows once for their
cross-products, and all else is done on those.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._splines.dependence import Dependence, Products, first_root
from pysmooth._splines.families import Working
from pysmooth._splines.marginal import Posterior, maximise
from pysmooth._splines.monotone import Constraints, nearest_allowed
from pysmooth._splines.newton import Differences, Limits, minimise
from pysmooth._splines.observations import Observations, pearson_dispersion
from pysmooth._splines.random import Effects, Factor
from pysmooth._splines.rank import independent_columns
from pysmooth._splines.sandwich import Scores
from pysmooth._splines.search import TermSearch
from pysmooth._splines.serial import Autoregression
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
# The least tolerance of a search by finite differences or under constraints, which lose digits.
_COARSE_TOLERANCE = 1e-8


class Solution(NamedTuple):
    """All that a fit stores."""

    terms: list[Term]
    smoothing: list[Smoothing]
    # By column of the model matrix, so the first is 0 and the second is the intercept.
    coefficients: Floats
    # By term, as in a `Request`.
    bandwidths: list[Floats | None]
    autoregression: Autoregression
    # As `Response.parameters`.
    family_parameters: Floats
    # Those of the absorbed factor, if there is one.
    effects: Effects | None


class Faults(NamedTuple):
    converged: bool
    # By term: places among its prior's `parametric` coordinates that repeat earlier ones.
    repeated: list[Integers]
    # The same for those that separate the outcomes.
    separating: list[Integers]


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
        self._factor = Factor.of(self._terms, observations.x)
        noise = Autoregression(_FIRST_CORRELATIONS[1] if observations.series else 0.0)
        self._dependence = Dependence(noise, first_root(self._factor) if self._factor else None)
        self._effects: Effects | None = None
        self._scans_left = _MOST_SCANS
        # The dispersion of the rows, unless it is estimated with the penalties.
        self._dispersion = observations.dispersion
        if self._dispersion is None and self._response.has_nominal_dispersion:
            self._dispersion = self._response.nominal_dispersion
        # With weights or clusters, the dispersion that each term's coefficients meet.
        self._term_dispersions: Floats | None = None
        # The standard deviations of the links that random effects leave, where the family needs
        # them.
        self._spreads: Floats | None = None
        self.links: Floats = self._response.first_links()
        self.working: Working = self._response.working(self.links)

    def _pass_over_rows(self) -> None:
        (x, response, *_, series), weights = self._observations, self.working.weights
        y = self.links + self.working.residuals if response.iterative else response.y
        self._pass = Products(x, self._matrix, y, weights, series, self._factor, self._run)
        self._assume(self._dependence)

    def _assume(self, dependence: Dependence) -> None:
        self._dependence = dependence
        self._products, self._absorption = self._pass.at(dependence)
        self._plain_products = self._pass.without_effects(dependence.noise)
        for search, own in zip(self._searches, term_columns(self._terms), strict=True):
            search.hold_bandwidths(self._plain_products[own, own])

    def _for_each_term(self, dispersion: float | None) -> Floats | None:
        return None if dispersion is None else np.full(len(self._terms), dispersion)

    def _solve(self, tolerance: float = math.inf) -> None:
        """With a tolerance, the penalties first move to the nearest maximum of the likelihood."""
        pairs = list(zip(self._searches, self._smoothing, strict=True))
        priors = [search.priors[one.degree] for search, one in pairs]
        self._system = system = System(self._terms, priors, self._smoothing)
        if (dispersions := self._term_dispersions) is None:
            dispersions = self._for_each_term(self._dispersion)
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
        """For serial noise without random effects."""
        assert self._pass.serial is not None
        system, posterior = self._system, self._posterior
        residual = -system.expand(posterior.mean)
        residual[0] = 1
        spread = np.mean(posterior.dispersion) * system.expand_matrix(posterior.inverse)
        noise = self._pass.serial.estimate(np.outer(residual, residual) + spread)
        self._assume(Dependence(noise, None))

    def _scan_correlations(self) -> None:
        assert self._pass.serial is not None
        found, first = [], self._smoothing
        for correlation in _FIRST_CORRELATIONS:
            self._smoothing = first
            self._assume(Dependence(self._dependence.noise._replace(correlation=correlation), None))
            self._solve()
            self._scan()
            for _ in range(3):
                self._solve(_RESCAN_BELOW)
                self._update_noise()
            self._solve(_RESCAN_BELOW)
            of_noise = self._pass.serial.log_determinant(self._dependence.noise)
            found.append((self._posterior.criterion + of_noise, self._smoothing, self._dependence))
        _, self._smoothing, dependence = min(found, key=lambda candidate: candidate[0])
        self._assume(dependence)

    def _update_random_effects(self, tolerance: float) -> bool:
        """Estimates their covariance, with any serial noise, and tells whether that changed."""
        system, logs = self._system, self._posterior.logs
        dispersions = self._for_each_term(self._dispersion)

        def criterion(products: Floats) -> float:
            return Posterior(system.equations(products, self._rows, dispersions), logs).criterion

        found = self._pass.estimate(
            criterion, self._row_dispersion, self._dependence, tolerance, self._tick
        )[0]
        if moved := found is not self._dependence:
            self._assume(found)
        return moved

    def _update_family(self, tolerance: float) -> bool:
        """Estimates its parameters at the present links, and tells whether they changed."""
        response, posterior, before = self._response, self._posterior, self._response.parameters
        # Without penalties this is plain maximum likelihood, as in a generalised linear model.
        unpenalised = int(np.count_nonzero(posterior.precisions == 0))
        freedom = min(self._effective_df - unpenalised, 0.9 * self._rows)
        links = self.links if self._spreads is None else self.links + self._spreads**2 / 2
        misfit = functools.partial(response.misfit, links=links, freedom=freedom)
        at = functools.partial(Differences, misfit)
        response.parameters = minimise(at, before, response.limits, tolerance, self._tick).point
        return not np.array_equal(response.parameters, before)

    @property
    def _effective_df(self) -> float:
        absorbed = self._absorption.degrees_of_freedom().sum() if self._absorption else 0
        return float(self._posterior.degrees_of_freedom.sum() + absorbed)

    def _update_dispersions(self) -> None:
        """The likelihood takes the rows for independent, and the weights for their precisions.
        Where they may not be, each term gets the dispersion that leaves its score unbiased."""
        response, system, posterior = self._response, self._system, self._posterior
        x, _, given, clusters, _ = self._observations
        if response.counts and given is None:
            self._dispersion = pearson_dispersion(
                response, self.links, self.working, self._effective_df, robust=True
            )
        if not self._uses_sandwich:
            return
        inverse, absorption = system.expand_matrix(posterior.inverse), self._absorption
        matrix = absorption.reduce(self._matrix, x) if absorption else self._matrix
        scores = Scores(matrix, response, self.working, inverse, self._run, trimmed=True)
        covariance = scores.of_rows() if clusters is None else scores.of_clusters(clusters)
        if absorption:
            covariance += self._row_dispersion * absorption.of_prior()
        found = system.term_dispersions(posterior, system.project(covariance)[1:, 1:], 1.0)
        before = self._term_dispersions
        self._term_dispersions = found if before is None else found**0.7 * before**0.3

    @property
    def _row_dispersion(self) -> float:
        return self._dispersion or self._posterior.squares / self._posterior.equations.freedom

    @property
    def _uses_sandwich(self) -> bool:
        observations = self._observations
        weighted = self._response.weights is not None and observations.dispersion is None
        unequal = observations.clusters is not None or (weighted and observations.series is None)
        return unequal and any(term.splines for term in self._terms)

    def _take_step(self, mean: Floats, before: Floats | None) -> Floats:
        """Moves the links to those of the coordinates `mean`, and returns the new coordinates. The
        step from those `before` is halved until the penalised deviance does not rise."""
        response, precisions = self._response, self._posterior.precisions
        links, effects = self._matrix.multiply(self._system.expand(mean), self._run), None
        if self._factor and self._absorption:
            effects = self._absorption.effects(self._pass.response - links, self._row_dispersion)
            links += self._factor.values(effects.values, self._observations.x)
        working = response.working(links, self._spreads)
        if before is not None and response.iterative and not self._observations.series:
            old = effects and self._effects and effects._replace(values=self._effects.values)

            def total(working: Working, mean: Floats, effects: Effects | None) -> float:
                return float(
                    working.deviance + precisions @ mean**2 + (effects.penalty if effects else 0)
                )

            allowed = total(self.working, before, old) + 1e-9 * self._rows
            for _ in range(_MOST_HALVINGS):
                if total(working, mean, effects) <= allowed:
                    break
                mean, links = (mean + before) / 2, (links + self.links) / 2
                effects = effects and old and old._replace(values=(effects.values + old.values) / 2)
                working = response.working(links, self._spreads)
        self.links, self.working, self._effects = links, working, effects
        return mean

    def _update_estimates(self, step: int, change: float, tolerance: float) -> bool:
        """All but the penalties, as closely as the last `change` warrants. Tells whether those that
        are found by a search have settled."""
        least = max(tolerance, _COARSE_TOLERANCE)
        wanted, moved = min(max(1e-3 * change, least), _RESCAN_BELOW), False
        if self._factor and self._effects and self._response.iterative:
            found = self._factor.spreads(self._effects)
            # Very uncertain links can make these swing from one step to the next.
            if self._spreads is not None and step >= _STRICT_STEPS // 2:
                found = (found + self._spreads) / 2
            self._spreads = found
        if has_parameters := len(self._response.parameters) > 0:
            moved = self._update_family(wanted)
        if has_parameters or self._spreads is not None:
            self.working = self._response.working(self.links, self._spreads)
        if self._moves_links:
            self._update_dispersions()
        if self._factor:
            moved |= self._update_random_effects(wanted)
        elif self._pass.serial:
            self._update_noise()
        return not (self._factor or has_parameters) or (wanted == least and not moved)

    def _choose_smoothing(self, step: int, change: float) -> None:
        """On the present working model, and only as closely as the last `change` warrants."""
        with_df = [j for j, search in enumerate(self._searches) if search.request.df is not None]
        scanning = self._scans_left > 0 and (step == 0 or change < _RESCAN_BELOW)
        if scanning or with_df:
            self._solve()
        for j in with_df:
            self._searches[j].hold_df(self._one_term(j))
        if scanning and self._pass.serial and not self._factor and step == 0:
            self._scan_correlations()
        elif scanning:
            self._scans_left = self._scans_left - 1 if self._scan() or step == 0 else 0
        last = self._products_are_final and not self._scans_left
        self._solve(_TOLERANCE if last else min(max(1e-3 * change, _TOLERANCE), _RESCAN_BELOW))

    @property
    def _moves_links(self) -> bool:
        """Whether each step needs the rows' residuals."""
        return self._response.iterative or self._uses_sandwich

    @property
    def _products_are_final(self) -> bool:
        """Whether one pass over the rows gives all that the search needs."""
        return not (self._moves_links or self._observations.series or self._factor)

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
        if self._factor:
            self._update_random_effects(_RESCAN_BELOW)
            self._solve()
        if self._uses_sandwich:
            self._take_step(self._posterior.mean, None)
            self._update_dispersions()
        settled = False
        for step in range(_MOST_STEPS):
            if step and self._response.iterative:
                self._pass_over_rows()
            degrees = [one.degree for one in self._smoothing]
            self._choose_smoothing(step, change)
            last, coefficients = coefficients, self._system.expand(self._posterior.mean)
            change = self._squared_length(coefficients - last) if step else math.inf
            tolerance = _TOLERANCE * _RELAXATION ** max(step - _STRICT_STEPS, 0)
            if change < tolerance and settled and not self._scans_left:
                return True
            if self._moves_links:
                # Another degree has other coordinates, which cannot be compared with the last.
                same = degrees == [one.degree for one in self._smoothing]
                taken = self._take_step(self._posterior.mean, taken if same else None)
            settled = self._update_estimates(step, change, tolerance)
        return False

    def fit(self) -> tuple[Solution, Faults]:
        """It leaves the last `links` and `working` as attributes."""
        self._pass_over_rows()
        repeated = self._find_repeats()
        self._solve()
        first_variances, converged = self._parametric_variances(), self._iterate()
        self._take_step(self._posterior.mean, None)
        by_term = zip(self._searches, self._smoothing, self._system.columns, strict=True)
        bandwidths = [
            search.bandwidth(one, self._plain_products[own, own]) for search, one, own in by_term
        ]
        solution = Solution(
            self._terms,
            self._smoothing,
            self._system.expand(self._posterior.mean),
            bandwidths,
            self._dependence.noise,
            self._response.parameters,
            self._effects,
        )
        return solution, Faults(converged, repeated, self._find_separation(first_variances))

    def make_monotone(self, solution: Solution) -> Solution:
        """After `fit`: the best fit at its penalties that is monotone where it was asked to be."""
        constraints = Constraints(self._terms, [one.request.monotone for one in self._searches])
        rises = self._system.project_rows(constraints.rises().T)[1:].T
        coefficients, taken = solution.coefficients, None
        for _ in range(_MOST_STEPS):
            taken = self._take_step(nearest_allowed(self._posterior, rises), taken)
            last, coefficients = coefficients, self._system.expand(taken)
            change = self._squared_length(coefficients - last)
            if change < _COARSE_TOLERANCE or not self._response.iterative:
                break
            self._pass_over_rows()
            self._solve()
        return solution._replace(
            coefficients=constraints.enforce(coefficients), effects=self._effects
        )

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
            found.append(np.flatnonzero(running & (self._response.least_precision > 0)))
        return found
