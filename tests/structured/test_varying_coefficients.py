import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import KERNELS, SHAPES, make_points
from reference.geometry_definitions import CASES, Columns
from reference.structured_definitions import varying

import pysmooth as ps
from pysmooth._windows.sums import ROUTES, forced_route

LINE, PLANE = Columns((None,)), Columns((None, None))


def draw(rng, x, count=2):
    z = rng.normal(size=(len(x), count)) + np.arange(count)
    return np.cos(x[:, 0]) * z[:, 0] + z[:, -1] + rng.normal(0, 0.3, len(x)), z


def with_ones(z):
    return np.column_stack([np.ones(len(z)), z])


def check_against_definition(fit, columns, x, y, z, lengths, kernel, degree, weights=None):
    n, expected = len(x), varying(columns, x, y, z, x, np.array(lengths), kernel, degree, weights)
    w = np.ones(n) if weights is None else weights / weights.mean()
    hat = np.einsum("ik,ikj->ij", z, expected.equivalents)
    squares, trace = w @ (y - hat @ y) ** 2, hat.trace()
    assert_allclose(fit.coefficients(), expected.coefficients, 1e-9, 1e-9)
    assert_allclose(fit.predict(), hat @ y, 1e-9, 1e-9)
    assert_allclose(fit.effective_df, trace, 1e-9)
    errors = np.sqrt(squares / (n - trace) * (expected.equivalents**2 / w).sum(axis=2))
    assert_allclose(fit.standard_errors(), errors, 1e-8)
    aicc = n * np.log(2 * np.pi * squares / n) + n * (n + trace) / (n - 2 - trace)
    assert_allclose(fit.aicc, aicc, 1e-8)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("dim", "kernel"), [(1, "gaussian"), (2, "gaussian"), (1, "biweight")])
def test_every_route_matches_the_definition(instruction_set, rng, route, dim, kernel):
    x = rng.random((90, dim))
    (y, z), weights, degree = draw(rng, x), rng.uniform(0.5, 2, 90), 2 - dim
    options = {"bandwidth": 0.4, "kernel": kernel, "degree": degree, "weights": weights}
    with forced_route(route):
        fit = ps.varying_coefficients(x, y, z, **options)
        columns = Columns((None,) * dim)
        check_against_definition(
            fit, columns, x, y, with_ones(z), [0.4] * dim, kernel, degree, weights
        )


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize("rounded", [False, True])
def test_every_route_on_clustered_and_rounded_rows(rng, route, dim, rounded):
    x = rng.normal(0, 0.15, (90, dim)) + 2 * rng.integers(3, size=(90, 1))
    x = x.round(1) if rounded else x
    y, z = draw(rng, x)
    with forced_route(route):
        fit = ps.varying_coefficients(x, y, z, bandwidth=0.4, degree=1)
        columns = Columns((None,) * dim)
        check_against_definition(fit, columns, x, y, with_ones(z), [0.4] * dim, "gaussian", 1)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("degree", [0, 1])
def test_cycles_places_and_categories(rng, case, degree):
    columns, lengths = CASES[case]
    x = columns.draw(rng, 120, levels=2)
    y, z = draw(rng, x, 1)
    options = {"bandwidth": lengths, "degree": degree, **columns.options()}
    fit = ps.varying_coefficients(columns.given(x), y, z, **options)
    check_against_definition(fit, columns, x, y, with_ones(z), lengths, "gaussian", degree)


@pytest.mark.parametrize("kernel", KERNELS)
def test_spans_on_tied_rows_without_an_intercept(rng, kernel):
    x = rng.random((50, 2))[rng.integers(50, size=100)]
    y, z = draw(rng, x)
    fit = ps.varying_coefficients(x, y, z, span=0.4, kernel=kernel, intercept=False)
    radii = np.sort(np.linalg.norm(x - x[:, None], axis=2))[:, [39]] * (1 + 1e-13)
    check_against_definition(fit, PLANE, x, y, z, radii * [1, 1], kernel, 0)


@given(st.sampled_from(SHAPES[:4]), st.integers(0, 2**32), st.integers(1, 3))
def test_a_linear_truth_is_recovered_whatever_the_data(shape, seed, count):
    rng = np.random.default_rng(seed)
    x, truth = make_points(rng, shape, 80, 2), rng.normal(size=1 + count)
    z = rng.lognormal(size=(80, count))
    fit = ps.varying_coefficients(x, with_ones(z) @ truth, z, span=0.6)
    assert_allclose(fit.coefficients(), np.tile(truth, (80, 1)), atol=1e-8)


def test_many_rows_stay_on_the_fast_routes(rng):
    x = rng.random((6000, 2))
    y, z = draw(rng, x)
    with forced_route(None) as served:
        found = ps.varying_coefficients(x, y, z + 1e9, bandwidth=0.2).coefficients()
    assert served["series"] > 5500
    centred = with_ones(z + 1e9 - 1e9)
    expected = varying(PLANE, x, y, centred, x[:5], np.array([0.2, 0.2]), "gaussian", 0)
    assert_allclose(found[:5, 1:], expected.coefficients[:, 1:], 1e-9)
    assert_allclose(found[:5, 0], expected.coefficients @ [1, -1e9, -1e9], 1e-9)


