import functools
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import KERNELS, SHAPES, class_probabilities, make_points
from scipy.special import softmax
from sklearn.datasets import load_breast_cancer

import pysmooth as ps

KERNEL_RULES = [ps.kernel_regression, ps.kernel_density]
REGRESSIONS = [
    ps.kernel_regression,
    ps.local_polynomial,
    functools.partial(ps.lowess, iterations=0),
    ps.knn_regression,
    ps.histogram_regression,
]
ESTIMATORS = [*REGRESSIONS, ps.kernel_density]


def blobs(rng, n=240, dim=2, classes=3):
    labels = np.arange(n) % classes
    return rng.normal(size=(n, dim)) + 1.5 * labels[:, None], labels


@pytest.mark.parametrize("estimator", KERNEL_RULES)
@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from(SHAPES),
    kernel=st.sampled_from(list(KERNELS)),
    dim=st.integers(1, 4),
    classes=st.integers(2, 12),
    prior_range=st.sampled_from([0, 1, 30]),
)
def test_equals_bayes_rule(estimator, seed, shape, kernel, dim, classes, prior_range):
    rng = np.random.default_rng(seed)
    x, at = make_points(rng, shape, 300, dim), rng.random((40, dim))
    labels, weights = rng.permutation(300) % classes, rng.uniform(0.1, 2, 300)
    priors = np.exp(-prior_range * rng.random(classes)) if prior_range else None
    bandwidth = rng.uniform(0.1, 0.5, dim)
    fit = ps.plugin_classifier(
        x, labels, estimator, priors=priors, weights=weights, bandwidth=bandwidth, kernel=kernel
    )
    expected = class_probabilities(x, labels, at, bandwidth, kernel, weights, priors)
    with warnings.catch_warnings(action="ignore", category=ps.SmoothingWarning):
        probabilities, predicted, margin = fit.predict_proba(at), fit.predict(at), fit.margin(at)
    assert_allclose(probabilities, expected, rtol=0, atol=1e-9)
    assert_array_equal(predicted, probabilities.argmax(axis=1))
    assert_allclose(margin, np.diff(np.sort(expected))[:, -1] / 2, rtol=0, atol=1e-9)


@pytest.mark.parametrize("estimator", REGRESSIONS)
def test_is_the_regression_on_indicators(rng, estimator):
    x, labels = blobs(rng)
    fitted = np.clip(estimator(x, labels[:, None] == np.arange(3)).predict(), 0, 1)
    probabilities = ps.plugin_classifier(x, labels, estimator).predict_proba()
    assert_allclose(probabilities, fitted / fitted.sum(axis=1, keepdims=True), atol=1e-11)


@pytest.mark.parametrize("selector", ["auto", "cv", "scott", "silverman", "lscv"])
def test_densities_share_a_bandwidth(rng, selector):
    x, labels = blobs(rng)
    if selector in ("auto", "cv"):
        chooser = ps.kernel_regression(x, labels[:, None] == np.arange(3), bandwidth=selector)
    else:
        chooser = ps.kernel_density(x, bandwidth=selector)
    fit = ps.plugin_classifier(x, labels, ps.kernel_density, bandwidth=selector)
    expected = class_probabilities(x, labels, x, chooser.bandwidth, "gaussian", np.ones(len(x)))
    assert_allclose(fit.predict_proba(), expected, atol=1e-9)


def test_bounded_densities(rng):
    x, at = rng.random(200), np.linspace(0, 1, 9)
    labels, options = rng.random(200) < x, {"bandwidth": 0.2, "bounds": (0, 1)}
    fit = ps.plugin_classifier(x, labels, ps.kernel_density, priors=[0.3, 0.7], **options)
    logs = [ps.kernel_density(x[labels == c], **options).logpdf(at) for c in (False, True)]
    expected = softmax(np.transpose(logs) + np.log([0.3, 0.7]), axis=1)
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict_proba(at), expected, atol=1e-9)
    with pytest.warns(ps.SmoothingWarning, match="1 of 1"):
        assert_allclose(fit.predict_proba(2), [0.3, 0.7])


@pytest.mark.parametrize("estimator", KERNEL_RULES)
@pytest.mark.parametrize("dim", [1, 2, 6])
def test_far_classes_keep_their_digits(rng, estimator, dim):
    labels = np.arange(6000) % 2
    x = rng.normal(size=(6000, dim)) + 12 * labels[:, None] * (np.arange(dim) == 0)
    at = np.vstack([x[:300], np.full((1, dim), 20.0)])
    fit = ps.plugin_classifier(x, labels, estimator, bandwidth=1)
    expected = class_probabilities(x, labels, at, 1, "gaussian", np.ones(6000))
    assert_allclose(fit.predict_proba(at), expected, rtol=1e-8)
    assert_array_equal(fit.predict_proba(np.full(dim, 1e6)[None]).sum(axis=1), 1)


