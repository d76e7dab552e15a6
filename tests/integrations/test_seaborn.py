import warnings

import numpy as np
import pandas as pd
import pytest
import seaborn.objects as so
from matplotlib import dates
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import pysmooth as ps
from pysmooth.seaborn import Density, Smooth


@pytest.fixture
def frame(rng):
    x, hue, site = rng.uniform(1, 6, 240), np.tile(["a", "b"], 120), np.repeat(["n", "s"], 120)
    y = np.sin(x) + (hue == "b") + rng.normal(0, 0.2, 240)
    return pd.DataFrame({"x": x, "y": y, "hue": hue, "site": site, "w": rng.random(240)})


def drawn(plot):
    figure = Figure()
    plot.on(figure).plot()
    return figure.axes


def test_each_hue_in_each_facet_has_its_default_fit_and_band(frame):
    plot = so.Plot(frame, x="x", y="y", color="hue").facet("site")
    axes = drawn(plot.add(so.Line(), Smooth()).add(so.Band(), Smooth()))
    for ax, (_, site) in zip(axes, frame.groupby("site"), strict=True):
        for line, band, (_, rows) in zip(ax.lines, ax.patches, site.groupby("hue"), strict=True):
            fit = ps.local_polynomial(rows["x"], rows["y"], degree="auto")
            at, values = line.get_data()
            assert_allclose(values, fit.predict(at))
            limits = fit.interval(at)
            assert_allclose(band.get_xy()[:-1, 1], np.r_[limits.lower, limits.upper[::-1]])


def test_keywords_weights_missing_rows_scales_and_orientation(frame):
    frame.loc[0, "y"] = np.nan
    plot = so.Plot(frame, x="y", y="x").scale(y="log")
    (ax,) = drawn(plot.add(so.Line(), Smooth(degree=2, bandwidth=0.1), orient="y", weight="w"))
    rows, (values, at) = frame[1:], ax.lines[0].get_data()
    options = {"degree": 2, "bandwidth": 0.1, "weights": rows["w"]}
    fit = ps.local_polynomial(np.log10(rows["x"]), rows["y"], **options)
    assert_allclose(values, fit.predict(np.log10(at)))


def test_dates_are_fitted_as_dates(frame):
    frame["x"] = pd.date_range("2024-01-01", periods=240, freq="h")
    width = np.timedelta64(5, "h")
    plot = so.Plot(frame, x="x").add(so.Line(), Smooth(bandwidth=width), y="y")
    (ax,) = drawn(plot.add(so.Line(), Density(bandwidth=width)))
    methods = (
        ps.local_polynomial(frame["x"], frame["y"], bandwidth=width).predict,
        ps.kernel_density(frame["x"], bandwidth=width).pdf,
    )
    for line, method in zip(ax.lines, methods, strict=True):
        at = pd.DatetimeIndex(dates.num2date(line.get_xdata())).tz_localize(None)
        assert_allclose(line.get_ydata(), method(at), rtol=1e-5)


@pytest.mark.parametrize("along", ["x", "y"])
@pytest.mark.parametrize("options", [{}, {"bounds": (1, 6)}, {"period": 7}])
def test_each_hue_has_its_whole_density(frame, along, options):
    (ax,) = drawn(so.Plot(frame, color="hue", **{along: "x"}).add(so.Line(), Density(**options)))
    for line, (_, rows) in zip(ax.lines, frame.groupby("hue"), strict=True):
        at, heights = line.get_data()[:: 1 if along == "x" else -1]
        assert_allclose(heights, ps.kernel_density(rows["x"], **options).pdf(at))
        assert heights.mean() * np.ptp(at) == pytest.approx(1, abs=0.01)


def test_a_group_that_cannot_be_fitted_is_named_and_left_out(frame):
    frame.loc[0, "hue"] = "alone"
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always", ps.SmoothingWarning)
        (ax,) = drawn(so.Plot(frame, x="x", color="hue").add(so.Line(), Density()))
    assert len(ax.lines) == 2 and len(seen) == 1 and "'alone'" in str(seen[0].message)


def test_what_is_refused(frame):
    with pytest.raises(TypeError, match="options of local_polynomial; got 'order'"):
        Smooth(order=2)
    with pytest.raises(ValueError, match="Density cannot be combined with weights"):
        Density(weights=frame["w"])
    for variables, statistic, error, message in [
        ({"x": "x"}, Smooth(), ValueError, "needs the variable y"),
        ({"x": "hue", "y": "y"}, Smooth(), TypeError, "x holds categories"),
        ({"x": "x", "y": "y"}, Density(), ValueError, "one of x and y"),
        ({"x": "x", "color": "hue"}, Density(kernel="round"), ValueError, "kernel must be"),
    ]:
        with pytest.raises(error, match=message):
            drawn(so.Plot(frame, **variables).add(so.Line(), statistic))


def test_a_boolean_y_is_the_response(frame):
    frame["y"] = frame["y"] > 0.5
    plot = so.Plot(frame, x="x", y="y").add(so.Line(), Smooth(bandwidth=0.4))
    (ax,) = drawn(plot.add(so.Band(), Smooth(bandwidth=0.4)))
    fit, (at, values) = ps.local_polynomial(frame.x, frame.y, bandwidth=0.4), ax.lines[0].get_data()
    assert_allclose(at, np.linspace(frame.x.min(), frame.x.max(), len(at)))
    assert_allclose(values, fit.predict(at))
    assert_allclose(ax.patches[0].get_xy()[: len(at), 1], fit.interval(at).lower)


@pytest.mark.parametrize("stretch", [1, 50])
def test_densities_stack(frame, stretch):
    frame["y"] *= np.where(frame["hue"] == "a", 1, stretch)
    (ax,) = drawn(so.Plot(frame, x="y", color="hue").add(so.Line(), Density(), so.Stack()))
    at, top = ax.lines[1].get_data()
    assert_allclose(top, ps.kernel_density(frame["y"], by=frame["hue"]).pdf(at).sum(axis=0))
