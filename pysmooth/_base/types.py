"""Type aliases shared by the package."""

import datetime
from collections.abc import Mapping
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
# float32 or float64.
Reals: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
# Arrays, lists, data frames, series: no common type covers what the input checker accepts.
Data: TypeAlias = Any


class SupportsArray(Protocol):
    """A NumPy array or scalar, a series or a data frame."""

    def __array__(self) -> Any: ...


# A number or a duration, or several of them. Unlike `Data` it excludes text, so a type checker can
# test the words that an option takes in its place. Functions quote it, to keep `help` short.
Values: TypeAlias = (
    float | datetime.timedelta | SupportsArray | list[Any] | tuple[Any, ...] | Mapping[Any, Any]
)

# The words of the options. tests/contracts/test_types.py compares them with the run-time checks.
Auto: TypeAlias = Literal["auto"]
NanPolicy: TypeAlias = Literal["raise", "omit"]
KernelName: TypeAlias = Literal[
    "gaussian", "uniform", "triangular", "epanechnikov", "biweight", "triweight", "tricube"
]
Metric: TypeAlias = Literal["euclidean", "earth", "sphere"]
NeighborMetric: TypeAlias = Literal[Metric, "manhattan", "chebyshev", "cosine"]
NoiseKind: TypeAlias = Literal["auto", "independent", "tied", "serial"]
LocalFamily: TypeAlias = Literal["binomial", "poisson", "gamma"]
SplineFamily: TypeAlias = Literal["gaussian", LocalFamily, "negative_binomial", "tweedie"]
Direction: TypeAlias = Literal["increasing", "decreasing"]
ProjectionMethod: TypeAlias = Literal["orthonormal", "unit", "gaussian", "hadamard", "sparse"]
# The libraries whose data frames can be returned.
Backend: TypeAlias = Literal["pandas", "polars", "pyarrow"]

# The ways in which each estimator can choose its bandwidth.
PolynomialSelector: TypeAlias = Literal["auto", "cv", "plugin", "adaptive"]
DensitySelector: TypeAlias = Literal[
    "auto", "silverman", "scott", "sheather-jones", "cv", "lscv", "adaptive"
]
HistogramSelector: TypeAlias = Literal["auto", "cv"]
VaryingSelector: TypeAlias = Literal["auto", "aicc"]
ArraySelector: TypeAlias = Literal["auto", "shared"]
