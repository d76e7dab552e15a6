"""Exact, fast nonparametric smoothing."""

from pysmooth._runtime import SmoothingWarning, show_config

__all__ = [
    "SmoothingWarning",
    "show_config",
]
