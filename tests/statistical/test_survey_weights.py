"""Standard errors under weights that follow the response; see bench/survey_coverage.py."""

import numpy as np
import pytest
import survey_coverage as study

import pysmooth as ps
from pysmooth._base.runtime import make_run
from pysmooth._noise.weights import informative_weights


@pytest.mark.parametrize("design", study.DESIGNS)
@pytest.mark.parametrize("model", study.MODELS)
def test_standard_errors_match_the_spread_of_samples(rng, model, design):
    responses, fit, truth = study.MODELS[model]
    draws = [study.draw(responses, fit, study.DESIGNS[design], rng) for _ in range(50)]
    center, error, lower, upper = np.moveaxis(draws, 1, 0)
    assert 0.75 < np.mean(error / center.std(axis=0)) < 1.3
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.87


def case_control(rng, rows=4000):
    """A third of the rows are cases, which are 0.5% of the population."""
    x, case = rng.random(rows), rng.random(rows) < 1 / 3
    return x, case, np.where(case, 1.0, 100)


@pytest.mark.parametrize("clusters", [None, np.arange(4000) // 2])
def test_a_case_control_study_agrees_with_a_bootstrap(rng, clusters):
    x, case, weights = case_control(rng)
    options = {"family": "binomial", "bandwidth": 0.2}
    fit = ps.local_likelihood(x, case, weights=weights, clusters=clusters, **options)
    centers = [
        ps.local_likelihood(x[i], case[i], weights=weights[i], degree=2, **options).predict(0.5)
        for i in rng.integers(0, 4000, (100, 4000))
    ]
    assert 0.75 < fit.interval(0.5).standard_error / np.std(centers) < 1.3


def test_a_window_without_cases_allows_a_few_of_their_weight(rng):
    x, case, weights = case_control(rng)
    case &= x < 0.5
    weights[~case] = 100
    fit = ps.local_likelihood(
        x, case, family="binomial", weights=weights, bandwidth=0.1, kernel="uniform"
    )
    assert 3 < fit.interval(0.8).upper * weights[abs(x - 0.8) < 0.1].sum() < 12


@pytest.mark.parametrize(
    "weigh", [np.exp, lambda x: 1.0 + (x > 0.5), lambda x: 2 + np.sin(1e6 * x)]
)
def test_weights_that_follow_only_x_are_not_informative(rng, weigh):
    x = rng.random(2000)
    fit = ps.local_polynomial(x, rng.normal(x), weights=weigh(x), bandwidth=0.05)
    assert not informative_weights(fit._rows, fit._window, make_run(1)).any()
