"""A table means the same in every library that holds it."""

import datetime
import subprocess
import sys
import types
from decimal import Decimal
from zoneinfo import ZoneInfo

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import pysmooth as ps
import pysmooth.dask as psd

HOUR = np.timedelta64(1, "h")
START = datetime.datetime(2024, 3, 30, 20)
BERLIN = ZoneInfo("Europe/Berlin")


def hours(n):
    return datetime.timedelta(hours=n)


# For each kind of column: the value that a small integer stands for, its pandas and Arrow types,
# and a bandwidth. The zoned dates cross a change of the clocks.
KINDS = {
    "integer": (int, "Int64", pa.int64(), 2.0),
    "float": (lambda n: n / 4, "float64", pa.float64(), 2.0),
    "boolean": (lambda n: n > 4, "boolean", pa.bool_(), 2.0),
    "text": (lambda n: "abc"[n % 3], "string", pa.string(), 2.0),
    "day": (lambda n: (START + hours(24 * n)).date(), object, pa.date32(), 48 * HOUR),
    "duration": (hours, "timedelta64[us]", pa.duration("us"), 2 * HOUR),
    "naive": (lambda n: START + hours(n), "datetime64[us]", pa.timestamp("us"), 2 * HOUR),
    "zoned": (
        lambda n: (START.replace(tzinfo=datetime.UTC) + hours(n)).astimezone(BERLIN),
        "datetime64[us, Europe/Berlin]",
        pa.timestamp("us", "Europe/Berlin"),
        2 * HOUR,
    ),
}


def in_every_library(columns):
    """Each column is a kind, whether it is categorical, and small integers or None."""
    tables = {"pandas": {}, "polars": {}, "arrow": {}}
    for name, (kind, categorical, entries) in columns.items():
        make, dtype, arrow_type, _ = KINDS[kind]
        values = [None if n is None else make(n) for n in entries]
        series, array = pd.Series(values, dtype=dtype), pa.array(values, arrow_type)
        tables["pandas"][name] = series.astype("category") if categorical else series
        tables["polars"][name] = pl.Series(array)
        if categorical and kind == "text":
            tables["polars"][name] = pl.Series(array).cast(pl.Categorical)
        chunks = [array[:3], array[3:]]
        tables["arrow"][name] = pa.chunked_array(
            [chunk.dictionary_encode() for chunk in chunks] if categorical else chunks
        )
    arrow = pa.table(tables["arrow"])
    backed = arrow.to_pandas(types_mapper=pd.ArrowDtype)
    return pd.DataFrame(tables["pandas"]), pl.DataFrame(tables["polars"]), arrow, backed


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except (TypeError, ValueError) as error:
        return f"{type(error).__name__}: {error}"


def select(table, names):
    return table.select(names) if isinstance(table, pa.Table) else table[names]


ENTRIES = st.lists(st.sampled_from([*range(10), None]), min_size=7, max_size=7)
COLUMNS = st.tuples(st.sampled_from(list(KINDS)), st.booleans(), ENTRIES)


@settings(max_examples=60, derandomize=True)
@given(a=COLUMNS, b=COLUMNS, query=COLUMNS, nan_policy=st.sampled_from(["omit", "omit", "raise"]))
def test_pandas_polars_and_arrow_agree(a, b, query, nan_policy):
    y, lengths = np.arange(7.0) ** 2, [KINDS[a[0]][3], KINDS[b[0]][3]]
    options = {"nan_policy": nan_policy}

    def regress(table, at):
        fit = ps.kernel_regression(table, y, bandwidth=lengths, fill_value=0, **options)
        return fit.predict(), outcome(fit.predict, select(at, ["b", "a"]))

    def density(table, at):
        fit = ps.kernel_density(table["a"], bandwidth=lengths[0], **options)
        return fit.logpdf(), outcome(fit.logpdf, at["a"])

    def respond(table, _):
        return ps.knn_regression(y, table["a"], weights=table["b"], k=1, **options).predict()

    def classify(table, _):
        fit = ps.plugin_classifier(y, table["b"], bandwidth=20, **options)
        # Dates come back as NumPy's or as objects, so only their number and order are compared.
        return fit.predict_proba()

    tables, queries = in_every_library({"a": a, "b": b}), in_every_library({"a": query, "b": b})
    for call in (regress, density, respond, classify):
        first, *others = (outcome(call, *pair) for pair in zip(tables, queries, strict=True))
        for other in others:
            assert_equal(other, first)


