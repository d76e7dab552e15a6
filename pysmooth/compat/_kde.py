"""SciPy's `gaussian_kde`."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import stats

from pysmooth._base.public import exported_by
from pysmooth._base.types import Data, Floats
from pysmooth._densities.fit import DensityFit
from pysmooth._densities.function import kernel_density

Factor: TypeAlias = float | np.floating[Any] | np.integer[Any] | np.bool_
Method: TypeAlias = Literal["scott", "silverman"] | Factor | Callable[[Any], Factor] | None


def _fit_density(dataset: Data, weights: Floats, root: Floats) -> DensityFit:
    """`root` is the lower Cholesky factor of the kernel's covariance."""
    return kernel_density(
        np.asarray(dataset, dtype=float).T,
        bandwidth=root if len(root) > 1 else abs(root[0, 0]),
        weights=weights if np.ptp(weights) else None,
    )


def _constant(factor: Factor) -> Factor:
    return factor


class _Kept(NamedTuple):
    """A fit, with copies of the arguments of `_fit_density` that made it."""

    fit: DensityFit
    arguments: list[Floats]


@exported_by("pysmooth.compat")
class gaussian_kde(stats.gaussian_kde):
    """A subclass of `scipy.stats.gaussian_kde` whose sums are those of `pysmooth.kernel_density`.

    In one or two dimensions, m points cost O(n + m) instead of O(n·m). The bandwidth rules, the
    attributes, `resample` and `integrate_gaussian` are inherited. So is `integrate_box` in several
    dimensions, with its approximation. It can be pickled, unless `bw_method` is a function that
    cannot be.

    Parameters
    ----------
    dataset : (n,) or (d, n). Each column is a point.
    bw_method : "scott" (the default), "silverman", a number, or a function of this object that
        gives one. The kernel's covariance is the data's times the square of that number.
    weights : (n,), not negative.

    Examples
    --------
    >>> kde = gaussian_kde(np.random.default_rng(0).normal(size=100_000))
    >>> kde([0, 1]).round(1)
    array([0.4, 0.2])
    """

    cho_cov: Floats
    _kept: _Kept | None = None

    def __init__(self, dataset: Data, bw_method: Method = None, weights: Data = None) -> None:
        super().__init__(dataset, bw_method, weights)

    def _density(self) -> DensityFit:
        # SciPy reads these attributes at each call, so programs may change them, even in place.
        arguments, kept = (self.dataset, self.weights, self.cho_cov), self._kept
        if kept is None or not all(map(np.array_equal, kept.arguments, arguments)):
            kept = self._kept = _Kept(_fit_density(*arguments), [np.array(a) for a in arguments])
        return kept.fit

    def _at_points(self, method: Callable[[Floats], Floats], points: Data) -> Floats:
        given = np.atleast_2d(np.asarray(points))
        if given.ndim > 2:
            raise ValueError(f"points must have shape ({self.d}, m); got {given.shape}")
        at = given if given.shape == (1, self.d) else given.T
        if at.shape[1] != self.d:
            raise ValueError(f"points have dimension {len(given)}, dataset has dimension {self.d}")
        return method(at).astype(np.common_type(self.covariance, given), copy=False)

    def evaluate(self, points: Data) -> Floats:
        """The density at (d, m) points, or at one point, as (m,)."""
        return self._at_points(self._density().pdf, points)

    __call__ = evaluate

    def logpdf(self, x: Data) -> Floats:
        """The logarithm of the density. It stays finite where `evaluate` underflows to zero."""
        return self._at_points(self._density().logpdf, x)

    def integrate_box_1d(self, low: Data, high: Data) -> np.float64:
        """The mass between two bounds, in one dimension."""
        if self.d != 1:
            raise ValueError(f"integrate_box_1d needs one dimension; the dataset has {self.d}")
        bounds = np.array([np.asarray(bound, dtype=float).item() for bound in (low, high)])
        shares, finite = np.heaviside(bounds, 0), np.isfinite(bounds)
        shares[finite] = self._density().cdf(bounds[finite])
        return np.float64(shares[1] - shares[0])

    def integrate_box(
        self, low_bounds: Data, high_bounds: Data, maxpts: int | None = None, **options: Any
    ) -> np.float64:
        """The mass in a box. In one dimension it is exact, whatever `maxpts` and `rng` are."""
        if self.d == 1 and options.keys() <= {"rng"}:
            return self.integrate_box_1d(low_bounds, high_bounds)
        return super().integrate_box(low_bounds, high_bounds, maxpts, **options)

    def integrate_kde(self, other: stats.gaussian_kde) -> np.float64:
        """The integral of the product with another estimate, at the cost of one `evaluate`."""
        if other.d != self.d:
            raise ValueError(f"other has dimension {other.d}, dataset has dimension {self.d}")
        # Two Gaussians convolve to one whose covariance is the sum of theirs.
        root = np.linalg.cholesky(np.asarray(self.covariance + other.covariance, dtype=float))
        heights = _fit_density(self.dataset, self.weights, root).pdf(other.dataset.T)
        return np.sum(heights * other.weights)

    def marginal(self, dimensions: Data) -> "gaussian_kde":
        """The estimate for some dimensions, with the others integrated out."""
        plain = super().marginal(dimensions)
        return gaussian_kde(plain.dataset, plain.factor, plain.weights)

    def set_bandwidth(self, bw_method: Method = None) -> None:
        """Change `bw_method`. None applies the current `covariance_factor` again."""
        super().set_bandwidth(bw_method)
        # SciPy holds a function or a number in a lambda, which would not pickle.
        if callable(bw_method):
            vars(self)["covariance_factor"] = functools.partial(bw_method, self)
        elif bw_method is not None and not isinstance(bw_method, str):
            vars(self)["covariance_factor"] = functools.partial(_constant, bw_method)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": None}