def test_a_regressor_that_trends_far_beyond_its_local_spread(instruction_set, rng):
    x = np.arange(200.0)[:, None]
    z = 1e6 * (x // 50) + rng.integers(-8, 8, (200, 1))
    y = 2 * (z[:, 0] - 1e6 * (x[:, 0] // 50)) + rng.normal(size=200)
    fit = ps.varying_coefficients(x, y, z, bandwidth=20, kernel="tricube")
    local = with_ones(z - 3e6)
    expected = varying(LINE, x, y, local, x[[175]], np.array([20.0]), "tricube", 0).coefficients[0]
    assert_allclose(fit.coefficients(175)[1], expected[1], 1e-10)
    assert_allclose(fit.predict()[175], local[175] @ expected, 1e-9)


@pytest.mark.parametrize("extra", ["copy", "constant", "sum"])
def test_a_regressor_that_adds_nothing_is_named(rng, extra):
    x = rng.random((80, 1))
    y, z = draw(rng, x)
    third = {"copy": z[:, 0], "constant": np.full(80, 0.1), "sum": z.sum(axis=1) + 5}[extra]
    with pytest.warns(ps.SmoothingWarning, match="coefficient of 'c' cannot be determined"):
        fit = ps.varying_coefficients(
            x, y, pd.DataFrame(np.c_[z, third], columns=[*"abc"]), bandwidth=0.3
        )
    plain = ps.varying_coefficients(x, y, z, bandwidth=0.3)
    assert_allclose(fit.coefficients(), np.c_[plain.coefficients(), np.full(80, np.nan)])
    assert_allclose(fit.standard_errors()[:, :3], plain.standard_errors())
    with pytest.warns(ps.SmoothingWarning, match="1 of 2 predictions are NaN"):
        found = fit.predict(x[:2], np.c_[z[:2], third[:2] + np.array([0, 1])])
    assert_allclose(found, [plain.predict()[0], np.nan])


def test_a_coefficient_without_its_slope_is_not_given(rng):
    x, z = rng.uniform(0, 6, 200), np.zeros(200)
    z[0] = 1
    fit = ps.varying_coefficients(x, x + z, z, degree=1, bandwidth=2)
    with pytest.warns(ps.SmoothingWarning, match="'z0' at 1 of 1"):
        assert_allclose(fit.coefficients(2.0), [2, np.nan])
    with pytest.warns(ps.SmoothingWarning, match="1 of 3 predictions"):
        assert_allclose(fit.predict([2, 2, x[0]], [0, 1, 1]), [2, np.nan, x[0] + 1])


def test_a_regressor_that_is_constant_in_some_windows(instruction_set, rng):
    x = np.arange(100.0)
    z = np.c_[(x > 60) & (x % 2 == 0), rng.normal(size=100)]
    y = z @ [3, 2] + 1
    fit = ps.varying_coefficients(x, y, z, bandwidth=15, kernel="biweight")
    with pytest.warns(ps.SmoothingWarning, match="'intercept' at 1, 'z0' at 2, 'z1' at 1 of 3"):
        found = fit.coefficients([10, 80, 500])
    assert_allclose(found, [[1, np.nan, 2], [1, 3, 2], [np.nan] * 3])
    assert_allclose(fit.residuals, 0, atol=1e-12)
    with pytest.warns(ps.SmoothingWarning, match="1 of 3 predictions are NaN"):
        assert_allclose(fit.predict([10, 10, 80], [[0, 1], [1, 1], [1, 1]]), [3, np.nan, 6])


def test_an_endless_window_is_least_squares_with_its_clustered_errors(rng):
    labels = np.repeat(np.arange(150), 4)
    x, z = rng.random(600), rng.normal(size=(600, 2)) + rng.normal(size=(150, 2))[labels]
    y = z[:, 0] + rng.normal(size=150)[labels] + rng.normal(size=600)
    model = sm.OLS(y, with_ones(z))
    assert_allclose(
        ps.varying_coefficients(x, y, z, bandwidth=np.inf).standard_errors(0), model.fit().bse
    )
    found = ps.varying_coefficients(x, y, z, bandwidth=np.inf, clusters=labels).standard_errors(0)
    assert_allclose(found, model.fit(cov_type="cluster", cov_kwds={"groups": labels}).bse, 0.02)


def test_aicc_is_minimised(rng):
    x = rng.random((90, 2)) * [6, 3]
    y, z = draw(rng, x)
    fit = ps.varying_coefficients(x, y, z, span="aicc", kernel="biweight")
    others = [
        ps.varying_coefficients(x, y, z, span=k / 90, kernel="biweight") for k in range(8, 91)
    ]
    assert_allclose([fit.aicc, fit.cv_score], min(other.aicc for other in others))
    fit = ps.varying_coefficients(x, y, z, bandwidth="aicc")
    assert fit.bandwidth[0] == fit.bandwidth[1]
    for factor in 0.3, 0.98, 1.02, 3:
        assert fit.aicc < ps.varying_coefficients(x, y, z, bandwidth=factor * fit.bandwidth).aicc


def test_the_search_holds_rows_out_and_ignores_an_idle_column(rng):
    x = rng.random((250, 2)) * 6
    y, z = draw(rng, x)
    fit = ps.varying_coefficients(x, y, z, min_neighbors=0)
    assert fit.bandwidth[1] > 4 * fit.bandwidth[0]
    options = {"bandwidth": fit.bandwidth}
    fits = (
        ps.varying_coefficients(x, y, z, weights=np.arange(250) != i, **options) for i in range(250)
    )
    errors = [y[i] - one.predict(x[i], z[i]) for i, one in enumerate(fits)]
    assert_allclose(fit.cv_score, np.mean(np.square(errors)), 1e-7)


def test_the_search_holds_out_whole_clusters(rng):
    labels = np.repeat(np.arange(40), 8)
    x, z = rng.random(40)[labels] + rng.normal(0, 1e-3, 320), rng.normal(size=320)
    y = z + rng.normal(size=40)[labels] + rng.normal(0, 0.1, 320)
    by_cluster = ps.varying_coefficients(x, y, z, clusters=labels)
    assert by_cluster.effective_df < 10 < 20 < ps.varying_coefficients(x, y, z).effective_df


def test_frames_dates_missing_rows_and_groups(rng):
    days = pd.Series(pd.date_range("2024-01-01", periods=120))
    y, z = draw(rng, np.arange(120.0)[:, None] / 30)
    frame, by = pd.DataFrame(z, columns=["a", "b"]), np.arange(120) % 2
    frame.loc[7, "b"] = np.nan
    options = {"bandwidth": np.timedelta64(20, "D"), "nan_policy": "omit"}
    fits = ps.varying_coefficients(days, y, frame, by=by, **options)
    rows = (by == 1) & (np.arange(120) != 7)
    single = ps.varying_coefficients(np.flatnonzero(rows), y[rows], z[rows], bandwidth=20)
    assert fits[1].names == ("intercept", "a", "b") and np.isnan(fits.residuals[7])
    assert_allclose(fits.coefficients()[rows], single.coefficients())
    assert_allclose(fits.predict(days, frame[["b", "a"]], by=by), fits.predict())
    assert_allclose(fits.predict(z=frame), fits.predict())
    assert_allclose(fits.predict(days[:3], z=frame[:3])[1], single.predict([0, 1, 2], z[:3]))
    assert_array_equal(pickle.loads(pickle.dumps(fits)).standard_errors(), fits.standard_errors())
    assert [text.get_text() for text in fits.plot()[0].get_legend().get_texts()] == ["0", "1"]
    plt.close("all")
    with pytest.raises(ValueError, match=r"z.*missing"):
        ps.varying_coefficients(days, y, frame)


def test_threads_do_not_change_the_bits(rng):
    x = rng.random((3000, 2))
    y, z = draw(rng, x)
    one, two = (ps.varying_coefficients(x, y, z, span=0.02, workers=k) for k in (1, 2))
    assert_array_equal(one.standard_errors(), two.standard_errors())


def test_maps(rng):
    x = rng.uniform(0, 40, (150, 2))
    y, z = draw(rng, x / 10, 1)
    panels = ps.varying_coefficients(x, y, z, metric="earth", bandwidth=900).plot()
    assert [bar.get_ylabel() for bar in panels[0].figure.axes[2:]] == ["intercept", "z0"]
    plt.close("all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"z": np.ones(5)}, "30 rows but z has 5"),
        ({"z": np.ones((30, 70))}, "limits are 64 regressors"),
        ({"z": np.zeros(30), "intercept": False}, "z is all zeros"),
        ({"y": np.ones((30, 2))}, "one response"),
        ({"bandwidth": "aic"}, "'auto', 'aicc'"),
        ({"bandwidth": "aicc", "span": 0.5}, "not both"),
        ({"span": "aicc", "clusters": np.arange(30) % 6}, "aicc.*clusters"),
        ({"bandwidth": "aicc", "categorical": [0]}, "aicc.*categories"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    given = {"x": np.arange(30) % 7, "y": np.arange(30), "z": np.sin(np.arange(30))} | options
    with pytest.raises(ValueError, match=message):
        ps.varying_coefficients(**given)


def test_queries_need_their_regressors():
    fit = ps.varying_coefficients(np.arange(30), np.arange(30), np.sin(np.arange(30)), bandwidth=9)
    with pytest.raises(TypeError, match="needs z"):
        fit.predict([1, 2])
    with pytest.raises(ValueError, match="2 queries but z has 3"):
        fit.predict([1, 2], [1, 2, 3])
    assert_allclose(fit.predict(z=np.zeros(30)), fit.coefficients()[:, 0])
