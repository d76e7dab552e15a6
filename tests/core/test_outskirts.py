"""Sums that the series leaves over, which a tree of only the points that matter answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.definitions import SHAPES, assert_within, kernel_weights, make_points
from scipy.special import logsumexp

import pysmooth as ps
from pysmooth._windows.sums import forced_route


def beyond(rng, x, bandwidth, count):
    """Queries from 3 to 30 bandwidths past the highest rows along the first axis."""
    at = x[np.argsort(x[:, 0])[-count - 1 : -1]].copy()
    at[:, 0] += bandwidth * rng.uniform(3, 30, count)
    return np.vstack([x[:4], at])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dim", [1, 2, 3])
def test_queries_beyond_the_rows(rng, instruction_set, dim, shape):
    x, bandwidth = make_points(rng, shape, 1500, dim), 0.02
    at = beyond(rng, x, bandwidth, 30)
    # The second column is zero near the queries, and the third everywhere.
    values = rng.normal(size=(len(x), 3)) * [1, 1, 0]
    values[x[:, 0] > np.quantile(x[:, 0], 0.9), 1] = 0
    weights = kernel_weights(x, at, bandwidth, "gaussian")
    for some in (values[:, :1], values):
        with forced_route("series") as served:
            sums = ps.kernel_sum(x, at, values=some, bandwidth=bandwidth)
        assert 0 < served["series"] < len(at)
        assert_within(sums, weights @ some, weights @ np.abs(some) + 1e-280)


@given(st.integers(0, 2**32), st.integers(1, 3), st.sampled_from([0, 30, 200]))
def test_heavy_rows_count_from_afar(instruction_set, seed, dim, decay):
    """The weights fall so steeply towards the queries that far rows can matter most."""
    rng = np.random.default_rng(seed)
    x, bandwidth = rng.random((400, dim)), 0.05
    at, weights = beyond(rng, x, 3 * bandwidth, 12), np.exp(-decay * x[:, 0])
    with forced_route("series"):
        logs = ps.kernel_density(x, bandwidth=bandwidth, weights=weights).logpdf(at)
    exponents = -np.square((x - at[:, None]) / bandwidth).sum(axis=2) / 2
    volume = (np.sqrt(2 * np.pi) * bandwidth) ** dim
    expected = logsumexp(exponents, axis=1, b=weights / weights.sum()) - np.log(volume)
    assert_within(logs, expected, np.maximum(np.abs(expected), 1))


@pytest.mark.threaded
def test_the_corners_of_a_grid_whatever_came_before(rng):
    x, axis = rng.normal(size=(60_000, 2)), np.linspace(-5, 5, 90)
    at = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    fit = ps.kernel_density(x, bandwidth=0.15, workers=1)
    heights, some = fit.pdf(at), np.arange(0, len(at), 197)
    expected = kernel_weights(x, at[some], 0.15, "gaussian").mean(axis=1) / (2 * np.pi * 0.15**2)
    assert_within(heights[some], expected, expected)
    other = ps.kernel_density(x, bandwidth=0.15, workers=2)
    # One far query makes the tree of all the rows.
    other.pdf([9, 9])
    np.testing.assert_array_equal(other.pdf(at), heights)
