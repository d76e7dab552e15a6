"""Ordinary data that is degenerate in some way stays exact, and on the fast routes."""

import numpy as np
import pytest
from reference.definitions import assert_within, kernel_weights, least_squares

import pysmooth as ps
from pysmooth._windows.sums import forced_route


def fast_and_careful(x, y, **options):
    """The fit at all rows with the share that was slow, and the careful route's fit at some."""
    some = np.arange(0, len(x), len(x) // 48)
    with forced_route(None) as served:
        fitted = ps.local_polynomial(x, y, **options).predict()
    with forced_route("careful"):
        careful = ps.local_polynomial(x, y, **options).predict(x[some])
    return fitted[some], careful, served["careful"] / len(x)


@pytest.mark.parametrize("levels", [2, 5])
@pytest.mark.parametrize("gap", [4, 6, 6.5, 7, 7.5, 8, 10, 50])
def test_levels_any_number_of_bandwidths_apart(rng, instruction_set, gap, levels):
    x = np.c_[rng.random(6000), rng.integers(levels, size=6000)]
    y = np.sin(6 * x[:, 0]) + x[:, 1] + rng.normal(0, 0.3, len(x))
    fitted, careful, slow = fast_and_careful(x, y, bandwidth=[0.1, 1 / gap])
    assert_within(fitted, careful, 0.3 + np.abs(careful))
    assert slow < (0.5 if 6 < gap < 8 else 0.02)


def test_a_far_level_still_counts_where_it_matters(rng):
    x = np.c_[rng.random(6000), rng.integers(2, size=6000)]
    fit = ps.local_polynomial(x, 2 * x[:, 0] + 3 * x[:, 1], bandwidth=[0.1, 0.1])
    at = x[:2000] + np.array([0, 0.01])
    np.testing.assert_allclose(fit.predict(at), 2 * at[:, 0] + 3 * at[:, 1], atol=1e-8)
    np.testing.assert_allclose(fit.gradient(x[:100]), np.tile([2, 3], (100, 1)), rtol=1e-7)
    far = ps.local_polynomial(x, x[:, 0], bandwidth=[0.2, 0.5], kernel="epanechnikov")
    assert (far.local_degree() == 0).all()


def test_an_indicator_has_no_square(rng, instruction_set):
    x = np.c_[rng.random(6000), rng.integers(2, size=6000)]
    y = np.sin(6 * x.sum(axis=1)) + rng.normal(0, 0.3, len(x))
    fitted, careful, slow = fast_and_careful(x, y, bandwidth=[0.1, 0.7], degree=2)
    assert slow < 0.02
    for i, point in enumerate(x[:: len(x) // 48]):
        u, v = (x - point).T
        root = np.sqrt(kernel_weights(x, point[None], np.array([0.1, 0.7]), "gaussian")[0])
        design = np.c_[np.ones(len(x)), u, v, u * u, u * v] * root[:, None]
        expected = np.linalg.lstsq(design, y * root, rcond=None)[0][0]
        np.testing.assert_allclose([fitted[i], careful[i]], expected, atol=1e-9)
    assert (ps.local_polynomial(x, y, bandwidth=[0.1, 0.7], degree=2).local_degree() == 1).all()


def test_a_column_in_other_units_adds_no_term(rng, instruction_set):
    celsius = rng.normal(size=(6000, 1))
    x, y = np.c_[celsius, 1.8 * celsius + 32], np.sin(celsius[:, 0]) + rng.normal(0, 0.3, 6000)
    fitted, _, slow = fast_and_careful(x, y, bandwidth=[0.3, 0.54])
    at = celsius[:: len(x) // 48]
    expected, sizes, _ = least_squares(
        celsius, y, at, kernel_weights(celsius, at, 0.3 / np.sqrt(2), "gaussian"), 1
    )
    assert_within(fitted, expected[:, 0], sizes)
    assert slow < 0.02


@pytest.mark.parametrize("departure", ["one row", "faint"])
def test_a_nearly_dependent_column_keeps_its_term(rng, departure):
    x = rng.random((3000, 1)).repeat(2, axis=1)
    if departure == "one row":
        x[1001] = 0.5, 0.6
    else:
        x[:, 1] += rng.normal(0, 1e-4, len(x))
    fit = ps.local_polynomial(x, x[:, 1] - x[:, 0], bandwidth=0.2)
    np.testing.assert_allclose(fit.predict([[0.5, 0.55]]), 0.05, rtol=1e-5)


@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize("size", [1e9, 1e20, 1e200])
def test_a_few_giants_leave_the_rest_to_the_series(rng, instruction_set, dim, size):
    x, y = rng.random((20_000, dim)), rng.normal(size=20_000)
    y[[5, 77, 1234]] = size, -size / 3, size / 1000
    with forced_route(None) as served:
        fitted = ps.local_polynomial(x, y, bandwidth=0.05).predict()
    assert served["series"] + served["interpolated"] > 0.95 * len(x)
    at = x[::401]
    expected, sizes, _ = least_squares(x, y, at, kernel_weights(x, at, 0.05, "gaussian"), 1)
    assert_within(fitted[::401], expected[:, 0], sizes)


def test_steep_weights(rng, instruction_set):
    x = rng.random((16_000, 2))
    y, w = np.sin(6 * x.sum(axis=1)) + rng.normal(0, 0.3, len(x)), np.exp(-30 * x[:, 0])
    with forced_route(None) as served:
        fitted = ps.local_polynomial(x, y, weights=w, bandwidth=0.2).predict()
    assert served["series"] + served["tilted"] > 0.99 * len(x)
    at = x[::401]
    expected, sizes, _ = least_squares(x, y, at, kernel_weights(x, at, 0.2, "gaussian") * w, 1)
    assert_within(fitted[::401], expected[:, 0], sizes)


@pytest.mark.parametrize("degree", [1, 2])
def test_kept_moments_take_the_fast_routes(rng, instruction_set, degree):
    x = rng.random((12_000, 2))
    y = np.sin(6 * x.sum(axis=1)) + rng.normal(0, 0.3, len(x))
    left, options = x[:, 0] < 0.5, {"bandwidth": 0.15, "degree": degree}
    with forced_route(None) as served:
        whole = ps.local_moments(x, y, x[:3000], **options)
    assert served["careful"] < 300
    at = x[:3000:60]
    halves = [ps.local_moments(x[rows], y[rows], at, **options) for rows in (left, ~left)]
    expected, sizes, _ = least_squares(x, y, at, kernel_weights(x, at, 0.15, "gaussian"), degree)
    assert_within(whole.solve()[::60], expected[:, 0], sizes)
    assert_within((halves[0] + halves[1]).solve(), expected[:, 0], sizes)
