"""Tables against dense evaluation of the fits that they stand in for."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import PPoly

import pysmooth as ps
from pysmooth._tables import survey


def make_data(rows, dim, shape="uniform", seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((rows, dim))
    if shape == "skewed":
        x = rng.lognormal(size=(rows, dim))
    elif shape == "clusters":
        x = rng.random((12, dim))[rng.integers(12, size=rows)] + rng.normal(0, 2e-3, (rows, dim))
    elif shape == "gap":
        x += 3 * (x > 0.5)
    y = np.sin(6 * x.mean(axis=1)) + rng.normal(0, 0.3, rows)
    return x[:, 0] if dim == 1 else x, y


def dense(x, spread, count=20_000):
    """The rows, points near them, and points all over their box."""
    rng, low, high = np.random.default_rng(1), x.min(axis=0), x.max(axis=0)
    shape = (count, *x.shape[1:])
    near = x[rng.integers(len(x), size=count)] + rng.normal(0, spread, shape)
    return np.concatenate([x, np.clip(near, low, high), rng.uniform(low, high, shape)])


def exact(fit, at):
    with warnings.catch_warnings(action="ignore", category=ps.SmoothingWarning):
        return fit.pdf(at) if isinstance(fit, ps.DensityFit) else fit.predict(at)


def assert_follows(table, fit, at, tolerance):
    found, wanted = table(at), exact(fit, at)
    assert found.shape == wanted.shape
    np.testing.assert_array_equal(np.isnan(found), np.isnan(wanted))
    errors = np.nanmax(np.abs(found - wanted), axis=0)
    assert np.all(errors <= tolerance * (np.nanmax(wanted, axis=0) - np.nanmin(wanted, axis=0)))
    return errors


FITS = {
    "default": lambda x, y: ps.local_polynomial(x, y),
    "mean": lambda x, y: ps.kernel_regression(x, y, bandwidth=0.02),
    "cubic": lambda x, y: ps.local_polynomial(x, y, degree=3, bandwidth=0.2, min_neighbors=30),
    "compact": lambda x, y: ps.kernel_regression(x, y, bandwidth=0.05, kernel="epanechnikov"),
    "lowess": lambda x, y: ps.lowess(x, y, span=0.3),
    "gaussian span": lambda x, y: ps.local_polynomial(x, y, span=0.2, kernel="gaussian"),
    "density": lambda x, y: ps.kernel_density(x),
    "cusps": lambda x, y: ps.kernel_density(x, bandwidth=0.02, kernel="triangular"),
    "bounded": lambda x, y: ps.kernel_density(x, bandwidth=0.1, bounds=(x.min(), None)),
}


@pytest.mark.parametrize("shape", ["uniform", "skewed", "clusters", "gap"])
@pytest.mark.parametrize("name", FITS)
def test_one_column_meets_the_default_tolerance(name, shape):
    x, y = make_data(500, 1, shape)
    fit = FITS[name](x, y)
    table = fit.tabulate()
    at = dense(x, 0.02)
    error = assert_follows(table, fit, at, 1e-6)
    assert error / 3 <= table.error <= 1e-6 * (np.nanmax(table(at)) - np.nanmin(table(at)))


@pytest.mark.parametrize(
    ("dim", "shape", "tolerance", "make"),
    [
        (2, "uniform", 1e-6, lambda x, y: ps.local_polynomial(x, y, bandwidth=[0.1, 0.3])),
        (2, "uniform", 1e-2, lambda x, y: ps.local_polynomial(x, y, span=0.2, degree=2)),
        (2, "skewed", 1e-2, lambda x, y: ps.lowess(x, y)),
        (2, "skewed", 1e-5, lambda x, y: ps.kernel_density(x)),
        (
            2,
            "clusters",
            1e-5,
            lambda x, y: ps.kernel_density(x, bandwidth=[[0.1, 0.09], [0, 0.01]]),
        ),
        (2, "gap", 1e-2, lambda x, y: ps.kernel_density(x, bandwidth=0.2, kernel="biweight")),
        (3, "uniform", 1e-6, lambda x, y: ps.local_polynomial(x, y, bandwidth=0.3)),
        (3, "skewed", 1e-2, lambda x, y: ps.kernel_density(x, bandwidth=0.15)),
        (3, "uniform", 1e-4, lambda x, y: ps.kernel_density(x, bandwidth=0.2)),
    ],
)
def test_several_columns(dim, shape, tolerance, make):
    x, y = make_data(500, dim, shape)
    fit = make(x, y)
    assert_follows(fit.tabulate(tolerance=tolerance), fit, dense(x, 0.05), tolerance)


@given(
    rows=st.integers(3, 60),
    seed=st.integers(0, 1000),
    shape=st.sampled_from(["uniform", "skewed", "clusters", "gap"]),
    kernel=st.sampled_from(["gaussian", "triangular", "epanechnikov", "triweight", "tricube"]),
    bandwidth=st.floats(0.01, 1),
    digits=st.integers(2, 6),
    density=st.booleans(),
)
def test_any_small_fit_is_followed(rows, seed, shape, kernel, bandwidth, digits, density):
    x, y = make_data(rows, 1, shape, seed)
    options = {"kernel": kernel, "bandwidth": bandwidth}
    if density:
        fit = ps.kernel_density(x, **options)
    else:
        fit = ps.local_polynomial(x, y, min_neighbors=min(rows, 6), **options)
    tolerance = 10.0**-digits
    assert_follows(fit.tabulate(tolerance=tolerance), fit, dense(x, bandwidth, 3000), tolerance)


@pytest.mark.parametrize("kernel", ["gaussian", "triangular"])
@pytest.mark.parametrize("dim", [1, 2])
def test_spikes_far_narrower_than_the_box_are_found(dim, kernel):
    x = make_data(12, dim)[0]
    fit = ps.kernel_density(x, bandwidth=1e-5, kernel=kernel)
    assert_follows(fit.tabulate(tolerance=1e-2), fit, dense(x, 1e-5), 1e-2)


def test_a_row_outside_the_bounds_still_shows_inside():
    fit = ps.kernel_density([[0.37, 1.001], [0.5, 0.5]], bandwidth=1e-3)
    table = fit.tabulate(tolerance=1e-4, bounds=(0, 1))
    assert_follows(table, fit, np.array([[0.37, 1], [0.5, 0.5], [0, 0]]), 1e-4)


@pytest.mark.parametrize("fill", [None, 7.0])
def test_a_sliver_of_empty_windows_is_found(fill):
    x = np.r_[np.linspace(0, 1, 50), np.linspace(1.200001, 3, 50)]
    fit = ps.kernel_regression(x, x > 2.5, bandwidth=0.1, kernel="biweight", fill_value=fill)
    table = fit.tabulate()
    np.testing.assert_array_equal(table(1.1000005), np.nan if fill is None else fill)
    assert_follows(table, fit, np.r_[dense(x, 0.1), np.linspace(1.09999, 1.10001, 999)], 1e-6)


def test_a_short_stretch_of_widened_windows_is_found():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=2000)
    fit = ps.local_polynomial(x, rng.normal(size=2000), bandwidth=0.036, min_neighbors=10)
    line = np.sort(x)
    assert_follows(fit.tabulate(), fit, np.r_[dense(x, 0.1), (line[10:] + line[:-10]) / 2], 1e-6)


def test_each_response_has_its_own_range_and_error():
    x, y = make_data(300, 1)
    fit = ps.lowess(x, np.c_[1e6 * x**2, 1e-6 * y, 5 + y], span=0.3)
    table = fit.tabulate(tolerance=1e-5)
    assert_follows(table, fit, dense(x, 0.1), 1e-5)
    assert table.error.shape == table(0.5).shape == (3,)
    assert ps.lowess(x, y[:, None]).tabulate()(0.5).shape == (1,)


def test_a_density_drops_to_zero_at_its_walls():
    x = make_data(200, 2)[0]
    fit = ps.kernel_density(x, bandwidth=0.1, bounds=(0, 1))
    table = fit.tabulate(bounds=(-0.3, 1.4))
    edges = [[0, 0.5], [1, 1], [-1e-300, 0.5], [0.5, np.nextafter(1, 2)]]
    assert_follows(table, fit, np.r_[dense(1.7 * x - 0.3, 0.1), edges], 1e-6)


def test_bounds():
    x, y = make_data(200, 1)
    fit = ps.local_polynomial(x, y, bandwidth=0.1)
    for bounds, low, high in (
        (None, x.min(), x.max()),
        ((None, 2), x.min(), 2),
        ([(0.2, 0.3)], 0.2, 0.3),
    ):
        table = fit.tabulate(bounds=bounds)
        assert_follows(table, fit, np.linspace(low, high, 5000), 1e-6)
        assert np.isnan(table([np.nextafter(low, -1), np.nextafter(high, 9), np.nan])).all()


def test_constant_values_and_columns():
    x, y = make_data(100, 1)
    for level in 0, 3.3:
        table = ps.local_polynomial(x, np.full(100, level), bandwidth=0.1).tabulate()
        np.testing.assert_allclose(table(x), level, rtol=1e-10)
    both = np.c_[x, np.ones(100)]
    fit = ps.local_polynomial(both, y, bandwidth=0.1)
    assert_follows(fit.tabulate(), fit, both, 1e-6)
    assert ps.kernel_regression([2.0], [5.0], bandwidth=1).tabulate()(2) == 5


def test_one_point_in_any_form_equals_its_row_in_a_batch():
    x, y = make_data(200, 2)
    table = ps.local_polynomial(x, y, bandwidth=0.3).tabulate(bounds=(0, 1))
    expected = table([[0.25, 1.0]] * 9)[0]
    for point in [0.25, 1], (0.25, 1.0), np.array([0.25, 1]), np.float32([0.25, 1]):
        assert type(table(point)) is np.float64 and table(point) == expected
    assert np.isnan(table([0.25, None])) and np.isnan(table((0.25, 2)))
    assert table(np.empty((0, 2))).shape == (0,)
    for wrong, error in ([1.0], ValueError), ([0.5, np.inf], ValueError), (None, TypeError):
        with pytest.raises(error, match="at "):
            table(wrong)


def test_dates_and_names_are_read_as_the_fit_reads_them():
    x, y = make_data(200, 2)
    days = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(100 * x[:, 0], "D")
    frame, week = pd.DataFrame({"day": days, "dose": x[:, 1]}), pd.Timedelta(days=7)
    for fit in (
        ps.local_polynomial(frame, y, bandwidth=[week, 0.3]),
        ps.kernel_density(frame, bandwidth=[week, 0.3]),
    ):
        table = pickle.loads(pickle.dumps(fit.tabulate()))
        assert_follows(table, fit, frame[["dose", "day"]], 1e-6)
    fit = ps.kernel_density(days, bandwidth=week)
    table = fit.tabulate(bounds=(days.min() - week, None))
    assert_follows(table, fit, days - week, 1e-6)
    seconds = [day.timestamp() for day in days - week / 2]
    np.testing.assert_allclose(table.to_scipy()(seconds), table(days - week / 2), rtol=1e-9)
    with pytest.raises(TypeError, match="numbers"):
        table(0.5)


@pytest.mark.parametrize("name", ["default", "compact", "lowess", "density"])
@pytest.mark.parametrize("responses", [(), (2,)])
def test_to_scipy(name, responses):
    x, y = make_data(300, 1, "gap")
    table = FITS[name](x, np.c_[y, y**2] if responses else y).tabulate()
    polynomial = table.to_scipy()
    at = np.r_[dense(x, 0.1), polynomial.x, -1, 9]
    assert isinstance(polynomial, PPoly)
    np.testing.assert_allclose(polynomial(at), table(at), rtol=0, atol=1e-9)


def test_a_spent_budget_warns_and_leaves_a_fair_table(monkeypatch):
    monkeypatch.setattr(survey, "_MOST_WORK", 1e8)
    x, y = make_data(500, 2)
    fit = ps.lowess(x, y)
    with pytest.warns(ps.SmoothingWarning, match="tolerance=1e-12 in [34].,... queries"):
        table = fit.tabulate(tolerance=1e-12)
    assert assert_follows(table, fit, dense(x, 0.1), 1e-2) < 3 * table.error

    holes = ps.kernel_regression(x, y, bandwidth=0.03, kernel="biweight")
    with pytest.warns(ps.SmoothingWarning, match="empty windows"):
        assert holes.tabulate().error == np.inf


def test_a_jump_across_the_axes_is_not_followed_for_ever():
    """Between the two values of a column, the slope is dropped along a curve."""
    x, y = make_data(300, 2)
    x[:, 1] = x[:, 1] > 0.5
    fit = ps.local_polynomial(x, y, bandwidth=0.06)
    # The budget is two million queries.
    message = r"in [1-4]?\d\d,\d+ queries.* jumps near \(.*, 0\.[27]\d*\)"
    with pytest.warns(ps.SmoothingWarning, match=message):
        table = fit.tabulate(tolerance=1e-3)
    assert_follows(table, fit, x, 1e-3)


def test_a_steep_slope_across_the_axes_is_not_taken_for_a_jump():
    x = np.array([[0, 0], [1, 0.7]])
    fit = ps.kernel_regression(x, [0, 1], bandwidth=0.025)
    assert_follows(fit.tabulate(tolerance=1e-3), fit, dense(x, 0.1), 1e-3)


def test_a_tolerance_below_rounding_warns():
    x, y = make_data(100, 1)
    with pytest.warns(ps.SmoothingWarning, match="tolerance=1e-300"):
        assert ps.kernel_regression(x, y, bandwidth=0.2).tabulate(tolerance=1e-300).error < 1e-12


def test_refusals_name_their_cause():
    x, y = make_data(100, 1)
    for fit, cause in [
        (ps.knn_regression(x, y, k=3), "nearest neighbors"),
        (ps.histogram_regression(x, y, bins=3), "histogram"),
        (ps.kernel_regression(x, y, bandwidth=0.2, kernel="uniform"), "uniform"),
        (ps.kernel_density(x, kernel="uniform"), "uniform"),
        (ps.local_polynomial(x, y, bandwidth="adaptive"), "adaptive"),
        (ps.kernel_density(make_data(20, 4)[0]), "up to 3 columns"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fit.tabulate()
    fit = ps.kernel_density(x)
    for name, bad_values, bad_kinds in [
        ("tolerance", [0, -1, 1, np.nan], ["tight", None]),
        ("bounds", [(1, 0), (5, None), (0, np.nan), [(0, 1)] * 2, (0, 1, 2)], [3]),
    ]:
        for values, error in (bad_values, ValueError), (bad_kinds, TypeError):
            for value in values:
                with pytest.raises(error, match=name):
                    fit.tabulate(**{name: value})
    with pytest.raises(ValueError, match="one column"):
        ps.kernel_density(make_data(20, 2)[0]).tabulate().to_scipy()


def test_a_table_is_immutable_and_holds_no_rows():
    x, y = make_data(100_000, 1)
    table = ps.local_polynomial(x, y, bandwidth=0.1).tabulate(bounds=(0, 1))
    held = pickle.dumps(table)
    assert len(held) < 4000
    assert not any(value.tobytes() in held for value in np.r_[x[:1000], y[:1000]])
    assert isinstance(table, ps.Table) and repr(table).startswith("Table(d=1, pieces=")
    with pytest.raises(AttributeError, match="immutable"):
        table.error = 0


@pytest.mark.threaded
def test_threads_change_no_bit():
    x, y = make_data(2000, 2)
    one, many = (ps.local_polynomial(x, y, bandwidth=0.1, workers=w).tabulate() for w in (1, 4))
    at = dense(x, 0.1)
    with ThreadPoolExecutor(3) as pool:
        for values in pool.map(many, [at] * 3):
            np.testing.assert_array_equal(values, one(at))


def test_a_damaged_tree_is_refused():
    table = ps.kernel_density(make_data(50, 2)[0], bandwidth=0.1).tabulate()
    restore, (kind, version, state) = table.__reduce__()
    inner = np.flatnonzero(state["axes"] >= 0)
    for key, where, values in [
        ("axes", inner[-1], [-1, -2, 2, 2**40]),
        ("children", inner[-1], [0, 1, -1, len(state["axes"]) - 1, 2**63 - 1]),
        ("children", inner[1], [state["children"][inner[2]]]),
        ("cuts", inner[-1], [np.nan, np.inf, -5]),
        ("sizes", (0, 0), [0, -1, 32, 33, 2**62]),
        ("box", (0, 0), [np.nan, -np.inf, 9]),
        ("errors", 0, [np.nan, -1]),
    ]:
        for value in values:
            damaged = state[key].copy()
            damaged[where] = value
            with pytest.raises(ValueError, match="damaged"):
                restore(kind, version, state | {key: damaged})
    for key in "box", "axes", "children", "cuts", "sizes", "coefficients", "errors":
        for damaged in state[key][:-1], state[key][:0], state[key][None], state[key].astype("f4"):
            with pytest.raises(ValueError, match="damaged"):
                restore(kind, version, state | {key: damaged})
