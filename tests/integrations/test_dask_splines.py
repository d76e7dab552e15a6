"""Additive models on chunks, against the same models in memory."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import pysmooth as ps
import pysmooth.dask as psd
from pysmooth.dask import _arrays, _partitions, _source, _survey

BY_ROW = "weights", "trials", "exposure", "clusters"
DAY = np.timedelta64(1, "D")


@pytest.fixture(autouse=True)
def _one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


def make_frame(n=2400, seed=0):
    """Sorted by `a`. Only the first few rows have the level "rare"."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": np.sort(rng.random(n)), "b": rng.lognormal(0, 0.6, n)})
    frame["g"] = np.where(np.arange(n) < 12, "rare", rng.choice(["p", "q"], n))
    frame["w"], frame["size"] = rng.lognormal(0, 1, n) * 4**frame.a, rng.integers(1, 6, n)
    frame["subject"] = [f"s{k}" for k in rng.integers(40, size=n)]
    frame["time"] = pd.Timestamp("2024-03-01", tz="Europe/Paris") + pd.to_timedelta(
        rng.integers(60 * 86_400, size=n), "s"
    )
    link = np.sin(5 * frame.a) + 0.4 * np.log(frame.b) + 0.3 * (frame.g == "q")
    mean, chance = np.exp(link), 1 / (1 + np.exp(-link))
    return frame.assign(
        gaussian=link + rng.normal(0, 0.3 + frame.a) + np.cos(frame.time.dt.hour * np.pi / 12) / 4,
        binomial=np.where(rng.random(n) < chance, "yes", "no"),
        successes=rng.binomial(frame["size"], chance),
        poisson=rng.poisson(mean * frame["size"] * rng.gamma(8, 1 / 8, n)),
        gamma=rng.gamma(2, mean / 2),
        negative_binomial=rng.poisson(rng.gamma(2, mean * frame["size"] / 2)),
        tweedie=rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean)),
    )


FRAME = make_frame()
COLUMNS = ["a", "b", "g"]


def partitioned(frame, cuts=(1, 700, 700)):
    """By default one partition has a single row, and one has none."""
    ends = [0, *cuts, len(frame)]
    return dd.from_map(lambda k: frame.iloc[ends[k] : ends[k + 1]], range(len(ends) - 1))


def fit_both(frame, x, y, function="additive_model", lazy=None, **options):
    """An option with an entry for each row is given as the name of its column."""
    fits = []
    for module, rows in (psd, partitioned(frame) if lazy is None else lazy), (ps, frame):
        own = {key: rows[value] for key, value in options.items() if key in BY_ROW}
        fits.append(getattr(module, function)(rows[x], rows[y], **options | own))
    return fits


def assert_alike(ours, theirs, at, share=0.03):
    """To this share of a standard error."""
    found, expected = ours.interval(at), theirs.interval(at)
    for field in "center", "lower", "upper":
        gaps = (getattr(found, field) - getattr(expected, field)) / expected.standard_error
        assert np.abs(gaps).max() < share, field
    assert (repr(ours), ours.degree, ours.noise) == (repr(theirs), theirs.degree, theirs.noise)
    assert ours.family_parameters == pytest.approx(theirs.family_parameters, rel=share / 10)
    assert_allclose(ours.effective_df, theirs.effective_df, share)
    assert_allclose(ours.intercept, theirs.intercept, atol=share / 10)
    for name in "deviance", "aic", "dispersion":
        assert_allclose(getattr(ours, name), getattr(theirs, name), share / 30, err_msg=name)
    for name in "tests", "coefficients":
        tables = (getattr(fit, name)() for fit in (ours, theirs))
        pd.testing.assert_frame_equal(*tables, rtol=2 * share, atol=share / 3)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        ("gaussian", {"weights": "w"}),
        ("gaussian", {"weights": "w", "dispersion": 0.7}),
        ("gaussian", {"clusters": "subject", "weights": "w"}),
        ("gaussian", {"interactions": [("a", "g")], "df": {"b": 4}}),
        ("binomial", {"family": "binomial", "monotone": {"b": "increasing"}}),
        ("binomial", {"family": "binomial", "weights": "w"}),
        ("successes", {"family": "binomial", "trials": "size", "linear": ["b"]}),
        ("poisson", {"family": "poisson", "exposure": "size"}),
        ("poisson", {"family": "poisson", "exposure": "size", "clusters": "subject"}),
        ("gamma", {"family": "gamma", "bandwidth": {"a": 0.1}, "degree": 2}),
        ("negative_binomial", {"family": "negative_binomial", "exposure": "size", "weights": "w"}),
        ("tweedie", {"family": "tweedie"}),
    ],
)
def test_families_and_options_give_the_fit_in_memory(y, options):
    assert_alike(*fit_both(FRAME, COLUMNS, y, **options), FRAME[COLUMNS])


