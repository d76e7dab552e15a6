"""Labels as people hold them."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pysmooth as ps
from pysmooth._data.labels import encode_keys
from pysmooth._fit.groups.split import Runs

X, Y = np.arange(6.0), np.array([1.0, 20, 3, 40, 5, 60])
TEXT, NUMBERS = ["b", "a"] * 3, [7, -2] * 3
DAYS = [datetime.datetime(2024, 1, 2), datetime.datetime(2024, 1, 1)] * 3
HOLDERS = {
    "list": list,
    "array": np.array,
    "pandas": pd.Series,
    "categorical": pd.Categorical,
    "index": pd.Index,
    "frame": lambda values: pd.DataFrame({"key": values}),
    "polars": pl.Series,
    "arrow": pa.array,
    "dictionary": lambda values: pa.array(values).dictionary_encode(),
}


def means(by, **options):
    return ps.kernel_regression(X, Y, bandwidth=99, kernel="uniform", by=by, **options)


@pytest.mark.parametrize("values", [TEXT, NUMBERS, DAYS], ids=["text", "numbers", "dates"])
@pytest.mark.parametrize("holder", HOLDERS)
def test_any_container(holder, values):
    fits = pickle.loads(pickle.dumps(means(HOLDERS[holder](values))))
    assert_allclose(fits.predict(0), [40, 3])
    assert fits[values[0]] is list(fits.values())[1]
    for hold in HOLDERS.values():
        assert_allclose(fits.predict(X, by=hold(values)), [3, 40] * 3)


@pytest.mark.parametrize("values", [TEXT, NUMBERS, DAYS], ids=["text", "numbers", "dates"])
@pytest.mark.parametrize("holder", HOLDERS)
def test_missing_labels(holder, values):
    by = HOLDERS[holder]([None, *values[1:]])
    with pytest.raises(ValueError, match=r"by is missing.* row 0.*nan_policy"):
        means(by)
    fits = means(by, nan_policy="omit")
    assert_allclose(fits.predict(), [np.nan, 40, 4, 40, 4, 40])
    assert_allclose(fits.predict(X, by=by), fits.predict())
    assert len(fits) == 2 and np.isnan(fits.residuals[0])


def test_equal_times_find_the_same_group():
    fits = means(pd.Series(DAYS))
    day = DAYS[0]
    for label in day, day.date(), pd.Timestamp(day), np.datetime64("2024-01-02"), list(fits)[1]:
        assert fits[label].predict(0) == pytest.approx(3)
    assert day + datetime.timedelta(microseconds=1) not in fits and pd.NaT not in fits
    zoned = pd.Series(DAYS).dt.tz_localize("Europe/Paris")
    assert next(iter(means(zoned))) == zoned[1]
    assert_allclose(means(zoned).predict(X, by=zoned.dt.tz_convert("UTC")), [3, 40] * 3)
    lags = means(np.array(NUMBERS, "m8[h]"))
    assert datetime.timedelta(hours=7) in lags and 7 not in lags


KEYS = {"site": TEXT, "year": [2, 1, 1, 1, 2, 1]}
PAIRS = list(zip(*KEYS.values(), strict=True))


@pytest.mark.parametrize(
    "by",
    [
        *(hold(KEYS) for hold in (pd.DataFrame, pl.DataFrame, pa.table, dict)),
        pd.MultiIndex.from_tuples(PAIRS),
        pd.DataFrame(KEYS).to_numpy(),
        pd.DataFrame(KEYS).to_records(index=False),
        PAIRS,
        [list(pair) for pair in PAIRS],
    ],
    ids=lambda by: type(by).__name__,
)
def test_several_keys_give_tuples(by):
    fits = means(by)
    assert list(fits) == [("a", 1), ("b", 1), ("b", 2)]
    assert_allclose(fits.predict(X, by=by), [3, 40] * 3)
    assert_allclose(fits.predict([0, 1], by=("a", 1)), [40, 40])
    assert_allclose(fits.predict(X[:3], by=[("a", 1), ("a", 2), ("a", None)]), [40, np.nan, np.nan])


def test_keys_are_matched_by_name():
    fits, frame = means(pd.DataFrame(KEYS)), pd.DataFrame(KEYS)
    assert_allclose(fits.predict(X, by=frame[["year", "site"]].assign(other=0)), [3, 40] * 3)
    with pytest.raises(ValueError, match="lacks the column 'site'"):
        fits.predict(X, by=frame.rename(columns={"site": "place"}))
    with pytest.raises(ValueError, match=r"labels such as \('a', 1\)"):
        fits.predict(X, by=TEXT)


def test_bad_labels():
    for by, error, message in [
        ("site", TypeError, "by must be an array"),
        (TEXT[:5], ValueError, "6 rows but by has 5"),
        (["a", 1] * 3, TypeError, "by must be values that sort together"),
        ([np.inf, 1.0] * 3, ValueError, "by holds an infinity"),
        ({"a": TEXT, "b": TEXT[1:]}, ValueError, "one length"),
        (pd.DataFrame(index=range(6)), ValueError, "no columns"),
    ]:
        with pytest.raises(error, match=message):
            means(by)
    with pytest.raises(ValueError, match="by is missing in each"):
        means([None] * 6, nan_policy="omit")
    with pytest.raises(ValueError, match="x and by have the same index labels"):
        ps.lowess(pd.Series(X), Y, by=pd.Series(TEXT)[::-1])


@given(st.lists(st.tuples(st.integers(-3, 3), st.sampled_from([0, 1, 2**63 - 1])), min_size=1))
def test_keys_are_those_of_a_sorted_set(rows):
    keys, codes = encode_keys(np.array(rows), "by")
    assert keys.labels() == sorted(set(rows)) and [keys.labels()[c] for c in codes] == rows


@pytest.mark.parametrize("groups", [5, 65_535, 65_536, 200_000])
def test_runs_are_a_stable_sort(groups, rng):
    codes = np.append(rng.integers(-1, groups, 3000), [groups - 1, -1])
    order, starts = Runs.of(codes, groups)
    assert_array_equal(order, np.argsort(codes, kind="stable")[(codes < 0).sum() :])
    assert_array_equal(np.diff(starts), np.bincount(codes[codes >= 0]))


@pytest.mark.parametrize(
    ("own", "asked"), [([1, 2], "1"), (["1", "2"], [1, 2]), ([1, 2], ["2"] * 2)]
)
def test_text_against_numbers_is_not_unknown_in_silence(own, asked):
    fits = ps.kernel_density([0, 1, 2, 3], bandwidth=1, by=own * 2)
    with pytest.warns(ps.SmoothingWarning, match="text never equals a number"):
        assert np.isnan(fits.pdf([0, 1], by=asked)).all()
