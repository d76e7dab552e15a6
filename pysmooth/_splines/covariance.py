"""The covariance of a fit's coefficients, and its degrees of freedom.

It is the Bayesian posterior covariance of Wahba (1983), which allows for the bias of smoothing on
average over a curve, with the noise's part replaced by a sandwich. To that is added the first-order
effect of the error in the chosen penalties (Wood, Pya and Säfken 2016).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._splines import sums
from pysmooth._splines.bandwidths import FARTHEST_LOG
from pysmooth._splines.dependence import Dependence, DependentProducts, Products
from pysmooth._splines.marginal import Posterior
from pysmooth._splines.observations import Observations
from pysmooth._splines.random import Absorption
from pysmooth._splines.sandwich import freedom_of_parts
from pysmooth._splines.solution import Solution
from pysmooth._splines.source import Chunk, Source
from pysmooth._splines.system import System
from pysmooth._splines.terms import Random, Role, Term

# The largest standard deviation that is assumed for the logarithm of a chosen penalty.
_LARGEST_LOG_ERROR = 2.0
# A linear effect that was shrunk to zero may still be real. So in the covariance, its log precision
# is capped at this value, which is that of one row of average weight.
_MOST_LOG_LINE_PENALTY = 0.0
# The same holds for curvature. So the roughness penalty on the smoothest mode is capped at this
# share of the rows' information, which leaves about three modes free. bench/additive_accuracy.py
# measures the coverage.
_MOST_ROUGHNESS_SHARE = 0.04
# The lower bound on Student's degrees of freedom under serial noise.
_LEAST_SERIAL_FREEDOM = 3.0


def _error_of_penalties(posterior: Posterior) -> Floats:
    values, vectors = np.linalg.eigh(posterior.hessian / 2)
    errors = vectors / np.sqrt(np.maximum(values, 0) + _LARGEST_LOG_ERROR**-2)
    effects = posterior.inverse @ (posterior.parts * posterior.mean).T @ errors
    return np.asarray(effects @ effects.T)


def _wider_logs(system: System, information: float) -> Floats:
    """The capped log penalties that confidence limits use. `information` is that of all the
    rows."""
    roles = np.array([role for prior in system.priors for role in prior.roles])
    smoothest = np.where(system.penalties > 0, system.penalties, np.inf).min(axis=1)
    most = np.where(roles == Role.LINE, _MOST_LOG_LINE_PENALTY, np.inf)
    # An infinite bandwidth means that the user has ruled out curvature, so it is not capped.
    rough = (roles == Role.ROUGHNESS) & (system.logs < FARTHEST_LOG)
    most[rough] = np.log(_MOST_ROUGHNESS_SHARE * information / smoothest[rough])
    return np.asarray(np.minimum(system.logs, most))


def _of_model(chunk: Chunk, inverse: Floats, absorption: Absorption | None) -> Floats:
    return chunk.scores(inverse, absorption).of_model()


def _variance_parts(
    chunk: Chunk, inverse: Floats, absorption: Absorption | None, directions: Floats, count: int
) -> tuple[float, Floats | float]:
    scores = chunk.scores(inverse, absorption)
    return scores.variance_parts(directions, chunk.observations.clusters, count, chunk.run)


@dataclass(eq=False)
class Uncertainty:
    """What confidence limits need, in the stored units and by column of the model matrix."""

    # The coefficients' covariance.
    matrix: Floats
    # Student's degrees of freedom for an error over its standard error, ignoring random effects.
    freedom: float
    dispersion: float
    effective_df: float
    term_df: Floats
    absorption: Absorption | None = None

    def freedom_of(
        self, variances: Floats, under: Callable[[Floats], Floats], freedom: Floats | float
    ) -> Floats:
        """The degrees of freedom of some estimates' variances, given the `freedom` that they would
        have without random effects. `under` maps another covariance matrix to those variances."""
        return np.asarray(freedom, dtype=np.float64)


class Covariance(Uncertainty):
    """An `Uncertainty` with what significance tests also need. Matrices are by column of the model
    matrix, unless they are said to be by coordinate."""

    def __init__(
        self,
        source: Source,
        solution: Solution,
        run: _core.Run,
        passed: Products | None = None,
    ) -> None:
        """`passed` holds the cross-products at the solution, if the caller already has them."""
        observations = source.observations
        response = observations.response.with_parameters(solution.family_parameters)
        rows = source.at(solution.position, run)
        if (factor := rows.factor) and solution.effects and response.iterative:
            rows = rows.moved(rows.position._replace(spreads=factor.spreads(solution.effects)), run)
        self._rows, self._clusters = rows, sums.count_clusters(observations)
        noise, passed = solution.autoregression, passed or rows.ask(sums.cross_products)()
        products, absorption = passed.at(
            Dependence(noise, solution.effects and solution.effects.root)
        )
        pairs = zip(solution.terms, solution.smoothing, strict=True)
        priors = [term.prior(one.degree) for term, one in pairs]
        self.system = system = System(solution.terms, priors, solution.smoothing)
        self.posterior = posterior = Posterior(
            system.equations(products, source.rows, None), system.logs
        )
        # The covariance if the model held, and a row of average weight had a variance of 1.
        self.unscaled, self.absorption = system.expand_matrix(posterior.inverse), absorption

        by_coordinate = posterior.degrees_of_freedom
        self.term_df = np.array([by_coordinate[own].sum() for own in system.coordinates])
        if factor and absorption:
            self.term_df[list(factor.terms)] = absorption.degrees_of_freedom(self.unscaled)
        self.effective_df = float(by_coordinate[0] + self.term_df.sum())
        given = observations.dispersion
        of_scores = self._ask_for_scores(observations, solution, passed, products)
        empirical = self._uses_sandwich and sums.ask_empirical_information(
            rows, observations, self.unscaled, absorption, trimmed=False
        )
        self.dispersion = given or sums.ask_dispersion(rows, response, self.effective_df)()
        self.freedom = self._find_freedom(observations, noise.correlation)

        # The covariance of the scores, by coordinate.
        self.of_scores = system.project(of_scores())[1:, 1:]
        dispersions = system.term_dispersions(
            posterior, self.of_scores, self.dispersion, empirical() if empirical else None
        )
        equations = posterior.equations._replace(dispersion=system.by_coordinate(dispersions))
        # The posterior under the capped penalties, which allow for effects that were shrunk away.
        information = passed.without_effects(noise)[1, 1]
        self.wider = wider = Posterior(equations, _wider_logs(system, information))
        of_prior = np.diag(wider.precisions * wider.dispersion)
        covariance = wider.inverse @ (self.of_scores + of_prior) @ wider.inverse
        # The estimate is not that posterior's mean, and the gap is part of its error.
        covariance += np.outer(gap := wider.mean - posterior.mean, gap)
        if len(system.logs):
            covariance += _error_of_penalties(Posterior(equations, system.logs))
        self.matrix = system.expand_matrix(covariance)
        if math.isnan(self.freedom):
            self.matrix[:] = np.nan

        # For each random factor, by coordinate: the part of the scores' covariance that comes from
        # differences between its levels, and the degrees of freedom with which that is known.
        self.between: list[tuple[Floats, float]] = []
        if factor:
            assert isinstance(passed, DependentProducts)
            between = system.project(products - passed.within_levels(noise))[1:, 1:]
            taken = float((posterior.inverse * between).sum()) / factor.width
            self.between.append((self.dispersion * between, max(factor.levels - taken, 1)))
        for term, own in zip(solution.terms, system.coordinates, strict=True):
            if isinstance(term, Random) and not term.absorbed:
                part = np.zeros_like(of_prior)
                part[own, own] = of_prior[own, own]
                self.between.append((part, int(term.seen.sum()) - 1))

    def _ask_for_scores(
        self, observations: Observations, solution: Solution, passed: Products, products: Floats
    ) -> Callable[[], Floats]:
        """Ask for the scores' covariance. `self.dispersion` must be set before the answer is
        read."""
        (_, response, given, clusters, series), rows = observations, self._rows
        inverse, absorption = self.unscaled, self.absorption
        # Whether the residuals of rows or clusters give the variances.
        self._uses_sandwich = False

        def with_effects(of_noise: Floats) -> Floats:
            return of_noise + (self.dispersion * absorption.of_prior() if absorption else 0)

        if series and (serial := passed.serial):

            def of_series(chunk: Chunk) -> Floats:
                scores, noise = chunk.scores(inverse, absorption), solution.autoregression
                return with_effects(scores.of_series(series, noise, serial.within, self.dispersion))

            return rows.ask(of_series)
        if clusters is None and response.weights is None and (given or response.counts):
            return lambda: self.dispersion * products
        if clusters is None and given:
            of_model = rows.ask(_of_model, inverse, absorption)
            return lambda: with_effects(given * of_model())
        self._uses_sandwich = True
        found = rows.ask(sums.score_covariance, inverse, absorption, self._clusters, False)
        return lambda: with_effects(found().matrix()) if clusters is None else found().matrix()

    def chunk(self, run: _core.Run) -> Chunk:
        """The rows at the solution, if they are in memory."""
        assert isinstance(self._rows, Chunk)
        return self._rows.moved(self._rows.position, run)

    def leverages(self, run: _core.Run) -> Floats:
        return self.chunk(run).scores(self.unscaled, self.absorption).leverages

    def ask_freedom_along(self, directions: Floats, run: _core.Run) -> Callable[[], float]:
        """As `freedom`, for the linear combinations of the scores in the columns of `directions`.
        It is lower if they depend on few rows or clusters."""
        if not self._uses_sandwich:
            return lambda: self.freedom
        rows = self._rows.moved(self._rows.position, run)
        parts = rows.ask(
            _variance_parts, self.unscaled, self.absorption, directions, self._clusters
        )
        return lambda: min(self.freedom, freedom_of_parts(*parts()))

    def satterthwaite(self, shares: Sequence[Floats | float], freedom: Floats | float) -> Floats:
        """Satterthwaite's degrees of freedom for variances, given the share of each that comes from
        each entry of `between`, and the `freedom` of the rest."""
        parts = [np.clip(np.nan_to_num(share), 0, 1) for share in shares]
        inverse = np.maximum(1 - sum(parts), 0) ** 2 / freedom
        for share, (_, own) in zip(parts, self.between, strict=True):
            inverse = inverse + share**2 / own
        return np.asarray(np.divide(1, inverse))

    def freedom_of(
        self, variances: Floats, under: Callable[[Floats], Floats], freedom: Floats | float
    ) -> Floats:
        inverse, expand = self.wider.inverse, self.system.expand_matrix
        shares = [under(expand(inverse @ part @ inverse)) / variances for part, _ in self.between]
        return self.satterthwaite(shares, freedom)

    def _find_freedom(self, observations: Observations, correlation: float) -> float:
        """Student's degrees of freedom. NaN if the noise must be estimated and no residual is
        left."""
        _, response, given, clusters, series = observations
        nominal = response.counts and self.dispersion == response.nominal_dispersion
        if (given or (nominal and response.weights is None)) and clusters is None and not series:
            return math.inf
        if (left := response.rows - self.effective_df) < 0.5:
            return math.nan
        if clusters is not None:
            return min(left, int(clusters.max()))
        if series:
            # The variance of a long average depends on the correlation. That is itself estimated,
            # and less precisely the more degrees of freedom the curve uses.
            share = (
                series.times
                / response.rows
                * (1 - correlation)
                / (1 + 3 * correlation)
                * (left / response.rows) ** 2
            )
            return max(left * share, _LEAST_SERIAL_FREEDOM)
        return left


def variances_beyond(
    term: Term, coefficients: Floats, x: Floats, derivative: bool, others: Floats | None = None
) -> Floats:
    """The extra variance of a term beyond the range of its rows, where it continues as a straight
    line.

    The true slope is modelled there as a random walk, at the rate that it shows among the rows.
    With `others`, the result is the covariance with those points, on the same curve.
    """
    variances = np.zeros(len(x))
    for axis, spline in enumerate(term.splines):
        knots, distances = spline.knots, spline.beyond(x)
        partners = distances if others is None else spline.beyond(others)
        sizes, same_side = np.abs([distances, partners]), distances * partners > 0
        near, far = sizes.min(axis=0) * same_side, sizes.max(axis=0)
        if not near.any():
            continue
        along = term.along(axis, coefficients)
        extended = spline.extended_knots()
        steps, length = (extended[4:-1] - extended[1:-4]) / 3, knots[-1] - knots[0]
        slopes = np.diff(along) / steps
        slopes -= (slopes @ steps / steps.sum())[:, None]
        # A random walk's variance about its own mean is a sixth of that at its end.
        rate = 6 * float(np.mean(np.square(slopes) @ steps)) / steps.sum() / length
        variances += rate * near * (spline.scale**2 if derivative else near * (3 * far - near) / 6)
    return variances
