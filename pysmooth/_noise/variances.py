"""The variance of a local fit whose rows depend on each other.

A query's cost is proportional to the rows near it; see csrc/dependence/ordered_rows.hpp. Beyond
`MOST_EXACT` rows, variances are computed only at anchors and interpolated; see anchors.py.
"""

from typing import TYPE_CHECKING, Protocol

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._core import OrderedRows, Space, WindowSizer
from pysmooth._data.order import column_order
from pysmooth._noise.anchors import ROUGH_REACH
from pysmooth._noise.noise import Noise
from pysmooth._noise.ties import distinct_locations, in_order
from pysmooth._windows.equivalent import LocalFits

if TYPE_CHECKING:
    from pysmooth._noise.series import SerialNoise

MOST_EXACT = 5000
# In bandwidths: beyond this distance a Gaussian's weights are below rounding.
_EXACT_REACH = 12.0
# If the clusters' squared shares of a window sum to more than this, it holds essentially one
# cluster, and the variance is NaN.
_ALONE = 0.98


class Dependence(Protocol):
    # Whether the variance is computed at every query, and not interpolated between anchors.
    exact: bool
    # The responses whose variance it gives.
    responses: Flags
    # Whether it allows for the effects that tied rows share.
    includes_ties: bool
    # How many anchors it needs for each degree of freedom of the fit.
    density: int

    def variances(self, fits: LocalFits, norms: Floats, run: _core.Run) -> tuple[Floats, Floats]:
        """The variances and their degrees of freedom, both (queries, responses). `norms` is each
        query's sum of the squared weights that the fit gives the rows."""


def _ordered_rows(space: Space, x: Floats, run: _core.Run) -> OrderedRows:
    reach = _EXACT_REACH if len(x) <= MOST_EXACT else ROUGH_REACH
    return OrderedRows(space, x, reach, run)


class ClusterSandwich:
    """Σ (Σwr)²/(1 − h)² over clusters, where w is the weight that the fit gives a row, r the row's
    residual, and h the cluster's share of Σw². It has 1/Σh² − 1 degrees of freedom, or at least 1.

    The divisor stands in for holding the cluster out of its own residuals.
    """

    includes_ties, density = False, 6

    def __init__(
        self,
        space: Space,
        x: Floats,
        clusters: Integers,
        weights: Floats | None,
        residuals: Floats,
        run: _core.Run,
    ) -> None:
        """The arrays have an entry for each row, and `weights` are those that the fits used."""
        # Variances cannot be interpolated between the levels of a category.
        self.exact = len(x) <= MOST_EXACT or space.codes is not None
        self.responses = np.ones(residuals.shape[1], dtype=bool)
        values = np.empty((len(x), 1 + residuals.shape[1]))
        values[:, 0] = 1 if weights is None else weights
        np.multiply(residuals, values[:, :1], out=values[:, 1:])
        values[np.isnan(values)] = 0
        if (clusters[1:] < clusters[:-1]).any():
            order = column_order(clusters.astype(float), run)
            x, clusters, values = x.take(order, axis=0), clusters[order], values.take(order, axis=0)
        self._rows, self._clusters, self._values = _ordered_rows(space, x, run), clusters, values

    def variances(self, fits: LocalFits, norms: Floats, run: _core.Run) -> tuple[Floats, Floats]:
        sums = self._rows.sum_clusters(fits.kernels, self._clusters, self._values, norms, run)
        variances, shares = sums[:, :-1], sums[:, -1:]
        variances[~(shares[:, 0] < _ALONE)] = np.nan
        return variances, np.broadcast_to(np.fmax(1 / shares - 1, 1), variances.shape)


class SerialVariance:
    """wᵀΣw, for the covariance Σ of a model of the noise."""

    includes_ties, density = True, 2

    def __init__(self, space: Space, noise: "SerialNoise", run: _core.Run) -> None:
        self.exact = len(noise.x) <= MOST_EXACT
        self.responses = np.array([spectrum is not None for spectrum in noise.spectra])
        self._rows, self._noise = _ordered_rows(space, noise.x, run), noise

    def variances(self, fits: LocalFits, norms: Floats, run: _core.Run) -> tuple[Floats, Floats]:
        noise = self._noise
        sums = self._rows.sum_series(
            fits.kernels, np.arange(len(noise.x)), noise.sizes, noise.recursions, run
        )
        return sums, np.broadcast_to(noise.freedom, sums.shape)


def find_dependence(
    sizer: WindowSizer,
    noise: Noise,
    clusters: Integers | None,
    y: Floats,
    residuals: Floats,
    weights: Floats | None,
    run: _core.Run,
) -> Dependence | None:
    """None if the rows or locations are independent. The residuals are in the units of y."""
    locations, space = sizer.locations, sizer.space
    if clusters is not None:
        x = locations.by_row(locations.x)
        return ClusterSandwich(space, x, clusters, weights, residuals, run)
    if noise.kind != "serial" or locations.x.shape[1] > 1:
        return None
    series = noise.series(*in_order(distinct_locations(locations, run), y, weights, run), run)
    return SerialVariance(space, series, run) if series and any(series.spectra) else None
