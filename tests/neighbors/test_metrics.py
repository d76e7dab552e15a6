"""Searches by the Manhattan, Chebyshev and cosine distances, in float32, and without one's self."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import make_points
from reference.neighbor_definitions import check_index, distances_by
from scipy.spatial.distance import cdist

import pysmooth as ps
from pysmooth._neighbors.cross_over import CrossOver

METRICS = ["manhattan", "chebyshev", "cosine"]
every_metric = pytest.mark.parametrize("metric", METRICS)


@every_metric
@pytest.mark.parametrize(
    ("dim", "shape"), [(1, "skewed"), (2, "rounded"), (3, "clustered"), (6, "outlier")]
)
def test_the_tree_equals_the_definition(rng, instruction_set, metric, dim, shape):
    x, at = make_points(rng, shape, 603, dim) - 0.3, rng.uniform(-1, 2, (21, dim))
    radii = (0, 2 / 23, rng.random(21), np.inf)
    check_index(x, at, metric, distances_by(metric, x, at), (1, 10, 200, 603), radii)
    some = x[:150]
    check_index(some, None, metric, distances_by(metric, some, some), (3, 90), (0, 5 / 23))


@every_metric
@given(
    arrays(float, st.tuples(st.integers(2, 60), st.integers(1, 4)), elements=st.integers(-3, 3)),
    st.sampled_from([0, 0.1, 0.3, 0.5, 1, 2]),
    st.integers(1, 60),
)
def test_ties_fall_as_in_the_definition(metric, grid, radius, k):
    x = np.where(grid.any(axis=1, keepdims=True), grid, 1) / 10
    check_index(x, None, metric, distances_by(metric, x, x), [min(k, len(x))], [radius])


@pytest.mark.parametrize("metric", ["euclidean", *METRICS])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_both_routes_equal_the_definition(rng, instruction_set, monkeypatch, metric, dtype):
    x = (rng.normal(size=(211, 37)).round(1) * rng.lognormal(size=(211, 1))).astype(dtype)
    x[100:130] = x[:3].repeat(10, axis=0)
    for at in (None, rng.normal(size=(2, 37)), rng.normal(size=(19, 37))):
        expected = distances_by(metric, x, x if at is None else at)
        for blocks in (False, True):
            monkeypatch.setattr(CrossOver, "favours_blocks", lambda *_, blocks=blocks: blocks)
            check_index(x, at, metric, expected, (1, 7, 211), ())


@every_metric
def test_distances_agree_with_scipy(rng, metric):
    x, at = rng.normal(size=(300, 40)), rng.normal(size=(20, 40))
    expected = cdist(at, x, metric.replace("manhattan", "cityblock"))
    distances, rows = ps.nearest_neighbors(x, at, k=300, metric=metric)
    assert_array_equal(rows, expected.argsort(axis=1))
    assert_allclose(distances, np.sort(expected), rtol=1e-12)


def test_equal_angles_tie_and_small_ones_keep_their_digits(rng):
    x = np.kron(np.eye(40), np.ones(5)) * rng.lognormal(size=(40, 200))
    distances, rows = ps.nearest_neighbors(x, x[7], k=40, metric="cosine")
    assert distances.tolist() == [0] + [1] * 39
    assert rows.tolist() == [7, *range(7), *range(8, 40)]
    multiples = np.outer([1, 3, 7, 2.0**900, 2.0**-1000, -5], [1, 2, 3])
    assert ps.count_neighbors(multiples, radius=0, metric="cosine").tolist() == [5] * 5 + [1]
    assert ps.count_neighbors(multiples, radius=2, metric="cosine").tolist() == [6] * 6
    tiny = ps.nearest_neighbors([[1, 0]], [1, 1e-10], k=1, metric="cosine")[0]
    assert_allclose(tiny, 5e-21, rtol=1e-9)


@pytest.mark.parametrize("metric", METRICS[:2])
def test_a_norm_combines_with_cycles_dates_and_extreme_units(rng, metric):
    x = rng.integers(24, size=(200, 3)).astype(float)
    offsets = np.abs(x - x[:, None])
    offsets[..., 1] = np.minimum(offsets[..., 1], 24 - offsets[..., 1])
    expected = offsets.sum(axis=2) if metric == "manhattan" else offsets.max(axis=2)
    check_index(x, None, metric, expected, (5, 100), (4,), period=[None, 24, None])
    plain = ps.nearest_neighbors(x, k=4, metric=metric)
    times = pd.DataFrame(x.astype("timedelta64[s]"), columns=list("abc"))
    assert_array_equal(ps.nearest_neighbors(times, k=4, metric=metric), plain)
    for unit in (2.0**-700, 2.0**700):
        distances, rows = ps.nearest_neighbors(x * unit, k=4, metric=metric)
        assert_array_equal((distances / unit, rows), plain)


def test_a_projection_serves_the_cosine(rng):
    x = rng.normal(size=(1500, 3)) @ rng.normal(size=(3, 60)) * rng.lognormal(0, 5, (1500, 1))
    options = {"k": 4, "metric": "cosine", "exclude_self": True}
    x, projection = x.astype(np.float32), ps.random_projection(60, 20, rng=0)
    found = ps.nearest_neighbors(x, projection=projection, candidates=80, **options)
    assert_array_equal(found, ps.nearest_neighbors(x, **options))


@pytest.mark.parametrize("metric", ["euclidean", *METRICS])
def test_float32_rows_are_not_widened(rng, metric):
    x = rng.normal(size=(4000, 100)).astype(np.float32)
    expected = ps.nearest_neighbors(x.astype(float), x[:5], k=3, metric=metric)
    tracemalloc.start()
    index = ps.NeighborIndex(x, metric=metric)
    found = index.nearest(x[:5], k=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * x.nbytes
    assert_array_equal(found, expected)
    at, x[:] = x[:5].copy(), 1
    copy = pickle.loads(pickle.dumps(index))
    assert len(pickle.dumps(copy)) < 1.1 * x.nbytes
    assert_array_equal(copy.nearest(at, k=3), expected)


@pytest.mark.threaded
@every_metric
@pytest.mark.parametrize("dim", [3, 40])
def test_threads_change_nothing(rng, metric, dim):
    x = rng.normal(size=(1200, dim)).astype(np.float32)
    one, two = (ps.nearest_neighbors(x, k=5, metric=metric, workers=w) for w in (1, 2))
    assert_array_equal(one, two)


def test_a_row_leaves_itself_out_but_not_its_duplicates():
    distances, rows = ps.nearest_neighbors([5, 5, 5, 5, 6], k=2, exclude_self=True)
    assert rows.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]
    assert distances.tolist() == [[0, 0]] * 4 + [[1, 1]]
    assert ps.count_neighbors([5, 5, 6], radius=0, exclude_self=True).tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"metric": "hamming"}, ValueError, "metric must be one of .*'cosine'.*got 'hamming'"),
        ({"metric": len}, TypeError, "metric must be one of"),
        ({"x": [[1, 2], [0, 0]]}, ValueError, "x is all zeros .* row 1.*cosine"),
        ({"x": np.zeros((2, 2), np.float32)}, ValueError, "x is all zeros"),
        ({"x": np.full((2, 2), np.nan, np.float32)}, ValueError, "x is missing"),
        ({"at": [[1, 1], [np.nan, 0], [0, 0]]}, ValueError, "at is all zeros .* row 2"),
        ({"x": [1, 2], "at": 0.0}, ValueError, "all zeros"),
        ({"period": 3}, ValueError, "cosine.*period"),
        ({"x": pd.date_range("2024", periods=3)}, TypeError, "cosine.*numbers"),
        ({"exclude_self": True, "at": [1, 1]}, ValueError, "exclude_self .* at"),
        ({"exclude_self": True, "k": 2}, ValueError, "exclude_self, k must be below"),
        ({"exclude_self": 1}, TypeError, "exclude_self must be True or False"),
        (
            {"metric": "manhattan", "projection": ps.random_projection(2, 1)},
            ValueError,
            "projection .* metric",
        ),
    ],
)
def test_bad_input_names_its_cause(options, error, message):
    with pytest.raises(error, match=message):
        ps.nearest_neighbors(**{"x": [[1, 2], [3, 4]], "k": 1, "metric": "cosine"} | options)


@every_metric
def test_kernel_estimators_refuse_the_norms(metric):
    x, y = np.eye(3), [0, 1, 1]
    for call in (
        lambda: ps.local_polynomial(x, y, metric=metric),
        lambda: ps.kernel_density(x, metric=metric),
        lambda: ps.kernel_sum(x, bandwidth=1, metric=metric),
        lambda: ps.local_moments(x, y, x, bandwidth=1, metric=metric),
        lambda: ps.plugin_classifier(x, y, metric=metric),
    ):
        with pytest.raises(ValueError, match=f"cannot use metric='{metric}'.*knn_regression"):
            call()
