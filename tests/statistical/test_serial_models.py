"""Serial noise in every kernel regression, and beside other columns."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import pysmooth as ps
from pysmooth._models.quantile.objective import CheckLoss

DAY, DATE = np.arange(500.0), pd.date_range("2020-01-01", periods=500)
MEAN = 3 + np.sin(DAY / 70)


def serial(rng, n, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n))


def covered(limits, truth):
    return np.mean((limits.lower <= truth) & (truth <= limits.upper))


@pytest.mark.parametrize("case", ["numbers", "category", "quantile", "gamma", "poisson"])
def test_limits_hold(case):
    rng, shares = np.random.default_rng(0), []
    with_category = pd.DataFrame({"date": DATE, "shift": np.resize(["a", "b"], 500)})
    for _ in range(20):
        y = MEAN + 0.3 * serial(rng, 500, 0.8)
        if case in ("numbers", "category"):
            fit = ps.local_polynomial(DAY if case == "numbers" else with_category, y)
        elif case == "quantile":
            fit = ps.local_quantile(DATE, y)
        else:
            y = y if case == "gamma" else rng.poisson(100 * y)
            fit = ps.local_likelihood(DATE, y, family=case)
        assert fit.noise == "serial"
        shares.append(covered(fit.interval(), MEAN * (100 if case == "poisson" else 1)))
    assert np.mean(shares) > 0.88


def test_the_series_of_a_panel_are_taken_one_by_one():
    rng, shares = np.random.default_rng(1), []
    x = pd.DataFrame({"site": np.repeat(list("abc"), 250), "date": np.tile(DATE[:250], 3)})
    truth = np.tile(MEAN[:250], 3) + np.repeat([0, 2, 5], 250)
    for _ in range(8):
        noise = np.concatenate([serial(rng, 250, 0.7) for _ in range(3)])
        order = rng.permutation(750)
        fit = ps.local_polynomial(x.iloc[order], (truth + 0.3 * noise)[order])
        shares.append(covered(fit.interval(), truth[order]))
    assert np.mean(shares) > 0.88


def test_the_factor_on_the_variance_is_that_of_the_weights():
    """With two rows at each time that share no noise of their own, and a category between them."""
    rng = np.random.default_rng(2)
    x = pd.DataFrame({"day": np.arange(3000.0), "shift": rng.choice(["a", "b"], 3000)})
    options = {"bandwidth": {"day": 60, "shift": 0}}
    y = serial(rng, 3000, 0.6)
    errors = [
        ps.local_polynomial(x, y, noise=noise, **options).interval(x[500:2500:100]).standard_error
        for noise in ("serial", "independent")
    ]
    # A row's neighbours are of its own level half of the time: 1 + ρ / (1 − ρ).
    assert np.mean((errors[0] / errors[1]) ** 2) == pytest.approx(2.5, rel=0.2)


def test_a_rolling_slope_ignores_serial_noise():
    rng = np.random.default_rng(5)
    z, dates = serial(rng, 730, 0.9), pd.date_range("2020-01-01", periods=730)
    y = 2 * z + serial(rng, 730, 0.8)
    assert np.abs(ps.varying_coefficients(dates, y, z).coefficients()[:, 1] - 2).max() < 1
    serial_errors, plain = (
        ps.varying_coefficients(np.arange(730), y, z, bandwidth=100, noise=noise).standard_errors(
            365
        )
        for noise in ("auto", "independent")
    )
    assert (serial_errors > 1.8 * plain).all()


def test_drifting_slopes_do_not_hide_serial_noise():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 1500)
    z = rng.normal(size=1500)
    fit = ps.varying_coefficients(t, 2 * np.sin(6 * t) * z + 0.5 * serial(rng, 1500, 0.8), z)
    assert fit.noise == "serial" and fit.bandwidth > 0.01


@pytest.mark.parametrize("signal", ["steps", "chirp", "waves"])
def test_a_rough_signal_is_no_serial_noise(signal):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 2000)
    truth = {
        "steps": np.floor(13 * x**2) % 3,
        "chirp": np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)) * 4,
        "waves": np.sin(200 * x),
    }[signal]
    fit = ps.local_polynomial(x, truth + rng.normal(0, 0.2, 2000))
    assert fit.noise == "independent"
    assert np.mean((fit.predict() - truth) ** 2) < 0.6 * 0.2**2


@pytest.mark.parametrize("case", ["quantile", "poisson"])
def test_a_search_whose_pilot_declines_holds_out_blocks_of_time(case, monkeypatch):
    counts = np.rint(20 + 4 * serial(np.random.default_rng(0), 500, 0.8))
    if case == "quantile":
        monkeypatch.setattr(CheckLoss, "pilots", lambda *_: None)
        fit = ps.local_quantile(DAY, counts, noise="serial")
    else:
        # A response without events has no pilot.
        y = np.column_stack([counts, 0 * counts])
        fit = ps.local_likelihood(DAY, y, family="poisson", noise="serial")
    assert fit.bandwidth > 20
