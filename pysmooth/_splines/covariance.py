"""The covariance of a fit's coefficients, and its degrees of freedom.

It is the Bayesian posterior covariance of Wahba (1983), which allows for the bias of smoothing on
average over a curve, with the noise's part replaced by a sandwich. To that is added the first-order
effect of the error in the chosen penalties (Wood, Pya and Säfken 2016).
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._splines.bandwidths import FARTHEST_LOG
from pysmooth._splines.dependence import Dependence, Products
from pysmooth._splines.marginal import Posterior
from pysmooth._splines.observations import Observations, pearson_dispersion
from pysmooth._splines.random import Factor
from pysmooth._splines.sandwich import Scores
from pysmooth._splines.solver import Solution
from pysmooth._splines.system import System
from pysmooth._splines.terms import Random, Role, Term, model_matrix

# The logarithm of a penalty is taken to be known to within this standard deviation at worst.
_LARGEST_LOG_ERROR = 2.0
# A line that was shrunk away may still be there. So for the covariance its precision is at most
# that of one row of average weight, whose logarithm is this.
_MOST_LOG_LINE_PENALTY = 0.0
# The same holds for a bend. So a roughness penalty on the smoothest mode is at most this share of
# the rows' information, which leaves about three modes free. bench/additive_accuracy.py measures
# the coverage.
_MOST_ROUGHNESS_SHARE = 0.04
# Student's degrees of freedom under serial noise are at least these.
_LEAST_SERIAL_FREEDOM = 3.0


def _error_of_penalties(posterior: Posterior) -> Floats:
    values, vectors = np.linalg.eigh(posterior.hessian / 2)
    errors = vectors / np.sqrt(np.maximum(values, 0) + _LARGEST_LOG_ERROR**-2)
    effects = posterior.inverse @ (posterior.parts * posterior.mean).T @ errors
    return np.asarray(effects @ effects.T)


def _wider_logs(system: System, information: float) -> Floats:
    """The penalties under which limits are found. `information` is that of all the rows."""
    roles = np.array([role for prior in system.priors for role in prior.roles])
    smoothest = np.where(system.penalties > 0, system.penalties, np.inf).min(axis=1)
    most = np.where(roles == Role.LINE, _MOST_LOG_LINE_PENALTY, np.inf)
    # An infinite bandwidth is the user's word that there is no bend.
    rough = (roles == Role.ROUGHNESS) & (system.logs < FARTHEST_LOG)
    most[rough] = np.log(_MOST_ROUGHNESS_SHARE * information / smoothest[rough])
    return np.asarray(np.minimum(system.logs, most))


class Covariance:
    """All in the stored units. Matrices are by column of the model matrix, unless they are said to
    be by coordinate."""

    def __init__(self, observations: Observations, solution: Solution, run: _core.Run) -> None:
        x, response, given, _, series = observations
        matrix, factor = model_matrix(x, solution.terms), Factor.of(solution.terms, x)
        self.links, spreads = matrix.multiply(solution.coefficients, run), None
        if factor and solution.effects:
            self.links += factor.values(solution.effects.values, x)
            spreads = factor.spreads(solution.effects) if response.iterative else None
        working = response.working(self.links, spreads)
        noise, y = solution.autoregression, self.links + working.residuals
        passed = Products(x, matrix, y, working.weights, series, factor, run)
        products, absorption = passed.at(
            Dependence(noise, solution.effects and solution.effects.root)
        )
        pairs = zip(solution.terms, solution.smoothing, strict=True)
        priors = [term.prior(one.degree) for term, one in pairs]
        self.system = system = System(solution.terms, priors, solution.smoothing)
        self.posterior = posterior = Posterior(
            system.equations(products, len(x), None), system.logs
        )
        # The covariance if the model held, and a row of average weight had a variance of 1.
        self.unscaled, self.absorption = system.expand_matrix(posterior.inverse), absorption

        by_coordinate = posterior.degrees_of_freedom
        self.term_df = np.array([by_coordinate[own].sum() for own in system.coordinates])
        if factor and absorption:
            self.term_df[list(factor.terms)] = absorption.degrees_of_freedom(self.unscaled)
        self.effective_df = float(by_coordinate[0] + self.term_df.sum())
        self.dispersion = given or pearson_dispersion(
            response, self.links, working, self.effective_df
        )
        reduced = absorption.reduce(matrix, x) if absorption else matrix
        scores = Scores(reduced, response, working, self.unscaled, run)
        self.leverages, self.residuals = scores.leverages, working.residuals
        # What `freedom_along` needs, if the residuals of rows or clusters give the variances.
        self._sandwich: tuple[Scores, Integers | None] | None = None
        # Those of Student's distribution for an error over its standard error, where random effects
        # have no part in it.
        self.freedom = self._find_freedom(observations, noise.correlation)

        # The covariance of the scores, by coordinate.
        of_scores = self._of_scores(observations, solution, scores, passed, products)
        self.of_scores = system.project(of_scores)[1:, 1:]
        dispersions = system.term_dispersions(posterior, self.of_scores, self.dispersion)
        equations = posterior.equations._replace(dispersion=system.by_coordinate(dispersions))
        # The posterior under penalties that leave room for what was shrunk away.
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
            between = system.project(products - passed.within_levels(noise))[1:, 1:]
            taken = float((posterior.inverse * between).sum()) / factor.width
            self.between.append((self.dispersion * between, max(factor.levels - taken, 1)))
        for term, own in zip(solution.terms, system.coordinates, strict=True):
            if isinstance(term, Random) and not term.absorbed:
                part = np.zeros_like(of_prior)
                part[own, own] = of_prior[own, own]
                self.between.append((part, int(term.seen.sum()) - 1))

    def _of_scores(
        self,
        observations: Observations,
        solution: Solution,
        scores: Scores,
        passed: Products,
        products: Floats,
    ) -> Floats:
        _, response, given, clusters, series = observations
        if clusters is not None:
            self._sandwich = scores, clusters
            return scores.of_clusters(clusters)
        if series and passed.serial:
            noise, within = solution.autoregression, passed.serial.within
            of_noise = scores.of_series(series, noise, within, self.dispersion)
        elif response.weights is None and (given or response.counts):
            return self.dispersion * products
        elif given:
            of_noise = given * scores.of_model()
        else:
            of_noise, self._sandwich = scores.of_rows(), (scores, None)
        return of_noise + (self.dispersion * self.absorption.of_prior() if self.absorption else 0)

    def freedom_along(self, directions: Floats, run: _core.Run) -> float:
        """As `freedom`, for some combinations of the scores, which are the columns of `directions`.
        It is less where they rest on few rows or clusters."""
        if self._sandwich is None:
            return self.freedom
        scores, clusters = self._sandwich
        return min(self.freedom, scores.freedom(directions, clusters, run))

    def satterthwaite(self, shares: Sequence[Floats | float], freedom: Floats | float) -> Floats:
        """The degrees of freedom of variances, given their shares from each of `between`, and the
        `freedom` of the rest."""
        parts = [np.clip(np.nan_to_num(share), 0, 1) for share in shares]
        inverse = np.maximum(1 - sum(parts), 0) ** 2 / freedom
        for share, (_, own) in zip(parts, self.between, strict=True):
            inverse = inverse + share**2 / own
        return np.asarray(np.divide(1, inverse))

    def freedom_of(
        self, variances: Floats, under: Callable[[Floats], Floats], freedom: Floats | float
    ) -> Floats:
        """The same for the variances of some estimates. `under` gives them for another `matrix`."""
        inverse, expand = self.wider.inverse, self.system.expand_matrix
        shares = [under(expand(inverse @ part @ inverse)) / variances for part, _ in self.between]
        return self.satterthwaite(shares, freedom)

    def _find_freedom(self, observations: Observations, correlation: float) -> float:
        """NaN if the noise must be estimated, and no residual is left."""
        x, response, given, clusters, series = observations
        nominal = response.counts and self.dispersion == response.nominal_dispersion
        if (given or (nominal and response.weights is None)) and clusters is None and not series:
            return math.inf
        if (left := len(x) - self.effective_df) < 0.5:
            return math.nan
        if clusters is not None:
            return min(left, int(clusters.max()))
        if series:
            # The variance of a slow average depends on the correlation, which is itself estimated,
            # and from less as the curve takes more.
            share = (
                series.times
                / len(x)
                * (1 - correlation)
                / (1 + 3 * correlation)
                * (left / len(x)) ** 2
            )
            return max(left * share, _LEAST_SERIAL_FREEDOM)
        return left


def variances_beyond(
    term: Term, coefficients: Floats, x: Floats, derivative: bool, others: Floats | None = None
) -> Floats:
    """What is added to a term's variance beyond its rows, where it continues as a straight line.

    The true slope is taken to go on wandering there, as a random walk, as it does among the rows.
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
