"""What `ps.smooth` takes and returns, its automatic windows, and its errors."""

import inspect
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal

import pysmooth as ps
from pysmooth._base import progress

DAY = np.timedelta64(1, "D")


def waves(rng, *shape, gaps=0.0):
    """Along the first axis, with another noise level in each series."""
    time = np.arange(shape[0]).reshape(-1, *[1] * (len(shape) - 1))
    values = 3 + np.sin(time / 8) + rng.normal(size=shape) * rng.uniform(0.05, 0.8, shape[1:])
    values[rng.random(shape) < gaps] = np.nan
    return values


def fitted(x, y, **options):
    return ps.local_polynomial(x, y, nan_policy="omit", **options).predict(x)


def close(found, expected):
    assert_allclose(np.asarray(found), expected, 1e-9, 1e-9)


@pytest.mark.parametrize("axis", [0, 1, -1, (0, 2), (2, 1)])
def test_the_layout_in_memory_changes_no_bit(rng, axis):
    cube = waves(rng, 21, 19, 23, gaps=0.1)
    weights = rng.uniform(1, 2, (19, 1))
    found = ps.smooth(cube, axis=axis, bandwidth=1.5, weights=weights)
    places = np.atleast_1d(axis)
    ends = np.arange(-len(places), 0)
    arrays = cube, np.broadcast_to(weights, cube.shape), found
    one, own, result = (
        np.moveaxis(array, places, ends)[(3,) * (3 - len(ends))] for array in arrays
    )
    assert_array_equal(result, ps.smooth(one, axis=tuple(ends), bandwidth=1.5, weights=own))
    unaligned = np.frombuffer(b"." + cube.tobytes(), offset=1).reshape(cube.shape)
    strided, flipped = cube.repeat(2, axis=2)[..., ::2], np.flip(np.flip(cube).copy())
    for same in np.asfortranarray(cube), strided, flipped, unaligned, cube.astype(">f8"):
        same.flags.writeable = False
        assert_array_equal(ps.smooth(same, axis=axis, bandwidth=1.5, weights=weights), found)


@pytest.mark.parametrize("dtype", [*"?bBhHiIqQefdg", ">f4", object])
def test_float32_stays_and_all_else_becomes_float64(rng, dtype):
    values = rng.integers(-100, 100, (50, 3)).astype(dtype)
    found = ps.smooth(values, bandwidth=2, weights=np.arange(50, dtype=np.uint8)[:, None])
    assert found.dtype == (np.float32 if dtype in ("f", ">f4") else np.float64)
    expected = ps.smooth(values.astype(float), bandwidth=2, weights=np.arange(50.0)[:, None])
    assert_array_equal(found, expected.astype(found.dtype))


@pytest.mark.unsanitized
@pytest.mark.parametrize("axis", [0, 2, (0, 1)])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_numpy_allocates_nothing_large_but_the_result(axis, dtype):
    cube = np.ones((60, 70, 80), dtype)
    ps.smooth(cube[:2], bandwidth=1)
    tracemalloc.start()
    result = ps.smooth(cube, axis=axis, bandwidth=1, degree=0, weights=np.ones(80))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.05 * result.nbytes


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": 2},
        {"bandwidth": 2, "q": 0.5},
        {"bandwidth": 2, "q": 0.5, "degree": 0, "kernel": "uniform"},
        {},
        {"bandwidth": "shared"},
        {"side": "past"},
    ],
)
def test_a_series_that_is_all_missing_stays_so_and_harms_no_other(rng, options):
    values = waves(rng, 60, 3)
    values[:, 1] = np.nan
    found = ps.smooth(values, **options)
    assert np.isnan(found[:, 1]).all() and np.isnan(ps.smooth(values[:, 1], **options)).all()
    assert_array_equal(found[:, ::2], ps.smooth(values[:, ::2], **options))
    for shape in (0,), (0, 3), (4, 0):
        assert ps.smooth(np.empty(shape), **options).shape == shape
    for few in [7.0], [np.nan, 7], [7, 7, 7]:
        close(ps.smooth(few, **options)[-1], 7)


