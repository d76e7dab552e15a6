"""Other packages' smoothers, with their signatures and defaults, computed exactly by pysmooth."""

from pysmooth.compat._kde import gaussian_kde
from pysmooth.compat._loess import loess, loess_anova
from pysmooth.compat._loess_options import loess_control, loess_inputs, loess_model
from pysmooth.compat._loess_results import (
    loess_confidence_intervals,
    loess_outputs,
    loess_prediction,
)
from pysmooth.compat._lowess import lowess
from pysmooth.compat._plotnine import plotnine_smooth

__all__ = [
    "gaussian_kde",
    "loess",
    "loess_anova",
    "loess_confidence_intervals",
    "loess_control",
    "loess_inputs",
    "loess_model",
    "loess_outputs",
    "loess_prediction",
    "lowess",
    "plotnine_smooth",
]
