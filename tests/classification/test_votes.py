"""Among many classes the neighbours vote, and the result is the regression on the indicators."""

import pickle
import tracemalloc

import numpy as np
import pytest
from matplotlib.figure import Figure

import pysmooth as ps
from pysmooth._base.runtime import make_run
from pysmooth._classification import ballots, fit, votes
from pysmooth._classification.vote_scores import VoteScorer
from pysmooth._data.reader import read_rows
from pysmooth._models.knn.search import search_k
from pysmooth._select.held_out import HeldOut

SHAPES = {
    "line": lambda rng: rng.random((300, 1)),
    "plane": lambda rng: rng.random((300, 2)) * [1e-9, 3e-9] + [0, 1e-3],
    "tiny": lambda rng: rng.random((300, 2)) * 1e-200,
    "huge": lambda rng: rng.random((300, 2)).round(1) * 1e200,
    "rounded": lambda rng: rng.random((300, 2)).round(1),
    "repeated": lambda rng: rng.choice(rng.random((40, 3)), 300),
    "levels": lambda rng: rng.integers(0, 3, (300, 2)) * 1.0,
    "constant": lambda rng: np.ones((300, 2)),
    "wide": lambda rng: rng.integers(0, 3, (300, 30)) * 1.0,
}


@pytest.fixture
def voting(monkeypatch):
    monkeypatch.setattr(fit, "MOST_INDICATORS", 0)
    for module in ballots, votes:
        monkeypatch.setattr(module, "BATCH_ENTRIES", 2000)


def labelled(rng, shape, weighted):
    x = SHAPES[shape](rng)
    labels = (x[:, 0].argsort().argsort() // 30 + rng.integers(0, 3, 300)) % 10
    return x, labels, rng.lognormal(0, 2, 300) if weighted else None


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_votes_equal_the_regression(rng, voting, monkeypatch, shape, weighted):
    x, labels, weights = labelled(rng, shape, weighted)
    at = np.vstack([x[:30], (x[:30] + x[30:60]) / 2, 50 * x[:3]])
    for cost in (0, 10**9):
        monkeypatch.setattr(ballots, "_LIST_COST", cost)
        for k in (1, 7, 100, 300, "auto"):
            ours = ps.plugin_classifier(x, labels, ps.knn_regression, k=k, weights=weights)
            theirs = ps.knn_regression(x, np.eye(10)[labels], k=k, weights=weights)
            assert repr(ours).endswith(f"k={theirs.k})")
            for queries in at, None:
                expected = theirs.predict(queries)
                np.testing.assert_allclose(ours.predict_proba(queries), expected, atol=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_scores_equal_the_regressions(rng, monkeypatch, shape, weighted):
    x, labels, weights = labelled(rng, shape, weighted)
    monkeypatch.setattr("pysmooth._models.knn.search._MOST_LISTED", 0)
    monkeypatch.setattr("pysmooth._models.knn.search._MOST_SCORED", 200)
    expected = ps.knn_regression(x, np.eye(10)[labels], weights=weights).cv_curve
    data = HeldOut(read_rows(x, labels, "raise", weights=weights), make_run(1))
    for cost in (0, 10**9):
        monkeypatch.setattr(ballots, "_LIST_COST", cost)
        scorer = VoteScorer(data, make_run(1))
        np.testing.assert_allclose(
            search_k(scorer, 300, lambda: 0)[1].scores, expected.scores, 1e-9
        )
        if data.by_location:
            regression = ps.knn_regression(x, np.eye(10)[labels], weights=weights)
            assert scorer.of_k(5) == pytest.approx(regression.cv_curve.scores[4], rel=1e-9)
            assert np.isfinite(scorer.of_k(299))


def test_priors_missing_values_pickles_and_plots(rng, monkeypatch):
    x, labels = rng.random(600), rng.permutation(600) % 150 * 1.0
    x[3], labels[5], weights = np.nan, np.nan, np.where(labels == 7, 0, 1)
    options = {"priors": rng.random(149), "weights": weights, "nan_policy": "omit", "k": 9}
    ours = ps.plugin_classifier(x, labels, ps.knn_regression, **options)
    monkeypatch.setattr(fit, "MOST_INDICATORS", 150)
    theirs = ps.plugin_classifier(x, labels, ps.knn_regression, **options)
    # The second pickle holds indicators, as the released ones do.
    for copy in ours, pickle.loads(pickle.dumps(ours)), pickle.loads(pickle.dumps(theirs)):
        assert repr(copy) == repr(theirs)
        for at in None, [0.5, np.nan], 0.5, []:
            np.testing.assert_array_equal(copy.predict(at), theirs.predict(at))
            np.testing.assert_allclose(copy.margin(at), theirs.margin(at), atol=1e-12)
    assert len(ours.plot(Figure().subplots()).lines) == 149
    restore, (kind, version, state) = ours.__reduce__()
    for codes in None, state["codes"] + 1, state["codes"] / 2, state["codes"][1:]:
        with pytest.raises(ValueError, match="damaged"):
            restore(kind, version, state | {"codes": codes})


@pytest.mark.parametrize("k", [5, "auto"])
def test_memory_is_free_of_rows_times_classes(rng, k):
    """The core never sees the classes, so tracemalloc sees all that depends on them."""
    labels = np.arange(10_000) % 2000
    x = rng.random((2000, 3))[labels] + rng.normal(0, 0.003, (10_000, 3))
    tracemalloc.start()
    try:
        model = ps.plugin_classifier(x, labels, ps.knn_regression, k=k)
        assert np.mean(model.predict(x) == labels) > 0.95
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # The indicators alone would take 160 MB.
    assert peak < 40e6
    assert len(pickle.dumps(model)) < 1e6
