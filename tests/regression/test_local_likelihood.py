import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import KERNELS, SHAPES, kernel_weights, make_points
from reference.iterative_definitions import MEANS, design_about, likelihood, local_glm
from scipy import special

import pysmooth as ps
from pysmooth import _core
from pysmooth._models.likelihood.objective import Deviance
from pysmooth._windows.sums import ROUTES

SIZES = {"binomial": "trials", "poisson": "exposure"}


def draw(rng, family, link):
    """Responses, their sizes, and the options that pass those."""
    size = rng.integers(1, 6, len(link))
    if family == "gamma":
        return rng.gamma(3, np.exp(link) / 3), np.ones(len(link)), {"family": family}
    mean = MEANS[family](link)
    y = rng.binomial(size, mean) if family == "binomial" else rng.poisson(size * mean)
    return y, size, {"family": family, SIZES[family]: size}


def defined(x, y, size, at, weights, family, degree=1, **options):
    return MEANS[family](local_glm(x, y, size, at, weights, family, degree, **options)[0][:, 0])


@pytest.mark.parametrize("family", MEANS)
@pytest.mark.parametrize(("dim", "degree"), [(1, 0), (1, 1), (1, 2), (1, 3), (2, 1), (3, 2)])
def test_is_a_weighted_glm(rng, instruction_set, family, dim, degree):
    x, at, w = rng.random((603, dim)), rng.random((7, dim)), rng.uniform(0.2, 2, 603)
    y, size, options = draw(rng, family, np.sin(4 * x.sum(axis=1)))
    h = 0.15 * dim
    fit = ps.local_likelihood(x, y, degree=degree, bandwidth=h, weights=w, **options)
    weights = kernel_weights(x, at, h, "gaussian") * w
    assert_allclose(fit.predict(at), defined(x, y, size, at, weights, family, degree), rtol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("shape", SHAPES)
def test_proxies_stand_in_for_many_rows(rng, kernel, shape):
    x = make_points(rng, shape, 6000, 1)
    y, size, options = draw(rng, "binomial", np.sin(4 * x[:, 0]))
    at = np.sort(x[:, 0])[[600, 3000, 5000]]
    fit = ps.local_likelihood(x, y, bandwidth=0.2, kernel=kernel, **options)
    weights = kernel_weights(x, at, 0.2, kernel)
    assert_allclose(fit.predict(at), defined(x, y, size, at, weights, "binomial"), rtol=1e-9)


@pytest.mark.parametrize("family", MEANS)
@pytest.mark.parametrize(("kernel", "degree"), [("gaussian", 1), ("gaussian", 2), ("tricube", 1)])
def test_a_steep_link_gets_finer_proxies(rng, family, kernel, degree):
    x, at = rng.random(20_000), np.array([0.4, 0.5, 0.55])
    y, size, options = draw(rng, family, (60 if family == "binomial" else 25) * (x - 0.5))
    before = _core.served_by(ROUTES.index("proxies"))
    fit = ps.local_likelihood(x, y, bandwidth=0.3, kernel=kernel, degree=degree, **options)
    expected = defined(x, y, size, at, kernel_weights(x, at, 0.3, kernel), family, degree)
    assert_allclose(fit.predict(at), expected, rtol=1e-9)
    assert _core.served_by(ROUTES.index("proxies")) > before


def test_rows_far_in_the_tail_count_where_the_link_magnifies_them(rng):
    x, at = np.linspace(-14, 14, 2001), np.zeros(1)
    y = rng.gamma(50, np.exp(-3 * x) / 50)
    y[np.abs(x) > 8.6] = 1
    fit = ps.local_likelihood(x, y, family="gamma", bandwidth=1)
    expected = defined(x, y, 1, at, kernel_weights(x, at, 1, "gaussian"), "gamma")
    assert_allclose(fit.predict(at), expected, rtol=1e-9)


@pytest.mark.parametrize("family", MEANS)
def test_many_queries_are_interpolated(rng, instruction_set, family):
    x = rng.random(5000)
    y, size, options = draw(rng, family, np.sin(6 * x))
    fit = ps.local_likelihood(x, y, bandwidth=0.13, **options)
    before = _core.served_by(ROUTES.index("interpolated"))
    values, slopes = fit.predict(), fit.gradient()
    assert _core.served_by(ROUTES.index("interpolated")) - before > 9000
    weights = kernel_weights(x, x[:5], 0.13, "gaussian")
    link, slope = local_glm(x, y, size, x[:5], weights, family, 1)[0].T
    mean = MEANS[family](link)
    assert_allclose(values[:5], mean, rtol=1e-9)
    assert_allclose(slopes[:5], slope * mean * (1 - mean * (family == "binomial")), atol=1e-8)


def test_a_matrix_bandwidth_and_its_gradient(rng):
    x, at, matrix = rng.random((400, 2)), rng.random((4, 2)), np.array([[0.3, 0.1], [-0.1, 0.2]])
    y, size, options = draw(rng, "poisson", x[:, 0] - 2 * x[:, 1])
    fit = ps.local_likelihood(x, y, bandwidth=matrix, **options)
    found = local_glm(x, y, size, at, kernel_weights(x, at, matrix, "gaussian"), "poisson", 1)[0]
    assert_allclose(fit.gradient(at), np.exp(found[:, :1]) * found[:, 1:], rtol=1e-8)


def test_a_span_reaches_its_share_of_the_rows(rng):
    x, at = rng.lognormal(size=500), np.array([0.2, 1, 4])
    y, size, options = draw(rng, "poisson", np.sin(x))
    radii = np.sort(np.abs(x - at[:, None]))[:, 149]
    weights = kernel_weights(x, at, radii[:, None, None], "tricube")
    fit = ps.local_likelihood(x, y, span=0.3, **options)
    assert_allclose(fit.predict(at), defined(x, y, size, at, weights, "poisson"), rtol=1e-9)


@pytest.mark.parametrize("dim", [1, 2])
def test_min_neighbors_counts_each_outcome(rng, dim):
    x, at = rng.random((900, dim)), np.linspace(0.05, 0.95, 5)[:, None].repeat(dim, axis=1)
    y = rng.random(900) < special.expit(10 * (x[:, 0] - 0.5))
    distances = np.linalg.norm(x - at[:, None], axis=2)
    reach = np.maximum(*(np.sort(distances[:, y == outcome])[:, 11] for outcome in (0, 1)))
    radii = np.maximum(reach / (1 + np.sqrt(dim)), 0.04)
    assert radii.max() > 0.08
    fit = ps.local_likelihood(x, y, family="binomial", bandwidth=0.04, min_neighbors=12)
    weights = kernel_weights(x, at, radii[:, None, None], "gaussian")
    assert_allclose(fit.predict(at), defined(x, 1.0 * y, 1, at, weights, "binomial"), rtol=1e-9)


@given(
    st.sampled_from(["binomial", "poisson"]),
    st.integers(1, 2),
    st.integers(1, 2),
    st.integers(0, 1000),
)
def test_the_degree_falls_until_a_maximum_exists(family, dim, degree, seed):
    rng = np.random.default_rng(seed)
    x, at = rng.integers(0, 12, (24 * dim, dim)), rng.uniform(0, 11, (3, dim))
    y = 1.0 * (rng.random(len(x)) < special.expit(x[:, 0] - 6))
    options = {"degree": degree, "bandwidth": 4, "kernel": "epanechnikov", "fill_value": np.nan}
    fit = ps.local_likelihood(x, y, family=family, **options)
    weights = kernel_weights(x, at, 4, "epanechnikov")
    links, degrees = local_glm(x, y, 1, at, weights, family, degree, lower=True)
    # In two columns, a window may keep some of the terms of a degree that it cannot determine.
    whole = [dim == 1 or len(np.unique(x[w > 0], axis=0)) > 8 for w in weights]
    assert_array_equal(fit.local_degree(at)[whole], degrees[whole])
    assert_allclose(fit.predict(at)[whole], MEANS[family](links[whole, 0]), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("dim", [1, 2])
def test_separated_outcomes_give_the_local_share(rng, dim):
    x, at = rng.random((3000, dim)), rng.random((20, dim))
    y = x.mean(axis=1) > 0.5
    fit = ps.local_likelihood(x, y, family="binomial", bandwidth=0.1, degree=2)
    assert (fit.local_degree(at) == 0).all()
    assert_allclose(fit.predict(at), ps.kernel_regression(x, y, bandwidth=0.1).predict(at), 1e-9)
    assert np.isnan(fit.gradient(at)).all()


def test_windows_without_events_or_rows():
    x, y = np.arange(200.0), np.arange(200) >= 100
    fit = ps.local_likelihood(x, y, family="binomial", bandwidth=20, kernel="uniform")
    assert fit.predict([30, 170]).tolist() == [0, 1]
    limits = fit.interval([30, 170])
    assert_allclose([limits.lower, limits.upper], [[0, 0.8525], [0.1475, 1]], atol=1e-3)
    with pytest.warns(ps.SmoothingWarning, match="1 of 1 queries have no point"):
        assert np.isnan(fit.predict(500))
    with pytest.warns(ps.SmoothingWarning, match="1 of 1 intervals are NaN"):
        assert np.isnan(fit.interval(500).upper)
    none = ps.local_likelihood(x, 0 * x, family="poisson")
    assert (none.predict() == 0).all() and none.deviance == 0


@pytest.mark.parametrize("family", MEANS)
def test_an_infinite_window_is_a_plain_glm(rng, family):
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    x, w = rng.random(200), rng.integers(1, 4, 200)
    y, size, options = draw(rng, family, x - 0.5)
    fit = ps.local_likelihood(x, y, bandwidth=1e7, weights=w, **options)
    kinds = {"binomial": families.Binomial(), "poisson": families.Poisson()}
    kind = kinds.get(family, families.Gamma(families.links.Log()))
    glm = GLM(y / size, np.c_[np.ones(200), x], kind, var_weights=w * size).fit(tol=1e-13)
    assert_allclose(fit.predict(), glm.fittedvalues, rtol=1e-7)
    assert_allclose(fit.residuals, y / size - glm.fittedvalues, atol=1e-7)
    assert_allclose([fit.deviance, fit.effective_df], [glm.deviance, 2], rtol=1e-8)


def test_the_interval_is_the_sandwich_of_one_degree_more(rng, instruction_set):
    x, at, w = rng.random(800), np.array([0.1, 0.5]), rng.uniform(0.2, 2, 800)
    y = 1.0 * (rng.random(800) < x)
    fit = ps.local_likelihood(x, y, family="binomial", bandwidth=0.2, weights=w)
    limits, weights = fit.interval(at, level=0.9), kernel_weights(x, at, 0.2, "gaussian") * w
    for i, beta in enumerate(local_glm(x, y, 1, at, weights, "binomial", 2)[0]):
        terms, scales, _ = design_about(x, at[[i]], weights[i], 2)
        variances = likelihood("binomial", terms * scales @ beta, y, 1)[2]
        own = np.linalg.solve((terms.T * weights[i] * variances) @ terms, terms.T * weights[i])[0]
        error, p = np.sqrt(own**2 @ variances), special.expit(beta[0])
        ends = special.expit(beta[0] + special.ndtri([0.05, 0.95]) * error)
        found = [limits.center[i], limits.standard_error[i], limits.lower[i], limits.upper[i]]
        assert_allclose(found, [p, error * p * (1 - p), *ends], rtol=1e-7)


def test_over_dispersed_counts_widen_the_interval(rng):
    x = rng.random(4000)
    plain, lumpy = rng.poisson(20, 4000), 4 * rng.poisson(5, 4000)
    fits = (ps.local_likelihood(x, y, family="poisson", bandwidth=0.2) for y in (plain, lumpy))
    errors = [fit.interval(0.5).standard_error for fit in fits]
    assert errors[1] / errors[0] == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("family", MEANS)
@pytest.mark.parametrize("size", [{}, {"span": "auto"}])
def test_the_search_follows_the_curve_and_can_be_passed_back(rng, family, size):
    x, at = rng.random(700), np.linspace(0.05, 0.95, 30)
    y, _, options = draw(rng, family, np.sin(9 * x))
    fit = ps.local_likelihood(x, y, **options, **size)
    assert np.abs(fit.predict(at) / MEANS[family](np.sin(9 * at)) - 1).mean() < 0.1
    chosen = {"span": fit.span} if size else {"bandwidth": fit.bandwidth}
    again = ps.local_likelihood(x, y, min_neighbors=fit.min_neighbors, **options, **chosen)
    assert_array_equal(again.predict(at), fit.predict(at))


def test_the_score_is_close_to_the_held_out_deviance(rng):
    x = rng.random(150)
    y = rng.poisson(np.exp(1 + np.sin(6 * x)))
    fit = ps.local_likelihood(x, y, family="poisson", min_neighbors=0)
    weights = kernel_weights(x, x, fit.bandwidth, "gaussian") * (1 - np.eye(150))
    held_out = defined(x, y, 1, x, weights, "poisson")
    assert fit.cv_score == pytest.approx(2 * special.kl_div(y, held_out).mean(), rel=0.01)


def test_large_data_is_pooled_for_the_search_in_any_order(rng, monkeypatch):
    monkeypatch.setattr(Deviance, "budget", Deviance.budget._replace(otherwise=(500,)))
    x = rng.random((2500, 2)).round(2)
    y = rng.random(2500) < special.expit(3 * np.sin(7 * x[:, 0]) - 1)
    fit, order = ps.local_likelihood(x, y, family="binomial", degree=0), rng.permutation(2500)
    assert fit.bandwidth[0] < 0.06 and fit.bandwidth[1] > 0.15
    shuffled = ps.local_likelihood(x[order], y[order], family="binomial", degree=0)
    assert_array_equal(shuffled.bandwidth, fit.bandwidth)


def test_trials_equal_repeated_rows(rng):
    x = rng.random(60)
    y, size, options = draw(rng, "binomial", x)
    each = np.concatenate([np.arange(n) < k for k, n in zip(y, size, strict=True)])
    grouped = ps.local_likelihood(x, y, bandwidth=0.2, **options)
    single = ps.local_likelihood(x.repeat(size), each, family="binomial", bandwidth=0.2)
    assert_allclose(single.predict(x), grouped.predict(), rtol=1e-10)


@pytest.mark.parametrize("unit", [1e-280, 1e280])
def test_units_do_not_matter(rng, unit):
    x, y = rng.random(100), rng.poisson(5, 100) + 1

    def limits(y, **options):
        return ps.local_likelihood(x, y, bandwidth=0.2, **options).interval(x[:3]).upper

    assert_allclose(limits(y * unit, family="gamma") / unit, limits(y, family="gamma"), rtol=1e-9)
    assert_allclose(limits(y, family="poisson", exposure=unit) * unit, limits(y, family="poisson"))


def test_rows_without_a_size_are_left_out(rng):
    x, exposure = rng.random(50), np.append([0, np.nan], rng.uniform(1, 2, 48))
    y = np.append([0, 3], rng.poisson(3, 48))
    options = {"family": "poisson", "bandwidth": 0.3}
    fit = ps.local_likelihood(x, y, exposure=pd.Series(exposure), nan_policy="omit", **options)
    rest = ps.local_likelihood(x[2:], y[2:], exposure=exposure[2:], **options)
    assert_allclose(fit.predict(), rest.predict(x), rtol=1e-10)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(), fit.predict())
    with pytest.raises(ValueError, match=r"exposure is missing.*row 1"):
        ps.local_likelihood(x, y, exposure=exposure, **options)


def test_dates_and_several_responses(rng):
    days = np.datetime64("2024-01-01") + np.arange(120).astype("timedelta64[D]")
    y = rng.poisson([2, 900], (120, 2))
    fit = ps.local_likelihood(days, y, family="poisson", bandwidth=np.timedelta64(9, "D"))
    plain = ps.local_likelihood(np.arange(120), y[:, 1], family="poisson", bandwidth=9)
    assert_allclose(fit.gradient()[:, 1] * 86400, plain.gradient(), atol=1e-7)
    assert_allclose(fit.interval().upper[:, 1], plain.interval().upper, rtol=1e-8)
    assert_allclose(fit.deviance[1], plain.deviance)


def test_two_outcomes_that_exclude_each_other_mirror(rng):
    x, y = rng.random(200), rng.random(200) < 0.3
    both = ps.local_likelihood(x, np.c_[y, ~y], family="binomial", bandwidth=0.2)
    second = ps.local_likelihood(x, ~y, family="binomial", bandwidth=0.2)
    for ask in lambda f: f.predict(), lambda f: f.gradient(), lambda f: f.interval().lower:
        assert_allclose(ask(both)[:, 1], ask(second), atol=1e-9)
    assert_allclose(both.effective_df, second.effective_df)


def test_a_table_follows_the_fit(rng):
    x, at = rng.random(300), np.linspace(0.05, 0.95, 50)
    fit = ps.local_likelihood(x, rng.poisson(9 * x), family="poisson", bandwidth=0.1)
    assert_allclose(fit.tabulate()(at), fit.predict(at), atol=1e-5)


@pytest.mark.threaded
def test_threads_change_no_bit(rng):
    x = rng.random((1500, 2))
    y, _, options = draw(rng, "binomial", np.sin(4 * x[:, 0]))
    fits = [ps.local_likelihood(x, y, bandwidth=0.1, workers=k, **options) for k in (1, 3)]
    assert_array_equal(fits[0].predict(), fits[1].predict())


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, -1, 2], {"family": "poisson"}, "0 or more.*row 1 has -1"),
        ([1, 0, 2], {"family": "binomial"}, "from 0 to trials.*row 2 has 2"),
        ([1, 5, 2], {"family": "binomial", "trials": 4}, "row 1 has 5.0, and trials 4"),
        ([1, 0, 2], {"family": "gamma"}, "positive; row 1 has 0"),
        ([1, 0, 2], {"family": "poisson", "exposure": [1, 0, 0]}, "row 2 has 2.0, and exposure 0"),
        ([1, 0, 2], {"family": "poisson", "exposure": [1, -1, 1]}, "exposure must not be negative"),
        ([1, 0, 2], {"family": "poisson", "exposure": [1, 1]}, "3 rows but exposure has 2"),
        ([0, 0, 0], {"family": "poisson", "exposure": 0}, "no row is left"),
        ([1, 0, 1], {"family": "poisson", "trials": 2}, "trials goes with.*not with.*poisson"),
        ([1, 1, 1], {"family": "gamma", "exposure": 2}, "exposure goes with.*not with.*gamma"),
        ([1, 0, 1], {"family": "normal"}, "family must be one of"),
        ([1, 0, 1], {"family": "poisson", "bandwidth": "plugin"}, "bandwidth must be"),
        ([1, 0, 1], {"family": "poisson", "bandwidth": 1, "span": 0.5}, "span or bandwidth"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        ps.local_likelihood([0, 1, 2], y, **options)


def test_the_plot_stays_in_range(rng):
    x = rng.random(300)
    fit = ps.local_likelihood(x, rng.binomial(9, x**3), family="binomial", trials=9, bandwidth=0.2)
    band, dots = fit.plot(Figure().subplots()).collections
    for heights in band.get_paths()[0].vertices[:, 1], dots.get_offsets()[:, 1]:
        assert 0 <= heights.min() < 0.05 and 0.9 < heights.max() <= 1
