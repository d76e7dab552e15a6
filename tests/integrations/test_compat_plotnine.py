"""`plotnine_smooth` inside plotnine, beside plotnine's own loess."""

import numpy as np
import pandas as pd
import plotnine as p9
import pytest
from numpy.testing import assert_allclose

from pysmooth.compat import loess, plotnine_smooth

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": RNG.random(90), "weight": RNG.uniform(1, 4, 90), "g": list("abc") * 30})
ROWS["x"] += ROWS["g"] == "c"
ROWS["y"] = np.sin(5 * ROWS["x"]) + RNG.normal(0, 0.3, 90)
ROWS["count"] = (ROWS["x"] * 20).astype(int)
ROWS["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(ROWS["x"] * 300, unit="D")
EXACT = {"surface": "direct", "statistics": "exact"}


def layer(method, mapping, **parameters):
    plot = p9.ggplot(ROWS, p9.aes(y="y", **mapping)) + p9.geom_smooth(method=method, **parameters)
    plot._build()
    return plot._build_objs.layers[0].data


@pytest.mark.parametrize(
    ("mapping", "parameters", "options"),
    [
        ({"x": "x", "color": "g"}, {}, {}),
        ({"x": "x", "color": "g"}, {"fullrange": True, "level": 0.75}, {"degree": 1}),
        ({"x": "day"}, {"span": 0.4}, {"family": "symmetric"}),
        ({"x": "count"}, {"se": False}, {"span": 0.5}),
    ],
)
def test_it_gives_plotnines_exact_loess(mapping, parameters, options):
    ours = layer(plotnine_smooth, mapping, **parameters, method_args=options)
    theirs = layer("loess", mapping, **parameters, method_args=options | EXACT)
    assert set(ours) == set(theirs)
    numbers = list(theirs.select_dtypes("number"))
    # scikit-misc rounds the level to single precision.
    assert_allclose(ours[numbers], theirs[numbers], 1e-6, 1e-6)


def test_weights_and_a_low_level():
    curve = layer(plotnine_smooth, {"x": "x", "weight": "weight"}, level=0.2)
    expected = loess(ROWS["x"], ROWS["y"], ROWS["weight"]).predict(curve["x"], stderror=True)
    assert_allclose(curve[["y", "se"]].T, [expected.values, expected.stderr], 1e-9)
    assert_allclose((curve["ymax"] - curve["y"]) / curve["se"], 0.254, atol=1e-3)


def test_parameters_may_come_by_name():
    by_name = plotnine_smooth(ROWS, [0.5], span=0.4, n=80)
    assert by_name.equals(plotnine_smooth(ROWS, [0.5], {"span": 0.4}))
    assert not by_name.equals(plotnine_smooth(ROWS, [0.5]))


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match="bandwidth"):
        plotnine_smooth(ROWS, [0.5], {"method_args": {"bandwidth": 1}})
