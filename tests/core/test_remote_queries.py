"""Gaussian sums far from all the rows, where each query of a tile drops nodes by its own floor."""

import numpy as np
import pytest
from reference.definitions import SHAPES, assert_within, kernel_weights, make_points
from scipy.special import logsumexp

import pysmooth as ps
from pysmooth._windows.sums import forced_route

BANDWIDTH = 0.01


def beside_a_diagonal(rng, shape, dim):
    """Rows along the diagonal, and bunches of queries from 10 to 200 bandwidths beside it."""
    x = make_points(rng, shape, 6000, dim)
    x[:, 1:] = x[:, :1] + 0.02 * x[:, 1:].clip(0, 1)
    centres = x[rng.integers(len(x) // 3, size=8)]
    centres[:, 0] += BANDWIDTH * np.array([16, 22, 30, 45, 50, 55, 80, 280])
    return x, centres.repeat(9, axis=0) + BANDWIDTH * rng.uniform(-2, 2, (72, dim))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("route", [None, "proxies", "careful"])
def test_log_densities(rng, instruction_set, dim, shape, route):
    x, at = beside_a_diagonal(rng, shape, dim)
    weights = rng.lognormal(0, 10, len(x))
    with forced_route(route):
        logs = ps.kernel_density(x, bandwidth=BANDWIDTH, weights=weights).logpdf(at)
    exponents = -np.square((x - at[:, None]) / BANDWIDTH).sum(axis=2) / 2
    expected = logsumexp(exponents + np.log(weights / weights.sum()), axis=1)
    expected -= dim * np.log(np.sqrt(2 * np.pi) * BANDWIDTH)
    assert_within(logs, expected, np.maximum(np.abs(expected), 1), 1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_column_keeps_the_rows_that_it_needs(rng, instruction_set, shape):
    """One column has a huge value, one is zero near most queries, and one is zero everywhere."""
    x, at = beside_a_diagonal(rng, shape, 2)
    values = rng.normal(size=(len(x), 4)) * [1, 1, 1, 0]
    values[7, 1], values[x[:, 0] > np.quantile(x[:, 0], 0.3), 2] = 1e60, 0
    weights = kernel_weights(x, at, BANDWIDTH, "gaussian")
    with forced_route("proxies"):
        sums = ps.kernel_sum(x, at, values=values, bandwidth=BANDWIDTH)
    assert_within(sums, weights @ values, weights @ np.abs(values) + 1e-220)
    weights = kernel_weights(x, at, BANDWIDTH, "gaussian", rescale=True)
    weights /= weights.sum(axis=1, keepdims=True)
    with forced_route("proxies"):
        means = ps.kernel_regression(x, values[:, 0], bandwidth=BANDWIDTH).predict(at)
    assert_within(means, weights @ values[:, 0], weights @ np.abs(values[:, 0]))
