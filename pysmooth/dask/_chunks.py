"""Densities and counts of one chunk of rows, in forms that add up over chunks."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pysmooth._base.progress import check_settings
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.description import for_distances
from pysmooth._data.lengths import read_bandwidth
from pysmooth._data.queries import read_at
from pysmooth._data.reader import read_chunk
from pysmooth._densities.blend import Widths
from pysmooth._densities.bounds import read_bounds
from pysmooth._densities.correlation import read_fixed_correlation
from pysmooth._densities.fit import DensityFit
from pysmooth._neighbors.index import count_neighbors
from pysmooth._windows.kernels import check_kernel
from pysmooth.dask._sketch import NO_ROWS


@dataclass(frozen=True)
class Mass:
    """The logarithms of a chunk's total weight, and of that weight times its density at each
    query."""

    log_weight: float
    log_sums: Floats

    def __add__(self, other: "Mass") -> "Mass":
        # A missing query is NaN in both.
        with np.errstate(invalid="ignore"):
            log_sums = np.logaddexp(self.log_sums, other.log_sums)
        return Mass(np.logaddexp(self.log_weight, other.log_weight), log_sums)

    def density(self) -> Floats:
        if self.log_weight == -math.inf:
            raise ValueError(NO_ROWS)
        return np.exp(self.log_sums - self.log_weight)


@dataclass(frozen=True)
class Smoothing:
    """A density's options, as a user would give them."""

    bandwidth: Data
    correlation: Data


def take_mass(
    x: Data,
    at: Data,
    *,
    smoothing: Smoothing,
    kernel: str,
    bounds: Data,
    nan_policy: str,
    workers: int | None,
    period: Data,
    metric: str,
    weights: Data = None,
) -> Mass:
    rows = read_chunk(x, None, weights, nan_policy, at, for_distances(period, metric))
    layout, settings = rows.layout, check_settings(workers, False)
    lengths = read_bandwidth(smoothing.bandwidth, layout)
    correlation = read_fixed_correlation(smoothing.correlation, layout, lengths)
    options = check_kernel(kernel), Widths(lengths, correlation)
    box = read_bounds(bounds, layout, rows.x)
    if len(rows.x) == 0:
        return Mass(-math.inf, read_at(at, layout).answer(lambda a: np.full(len(a), -np.inf)))
    total = len(rows.x) if rows.weights is None else rows.weights.sum()
    log_weight = math.log(total) + math.log(2) * rows.log2_weight_unit
    return Mass(log_weight, DensityFit(rows, *options, box, settings).logpdf(at) + log_weight)


@dataclass(frozen=True)
class Counts:
    """A chunk's number of rows, and how many of them lie near each query."""

    rows: int
    near: Integers

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.rows + other.rows, self.near + other.near)

    def total(self) -> Integers:
        if self.rows == 0:
            raise ValueError("x is empty; at least one row is needed")
        # Each chunk gave a missing query -1.
        return np.maximum(self.near, -1)


def take_counts(x: Data, at: Data, **options: Any) -> Counts:
    if len(x):
        return Counts(len(x), count_neighbors(x, at, **options))
    # Count against one placeholder row, so that the arguments are still checked.
    near = count_neighbors(np.zeros((1, *x.shape[1:]), x.dtype), at, **options)
    return Counts(0, np.minimum(near, 0))
