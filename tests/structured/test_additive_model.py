import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import SHAPES, make_points
from reference.geometry_definitions import Columns
from reference.structured_definitions import backfitting, smoother_matrix, working
from scipy import special

import pysmooth as ps
from pysmooth import _core
from pysmooth._models.additive import model as additive
from pysmooth._windows.sums import ROUTES, forced_route
from pysmooth.sklearn import AdditiveRegressor

LINKS = {
    "gaussian": lambda mean: mean,
    "binomial": special.logit,
    "poisson": np.log,
    "gamma": np.log,
}


def respond(rng, family, links, sizes=1):
    """And the option that gives the sizes."""
    if family == "binomial":
        return rng.binomial(sizes, special.expit(links)), {"trials": sizes}
    if family == "poisson":
        return rng.poisson(sizes * np.exp(links)), {"exposure": sizes}
    if family == "gamma":
        return rng.gamma(4, np.exp(links) / 4), {}
    return links + rng.normal(0, 0.4, len(links)), {}


class Example:
    """A line, a cycle, a linear term and a category, in windows too wide to be widened."""

    def __init__(self, rng, family, n=160):
        shared = rng.random(n)
        a, b = (np.argsort(np.argsort(shared + rng.random((2, n)))) + rng.random((2, n))) / n
        self.x = pd.DataFrame({"a": a, "b": b, "c": shared, "d": rng.choice([*"pqr"], n)})
        links = np.sin(5 * a) + np.cos(2 * np.pi * b) / 2 + shared + (self.x.d == "q").to_numpy()
        self.sizes = rng.integers(8, 12, n) if family in ("binomial", "poisson") else np.ones(n)
        counts, sized = respond(rng, family, links - 1, self.sizes)
        self.family, self.y, self.weights = family, counts / self.sizes, rng.uniform(0.5, 2, n)
        self.fit = ps.additive_model(
            self.x,
            counts,
            family=family,
            linear="c",
            period={"b": 1},
            bandwidth={"a": 0.15, "b": 0.12},
            weights=self.weights,
            **sized,
        )

    def matrices(self):
        """From the working responses to the coefficients, to the first effect and to the link."""
        x, links = self.x, LINKS[self.family](self.fit.predict())
        self.w, self.z = working(self.family, links, self.y, self.sizes * self.weights)
        a, b = x[["a"]].to_numpy(), x[["b"]].to_numpy()
        smoothers = [
            smoother_matrix(Columns((None,)), a, a, [0.15], 2, self.w),
            smoother_matrix(Columns((1,)), b, b, [0.12], 2, self.w),
        ]
        linear = np.c_[x.c, x.d == "q", x.d == "r"]
        solver, curves, design = backfitting(smoothers, [np.c_[a, a * a], b[:, :0]], linear, self.w)
        first = design[:, 1:3] @ solver[1:3] + curves[0]
        return solver, first - np.average(first, 0, self.weights), design @ solver + curves.sum(0)


@pytest.mark.parametrize("family", LINKS)
def test_the_fit_solves_its_equations(instruction_set, rng, family):
    example = Example(rng, family)
    fit, (solver, first, hat) = example.fit, example.matrices()
    assert fit.terms == ("a", "b", "c", "d") and list(fit.linear) == ["c", "d[q]", "d[r]"]
    assert_allclose(LINKS[family](fit.predict()), hat @ example.z, atol=1e-7)
    assert_allclose(fit.effects()[:, 0], first @ example.z, atol=1e-7)
    assert_allclose(
        [one.estimate for one in fit.linear.values()], solver[3:] @ example.z, atol=1e-7
    )
    assert_allclose(fit.effects(example.x), fit.effects(), atol=1e-9)
    assert_allclose(np.average(fit.effects(), 0, example.weights), 0, atol=1e-12)
    new = example.x.assign(a=example.x.a * 1.2, b=example.x.b + 3.3)
    assert_allclose(fit.intercept + fit.effects(new).sum(axis=1), LINKS[family](fit.predict(new)))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("rounded", [False, True])
def test_every_route_on_clustered_and_rounded_rows(rng, route, rounded):
    x = rng.normal(0, 0.3, (150, 2)) + 2 * rng.integers(3, size=(150, 2))
    x = x.round(1) if rounded else x
    y, weights = np.sin(x).sum(axis=1) + rng.normal(0, 0.3, 150), np.ones(150)
    columns = np.hsplit(x, 2)
    smoothers = [smoother_matrix(Columns((None,)), a, a, [0.8], 2, weights) for a in columns]
    polynomials = [np.c_[a, a * a] for a in columns]
    solver, curves, design = backfitting(smoothers, polynomials, x[:, :0], weights)
    with forced_route(route):
        fitted = ps.additive_model(x, y, bandwidth=0.8).predict()
    assert_allclose(fitted, (design @ solver + curves.sum(0)) @ y, atol=1e-7)