def test_it_agrees_with_other_filters_away_from_their_padding(rng):
    """These are the rows of docs/migrating.md."""
    y, image, inner = waves(rng, 200), waves(rng, 60, 70), slice(20, -20)
    window = {"bandwidth": 5, "kernel": "uniform"}
    close(ps.smooth(y, degree=2, **window)[inner], signal.savgol_filter(y, 11, 2)[inner])
    slopes = ps.smooth(
        y, x=np.arange(200) / 4, bandwidth=5.5 / 4, kernel="uniform", degree=3, derivative=1
    )
    close(slopes[inner], signal.savgol_filter(y, 11, 3, deriv=1, delta=1 / 4)[inner])
    blurred = ps.smooth(image, axis=(0, 1), bandwidth=2, degree=0)
    close(blurred[inner, inner], ndimage.gaussian_filter(image, 2, truncate=8)[inner, inner])
    wrapped = ps.smooth(y, bandwidth=2, degree=0, period=200)
    close(wrapped, ndimage.gaussian_filter1d(y, 2, truncate=8, mode="wrap"))
    close(ps.smooth(y, q=0.5, degree=0, **window)[inner], ndimage.median_filter(y, 11)[inner])
    series = pd.Series(np.where(np.arange(200) % 9, y, np.nan))
    close(ps.smooth(series, degree=0, **window), series.rolling(11, 1, center=True).mean())
    close(ps.smooth(series, degree=0, side="past", **window), series.rolling(6, 1).mean())
    lower = series.rolling(6, 1).quantile(0.5, interpolation="lower")
    close(ps.smooth(series, degree=0, side="past", q=0.5, **window), lower)
    series.index = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(1, 40, 200).cumsum(), "min")
    hourly = ps.smooth(
        series, bandwidth=pd.Timedelta("1h"), kernel="uniform", degree=0, side="past"
    )
    close(hourly, series.rolling("1h", closed="both").mean())


def test_pandas_keeps_its_labels_and_takes_times_and_floats_for_coordinates(rng):
    y, steps = waves(rng, 80, gaps=0.1), rng.integers(1, 3, 80).cumsum()
    expected = fitted(steps, y, bandwidth=4)
    dates = pd.Timestamp("2020") + pd.to_timedelta(steps, "D")
    indexes = [dates, dates.tz_localize("UTC"), dates.to_period("D"), dates - dates[0]]
    for index, bandwidth in [*((index, 4 * DAY) for index in indexes), (steps * 1.0, 4)]:
        series = pd.Series(y, index, name="level")
        found = ps.smooth(series, bandwidth=bandwidth)
        pd.testing.assert_series_equal(found, pd.Series(expected, index, name="level"), rtol=1e-9)
    for labels in steps, steps.astype(str):
        close(ps.smooth(pd.Series(y, labels), bandwidth=4), ps.smooth(y, bandwidth=4))
    per_second = ps.smooth(pd.Series(y, dates), bandwidth=4 * DAY, derivative=2)
    close(per_second * 86_400**2, ps.smooth(y, x=steps, bandwidth=4, derivative=2))


def test_a_pandas_frame_along_either_axis(rng):
    values = waves(rng, 30, 3).astype(np.float32)
    frame = pd.DataFrame(values, range(100, 130), [0.5, 1.0, 4.0])
    across = ps.smooth(frame, axis="columns", bandwidth=1)
    assert_array_equal(across, ps.smooth(values, x=[0.5, 1, 4], axis=1, bandwidth=1))
    assert across.columns.equals(frame.columns) and across.index.equals(frame.index)
    frame["count"] = pd.array([None, *range(29)], "Int64")
    weights = pd.Series(rng.uniform(1, 2, 30), frame.index)
    found = ps.smooth(frame, bandwidth=2, weights=weights)
    assert found.dtypes.tolist() == [np.float32] * 3 + [np.float64]
    close(found["count"], np.arange(-1, 29))
    assert_array_equal(found[1.0], ps.smooth(values[:, 1], bandwidth=2, weights=weights.to_numpy()))
    each = frame.fillna(1).abs()
    assert ps.smooth(frame, bandwidth=2, weights=each.iloc[:, ::-1]).equals(
        ps.smooth(frame, bandwidth=2, weights=each)
    )


