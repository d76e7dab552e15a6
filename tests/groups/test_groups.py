"""`by=` gives each group the result of the plain call on its rows, in the promised shapes."""

import dataclasses
import pickle
import warnings
from collections.abc import Mapping

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pysmooth as ps
from pysmooth._base import progress

AT = np.array([0.2, np.nan, 0.5, 0.7])
REGRESSIONS = [
    ps.local_polynomial,
    ps.kernel_regression,
    ps.lowess,
    ps.knn_regression,
    ps.histogram_regression,
]


@pytest.fixture
def data(rng):
    x, by = rng.random(240), rng.choice(["b", "c", "a"], 240)
    return x, np.sin(4 * x) + (by == "b") + rng.normal(0, 0.3, 240), by


def fit_any(estimator, x, y, **options):
    return estimator(x, **options) if estimator is ps.kernel_density else estimator(x, y, **options)


def main_method(fit):
    return fit.pdf if hasattr(fit, "pdf") else fit.predict


@pytest.mark.parametrize("estimator", [*REGRESSIONS, ps.kernel_density])
def test_each_group_is_the_plain_fit(estimator, data, rng):
    x, y, by = data
    x[3], weights = np.nan, rng.integers(0, 9, 240) * 1.0
    options = {"nan_policy": "omit"} | ({"fill_value": 0} if "histo" in estimator.__name__ else {})
    fits = fit_any(estimator, x, y, by=by, weights=weights, **options)
    assert isinstance(fits, Mapping) and list(fits) == ["a", "b", "c"] and len(fits) == 3
    for copy in fits, pickle.loads(pickle.dumps(fits)):
        ask = main_method(copy)
        assert repr(copy) == repr(fits)
        for i, label in enumerate(copy):
            rows = by == label
            plain = fit_any(estimator, x[rows], y[rows], weights=weights[rows], **options)
            expected = main_method(plain)
            assert type(copy[label]) is type(plain) and repr(copy[label]) == repr(plain)
            assert_array_equal(ask()[rows], expected())
            assert_array_equal(ask(AT)[i], expected(AT))
            assert_array_equal(ask(0.5)[i], expected(0.5))
            assert_array_equal(ask(AT, by=label), expected(AT))
            assert_allclose(ask(x, by=by)[rows], expected(), 1e-9, 1e-12)
            if estimator in REGRESSIONS:
                assert_array_equal(copy.residuals[rows], plain.residuals)
                assert copy.effective_df[label] == plain.effective_df
                assert copy.cv_score[label] == plain.cv_score


def test_other_methods_of_regressions(data, rng):
    x, y, by = data
    x, y, at = np.c_[x, rng.random(240)], np.c_[y, -y], rng.uniform(0.3, 0.7, (5, 2))
    at[1, 0] = np.nan
    fits = ps.local_polynomial(x, y, degree=2, bandwidth=0.5, by=by)
    asked = ["c", "a", "z", None, "c"]
    for name, blank in ("gradient", np.nan), ("hessian", np.nan), ("local_degree", -1):
        method, own = getattr(fits, name), getattr(fits["c"], name)
        assert_array_equal(method()[by == "c"], own())
        assert_array_equal(method(at)[2], own(at))
        assert_array_equal(method(at[0])[2], own(at[0]))
        assert_allclose(method(at, by=asked)[[0, 4]], own(at[[0, 4]]), 1e-9)
        assert_array_equal(method(at, by=asked)[1:4], np.full_like(own(at)[1:4], blank))
    limits = fits.interval(at, level=0.8)
    assert isinstance(limits, ps.Interval) and limits.lower.shape == (3, 5, 2)
    for field in dataclasses.fields(limits):
        own = getattr(fits["b"].interval(at, level=0.8), field.name)
        assert_array_equal(getattr(limits, field.name)[1], own)
    assert_array_equal(fits.interval().upper[by == "a"], fits["a"].interval().upper)
    assert {"gradient", "residuals", "keys"} <= set(dir(fits)) and not hasattr(fits, "pdf")


def test_other_methods_of_densities(data):
    x = data[0]
    fits = ps.kernel_density(np.r_[x, x], by=np.repeat([1, 2], 240), bounds=(0, 1))
    assert_array_equal(fits.cdf(AT), [fits[1].cdf(AT)] * 2)
    assert_array_equal(fits.logpdf(), np.tile(fits[1].logpdf(), 2))
    assert_array_equal(fits.ppf([0.1, 0.5]), [fits[1].ppf([0.1, 0.5])] * 2)
    assert_array_equal(fits.ppf(0.5), [fits[1].ppf(0.5)] * 2)
    draws = fits.sample(50, rng=0)
    assert draws.shape == (2, 50) and not np.isin(draws[0], draws[1]).any()
    assert_array_equal(draws, fits.sample(50, rng=0))
    assert fits.bandwidth == dict.fromkeys([1, 2], fits[1].bandwidth)
    assert fits.tabulate(tolerance=1e-3)[2](0.5) == pytest.approx(fits[2].pdf(0.5), abs=2e-3)


