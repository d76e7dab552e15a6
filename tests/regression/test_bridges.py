"""Local lines give way to a monotone cubic in wide gaps."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pysmooth as ps

MODELS = {
    "polynomial": ps.local_polynomial,
    "gamma": lambda x, y, **options: ps.local_likelihood(x, y, family="gamma", **options),
    "quantile": ps.local_quantile,
}
GAP = np.linspace(0.4, 0.7, 61)


@pytest.fixture(params=MODELS.values(), ids=MODELS)
def model(request):
    return request.param


def around_a_gap(rng, count=300):
    return np.r_[0.4, 0.7, rng.uniform(0, 0.4, count), rng.uniform(0.7, 1, count)]


def bunched(rng):
    x = np.repeat(np.cumsum(rng.lognormal(size=6)), 8) + rng.normal(0, 0.02, 48)
    return x, rng.gamma(4, size=48)


@pytest.mark.parametrize("phase", [0.5, 1.5])
def test_the_default_draws_no_turn_in_a_gap(rng, model, phase):
    x = around_a_gap(rng)
    fit = model(x, 3 + np.sin(9 * x + phase) + rng.normal(0, 0.02, len(x)))
    curve = fit.predict(GAP)
    assert np.abs(np.diff(curve)).sum() < abs(curve[-1] - curve[0]) + 0.02


def test_the_default_follows_a_bend_across_a_gap(rng, model):
    x = around_a_gap(rng)
    fit = model(x, 3 + np.cos(9 * (x - 0.38)) + rng.normal(0, 0.02, len(x)))
    truth = 3 + np.cos(9 * (GAP - 0.38))
    chord = np.linspace(truth[0], truth[-1], len(GAP))
    assert np.mean((fit.predict(GAP) - truth) ** 2) < np.mean((chord - truth) ** 2) / 2


def test_a_late_last_visit_leaves_no_notch(rng, model):
    x = np.repeat([0.5, 1, 2, 3.5, 5, 7, 9, 12, 24], 6)
    fit = model(
        x, 0.1 + np.exp(-0.2 * x) + rng.normal(0, 0.01, len(x)), bandwidth=0.2, min_neighbors=10
    )
    assert (np.diff(fit.predict(np.linspace(12, 24, 100))) <= 1e-12).all()


@pytest.mark.parametrize("name", ["polynomial", "gamma"])
def test_a_dose_alone_in_its_window_has_the_slope_through_its_neighbours(name):
    doses = np.array([0.0, 1, 3, 4])
    x, links = np.repeat(doses, 5), 0.1 * (doses - 2.5) ** 2
    means = np.exp(links) if name == "gamma" else links
    fit = MODELS[name](x, np.repeat(means, 5), bandwidth=0.01, min_neighbors=2)
    slopes = 0.2 * (doses - 2.5) * (means if name == "gamma" else 1)
    assert_allclose(fit.gradient(doses), slopes)
    assert_allclose(fit.gradient()[::5], slopes)


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32), name=st.sampled_from(sorted(MODELS)))
def test_bridges_meet_the_curve_and_stay_between_their_ends(seed, name):
    x, y = bunched(np.random.default_rng(seed))
    fit = MODELS[name](x, y, bandwidth=0.03, min_neighbors=4)
    x = np.sort(x)
    for i in np.flatnonzero(np.diff(x) > 0.3):
        curve = fit.predict(np.linspace(x[i], x[i + 1], 30))
        low, high = sorted(curve[[0, -1]])
        assert low - 1e-9 <= curve.min() and curve.max() <= high + 1e-9
        assert_allclose(fit.predict([x[i] + 1e-10, x[i + 1] - 1e-10]), curve[[0, -1]], atol=1e-7)


@pytest.mark.parametrize("name", ["polynomial", "gamma"])
def test_the_gradient_is_the_slope_of_the_bridge(rng, name):
    x, at = around_a_gap(rng), GAP[1:-1]
    fit = MODELS[name](x, rng.gamma(50, np.exp(3 * x)), bandwidth=0.02, min_neighbors=5)
    slopes = (fit.predict(at + 1e-6) - fit.predict(at - 1e-6)) / 2e-6
    assert_allclose(fit.gradient(at), slopes, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("count", [100, 20_000])
@pytest.mark.parametrize("shift", [0.1, 0.5, 0.605, 0.295])
def test_a_cycle_is_bridged_as_its_repetitions_are(rng, count, shift):
    x = (around_a_gap(rng, count) + shift) % 1
    y, at = np.sin(2 * np.pi * x + 1) + rng.normal(0, 0.1, len(x)), np.linspace(-1, 1, 201)
    options = {"bandwidth": 0.02, "min_neighbors": 5}
    repeated = ps.local_polynomial(np.ravel(x + np.c_[-2:3]), np.tile(y, 5), **options)
    cyclic = ps.local_polynomial(x, y, period=1, **options)
    assert_allclose(cyclic.predict(at), repeated.predict(at), atol=1e-7)


def test_groups_responses_and_pickles_have_the_same_bridges(rng):
    (x, y), (other_x, other_y) = bunched(rng), bunched(rng)
    at, options = np.linspace(0, 10, 200), {"bandwidth": 0.03, "min_neighbors": 4}
    fit = ps.local_polynomial(x, y, **options)
    both = ps.local_polynomial(x, np.c_[other_y, y], **options)
    groups = ps.local_polynomial(
        np.r_[x, other_x], np.r_[y, other_y], by=np.repeat([0, 1], 48), **options
    )
    for other in both.predict(at)[:, 1], groups.predict(at)[0]:
        assert_allclose(other, fit.predict(at), atol=1e-8)
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(at), fit.predict(at))


def test_a_gap_beside_doses_without_events_stays_finite():
    x = np.repeat([0.0, 1, 2, 3], 200)
    y = np.repeat([0, 5, 6, 0], 200)
    fit = ps.local_likelihood(x, y, family="poisson", bandwidth=0.05, min_neighbors=2)
    curve = fit.predict(np.linspace(0, 3, 301))
    assert curve.min() >= 0 and curve.max() < 6.001


@pytest.mark.parametrize("options", [{"min_neighbors": 0}, {"min_neighbors": 5, "degree": 2}])
def test_other_fits_keep_their_own_course(rng, options):
    x = around_a_gap(rng)
    fit = ps.local_polynomial(x, (x - 0.55) ** 2, bandwidth=0.02, **options)
    assert fit.predict(0.44) < 0.7 * fit.predict(0.4)


def test_beyond_a_lone_last_dose_the_curve_follows_the_chord(model):
    x = np.repeat([0.0, 1, 2, 5], 9)
    fit, at = model(x, 9 - x, bandwidth=0.1, min_neighbors=2), np.linspace(-0.5, 6, 66)
    curve = fit.predict(at)
    assert (np.diff(curve) < -0.05).all() and (np.diff(curve) > -0.15).all()


def test_huge_responses_are_bridged_as_small_ones_are(rng):
    x = around_a_gap(rng)
    small, huge = (
        ps.local_polynomial(x, size * np.cos(9 * (x - 0.38)), bandwidth=0.01, min_neighbors=5)
        for size in (1, 1e308)
    )
    assert_allclose(huge.predict(GAP) / 1e308, small.predict(GAP), atol=1e-8)


@pytest.mark.parametrize("options", [{}, {"derivative": 1}, {"q": 0.5}])
def test_an_array_is_filled_along_the_bridge(rng, options):
    x = np.arange(120.0)
    y = np.sin(x / 5) + rng.normal(0, 0.01, 120)
    y[50:60] = np.nan
    found = ps.smooth(y, degree=1, **options)
    fit = (ps.local_quantile if "q" in options else ps.local_polynomial)(x, y, nan_policy="omit")
    expected = fit.gradient(x) if "derivative" in options else fit.predict(x)
    filled = np.isfinite(found)
    assert filled[50] and filled[59]
    assert_allclose(found[filled], expected[filled], atol=1e-9)
