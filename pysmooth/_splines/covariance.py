"""The covariance of a fit's coefficients, and its degrees of freedom.

It is the Bayesian posterior covariance of Wahba (1983), which allows for the bias of smoothing on
average over a curve, with the noise's part replaced by a sandwich. To that is added the first-order
effect of the error in the chosen penalties (Wood, Pya and Säfken 2016).
"""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._splines.marginal import Posterior
from pysmooth._splines.sandwich import Scores
from pysmooth._splines.serial import SerialProducts
from pysmooth._splines.solver import Observations, Solution, pearson_dispersion
from pysmooth._splines.system import System
from pysmooth._splines.terms import Role, model_matrix

# The logarithm of a penalty is taken to be known to within this standard deviation at worst.
_LARGEST_LOG_ERROR = 2.0
# A polynomial that was shrunk away may still be there. So for the covariance its precision is at
# most this, where a row of average weight has 1.
_MOST_POLYNOMIAL_PRECISION = 1.0


def _error_of_penalties(posterior: Posterior) -> Floats:
    values, vectors = np.linalg.eigh(posterior.hessian / 2)
    errors = vectors / np.sqrt(np.maximum(values, 0) + _LARGEST_LOG_ERROR**-2)
    effects = posterior.inverse @ (posterior.parts * posterior.mean).T @ errors
    return np.asarray(effects @ effects.T)


class Covariance:
    """All in the stored units, and by column of the model matrix."""

    def __init__(self, observations: Observations, solution: Solution, run: _core.Run) -> None:
        response, terms, series = observations.response, solution.terms, observations.series
        matrix, rows = model_matrix(observations.x, terms), len(observations.x)
        links = matrix.multiply(solution.coefficients, run)
        working, noise = response.working(links), solution.autoregression
        y = links + working.residuals
        serial = series and SerialProducts(series, matrix, y, working.weights, run)
        products = serial.at(noise) if serial else matrix.cross_products(y, working.weights, run)
        priors = [term.prior(one.degree) for term, one in zip(terms, solution.smoothing, strict=True)]
        system = System(terms, priors, solution.smoothing)
        posterior = Posterior(system.equations(products, rows, None), system.logs)

        by_coordinate = posterior.degrees_of_freedom
        self.effective_df = float(by_coordinate.sum())
        self.term_df = [float(by_coordinate[own].sum()) for own in system.coordinates]
        # The covariance if a row of average weight had a variance of 1, and the model held.
        self.unscaled = system.expand_matrix(posterior.inverse)
        self.dispersion = observations.dispersion or pearson_dispersion(
            response, links, working, self.effective_df
        )
        scores = Scores(matrix, response, working, self.unscaled, run)
        self.leverages, self.residuals = scores.leverages, working.residuals

        # Of Student's distribution for a standardised error. It is NaN if no residual is left.
        self.freedom = rows - self.effective_df if rows - self.effective_df >= 0.5 else math.nan
        nominal = response.counts and self.dispersion == response.nominal_scale**2
        if observations.clusters is not None:
            self.freedom = float(np.minimum(self.freedom, observations.clusters.max()))
            of_scores = scores.of_clusters(observations.clusters)
        elif series and serial:
            rho = noise.correlation
            self.freedom *= series.times / rows * (1 - rho) / (1 + 3 * rho)
            self.freedom = float(np.maximum(self.freedom, 2))
            if not response.counts and observations.dispersion is None:
                self.dispersion = float(posterior.dispersion)
            of_scores = scores.of_series(series, noise, serial.within, self.dispersion)
        elif response.weights is None and (response.counts or observations.dispersion):
            self.freedom = math.inf if nominal or observations.dispersion else self.freedom
            of_scores = self.dispersion * products
        elif observations.dispersion:
            assert working.weights is not None
            self.freedom = math.inf
            of_scores = self.dispersion * matrix.cross_products(None, response.weighted(working.weights), run)
        else:
            of_scores = scores.of_rows()
        of_scores = system.project(of_scores)[1:, 1:]

        dispersions = system.term_dispersions(posterior, of_scores, self.dispersion)
        equations = posterior.equations._replace(dispersion=system.by_coordinate(dispersions))
        polynomial = np.isin([role for prior in priors for role in prior.roles], (Role.LINE, Role.POWERS)[:_N])
        most = np.where(polynomial, math.log(_MOST_POLYNOMIAL_PRECISION), np.inf)
        rough = np.array([role == Role.ROUGHNESS for prior in priors for role in prior.roles])
        wider = Posterior(equations, np.minimum(system.logs - _U * rough, most))
        middle = of_scores + np.diag(wider.precisions * wider.dispersion)
        covariance = wider.inverse @ middle @ wider.inverse
        if len(system.logs):
            covariance += _error_of_penalties(Posterior(equations, system.logs))
        self.matrix = system.expand_matrix(covariance) * (math.nan if math.isnan(self.freedom) else 1)
_N=1
_U=1