@pytest.mark.parametrize("estimator", [ps.lowess, ps.knn_regression])
def test_no_query_or_no_known_label_keeps_the_shape(estimator, data):
    x, y, by = data
    fits = estimator(x, np.c_[y, y], by=by)
    assert fits.predict([]).shape == (3, 0, 2) and fits.predict([], by=[]).shape == (0, 2)
    assert_array_equal(fits.predict([0.5], by=["z"]), [[np.nan] * 2])
    assert_array_equal(fits.predict(np.nan), np.full((3, 2), np.nan))


def test_dates_share_one_origin(data):
    x, y, by = data
    days = np.datetime64("2024-01-01") + (900 * x + 400 * (by == "a")).astype("timedelta64[D]")
    at, rows = days[by == "a"][:4], by == "a"
    for options in {}, {"bandwidth": np.timedelta64(60, "D")}, {"span": 0.5}:
        fits, plain = (
            ps.local_polynomial(days, y, by=by, **options),
            ps.local_polynomial(days[rows], y[rows], **options),
        )
        assert_allclose(fits.predict(at, by="a"), plain.predict(at), 1e-7)
        assert_allclose(fits["a"].gradient(at), plain.gradient(at), 1e-6)
    medians = ps.kernel_density(days, by=by).ppf(0.5)
    assert abs(medians[0] - ps.kernel_density(days[rows]).ppf(0.5)) < np.timedelta64(1, "s")


def test_it_is_read_only_and_owns_its_data(data):
    x, y, by = data
    fits = ps.lowess(x, y, by=by)
    before = fits.predict(AT), fits.predict().copy()
    fits.predict()[:], x[:], y[:], by[:] = 0, 0, 0, "z"
    assert_array_equal(fits.predict(AT), before[0])
    assert_array_equal(fits.predict(), before[1])
    with pytest.raises(TypeError):
        fits["a"] = None
    with pytest.raises(AttributeError, match="immutable"):
        fits.predict = None
    with pytest.raises(KeyError):
        fits["z"]
    assert "a" in fits and "z" not in fits and fits.get("z") is None and fits["a"] is fits["a"]


def test_a_failed_group_keeps_its_place(rng):
    x, by = np.r_[np.ones(5), rng.normal(size=50), 2, np.nan], [0] * 5 + [1] * 50 + [2, 3]
    with pytest.raises(ValueError) as plain:
        ps.kernel_density(np.ones(5))
    with pytest.warns(ps.SmoothingWarning) as caught:
        fits = ps.kernel_density(x, by=by, nan_policy="omit")
    (message,) = (str(one.message) for one in caught)
    assert "3 of 4 groups" in message and str(plain.value) in message
    assert "in group 3: no row is left" in message and caught[0].filename == __file__
    for copy in fits, pickle.loads(pickle.dumps(fits)):
        assert list(copy) == [0, 1, 2, 3]
        assert_array_equal(np.isnan(copy.pdf()), np.array(by) != 1)
        assert_array_equal(np.isnan(copy.pdf([0, 1])).all(axis=1), [True, False, True, True])
        assert_array_equal(np.isnan(copy.ppf(0.5)), [True, False, True, True])
        assert np.isnan(copy.pdf([1], by=[0])).all() and np.isnan(copy.bandwidth[0])
    failed = pickle.loads(pickle.dumps(fits[0]))
    assert isinstance(failed, ps.FailedFit) and failed.reason == str(plain.value)
    assert_array_equal(failed.pdf(), np.full(5, np.nan))
    assert np.isnan(failed.pdf(0.0)) and np.isnan(failed.bandwidth)
    assert np.isnan(failed.sample(3)).all()
    with pytest.raises(ValueError, match="this group has none"):
        failed.plot()


@pytest.mark.parametrize(
    ("estimator", "options", "error", "message"),
    [
        (ps.lowess, {"span": 2}, ValueError, "^span must lie"),
        (ps.lowess, {"span": None}, TypeError, "^span must be"),
        (ps.local_polynomial, {"span": 0.5, "bandwidth": 1}, ValueError, "^give span or"),
        (ps.knn_regression, {"k": 200}, ValueError, "no group has a result"),
        (ps.histogram_regression, {"bins": 0}, ValueError, "^bins must"),
        (ps.kernel_density, {"bandwidth": "best"}, ValueError, "^bandwidth must"),
    ],
)
def test_a_bad_argument_raises(estimator, options, error, message, data):
    with pytest.raises(error, match=message):
        fit_any(estimator, *data[:2], by=data[2], **options)


