"""Interpolation between queries and condensed points, against the definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.definitions import SHAPES, assert_within, kernel_weights, least_squares, make_points

import pysmooth as ps
from pysmooth import _core
from pysmooth._base.runtime import make_run
from pysmooth._windows.kernels import GAUSSIAN
from pysmooth._windows.space import make_space
from pysmooth._windows.sums import forced_route
from pysmooth._windows.window import Window


def noisy_sine(rng, x):
    return np.sin(6 * x[:, 0]) + rng.normal(0, 0.3, len(x))


@pytest.mark.parametrize("offset", [0, 1.7e9])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("degree", [0, 1, 2])
def test_dense_queries_are_interpolated(rng, instruction_set, degree, weighted, offset):
    x = rng.random((20_001, 1))
    y, w = noisy_sine(rng, x), rng.uniform(0.5, 2, len(x)) if weighted else None
    x += offset
    fit = ps.local_polynomial(x, np.c_[y, 5 - y], weights=w, degree=degree, bandwidth=0.05)
    with forced_route(None) as served:
        fitted = fit.predict()
    assert served["interpolated"] > 0.9 * len(x)
    some = np.r_[0 : len(x) : 499, x.argmin(), x.argmax()]
    weights = kernel_weights(x, x[some], 0.05, "gaussian") * (w if weighted else 1)
    expected, sizes, _ = least_squares(x, y, x[some], weights, degree)
    assert_within(fitted[some, 0], expected[:, 0], sizes)
    assert_within(fitted[some, 1], 5 - expected[:, 0], 5)
    if degree > 0:
        assert_within(fit.gradient()[some, 0].ravel(), expected[:, 1], sizes / 0.05)


@pytest.mark.parametrize("shape", SHAPES)
def test_gaps_and_tails_fall_back(rng, instruction_set, shape):
    x = make_points(rng, shape, 8000, 1)
    x[x > np.median(x)] += 0.3
    values, at = rng.normal(size=len(x)), np.linspace(-0.5, 2, 60_000)[:, None]
    with forced_route(None) as served:
        sums = ps.kernel_sum(x, at, values=values, bandwidth=0.03)
    assert 0 < served["interpolated"] < len(at)
    weights = kernel_weights(x, at[::201], 0.03, "gaussian")
    assert_within(sums[::201], weights @ values, weights @ np.abs(values))


def test_widened_windows_keep_their_own_radius(rng):
    x = rng.normal(size=(6000, 1))
    y, at = noisy_sine(rng, x), np.linspace(-6, 6, 40_000)
    fit = ps.local_polynomial(x, y, bandwidth=0.1, min_neighbors=8)
    with forced_route(None) as served:
        fitted = fit.predict(at)
    assert served["interpolated"] > len(at) / 3
    with forced_route("direct"):
        assert_within(fitted[::37], fit.predict(at[::37]), 1 + np.abs(fitted[::37]))


@pytest.mark.parametrize("giant", [0, 1e12])
@pytest.mark.parametrize("chosen", [None, np.arange(0, 12_000, 2)])
def test_each_point_is_left_out_of_its_interpolated_fit(rng, instruction_set, chosen, giant):
    x, run = rng.random((12_000, 1)), make_run(1)
    y, w = 3 + noisy_sine(rng, x), rng.uniform(0.5, 2, len(x))
    y[0] += giant
    space, model = make_space(x, np.array([0.08]), GAUSSIAN, None), Window(GAUSSIAN, 1)
    left_out = _core.LeaveOut(
        _core.Locations(x, run),
        space,
        model,
        w,
        y[:, None],
        run,
        by_location=True,
        least=0,
        least_response=0,
    )
    with forced_route(None) as served:
        fitted = left_out.predict(space.squared_radius, chosen, run)[:, 0]
    assert served["interpolated"] > len(fitted) / 4
    rows = (np.arange(len(x)) if chosen is None else chosen)[::300]
    weights = kernel_weights(x, x[rows], 0.08, "gaussian") * w
    weights[np.arange(len(rows)), rows] = 0
    expected, sizes, _ = least_squares(x, y, x[rows], weights, 1)
    assert_within(fitted[::300], expected[:, 0], sizes)


@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from(SHAPES),
    bandwidth=st.floats(0.02, 30),
    unit=st.sampled_from([1e-100, 1.0, 3e7]),
    ordered=st.booleans(),
)
def test_condensed_points_give_the_same_sums(seed, shape, bandwidth, unit, ordered):
    rng = np.random.default_rng(seed)
    x = make_points(rng, shape, 9000, 1) * unit
    x, at = np.sort(x, axis=0) if ordered else x, rng.uniform(-0.3, 1.3, (20, 1)) * unit
    values = np.c_[np.full(len(x), 0.1), rng.standard_cauchy(len(x))]
    weights = kernel_weights(x, at, bandwidth * unit, "gaussian")
    for route in ("interpolated", "series"):
        with forced_route(route):
            sums = ps.kernel_sum(x, at, values=values, bandwidth=bandwidth * unit)
        assert_within(sums, weights @ values, weights @ np.abs(values))
