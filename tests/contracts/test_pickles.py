"""Pickles from every released format must open, whole.

Running this file with a name, as in `format-2-groups`, writes the samples that no file of the
current format holds yet. Never rewrite an old one.
A file named after a commit was written by it, and holds everything else that first pickled then.
"""

import operator
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone

import pysmooth as ps
import pysmooth.dask as psd
from pysmooth._base import frozen

FOLDER = Path(__file__).parents[1] / "pickles"
FIRST, LATER = (pickle.loads((FOLDER / f"{c}.pickle").read_bytes()) for c in ("483763f", "fd3bf38"))
RELEASED = {part: FIRST[part] | LATER[part] for part in FIRST}
BACKFITTED = pickle.loads((FOLDER / "c4dae66-additive.pickle").read_bytes())
AT = np.array([[0.3, 0.4], [0.6, 0.5]])
LINE = AT[:, 0]
DATES = np.datetime64("2024-01-01") + np.array([10, 30]).astype("timedelta64[D]")


def samples():
    """Each fit, with the method and the arguments that show its results."""
    rng = np.random.default_rng(1)
    x, w = rng.random((80, 2)), rng.uniform(0.5, 2, 80)
    line, y = x[:, 0], np.sin(4 * x[:, 0]) + rng.normal(0, 0.3, 80)
    days = np.datetime64("2024-01-01") + (80 * line).astype("timedelta64[D]")
    gappy, labels = np.where(w < 0.6, np.nan, y), np.where(y > 0.4, "high", "low")
    matrix, many = [[0.4, 0.1], [0, 0.5]], rng.random((240, 2))
    rows = [[a, b] for a, b in zip(line.tolist(), labels.tolist(), strict=True)]
    with warnings.catch_warnings(action="ignore"):
        lopsided = ps.kernel_density(line, by=np.append(np.arange(79) % 2, 2))
    return {
        "groups": (ps.local_polynomial(line, y, by=np.c_[w > 1, x[:, 1] > 0.5]), "predict", LINE),
        "groups of densities": (lopsided, "pdf", LINE),
        "failed group": (lopsided[2], "pdf", LINE),
        "automatic": (ps.local_polynomial(x, gappy, weights=w, nan_policy="omit"), "predict", AT),
        "matrix": (
            ps.local_polynomial(x, np.c_[y, -y], degree=2, bandwidth=matrix),
            "gradient",
            AT,
        ),
        "dates": (ps.kernel_regression(days, y, kernel="biweight", fill_value=0), "predict", DATES),
        "adaptive": (ps.local_polynomial(line, y, bandwidth="adaptive"), "predict", LINE),
        "serial": (ps.local_polynomial(days, y + np.sin(40 * line)), "predict", DATES),
        "clusters": (ps.local_polynomial(line, y, clusters=np.arange(80) % 8), "predict", LINE),
        "lowess": (ps.lowess(line, y), "predict", LINE),
        "neighbors": (ps.knn_regression(x, y), "predict", AT),
        "cells": (ps.histogram_regression(line, y), "predict", LINE),
        "bins": (ps.histogram_regression(x, y, bins=[3, 2]), "predict", AT),
        "density": (ps.kernel_density(x, weights=w, bounds=[(0, 1), (0, None)]), "logpdf", AT),
        "correlated density": (ps.kernel_density(x @ matrix), "logpdf", AT @ matrix),
        "adaptive density": (ps.kernel_density(np.c_[line, y], bandwidth="adaptive"), "pdf", AT),
        "classifier": (ps.plugin_classifier(x, labels, priors=[0.3, 0.7]), "predict_proba", AT),
        "bayes": (ps.plugin_classifier(x, labels, ps.kernel_density), "predict_proba", AT),
        "many classes": (
            ps.plugin_classifier(many, np.arange(240) // 2, ps.knn_regression, k=3),
            "predict_proba",
            AT,
        ),
        "likelihood": (
            ps.local_likelihood(
                line, w > 1, family="poisson", exposure=w, clusters=np.arange(80) % 9
            ),
            "predict",
            LINE,
        ),
        "quantiles": (ps.local_quantile(x, y, q=[0.9, 0.2], weights=w), "predict", AT),
        "additive": (
            ps.additive_model(
                np.c_[x, w > 1],
                w > y + 1,
                family="binomial",
                clusters=np.arange(80) % 9,
                bandwidth=0.3,
            ),
            "effects",
        ),
        "additive pair": (ps.additive_model(rows, y, interactions=[(0, 1)]), "predict", rows[:2]),
        "additive surface": (ps.additive_model(x, y, interactions=[(0, 1)]), "gradient", AT),
        "additive levels": (ps.additive_model(rows, y, period={0: 1}), "predict", rows[:2]),
        "spline": (ps.smoothing_spline(days, np.exp(y), family="gamma"), "predict", DATES),
        "random effects": (
            ps.additive_model(
                np.c_[x, np.arange(80) % 9, np.arange(80) // 20],
                y + np.arange(80) % 9 * x[:, 1],
                random=[(2, 1), 3],
            ),
            "effects",
        ),
        "monotone counts": (
            ps.smoothing_spline(
                line, np.exp(3 * y).round(), family="negative_binomial", monotone="decreasing"
            ),
            "predict",
            LINE,
        ),
        "additive without rows": (
            psd.additive_model(
                da.from_array(np.c_[line, w > 1], (30, 2)),
                np.exp(y).round(),
                family="negative_binomial",
                clusters=np.arange(80) % 9,
            ),
            "effects",
            AT,
        ),
        "amounts": (ps.smoothing_spline(line, np.maximum(y, 0), family="tweedie"), "predict", LINE),
        "outcomes": (ps.local_likelihood(line, labels, family="binomial"), "predict", LINE),
        "varying": (ps.varying_coefficients(x, y, w, span="aicc"), "standard_errors", AT),
        "doubt": (ps.plugin_classifier(line, line > 0.5), "predict_proba", LINE),
        "index": (ps.NeighborIndex(x), "count", AT, {"radius": 0.2}),
        "index of singles": (
            ps.NeighborIndex(np.float32(x), metric="cosine"),
            "nearest",
            AT,
            {"k": 3},
        ),
        "sparse index": (ps.NeighborIndex(csr_array(x.round(1))), "nearest", AT, {"k": 3}),
        "neighbors by a norm": (ps.knn_regression(x, y, metric="manhattan"), "predict", AT),
        "sparse neighbors": (ps.knn_regression(csr_array(x), y, metric="cosine"), "predict", AT),
        "edges": (ps.histogram_regression(x, y, bins=[[0, 0.5, 0.9], 2]), "predict", AT),
        "table": (
            ps.local_polynomial(x, np.c_[y, -y], bandwidth=0.3).tabulate(tolerance=1e-3),
            "__call__",
            AT,
        ),
        "table of dates": (ps.kernel_density(days).tabulate(), "__call__", DATES),
        "cycle": (ps.local_polynomial(days, y, period=np.timedelta64(7, "D")), "predict", DATES),
        "places": (ps.kernel_density(80 * x, metric="earth"), "logpdf", 80 * AT),
        "places by neighbors": (ps.NeighborIndex(x, metric="sphere"), "count", AT, {"radius": 0.2}),
        "categories": (ps.kernel_regression(rows, y, bandwidth=0.2), "predict", rows[:2]),
        "categories by span": (ps.lowess(rows, y), "predict", rows[:2]),
        "moments on a cycle": (ps.local_moments(x, y, AT, bandwidth=0.3, period=1), "solve"),
        "responses with gaps": (
            ps.local_polynomial(line, np.c_[y, gappy], nan_policy="omit"),
            "predict",
            LINE,
        ),
        "moments with gaps": (
            ps.local_moments(x, np.c_[y, gappy], AT, bandwidth=0.3, nan_policy="omit"),
            "solve",
        ),
        "counted density": (
            ps.kernel_density(line, counts=np.ceil(w)),
            "logpdf",
            None,
            {"exclude_self": True},
        ),
        "moments": (ps.local_moments(x, y, AT, bandwidth=0.3), "solve"),
    } | {
        method: (ps.random_projection(6, 3, method=method, rng=0), "transform", np.eye(6))
        for method in ("orthonormal", "unit", "gaussian", "hadamard", "sparse")
    }


def ask(fit, method, at=None, options=None):
    return getattr(fit, method)(*([] if at is None else [at]), **options or {})


def record(fit, *call):
    names = ("bandwidth", "span", "k", "cv_score", "error")
    shown = {name: getattr(fit, name, None) for name in names}
    return {"pickle": pickle.dumps(fit, 4), "call": call, "result": ask(fit, *call), "shown": shown}


def saved_samples(version):
    files = [*FOLDER.glob(f"format-{version}.pickle"), *FOLDER.glob(f"format-{version}-*.pickle")]
    return {name: one for file in files for name, one in pickle.loads(file.read_bytes()).items()}


@pytest.fixture(scope="module")
def current():
    return samples()


@pytest.mark.parametrize("version", range(1, frozen.FORMAT_VERSION + 1))
def test_released_pickles_open_whole(version):
    released = saved_samples(version)
    assert released
    for name, saved in released.items():
        if name.startswith("additive") and version < 6:
            # These are refitted as splines, so they agree only roughly; see also below.
            with pytest.warns(ps.SmoothingWarning, match="moved slightly"):
                fit = pickle.loads(saved["pickle"])
            moved = ask(fit, *saved["call"]) - saved["result"]
            assert np.sqrt(np.mean(moved**2)) < 0.5 * np.sqrt(np.mean(saved["result"] ** 2)), name
            np.testing.assert_equal(fit.bandwidth, saved["shown"]["bandwidth"])
            continue
        fit = pickle.loads(saved["pickle"])
        np.testing.assert_allclose(
            ask(fit, *saved["call"]), saved["result"], 1e-9, 1e-12, err_msg=name
        )
        for attribute, value in saved["shown"].items():
            np.testing.assert_equal(getattr(fit, attribute, None), value)


@pytest.mark.parametrize("name", BACKFITTED["fits"])
def test_a_backfitted_additive_model_is_refitted_once_and_barely_moves(name):
    saved = BACKFITTED["fits"][name]
    with pytest.warns(ps.SmoothingWarning, match="moved slightly") as caught:
        fit = pickle.loads(saved["pickle"])
    assert len(caught) == 1 and fit.terms == saved["terms"] and list(fit.linear) == saved["linear"]
    assert set(fit.degree.values()) == {saved["degree"]}
    np.testing.assert_equal(fit.bandwidth, saved["bandwidth"])
    assert np.sqrt(np.mean((fit.predict() - saved["predictions"]) ** 2)) < 0.15 * saved["noise"]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(), fit.predict())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_backfitted_groups_and_regressors_open():
    groups, regressor = BACKFITTED["groups"], BACKFITTED["regressor"]
    released = RELEASED["estimators"]["AdditiveRegressor"]
    with pytest.warns(ps.SmoothingWarning, match="moved slightly"):
        fits, estimator, first = (pickle.loads(s["pickle"]) for s in (groups, regressor, released))
    moved = ask(first, released["method"], released["at"]) - released["result"]
    assert np.abs(moved).max() < 0.25 * np.std(released["y"])
    assert np.std(fits.predict() - groups["predictions"]) < 0.05
    for model in estimator, clone(estimator).fit(regressor["x"], regressor["y"]):
        assert np.std(model.predict(regressor["x"]) - regressor["predictions"]) < 0.05


@pytest.mark.parametrize("name", RELEASED["results"])
def test_released_results_open_whole(name):
    saved = RELEASED["results"][name]
    result = pickle.loads(saved["pickle"])
    assert type(result).__name__ == name
    for field, value in saved["fields"].items():
        np.testing.assert_array_equal(getattr(result, field), value)


@pytest.mark.parametrize("name", RELEASED["names"])
def test_released_functions_and_classes_are_found(name):
    assert pickle.loads(RELEASED["names"][name]) is operator.attrgetter(name)(ps)


@pytest.mark.parametrize("name", RELEASED["columns"])
def test_released_fits_keep_their_kinds_of_column(name):
    saved = RELEASED["columns"][name]
    fit = pickle.loads(saved["pickle"])
    np.testing.assert_allclose(ask(fit, saved["method"]), saved["result"], 1e-9)
    assert repr(fit) == saved["repr"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", sorted(RELEASED["estimators"].keys() - {"AdditiveRegressor"}))
def test_released_estimators_answer_clone_and_fit_again(name):
    saved = RELEASED["estimators"][name]
    estimator = pickle.loads(saved["pickle"])
    for model in estimator, clone(estimator).fit(saved["x"], saved["y"]):
        np.testing.assert_allclose(ask(model, saved["method"], saved["at"]), saved["result"], 1e-9)


def test_every_kind_has_a_sample_and_round_trips_to_the_bit(current):
    saved = saved_samples(frozen.FORMAT_VERSION)
    assert {pickle.loads(one["pickle"])._kind for one in saved.values()} == set(frozen._KINDS)
    for fit, *call in current.values():
        copy = pickle.loads(pickle.dumps(fit))
        np.testing.assert_array_equal(ask(copy, *call), ask(fit, *call))
        assert repr(copy) == repr(fit)


@pytest.mark.unsanitized
def test_a_pickle_opens_in_a_fresh_process(current):
    source = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    fit = current["bayes"][0]
    shown = subprocess.check_output([sys.executable, "-c", source], input=pickle.dumps(fit))
    assert shown.decode().strip() == repr(fit)


def test_a_newer_format_asks_for_an_upgrade(current):
    restore, (kind, version, state) = current["lowess"][0].__reduce__()
    with pytest.raises(ValueError, match="upgrade pysmooth"):
        restore(kind, version + 1, state)


def damaged_versions(value):
    """What may stand in place of one value of a state, by name."""
    damages = {"None": None, "text": "junk", "-1": -1, "NaN": np.nan, "3 by 3": np.zeros((3, 3))}
    if isinstance(value, np.ndarray) and value.ndim:
        damages |= {
            "shorter": value[1:],
            "empty": value[:0],
            "another axis": value[..., None],
            "wider": np.concatenate([value, value], axis=-1),
        }
        if value.dtype.kind in "if":
            damages |= {"scaled": value * 10**6, "negated": -value - 1, "NaNs": value * np.nan}
    return damages


# These changes can give the valid state of another fit, so no check could detect them.
OPTIONAL = (
    "bins",
    "bounds",
    "correlation",
    "counts",
    "priors",
    "sizes",
    "steps",
    "weights",
    "x_details",
)
OTHER_VALUES = {
    *((key, "None") for key in OPTIONAL),
    ("origin", "-1"),
    ("x", "shorter"),
    ("coefficients", "NaNs"),
}
OTHER_SHAPE = {("y", "wider"), ("kept", "shorter"), ("matrix", "wider")}
OTHER_INPUT_WIDTH = {("matrix", "shorter"), ("matrix", "3 by 3")}


def harm(fit, call, expected, key, damage):
    """What is wrong with a fit that was restored from a damaged state, or None."""
    if (key, damage) in OTHER_INPUT_WIDTH and isinstance(fit, ps.Projection):
        call = [call[0], np.eye(fit.dim)]
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = np.asarray(ask(fit, *call))
        except ValueError as error:
            return f"it opens, and raises later: {error}"
        again = ask(pickle.loads(pickle.dumps(fit)), *call)
    reshaped = (key, damage) in OTHER_SHAPE | OTHER_INPUT_WIDTH
    if not (reshaped or (key, damage) in OTHER_VALUES or damage in ("scaled", "negated")):
        return None if np.array_equal(result, expected, equal_nan=True) else "the result changes"
    if others := [one for one in caught if one.category is not ps.SmoothingWarning]:
        return f"it warns: {others[0].message}"
    if not reshaped and result.shape != expected.shape:
        return "the result changes its shape"
    # Tables and gradients are NaN wherever they have no estimate, without a warning.
    may_be_nan = caught or call[0] in ("__call__", "gradient") or np.isnan(expected).any()
    if np.isinf(result).any() or (np.isnan(result).any() and not may_be_nan):
        return "the result is not finite, and there is no warning"
    return None if np.array_equal(again, result, equal_nan=True) else "a copy gives another result"


def test_a_damaged_state_is_refused_or_harmless(current):
    """A state that opens gives the same result, or else is that of another sound fit."""
    faults = []
    for name, (fit, *call) in current.items():
        restore, (kind, version, state) = fit.__reduce__()
        expected = np.asarray(ask(fit, *call))
        with pytest.raises(ValueError, match="damaged"):
            restore(kind, version, dict(list(state.items())[1:]))
        for key, value in state.items():
            for damage, replacement in damaged_versions(value).items():
                try:
                    with warnings.catch_warnings(action="ignore"):
                        restored = restore(kind, version, state | {key: replacement})
                except ValueError as error:
                    assert "damaged" in str(error)
                    continue
                if fault := harm(restored, call, expected, key, damage):
                    faults.append(f"{name}, with {key} as {damage}: {fault}")
    assert not faults, "\n".join(faults)


if __name__ == "__main__":
    old = saved_samples(frozen.FORMAT_VERSION)
    new = {name: record(*sample) for name, sample in samples().items() if name not in old}
    with (FOLDER / f"{sys.argv[1]}.pickle").open("xb") as file:
        pickle.dump(new, file, 4)
