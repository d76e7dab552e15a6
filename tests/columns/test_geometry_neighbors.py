"""Searches and counts take each row once, at its nearest copy or along a great circle."""

import numpy as np
import pytest
from reference.geometry_definitions import EARTH, Columns

import pysmooth as ps

SPACES = {
    "cycle": Columns((24,)),
    "cycle and line": Columns((None, 3)),
    "torus": Columns((1, 2, 0.5)),
    "earth": Columns(("lat", "lon")),
    "sphere and cycle": Columns(("lat", "lon", 200), 180 / np.pi),
}


@pytest.fixture(params=SPACES)
def searched(request, rng):
    columns = SPACES[request.param]
    x, at = columns.draw(rng, 700), columns.draw(rng, 25)
    return x, at, columns.distances(x, at), columns.options(categories=False)


@pytest.mark.parametrize("k", [1, 9, 300, 700])
def test_nearest(searched, k, instruction_set):
    x, at, distances, options = searched
    found, rows = ps.nearest_neighbors(x, at, k=k, **options)
    np.testing.assert_array_equal(rows, distances.argsort(axis=1)[:, :k])
    np.testing.assert_allclose(found, np.sort(distances, axis=1)[:, :k], 1e-9)


@pytest.mark.parametrize("share", [0.02, 0.6, 1])
def test_counts_lists_and_covers(searched, share, instruction_set):
    x, at, distances, options = searched
    radius, index = np.quantile(distances, share) * (1 + 1e-7), ps.NeighborIndex(x, **options)
    inside = distances <= radius
    np.testing.assert_array_equal(index.count(at, radius=radius), inside.sum(axis=1))
    np.testing.assert_allclose(index.within(at, radius=radius).toarray(), distances * inside, 1e-9)
    chosen = x[ps.cover(x, radius=radius, **options)]
    assert (ps.count_neighbors(chosen, radius=radius, **options) == 1).all()
    assert (ps.count_neighbors(chosen, x, radius=radius, **options) >= 1).all()


@pytest.mark.parametrize("k", [3, 450])
def test_neighbour_regression(searched, k, rng):
    x, at, distances, options = searched
    y = rng.normal(size=len(x))
    expected = y[distances.argsort(axis=1)[:, :k]].mean(axis=1)
    np.testing.assert_allclose(ps.knn_regression(x, y, k=k, **options).predict(at), expected, 1e-9)


def test_the_search_for_k_leaves_out_each_location(searched, rng):
    x, _, _, options = searched
    x, y = x[:80], rng.normal(size=80)
    others = ps.nearest_neighbors(x, k=80, **options)[1][:, 1:]
    scores = np.square(y[others].cumsum(axis=1) / np.arange(1, 80) - y[:, None]).mean(axis=0)
    curve = ps.knn_regression(x, y, **options).cv_curve
    np.testing.assert_allclose(curve.scores, scores[curve.candidates - 1], 1e-9)


def test_ties_across_the_end_of_a_cycle_share_their_place():
    hours = np.arange(24.0)
    fit = ps.knn_regression(hours, hours, k=2, period=24)
    assert fit.predict([0, 23.5, 48]).tolist() == [6, 11.5, 6]
    assert ps.count_neighbors(hours, [0, 12], radius=12, period=24).tolist() == [24, 24]
    assert ps.nearest_neighbors(hours, 0, k=3, period=24)[1].tolist() == [0, 1, 23]


def test_one_place_under_several_names():
    places = [[90, 0], [90, 123], [5, 180], [5, -180], [5, 540], [-5, 0], [-5 + 1e-6, 0]]
    assert ps.count_neighbors(places, radius=0, metric="earth").tolist() == [2, 2, 3, 3, 3, 1, 1]
    assert ps.count_neighbors(places, [90, -40], radius=0, metric="earth") == 2
    farthest = ps.nearest_neighbors(places, [5, 180], k=7, metric="earth")[0][-2:]
    np.testing.assert_allclose(farthest, EARTH * np.radians([180 - 1e-6, 180]), 1e-12)


def test_a_ball_holds_its_edge_on_the_sphere():
    places = np.c_[np.zeros(360), np.arange(360.0)]
    for radius in 1, 30, 179:
        assert (ps.count_neighbors(places, radius=radius, metric="sphere") == 2 * radius + 1).all()
    assert (ps.kernel_sum(places, bandwidth=7, kernel="uniform", metric="sphere") == 15).all()
    assert (ps.count_neighbors(places, radius=np.inf, metric="sphere") == 360).all()


def test_many_classes_vote_across_the_date_line(rng):
    x = np.c_[rng.uniform(-5, 5, 600), rng.uniform(175, 185, 600)]
    labels, signed = rng.integers(150, size=600), x - [0, 360] * (x[:, 1:] > 180)
    fit = ps.plugin_classifier(signed, labels, ps.knn_regression, k=5, metric="earth")
    near = labels[ps.nearest_neighbors(x, k=5, metric="earth")[1]]
    np.testing.assert_allclose(fit.predict_proba(), (near[..., None] == fit.classes).mean(axis=1))
