"""Sums that the series leaves over, which a list or tree of the points that matter answers."""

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


def gaussian_density(x, at, bandwidth, weights=None):
    mean = np.average(kernel_weights(x, at, bandwidth, "gaussian"), axis=1, weights=weights)
    return mean / np.prod(np.sqrt(2 * np.pi) * np.broadcast_to(bandwidth, x.shape[1]))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("dim", [2, 3])
def test_neighbouring_queries_share_a_list(rng, instruction_set, dim, weighted, shape):
    """Each bunch of queries is several lists wide. The farthest ones underflow, and need a tree."""
    x, bandwidth = make_points(rng, shape, 1200, dim), np.array([0.02, 0.03, 0.05])[:dim]
    weights = rng.lognormal(0, 3, len(x)) if weighted else None
    centres = np.tile(x[np.argsort(x[:, 0])[-2]], (5, 1))
    centres[:, 0] += bandwidth[0] * np.array([0, 8, 18, 30, 45])
    at = centres.repeat(41, axis=0) + bandwidth * rng.uniform(-2, 2, (5 * 41, dim))
    at = np.vstack([x[:20], at])
    with forced_route("series") as served:
        heights = ps.kernel_density(x, bandwidth=bandwidth, weights=weights).pdf(at)
    assert served["series"] > 0
    assert served["direct"] > 41
    expected = gaussian_density(x, at, bandwidth, weights)
    assert_within(heights, expected, expected + 1e-280)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dim", [2, 3])
def test_cells_of_bare_rows_give_the_bits_of_whole_points(rng, instruction_set, dim, shape):
    """The first call decides whether the sort moves the points, and later calls reuse its cells."""
    x = make_points(rng, shape, 700, dim)
    # Rounded rows would be merged into weighted locations, which the sort always moves.
    x, at = np.unique(x, axis=0), x[:50] + 0.01
    first, second = (ps.kernel_density(x, bandwidth=0.3) for _ in range(2))
    with forced_route("series") as served:
        elsewhere, at_rows = first.pdf(at), first.pdf()
        np.testing.assert_array_equal(second.pdf(), at_rows)
        np.testing.assert_array_equal(second.pdf(at), elsewhere)
    assert served["series"] > len(x)
    for heights, queries in (elsewhere, at), (at_rows, x):
        expected = gaussian_density(x, queries, 0.3)
        assert_within(heights, expected, expected)


@pytest.mark.threaded
def test_the_corners_of_a_grid_whatever_came_before(rng):
    x, axis = rng.normal(size=(60_000, 2)), np.linspace(-5, 5, 90)
    at = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    fit = ps.kernel_density(x, bandwidth=0.15, workers=1)
    heights, some = fit.pdf(at), np.arange(0, len(at), 197)
    expected = gaussian_density(x, at[some], 0.15)
    assert_within(heights[some], expected, expected)
    other = ps.kernel_density(x, bandwidth=0.15, workers=2)
    # One far query makes the tree of all the rows.
    other.pdf([9, 9])
    np.testing.assert_array_equal(other.pdf(at), heights)
