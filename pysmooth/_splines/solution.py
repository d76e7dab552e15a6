"""What the solver finds."""

from typing import NamedTuple

from pysmooth._base.types import Floats
from pysmooth._splines.random import Effects
from pysmooth._splines.serial import Autoregression
from pysmooth._splines.source import Position
from pysmooth._splines.system import Smoothing
from pysmooth._splines.terms import Term


class Solution(NamedTuple):
    """All that a fit stores."""

    terms: list[Term]
    smoothing: list[Smoothing]
    # By column of the model matrix, so the first is 0 and the second is the intercept.
    coefficients: Floats
    # By term, as in a `Request`.
    bandwidths: list[Floats | None]
    autoregression: Autoregression
    # As `Response.parameters`.
    family_parameters: Floats
    # The random effects of the absorbed factor, if there is one.
    effects: Effects | None

    @property
    def position(self) -> Position:
        return Position(self.terms, self.family_parameters, self.coefficients, self.effects)
