import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.interval_definitions import smoother_matrix
from scipy import stats

import pysmooth as ps
from pysmooth._base.runtime import make_run

ESTIMATORS = [ps.local_polynomial, ps.lowess, ps.knn_regression, ps.histogram_regression]
GRID = np.linspace(0.1, 0.9, 9)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_limits_follow_skewed_noise_that_grows(rng, estimator):
    x = rng.random(6000)
    fit = estimator(x, x + (1 + 2 * x) * rng.exponential(size=6000))
    at = np.linspace(0.01, 0.99, 300)
    limits = fit.prediction_interval(at, level=0.8)
    below = stats.expon.cdf((np.array([limits.lower, limits.upper]) - at) / (1 + 2 * at))
    assert_allclose(below.reshape(2, 3, -1).mean(axis=2), [[0.1] * 3, [0.9] * 3], atol=0.03)


@pytest.mark.parametrize("dim", [2, 3])
def test_limits_follow_noise_that_changes_along_one_of_several_columns(rng, dim):
    x = rng.random((3000, dim))
    sizes = np.exp(0.7 * np.sin(14 * x[:, 1]))
    fit = ps.kernel_regression(x, rng.normal(0, sizes), bandwidth=10)
    limits = fit.prediction_interval(x[:300], level=0.8)
    tails = stats.norm.sf(np.abs([limits.lower, limits.upper]) / sizes[:300])
    # Limits of one width everywhere would be off by 0.08.
    assert np.abs(tails - 0.1).mean() < 0.025


def test_limits_follow_a_skew_that_changes_sides(rng):
    x = rng.random(8000)
    fit = ps.local_polynomial(x, np.sign(x - 0.5) * (rng.exponential(size=8000) - 1))
    limits = fit.prediction_interval([0.15, 0.85], level=0.9)
    assert_allclose([limits.lower, limits.upper], [[-2, -0.95], [0.95, 2]], atol=0.3)


def test_residuals_are_those_of_fits_without_the_row(rng):
    x, y, weights, run = rng.random(40), rng.normal(size=40), rng.uniform(0.5, 2, 40), make_run(1)
    others = ~np.eye(40, dtype=bool)
    w, leverages = smoother_matrix(x, x, 0.2, "gaussian", 1, weights * others)
    fit = ps.local_polynomial(x, y, bandwidth=0.2, weights=weights)
    expected = (y - w @ y) / np.sqrt(1 + leverages * weights)
    assert_allclose(fit._held_out_residuals(run)[:, 0], expected)
    for k, rows in (1, x), (5, x.round(1)):
        fits = (
            ps.knn_regression(rows[kept], y[kept], k=k, weights=weights[kept]) for kept in others
        )
        expected = y - [each.predict(row) for each, row in zip(fits, rows, strict=True)]
        fit = ps.knn_regression(rows, y, k=k, weights=weights)
        assert_allclose(fit._held_out_residuals(run)[:, 0], expected)
    mates = ((x // 0.25)[:, None] == x // 0.25) * others
    expected = (y - mates @ y / mates.sum(axis=1)) / np.sqrt(1 + 1 / mates.sum(axis=1))
    fit = ps.histogram_regression(x, y, bandwidth=0.25, origin=0)
    assert_allclose(fit._held_out_residuals(run)[:, 0], expected)


def test_limits_are_for_a_new_cluster(rng):
    clusters = np.repeat(np.arange(150), 8)
    x = rng.random(150)[clusters] + rng.normal(0, 1e-4, 1200)
    y = rng.normal(size=150)[clusters] + rng.normal(0, 0.1, 1200)
    limits = ps.local_polynomial(x, y, bandwidth=0.01, clusters=clusters).prediction_interval(GRID)
    assert np.mean(stats.norm.cdf(limits.upper) - stats.norm.cdf(limits.lower)) > 0.9


def test_limits_widen_with_the_level_and_away_from_the_data(rng):
    fit = ps.local_polynomial(rng.random(25), rng.normal(size=25), bandwidth=10)
    limits = [fit.prediction_interval([0.5, 4], level=level) for level in (0.5, 0.9, 0.99, 0.9999)]
    widths = np.array([each.upper - each.lower for each in limits])
    assert (np.diff(widths, axis=0) > 0).all() and (widths[:, 1] > 2 * widths[:, 0]).all()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_shapes_missing_rows_and_pickles(rng, estimator):
    x, y = pd.DataFrame(rng.random((150, 2)), columns=["a", "b"]), rng.normal(size=(150, 2))
    x.iloc[3, 0], y[5, 1] = np.nan, np.nan
    fit = estimator(x, y * [1, 1e6], nan_policy="omit")
    limits = fit.prediction_interval()
    assert_array_equal(np.isnan(limits.lower), np.isnan(fit.predict()))
    assert_allclose(np.nanmean(limits.upper - limits.lower, axis=0), [3.9, 3.9e6], rtol=0.25)
    assert fit.prediction_interval([0.5, 0.5]).lower.shape == (2,)
    assert fit.prediction_interval(x[:0]).lower.shape == (0, 2)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).prediction_interval().upper, limits.upper)


