"""`pysmooth.compat.loess` beside scikit-misc's, R's and the definition."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from skmisc import loess as peer

from pysmooth import SmoothingWarning
from pysmooth._windows.sums import forced_route
from pysmooth.compat import loess, loess_anova, loess_prediction

ROWS = np.arange(1, 61)
COLUMNS = np.c_[np.sin(ROWS), 10 * np.cos(ROWS**2)]
X = COLUMNS[:, 0]
Y = X * COLUMNS[:, 1] / 5 + np.tan(3 * ROWS) / 9
WEIGHTS = 1 + ROWS % 4
AT = np.linspace(-1.2, 1.2, 7)
EXACT = {"surface": "direct", "statistics": "exact"}
STATISTICS = ["enp", "one_delta", "two_delta", "trace_hat", "residual_scale"]
# R's loess on COLUMNS and Y with EXACT: the estimate at (0.3, -2), its standard error, df and enp.
FROM_R = [
    ({"span": 0.6}, [-0.14152082196, 0.71104359893, 47.038213557, 11.215755318]),
    ({"span": 2.5, "degree": 1}, [-0.21188932948, 0.21856435664, 56.871126325, 3.0473038458]),
    (
        {"normalize": False, "weights": WEIGHTS},
        [0.19136532646, 0.6789771863, 49.816112194, 10.329417034],
    ),
    ({"family": "symmetric"}, [-0.15943918232, 0.13155649364, 49.308971879, 9.3479686079]),
]


def fitted(kind, *arguments, **options):
    model = kind(*arguments, **options)
    model.fit()
    return model


def operator(x, weights, at, span, degree):
    """The matrix that takes y to the estimates, in one column."""
    rows = []
    for offsets in x - at[:, None]:
        radius = np.sort(np.abs(offsets))[int(len(x) * min(span, 1) + 1e-5) - 1]
        ratios = np.minimum(np.abs(offsets) / radius / max(span, 1) ** 0.5, 1)
        roots = np.sqrt(weights * (1 - ratios**3) ** 3)
        design = np.vander(offsets / radius, degree + 1, increasing=True)
        rows.append(np.linalg.pinv(design * roots[:, None])[0] * roots)
    return np.array(rows)


def check_definition(x, y, weights, span, degree):
    model = loess(x, y, weights, span=span, degree=degree)
    prediction = model.predict(AT, stderror=True)
    hat, queried = (operator(x, weights, at, span, degree) for at in (x, AT))
    rest = np.eye(len(x)) - hat
    one, two = np.square(rest).sum(), np.square(rest @ rest.T).sum()
    scale = np.sqrt(weights @ (rest @ y) ** 2 / one)
    errors = scale * np.sqrt(queried**2 @ (1 / np.where(weights > 0, weights, 1)))
    expected = [np.square(hat).sum(), one, two, np.trace(hat), scale]
    assert_allclose([getattr(model.outputs, name) for name in STATISTICS], expected, 1e-8)
    assert_allclose(model.outputs.fitted_values, hat @ y, 0, 1e-8)
    assert_allclose(prediction.stderr, errors, 1e-8)
    upper = queried @ y + stats.t.ppf(0.95, one**2 / two) * errors
    assert_allclose(prediction.confidence(0.1).upper, upper, 0, 1e-8)


@given(st.integers(0, 999), st.floats(0.5, 3), st.integers(0, 2), st.integers(1, 5))
def test_the_definition_with_ties_and_zero_weights(seed, span, degree, digits):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(1, 9, 60) * (ROWS % 7 > 0)
    check_definition(rng.uniform(-1, 1, 60).round(digits), Y, weights, span, degree)


@pytest.mark.parametrize("route", ["sliding", "direct", "careful"])
def test_every_route_agrees(route, instruction_set):
    with forced_route(route):
        check_definition(X, Y, WEIGHTS, 0.5, 2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"span": 0.3, "degree": 1},
        {"degree": 0},
        {"family": "symmetric"},
        {"family": "symmetric", "iterations": 1},
    ],
)
def test_one_column_gives_scikit_miscs_exact_results(options):
    ours, theirs = fitted(loess, X, Y, **options), fitted(peer.loess, X, Y, **options, **EXACT)
    names = ["fitted_values", "fitted_residuals", "diagonal", "robust", *STATISTICS]
    for name in names + ["pseudovalues"] * ("family" in options):
        assert_allclose(getattr(ours.outputs, name), getattr(theirs.outputs, name), 1e-9, 1e-9)
    mine, other = ours.predict(AT, stderror=True), theirs.predict(AT, stderror=True)
    for name in ("values", "stderr", "df", "residual_scale", "m"):
        assert_allclose(getattr(mine, name), getattr(other, name), 1e-9, 1e-9)
    # scikit-misc rounds alpha to single precision.
    for alpha in (0.125, 0.875):
        mine_limits, other_limits = mine.confidence(alpha), other.confidence(alpha)
        for name in ("fit", "lower", "upper"):
            assert_allclose(getattr(mine_limits, name), getattr(other_limits, name), 0, 1e-9)


@pytest.mark.parametrize(("options", "expected"), FROM_R)
def test_several_columns_give_rs_results(options, expected):
    model = loess(pd.DataFrame(COLUMNS), Y, **options)
    found = model.predict([[0.3, -2]], stderror=True)
    assert_allclose([*found.values, *found.stderr, found.df, model.outputs.enp], expected, 1e-9)


def test_the_columns_of_frames_are_matched_by_name():
    frame = pd.DataFrame(COLUMNS, columns=["a", "b"])
    model = loess(frame, Y)
    assert_array_equal(model.predict(frame[["b", "a"]]).values, model.predict(COLUMNS).values)
    model = loess(frame[["a"]], Y)
    assert_array_equal(model.predict(pd.DataFrame({"grid": AT})).values, model.predict(AT).values)


@pytest.mark.parametrize("origin", [np.datetime64("2020-01-01"), np.timedelta64(0, "D")])
def test_dates_and_durations_may_be_queried_in_another_unit(origin):
    days, hour = origin + (ROWS**2).astype("m8[D]"), np.timedelta64(1, "h")
    expected = fitted(peer.loess, days, Y, **EXACT).predict(days, stderror=True)
    model = pickle.loads(pickle.dumps(loess(pd.Series(days), Y)))
    found = model.predict(days + 0 * hour, stderror=True)
    assert_allclose([found.values, found.stderr], [expected.values, expected.stderr], 0, 1e-8)
    with pytest.raises(TypeError, match="newdata"):
        model.predict(ROWS)


@pytest.mark.parametrize("kind", [list, pd.Categorical])
def test_categories_are_refused(kind):
    with pytest.raises(TypeError, match="column 1 of x must hold real numbers"):
        loess(pd.DataFrame({"dose": X, "arm": kind(["a", "b"] * 30)}), Y)


def test_a_prediction_may_be_made_by_its_class():
    expected = peer.loess_prediction(AT, fitted(peer.loess, X, Y, **EXACT)).values
    assert_allclose(loess_prediction(AT, fitted(loess, X, Y)).values, expected, 0, 1e-9)


def test_the_anova_is_scikit_miscs():
    ours = loess_anova(*(fitted(loess, X, Y, span=span) for span in (0.4, 1)))
    theirs = peer.loess_anova(*(fitted(peer.loess, X, Y, span=span, **EXACT) for span in (0.4, 1)))
    for name in ("dfn", "dfd", "F_value", "Pr_F"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-6)
    with pytest.raises(ValueError, match="different models"):
        loess_anova(fitted(loess, X, Y), fitted(loess, X, Y))


@pytest.mark.parametrize(("span", "columns"), [(0.75, 1), (0.05, 1), (0.3, 2)])
def test_degrees_of_freedom_from_a_subset_hardly_move_a_limit(span, columns, rng):
    x, y = rng.lognormal(size=(500, columns)), rng.normal(size=500)
    near, exact = (
        loess(x, y, span=span, statistics=name).predict(x[:1]).df
        for name in ("approximate", "exact")
    )
    assert near != exact
    assert_allclose(stats.t.ppf(0.975, near), stats.t.ppf(0.975, exact), 1e-4)


def test_many_rows_need_no_matrix_and_few_direct_sums(rng):
    x, y = rng.random((2, 30_000))
    with forced_route(None) as served:
        limits = loess(x, y, family="symmetric").predict(x, stderror=True).confidence()
    assert served["direct"] + served["careful"] < 3000 < served["sliding"]
    assert np.all((limits.lower > 0.45) & (limits.upper < 0.55))


def test_tied_rows_that_fill_windows_give_their_mean():
    x = np.where(ROWS > 40, X, -2)
    assert_allclose(fitted(loess, x, Y, span=0.3).outputs.fitted_values[:40], Y[:40].mean())


def test_rare_ties_get_the_same_bits(rng):
    x = rng.random(5000)
    x[-20:] = x[:20]
    values = fitted(loess, x, rng.random(5000), span=0.3).outputs.fitted_values
    assert_array_equal(values[-20:], values[:20])


def test_the_units_of_the_weights_do_not_move_the_errors():
    errors = [
        loess(X, Y, WEIGHTS * unit, family="symmetric").predict(AT, stderror=True).stderr
        for unit in (1, 1e-200, 1e200)
    ]
    assert_allclose(errors[1:], [errors[0]] * 2, 1e-9)


def test_a_window_without_weight_is_nan():
    model = loess(X, Y, X > 0, span=0.2, family="symmetric")
    with pytest.warns(SmoothingWarning, match="weights are all zero"):
        found = model.predict([-0.9, np.nan, 0.5], stderror=True)
    assert np.isnan([found.values, found.stderr]).tolist() == [[True, True, False]] * 2


def test_a_fit_through_every_row_has_no_errors():
    with pytest.warns(SmoothingWarning, match="passes through every row"):
        limits = loess(X[:4], Y[:4]).predict(X[:4], stderror=True).confidence()
    assert_allclose(limits.fit, Y[:4])
    assert np.isnan(limits.lower).all()


def test_a_constant_has_no_outliers():
    outputs = fitted(loess, X, 0 * Y, family="symmetric").outputs
    assert outputs.residual_scale == 0 and (outputs.robust == 1).all()


def test_options_take_effect_at_the_next_fit():
    model = loess(X, Y)
    outputs, before = model.outputs, model.predict(AT)
    model.model.span = 0.4
    assert_array_equal(model.predict(AT).values, before.values)
    model.fit()
    outputs.fitted_residuals[:] = 0
    assert outputs.residual_scale == fitted(loess, X, Y, span=0.4).outputs.residual_scale
    assert before.df == loess(X, Y).predict(AT).df
    assert "span: 0.4" in model.input_summary() and f"{outputs.enp:.1f}" in model.output_summary()


def test_it_pickles():
    model = loess(COLUMNS, Y, WEIGHTS, family="symmetric")
    unfitted = pickle.dumps(model)
    prediction = model.predict(COLUMNS, stderror=True)
    expected = prediction.confidence().lower
    for stored in (unfitted, pickle.dumps(model)):
        assert b"compat._" not in stored
        assert_array_equal(pickle.loads(stored).predict(COLUMNS, True).confidence().lower, expected)
    assert_array_equal(pickle.loads(pickle.dumps(prediction)).confidence().lower, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": COLUMNS, "parametric": [True, False]}, "parametric"),
        ({"x": COLUMNS, "drop_square": True}, "drop_square"),
        ({"x": np.c_[X, ROWS > 57]}, "normalize"),
        ({"x": X * np.nan}, "x is missing"),
        ({"x": [1], "y": [1]}, "two rows"),
        ({"y": COLUMNS}, "y must have shape"),
        ({"y": Y[1:]}, "y has 59"),
        ({"weights": -WEIGHTS}, "weights"),
        ({"weights": 0 * WEIGHTS}, "weights"),
        ({"span": 0.04}, "span=0.04 leaves 2"),
        ({"span": 0}, "span"),
        ({"degree": 3}, "degree"),
        ({"family": "normal"}, "family"),
        ({"surface": "exact"}, "surface"),
        ({"statistics": "none"}, "statistics"),
        ({"trace_hat": "none"}, "trace_hat"),
        ({"iterations": -1}, "iterations"),
        ({"cell": 0}, "cell"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fitted(loess, **{"x": X, "y": Y} | options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.outputs.enp, "fit"),
        (lambda model: model.outputs.pseudovalues, "symmetric"),
        (lambda model: model.predict(AT).confidence(), "stderror"),
        (lambda model: model.predict(AT, True).confidence(1), "alpha"),
        (lambda model: model.predict(COLUMNS), r"newdata must have shape \(m, 1\)"),
    ],
)
def test_a_result_that_does_not_exist_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call(loess(X, Y))
