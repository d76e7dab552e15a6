"""The questions that a fit asks of its rows; see `_splines.source`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._splines.dependence import DependentProducts, Products
from pysmooth._splines.families import Response
from pysmooth._splines.newton import Differences
from pysmooth._splines.observations import Observations
from pysmooth._splines.random import Absorption
from pysmooth._splines.sandwich import ScoreCovariance
from pysmooth._splines.source import Chunk, Pass

# In the search, squared residuals are capped at `_OUTLIER_RATIO` times the k-th largest, where k is
# `_OUTLIERS` plus one for every `_ROWS_PER_OUTLIER` rows.
_OUTLIER_RATIO, _OUTLIERS, _ROWS_PER_OUTLIER = 4.0, 3, 1000


def cross_products(chunk: Chunk) -> Products:
    """The cross-products of the next step's least-squares problem."""
    (x, *_, series), response = chunk.observations, chunk.response
    if response.iterative:
        weights, residuals, _ = chunk.working
        y = chunk.release_links()
        y += residuals
    else:
        y, weights = response.y, response.weights
    if series or chunk.factor:
        return DependentProducts(x, chunk.matrix, y, weights, series, chunk.factor, chunk.run)
    return Products(chunk.matrix.cross_products(y, weights, chunk.run))


def deviance(chunk: Chunk) -> float:
    """The deviance, up to a constant."""
    return chunk.working.deviance


def family_derivatives(chunk: Chunk, freedom: float) -> tuple[Floats, Floats]:
    """The gradient and Hessian of `Response.misfit`, by the family's parameters."""
    # A search holds several chunks at once, so they must not each keep their links.
    links, spreads = chunk.release_links(), chunk.position.spreads
    links = links if spreads is None else links + spreads**2 / 2

    def misfit(parameters: Floats) -> float:
        blocks = chunk.response.blocks()
        return sum(part.misfit(parameters, links[rows], freedom) for rows, part in blocks)

    differences = Differences(misfit, chunk.position.parameters)
    return differences.gradient, differences.hessian


def column_sums(chunk: Chunk) -> Floats:
    """The weighted column sums of the model matrix."""
    weights = chunk.response.weighted(np.ones(len(chunk.observations.x)))
    return np.asarray(chunk.matrix.column_sums(weights, chunk.run)[0])


class _Squares(NamedTuple):
    """Squared Pearson residuals: up to `rank` of the largest, and the sum of the others."""

    rank: int
    largest: Floats
    rest: float

    @classmethod
    def of(cls, squares: Floats, rank: int, rest: float = 0.0) -> "_Squares":
        others = max(len(squares) - rank, 0)
        if rank and others:
            squares = np.partition(squares, others)
        return cls(rank, squares[others:].copy(), rest + float(squares[:others].sum()))

    def __add__(self, other: "_Squares") -> "_Squares":  # type: ignore[override]
        return self.of(np.append(self.largest, other.largest), self.rank, self.rest + other.rest)

    @property
    def total(self) -> float:
        most = _OUTLIER_RATIO * self.largest.min(initial=np.inf)
        return self.rest + float(np.minimum(self.largest, most).sum())


def _pearson_sums(chunk: Chunk, rank: int) -> tuple[_Squares, float]:
    weights, residuals, _ = chunk.working
    squares, skewness = _Squares.of(np.empty(0), rank), 0.0
    for rows, part in chunk.response.blocks():
        own = np.square(residuals[rows]) * (1 if weights is None else weights[rows])
        # The addition picks out the largest.
        squares += _Squares(rank, own, 0.0)
        skewness += part.skewness(chunk.links[rows], residuals[rows])
    return squares, skewness


def ask_dispersion(
    rows: Pass, response: Response, effective_df: float, *, robust: bool = False
) -> Callable[[], float]:
    """Ask for Pearson's estimate of the dispersion. For counts it is at least the nominal one. It
    also has Fletcher's (2012) correction, without which events in rows of little exposure would
    inflate it. With `robust`, the largest residuals are capped."""
    if response.has_nominal_dispersion:
        return lambda: response.nominal_dispersion
    rank = _OUTLIERS + response.rows // _ROWS_PER_OUTLIER
    sums = rows.ask(_pearson_sums, rank if robust and response.rows > 3 * rank else 0)

    def dispersion() -> float:
        squares, skewness = sums()
        estimate = squares.total / max(response.rows - effective_df, 0.5)
        if not response.counts:
            return estimate
        return max(estimate / max(1 + skewness, 0.1), response.nominal_dispersion)

    return dispersion


def count_clusters(observations: Observations) -> int:
    """The number of clusters, or 0 if there are none."""
    return 0 if observations.clusters is None else int(observations.clusters.max()) + 1


def score_covariance(
    chunk: Chunk, inverse: Floats, absorption: Absorption | None, count: int, trimmed: bool
) -> ScoreCovariance:
    """The scores' covariance, from the residuals of the rows or of their `count` clusters."""
    scores = chunk.scores(inverse, absorption, trimmed=trimmed)
    clusters = chunk.observations.clusters
    if not chunk.is_whole:
        return scores.of_chunk(clusters, count)
    return ScoreCovariance(scores.of_rows() if clusters is None else scores.of_clusters(clusters))


def _empirical_information(
    chunk: Chunk, inverse: Floats, absorption: Absorption | None, trimmed: bool
) -> Floats:
    scores = chunk.scores(inverse, absorption, trimmed=trimmed)
    information = scores.of_rows(as_frequencies=True) / chunk.response.nominal_dispersion
    return information + (absorption.of_prior() if absorption else 0)


def ask_empirical_information(
    rows: Pass,
    observations: Observations,
    inverse: Floats,
    absorption: Absorption | None,
    *,
    trimmed: bool,
) -> Callable[[], Floats | None]:
    """Ask for the rows' information as their squared scores estimate it. The answer is None with
    clusters, and unless the family fixes the dispersion.

    The scores' covariance over this information is the design effect of the weights (Kish 1965).
    As a fit comes to separate the outcomes, both become erratic, but their ratio does not.
    """
    if observations.clusters is not None or not observations.response.has_nominal_dispersion:
        return lambda: None
    return rows.ask(_empirical_information, inverse, absorption, trimmed)
