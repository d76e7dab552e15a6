"""A histogram's given edges, and its table of cells."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binned_statistic_dd

import pysmooth as ps


@given(st.lists(st.integers(2, 13), min_size=1, max_size=3), st.integers(0, 99))
def test_edges_give_numpys_cells(instruction_set, sizes, seed):
    rng = np.random.default_rng(seed)
    edges = [np.sort(rng.choice(13, size, replace=False)) / 10 for size in sizes]
    x = rng.integers(-1, 14, (203, len(sizes))) / 10
    x[0], y, w = [e[-1] for e in edges], rng.normal(size=203), rng.random(203)
    fit = ps.histogram_regression(x, y, bins=edges, weights=w, fill_value=np.nan)
    counts, weights, sums = (np.histogramdd(x, edges, weights=v)[0] for v in (None, w, w * y))
    occupied, cells = np.nonzero(counts), fit.cells()
    assert_array_equal(cells.count, counts[occupied])
    assert_allclose(cells.mean, sums[occupied] / weights[occupied], atol=1e-12)
    for shown, step in ((cells.lower, 0), (cells.upper, 1)):
        assert_array_equal(shown.T, [e[i + step] for e, i in zip(edges, occupied, strict=True)])
    assert_array_equal(fit.predict(cells.lower), cells.mean)
    outside = ((x < [e[0] for e in edges]) | (x > x[0])).any(axis=1)
    assert_array_equal(np.isnan(fit.predict()), outside)
    assert fit.effective_df == len(cells.count)


@pytest.mark.parametrize("bins", [[4, 3], [[0, 0.1, 0.5, 0.9], 3], [300, 200]])
def test_cells_agree_with_scipy(rng, instruction_set, bins):
    x, y = rng.random((400, 2)), rng.normal(size=(400, 2))
    cells = ps.histogram_regression(x, y, bins=bins).cells()
    counts, edges, _ = binned_statistic_dd(x, y[:, 0], "count", bins)
    occupied = np.nonzero(counts)
    assert_array_equal(cells.count, counts[occupied])
    assert_allclose(cells.upper.T, [e[i + 1] for e, i in zip(edges, occupied, strict=True)])
    for name in ("mean", "std"):
        expected = binned_statistic_dd(x, y.T, name, bins).statistic[:, *occupied].T
        assert_allclose(getattr(cells, name), expected, atol=1e-12)


def test_cells_of_a_bandwidth_with_weights_and_extreme_responses():
    x, y = [4.3, 4.35, -1e6, 4.2, 4.2], [1e9, 1e9 + 4, 7, 1e300, -1e300]
    fit = ps.histogram_regression(x, y, bandwidth=0.1, origin=0, weights=[3, 1, 1, 1, 1])
    cells = fit.cells()
    assert_allclose([cells.lower, cells.upper], [[-1e6, 4.2, 4.3], [-1e6 + 0.1, 4.3, 4.4]])
    assert cells.count.tolist() == [1, 2, 2]
    assert_allclose([cells.mean, cells.std], [[7, 0, 1e9 + 1], [0, 1e300, np.sqrt(3)]])


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_months_as_edges(zone):
    days = pd.date_range("2024-01-01", "2024-04-20", tz=zone)
    months = pd.date_range("2024-01-01", periods=4, freq="MS", tz=zone)
    fit = ps.histogram_regression(days, days.month, bins=months)
    for one in (fit, pickle.loads(pickle.dumps(fit))):
        assert one.cells().count.tolist() == [31, 29, 32]
        assert_array_equal(one.cells().lower, months.to_numpy("datetime64[ns]")[:3])
        assert one.bandwidth is None
        assert repr(one) == "HistogramFit(n=111, d=1, bins=[3])"
    with pytest.warns(ps.SmoothingWarning, match="1 of 2 queries"):
        assert_array_equal(fit.predict(days[[40, -1]]), [2, np.nan])


def test_edges_by_name_by_group_and_without_end():
    x = pd.DataFrame({"age": [5, 20, 70, 99], "size": [1.0, 2, 3, 4]})
    bins = {"size": 1, "age": [-np.inf, 18, 65, np.inf]}
    fit = pickle.loads(pickle.dumps(ps.histogram_regression(x, [1, 2, 3, 5], bins=bins)))
    assert fit.predict().tolist() == [1, 2, 4, 4]
    assert fit.cells().upper.tolist() == [[18, 4], [65, 4], [np.inf, 4]]
    tables = ps.histogram_regression(
        x.age, [1, 2, 3, 5], bins=(0, 50, 100), by=list("abbb")
    ).cells()
    assert {label: cells.mean.tolist() for label, cells in tables.items()} == {
        "a": [1],
        "b": [2, 4],
    }


def test_rows_outside_the_edges_leave_intervals_alone(rng):
    x, y = rng.random(900), rng.normal(size=900)
    limits = ps.histogram_regression(x, y, bins=[0, 0.3, 0.7]).prediction_interval([0.2, 0.5])
    assert_allclose([limits.lower, limits.upper], [[-2, -2], [2, 2]], atol=0.5)


@pytest.mark.parametrize(
    ("bins", "error", "message"),
    [
        ([0, 2, 2], ValueError, "must rise.*edge 2"),
        ([0, np.nan], ValueError, "none missing"),
        ([[1]], ValueError, "two or more edges"),
        ([[0, 1], [2, 3]], ValueError, "flat sequence"),
        ([], ValueError, "a count or a sequence of edges"),
        ([5, 6], ValueError, "no row of x lies within the edges"),
        ({"a": [0, 1]}, ValueError, "not the names of x"),
        (np.array(["2024", "2025"], "datetime64[D]"), TypeError, "bins holds dates"),
    ],
)
def test_bad_edges_name_their_cause(bins, error, message):
    with pytest.raises(error, match=message):
        ps.histogram_regression([0, 1], [0, 1], bins=bins)


def test_the_warning_outside_the_edges_names_them():
    with pytest.warns(ps.SmoothingWarning, match="widen the edges in bins"):
        assert np.isnan(ps.histogram_regression([1, 2], [3, 4], bins=[0, 5]).predict(6))
