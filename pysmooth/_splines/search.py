"""The search for one term's degree and penalties, within what the user has fixed."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._splines.bandwidths import FARTHEST_LOG, Margin, solve_decreasing
from pysmooth._splines.knots import Spread
from pysmooth._splines.marginal import Equations, Posterior, maximise
from pysmooth._splines.newton import Limits
from pysmooth._splines.system import OneTerm, Smoothing
from pysmooth._splines.terms import Prior, Role, Term

# The weak prior on each kind of penalty; see `Limits.tilt`. A positive one keeps a term from
# vanishing altogether on slight evidence. bench/additive_accuracy.py measures their effect.
_TILTS = {
    Role.ROUGHNESS: 0.05,
    Role.LINE: 0.25,
    Role.POWERS: 0.25,
    Role.SIZE: -0.05,
    Role.LEVELS: 0.005,
}
# With fewer rows than this for each smooth term the tilts are reduced, so that together they do not
# outweigh the rows.
_ROWS_PER_TILT = 10
# What degree 2 must gain over degree 1, in twice the log marginal likelihood.
_PRICE_OF_DEGREE = 4.0
# The penalty on a rough part's size is at most this share of the rows' information, so that it
# changes the degrees of freedom of a given bandwidth by no more than that.
_MOST_SIZE_PENALTY = 0.003
# A cycle's penalty is at most this share of the information that a rough trend leaves it.
_CYCLE_SHRINKAGE = 0.05
# The range of any precision, as multiples of the rows' information.
_LEAST_PRECISION, _MOST_PRECISION = 1e-16, 1e6
# The least precision of the roughest mode, on the same scale.
_LEAST_ROUGHNESS = 1e-9
# The search starts with about this many rough modes in each term.
_FIRST_MODES = 6
# The number of roughness penalties that are tried before Newton's method takes over.
_SCAN_POINTS = 10
# In twice the log marginal likelihood: the accuracy of a candidate, and what it must gain.
_SCAN_TOLERANCE, _LEAST_GAIN = 0.02, 0.1


class Request(NamedTuple):
    """One term as the user asked for it."""

    columns: tuple[int, ...]
    # For a smooth term, by column: a length, a category's λ, or NaN. None for a linear term.
    bandwidth: Floats | None = None
    # None leaves these to the search.
    degree: int | None = None
    df: float | None = None
    # Whether `df` includes the intercept, and what messages call the term.
    df_has_intercept: bool = False
    name: str = "x"
    # 1 if the term may only rise, and -1 if it may only fall.
    monotone: int = 0
    # Whether its first column's levels have random effects, and whether those are absorbed.
    random: bool = False
    absorbed: bool = False
    # Whether its basis starts with half the usual intervals, which is quicker and a little cruder.
    coarse: bool = False


class TermSearch:
    def __init__(
        self,
        term: Term,
        request: Request,
        spreads: list[Spread],
        rows: int,
        least: float,
        smooth_terms: int,
    ) -> None:
        """`least` is the smallest precision that the family allows a polynomial or a rough part."""
        self.term, self.request, self._spreads = term, request, spreads
        self._rows, self._least = rows, max(least, _LEAST_PRECISION * rows)
        self._tilt_share = min(rows / (_ROWS_PER_TILT * max(smooth_terms, 1)), 1)
        degrees = [1, 2] if request.degree is None else [request.degree]
        if request.df is not None or not term.splines:
            degrees = degrees[:1]
        self.priors = {degree: term.prior(degree) for degree in degrees}
        given = request.bandwidth
        places = [request.columns.index(spline.column) for spline in term.splines]
        self.lengths: Floats = np.empty(0) if given is None else given[places]
        self._last_logs: dict[int, Floats] = {}
        self._limits = {degree: self._free_limits(prior) for degree, prior in self.priors.items()}

    def _free_limits(self, prior: Prior) -> Limits:
        lower, upper = np.empty((2, len(prior.roles)))
        for k, (role, penalty) in enumerate(zip(prior.roles, prior.penalties, strict=True)):
            lower[k] = self._least
            upper[k] = self._rows * (_MOST_SIZE_PENALTY if role == Role.SIZE else _MOST_PRECISION)
            if role == Role.ROUGHNESS:
                lower[k] = _LEAST_ROUGHNESS * self._rows / penalty.max()
                upper[k] /= penalty[penalty > 0].min()
            elif self.request.df is not None:
                upper[k] = lower[k] = _LEAST_PRECISION * self._rows
        tilt = self._tilt_share * np.array([_TILTS[role] for role in prior.roles])
        return Limits(np.log(np.minimum(lower, upper)), np.log(upper), tilt)

    def limits(self, degree: int) -> Limits:
        return self._limits[degree]

    def _first_logs(self, degree: int) -> Floats:
        prior = self.priors[degree]
        logs = np.full(len(prior.roles), math.log(0.1))
        for k in range(prior.roles.count(Role.ROUGHNESS)):
            distinct = np.unique(prior.penalties[k])
            logs[k] = math.log(self._rows / distinct[min(_FIRST_MODES, len(distinct) - 1)])
        return np.asarray(np.clip(logs, *self.limits(degree)[:2]))

    def first_smoothing(self) -> Smoothing:
        degree = min(self.priors)
        return Smoothing(degree, self._first_logs(degree), np.empty(0, dtype=np.int64))

    def hold_bandwidths(self, products: Floats) -> None:
        """Fixes the penalties of given bandwidths. `products` are those of the term's columns."""
        for axis in np.flatnonzero(~np.isnan(self.lengths)).tolist():
            for degree, limits in self._limits.items():
                margin = Margin(self.term, axis, degree, self._spreads[axis], products)
                limits.lower[axis] = limits.upper[axis] = margin.log_penalty(self.lengths[axis])

    def hold_df(self, problem: OneTerm) -> None:
        """Fixes the roughness penalties, in their first proportions, to give the wanted df."""
        assert self.request.df is not None
        ((degree, prior),) = self.priors.items()
        equations, limits = problem.equations(prior), self.limits(degree)
        rough = np.array(prior.roles) == Role.ROUGHNESS
        middles = [np.median(np.log(one[one > 0])) for one in prior.penalties]

        def logs(common: float) -> Floats:
            return np.where(rough, common + middles[0] - np.array(middles), limits.lower)

        def freedom(common: float) -> float:
            own = Posterior(equations, logs(common)).degrees_of_freedom.sum()
            return float(own) + self.request.df_has_intercept

        wanted, least, most = self.request.df, freedom(FARTHEST_LOG), freedom(-FARTHEST_LOG)
        if not least - 0.01 <= wanted <= most + 0.01:
            raise ValueError(
                f"the df of {self.request.name!r} must be from {least:.4g} to {most:.4g} for these "
                f"rows at degree {degree}; got {wanted:g}"
            )
        polynomial = wanted <= least + 1e-6
        limits.lower[:] = limits.upper[:] = (
            np.where(rough, FARTHEST_LOG, limits.lower)
            if polynomial
            else logs(solve_decreasing(freedom, wanted))
        )

    @property
    def searches_roughness(self) -> bool:
        return self.request.df is None and bool(np.isnan(self.lengths).any())

    @property
    def searches(self) -> bool:
        """Whether there is a degree or a roughness to choose."""
        return len(self.priors) > 1 or self.searches_roughness

    def _best_of_degree(
        self, equations: Equations, degree: int, tick: Callable[[], object]
    ) -> Posterior:
        """The likelihood may have several maxima, so the whole range of roughness is scanned.
        Newton's method starts from the best of those points and of the last search's result."""
        prior, limits, first = self.priors[degree], self.limits(degree), self._first_logs(degree)
        count = prior.roles.count(Role.ROUGHNESS)
        starts = np.tile(first, (_SCAN_POINTS, 1))
        for k, penalty in enumerate(prior.penalties[:count]):
            ends = 0.01 * self._rows / penalty.max(), 10 * self._rows / penalty[penalty > 0].min()
            starts[:, k] = np.log(np.geomspace(*ends, _SCAN_POINTS))
        starts = np.vstack([starts, self._last_logs.get(degree, first)])
        starts = np.unique(np.clip(starts, limits.lower, limits.upper), axis=0)
        best = min(starts, key=lambda logs: Posterior(equations, logs).criterion)
        found = maximise(equations, best, limits, _SCAN_TOLERANCE, tick)
        self._last_logs[degree] = found.logs
        return found

    def _keep_cycle(self, problem: OneTerm) -> None:
        """A rough trend can stand in for a season, and the likelihood then has little to choose
        between them. So where the other terms take most of what the rows say about a cycle's first
        harmonic, its penalty is kept well below the information that is left."""
        for degree, prior in self.priors.items():
            equations = problem.equations(prior)
            left, whole = equations.products.diagonal()[1:3].sum(), equations.magnitudes[1:3].sum()
            most = _CYCLE_SHRINKAGE * left / 2 / max(1 - left / whole, 1e-3) ** 8
            lower, upper, _ = self._free_limits(prior)
            highest = np.log(max(most, 1e-300) / prior.penalties[:, 0])
            self.limits(degree).upper[:] = np.clip(highest, lower, upper)

    def improve(
        self, problem: OneTerm, current: Smoothing, tick: Callable[[], object]
    ) -> Smoothing:
        """The best candidate, or `current` itself if none is clearly better."""

        def score(degree: int, posterior: Posterior) -> float:
            return posterior.criterion + _PRICE_OF_DEGREE * degree

        if self.searches_roughness and [spline.cyclic for spline in self.term.splines] == [True]:
            self._keep_cycle(problem)
            if (current.logs > (upper := self.limits(current.degree).upper)).any():
                current = current._replace(logs=np.minimum(current.logs, upper))
        equations = {degree: problem.equations(prior) for degree, prior in self.priors.items()}
        best, lowest = (
            current,
            score(current.degree, Posterior(equations[current.degree], current.logs)),
        )
        for degree in self.priors:
            found = self._best_of_degree(equations[degree], degree, tick)
            if (value := score(degree, found)) < lowest - _LEAST_GAIN:
                best, lowest = current._replace(degree=degree, logs=found.logs), value
        return best

    def bandwidth(self, smoothing: Smoothing, products: Floats) -> Floats | None:
        """The term's bandwidth in the form of `Request.bandwidth`, with every NaN filled in."""
        if self.request.bandwidth is None:
            return None
        found, (degree, logs, _) = self.request.bandwidth.copy(), smoothing
        for axis, spread in enumerate(self._spreads):
            if math.isnan(found[place := self.request.columns.index(spread.column)]):
                margin = Margin(self.term, axis, degree, spread, products)
                found[place] = margin.bandwidth(logs[axis])
        if (pooled := np.isnan(found)).any():
            # See `CurvesByLevel`. A λ of exactly 1 would take away the levels' own lines.
            several = self.priors[degree].roles.count(Role.ROUGHNESS) > 1
            extra = np.logaddexp(0, logs[1] - logs[0]) if several else 0
            found[pooled] = min(-math.expm1(-extra / (2 * degree + 2)), 1 - 1e-12)
        return found
