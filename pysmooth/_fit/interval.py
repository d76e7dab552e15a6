"""The results of `interval` and `prediction_interval`."""

from dataclasses import dataclass

from pysmooth._base.public import public
from pysmooth._base.types import Floats


@public
@dataclass(frozen=True, eq=False)
class Interval:
    """Confidence limits for the regression function. Each field has the shape of `predict(at)`,
    or for a derivative that of `gradient(at)` or `hessian(at)`. For varying coefficients it has
    that of `coefficients(at)`.

    `center` is the bias-corrected estimate. The other three are NaN where the data cannot support
    an interval.
    """

    center: Floats
    standard_error: Floats
    lower: Floats
    upper: Floats


@public
@dataclass(frozen=True, eq=False)
class PredictionInterval:
    """Limits for the response of a new row. Each field has the shape of `predict(at)`."""

    lower: Floats
    upper: Floats
