"""Draws too large to make are refused in our own words."""

import pytest

import pysmooth as ps


@pytest.mark.parametrize(
    "draw",
    [
        ps.sample_sphere,
        ps.random_subspace,
        *(
            lambda dim, k, method=method: ps.random_projection(dim, k, method=method)
            for method in ("orthonormal", "unit", "gaussian", "hadamard")
        ),
    ],
)
def test_sizes_that_no_array_holds(draw):
    with pytest.raises(ValueError, match="too large for any array"):
        draw(10**30, 10)
    with pytest.raises(MemoryError, match="would take"):
        draw(10**15, 10)
