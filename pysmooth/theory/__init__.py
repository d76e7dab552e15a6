"""Theoretical rates of convergence, and measurements to compare with them.

Throughout, η(x) = E[Y | X = x] has smoothness s in d dimensions, and there are n points.
"""

from pysmooth.theory._bias_variance import BiasVariance, bias_variance
from pysmooth.theory._margins import excess_risk, margin_exponent
from pysmooth.theory._rates import classification_exponent, rate_bandwidth, regression_exponent

__all__ = [
    "BiasVariance",
    "bias_variance",
    "classification_exponent",
    "excess_risk",
    "margin_exponent",
    "rate_bandwidth",
    "regression_exponent",
]
