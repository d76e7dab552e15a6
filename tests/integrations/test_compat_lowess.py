"""`pysmooth.compat.lowess` beside statsmodels' own."""

import inspect

import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.nonparametric import smoothers_lowess as peer

from pysmooth._windows.sums import forced_route
from pysmooth.compat import lowess

RNG = np.random.default_rng(0)
X = RNG.random(120)
Y = np.sin(6 * X) + 0.2 * RNG.standard_t(2, 120)
GRID = np.arange(120) * 0.1
AT = RNG.uniform(-0.1, 1.1, 9)
CASES = {
    "outliers": (X, Y, 0.3),
    "rejected windows": (X, Y, 0.04),
    "two rows in a window": (X, Y, 0),
    "all rows in a window": (X, Y, 1),
    "ties": (X.round(1), Y, 0.4),
    "even steps": (GRID, Y, 0.06),
    "no noise": (GRID, np.cos(GRID**2 / 9), 0.1),
    "mostly zeros": (X, RNG.random(120) < X / 3, 0.3),
}


def test_the_signature_is_statsmodels():
    ours, theirs = (inspect.signature(f).parameters.values() for f in (lowess, peer.lowess))
    assert [(p.name, p.default) for p in ours] == [(p.name, p.default) for p in theirs]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("options", [{}, {"it": 0, "return_sorted": False}, {"xvals": AT}])
def test_it_gives_statsmodels_result(case, options):
    x, y, frac = CASES[case]
    assert_allclose(lowess(y, x, frac, **options), peer.lowess(y, x, frac, **options), 0, 1e-9)


@pytest.mark.parametrize("route", ["sliding", "direct", "careful"])
def test_every_route_agrees(route, instruction_set):
    with forced_route(route):
        assert_allclose(lowess(Y, X, 0.3), peer.lowess(Y, X, 0.3), 0, 1e-9)


@given(st.integers(0, 999), st.integers(30, 90), st.floats(0.3, 1), st.integers(0, 4))
def test_missing_rows_and_queries_are_dropped_alike(seed, count, frac, it):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(2, count))
    x[0], y[1], y[2] = np.nan, np.nan, np.inf
    for options in ({}, {"return_sorted": False}, {"xvals": x[::-1] / 2}):
        expected = peer.lowess(y, x, frac, it, **options)
        assert_allclose(lowess(y, x, frac, it, **options), expected, 0, 1e-9)


def test_shortcuts_change_nothing():
    assert_array_equal(lowess(Y, X, delta=0.2, is_sorted=True), lowess(Y, X))
    assert_array_equal(lowess(Y, X, delta=0.2, xvals=AT), lowess(Y, X, xvals=AT, missing="raise"))


def test_ties_that_fill_a_window_give_their_mean():
    x = np.arange(120) % 3
    means = [Y[x == level].mean() for level in range(3)]
    assert_allclose(lowess(Y, x, 0.2, it=0, return_sorted=False), np.take(means, x))
    assert_allclose(lowess(Y, x, 0.2, it=0, xvals=[0, 1, 2]), means)


def test_the_units_of_x_do_not_matter():
    expected = lowess(Y, X, return_sorted=False)
    for unit in (1e-12, 1e200):
        assert_allclose(lowess(Y, X * unit, return_sorted=False), expected, 0, 1e-9)


def test_dates_are_numbers_as_in_statsmodels():
    days = np.arange("2020-01-01", "2020-04-30", dtype="datetime64[D]")
    assert_allclose(lowess(pd.Series(Y), days), peer.lowess(Y, days), 0, 1e-9)


def test_a_missing_date_is_dropped_and_another_unit_is_refused():
    days = np.arange("2020-01-01", "2020-04-30", dtype="datetime64[D]")
    days[0] = "NaT"
    assert_array_equal(lowess(Y, days), lowess(Y[1:], days[1:]))
    assert np.isnan(lowess(Y, days, xvals=days[:2])).tolist() == [True, False]
    with pytest.raises(ValueError, match=r"xvals is datetime64\[s\]"):
        lowess(Y, days, xvals=days.astype("datetime64[s]"))


def test_one_query_needs_no_list():
    assert_allclose(lowess(Y, X, xvals=0.5), peer.lowess(Y, X, xvals=0.5), 0, 1e-9)


def test_too_few_rows():
    assert lowess([], []).shape == lowess([np.nan], [1]).shape == (0, 2)
    assert lowess([5], [1]).tolist() == [[1, 5]]
    assert np.isnan(lowess([5], [1], xvals=[1])).all()
    assert lowess(Y, X, xvals=[]).shape == (0,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frac": 1.5}, "frac"),
        ({"it": -1}, "it must"),
        ({"missing": "omit"}, "missing"),
        ({"exog": X[1:]}, "119 rows"),
        ({"exog": X[:, None]}, "exog must have shape"),
        ({"endog": ["a"] * 120}, "endog must hold real"),
        ({"endog": Y * np.nan, "missing": "none"}, "endog is NaN"),
        ({"xvals": [np.inf], "missing": "raise"}, "xvals is NaN or infinite"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        lowess(**{"endog": Y, "exog": X} | options)


def test_seaborn_draws_the_same_curve(monkeypatch):
    def curve():
        return sns.regplot(x=X, y=Y, lowess=True, ax=Figure().subplots()).lines[0].get_xydata()

    expected = curve()
    monkeypatch.setattr(peer, "lowess", lowess)
    with forced_route(None) as served:
        assert_allclose(curve(), expected, 0, 1e-9)
    assert served.total() > 0
