import io
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import pysmooth as ps

REGRESSIONS = [ps.local_polynomial, ps.lowess, ps.knn_regression, ps.histogram_regression]
DAYS = pd.Series(pd.date_range("2024-01-01", periods=200), name="day")


@pytest.fixture
def ax():
    return Figure().subplots()


def density(x, y, **options):
    return ps.kernel_density(x, **options)


def labelled(ax):
    handles, labels = ax.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))


@pytest.mark.parametrize("estimator", REGRESSIONS)
def test_curve_data_and_names(rng, ax, estimator):
    frame = pd.DataFrame(rng.random((200, 2)), columns=["dose", "effect"])
    fit = estimator(frame[["dose"]], frame["effect"])
    assert fit.plot(ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("dose", "effect")
    at, drawn = labelled(ax)["fit"].get_data()
    assert_allclose(drawn, fit.predict(at))
    assert_allclose(labelled(ax)["data"].get_offsets(), frame)
    assert ("95% interval" in labelled(ax)) == hasattr(fit, "interval")


def test_the_band_is_the_interval_and_does_not_set_the_limits(rng, ax):
    x, y = np.r_[rng.random(40), 3 + rng.random(40)], rng.normal(size=80)
    fit = ps.local_polynomial(x, y, bandwidth=0.2)
    at, drawn = labelled(fit.plot(ax))["95% interval"].get_paths()[0].vertices.T
    limits = fit.interval(at)
    assert (np.isclose(drawn, limits.lower) | np.isclose(drawn, limits.upper)).all()
    assert np.ptp(drawn) > 10 * np.ptp(y)
    assert_allclose(np.ptp(ax.get_ylim()), 1.1 * np.ptp(y))
    # A second fit widens the view and keeps the first in it.
    ps.local_polynomial(x, y + 20, bandwidth=0.2).plot(ax)
    assert_allclose(np.ptp(ax.get_ylim()), 1.1 * (np.ptp(y) + 20))


def test_many_rows_are_binned_by_weight(rng, ax):
    x, y = rng.random(20_000), np.tile([0.0, 4.0], 10_000)
    ps.local_polynomial(x, y, bandwidth=0.1, weights=1 + y / 2).plot(ax)
    means = labelled(ax)["binned means"].get_offsets()
    assert len(means) == 200
    assert_allclose(means[:, 1].mean(), 3, atol=0.03)


def test_several_responses_and_omitted_rows(rng, ax):
    y = pd.DataFrame(rng.random((200, 2)), columns=["north", "south"]).mask(DAYS.dt.day == 1)
    ps.local_polynomial(DAYS - DAYS[0], y, nan_policy="omit").plot(ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["north", "south"]
    assert ax.get_xlabel() == "day (days)"
    assert_allclose(ax.lines[0].get_xdata()[[0, -1]], [1, 199])


@pytest.mark.parametrize("estimator", [*REGRESSIONS[::2], density])
@pytest.mark.parametrize("columns", [["day"], ["day", "z"], ["z", "day"]])
def test_dates_get_a_date_axis(rng, ax, estimator, columns):
    frame = pd.DataFrame({"day": DAYS, "z": rng.random(200) * 1e7})
    estimator(frame[columns], rng.random(200)).plot(ax)
    axis = (ax.xaxis, ax.yaxis)[columns.index("day")]
    assert isinstance(axis.get_major_formatter(), dates.ConciseDateFormatter)
    assert_allclose(axis.get_view_interval(), dates.date2num(DAYS.iloc[[0, -1]]), atol=120)
    ax.figure.savefig(io.BytesIO(), format="svg")


@pytest.mark.parametrize("estimator", [*REGRESSIONS, density])
def test_two_columns_give_filled_contours(rng, ax, estimator):
    x = rng.random((300, 2))
    estimator(x, pd.Series(5 * x[:, 0] + rng.normal(0, 0.1, 300), name="height")).plot(ax)
    (filled,) = (artist for artist in ax.collections if isinstance(artist, ContourSet))
    assert filled.filled
    assert filled.colorbar.ax.get_ylabel() == ("density" if estimator is density else "height")
    if estimator is ps.local_polynomial:
        middle = len(filled.levels) // 2
        across = 5 * filled.get_paths()[middle].vertices[:, 0]
        assert_allclose([across.min(), across.max()], filled.levels[middle:][:2], atol=0.2)


@pytest.mark.parametrize("n", [400, 4000])
def test_density_leaves_a_stray_out_of_view(rng, ax, n):
    fit = ps.kernel_density(np.r_[rng.normal(size=n), 1e6])
    at, drawn = fit.plot(ax).lines[0].get_data()
    assert_allclose(drawn, fit.pdf(at))
    assert ax.get_xlim()[1] < 7 and ax.get_ylim()[0] == 0


def test_histogram_of_rounded_bounded_data_is_level(ax):
    ps.kernel_density(np.repeat(np.arange(100), 10), bounds=(-0.5, 99.5)).plot(ax)
    assert_allclose(ax.patches[0].get_data().values, 0.01)
    assert_allclose(ax.lines[0].get_xdata()[[0, -1]], [-0.5, 99.5])


@pytest.mark.parametrize("estimator", [ps.local_polynomial, ps.histogram_regression, density])
@pytest.mark.parametrize("x", [[1.0], [2, 2, 2], [[1, 2]], [[0, 1], [1, 1], [9, 1]]])
def test_degenerate_data_draws_without_a_warning(ax, estimator, x):
    estimator(x, np.ones(len(x)), bandwidth=1).plot(ax)
    assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()


def test_a_new_figure_by_default():
    plt.switch_backend("agg")
    fit = ps.kernel_density([0, 1], bandwidth=1)
    assert fit.plot().figure is not fit.plot().figure
    plt.close("all")


def test_what_cannot_be_drawn(rng, ax, monkeypatch):
    x = rng.random((30, 3))
    for estimator, message in (ps.local_polynomial, "one or two columns"), (density, "3 × 3 array"):
        with pytest.raises(ValueError, match=message):
            estimator(x, x[:, 0], bandwidth=1).plot(ax)
    with pytest.raises(ValueError, match="one response"):
        ps.lowess(x[:, :2], x, iterations=0).plot(ax)
    with pytest.raises(TypeError, match="ax must be"):
        ps.kernel_density(x[:, 0]).plot(ax.figure)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"pysmooth-core\[plot\]"):
        ps.kernel_density(x[:, 0]).plot()


def test_the_legend_shows_labels_as_they_are():
    labels = ["$20_$", "_other"]
    ax = ps.plugin_classifier(np.arange(20), np.repeat(labels, 10)).plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == labels
