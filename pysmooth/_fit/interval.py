"""The results of `interval` and `prediction_interval`."""

from dataclasses import dataclass

import numpy as np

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


def interval_of(fields: Floats) -> Interval:
    """From an array that has the four fields along its last axis."""
    parts = np.moveaxis(fields, -1, 0)
    return Interval(*(part if part.flags.c_contiguous else part.copy() for part in parts))


@public
@dataclass(frozen=True, eq=False)
class PredictionInterval:
    """Limits for the response of a new row. Each field has the shape of `predict(at)`."""

    lower: Floats
    upper: Floats
