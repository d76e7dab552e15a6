"""`to_frame` on every fit, for each library of data frames."""

import datetime

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import pysmooth as ps

RNG = np.random.default_rng(2)
X, Z = pd.Series(RNG.random(120), name="dose"), RNG.normal(size=120)
Y, AT = np.sin(4 * X) + RNG.normal(0, 0.3, 120), [0.2, np.nan, 0.7]
ARM = pd.Series(np.resize(["b", "a"], 120), name="arm")
BACKENDS = ["pandas", "polars", "pyarrow"]
FITS = {
    "polynomial": lambda **by: ps.local_polynomial(X, Y, **by),
    "lowess": lambda **by: ps.lowess(X, Y, iterations=0, **by),
    "likelihood": lambda **by: ps.local_likelihood(X, Y > 0.5, family="binomial", **by),
    "quantile": lambda **by: ps.local_quantile(X, Y, **by),
    "spline": lambda **by: ps.smoothing_spline(X, Y, **by),
    "neighbors": lambda **by: ps.knn_regression(X, Y, **by),
    "histogram": lambda **by: ps.histogram_regression(X, Y, **by),
    "density": lambda **by: ps.kernel_density(X, **by),
}


def columns(frame):
    return nw.from_native(frame).to_dict(as_series=False)


@pytest.mark.parametrize("name", FITS)
def test_it_holds_the_estimates_and_limits(name):
    fit = FITS[name]()
    estimate = fit.pdf if name == "density" else fit.predict
    for at in AT, None:
        expected = {"dose": X if at is None else at, "estimate": estimate(at)}
        options = {"level": 0.8} if hasattr(fit, "interval") else {}
        if options:
            limits = fit.interval(at, level=0.8)
            expected |= {"lower": limits.lower, "upper": limits.upper}
        for backend in BACKENDS:
            frame = fit.to_frame(at, backend=backend, **options)
            assert type(frame).__module__.partition(".")[0] == backend
            found = columns(frame)
            assert list(found) == list(expected)
            assert_array_equal(np.array(list(found.values()), float), list(expected.values()))


@pytest.mark.parametrize("name", FITS)
def test_groups_give_their_own_frames_after_their_keys(name):
    fits = FITS[name](by=ARM)
    each = [fit.to_frame(AT).assign(arm=arm) for arm, fit in fits.items()]
    stacked = fits.to_frame(AT)
    assert list(stacked)[:3] == ["arm", "dose", "estimate"]
    pd.testing.assert_frame_equal(stacked, pd.concat(each, ignore_index=True), check_like=True)
    rows = fits.to_frame()
    assert rows.arm.tolist() == ARM.tolist()
    assert_allclose(rows.estimate[ARM == "a"], fits["a"].to_frame().estimate)
    matched = fits.to_frame(AT, by=["b", "a", "unknown"])
    assert_allclose(matched.estimate, [stacked.estimate[3], np.nan, np.nan])


def test_several_results_are_rows_with_a_part():
    both = pd.DataFrame({"up": Y, "down": -Y})
    quantiles = ps.local_quantile(X, Y, q=[0.8, 0.3])
    varying = ps.varying_coefficients(X, Y, pd.Series(Z, name="price"))
    gappy = ps.local_quantile(X, both.mask(both > 1), q=[0.4, 0.6], nan_policy="omit")
    for fit, parts in (
        (quantiles, [0.8, 0.3]),
        (ps.local_polynomial(X, both), ["up", "down"]),
        (varying, ["intercept", "price"]),
        (gappy, ["up, 0.4", "up, 0.6", "down, 0.4", "down, 0.6"]),
    ):
        frame = fit.to_frame([0.2, 0.7])
        assert list(frame) == ["dose", "part", "estimate", "lower", "upper"]
        assert frame.part.tolist() == 2 * parts and frame.dose.tolist() == sorted(
            [0.2, 0.7] * len(parts)
        )
        estimates = (fit.coefficients if fit is varying else fit.predict)([0.2, 0.7])
        assert_array_equal(frame.estimate, estimates.ravel())
        assert_array_equal(frame.upper, fit.interval([0.2, 0.7]).upper.ravel())


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_queries_keep_their_kinds(backend):
    days = pd.date_range("2024-03-01", periods=120, tz="Europe/Berlin")
    x = pd.DataFrame(
        {"day": days, "hour": 24 * X, "arm": ARM.where(X > 0.1), "site": np.arange(120) % 6}
    )
    fit = ps.additive_model(x, Y, period={"hour": 24}, random="site", nan_policy="omit")
    rows = columns(fit.to_frame(backend=backend))
    assert rows["day"] == list(days) and str(rows["day"][0].tzinfo) == "Europe/Berlin"
    assert (
        rows["site"] == x.site.tolist() and pd.isna(rows["arm"]).tolist() == x.arm.isna().tolist()
    )
    asked = columns(
        fit.to_frame(
            {"day": days[:2], "hour": [25, 1], "arm": "a", "site": [99, 0]}, backend=backend
        )
    )
    assert [asked[name] for name in x] == [list(days[:2]), [25, 1], ["a", "a"], [99, 0]]
    plain = ps.local_polynomial(np.datetime64("2024-01-01") + np.arange(120).astype("m8[D]"), Y)
    at = np.array(["2024-02-01"], "datetime64[D]")
    assert columns(plain.to_frame(at, backend=backend))["x"] == [datetime.datetime(2024, 2, 1)]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("ordered", [True, False])
