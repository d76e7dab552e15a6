"""Local likelihood and quantiles of rows that belong together."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import kernel_weights
from reference.iterative_definitions import design_about, local_glm, local_programme
from scipy import special

import pysmooth as ps
from pysmooth._models.likelihood.objective import Deviance
from pysmooth._models.quantile.objective import CheckLoss

ESTIMATORS = [(ps.local_likelihood, {"family": "gamma"}), (ps.local_quantile, {})]


def test_the_variance_is_the_sandwich_of_the_clusters(rng, instruction_set):
    x, labels, a = rng.random(400).round(2), rng.integers(20, size=400), np.array([0.4])
    y = rng.poisson(5 * rng.gamma(2, 0.5, 20)[labels])
    fit = ps.local_likelihood(x, y, family="poisson", bandwidth=0.2, clusters=labels)
    weights = kernel_weights(x, a, 0.2, "gaussian")
    beta = local_glm(x, y, 1, a, weights, "poisson", 2)[0][0]
    terms, scales, _ = design_about(x, a, weights[0], 2)
    means = np.exp(terms * scales @ beta)
    own = np.linalg.solve((terms.T * weights * means) @ terms, terms.T * weights)[0]
    scores, shares = (np.bincount(labels, own * part) for part in (y - means, means))
    expected = np.exp(beta[0]) * np.sqrt(np.sum(scores**2 / (1 - np.abs(shares))))
    assert_allclose(fit.interval(a).standard_error, expected, rtol=1e-7)


@pytest.mark.parametrize(("estimator", "own"), ESTIMATORS)
def test_copies_of_a_row_add_no_information(rng, estimator, own):
    x, y, at = rng.random(300), rng.gamma(3, size=300), np.linspace(0.2, 0.8, 9)
    once = estimator(x, y, bandwidth=0.2, **own).interval(at)
    labels = np.arange(300).repeat(9).astype(str)
    fit = estimator(x.repeat(9), y.repeat(9), bandwidth=0.2, clusters=labels, **own)
    errors = fit.interval(at).standard_error
    assert np.mean(errors / once.standard_error) == pytest.approx(1, abs=0.2)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).interval(at).standard_error, errors)


def test_the_search_holds_out_whole_clusters(rng, monkeypatch):
    for objective in Deviance, CheckLoss:
        monkeypatch.setattr(objective, "has_pilots", False)
    x, labels = rng.random(48), np.arange(48) % 8
    y, options = rng.poisson(9 + 9 * x + labels), {"min_neighbors": 0, "clusters": labels}
    others = labels != labels[:, None]
    fit = ps.local_likelihood(x, y, family="poisson", **options)
    weights = kernel_weights(x, x, fit.bandwidth, "gaussian") * others
    held_out = np.exp(local_glm(x, y, 1, x, weights, "poisson", 1)[0][:, 0])
    assert fit.cv_score == pytest.approx(2 * special.kl_div(y, held_out).mean())
    fit = ps.local_quantile(x, y, **options)
    weights = kernel_weights(x, x, fit.bandwidth, "gaussian") * others
    held_out = np.clip(local_programme(x, y, x, weights, 0.5, 1), y.min(), y.max())
    assert fit.cv_score == pytest.approx(np.abs(y - held_out).mean() / 2)


@pytest.mark.parametrize(("estimator", "own"), ESTIMATORS)
def test_clusters_by_group_on_a_cycle_with_a_missing_label(rng, estimator, own):
    x, y, by = rng.uniform(0, 24, 200), rng.gamma(3, size=200), np.arange(200) % 2
    labels = np.append(np.nan, rng.integers(12, size=199))
    options = {"bandwidth": 4, "period": 24} | own
    fits = estimator(x, y, clusters=labels, by=by, nan_policy="omit", **options)
    alone = estimator(x[2::2], y[2::2], clusters=labels[2::2], **options)
    assert_allclose(fits.interval([1, 23]).upper[0], alone.interval([1, 23]).upper)
    with pytest.raises(ValueError, match="at least 5 clusters"):
        estimator(x, y, clusters=by, **options)