def test_a_prior_can_outweigh_an_underflowing_density():
    x, labels = [0, 40, 41], ["near", "left", "right"]
    fit = ps.plugin_classifier(x, labels, ps.kernel_density, priors=[1, 0, 1], bandwidth=1)
    assert_allclose(fit.predict_proba(0), softmax([-800, -np.inf, -840.5]), rtol=1e-9)


@pytest.mark.parametrize("estimator", [*KERNEL_RULES, ps.local_polynomial])
def test_empty_windows_get_the_priors(estimator):
    options = {"bandwidth": 0.5, "kernel": "uniform"}
    fit = ps.plugin_classifier([0, 1, 2, 3], list("abbb"), estimator, **options)
    with pytest.warns(ps.SmoothingWarning, match="2 of 3 queries") as caught:
        assert_allclose(fit.predict_proba([0, 9, -9]), [[1, 0], [0.25, 0.75], [0.25, 0.75]])
    assert len(caught) == 1 and caught[0].filename == __file__


def test_a_fill_value_silences_the_warning():
    fit = ps.plugin_classifier(
        [0, 1], [0, 1], ps.histogram_regression, priors=[1, 4], bins=2, fill_value=0.0
    )
    assert_allclose(fit.predict_proba(9), [0.2, 0.8])


@pytest.mark.parametrize("estimator", KERNEL_RULES)
def test_ties_go_to_the_earlier_class(rng, estimator):
    x = rng.random(2000)
    labels = np.repeat(["b", "a"], 2000)
    fit = ps.plugin_classifier(np.r_[x, x[::-1]], labels, estimator, bandwidth=0.1)
    assert (fit.predict() == "a").all() and not fit.margin().any()


DAYS = np.array(["2024-01-01", "2024-01-02"], dtype="datetime64[D]")
HELD = {
    "list": (["b", "a", "b", None], ["a", "b"]),
    "nan among text": (["b", "a", "b", np.nan], ["a", "b"]),
    "floats": (np.array([2.5, 1, 2.5, np.nan]), [1, 2.5]),
    "tuples": ([(1, 2), (1, 1), (1, 2), None], [(1, 1), (1, 2)]),
    "masked": (np.ma.array(list("babc"), mask=[0, 0, 0, 1]), ["a", "b"]),
    "dates": (np.r_[DAYS[[1, 0, 1]], np.datetime64("NaT", "D")], DAYS.tolist()),
    "pandas text": (pd.Series(["b", "a", "b", None], dtype="string"), ["a", "b"]),
    "pandas flags": (pd.Series([True, False, True, None], dtype="boolean"), [False, True]),
    "pandas integers": (
        pd.Series([2**60 + 1, 2**60, 2**60 + 1, None], dtype="Int64"),
        [2**60, 2**60 + 1],
    ),
    "categorical": (pd.Categorical(["b", "a", "b", None], list("zba")), ["a", "b"]),
    "frame": (pd.DataFrame({"kind": ["b", "a", "b", None]}), ["a", "b"]),
    "polars text": (pl.Series(["b", "a", "b", None]), ["a", "b"]),
    "polars flags": (pl.Series([True, False, True, None]), [False, True]),
    "polars integers": (pl.Series([7, 3, 7, None]), [3, 7]),
    "polars categorical": (pl.Series(["b", "a", "b", None], dtype=pl.Categorical), ["a", "b"]),
}


