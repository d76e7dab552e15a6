"""The compiled fit of one response."""

import enum
import math

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._data.dataset import Dataset
from pysmooth._regression.iterative.rows import Rows
from pysmooth._regression.likelihood.families import Family
from pysmooth._regression.windowed import Options


class Extra(enum.IntEnum):
    """What follows the link among the results; see csrc/iterative/likelihood.hpp."""

    NOTHING, GRADIENT, LEVERAGE, ROUGH_LEVERAGE, VARIANCE = range(5)


def _power_of_two_near(values: Floats) -> float:
    return math.ldexp(1.0, max(math.frexp(values.max())[1] - 1, -1020)) if values.any() else 1.0


def make_rows(
    dataset: Dataset, sizes: Floats | None, family: Family, clusters: Integers | None
) -> tuple[Rows, Floats]:
    """Rows whose values are the core's a and b, (n, r, 2), and the unit of each response's mean.

    The responses of the dataset are per unit of size. A log link's are scaled to lie near 1, which
    leaves the likelihood as it is.
    """
    assert dataset.y is not None
    y, values = dataset.y, np.empty((*dataset.y.shape, 2))
    size = 1.0 if sizes is None else sizes[:, None]
    units = np.array([1.0 if family.bounded else _power_of_two_near(column) for column in y.T])
    with np.errstate(under="ignore"):
        if family.bounded:
            values[..., 0], values[..., 1] = (1 - y) * size, y * size
        elif family.counts:
            values[..., 0], values[..., 1] = size * units, y * size
        else:
            values[..., 0], values[..., 1] = size, y / units
    return Rows(dataset.layout, dataset.x, values, dataset.weights, clusters), units


def weighted(rows: Rows) -> Floats:
    """Each row's a and b for each response, times its weight."""
    return rows.values if rows.weights is None else rows.values * rows.weights[:, None, None]


def distinct_responses(rows: Rows, family: Family) -> int:
    """Of two outcomes that exclude each other, the second's link is minus the first's."""
    values = rows.values
    two = family.bounded and values.shape[1] == 2
    return 1 if two and np.array_equal(values[:, 0], values[:, 1, ::-1]) else values.shape[1]


class Likelihood:
    def __init__(
        self,
        rows: Rows,
        response: int,
        family: Family,
        options: Options,
        smoother: _core.Smoother,
        run: _core.Run,
    ) -> None:
        """`smoother` sizes the windows for all the rows."""
        self.family, self.degree = family, options.degree
        self.values = values = np.ascontiguousarray(rows.values[:, response])
        # The core takes sums of values, so their scale is taken out where it could overflow them.
        largest = _power_of_two_near(values)
        self.scale = 1.0 if 1e-30 < largest < 1e30 else 1 / largest
        outcomes = []
        for side in (0, 1) if options.min_neighbors else ():
            if 0 < np.count_nonzero(present := values[:, side] > 0) < len(values):
                outcomes.append(rows.take(present).smoother(options._replace(degree=0), run))
        if rows.weights is not None:
            size = values.sum(axis=1) if family.bounded else values[:, 0]
            values = np.column_stack([values, size * rows.weights]) * rows.weights[:, None]
        if self.scale != 1:
            values = values * self.scale
        self._core = _core.LocalLikelihood(
            smoother, family.code, values, rows.clusters, tuple(outcomes)
        )

    def evaluate(
        self,
        at: Floats | None,
        run: _core.Run,
        extra: Extra = Extra.NOTHING,
        degree: int | None = None,
        left_out: Integers | None = None,
    ) -> tuple[Floats, NDArray[np.int8]]:
        degree = self.degree if degree is None else degree
        results, degrees = self._core.evaluate(at, degree, extra, run, left_out)
        if extra >= Extra.LEVERAGE and self.scale != 1:
            results[:, 1] *= self.scale
        return results, degrees


def judge(family: Family, links: Floats, values: Floats, run: _core.Run) -> Floats:
    """Each row's score, curvature, information and deviance, (4, n), from its a and b."""
    # An infinite link fits its own rows exactly, and so does this.
    links = np.clip(links, -1e4, 1e4)
    return _core.judge_rows(family.code, links, np.ascontiguousarray(values), run).T
