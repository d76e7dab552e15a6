import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import SHAPES, make_points
from reference.structured_definitions import penalised_design, penalised_solver, working
from scipy import special

import pysmooth as ps
from pysmooth._base.runtime import available_instruction_sets, forced_instruction_set
from pysmooth._splines import solver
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
    """Every kind of term, with weights, and the same fit as dense matrices at its penalties."""

    def __init__(self, rng, family, n=300, **options):
        shared = rng.random(n)
        a, b, e, f, g = (shared + rng.random((5, n))) / 2
        levels = {"d": rng.choice([*"pqr"], n), "h": rng.choice([*"st"], n)}
        self.x = pd.DataFrame({"a": a**4, "b": b, "c": shared, "e": e, "f": f, "g": g} | levels)
        links = np.sin(5 * a) + np.cos(2 * np.pi * b) / 2 + e * f + (self.x.d == "q").to_numpy()
        sizes = rng.integers(8, 12, n) if family in ("binomial", "poisson") else np.ones(n)
        y, sized = respond(rng, family, links - 1, sizes)
        weights = rng.uniform(0.5, 2, n)
        self.weights = weights / weights.mean()
        terms = {"linear": "c", "period": {"b": 1}, "interactions": [("e", "f"), ("g", "h")]}
        self.fit = ps.additive_model(
            self.x, y, family=family, weights=weights, **terms, **sized, **options
        )
        self.links = LINKS[family](self.fit.predict())
        self.w, self.z = working(family, self.links, y / sizes, sizes * self.weights)
        self.design, precisions, self.owners = penalised_design(self.fit)
        self.solver = penalised_solver(self.design, precisions, self.w)


@pytest.mark.parametrize("family", LINKS)
def test_the_fit_is_the_dense_solution_at_its_penalties(instruction_set, rng, family):
    example = Example(rng, family)
    fit, design, coordinates = example.fit, example.design, example.solver @ example.z
    assert fit.terms == ("a", "b", "c", "e:f", "g:h", "d")
    assert list(fit.linear) == ["c", "d[q]", "d[r]"]
    assert_allclose(example.links, design @ coordinates, atol=1e-6)
    effects = np.column_stack([design @ (coordinates * (example.owners == j)) for j in range(6)])
    assert_allclose(fit.effects(), effects - np.average(effects, 0, example.weights), atol=1e-6)
    assert_allclose([fit.linear[f"d[{k}]"].estimate for k in "qr"], coordinates[-2:], atol=1e-6)
    assert_allclose(fit.effective_df, np.trace(example.solver @ design), 1e-6)
    assert_array_equal(fit.effects(example.x), fit.effects())
    new = example.x.assign(a=example.x.a * 1.2, b=example.x.b + 3.3, e=example.x.e - 0.3)
    assert_allclose(fit.intercept + fit.effects(new).sum(axis=1), LINKS[family](fit.predict(new)))


@pytest.mark.parametrize("family", LINKS)
def test_the_gradient_is_that_of_the_predictions(rng, family):
    example = Example(rng, family)
    at = example.x[:20].assign(e=np.linspace(-0.5, 1.5, 20))
    gradient = example.fit.gradient(at)
    for j, name in enumerate("abcefg"):
        above, below = (
            example.fit.predict(at.assign(**{name: at[name] + h})) for h in (1e-7, -1e-7)
        )
        assert_allclose(gradient[:, j], (above - below) / 2e-7, 1e-4, 1e-5)
    assert np.isnan(gradient[:, 6:]).all()


@pytest.mark.parametrize("family", LINKS)
def test_bandwidths_and_degrees_give_the_same_fit(family):
    fit = Example(np.random.default_rng(0), family).fit
    again = Example(np.random.default_rng(0), family, bandwidth=fit.bandwidth, degree=fit.degree)
    assert_allclose(again.fit.effects(), fit.effects(), atol=1e-4)


@pytest.mark.parametrize("family", LINKS)
def test_each_term_has_the_df_that_it_is_given(rng, family):
    wanted = {"a": 4.5, "b": 3, "e:f": 9, "g:h": 6}
    example = Example(rng, family, df=wanted)
    by_term = np.bincount(example.owners + 1, np.diag(example.solver @ example.design))[1:]
    assert_allclose(by_term[[0, 1, 3, 4]], list(wanted.values()), 1e-4)


