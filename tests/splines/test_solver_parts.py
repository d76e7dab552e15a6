"""Penalties, the marginal likelihood and the models of noise, against plain definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import SHAPES, make_points
from reference.structured_definitions import spline_matrix, term_matrix

from pysmooth import _core
from pysmooth._splines.families import Response
from pysmooth._splines.knots import Spread
from pysmooth._splines.marginal import Equations, Posterior, maximise
from pysmooth._splines.newton import Limits
from pysmooth._splines.rank import factor_independent, independent_columns
from pysmooth._splines.roughness import find_modes
from pysmooth._splines.sandwich import Scores
from pysmooth._splines.serial import Autoregression, SerialProducts, Series
from pysmooth._splines.terms import Smooth, model_matrix


def spline_for(values, intervals, period=0.0):
    bounds = np.array([values.min(), values.max()])
    return Spread.of(values[:, None], 0, period, bounds).spline(intervals)


@pytest.mark.parametrize("degree", range(6))
@pytest.mark.parametrize("period", [0.0, 1.0])
def test_even_knots_have_the_penalty_of_differences(rng, degree, period):
    modes = find_modes(spline_for(rng.random(500), 12, period), degree)
    coordinates = rng.normal(size=(len(modes.roughness), 5))
    coefficients = modes.vectors @ coordinates
    if period:
        assert_allclose(coefficients[12:], coefficients[:3], atol=1e-12)
        coefficients = coefficients[np.arange(12 + degree + 1) % 12]
    squares = np.square(np.diff(coefficients, degree + 1, axis=0)).sum(axis=0)
    ratios = squares / (modes.roughness @ coordinates**2)
    assert_allclose(ratios, ratios[0])


@pytest.mark.parametrize("degree", range(4))
def test_polynomials_have_no_roughness_on_uneven_knots(rng, degree):
    x = rng.lognormal(size=500)
    spline = spline_for(x, 20)
    modes = find_modes(spline, degree)
    smooth = spline_matrix(spline, x) @ modes.vectors[:, modes.roughness == 0]
    assert not spline.even and smooth.shape[1] == degree + 1
    assert_allclose(
        smooth @ np.linalg.lstsq(smooth, x**degree, rcond=None)[0], x**degree, atol=1e-8
    )


@settings(max_examples=20)
@given(st.sampled_from(SHAPES), st.sampled_from([3, 40, 3000, 70_000]), st.integers(0, 2**32))
def test_knots_ascend_over_the_range_whatever_the_order_of_the_rows(shape, rows, seed):
    rng = np.random.default_rng(seed)
    x = make_points(rng, shape, rows, 1).ravel()
    spline = spline_for(x, 40)
    assert (np.diff(spline.knots) > 0).all()
    scaled = x * spline.scale - spline.shift
    assert spline.knots[0] <= scaled.min() and scaled.max() <= spline.knots[-1]
    other = spline_for(rng.permutation(x), 40)
    assert_allclose(other.knots + other.shift, spline.knots + spline.shift, 1e-12, 1e-14)


@pytest.mark.parametrize("dispersion", [None, 0.7])
def test_the_marginal_likelihood_and_its_derivatives(rng, dispersion):
    design, y = rng.normal(size=(30, 9)), rng.normal(size=30)
    penalties = rng.random((3, 9)) * (rng.random((3, 9)) < 0.6) + np.eye(3)[:, np.arange(9) % 3]
    products = np.c_[y, design].T @ np.c_[y, design]
    equations = Equations(products, products.diagonal(), np.zeros(9), penalties, 30, dispersion)

    def criterion(logs):
        covariance = np.eye(30) + design / (np.exp(logs) @ penalties) @ design.T
        squares = y @ np.linalg.solve(covariance, y)
        misfit = 30 * np.log(squares) if dispersion is None else squares / dispersion
        return misfit + np.linalg.slogdet(covariance)[1]

    def slopes(function, logs):
        return np.array([function(logs + h) - function(logs - h) for h in 1e-4 * np.eye(3)]) / 2e-4

    posterior = Posterior(equations, logs := rng.normal(size=3))
    assert_allclose(posterior.criterion, criterion(logs))
    assert_allclose(posterior.gradient, slopes(criterion, logs), atol=1e-6)
    assert_allclose(posterior.hessian, slopes(lambda at: slopes(criterion, at), logs), atol=1e-5)
    limits = Limits(np.full(3, -30.0), np.full(3, 30.0), np.full(3, 0.1))
    best = maximise(equations, logs, limits, 1e-12, lambda: None)
    # A penalty that the others make needless goes to its bound.
    inside = best.logs > limits.lower
    assert_allclose(slopes(criterion, best.logs)[inside], -0.1, atol=1e-5)


@settings(max_examples=20)
@given(st.integers(1, 12), st.integers(0, 2**32))
def test_a_column_is_kept_if_it_raises_the_rank(count, seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(20, 5)) @ (rng.random((5, count)) < 0.3)
    ranks = [0, *(np.linalg.matrix_rank(columns[:, : k + 1]) for k in range(count))]
    assert_array_equal(independent_columns(columns.T @ columns), np.diff(ranks) > 0)


def one_curve(rng, rows):
    x, y, weights = rng.random((rows, 1)), rng.normal(size=rows), rng.uniform(0.5, 2, rows)
    term = Smooth((spline_for(x[:, 0], 5),))
    return model_matrix(x, [term]), np.c_[y, np.ones(rows), term_matrix(term, x)], weights


@pytest.mark.parametrize("tied", [False, True])
def test_serial_products_are_those_of_generalised_least_squares(instruction_set, rng, tied):
    matrix, dense, weights = one_curve(rng, 60)
    times, labels = rng.integers(12, size=60) if tied else rng.random(60), rng.integers(2, size=60)
    series, noise = Series(1.0 * times, labels), Autoregression(0.6, 0.4 if tied else 1)
    keys, codes = np.unique(np.c_[labels, times], axis=0, return_inverse=True)
    # Orthonormal columns that take the scaled mean of each time, whose lags count observed times.
    means = (codes.reshape(-1, 1) == np.arange(len(keys))) * np.sqrt(weights)[:, None]
    means /= np.linalg.norm(means, axis=0)
    lags = np.abs(np.subtract.outer(*[np.arange(len(keys))] * 2))
    correlations = 0.6**lags * np.equal.outer(keys[:, 0], keys[:, 0])
    between, within = series.variances(noise)
    covariance = between * means @ correlations @ means.T + within * (np.eye(60) - means @ means.T)
    scaled = dense * np.sqrt(weights)[:, None]
    products = SerialProducts(series, matrix, dense[:, 0].copy(), weights, _core.Run())
    assert_allclose(products.at(noise), scaled.T @ np.linalg.solve(covariance, scaled), atol=1e-10)
    assert_allclose(products.log_determinant(noise), np.linalg.slogdet(covariance)[1])
    assert_allclose(covariance.trace(), 60)


def test_sandwiches_without_leverage_are_sums_of_squared_scores(instruction_set, rng):
    matrix, dense, weights = one_curve(rng, 80)
    response, clusters = Response(dense[:, 0], weights, None), rng.permutation(80) % 9
    working = response.working(np.zeros(80))
    scores = Scores(matrix, response, working, np.zeros((10, 10)), _core.Run())
    by_row = dense[:, 1:] * (working.weights * working.residuals)[:, None]
    by_cluster = (np.arange(9)[:, None] == clusters) @ by_row
    assert_allclose(scores.of_rows()[1:, 1:], by_row.T @ by_row, atol=1e-12)
    assert_allclose(scores.of_clusters(clusters)[1:, 1:], by_cluster.T @ by_cluster, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_the_independent_columns_are_factored_however_nearly_they_repeat(seed):
    rng = np.random.default_rng(seed)
    columns = (rng.normal(size=(200, 60)) * np.logspace(0, -9, 60)) @ rng.normal(size=(60, 120))
    products = columns.T @ columns
    kept, lower = factor_independent(products, products.diagonal())
    assert 20 < kept.sum() <= 60 and (lower == np.tril(lower)).all()
    assert_allclose(lower @ lower.T, products[np.ix_(kept, kept)], atol=1e-10 * products.max())
