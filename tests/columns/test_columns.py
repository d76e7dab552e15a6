"""How `period`, `metric`, categories, bandwidths by name and shaped queries are read."""

import datetime
import pickle
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.geometry_definitions import CASES, Columns

import pysmooth as ps
from pysmooth._core import wrap

DAY, HOUR = np.timedelta64(1, "D"), np.timedelta64(1, "h")


@pytest.fixture
def table(rng):
    frame = pd.DataFrame({"age": rng.uniform(20, 60, 200), "kind": rng.choice(list("abc"), 200)})
    return frame, np.sin(frame["age"] / 6) + (frame["kind"] == "b") + rng.normal(0, 0.2, 200)


@given(st.floats(-1e18, 1e18), st.floats(1e-6, 1e6))
def test_wrapping_is_exact(value, period):
    found = wrap(np.array([value]), period)[0]
    assert 0 <= found < period
    assert abs((found - value % period + period / 2) % period - period / 2) <= 2e-16 * period


def test_every_container_gives_the_same_categories(table):
    frame, y = table
    frame.loc[3, "kind"] = None
    polars = pl.DataFrame(
        {"age": frame["age"].to_numpy(), "kind": [None if pd.isna(k) else k for k in frame["kind"]]}
    )
    arrow = polars.to_arrow()
    held = [
        frame.astype({"kind": pd.CategoricalDtype(list("zcba"))}),
        frame.astype({"kind": "string"}),
        frame.to_numpy(),
        frame.to_numpy().tolist(),
        polars,
        polars.cast({"kind": pl.Categorical}),
        arrow,
        arrow.set_column(1, "kind", arrow["kind"].dictionary_encode()),
    ]
    options = {"bandwidth": [3, 0.2], "nan_policy": "omit"}
    fit = ps.local_polynomial(frame, y.to_numpy(), **options)
    assert np.isnan(fit.predict()).tolist() == (np.arange(200) == 3).tolist()
    for x in held:
        np.testing.assert_array_equal(
            ps.local_polynomial(x, y.to_numpy(), **options).predict(), fit.predict()
        )
        np.testing.assert_allclose(fit.predict(x), fit.predict(), atol=1e-12)


@pytest.mark.filterwarnings("ignore:no row has the level")
def test_declared_order_counts_in_every_container():
    sizes, order = ["S", "L", "S", "L"], ["S", "M", "L"]
    arrow = pa.DictionaryArray.from_arrays([0, 2, 0, 2], order, ordered=True)
    for x in (
        pd.Categorical(sizes, order, ordered=True),
        pl.Series(sizes, dtype=pl.Enum(order)),
        arrow,
        pd.Series(pd.arrays.ArrowExtensionArray(arrow)),
    ):
        assert ps.kernel_sum(x, ["S", "M", "XS"], bandwidth=0.5).tolist() == [2.5, 2, 2]
    assert ps.kernel_sum(sizes, ["S", "M"], bandwidth=0.5).tolist() == [3, 2]
    bands = pd.cut(pd.Series([1, 5, 9, 9]), [0, 3, 6, 10])
    assert ps.kernel_sum(bands, bandwidth=0.5).tolist() == [2, 2.5, 2.75, 2.75]


