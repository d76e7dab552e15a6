"""The additive classifier, and the additive regressor's options."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

import pysmooth as ps
import pysmooth.sklearn as pss

N = 400
RNG = np.random.default_rng(3)
X = pd.DataFrame({"dose": RNG.uniform(-2, 2, N), "arm": pd.Categorical(RNG.choice([7, 5], N))})
LINKS = np.c_[np.zeros(N), X.dose**2 - 1, X.dose + (X.arm == 5)]
LABELS = np.array(["a", "b", "c"])[(LINKS + RNG.gumbel(size=(N, 3))).argmax(axis=1)]
WEIGHTS, SUBJECTS = RNG.uniform(0.5, 2, N), np.arange(N) // 10


def chance_of(label, **options):
    return ps.additive_model(X, label == LABELS, family="binomial", **options).predict(X)


def test_two_classes_are_one_logistic_model():
    options = {"monotone": {"dose": "increasing"}, "degree": 1}
    model = pss.AdditiveClassifier(**options).fit(X, LABELS == "c", WEIGHTS, SUBJECTS)
    expected = chance_of("c", weights=WEIGHTS, clusters=SUBJECTS, **options)
    assert_allclose(model.predict_proba(X), np.c_[1 - expected, expected], atol=1e-12)
    assert_array_equal(model.predict(X), expected > 0.5)
    assert_allclose(expit(model.decision_function(X)), expected, atol=1e-12)
    assert list(model.fit_.linear) == ["arm[7]"]


def test_more_classes_are_each_fitted_against_the_rest():
    model = pss.AdditiveClassifier().fit(X, LABELS)
    found, each = model.predict_proba(X), np.transpose([chance_of(label) for label in "abc"])
    assert list(model.fit_) == model.classes_.tolist() == ["a", "b", "c"]
    assert_allclose(found, each / each.sum(axis=1, keepdims=True), atol=1e-12)
    assert_allclose(expit(model.decision_function(X)), each, atol=1e-12)
    truth = softmax(LINKS, axis=1)
    assert np.square(found - truth).mean() < 0.2 * truth.var(axis=0).mean()
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), found)
    assert_allclose(model.predict_proba(X.assign(dose=1e9 * X.dose)).sum(axis=1), 1)


def test_log_probabilities_stay_finite_far_from_the_rows():
    model, far = pss.AdditiveClassifier().fit(X, LABELS == "c"), X.assign(dose=1e9 * X.dose)
    assert (model.predict_proba(far).min(axis=1) == 0).all()
    assert_allclose(np.diff(model.predict_log_proba(far))[:, 0], model.decision_function(far))


def test_balanced_weights_equalise_the_classes_and_calibration_undoes_them():
    rare = (LABELS == "c") & (X.dose > 1)
    weights = compute_sample_weight("balanced", rare)
    model = pss.AdditiveClassifier(linear=["dose"]).fit(X[["dose"]], rare, weights)
    assert_allclose(np.average(model.predict_proba(X[["dose"]]), 0, weights), 0.5, atol=1e-6)
    calibrated = CalibratedClassifierCV(FrozenEstimator(model)).fit(X[["dose"]], rare)
    assert_allclose(calibrated.predict_proba(X[["dose"]])[:, 1].mean(), rare.mean(), atol=0.01)


def test_an_empty_monotone_suits_any_number_of_classes():
    assert list(pss.AdditiveClassifier(monotone={}).fit(X, LABELS).fit_) == ["a", "b", "c"]


def test_a_class_without_weight_keeps_its_column():
    model, kept = pss.AdditiveClassifier(), LABELS != "b"
    expected = clone(model).fit(X[kept], LABELS[kept]).predict_proba(X)
    assert_allclose(model.fit(X, LABELS, kept).predict_proba(X), np.insert(expected, 1, 0, axis=1))
    assert np.isneginf(model.decision_function(X)[:, 1]).all()
    assert model.fit(X, LABELS, ~kept).predict_proba(X[:1]).tolist() == [[0, 1, 0]]


@pytest.mark.filterwarnings("ignore::pysmooth.SmoothingWarning")
def test_fewer_rows_than_columns_keep_their_names_and_count_copies_as_weight(rng):
    wide, labels = pd.DataFrame(rng.random((4, 5)), columns=list("abcde")), np.array([0, 1, 1, 0])
    model = pss.AdditiveClassifier().fit(wide, labels)
    assert model.fit_.terms == tuple("abcde")
    expected = ps.additive_model(wide, labels, family="binomial").predict(wide)
    assert_allclose(model.predict_proba(wide)[:, 1], expected, atol=1e-6)
    rows = [0, 0, 0, 1, 2, 2, 3]
    assert_allclose(
        model.fit(wide.iloc[rows], labels[rows]).predict_proba(wide),
        model.fit(wide, labels, [3, 1, 2, 1]).predict_proba(wide),
    )
    assert_allclose(model.fit(wide, labels, 0.25).predict_proba(wide)[:, 1], expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore::pysmooth.SmoothingWarning")
@pytest.mark.parametrize("events", [[100, 500, 900], [1000, 0, 0]])
def test_many_copies_of_a_few_wide_rows_keep_their_evidence(rng, events):
    patterns, labels = rng.random((3, 7)), np.arange(1000) < np.c_[events]
    model = pss.AdditiveClassifier().fit(patterns.repeat(1000, axis=0), labels.ravel())
    assert_allclose(model.predict_proba(patterns)[:, 1], labels.mean(axis=1), atol=0.01)


@pytest.mark.parametrize(
    ("options", "labels", "weights", "message"),
    [
        ({"monotone": "increasing"}, LABELS, None, "monotone cannot be combined with 3 classes"),
        ({}, np.zeros(N), None, "two classes or more"),
        ({}, LABELS, -WEIGHTS, "must not be negative"),
    ],
)
def test_what_cannot_be_fitted_names_its_cause(options, labels, weights, message):
    with pytest.raises(ValueError, match=message):
        pss.AdditiveClassifier(**options).fit(X, labels, weights)


@pytest.mark.parametrize(
    "options",
    [
        {"monotone": {"dose": "decreasing"}},
        {"random": ["subject"]},
        {"df": {"dose": 3}},
        {"family": "negative_binomial"},
        {"family": "poisson", "dispersion": 5},
    ],
)
def test_the_regressor_passes_on_its_options(rng, options):
    x = pd.DataFrame({"dose": X.dose, "subject": SUBJECTS})
    y = rng.poisson(np.exp(1 + np.sin(2 * X.dose) + rng.normal(0, 0.5, N // 10)[SUBJECTS]))
    found = clone(pss.AdditiveRegressor(**options)).fit(x, y).predict(x)
    assert_array_equal(found, ps.additive_model(x, y, **options).predict(x))


@pytest.mark.parametrize(
    ("estimator", "scoring"),
    [(pss.AdditiveClassifier, "neg_log_loss"), (pss.AdditiveRegressor, "r2")],
)
def test_clusters_are_routed_through_a_search_and_a_pipeline(estimator, scoring):
    x, y = X[["dose"]], 1 * (LABELS == "b")
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), estimator().set_fit_request(clusters=True))
        key = f"{pipeline.steps[-1][0]}__df"
        search = GridSearchCV(pipeline, {key: [1, 3]}, scoring=scoring, cv=2, error_score="raise")
        fit = search.fit(x, y, clusters=SUBJECTS).best_estimator_[-1].fit_
    assert search.best_params_ == {key: 3}
    scaled = StandardScaler().fit_transform(x)
    expected = estimator(df=3).fit(scaled, y, clusters=SUBJECTS).fit_
    assert_array_equal(fit.interval().upper, expected.interval().upper)
    assert not np.allclose(
        fit.interval().upper, estimator(df=3).fit(scaled, y).fit_.interval().upper
    )