def test_groupby_and_over(rng):
    columns = {"group": rng.integers(3, size=90), "t": np.arange(90.0), "y": waves(rng, 90)}
    frame, table = pd.DataFrame(columns), pl.DataFrame(columns)
    by_rows, by_time = np.empty((2, 90))
    for rows in frame.groupby("group").indices.values():
        by_rows[rows] = fitted(np.arange(len(rows)), columns["y"][rows], bandwidth=3)
        by_time[rows] = fitted(rows, columns["y"][rows], bandwidth=3)
    close(frame.groupby("group")["y"].transform(ps.smooth, bandwidth=3), by_rows)
    close(frame.set_index("t").groupby("group").transform(ps.smooth, bandwidth=3)["y"], by_time)
    batches = pl.col("y").map_batches(lambda y: ps.smooth(y, bandwidth=3), pl.Float64)
    found = table.lazy().select(
        batches.over("group"),
        rows=ps.smooth(pl.col("y"), bandwidth=3).over("group"),
        time=ps.smooth(pl.col("y"), x=pl.col("t"), bandwidth=3).over("group"),
        single=ps.smooth(pl.col("y").cast(pl.Float32), bandwidth=3).over("group"),
    )
    close(found.collect()[:, :3], np.c_[by_rows, by_rows, by_time])
    assert found.collect()["single"].dtype == pl.Float32
    dated = table.with_columns(day=pl.date(2020, 1, 1) + pl.duration(days="t"))
    smoothed = ps.smooth(pl.col("y"), x=pl.col("day"), bandwidth=3 * DAY).over("group")
    close(dated.lazy().select(smoothed).collect()["y"], by_time)


def test_polars_arrow_and_masks_keep_their_kind_of_missing_value():
    values, options = [1, None, 3, None, None, None, 7], {"bandwidth": 1, "kernel": "uniform"}
    expected = [1, 2, 3, 3, None, 7, 7]
    series = ps.smooth(pl.Series("a", values, pl.Float32), **options)
    assert (series.name, series.dtype, series.to_list()) == ("a", pl.Float32, expected)
    frame = ps.smooth(pl.DataFrame({"a": values, "b": series}), degree=0, **options)
    assert frame.schema == {"a": pl.Float64, "b": pl.Float32} and frame["a"].to_list() == expected
    assert ps.smooth(pa.table({"a": values}), degree=0, **options)["a"].to_pylist() == expected
    assert ps.smooth(pa.array(values), degree=0, **options).to_pylist() == expected
    masked = np.ma.masked_equal([1, -9, 3, -9, -9, -9, 7], -9)
    assert ps.smooth(masked, degree=0, **options).tolist() == expected


def make_cube(rng):
    coordinates = {
        "time": pd.date_range("2000", periods=40, freq="MS"),
        "lat": np.arange(25, -30, -5),
        "lon": np.arange(-180.0, 180, 30),
    }
    values = waves(rng, 40, 11, 12, gaps=0.1)
    values[:, 0, :3] = np.nan
    return xr.DataArray(values, coordinates, name="heat", attrs={"units": "K"})


