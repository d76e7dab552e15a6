"""Exact, fast nonparametric smoothing."""

from pysmooth._kernel_sum import kernel_sum
from pysmooth._runtime import SmoothingWarning, show_config

__all__ = [
    "SmoothingWarning",
    "kernel_sum",
    "show_config",
]
