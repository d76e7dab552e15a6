"""The covariance of the scores Xᵀ W r, from the residuals themselves.

It holds for survey weights, for noise of unequal size, for clusters and for serial noise. A fit
shrinks a row's residual by its leverage, and the model's own variance makes up for that.
"""

from dataclasses import dataclass

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._splines.families import Response, Working
from pysmooth._splines.random import Reduced
from pysmooth._splines.serial import Autoregression, Series, as_sparse

# Above this leverage, a cluster's mean residual says almost nothing about the cluster's variance.
_MOST_CLUSTER_LEVERAGE = 0.9


def _cluster_corrections(
    forms: Floats, totals: Floats, scores: Floats, variances: Floats
) -> tuple[Floats, Floats]:
    """Correct each cluster's mean residual for its leverage. The residual is enlarged to what it
    would be if the cluster were left out, as in the jackknife. If a term fits the cluster's mean
    almost exactly ("outright"), that mean is assumed to vary as the others do, and at least as much
    as independent rows imply.

    The arguments are by cluster: the quadratic form of its weighted rows' sum, and the sums of its
    weights, its scores and their variances. The results are what is added to each mean residual,
    and the standard deviation of each mean that is fitted outright.
    """
    leverages, means = forms / totals, scores / totals
    outright = leverages > _MOST_CLUSTER_LEVERAGE
    held_out = np.where(outright, 0, means / np.clip(1 - leverages, 1e-3, 1))
    typical = np.square(held_out).sum() / max(np.count_nonzero(~outright), 1)
    unknown = np.sqrt(np.maximum(typical, variances / totals**2))
    return held_out - means, np.where(outright, unknown, 0)


def _add_up(clusters: Integers, values: Floats, count: int = 0) -> Floats:
    return np.asarray(np.bincount(clusters, values, count), dtype=np.float64)


def _by_cluster(clusters: Integers, count: int = 0) -> tuple[Integers, Integers]:
    """The starts and rows of the combinations that add up each cluster."""
    starts = np.append(0, np.bincount(clusters, minlength=count).cumsum())
    return starts, np.argsort(clusters, kind="stable")


@dataclass(frozen=True)
class _ClusterSums:
    # As in `Scores`.
    inverse: Floats
    # By cluster: the model matrix's rows, summed with the weights and with the scores as factors;
    # and the sum of the scores' variances for a dispersion of 1.
    weighted: Floats
    scores: Floats
    variances: Floats

    def __add__(self, other: "_ClusterSums") -> "_ClusterSums":
        return _ClusterSums(
            self.inverse,
            self.weighted + other.weighted,
            self.scores + other.scores,
            self.variances + other.variances,
        )

    def covariance(self, dispersion: float) -> Floats:
        weighted, scores = self.weighted, self.scores
        forms = np.einsum("ij,ij->i", weighted @ self.inverse, weighted)
        # Column 1 is the intercept.
        shifts, unknown = _cluster_corrections(
            forms, weighted[:, 1], scores[:, 1], dispersion * self.variances
        )
        enlarged, outright = scores + shifts[:, None] * weighted, unknown[:, None] * weighted
        return np.asarray(enlarged.T @ enlarged + outright.T @ outright)


