import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import KERNELS
from reference.interval_definitions import clustered, smoother_matrix

import pysmooth as ps
from pysmooth._noise import variances
from pysmooth._windows.sums import ROUTES, forced_route

GRID = np.linspace(0, 1, 21)


def subjects(rng, n=240, count=20, dim=1):
    x, clusters = rng.random((n, dim)), rng.permutation(n) % count
    y = np.sin(5 * x.sum(axis=1)) + rng.normal(0, 0.5, count)[clusters] + rng.normal(0, 0.3, n)
    return x, y, clusters


def assert_defined(limits, expected):
    center, error, width = expected
    assert_allclose(limits.center, center, rtol=1e-9, atol=1e-9)
    assert_allclose(limits.standard_error, error, rtol=1e-8)
    assert_allclose(limits.upper - center, width, rtol=1e-7)


@given(
    seed=st.integers(0, 10**6),
    kernel=st.sampled_from(list(KERNELS)),
    size=st.sampled_from([(1, 0), (1, 1), (1, 2), (2, 1), (4, 0)]),
    weighted=st.booleans(),
    rounded=st.booleans(),
    route=st.sampled_from([None, *ROUTES]),
)
def test_sandwich_equals_its_definition(seed, kernel, size, weighted, rounded, route):
    rng, (dim, degree) = np.random.default_rng(seed), size
    x, y, clusters = subjects(rng, 203, dim=dim)
    x = x.round(2) if rounded else x
    weights = rng.uniform(0.1, 3, 203) if weighted else np.ones(203)
    h, at = rng.uniform(0.3, 0.4, dim) * dim / (3 if kernel == "gaussian" else 1), x[:13] + 0.003
    options = {"degree": degree, "kernel": kernel, "bandwidth": h, "weights": weights}
    with forced_route(route):
        fit = ps.local_polynomial(x, y, noise="independent", clusters=clusters, **options)
        limits = fit.interval(at)
    assert_defined(limits, clustered(x, y, at, h, kernel, degree, clusters, weights))


def test_spans_matrices_far_queries_and_responses(rng, instruction_set):
    (x, y, clusters), ones = subjects(rng, dim=2), np.ones(240)
    line, at = x[:, :1], np.r_[GRID, -0.3, 1.3]

    def radii(at):
        return np.sort(np.abs(at - line.T), axis=1)[:, 71, None, None]

    limits = ps.lowess(line, y, span=0.3, iterations=0, clusters=clusters).interval(GRID)
    assert_defined(limits, clustered(line, y, GRID, radii, "tricube", 1, clusters, ones))
    limits = ps.local_polynomial(line, np.c_[y, -y], bandwidth=0.2, clusters=clusters).interval(at)
    expected = clustered(line, y, at, 0.2, "gaussian", 1, clusters, ones)[1]
    assert_allclose(limits.standard_error, np.c_[expected, expected], rtol=1e-8)
    matrix = np.array([[0.3, 0.1], [-0.1, 0.2]])
    fit = ps.local_polynomial(x, y, bandwidth=matrix, clusters=clusters)
    assert_defined(
        fit.interval(x[:9]), clustered(x, y, x[:9], matrix, "gaussian", 1, clusters, ones)
    )
    slope = clustered(x, y, x[:9], matrix, "gaussian", 2, clusters, ones, along=(1,))[1]
    assert_allclose(fit.interval(x[:9], derivative=1).standard_error[:, 1], slope, rtol=1e-8)


def test_ties_that_fill_a_span(rng):
    y, clusters = rng.normal(size=(3, 10)), np.tile(np.arange(10), 3)
    fit = ps.lowess(np.repeat([0, 1, 2], 10), y.ravel(), span=0.3, iterations=0, clusters=clusters)
    assert_allclose(fit.interval([0, 1, 2]).standard_error, y.std(axis=1) * 10**0.5 / 9)


@pytest.mark.parametrize("derivative", [0, 1])
@pytest.mark.parametrize(
    ("dim", "options"),
    [(1, {"bandwidth": 0.05}), (1, {"span": 0.2}), (2, {"bandwidth": 0.2})],
    ids=["gaussian", "span", "two columns"],
)
def test_many_rows_are_interpolated_closely(rng, monkeypatch, dim, options, derivative):
    x, y, clusters = subjects(rng, 20_000, 100, dim)

    def errors():
        fit = ps.local_polynomial(x, y, clusters=clusters, **options)
        return fit.interval(x[:200], derivative=derivative).standard_error

    rough = errors()
    monkeypatch.setattr(variances, "MOST_EXACT", 10**6)
    misses = np.abs(rough / errors() - 1)
    assert 0 < np.median(misses) < (0.005 if dim == 1 else 0.04)
    assert misses.max() < (0.05 if dim == 1 else 0.25)


@pytest.mark.parametrize("rounded", [False, True])
def test_search_holds_out_whole_clusters(rng, rounded):
    x, y, clusters = subjects(rng, 120, 8)
    x, weights = x.round(1) if rounded else x, rng.uniform(0.5, 2, 120)
    fit = ps.local_polynomial(x, y, bandwidth="cv", clusters=clusters, weights=weights)
    errors = np.empty(120)
    for cluster in range(8):
        held = clusters == cluster
        w = smoother_matrix(x, x[held], fit.bandwidth, "gaussian", 1, weights * ~held)[0]
        errors[held] = y[held] - w @ y
    assert_allclose(fit.cv_score, np.average(errors**2, weights=weights), rtol=1e-8)


