import logging
import weakref

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from reference.definitions import KERNELS

import pysmooth as ps
import pysmooth.dask as psd
from pysmooth._base.runtime import make_run
from pysmooth._select.choose import for_more_rows
from pysmooth._select.squared_error import SquaredError
from pysmooth.dask import _regression_choice, _sketch

CAPACITY = 4096


@pytest.fixture(autouse=True)
def _one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def _small_sketch(monkeypatch):
    """Makes a few thousand rows too many to gather."""
    for module in _sketch, _regression_choice:
        monkeypatch.setattr(module, "capacity", lambda columns: CAPACITY)


@pytest.fixture
def run(caplog):
    """Compute, and give the values and the one bandwidth that was logged."""

    def compute(lazy):
        caplog.clear()
        with caplog.at_level(logging.INFO, "pysmooth.dask"):
            values = lazy.compute()
        (record,) = caplog.records
        assert values.shape == lazy.shape or np.isnan(lazy.shape[0])
        return values, record.args[0]

    return compute


def chunked(array, rows=7000):
    return da.from_array(array, (rows, -1)[: array.ndim])


def assert_near(chosen, expected, factor):
    assert np.all(np.abs(np.log(np.asarray(chosen / expected, dtype=float))) < np.log(factor))


@pytest.mark.parametrize(("degree", "kernel"), [(i % 4, k) for i, k in enumerate(KERNELS)])
def test_few_rows_give_the_default_in_memory(rng, run, degree, kernel):
    x = rng.lognormal(size=(300, 1 + degree % 2))
    y = np.sin(x[:, :1]) + rng.normal(0, 0.3, (300, 2))
    x[:45, 0] = np.nan
    options = {"kernel": kernel, "weights": rng.random(300), "nan_policy": "omit"}
    fit = ps.local_polynomial(x, y, degree=degree, fill_value=0, **options)
    lazy = psd.local_polynomial(chunked(x, 40), y, None, degree=degree, fill_value=0, **options)
    values, bandwidth = run(lazy)
    assert_allclose(bandwidth, fit.bandwidth, rtol=1e-12)
    assert_allclose(values, fit.predict(x), atol=1e-9)
    density = ps.kernel_density(x, **options)
    values, bandwidth = run(psd.kernel_density(chunked(x, 40), x[40:60], **options))
    assert_allclose(bandwidth, density.bandwidth, rtol=1e-12)
    assert_allclose(values, density.pdf(x[40:60]), rtol=1e-9)


@pytest.mark.usefixtures("_small_sketch")
@pytest.mark.parametrize("case", ["smooth", "fine", "rounded", "levels", "weighted", "outlier"])
def test_regression_in_one_column(rng, run, case):
    x = rng.random(60_000)
    x = {"rounded": x.round(2), "levels": np.floor(5 * x)}.get(case, x)
    y = np.sin(6 * x) + 0.1 * np.sin(400 * x) * (case == "fine") + rng.normal(size=len(x))
    x[0] = 1e6 if case == "outlier" else x[0]
    weights = 1e200 * rng.lognormal(size=len(x)) if case == "weighted" else None
    fit, at = ps.local_polynomial(x, y, weights=weights), x[1:50]
    values, bandwidth = run(psd.local_polynomial(chunked(x), y, at, weights=weights))
    if case == "levels":
        # Every window that is narrower than a step gives the means of the levels.
        assert_allclose(values, fit.predict(at), atol=0.1)
    else:
        assert_near(bandwidth, fit.bandwidth, 1.25)
    exact = ps.local_polynomial(x, y, weights=weights, bandwidth=bandwidth).predict(at)
    assert_allclose(values, exact, atol=1e-8)


@pytest.mark.usefixtures("_small_sketch")
@pytest.mark.parametrize("case", ["smooth", "comb", "rounded", "weighted", "columns"])
def test_density(rng, run, case):
    x = rng.normal(size=(60_000, 2) if case == "columns" else 60_000)
    if case == "comb":
        x[::2] = (4 * x[::2]).round() / 4 + rng.normal(0, 0.03, 30_000)
    elif case == "rounded":
        x = (2 * x).round()
    elif case == "columns":
        x[:, 1] = x[:, 1].round()
    options = {"kernel": "biweight", "weights": rng.random(len(x)) if case == "weighted" else None}
    _, bandwidth = run(psd.kernel_density(chunked(x), x[:5], **options))
    assert_near(bandwidth, ps.kernel_density(x, **options).bandwidth, 1.05)


