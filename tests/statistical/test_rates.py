"""Errors over repeated samples are as small, and fall as fast, as theory says."""

import math

import default_rates
import numpy as np
import pytest
import simulations
from numpy.testing import assert_allclose

import pysmooth as ps
from pysmooth import theory


def test_cross_validation_balances_bias_and_variance():
    result = simulations.trade_off(500, np.geomspace(0.015, 0.12, 7), repeats=30)
    assert (np.diff(result.variance) < 0).all() and (np.diff(result.bias2[2:]) > 0).all()
    best = result.bandwidths[np.argmin(result.bias2 + result.variance)]
    assert abs(math.log2(np.median(result.chosen) / best)) < 0.5


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("name", simulations.REGRESSIONS)
def test_regression_rates(name, dim):
    sizes = [2**12, 2**16]
    slope = simulations.slope(sizes, simulations.regression_errors(name, dim, sizes, repeats=15))
    exponent = theory.regression_exponent(dim, smoothness=simulations.REGRESSIONS[name][1])
    assert_allclose(slope, -exponent, atol=0.06)


@pytest.mark.parametrize(("margin", "smoothness"), simulations.LOW_NOISE_CASES)
def test_excess_risk_rates(margin, smoothness):
    sizes = [2**8, 2**14]
    slope = simulations.slope(sizes, simulations.excess_risks(margin, smoothness, sizes, 300))
    exponent = theory.classification_exponent(1, smoothness=smoothness, margin=margin)
    assert_allclose(slope, -exponent, atol=0.07)


def doppler(x):
    return np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05))


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_adaptive_bandwidths_beat_the_best_global_one(rng, kernel):
    x = (np.arange(2048) + 0.5) / 2048
    truth, choices = doppler(x), ["adaptive", *np.geomspace(1e-3, 1e-2, 12)]
    errors = np.zeros(len(choices))
    for y in truth + rng.normal(0, truth.std() / 7, (4, 2048)):
        fits = (ps.local_polynomial(x, y, bandwidth=h, kernel=kernel) for h in choices)
        errors += [np.mean((fit.predict() - truth) ** 2) for fit in fits]
    assert errors[0] < 0.7 * errors[1:].min()


@pytest.mark.parametrize("columns", [1, 2, 3])
@pytest.mark.parametrize("name", default_rates.ESTIMATORS)
def test_the_defaults_error_falls_with_more_rows(name, columns):
    few, many = default_rates.errors(name, columns, [1000, 100_000])
    # In theory it falls to 0.16, 0.22 and 0.27 of itself.
    assert many < 0.5 * few
