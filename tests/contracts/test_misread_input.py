"""Input that is easy to misread: zones, places, mistyped labels, text, and other kinds of time."""

import datetime
import pickle
from zoneinfo import ZoneInfo

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from dateutil import tz
from numpy.testing import assert_allclose, assert_array_equal

import pysmooth as ps
import pysmooth.dask as psd
from pysmooth import sklearn as estimators

HOUR, DAY = np.timedelta64(1, "h"), np.timedelta64(1, "D")
DAILY = {"period": DAY, "bandwidth": HOUR}
# They span the start of summer time.
TIMES = pd.date_range("2024-03-25", periods=300, freq="67min", tz="Europe/Berlin")
WARMTH = np.cos(TIMES.hour.to_numpy() * np.pi / 12)
ON_THE_WALL = ps.local_polynomial(TIMES.tz_localize(None), WARMTH, **DAILY).predict()
ZONED = {
    "coordinate": lambda t: xr.DataArray(WARMTH, {"time": t})["time"],
    "dateutil": lambda t: pd.Series(t.tz_convert(tz.gettz("Europe/Berlin"))),
    "dateutil objects": lambda t: list(t.tz_convert(tz.gettz("Europe/Berlin")).to_pydatetime()),
    "polars": lambda t: pl.Series(pa.array(t)),
}


@pytest.mark.parametrize("hold", ZONED.values(), ids=ZONED)
def test_a_period_follows_the_wall_clock_of_x(hold):
    fit, in_utc = ps.local_polynomial(hold(TIMES), WARMTH, **DAILY), TIMES.tz_convert("UTC")
    assert_allclose(fit.predict(), ON_THE_WALL)
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(in_utc), ON_THE_WALL)
    assert_allclose(fit.predict(hold(TIMES)), ON_THE_WALL)
    assert_allclose(psd.local_polynomial(hold(TIMES), WARMTH, in_utc, **DAILY), ON_THE_WALL)


@pytest.mark.parametrize(
    "zone", [tz.tzoffset(None, 3600), datetime.timezone(datetime.timedelta(hours=1), "CET")]
)
def test_a_fixed_offset_has_no_summer_time_whatever_its_name(zone):
    times = TIMES.tz_convert(zone)
    expected = ps.kernel_density(times.tz_localize(None), **DAILY).pdf()
    assert_allclose(ps.kernel_density(times, **DAILY).pdf(TIMES), expected)


def test_a_zone_without_a_name_takes_only_its_own_dates():
    zone = tz.tzstr("CET-1CEST,M3.5.0,M10.5.0/3")
    times = [time.astimezone(zone) for time in TIMES.to_pydatetime()]
    fit = ps.local_polynomial(times, WARMTH, **DAILY)
    assert_allclose(fit.predict(times), ON_THE_WALL)
    with pytest.raises(ValueError, match="give these in that zone too"):
        fit.predict(datetime.datetime(2024, 4, 1, tzinfo=ZoneInfo("UTC")))


def test_a_dask_series_keeps_its_zone_and_its_array_asks_for_it():
    frame = dd.from_pandas(pd.DataFrame({"t": TIMES, "y": WARMTH}), 3)
    in_utc = TIMES.tz_convert("UTC")
    chunked = da.from_array(in_utc.tz_localize(None).to_numpy(), 100)
    for at in None, in_utc, frame["t"].dt.tz_convert("UTC"), chunked:
        lazy = psd.local_polynomial(frame["t"], frame["y"], at, **DAILY)
        assert_allclose(lazy.compute(), ON_THE_WALL)
    with pytest.raises(ValueError, match="pass x as the series itself"):
        psd.kernel_density(chunked, TIMES, **DAILY)


AT_PLACES = {
    "neighbours": lambda x: ps.nearest_neighbors(x, k=1, metric="earth"),
    "density": lambda x: ps.kernel_density(x, bandwidth=50, metric="earth"),
    "queries": lambda x: ps.count_neighbors(x.to_numpy(), x, radius=5, metric="earth"),
    "dask": lambda x: psd.count_neighbors(dd.from_pandas(x, 1), None, radius=5, metric="earth"),
    "transformer": lambda x: estimators.NeighborsTransformer(metric="earth").fit(x),
    "regressor": lambda x: estimators.NeighborsRegressor(metric="earth").fit(x, [0, 1]),
}


