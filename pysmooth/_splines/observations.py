"""The rows that a spline is fitted to, and the dispersion of their residuals."""

from typing import NamedTuple

import numpy as np

from pysmooth._base.types import Floats, Integers
from pysmooth._splines.families import Response, Working
from pysmooth._splines.serial import Series

# In the search, no squared residual counts for more than this multiple of one of the largest: the
# third, or a lower one for each so many rows.
_OUTLIER_RATIO, _OUTLIERS, _ROWS_PER_OUTLIER = 4.0, 3, 1000


class Observations(NamedTuple):
    x: Floats
    response: Response
    # In the stored unit, if the user has fixed it.
    dispersion: float | None = None
    # Numbered from 0, without gaps. There cannot be both these and a series.
    clusters: Integers | None = None
    series: Series | None = None


def pearson_dispersion(
    response: Response,
    links: Floats,
    working: Working,
    effective_df: float,
    *,
    robust: bool = False,
) -> float:
    """For counts it is at least the nominal one, and has Fletcher's (2012) correction, without
    which the events in rows of little exposure would inflate it. If it is `robust`, a few wild
    counts cannot set it."""
    nominal = response.nominal_dispersion
    if response.has_nominal_dispersion:
        return nominal
    squares = np.square(working.residuals)
    squares = squares if working.weights is None else squares * working.weights
    if robust and len(squares) > 3 * (rank := _OUTLIERS + len(squares) // _ROWS_PER_OUTLIER):
        squares = np.minimum(squares, _OUTLIER_RATIO * np.partition(squares, -rank)[-rank])
    estimate = float(squares.sum()) / max(len(links) - effective_df, 0.5)
    if not response.counts:
        return estimate
    return max(estimate / max(1 + response.skewness(links, working), 0.1), nominal)