def test_a_categorical_keeps_its_order(backend, ordered):
    levels = ["low", "middle", "high"]
    grade = pd.Series(pd.Categorical(np.resize(levels[::-1], 120), levels, ordered))
    x = pd.DataFrame({"dose": X, "grade": grade.where(X > 0.1)})
    fit = ps.additive_model(x, Y, nan_policy="omit")
    groups = ps.additive_model(x, Y, by=ARM, nan_policy="omit")
    with pytest.warns(ps.SmoothingWarning, match="no row has the level"):
        asked = fit.to_frame({"dose": [0.5, 0.5], "grade": ["extreme", "low"]}, backend=backend)
    frames = [
        (asked, [*levels, "extreme"]),
        (fit.to_frame(term="grade", backend=backend), levels),
        (groups.to_frame(backend=backend), levels),
        (fit.to_frame(backend=backend), levels),
    ]
    for frame, expected in frames:
        found = (frame if backend == "pandas" else frame.to_pandas())["grade"]
        assert list(found.cat.categories) == expected
        assert found.cat.ordered == (ordered or backend == "polars")
    assert_array_equal(found.cat.codes, x.grade.cat.codes)


def test_the_queries_are_read_once():
    class Counted:
        reads = 0

        def __array__(self, dtype=None, copy=None):
            self.reads += 1
            return np.array([0.2, 0.7])

    fit, for_predict, for_frame = ps.local_polynomial(X, Y), Counted(), Counted()
    assert_array_equal(fit.to_frame(for_frame)["estimate"], fit.predict(for_predict))
    assert for_frame.reads == for_predict.reads


def test_a_term_has_a_grid_of_its_own():
    x = pd.DataFrame({"dose": X, "arm": ARM, "z": Z})
    fit = ps.additive_model(x, Y, interactions=("dose", "arm"))
    frame = fit.to_frame(term="dose", level=0.9)
    assert list(frame) == ["dose", "arm", "estimate", "lower", "upper"]
    assert (
        frame.groupby("arm").dose.agg(["min", "max"]).to_numpy().tolist()
        == [[X.min(), X.max()]] * 2
    )
    limits = fit.interval(frame, term="dose", level=0.9)
    assert_allclose(frame[["estimate", "upper"]].T, [limits.center, limits.upper])
    assert list(fit.to_frame([0, 1], term="z")) == ["z", "estimate", "lower", "upper"]
    fits = ps.additive_model(x[["dose", "z"]], Y, by=ARM)
    own = fits.to_frame(term="z").query("arm == 'b'").drop(columns="arm").reset_index(drop=True)
    pd.testing.assert_frame_equal(own, fits["b"].to_frame(term="z"))


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_tables_of_an_additive_fit_take_a_backend(backend):
    fit = ps.additive_model(pd.DataFrame({"dose": X, "arm": ARM}), Y)
    assert columns(fit.tests(backend=backend))["term"] == ["dose", "arm"]
    assert columns(fit.coefficients(backend=backend))["name"] == ["arm[b]"]
    assert columns(ps.smoothing_spline(X, Y).coefficients(backend=backend))["name"] == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FITS["spline"]().to_frame(backend="excel"), "backend must be one of"),
        (lambda: FITS["density"]().to_frame(level=0.9), "level does not apply to a DensityFit"),
        (lambda: FITS["neighbors"](by=ARM).to_frame(term="dose"), "term does not apply"),
        (lambda: FITS["neighbors"](by=ARM).to_frame(by="a"), "needs at"),
        (lambda: ps.lowess(X.rename("estimate"), Y, iterations=0).to_frame(), "two columns named"),
        (lambda: ps.knn_regression(csr_array(np.c_[X, Z]), Y).to_frame(), "sparse rows"),
    ],
)
def test_what_has_no_frame_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
