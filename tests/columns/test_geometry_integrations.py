"""Cycles, places and categories through scikit-learn and Dask."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from reference.geometry_definitions import CASES
from sklearn.model_selection import cross_val_score

import pysmooth as ps
import pysmooth.dask as psd
from pysmooth import sklearn as pss
from pysmooth.dask import _regression_choice, _sketch


@pytest.fixture
def table(rng):
    hours = np.datetime64("2024-01-01") + rng.integers(0, 10**5, 150).astype("m8[m]")
    frame = pd.DataFrame({"when": hours, "kind": rng.choice(list("abc"), 150)})
    y = np.cos(frame["when"].dt.hour * np.pi / 12) + (frame["kind"] == "b")
    return frame, y + rng.normal(0, 0.1, 150), {"period": {"when": np.timedelta64(1, "D")}}


def test_scikit_learn_takes_frames_as_they_are(table):
    frame, y, options = table
    model = pss.LocalPolynomialRegressor(**options)
    assert cross_val_score(model, frame, y, cv=3).min() > 0.9
    expected = ps.local_polynomial(frame, y, **options).predict(frame)
    np.testing.assert_array_equal(model.fit(frame, y).predict(frame), expected)
    assert model.feature_names_in_.tolist() == ["when", "kind"]
    classifier = pss.PluginClassifier(**options).fit(frame, y > 0.5, sample_weight=2)
    assert classifier.score(frame, y > 0.5) > 0.9
    density = pss.KernelDensity().fit(frame[["kind"]])
    assert np.exp(
        density.score_samples(pd.DataFrame({"kind": list("abc")}))
    ).sum() == pytest.approx(1)


def test_scikit_learn_takes_a_metric(rng):
    x, y = CASES["earth"][0].draw(rng, 90), rng.normal(size=90)
    found = pss.NeighborsRegressor(k=4, metric="earth").fit(x, y).predict(x)
    np.testing.assert_array_equal(found, ps.knn_regression(x, y, k=4, metric="earth").predict(x))
    with pytest.raises(ValueError, match="latitude then longitude"):
        pss.KernelDensity(metric="earth").fit(pd.DataFrame(x, columns=["lng", "lat"]))


@pytest.mark.parametrize("case", ["cycle", "torus", "earth"])
def test_chunks_give_the_result_in_memory(case, rng):
    columns, bandwidth = CASES[case]
    x, y, at = columns.draw(rng, 400), rng.normal(size=400), columns.draw(rng, 12)
    options, chunked = columns.options(categories=False), da.from_array(x, chunks=(150, -1))
    for size in bandwidth, "auto":
        expected = ps.local_polynomial(x, y, bandwidth=size, **options).predict(at)
        found = psd.local_polynomial(chunked, y, at, bandwidth=size, **options)
        np.testing.assert_allclose(found.compute(), expected, atol=1e-9)
        expected = ps.kernel_density(x, bandwidth=size, **options).pdf(at)
        found = psd.kernel_density(chunked, at, bandwidth=size, **options)
        np.testing.assert_allclose(found.compute(), expected, 1e-9)
    counts = psd.count_neighbors(chunked, at, radius=bandwidth[0], **options).compute()
    np.testing.assert_array_equal(counts, ps.count_neighbors(x, at, radius=bandwidth[0], **options))


@pytest.mark.parametrize("metric", ["euclidean", "sphere"])
def test_a_sketch_chooses_about_as_one_machine_does(metric, rng, monkeypatch):
    for module in _sketch, _regression_choice:
        monkeypatch.setattr(module, "capacity", lambda columns: 700)
    if metric == "sphere":
        x, options = rng.normal([0, 180], 10, (3000, 2)), {"metric": metric}
        y = np.sin(x[:, 1] / 6)
    else:
        y = np.sin((minutes := rng.normal(0, 200, 3000)) * np.pi / 360)
        x = (
            np.datetime64("2024-01-01")
            + minutes.astype("m8[m]")
            + rng.integers(99, size=3000).astype("m8[D]")
        )
        options = {"period": np.timedelta64(1, "D")}
    y, at, chunked = y + rng.normal(0, 0.2, 3000), x[:40], da.from_array(x, chunks=1000)
    expected = ps.local_polynomial(x, y, **options).predict(at)
    assert (
        np.median(abs(psd.local_polynomial(chunked, y, at, **options).compute() - expected)) < 0.02
    )
    expected = ps.kernel_density(x, **options).pdf(at)
    np.testing.assert_allclose(psd.kernel_density(chunked, at, **options).compute(), expected, 0.1)


def test_chunks_refuse_what_they_would_misread(table):
    times = table[0]["when"].dt.tz_localize("Asia/Tokyo")
    with pytest.raises(ValueError, match=r"time zone.* period"):
        psd.kernel_density(
            da.from_array(times.to_numpy("M8[us]")), times, period=np.timedelta64(1, "D")
        )
    with pytest.raises(ValueError, match="latitude then longitude"):
        psd.count_neighbors(
            pd.DataFrame({"lon": [1.0], "lat": [2.0]}), None, radius=1, metric="earth"
        )
