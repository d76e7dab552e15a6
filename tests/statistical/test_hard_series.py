"""Series that each need one of the special rules of the model of serial noise."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import pysmooth as ps
from pysmooth._base.runtime import make_run
from pysmooth._noise import variances
from pysmooth._noise.cycles import find_frequencies, without_cycles
from pysmooth._noise.noise import SERIAL
from pysmooth._noise.series import model_series
from pysmooth._noise.timeline import series_of


def serial(rng, n, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n + 100))[100:]


def model(y):
    return model_series(np.arange(len(y), dtype=float)[:, None], y[:, None], None, make_run(1))


def timeline(x, y):
    fit = ps.kernel_regression(x, y, bandwidth=1, noise="serial")
    return SERIAL.timeline(fit._rows, make_run(1))


def test_a_pickle_keeps_the_band_of_a_short_cycle(rng):
    x = np.arange(120.0)
    fit = ps.local_polynomial(x, np.sin(x * np.pi / 2) + rng.normal(0, 0.1, 120))
    loaded = pickle.loads(pickle.dumps(fit))
    assert np.median(fit.interval().standard_error) < 0.15
    assert_array_equal(loaded.interval().upper, fit.interval().upper)
    assert_array_equal(loaded.prediction_interval().upper, fit.prediction_interval().upper)


def test_a_harmonic_on_a_steep_trend_gets_no_absurd_band(rng):
    t = np.linspace(0, 1, 150)
    trend = 4 * np.sin(2 * np.pi * t) + 4 * np.exp(-100 * (t - 0.5) ** 2)
    for cycles in np.linspace(10, 14, 9):
        season = np.sin(2 * np.pi * cycles * t) + 0.4 * np.cos(4 * np.pi * cycles * t)
        limits = ps.local_polynomial(t, trend + season + rng.normal(0, 0.3, 150)).interval()
        assert np.median(limits.upper - limits.lower) < 5


def test_weak_correlation_in_many_rows_is_found(rng):
    assert ps.local_polynomial(np.arange(3000), serial(rng, 3000, 0.2)).noise == "serial"


def test_a_curve_without_noise_is_not_serial():
    t = np.linspace(0, 1, 200)
    for y in np.abs(np.sin(9 * t)), np.sqrt(t) * np.sin(2 / (t + 0.1)), np.sin(70 * t):
        assert ps.local_polynomial(t, y).noise == "independent"


def test_short_white_noise_and_steps_are_seldom_serial(rng):
    def serial_among(series):
        fits = (ps.local_polynomial(np.arange(len(y)), y, bandwidth=9) for y in series)
        return sum(fit.noise == "serial" for fit in fits)

    steps = np.floor(np.linspace(4, 14, 100)[:, None] * np.linspace(0, 1, 200) ** 2) % 3
    assert serial_among(steps + rng.normal(0, 0.1, steps.shape)) < 8
    assert serial_among(rng.normal(size=(1500, 60))) < 4


def test_slow_noise_under_white_noise_keeps_its_long_run_variance(rng):
    models = (model(serial(rng, 3000, 0.8) + rng.normal(size=3000)) for _ in range(10))
    assert np.mean([noise.inflation(0) for noise in models]) == pytest.approx(5, rel=0.15)


def test_persistence_is_limited(rng):
    for _ in range(10):
        noise = model(rng.normal(size=400).cumsum() + rng.normal(0, 2, 400))
        (spectrum,) = noise.spectra
        most = 0.8 if spectrum.moving else np.exp(-20 / 400)
        assert spectrum.first / (1 - spectrum.second) <= most + 1e-12
        assert noise.restrained_inflation(0) <= 400 / 50
    assert model(rng.normal(size=200).cumsum()).spectra[0].first <= np.exp(-20 / 200)


def test_a_short_series_still_allows_for_its_correlation(rng):
    inflations = [model(serial(rng, 100, 0.7)).restrained_inflation(0) for _ in range(9)]
    assert np.median(inflations) == 3


def test_the_freedom_is_that_of_the_low_frequencies_and_counts_half(rng):
    noise = model(serial(rng, 40_000, 0.5))
    assert noise.spectra[0].freedom < 4800
    assert noise.freedom[0] == pytest.approx(noise.spectra[0].freedom / 2, rel=0.1)


def test_the_size_of_serial_noise_may_change(rng):
    sizes = np.linspace(0.3, 3, 2000)
    found = model(sizes * serial(rng, 2000, 0.5)).sizes[:, 0]
    assert_allclose(found[200::400], sizes[200::400], rtol=0.25)


def test_slow_noise_seldom_passes_for_a_cycle(rng):
    x = np.arange(400.0)
    assert sum(len(find_frequencies(x, serial(rng, 400, 0.7))) > 0 for _ in range(100)) < 12


def test_a_wave_that_repeats_seldom_is_trend(rng):
    t = np.linspace(0, 1, 400)
    assert not len(find_frequencies(t, np.sin(8 * np.pi * t) + rng.normal(0, 0.1, 400)))


def test_a_growing_cycle_on_a_trend_is_removed(rng):
    t = np.linspace(0, 1, 300)
    trend = 20 * np.sin(5 * t) + rng.normal(0, 0.1, 300)
    frequencies, rest = without_cycles(t, trend + (0.5 + 2 * t) * np.sin(2 * np.pi * 30.4 * t))
    assert frequencies[0] == pytest.approx(30.4, abs=0.1)
    assert np.std(rest - trend) < 0.07


def test_a_cycle_whose_length_varies_is_removed(rng):
    t, left = np.linspace(0, 1, 300), []
    for _ in range(10):
        cycle = np.sin(2 * np.pi * 28 * t + rng.normal(0, 0.2, 300).cumsum())
        noise = rng.normal(0, 0.3, 300)
        left.append(np.var((without_cycles(t, cycle + noise)[1] - noise)[30:-30]) / cycle.var())
    assert np.mean(left) < 0.3


def test_a_few_shared_times_make_no_panel(rng):
    times = np.r_[np.arange(300), np.arange(0, 300, 15)]
    x = pd.DataFrame({"day": times, "shift": rng.choice(["a", "b"], 320)})
    fit = ps.kernel_regression(x, rng.normal(size=320), bandwidth=1)
    assert not series_of(fit._rows, times).any()


def test_one_odd_series_does_not_stand_for_a_panel(rng):
    x = pd.DataFrame({"day": np.tile(np.arange(400), 3), "site": np.repeat(list("abc"), 400)})
    y = np.concatenate([serial(rng, 400, rho) for rho in (0, 0.7, 0.7)])
    assert timeline(x, y).blocks() is not None


def test_other_columns_do_not_hide_serial_noise(rng):
    site = np.repeat([0, 1, 2], 300)
    load = rng.random(900) + 0.2 * site
    x = pd.DataFrame({"day": np.tile(np.arange(300), 3), "site": np.array(list("abc"))[site]})
    found = timeline(x.assign(load=load), site + 3 * load**2 + 0.2 * serial(rng, 900, 0.7))
    assert found._model.inflation(0) == pytest.approx(1.7 / 0.3, rel=0.3)
    # Persistent noise needs long blocks, but twenty of them must remain.
    assert found.blocks().max() + 1 == 20


@pytest.mark.parametrize("case", ["wide windows", "doses", "two columns"])
def test_interpolated_variances_stay_close(rng, monkeypatch, case):
    rows = 6000
    x, clusters = np.linspace(0, 1, rows), rng.integers(100, size=rows)
    y, options = rng.normal(size=100)[clusters] + rng.normal(size=rows), {"clusters": clusters}
    at = np.linspace(0, 1, 11).round(1)
    if case == "wide windows":
        y = serial(rng, rows, 0.8) * (1 + 0.8 * np.sin(9 * x))
        options = {"noise": "serial", "bandwidth": 0.5}
    elif case == "doses":
        x, options["bandwidth"], options["kernel"] = x.round(1), 0.001, "uniform"
    else:
        x, options["bandwidth"] = rng.random((rows, 2)), 0.12
        # The variance changes fastest at an edge.
        at = np.c_[np.linspace(0.1, 0.9, 9), np.zeros(9)]

    def errors():
        return ps.local_polynomial(x, y, **options).interval(at).standard_error

    rough = errors()
    monkeypatch.setattr(variances, "MOST_EXACT", 10**6)
    misses = np.abs(rough / errors() - 1)
    assert misses.mean() < (0.027 if case == "two columns" else 0.003)
