"""Nearest-neighbour regression and classification by other metrics, and on sparse rows."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from reference.neighbor_definitions import distances_by, knn_smoother, left_out, make_sparse
from scipy import sparse

import pysmooth as ps
from pysmooth._models.knn import search
from pysmooth._neighbors.cross_over import CrossOver

CASES = [
    *((metric, np.asarray) for metric in ("manhattan", "chebyshev", "cosine")),
    *((metric, sparse.csr_array) for metric in ("euclidean", "cosine")),
]
every_case = pytest.mark.parametrize(("metric", "form"), CASES)


@every_case
@pytest.mark.parametrize(("dim", "kind"), [(3, "counts"), (30, "counts"), (30, "real")])
def test_fits_equal_the_definition(rng, instruction_set, metric, form, dim, kind):
    x, at = make_sparse(rng, kind, 120, dim), make_sparse(rng, kind, 11, dim)
    x[:20], y, w = x[20:40], rng.normal(size=(120, 2)), rng.lognormal(size=120)
    to_at, to_rows = distances_by(metric, x, at), distances_by(metric, x, x)
    for k in (1, 6, 70, 120):
        fit = ps.knn_regression(form(x), y, k=k, metric=metric, weights=w)
        assert_allclose(fit.predict(form(at)), knn_smoother(to_at, k, w) @ y, atol=1e-11)
        smoother = knn_smoother(to_rows, k, w)
        assert_allclose(fit.residuals, y - smoother @ y, atol=1e-11)
        assert fit.effective_df == pytest.approx(np.trace(smoother), rel=1e-9)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(at), fit.predict(form(at)))


@every_case
@pytest.mark.parametrize("distinct", [5, 70])
def test_the_curve_holds_the_held_out_errors(rng, monkeypatch, metric, form, distinct):
    monkeypatch.setattr(search, "_MOST_LISTED", 0)
    x = make_sparse(rng, "counts", distinct, 4)[rng.integers(distinct, size=100)]
    y, w = 30 * (x[:, :1] / 9 + rng.normal(size=(100, 2))), rng.random(100)
    curve = ps.knn_regression(form(x), y, weights=w, metric=metric).cv_curve
    distances = np.where(left_out(x), np.inf, distances_by(metric, x, x))
    errors = [((knn_smoother(distances, k, w) @ y - y) ** 2).mean(1) for k in curve.candidates]
    assert len(errors) > 32
    assert_allclose(curve.scores, np.average(errors, axis=1, weights=w), rtol=1e-9)


@every_case
def test_groups_and_missing_rows(rng, metric, form):
    x, y, by = make_sparse(rng, "real", 60, 8), rng.normal(size=60), np.arange(60) % 2
    x[3, 2], y[4] = np.nan, np.nan
    fits = ps.knn_regression(form(x), y, k=4, metric=metric, by=by, nan_policy="omit")
    kept = ~np.isin(np.arange(60), (3, 4))
    expected = np.array(
        [
            knn_smoother(distances_by(metric, x[m], x[5:]), 4, 1) @ y[m]
            for m in kept & [1 - by > 0, by > 0]
        ]
    )
    own = expected[by[5:], np.arange(55)]
    for fit in (fits, pickle.loads(pickle.dumps(fits))):
        assert_allclose(fit.predict(form(x[5:])), expected)
        assert_allclose(fit.predict(form(x[5:]), by=by[5:]), own)
        assert_allclose(fit.predict()[5:], own)
        assert np.isnan(fit.predict()[3:5]).tolist() == [True, False]
    assert np.isnan(fits.predict(form(x[:2]), by=[7, 7])).all()


@every_case
@pytest.mark.parametrize(("classes", "blocks"), [(3, False), (120, False), (120, True)])
def test_a_classifier_votes_by_the_metric(rng, monkeypatch, metric, form, classes, blocks):
    monkeypatch.setattr(CrossOver, "favours_blocks", lambda *_: blocks)
    x, labels = make_sparse(rng, "counts", 240, 9), np.arange(240) % classes
    fit = ps.plugin_classifier(form(x), labels, ps.knn_regression, k=5, metric=metric)
    expected = knn_smoother(distances_by(metric, x, x[:20]), 5, 1) @ np.eye(classes)[labels]
    for one in (fit, pickle.loads(pickle.dumps(fit))):
        assert_allclose(one.predict_proba(form(x[:20])), expected, atol=1e-12)


@pytest.mark.parametrize("metric", ["manhattan", "cosine"])
def test_dense_fits_plot_and_give_prediction_intervals(rng, metric):
    x, (y, new) = rng.normal(size=(600, 2)), rng.normal(size=(2, 600))
    fit = ps.knn_regression(x, y, k=20, metric=metric)
    limits = fit.prediction_interval(level=0.8)
    assert 0.72 < np.mean((limits.lower < new) & (new < limits.upper)) < 0.88
    assert fit.plot(Figure().subplots()).collections


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("blocks", [False, True])
def test_float32_rows_stay_so_and_change_nothing(rng, monkeypatch, metric, blocks):
    monkeypatch.setattr(CrossOver, "favours_blocks", lambda *_: blocks)
    x, y = rng.normal(size=(90, 40)).astype(np.float32), rng.normal(size=90)
    x[:10] = x[10:20]
    narrow, wide = (ps.knn_regression(rows, y, metric=metric) for rows in (x, x.astype(float)))
    narrow = pickle.loads(pickle.dumps(narrow))
    assert len(pickle.dumps(narrow)) < 0.6 * len(pickle.dumps(wide))
    assert (narrow.k, narrow.effective_df) == (wide.k, wide.effective_df)
    assert_array_equal(narrow.predict(), wide.predict())
    assert_array_equal(narrow.predict(x[:5] + 1), wide.predict(x[:5] + 1))
    if blocks and metric == "cosine":
        assert_array_equal(narrow.prediction_interval().upper, wide.prediction_interval().upper)


def test_a_few_repeated_records_are_left_out_as_dense_ones_are(rng):
    x, y = make_sparse(rng, "real", 5, 60).repeat(6, axis=0), rng.normal(size=30)
    curves = (ps.knn_regression(rows, y).cv_curve.scores for rows in (x, sparse.csr_array(x)))
    assert_allclose(*curves)


def test_sparse_fits_refuse_what_needs_coordinates():
    fit = ps.knn_regression(sparse.csr_array(np.eye(4, 2)), range(4), k=2)
    assert repr(fit) == "NeighborsFit(n=4, d=2, k=2)"
    for name in ("plot", "prediction_interval"):
        with pytest.raises(ValueError, match=f"{name} cannot be combined with sparse"):
            getattr(fit, name)()
