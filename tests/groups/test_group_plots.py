import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import pysmooth as ps


def draw(fits):
    ax = fits.plot(Figure().subplots())
    ax.figure.canvas.draw()
    return ax, [text.get_text().strip() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("groups", [3, 12])
@pytest.mark.parametrize("density", [False, True])
def test_each_group_has_its_curve_and_colour(groups, density, rng):
    by = pd.Series(np.arange(40 * groups) % groups, name="site")
    x, y = rng.random(len(by)), by + rng.normal(size=len(by))
    fits = ps.kernel_density(x, by=by) if density else ps.lowess(x, y, by=by)
    ax, labels = draw(fits)
    assert labels == [str(label) for label in fits]
    assert ax.get_legend().get_title().get_text() == "site"
    assert len({to_rgb(line.get_color()) for line in ax.lines}) == groups
    for line, fit in zip(ax.lines, fits.values(), strict=True):
        method = fit.pdf if density else fit.predict
        assert_allclose(line.get_ydata(), method(line.get_xdata()), 1e-8, 1e-12)


def test_awkward_labels_and_a_failed_group(rng):
    by = ["_a", "$1_$", ""] * 20 + ["alone"]
    with pytest.warns(ps.SmoothingWarning, match="'alone'"):
        fits = ps.kernel_density(rng.random(61), by=by)
    assert draw(fits)[1] == ["", r"\$1_\$", "_a"]


def test_a_legend_of_many_groups_is_a_key_to_the_scale(rng):
    ax, labels = draw(ps.lowess(rng.random(1200), rng.random(1200), by=np.arange(1200) % 30))
    assert len(ax.lines) == 30 and (len(labels), labels[0], labels[-1]) == (10, "0", "29")


def test_two_columns_give_contour_lines(rng):
    x, by = rng.random((220, 2)), np.arange(220) % 2
    for fits in ps.kernel_density(x, by=by), ps.knn_regression(x, x[:, 0] + by, k=9, by=by):
        ax, labels = draw(fits)
        assert labels == ["0", "1"] and sum(hasattr(c, "levels") for c in ax.collections) == 2
    with pytest.raises(ValueError, match="overlay 10 groups"):
        ps.kernel_density(x, by=np.arange(220) % 11).plot()