@pytest.mark.parametrize("family", LINKS)
def test_standard_errors_follow_the_weights_of_the_rows(rng, family):
    example = Example(rng, family)
    fit, (solver, first, hat) = example.fit, example.matrices()
    assert_allclose(fit.effective_df, hat.trace(), 0.01)
    residuals, unit = example.z - hat @ example.z, example.weights / example.w
    dispersion = np.average(residuals**2 / unit, weights=example.weights) / (1 - hat.trace() / 160)
    variances = residuals**2 + dispersion * hat.diagonal() * unit
    if family in ("binomial", "poisson"):
        variances = max(dispersion, 1) * unit
    errors = [one.standard_error for one in fit.linear.values()]
    assert_allclose(errors, np.sqrt(solver[3:] ** 2 @ variances), 0.01)
    covariance, x = fit._covariance(_core.Run()), fit._model.x
    found = covariance.of_effect(0, x[0], _core.Run())
    assert_allclose(np.sqrt(found) * fit._model.response.unit, np.sqrt(first**2 @ variances), 0.03)
    found = covariance.of_link(x, _core.Run())
    assert_allclose(np.sqrt(found) * fit._model.response.unit, np.sqrt(hat**2 @ variances), 0.03)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_intervals_are_centred_on_a_narrower_fit(rng, family):
    x = rng.random((300, 2))
    y, _ = respond(rng, family, x.sum(axis=1))
    fit = ps.additive_model(x, y, family=family, bandwidth=[0.1, np.inf])
    narrow = ps.additive_model(x, y, family=family, bandwidth=[0.065, x[:, 1].std() / 2])
    limits, effect = fit.interval(level=0.9), fit.interval(term="x1", level=0.9)
    assert_allclose(limits.center, narrow.predict(), atol=1e-6)
    assert_allclose(effect.center, narrow.effects()[:, 1], atol=1e-6)
    critical = -special.stdtrit(300 - narrow.effective_df, 0.05)
    assert_allclose(effect.upper - effect.center, critical * effect.standard_error, 1e-5)
    errors = limits.standard_error / (limits.center if family == "poisson" else 1)
    assert_allclose(
        LINKS[family](limits.center) - LINKS[family](limits.lower), critical * errors, 1e-5
    )


@pytest.mark.parametrize("kinds", [(None, None), (None, "category")])
def test_a_pair_is_smoothed_together(rng, kinds):
    grid = np.indices((12, 12)).reshape(2, -1).T
    pair, levels = (grid + rng.random((144, 2))) / 12, kinds[1] == "category"
    pair[:, 1] = grid[:, 1] % 2 if levels else pair[:, 1]
    other, ones = rng.normal(size=144), np.ones(144)
    y = np.sin(4 * pair[:, 0] * (1 + pair[:, 1])) + other + rng.normal(0, 0.2, 144)
    options = {"interactions": [(0, 2)], "linear": [1], "degree": 1, "categorical": [2] * levels}
    x = np.c_[pair[:, 0], other, pair[:, 1]]
    fit = ps.additive_model(x, y, bandwidth={"x0:x2": [0.25, 0.3]}, **options)
    smoother = smoother_matrix(Columns(kinds), pair, pair, [0.25, 0.3], 1, ones)
    solver, curves, design = backfitting([smoother], [pair], other[:, None], ones)
    hat = design @ solver + curves[0]
    assert fit.terms == ("x0:x2", "x1")
    assert_allclose(fit.predict(x), hat @ y, atol=1e-8)
    assert_allclose(fit.effective_df, hat.trace(), 0.02)
    found = ps.additive_model(x, y, **options)
    assert found.residuals.std() < 0.3 and len(found.plot()) == 2
    plt.close("all")