def test_no_support_gives_nan(rng):
    x, y = np.arange(30.0), rng.normal(size=30)
    for fit, at in [
        (ps.histogram_regression(x, y, bins=3, fill_value=0), 99),
        (ps.histogram_regression(x, y, bandwidth=0.5), 3),
        (ps.knn_regression([0], [1]), 0),
    ]:
        with pytest.warns(ps.SmoothingWarning, match="1 of 1 prediction intervals are NaN"):
            assert np.isnan(fit.prediction_interval(at).upper)
    assert ps.local_polynomial(x, 0 * y, bandwidth=3).prediction_interval(3).upper == 0
    with pytest.raises(ValueError, match="level must lie in"):
        fit.prediction_interval(level=95)


def miscalibration(x, noise, sizes, cdf, level=0.9):
    """How far each limit's tail is from its nominal share, on average over the first rows."""
    fit = ps.kernel_regression(x, sizes * noise, bandwidth=1e9)
    limits = fit.prediction_interval(x[:500], level=level)
    tails = [cdf(limits.lower / sizes[:500]), 1 - cdf(limits.upper / sizes[:500])]
    return np.abs(np.subtract(tails, (1 - level) / 2)).mean()


@pytest.mark.parametrize("dim", [1, 2])
def test_limits_follow_the_noise_along_skewed_columns(rng, dim):
    misses = []
    for _ in range(4):
        x = rng.lognormal(0, 2, (1500, dim))
        misses.append(miscalibration(x, rng.normal(size=1500), x[:, 0] ** 0.25, stats.norm.cdf))
    assert np.mean(misses) < 0.016


def test_a_few_wild_errors_do_not_decide_the_scale(rng):
    x = rng.random((12, 500))
    misses = [miscalibration(v, rng.standard_cauchy(500), 0.3 + v, stats.cauchy.cdf) for v in x]
    assert np.mean(misses) < 0.014


def test_limits_follow_a_second_mode_that_only_some_rows_have(rng):
    x = rng.random(12_000)
    y = rng.normal(size=12_000) + 6 * (rng.random(12_000) < np.where(x > 0.7, 0.25, 0.002))
    upper = (
        ps.kernel_regression(x, y, bandwidth=1e9).prediction_interval([0.3, 0.9], level=0.9).upper
    )
    assert_allclose(upper, [1.65, 6.84], atol=0.35)


@pytest.mark.parametrize(("rows", "level", "least"), [(20, 0.95, 0.95), (60, 0.995, 0.99)])
def test_few_rows_give_limits_that_hold(rng, rows, level, least):
    shares = []
    for x in rng.random((40, rows)):
        fit = ps.kernel_regression(x, rng.normal(0, 0.3 + x), bandwidth=1e9)
        limits = fit.prediction_interval(GRID, level=level)
        shares.append(np.diff(stats.norm.cdf([limits.lower, limits.upper], 0, 0.3 + GRID), axis=0))
    assert np.mean(shares) > least


def test_an_isolated_row_does_not_set_its_own_scale(rng):
    x = np.r_[rng.random((1000, 2)), [[3, 3]]]
    y = np.r_[rng.normal(0, np.exp(np.sin(9 * x[:-1, 0]))), 0]
    assert ps.kernel_regression(x, y, bandwidth=1e9).prediction_interval([3, 3]).upper > 1


def test_a_stretch_without_errors_leaves_the_limits_finite(rng):
    x = np.linspace(0, 1, 600)
    limits = ps.knn_regression(x, rng.normal(size=600) * (x > 0.7), k=9).prediction_interval(GRID)
    assert abs(limits.upper[0]) < 1e-3 and 0.5 < limits.upper[-1] < 4
