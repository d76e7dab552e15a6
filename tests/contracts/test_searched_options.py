"""Every model meets every option while it searches for its own smoothing.

Each pair raises an error that names both, or else it changes the result. That result is the same
through the function, `plugin_classifier` and scikit-learn, and at the window that the fit reports.
"""

import functools
import inspect
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pysmooth as ps
import pysmooth.sklearn as pss

N = 120
RNG = np.random.default_rng(5)
# Rows come in pairs at one location, which share some noise. So it matters what a search holds out.
PAIRS = np.arange(N) // 2
# The first column can be a cycle, the second a category, and both together a place.
X = np.c_[np.sort(RNG.uniform(0, 60, N // 2)), 4 * RNG.integers(4, size=N // 2)][PAIRS]
Y = 4 + np.sin(X[:, 0] / 6) + np.cos(X[:, 1] / 4) + RNG.normal(0, 0.3, N // 2)[PAIRS]
Y += RNG.normal(0, 0.2, N)
Z = RNG.normal(size=N)
LABELS = Y + RNG.normal(0, 0.6, N // 2)[PAIRS] > 4
# Queries lie between the rows, where even the nearest neighbour depends on the geometry.
AT = np.c_[RNG.uniform(0, 60, 200), 4 * RNG.integers(4, size=200)]


class Model(NamedTuple):
    # The arguments that it needs, or that make it search.
    arguments: dict
    # Its scikit-learn class, if it has one.
    estimator: type | None = None
    # The arguments with which `plugin_classifier` takes it, if it does.
    to_classify: dict | None = None


MODELS = {
    "local_polynomial": Model({}, pss.LocalPolynomialRegressor, {}),
    "kernel_regression": Model({}, None, {}),
    "lowess": Model({"span": "auto"}, None, {"span": "auto", "iterations": 0}),
    "local_likelihood": Model(
        {"family": "gamma"}, pss.LocalLikelihoodRegressor, {"family": "binomial"}
    ),
    "local_quantile": Model({}, pss.LocalQuantileRegressor),
    "additive_model": Model({}, pss.AdditiveRegressor),
    "smoothing_spline": Model({}),
    "varying_coefficients": Model({}),
    "knn_regression": Model({}, pss.NeighborsRegressor, {}),
    "histogram_regression": Model(
        {"fill_value": 0.5}, pss.HistogramRegressor, {"fill_value": np.nan}
    ),
    "kernel_density": Model({}, pss.KernelDensity, {}),
}
OPTIONS = {
    "period": {0: 60},
    "metric": "sphere",
    "categorical": [1],
    "by": PAIRS % 2,
    "clusters": PAIRS // 5,
    "noise": "independent",
    "span": "auto",
    "weights": RNG.uniform(0.2, 2, N),
    "kernel": "biweight",
    "degree": 0,
    "min_neighbors": 50,
    "iterations": 1,
}
# scikit-learn takes these as arguments of `fit`, by these names.
OF_FIT = {"weights": "sample_weight", "clusters": "clusters"}
# Their bandwidths and degrees give the same fit only to the tolerance of their search.
SPLINES = ("additive_model", "smoothing_spline")
CLASSIFIERS = [name for name, model in MODELS.items() if model.to_classify is not None]

# One column has searches of its own, so each option is tried there too unless it needs two.
CASES = [(2, option) for option in OPTIONS]
CASES += [(1, option) for option in OPTIONS if option not in ("metric", "categorical")]


def parameters(name):
    return inspect.signature(getattr(ps, name)).parameters


def given(name, option):
    """The option with a value that is not the model's default."""
    if option == "degree" and name == "varying_coefficients":
        return {option: 1}
    if option == "noise" and name in SPLINES:
        return {option: "tied"}
    return {option: OPTIONS[option]}


def fit_function(name, width, options, y=Y, rows=slice(None)):
    x = X[:, :width]
    columns = {"kernel_density": [x], "varying_coefficients": [x, y, Z]}.get(name, [x, y])
    return getattr(ps, name)(*(column[rows] for column in columns), **options)


def results(fit, width):
    if isinstance(fit, ps.DensityFit):
        return fit.logpdf(AT[:, :width])
    return (
        fit.coefficients(AT[:, :width])
        if isinstance(fit, ps.VaryingCoefficientsFit)
        else fit.predict(AT[:, :width])
    )


def at_reported_window(name, options, fit):
    """The model and the options that should give the same fit without a search."""
    if name == "lowess" and "categorical" in options:
        # lowess takes no bandwidth, so the category's λ goes to the function that it stands for.
        name, options = "local_polynomial", {"iterations": 3} | options
    keys = {"bandwidth", "span", "min_neighbors", "k", "correlation"} & parameters(name).keys()
    keys |= {"degree"} if name in SPLINES else set()
    return name, options | {key: getattr(fit, key) for key in keys if getattr(fit, key) is not None}


def tolerance(name):
    return 1e-4 if name in SPLINES else 1e-9


def refit(name, width, options, fit, rows=slice(None)):
    name, options = at_reported_window(name, options, fit)
    return fit_function(name, width, options, rows=rows)


def fit_estimator(estimator, width, options, y):
    of_fit = {OF_FIT[key]: value for key, value in options.items() if key in OF_FIT}
    rest = {key: value for key, value in options.items() if key not in OF_FIT}
    return estimator(**rest).fit(X[:, :width], y, **of_fit)


def refused(name, option):
    return pytest.raises(TypeError, match=rf"{name}\b.*'{option}'")


def differ(first, second):
    return not np.allclose(first, second, rtol=1e-6, atol=0, equal_nan=True)


@functools.cache
def cached_fit(name, width, arguments, of_labels):
    return fit_function(name, width, dict(arguments), y=LABELS if of_labels else Y)


def has_effect(name, width, options, option, fit, of_labels=False):
    """A search among few candidates may make the same choice, but then with another score."""
    others = tuple((key, value) for key, value in options.items() if key != option)
    plain = cached_fit(name, width, others, of_labels)
    if differ(results(fit, width), results(plain, width)):
        return True
    if option == "noise" and fit.noise != plain.noise and name == "local_likelihood":
        # Tied trials that show no shared effect are treated as independent ones are.
        return True
    curves = fit.cv_curve and (fit.cv_curve.scores.sum(), plain.cv_curve.scores.sum())
    return option in ("clusters", "noise") and differ(*curves)


@pytest.mark.parametrize(("width", "option"), [case for case in CASES if case[1] != "by"])
@pytest.mark.parametrize("name", MODELS)
def test_the_function_a_refit_and_the_estimator_agree(name, width, option):
    arguments, estimator, _ = MODELS[name]
    options = arguments | given(name, option)
    if option not in parameters(name):
        with refused(name, option):
            fit_function(name, width, options)
        if estimator:
            with refused(estimator.__name__, option):
                fit_estimator(estimator, width, options, Y)
        return
    fit = fit_function(name, width, options)
    found = results(fit, width)
    assert np.isfinite(found).all()
    assert has_effect(name, width, options, option, fit)
    assert_allclose(results(refit(name, width, options, fit), width), found, tolerance(name))
    if estimator:
        fitted = fit_estimator(estimator, width, options, Y)
        method = fitted.score_samples if name == "kernel_density" else fitted.predict
        assert_array_equal(method(AT[:, :width]), found)


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("name", MODELS)
def test_each_group_searches_as_it_would_alone(name, width):
    arguments, estimator, _ = MODELS[name]
    fits = fit_function(name, width, arguments | {"by": OPTIONS["by"]})
    assert list(fits) == [0, 1]
    for label, fit in fits.items():
        rows = OPTIONS["by"] == label
        alone = fit_function(name, width, arguments, rows=rows)
        for other in alone, refit(name, width, arguments, fit, rows):
            assert_allclose(results(fit, width), results(other, width), tolerance(name))
    if estimator:
        with refused(estimator.__name__, "by"):
            estimator(by=OPTIONS["by"])


def probabilities(name, width, options):
    fit = ps.plugin_classifier(X[:, :width], LABELS, getattr(ps, name), **options)
    return fit.predict_proba(AT[:, :width])[:, 1]


def assert_same_but_for_doubt(found, expected):
    """A classifier's doubt moves all its probabilities towards one half by a common share."""
    margins, expected = found - 0.5, expected - 0.5
    share = margins @ expected / (expected @ expected)
    assert 0 < share < 1 + 1e-9
    assert_allclose(margins, share * expected, atol=1e-9)


@pytest.mark.parametrize(("width", "option"), CASES)
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_classifiers_agree_with_the_function(name, width, option):
    function, arguments, added = (
        getattr(ps, name),
        MODELS[name].to_classify,
        given(name, option),
    )
    options = arguments | added
    estimator = functools.partial(pss.PluginClassifier, functools.partial(function, **arguments))
    takes = option in OF_FIT or option in estimator().get_params()
    if not takes:
        assert option == "by"
        with refused("PluginClassifier", option):
            estimator(**added)
        with pytest.raises(TypeError, match="plugin_classifier cannot be combined with by"):
            ps.plugin_classifier(X[:, :width], LABELS, function, **options)
        return
    if option not in parameters(name):
        with refused(name, option):
            ps.plugin_classifier(X[:, :width], LABELS, function, **options)
        with refused(name, option):
            fit_estimator(estimator, width, added, LABELS)
        return
    found = probabilities(name, width, options)
    if takes:
        fitted = fit_estimator(estimator, width, added, LABELS)
        assert_array_equal(fitted.predict_proba(AT[:, :width])[:, 1], found)
    if name == "kernel_density":
        # The classes share a bandwidth that is chosen for the labels, which no lone density sees.
        assert differ(found, probabilities(name, width, arguments))
        return
    fit = fit_function(name, width, options, y=LABELS)
    assert has_effect(name, width, options, option, fit, of_labels=True)
    # Where no row has weight, the classifier gives the prior.
    prior = np.average(LABELS, weights=options.get("weights"))
    expected = np.nan_to_num(np.clip(results(fit, width), 0, 1), nan=prior)
    again, fixed = at_reported_window(name, options, fit)
    assert_allclose(probabilities(again, width, fixed), expected, atol=1e-9)
    if name == "kernel_regression":
        assert_same_but_for_doubt(found, expected)
    else:
        assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in CLASSIFIERS])
def test_the_classifier_names_a_model_that_it_cannot_use(name):
    with pytest.raises(TypeError, match=f"estimator must be one of .* got .*{name}"):
        ps.plugin_classifier(X, LABELS, getattr(ps, name))


def test_serial_noise_reaches_every_route():
    x = np.arange(300.0)[:, None]
    noise = np.convolve(np.random.default_rng(6).normal(size=319), 0.8 ** np.arange(20), "valid")
    labels = 2 * np.sin(x[:, 0] / 30) + noise > 0
    fit = ps.local_polynomial(x, labels, noise="serial")
    expected = fit.predict(x)
    assert differ(expected, ps.local_polynomial(x, labels, noise="independent").predict(x))
    _, fixed = at_reported_window("local_polynomial", {"noise": "serial"}, fit)
    assert_allclose(ps.local_polynomial(x, labels, **fixed).predict(x), expected, atol=1e-9)
    estimator = pss.LocalPolynomialRegressor(noise="serial").fit(x, labels)
    assert_array_equal(estimator.predict(x), expected)
    classifier = ps.plugin_classifier(x, labels, ps.local_polynomial, noise="serial")
    assert_allclose(classifier.predict_proba(x)[:, 1], np.clip(expected, 0, 1), atol=1e-9)


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if "clusters" in parameters(name)])
def test_the_classifier_reads_clusters_as_the_function_does(name):
    options = MODELS[name].to_classify
    x, labels, clusters = pd.DataFrame(X), pd.Series(LABELS), pd.Series(OPTIONS["clusters"])
    calls = getattr(ps, name), functools.partial(ps.plugin_classifier, estimator=getattr(ps, name))
    for call in calls:
        with pytest.raises(ValueError, match="clusters"):
            call(x, labels, clusters=clusters[::-1], **options)
    kept = np.arange(N) != 7
    omitted = calls[1](X, LABELS, clusters=clusters.where(kept), nan_policy="omit", **options)
    removed = calls[1](X[kept], LABELS[kept], clusters=clusters[kept], **options)
    assert_allclose(omitted.predict_proba(AT), removed.predict_proba(AT), atol=1e-9)
