import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.definitions import KERNELS, SHAPES, assert_within, make_points

import pysmooth as ps
import pysmooth.dask as psd


@pytest.fixture(autouse=True)
def _one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_equal_to_memory(x, y, at, rows, queries, weights=None, scheduler=None, **options):
    lazy_x, lazy_at = da.from_array(x, (rows, 1)[: x.ndim]), da.from_array(at, queries)
    options |= {"weights": weights}
    lazy = (
        psd.local_polynomial(lazy_x, da.from_array(y, 333), lazy_at, fill_value=0, **options),
        psd.kernel_density(lazy_x, lazy_at, **options),
        psd.count_neighbors(lazy_x, lazy_at, radius=0.1),
    )
    results = dask.compute(*lazy, scheduler=scheduler)
    assert [(a.shape, a.dtype) for a in lazy] == [(a.shape, a.dtype) for a in results]
    expected = ps.local_polynomial(x, y, fill_value=0, **options).predict(at)
    assert_within(results[0], expected, np.abs(y).mean())
    np.testing.assert_allclose(results[1], ps.kernel_density(x, **options).pdf(at), rtol=1e-9)
    np.testing.assert_array_equal(results[2], ps.count_neighbors(x, at, radius=0.1))


@settings(max_examples=15)
@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from(SHAPES),
    kernel=st.sampled_from(list(KERNELS)),
    dim=st.integers(1, 3),
    rows=st.integers(80, 1000),
)
def test_any_chunks_equal_the_fit_in_memory(seed, shape, kernel, dim, rows):
    rng = np.random.default_rng(seed)
    x, y = make_points(rng, shape, 1000, dim), rng.normal(size=(1000, 2))
    weights = rng.lognormal(size=1000) * (np.arange(1000) > 300)
    assert_equal_to_memory(x, y, x[-30:], rows, 20, weights, bandwidth=0.4, kernel=kernel)


def test_a_cluster_of_two_processes(rng):
    x = np.sort(rng.random(40_000))
    y, at = np.sin(6 * x) + rng.normal(0, 0.3, len(x)), np.linspace(0, 1, 500)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        assert_equal_to_memory(x, y, at, 2000, 200, scheduler=client, bandwidth=0.02)


def test_chunks_of_unknown_size_or_without_rows():
    whole = da.linspace(0, 1, 400, chunks=100)
    x, known = whole[whole > 0.6], whole.compute()[240:]
    assert_within(psd.local_polynomial(x, 2 * x, None, bandwidth=0.1).compute(), 2 * known, 1)
    at, options = [0.7, np.nan], {"bandwidth": 0.1, "bounds": (0.5, 1)}
    expected = ps.kernel_density(known, **options).pdf(at)
    np.testing.assert_allclose(psd.kernel_density(x, at, **options).compute(), expected, rtol=1e-9)
    assert psd.count_neighbors(x, at, radius=[1, 2]).compute().tolist() == [160, -1]
    nothing = whole[whole > 2]
    with pytest.raises(ValueError, match="x is empty"):
        psd.count_neighbors(nothing, at, radius=1).compute()
    with pytest.raises(ValueError, match="no row is left"):
        psd.kernel_density(nothing, at, bandwidth=1).compute()


def test_dates_and_one_bare_point():
    days = np.arange("2024-01", "2024-03", dtype="M8[D]")
    x, y, length = da.from_array(days, 7), np.arange(60.0), np.timedelta64(3, "D")
    assert psd.local_polynomial(x, y, days[9], bandwidth=length).compute() == pytest.approx(9)
    assert psd.count_neighbors(x, days[9], radius=length).compute() == 7
    assert psd.count_neighbors(da.zeros((9, 2), chunks=4), [0, 1], radius=1).shape == ()


def test_masked_entries_are_missing():
    x = np.ma.masked_equal([0.0, 1, 2, 3], 2)
    lazy = psd.local_polynomial(x, [0, 1, 99, 3], x, bandwidth=1, nan_policy="omit")
    np.testing.assert_allclose(lazy.compute(), [0, 1, np.nan, 3], atol=1e-9)


def test_nothing_is_computed_until_asked():
    def fail(block):
        raise RuntimeError("computed")

    x = da.ones(10, chunks=5).map_blocks(fail, meta=np.empty(0))
    lazy = psd.local_polynomial(x, x, x, bandwidth=1)
    with pytest.raises(RuntimeError, match="computed"):
        lazy.compute()


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"bandwidth": "cv"}, ValueError, 'must be "auto" or a length'),
        ({"bandwidth": "auto", "nan_policy": "skip"}, ValueError, "nan_policy"),
        ({"bandwidth": -1}, ValueError, "bandwidth must be positive"),
        ({"y": da.ones(9)}, ValueError, "x has 10 rows but y has 9"),
        ({"y": None}, TypeError, "y must be an array"),
        ({"at": np.ones((4, 3))}, ValueError, "at has 3 columns"),
        ({"x": da.ones((0, 2)), "y": da.ones(0)}, ValueError, "x is empty"),
        ({"degree": 1.5}, TypeError, "degree"),
    ],
)
def test_bad_arguments_raise_at_once(change, error, cause):
    usual = {"x": da.ones((10, 2)), "y": da.ones(10), "at": [[1, 1]], "bandwidth": 1}
    with pytest.raises(error, match=cause):
        psd.local_polynomial(**usual | change)


def test_data_frames_are_matched_by_name(rng):
    frame = pd.DataFrame({"a": rng.random(50), "b": 100 * rng.random(50)})
    y, bandwidth = frame["b"] ** 2, pd.Series({"b": 20, "a": 0.2})
    expected = ps.local_polynomial(frame, y, bandwidth=bandwidth).predict()
    turned = frame[["b", "a"]]
    for at, rows in (
        (turned, slice(None)),
        (turned.to_dict("list"), slice(None)),
        (turned.iloc[3], 3),
    ):
        lazy = psd.local_polynomial(frame, y, at, bandwidth=bandwidth)
        np.testing.assert_allclose(lazy.compute(), expected[rows])
    with pytest.raises(ValueError, match="different orders"):
        psd.local_polynomial(frame, y[::-1], frame, bandwidth=bandwidth)


def test_queries_as_python_objects():
    t, h = (
        np.datetime64("2020-01-01") + np.arange(0, 30_000, 100, "m8[ms]"),
        np.timedelta64(300, "ms"),
    )
    rows = da.from_array(t, chunks=70)
    assert psd.count_neighbors(rows, pd.Timestamp(t[69]), radius=h).compute() == 7
    assert psd.count_neighbors(rows, [t[9].item(), None], radius=h).compute().tolist() == [7, -1]
