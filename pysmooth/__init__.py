"""Exact, fast nonparametric smoothing."""

from pysmooth._density import kernel_density
from pysmooth._distortion import distortion, jl_dimension
from pysmooth._kernel_sum import kernel_sum
from pysmooth._local_polynomial import kernel_regression, local_polynomial, lowess
from pysmooth._projection import random_projection
from pysmooth._runtime import SmoothingWarning, show_config
from pysmooth._subspace import gram_schmidt, project, random_subspace, sample_sphere

__all__ = [
    "SmoothingWarning",
    "distortion",
    "gram_schmidt",
    "jl_dimension",
    "kernel_density",
    "kernel_regression",
    "kernel_sum",
    "local_polynomial",
    "lowess",
    "project",
    "random_projection",
    "random_subspace",
    "sample_sphere",
    "show_config",
]
