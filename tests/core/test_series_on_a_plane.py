"""The series on two axes: crowded cells' subcells, and the grid that carries the expansions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.definitions import SHAPES, assert_within, kernel_weights, make_points, monomials

import pysmooth as ps
from pysmooth._base.runtime import make_run
from pysmooth._core import Sample
from pysmooth._windows.kernels import GAUSSIAN
from pysmooth._windows.space import make_space
from pysmooth._windows.sums import Windows, forced_route


def moments_by_definition(x, values, at, bandwidth, degree):
    """[query][column][monomial] in bandwidths, and each query's and column's sum of K·|value|."""
    weights, offsets = kernel_weights(x, at, bandwidth, "gaussian"), (x - at[:, None]) / bandwidth
    terms = [(weights * offsets[:, :, term].prod(axis=2)) @ values for term in monomials(2, degree)]
    return np.stack(terms, axis=2), (weights @ np.abs(values))[:, :, None]


def moments_by_series(x, weights, at, bandwidth, degree):
    """[query][monomial] in bandwidths, and the number of queries that the series answered."""
    space = make_space(x, bandwidth, GAUSSIAN, None)
    with forced_route("series") as served:
        windows = Windows.of_bandwidth(GAUSSIAN, space, at)
        moments = Sample(space, weights, None).moments(windows, make_run(1), degree=degree)[:, 0]
    degrees = np.array([len(term) for term in monomials(2, degree)])
    return moments / space.squared_radius ** (degrees / 2), served["series"]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("degree", [0, 1, 2, 4, 6])
def test_moments_through_the_grid(rng, instruction_set, shape, degree):
    """The forced series takes the grid for queries in many cells. Here they span several blocks."""
    x, bandwidth = make_points(rng, shape, 1500, 2), np.array([0.013, 0.017])
    weights, at = rng.uniform(0.5, 2, len(x)), x[:40] + rng.normal(0, 0.005, (40, 2))
    moments, served = moments_by_series(x, weights, at, bandwidth, degree)
    assert served >= 36
    expected, sizes = moments_by_definition(x, weights[:, None], at, bandwidth, degree)
    assert_within(moments, expected[:, 0], sizes[:, 0], 1e-11)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("degree", [0, 2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_moments_of_crowded_cells(rng, instruction_set, shape, degree, weighted):
    """Cells hold from a few rows to several chunks. A single query does not take the grid."""
    x, bandwidth = make_points(rng, shape, 7001, 2), np.array([0.35, 0.3])
    weights = rng.uniform(0.5, 2, len(x)) if weighted else None
    values = np.ones((len(x), 1)) if weights is None else weights[:, None]
    for at in x[:1], rng.uniform(-0.5, 1.5, (20, 2)):
        moments, served = moments_by_series(x, weights, at, bandwidth, degree)
        assert served > 0.8 * len(at)
        expected, sizes = moments_by_definition(x, values, at, bandwidth, degree)
        assert_within(moments, expected[:, 0], sizes[:, 0], 1e-10)


@given(st.integers(0, 2**32), st.sampled_from([-1, -1 / 3, 1 / 3, 1]), st.sampled_from([0, 1]))
def test_a_crowd_at_the_corner_of_a_subcell(instruction_set, seed, place, spread):
    """Tied rows' errors do not cancel, and the queries go out to where the series must refuse."""
    rng = np.random.default_rng(seed)
    # At this bandwidth a cell is 1.4375 wide, and one is centred on zero.
    x = 1.4375 / 2 * place * (1 - 1e-9 * rng.random((300, 2))) + spread * rng.random(2)
    values, at = rng.uniform(0.5, 1, (len(x), 2)) * [1, -1], rng.uniform(-7, 7, (150, 2))
    with forced_route("series") as served:
        sums = ps.kernel_sum(x, at, values=values, bandwidth=1)
    assert 0 < served["series"] < len(at)
    expected = kernel_weights(x, at, 1, "gaussian") @ values
    assert_within(sums, expected, np.abs(expected), 5e-10)


@pytest.mark.parametrize("period", [[1, None], [None, 1], [1, 1]])
@pytest.mark.parametrize("bandwidth", [0.03, 0.2])
def test_the_grid_wraps_around_cycles(rng, instruction_set, period, bandwidth):
    x, at = rng.random((6000, 2)), rng.random((60, 2))
    with forced_route("series") as served:
        heights = ps.kernel_density(x, bandwidth=bandwidth, period=period).pdf(at)
    assert served["series"] >= len(at)
    weights = np.ones((len(at), len(x)))
    for j, length in enumerate(period):
        shifts = range(-3, 4) if length else [0]
        weights *= sum(kernel_weights(x[:, j] + s, at[:, j], bandwidth, "gaussian") for s in shifts)
    expected = weights.mean(axis=1) / (2 * np.pi * bandwidth**2)
    assert_within(heights, expected, expected)


@pytest.mark.threaded
def test_the_cheapest_mixture_is_the_same_on_any_threads(rng):
    """The middle has crowded cells, its surroundings take the grid, and the tail takes the tree."""
    x, values = rng.lognormal(size=(60_000, 2)), rng.normal(size=60_000)
    one, two = (ps.kernel_sum(x, values=values, bandwidth=0.1, workers=w) for w in (1, 2))
    np.testing.assert_array_equal(one, two)
    some = np.argsort(-x.sum(axis=1))[np.geomspace(1, len(x) - 1, 60).astype(int)]
    weights = kernel_weights(x, x[some], 0.1, "gaussian")
    assert_within(one[some], weights @ values, weights @ np.abs(values))
