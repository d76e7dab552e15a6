"""Exact, fast nonparametric smoothing."""

import importlib as _importlib
import typing as _typing

from pysmooth._runtime import SmoothingWarning, show_config

if _typing.TYPE_CHECKING:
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

# Each subject is loaded on first use, so that a program pays only for those that it calls.
_SUBJECTS = {
    "_classifier": ("plugin_classifier",),
    "_density": ("kernel_density",),
    "_distortion": ("distortion", "jl_dimension"),
    "_histogram": ("histogram_regression",),
    "_include": ("get_include",),
    "_kernel_sum": ("kernel_sum",),
    "_knn": ("knn_regression",),
    "_local_moments": ("local_moments",),
    "_local_polynomial": ("kernel_regression", "local_polynomial", "lowess"),
    "_neighbors": ("NeighborIndex", "count_neighbors", "cover", "nearest_neighbors"),
    "_projection": ("random_projection",),
    "_subspace": ("gram_schmidt", "project", "random_subspace", "sample_sphere"),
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