@settings(max_examples=5)
@given(seed=st.integers(0, 2**32), cuts=st.lists(st.integers(0, 300), max_size=6))
def test_least_squares_is_exact_under_any_partitions(seed, cuts):
    frame = make_frame(300, seed)
    ours, theirs = fit_both(frame, COLUMNS, "gaussian", lazy=partitioned(frame, sorted(cuts)))
    assert_alike(ours, theirs, frame[COLUMNS], 1e-5)


def test_a_fit_without_rows_answers_as_one_with_them_and_pickles():
    ours, theirs = fit_both(FRAME, COLUMNS, "gaussian")
    copy, at = pickle.loads(pickle.dumps(ours)), FRAME[COLUMNS][::200]
    for ask in (
        lambda fit: fit.effects(at),
        lambda fit: fit.gradient(at),
        lambda fit: fit.interval(at, term="a", simultaneous=True, derivative=1).upper,
        lambda fit: fit.contrast({"a": [0.2, 0.9]}, {"a": 0.5}, simultaneous=True).lower,
        lambda fit: fit.to_frame(term="b").to_numpy(),
        lambda fit: fit.to_frame(at).upper,
        lambda fit: list(fit.bandwidth.values()),
    ):
        assert_allclose(ask(ours), ask(theirs), 1e-6, 1e-9)
        assert_array_equal(ask(copy), ask(ours))
    assert ours.summary() == copy.summary() == theirs.summary()
    assert (copy.aic, copy.deviance, repr(copy)) == (ours.aic, ours.deviance, repr(ours))


def test_what_needs_the_rows_says_so():
    fit = fit_both(FRAME, "a", "gaussian", "smoothing_spline")[0]
    for name, ask in {
        "at=None": fit.predict,
        "at=None,": fit.to_frame,
        " residuals": lambda: fit.residuals,
        "deviance_residuals": lambda: fit.deviance_residuals,
        "prediction_interval": lambda: fit.prediction_interval([0.5]),
        "plot_checks": fit.plot_checks,
        "residuals=True": lambda: fit.plot(Figure().subplots(), residuals=True),
    }.items():
        with pytest.raises(ValueError, match=f"{name}.* needs the rows, and a fit to chunks holds"):
            ask()


def test_plots_draw_the_curves_and_no_rows():
    lazy = partitioned(FRAME)
    fit = psd.smoothing_spline(lazy.a, lazy.gamma, family="gamma")
    (ax,) = fit.plot(Figure().subplots())
    assert_allclose(ax.lines[0].get_ydata(), fit.predict(ax.lines[0].get_xdata()))
    assert ax.get_xlabel() == "a" and len(ax.collections) == 1
    for columns, lines in (["a", "g"], 3), (["a", "b"], 0):
        (ax,) = psd.smoothing_spline(lazy[columns], lazy.gaussian).plot(Figure().subplots())
        assert len(ax.lines) == lines and ax.collections
    panels = psd.additive_model(lazy[COLUMNS], lazy.gaussian).plot(Figure().subplots(1, 3))
    assert [panel.get_xlabel() for panel in panels] == COLUMNS


