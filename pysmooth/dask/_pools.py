"""Pools rows into a bounded number of locations, in ways that do not depend on their order."""

import bisect
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.types import Floats

# Cells of width 2 to this power hold one float each.
FINEST = -1074


class Pools(NamedTuple):
    """For each pool of rows: their number, total weight, mean x and y, and Σw·(y − mean)².

    A response counts only in the rows where it is present. `shares` holds those rows' share of the
    pool's weight. Where that share is 0, the response's mean is 0.
    """

    counts: Floats
    weights: Floats
    x: Floats
    y: Floats
    squares: Floats
    shares: Floats

    @classmethod
    def of_rows(cls, x: Floats, y: Floats, weights: Floats) -> "Pools":
        present = ~np.isnan(y)
        y = np.where(present, y, 0)
        return cls(np.ones(len(x)), weights, x, y, np.zeros(y.shape), present.astype(float))

    def take(self, chosen: NDArray[Any]) -> "Pools":
        return Pools(*(field[chosen] for field in self))

    def joined(self, other: "Pools") -> "Pools":
        return Pools(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))

    def scaled(self, log2_factor: int) -> "Pools":
        # A weight that underflowed to zero would leave its pool without a mean.
        weights = np.maximum(np.ldexp(self.weights, log2_factor), np.finfo(float).tiny)
        return self._replace(weights=weights, squares=np.ldexp(self.squares, log2_factor))

    def merged(self, keys: NDArray[Any]) -> "Pools":
        """One pool for each run of equal keys."""
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        if len(starts) == len(keys):
            return self
        sizes, weights = np.diff(starts, append=len(keys)), self.weights[:, None]
        totals, by_response = np.add.reduceat(weights, starts), weights * self.shares
        present = np.add.reduceat(by_response, starts)

        def mean(values: Floats, weights: Floats, totals: Floats) -> Floats:
            # Average the offsets from the first value, so that the mean of equal values is exact.
            first = values[starts]
            offsets = values - first.repeat(sizes, axis=0)
            return first + np.add.reduceat(weights * offsets, starts) / np.where(totals, totals, 1)

        x, y = mean(self.x, weights, totals), mean(self.y, by_response, present)
        with np.errstate(over="ignore"):
            squares = self.squares + by_response * (self.y - y.repeat(sizes, axis=0)) ** 2
            squares = np.add.reduceat(squares, starts)
        counts = np.add.reduceat(self.counts, starts)
        return Pools(counts, totals[:, 0], x, y, squares, present / totals)


def _cell_starts(values: Floats, level: int) -> Floats:
    if level == FINEST:
        return values
    with np.errstate(over="ignore"):
        starts = np.ldexp(np.floor(np.ldexp(values, -level)), level)
    return np.where(np.isfinite(starts), starts, values)


def in_cells(pools: Pools, most: int, least_level: int) -> tuple[Pools, int]:
    """Pool one column into cells of width 2^level, at the lowest level that leaves at most `most`
    cells occupied.

    Such cells nest, so those of two chunks can be merged. Empty ones cost nothing, so an outlier
    does not widen them, and in a sparse tail each row keeps a cell to itself.
    """
    pools = pools.take(np.argsort(pools.x[:, 0]))
    values, level = pools.x[:, 0], least_level

    def is_enough(level: int) -> bool:
        starts = _cell_starts(values, level)
        return bool(np.count_nonzero(starts[1:] != starts[:-1]) < most)

    if not is_enough(level):
        # Bracket the level: cells as narrow as this gap are too many, and cells that tile the range
        # are few enough.
        half_gap = np.partition(np.diff(values / 2), -most)[-most]
        half_tile = (values[-1] / 2 - values[0] / 2) / (most - 2)
        low, high = (math.frexp(half)[1] + 1 for half in (half_gap, half_tile))
        levels = range(max(low, level), max(high, level) + 1)
        level = levels.start + bisect.bisect_left(levels, True, key=is_enough)
    return pools.merged(_cell_starts(values, level)), level


def hashes(x: Floats) -> NDArray[np.uint64]:
    """SplitMix64's scrambling, applied column after column."""
    state = np.zeros(len(x), dtype=np.uint64)
    for column in x.T:
        # Adding zero makes -0.0 the same place as 0.0.
        state += (column + 0.0).view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
            state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return state


def at_some_locations(pools: Pools, most: int) -> Pools:
    """Pool the rows at the `most` locations with the lowest hashes. All chunks agree on this random
    choice, so each chosen location keeps all its rows."""
    keys = hashes(pools.x)
    order = np.argsort(keys)
    keys = keys[order]
    changes = np.flatnonzero(keys[1:] != keys[:-1])
    end = changes[most - 1] + 1 if len(changes) >= most else len(keys)
    return pools.take(order[:end]).merged(keys[:end])