@pytest.mark.parametrize("name", HELD)
def test_labels_as_people_hold_them(name):
    (labels, classes), x = HELD[name], [0, 5, 10, 5.1]
    with pytest.raises(ValueError, match=r"labels is missing .* in 1 .* row 3"):
        ps.plugin_classifier(x, labels, bandwidth=1)
    fit = ps.plugin_classifier(x, labels, bandwidth=1, nan_policy="omit")
    assert repr(fit.classes.tolist()[1]) == repr(classes[1]) and fit.classes.tolist() == classes
    assert fit.predict().tolist() == [classes[1], classes[0]] * 2
    assert pd.isna(fit.predict([0, np.nan])).tolist() == [False, True]
    assert pd.isna(fit.predict(np.nan))
    assert pickle.loads(pickle.dumps(fit)).predict(5) == classes[0]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_deleted_rows_change_nothing(rng, estimator):
    x, labels = blobs(rng, 120)
    more = ps.plugin_classifier(
        np.vstack([x, x[:2], [[np.nan, 0]]]),
        np.r_[labels, -1, 0, 9],
        estimator,
        weights=np.r_[np.ones(120), 0, 0, 1],
        nan_policy="omit",
    )
    expected = ps.plugin_classifier(x, labels, estimator).predict_proba()
    assert_array_equal(more.classes, [0, 1, 2])
    assert_allclose(
        more.predict_proba(), np.vstack([expected, expected[:2], np.full(3, np.nan)]), atol=1e-9
    )


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_lone_row_and_a_constant_column(rng, estimator):
    x, labels = blobs(rng, 120, dim=1)
    labels[0] = 7
    plain = ps.plugin_classifier(x, labels, estimator)
    padded = ps.plugin_classifier(np.c_[np.full(120, 3.0), x], labels, estimator)
    assert_allclose(padded.predict_proba(), plain.predict_proba(), atol=1e-9)
    assert plain.predict_proba()[0, 3] > 0


@pytest.mark.parametrize("bandwidth", [[9, 1], [[1, 0], [0.6, 0.8]]])
def test_densities_ignore_queries_along_constant_columns(rng, bandwidth):
    x, labels = blobs(rng, dim=1)
    fit = ps.plugin_classifier(
        np.c_[0 * x, x], labels, ps.kernel_density, bandwidth=bandwidth, kernel="biweight"
    )
    expected = class_probabilities(x, labels, x, 1, "biweight", np.ones(len(x)))
    assert_allclose(fit.predict_proba(np.c_[0 * x + 99, x]), expected, atol=1e-9)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_equal_rows_give_the_shares(estimator):
    fit = ps.plugin_classifier(np.ones((4, 2)), list("abbb"), estimator)
    assert_allclose(fit.predict_proba([1, 1]), [0.25, 0.75])


def test_many_separate_classes_raise_no_warning():
    x = np.arange(900.0)
    assert_array_equal(ps.plugin_classifier(x + x // 3, x // 3).predict(), x // 3)


@pytest.mark.parametrize("estimator", KERNEL_RULES)
def test_frames_and_dates(rng, estimator):
    days, size, labels = np.arange(60), rng.random(60), np.arange(60) // 20
    frame = pd.DataFrame({"day": DAYS[0] + days.astype("m8[D]"), "size": size})
    lengths = {"size": 0.5, "day": np.timedelta64(4, "D")}
    fit = pickle.loads(
        pickle.dumps(ps.plugin_classifier(frame, labels, estimator, bandwidth=lengths))
    )
    x = np.c_[days, size]
    expected = class_probabilities(x, labels, x, np.array([4, 0.5]), "gaussian", np.ones(60))
    assert_allclose(fit.predict_proba(frame[["size", "day"]]), expected, atol=1e-9)
    assert (ps.plugin_classifier(frame, labels, estimator).predict() == labels).mean() > 0.9


def test_priors_by_label():
    labels = pd.Series(list("abbb"))
    fit = ps.plugin_classifier([0, 1, 2, 3], labels, priors=labels.value_counts(), bandwidth=1)
    plain = ps.plugin_classifier([0, 1, 2, 3], labels, bandwidth=1)
    assert_allclose(fit.predict_proba(), plain.predict_proba())


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_fits_are_frozen_and_reproducible(rng, estimator):
    x, labels = blobs(rng, 3000, dim=1)
    fit, other = (
        ps.plugin_classifier(x, labels, estimator, priors=[1, 2, 3], workers=workers)
        for workers in (1, 3)
    )
    expected = fit.predict_proba()
    x += 1000
    labels[:] = 0
    assert_array_equal(other.predict_proba(), expected)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict_proba(), expected)
    assert fit.predict_proba([]).shape == (0, 3) and fit.predict([]).shape == (0,)
    assert "classes=3" in repr(fit) and "\n" not in repr(fit)
    assert ("estimator='kernel regression'" in repr(fit)) == (estimator is ps.kernel_regression)
    with pytest.raises(ValueError, match="read-only"):
        fit.classes[0] = 5


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"labels": list("aaa")}, ValueError, "two classes or more; got only 'a'"),
        ({"weights": [0, 1, 1]}, ValueError, "only 'b' among"),
        ({"labels": [None] * 3, "nan_policy": "omit"}, ValueError, "got none"),
        ({"labels": list("ab")}, ValueError, "x has 3 rows but labels has 2"),
        ({"labels": []}, ValueError, "x has 3 rows but labels has 0"),
        ({"labels": np.eye(3)}, ValueError, r"labels must have shape \(n,\)"),
        ({"labels": [0, 1, np.inf]}, ValueError, "infinity"),
        ({"labels": ["a", 1, 2]}, TypeError, "sort together"),
        ({"labels": "abb"}, TypeError, "labels must be an array"),
        ({"labels": None}, TypeError, "labels must be an array"),
        ({"priors": [1, 1, 1]}, ValueError, "each of the 2 classes"),
        ({"priors": [-1, 2]}, ValueError, "priors must not be negative"),
        ({"priors": [0, 0]}, ValueError, "all zero"),
        ({"priors": {"a": 1, "c": 1}}, ValueError, "priors has the keys"),
        ({"estimator": "knn"}, TypeError, "estimator must be one of"),
        ({"k": 2}, TypeError, "kernel_regression has no option 'k'"),
        ({"estimator": ps.kernel_density, "bandwidth": 0}, ValueError, "must be positive"),
    ],
)
def test_bad_input(change, error, message):
    with pytest.raises(error, match=message):
        ps.plugin_classifier(**{"x": [0, 1, 2], "labels": list("abb")} | change)