@pytest.mark.parametrize("family", LINKS)
def test_limits_are_students_on_the_link_scale(rng, family):
    x = rng.random((300, 2))
    fit = ps.additive_model(x, respond(rng, family, np.sin(4 * x).sum(axis=1))[0], family=family)
    limits, effect = fit.interval(level=0.9), fit.interval(term="x1", level=0.9)
    assert_array_equal(limits.center, fit.predict())
    assert_array_equal(effect.center, fit.effects()[:, 1])
    critical = (effect.upper - effect.center) / effect.standard_error
    assert_allclose(critical, -special.stdtrit(300 - fit.effective_df, 0.05), 0.004)
    lower, centre, upper = map(LINKS[family], (limits.lower, limits.center, limits.upper))
    assert_allclose(upper - centre, centre - lower)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_fixed_dispersion_gives_the_standard_errors_of_a_glm(rng, family):
    x = rng.normal(size=(400, 2))
    y, _ = respond(rng, family, x @ [0.5, -0.3] + rng.normal(size=400))
    expected = sm.GLM(y, sm.add_constant(x), getattr(sm.families, family.title())()).fit(tol=1e-12)
    for dispersion in 1, 4:
        fit = ps.additive_model(x, y, linear=[0, 1], family=family, dispersion=dispersion)
        wanted = np.c_[expected.params, expected.bse * dispersion**0.5][1:]
        assert_allclose(list(fit.linear.values()), wanted, 1e-7)


def test_over_dispersed_counts_widen_the_limits(rng):
    x = rng.random(2000)
    y = 5 * rng.poisson(np.exp(x))
    auto, fixed = (
        ps.additive_model(x, y, family="poisson", linear=[0], dispersion=d) for d in ("auto", 5)
    )
    assert_allclose(auto.linear["x0"], fixed.linear["x0"], 0.05)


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
    again = ps.additive_model(x[rows], y[rows])
    assert_allclose(again.predict(), fit.predict()[rows], atol=1e-6)


def test_each_term_chooses_its_own_smoothing(rng):
    x, y, truth = wavy(rng, 2000)
    fit = ps.additive_model(x, y, degree=2)
    assert fit.bandwidth["x0"] < 0.12 < min(fit.bandwidth["x1"], fit.bandwidth["x2"])
    assert np.std(fit.predict() - truth) < 0.04
    assert ps.additive_model(x, y, bandwidth={"x1": 0.05}).bandwidth["x1"] == 0.05
    assert ps.additive_model(x, y, degree={"x2": 3}).degree == {"x0": 2, "x1": 1, "x2": 3}


def test_terms_without_an_effect_shrink_towards_nothing(rng):
    """Their lines alone would take ten degrees of freedom."""
    assert ps.additive_model(rng.random((500, 10)), rng.normal(size=500)).effective_df < 9


def test_more_coefficients_than_rows(rng):
    x = rng.random((40, 20))
    fit = ps.additive_model(x, 3 * x[:, 0] + rng.normal(0, 0.1, 40))
    assert np.isfinite(fit.interval().upper).all()
    assert fit.effects().std(axis=0).argmax() == 0


def test_a_column_may_be_in_several_pairs(rng):
    x = rng.random((1500, 3))
    truth = np.sin(4 * x[:, 0] * x[:, 1]) + np.cos(4 * x[:, 0] * x[:, 2])
    fit = ps.additive_model(x, truth + rng.normal(0, 0.2, 1500), interactions=[(0, 1), (0, 2)])
    assert fit.terms == ("x0:x1", "x0:x2") and np.std(fit.predict() - truth) < 0.04
    assert len(fit.plot()) == 2
    plt.close("all")
    with pytest.raises(ValueError, match="in each of"):
        fit.interval(term=0)


def test_a_terms_queries_need_only_its_columns(rng):
    example = Example(rng, "gaussian")
    fit, at = example.fit, example.x[:5]
    for term, own in [
        ("a", at[["a"]]),
        ("a", at.a.to_numpy()),
        ("a", {"a": at.a, "other": at.b}),
        ("d", list(at.d)),
        ("e:f", at[["f", "e"]]),
        ("g:h", at[["g", "h"]].to_numpy()),
    ]:
        assert_array_equal(fit.interval(own, term=term).upper, fit.interval(at, term=term).upper)
    x, y, _ = wavy(rng)
    fits = ps.additive_model(x, y, by=np.arange(300) % 2)
    assert_array_equal(fits.interval(x[:4, 1], term=1).upper, fits.interval(x[:4], term=1).upper)
    for options in {"derivative": 1}, {"simultaneous": True, "term": "e:f"}:
        with pytest.raises(ValueError, match=r"cannot be combined with term"):
            fit.interval(**options)


def test_the_first_declared_level_is_the_reference(rng):
    kind = pd.Categorical(rng.choice([*"abc"], 200), categories=["unused", "c", "a", "b"])
    frame = pd.DataFrame({"kind": kind, "store": pd.Categorical(rng.integers(4, size=200))})
    y = rng.normal(size=200)
    for fit in ps.additive_model(frame, y), AdditiveRegressor().fit(frame, y).fit_:
        assert list(fit.linear) == ["kind[a]", "kind[b]", "store[1]", "store[2]", "store[3]"]
        assert "Reference levels: kind[c], store[0]" in fit.summary()
    assert len(ps.additive_model(frame.store, y).linear) == 3
    assert len(AdditiveRegressor().fit(frame[["store"]], y).fit_.linear) == 3
    encoded = pa.table({"store": pa.array(np.asarray(frame.store)).dictionary_encode()})
    assert list(ps.additive_model(encoded, y).bandwidth) == ["store"]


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
    with pytest.warns(ps.SmoothingWarning, match=r"no row has the level .* in column 'kind'"):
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


