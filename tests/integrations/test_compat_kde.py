"""`pysmooth.compat.gaussian_kde` beside SciPy's own."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from pysmooth._windows.sums import forced_route
from pysmooth.compat import gaussian_kde

RNG = np.random.default_rng(0)
DATA = RNG.normal(size=(4, 4)) @ RNG.normal(size=(4, 200))
# SciPy's logpdf is NaN if the first weight is zero.
WEIGHTS = RNG.random(200) * (np.arange(200) % 9 != 1)
POINTS = 3 * RNG.normal(size=(4, 30))


def narrow(kde):
    return kde.scotts_factor() / 2


@pytest.mark.parametrize("dim", [1, 2, 4])
@pytest.mark.parametrize("method", [None, "silverman", 0.3, narrow])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_it_gives_scipys_results(dim, method, weights):
    ours, theirs = (
        kind(DATA[:dim], method, weights) for kind in (gaussian_kde, stats.gaussian_kde)
    )
    at, other = POINTS[:dim], stats.gaussian_kde(POINTS[:dim], weights=np.arange(30))
    for call in (
        lambda kde: kde(at),
        lambda kde: kde.pdf(at[:, 0]),
        lambda kde: kde.integrate_kde(other),
        lambda kde: kde.marginal(-1)(at[-1]),
        lambda kde: kde.resample(5, seed=1),
    ):
        assert call(ours).shape == call(theirs).shape
        assert_allclose(call(ours), call(theirs), 1e-9, 1e-280)
    with np.errstate(divide="ignore"):
        assert_allclose(ours.logpdf(20 * at), theirs.logpdf(20 * at), 1e-9)
    assert type(ours.marginal(0)) is gaussian_kde


@pytest.mark.parametrize("bounds", [(-1, 2), (2, -1), (-np.inf, 0), ([0], [np.inf]), (0, np.nan)])
def test_masses_on_a_line(bounds):
    ours, theirs = (kind(DATA[0], weights=WEIGHTS) for kind in (gaussian_kde, stats.gaussian_kde))
    expected = theirs.integrate_box_1d(*map(np.array, bounds))
    assert_allclose([ours.integrate_box_1d(*bounds), ours.integrate_box(*bounds, 9)], expected)


def test_changed_attributes_take_effect():
    ours, theirs = gaussian_kde(DATA[:2].copy()), stats.gaussian_kde(DATA[:2].copy())
    for change in (
        lambda kde: None,
        lambda kde: kde.set_bandwidth(0.2),
        lambda kde: np.add(kde.dataset, 1, out=kde.dataset),
        lambda kde: setattr(kde, "covariance_factor", lambda: 0.7) or kde._compute_covariance(),
    ):
        change(ours), change(theirs)
        assert_allclose(ours(POINTS[:2]), theirs(POINTS[:2]), 1e-9)


@pytest.mark.parametrize("method", [None, "silverman", 0.3, narrow])
def test_it_pickles(method):
    kde = gaussian_kde(DATA[:2], method, WEIGHTS)
    expected = kde(POINTS[:2])
    for twin in (pickle.loads(pickle.dumps(kde)), copy.deepcopy(kde)):
        twin.set_bandwidth()
        assert_array_equal(twin(POINTS[:2]), expected)


def test_odd_points():
    kde = gaussian_kde(DATA[0])
    assert np.isnan(kde([np.nan, 0])).tolist() == [True, False]
    assert kde([]).shape == (0,)
    with pytest.raises(ValueError, match="infinite"):
        kde([np.inf])
    with pytest.raises(ValueError, match="dimension 2"):
        kde(POINTS[:2])
    with pytest.raises(ValueError, match=r"shape \(1, m\)"):
        kde(POINTS[None])
    with pytest.raises(ValueError, match="dimension 2"):
        kde.integrate_kde(gaussian_kde(DATA[:2]))
    with pytest.raises(ValueError, match="one dimension"):
        gaussian_kde(DATA[:2]).integrate_box_1d(0, 1)


PLOTS = {
    "pandas": lambda ax: pd.Series(DATA[0]).plot.kde(bw_method=0.3, ax=ax),
    "seaborn": lambda ax: sns.kdeplot(x=DATA[0], weights=WEIGHTS, bw_adjust=0.5, ax=ax),
    "cumulative": lambda ax: sns.kdeplot(x=DATA[0], cumulative=True, gridsize=20, ax=ax),
}


@pytest.mark.parametrize("name", PLOTS)
def test_plots_draw_the_same_curve(name, monkeypatch):
    expected = PLOTS[name](Figure().subplots()).lines[0].get_xydata()
    monkeypatch.setattr(stats, "gaussian_kde", gaussian_kde)
    monkeypatch.setattr("seaborn._statistics.gaussian_kde", gaussian_kde)
    with forced_route(None) as served:
        assert_allclose(
            PLOTS[name](Figure().subplots()).lines[0].get_xydata(), expected, 1e-9, 1e-12
        )
    assert name == "cumulative" or served.total() > 0