def test_categoricals_of_numbers_stay_numbers_unless_named():
    x = pd.DataFrame({"dose": pd.Categorical([0, 10, 10]), "flag": [True, True, True]})
    assert ps.kernel_sum(x, bandwidth=0.5, kernel="uniform").tolist() == [1, 2, 2]
    assert ps.kernel_sum(x, bandwidth=[0.5, 1], categorical="dose").tolist() == [2, 2.5, 2.5]
    days = np.array(["2024-01-01", "2024-01-02", "2024-01-02"], "M8[D]")
    assert ps.kernel_sum(days, days.astype("M8[ns]"), bandwidth=0, categorical=0).tolist() == [
        1,
        2,
        2,
    ]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["1.5", "2", "n/a", "2"], "numbers"),
        (["$1,200", "$90", "$90", "$90"], "numbers"),
        (["2024-01-05", "2024-01-05", "3/1/2024", "3/1/2024"], "dates"),
        (["x1", "x2", "x3", "x4"], "nearly all distinct"),
    ],
)
def test_text_that_is_no_category_is_refused_unless_named(values, cause):
    x = pd.DataFrame({"a": [0.0, 1, 2, 3], "price": values})
    with pytest.raises(TypeError, match=f"column 'price' of x holds text that .*{cause}"):
        ps.kernel_density(x, bandwidth=[1, 0.5])
    assert ps.kernel_density(x, bandwidth=[1, 0.5], categorical=["price"]).pdf().all()


PLACES = pd.DataFrame({"lat": [10.0, 20, 30], "lon": [100.0, 110, 120], "kind": list("aab")})


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (PLACES[["lon", "lat"]], {"metric": "earth"}, ValueError, "'lon' and 'lat'"),
        (
            PLACES.to_numpy()[:, 1::-1],
            {"metric": "earth"},
            ValueError,
            "column 0 of x is a latitude",
        ),
        (PLACES[["lat", "kind"]], {"metric": "sphere"}, ValueError, "two columns of numbers"),
        (PLACES.assign(h=1)[["lat", "h", "lon"]], {"metric": "earth"}, ValueError, "'lat' and 'h'"),
        (PLACES, {"metric": "mars"}, ValueError, "metric"),
        (PLACES, {"metric": "earth", "bandwidth": [5, 6, 1]}, ValueError, "share one bandwidth"),
        (PLACES, {"metric": "sphere", "bandwidth": 181}, ValueError, "half the circumference"),
        (
            PLACES,
            {"metric": "earth", "period": {"lon": 360}},
            ValueError,
            "period .* metric .*'lon'",
        ),
        (
            PLACES,
            {"period": {"lon": 0}},
            ValueError,
            "period of column 'lon' of x must be positive",
        ),
        (PLACES, {"period": {"lon": np.nan}}, ValueError, "period of column 'lon'"),
        (
            PLACES,
            {"period": {"lon": DAY}},
            TypeError,
            "period of column 'lon' of x must be a number",
        ),
        (PLACES, {"period": {"kind": 2}}, ValueError, "period .* categories .*'kind'"),
        (PLACES, {"period": {"hour": 24}}, ValueError, "period names the column 'hour'"),
        (PLACES, {"period": [24]}, ValueError, "an entry for each"),
        (PLACES, {"period": 1, "bandwidth": 99, "kernel": "uniform"}, ValueError, "99 periods"),
        (PLACES, {"categorical": [5]}, ValueError, "categorical names the column 5"),
        (PLACES, {"bandwidth": [1, 1, 1.5]}, ValueError, r"column 'kind' .* \[0, 1\]; got 1.5"),
        (PLACES, {"bandwidth": [1, 1, -0.1]}, ValueError, r"column 'kind' .* \[0, 1\]"),
        (PLACES, {"bandwidth": {"lat": 1, "kind": 0}}, ValueError, "lacks column 'lon'"),
        (PLACES, {"bandwidth": [1, "cv", 0]}, TypeError, 'a length or "auto"'),
        (PLACES, {"bandwidth": {"lat": 1}, "span": 0.5}, ValueError, "span or bandwidth"),
        (PLACES, {"bandwidth": np.ones((3, 3)) + np.eye(3)}, ValueError, "matrix .* categories"),
        (np.arange(3).astype("M8[D]"), {"period": 7}, TypeError, "must be a duration"),
    ],
)
def test_errors_name_the_column(x, options, error, message):
    with pytest.raises(error, match=message):
        ps.kernel_regression(x, [1, 2, 3], **options)


