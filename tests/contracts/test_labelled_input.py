"""Labels are followed, or the call is refused. They are never contradicted in silence."""

from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import pysmooth as ps
import pysmooth.dask as psd
from pysmooth import theory

VALUES = np.arange(1.0, 7)
PAIRINGS = {
    "y": lambda a, b: ps.knn_regression(a, b, k=2),
    "weights": lambda a, b: ps.kernel_density(a, weights=b, bandwidth=1),
    "y and weights": lambda a, b: ps.histogram_regression(VALUES, a, weights=b, bins=2),
    "labels": lambda a, b: ps.plugin_classifier(a, b, bandwidth=1),
    "labels and weights": lambda a, b: ps.plugin_classifier(VALUES, a, weights=b, bandwidth=1),
    "values": lambda a, b: ps.kernel_sum(a, values=b, bandwidth=1),
    "moments": lambda a, b: ps.local_moments(a, b, 0, bandwidth=1),
    "radius": lambda a, b: ps.count_neighbors(a, radius=b),
    "radius and at": lambda a, b: ps.NeighborIndex(VALUES).within(a, radius=b),
    "radius of an index": lambda a, b: ps.NeighborIndex(a).count(radius=b),
    "columns of at": lambda a, b: ps.count_neighbors(FRAME, {"a": a, "b": b}, radius=1),
    "distortion": ps.distortion,
    "project": ps.project,
    "dask y": lambda a, b: psd.local_polynomial(a, b, 0, bandwidth=1),
    "dask radius": lambda a, b: psd.count_neighbors(VALUES, a, radius=b),
    "excess risk": lambda a, b: theory.excess_risk(a / 7, b > 3),
}
FRAME = pd.DataFrame({"a": [0.0, 1, 2, 3], "b": [0.0, 30, 10, 20]})


@pytest.mark.parametrize("call", PAIRINGS.values(), ids=PAIRINGS)
@pytest.mark.parametrize("index", [range(6), [0, 0, 1, 1, 2, 2]])
@pytest.mark.parametrize("hold", [pd.Series, xr.DataArray])
def test_rows_in_another_order_are_refused(call, index, hold):
    column = hold(pd.Series(VALUES, index=index))
    call(column, column)
    with pytest.raises(ValueError, match="different orders"):
        call(column, column[::-1])


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([0, np.nan, 1, 1, 2, 2]),
        pd.MultiIndex.from_product([["a", "b"], [0, 1, 1]]),
        pd.CategoricalIndex(list("aabbcc")),
        pd.date_range("2024", periods=6, tz="UTC"),
    ],
)
def test_any_kind_of_index(index):
    column = pd.Series(VALUES, index=index)
    with pytest.raises(ValueError, match="different orders"):
        ps.kernel_sum(column, values=column[::-1], bandwidth=1)
    # Other labels say nothing about the order.
    for pair in [(column, pd.Series(VALUES)), (pd.Series(VALUES), column)]:
        ps.kernel_sum(pair[0], values=pair[1], bandwidth=1)


def test_a_response_along_the_wrong_dimension_is_refused():
    y = xr.DataArray(np.outer(VALUES, VALUES**2), dims=["site", "t"], coords={"t": VALUES})
    for x in (y["t"], y.indexes["t"]):
        with pytest.raises(ValueError, match="run along 't', but y has that as its columns"):
            ps.local_polynomial(x, y, bandwidth=1)
        assert_allclose(ps.local_polynomial(x, y.T, bandwidth=1, degree=2).predict(), y.T)
    with pytest.raises(ValueError, match="transpose x"):
        ps.local_polynomial(y, y["t"], bandwidth=1)


def as_tuple(row):
    return namedtuple("Row", row.index)(*row)


@pytest.mark.parametrize("hold", [pd.Series, dict, as_tuple, xr.DataArray])
def test_labelled_rows_are_matched_by_name(hold):
    rows = [hold(row[:: (-1) ** i]) for i, row in FRAME.iterrows()]
    expected = ps.kernel_sum(FRAME.to_numpy(), bandwidth=[1, 20])
    lengths = hold(pd.Series({"b": 20, "a": 1}))
    assert_allclose(ps.kernel_sum(rows, bandwidth=lengths), expected)
    assert_allclose(ps.kernel_sum(FRAME[["b", "a"]], rows, bandwidth=lengths), expected)
    assert_allclose(ps.kernel_sum(FRAME, rows[1], bandwidth=lengths), expected[1])
    assert_array_equal(psd.count_neighbors(FRAME, rows, radius=0).compute(), 1)
    with pytest.raises(ValueError, match=r"row 0 of at lacks the columns \['a'\]"):
        ps.kernel_sum(FRAME, [hold(pd.Series({"b": 1, "c": 2}))], bandwidth=1)


def test_rows_whose_labels_name_no_columns_go_by_position():
    point = namedtuple("Point", "x y")(1, 30)
    assert ps.count_neighbors(FRAME, point, radius=0) == 1
    windows = [pd.Series(VALUES)[i : i + 2] for i in range(3)]
    assert_array_equal(ps.count_neighbors(windows, [[2, 3], [3, 2]], radius=0), [1, 0])


def test_labelled_matrices():
    turned = xr.DataArray(FRAME[["b", "a"]])
    assert_array_equal(ps.count_neighbors(xr.DataArray(FRAME), turned, radius=0), 1)
    matrix = pd.DataFrame([[1, 0], [3, 10]], index=["a", "b"], columns=["a", "b"])
    expected = ps.kernel_sum(FRAME, bandwidth=matrix.to_numpy())
    for given in (xr.DataArray(matrix[::-1]), [matrix.loc["b"][::-1], matrix.loc["a"]]):
        assert_allclose(ps.kernel_sum(FRAME, bandwidth=given), expected)
    with pytest.raises(ValueError, match="different orders"):
        ps.project(FRAME, matrix[::-1])
