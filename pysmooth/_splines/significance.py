"""Tests of whether a term, or a part of it, is zero.

They do not rest on the smoothing that was chosen for the term, which under the null hypothesis has
usually shrunk it away. Its coordinates are put in order from the simplest on, and the first few are
tested together, then more, and so on, as in Neyman's smooth test. The other terms keep their
priors. Each statistic is scaled by the scores' own covariance, after Box (1954), so that weights,
clusters and serial noise are allowed for. The p-values are joined by the Cauchy rule of Liu and Xie
(2020).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._splines.covariance import Covariance
from pysmooth._splines.dependence import Dependence, DependentProducts
from pysmooth._splines.marginal import Posterior
from pysmooth._splines.observations import Observations
from pysmooth._splines.random import Effects
from pysmooth._splines.rank import factor_independent
from pysmooth._splines.solution import Solution
from pysmooth._splines.source import Chunk, Position, Source
from pysmooth._splines.terms import EXCLUDED, Random

# Each test has at least this many times the coordinates of the one before.
_GROWTH = 1.45
# The second test has this share of the first one's weight, and each later one this share of the one
# before. So little power is lost against a line. bench/term_tests.py measures the size and power.
_SECOND_WEIGHT, _WEIGHT_RATIO = 0.25, 0.7
# No p-value counts as more than this, or one near 1 would cancel the evidence of another.
_MOST_P_VALUE = 0.99
# A coordinate is tested only if its information, given the others, is this many times the threshold
# for collinearity.
_MARGIN = 1e3
# On the link scale, a standard error above this means that the outcomes are separated.
_SEPARATED = 10.0
_NULL_STEPS = 25
# The accuracy of a likelihood ratio.
_RATIO_TOLERANCE = 1e-4


class TermTests(NamedTuple):
    """P-values are NaN where their hypothesis means nothing for the term."""

    p_value: float
    p_linear: float = math.nan
    p_interaction: float = math.nan
    # The share of the term's variation over the rows that the other terms could take on.
    concurvity: float = math.nan


class _Scores:
    """The scores of the tested coordinates, adjusted for all the other coordinates."""

    def __init__(self, covariance: Covariance, tested: Integers) -> None:
        wider, self._covariance, self._tested = covariance.wider, covariance, tested
        scales = wider.inverse.diagonal()[tested, None] ** -0.5
        rows = wider.inverse[tested] * scales
        self._map = scales * np.linalg.solve(rows[:, tested] * scales.T, rows)
        self._map[:, tested] = np.eye(len(tested))
        self._products, self._of_others = wider.equations.products, wider.precisions.copy()
        self._of_others[tested] = 0
        self._information = (
            self._map @ (self._products[1:, 1:] + np.diag(self._of_others)) @ self._map.T
        )

    def concurvity(self) -> float:
        own, fitted = self._tested + 1, self._covariance.posterior.mean[self._tested]
        products = self._products
        whole = fitted @ products[np.ix_(own, own)] @ fitted
        whole -= (products[1, own] @ fitted) ** 2 / products[1, 1]
        return float(np.clip(1 - fitted @ self._information @ fitted / whole, 0, 1))

    def ask_p_value(
        self, complexity: Floats, *, clustered: bool, random: bool, run: _core.Run
    ) -> Callable[[], float]:
        covariance, squares = self._covariance, self._products.diagonal()[self._tested + 1]
        independent, lower = factor_independent(self._information, _MARGIN * squares)
        if not len(kept := np.flatnonzero(independent)):
            return lambda: math.nan
        whitening = linalg.solve_triangular(lower, self._map[kept], lower=True)
        of_prior = np.diag(self._of_others * covariance.wider.dispersion)
        spread = whitening @ (covariance.of_scores + of_prior) @ whitening.T
        # Entry k of each array is for the test of the first k + 1 coordinates.
        statistics = np.square(whitening @ self._products[0, 1:]).cumsum()
        traces = spread.diagonal().cumsum()
        squared_traces = np.square(spread).cumsum(axis=0).cumsum(axis=1).diagonal()
        between = (
            np.einsum("ij,ij->i", whitening @ part, whitening) for part, _ in covariance.between
        )
        lasts = _last_of_each_test(complexity[kept])
        of_rest = covariance.ask_freedom_along(
            covariance.system.expand(whitening[: lasts[0] + 1].T), run
        )
        shares = [part.cumsum() / traces * (not random) for part in between]
        if clustered:
            # Few clusters make the squares too large. This is their unbiased estimate.
            whole = covariance.freedom
            unbiased = (squared_traces * whole - traces**2) * whole / (whole - 1) / (whole + 2)
            squared_traces = np.maximum(unbiased, traces**2 / np.arange(1, len(kept) + 1))
        directions = traces**2 / squared_traces

        def p_value() -> float:
            freedom = covariance.satterthwaite(shares, of_rest())
            freedom = np.minimum(freedom * (directions if clustered else 1), 1e9)
            return _joined(special.fdtrc(directions, freedom, statistics / traces)[lasts])

        return p_value


def _last_of_each_test(complexity: Floats) -> list[int]:
    """The index of the last coordinate in each nested test. Coordinates of equal complexity, such
    as a sine and a cosine, are tested together."""
    counts = [0]
    for count in [*(np.flatnonzero(np.diff(complexity)) + 1).tolist(), len(complexity)]:
        if count >= _GROWTH * counts[-1] or count == len(complexity):
            counts.append(count)
    return [count - 1 for count in counts[1:]]


def _joined(p_values: Floats) -> float:
    # Rounding can spoil the tests of the most coordinates, as in the tail of a skewed column.
    p_values = p_values[: max(np.append(np.isnan(p_values), True).argmax(), 1)]
    if len(p_values) == 1:
        return float(p_values[0])
    cauchy = 1 / np.tan(math.pi * np.clip(p_values, 1e-300, _MOST_P_VALUE))
    weights = np.append(1, _SECOND_WEIGHT * _WEIGHT_RATIO ** np.arange(len(p_values) - 1))
    return math.atan2(1, np.average(cauchy, weights=weights)) / math.pi


def _test_absorbed(
    observations: Observations, solution: Solution, covariance: Covariance, j: int, run: _core.Run
) -> float:
    """The restricted likelihood ratio, against the mixture of chi-squares of Stram and Lee (1994).

    The working model is that of the null hypothesis. Its dispersion is estimated unless the user
    has fixed it, so that only correlation within a level counts as evidence. Survey weights would
    mimic such a correlation, so they are left out.
    """
    (x, _, given, _, series), effects = observations, solution.effects
    chunk, system = covariance.chunk(run), covariance.system
    factor, response = chunk.factor, chunk.response
    assert factor is not None and effects is not None
    if factor.levels == len(x):
        return math.nan
    links = chunk.links - factor.values(effects.values, x, j)
    weights, residuals, _ = response.working(links)
    weights = None if weights is None else weights / response.weighted(np.ones(1))
    products = DependentProducts(x, chunk.matrix, links + residuals, weights, series, factor, run)

    dispersions = np.full(len(solution.terms), given) if given else None

    def criterion(products: Floats) -> float:
        return Posterior(system.equations(products, len(x), dispersions), system.logs).criterion

    start = Dependence(solution.autoregression, effects.root)
    null, free = (
        products.estimate(
            criterion, covariance.dispersion, start, _RATIO_TOLERANCE, lambda: None, without
        )[1]
        for without in (list(factor.terms).index(j), None)
    )
    if null - free < _RATIO_TOLERANCE:
        return 1.0
    return float(np.nansum(special.chdtrc([factor.width - 1, factor.width], null - free)) / 2)


def is_separated(observations: Observations, covariance: Covariance, variances: Floats) -> Flags:
    """Which coefficients separate the outcomes, given their unscaled variances. The working weights
    of their rows have vanished, so their standard errors mean nothing."""
    separable = observations.response.least_precision > 0
    return np.asarray(separable & (variances * covariance.dispersion > _SEPARATED**2))


def _products_beside(chunk: Chunk, effects: Effects | None) -> Floats:
    """The cross-products of the working model, with the random effects as an offset."""
    weights, residuals, _ = chunk.working
    y = chunk.links + residuals
    if chunk.factor and effects:
        y -= chunk.factor.values(effects.values, chunk.observations.x)
    return chunk.matrix.cross_products(y, weights, chunk.run)


def _without(
    source: Source, solution: Solution, covariance: Covariance, tested: Integers, run: _core.Run
) -> Covariance:
    """The covariance at the fit in which the tested coordinates are zero. The penalties and random
    effects are held fixed."""
    system, effects, fixed = covariance.system, solution.effects, covariance.system.fixed.copy()
    fixed[tested] = EXCLUDED
    rows = source.at(Position(solution.terms, solution.family_parameters), run)
    reached, share_of_guess = np.zeros_like(solution.coefficients), 1.0
    for _ in range(_NULL_STEPS):
        products = rows.ask(_products_beside, effects)()
        equations = system.equations(products, source.rows, None)._replace(fixed=fixed)
        coefficients = system.expand(Posterior(equations, system.logs).mean)
        # Half steps cannot overshoot.
        reached, share_of_guess = (reached + coefficients) / 2, share_of_guess / 2
        position = rows.position._replace(
            coefficients=reached,
            effects=effects and effects._replace(values=(1 - share_of_guess) * effects.values),
            share_of_guess=share_of_guess,
        )
        rows = rows.moved(position, run)
    return Covariance(source, solution._replace(coefficients=coefficients), run)


def ask_term_tests(
    source: Source, solution: Solution, covariance: Covariance, j: int, run: _core.Run
) -> Callable[[], TermTests]:
    """Ask for term j's tests. The tests of all terms can share one pass; see `_splines.source`."""
    observations, term, system = source.observations, solution.terms[j], covariance.system
    if math.isnan(covariance.freedom):
        return lambda: TermTests(math.nan)
    if isinstance(term, Random) and term.absorbed:
        return lambda: TermTests(_test_absorbed(observations, solution, covariance, j, run))
    prior, own = system.priors[j], system.coordinates[j]
    complexity = np.broadcast_to(prior.complexity, len(prior.fixed))
    order = np.argsort(complexity, kind="stable")
    order = order[system.fixed[own][order] < EXCLUDED]
    clustered, random = observations.clusters is not None, isinstance(term, Random)

    def test(wanted: Flags | bool) -> tuple[Callable[[], float], float]:
        places = order[np.broadcast_to(wanted, len(complexity))[order]]
        if not len(places):
            return lambda: math.nan, math.nan
        scores = _Scores(covariance, tested := own.start + places)
        concurvity = math.nan if random else scores.concurvity()
        variances = covariance.posterior.inverse.diagonal()[tested]
        if is_separated(
            observations, covariance, variances[np.isin(places, prior.parametric)]
        ).any():
            scores = _Scores(_without(source, solution, covariance, tested, run), tested)
        p_value = scores.ask_p_value(
            complexity[places], clustered=clustered, random=random, run=run
        )
        return p_value, concurvity

    p_value, concurvity = test(True)
    has_line = solution.smoothing[j].degree > 0 and not any(one.cyclic for one in term.splines)
    p_linear, p_interaction = test((complexity > 1) & has_line)[0], test(prior.interacts)[0]
    return lambda: TermTests(p_value(), p_linear(), p_interaction(), concurvity)
