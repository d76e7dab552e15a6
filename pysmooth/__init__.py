"""Exact, fast nonparametric smoothing."""

from pysmooth._distortion import distortion, jl_dimension
from pysmooth._include import get_include
from pysmooth._kernel_sum import kernel_sum
from pysmooth._local_moments import local_moments
from pysmooth._local_polynomial import kernel_regression, local_polynomial, lowess
from pysmooth._projection import random_projection
from pysmooth._runtime import SmoothingWarning, show_config
from pysmooth._subspace import gram_schmidt, project, random_subspace, sample_sphere

__all__ = [
    "SmoothingWarning",
    "distortion",
    "get_include",
    "gram_schmidt",
    "jl_dimension",
    "kernel_regression",
    "kernel_sum",
    "local_moments",
    "local_polynomial",
    "lowess",
    "project",
    "random_projection",
    "random_subspace",
    "sample_sphere",
    "show_config",
]
