"""Searches among sparse rows, which give the bits that dense ones do."""

import functools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from reference.neighbor_definitions import check_index, distances_by, knn_smoother, make_sparse
from scipy import sparse

import pysmooth as ps
from pysmooth import _core

both_metrics = pytest.mark.parametrize("metric", ["euclidean", "cosine"])


@pytest.fixture(params=[-1, np.inf], ids=["all rows", "met rows"])
def each_scan(request, monkeypatch):
    """Makes every query scan all rows, or only those that share a column with it."""
    forced = functools.partial(_core.SparseFinder, short_share=request.param)
    monkeypatch.setattr("pysmooth._neighbors.index.SparseFinder", forced)
    monkeypatch.setattr(_core, "SparseFinder", forced)


@both_metrics
@pytest.mark.parametrize("kind", ["real", "counts", "singles", "offset"])
def test_searches_equal_the_definition(rng, instruction_set, each_scan, metric, kind):
    x, at = make_sparse(rng, kind, 150, 90), make_sparse(rng, kind, 17, 90)
    x[50:60] = x[:2].repeat(5, axis=0)
    expected = distances_by(metric, x, at)
    radii = (0, 1, np.sort(expected)[:, 5], np.inf) if metric == "cosine" else (0, 3, np.inf)
    rows = sparse.csr_array(x)
    check_index(rows, sparse.csr_array(at), metric, expected, (1, 9, 40, 150), radii)
    check_index(rows, None, metric, distances_by(metric, x, x), (3, 30), (0, 0.9))


@both_metrics
@given(
    arrays(float, st.tuples(st.integers(2, 40), st.integers(1, 12)), elements=st.integers(-2, 2)),
    st.sampled_from([1, 0.1]),
    st.sampled_from([0, 0.5, 1, 2]),
    st.integers(1, 40),
)
def test_ties_fall_as_in_the_definition(each_scan, metric, grid, unit, radius, k):
    if metric == "cosine":
        grid = np.where(grid.any(axis=1, keepdims=True), grid, 1)
    x = grid * unit
    expected = distances_by(metric, x, x)
    check_index(sparse.csr_array(x), None, metric, expected, [min(k, len(x))], [radius])


@both_metrics
@pytest.mark.parametrize("kind", ["real", "counts"])
def test_nearer_rows_are_found_after_a_flood_of_ties(rng, instruction_set, each_scan, metric, kind):
    x = np.zeros((1700, 300))
    for _ in range(2):
        x[np.arange(1700), rng.integers(300, size=1700)] = (
            1 if kind == "counts" else rng.random(1700)
        )
    x[:600:3] = x[0]
    at = x[[0, *range(1680, 1700)]]
    check_index(sparse.csr_array(x), at, metric, distances_by(metric, x, at), (2, 15, 40), ())


@both_metrics
@pytest.mark.parametrize("shape", ["clustered", "skewed", "rounded"])
def test_short_documents(rng, instruction_set, each_scan, metric, shape):
    """Some queries meet fewer rows than they want, and the last meets none."""
    x, rows = np.zeros((260, 400)), np.arange(260)
    for _ in range(3):
        columns = rng.integers(399, size=260)
        if shape == "clustered":
            columns = rows % 13 * 30 + columns % 5
        elif shape == "skewed":
            columns = rng.zipf(1.3, 260) % 399
        x[rows, columns] = (
            rng.choice([-1, 1, 2], 260) if shape == "rounded" else rng.lognormal(0, 2, 260)
        )
    x, at = x[:240], np.vstack([x[230:], np.eye(400)[-1]])
    keys, stored = distances_by(metric, x, at), sparse.csr_array(x)
    check_index(stored, sparse.csr_array(at), metric, keys, (1, 4, 25), (0.7, 1, 3))
    y = rng.normal(size=240)
    fitted = ps.knn_regression(stored, y, k=7, metric=metric).predict(at)
    assert_allclose(fitted, knn_smoother(keys, 7, 1) @ y, atol=1e-11)


@both_metrics
def test_any_format_and_either_kind_of_query(rng, metric):
    x = make_sparse(rng, "counts", 40, 30)
    expected = ps.nearest_neighbors(x, x[:6], k=5, metric=metric)
    entries = sparse.coo_array(x)
    # Each entry in two halves, in falling columns, with a stored zero between.
    parts = (
        np.kron(entries.data[::-1], [0.5, 0, 0.5]),
        entries.col[::-1].repeat(3),
        3 * np.append(0, np.count_nonzero(x[::-1], axis=1).cumsum()),
    )
    untidy = sparse.csr_array(parts, shape=x.shape)
    before = untidy.indices.copy()
    flipped = ps.nearest_neighbors(untidy, x[:6], k=5, metric=metric)
    assert_array_equal(flipped, ps.nearest_neighbors(x[::-1], x[:6], k=5, metric=metric))
    assert_array_equal(untidy.indices, before)
    for form in (sparse.csc_matrix, sparse.coo_array, sparse.lil_matrix, sparse.dok_array):
        rows, at = form(x.astype(np.uint8)), form(x[:6])
        for pair in ((rows, at), (rows, x[:6].tolist()), (x, at)):
            assert_array_equal(ps.nearest_neighbors(*pair, k=5, metric=metric), expected)


