"""What a model gives to the search: a score for a candidate window."""

from collections.abc import Callable
from typing import ClassVar

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._select.budgets import Budget
from pysmooth._select.held_out import HeldOut
from pysmooth._windows.window import ROWS_PER_TERM, Window

# Lower is better. Infinity and NaN refuse the candidate.
Score = Callable[[Window], float]
# The same for the one number that sizes a window.
SizeScore = Callable[[float], float]


class Objective:
    """A subclass needs a `budget` and a `scorer`. The other members have defaults."""

    budget: ClassVar[Budget]
    # Whether the score is a smooth function of a length, so that its minimum can be found exactly.
    smooth: ClassVar[bool] = True
    # Whether all columns share one length.
    isotropic: ClassVar[bool] = False

    def scorer(self, data: HeldOut, window: Window, run: _core.Run) -> Score:
        """For candidates that differ from this window in size alone."""
        raise NotImplementedError

    def size_scorers(
        self, data: HeldOut, window: Window, run: _core.Run
    ) -> tuple[SizeScore, SizeScore | None] | None:
        """A quicker way, if there is one, to score spans or lengths that all columns share. With it
        may come a cheaper and noisier score, which screens the range."""
        return None

    def fewest_rows(self, terms: int) -> int:
        """The default `min_neighbors`, for a polynomial of so many terms."""
        return ROWS_PER_TERM * terms

    def is_linear(self, data: HeldOut, window: Window) -> bool:
        """Whether a score in few axes takes about linear time."""
        return True

    def reduce(self, data: HeldOut, count: float) -> HeldOut:
        """The rows to score, within a budget of about so many."""
        return data.fewer_rows(count)

    def bias_order(self, degree: int) -> int:
        """The power of the bandwidth that the bias follows."""
        return (degree | 1) + 1

    def price_of_columns(self, data: HeldOut) -> float:
        """What a length for each column must gain over one common factor."""
        return 0.0

    def report(self, data: HeldOut, scores: Floats) -> Floats:
        """Scores as `cv_curve` shows them."""
        return scores
