"""Run with pytest once this package is installed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cloud import Cloud

import pysmooth as ps

KERNELS = ["gaussian", "uniform", "triangular", "epanechnikov", "biweight", "triweight", "tricube"]


@pytest.mark.parametrize("unit", [1e-200, 1e-55, 1e-9, 1, 1e30, 1e110, 1e200])
@pytest.mark.parametrize("decimals", [1, 15])
@pytest.mark.parametrize("dim", [1, 2, 5])
def test_it_equals_the_python_interface(dim, decimals, unit):
    rng = np.random.default_rng(0)
    x, values = rng.random((5000, dim)).round(decimals) * unit, rng.random(5000)
    cloud, at, length = Cloud(x, values), x[:500], 0.3 * unit
    np.testing.assert_array_equal(cloud.count(at, length), ps.count_neighbors(x, at, radius=length))
    for k in (3, 100):
        np.testing.assert_array_equal(cloud.nearest(at, k), ps.nearest_neighbors(x, at, k=k))
    for number, kernel in enumerate(KERNELS):
        expected = ps.kernel_sum(x, at, values=values, bandwidth=length, kernel=kernel)
        np.testing.assert_allclose(cloud.kernel_sum(at, length, number), expected, rtol=1e-9)


@pytest.mark.parametrize(("number", "metric"), [(1, "manhattan"), (2, "chebyshev"), (3, "cosine")])
def test_the_other_metrics(number, metric):
    x = np.random.default_rng(0).normal(size=(2000, 3))
    cloud, index = Cloud(x, metric=number), ps.NeighborIndex(x, metric=metric)
    np.testing.assert_array_equal(cloud.count(x[:99], 0.3), index.count(x[:99], radius=0.3))
    np.testing.assert_array_equal(cloud.nearest(x[:99], 5), index.nearest(x[:99], k=5))
    with pytest.raises(ValueError, match="Euclidean"):
        cloud.kernel_sum(x, 1)


def test_threads_share_an_index():
    x = np.random.default_rng(0).random((20_000, 2))
    cloud = Cloud(x)
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda at: cloud.kernel_sum(at, 0.05), np.split(x, 8)))
    np.testing.assert_allclose(np.concatenate(sums), ps.kernel_sum(x, bandwidth=0.05), rtol=1e-9)


def test_bad_input_raises():
    x = np.zeros((3, 2))
    cloud = Cloud(x)
    for cause, call in {
        "at least one row": lambda: Cloud(x[:0]),
        "x must not hold NaN": lambda: Cloud(x + np.nan),
        "values": lambda: Cloud(x, np.full(3, np.inf)),
        "at must not hold NaN": lambda: cloud.count(x + np.inf, 1),
        "metric": lambda: Cloud(x, metric=4),
        "all zeros": lambda: Cloud(x, metric=3),
        "no direction": lambda: Cloud(x + 1, metric=3).count(x, 1),
        "radius": lambda: cloud.count(x, -1),
        "k must be": lambda: cloud.nearest(x, 4),
        "bandwidth": lambda: cloud.kernel_sum(x, 0),
        "kernel": lambda: cloud.kernel_sum(x, 1, 7),
    }.items():
        with pytest.raises(ValueError, match=cause):
            call()
    assert cloud.count(x[:0], 1).shape == (0,)