@pytest.mark.parametrize("family", LINKS)
def test_linear_terms_alone_are_a_glm(rng, family):
    x, labels = rng.normal(size=(800, 2)), np.arange(800) // 4
    y, _ = respond(rng, family, x @ [0.5, -0.3] + rng.normal(0, 0.5, 200)[labels])
    log = sm.families.links.Log()
    theirs = getattr(sm.families, family.title())(*[log] * (family == "gamma"))
    model = sm.GLM(y, sm.add_constant(x), theirs)
    expected = model.fit(tol=1e-12, cov_type="cluster", cov_kwds={"groups": labels})
    fit = ps.additive_model(
        x + np.array([1e9, 0]), y, linear=[0, 1], family=family, clusters=labels
    )
    estimates, errors = np.transpose(list(fit.linear.values()))
    assert_allclose(estimates, expected.params[1:], 1e-5)
    assert_allclose(errors, expected.bse[1:], 0.06)
    assert_allclose(fit.predict(), expected.fittedvalues, 1e-5, 1e-6)


def wavy(rng, n=300, correlation=0.5):
    # Two eigenvalues are equal, so the default factor, an SVD, differs between processors.
    covariance = correlation + (1 - correlation) * np.eye(3)
    x = special.ndtr(rng.multivariate_normal([0] * 3, covariance, n, method="cholesky"))
    truth = np.sin(8 * x[:, 0]) + np.exp(x[:, 1])
    return x, truth + rng.normal(0, 0.3, n), truth


@settings(max_examples=8)
@given(st.sampled_from(SHAPES), st.integers(0, 2**32))
def test_the_order_of_rows_and_columns_leaves_no_trace(shape, seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.permutation(make_points(rng, shape, 120, 1)) for _ in range(3)])
    y, rows = np.sin(5 * x).sum(axis=1) + rng.normal(0, 0.3, 120), rng.permutation(120)
    fit = ps.additive_model(x, y)
    assert_allclose(ps.additive_model(x[:, ::-1], y).effects()[:, ::-1], fit.effects(), atol=1e-6)
    again = ps.additive_model(x[rows], y[rows], bandwidth=fit.bandwidth)
    assert_allclose(again.predict(), fit.predict()[rows], atol=1e-6)


def test_each_term_chooses_its_own_smoothing(rng):
    x, y, truth = wavy(rng, 2000)
    fit = ps.additive_model(x, y)
    assert fit.bandwidth["x0"] < 0.12 < min(fit.bandwidth["x1"], fit.bandwidth["x2"])
    assert np.std(fit.predict() - truth) < 0.04
    assert_array_equal(
        ps.additive_model(x, y, bandwidth=fit.bandwidth, workers=2).predict(), fit.predict()
    )
    assert ps.additive_model(x, y, bandwidth={"x1": 0.05}).bandwidth["x1"] == 0.05


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_units_do_not_matter(rng, scale):
    x, y, _ = wavy(rng)
    fit, scaled = (ps.additive_model(x * k, y * k, linear=[2]) for k in (1, scale))
    assert_allclose(scaled.predict() / scale, fit.predict(), atol=1e-4)
    assert_allclose(scaled.linear["x2"], fit.linear["x2"], 1e-3)


@pytest.mark.parametrize("noise", [1e-2, 1e-4, 1e-7, 0])
@pytest.mark.filterwarnings("ignore:the effect of 'x3' cannot be determined")
def test_a_nearly_repeated_column_does_no_harm(rng, noise):
    x, y, truth = wavy(rng, 1000)
    fit = ps.additive_model(np.c_[x, x[:, 0] + rng.normal(0, noise, 1000)], y)
    assert np.std(fit.predict() - truth) < 1.5 * np.std(ps.additive_model(x, y).predict() - truth)


def test_what_cannot_be_determined_is_named(rng):
    x, y, _ = wavy(rng)
    frame = pd.DataFrame(x, columns=[*"abc"]).assign(kind=["rare"] + ["common"] * 299)
    plain = ps.additive_model(frame, y, linear="c")
    assert abs(plain.residuals[0]) < 1e-7 and 0.25 < plain.linear["kind[rare]"].standard_error < 0.4
    for extra, message in (7.0, "constant"), (2 * frame.c + 1, "repeat"), (3 - frame.a, "repeat"):
        with pytest.warns(ps.SmoothingWarning, match=f"'e' cannot be determined.*{message}"):
            fit = ps.additive_model(frame.assign(e=extra), y, linear=["c", "e"])
        assert np.isnan(fit.linear["e"]).all() and "nan" in fit.summary()
        assert_allclose(fit.linear["c"], plain.linear["c"], 1e-6)
        assert_allclose(fit.predict(), plain.predict(), atol=1e-6)
    with pytest.warns(ps.SmoothingWarning, match="level that no row has in 'kind'"):
        assert plain.effects(frame[:1].assign(kind="new"))[0, 3] == 0


