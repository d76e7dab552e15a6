"""What float64 and NumPy's units of time do to values is undone, or reported."""

import datetime
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pysmooth as ps
import pysmooth.dask as psd

LAST, FIRST = datetime.datetime(9999, 12, 31), datetime.datetime(2000, 1, 1)
FINE = pd.Timestamp(FIRST).as_unit("ns")


@pytest.mark.parametrize(
    "times",
    [
        [LAST, FINE],
        [np.datetime64(LAST, "D"), FINE.to_datetime64()],
        [np.array([LAST], "M8[D]"), np.array([FIRST], "M8[ns]")],
        pd.Series([LAST, FINE], dtype=object),
        [LAST - FIRST, pd.Timedelta(0).as_unit("ns")],
        [np.array([LAST - FIRST], "m8[D]"), np.array([0], "m8[ns]")],
    ],
)
def test_times_in_different_units(times):
    assert ps.nearest_neighbors(times, k=2)[0][0, 1] == pytest.approx(
        (LAST - FIRST).total_seconds()
    )


def test_times_that_no_unit_holds_warn():
    with pytest.warns(ps.SmoothingWarning, match="rounded to whole us"):
        ps.nearest_neighbors([LAST, FINE + pd.Timedelta(1, "ns")], k=1)


LARGE = 1_700_000_000_000_000_000 + np.arange(100)


@pytest.mark.parametrize(
    "x",
    [
        LARGE,
        -LARGE,
        LARGE.astype(np.uint64),
        LARGE.astype("m8[ns]"),
        LARGE[0] + 300 * np.arange(100),
        [*LARGE.tolist(), None],
        [[value, 0.5] for value in LARGE.tolist()],
        np.ma.masked_equal(LARGE, LARGE[3]),
        pd.DataFrame({"a": pd.array([*LARGE, None], dtype="Int64"), "b": 0.5}),
        pl.Series(LARGE).cast(pl.Int128),
    ],
)
def test_integers_that_floats_blur_warn(x):
    with pytest.warns(ps.SmoothingWarning, match="subtract an offset"):
        ps.knn_regression(x, np.zeros(len(x)), k=1, nan_policy="omit")


def test_integers_warn_as_queries_and_in_dask_but_not_when_far_apart():
    with pytest.warns(ps.SmoothingWarning, match="at holds integers"):
        ps.count_neighbors([1.7e18], LARGE, radius=1)
    with pytest.warns(ps.SmoothingWarning, match="x holds integers"):
        psd.count_neighbors(LARGE, 0, radius=1)
    for step in (10**9 + 1, 256):
        assert_array_equal(ps.count_neighbors(LARGE[0] + step * np.arange(9), radius=1), 1)


@pytest.mark.parametrize("start", [0, 40, -60, 10**4, 17 * 10**9])
@pytest.mark.parametrize("side", [Fraction(1, 10), Fraction(3, 100), Fraction(1, 3)])
def test_a_value_within_rounding_of_an_edge_lies_on_it(instruction_set, start, side):
    x, y = np.array([float(n * side) for n in range(start, start + 41)]), np.arange(41.0)
    for origin in (None, 0):
        fit = ps.histogram_regression(x, y, bandwidth=float(side), origin=origin, fill_value=-1)
        assert fit.effective_df == 41
        assert_array_equal(fit.predict(x), y)
        assert_array_equal(fit.predict(x - max(1e-12, 1e-14 * abs(start))), y - 1)


@pytest.mark.parametrize(
    "x", [np.arange(4, 8, 0.1), np.arange(-1, 1, 0.1), np.full(99, 0.1).cumsum()]
)
def test_computed_values_lie_on_edges_too(x):
    assert ps.histogram_regression(x, x, bandwidth=0.1, origin=0).effective_df == len(x)


def test_whole_numbers_just_short_of_an_edge_stay_below_it():
    x = 1_700_000_000_000_000 + np.array([0, 999_999, 1_000_000])
    assert ps.histogram_regression(x, [0, 2, 9], bandwidth=1e6).predict().tolist() == [1, 1, 9]
    day = np.timedelta64(1, "D")
    t = (
        np.datetime64("2024-01-01", "ns")
        + np.array([0, 30, 30]) * day
        - np.array([0, 1, 0], "m8[ns]")
    )
    assert ps.histogram_regression(t, [0, 2, 9], bandwidth=day).effective_df == 3


MASS = np.random.default_rng(0).uniform(1, 99, 150)
NOISY, CONSTANT = MASS * 0.7 / MASS, np.full(150, 0.7)
Y = np.sin(MASS / 20) + np.random.default_rng(1).normal(0, 0.3, 150)
FITS = {
    "auto": lambda x: ps.local_polynomial(x, Y).predict,
    "gradient": lambda x: ps.local_polynomial(x, Y, bandwidth=9).gradient,
    "interval": lambda x: ps.local_polynomial(x, Y, bandwidth=9).interval,
    "lowess": lambda x: ps.lowess(x, Y).predict,
    "plugin": lambda x: ps.local_polynomial(x, Y, bandwidth="plugin").predict,
    "neighbours": lambda x: ps.knn_regression(x, Y).predict,
    "cells": lambda x: ps.histogram_regression(x, Y).predict,
    "bins": lambda x: ps.histogram_regression(x, Y, bins=4).predict,
    "density": lambda x: ps.kernel_density(x).pdf,
    "classifier": lambda x: ps.plugin_classifier(x, Y > 0, ps.kernel_density).predict_proba,
}


@pytest.mark.filterwarnings("ignore::pysmooth.SmoothingWarning")
@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
@pytest.mark.parametrize("beside", [(), (MASS,)])
def test_a_column_that_is_constant_but_for_rounding(fit, beside):
    def outcome(column):
        x = np.column_stack([column, *beside])
        try:
            ask = pickle.loads(pickle.dumps(fit(x)))
        except ValueError as error:
            return str(error)
        return [getattr(result, "upper", result) for result in (ask(), ask(x))]

    assert np.ptp(NOISY) > 0
    np.testing.assert_equal(outcome(NOISY), outcome(CONSTANT))


def test_a_stored_fit_keeps_the_rows_that_its_bandwidth_was_chosen_for():
    fit = ps.kernel_regression(CONSTANT, Y, bandwidth=1e-18)
    restored = type(fit)._from_state(fit._state() | {"x": NOISY[:, None]})
    assert_allclose(restored.predict(NOISY), [Y[value == NOISY].mean() for value in NOISY])


def test_distances_and_whole_numbers_keep_their_last_bits():
    assert_array_equal(ps.count_neighbors(NOISY, radius=0), (NOISY[:, None] == NOISY).sum(axis=1))
    assert_allclose(ps.knn_regression([2**52, 2**52 + 1], [3, 5], k=1).predict(), [3, 5])
