"""Intervals and bands cover the truth as often as they say."""

import warnings

import numpy as np
import pytest
from scipy.signal import lfilter

import pysmooth as ps

GRID = np.linspace(0, 1, 41)


def peak(x):
    return np.sin(2 * np.pi * x) + np.exp(-100 * (x - 0.5) ** 2)


def sample(rng, n=300):
    x = rng.random(n)
    return x, peak(x) + rng.normal(0, 0.2 + 0.6 * x)


def covers(limits, truth):
    return (limits.lower <= truth) & (truth <= limits.upper)


@pytest.mark.parametrize("skewed", [False, True])
def test_coverage_of_the_default_fit(rng, skewed):
    points, bands = [], []
    for _ in range(120):
        x, y = sample(rng, 500)
        fit = ps.local_polynomial(x, peak(x) + rng.exponential(0.5, 500) - 0.5 if skewed else y)
        points.append(covers(fit.interval(GRID), peak(GRID)))
        bands.append(covers(fit.interval(GRID, simultaneous=True), peak(GRID)).all())
    assert 0.93 <= np.mean(points) <= 0.97
    assert np.mean(bands) >= 0.91


def test_coverage_when_tied_rows_share_an_effect(rng):
    places, hits = np.linspace(0, 1, 60), []
    for _ in range(100):
        y = np.repeat(np.sin(4 * places) + rng.normal(0, 0.2, 60), 40) + rng.normal(0, 0.5, 2400)
        limits = ps.local_polynomial(np.repeat(places, 40), y).interval(GRID)
        hits.append(covers(limits, np.sin(4 * GRID)))
    assert 0.9 <= np.mean(hits) <= 0.97


def test_lowess_covers_despite_outliers(rng):
    hits, widths = [], []
    for _ in range(100):
        x = rng.random(300)
        y = x**2 + rng.normal(0, 0.3, 300) + 50 * (np.arange(300) < 6)
        limits = ps.lowess(x, y, span=0.4).interval(GRID)
        hits.append(covers(limits, GRID**2))
        widths.append(limits.upper - limits.lower)
    assert 0.93 <= np.mean(hits) <= 0.98
    assert np.median(widths) < 0.3


def test_coverage_of_a_slope(rng):
    hits, slope = [], (peak(GRID + 1e-6) - peak(GRID - 1e-6)) / 2e-6
    for _ in range(40):
        hits.append(
            covers(ps.local_polynomial(*sample(rng, 2000)).interval(GRID, derivative=1), slope)
        )
    assert 0.92 <= np.mean(hits) <= 0.98


@pytest.mark.parametrize("count", [15, 50])
def test_coverage_with_clusters(rng, count):
    hits, clusters = [], np.repeat(np.arange(count), 10)
    for _ in range(50):
        x = rng.random(10 * count)
        y = peak(x) + rng.normal(0, 0.5, count)[clusters] + rng.normal(0, 0.5, 10 * count)
        hits.append(covers(ps.local_polynomial(x, y, clusters=clusters).interval(GRID), peak(GRID)))
    assert 0.92 <= np.mean(hits) <= 0.985


def test_coverage_and_error_under_serial_noise_with_missing_rows(rng):
    points, bands, errors = [], [], []
    for _ in range(40):
        x, kept = np.linspace(0, 1, 500), rng.random(500) > 0.2
        y = peak(x) + lfilter([0.75**0.5], [1, -0.5], rng.normal(0, 0.3 + 0.4 * x))
        fit = ps.local_polynomial(x[kept], y[kept], noise="serial")
        points.append(covers(fit.interval(GRID), peak(GRID)))
        bands.append(covers(fit.interval(GRID, simultaneous=True), peak(GRID)).all())
        fixed = (ps.local_polynomial(x[kept], y[kept], bandwidth=h) for h in (0.025, 0.035, 0.05))
        errors.append([np.mean((each.predict(x) - peak(x)) ** 2) for each in (fit, *fixed)])
    assert 0.92 <= np.mean(points) <= 0.98
    assert np.mean(bands) >= 0.9
    chosen, *others = np.mean(errors, axis=0)
    assert chosen < 1.4 * min(others)


def test_serial_noise_is_told_from_independent(rng):
    x, found = np.linspace(0, 1, 500), {0: 0, 0.5: 0}
    for correlation in [*found] * 50:
        y = peak(x) + lfilter([0.4], [1, -correlation], rng.normal(size=500))
        found[correlation] += ps.local_polynomial(x, y).noise == "serial"
    assert found[0] <= 1 and found[0.5] > 45