def test_swapped_queries_and_a_constant_cycle_are_refused():
    with pytest.raises(ValueError, match="in at the first two columns"):
        ps.nearest_neighbors([[1, 2]], PLACES[["lon", "lat"]], k=1, metric="earth")
    with pytest.raises(ValueError, match="constant"):
        ps.kernel_density(np.arange(200) * 0.1, period=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_a_search_for_all_entries_is_as_good_as_one_with_lambda_held(seed):
    rng = np.random.default_rng(seed)
    x = np.c_[rng.uniform(0, 24, 200), rng.normal(size=200), rng.integers(3, size=200)]
    y = np.sin(x[:, 0] * np.pi / 12) + (x[:, 2] == 0) + rng.normal(0, 0.3, 200)
    held = ps.local_polynomial(x, y, bandwidth=["auto", "auto", 0.005], categorical=2)
    assert ps.local_polynomial(x, y, categorical=2).cv_score < 1.03 * held.cv_score


def test_codes_are_not_taken_for_unseen_levels():
    with pytest.raises(TypeError, match="holds 1, where x holds categories such as 'a'"):
        ps.kernel_sum(list("aab"), [1, 2], bandwidth=0.5)
    with pytest.raises(ValueError, match="needs a λ for column 'kind'"):
        ps.kernel_sum(PLACES, bandwidth=1.0)


@pytest.mark.parametrize(
    "estimator", [ps.local_polynomial, lambda x, y, **o: ps.kernel_density(x, **o)]
)
def test_given_entries_are_held_and_the_others_searched(estimator, table):
    frame, y = table
    free = estimator(frame, y).bandwidth
    assert estimator(frame, y, bandwidth=2.5).bandwidth[0] == 2.5
    held = estimator(frame, y, bandwidth={"kind": free[1], "age": "auto"}).bandwidth
    assert held[1] == free[1]
    assert held[0] == pytest.approx(free[0], rel=0.1)
    assert estimator(frame, y, bandwidth=["auto", "auto"]).bandwidth.tolist() == free.tolist()


@pytest.mark.filterwarnings("ignore:no row has the level")
def test_lambda_separates_what_matters_and_pools_what_does_not(table, rng):
    frame, y = table
    frame["coin"] = rng.choice(["heads", "tails"], 200)
    fit = ps.local_polynomial(frame, y)
    assert fit.bandwidth[1] < 0.05 < 0.3 < fit.bandwidth[2]
    again = ps.local_polynomial(frame, y, bandwidth=fit.bandwidth, min_neighbors=fit.min_neighbors)
    np.testing.assert_array_equal(again.predict(), fit.predict())
    assert np.isfinite(fit.predict([40.0, "unseen", "heads"]))
    for span in 0.3, "auto":
        spanned = ps.lowess(frame, y, span=span)
        assert spanned.bandwidth["kind"] < 0.05 < 0.3 < spanned.bandwidth["coin"]
    assert ps.kernel_regression(frame["kind"], y).bandwidth < 0.05


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("case", ["cycle", "category", "earth"])
def test_the_textbook_score_leaves_out_one_row(case, tied, rng):
    columns = CASES[case][0]
    x = columns.draw(rng, 40)[rng.integers(25, size=40) if tied else slice(None)]
    y = rng.normal(size=40)
    fit = ps.kernel_regression(x, y, bandwidth="cv", **columns.options())
    candidates, scores = fit.cv_curve.candidates.reshape(-1, x.shape[1]), fit.cv_curve.scores
    for place in np.argsort(candidates[:, 0])[-3:]:
        weights = columns.sums(x, x, np.eye(40), candidates[place], "gaussian") * (1 - np.eye(40))
        expected = np.mean((weights @ y / weights.sum(axis=1) - y) ** 2)
        assert scores[place] == pytest.approx(expected, rel=1e-8)


def test_the_default_fit_does_not_see_where_a_cycle_starts(rng):
    hours = rng.uniform(0, 24, 500)
    y = np.cos(hours * np.pi / 12) + rng.normal(0, 0.3, 500)
    fits = [ps.local_polynomial(hours + turn, y, period=24) for turn in (0, 7)]
    np.testing.assert_allclose(fits[0].predict(), fits[1].predict(), atol=2e-3)
    assert fits[0].predict(0) == fits[0].predict(24) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_dates_wrap_from_a_monday(unit, rng):
    hours = rng.integers(-(10**5), 10**6, 300)
    dates, y = (
        (np.datetime64("1970-01-05") + hours * HOUR).astype(f"M8[{unit}]"),
        rng.normal(size=300),
    )
    fit = ps.local_polynomial(dates, y, period=datetime.timedelta(weeks=1), bandwidth=5 * HOUR)
    plain = ps.local_polynomial(hours, y, period=168, bandwidth=5)
    np.testing.assert_allclose(fit.predict(dates), plain.predict(), atol=1e-10)
    np.testing.assert_allclose(fit.gradient() * 3600, plain.gradient(), atol=1e-10)
    density = ps.kernel_density(dates, period=7 * DAY, bandwidth=5 * HOUR)
    expected = ps.kernel_density(hours, period=168, bandwidth=5).ppf(0.3)
    assert (density.ppf(0.3) - np.datetime64("1970-01-05")) / HOUR == pytest.approx(expected)


@pytest.mark.parametrize("zone", ["Europe/London", "Australia/Lord_Howe", "+05:30"])
def test_zoned_dates_wrap_on_their_wall_clock(zone, rng):
    times = pd.Series(
        pd.date_range("2023-01-01", periods=1500, freq="397min", tz="UTC")
    ).dt.tz_convert(zone)
    y, options = rng.normal(size=1500), {"period": DAY, "bandwidth": HOUR}
    expected = ps.local_polynomial(times.dt.tz_localize(None), y, **options).predict()
    for x in times, times.tolist(), pa.array(times):
        fit = pickle.loads(pickle.dumps(ps.local_polynomial(x, y, **options)))
        for at in None, times.dt.tz_convert("Asia/Tokyo"), times.to_numpy("M8[ns]"):
            np.testing.assert_allclose(fit.predict(at), expected, atol=1e-10)
    density = ps.kernel_density(times, **options)
    assert density.cdf(density.ppf(0.3)) == pytest.approx(0.3)


def test_dates_in_several_zones_each_keep_their_own_clock():
    noons = [
        datetime.datetime(2024, 7, 1, 12, tzinfo=zoneinfo.ZoneInfo(z))
        for z in ("Asia/Tokyo", "UTC")
    ]
    assert ps.count_neighbors(noons, radius=HOUR, period=DAY).tolist() == [2, 2]


def test_dates_beside_places_and_categories(rng):
    columns = Columns(("lat", "lon", 24, "category"))
    x, y = columns.draw(rng, 200), rng.normal(size=200)
    x[:, 2] = x[:, 2].round()
    when = np.datetime64("2024-01-01") + x[:, 2].astype(int) * HOUR
    frame = pd.DataFrame(
        {"when": when, "lat": x[:, 0], "kind": [f"k{c}" for c in x[:, 3]], "lon": x[:, 1]}
    )
    lengths = {"when": 4 * HOUR, "lat": 5000}
    fit = ps.local_polynomial(
        frame, y, period={"when": DAY}, metric="earth", bandwidth=lengths | {"kind": 0.4}
    )
    plain = ps.local_polynomial(x, y, bandwidth=[5000, 5000, 4, 0.4], **columns.options())
    np.testing.assert_allclose(fit.predict(frame), plain.predict(), atol=1e-9)
    np.testing.assert_allclose(
        fit.gradient()[:, [1, 3, 0, 2]] * [1, 1, 3600, 1], plain.gradient(), atol=1e-10
    )
    assert fit.bandwidth.tolist() == [4 * HOUR, 5000, 0.4, 5000]


@pytest.mark.parametrize(
    ("width", "shape", "leading"),
    [
        (2, (3, 4, 2), (3, 4)),
        (2, (1, 1, 2), (1, 1)),
        (2, (0, 3, 2), (0, 3)),
        (1, (3, 4), (3, 4)),
        (1, (3, 1), (3,)),
        (1, (3, 4, 1), (3, 4)),
        (1, (2, 1, 3), (2, 1, 3)),
    ],
)
def test_queries_keep_their_leading_axes(width, shape, leading, rng):
    x, y, at = rng.random((90, width)), rng.random(90), rng.random(shape)
    at.flat[:1] = np.nan
    fit, index = ps.local_polynomial(x, np.c_[y, -y], bandwidth=0.3), ps.NeighborIndex(x)
    for ask in (
        fit.predict,
        fit.gradient,
        fit.local_degree,
        lambda at: fit.interval(at).lower,
        fit.tabulate(tolerance=0.01),
        ps.kernel_density(x).pdf,
        ps.knn_regression(x, y, k=3).predict,
        ps.histogram_regression(x, y, bins=2, fill_value=0).predict,
        ps.plugin_classifier(x, y > 0.5, bandwidth=0.3).predict_proba,
        lambda at: ps.kernel_sum(x, at, bandwidth=0.3),
        lambda at: ps.local_moments(x, y, at, bandwidth=0.3).solve(),
        lambda at: index.nearest(at, k=2)[1],
        lambda at: index.count(at, radius=0.2),
    ):
        flat = ask(at.reshape(-1, width))
        np.testing.assert_array_equal(ask(at), flat.reshape(leading + flat.shape[1:]), strict=True)


@pytest.mark.parametrize("estimator", [ps.kernel_regression, ps.kernel_density])
@pytest.mark.parametrize("case", ["wide cycle", "earth", "category", "everything"])
def test_the_classifier_follows_bayes_rule(estimator, case, rng):
    columns, bandwidth = CASES[case]
    x, labels, at = columns.draw(rng, 150), rng.integers(3, size=150), columns.draw(rng, 9)
    sums = columns.sums(x, at, np.eye(3)[labels], bandwidth, "gaussian")
    fit = ps.plugin_classifier(x, labels, estimator, bandwidth=bandwidth, **columns.options())
    np.testing.assert_allclose(fit.predict_proba(at), sums / sums.sum(1, keepdims=True), 1e-9)


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("case", ["cycle", "wide cycle", "torus", "earth", "place and cycle"])
def test_the_moments_of_chunks_add_up(case, degree, rng):
    columns, bandwidth = CASES[case]
    x, y, at = columns.draw(rng, 300), rng.normal(size=300), columns.draw(rng, 9)
    options = {"bandwidth": bandwidth, "degree": degree} | columns.options(categories=False)
    parts = np.split(np.argsort(x[:, 0]), [0, 2, 120])
    total = pickle.loads(
        pickle.dumps(sum(ps.local_moments(x[p], y[p], at, **options) for p in parts))
    )
    np.testing.assert_allclose(
        total.solve(), ps.local_polynomial(x, y, **options).predict(at), atol=1e-9
    )


def test_a_table_covers_the_whole_cycle(rng):
    hours = rng.uniform(2, 22, 300)
    fit, at = (
        ps.local_polynomial(hours, np.sin(hours), bandwidth=2, period=24),
        np.linspace(-24, 48, 99),
    )
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(fit.tabulate()))(at), fit.predict(at), atol=1e-5
    )


def test_a_search_on_many_cycles_stays_within_the_limit_on_images():
    x = np.random.default_rng(0).random((8, 7))
    fit = ps.kernel_regression(x, np.sin(6.28 * x[:, 0]), period=1)
    assert 0.2 < fit.cv_curve.candidates.max() < 0.5 and np.isfinite(fit.predict()).all()
