"""Limits hold in gaps and beyond the rows, or are NaN. bench/gap_coverage.py is the full study."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import pysmooth as ps
from pysmooth._fit.support import Gaps

# Each fits responses whose mean and median are near `curve`, which must be positive.
MODELS = {
    "polynomial": lambda x, curve, rng, **options: ps.local_polynomial(
        x, rng.normal(curve, 0.3), **options
    ),
    "poisson": lambda x, curve, rng, **options: ps.local_likelihood(
        x, rng.poisson(30 * curve), family="poisson", exposure=np.full(len(x), 30), **options
    ),
    "quantile": lambda x, curve, rng, **options: ps.local_quantile(
        x, rng.normal(curve, 0.3), **options
    ),
}


@pytest.fixture(params=MODELS.values(), ids=MODELS)
def model(request):
    return request.param


def wave(x):
    return 3 + np.sin(x)


def holds(limits, truth):
    return (limits.lower <= truth) & (truth <= limits.upper)


def assert_no_limits(fit, at, **options):
    with pytest.warns(ps.SmoothingWarning, match="far beyond the rows"):
        limits = fit.interval(at, **options)
    assert np.isnan([limits.standard_error, limits.lower, limits.upper]).all()


def test_beyond_the_rows(rng, model):
    x, at = rng.uniform(0, 10, 500), np.array([-2.5, -1, -0.1, 10.1, 11, 12])
    fit = model(x, wave(x), rng)
    limits = fit.interval(at)
    assert holds(limits, wave(at)).all()
    assert (limits.upper - limits.lower)[[2, 3]].max() < 2
    assert_no_limits(fit, [-4, 15, 1e6])


def test_a_wave_that_turns_beyond_the_rows(rng):
    at, held = np.array([-1.5, 11.5]), []
    for phase in np.linspace(0, 2 * np.pi, 20, endpoint=False):
        x = rng.uniform(0, 10, 300)
        fit = ps.local_polynomial(x, rng.normal(wave(x + phase), 0.2))
        held.append(holds(fit.interval(at), wave(at + phase)))
    assert np.mean(held) > 0.9


def test_a_gap_that_hides_a_trough(rng, model):
    x, at = np.r_[rng.uniform(0, 3, 250), rng.uniform(7, 10, 250)], np.linspace(3.5, 6.5, 7)
    assert holds(model(x, wave(x), rng).interval(at), wave(at)).all()


def test_a_gap_in_a_line_keeps_narrow_limits(rng, model):
    x = np.r_[rng.uniform(0, 4, 250), rng.uniform(6, 10, 250)]
    limits = model(x, 3 + x / 2, rng, bandwidth=1.5).interval(5)
    # The line rises by 1 across the gap.
    assert limits.upper - limits.lower < 0.5


def test_a_hole_in_two_columns(rng, model):
    x = rng.uniform(-4, 4, (1500, 2))
    x = x[np.hypot(*x.T) > 2]
    fit = model(x, 3 + np.cos(x).sum(axis=1), rng, bandwidth=0.4)
    assert holds(fit.interval([0, 0]), 5)


def test_beside_a_thin_cloud(rng, model):
    x = rng.uniform(0, 10, (400, 1)) + rng.normal(0, 0.2, (400, 2))
    assert_no_limits(model(x, wave(x[:, 0]), rng, bandwidth=1), [[2, 8], [7, 3]])


@pytest.mark.parametrize("pooling", [0.01, 1])
@pytest.mark.filterwarnings("ignore:no row has the level")
def test_an_unseen_level(rng, model, pooling):
    x = pd.DataFrame({"t": rng.uniform(0, 10, 300), "site": rng.choice(["a", "b"], 300)})
    fit = model(x, wave(x["t"]), rng, bandwidth=[0.5, pooling])
    assert_no_limits(fit, [5, "c"])
    assert np.isfinite([fit.predict([5, "c"]), fit.interval([5, "a"]).upper]).all()


def test_another_levels_rows_are_no_support(rng, model):
    x = pd.DataFrame({"t": np.r_[rng.uniform(0, 4, 200), rng.uniform(0, 10, 200)]})
    x["site"] = np.repeat(["a", "b"], 200)
    assert_no_limits(model(x, np.repeat([2, 5], 200), rng, bandwidth=[0.5, 0.001]), [9, "a"])


def test_a_pooled_level_is_supported_by_the_rows_of_the_others(rng):
    x = pd.DataFrame({"t": np.r_[rng.uniform(0, 4, 200), rng.uniform(0, 10, 200)]})
    x["site"] = np.repeat(["a", "b"], 200)
    fit = ps.local_polynomial(x, rng.normal(wave(x["t"]), 0.3), bandwidth=[0.5, 0.9])
    assert holds(fit.interval([9, "a"]), wave(9))


def test_a_gap_in_a_cycle_does_not_depend_on_its_start(rng):
    x = rng.uniform(3, 21, 400)
    y, at = np.cos(x * np.pi / 12) + rng.normal(0, 0.1, 400), np.array([23.0, 0, 1.5])
    one, other = (
        ps.local_polynomial(x + shift, y, period=24, bandwidth=0.7).interval(at + shift)
        for shift in (0, 12)
    )
    assert holds(one, np.cos(at * np.pi / 12)).all()
    assert_allclose(dataclasses.astuple(one), dataclasses.astuple(other), rtol=1e-6)


def test_places_across_the_date_line(rng, model):
    x = np.column_stack([rng.uniform(-5, 5, 400), rng.uniform(170, 179.5, 400)])
    fit = model(x, wave(x[:, 0] / 3), rng, metric="earth", bandwidth=150)
    assert holds(fit.interval([0, -179]), 3)
    assert_no_limits(fit, [[0, -150], [48, 16]])


def test_derivatives_and_bands_beyond_the_rows(rng):
    x, at = rng.uniform(0, 10, 500), np.array([-1.5, 11.5])
    fit = ps.local_polynomial(x, rng.normal(wave(x), 0.1), degree=2)
    assert holds(fit.interval(at, derivative=1), np.cos(at)).all()
    assert holds(fit.interval(at, derivative=2), -np.sin(at)).all()
    assert holds(fit.interval(at, simultaneous=True), wave(at)).all()
    assert_no_limits(fit, [16], derivative=1)


def test_limits_at_the_rows_are_not_widened(rng, model):
    x = rng.lognormal(size=200)
    fit = model(x, wave(x), rng, span=0.5)
    assert_allclose(fit.interval(x).upper, fit.interval().upper, rtol=1e-7)


def test_limits_are_continuous_across_a_gap(rng):
    x = np.r_[rng.uniform(0, 3, 250), rng.uniform(7, 10, 250)]
    fit = ps.local_polynomial(x, rng.normal(wave(x), 0.3), bandwidth=0.6)
    upper = fit.interval(np.linspace(2, 8, 10_001)).upper
    # A jump would be as large on the finer grid.
    assert np.abs(np.diff(upper)).max() < 0.2 * np.abs(np.diff(upper[::10])).max()


def test_a_probability_stays_in_range(rng):
    x = rng.uniform(0, 10, 2000)
    fit = ps.local_likelihood(x, rng.random(2000) < wave(2 * x) / 2.2 - 0.85, family="binomial")
    limits = fit.interval([-2, 12])
    assert_array_equal(np.clip([limits.lower, limits.upper], 0, 1), [limits.lower, limits.upper])


def test_a_step_that_noise_hides_in_a_gap(rng):
    at, held = np.linspace(0.35, 0.65, 7), []
    for _ in range(20):
        x = np.r_[rng.uniform(0, 0.3, 150), rng.uniform(0.7, 1, 150)]
        chance, truth = (0.55 + 0.27 * np.tanh(8 * (v - 0.42)) for v in (x, at))
        fit = ps.local_likelihood(x, rng.random(300) < chance, family="binomial")
        held.append(holds(fit.interval(at), truth))
    assert np.mean(held) > 0.9


@pytest.mark.parametrize(("frequency", "least"), [(10, 0.93), (20, 0.85)])
def test_a_probability_that_swings_in_a_gap(rng, frequency, least):
    """The faster wave hides two thirds of a period in the gap, and is covered 0.9 of the time."""
    at, held = np.linspace(0.425, 0.575, 7), []
    for phase in np.linspace(0, 2 * np.pi, 100, endpoint=False):
        x = np.r_[rng.uniform(0, 0.4, 200), rng.uniform(0.6, 1, 200)]
        chance, truth = (special.expit(1.4 * np.sin(frequency * v + phase) - 1) for v in (x, at))
        fit = ps.local_likelihood(x, rng.random(400) < chance, family="binomial")
        held.append(holds(fit.interval(at), truth))
    assert np.mean(held) > least


def test_a_probability_widens_on_the_log_odds(rng):
    x = np.r_[rng.uniform(0, 3, 1500), rng.uniform(7, 10, 1500)]
    y = rng.random(3000) < special.expit(np.sin(x) - 2.5)
    events, failures = (
        ps.local_likelihood(x, side, family="binomial", bandwidth=2).interval(5) for side in (y, ~y)
    )
    lower, center, upper = special.logit([events.lower, events.center, events.upper])
    assert center - lower == pytest.approx(upper - center, rel=0.05)
    assert_allclose([events.lower, events.upper], [1 - failures.upper, 1 - failures.lower])


def test_one_outcome_on_both_sides_of_a_gap_hides_no_bend(monkeypatch):
    x = np.repeat([0, 1, 9, 10], 100)
    fit = ps.local_likelihood(x, np.ones(400), family="binomial", bandwidth=3)
    wide = fit.interval(5)
    monkeypatch.setattr(Gaps, "widen", lambda *_: None)
    assert_allclose(wide.lower, fit.interval(5).lower)


def test_a_flat_probability_allows_for_a_hidden_bend():
    x = np.repeat([0, 1, 2, 8, 9, 10], 200)
    limits = ps.local_likelihood(x, np.arange(1200) % 2, family="binomial", bandwidth=9).interval(5)
    critical = special.logit(limits.upper) / (4 * limits.standard_error)
    assert critical == pytest.approx(special.ndtri(0.975) * np.hypot(1, 1.5), rel=0.01)


@pytest.mark.parametrize("derivative", [0, 1])
@pytest.mark.parametrize("at", [3.4, 4.5, 11])
def test_the_widening_equals_its_definition(rng, monkeypatch, at, derivative):
    x = np.r_[np.linspace(0, 3, 100), np.linspace(7, 10, 100)]
    fit = ps.local_polynomial(x, rng.normal(wave(x), 0.3), bandwidth=0.8, noise="independent")
    wide = fit.interval(at, derivative=derivative)
    monkeypatch.setattr(Gaps, "widen", lambda *_: None)
    plain, distance = fit.interval(at, derivative=derivative), np.abs(x - at).min()
    # In the gap, the bend is measured at its middle.
    place, step = (5, 2) if at < 7 else (at, distance)
    places = np.clip(place + step * np.linspace(-3, 3, 13), 0, max(at, 10))
    curve = fit.predict(places)
    rises, runs = curve[2:] - curve[:-2], places[2:] - places[:-2]
    bends = (rises[:-2] * runs[2:] - rises[2:] * runs[:-2]) / np.fmax(runs[2:] + runs[:-2], 1e-300)
    taper = np.cos(np.linspace(-1, 1, 9)) ** 2 * (runs[2:] + runs[:-2] > 0)
    trend = np.abs(rises).max() * np.sqrt(max(at - 10, 0) / (10 / 6))
    bend = np.hypot(2 * np.average(bends**2, weights=taper) ** 0.5, trend)
    estimate = fit.gradient(at) if derivative else fit.predict(at)
    bend *= 3 / step if derivative else 1 - ((at - place) / step) ** 2
    errors = bend, plain.standard_error, plain.center - estimate
    # The kernel's standard deviation counts as at most a twentieth of the range.
    extra = special.ndtri(0.975) * np.linalg.norm(errors) * min(distance / 0.25 - 1, 1)
    assert_allclose(wide.upper - wide.center, np.hypot(plain.upper - plain.center, extra))


def test_limits_among_scattered_rows_are_not_widened(rng, monkeypatch):
    x, at = rng.random((150, 2)), rng.uniform(0.1, 0.9, (100, 2))
    fit = ps.local_polynomial(x, rng.normal(wave(4 * x[:, 0]), 0.3), bandwidth=0.2)
    wide = fit.interval(at)
    monkeypatch.setattr(Gaps, "widen", lambda *_: None)
    assert np.mean(wide.upper > fit.interval(at).upper) < 0.15
