"""`correlation`, `counts` and the default kernel in several columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import assert_within
from reference.density_definitions import density

import pysmooth as ps

R = np.array([[1, -0.7], [-0.7, 1]])


def leaning(rng, rows, correlation=0.9):
    return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], rows)


def clustered(rng, rows):
    return leaning(rng, rows, -0.8) + 30 * rng.integers(3, size=(rows, 1))


@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
@pytest.mark.parametrize("bounds", [None, [(0, 1), (0, None)]], ids=str)
def test_a_correlation_turns_the_kernel(rng, kernel, bounds):
    x, at, weights = rng.random((90, 2)), rng.random((20, 2)), rng.exponential(size=90)
    options = {"kernel": kernel, "weights": weights, "bounds": bounds}
    fit = ps.kernel_density(x, bandwidth=[0.2, 0.4], correlation=R, **options)
    matrix = np.linalg.cholesky(R * np.outer([0.2, 0.4], [0.2, 0.4]))
    expected = density(x, at, matrix, **options, repeats=2)
    assert_within(fit.pdf(at), expected, expected)
    assert_array_equal(fit.bandwidth, [0.2, 0.4])
    assert_array_equal(fit.correlation, R)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "epanechnikov"},
        {"bounds": (-9, None)},
        {"bounds": (-9, None), "correlation": "auto"},
        {"period": [None, 200]},
        {"bandwidth": "scott", "correlation": "auto"},
        {"bandwidth": [0.5, "auto"], "correlation": R},
        {"bandwidth": [[1, 0], [0.5, 1]]},
    ],
    ids=str,
)
def test_bandwidth_and_correlation_reproduce_a_fit(rng, options):
    x = clustered(rng, 150)
    fit = ps.kernel_density(x, **options)
    chosen = {"bandwidth": fit.bandwidth, "correlation": fit.correlation}
    assert_array_equal(ps.kernel_density(x, **options | chosen).pdf(), fit.pdf())
    assert_array_equal(pickle.loads(pickle.dumps(fit)).pdf(), fit.pdf())
    turned = not options.keys() - {"kernel"} or "correlation" in options
    assert fit.correlation[0, 1] < -0.6 if turned else fit.correlation[0, 1] == 0


def test_dates_beside_numbers_and_labelled_matrices(rng):
    x = leaning(rng, 200)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(x[:, 0], unit="D")
    frame = pd.DataFrame({"when": when, "size": x[:, 1], "other": rng.normal(size=200)})
    fit = ps.kernel_density(frame)
    assert fit.correlation[0, 1] > 0.8
    labelled = pd.DataFrame(fit.correlation, frame.columns, frame.columns).iloc[::-1, [1, 2, 0]]
    again = ps.kernel_density(frame, bandwidth=fit.bandwidth, correlation=labelled)
    assert_array_equal(again.pdf(), fit.pdf())


def test_named_selectors_follow_the_axes_unless_asked(rng):
    x = leaning(rng, 200, 0.98)
    plain, turned = (ps.kernel_density(x, bandwidth="cv", correlation=c) for c in (None, "auto"))
    assert_array_equal(plain.correlation, np.eye(2))
    # A kernel that lies along the data can be far longer.
    assert (turned.bandwidth > 2 * plain.bandwidth).all()
    rules = [ps.kernel_density(x, bandwidth="scott", correlation=c).bandwidth for c in (None, R)]
    assert_array_equal(*rules)


@pytest.mark.parametrize(
    ("correlation", "message"),
    [
        (0.5, r"shape \(2, 2\)"),
        (np.eye(3), r"shape \(2, 2\)"),
        ("pearson", "one of 'auto'"),
        ([[2, 0.5], [0.5, 1]], "ones on its diagonal"),
        ([[1, 0.5], [0.4, 1]], "symmetric"),
        ([[1, 1.5], [1.5, 1]], "lie in"),
        ([[1, 1], [1, 1]], "positive definite"),
        ([[1, np.nan], [np.nan, 1]], "finite"),
    ],
    ids=str,
)
def test_what_is_no_correlation_matrix(rng, correlation, message):
    with pytest.raises(ValueError, match=f"correlation.*{message}"):
        ps.kernel_density(rng.random((9, 2)), correlation=correlation)


def test_what_a_correlation_cannot_join(rng):
    x = rng.random((30, 2))
    with pytest.raises(ValueError, match=r"bandwidth matrix.*correlation"):
        ps.kernel_density(x, bandwidth=[[1, 0], [1, 1]], correlation=R)
    with pytest.raises(ValueError, match=r"column 1 of x is constant.*correlation"):
        ps.kernel_density(x * [1, 0], bandwidth=1, correlation="auto")
    with pytest.raises(TypeError, match=r"plugin_classifier.*correlation"):
        ps.plugin_classifier(x, x[:, 0] > 0.5, ps.kernel_density, correlation=R)


def test_rows_that_do_not_span_their_columns_fit_with_a_warning(rng):
    frame = pd.DataFrame(rng.normal(size=(300, 2)), columns=["celsius", "wind"])
    frame["fahrenheit"] = 1.8 * frame["celsius"] + 32
    cases = (
        (frame, "'celsius' and 'fahrenheit' of x are collinear"),
        (rng.normal(size=(4, 300)), "chains"),
    )
    for x, message in cases:
        with pytest.warns(ps.SmoothingWarning, match=message):
            fit = ps.kernel_density(x)
        assert_array_equal(fit.logpdf(), ps.kernel_density(x, bandwidth="scott").logpdf())


@pytest.mark.parametrize("rows", [300, 5000])
def test_the_default_ignores_order_units_threads_and_a_stray(rng, rows):
    x = clustered(rng, rows)
    fit = ps.kernel_density(x, workers=1)
    moved = ps.kernel_density(rng.permutation(x) * [1e-100, 1e50] + [0, 3e50], workers=2)
    assert_allclose(moved.bandwidth, fit.bandwidth * [1e-100, 1e50], rtol=1e-6)
    assert_allclose(moved.correlation, fit.correlation, rtol=1e-6)
    strayed = ps.kernel_density(np.vstack([x, [[1e5, 1e5], [1e30, -1e30]]]))
    assert_allclose(strayed.bandwidth, fit.bandwidth, rtol=0.3)


@pytest.mark.parametrize("digits", [0, 1, 9])
@pytest.mark.parametrize(
    ("selector", "dim"),
    [
        ("silverman", 1),
        ("scott", 2),
        ("sheather-jones", 1),
        ("cv", 1),
        ("cv", 2),
        ("lscv", 1),
        ("lscv", 2),
    ],
)
@pytest.mark.filterwarnings("ignore::pysmooth.SmoothingWarning")
def test_counts_are_repeated_rows(rng, selector, dim, digits):
    x, counts = 3 * rng.normal(size=(60, dim)).round(digits), rng.integers(4, size=60)
    weights = rng.uniform(1, 2, 60) if digits == 1 else np.ones(60)
    fit = ps.kernel_density(x, bandwidth=selector, counts=counts, weights=weights)
    rows = ps.kernel_density(
        x.repeat(counts, 0), bandwidth=selector, weights=weights.repeat(counts)
    )
    assert_allclose(fit.bandwidth, rows.bandwidth, rtol=5e-3 if "cv" in selector else 1e-8)
    expected = density(x, x, np.atleast_1d(fit.bandwidth), "gaussian", weights * counts)
    assert_within(fit.pdf(), expected, expected)


@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize("selector", ["auto", "adaptive"])
def test_a_frequency_table_gets_the_default_of_its_rows(rng, dim, selector):
    x = (4 * leaning(rng, 4000, 0.7) + 25 * rng.integers(2, size=(4000, 1)))[:, :dim].round()
    values, counts = np.unique(x, axis=0, return_counts=True)
    fit = ps.kernel_density(values, bandwidth=selector, counts=counts)
    assert_allclose(fit.pdf(), ps.kernel_density(x, bandwidth=selector).pdf(values), rtol=1e-6)


@pytest.mark.parametrize("dim", [1, 2])
def test_the_default_discounts_repeats_but_not_counts(rng, dim):
    x = leaning(rng, 400)[:, :dim]
    once, repeated = ps.kernel_density(x).bandwidth, ps.kernel_density(x.repeat(20, 0)).bandwidth
    assert_allclose(repeated, once, rtol=0.1)
    assert np.all(ps.kernel_density(x, counts=np.full(400, 20)).bandwidth < 0.65 * once)
    assert_array_equal(ps.kernel_density(x, counts=np.ones(400)).bandwidth, once)


def test_the_default_does_not_narrow_onto_the_blocks_of_an_identifier(rng):
    def pupils(schools):
        numbers = 10_000 * schools + rng.integers(20, size=len(schools))
        return np.column_stack([numbers, rng.normal(size=len(schools))])

    x = pupils(np.append(2 * rng.integers(8, size=600), [1, 5, 9, 13]))
    new = pupils(np.append(2 * rng.integers(8, size=297), [3, 7, 11]))
    default, scott, adaptive = (
        ps.kernel_density(x, bandwidth=rule).logpdf(new) for rule in ("auto", "scott", "adaptive")
    )
    assert default.mean() > scott.mean() - 1
    # The lone rows get wide kernels of their own, so the others can keep the detail.
    assert np.median(adaptive) > np.median(scott) + 3


def test_one_stray_between_tight_clusters_does_not_blur_them(rng):
    x = rng.normal(0, 0.01, (600, 2)) + 30 * rng.integers(2, size=(600, 2))
    assert ps.kernel_density(np.vstack([x, [10, 10]])).bandwidth.max() < 0.01


def test_counts_by_group_with_missing_ones(rng):
    x, counts, by = rng.normal(size=80), rng.integers(1, 5, 80).astype(float), np.arange(80) % 2
    counts[3] = np.nan
    fits = ps.kernel_density(x, bandwidth="scott", counts=counts, by=by, nan_policy="omit")
    rows = x[1::2].repeat(np.nan_to_num(counts[1::2]).astype(int))
    assert_allclose(fits[1].bandwidth, ps.kernel_density(rows, bandwidth="scott").bandwidth)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        (3, "shape"),
        ([1, 2], "3 rows"),
        ([1, 0.5, 2], "whole.*use weights"),
        ([1, -1, 2], "negative"),
        ([1, np.nan, 2], "missing"),
        ([0, 0, 0], "no row is left"),
        ([1e308, 1e308, 1], "add up"),
        (pd.Series([1, 2, 3], [2, 1, 0]), "counts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_counts(counts, message):
    with pytest.raises(ValueError, match=message):
        ps.kernel_density(pd.Series([1.0, 2, 4]), counts=counts)


@given(st.integers(0, 2**32 - 1), st.integers(3, 40), st.integers(2, 4), st.integers(-1, 3))
@pytest.mark.filterwarnings("ignore::pysmooth.SmoothingWarning")
def test_any_small_sample_gets_a_kernel_that_can_be_passed_back(seed, rows, dim, digits):
    rng = np.random.default_rng(seed)
    x = (9 * rng.standard_t(2, (rows, dim)) @ rng.normal(size=(dim, dim))).round(digits)
    x[:2] = [[-5], [15]]
    fit = ps.kernel_density(x)
    again = ps.kernel_density(x, bandwidth=fit.bandwidth, correlation=fit.correlation)
    assert np.isfinite(fit.logpdf()).all()
    assert_array_equal(again.logpdf(), fit.logpdf())
