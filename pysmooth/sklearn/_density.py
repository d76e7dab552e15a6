"""The kernel density."""

from typing import Any, Self

from sklearn import base
from sklearn.utils import validation

import pysmooth as ps
from pysmooth._base.public import exported_by
from pysmooth._base.types import Auto, Data, DensitySelector, Floats, KernelName, Metric, Values
from pysmooth.sklearn._estimator import Estimator, seed_from, with_parameters


@exported_by("pysmooth.sklearn")
@with_parameters
class KernelDensity(base.DensityMixin, Estimator):
    """Estimates the density f(a) = Σ wᵢ·K(‖B⁻¹(xᵢ − a)‖) / (Σ wᵢ · |det B| · ∫K).

    The parameters, shapes and cost are those of `pysmooth.kernel_density`.

    Examples
    --------
    >>> KernelDensity(bandwidth=1).fit([[0.0]]).score_samples([[0], [10]]).round(3)
    array([ -0.919, -50.919])
    """

    bandwidth: Values | DensitySelector = "auto"
    correlation: Values | Auto | None = None
    kernel: KernelName = "gaussian"
    bounds: Data = None
    period: Data = None
    metric: Metric = "euclidean"
    categorical: Data = None
    workers: int | None = None

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Fit to X, (n, d), with optional weights, (n,). y is ignored."""
        # Choosing a bandwidth takes two rows, so that there is a spread to measure.
        least = 2 if isinstance(self.bandwidth, str) else 1
        X, _, by_row = self._read_rows(X, None, sample_weight, ensure_min_samples=least)
        self.fit_: ps.DensityFit = ps.kernel_density(X, **self._options(ps.kernel_density) | by_row)
        return self

    def score_samples(self, X: Data) -> Floats:
        """log f at each row of X, (m,)."""
        X = self._read_queries(X)
        return self.fit_.logpdf(X)

    def score(self, X: Data, y: Data = None) -> float:
        """The log-likelihood Σ log f over the rows of X."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draw (n_samples, d) points from f."""
        validation.check_is_fitted(self)
        points: Floats = self.fit_.sample(n_samples, rng=seed_from(random_state))
        return points