@pytest.mark.parametrize("level", ["a", "c"])
def test_a_level_without_events_is_named(rng, level):
    frame = pd.DataFrame({"x": rng.random(400), "kind": rng.choice([*"abc"], 400)})
    y = (rng.random(400) < frame.x) & (frame.kind != level)
    with pytest.warns(ps.SmoothingWarning, match=r"kind\[c\].*separates"):
        fit = ps.additive_model(frame, y, family="binomial", bandwidth=0.3)
    assert fit.predict()[frame.kind == level].max() < 1e-6


def test_complete_separation_ends_with_a_warning(rng):
    x = rng.random((200, 2))
    with pytest.warns(ps.SmoothingWarning, match="separate"):
        fit = ps.additive_model(x, x[:, 0] > 0.5, family="binomial")
    assert_array_equal(fit.predict() > 0.5, x[:, 0] > 0.5)


def test_failing_to_converge_warns(rng, monkeypatch):
    monkeypatch.setattr(additive, "_MOST_STEPS", 2)
    x, y, _ = wavy(rng)
    with pytest.warns(ps.SmoothingWarning, match="did not converge"):
        ps.additive_model(x, np.exp(y), family="gamma", bandwidth=0.2)


def test_the_search_holds_out_whole_clusters(rng):
    labels = np.repeat(np.arange(60), 10)
    x = np.c_[rng.random(60)[labels] + rng.normal(0, 1e-3, 600), rng.random(600)]
    y = x[:, 0] + np.sin(6 * x[:, 1]) + rng.normal(size=60)[labels] + rng.normal(0, 0.2, 600)
    assert ps.additive_model(x, y, clusters=labels).effective_df < 15
    assert ps.additive_model(x, y).effective_df > 25


def test_tied_rows_that_share_an_effect_do_not_make_a_curve_rough(rng):
    places = rng.integers(80, size=4000)
    x = np.c_[np.append(rng.random(79), 5)[places], rng.random(4000)]
    y = x[:, 1] + rng.normal(size=80)[places] + rng.normal(size=4000)
    fit = ps.additive_model(x, y)
    between = np.c_[np.linspace(0, 5, 200), np.zeros(200)]
    assert fit.effective_df < 15 and np.abs(fit.effects(between)).max() < 4


@pytest.mark.parametrize("period", [None, 7])
def test_a_step_among_a_few_values_is_followed(rng, period):
    x = np.c_[rng.integers(7, size=3000), rng.random(3000)]
    step = (x[:, 0] >= 5) - np.mean(x[:, 0] >= 5)
    fit = ps.additive_model(x, step + rng.normal(0, 0.3, 3000), period=[period, None])
    limits = fit.interval(term=0)
    assert np.abs(fit.effects()[:, 0] - step).max() < 0.08
    assert np.abs((limits.center - step) / limits.standard_error).max() < 3.5


def test_a_level_that_goes_with_an_isolated_value_is_still_determined(rng):
    distance = np.append(rng.uniform(0, 25, 60), [49.6, 49.8])[rng.integers(62, size=6000)]
    x = pd.DataFrame({"distance": distance, "carrier": np.where(distance == 49.8, "b", "a")})
    fit = ps.additive_model(x, rng.random(6000) < 0.3, family="binomial", bandwidth=0.5)
    assert np.abs(fit.linear["carrier[b]"]).max() < 1


def test_a_sentinel_does_not_hide_a_curve(rng):
    x, y, truth = wavy(rng, 1000)
    x[0, 0] = 999_999_999
    assert np.std((ps.additive_model(x, y).predict() - truth)[1:]) < 0.08


@pytest.mark.parametrize("spread", [3, 5])
def test_a_few_heavy_rows_are_not_interpolated(rng, spread):
    x, y, truth = wavy(rng, 1500)
    fit = ps.additive_model(x, y, weights=rng.lognormal(0, spread, 1500))
    assert np.std(fit.predict() - truth) < 0.45


@pytest.mark.parametrize("seed", range(4))
def test_scoring_converges_along_a_skewed_column(seed):
    rng = np.random.default_rng(seed)
    u, b = rng.normal(0, 2, 1000), rng.uniform(0, 6, 1000)
    chances = special.expit(u / 2 + np.cos(b))
    fit = ps.additive_model(np.c_[np.exp(u), b], rng.random(1000) < chances, family="binomial")
    assert np.std(fit.predict() - chances) < 0.1 and fit.predict()[u.argmax()] > 0.5


