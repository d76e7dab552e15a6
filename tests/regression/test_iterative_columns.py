"""Local likelihood and quantiles on cycles, on the sphere among categories and by group."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from reference.geometry_definitions import CASES
from reference.iterative_definitions import design_about, local_glm, local_programme
from scipy import special

import pysmooth as ps


def windows(columns, x, at, bandwidth, kernel):
    """Each query's rows, with their offsets and weights, as if the query were the origin."""
    for a in at:
        rows, offsets, weights = columns.window(x, a, columns.lengths(bandwidth), kernel)
        yield rows, offsets, np.zeros((1, offsets.shape[1])), weights[None]


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("case", CASES)
def test_both_equal_their_definitions(rng, case, kernel):
    columns, bandwidth = CASES[case]
    x, at, w = columns.draw(rng, 500), columns.draw(rng, 2), rng.uniform(0.5, 2, 500)
    y, z = rng.poisson(4, 500), rng.normal(size=500)
    options = {"bandwidth": bandwidth, "kernel": kernel, "weights": w} | columns.options()
    rates = ps.local_likelihood(columns.given(x), y, family="poisson", **options)
    quantiles = ps.local_quantile(columns.given(x), z, q=0.7, **options)
    rates, quantiles = pickle.loads(pickle.dumps((rates, quantiles)))
    asked = columns.given(at)
    found = zip(rates.predict(asked), rates.gradient(asked), quantiles.predict(asked), strict=True)
    for (rows, offsets, origin, kernels), (rate, slopes, quantile) in zip(
        windows(columns, x, at, bandwidth, kernel), found, strict=True
    ):
        weights = kernels * w[rows]
        beta = local_glm(offsets, y[rows], 1, origin, weights, "poisson", 1)[0][0]
        assert_allclose(rate, np.exp(beta[0]), rtol=1e-9)
        assert_allclose(slopes[columns.measured], rate * beta[1:], rtol=1e-7, atol=1e-10)
        weights *= weights > 1e-14
        assert_allclose(quantile, local_programme(offsets, z[rows], origin, weights, 0.7, 1), 1e-8)


@pytest.mark.parametrize("case", ["cycle", "wide cycle", "earth", "category", "ordered"])
def test_a_row_counts_once_in_the_standard_error(rng, case):
    columns, bandwidth = CASES[case]
    x, at = columns.draw(rng, 600), columns.draw(rng, 2)
    y = 1.0 * (rng.random(600) < 0.4)
    options = {"family": "binomial", "bandwidth": bandwidth, "degree": 0} | columns.options()
    errors = ps.local_likelihood(columns.given(x), y, **options).interval(columns.given(at))
    for (rows, offsets, origin, weights), error in zip(
        windows(columns, x, at, bandwidth, "gaussian"), errors.standard_error, strict=True
    ):
        beta = local_glm(offsets, y[rows], 1, origin, weights, "binomial", 1)[0][0]
        terms, scales, kept = design_about(offsets, origin[0], weights[0], 1)
        p, k = special.expit(terms * scales @ beta), weights[0, kept]
        own = np.linalg.solve((terms.T * k * p * (1 - p)) @ terms, terms.T * k)[0]
        by_row = np.bincount(rows[kept], own * np.sqrt(p * (1 - p)))
        center = special.expit(beta[0])
        assert_allclose(error, np.linalg.norm(by_row) * center * (1 - center), rtol=1e-7)


def test_a_window_of_many_periods_spends_one_degree_of_freedom(rng):
    x, y = rng.uniform(0, 24, 200), rng.poisson(3, 200)
    fit = ps.local_likelihood(x, y, family="poisson", period=24, bandwidth=100)
    assert_allclose(fit.predict(), y.mean())
    assert_allclose(fit.effective_df, 1)


@pytest.mark.parametrize("size", [{}, {"span": 0.3}, {"bandwidth": {"hour": 2, "kind": "auto"}}])
@pytest.mark.parametrize(
    ("estimator", "own"),
    [(ps.local_likelihood, {"family": "poisson", "degree": 0}), (ps.local_quantile, {})],
)
def test_the_search_tells_levels_apart_and_can_be_passed_back(rng, estimator, own, size):
    x = pd.DataFrame({"hour": rng.uniform(0, 24, 160), "kind": rng.choice(["a", "b"], 160)})
    y = rng.poisson(np.exp(np.sin(x.hour * np.pi / 12) + np.where(x.kind == "a", 1, 4)))
    fit = estimator(x, y, period={"hour": 24}, **own, **size)
    assert (fit.bandwidth["kind"] if "span" in size else fit.bandwidth[1]) < 0.2
    assert "bandwidth" not in size or fit.bandwidth[0] == 2
    chosen = {"bandwidth": fit.bandwidth, "span": fit.span, "min_neighbors": fit.min_neighbors}
    assert_array_equal(
        estimator(x, y, period={"hour": 24}, **own, **chosen).predict(), fit.predict()
    )


def test_a_column_of_infinite_bandwidth_leaves_the_events_counted_alike(rng):
    x, at = rng.random((400, 2)), rng.random((5, 2))
    y = rng.random(400) < 0.1
    options = {"family": "binomial", "min_neighbors": 12}
    fits = [ps.local_likelihood(x, y, bandwidth=[h, 0.01], **options) for h in (np.inf, 1e9)]
    assert_allclose(fits[0].predict(at), fits[1].predict(at), rtol=1e-7)


def test_each_group_gets_its_own_fit_and_exposure(rng):
    x, by, exposure = rng.random(160), rng.choice(["a", "b"], 160), rng.uniform(1, 9, 160)
    y, at, b = rng.poisson(exposure), [0.2, 0.7, 0.9], by == "b"
    rates = ps.local_likelihood(x, y, family="poisson", exposure=exposure, by=by)
    alone = ps.local_likelihood(x[b], y[b], family="poisson", exposure=exposure[b])
    assert_array_equal(rates.predict()[b], alone.predict())
    assert_array_equal(rates.interval(at).upper[1], alone.interval(at).upper)
    charts = pickle.loads(pickle.dumps(ps.local_quantile(x, y, q=[0.2, 0.8], by=by)))
    assert_array_equal(
        charts.predict(at)[1], ps.local_quantile(x[b], y[b], q=[0.2, 0.8]).predict(at)
    )
    assert charts.residuals.shape == (160, 2)
    for fits in rates, charts:
        assert fits.plot(Figure().subplots()).get_legend_handles_labels()[1] == ["a", "b"]


@pytest.mark.parametrize(("q", "curves"), [(0.5, 2), ([0.5], 2), ([0.1, 0.9], 4)])
def test_quantiles_are_drawn_for_each_level_over_the_whole_cycle(rng, q, curves):
    x = pd.DataFrame({"hour": rng.uniform(3, 20, 80), "kind": rng.choice(["a", "b"], 80)})
    fit = ps.local_quantile(x, rng.normal(size=80), q=q, bandwidth=[4, 0.5], period={"hour": 24})
    drawn = [line.get_xdata() for line in fit.plot(Figure().subplots()).lines]
    assert sum(len(hours) > 0 and np.ptp(hours) > 23 for hours in drawn) == curves
