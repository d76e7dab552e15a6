"""The public fit at a given bandwidth: definitions, conventions and edge rules."""

import numpy as np
import pytest
from reference.definitions import (
    KERNELS,
    assert_within,
    kernel_weights,
    least_squares,
    widened_bandwidths,
)
from statsmodels.nonparametric.kernel_regression import KernelReg

import pysmooth as ps


def noisy(rng, n, dim=1):
    x = rng.random((n, dim))
    return x[:, 0] if dim == 1 else x, np.sin(6 * x.sum(axis=1)) + rng.normal(0, 0.3, n)


def test_equals_statsmodels(rng):
    x, y = noisy(rng, 300, 2)
    at = rng.random((20, 2))
    value, slope = KernelReg(y, x, "cc", bw=[0.1, 0.3], rng=0).fit(at)
    fit = ps.local_polynomial(x, y, bandwidth=[0.1, 0.3])
    np.testing.assert_allclose(fit.predict(at), value, atol=1e-9)
    np.testing.assert_allclose(fit.gradient(at), slope, atol=1e-8)


@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
@pytest.mark.parametrize("bandwidth", [[0.3, 0.5], [[0.4, 0.2], [-0.1, 0.3]]])
def test_derivatives_for_any_bandwidth_and_several_responses(rng, kernel, bandwidth):
    x, y = noisy(rng, 4000, 2)
    at = rng.uniform(0.1, 0.9, (15, 2))
    weights = kernel_weights(x, at, np.array(bandwidth), kernel)
    expected, _, _ = least_squares(x, y, at, weights, 2)
    fit = ps.local_polynomial(x, np.c_[y, -2 * y], degree=2, bandwidth=bandwidth, kernel=kernel)
    np.testing.assert_allclose(fit.predict(at), expected[:, [0]] * [1, -2], atol=1e-9)
    np.testing.assert_allclose(fit.gradient(at)[:, 0], expected[:, 1:3], atol=1e-8)
    hessian = expected[:, [[3, 4], [4, 5]]] * [[2, 1], [1, 2]]
    np.testing.assert_allclose(fit.hessian(at)[:, 1], -2 * hessian, atol=1e-7)


def test_shapes_follow_the_input(rng):
    x, y = noisy(rng, 50)
    flat, column = (ps.local_polynomial(v, y, degree=2, bandwidth=0.3) for v in (x, x[:, None]))
    assert flat.predict(0.5).shape == flat.gradient(0.5).shape == flat.hessian(0.5).shape == ()
    assert flat.gradient([0.5, 0.6]).shape == flat.predict([[0.5], [0.6]]).shape == (2,)
    assert column.gradient([0.5, 0.6]).shape == (2, 1)
    assert column.hessian().shape == (50, 1, 1)
    assert flat.predict([]).shape == (0,)
    assert isinstance(column.bandwidth, float)
    wide = ps.local_polynomial(rng.random((50, 3)), np.c_[y, y], bandwidth=0.5)
    assert wide.predict([0.5, 0.5, 0.5]).shape == (2,)
    assert wide.gradient().shape == (50, 2, 3)
    assert wide.bandwidth.shape == (3,)
    assert "\n" not in repr(wide)
    assert wide.cv_score is wide.cv_curve is wide.span is None


@pytest.mark.parametrize("kernel", ["gaussian", "tricube"])
@pytest.mark.parametrize("rounded", [False, True])
def test_effective_df_is_the_trace(rng, kernel, rounded):
    x, w = rng.random(60), rng.uniform(1, 5, 60)
    x = x.round(1) if rounded else x
    smoother = ps.local_polynomial(x, np.eye(60), bandwidth=0.25, kernel=kernel, weights=w)
    assert smoother.effective_df == pytest.approx(np.trace(smoother.predict()))
    np.testing.assert_array_equal(smoother.residuals, np.eye(60) - smoother.predict())


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("dim", [1, 2])
def test_min_neighbors_widens_sparse_windows(rng, kernel, dim):
    x = rng.lognormal(size=(3000, dim))
    y, at = rng.normal(size=3000), np.vstack([x[:40], rng.uniform(0, 30, (20, dim))])
    bandwidth = np.array([0.1, 0.2][:dim])
    stretch = widened_bandwidths(x / bandwidth, at / bandwidth, 1, kernel, 25, 1)
    weights = kernel_weights(x, at, stretch[:, None, None] * bandwidth, kernel)
    expected, sizes, _ = least_squares(x, y, at, weights, 1)
    fit = ps.local_polynomial(x, y, bandwidth=bandwidth, kernel=kernel, min_neighbors=25)
    assert_within(fit.predict(at), expected[:, 0], sizes)
    assert_within(fit.predict()[:40], expected[:40, 0], sizes[:40])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1, 0), (1e9, 0), (1, 1.7e9), (1e-300, 0)])