def test_xarray_keeps_its_labels_and_gives_its_coordinates(rng):
    cube = make_cube(rng)
    found = ps.smooth(cube, axis="time", bandwidth=60 * DAY)
    xr.testing.assert_identical(found.copy(data=cube.data), cube)
    close(found[:, 4, 5], fitted(cube.time, cube[:, 4, 5], bandwidth=60 * DAY))

    weights = np.cos(np.radians(cube.lat))
    lengths = {"lon": 40, "lat": 6}
    found = ps.smooth(
        cube, axis=("lat", "lon"), bandwidth=lengths, period={"lon": 360}, weights=weights
    )
    rows = cube[7].to_dataframe().reset_index()
    own = {"bandwidth": lengths, "period": {"lon": 360}, "weights": weights.values.repeat(12)}
    close(found[7].values.ravel(), fitted(rows[["lat", "lon"]], rows["heat"], **own))

    found = ps.smooth(cube, axis=("time", "lat"), bandwidth=[45 * DAY, 6])
    rows = cube[..., 5].to_dataframe().reset_index()
    expected = fitted(rows[["time", "lat"]], rows["heat"], bandwidth=[45 * DAY, 6])
    close(found[..., 5].values.ravel(), expected)


def refuse_to_compute(*_, **__):
    raise AssertionError("it was computed")


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": 60 * DAY},
        {"bandwidth": 70 * DAY, "kernel": "uniform", "side": "past"},
        {"bandwidth": 70 * DAY, "kernel": "uniform", "degree": 0, "q": 0.5},
        {"axis": ("lat", "lon"), "bandwidth": [11, 65], "kernel": "biweight"},
        {"axis": "lon", "bandwidth": 30, "period": 360},
        {"x": np.arange(40), "bandwidth": "shared"},
        {"x": np.arange(40), "degree": 1},
    ],
)
def test_dask_stays_lazy_and_equals_memory(rng, options):
    cube = make_cube(rng).astype(np.float32)[:, : 11 if "axis" in options else 2]
    weights = xr.DataArray(rng.uniform(1, 2, 40), {"time": cube.time})
    with dask.config.set(scheduler=refuse_to_compute):
        lazy = ps.smooth(cube.chunk(time=14, lat=-1, lon=5), weights=weights.chunk(9), **options)
    assert lazy.dtype == np.float32 and isinstance(lazy.data, da.Array)
    xr.testing.assert_allclose(lazy.compute(), ps.smooth(cube, weights=weights, **options), 1e-6)


def test_dask_keeps_a_long_series_in_chunks(rng):
    values = waves(rng, 1000, gaps=0.1)
    values[500] = 1e200
    lazy = ps.smooth(da.from_array(values, 400), bandwidth=2)
    assert lazy.numblocks == (3,)
    assert_allclose(lazy.compute(), ps.smooth(values, bandwidth=2), 1e-9)
    short = ps.smooth(da.from_array(values, 30), bandwidth=2)
    assert_allclose(short.compute(), ps.smooth(values, bandwidth=2), 1e-9)


@pytest.mark.parametrize(
    ("options", "degree"),
    [({}, "auto"), ({"degree": 0}, 0), ({"kernel": "epanechnikov"}, "auto")],
)
def test_auto_is_local_polynomials_choice_for_each_series(rng, options, degree):
    values, x = waves(rng, 90, 12, gaps=0.05), np.arange(90)
    # This one looks like a series of correlated noise, which the compiled loop leaves.
    values[:, 3] = rng.normal(size=90).cumsum()
    found = ps.smooth(values, **options)
    for j, series in enumerate(values.T):
        close(found[:, j], fitted(x, series, **options | {"degree": degree}))


def test_auto_fills_short_gaps_in_precise_data_and_leaves_long_ones():
    truth = np.sin(np.arange(200) / 5)
    values = truth.copy()
    values[[50, 90, 91, *range(120, 160)]] = np.nan
    found = ps.smooth(values)
    assert_allclose(found[:120], truth[:120], 0, 0.05)
    assert np.isnan(found[130:150]).all()