@pytest.mark.usefixtures("_small_sketch")
@pytest.mark.parametrize("rows", [500, 20_000])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bounds": (-9, None)},
        {"correlation": np.eye(2)},
        {"bandwidth": 0.05, "correlation": "auto"},
    ],
    ids=["default", "bounds", "identity", "given lengths"],
)
def test_a_density_follows_the_shape_of_its_rows(rng, rows, options):
    x = rng.random((rows + 2000, 2)) @ [[1, -1], [0, 0.3]] + 9 * rng.integers(
        2, size=(rows + 2000, 1)
    )
    values = psd.kernel_density(chunked(x[:rows]), x[rows:], **options).compute()
    expected = ps.kernel_density(x[:rows], **options).logpdf(x[rows:]).mean()
    assert np.log(values).mean() == pytest.approx(expected, abs=0.05 if rows > CAPACITY else 1e-9)


@pytest.mark.usefixtures("_small_sketch")
def test_point_masses_and_copies_are_not_detail(rng, run):
    x = rng.choice(rng.normal(size=1000), 40_000)
    assert_near(run(psd.kernel_density(chunked(x), 0))[1], ps.kernel_density(x).bandwidth, 1.25)
    x = rng.normal(size=40_000) * (rng.random(40_000) > 0.1)
    with pytest.warns(ps.SmoothingWarning, match="point mass"):
        chosen, fit = run(psd.kernel_density(chunked(x), 0))[1], ps.kernel_density(x)
    assert_near(chosen, fit.bandwidth, 1.25)


@pytest.mark.usefixtures("_small_sketch")
@pytest.mark.parametrize("columns", [1, 2])
def test_order_and_chunks_do_not_matter(rng, run, columns):
    x = rng.random((20_000, columns)).round(5 if columns == 1 else 2)
    y = np.sin(6 * x[:, 0]) + rng.normal(0, 0.3, len(x))
    _, shuffled = run(psd.local_polynomial(chunked(x), y, x[:3]))
    rows = np.column_stack([x, y])[np.argsort(x[:, 0])]
    rows = chunked(np.vstack([np.full((2000, columns + 1), -1), rows]), 1500)
    rows = rows[rows[:, 0] >= 0]
    _, ordered = run(psd.local_polynomial(rows[:, :-1], rows[:, -1], x[:3]))
    assert_allclose(ordered, shuffled, rtol=1e-6)


@pytest.mark.usefixtures("_small_sketch")
@pytest.mark.parametrize(
    ("degree", "kernel", "columns"), [(0, "uniform", 1), (3, "tricube", 1), (1, "gaussian", 2)]
)
def test_several_responses_are_fitted_as_well_as_in_memory(rng, run, degree, kernel, columns):
    x = rng.random((30_000, columns))
    truth = np.column_stack([np.sin(12 * x[:, 0]), np.cos(5 * x.sum(axis=1))])
    y, options = truth + rng.normal(0, 0.3, truth.shape), {"degree": degree, "kernel": kernel}
    values, _ = run(psd.local_polynomial(chunked(x), y, chunked(x[:900], 500), **options))
    expected = ps.local_polynomial(x, y, **options).predict(x[:900])
    assert np.linalg.norm(values - truth[:900]) < 1.2 * np.linalg.norm(expected - truth[:900])


def test_columns_that_are_irrelevant_or_rounded_keep_their_bandwidth():
    x = np.column_stack([np.linspace(0, 1, 100)] * 2 + [np.arange(100) % 2])
    pilot = ps.local_polynomial(x, x[:, 0], bandwidth=[0.1, 2, 0.25])
    carried = for_more_rows(pilot._window, pilot._rows, 2.0**-6, SquaredError(), make_run(1))
    assert_allclose(carried, [0.05, 2, 0.25])


@pytest.mark.usefixtures("_small_sketch")
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_sparse_windows_are_widened(rng, run, kernel):
    x = rng.lognormal(size=30_000)
    y = np.sin(3 * np.log(x)) + rng.normal(0, 0.3, len(x))
    at = np.append(np.linspace(20, x.max(), 50), np.nan)
    values, _ = run(psd.local_polynomial(chunked(x), y, at, kernel=kernel))
    assert_allclose(values, ps.local_polynomial(x, y, kernel=kernel).predict(at), atol=0.05)


