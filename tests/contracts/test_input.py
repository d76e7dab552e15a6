"""Input as people hold it gives the result of a clean array, or a clear error."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pysmooth as ps

X = np.array([3, 0, 7, 1, 9, 4, 2, 8, 6, 5])
Y = np.array([1, 0, 1, 1, 0, 0, 1, 0, 1, 1])


def fitted(x, y=Y, at=None, **options):
    return ps.local_polynomial(x, y, **{"bandwidth": 2} | options).predict(at)


def read_only(values):
    values = values.astype(float)
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    "convert",
    [
        lambda v: v.astype(np.uint8),
        lambda v: v.astype(np.float16),
        lambda v: v.astype(np.float32),
        lambda v: v.astype(np.longdouble),
        lambda v: v.astype(">f8"),
        lambda v: v.astype(object),
        lambda v: v.astype(float).repeat(3)[::3],
        lambda v: np.frombuffer(b"x" + v.astype(float).tobytes(), offset=1),
        lambda v: np.ma.array(v),
        lambda v: v.tolist(),
        lambda v: tuple(v),
        lambda v: pd.Series(v, dtype="Int64"),
        lambda v: pd.Series(v, dtype="category"),
        pl.Series,
        read_only,
    ],
)
def test_any_container_and_dtype(convert):
    np.testing.assert_array_equal(fitted(convert(X), convert(Y), convert(X)), fitted(X, Y, X))
    sums = ps.kernel_sum(convert(X), values=convert(Y), bandwidth=2)
    np.testing.assert_array_equal(sums, ps.kernel_sum(X, values=Y, bandwidth=2))


@pytest.mark.parametrize(
    "x",
    [
        np.ma.array(X, mask=X == 4),
        [None if v == 4 else v for v in X],
        pd.Series(X, dtype="Int64").mask(X == 4),
        pd.Series([pd.NA if v == 4 else v for v in X]),
        pl.Series([None if v == 4 else int(v) for v in X]),
    ],
)
def test_every_kind_of_missing_value(x):
    with pytest.raises(ValueError, match="x is missing"):
        fitted(x)
    expected = fitted(X[X != 4], Y[X != 4], np.where(X == 4, np.nan, X))
    np.testing.assert_allclose(fitted(x, nan_policy="omit"), expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_are_matched_by_name(frame):
    fit = ps.local_polynomial(frame({"a": X, "b": X**2 % 7}), Y == 1, bandwidth={"b": 3, "a": 2})
    expected = fitted(np.c_[X, X**2 % 7], at=[[1, 5]], bandwidth=[2, 3])
    np.testing.assert_array_equal(fit.predict(frame({"b": [5], "c": ["?"], "a": [1]})), expected)
    np.testing.assert_array_equal(fit.predict(pd.Series({"b": 5, "a": 1})), expected[0])
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        fit.predict(frame({"a": [1], "c": [5]}))


def test_series_in_different_orders_are_refused():
    with pytest.raises(ValueError, match="different orders"):
        fitted(pd.Series(X).sort_values(), pd.Series(Y))


DAYS = np.datetime64("2024-03-01") + X.astype("timedelta64[D]")


@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        DAYS.astype("datetime64[ns]"),
        DAYS.tolist(),
        pd.DatetimeIndex(DAYS).tz_localize("UTC").tz_convert("Asia/Tokyo"),
        pd.Series(DAYS),
        pl.Series(DAYS),
        DAYS - DAYS[1],
    ],
)
@pytest.mark.parametrize(
    "bandwidth", [np.timedelta64(2, "D"), datetime.timedelta(days=2), pd.Timedelta(hours=48)]
)
def test_dates_equal_day_numbers(dates, bandwidth):
    fit = ps.local_polynomial(dates, Y, bandwidth=bandwidth)
    plain = ps.local_polynomial(X, Y, bandwidth=2)
    np.testing.assert_allclose(fit.predict(dates[2:5]), plain.predict(X[2:5]))
    np.testing.assert_allclose(fit.gradient() * 86400, plain.gradient())
    assert fit.bandwidth == np.timedelta64(2, "D")


def test_a_missing_date_is_omitted():
    dates = np.where(X == 4, np.datetime64("NaT", "D"), DAYS).astype("datetime64[ns]")
    result = fitted(dates, bandwidth=np.timedelta64(2, "D"), nan_policy="omit")
    np.testing.assert_allclose(result, fitted(np.where(X == 4, np.nan, X), nan_policy="omit"))


def test_nanoseconds_survive():
    dates = np.datetime64("2024-03-01", "ns") + X.astype("timedelta64[ns]")
    np.testing.assert_allclose(fitted(dates, bandwidth=np.timedelta64(2, "ns")), fitted(X))


def test_a_chosen_duration_reproduces_the_fit(rng):
    days = np.datetime64("2020-01-01") + np.arange(200).astype("timedelta64[D]")
    frame = pd.DataFrame({"day": days, "level": rng.random(200)})
    y = np.sin(np.arange(200) / 20) + rng.normal(0, 0.3, 200)
    for x in (days, frame):
        fit = ps.local_polynomial(x, y)
        again = fitted(x, y, bandwidth=fit.bandwidth, min_neighbors=fit.min_neighbors)
        np.testing.assert_array_equal(again, fit.predict())


def test_numbers_and_dates_do_not_mix():
    with pytest.raises(TypeError, match="duration"):
        fitted(DAYS)
    with pytest.raises(TypeError, match="duration"):
        fitted(X, bandwidth=np.timedelta64(2, "D"))
    with pytest.raises(TypeError, match="at holds numbers"):
        fitted(DAYS, at=[3.0], bandwidth=np.timedelta64(2, "D"))


def test_text_gets_advice_and_durations_read_naturally():
    with pytest.raises(TypeError, match=r"column 'day' of x .* dates .* parse it"):
        fitted(pd.DataFrame({"a": X, "day": DAYS.astype(str)}))
    assert "bandwidth=3 days" in repr(
        ps.local_polynomial(DAYS, Y, bandwidth=np.timedelta64(72, "h"))
    )


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_regular_samples_within_a_second_fall_on_the_edges(unit):
    ticks, step = np.arange(1000), np.timedelta64(10, unit)
    y = np.sin(ticks)
    for t in (np.datetime64("2024-01-01T10:20:30") + ticks * step, ticks * step):
        assert (ps.count_neighbors(t, radius=3 * step)[3:-3] == 7).all()
        np.testing.assert_array_equal(ps.cover(t, radius=step), ticks[::2])
        distances, rows = ps.nearest_neighbors(t, k=4)
        np.testing.assert_array_equal(rows, ps.nearest_neighbors(ticks, k=4)[1])
        np.testing.assert_allclose(distances[:, 1], step / np.timedelta64(1, "s"))
        for fit in (
            lambda x, h: ps.histogram_regression(x, y, bandwidth=10 * h),
            lambda x, h: ps.kernel_regression(x, y, bandwidth=3 * h, kernel="uniform"),
            lambda x, h: ps.knn_regression(x, y, k=2),
        ):
            np.testing.assert_allclose(fit(t, step).predict(), fit(ticks, 1).predict(), atol=1e-12)
        parts = (
            ps.local_moments(t[part], y[part], t, bandwidth=3 * step, kernel="uniform")
            for part in np.split(ticks, 4)
        )
        whole = ps.local_polynomial(ticks, y, bandwidth=3, kernel="uniform")
        np.testing.assert_allclose(sum(parts).solve(), whole.predict(), atol=1e-9)


@pytest.mark.parametrize("beside", [None, "numbers", "durations"])
def test_results_along_times_are_per_second(rng, beside):
    seconds = rng.integers(0, 1000, (200, 2)).astype(float)
    columns = {"t": np.datetime64("2024-01-01") + seconds[:, 0].astype("m8[s]")}
    lengths = [np.timedelta64(200, "s")]
    if beside:
        columns["u"] = seconds[:, 1].astype(float if beside == "numbers" else "m8[s]")
        lengths.append(200.0 if beside == "numbers" else lengths[0])
    frame, plain, y = pd.DataFrame(columns), seconds[:, : len(columns)], rng.normal(size=200)
    fit = ps.local_polynomial(frame, y, bandwidth=lengths, degree=2)
    expected = ps.local_polynomial(plain, y, bandwidth=200, degree=2)
    np.testing.assert_allclose(fit.gradient(), expected.gradient(), atol=1e-12)
    np.testing.assert_allclose(fit.hessian(), expected.hessian(), atol=1e-14)
    bounds = [(np.datetime64("2024-01-01"), None), None][: len(columns)]
    density = ps.kernel_density(frame, bandwidth=lengths, bounds=bounds)
    expected = ps.kernel_density(plain, bandwidth=200, bounds=[(0, None), None][: len(columns)])
    np.testing.assert_allclose(density.pdf(), expected.pdf())
    np.testing.assert_allclose(density.logpdf(), expected.logpdf())
    np.testing.assert_allclose(*(ps.nearest_neighbors(x, k=3)[0] for x in (frame, plain)))
    chosen = ps.kernel_regression(frame, y)
    again = ps.kernel_regression(frame, y, bandwidth=chosen.cv_curve.candidates[0])
    assert np.isfinite(again.predict()).all()


def test_dates_with_and_without_a_time_zone_do_not_mix():
    naive, h = pd.date_range("2024-01-01", periods=50, freq="h"), pd.Timedelta("2h")
    zoned = naive.tz_localize("Asia/Tokyo")
    fit = ps.local_polynomial(zoned, np.arange(50), bandwidth=h)
    for same in (
        zoned.tz_convert("UTC"),
        zoned.tz_convert(None).to_numpy(),
        list(zoned),
        zoned.to_frame(),
    ):
        np.testing.assert_allclose(fit.predict(same), np.arange(50), atol=1e-9)
    for other in (naive, naive[3], list(naive.to_pydatetime()), naive.to_frame()):
        with pytest.raises(TypeError, match="dates in x have a time zone"):
            fit.predict(other)
    with pytest.raises(TypeError, match="dates in at have a time zone"):
        ps.count_neighbors(naive, zoned, radius=h)


def test_a_labelled_matrix_follows_the_columns(rng):
    frame = pd.DataFrame({"a": rng.random(50), "b": 100 * rng.random(50)})
    matrix = pd.DataFrame([[0.1, 0], [3, 10]], index=["a", "b"], columns=["a", "b"])
    expected = ps.kernel_sum(frame.to_numpy(), bandwidth=matrix.to_numpy())
    for given in (matrix, matrix[::-1], matrix.reset_index(drop=True), matrix.to_dict("list")):
        for x in (frame, frame[["b", "a"]]):
            np.testing.assert_allclose(ps.kernel_sum(x, bandwidth=given), expected)
    with pytest.raises(ValueError, match="bandwidth has the columns"):
        ps.kernel_sum(frame, bandwidth=matrix.rename(columns={"a": "c"}))


def test_a_labelled_query_is_matched_by_name(rng):
    frame = pd.DataFrame(rng.random((50, 3)), columns=["a", "b", "y"])
    for columns in (["a"], ["b", "a"]):
        fit = ps.local_polynomial(frame[columns], frame["y"], bandwidth=1)
        assert fit.predict(frame.iloc[7]) == pytest.approx(fit.predict()[7])
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        fit.predict(frame[["y", "a"]].iloc[0])
    columns = {"t": np.arange(50).astype("M8[D]").astype("M8[ns]"), "a": frame["a"].to_numpy()}
    fit = ps.kernel_regression(pd.DataFrame(columns), frame["y"])
    np.testing.assert_allclose(fit.predict(columns), fit.predict())
    with pytest.raises(TypeError, match="both times and numbers"):
        ps.count_neighbors(pd.DataFrame(columns), radius=1)


@pytest.mark.parametrize("hold", [np.asarray, memoryview, np.ma.asarray, pd.Series, np.transpose])
@pytest.mark.parametrize("columns", [(), (1,)])
def test_a_fit_never_shares_the_callers_memory(hold, columns):
    x, y = X.astype(float).reshape(-1, *columns), Y.astype(float)
    fit = ps.local_polynomial(x, hold(y), bandwidth=2)
    x[:], y[:] = 0, 0
    np.testing.assert_array_equal(fit.predict(), fitted(X))
