import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from reference.structured_definitions import penalised_design, penalised_solver
from scipy.signal import lfilter

import pysmooth as ps
from pysmooth._splines import solver


def wave(rng, n=400, noise=0.3):
    x = rng.random(n)
    return x, np.sin(6 * x) + rng.normal(0, noise, n)


def serial(rng, n, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n + 50))[50:]


def test_it_is_the_additive_model_of_one_term(rng):
    x, y = rng.random((200, 2)), rng.normal(size=200)
    assert_array_equal(
        ps.smoothing_spline(x[:, 0], y).predict(), ps.additive_model(x[:, 0], y).predict()
    )
    pair = ps.additive_model(x, y, interactions=[(0, 1)])
    assert_array_equal(ps.smoothing_spline(x, y).predict(), pair.predict())


@pytest.mark.parametrize("df", [2, 2.5, 8, 60])
def test_df_is_the_effective_df(rng, df):
    x, y = wave(rng)
    fit = ps.smoothing_spline(x, y, df=df)
    assert_allclose(fit.effective_df, df, 1e-6)
    if df == 2:
        assert_allclose(fit.predict(), np.polyval(np.polyfit(x, y, 1), x), atol=1e-9)


@pytest.mark.parametrize("degree", range(6))
@pytest.mark.parametrize("design", ["uniform", "normal", "gap", "cycle"])
def test_a_bandwidth_has_about_the_df_of_a_local_polynomial(rng, degree, design):
    x = rng.normal(0.5, 0.17, 1000) if design == "normal" else rng.random(1000)
    x = x + 0.5 * (x > 0.5) * (design == "gap")
    y = 30 * (np.polyval(np.ones(6), 2 * x - 1) + np.sin(40 * x)) + rng.normal(size=1000)
    for bandwidth in 0.03, 0.1:
        options = {
            "bandwidth": bandwidth,
            "degree": degree,
            "period": 1 if design == "cycle" else None,
        }
        ours = ps.smoothing_spline(x, y, noise="independent", **options).effective_df
        theirs = ps.local_polynomial(x, y, noise="independent", **options).effective_df
        assert_allclose(ours, theirs, 0.1 if degree or design in ("uniform", "cycle") else 0.25)


@pytest.mark.parametrize("degree", range(4))
def test_an_infinite_bandwidth_leaves_the_polynomial(rng, degree):
    x, y = wave(rng)
    fitted = ps.smoothing_spline(x, y, bandwidth=np.inf, degree=degree).predict()
    assert_allclose(fitted, np.polyval(np.polyfit(x, fitted, degree), x), atol=1e-9)
    assert_allclose(fitted, np.polyval(np.polyfit(x, y, degree), x), atol=0.1)


def test_lambda_runs_from_separate_curves_to_parallel_ones(rng):
    (x, y), second = wave(rng, 600), np.arange(600) % 2 == 1
    y, grid = y + second * np.sin(12 * x), np.linspace(0.1, 0.9, 30)

    def gap(pooling):
        fit = ps.smoothing_spline(np.c_[x, second], y, categorical=[1], bandwidth=[0.04, pooling])
        return fit.predict(np.c_[grid, grid > 0]) - fit.predict(np.c_[grid, grid < 0])

    errors = [np.std(gap(pooling) - np.sin(12 * grid)) for pooling in (0, 0.7, 1)]
    assert errors[0] < 0.1 < errors[1] < errors[2] and np.ptp(gap(1)) < 1e-9


@pytest.mark.parametrize("cycles", [15, 40])
def test_the_basis_grows_to_follow_a_fine_pattern(rng, cycles):
    x = rng.random(3000)
    truth = np.sin(2 * np.pi * cycles * x)
    fit = ps.smoothing_spline(x, y := truth + rng.normal(0, 0.5, 3000))
    assert np.std(fit.predict() - truth) < 0.15
    again = ps.smoothing_spline(x, y, bandwidth=fit.bandwidth, degree=fit.degree)
    assert_allclose(again.predict(), fit.predict(), atol=1e-4)


