"""The covariance of a fit's coefficients, and its degrees of freedom.

It is the Bayesian posterior covariance of Wahba (1983), which allows for the bias of smoothing on
average over a curve, with the noise's part replaced by a sandwich. To that is added the first-order
effect of the error in the chosen penalties (Wood, Pya and Säfken 2016).
"""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._splines.bandwidths import FARTHEST_LOG
from pysmooth._splines.marginal import Posterior
from pysmooth._splines.sandwich import Scores
from pysmooth._splines.serial import SerialProducts
from pysmooth._splines.solver import Observations, Solution, pearson_dispersion
from pysmooth._splines.system import System
from pysmooth._splines.terms import Role, Term, model_matrix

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


def _of_coordinates(
    system: System, posterior: Posterior, of_scores: Floats, dispersion: float
) -> Floats:
    dispersions = system.term_dispersions(posterior, of_scores, dispersion)
    equations = posterior.equations._replace(dispersion=system.by_coordinate(dispersions))
    roles = np.array([role for prior in system.priors for role in prior.roles])
    smoothest = np.where(system.penalties > 0, system.penalties, np.inf).min(axis=1)
    most = np.where(roles == Role.LINE, _MOST_LOG_LINE_PENALTY, np.inf)
    # An infinite bandwidth is the user's word that there is no bend.
    rough = (roles == Role.ROUGHNESS) & (system.logs < FARTHEST_LOG)
    most[rough] = np.log(_MOST_ROUGHNESS_SHARE * equations.products[1, 1] / smoothest[rough])
    wider = Posterior(equations, np.minimum(system.logs, most))
    covariance = (
        wider.inverse @ (of_scores + np.diag(wider.precisions * wider.dispersion)) @ wider.inverse
    )
    if len(roles):
        covariance += _error_of_penalties(Posterior(equations, system.logs))
    return np.asarray(covariance)


class Covariance:
    """All in the stored units, and by column of the model matrix."""

    def __init__(self, observations: Observations, solution: Solution, run: _core.Run) -> None:
        x, response, given, clusters, series = observations
        matrix, noise = model_matrix(x, solution.terms), solution.autoregression
        links = matrix.multiply(solution.coefficients, run)
        working = response.working(links)
        y = links + working.residuals
        serial = series and SerialProducts(series, matrix, y, working.weights, run)
        products = serial.at(noise) if serial else matrix.cross_products(y, working.weights, run)
        pairs = zip(solution.terms, solution.smoothing, strict=True)
        system = System(
            solution.terms, [term.prior(one.degree) for term, one in pairs], solution.smoothing
        )
        posterior = Posterior(system.equations(products, len(x), None), system.logs)

        by_coordinate = posterior.degrees_of_freedom
        self.effective_df = float(by_coordinate.sum())
        self.term_df = [float(by_coordinate[own].sum()) for own in system.coordinates]
        # The covariance if the model held, and a row of average weight had a variance of 1.
        self.unscaled = system.expand_matrix(posterior.inverse)
        self.dispersion = given or pearson_dispersion(response, links, working, self.effective_df)
        scores = Scores(matrix, response, working, self.unscaled, run)
        self.leverages, self.residuals = scores.leverages, working.residuals
        # Those of Student's distribution for an error over its standard error.
        self.freedom = self._find_freedom(observations, noise.correlation)

        if clusters is not None:
            of_scores = scores.of_clusters(clusters)
        elif series and serial:
            of_scores = scores.of_series(series, noise, serial.within, self.dispersion)
        elif response.weights is None and (given or response.counts):
            of_scores = self.dispersion * products
        elif given:
            of_scores = given * scores.of_model()
        else:
            of_scores = scores.of_rows()
        of_scores = system.project(of_scores)[1:, 1:]
        self.matrix = system.expand_matrix(
            _of_coordinates(system, posterior, of_scores, self.dispersion)
        )
        if math.isnan(self.freedom):
            self.matrix[:] = np.nan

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


def variances_beyond(term: Term, coefficients: Floats, x: Floats, derivative: bool) -> Floats:
    """What is added to a term's variance beyond its rows, where it continues as a straight line.

    The true slope is taken to go on wandering there, as a random walk, as it does among the rows.
    """
    variances = np.zeros(len(x))
    for axis, spline in enumerate(term.splines):
        knots, values = spline.knots, x[:, spline.column] * spline.scale - spline.shift
        distances = np.maximum(np.maximum(knots[0] - values, values - knots[-1]), 0)
        if not distances.any():
            continue
        along = term.along(axis, coefficients)
        extended = spline.extended_knots()
        steps, length = (extended[4:-1] - extended[1:-4]) / 3, knots[-1] - knots[0]
        slopes = np.diff(along) / steps
        slopes -= (slopes @ steps / steps.sum())[:, None]
        # A random walk's variance about its own mean is a sixth of that at its end.
        rate = 6 * float(np.mean(np.square(slopes) @ steps)) / steps.sum() / length
        variances += rate * distances * (spline.scale**2 if derivative else distances**2 / 3)
    return variances
