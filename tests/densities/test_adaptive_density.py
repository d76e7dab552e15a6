"""`bandwidth="adaptive"` is exactly the mixture of its rows' own kernels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import assert_within
from reference.density_definitions import density, kernel_cdf
from scipy import special, stats

import pysmooth as ps
from pysmooth._windows.sums import forced_route


def mixture(fit, x, at, kernel="gaussian", weights=None, **options):
    """By the definition of a fixed density, on the rows of each bandwidth."""
    lengths, root = np.reshape(fit.bandwidth, (len(x), -1)), np.linalg.cholesky(fit.correlation)
    weights, total = np.ones(len(x)) if weights is None else weights, 0
    for own in np.unique(lengths, axis=0):
        rows = (lengths == own).all(axis=1)
        part = density(x[rows], at, own[:, None] * root, kernel, weights[rows], **options)
        total += part * weights[rows].sum() / weights.sum()
    return total


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("dim", [1, 2, 4])
def test_it_equals_the_mixture(rng, kernel, dim):
    x, at = (rng.standard_t(2, (n, dim)) @ np.tri(dim) for n in (300, 400))
    weights = rng.exponential(size=300)
    fit = ps.kernel_density(x, bandwidth="adaptive", kernel=kernel, weights=weights)
    assert fit.bandwidth.shape == ((300,) if dim == 1 else (300, dim))
    expected = mixture(fit, x, np.vstack([at, x]), kernel, weights)
    assert_within(np.append(fit.pdf(at), fit.pdf()), expected, expected)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).pdf(at), fit.pdf(at))


@pytest.mark.parametrize("route", [None, "interpolated", "series", "proxies", "direct", "careful"])
@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize("rounded", [False, True])
def test_every_route_holds_into_the_far_tails(rng, route, dim, rounded):
    x = np.vstack([rng.normal(size=(900, dim)), 30 + rng.normal(size=(300, dim)) / 9])
    x = x.round(1) if rounded else x
    at = np.vstack([x[::2], rng.normal(size=(300, dim)) * np.geomspace(1, 1e4, 300)[:, None]])
    fit = ps.kernel_density(x, bandwidth="adaptive", correlation=np.eye(dim))
    logs = stats.norm.logpdf(at[:, None], x, np.reshape(fit.bandwidth, x.shape)).sum(axis=2)
    expected = special.logsumexp(logs, axis=1) - np.log(len(x))
    with forced_route(route):
        assert_within(fit.logpdf(at), expected, np.maximum(abs(expected), 1))


def test_many_rows_stay_off_the_careful_route(rng):
    fit = ps.kernel_density(rng.normal(size=(30_000, 2)), bandwidth="adaptive")
    with forced_route(None) as served:
        fit.pdf()
    assert served["series"] > served.total() / 3
    assert served["careful"] < served.total() / 100


def test_the_square_root_law_in_quarter_octaves(rng):
    x = rng.normal(size=2000)
    fixed, lengths = ps.kernel_density(x), ps.kernel_density(x, bandwidth="adaptive").bandwidth
    steps, logs = 4 * np.log2(lengths / lengths.min()), fixed.logpdf()
    assert_allclose(steps, steps.round(), atol=1e-9)
    law, bulk = np.exp((logs.mean() - logs) / 2), abs(x) < 2
    assert np.ptp(np.log2(lengths / law)[bulk]) <= 0.25
    assert lengths[x.argmax()] > 4 * lengths.min()


@pytest.mark.parametrize("kernel", ["gaussian", "triweight"])
@pytest.mark.parametrize("bounds", [[(0, None)], [(0, 9)], [(0, None), (0, 9)]], ids=str)
def test_bounds(rng, kernel, bounds):
    x, at = (rng.exponential(size=(n, len(bounds))) % 9 for n in (100, 300))
    fit = ps.kernel_density(x, bandwidth="adaptive", kernel=kernel, bounds=bounds)
    expected = mixture(fit, x, at[:20], kernel, bounds=bounds, repeats=4)
    assert_within(fit.pdf(at)[:20], expected, expected)
    assert not fit.pdf(-at).any()


@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
def test_cdf_ppf_and_draws(rng, kernel):
    x, at, q = rng.standard_t(2, 200), np.linspace(-30, 30, 41), np.r_[1e-12, 0.01:1:0.07]
    fit = ps.kernel_density(x, bandwidth="adaptive", kernel=kernel)
    expected = kernel_cdf((at[:, None] - x) / fit.bandwidth, kernel).mean(axis=1)
    assert_within(fit.cdf(at), expected, expected)
    assert_allclose(fit.cdf(fit.ppf(q)), q, rtol=1e-8)
    ends = [(x - fit.bandwidth).min(), (x + fit.bandwidth).max()]
    assert_allclose(fit.ppf([0, 1]), [-np.inf, np.inf] if kernel == "gaussian" else ends)
    assert stats.kstest(fit.sample(20_000, rng=0)[:5000], fit.cdf).pvalue > 0.01


@pytest.mark.parametrize("options", [{"bounds": (0, 24)}, {"period": 24}], ids=str)
def test_the_distribution_between_walls_and_on_a_cycle(rng, options):
    x, at = rng.standard_t(2, 300) % 24, np.linspace(0, 24, 4801)
    fit = ps.kernel_density(x, bandwidth="adaptive", **options)
    if "period" in options:
        expected = sum(mixture(fit, x, at[::80] + 24 * turn) for turn in range(-9, 10))
        assert_within(fit.pdf(at)[::80], expected, expected)
    heights = fit.pdf(at)
    assert_allclose(fit.cdf(at[1:]), np.cumsum(heights[1:] + heights[:-1]) / 400, atol=1e-4)
    assert_allclose(fit.cdf(fit.ppf([0.1, 0.5, 0.9])), [0.1, 0.5, 0.9], rtol=1e-9)


@pytest.mark.parametrize("options", [{"metric": "earth"}, {"categorical": [1]}], ids=str)
def test_places_and_categories(rng, options):
    x = np.clip(5 * rng.standard_t(2, (300, 2)), -80, 80)
    if "categorical" in options:
        x[:, 1] = np.digitize(x[:, 0] + x[:, 1], [-3, 3])
    fit, expected = ps.kernel_density(x, bandwidth="adaptive", **options), 0
    for own in np.unique(fit.bandwidth, axis=0):
        rows = (fit.bandwidth == own).all(axis=1)
        # The other rows keep all the levels in view.
        part = ps.kernel_density(x, bandwidth=own, weights=np.where(rows, 1, 1e-200), **options)
        expected += rows.mean() * part.pdf()
    assert np.ptp(np.log2(fit.bandwidth[:, 0])) > 1
    assert_within(fit.pdf(), expected, 2 * expected)


def test_dates_missing_rows_and_rounded_values(rng):
    days = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.lognormal(size=99), unit="D"))
    days[5] = pd.NaT
    fit = ps.kernel_density(days, bandwidth="adaptive", nan_policy="omit")
    assert np.flatnonzero(np.isnat(fit.bandwidth)).tolist() == [5]
    seconds, lengths = (days - days[0]).dt.total_seconds(), fit.bandwidth / np.timedelta64(1, "s")
    assert fit.pdf()[0] == pytest.approx(np.nanmean(stats.norm.pdf(0, seconds, lengths)), rel=1e-9)
    assert ps.kernel_density(rng.poisson(4, 5000), bandwidth="adaptive").bandwidth.min() >= 0.5
