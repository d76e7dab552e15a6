"""Exact, fast nonparametric smoothing."""

from pysmooth import theory
from pysmooth._classifier import plugin_classifier
from pysmooth._density import kernel_density
from pysmooth._distortion import distortion, jl_dimension
from pysmooth._histogram import histogram_regression
from pysmooth._include import get_include
from pysmooth._kernel_sum import kernel_sum
from pysmooth._knn import knn_regression
from pysmooth._local_moments import local_moments
from pysmooth._local_polynomial import kernel_regression, local_polynomial, lowess
from pysmooth._neighbors import NeighborIndex, count_neighbors, cover, nearest_neighbors
from pysmooth._projection import random_projection
from pysmooth._runtime import SmoothingWarning, show_config
from pysmooth._subspace import gram_schmidt, project, random_subspace, sample_sphere

__all__ = [
    "NeighborIndex",
    "SmoothingWarning",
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
    "local_moments",
    "local_polynomial",
    "lowess",
    "nearest_neighbors",
    "plugin_classifier",
    "project",
    "random_projection",
    "random_subspace",
    "sample_sphere",
    "show_config",
    "theory",
]