def test_measurements_as_labels_are_refused():
    x = np.arange(500_000.0)
    with pytest.raises(MemoryError, match="500,000 classes"):
        ps.plugin_classifier(x, x)


def test_nearly_separate_classes_are_not_overfitted():
    x, labels = load_breast_cancer(return_X_y=True)
    held = np.arange(len(x)) % 3 == 0
    probabilities = ps.plugin_classifier(x[~held], labels[~held]).predict_proba(x[held])
    assert -np.log(probabilities[np.arange(held.sum()), labels[held]]).mean() < 0.25


def test_irrelevant_columns_are_smoothed_out(rng):
    x = rng.uniform(-1, 1, (1500, 8))
    labels = np.hypot(x[:, 0], x[:, 1]) < 0.8
    assert (ps.plugin_classifier(x[:500], labels[:500]).predict(x) == labels)[500:].mean() > 0.93


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_plot_of_one_column(rng, estimator):
    x, labels = blobs(rng, dim=1)
    fit = ps.plugin_classifier(
        pd.Series(x[:, 0], name="size"), np.array(list("abc"))[labels], estimator
    )
    ax = Figure().subplots()
    assert fit.plot(ax) is ax and (ax.get_xlabel(), ax.get_ylabel()) == ("size", "probability")
    lines, names = ax.get_legend_handles_labels()
    drawn = np.transpose([line.get_ydata() for line in lines])
    known = ~np.isnan(drawn[:, 0])
    assert names == ["a", "b", "c"] and known.mean() > 0.8
    assert_allclose(drawn[known], fit.predict_proba(lines[0].get_xdata()[known]), atol=1e-9)


@pytest.mark.parametrize("estimator", KERNEL_RULES)
def test_plot_of_two_columns(rng, estimator):
    x, labels = blobs(rng)
    fit = ps.plugin_classifier(x, labels, estimator, bandwidth=1, kernel="biweight")
    regions = [c for c in fit.plot(Figure().subplots()).collections if isinstance(c, ContourSet)]
    clear = x[fit.margin() > 0.05]
    inside = np.transpose([region.get_paths()[0].contains_points(clear) for region in regions])
    assert_array_equal(inside, fit.predict(clear)[:, None] == fit.classes)


def test_plot_of_more_columns(rng):
    with pytest.raises(ValueError, match="one or two columns"):
        ps.plugin_classifier(*blobs(rng, dim=3), bandwidth=1).plot()


def test_dates_as_labels_come_back_as_they_were_given():
    zoned = pd.Series(pd.date_range("2020-01-01", periods=3, tz="Asia/Tokyo").repeat(10))
    fit = ps.plugin_classifier(np.arange(30), zoned, bandwidth=1, priors=zoned.value_counts())
    assert (fit.predict() == zoned).all()
    days = np.arange(3).astype("M8[D]").repeat(10)
    priors = dict(zip(np.unique(days).tolist(), [0, 1, 0], strict=True))
    fit = ps.plugin_classifier(np.arange(30), days, bandwidth=5, priors=priors)
    assert (fit.predict() == days[15]).all()
