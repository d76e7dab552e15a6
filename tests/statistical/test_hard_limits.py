"""Confidence limits on inputs that each need one of the special rules for them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.definitions import kernel_weights
from scipy import special, stats

import pysmooth as ps
from pysmooth._base.runtime import make_run
from pysmooth._fit.critical_values import critical_values
from pysmooth._noise.weights import informative_weights

GRID = np.linspace(0, 1, 21)
VISITS = np.array([0, 1, 2, 4, 8, 12, 18, 24.0])


def widths(limits):
    return limits.upper - limits.lower


def covered(limits, truth):
    return np.mean((limits.lower <= truth) & (truth <= limits.upper))


@pytest.mark.parametrize("bunch", [12, 30])
def test_a_band_does_not_spike_where_windows_just_pass_a_bunch(rng, bunch):
    spikes, shares = [], []
    for _ in range(10):
        x = np.repeat(VISITS, bunch) + rng.normal(0, 0.1, 8 * bunch)
        y = rng.normal(np.exp(-x / 8), 0.1)
        fit = ps.local_polynomial(x, y, bandwidth=0.7, min_neighbors=bunch + 1, noise="independent")
        spikes.append(fit.interval(np.linspace(0, 24, 200)).standard_error.max())
        shares.append(covered(fit.interval(VISITS), np.exp(-VISITS / 8)))
    # In standard errors of one bunch's mean.
    assert np.mean(spikes) < 2 * 0.1 / bunch**0.5
    assert np.mean(shares) > 0.9


def test_the_centre_has_more_neighbors_than_the_fit(rng):
    x, y = rng.random((200, 2)), rng.normal(size=200)
    line, parabola = (
        ps.local_polynomial(x, y, bandwidth=0.01, degree=degree, min_neighbors=rows)
        for degree, rows in [(1, 20), (2, 30)]
    )
    assert_allclose(line.interval().center, parabola.predict(), atol=1e-9)


def test_an_isolated_last_row_gets_no_wild_band():
    hours = np.array([0, 0.25, 0.5, 1, 2, 4, 5, 7, 9, 12, 24])
    dose = np.array([0.7, 2.8, 6.6, 10.5, 9.7, 8.6, 8.4, 7.5, 6.9, 5.9, 3.3])
    assert widths(ps.local_polynomial(hours, dose).interval(24)) < 1.5 * np.ptp(dose)


@pytest.mark.parametrize(("repeats", "noise"), [(1, 0), (1, 0.002), (5, 0.002)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_precise_curve_with_a_flat_end_has_a_narrow_band(rng, repeats, noise, sign):
    x = np.repeat(np.linspace(0, 1, 40), repeats)
    y = sign * np.maximum(x - 0.4 + rng.normal(0, noise, len(x)), 0)
    limits = ps.local_polynomial(x, y).interval(GRID)
    assert widths(limits).max() < 0.05
    assert covered(limits, sign * np.maximum(GRID - 0.4, 0)) > 0.85


def test_outcomes_that_x_separates_are_still_events():
    x = np.linspace(0, 1, 2000)
    fit = ps.local_polynomial(x, x > 0.5, bandwidth=0.02, kernel="uniform", degree=0)
    assert 3 < fit.interval(0.2).upper * 80 < 7


def test_events_of_both_signs_and_their_slope(rng):
    x = rng.random(2000)
    y = (rng.random(2000) < x - 0.7) * rng.choice([-1, 1], 2000)
    fit = ps.local_polynomial(x, y, bandwidth=0.05, kernel="uniform")
    level, slope = (fit.interval(0.3, derivative=k).upper for k in (0, 1))
    assert 0.02 < level < 0.08 and 0.5 < slope * 0.05 / level < 5


@pytest.mark.parametrize(("rows", "slope", "bandwidth"), [(14, 10, 0.1), (800, 100, 0.002)])
def test_a_rounded_minimum_that_few_rows_share_is_no_event(rng, rows, slope, bandwidth):
    x = np.linspace(0, 1, rows)
    y = np.round(slope * x + 3 * np.sin(1e4 * x) * (x > 0.5)).clip(1)
    errors = [
        ps.local_polynomial(x, v, bandwidth=bandwidth, noise="independent").interval(0.3).upper
        for v in (y, y + rng.normal(0, 1e-9, rows))
    ]
    assert_allclose(*errors, rtol=1e-6)


def test_a_query_that_leans_on_a_row_without_a_residual_has_no_limits(rng):
    x = np.r_[np.linspace(0, 1, 30), 1.35]
    fit = ps.local_polynomial(x, rng.normal(size=31), bandwidth=0.3, kernel="epanechnikov")
    with pytest.warns(ps.SmoothingWarning, match="1 of 1 intervals are NaN"):
        assert np.isnan(fit.interval(1.2).upper)


def test_the_levels_of_a_factor_share_no_effect(rng):
    x, y = np.repeat(range(10), 20), rng.normal(rng.normal(size=10).repeat(20), 0.3)
    fits = (ps.local_polynomial(x, y, bandwidth=3, noise=kind) for kind in ("tied", "independent"))
    assert_allclose(*(fit.interval(4).upper for fit in fits))


def test_a_few_outliers_count_as_no_more_skewed_than_an_exponential():
    values = [critical_values(0.05, np.array([10.0]), skewness)[0] for skewness in (0, 2, 20)]
    assert values[0] < values[1] == values[2]


@pytest.mark.parametrize(
    ("rows", "noise", "widest"), [(200, stats.cauchy(0, 0.1), 0.35), (40, stats.norm(0, 0.2), 1)]
)
def test_the_narrower_span_of_a_lowess_suits_wild_or_few_rows(rng, rows, noise, widest):
    found = []
    for x in rng.random((12, rows)):
        limits = ps.lowess(x, np.sin(14 * x) + noise.rvs(rows, rng)).interval(GRID)
        found.append([covered(limits, np.sin(14 * GRID)), np.median(widths(limits))])
    share, width = np.mean(found, axis=0)
    assert share > 0.88 and width < widest


def test_a_lowess_whose_span_is_enough_mostly_keeps_it(rng):
    kept = 0
    for x in rng.random((12, 300)):
        y = rng.normal(4 * (x - 0.4) ** 2, 0.1)
        center = ps.lowess(x, y, iterations=0).interval(GRID).center
        kept += np.allclose(center, ps.local_polynomial(x, y, span=2 / 3, degree=2).predict(GRID))
    assert kept > 6


def test_the_dispersion_of_few_rows_equals_its_definition(rng):
    x = rng.random(20)
    y = rng.gamma(3, np.exp(x))
    fit = ps.local_likelihood(x, y, family="gamma", bandwidth=1e6)
    line, parabola = (np.diag(t @ np.linalg.pinv(t)) for t in (np.vander(x, 2), np.vander(x, 3)))
    dispersion = np.sum((y / fit.predict() - 1) ** 2) / np.sum((1 - line) ** 1.3)
    limits = fit.interval()
    assert_allclose((limits.standard_error / limits.center) ** 2, dispersion * parabola, rtol=1e-5)


def test_a_dispersion_rests_on_more_rows_than_a_narrow_window(rng):
    x = np.linspace(0, 1, 600)
    limits = ps.local_likelihood(
        x, rng.gamma(3, size=600), family="gamma", bandwidth=0.005
    ).interval()
    assert np.std(np.log(limits.standard_error / limits.center)[20:-20]) < 0.13


@pytest.mark.parametrize("clusters", [None, np.arange(400) % 20])
def test_counts_that_agree_keep_the_variance_of_the_model(clusters):
    x = np.linspace(0, 1, 400)
    fit = ps.local_likelihood(
        x, np.full(400, 9), family="poisson", bandwidth=0.1, degree=0, clusters=clusters
    )
    weights = kernel_weights(x, [0.5], 0.1, "gaussian")[0]
    assert_allclose(fit.interval(0.5).standard_error, 3 * np.linalg.norm(weights / weights.sum()))


def test_a_fit_through_its_counts_has_the_limits_of_single_counts():
    y = np.array([20, 45, 31, 60, 25])
    limits = ps.local_likelihood(range(5), y, family="poisson", bandwidth=0.1).interval()
    assert_allclose(limits.upper, y * np.exp(special.ndtri(0.975) / y**0.5), rtol=1e-3)


def test_the_upper_limit_stays_low_far_from_any_event(rng):
    x = rng.random(300)
    fit = ps.local_likelihood(x, rng.poisson(np.exp(14 * x - 12)), family="poisson", bandwidth=0.06)
    assert fit.interval(GRID[:12]).upper.max() < 4


def test_a_few_heavy_rows_do_not_blow_up_a_sandwich(rng):
    x, y = rng.random(1000), rng.exponential(size=1000)
    fit = ps.local_likelihood(x, y, family="gamma", weights=1 + 20 * (y > 3), bandwidth=0.02)
    limits = fit.interval(GRID)
    critical = np.log(limits.upper / limits.center) * limits.center / limits.standard_error
    assert_allclose(critical.max(), stats.t.ppf(0.975, 8))


def test_weights_that_follow_only_the_spread_are_informative(rng):
    x, y = rng.random(1000), rng.normal(size=1000)
    fit = ps.local_quantile(x, y, weights=1 + 9 * (np.abs(y) < 1), bandwidth=0.1)
    assert informative_weights(fit._rows, fit._window, make_run(1)).all()


@pytest.mark.parametrize(("q", "rows"), [(0.9, 40), (0.05, 100), (0.99, 200)])
def test_limits_hold_for_a_quantile_with_few_rows_beyond_it(rng, q, rows):
    fits = (ps.local_quantile(x, rng.normal(x), q=q) for x in rng.random((20, rows)))
    assert np.mean([covered(fit.interval(GRID), GRID + special.ndtri(q)) for fit in fits]) > 0.9


def test_a_median_of_few_rows_has_students_limits_at_any_level(rng):
    x, y = np.zeros(7), rng.normal(size=7)
    fit = ps.local_quantile(x, y, bandwidth=1, noise="independent")
    limits = fit.interval(0)
    assert_allclose(widths(limits) / limits.standard_error, 2 * stats.t.ppf(0.975, 6))
    # The sparsity is estimated over at least one standard error.
    assert fit.interval(0, level=0.1).standard_error == fit.interval(0, level=0.5).standard_error


@pytest.mark.parametrize("family", ["gamma", None])
def test_other_models_have_no_spike_between_bunched_visits(rng, family):
    x = np.repeat(np.linspace(0, 1, 9), 30) + rng.normal(0, 0.004, 270)
    y, options = rng.gamma(20, (1 + x) / 20), {"bandwidth": 0.01, "min_neighbors": 48}
    if family:
        fit = ps.local_likelihood(x, y, family=family, **options)
    else:
        fit = ps.local_quantile(x, y, **options)
    found = widths(fit.interval(np.linspace(0.1, 0.9, 161)))
    assert found.max() < 4 * np.median(found)


def test_many_neighbors_do_not_bias_the_limits_of_a_slope(rng):
    at, held = np.array([0.43, 0.57]), []
    slopes = 2 * np.pi * np.cos(2 * np.pi * at) - 200 * (at - 0.5) * np.exp(-100 * (at - 0.5) ** 2)
    for _ in range(40):
        x = rng.random(2000)
        y = np.sin(2 * np.pi * x) + np.exp(-100 * (x - 0.5) ** 2) + rng.normal(0, 0.3, 2000)
        fit = ps.local_polynomial(x, y, bandwidth=0.02, min_neighbors=192)
        held.append(covered(fit.interval(at, derivative=1), slopes))
    assert np.mean(held) > 0.8
