import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedShuffleSplit

import pysmooth as ps


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"bandwidth": 0.5, "family": "binomial"}])
def test_local_likelihood_fits_each_class_against_the_rest(rng, classes, options):
    labels = np.arange(150) % classes
    x = rng.normal(labels, 0.8)
    indicators = labels[:, None] == np.arange(classes)
    each = ps.local_likelihood(x, indicators, **{"family": "binomial"} | options).predict()
    fit = ps.plugin_classifier(x, labels, ps.local_likelihood, **options)
    assert_allclose(fit.predict_proba(), each / each.sum(axis=1, keepdims=True), atol=1e-11)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict_proba(), fit.predict_proba())


def test_the_family_is_implied():
    data = [0, 1, 2], list("aba"), ps.local_likelihood
    with pytest.raises(ValueError, match=r'implies family="binomial"; got .poisson'):
        ps.plugin_classifier(*data, family="poisson")
    with pytest.raises(TypeError, match="cannot be combined with trials"):
        ps.plugin_classifier(*data, trials=3)


def test_the_default_is_not_sure_of_its_mistakes():
    x, labels = load_wine(return_X_y=True)
    losses = []
    for train, test in StratifiedShuffleSplit(8, test_size=0.3, random_state=1).split(x, labels):
        fit = ps.plugin_classifier(x[train], labels[train])
        losses.append(log_loss(labels[test], fit.predict_proba(x[test])))
    assert np.mean(losses) < 0.25


@pytest.mark.filterwarnings("ignore::pysmooth.SmoothingWarning")
@pytest.mark.parametrize("estimator", [ps.kernel_regression, ps.kernel_density])
@pytest.mark.parametrize("priors", [None, [1e-9, 1, 1], [0, 1, 2]])
def test_doubt_changes_no_prediction(rng, estimator, priors):
    labels, at = np.arange(90) % 3, np.linspace(-5, 17, 200)
    x = rng.normal(6 * labels)
    fit = ps.plugin_classifier(x, labels, estimator, priors=priors)
    bandwidth = ps.kernel_regression(x, labels[:, None] == np.arange(3)).bandwidth
    plain = ps.plugin_classifier(x, labels, estimator, priors=priors, bandwidth=bandwidth)
    assert "doubt=" in repr(fit) and "doubt" not in repr(plain)
    assert_array_equal(fit.predict(at), plain.predict(at))
    probabilities, possible = fit.predict_proba(at), np.array(priors or [1, 1, 1]) > 0
    assert np.median(probabilities[:, possible].min(axis=1)) > 1e-3
    assert not probabilities[:, ~possible].any()
    assert_allclose(probabilities, plain.predict_proba(at), atol=0.03)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict_proba(at), probabilities)