def test_a_line_is_reproduced_in_any_units(kernel, unit, offset):
    steps = np.arange(50.0)
    fit = ps.local_polynomial(
        steps * unit + offset, 2 * steps + 1, bandwidth=3 * unit, kernel=kernel
    )
    np.testing.assert_allclose(fit.predict(), 2 * steps + 1, rtol=1e-9)
    np.testing.assert_allclose(fit.gradient() * unit, 2, rtol=1e-8)


@pytest.mark.parametrize("degree", range(6))
def test_a_huge_bandwidth_gives_the_global_polynomial(rng, degree):
    x, y = noisy(rng, 400)
    fit = ps.local_polynomial(x, y, degree=degree, bandwidth=1e200)
    np.testing.assert_allclose(
        fit.predict(), np.polynomial.Polynomial.fit(x, y, degree)(x), atol=1e-8
    )


def test_a_far_query_takes_its_nearest_points():
    x = np.arange(10.0)
    assert ps.kernel_regression(x, x + 100, bandwidth=0.5).predict(40) == pytest.approx(109)
    assert ps.kernel_regression(x, x + 100, bandwidth=0.5).predict(1e9) == pytest.approx(109)
    line = ps.local_polynomial(x, x + 100, bandwidth=0.5)
    assert line.predict(40) == pytest.approx([109, 140][line.local_degree(40)])
    assert line.predict(12) == pytest.approx(112)


def test_an_empty_window_warns_once_or_takes_the_fill_value():
    options = {"bandwidth": 2, "kernel": "epanechnikov"}
    fit = ps.kernel_regression([0, 1, 2], [1, 2, 3], **options)
    with pytest.warns(ps.SmoothingWarning, match="2 of 3 queries") as caught:
        np.testing.assert_allclose(fit.predict([1, 4, 99, np.nan]), [2, np.nan, np.nan, np.nan])
    assert len(caught) == 1
    assert caught[0].filename == __file__
    filled = ps.kernel_regression([0, 1, 2], [1, 2, 3], fill_value=0.0, **options)
    np.testing.assert_allclose(filled.predict([1, 99, np.nan]), [2, 0, np.nan])


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("n", [80, 6000])
def test_a_singular_design_drops_the_later_column(rng, instruction_set, kernel, degree, n):
    x, y = noisy(rng, n)
    options = {"degree": degree, "kernel": kernel}
    plain = ps.local_polynomial(x, y, bandwidth=0.2, **options)
    for columns, bandwidth, known in [
        (np.c_[x, 2 * x], 0.2 * np.sqrt(5), 0),
        (np.c_[np.full(n, 0.1), x], 0.2, 1),
    ]:
        fit = ps.local_polynomial(columns, y + 100, bandwidth=bandwidth, **options)
        np.testing.assert_allclose(fit.predict(), plain.predict() + 100, rtol=1e-9)
        gradient = fit.gradient(columns[:9])
        np.testing.assert_allclose(gradient[:, known], plain.gradient(x[:9]), atol=1e-6)
        assert np.isnan(gradient[:, 1 - known]).all()
        assert (fit.local_degree(columns[:9]) == 0).all()


def test_the_degree_falls_with_the_number_of_locations():
    x = np.repeat([0.0, 1, 2], 4)
    fit = ps.local_polynomial(x, x**2 + np.tile([-1, 1], 6), degree=4, bandwidth=5)
    assert fit.local_degree(0.5) == 2
    assert fit.predict(0.5) == pytest.approx(0.25)


