"""On one column, the tree's order is a stable sort."""

import numpy as np
import pytest
from reference.definitions import SHAPES, make_points

from pysmooth._base.runtime import make_run
from pysmooth._core import Space


@pytest.mark.parametrize("n", [1, 25, 16_384, 16_385, 100_000])
@pytest.mark.parametrize("shape", [*SHAPES, "nearly constant", "many magnitudes"])
def test_one_column_is_sorted_stably(rng, shape, n):
    x = make_points(rng, shape, n, 1)
    if shape == "nearly constant":
        x = np.where(rng.random((n, 1)) < 1e-4, x, 0.5)
    elif shape == "many magnitudes":
        x = (x - 0.5) * 10.0 ** rng.integers(-100, 100, (n, 1))
    order = Space.for_distances(x).order(make_run(2))
    np.testing.assert_array_equal(order, np.argsort(x[:, 0], kind="stable"))
