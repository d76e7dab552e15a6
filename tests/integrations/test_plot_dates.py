"""Dates in plots keep their zone, and land on what pandas has drawn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import pysmooth as ps

HOURS = pd.date_range("2024-03-08", periods=30, freq="h", tz="Asia/Kolkata")
Y = np.sin(np.arange(30))
WIDTH = {"bandwidth": np.timedelta64(3, "h")}


def noon_as_shown(fit):
    ax = Figure().subplots()
    fit.plot(ax)
    noon = dates.date2num(HOURS[12])
    assert np.isclose(ax.get_xticks(), noon, rtol=0, atol=1e-6).any()
    return ax.format_xdata(noon)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ps.local_polynomial(HOURS, Y, **WIDTH),
        lambda: ps.local_polynomial(list(HOURS.to_pydatetime()), Y, **WIDTH),
        lambda: ps.lowess(HOURS, Y, by=np.arange(30) % 2),
        lambda: ps.additive_model(HOURS, Y, **WIDTH),
        lambda: ps.kernel_density(
            pd.DataFrame({"y": Y, "t": HOURS}), bandwidth=[1, WIDTH["bandwidth"]]
        ).marginal("t"),
    ],
)
def test_ticks_are_on_the_clock_of_the_data_even_after_a_pickle(make):
    fit = make()
    for each in fit, pickle.loads(pickle.dumps(fit)):
        assert noon_as_shown(each) == "2024-03-08 12:00:00"


def test_a_state_without_the_zone_opens():
    restore, (kind, _, state) = ps.kernel_density(HOURS, **WIDTH).__reduce__()
    del state["x_zones"]
    ax = restore(kind, 3, state).plot(Figure().subplots())
    assert ax.format_xdata(dates.date2num(HOURS[12])) == "2024-03-08 06:30:00"


# Some versions of pandas warn of their own use of business days.
@pytest.mark.filterwarnings(r"ignore:Period.*(BDay|\[B\]).* deprecated:FutureWarning")
@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("step", ["15min", "h", "D", "B", "W", "MS", "month ends", "YS", "uneven"])
def test_a_fit_lands_on_the_series_that_pandas_drew(step, zone):
    frequency = {"month ends": pd.offsets.MonthEnd(), "uneven": "D"}.get(step, step)
    index = pd.date_range("2024-02-01", periods=30, freq=frequency, tz=zone)
    series = pd.Series(Y, index).drop(index[[3, 7]] if step == "uneven" else [])
    ax = series.plot(ax=Figure().subplots())
    formatter = ax.xaxis.get_major_formatter()
    ps.knn_regression(series.index, series, k=3).plot(ax)
    drawn, curve = (line.get_xydata() for line in ax.lines)
    assert_allclose(ax.collections[0].get_offsets(), drawn, rtol=0, atol=0.01)
    assert_allclose(curve[[0, -1], 0], drawn[[0, -1], 0], rtol=0, atol=0.01)
    assert (np.diff(curve[:, 0]) >= 0).all()
    assert step == "uneven" or ax.xaxis.get_major_formatter() is formatter


def test_a_fit_lands_on_the_durations_that_pandas_drew():
    series = pd.Series(Y, pd.timedelta_range(0, periods=30, freq="h"))
    ax = ps.knn_regression(series.index, series, k=3).plot(series.plot(ax=Figure().subplots()))
    assert_allclose(ax.collections[0].get_offsets(), ax.lines[0].get_xydata())