def test_beyond_the_rows_it_is_a_line_with_widening_limits(rng):
    fit, far = ps.smoothing_spline(*wave(rng)), np.array([1.1, 1.5, 1.9])
    assert_allclose(np.diff(fit.predict(far), 2), 0, atol=1e-12)
    limits = fit.interval(far)
    assert (np.diff(limits.standard_error) > 0).all()
    assert (limits.lower < np.sin(6 * far)).all() and (np.sin(6 * far) < limits.upper).all()


def test_bands_and_slopes_cover(rng):
    grid, bands, slopes = np.linspace(0.02, 0.98, 60), [], []
    for _ in range(40):
        fit = ps.smoothing_spline(*wave(rng))
        band, slope = fit.interval(grid, simultaneous=True), fit.interval(grid, derivative=1)
        bands.append((np.abs(np.sin(6 * grid) - band.center) < band.upper - band.center).all())
        slopes.append(np.abs(6 * np.cos(6 * grid) - slope.center) < slope.upper - slope.center)
    assert np.mean(bands) >= 0.9 and np.mean(slopes) > 0.92
    assert_allclose(slope.center, fit.gradient(grid))
    assert 2.6 < ((band.upper - band.center) / band.standard_error)[0] < 3.3


def test_serial_noise_is_generalised_least_squares(rng):
    days = np.datetime64("2024-01-01") + np.arange(500).astype("m8[D]")
    y = np.sin(np.arange(500) / 80) + 0.5 * serial(rng, 500, 0.7)
    fit = ps.smoothing_spline(days, y)
    rho = fit._model.solution.autoregression.correlation
    assert fit.noise == "serial" and 0.6 < rho < 0.8 and fit.effective_df < 10
    design, precisions, _ = penalised_design(fit)
    inverse = np.linalg.inv(rho ** np.abs(np.subtract.outer(np.arange(500), np.arange(500))))
    assert_allclose(
        fit.predict(), design @ penalised_solver(design, precisions, inverse) @ y, atol=1e-5
    )
    assert ps.smoothing_spline(days, y, noise="independent").effective_df > 20
    assert ps.smoothing_spline(np.arange(500), y).noise == "serial"
    assert ps.smoothing_spline(*wave(rng)).noise == "independent"
    per_day = (fit.predict(days[10]) - fit.predict(days[8])) / 2
    assert_allclose(fit.gradient(days[9]) * 86400, per_day, 1e-3)


@pytest.mark.parametrize("shared", [True, False])
def test_levels_are_separate_series_only_if_they_share_their_dates(rng, shared):
    step = np.arange(900) % 300 if shared else np.arange(900)
    level = np.arange(900) // 300 if shared else rng.integers(3, size=900)
    frame = pd.DataFrame(
        {"date": np.datetime64("2024-01-01") + step.astype("m8[D]"), "level": pd.Categorical(level)}
    )
    y, order = level + serial(rng, 900, 0.7), rng.permutation(900)
    fit = ps.additive_model(frame.iloc[order], y[order])
    assert 0.6 < fit._model.solution.autoregression.correlation < 0.8


def test_loading_solves_nothing(rng, monkeypatch):
    fit = ps.smoothing_spline(*wave(rng))
    monkeypatch.delattr(solver.Solver, "fit")
    assert_array_equal(pickle.loads(pickle.dumps(fit)).interval().upper, fit.interval().upper)


def test_its_plot_shows_the_mean_and_the_data(rng):
    x, y = wave(rng)
    (ax,) = ps.smoothing_spline(x, y + 100).plot(Figure().subplots())
    assert ax.get_legend_handles_labels()[1] == ["fit", "95% interval", "data"]
    assert ax.lines[0].get_ydata().min() > 98


@pytest.mark.parametrize("x", [np.ones((30, 3)), ["a", "b"] * 15])
def test_other_columns_are_refused(x):
    with pytest.raises(ValueError, match="use additive_model"):
        ps.smoothing_spline(x, np.arange(30))