def test_auto_with_other_options(rng):
    y, x, weights = waves(rng, 120), np.arange(120), rng.uniform(1, 3, 120)
    dates = np.datetime64("2020-01-01") + x * DAY
    close(ps.smooth(y, x=dates, weights=weights), fitted(dates, y, degree="auto", weights=weights))
    close(ps.smooth(y, period=50), fitted(x, y, degree="auto", period=50))
    close(ps.smooth(y, q=0.8), ps.local_quantile(x, y, q=0.8, degree="auto").predict())
    close(ps.smooth(y, derivative=1), ps.local_polynomial(x, y, degree="auto").gradient())
    close(ps.smooth(y, derivative=2), ps.local_polynomial(x, y, degree=2).hessian())
    image, points = waves(rng, 14, 12), np.indices((14, 12)).reshape(2, -1).T
    close(ps.smooth(image, axis=(0, 1)).ravel(), fitted(points, image.ravel(), degree="auto"))
    partly = {"bandwidth": ["auto", 3], "degree": 1}
    close(ps.smooth(image, axis=(0, 1), **partly).ravel(), fitted(points, image.ravel(), **partly))


@pytest.mark.parametrize("gaps", [0, 0.05])
def test_shared_is_the_choice_for_several_responses(rng, gaps):
    values = waves(rng, 100, 5, gaps=gaps)
    close(ps.smooth(values, bandwidth="shared"), fitted(np.arange(100), values, degree="auto"))


def test_shared_takes_one_window_from_a_sample_of_the_series_that_have_values(rng):
    values = np.full((50, 3000), np.nan)
    values[:, 2900:] = waves(rng, 50, 100)
    values[:, -1] = values[:, -2] + values[:, -3]
    found = ps.smooth(values, bandwidth="shared")
    close(found[:, -1], found[:, -2] + found[:, -3])
    lazy = ps.smooth(da.from_array(values, (50, 980)), bandwidth="shared")
    close(lazy.compute(), found)


@pytest.mark.parametrize("kernel", ["gaussian", "uniform"])
def test_auto_on_the_past_minimises_the_error_one_step_ahead(rng, kernel):
    y, lags = waves(rng, 150), np.arange(150)[:, None] - np.arange(150)

    def weights(h):
        return np.exp(-((lags / h) ** 2) / 2) if kernel == "gaussian" else np.abs(lags) <= h

    def error(h):
        before = (weights(h) * (lags > 0))[10:]
        return np.mean((y[10:] - before @ y / before.sum(axis=1)) ** 2)

    found = ps.smooth(y, side="past", degree=0, kernel=kernel)
    lengths = np.geomspace(0.5, 149, 400) if kernel == "gaussian" else np.arange(1, 150)
    fits = ((weights(h) * (lags >= 0)) for h in lengths)
    chosen = lengths[np.argmin([np.abs(w @ y / w.sum(axis=1) - found).max() for w in fits])]
    assert error(chosen) <= 1.002 * min(map(error, lengths))


def test_auto_on_the_past_chooses_the_degree_and_serves_quantiles(rng):
    line, level = np.arange(300.0), 5 + rng.normal(size=300)
    assert np.abs(ps.smooth(line + level - 5, side="past") - line)[100:].mean() < 0.35
    assert np.abs(ps.smooth(level, side="past") - 5)[100:].mean() < 0.2
    assert np.abs(ps.smooth(level, side="past", weights=line % 3) - 5)[100:].mean() < 0.3
    high = ps.smooth(level[:150], side="past", q=0.8, degree=0, x=rng.exponential(1, 150).cumsum())
    assert 0.7 < np.mean(level[:150] <= high) < 0.92