GAPPED = pa.array([1, None, 3, 1])


@pytest.mark.parametrize(
    "column",
    [
        GAPPED.dictionary_encode(),
        GAPPED.dictionary_encode(null_encoding="encode"),
        pc.run_end_encode(GAPPED),
        pa.chunked_array([GAPPED.dictionary_encode()]),
        pa.table({"a": GAPPED.dictionary_encode()}),
        pa.record_batch({"a": GAPPED.dictionary_encode()}),
        pd.Categorical([1, None, 3, 1]),
        pd.Index([1, None, 3, 1], dtype="Int64"),
        pl.Series([1, None, 3, 1], dtype=pl.Int128),
        pl.DataFrame({"a": pl.Series([1, None, 3, 1], dtype=pl.Int128)}),
        da.ma.masked_equal(da.from_array(np.array([1, 9, 3, 1]), 2), 9),
        xr.DataArray([1, np.nan, 3, 1]),
        [Decimal(1), np.ma.masked, 3, 1],
    ],
    ids=lambda column: type(column).__name__,
)
def test_a_null_is_missing_in_every_role(column):
    rows, clean = [0, 1, 2, 3], [1, np.nan, 3, 1]

    def results(given):
        options = {"bandwidth": 2, "nan_policy": "omit"}
        return (
            ps.kernel_regression(given, rows, **options).predict(),
            ps.kernel_regression(rows, given, **options).predict().ravel(),
            ps.kernel_density(rows, weights=given, **options).pdf(given),
            ps.plugin_classifier(rows, given, **options).predict_proba(),
            psd.local_polynomial(rows, given, given, **options).compute().ravel(),
        )

    assert_equal(results(column), results(clean))


def test_masks_survive_rows_and_chunks():
    x = np.arange(8.0)
    y = np.ma.masked_equal(np.c_[[0, 1, 2, 99, 4, 5, 6, 7], -np.arange(8)], 99)
    options = {"bandwidth": 2, "nan_policy": "omit"}
    assert_allclose(ps.local_polynomial(x, list(y), **options).predict(3), [3, -3])
    # Only the later chunks of the last one have a mask.
    partly = da.concatenate([da.from_array(y.data[:2]), da.from_array(y[2:])])
    for lazy in (da.from_array(y, (3, 1)), partly):
        result = psd.local_polynomial(da.from_array(x, 5), lazy, 3, **options)
        assert_allclose(result.compute(), [3, -3])
    with pytest.raises(ValueError, match="y is missing"):
        psd.local_polynomial(x, partly, 3, bandwidth=2).compute()


@pytest.mark.parametrize("hold", [pd.array, pl.Series, pa.array])
def test_large_labels_stay_exact_beside_a_null(hold):
    labels = hold([2**60, 2**60 + 1, None])
    fit = ps.plugin_classifier([0, 1, 2], labels, bandwidth=1, nan_policy="omit")
    assert fit.classes.tolist() == [2**60, 2**60 + 1]


