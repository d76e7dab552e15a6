"""What the models share must hold in each of them."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pysmooth as ps
from pysmooth._base import frozen
from pysmooth._base.runtime import make_run
from pysmooth._data.description import Description
from pysmooth._data.reader import read_rows
from pysmooth._fit.base import Fit
from pysmooth._models.likelihood.objective import Deviance
from pysmooth._models.quantile.objective import CheckLoss
from pysmooth._noise.families import FAMILIES
from pysmooth._noise.noise import Noise
from pysmooth._select.held_out import HeldOut
from pysmooth._select.squared_error import SquaredError
from pysmooth._select.unknowns import WindowUnknowns
from pysmooth._windows.window import read_window


@pytest.mark.parametrize("kind", ["independent", "tied"])
def test_the_unit_that_is_held_out_survives_thinning(kind, rng):
    x = rng.random((300, 2)).repeat(2, axis=0)
    data = HeldOut(read_rows(x, x[:, 0], "raise"), make_run(1), Noise(kind))
    for part in data, data.fewer_locations(100), data.fewer_rows(500):
        assert part.by_location == (kind == "tied")


def test_independent_noise_changes_a_large_search(rng):
    x = rng.random((8500, 2)).repeat(2, axis=0)
    y = np.sin(5 * x[:, 0]) + rng.normal(0, 0.3, 8500).repeat(2)
    rows, locations = (
        ps.local_polynomial(x, y, degree=2, noise=n) for n in ("independent", "tied")
    )
    # A held-out row is foretold by its twin, but a held-out location is not.
    assert rows.cv_score < 0.9 * locations.cv_score


@pytest.mark.parametrize(
    "objective", [SquaredError(), Deviance(FAMILIES["gamma"]), CheckLoss(np.array(0.5), 200)]
)
def test_a_choice_is_scaled_to_more_rows_alike_in_every_model(objective, rng):
    x = np.c_[rng.random((200, 2)), rng.integers(0, 3, 200)]
    rows = read_rows(x, 1 + x[:, 0], "raise", Description(categorical=[2]))
    window = read_window(rows.layout, 1, "auto", None, None, None)
    unknowns = WindowUnknowns(window, HeldOut(rows, make_run(1)), 2, objective)
    best = np.array([0.2, unknowns.high[1], 0.2])
    # One column counts, so lengths fall as the fifth root of the rows, and λ as its square.
    assert_allclose(unknowns.scaled(best, best, 1 / 32), [0.1, best[1], 0.05])


def test_a_classifier_migrates_its_regression_from_its_own_format(rng):
    x = np.c_[rng.random(90), np.arange(90) % 3]
    options = {"span": 0.5, "bandwidth": {1: 0.1}, "categorical": [1]}
    fit = ps.plugin_classifier(x, rng.random(90) < x[:, 1] / 2, ps.local_polynomial, **options)
    kind, _, state = fit.__reduce__()[1]
    lambdas = state.pop("lambdas")
    state["x_details"] = (state["x_details"][0], state["x_details"][1] | {"pooling": lambdas[1]})
    assert_allclose(frozen.restore(kind, 4, state).predict_proba(), fit.predict_proba())


def test_lowess_does_not_take_a_rare_class_for_outliers(rng):
    x = rng.random(2000)
    fit = ps.plugin_classifier(x, rng.random(2000) < 0.175, ps.lowess)
    assert_allclose(fit.predict_proba([0.3, 0.7])[:, 1], 0.175, atol=0.04)


def test_every_method_that_takes_queries_is_declared_for_groups():
    for name in ps.__all__:
        kind = getattr(ps, name)
        if isinstance(kind, type) and issubclass(kind, Fit) and kind is not ps.ClassifierFit:
            methods = inspect.getmembers(kind, inspect.isfunction)
            taking = {n for n, f in methods if list(inspect.signature(f).parameters)[1:2] == ["at"]}
            own = {n for n in taking if not n.startswith("_") and n not in vars(ps.GroupedFit)}
            assert own == set(kind._by_query), name


def test_a_span_refuses_a_named_selector(rng):
    with pytest.raises(ValueError, match="span or bandwidth"):
        ps.local_polynomial(*rng.random((2, 50)), span=0.5, bandwidth="cv")


def test_a_missing_cluster_survives_a_pickle(rng):
    x, y = rng.random((2, 60))
    clusters = np.where(np.arange(60) < 5, np.nan, np.arange(60) % 7)
    fit = ps.local_quantile(x, y, clusters=clusters, nan_policy="omit", bandwidth=0.5)
    assert_allclose(pickle.loads(pickle.dumps(fit)).interval().upper, fit.interval().upper)
