"""The rows that a spline is fitted to."""

from typing import NamedTuple

from pysmooth._base.types import Floats, Integers
from pysmooth._splines.families import Response
from pysmooth._splines.serial import Series


class Observations(NamedTuple):
    x: Floats
    response: Response
    # In the stored unit, if the user has fixed it.
    dispersion: float | None = None
    # Numbered from 0, without gaps over all the rows. Clusters and a series exclude each other.
    clusters: Integers | None = None
    series: Series | None = None
