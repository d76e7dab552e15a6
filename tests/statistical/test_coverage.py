"""Intervals and bands cover the truth as often as they say."""

import numpy as np
import pytest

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