@pytest.mark.usefixtures("_small_sketch")
@pytest.mark.parametrize("rows", [500, 20_000])
def test_dates(rng, run, rows):
    u = rng.normal(size=rows)
    t = np.datetime64("2024-01-01", "ms") + (u * 1e9).astype("m8[ms]")
    y, t[7] = np.sin(3 * u) + rng.normal(0, 0.3, rows), np.datetime64("NaT", "ms")
    omit = {"nan_policy": "omit"}
    fit = ps.local_polynomial(t, y, **omit)
    values, bandwidth = run(psd.local_polynomial(chunked(t), y, t[:9], **omit))
    assert_near(bandwidth, fit.bandwidth, 1.25)
    assert_allclose(values, fit.predict(t[:9]), atol=0.05)
    _, bandwidth = run(psd.kernel_density(chunked(t), t[0], **omit))
    assert_near(bandwidth, ps.kernel_density(t, **omit).bandwidth, 1.05)
    frame = pd.DataFrame({"t": t, "a": u + rng.normal(size=rows)})
    _, bandwidth = run(psd.kernel_density(frame, frame[:3], **omit))
    assert_near(bandwidth, ps.kernel_density(frame, **omit).bandwidth, 1.05)


@pytest.mark.usefixtures("_small_sketch")
def test_chunks_are_made_late_and_not_kept_between_the_passes():
    made, alive = [], []

    def make(block_id):
        block = np.random.default_rng(block_id).normal(size=1000)
        made.append(weakref.ref(block))
        alive.append(sum(ref() is not None for ref in made))
        return block

    x = da.map_blocks(make, chunks=((1000,) * 40,), meta=np.empty(0))
    lazy = psd.kernel_density(x, [0.0])
    assert not made
    lazy.compute()
    assert len(made) == 2 * 40 and max(alive) < 20


def test_no_rows():
    x = da.arange(10.0, chunks=3)
    with pytest.raises(ValueError, match="no row is left"):
        psd.kernel_density(x[x > 99], [0.0]).compute()


def test_a_cluster_with_persisted_rows_and_a_data_frame(rng):
    x = np.sort(rng.normal(size=200_000))
    y, at = np.sin(3 * x) + rng.normal(0, 0.3, len(x)), np.linspace(-2, 2, 50)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
        dask.config.set(scheduler=client),
    ):
        frame = dd.from_pandas(pd.DataFrame({"x": x, "y": y}), npartitions=5)
        curve = psd.local_polynomial(frame["x"], frame["y"].to_dask_array(), at)
        density = psd.kernel_density(chunked(x, 30_000).persist(), chunked(at, 20))
        curve, density = dask.compute(curve, density)
    assert_allclose(curve, ps.local_polynomial(x, y).predict(at), atol=0.005)
    assert_allclose(density, ps.kernel_density(x).pdf(at), rtol=1e-3)


@pytest.mark.parametrize("holder", ["array", "rechunked", "xarray", "frame"])
@pytest.mark.parametrize("bandwidth", ["auto", 0.1])
def test_one_thread_holds_a_few_chunks_at_a_time(holder, bandwidth):
    made, alive = [], []

    def make(number):
        block = np.random.default_rng(number).random((50, 2))
        made.append(weakref.ref(block))
        alive.append(sum(ref() is not None for ref in made))
        return block

    if holder == "frame":
        frame = dd.from_map(
            lambda k: pd.DataFrame(make(k), copy=False), range(30), meta={0: float, 1: float}
        )
        x, y = frame[0], frame[1]
    else:
        rows = da.map_blocks(
            lambda block_id: make(block_id), chunks=((50,) * 30, 2), meta=np.empty((0, 2))
        )
        x, y = rows[:, 0], rows[:, 1].rechunk(25 if holder == "rechunked" else 50)
        x, y = map(xr.DataArray, (x, y)) if holder == "xarray" else (x, y)
    lazy = psd.local_polynomial(x, y, da.linspace(0.2, 0.8, 4, chunks=2), bandwidth=bandwidth)
    assert not made
    assert_allclose(lazy.compute(), 0.5, atol=0.1)
    # The sketches of a few chunks this small are the chunks themselves.
    assert max(alive) < 10


def test_named_columns_of_lazy_frames_and_xarrays(rng):
    frame, options = (
        pd.DataFrame(rng.random((90, 2)), columns=["a", "b"]),
        {"bandwidth": {"b": 1, "a": 0.1}},
    )
    swapped, expected = frame[["b", "a"]], ps.kernel_density(frame, **options).pdf()
    for hold in lambda f: dd.from_pandas(f, 3), lambda f: xr.DataArray(f).chunk({"dim_0": 30}):
        assert_allclose(
            psd.kernel_density(hold(frame), hold(swapped), **options).compute(), expected
        )


def test_the_default_crosses_a_gap_without_a_step(rng):
    x = np.r_[rng.uniform(0, 1, 50_000), rng.uniform(3, 4, 50_000)]
    y, at = np.sin(2 * x) + rng.normal(0, 0.1, len(x)), np.linspace(0.9, 3.1, 1101)
    curve = psd.local_polynomial(da.from_array(x, 50_000), da.from_array(y, 50_000), at).compute()
    assert np.abs(np.diff(curve)).max() < 0.02