def test_dates_cycles_and_declared_levels():
    frame = FRAME.assign(
        day=FRAME.time, g=pd.Categorical(FRAME.g, ["q", "unused", "rare", "p"]), b=FRAME["size"]
    )
    columns, options = ["time", "day", "g", "b"], {"period": {"day": DAY}, "categorical": ["b"]}
    ours, theirs = fit_both(frame, columns, "gaussian", noise="independent", **options)
    assert_alike(ours, theirs, frame[columns], 1e-4)
    assert list(ours.linear)[:3] == ["g[rare]", "g[p]", "b[2]"]


def test_parquet_whose_levels_differ_from_file_to_file(tmp_path):
    for k in range(3):
        FRAME[800 * k : 800 * (k + 1)].astype({"g": "category"}).to_parquet(
            tmp_path / f"{k}.parquet"
        )
    lazy = dd.read_parquet(tmp_path)
    lazy = lazy[lazy.b < 3]
    ours, theirs = fit_both(lazy.compute(), COLUMNS, "gaussian", lazy=lazy)
    assert_alike(ours, theirs, FRAME[COLUMNS], 1e-5)


def test_rows_that_do_not_count():
    frame = FRAME.copy()
    frame.loc[:700, "w"], frame.loc[900:1000, "g"], frame.loc[::50, "subject"] = 0, None, None
    frame.loc[2000:, ["size", "poisson"]], frame.loc[1200:1400, "b"] = 0, np.nan
    lazy = partitioned(frame, (600, 900, 1000, 1200, 1400, 2100))
    options = {"family": "poisson", "weights": "w", "exposure": "size", "clusters": "subject"}
    ours, theirs = fit_both(frame, COLUMNS, "poisson", lazy=lazy, nan_policy="omit", **options)
    assert_alike(ours, theirs, FRAME[COLUMNS][700:2000])
    with pytest.raises(ValueError, match=r"x is missing(.|\n)* in chunk \d"):
        psd.additive_model(lazy[COLUMNS], lazy.poisson)


def test_arrays_xarrays_and_arguments_in_memory():
    x, y = FRAME[["a", "size"]].to_numpy(), FRAME.successes.to_numpy()
    options = {"family": "binomial", "trials": 5, "weights": FRAME.w, "categorical": ["size"]}
    named = xr.DataArray(x, {"column": ["a", "size"]}, ("row", "column"))
    lazy = named.chunk({"row": 1000, "column": 1}), xr.DataArray(y, dims="row").chunk(700)
    assert_alike(psd.additive_model(*lazy, **options), ps.additive_model(named, y, **options), x)
    levels = FRAME["size"].to_numpy()
    fit = psd.additive_model(da.from_array(levels, 900), y, categorical=[0])
    assert fit.linear.keys() == ps.additive_model(levels, y, categorical=[0]).linear.keys()


def test_the_lazy_functions_take_frames_and_xarrays():
    frame, at = FRAME[["a", "b"]], pd.DataFrame({"b": [1.0, 2], "a": [0.3, 0.6]})
    named = xr.DataArray(frame.to_numpy(), {"column": ["a", "b"]}, ("row", "column")).chunk(900)
    for x, y in (
        (partitioned(frame), partitioned(FRAME).gamma),
        (named, xr.DataArray(FRAME.gamma.to_numpy(), dims="row").chunk(700)),
    ):
        expected = ps.local_polynomial(frame, FRAME.gamma, bandwidth=0.3).predict(at)
        assert_allclose(psd.local_polynomial(x, y, at, bandwidth=0.3).compute(), expected)
        expected = ps.kernel_density(frame, bandwidth=0.3).pdf(at)
        assert_allclose(psd.kernel_density(x, at, bandwidth=0.3).compute(), expected)
        expected = ps.count_neighbors(frame, at, radius=0.3)
        assert_array_equal(psd.count_neighbors(x, at, radius=0.3).compute(), expected)


@pytest.mark.parametrize("noise", ["auto", "tied"])
def test_ties_that_share_an_effect_become_clusters(rng, noise):
    x = rng.integers(60, size=2400)
    frame = pd.DataFrame({"x": x, "y": np.sin(x / 10) + rng.normal(size=60)[x]})
    frame["y"] += rng.normal(size=2400)
    ours, theirs = fit_both(frame, "x", "y", "smoothing_spline", noise=noise)
    assert ours.noise == "tied"
    assert_alike(ours, theirs, np.arange(60), 0.05)


