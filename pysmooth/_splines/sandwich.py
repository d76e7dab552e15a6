"""The covariance of the scores Xᵀ W r, from the residuals themselves.

It holds for survey weights, for noise of unequal size, for clusters and for serial noise. A fit
shrinks a row's residual by its leverage, and the model's own variance makes up for that.
"""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._splines.families import Response, Working
from pysmooth._splines.random import Reduced
from pysmooth._splines.serial import Autoregression, Series, as_sparse

# Above this leverage, a cluster's mean residual says next to nothing of its mean.
_MOST_CLUSTER_LEVERAGE = 0.9
# The number of rows whose weights are trimmed. Otherwise a search may take the few heaviest rows
# for the whole sample, and smooth away what all the others show.
_HEAVY_ROWS = 10


class Scores:
    def __init__(
        self,
        matrix: _core.ModelMatrix | Reduced,
        response: Response,
        working: Working,
        inverse: Floats,
        run: _core.Run,
        *,
        trimmed: bool = False,
    ) -> None:
        """`inverse` is that of the penalised normal equations, by column of the model matrix. If
        the scores are `trimmed`, what a few rows weigh beyond all others is taken for precision."""
        self._matrix, self._inverse, self._run, self._working = matrix, inverse, run, working
        ones = np.ones(len(working.residuals))
        self._weights = ones if working.weights is None else working.weights
        self._scores = self._weights * working.residuals
        self.leverages = np.clip(matrix.quadratic_forms(inverse, run) * self._weights, 0, 1)
        freedom = response.weighted(np.square(1 - self.leverages)).sum()
        dispersion = (self._scores * working.residuals).sum() / max(freedom, 1e-300)
        # Each score's variance under the model, with the weights taken for a survey's.
        self._unit_variances = response.weighted(self._weights)
        scale = response.nominal_dispersion if response.counts else dispersion
        self._variances = scale * self._unit_variances
        if trimmed and (weights := response.weights) is not None:
            rank = min(_HEAVY_ROWS, len(weights) // 10) + 1
            shares = np.minimum(np.partition(weights, -rank)[-rank] / weights, 1)
            self._scores, self._variances = self._scores * np.sqrt(shares), self._variances * shares

    def freedom(self, directions: Floats, clusters: Integers | None, run: _core.Run) -> float:
        """The degrees of freedom of the total variance along the columns of `directions`, as rows
        or clusters estimate it, after Bell and McCaffrey (2002)."""
        if isinstance(matrix := self._matrix, Reduced):
            forms = matrix._replace(dispersion=0).quadratic_forms(directions @ directions.T, run)
        elif directions.shape[1] == 1:
            forms = np.square(matrix.multiply(directions.ravel(), run))
        else:
            forms = matrix.quadratic_forms(directions @ directions.T, run)
        parts = forms * self._unit_variances
        parts /= parts.sum()
        if clusters is None:
            return float(1 / (np.square(parts) @ (1 - self.leverages)))
        return float(1 / np.square(np.bincount(clusters, parts)).sum())

    def of_model(self) -> Floats:
        """For independent rows with a dispersion of 1."""
        return self._matrix.cross_products(None, self._unit_variances, self._run)

    def of_rows(self) -> Floats:
        squares = np.square(self._scores) + self.leverages * self._variances
        return self._matrix.cross_products(None, squares, self._run)

    def of_clusters(self, clusters: Integers) -> Floats:
        """A fit follows a cluster's mean by that mean's leverage, so the mean residual is enlarged
        to what it would be without the cluster, as in the jackknife. Where a term fits the mean
        outright, it is taken to vary as the others do, and at least as independent rows imply."""
        matrix, run, weights = self._matrix, self._run, self._weights
        order = np.argsort(clusters, kind="stable")
        starts, totals = (
            np.append(0, np.bincount(clusters).cumsum()),
            np.bincount(clusters, weights),
        )
        forms = matrix.combined_quadratic_forms(self._inverse, (starts, order, weights[order]), run)
        leverages, means = forms / totals, np.bincount(clusters, self._scores) / totals
        outright = leverages > _MOST_CLUSTER_LEVERAGE
        held_out = np.where(outright, 0, means / np.clip(1 - leverages, 1e-3, 1))
        enlarged = self._scores + (held_out - means)[clusters] * weights
        covariance = matrix.combined_cross_products(None, (starts, order, enlarged[order]), run)
        if outright.any():
            typical = np.square(held_out).sum() / max(np.count_nonzero(~outright), 1)
            least = np.bincount(clusters, self._variances) / totals**2
            unknown = (outright * np.sqrt(np.maximum(typical, least)))[clusters] * weights
            covariance += matrix.combined_cross_products(None, (starts, order, unknown[order]), run)
        return covariance + matrix.cross_products(None, self.leverages * self._variances, run)

    def of_series(
        self, series: Series, noise: Autoregression, within_products: Floats, dispersion: float
    ) -> Floats:
        """From the innovations. Within a time, rows vary as the model says."""
        (between, within), run = series.variances(noise), self._run
        starts, rows, factors = series.whitened(self._working.weights, noise.correlation)
        whitened = starts, rows, factors / np.sqrt(between)
        leverages = self._matrix.combined_quadratic_forms(self._inverse, whitened, run)
        innovations = as_sparse(whitened, series.rows) @ self._working.residuals
        squares = np.square(innovations) + leverages * dispersion
        scaled = starts, rows, whitened[2] * np.sqrt(squares).repeat(np.diff(starts))
        covariance = self._matrix.combined_cross_products(None, scaled, run)
        return covariance + dispersion / within * within_products