def test_a_boolean_that_is_stored_twice_is_one():
    words = sparse.csr_array((np.ones(5, bool), [1, 0, 1, 0, 1], [0, 3, 5]))
    assert_array_equal(ps.nearest_neighbors(words, k=2)[0], 0)
    projection = ps.random_projection(2, 4, method="sparse", rng=0)
    assert_array_equal(projection.transform(words), projection.transform(np.ones((2, 2))))
    assert words.nnz == 5


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.dok_array])
def test_a_dense_fit_names_sparse_queries(form):
    with pytest.raises(TypeError, match="at is a sparse matrix"):
        ps.knn_regression(np.eye(3), [1, 2, 3], k=1).predict(form(np.eye(3)))


def test_missing_single_and_no_queries():
    index = ps.NeighborIndex(sparse.csr_array([[0, 0], [3, 4], [6, 8]]))
    at = sparse.csr_array([[3, 0], [np.nan, 1], [0, 0]])
    assert index.count(at, radius=[4, 9, 0]).tolist() == [2, -1, 1]
    assert index.within(at, radius=4).indptr.tolist() == [0, 2, 2, 3]
    assert_array_equal(index.nearest(at, k=1), [[[3], [np.nan], [0]], [[0], [3], [0]]])
    assert index.nearest([3, 0], k=2)[1].shape == (2,)
    assert index.count(np.ones((4, 5, 2)), radius=1).shape == (4, 5)
    assert index.nearest(sparse.csr_array((0, 2)), k=2)[1].shape == (0, 2)
    assert ps.count_neighbors(sparse.csr_array((3, 5)), radius=0).tolist() == [3, 3, 3]


def test_the_width_costs_nothing_and_an_index_owns_its_rows():
    columns = np.array([0, 2**40, 2**40, 2**50 - 1])
    x = sparse.csr_array((np.float32([3, 4, 4, 12]), columns, [0, 2, 3, 4]), shape=(3, 2**50))
    index = ps.NeighborIndex(x)
    x.data[:] = 0
    for one in (index, pickle.loads(pickle.dumps(index))):
        assert one.nearest(k=3)[0][0].tolist() == [0, 3, 13]
        assert one._x.values.dtype == np.float32
        assert repr(one) == f"NeighborIndex(n=3, d={2**50})"


@pytest.mark.threaded
def test_threads_change_nothing(rng):
    x = sparse.csr_array(make_sparse(rng, "real", 1500, 200))
    one, two = (ps.nearest_neighbors(x, k=5, metric="cosine", workers=w) for w in (1, 2))
    assert_array_equal(one, two)


def damaged():
    x = sparse.csr_array(np.eye(2))
    x.indices[0] = -7
    return x


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"metric": "manhattan"}, ValueError, "sparse .* metric='manhattan'"),
        ({"metric": "earth"}, ValueError, "sparse .* metric='earth'"),
        ({"period": 3}, ValueError, "sparse .* period"),
        ({"projection": ps.random_projection(2, 1)}, ValueError, "projection .* sparse"),
        ({"at": sparse.csr_array((1, 3))}, ValueError, "at must have 2 columns"),
        ({"at": [1, 2, 3]}, ValueError, "at must have 2 columns"),
        ({"at": sparse.csr_array((1, 2)), "metric": "cosine"}, ValueError, "at is all zeros"),
        ({"at": [1e200, 0]}, ValueError, "overflows"),
        ({"x": sparse.csr_array([[1, 0], [0, 0]]), "metric": "cosine"}, ValueError, "zeros.*row 1"),
        ({"x": sparse.csr_array([[0], [np.nan]])}, ValueError, "x is missing .* row 1"),
        ({"x": sparse.csr_array([[0], [np.inf]])}, ValueError, "x is infinite .* row 1"),
        ({"x": sparse.csr_array([[1e-200]])}, ValueError, "rescale"),
        ({"x": sparse.csr_array([[1j]])}, TypeError, "real numbers"),
        ({"x": sparse.csr_array((0, 2))}, ValueError, "x is empty"),
        ({"x": damaged()}, ValueError, "damaged"),
    ],
)
def test_bad_input_names_its_cause(options, error, message):
    with pytest.raises(error, match=message):
        ps.nearest_neighbors(**{"x": sparse.csr_array(np.eye(2)), "k": 1} | options)
