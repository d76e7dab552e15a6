"""Exact, fast nonparametric smoothing."""

from pysmooth._distortion import distortion, jl_dimension
from pysmooth._projection import random_projection
from pysmooth._runtime import SmoothingWarning, show_config
from pysmooth._subspace import gram_schmidt, project, random_subspace, sample_sphere

__all__ = [
    "SmoothingWarning",
    "distortion",
    "gram_schmidt",
    "jl_dimension",
    "project",
    "random_projection",
    "random_subspace",
    "sample_sphere",
    "show_config",
]