def test_progress_counts_the_series_of_a_search(rng, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    values = waves(rng, 40, 3)
    assert_array_equal(ps.smooth(values, progress=True), ps.smooth(values))
    assert "3/3" in capsys.readouterr().err


ONES, CUBE = np.ones(9), xr.DataArray(np.ones((9, 4)), {"time": np.arange(9), "site": list("abcd")})
INFINITE = np.append(ONES, np.inf)


@pytest.mark.parametrize(
    ("values", "options", "error", "words"),
    [
        (INFINITE, {}, ValueError, "infinity; make it NaN"),
        (-INFINITE, {"weights": [1] * 9 + [0]}, ValueError, "infinity; make it NaN"),
        (INFINITE, {"q": 0.5}, ValueError, "infinity; make it NaN"),
        (INFINITE, {"q": 0.5, "degree": 0, "kernel": "uniform"}, ValueError, "infinity; make it"),
        (INFINITE, {"bandwidth": "auto"}, ValueError, "infinite .* make them NaN"),
        (INFINITE, {"bandwidth": "auto", "side": "past"}, ValueError, "infinity; make it NaN"),
        (ONES, {"x": np.arange(8)}, ValueError, "each of the 9 entries .* axis 0; got 8"),
        (ONES, {"x": [*range(8), np.nan]}, ValueError, "x is missing"),
        (CUBE, {"axis": (0, 1), "x": np.arange(9)}, ValueError, "one entry for each axis"),
        (
            CUBE,
            {"axis": "day"},
            ValueError,
            "'day', which values lacks; give one of 'time', 'site'",
        ),
        (ONES, {"axis": "time"}, ValueError, "give a number from 0 to 0"),
        (ONES, {"axis": 1}, ValueError, "axis must be from -1 to 0"),
        (CUBE, {"axis": (0, "time")}, ValueError, "different axes"),
        (np.ones((2,) * 4), {"axis": (0, 1, 2, 3)}, ValueError, "one, two or three"),
        (CUBE, {"bandwidth": {"site": 1}}, ValueError, "not all of them are in axis"),
        (CUBE, {"axis": (0, 1), "bandwidth": {"site": 1}}, TypeError, "for each axis"),
        (ONES, {"bandwidth": "cv"}, ValueError, "'auto', 'shared'"),
        (ONES, {"bandwidth": 0}, ValueError, "bandwidth must be positive"),
        (
            ONES,
            {"x": np.datetime64("2020-01-01") + np.arange(9) * DAY},
            TypeError,
            "a duration such as",
        ),
        (ONES, {"derivative": 2, "degree": 1}, ValueError, "derivative=2 .* degree=1"),
        (CUBE, {"axis": (0, 1), "derivative": 1}, ValueError, "derivative needs one axis"),
        (ONES, {"derivative": 1, "q": 0.5}, ValueError, "derivative .* q"),
        (CUBE, {"axis": (0, 1), "side": "past"}, ValueError, "past.* one axis"),
        (ONES, {"side": "past", "period": 9}, ValueError, "past.* period"),
        (ONES, {"side": "left"}, ValueError, "side must be one of 'both', 'past'"),
        (ONES, {"q": [0.1, 0.9]}, TypeError, "q must be a real number"),
        (ONES, {"weights": -ONES}, ValueError, "not negative; got -1"),
        (CUBE.data, {"weights": ONES}, ValueError, r"weights\[:, None\]"),
        (CUBE, {"weights": CUBE[::-1]}, ValueError, "different coordinates along 'time'"),
        (pd.Series(ONES), {"x": pd.Series(range(9))[::-1]}, ValueError, "different orders"),
        (pd.DataFrame({"a": ONES, "b": "text"}), {}, TypeError, "column 'b' of values"),
        (ONES * 1j, {}, TypeError, "real numbers"),
        (3.0, {}, ValueError, "one number"),
        (CUBE.to_dataset(name="a"), {}, TypeError, "dataset.map"),
        (da.ones(9), {"progress": True}, ValueError, "progress.* Dask"),
        (da.ones(9)[da.ones(9) > 0], {}, ValueError, "compute_chunk_sizes"),
    ],
)
def test_bad_input_is_named(values, options, error, words):
    with pytest.raises(error, match=words):
        ps.smooth(values, **{"bandwidth": 1} | options)


def test_passing_x_and_y_says_what_to_write():
    for arguments, options in [((ONES, ONES), {}), ((), {"x": ONES, "y": ONES})]:
        with pytest.raises(TypeError, match=r"ps.smooth\(y, x=x\).*local_polynomial"):
            ps.smooth(*arguments, **options)
    assert list(inspect.signature(ps.smooth).parameters)[:3] == ["values", "x", "axis"]
