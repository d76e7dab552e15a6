"""The penalised least-squares problem of one step, and the choice of its smoothing and its noise.

All of it is done on the cross-products of a pass over the rows.
"""

import math
from collections.abc import Callable

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._splines.dependence import Dependence, DependentProducts, Products, first_root
from pysmooth._splines.marginal import Posterior, maximise
from pysmooth._splines.newton import Limits
from pysmooth._splines.observations import Observations
from pysmooth._splines.random import Effects, Factor
from pysmooth._splines.search import TermSearch
from pysmooth._splines.serial import Autoregression
from pysmooth._splines.system import OneTerm, System
from pysmooth._splines.terms import term_columns

# A search that is only preliminary stops this near its maximum, in twice the log likelihood.
ROUGH_TOLERANCE = 0.1
# Serial noise and a rough curve can mimic each other, so the search starts from each of these
# correlations.
_FIRST_CORRELATIONS = 0.0, 0.6, 0.9


class WorkingModel:
    def __init__(
        self,
        observations: Observations,
        searches: list[TermSearch],
        factor: Factor | None,
        tick: Callable[[], object],
    ) -> None:
        response, self.searches, self._tick = observations.response, searches, tick
        self._rows, self.terms = response.rows, [search.term for search in searches]
        self.smoothing = [search.first_smoothing() for search in searches]
        noise = Autoregression(_FIRST_CORRELATIONS[1] if observations.series else 0.0)
        self.dependence = Dependence(noise, first_root(factor) if factor else None)
        # The dispersion of the rows, unless it is estimated with the penalties.
        self.dispersion = observations.dispersion
        if self.dispersion is None and response.has_nominal_dispersion:
            self.dispersion = response.nominal_dispersion
        # With weights or clusters, each term's effective dispersion; see `System.term_dispersions`.
        self._term_dispersions: Floats | None = None

    def use(self, passed: Products) -> None:
        """Takes the cross-products of a new pass."""
        self.passed = passed
        self._assume(self.dependence)

    def _assume(self, dependence: Dependence) -> None:
        self.dependence = dependence
        self.products, self.absorption = self.passed.at(dependence)
        self._plain_products = self.passed.without_effects(dependence.noise)
        for search, own in zip(self.searches, term_columns(self.terms), strict=True):
            search.hold_bandwidths(self._plain_products[own, own])

    def _for_each_term(self, dispersion: float | None) -> Floats | None:
        return None if dispersion is None else np.full(len(self.terms), dispersion)

    def solve(self, tolerance: float = math.inf) -> None:
        """With a tolerance, the penalties first move to the nearest maximum of the likelihood."""
        pairs = list(zip(self.searches, self.smoothing, strict=True))
        priors = [search.priors[one.degree] for search, one in pairs]
        self.system = system = System(self.terms, priors, self.smoothing)
        if (dispersions := self._term_dispersions) is None:
            dispersions = self._for_each_term(self.dispersion)
        equations = system.equations(self.products, self._rows, dispersions)
        by_term = (search.limits(one.degree) for search, one in pairs)
        limits = Limits(*map(np.concatenate, zip(*by_term, strict=True)))
        self.posterior = maximise(equations, system.logs, limits, tolerance, self._tick)
        self.smoothing = [
            one._replace(logs=self.posterior.logs[place])
            for one, place in zip(self.smoothing, system.places, strict=True)
        ]

    @property
    def coefficients(self) -> Floats:
        return self.system.expand(self.posterior.mean)

    @property
    def degrees(self) -> list[int]:
        return [one.degree for one in self.smoothing]

    @property
    def effective_df(self) -> float:
        absorbed = self.absorption.degrees_of_freedom().sum() if self.absorption else 0
        return float(self.posterior.degrees_of_freedom.sum() + absorbed)

    @property
    def _row_dispersion(self) -> float:
        return self.dispersion or self.posterior.squares / self.posterior.equations.freedom

    def effects(self, coefficients: Floats) -> Effects | None:
        """The absorbed factor's effects given these coefficients, or None if there is no such
        factor."""
        if self.absorption is None:
            return None
        assert isinstance(self.passed, DependentProducts)
        return self.absorption.effects(self.passed.response, coefficients, self._row_dispersion)

    def bandwidths(self) -> list[Floats | None]:
        by_term = zip(self.searches, self.smoothing, self.system.columns, strict=True)
        products = self._plain_products
        return [search.bandwidth(one, products[own, own]) for search, one, own in by_term]

    def one_term(self, j: int) -> OneTerm:
        return OneTerm(self.system, self.posterior, self.products, j)

    def scan(self) -> bool:
        """Searches each term's whole range, and tells whether any changed. All start from the same
        solution, so that their order does not matter."""
        before = self.smoothing
        self.smoothing = [
            search.improve(self.one_term(j), one, self._tick) if search.searches else one
            for j, (search, one) in enumerate(zip(self.searches, before, strict=True))
        ]
        return any(new is not old for new, old in zip(self.smoothing, before, strict=True))

    def update_noise(self) -> None:
        """Take one EM step for the parameters of serial noise. There must be no absorbed factor."""
        assert self.passed.serial is not None
        system, posterior = self.system, self.posterior
        residual = -system.expand(posterior.mean)
        residual[0] = 1
        spread = np.mean(posterior.dispersion) * system.expand_matrix(posterior.inverse)
        noise = self.passed.serial.estimate(np.outer(residual, residual) + spread)
        self._assume(Dependence(noise, None))

    def scan_correlations(self) -> None:
        assert self.passed.serial is not None
        found, first = [], self.smoothing
        for correlation in _FIRST_CORRELATIONS:
            self.smoothing = first
            self._assume(Dependence(self.dependence.noise._replace(correlation=correlation), None))
            self.solve()
            self.scan()
            for _ in range(3):
                self.solve(ROUGH_TOLERANCE)
                self.update_noise()
            self.solve(ROUGH_TOLERANCE)
            of_noise = self.passed.serial.log_determinant(self.dependence.noise)
            found.append((self.posterior.criterion + of_noise, self.smoothing, self.dependence))
        _, self.smoothing, dependence = min(found, key=lambda candidate: candidate[0])
        self._assume(dependence)

    def update_random_effects(self, tolerance: float) -> bool:
        """Estimate the effects' covariance and any serial noise, and return whether they
        changed."""
        assert isinstance(self.passed, DependentProducts)
        system, logs = self.system, self.posterior.logs
        dispersions = self._for_each_term(self.dispersion)

        def criterion(products: Floats) -> float:
            return Posterior(system.equations(products, self._rows, dispersions), logs).criterion

        found = self.passed.estimate(
            criterion, self._row_dispersion, self.dependence, tolerance, self._tick
        )[0]
        if moved := found is not self.dependence:
            self._assume(found)
        return moved

    def update_term_dispersions(
        self, of_scores: Floats, information: Floats | None, damping: float
    ) -> None:
        """The likelihood treats the rows as independent, and the weights as precisions. With
        clusters or survey weights that is wrong. So each term gets the dispersion that keeps its
        estimating equation unbiased, given the scores' covariance; see
        `System.term_dispersions`. `damping` is the weight of the last value, on the log scale."""
        if self.absorption:
            of_scores = of_scores + self._row_dispersion * self.absorption.of_prior()
        system, before = self.system, self._term_dispersions
        projected = system.project(of_scores)[1:, 1:]
        found = system.term_dispersions(self.posterior, projected, 1.0, information)
        if before is not None:
            found = found ** (1 - damping) * before**damping
        self._term_dispersions = found
