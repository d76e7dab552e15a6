"""Exact, fast nonparametric smoothing."""

from pysmooth._density import kernel_density
from pysmooth._kernel_sum import kernel_sum
from pysmooth._local_polynomial import kernel_regression, local_polynomial, lowess
from pysmooth._runtime import SmoothingWarning, show_config

__all__ = [
    "SmoothingWarning",
    "kernel_density",
    "kernel_regression",
    "kernel_sum",
    "local_polynomial",
    "lowess",
    "show_config",
]
