"""Neighbours and projections as steps of scikit-learn's pipelines."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.neighbor_definitions import make_sparse
from scipy import sparse
from sklearn.cluster import DBSCAN, SpectralClustering
from sklearn.datasets import make_blobs, make_swiss_roll
from sklearn.manifold import TSNE, Isomap
from sklearn.neighbors import KNeighborsRegressor, KNeighborsTransformer
from sklearn.pipeline import make_pipeline

import pysmooth as ps
from pysmooth.sklearn import NeighborsRegressor, NeighborsTransformer, RandomProjection

BOTH = (NeighborsTransformer, KNeighborsTransformer)


def assert_same_graph(ours, theirs):
    assert (type(ours), ours.shape) == (type(theirs), theirs.shape)
    assert_array_equal(ours.indptr, theirs.indptr)
    assert_array_equal(ours.indices, theirs.indices)
    assert_allclose(ours.data, theirs.data, atol=1e-6)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize(
    ("form", "options"),
    [
        (np.asarray, {}),
        (np.float32, {"p": 1, "algorithm": "ball_tree", "leaf_size": 5}),
        (np.asarray, {"p": np.inf, "n_jobs": 1}),
        (np.asarray, {"metric": "cityblock"}),
        (np.asarray, {"metric": "cosine"}),
        (sparse.csr_matrix, {"metric": "cosine"}),
        (sparse.csc_array, {"metric": "l2"}),
    ],
)
def test_the_graph_is_scikit_learns(rng, mode, form, options):
    x, at = form(rng.normal(size=(80, 6))), form(rng.normal(size=(9, 6)))
    ours, theirs = (kind(mode=mode, n_neighbors=4, **options) for kind in BOTH)
    assert_same_graph(ours.fit_transform(x), theirs.fit_transform(x))
    assert_same_graph(ours.transform(at), theirs.transform(at))
    assert_same_graph(ours.kneighbors_graph(mode=mode), theirs.kneighbors_graph(mode=mode))
    assert_array_equal(ours.kneighbors(at, 7, False), theirs.kneighbors(at, 7, False))
    assert len(ours.get_feature_names_out()) == ours.n_samples_fit_ == 80


@pytest.mark.parametrize(
    "last",
    [
        Isomap(n_neighbors=10, metric="precomputed", eigen_solver="dense"),
        DBSCAN(eps=2.5, metric="precomputed"),
        SpectralClustering(3, affinity="precomputed_nearest_neighbors", random_state=0),
        TSNE(perplexity=4, metric="precomputed", init="random", max_iter=250, random_state=0),
    ],
    ids=lambda last: type(last).__name__,
)
def test_pipelines_give_the_same_results(last):
    clusters = hasattr(last, "fit_predict")
    x = (
        make_blobs(120, cluster_std=3, random_state=1)
        if clusters
        else make_swiss_roll(120, random_state=0)
    )
    # t-SNE magnifies a last bit, so both must add their squares alike, as a tree does.
    steps = (kind(n_neighbors=15, algorithm="kd_tree") for kind in BOTH)
    method = "fit_predict" if clusters else "fit_transform"
    ours, theirs = (getattr(make_pipeline(step, last), method)(x[0]) for step in steps)
    assert len(np.unique(ours)) > 2
    assert_allclose(ours, theirs, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p": 3}, "p must be 1, 2 or infinity"),
        ({"metric": "precomputed"}, "metric must be one of"),
        ({"metric_params": {"w": [1, 2]}}, "takes no metric_params .*'w'"),
        ({"mode": "graph"}, "mode must be one of"),
        ({"algorithm": "fast"}, "algorithm must be one of"),
        ({"n_neighbors": 3}, "4 neighbours .* n_samples = 3"),
        ({"n_jobs": 1, "workers": 1}, "n_jobs .* workers"),
    ],
)
def test_bad_parameters_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        NeighborsTransformer(**options).fit_transform(np.eye(3))


def test_the_regressor_takes_sparse_rows(rng):
    x, y = make_sparse(rng, "real", 90, 5) + np.eye(90, 5) / 7, rng.normal(size=90)
    x[:, :2] += rng.random((90, 2))
    expected = KNeighborsRegressor(4, metric="cosine").fit(x, y).predict(x)
    for rows in (x, sparse.csr_matrix(x)):
        model = NeighborsRegressor(k=4, metric="cosine").fit(rows, y, sample_weight=2)
        assert_allclose(model.predict(sparse.coo_array(x)), expected)


def test_a_projection_of_very_wide_sparse_rows_takes_little_memory(rng):
    entries = rng.random(4000), (np.arange(4000) // 20, rng.integers(2**18, size=4000))
    x, model = sparse.csr_array(entries, shape=(200, 2**18)), RandomProjection(random_state=0)
    tracemalloc.start()
    z = model.fit_transform(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.fit_.method == "sparse"
    assert peak < 2 * z.nbytes
    low, high = ps.distortion(x, z)
    assert 0.9 < low < high < 1.1


def test_other_input_keeps_the_orthonormal_draws():
    for x in (np.eye(20, 500), sparse.csr_array(np.eye(20, 500))):
        auto, named = (
            RandomProjection(eps=0.5, random_state=0, **options).fit_transform(x)
            for options in ({}, {"method": "orthonormal"})
        )
        assert_array_equal(auto, named)
