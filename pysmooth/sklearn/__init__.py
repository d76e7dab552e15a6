"""scikit-learn estimators. Each keeps the pysmooth fit that it stands for as `fit_`."""

from pysmooth._base.extras import require

require("sklearn", "sklearn")

from pysmooth.sklearn._additive import AdditiveClassifier  # noqa: E402
from pysmooth.sklearn._classifier import PluginClassifier  # noqa: E402
from pysmooth.sklearn._density import KernelDensity  # noqa: E402
from pysmooth.sklearn._neighbors import NeighborsTransformer  # noqa: E402
from pysmooth.sklearn._projection import RandomProjection  # noqa: E402
from pysmooth.sklearn._regressors import (  # noqa: E402
    AdditiveRegressor,
    HistogramRegressor,
    LocalLikelihoodRegressor,
    LocalPolynomialRegressor,
    LocalQuantileRegressor,
    NeighborsRegressor,
)

__all__ = [
    "AdditiveClassifier",
    "AdditiveRegressor",
    "HistogramRegressor",
    "KernelDensity",
    "LocalLikelihoodRegressor",
    "LocalPolynomialRegressor",
    "LocalQuantileRegressor",
    "NeighborsRegressor",
    "NeighborsTransformer",
    "PluginClassifier",
    "RandomProjection",
]
