"""How many rows a search scores, and how finely it searches. Each budget keeps it to seconds."""

import math
from typing import NamedTuple

from pysmooth._windows.sums import count_terms

# No stage has fewer rows than this.
_FEWEST_ROWS = 500


class Budget(NamedTuple):
    # The rows of each stage, by the number of axes, where a score's cost is about linear in the
    # rows. The first stage searches globally, and any second stage refines its choice.
    linear: dict[int, tuple[float, ...]]
    # The rows of each stage in all other cases.
    otherwise: tuple[float, ...]
    # The operations per pair of rows that `otherwise` assumes. Costlier pairs get fewer rows.
    operations: int
    # In octaves: the steps by which each column is refined in turn.
    steps: tuple[float, ...] = (1.0, 0.5)
    # Whether candidates are cheap enough to try each column over its whole range, and to polish.
    thorough: bool = False

    def stages(self, axes: int, degree: int, count: int, linear: bool) -> tuple[float, ...]:
        """The rows of each stage, for data with `count` locations."""
        if linear and axes in self.linear:
            first, *later = self.linear[axes]
            if later and axes == 3:
                # At these sizes a score's cost is still quadratic, and must not dwarf the fit's.
                return first, min(later[0], max(3 * first, count // 4))
            return first, *later
        factor = math.sqrt(min(1, self.operations / (3 * axes + count_terms(axes, 2 * degree))))
        least = max(_FEWEST_ROWS, 4 * count_terms(axes, degree))
        factor = max(factor, least / self.otherwise[0])
        return tuple(factor * rows for rows in self.otherwise)


LEAST_SQUARES = Budget(
    linear={1: (math.inf,), 2: (6000, 120_000), 3: (3000, 25_000)},
    otherwise=(2000, 8000),
    operations=96,
    steps=(0.5, 0.25, 0.125, 0.0625),
    thorough=True,
)
# For the windows of a prediction interval.
ROUGH_SQUARES = Budget({1: (math.inf,), 2: (3000, math.inf), 3: (1500, 12_000)}, (1500, 4500), 96)
HISTOGRAM = Budget({1: (400_000,), 2: (100_000,), 3: (44_000,)}, (12_000,), 13, (0.5, 0.25), True)
LIKELIHOOD = Budget({}, (1500,), 72)
QUANTILE = Budget({}, (1200,), 24)
VARYING = Budget({1: (20_000,), 2: (20_000,)}, (3000,), 96)
# For a criterion that is defined on all the rows, such as the AICc.
EVERY_ROW = Budget({}, (math.inf,), 1, (), True)
