import math

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import pysmooth as ps


@pytest.mark.parametrize(
    ("n", "dim", "eps", "orthonormal", "gaussian"),
    [
        (10**3, 10**4, 0.1, 3867, 6460),
        (10**6, 10**4, 0.1, 5383, 12184),
        (10**4, 768, 0.2, 580, 2206),
        (10**3, 10**5, 0.3, 789, 797),
    ],
)
def test_known_dimensions(n, dim, eps, orthonormal, gaussian):
    assert ps.jl_dimension(n, eps, dim=dim) == orthonormal
    assert ps.jl_dimension(n, eps) == gaussian


@pytest.mark.parametrize("eps", [0.01, 0.003, 0.001])
def test_the_gaussian_dimension_is_the_limit_of_the_orthonormal_one(eps):
    gaussian, dim = ps.jl_dimension(10**9, eps), 10**12
    # A ratio's variance is 2/k for the one and 2/k - 2/dim for the other.
    expected = 1 / (1 / gaussian + 1 / dim)
    assert ps.jl_dimension(10**9, eps, dim=dim) == pytest.approx(expected, abs=2)


@given(
    n=st.sampled_from([1, 2, 3, 30, 10**4]),
    eps=st.floats(0.01, 0.99),
    dim=st.integers(1, 400),
    failure=st.floats(1e-6, 0.99),
)
def test_the_dimension_is_the_smallest_that_is_enough(n, eps, dim, failure):
    k = np.arange(1, dim)
    ratio = scipy.stats.beta(k / 2, (dim - k) / 2, scale=dim / k)
    enough = math.comb(n, 2) * (ratio.cdf(1 - eps) + ratio.sf(1 + eps)) <= failure
    assert ps.jl_dimension(n, eps, dim=dim, failure=failure) == min(k[enough], default=dim)


def definition(x, z):
    before, after = pdist(x, "sqeuclidean"), pdist(z, "sqeuclidean")
    ratios = after[before > 0] / before[before > 0]
    return ratios.min(), ratios.max()


@given(
    n=st.integers(3, 300),
    dim=st.integers(1, 40),
    k=st.integers(1, 20),
    shape=st.sampled_from(
        ["plain", "offset", "groups", "outlier", "repeats", "isometry", "merged"]
    ),
)
def test_distortion_equals_its_definition(instruction_set, n, dim, k, shape):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n, dim))
    if shape == "offset":
        x += 1.7e9
    elif shape == "groups":
        x[::2] += 1e7
    elif shape == "outlier":
        x[n // 2] = 1e40
    elif shape == "repeats":
        x[2:] = x[rng.integers(n // 3 + 1, size=n - 2)]
    z = x[:, ::-1] if shape == "isometry" else x @ rng.normal(size=(dim, k))
    if shape == "merged":  # Equal rows with unequal images, and the reverse.
        x[-1], z[1] = x[0], z[0]
    result = ps.distortion(x, z, workers=1)
    np.testing.assert_allclose(result, definition(x, z), rtol=1e-13)
    assert ps.distortion(x, z, workers=3) == result


def test_units_sparsity_and_dtypes_do_not_matter(rng):
    x, z = rng.poisson(0.2, (40, 30)), rng.normal(size=(40, 5))
    expected = np.array(definition(x, z))
    for form in (x.astype(np.uint8), x.tolist(), scipy.sparse.coo_array(x)):
        np.testing.assert_allclose(ps.distortion(form, z), expected, rtol=1e-13)
    for scale in (1e-200, 1e200):
        np.testing.assert_allclose(
            ps.distortion(x * scale, z * scale * 2), 4 * expected, rtol=1e-13
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ps.jl_dimension(10, 0), r"eps must lie in \(0, 1\)"),
        (lambda: ps.jl_dimension(10, 1), r"eps must lie in \(0, 1\)"),
        (lambda: ps.jl_dimension(10, 1e-30), "larger eps"),
        (lambda: ps.jl_dimension(10, 0.1, failure=np.nan), "failure must lie"),
        (lambda: ps.jl_dimension(0, 0.1), "n must be"),
        (lambda: ps.distortion(np.eye(3), np.eye(2)), "2 rows for 3"),
        (lambda: ps.distortion(np.ones((3, 2)), np.eye(3)), "two distinct rows"),
        (lambda: ps.distortion([], []), "two distinct rows"),
        (lambda: ps.distortion([1, 2], [1, np.nan]), "z is missing"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
