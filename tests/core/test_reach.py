"""The distance of the k-th nearest row, against sorting all distances."""

import numpy as np
import pytest
from reference.definitions import SHAPES, make_points
from reference.neighbor_definitions import squared_distances

from pysmooth._base.runtime import make_run
from pysmooth._core import Census, Space


def sorted_squares(space, counts, at):
    return np.sort(np.repeat(squared_distances(space.x, at, space.scale), counts, axis=1))


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n", "dim"), [(1, 1), (1, 2), (9, 3), (700, 1), (700, 2), (560, 5)])
def test_reach_equals_the_definition(rng, instruction_set, n, dim, shape, merged):
    x = rng.permutation(np.unique(make_points(rng, shape, n, dim), axis=0))
    counts = rng.geometric(0.4, len(x)) if merged else None
    each = counts if merged else np.ones(len(x), dtype=int)
    space, run = Space.of_lengths(x, rng.uniform(0.5, 2, dim)), make_run(2)
    at = np.vstack([rng.uniform(-1, 2, (20, dim)), x[0] + rng.normal(0, 0.01, (23, dim))])
    own, other = sorted_squares(space, each, x), sorted_squares(space, each, at)
    for k in (1, 2, 7, 30, n // 2 + 1, n, 10 * n):
        for queries, squares, exclude in (
            (at, other, False),
            (None, own, False),
            (None, own, True),
        ):
            ranks = np.minimum(k + (each if exclude else 0), each.sum())
            expected = squares[np.arange(len(squares)), ranks - 1]
            for least in (0.0, np.median(expected)):
                actual = Census(space, counts, run).reach(
                    queries, k, run, at_least=least, exclude_location=exclude
                )
                np.testing.assert_array_equal(actual, np.maximum(expected, least))


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_some_points_leave_themselves_out_as_all_do(rng, dim):
    space, counts, run = (
        Space.for_distances(rng.random((4000, dim)), None),
        rng.integers(1, 9, 4000),
        make_run(1),
    )
    chosen = rng.permutation(4000)[:300]
    for k in (5, 3000):
        every = Census(space, counts, run).reach(None, k, run, exclude_location=True)
        some = Census(space, counts, run).reach(
            space.x[chosen], k, run, exclude_location=True, own_points=chosen
        )
        np.testing.assert_array_equal(some, every[chosen])