@dataclass(frozen=True)
class ScoreCovariance:
    """The scores' covariance, in parts that add up over chunks. The parts stay separate because a
    chunk knows neither the overall dispersion nor all the rows of a cluster."""

    known: Floats | float
    # The part that is still to be multiplied by the dispersion, which is `squares` / `freedom`.
    per_dispersion: Floats | float = 0.0
    squares: float = 0.0
    freedom: float = 1.0
    clusters: _ClusterSums | None = None

    def __add__(self, other: "ScoreCovariance") -> "ScoreCovariance":
        return ScoreCovariance(
            self.known + other.known,
            self.per_dispersion + other.per_dispersion,
            self.squares + other.squares,
            self.freedom + other.freedom,
            self.clusters and other.clusters and self.clusters + other.clusters,
        )

    def matrix(self) -> Floats:
        dispersion = self.squares / max(self.freedom, 1e-300)
        of_clusters = self.clusters.covariance(dispersion) if self.clusters else 0
        return np.asarray(self.known + dispersion * self.per_dispersion + of_clusters)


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
        """`inverse` is that of the penalised normal equations, by column of the model matrix. With
        `trimmed`, the few largest weights are capped as survey weights, and their excess is treated
        as precision."""
        self._matrix, self._inverse, self._run, self._working = matrix, inverse, run, working
        ones = np.ones(len(working.residuals))
        self._weights = ones if working.weights is None else working.weights
        self._scores = self._weights * working.residuals
        self.leverages = np.clip(matrix.quadratic_forms(inverse, run) * self._weights, 0, 1)
        self._freedom = float(response.weighted(np.square(1 - self.leverages)).sum())
        self._squares = float((self._scores * working.residuals).sum())
        if response.counts:
            self._squares = response.nominal_dispersion * self._freedom
        # Each score's variance under the model, for survey weights and a dispersion of 1. Only
        # `_variances` is affected by trimming.
        self._unit_variances = self._variances = response.weighted(self._weights)
        self._survey_weights = response.weights
        if trimmed and (weights := response.weights) is not None:
            self._survey_weights = np.minimum(weights, response.totals.trimmed_weight)
            shares = self._survey_weights / weights
            self._scores, self._variances = self._scores * np.sqrt(shares), self._variances * shares

    @property
    def _dispersion(self) -> float:
        return self._squares / max(self._freedom, 1e-300)

    def variance_parts(
        self, directions: Floats, clusters: Integers | None, count: int, run: _core.Run
    ) -> tuple[float, Floats | float]:
        """The total variance along the columns of `directions`, and how the rows or their `count`
        clusters share it, as `freedom_of_parts` needs. Both add up over chunks."""
        if isinstance(matrix := self._matrix, Reduced):
            forms = matrix._replace(dispersion=0).quadratic_forms(directions @ directions.T, run)
        elif directions.shape[1] == 1:
            forms = np.square(matrix.multiply(directions.ravel(), run))
        else:
            forms = matrix.quadratic_forms(directions @ directions.T, run)
        parts = forms * self._unit_variances
        if clusters is None:
            return parts.sum(), np.square(parts) @ (1 - self.leverages)
        return parts.sum(), _add_up(clusters, parts, count)

    def of_model(self) -> Floats:
        """The scores' covariance for independent rows with a dispersion of 1."""
        return self._matrix.cross_products(None, self._unit_variances, self._run)

    def _of_leverages(self) -> Floats:
        """The covariance that the fit's leverage removes from the residuals, for a dispersion of
        1."""
        return self._matrix.cross_products(None, self.leverages * self._variances, self._run)

    def of_rows(self, *, as_frequencies: bool = False) -> Floats:
        """The scores' covariance for independent rows. With `as_frequencies`, it is what that would
        be if each weight counted independent copies of its row."""
        squares = np.square(self._scores) + self._dispersion * self.leverages * self._variances
        if as_frequencies and self._survey_weights is not None:
            squares /= self._survey_weights
        return self._matrix.cross_products(None, squares, self._run)

    def of_clusters(self, clusters: Integers) -> Floats:
        matrix, run, weights = self._matrix, self._run, self._weights
        starts, order = _by_cluster(clusters)
        shifts, unknown = _cluster_corrections(
            matrix.combined_quadratic_forms(self._inverse, (starts, order, weights[order]), run),
            _add_up(clusters, weights),
            _add_up(clusters, self._scores),
            _add_up(clusters, self._variances) * self._dispersion,
        )
        enlarged = self._scores + shifts[clusters] * weights
        covariance = matrix.combined_cross_products(None, (starts, order, enlarged[order]), run)
        if unknown.any():
            outright = (unknown[clusters] * weights)[order]
            covariance += matrix.combined_cross_products(None, (starts, order, outright), run)
        return covariance + self._dispersion * self._of_leverages()

    def of_chunk(self, clusters: Integers | None, count: int) -> ScoreCovariance:
        """One chunk's part of `of_rows` or `of_clusters`. `count` is the number of clusters in all
        the chunks. It costs one more pass than they do, and a dense row for each cluster, so rows
        in memory do not use it."""
        matrix, run = self._matrix, self._run
        assert not isinstance(matrix, Reduced)
        of_model = self._of_leverages(), self._squares, self._freedom
        if clusters is None:
            own = matrix.cross_products(None, np.square(self._scores), run)
            return ScoreCovariance(own, *of_model)
        starts, order = _by_cluster(clusters, count)
        sums = _ClusterSums(
            self._inverse,
            matrix.dense_rows((starts, order, self._weights[order]), run),
            matrix.dense_rows((starts, order, self._scores[order]), run),
            _add_up(clusters, self._variances, count),
        )
        return ScoreCovariance(0.0, *of_model, sums)

    def of_series(
        self, series: Series, noise: Autoregression, within_products: Floats, dispersion: float
    ) -> Floats:
        """The scores' covariance under serial noise, estimated from the innovations. The variation
        among rows at one time is taken from the model."""
        (between, within), run = series.variances(noise), self._run
        starts, rows, factors = series.whitened(self._working.weights, noise.correlation)
        whitened = starts, rows, factors / np.sqrt(between)
        leverages = self._matrix.combined_quadratic_forms(self._inverse, whitened, run)
        innovations = as_sparse(whitened, series.rows) @ self._working.residuals
        squares = np.square(innovations) + leverages * dispersion
        scaled = starts, rows, whitened[2] * np.sqrt(squares).repeat(np.diff(starts))
        covariance = self._matrix.combined_cross_products(None, scaled, run)
        return covariance + dispersion / within * within_products


def freedom_of_parts(total: float, parts: Floats | float) -> float:
    """From `Scores.variance_parts`: the degrees of freedom with which rows or clusters estimate
    that variance, after Bell and McCaffrey (2002)."""
    return float(np.square(total) / (np.square(parts).sum() if np.ndim(parts) else parts))