NAIVE = pd.date_range("2024-01-01", periods=5, freq="h")
ZONED = NAIVE.tz_localize("Asia/Tokyo")
HOLDERS = {
    "series": pd.Series,
    "category": lambda t: pd.Series(t).astype("category"),
    "extension array": lambda t: t.array,
    "arrow": lambda t: pa.table({"t": t}),
    "dictionary": lambda t: pa.array(t).dictionary_encode(),
    "polars": lambda t: pl.Series(pa.array(t)),
    "xarray": xr.DataArray,
    "list": list,
    "objects": lambda t: t.astype(object).to_numpy(),
    "dask objects": lambda t: da.from_array(t.astype(object).to_numpy(), 20),
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_a_zone_is_seen_behind_any_number_of_nulls(hold):
    held = hold(pd.DatetimeIndex([pd.NaT] * 40, dtype=ZONED.dtype).append(ZONED))
    options = {"bandwidth": HOUR, "nan_policy": "omit"}
    expected = ps.kernel_density(NAIVE, **options).pdf()
    for density in (
        lambda x, at: ps.kernel_density(x, **options).pdf(at),
        lambda x, at: psd.kernel_density(x, at, **options).compute(),
    ):
        assert_allclose(density(held, ZONED.tz_convert("UTC")), expected)
        with pytest.raises(TypeError, match="dates in x have a time zone"):
            density(held, NAIVE)
        with pytest.raises(TypeError, match="dates in at have a time zone"):
            density(NAIVE, held)


def test_zones_do_not_mix_anywhere():
    with pytest.raises(TypeError, match="some dates in x have a time zone"):
        ps.count_neighbors([ZONED[0], NAIVE[1]], radius=HOUR)
    with pytest.raises(TypeError, match="those in bounds have none"):
        psd.kernel_density(ZONED, ZONED, bandwidth=HOUR, bounds=(NAIVE[0] - hours(24), None))
    # A column that is not asked for has no say.
    x, at = pd.DataFrame({"t": ZONED}), pd.DataFrame({"t": NAIVE, "unused": ZONED})
    with pytest.raises(TypeError, match="dates in x have a time zone"):
        ps.count_neighbors(x, at, radius=HOUR)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_dask_reads_a_frame_of_dates_and_numbers(frame):
    x = frame({"t": NAIVE.to_numpy(), "a": [0.0, 3, 1, 4, 2]})
    options = {"bandwidth": {"a": 2, "t": HOUR}}
    lazy = psd.kernel_density(x, select(x, ["a", "t"]), **options)
    assert_allclose(lazy.compute(), ps.kernel_density(x, **options).pdf())


@pytest.mark.parametrize(
    "name",
    ["column_names", "columns", "collect", "tocsr", "to_dask_array", "dtype", "keys", "index", 7],
)
def test_a_column_may_have_any_name(name):
    x = pd.DataFrame({name: [0.0, 1, 3], "b": [0.0, 2, 2]})
    expected = ps.count_neighbors(x.to_numpy(), radius=2)
    assert_array_equal(ps.count_neighbors(x, x[["b", name]], radius=2), expected)
    assert ps.count_neighbors(x, x.iloc[1], radius=2) == expected[1]
    assert_array_equal(psd.count_neighbors(x, x, radius=2).compute(), expected)
    assert ps.random_projection(2, 1).transform(x).shape == (3, 1)


def test_other_tables():
    class Table(dict):
        @property
        def columns(self):
            return list(self)

    class Foreign:
        columns = ("a", "b")

        def __getitem__(self, name):
            return x[name].tolist()

    x = pd.DataFrame({"a": [0.0, 1, 3], "b": [0.0, 2, 2]})
    expected = ps.count_neighbors(x, radius=2)
    for table in (Table(x), Foreign(), dd.from_pandas(x, 2), pl.DataFrame(x).to_struct()):
        assert_array_equal(ps.count_neighbors(table, x[["b", "a"]], radius=2), expected)
    wide = pl.Series(x.to_numpy()).cast(pl.Array(pl.Int128, 2))
    assert_array_equal(ps.count_neighbors(wide, radius=2), expected)
    fit = ps.plugin_classifier(x, pd.MultiIndex.from_frame(x), bandwidth=1)
    assert fit.classes.tolist() == [(0, 0), (1, 2), (3, 2)]
    with pytest.raises(TypeError, match=r"call its collect\(\)"):
        ps.count_neighbors(pl.LazyFrame(x), radius=2)
    for table in (x.set_axis(["a", "a"], axis=1), pa.table([[0], [1]], names=["a", "a"])):
        with pytest.raises(ValueError, match="x has repeated column names"):
            ps.count_neighbors(table, radius=2)


@pytest.mark.unsanitized
def test_plain_input_never_loads_narwhals():
    script = (
        "import sys, numpy as np, pysmooth as ps\n"
        "x = np.arange(9)\n"
        "ps.local_polynomial(x, list(x), bandwidth=2, weights=range(9)).predict([1, None])\n"
        "ps.plugin_classifier(x, x % 2, bandwidth=[2]).predict(3)\n"
        "ps.count_neighbors(x.astype('M8[D]'), radius=np.timedelta64(1, 'D'))\n"
        "assert 'narwhals' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_library_that_another_thread_is_importing_is_no_obstacle(monkeypatch):
    monkeypatch.setitem(sys.modules, "dask.dataframe", types.ModuleType("dask.dataframe"))
    fit = ps.local_polynomial(pd.Series([0.0, 1, 2]), [0, 2, 4], bandwidth=1)
    assert fit.predict(1.5) == pytest.approx(3)