def test_a_coefficient_that_rests_on_one_cluster_is_not_certain(rng):
    (x, y, _), labels = wavy(rng, 900), np.arange(900) % 30
    fit = ps.additive_model(np.c_[x, labels == 0], y + rng.normal(size=30)[labels], clusters=labels)
    assert 0.7 < fit.linear["x3"].standard_error < 1.4
    fits = (
        ps.additive_model(np.c_[x, labels % 6], y, categorical=[3], clusters=c)
        for c in (None, labels % 6)
    )
    assert_allclose(*(fit.linear["x3[1.0]"].standard_error for fit in fits), 0.15)


def test_prediction_intervals_follow_the_noise(rng):
    x = rng.random((4000, 3))
    y, new = np.sin(4 * x[:, 0]) + (0.2 + x[:, 1]) * rng.exponential(size=(2, 4000))
    limits = ps.additive_model(x, y).prediction_interval(level=0.9)
    inside = (limits.lower < new) & (new < limits.upper)
    assert_allclose([inside[x[:, 1] < 0.3].mean(), inside[x[:, 1] > 0.7].mean()], 0.9, atol=0.03)
    with pytest.raises(ValueError, match=r"prediction_interval.*family"):
        ps.additive_model(x[:99], y[:99] + 2, family="gamma").prediction_interval()


def test_dates_missing_rows_groups_and_pickles(rng):
    times = pd.date_range("2024-01-01", periods=400, freq="5h")
    frame = pd.DataFrame({"time": times, "hour": times, "open": rng.random(400) < 0.5})
    days = np.arange(400) * 5 / 24
    y = days / 10 + np.sin(2 * np.pi * days) + frame.open + rng.normal(0, 0.1, 400)
    y[3], by = np.nan, rng.choice(["east", "west"], 400)
    options = {"linear": "time", "period": {"hour": np.timedelta64(1, "D")}, "nan_policy": "omit"}
    fits = ps.additive_model(frame, y, by=by, **options)
    single = ps.additive_model(frame[by == "east"], y[by == "east"], **options)
    assert_allclose(fits.effects()[by == "east"], single.effects(), atol=1e-8)
    assert_allclose(single.linear["time"].estimate * 86400, 0.1, 0.02)
    assert_allclose(single.linear["open"].estimate, 1, 0.05)
    assert isinstance(single.bandwidth["hour"], np.timedelta64)
    assert "Smooth term" in fits.summary()["west"] and len(fits.plot()) == 3
    plt.close("all")
    copy = pickle.loads(pickle.dumps(fits))
    assert_array_equal(
        copy.interval(frame[:5], term="hour").upper, fits.interval(frame[:5], term=1).upper
    )


def test_the_regressor_is_the_function(rng):
    frame = pd.DataFrame(
        {"a": rng.random(150), "b": rng.random(150), "c": rng.choice([*"pq"], 150)}
    )
    y, options = rng.poisson(3 + 3 * frame.a), {"family": "poisson", "linear": ["b"]}
    found = AdditiveRegressor(**options).fit(frame, y).predict(frame)
    assert_array_equal(found, ps.additive_model(frame, y, **options).predict(frame))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"linear": ["z"]}, "linear names the column 'z'"),
        ({"interactions": [(0, 1), (1, 2)]}, "in interactions twice"),
        ({"interactions": [(0, 1, 2)]}, "pairs of columns"),
        ({"interactions": [(0, 1)], "linear": [0]}, "linear.*interactions"),
        ({"interactions": [(0, 1)], "categorical": [0, 1]}, "interactions.*categorical"),
        ({"linear": [0], "period": {0: 5}}, "linear.*period"),
        ({"linear": [0], "bandwidth": {0: 5}}, "bandwidth.*linear"),
        ({"bandwidth": [1, 2]}, "each of the 3 columns"),
        ({"bandwidth": {1: -1}}, "bandwidth of 'x1' must be positive"),
        ({"bandwidth": {1: 1, "x1": 2}}, "'x1' twice"),
        ({"linear": [0, 1, 2], "bandwidth": 1}, "needs a smooth term"),
        ({"family": "normal"}, "family must be one of"),
        ({"trials": 3}, "trials goes with family='binomial'"),
        ({"family": "poisson", "y": np.zeros(30)}, "no events"),
        ({"family": "binomial"}, "row 2 has 2"),
        ({"y": np.ones((30, 2))}, "one response"),
        ({"x": np.arange(5000), "y": np.ones(5000), "categorical": [0]}, "5,000 coefficients"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    given = {"x": np.arange(90).reshape(30, 3) % 11, "y": np.arange(30)} | options
    with pytest.raises(ValueError, match=message):
        ps.additive_model(**given)
