"""The core's sort, which also orders a tree on one column, is stable."""

import numpy as np
import pytest
from reference.definitions import SHAPES, make_points

from pysmooth._base.runtime import make_run
from pysmooth._core import sorting_order


@pytest.mark.parametrize("n", [1, 25, 16_384, 16_385, 100_000])
@pytest.mark.parametrize("shape", [*SHAPES, "nearly constant", "many magnitudes"])
def test_one_column_is_sorted_stably(rng, shape, n):
    x = make_points(rng, shape, n, 1)
    if shape == "nearly constant":
        x = np.where(rng.random((n, 1)) < 1e-4, x, 0.5)
    elif shape == "many magnitudes":
        x = (x - 0.5) * 10.0 ** rng.integers(-100, 100, (n, 1))
    order = sorting_order(x, make_run(2))
    np.testing.assert_array_equal(order, np.argsort(x[:, 0], kind="stable"))


@pytest.mark.parametrize("n", [0, 200, 150_000])
@pytest.mark.parametrize("levels", [(2, 3, 1000), (1, 1), (500, 2, 2, 2), (10**9, 5), (40_000, 9)])
def test_rows_are_sorted_by_each_column_in_turn(rng, levels, n):
    x = (rng.integers(levels, size=(n, len(levels))) - 1) * rng.choice([-1.0, 1.0], (n, 1))
    np.testing.assert_array_equal(sorting_order(x, make_run(2)), np.lexsort(x.T[::-1]))
