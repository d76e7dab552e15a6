"""What a model gives to the search: a score for a candidate window."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._select.budgets import Budget
from pysmooth._select.held_out import HeldOut
from pysmooth._select.pilots import Pilot, Target
from pysmooth._windows.window import ROWS_PER_TERM, Window

# Lower is better. Infinity and NaN refuse the candidate.
Score = Callable[[Window], float]
# The same score, as a function of a single length or span.
SizeScore = Callable[[float], float]
# Maps a window to two arrays over the probes: its fit's squared distances from the pilots, and its
# radii.
Distances = Callable[[Window], tuple[Floats, Floats]]


class Sizes(NamedTuple):
    """The range of lengths or spans, and the values of `min_neighbors`, that are tried."""

    low: float
    high: float
    neighbors: list[int]


class Objective:
    """A subclass needs a `budget` and a `scorer`. The other members have defaults."""

    budget: ClassVar[Budget]
    # Whether the score is a smooth function of a length, so that its minimum can be found exactly.
    smooth: ClassVar[bool] = True
    # Whether all columns share one length.
    isotropic: ClassVar[bool] = False
    # Whether the search may reorder the columns. It may not if the objective stores anything by
    # column.
    any_order: ClassVar[bool] = True
    # Whether it has `pilots`.
    has_pilots: ClassVar[bool] = False
    # Whether it is least squares, for which two columns have a pilot too.
    has_plane_pilot: ClassVar[bool] = False

    def scorer(self, data: HeldOut, window: Window, run: _core.Run) -> Score:
        """For candidates that differ from this window in size alone."""
        raise NotImplementedError

    def size_scorers(
        self, data: HeldOut, window: Window, run: _core.Run
    ) -> tuple[SizeScore, SizeScore | None] | None:
        """A faster score for spans, or for a length that all columns share, if there is one. It may
        be paired with a cheaper, noisier score that screens the range."""
        return None

    def stabilised(self, rows: Rows) -> Rows:
        """Transform the responses so that their noise is roughly Gaussian, to model its
        correlation."""
        return rows

    def pilots(self, data: HeldOut, run: _core.Run) -> list[Pilot] | None:
        """For one plain column: the curves that a fit should come close to. None if these rows
        have none."""
        raise NotImplementedError

    def distances(self, data: HeldOut, target: Target, run: _core.Run) -> Distances:
        """A model with `pilots` needs this, or a `closest` of its own."""
        raise NotImplementedError

    def closest(
        self,
        data: HeldOut,
        target: Target,
        window: Window,
        sizes: Sizes,
        run: _core.Run,
        tick: Callable[[], object],
    ) -> tuple[float, int, Floats, Floats]:
        """The best size and `min_neighbors`, then the sizes that were tried and their scores."""
        measure = self.distances(data, target, run)
        distances, radii = np.empty((2, len(target.at)))

        def sized(size: float, neighbors: float) -> Window:
            own = window._replace(min_neighbors=int(neighbors))
            if window.span is None:
                return own.sized(np.array([size]))
            return own.sized(own.lengths, size)

        # A window that holds only one location of tied rows has no slope, and without bridges a run
        # of such windows draws steps. It is charged the widest fit's mean distance.
        tied = window.degree > 0 and not window.bridged and len(data.locations) < len(data.x)
        charge = measure(sized(sizes.high, sizes.neighbors[0]))[0].mean() if tied else 0

        def fit(size: float, neighbors: float) -> float:
            tick()
            distances[:], radii[:] = measure(own := sized(size, neighbors))
            if tied:
                distances[own.smoother(data.rows, run).evaluate(target.at, 1, run)[1] < 1] += charge
            return 0

        least = min(sizes.neighbors)
        of_size, of_neighbors = partial(fit, neighbors=least), partial(fit, sizes.low)
        return _core.closest_window(of_size, of_neighbors, distances, radii, *sizes)

    def least_rows(self, terms: int) -> int:
        """The least `min_neighbors` that is tried against a pilot."""
        return terms

    def fewest_rows(self, terms: int) -> int:
        """The default `min_neighbors`, for a polynomial with this many terms."""
        return ROWS_PER_TERM * terms

    def is_linear(self, data: HeldOut, window: Window) -> bool:
        """Whether a score's cost is about linear in the rows, if there are few axes."""
        return True

    def reduce_line(self, data: HeldOut) -> HeldOut:
        """The rows on which candidates are fitted when they are compared with pilots."""
        return data

    def reduce(self, data: HeldOut, count: float) -> HeldOut:
        """The rows to score, within a budget of about `count`."""
        return data.fewer_rows(count)

    def bias_order(self, degree: int) -> int:
        """The power of the bandwidth to which the bias is proportional."""
        return (degree | 1) + 1

    def price_of_columns(self, data: HeldOut) -> float:
        """How much separate lengths must lower the score, compared with scaling all columns
        together."""
        return 0.0

    def report(self, data: HeldOut, scores: Floats) -> Floats:
        """Scores as `cv_curve` shows them."""
        return scores
