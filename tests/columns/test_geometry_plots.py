"""Pictures of cycles, maps and levels."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pysmooth as ps


def drawn(fit):
    ax = fit.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    return ax


def test_a_cycle_of_dates_is_shown_whole_in_hours(rng):
    times = np.datetime64("2024-03-01T06") + rng.integers(0, 600, 200).astype("m8[m]")
    options = {"period": np.timedelta64(1, "D"), "bandwidth": np.timedelta64(2, "h")}
    for fit in (
        ps.kernel_density(times, **options),
        ps.kernel_regression(times, rng.random(200), **options),
    ):
        ax = drawn(fit)
        across, up = ax.lines[0].get_data()
        assert (across[0], across[-1], ax.get_xlabel()) == (0, 24, "x (hours from midnight)")
        assert up[0] == pytest.approx(up[-1])


def test_a_map_has_longitude_across_and_is_whole_at_the_date_line(rng):
    places = pd.DataFrame({"lat": rng.normal(-20, 2, 200), "lon": rng.normal(180, 3, 200)})
    options = {"metric": "earth", "bandwidth": 150}
    for fit in (
        ps.kernel_density(places, **options),
        ps.kernel_regression(places, places["lat"], **options),
        ps.plugin_classifier(places, places["lon"] > 180, **options),
        ps.kernel_density(places, by=places["lon"] > 180, **options),
    ):
        ax = drawn(fit)
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("lon", "lat")
        assert 155 < ax.get_xlim()[0] < 180 < ax.get_xlim()[1] < 205
        assert ax.xaxis.get_major_formatter()(185, 0) == "-175"


def test_each_level_has_its_curve_or_its_point(rng):
    x = pd.DataFrame({"kind": rng.choice(["_a", "$b$"], 200), "age": rng.random(200)})
    y = x["age"] + 3 * (x["kind"] == "_a") + rng.normal(0, 0.1, 200)
    fit = ps.local_polynomial(x, y, bandwidth=[0, 0.2])
    ax = drawn(fit)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$b$", "_a"]
    for line, kind in zip(ax.lines, ["$b$", "_a"], strict=True):
        at = pd.DataFrame({"kind": kind, "age": line.get_xdata()})
        np.testing.assert_allclose(line.get_ydata(), fit.predict(at), atol=1e-9)
    assert len(drawn(ps.kernel_density(x)).lines) == 2
    assert drawn(ps.plugin_classifier(x, y > 2, bandwidth=0.2)).get_ylabel() == "probability"
    points = drawn(ps.kernel_regression(x["kind"], y, bandwidth=0)).lines[0].get_ydata()
    np.testing.assert_allclose(points, y.groupby(x["kind"]).mean())
    with pytest.raises(ValueError, match="one column beside categories"):
        ps.kernel_regression(x.assign(more=y), y, bandwidth=[0.5, 1, 1]).plot()
    with pytest.raises(ValueError, match="corner plot cannot be combined with categories"):
        ps.kernel_density(x.assign(more=y)).plot()
    with pytest.raises(ValueError, match="by cannot be combined with categories"):
        ps.kernel_density(x, by=y > 0.5, bandwidth=[0.5, 1]).plot()