@pytest.mark.parametrize("rows", [100, 2000])
def test_weights_do_not_keep_a_separable_fit_from_converging(rows):
    """Only the few rows along the boundary have residuals, so a sandwich alone is erratic."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 2))
    outside = np.square(x).sum(axis=1) > 1.6
    plain = ps.additive_model(x, outside, family="binomial")
    for weights in rng.integers(1, 4, rows), rng.lognormal(size=rows):
        fit = ps.additive_model(x, outside, family="binomial", weights=weights)
        assert fit.effective_df == pytest.approx(plain.effective_df, rel=0.25)
        assert np.mean((fit.predict() > 0.5) == outside) > 0.97


@pytest.mark.parametrize("seed", [1, 2])
def test_clusters_do_not_keep_a_nearly_separable_fit_from_converging(seed, monkeypatch):
    """Under constant damping, these terms' dispersions cycle, and the fit ends with a warning."""
    rng = np.random.default_rng(seed)
    x, clusters = rng.normal(size=(60, 2)), rng.integers(8, size=60)
    outside = np.square(x).sum(axis=1) > 1.6
    fit = ps.additive_model(x, outside, family="binomial", clusters=clusters)
    assert np.mean((fit.predict() > 0.5) == outside) > 0.9
    # The result hardly depends on the phase of the cycle at which the averaging starts.
    monkeypatch.setattr(solver, "_MOST_STEPS", solver._MOST_STEPS + 5)
    later = ps.additive_model(x, outside, family="binomial", clusters=clusters)
    assert_allclose(later.predict(), fit.predict(), atol=0.02)


def test_nearly_equal_weights_give_nearly_the_unweighted_logistic_fit(rng):
    x = rng.random(300)
    y, weights = rng.logistic(size=300) < 4 * np.sin(7 * x), 1 + 1e-6 * rng.random(300)
    plain, fit = (ps.additive_model(x, y, family="binomial", weights=w) for w in (None, weights))
    assert_allclose(fit.predict(), plain.predict(), atol=1e-5)


def test_failing_to_converge_warns(rng, monkeypatch):
    monkeypatch.setattr(solver, "_MOST_STEPS", 2)
    x, y, _ = wavy(rng)
    with pytest.warns(ps.SmoothingWarning, match="did not converge"):
        ps.additive_model(x, np.exp(y), family="gamma", bandwidth=0.2)


def test_the_search_allows_for_clusters(rng):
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


@pytest.mark.parametrize("seed", range(8))
def test_weights_worth_a_handful_of_rows_still_find_the_curves(seed):
    rng = np.random.default_rng(seed)
    x, y, truth = wavy(rng, 1500)
    fit = ps.additive_model(x, y, weights=rng.lognormal(0, 5, 1500))
    assert np.std(fit.predict() - truth) < 0.35


@pytest.mark.parametrize("case", ["plain", "heavy rows", "binomial", "serial", "clusters"])
def test_last_bits_threads_and_instruction_sets_barely_matter(rng, case):
    x, y, _ = wavy(rng, 1500)
    y, options = {
        "plain": (y, {}),
        "heavy rows": (y, {"weights": rng.lognormal(0, 5, 1500)}),
        "binomial": (1.0 * (y > 1.7), {"family": "binomial"}),
        "serial": (y, {"noise": "serial"}),
        "clusters": (y, {"clusters": np.arange(1500) % 40}),
    }[case]
    expected = ps.additive_model(x, y, workers=1, **options).predict()
    for name in available_instruction_sets():
        with forced_instruction_set(name):
            assert_array_equal(ps.additive_model(x, y, workers=3, **options).predict(), expected)
    nudged = np.nextafter(x, rng.choice([-1, 2], x.shape))
    assert_allclose(ps.additive_model(nudged, y, **options).predict(), expected, atol=1e-8)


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
        ({"interactions": [(0, 1), (1, 0)]}, "a pair twice"),
        ({"interactions": [(1, 1)]}, "a column or a pair twice"),
        ({"df": 4, "bandwidth": {1: 2}}, "df.*bandwidth on 'x1'"),
        ({"df": {0: 3}, "linear": [0]}, "df.*linear"),
        ({"df": 3, "linear": [0, 1, 2]}, "df needs a smooth term"),
        ({"df": {0: 50}}, "df of 'x0' must be from"),
        ({"df": -1}, "df must be positive"),
        ({"degree": {0: 6}}, "degree of 'x0' must be from 0 to 5"),
        ({"degree": {0: 1, "x0": 2}}, "'x0' twice"),
        ({"dispersion": 0}, "dispersion must be positive"),
        ({"noise": "white"}, "noise must be one of"),
        ({"noise": "serial", "clusters": np.arange(30) % 6}, "serial.*clusters"),
        ({"noise": "serial", "period": {0: 5}}, "serial.*period"),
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