@pytest.mark.parametrize("call", AT_PLACES.values(), ids=AT_PLACES)
@pytest.mark.parametrize("names", ["x y", "lon lat", "POINT_X POINT_Y", "XCoord YCoord"])
def test_names_that_put_the_longitude_first_are_refused(call, names):
    places = pd.DataFrame([[10.0, 60.0], [11.0, 60.0]], columns=names.split())
    with pytest.raises(ValueError, match=r"latitude then longitude.*reorder them"):
        call(places)
    call(places.iloc[:, ::-1])


SITES = pd.DataFrame({"dose": np.linspace(0, 1, 60), "site": ["north", "south"] * 30})
EFFECT = 1 + 5.0 * (SITES["site"] == "north") + np.sin(99 * SITES["dose"]) / 2
WIDTHS = {"bandwidth": [0.3, 0.1]}
AMONG_LEVELS = {
    "polynomial": lambda x: ps.local_polynomial(x, EFFECT, **WIDTHS).predict,
    "likelihood": lambda x: ps.local_likelihood(x, EFFECT, family="gamma", **WIDTHS).predict,
    "quantile": lambda x: ps.local_quantile(x, EFFECT, **WIDTHS).predict,
    "varying": lambda x: ps.varying_coefficients(x, EFFECT, EFFECT**2, **WIDTHS).coefficients,
    "additive": lambda x: ps.additive_model(x, EFFECT).predict,
    "density": lambda x: ps.kernel_density(x, **WIDTHS).pdf,
    "classifier": lambda x: ps.plugin_classifier(x, EFFECT > 3, **WIDTHS).predict,
    "sum": lambda x: lambda at: ps.kernel_sum(x, at=at, **WIDTHS),
    "groups": lambda x: ps.local_polynomial(x, EFFECT, by=x["dose"] > 0.5, **WIDTHS).predict,
    "sklearn": lambda x: estimators.LocalPolynomialRegressor(**WIDTHS).fit(x, EFFECT).predict,
}


@pytest.mark.parametrize("fit", AMONG_LEVELS.values(), ids=AMONG_LEVELS)
def test_an_unseen_level_is_named_once(fit):
    ask = fit(SITES)
    with pytest.warns(ps.SmoothingWarning, match=r"'North' \(did you mean 'north'") as caught:
        ask(pd.DataFrame({"dose": [0.5, 0.5], "site": ["North", "south"]}))
    assert len(caught) == 1


def test_a_level_whose_rows_were_all_omitted_is_unseen():
    fit = ps.local_polynomial(SITES, EFFECT.where(EFFECT < 3), nan_policy="omit", **WIDTHS)
    with pytest.warns(ps.SmoothingWarning, match="no row has the level 'north'"):
        fit.predict([0.5, "north"])


def test_a_mistyped_group_is_named():
    fits = ps.local_polynomial(SITES["dose"], EFFECT, by=SITES["site"], bandwidth=0.3)
    with pytest.warns(ps.SmoothingWarning, match=r"'North' \(did you mean 'north'"):
        assert np.isnan(fits.predict(0.5, by="North"))


@pytest.mark.parametrize("twin", ["North", "north ", "\N{NO-BREAK SPACE}north"])
def test_labels_that_look_alike_stay_apart_with_a_warning(twin):
    x, labels = SITES["dose"], np.resize(["north", twin, "a", "b", "c"], 60)
    for count in (
        lambda: len(ps.kernel_density(x, by=labels, bandwidth=1)),
        lambda: len(ps.kernel_density(x, by={"a": labels, "b": x > 2}, bandwidth=1)),
        lambda: len(ps.plugin_classifier(x, labels, bandwidth=1).classes),
        lambda: round(1 / ps.kernel_density(labels, bandwidth=0).pdf("north")),
        lambda: (
            ps.local_polynomial(x, EFFECT, clusters=labels, bandwidth=1)._rows.clusters.max() + 1
        ),
    ):
        with pytest.warns(ps.SmoothingWarning, match="only by case or outer spaces") as caught:
            assert count() == 5
        assert repr(twin) in str(caught[0].message) and "'north'" in str(caught[0].message)