def test_a_level_with_one_outcome_is_reported():
    frame = FRAME.assign(binomial=FRAME.binomial.where(FRAME.g != "rare", "no"))[:900]
    with pytest.warns(ps.SmoothingWarning, match=r"'g\[rare\]' .* separates") as caught:
        ours, theirs = fit_both(frame, ["g"], "binomial", family="binomial")
    assert len(caught) == 2
    assert_allclose(ours.predict(frame.g), theirs.predict(), atol=1e-5)
    assert_allclose(ours.tests().p_value, theirs.tests().p_value, 1e-3)
    assert ours.coefficients().p_value.isna().tolist() == [False, True]


def test_more_rows_than_the_survey_keeps_need_few_passes(monkeypatch):
    monkeypatch.setattr(_survey, "_MOST_KEPT", 4096)
    passes, add_up = [], _partitions.Partitions.add_up
    monkeypatch.setattr(
        _partitions.Partitions, "add_up", lambda *given: passes.append(1) or add_up(*given)
    )
    frame = make_frame(20_000)
    ours, theirs = fit_both(frame, COLUMNS, "poisson", family="poisson", exposure="size")
    assert_alike(ours, theirs, frame[COLUMNS], 0.3)
    assert len(passes) <= 12


def test_serial_noise_is_refused(rng):
    lazy = partitioned(FRAME)
    with pytest.raises(ValueError, match='noise="auto" is serial along the dates in column'):
        psd.additive_model(lazy[["a", "time"]], lazy.gaussian)
    assert (
        psd.smoothing_spline(lazy.time, lazy.gaussian, clusters=lazy.subject).noise == "independent"
    )
    x, order = np.arange(6000.0), rng.permutation(6000)
    y = np.convolve(rng.normal(size=6019), 0.7 ** np.arange(20), "valid")
    assert ps.smoothing_spline(x, y, df=4).noise == "serial"
    with pytest.raises(ValueError, match='noise="auto" finds the noise correlated'):
        psd.smoothing_spline(da.from_array(x[order], 1000), y[order])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"noise": "serial"}, 'noise="serial" cannot be combined with pysmooth.dask'),
        ({"noise": "tied"}, 'noise="tied" cannot be combined with several columns'),
        ({"random": ["g"]}, "random cannot be combined with pysmooth.dask"),
        ({"by": FRAME.g}, "by cannot be combined with pysmooth.dask"),
        ({"weights": FRAME.w}, "weights is in memory, but the chunks of x are of unknown size"),
        ({"y": partitioned(FRAME, [5]).gamma}, "x and y have different chunks"),
        ({"y": partitioned(FRAME, [1, 600, 700]).gamma}, "x has .* rows but y has"),
        ({"y": partitioned(FRAME)[["a", "b"]]}, "takes one response"),
        ({"weights": 0 * partitioned(FRAME).w}, "no row is left"),
        ({"clusters": partitioned(FRAME).g}, "at least 5 clusters"),
        ({"family": "binomial"}, "y must be from 0 to trials"),
        ({"family": "poisson", "y": 0 * partitioned(FRAME).a}, "y has no events"),
        ({"exposure": 2}, "exposure goes with"),
        ({"nan_policy": "skip"}, "nan_policy"),
    ],
)
def test_what_cannot_be_honoured_is_named(change, cause):
    lazy = partitioned(FRAME)
    with pytest.raises(ValueError, match=cause):
        psd.additive_model(**{"x": lazy[COLUMNS], "y": lazy.gamma} | change)


def test_too_many_clusters_are_refused(monkeypatch):
    lazy = partitioned(FRAME)
    monkeypatch.setattr(_source, "_MOST_CLUSTER_SUMS", 500)
    with pytest.raises(ValueError, match="clusters may mark at most 21 clusters"):
        psd.smoothing_spline(lazy.a, lazy.gamma, clusters=lazy.subject)
    with pytest.raises(ValueError, match="noise cannot allow for that among so many values"):
        psd.smoothing_spline(lazy.a.round(2), lazy.gamma, noise="tied")


