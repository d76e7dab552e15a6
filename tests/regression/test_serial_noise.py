import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import KERNELS
from reference.interval_definitions import smoother_matrix
from scipy.linalg import toeplitz
from scipy.signal import lfilter

import pysmooth as ps
from pysmooth._base.frozen import restore
from pysmooth._base.runtime import make_run
from pysmooth._core import may_be_serial
from pysmooth._noise import variances
from pysmooth._noise.series import model_series

GRID = np.linspace(0, 1, 21)
DAYS = pd.date_range("2024-01-01", periods=400)


def series(rng, n=400, recursive=(1, -0.6), moving=(1,)):
    x = np.linspace(0, 1, n)
    return x, np.sin(6 * x) + lfilter(moving, recursive, rng.normal(0, 0.3, n))


def covariance(x, y, weights=None):
    """Of weight × noise, from the impulse response of the fitted model."""
    noise = model_series(x[:, None], y[:, None], weights, make_run(1))
    (spectrum,), sizes = noise.spectra, noise.sizes[:, 0]
    impulse = lfilter(
        [1, spectrum.moving], [1, -spectrum.first, -spectrum.second], np.eye(1, 2000)[0]
    )
    lagged = np.correlate(impulse, impulse, "full")[1999:][: len(x)]
    return sizes * toeplitz(lagged / lagged[0]) * sizes[:, None]


@pytest.mark.parametrize(
    ("recursive", "moving"),
    [((1, -0.6), (1,)), ((1, 0.5), (1,)), ((1, -1.1, 0.5), (1,)), ((1, -0.8), (1, -0.4))],
)
@pytest.mark.parametrize("n", [20_000, 33_301])
def test_the_model_is_recovered(rng, recursive, moving, n):
    x, y = series(rng, n, recursive, moving)
    noise = model_series(x[:, None], y[:, None], None, make_run(1))
    impulse = 0.3 * lfilter(moving, recursive, np.eye(1, 200)[0])
    first, second, at_lag_one = noise.recursions[0]
    correlations = [1, at_lag_one]
    for _ in range(3):
        correlations.append(first * correlations[-1] + second * correlations[-2])
    found = noise.sizes.mean() ** 2 * np.array(correlations)
    assert_allclose(found, np.correlate(impulse, impulse, "full")[199:204], atol=0.1 * found[0])


@given(
    seed=st.integers(0, 10**6),
    kernel=st.sampled_from(list(KERNELS)),
    shape=st.sampled_from([(0, 0), (1, 0), (1, 1), (2, 2)]),
    recursive=st.sampled_from([(1, -0.7), (1, -1.1, 0.5)]),
    weighted=st.booleans(),
)
def test_variance_equals_its_definition(seed, kernel, shape, recursive, weighted):
    rng, (degree, order) = np.random.default_rng(seed), shape
    x, y = np.sort(rng.random(250)), series(rng, 250, recursive)[1]
    weights, h = rng.uniform(0.5, 0.99, 250) if weighted else None, rng.uniform(0.2, 0.3)
    shuffle, w = rng.permutation(250), 1.0 if weights is None else weights
    options = {"degree": degree, "kernel": kernel, "bandwidth": h, "noise": "serial"}
    given_weights = None if weights is None else weights[shuffle]
    fit = ps.local_polynomial(x[shuffle], y[shuffle], weights=given_weights, **options)
    higher = order + 2 if order else degree + 1
    rows = smoother_matrix(x, GRID, h, kernel, higher, w, (0,) * order)[0] / w
    expected = np.einsum("mi,ij,mj->m", rows, covariance(x, y, weights), rows)
    assert_allclose(fit.interval(GRID, derivative=order).standard_error ** 2, expected, rtol=1e-7)


def test_each_response_has_its_own_noise(rng, instruction_set):
    x, y = series(rng)
    columns = [y, x + rng.normal(size=400), series(rng, 400, (1, -1, 0.5))[1]]
    options = {"bandwidth": 0.05, "noise": "serial"}
    limits = ps.local_polynomial(x, np.column_stack(columns), **options).interval(GRID)
    for c, column in enumerate(columns):
        alone = ps.local_polynomial(x, column, **options).interval(GRID)
        assert_allclose(limits.upper[:, c], alone.upper, rtol=1e-8)
    plain = ps.local_polynomial(x, columns[1], bandwidth=0.05).interval(GRID)
    assert_allclose(limits.upper[:, 1], plain.upper, rtol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"span": "auto"},
        {"degree": 0, "kernel": "uniform"},
        {"degree": 2, "kernel": "epanechnikov"},
        {"iterations": 2},
        {"weights": np.random.default_rng(0).uniform(0.2, 1, 400)},
    ],
)
def test_the_choice_does_not_follow_the_noise(rng, options):
    x, y = series(rng, recursive=(1, -0.7))
    serial, tied = (ps.local_polynomial(x, y, noise=n, **options) for n in ("serial", "tied"))
    assert serial.effective_df < 16 < tied.effective_df


def test_gaps_repeated_times_and_wild_rows_of_little_weight(rng):
    x, y = series(rng, 600)
    expected = ps.local_polynomial(x, y, noise="serial")
    error, kept = expected.interval(0.2).standard_error, (x < 0.45) | (x > 0.65)
    wild = rng.random(600) < 0.05
    for rows, values, weights in [
        (x[kept], y[kept], None),
        (np.repeat(x, 3), np.repeat(y, 3) + rng.normal(0, 0.1, 1800), None),
        (x, y + wild * rng.normal(0, 30, 600), np.where(wild, 1e-4, 1)),
    ]:
        fit = ps.local_polynomial(rows, values, weights=weights, noise="serial")
        assert 0.6 < fit.bandwidth / expected.bandwidth < 1.6
        assert 0.7 < fit.interval(0.2).standard_error / error < 1.4


