"""Styles, labels, overlays, contours by mass and corner plots, for every kind of fit."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import pysmooth as ps

RNG = np.random.default_rng(0)
XY = RNG.normal(size=(200, 2))
X, Y = XY[:, 0], XY.sum(axis=1)
KIND = np.array(["a", "b"] * 100)
MIXED = pd.DataFrame({"x": X, "kind": KIND})
RED = (1, 0, 0)

CURVES = {
    "polynomial": lambda: ps.local_polynomial(X, Y, bandwidth=1),
    "responses": lambda: ps.local_polynomial(X, XY + Y[:, None], bandwidth=1),
    "neighbours": lambda: ps.knn_regression(X, Y, k=9),
    "likelihood": lambda: ps.local_likelihood(X, Y > 0, family="binomial", bandwidth=1),
    "quantile": lambda: ps.local_quantile(X, Y, bandwidth=1),
    "levels": lambda: ps.local_polynomial(MIXED, Y, bandwidth=[1, 0.1]),
    "points": lambda: ps.kernel_regression(KIND, Y, bandwidth=0),
    "groups": lambda: ps.local_polynomial(X, Y, bandwidth=1, by=KIND),
    "many groups": lambda: ps.local_polynomial(X, Y, bandwidth=1, by=np.arange(200) % 11),
    "additive": lambda: ps.additive_model(X, Y, bandwidth=1),
    "additive groups": lambda: ps.additive_model(X, Y, bandwidth=1, by=KIND),
    "varying": lambda: ps.varying_coefficients(X, Y, XY[:, 1], intercept=False, bandwidth=1),
    "density": lambda: ps.kernel_density(X, bandwidth=0.5),
    "density of levels": lambda: ps.kernel_density(MIXED, bandwidth=[0.5, 0.1]),
    "classifier": lambda: ps.plugin_classifier(X, Y > 0, bandwidth=1),
}
SURFACES = {
    "polynomial": lambda: ps.local_polynomial(XY, Y, bandwidth=1),
    "groups": lambda: ps.local_polynomial(XY, Y, bandwidth=1, by=KIND),
    "varying": lambda: ps.varying_coefficients(XY, Y, X, intercept=False, bandwidth=1),
    "density": lambda: ps.kernel_density(XY[:5], bandwidth=1),
    "classifier": lambda: ps.plugin_classifier(XY, Y > 0, bandwidth=1),
}


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def of_kind(ax, kind):
    return [artist for artist in ax.collections if isinstance(artist, kind)]


@pytest.mark.parametrize("name", CURVES)
def test_the_style_goes_to_the_curves_and_the_rest_follows_beneath(ax, name):
    CURVES[name]().plot(ax, c="red", lw=3, label="mine")
    assert {(to_rgb(line.get_color()), line.get_linewidth()) for line in ax.lines} == {(RED, 3)}
    assert all(text.startswith("mine") for text in legend(ax))
    for artist in ax.collections:
        assert tuple([*artist.get_facecolor(), *artist.get_edgecolor()][0][:3]) == RED
        assert artist.get_zorder() <= ax.lines[0].get_zorder()
    assert all(dots.get_zorder() < 1.5 for dots in of_kind(ax, PathCollection))


@pytest.mark.parametrize("name", CURVES)
def test_data_and_band_can_be_left_out(ax, name):
    banded = not name.startswith(("density", "classifier"))
    CURVES[name]().plot(ax, data=False, **{"band": False} if banded else {})
    assert ax.lines and not ax.collections and not ax.patches


@pytest.mark.parametrize("name", SURFACES)
def test_coloured_contours_are_lines_without_a_bar(ax, name):
    SURFACES[name]().plot(ax, color="red", label="mine", data=False, linestyle="--")
    assert len(ax.figure.axes) == 1 and legend(ax) == ["mine"] and ax.collections
    for lines in ax.collections:
        assert not lines.filled and tuple(lines.get_edgecolor()[0][:3]) == RED


def test_overlays_take_new_colours_and_share_the_legend(ax):
    ax.plot([0, 1], [0, 1], label="truth")
    for shift in 0, 20:
        ps.local_polynomial(X, Y + shift, bandwidth=1).plot(ax, data=False, label=shift)
    assert legend(ax) == ["truth", "0", "20"]
    assert len({line.get_color() for line in ax.lines}) == 3
    assert ax.get_ylim()[0] < -1 and ax.get_ylim()[1] > 21


def test_later_densities_do_not_cover_the_first(ax):
    fit = SURFACES["density"]()
    for _ in range(3):
        fit.plot(ax)
    assert [contours.filled for contours in of_kind(ax, ContourSet)] == [True, False, False]
    assert len(ax.figure.axes) == 2


def test_a_fill_takes_its_colours_and_levels(ax):
    SURFACES["polynomial"]().plot(ax, cmap="Reds", levels=[-1, 0, 1], colorbar=False, label="mine")
    (filled,) = of_kind(ax, ContourSet)
    assert (filled.cmap.name, list(filled.levels)) == ("Reds", [-1, 0, 1])
    assert len(ax.figure.axes) == 1 and legend(ax) == ["mine"]


def test_overlays_share_a_unit_of_time_and_the_places_of_levels():
    first, second = Figure().subplots(2)
    for hours in [0, 10], [0, 240]:
        ps.kernel_regression(np.array(hours, "m8[h]"), [0, 1], span=1.0).plot(first)
    assert first.get_xlabel() == "x (hours)" and first.lines[1].get_xdata()[-1] == 240
    for levels in "bbcc", "aabb":
        ps.kernel_density(list(levels), bandwidth=0).plot(second)
    assert [tick.get_text() for tick in second.get_xticklabels()] == ["b", "c", "a"]
    assert second.lines[1].get_xdata().round().tolist() == [2, 0]


@pytest.mark.parametrize("style", [{}, {"color": "red"}])
def test_contours_enclose_their_mass(ax, style):
    ps.kernel_density([[0, 0]], bandwidth=1).plot(ax, mass=[0.5, 0.9], **style)
    (contours,) = of_kind(ax, ContourSet)
    for path, mass in zip(contours.get_paths(), [0.9, 0.5], strict=True):
        radius = np.hypot(*path.vertices.T).max()
        assert 1 - np.exp(-(radius**2) / 2) == pytest.approx(mass, abs=0.003)
    if not style:
        assert [t.get_text() for t in contours.colorbar.ax.get_yticklabels()] == ["90%", "50%"]


def test_mass_shades_the_region_under_a_curve(ax):
    fit = ps.kernel_density([0, 10], bandwidth=1)
    (shade,) = of_kind(fit.plot(ax, mass=0.9), PolyCollection)
    ends = [(path.vertices[:, 0].min(), path.vertices[:, 0].max()) for path in shade.get_paths()]
    assert_allclose(ends, fit.region(0.9), atol=0.02)


def test_dots_keep_off_a_peak(ax):
    fit = ps.kernel_density(XY, bandwidth=0.3)
    (dots,) = of_kind(fit.plot(ax, mass=0.8), PathCollection)
    assert_allclose(dots.get_offsets(), XY[fit.pdf() < fit.height(0.8)])


def test_a_corner_plot_shows_the_marginals_and_overlays():
    frame = pd.DataFrame(RNG.normal(size=(6, 3)) + np.array([0, 10, 20]), columns=list("abc"))
    fit, grid = ps.kernel_density(frame, bandwidth=1), Figure().subplots(3, 3)
    assert fit.plot(grid, mass=0.5, label="one") is grid
    for j in range(3):
        at, heights = grid[j, j].lines[0].get_data()
        assert_allclose(heights, fit.marginal(j).pdf(at))
    (contours,) = of_kind(grid[2, 1], ContourSet)
    outline = contours.get_paths()[0].vertices
    assert_allclose(fit.marginal([1, 2]).pdf(outline), contours.levels[0], rtol=0.01)
    assert [panel.get_xlabel() for panel in grid[2]] == ["a", "b", "c"]
    ps.kernel_density(frame + 9, bandwidth=1, by=["two"] * 6).plot(grid)
    assert legend(grid[0, 2]) == ["one", "two"] and not grid[0, 2].axison
    assert grid[2, 1].get_xlim() == pytest.approx(grid[1, 1].get_xlim())
    assert grid[2, 1].get_ylim() == pytest.approx(grid[2, 2].get_xlim())
    with pytest.raises(ValueError, match="corner plot cannot be combined with kernel"):
        ps.kernel_density(frame, bandwidth=1, kernel="biweight").plot(grid)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (CURVES["polynomial"], {"mass": 0.5}),
        (CURVES["polynomial"], {"colorbar": False}),
        (CURVES["quantile"], {"cmap": "Reds"}),
        (CURVES["groups"], {"mass": 0.5}),
        (CURVES["additive"], {"colorbar": False}),
        (CURVES["density"], {"band": True}),
        (CURVES["density"], {"mass": 1}),
        (CURVES["density"], {"mass": []}),
        (CURVES["density"], {"color": ["red", "blue"]}),
        (CURVES["classifier"], {"band": False}),
        (SURFACES["polynomial"], {"band": False}),
        (SURFACES["polynomial"], {"marker": "o"}),
        (SURFACES["polynomial"], {"cmap": "Reds", "color": "red"}),
        (SURFACES["groups"], {"cmap": "Reds"}),
        (SURFACES["density"], {"levels": 3, "mass": 0.5}),
        (SURFACES["classifier"], {"cmap": "Reds"}),
    ],
)
def test_an_option_that_does_not_apply_is_named(ax, make, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} "):
        make().plot(ax, **options)
    assert not ax.has_data()


@pytest.mark.parametrize("options", [{"colour": "red"}, {"data": XY}])
def test_a_wrong_kind_of_option_is_named(ax, options):
    with pytest.raises(TypeError, match=next(iter(options))):
        CURVES["density"]().plot(ax, **options)