def test_omitted_and_weightless_rows_keep_their_place(rng):
    x, y = noisy(rng, 40)
    w = np.ones(40)
    x[3], y[5], w[7] = np.nan, np.nan, 0
    kept = np.delete(np.arange(40), [3, 5, 7])
    fit = ps.local_polynomial(x, y, weights=w, bandwidth=0.2, nan_policy="omit")
    clean = ps.local_polynomial(x[kept], y[kept], bandwidth=0.2)
    np.testing.assert_allclose(fit.predict(), clean.predict(x))
    assert np.flatnonzero(np.isnan(fit.residuals)).tolist() == [3, 5]
    assert fit.local_degree()[3] == -1


def test_a_fit_owns_its_data_and_cannot_change(rng):
    x, y = noisy(rng, 40, 2)
    bandwidth = np.array([0.2, 0.3])
    fit = ps.local_polynomial(x, y, bandwidth=bandwidth)
    before = ps.local_polynomial(x, y, bandwidth=bandwidth).predict()
    for array in (x, y, bandwidth, fit.bandwidth):
        array += 1000
    np.testing.assert_array_equal(fit.predict(), before)
    with pytest.raises(AttributeError, match="immutable"):
        fit.degree = 2


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"x": [], "y": []}, ValueError, "x is empty"),
        ({"y": np.zeros(9)}, ValueError, "x has 10 rows but y has 9"),
        ({"y": None}, TypeError, "y must be"),
        ({"x": np.r_[np.nan, 1:10]}, ValueError, "x is missing.*nan_policy"),
        ({"y": np.r_[np.inf, 1:10], "nan_policy": "omit"}, ValueError, "y is infinite"),
        ({"x": list("abcdefghij")}, TypeError, "x holds text"),
        ({"x": np.arange(10) * 1j}, TypeError, "x must hold real numbers"),
        ({"x": np.zeros((10, 2, 2))}, ValueError, "x must have shape"),
        ({"bandwidth": 0}, ValueError, "bandwidth must be positive"),
        ({"bandwidth": -1}, ValueError, "bandwidth must be positive"),
        ({"bandwidth": np.nan}, ValueError, "bandwidth must be positive"),
        ({"bandwidth": [1, 2]}, ValueError, "bandwidth must be a number, or have shape"),
        ({"bandwidth": None}, TypeError, "bandwidth must be"),
        ({"bandwidth": "best"}, ValueError, "bandwidth must be one of 'auto'"),
        ({"bandwidth": 1e-300}, ValueError, "overflow"),
        ({"x": np.eye(10, 2), "bandwidth": np.ones((2, 2))}, ValueError, "invertible"),
        ({"kernel": "cosine"}, ValueError, "kernel must be one of"),
        ({"degree": 6}, ValueError, "degree must be from 0 to 5"),
        ({"degree": 1.0}, TypeError, "degree must be an integer"),
        ({"x": np.eye(10), "degree": 3}, ValueError, "286 terms"),
        ({"weights": -np.ones(10)}, ValueError, "weights must not be negative"),
        ({"weights": np.zeros(10)}, ValueError, "no row is left"),
        ({"span": 0.5}, ValueError, "span or bandwidth"),
        ({"span": 1.5, "bandwidth": "auto"}, ValueError, "span must lie in"),
        ({"min_neighbors": -1}, ValueError, "min_neighbors"),
        ({"workers": 0}, ValueError, "workers"),
        ({"nan_policy": "drop"}, ValueError, "nan_policy"),
        ({"fill_value": "zero"}, TypeError, "fill_value"),
    ],
)
def test_bad_input_names_its_cause(options, error, message):
    with pytest.raises(error, match=message):
        ps.local_polynomial(**{"x": np.arange(10), "y": np.ones(10), "bandwidth": 1} | options)


def test_a_derivative_needs_the_degree():
    with pytest.raises(ValueError, match="hessian needs degree 2"):
        ps.local_polynomial([0, 1], [0, 1], bandwidth=1).hessian()


def test_responses_keep_their_digits_down_to_the_documented_share_of_the_largest():
    fit = ps.kernel_regression([0.0, 100], [1e-130, 1e130], bandwidth=1)
    np.testing.assert_allclose(fit.predict(), [1e-130, 1e130], rtol=1e-12)