def test_a_bad_query_raises(data):
    fits = ps.kernel_regression(*data[:2], by=data[2])
    for call, message in [
        (fits.gradient, "^gradient needs degree"),
        (lambda: fits.gradient([0.5], by=["z"]), "^gradient needs degree"),
        (lambda: fits.interval(AT, level=2), "^level must"),
        (lambda: fits.predict(by=data[2]), "needs at"),
        (lambda: fits.predict(AT, by=["a", "b"]), "4 queries but by has 2"),
        (lambda: fits.predict([1], by=[("a", "b")]), "labels such as 'a'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="cannot be combined with by"):
        ps.plugin_classifier(data[0], data[1] > 1, by=data[2])


def test_a_query_that_one_group_refuses_is_nan_there(rng):
    x = np.r_[rng.random(30), rng.random(40), 1e-100 * rng.random(30)]
    fits = ps.lowess(x, rng.normal(size=100), by=np.repeat([0, 1, 2], [30, 40, 30]))
    with pytest.warns(ps.SmoothingWarning) as caught:
        assert np.isnan(fits.predict([1e60])[2, 0])
    assert "in group 2: squared distances would overflow" in str(caught[0].message)


def test_warnings_are_gathered(rng):
    x, by = rng.random(600), np.arange(600) % 30
    for estimator, options in (
        (ps.kernel_regression, {"kernel": "uniform"}),
        (
            ps.histogram_regression,
            {},
        ),
    ):
        fits = estimator(x, x, bandwidth=0.5, by=by, **options)
        with pytest.warns(ps.SmoothingWarning, match="0, 1, 2.* and 20 more: 1 of 2") as caught:
            fits.predict([0.5, 9])
        assert len(caught) == 1
    with pytest.warns(ps.SmoothingWarning, match="more: .*median residual is zero") as caught:
        ps.lowess(x, 2 * x, by=by)
    assert len(caught) == 1
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(ps.SmoothingWarning, match=r"^1 of"),
    ):
        fits[0].predict(9)


def test_too_many_results_are_refused():
    count = 20_000
    fits = ps.kernel_regression(np.zeros(count), np.zeros(count), bandwidth=1, by=np.arange(count))
    for method in fits.predict, fits.interval:
        with pytest.raises(MemoryError, match="give each query its `by`"):
            method(np.zeros(5_000_000))


def test_progress(data, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    ps.local_polynomial(*data[:2], by=data[2], progress=True).predict(AT)
    assert "searching: 100%" in (shown := capsys.readouterr().err) and "predicting: 100%" in shown
    ps.kernel_density(data[0], by=data[2], progress=True).pdf()
    assert (shown := capsys.readouterr().err).count("3/3") >= 2 and "choosing" not in shown


@pytest.mark.parametrize("hold", [np.array, list, lambda values: np.ma.masked_equal(values, -1)])
def test_each_group_gets_its_own_rows_of_an_argument(hold, data, rng):
    x, _, by = data
    exposure = rng.uniform(1, 9, 240)
    counts, options = rng.poisson(exposure), {"family": "poisson", "bandwidth": 0.2}
    fits = ps.local_likelihood(x, counts, exposure=hold(exposure), by=by, **options)
    for label, fit in fits.items():
        own = by == label
        alone = ps.local_likelihood(x[own], counts[own], exposure=exposure[own], **options)
        assert_array_equal(fit.predict(), alone.predict())
    with pytest.raises(ValueError, match="240 rows but exposure has 5"):
        ps.local_likelihood(x, counts, exposure=hold(exposure[:5]), by=by, **options)


def test_cycles_places_and_categories(data, rng):
    x, y, by = data
    places, kinds = rng.uniform(-40, 40, (240, 2)), rng.integers(0, 2, 240)
    for columns, options in [
        (x, {"period": 1}),
        (x, {"period": 1, "bandwidth": 0.2}),
        (places, {"metric": "earth", "bandwidth": 3000}),
        (np.c_[x, kinds], {"categorical": [1], "bandwidth": [0.2, 0.5]}),
        (np.c_[x, kinds], {"bandwidth": ["auto", 2]}),
        (np.c_[x, kinds], {"bandwidth": [0.2, np.inf]}),
    ]:
        fits, grid = ps.local_polynomial(columns, y, by=by, **options), np.stack([columns[:3]] * 2)
        for i, label in enumerate(fits):
            plain = ps.local_polynomial(columns[by == label], y[by == label], **options)
            assert_array_equal(fits.predict(grid)[i], plain.predict(grid))
            assert_array_equal(fits.predict(grid, by=np.full((2, 3), label)), plain.predict(grid))
    fits = ps.kernel_density(x, period=1, by=by)
    assert_array_equal(fits.cdf([0, 0.5, 1])[1], fits["b"].cdf([0, 0.5, 1]))
    assert_array_equal(fits.cdf([1, 1], by=["a", "z"]), [1, np.nan])