@pytest.mark.parametrize("hold", [list, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize("good", ["{}.5", "2024-01-1{}", "1"])
def test_the_cell_that_spoils_a_column_is_quoted(hold, good):
    cells = [good.format(k) for k in range(9)]
    cells[6] = "#DIV/0!"
    numbers = np.arange(9.0)
    for call in (
        lambda: ps.local_polynomial(hold(cells), numbers),
        lambda: ps.local_polynomial(numbers, hold(cells)),
        lambda: ps.nearest_neighbors(hold(cells), k=1),
    ):
        with pytest.raises(TypeError, match="apart from '#DIV/0!'"):
            call()


def test_the_bad_cell_is_quoted_among_numbers_and_their_text():
    with pytest.raises(TypeError, match="apart from 'oops'"):
        ps.local_polynomial([1, 2, 3, 4], pd.Series([1.5, "2", "oops", 4]))
    with pytest.raises(TypeError, match=r"has the types .*'site'"):
        psd.kernel_density(dd.from_pandas(SITES, 2), None)


def test_periods_are_their_starts():
    months, y = pd.period_range("2020-01", periods=30, freq="M"), np.sin(np.arange(30.0))
    expected = ps.local_polynomial(months.to_timestamp(), y, bandwidth=60 * DAY).predict()
    for held in months, pd.Series(months), list(months):
        fit = ps.local_polynomial(held, y, bandwidth=60 * DAY)
        assert_array_equal(fit.predict(), expected)
        assert fit.predict(months[3]) == pytest.approx(expected[3])
    assert pd.Period("2020") in ps.local_polynomial(y, y, by=months.asfreq("Y"), bandwidth=1)


@pytest.mark.parametrize("hold", [list, pd.Series, pl.Series, pa.array])
def test_times_of_day_are_durations_from_midnight(hold):
    times = [datetime.time(0, 30), datetime.time(7, 0, 1, 500), None, datetime.time(23, 45)]
    durations = np.array([1800e6, 25_201_000_500, 85_500e6]).astype("m8[us]")
    fit = ps.kernel_density(hold(times), nan_policy="omit", **DAILY)
    expected = ps.kernel_density(durations, **DAILY)
    assert_array_equal(fit.pdf()[[0, 1, 3]], expected.pdf())
    assert fit.pdf(datetime.time(1)) == expected.pdf(HOUR)


def test_point_geometries_get_the_remedy():
    class Point:
        @property
        def __geo_interface__(self):
            return {"type": "Point", "coordinates": (10.0, 60.0)}

    with pytest.raises(TypeError, match=r"get_coordinates\(\)\[\['y', 'x'\]\]"):
        ps.kernel_density(pd.Series([Point(), Point()]), metric="earth")


def test_an_empty_column_is_named():
    full, empty = np.arange(5.0), np.full(5, np.nan)
    frame = pd.DataFrame({"dose": full, "notes": None})
    for arguments, options, named in (
        ((frame, full), {}, "column 'notes' of x"),
        ((full, frame), {}, "column 'notes' of y"),
        ((full, empty), {}, "y"),
        ((full, full), {"weights": empty}, "weights"),
        ((full, full), {"clusters": empty}, "clusters"),
    ):
        with pytest.raises(ValueError, match=f"{named} is missing in every row"):
            ps.local_polynomial(*arguments, nan_policy="omit", **options)
    with pytest.raises(ValueError, match="column 'notes' of z is missing in every row"):
        ps.varying_coefficients(full, full, frame, nan_policy="omit")


def test_functions_in_memory_do_not_load_dask_collections():
    frame = dd.from_pandas(SITES, 1)
    for call in (
        lambda: ps.local_polynomial(frame["dose"], EFFECT),
        lambda: ps.local_polynomial(EFFECT, frame["dose"]),
        lambda: ps.kernel_density(frame),
        lambda: ps.count_neighbors(frame["dose"].repartition(npartitions=9), radius=1),
        lambda: ps.kernel_density(da.zeros(10**10)),
        lambda: ps.kernel_density(xr.DataArray(da.zeros(10**10))),
    ):
        with pytest.raises(TypeError, match=r"use pysmooth\.dask"):
            call()
