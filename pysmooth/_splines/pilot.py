"""Another fit's links, as the start of Fisher scoring."""

from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats
from pysmooth._splines.observations import Observations
from pysmooth._splines.solution import Solution
from pysmooth._splines.terms import model_matrix


class Pilot(NamedTuple):
    """An earlier fit, whose `links` method is a `Guess`. Newton's method may overshoot from a poor
    start. So rows for which this fit is unreliable start from their responses instead."""

    solution: Solution
    # The range of each column within which the fit is reliable. None if it is reliable everywhere.
    bounds: Floats | None = None
    # For each categorical column: its index, and whether the fit is reliable for each level.
    levels: tuple[tuple[int, Flags], ...] = ()

    def links(self, observations: Observations, run: _core.Run) -> Floats:
        x, solution = observations.x, self.solution
        links = model_matrix(x, solution.terms).multiply(solution.coefficients, run)
        if self.bounds is None:
            return links
        known = ((x >= self.bounds[0]) & (x <= self.bounds[1])).all(axis=1)
        for column, good in self.levels:
            known &= good[x[:, column].astype(np.int64)]
        return np.where(known, links, observations.response.first_links())
