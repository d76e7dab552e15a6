"""Exact, fast nonparametric smoothing."""

import importlib as _importlib
import typing as _typing

from pysmooth import _moved  # noqa: F401
from pysmooth._base.runtime import SmoothingWarning, show_config

if _typing.TYPE_CHECKING:
    from pysmooth import theory
    from pysmooth._arrays.function import smooth
    from pysmooth._base.include import get_include
    from pysmooth._classification.fit import ClassifierFit, plugin_classifier
    from pysmooth._densities.fit import DensityFit
    from pysmooth._densities.function import kernel_density
    from pysmooth._densities.kernel_sum import kernel_sum
    from pysmooth._fit.groups.failed import FailedFit
    from pysmooth._fit.groups.fit import GroupedFit
    from pysmooth._fit.interval import Interval, PredictionInterval
    from pysmooth._fit.regression import RegressionFit
    from pysmooth._models.additive.fit import AdditiveFit, Coefficient
    from pysmooth._models.additive.function import additive_model, smoothing_spline
    from pysmooth._models.histogram.fit import HistogramFit, histogram_regression
    from pysmooth._models.histogram.table import HistogramCells
    from pysmooth._models.knn.fit import NeighborsFit, knn_regression
    from pysmooth._models.likelihood.fit import LocalLikelihoodFit
    from pysmooth._models.likelihood.function import local_likelihood
    from pysmooth._models.polynomial.fit import LocalPolynomialFit
    from pysmooth._models.polynomial.function import (
        kernel_regression,
        local_polynomial,
        lowess,
    )
    from pysmooth._models.polynomial.moments import LocalMoments, local_moments
    from pysmooth._models.quantile.fit import LocalQuantileFit
    from pysmooth._models.quantile.function import local_quantile
    from pysmooth._models.varying.fit import VaryingCoefficientsFit
    from pysmooth._models.varying.function import varying_coefficients
    from pysmooth._neighbors.index import NeighborIndex, count_neighbors, cover, nearest_neighbors
    from pysmooth._projections.distortion import Distortion, distortion, jl_dimension
    from pysmooth._projections.projection import Projection, random_projection
    from pysmooth._projections.subspace import gram_schmidt, project, random_subspace, sample_sphere
    from pysmooth._select.search import Curve
    from pysmooth._tables.table import Table

__version__ = "0.2.0"

__all__ = [
    "AdditiveFit",
    "ClassifierFit",
    "Coefficient",
    "Curve",
    "DensityFit",
    "Distortion",
    "FailedFit",
    "GroupedFit",
    "HistogramCells",
    "HistogramFit",
    "Interval",
    "LocalLikelihoodFit",
    "LocalMoments",
    "LocalPolynomialFit",
    "LocalQuantileFit",
    "NeighborIndex",
    "NeighborsFit",
    "PredictionInterval",
    "Projection",
    "RegressionFit",
    "SmoothingWarning",
    "Table",
    "VaryingCoefficientsFit",
    "additive_model",
    "count_neighbors",
    "cover",
    "distortion",
    "get_include",
    "gram_schmidt",
    "histogram_regression",
    "jl_dimension",
    "kernel_density",
    "kernel_regression",
    "kernel_sum",
    "knn_regression",
    "local_likelihood",
    "local_moments",
    "local_polynomial",
    "local_quantile",
    "lowess",
    "nearest_neighbors",
    "plugin_classifier",
    "project",
    "random_projection",
    "random_subspace",
    "sample_sphere",
    "show_config",
    "smooth",
    "smoothing_spline",
    "theory",
    "varying_coefficients",
]

# Each subject is loaded on first use, so that a program pays only for those that it calls.
_SUBJECTS = {
    "_arrays.function": ("smooth",),
    "_base.include": ("get_include",),
    "_classification.fit": ("ClassifierFit", "plugin_classifier"),
    "_densities.fit": ("DensityFit",),
    "_densities.function": ("kernel_density",),
    "_densities.kernel_sum": ("kernel_sum",),
    "_fit.groups.failed": ("FailedFit",),
    "_fit.groups.fit": ("GroupedFit",),
    "_fit.interval": ("Interval", "PredictionInterval"),
    "_neighbors.index": ("NeighborIndex", "count_neighbors", "cover", "nearest_neighbors"),
    "_projections.distortion": ("Distortion", "distortion", "jl_dimension"),
    "_projections.projection": ("Projection", "random_projection"),
    "_projections.subspace": ("gram_schmidt", "project", "random_subspace", "sample_sphere"),
    "_models.additive.fit": ("AdditiveFit", "Coefficient"),
    "_models.additive.function": ("additive_model", "smoothing_spline"),
    "_fit.regression": ("RegressionFit",),
    "_models.histogram.fit": ("HistogramFit", "histogram_regression"),
    "_models.histogram.table": ("HistogramCells",),
    "_models.knn.fit": ("NeighborsFit", "knn_regression"),
    "_models.likelihood.fit": ("LocalLikelihoodFit",),
    "_models.likelihood.function": ("local_likelihood",),
    "_models.polynomial.fit": ("LocalPolynomialFit",),
    "_models.polynomial.function": ("kernel_regression", "local_polynomial", "lowess"),
    "_models.polynomial.moments": ("LocalMoments", "local_moments"),
    "_models.quantile.fit": ("LocalQuantileFit",),
    "_models.quantile.function": ("local_quantile",),
    "_models.varying.fit": ("VaryingCoefficientsFit",),
    "_models.varying.function": ("varying_coefficients",),
    "_tables.table": ("Table",),
    "_select.search": ("Curve",),
}

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "theory":
            return _importlib.import_module("pysmooth.theory")
        for subject, names in _SUBJECTS.items():
            if name in names:
                globals()[name] = getattr(_importlib.import_module(f"pysmooth.{subject}"), name)
                return globals()[name]
        raise AttributeError(f"module 'pysmooth' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
