"""What a plot's axes follow, and what it leaves blank."""

import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import pysmooth as ps


def drawn(fit):
    return fit.plot(Figure().subplots())


@pytest.mark.parametrize("columns", [1, 2])
def test_a_densitys_axes_follow_the_mass(rng, columns):
    draws = rng.normal(0, 10, (5000, columns))
    ax = drawn(ps.kernel_density(draws, weights=np.exp(-np.square(draws).sum(axis=1) / 2)))
    assert 5 < np.ptp(ax.get_xlim()) < 14
    tails = rng.standard_cauchy((3000, columns))
    low, high = drawn(ps.kernel_density(tails)).get_xlim()
    assert 0.9 < np.mean((low < tails[:, 0]) & (tails[:, 0] < high)) < 0.99


def test_a_small_distant_cluster_stays_in_view(rng):
    x = np.append(rng.normal(size=1940), rng.normal(30, 1, 60))
    assert drawn(ps.kernel_density(x)).get_xlim()[1] > 31


def test_many_groups_follow_their_mass_too(rng):
    fits = ps.kernel_density(rng.standard_cauchy(6000), by=np.arange(6000) % 12, bandwidth=0.5)
    assert np.ptp(drawn(fits).get_xlim()) < 80


@pytest.mark.parametrize("rows", [300, 3000])
@pytest.mark.parametrize("with_levels", [False, True])
def test_the_axis_of_a_rate_follows_its_curve(rng, rows, with_levels):
    x, exposure = pd.DataFrame({"age": rng.random(rows)}), rng.exponential(size=rows)
    events = rng.poisson(0.2 * exposure)
    exposure[0], events[0] = 0.005, 1
    x = x.assign(site=np.resize(["a", "b"], rows)) if with_levels else x
    fit = ps.local_likelihood(x, events, family="poisson", exposure=exposure, bandwidth=0.5)
    assert 0.25 < drawn(fit).get_ylim()[1] < 1.2


def test_a_surface_is_blank_in_a_gap_among_many_rows(rng):
    x = rng.random((30_000, 2))
    x = x[np.abs(x[:, 0] - 0.5) > 0.05]
    ax = drawn(ps.local_polynomial(x, x.sum(axis=1), bandwidth=0.05))
    outline = ax.collections[0].get_clip_path().get_fully_transformed_path()
    painted = outline.contains_points(ax.transData.transform([[0.3, 0.5], [0.5, 0.5]]))
    assert painted.tolist() == [True, False]


def test_panels_name_levels_legibly_and_show_two_values_as_points(rng):
    jobs = ["administrative", "construction", "management", "technician"]
    states = [f"state {k}" for k in range(30)]
    x = pd.DataFrame({"job": np.resize(jobs, 600), "state": np.repeat(states, 20)})
    x["smoker"] = rng.integers(2, size=600)
    figure = Figure((11.8, 3), layout="constrained")
    panels = ps.additive_model(x, x["smoker"] + rng.normal(size=600)).plot(figure.subplots(1, 3))
    FigureCanvasAgg(figure).draw()
    for panel in panels:
        boxes = [name.get_window_extent() for name in panel.get_xticklabels()]
        assert not any(left.overlaps(right) for left, right in itertools.pairwise(boxes))
    (dots,), (limits,) = panels[2].lines, panels[2].collections
    assert [name.get_text() for name in panels[2].get_xticklabels()] == ["0", "1"]
    assert dots.get_linestyle() == "None" and len(limits.get_segments()) == 2
    assert np.diff(dots.get_ydata()) == pytest.approx(1, abs=0.25)
