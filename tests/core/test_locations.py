"""Exact `Locations` find every tie, however rare."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pysmooth._core import Locations, Run


@settings(max_examples=60)
@given(
    st.sampled_from([1, 2, 65, 3000, 70_000]),
    st.integers(1, 2),
    st.sampled_from([0, 1, 20, 2000]),
    st.booleans(),
    st.integers(0, 2**32),
)
def test_rows_share_a_location_only_if_they_are_equal(rows, dim, ties, whole, seed):
    rng = np.random.default_rng(seed)
    x = rng.permutation(rows * dim).reshape(rows, dim) + (0.0 if whole else rng.random((rows, dim)))
    x[rng.integers(rows, size=ties)] = x[rng.integers(rows, size=ties)]
    locations = Locations(x, Run(1), exact=True)
    # The first column alone tells these rows apart.
    assert len(locations) == len(np.unique(x[:, 0]))
    np.testing.assert_array_equal(locations.by_row(locations.x), x)


def test_the_two_zeros_are_one_location(rng):
    x = 1 + rng.random((50_000, 1))
    x[[7, -7], 0] = 0.0, -0.0
    assert len(Locations(x, Run(1), exact=True)) == len(x) - 1