def test_rows_that_change_between_passes_are_refused():
    sizes = iter(range(100, 200))
    lazy = dd.from_map(lambda _: FRAME[: next(sizes)], [0], meta=FRAME[:0])
    with pytest.raises(ValueError, match="they are read several times"):
        psd.additive_model(lazy[["a", "b"]], lazy.gamma)


def test_a_cluster_of_two_processes_gives_the_same_fit():
    lazy = dd.from_pandas(FRAME, 3)

    def fit():
        return psd.additive_model(lazy[COLUMNS], lazy.poisson, family="poisson", weights=lazy.w)

    expected = fit().interval(FRAME[COLUMNS]).upper
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        with dask.config.set(scheduler=client):
            assert_allclose(fit().interval(FRAME[COLUMNS]).upper, expected, 1e-9)
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > 0


def test_the_columns_of_a_shuffled_frame_stay_paired():
    """Each shuffle may give the rows another order, so the columns must share one."""
    lazy = dd.from_pandas(FRAME, 3).shuffle("subject", ignore_index=True, shuffle_method="tasks")
    parts = _arrays.delayed_partitions(x=lazy.a, y=lazy.gaussian)
    alone = _arrays.delayed_partitions(x=lazy.a)

    def shuffles(*delayed):
        return {key for one in delayed for key in dict(one.dask) if "shuffle" in str(key)}

    assert len(shuffles(*parts["x"], *parts["y"])) == len(shuffles(*alone["x"])) > 0
    expected = ps.local_polynomial(FRAME.a, FRAME.gaussian, bandwidth=0.05).predict([0.3, 0.7])
    found = psd.local_polynomial(lazy.a, lazy.gaussian, [0.3, 0.7], bandwidth=0.05)
    assert_allclose(found.compute(), expected, 1e-9)


def test_partitions_whose_labels_are_in_another_order_are_refused():
    lazy = dd.from_pandas(FRAME, 3)
    turned = lazy.gaussian.map_partitions(lambda part: part[::-1])
    with pytest.raises(ValueError, match="different orders"):
        psd.local_polynomial(lazy.a, turned, [0.5], bandwidth=0.1).compute()


@pytest.mark.parametrize("ascending", [True, False])
def test_the_event_does_not_depend_on_the_order_of_the_partitions(ascending):
    frame = FRAME.assign(outcome=np.where(FRAME.gaussian > 0.8, "yes", "no"))
    lazy = dd.from_pandas(frame.sort_values("outcome", ascending=ascending, ignore_index=True), 8)
    options = {"family": "binomial", "noise": "independent", "df": 4}
    fit = psd.smoothing_spline(lazy.a, lazy.outcome.astype("category"), **options)
    expected = ps.smoothing_spline(frame.a, frame.outcome.astype("category"), **options)
    assert_allclose(fit.predict([0.3, 0.9]), expected.predict([0.3, 0.9]), atol=1e-3)


def test_a_fine_pattern_among_many_tied_values_is_no_shared_effect(rng):
    x = np.column_stack([rng.integers(0, 3000, 30_000) / 3000, rng.random(30_000)])
    y = np.sin(150 * x[:, 0]) + rng.normal(0, 1, len(x))
    fit = psd.additive_model(da.from_array(x, (10_000, 2)), da.from_array(y, 10_000), linear=[1])
    assert fit.noise == ps.additive_model(x, y, linear=[1]).noise == "independent"
    assert fit.effective_df > 50


def test_results_that_are_computed_together_keep_their_own_bandwidths():
    lazy = dd.from_pandas(FRAME, 3)
    curves = [psd.local_polynomial(lazy.a, lazy.gaussian, [0.0, 0.3], degree=d) for d in (0, 2)]
    assert_array_equal(dask.compute(*curves), [curve.compute() for curve in curves])
