import functools
import math

import numpy as np
import pytest
import simulations
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pysmooth as ps
from pysmooth import theory


@given(
    dim=st.integers(1, 50), s=st.floats(0.1, 10), margin=st.floats(0, 5), n=st.integers(1, 10**9)
)
def test_rates_balance_bias_and_variance(dim, s, margin, n):
    h = theory.rate_bandwidth(n, dim, smoothness=s)
    assert_allclose(h ** (2 * s), 1 / (n * h**dim))
    assert_allclose(n ** -theory.regression_exponent(dim, smoothness=s), h ** (2 * s))
    exponent = theory.classification_exponent(dim, smoothness=s, margin=margin)
    assert_allclose(n**-exponent, h ** (s * (1 + margin)))


@given(seed=st.integers(0, 2**32))
def test_excess_risk_is_the_error_rate_above_bayes(seed):
    rng = np.random.default_rng(seed)
    eta, predicted = rng.random(50).round(1), rng.random(50) < 0.5
    expected = np.mean(np.where(predicted, 1 - eta, eta) - np.minimum(eta, 1 - eta))
    assert_allclose(theory.excess_risk(eta, predicted), expected)


@pytest.mark.parametrize("alpha", [0.5, 1, 2])
def test_margin_exponent_of_the_truth(rng, alpha):
    eta = simulations.low_noise(rng.uniform(-1, 1, 125_000), alpha)
    margins, k = np.sort(np.abs(eta - 0.5)), 2500
    estimate = theory.margin_exponent(np.r_[eta, np.full(999, 0.5)])
    assert_allclose(estimate, (k - 1) / np.log(margins[k] / margins[:k]).sum())
    # Its relative standard error is 1/√k.
    assert_allclose(estimate, alpha, rtol=3 / math.sqrt(k))


@pytest.mark.parametrize("alpha", [0.5, 1, 2])
def test_margin_exponent_of_an_estimate(rng, alpha):
    eta = simulations.low_noise(rng.uniform(-1, 1, 200_000), alpha) + rng.normal(0, 0.01, 200_000)
    for error in (0.01, np.full(len(eta), 0.01)):
        assert_allclose(theory.margin_exponent(eta, standard_error=error), alpha, rtol=0.05)


def test_margins_that_keep_away_from_zero():
    assert theory.margin_exponent([0.1, 0.9] * 9) == math.inf
    assert theory.margin_exponent([0.1, 0.7] * 9, standard_error=0.01) == math.inf


def noise(rng):
    return np.arange(4.0), rng.normal(size=(4, 2))


AVERAGE = functools.partial(ps.kernel_regression, bandwidth=1)


def test_bias_variance_equals_its_definition():
    estimates, at, truth = [], [0, 1.5, 3], 1e8 + np.arange(6).reshape(3, 2)

    def estimator(x, y):
        fit = AVERAGE(x, y)
        estimates.append(fit.predict(at))
        return fit

    result = theory.bias_variance(estimator, noise, truth, at, repeats=20, rng=1)
    assert len(estimates) == 20
    assert_allclose(result.bias2, (np.mean(estimates, axis=0) - truth) ** 2)
    assert_allclose(result.variance, np.var(estimates, axis=0))
    assert_allclose(result.mse, np.mean((estimates - truth) ** 2, axis=0))
    again = theory.bias_variance(estimator, noise, truth, at, repeats=20, rng=1)
    assert (again.variance == result.variance).all()


def test_bias_variance_of_a_classifier_at_one_point():
    estimator = functools.partial(ps.plugin_classifier, bandwidth=9, kernel="uniform")
    result = theory.bias_variance(
        estimator, lambda rng: (range(4), list("abbb")), 0.5, 1, repeats=2
    )
    assert_allclose([result.bias2, result.variance], [0.25**2, 0])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: theory.rate_bandwidth(0, 1), ValueError, "n must be"),
        (lambda: theory.regression_exponent(0), ValueError, "dim must be at least 1"),
        (lambda: theory.regression_exponent(1, smoothness=0), ValueError, "smoothness must"),
        (lambda: theory.classification_exponent(1, margin=-1), ValueError, "margin must"),
        (lambda: theory.excess_risk([1.2], [1]), ValueError, r"eta must lie in \[0, 1\]"),
        (lambda: theory.excess_risk([0.2], [0.3]), ValueError, "must hold 0 or 1"),
        (lambda: theory.excess_risk([0.2, 0.3], [1]), ValueError, "predicted has 1"),
        (lambda: theory.excess_risk([np.nan], [1]), ValueError, "eta is missing"),
        (lambda: theory.excess_risk([], []), ValueError, "at least 1"),
        (lambda: theory.margin_exponent([0.5] * 9), ValueError, "other than ½"),
        (lambda: theory.margin_exponent([0.2], standard_error=0.2), ValueError, "below 0.1"),
        (lambda: theory.bias_variance(AVERAGE, noise, [0], [0]), ValueError, "truth has shape"),
        (lambda: theory.bias_variance(AVERAGE, noise, [0], None), TypeError, "at must hold"),
        (lambda: theory.bias_variance(AVERAGE, id, [0], [0]), TypeError, r"return \(x, y\)"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_only_the_documented_names_are_public():
    assert [name for name in dir(theory) if not name.startswith("_")] == theory.__all__