@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize("options", [{}, {"span": "auto"}, {"iterations": 2}])
def test_close_companions_do_not_narrow_the_choice(rng, dim, options):
    clusters = np.repeat(np.arange(40), 12)
    x = rng.random((40, dim))[clusters] + rng.normal(0, 0.002, (480, dim))
    y = x[:, 0] + rng.normal(size=40)[clusters] + rng.normal(0, 0.1, 480)
    naive = ps.local_polynomial(x, y, noise="independent", **options)
    fit = ps.local_polynomial(x, y, clusters=clusters, **options)
    assert fit.effective_df < 12 < naive.effective_df


def test_labels_in_any_form_and_rows_in_any_order(rng):
    x, y, clusters = subjects(rng)
    expected = ps.local_polynomial(x, y, clusters=clusters)
    names, order = np.array([f"s{c:02}" for c in clusters]), rng.permutation(240)
    for labels in names, list(names), pd.Categorical(names), pd.Series(clusters * 1e9), -clusters:
        fit = ps.local_polynomial(x[order], y[order], clusters=pd.Series(labels).array[order])
        assert_allclose(fit.bandwidth, expected.bandwidth, rtol=1e-6)
        assert_allclose(fit.interval(GRID).upper, expected.interval(GRID).upper, rtol=1e-6)


def test_missing_labels(rng):
    x, y, clusters = subjects(rng)
    labels, y[5] = np.where(np.arange(240) < 3, np.nan, clusters), np.nan
    with pytest.raises(ValueError, match=r"clusters is missing .* in 3 of its rows"):
        ps.local_polynomial(x, np.nan_to_num(y), clusters=labels)
    fit, kept = ps.lowess(x, y, clusters=labels, nan_policy="omit"), np.isfinite(labels + y)
    expected = ps.lowess(x[kept], y[kept], clusters=clusters[kept]).interval(x)
    for each in fit, pickle.loads(pickle.dumps(fit)):
        assert_allclose(each.interval().upper, expected.upper, rtol=1e-9)


def test_a_window_of_one_cluster_has_no_interval(rng):
    clusters = np.repeat(np.arange(6), 30)
    x = np.r_[rng.random(150), 5 + rng.random(30)]
    fit = ps.local_polynomial(x, rng.normal(size=180), bandwidth=0.3, clusters=clusters)
    with pytest.warns(ps.SmoothingWarning, match="1 of 2 intervals are NaN.*cluster"):
        assert_array_equal(np.isnan(fit.interval([0.5, 5.5]).upper), [False, True])


@pytest.mark.threaded
def test_same_bits_for_any_threads_and_after_pickling(rng):
    x, y, clusters = subjects(rng, 12_000, 300)
    one, three = (
        ps.local_polynomial(x, y, bandwidth=0.02, clusters=clusters, workers=k) for k in (1, 3)
    )
    for fit in three, pickle.loads(pickle.dumps(one)):
        assert_array_equal(fit.interval(GRID).upper, one.interval(GRID).upper)


def test_bad_arguments(rng):
    x, y, clusters = subjects(rng)
    for labels, error, message in [
        (clusters % 4, ValueError, "at least 5 clusters; got 4"),
        (clusters[1:], ValueError, "240 rows but clusters has 239"),
        (np.c_[clusters, clusters], ValueError, r"clusters must have shape \(n,\)"),
        ("subject", TypeError, "clusters must be an array"),
    ]:
        with pytest.raises(error, match=message):
            ps.kernel_regression(x, y, clusters=labels)
    with pytest.raises(ValueError, match="at least 5 clusters; got 3"):
        ps.lowess(x, y, clusters=clusters, weights=clusters < 3)
    with pytest.raises(ValueError, match='noise="serial" does not combine with clusters'):
        ps.local_polynomial(x, y, clusters=clusters, noise="serial")
    with pytest.raises(ValueError, match="y and clusters have the same index labels"):
        ps.local_polynomial(x, pd.Series(y), clusters=pd.Series(clusters)[::-1])


def test_the_classifier_passes_clusters_on(rng):
    x, y, clusters = subjects(rng)
    fit = ps.plugin_classifier(x, y > 0, clusters=clusters)
    expected = ps.kernel_regression(x, y > 0, clusters=clusters).predict(GRID)
    assert_allclose(fit.predict_proba(GRID)[:, 1], expected, rtol=1e-6)


def test_cycles_and_categories(rng):
    x, y, clusters = subjects(rng)
    fit = ps.local_polynomial(x, y, period=1, clusters=clusters)
    assert np.isfinite(fit.prediction_interval(GRID).upper).all()
    at_start, at_end = fit.interval([0, 1]).standard_error
    assert at_start == at_end > 0
    with pytest.raises(ValueError, match='noise="serial" does not combine with period'):
        ps.local_polynomial(x, y, period=1, noise="serial")
    tiled = ps.local_polynomial(np.r_[x - 1, x, x + 1], np.tile(y, 3), bandwidth=0.04, noise="tied")
    slopes = ps.local_polynomial(x, y, bandwidth=0.04, period=1).interval(GRID, derivative=1)
    assert_allclose(slopes.standard_error, tiled.interval(GRID, derivative=1).standard_error)
    fit = ps.local_polynomial(np.c_[x, clusters % 2], y, categorical=[1])
    assert np.isfinite(fit.prediction_interval().upper).all()


def test_groups_keep_their_own_clusters_noise_and_point_masses(rng):
    x, y, clusters = subjects(rng, 700)
    by = np.arange(700) < 300
    x[:150], days = 0, np.datetime64("2024-01-01") + np.arange(700).astype("m8[D]")
    for rows, options in (x, {"clusters": clusters}), (x, {}), (days, {}):
        grouped = ps.local_polynomial(rows, y, by=by, **options)[True]
        alone = ps.local_polynomial(rows[by], y[by], **{k: v[by] for k, v in options.items()})
        assert grouped.noise == alone.noise
        assert_allclose(grouped.interval().upper, alone.interval().upper, rtol=1e-6)