def test_a_gap_in_a_steep_signal_is_not_correlation(rng):
    x = np.sort(np.r_[rng.uniform(0, 0.4, 200), rng.uniform(0.6, 1, 200)])
    y = 30 * np.sin(7 * x) + rng.normal(size=400)
    assert model_series(x[:, None], y[:, None], None, make_run(1)).spectra == [None]


def test_many_rows_are_interpolated_closely(rng, monkeypatch):
    x, y = series(rng, 6000, (1, -0.9))
    rough = ps.local_polynomial(x, y, bandwidth=0.03, noise="serial").interval(x[::31])
    monkeypatch.setattr(variances, "MOST_EXACT", 10**6)
    exact = ps.local_polynomial(x, y, bandwidth=0.03, noise="serial").interval(x[::31])
    misses = np.abs(rough.standard_error / exact.standard_error - 1)
    assert 0 < np.median(misses) < 0.005 and misses.max() < 0.05


def test_what_auto_means(rng):
    x, y = rng.random(400), rng.normal(size=400)
    for rows, options, expected in [
        (x, {}, "independent"),
        (np.r_[x[1:], x[1]], {}, "tied"),
        (x, {"noise": "tied"}, "tied"),
        (x.round(1), {"noise": "independent"}, "independent"),
        (DAYS, {}, "serial"),
        (DAYS - DAYS[0], {}, "independent"),
        (DAYS, {"clusters": np.arange(400) % 9}, "independent"),
        (pd.DataFrame({"day": DAYS, "x": x}), {}, "serial"),
    ]:
        fit = ps.lowess(rows, y, **options)
        assert fit.noise == pickle.loads(pickle.dumps(fit)).noise == expected


def test_dates_equal_numbers_and_named_selectors_keep_their_values(rng):
    y, day = series(rng)[1], np.timedelta64(1, "D")
    dated, plain = ps.local_polynomial(DAYS, y), ps.local_polynomial(range(400), y, noise="serial")
    assert_allclose(dated.bandwidth / day, plain.bandwidth, rtol=1e-6)
    assert_allclose(dated.interval().upper, plain.interval().upper, rtol=1e-5)
    slopes = dated.interval(derivative=1).standard_error
    assert_allclose(slopes * 86400, plain.interval(derivative=1).standard_error, rtol=1e-5)
    for name in "cv", "plugin", "adaptive":
        expected = ps.local_polynomial(DAYS, y, bandwidth=name, noise="tied").bandwidth
        assert_array_equal(ps.local_polynomial(DAYS, y, bandwidth=name).bandwidth, expected)


def test_an_earlier_pickle_does_not_become_serial(rng):
    earlier = ps.local_polynomial(DAYS, series(rng)[1], noise="independent")
    (kind, _, state), later = earlier.__reduce__()[1], ("noise", "noise_settled", "clusters")
    fit = restore(kind, 2, {k: v for k, v in state.items() if k not in later})
    assert (fit.noise, fit.bandwidth) == ("independent", earlier.bandwidth)
    assert_array_equal(fit.interval().upper, earlier.interval().upper)


@pytest.mark.parametrize("n", [1, 2, 15, 16, 17, 40])
@pytest.mark.parametrize("unit", [0, 1e-200, 1e200])
def test_short_flat_and_extreme_series(rng, n, unit):
    y = rng.normal(size=n).cumsum()
    fit, plain = (ps.local_polynomial(DAYS[:n], y * size) for size in (unit, 1))
    assert_allclose(fit.predict(), plain.predict() * unit, rtol=1e-5)


def test_numbers_become_serial_on_evidence(rng):
    (x, y), order, long = series(rng), rng.permutation(400), series(rng, 30_000)
    for rows in (x[order], y[order]), (np.arange(1000.0), rng.normal(size=1000).cumsum()), long:
        assert ps.local_polynomial(*rows).noise == "serial"
    found, told = (ps.local_polynomial(x, y, bandwidth=0.05, noise=n) for n in ("auto", "serial"))
    for fit in found, pickle.loads(pickle.dumps(found)):
        assert_array_equal(fit.interval(GRID).upper, told.interval(GRID).upper)
    assert ps.local_polynomial(x, y, noise="tied").noise == "tied"
    for quiet in np.sin(40 * x), x > 0.5, np.sin(40 * x) + rng.normal(0, 0.05, 400):
        assert ps.local_polynomial(x, quiet).noise == "independent"


def test_the_screen_spares_white_noise_the_full_test(rng):
    white = rng.normal(size=(1000, 200))
    assert sum(map(may_be_serial, white)) < 10
    assert sum(map(may_be_serial, lfilter([1], [1, -0.5], white))) > 950


def test_bad_arguments(rng):
    x, y = rng.random((50, 2)), rng.random(50)
    with pytest.raises(ValueError, match='noise="serial" does not combine with period'):
        ps.local_polynomial(x, y, noise="serial", period=[1, None])
    with pytest.raises(ValueError, match="noise must be one of"):
        ps.kernel_regression(x, y, noise="ar1")
    with pytest.raises(TypeError, match="noise must be one of"):
        ps.lowess(x, y, noise=0.5)
