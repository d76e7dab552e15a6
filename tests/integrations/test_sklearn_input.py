"""The scikit-learn estimators treat missing values, fills and clusters alike."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.model_selection import GridSearchCV

import pysmooth as ps
import pysmooth.sklearn as pss

ROWS = np.arange(60)
T = np.random.default_rng(0).random(60)
KIND = np.array(["a", "b", "c"], dtype=object)[ROWS % 3]
Y = 1.0 * (np.random.default_rng(1).random(60) < T)
# Each regressor, with its function and the defaults in which it differs from that.
REGRESSORS = {
    pss.LocalPolynomialRegressor: (ps.local_polynomial, {}),
    pss.LocalLikelihoodRegressor: (ps.local_likelihood, {"family": "poisson"}),
    pss.LocalQuantileRegressor: (ps.local_quantile, {}),
    pss.AdditiveRegressor: (ps.additive_model, {}),
    pss.NeighborsRegressor: (ps.knn_regression, {}),
    pss.HistogramRegressor: (ps.histogram_regression, {}),
}
MODELS = [*REGRESSORS, pss.AdditiveClassifier, pss.PluginClassifier, pss.KernelDensity]


def taking(parameter):
    return [model for model in MODELS if parameter in model().get_params()]


def spoiled(values, entry):
    values = values.copy()
    values[7] = entry
    return values


def query_methods(model):
    names = ("predict", "predict_proba", "score_samples")
    return [getattr(model, name) for name in names if hasattr(model, name)]


def refused(name):
    return pytest.raises(ValueError, match=rf"^{name} is missing .* row 7\); remove those rows")


@pytest.mark.parametrize("entry", [np.nan, np.inf])
@pytest.mark.parametrize("model", taking("period"))
def test_a_cycle_refuses_an_incomplete_query(model, entry):
    for method in query_methods(model(period=1).fit(T[:, None], Y)):
        with refused("X"):
            method(spoiled(T, entry)[:, None])


@pytest.mark.parametrize(
    "container",
    [
        lambda t, kind: pd.DataFrame({"t": t, "kind": kind}),
        lambda t, kind: pd.DataFrame({"t": t, "kind": kind}).convert_dtypes(),
        lambda t, kind: pd.DataFrame({"t": t, "kind": pd.Categorical(kind)}),
        lambda t, kind: pl.DataFrame({"t": t, "kind": kind.tolist()}),
        lambda t, kind: np.c_[t, kind],
    ],
    ids=["pandas", "nullable", "categorical", "polars", "objects"],
)
@pytest.mark.parametrize("model", taking("categorical"))
def test_a_text_column_refuses_missing_values_in_rows_and_queries(model, container):
    fitted = model().fit(container(T, KIND), Y)
    for X in container(spoiled(T, np.nan), KIND), container(T, spoiled(KIND, None)):
        for call in (*query_methods(fitted), lambda X: model().fit(X, Y)):
            with refused("X"):
                call(X)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_dates_stay_dates_beside_numbers(container):
    X = container({"day": np.datetime64("2024-01-01", "us") + ROWS.astype("m8[D]"), "dose": T % 1})
    bandwidth = {"day": np.timedelta64(5, "D"), "dose": 1}
    found = pss.LocalPolynomialRegressor(bandwidth=bandwidth).fit(X, Y).predict(X)
    assert_array_equal(found, ps.local_polynomial(X, Y, bandwidth=bandwidth).predict(X))


def test_a_missing_time_is_refused():
    times = np.datetime64("2024-01-01T00") + ROWS.astype("m8[h]")
    model = pss.LocalPolynomialRegressor(period=np.timedelta64(1, "D")).fit(times[:, None], Y)
    with refused("X"):
        model.predict(spoiled(times, np.datetime64("NaT", "h"))[:, None])


@pytest.mark.parametrize("model", MODELS)
def test_every_argument_of_fit_gets_advice_that_works(model):
    X, parameters = T[:, None], inspect.signature(model.fit).parameters
    for name in {"sample_weight", "clusters"} & parameters.keys():
        with refused(name):
            model().fit(X, Y, **{name: spoiled(1.0 + ROWS % 6, np.nan)})
    if model in taking("period") and model is not pss.KernelDensity:
        with refused("y"):
            model(period=1).fit(X, spoiled(Y, np.nan))


def test_a_subclass_may_omit_missing_rows():
    class Omitting(pss.LocalLikelihoodRegressor):
        def __init__(self, nan_policy="omit"):
            super().__init__(period=100, bandwidth=1, kernel="uniform")
            self.nan_policy = nan_policy

    X, y, weights = [[0], [1], [np.nan], [2], [3]], [1, 3, 50, np.nan, 70], [1, 1, 1, 1, np.nan]
    assert Omitting().fit(X, y, weights).predict([[50]]).tolist() == [2]


@pytest.mark.parametrize("model", taking("fill_value"))
def test_every_regressor_takes_the_same_fill_values(model):
    options = {"bandwidth": 1} | ({"kernel": "uniform"} if model in taking("kernel") else {})
    overall = 2 if model is pss.LocalQuantileRegressor else 4
    assert model().fill_value == "overall"
    for fill_value, expected in ("overall", overall), ("mean", 4), (-1, -1):
        fitted = model(fill_value=fill_value, **options).fit([[0], [1], [2]], [1, 2, 9])
        assert pickle.loads(pickle.dumps(fitted)).predict([[9]]).tolist() == [expected]
    with pytest.raises(ValueError, match=r"fill_value .*overall.*mean"):
        model(fill_value="median").fit([[0], [1], [2]], [1, 2, 9])


@pytest.mark.parametrize("model", REGRESSORS)
def test_a_regressor_takes_clusters_if_its_function_does(model):
    function, defaults = REGRESSORS[model]
    X, y, clusters = T[:, None], Y + T, ROWS // 5
    if "clusters" not in inspect.signature(function).parameters:
        with pytest.raises(TypeError, match=f"{model.__name__}.*clusters"):
            model().fit(X, y, clusters=clusters)
        return
    limits = model().fit(X, y, clusters=clusters).fit_.interval(X).upper
    assert_array_equal(limits, function(X, y, clusters=clusters, **defaults).interval(X).upper)
    assert not np.allclose(limits, function(X, y, **defaults).interval(X).upper)


def test_a_search_splits_the_clusters_with_the_rows():
    search = GridSearchCV(pss.LocalQuantileRegressor(), {"degree": [1]}, cv=2, error_score="raise")
    fit = search.fit(T[:, None], Y + T, clusters=ROWS // 5).best_estimator_.fit_
    assert fit.cv_score == ps.local_quantile(T, Y + T, clusters=ROWS // 5).cv_score


def test_a_subclass_that_fixes_the_family_fits_that_family():
    class Counts(pss.AdditiveRegressor):
        def __init__(self):
            super().__init__(family="poisson")

    X = T[:, None]
    expected = ps.additive_model(X, Y, family="poisson").predict(X)
    assert_array_equal(Counts().fit(X, Y).predict(X), expected)


def test_neighbors_take_dense_and_sparse_queries_after_either_fit():
    X = np.c_[T, Y]
    expected = ps.knn_regression(X, T, k=3).predict(X)
    for rows in X, csr_array(X):
        for queries in X, csr_array(X):
            assert_allclose(pss.NeighborsRegressor(k=3).fit(rows, T).predict(queries), expected)


def test_a_negative_weight_is_refused_though_one_class_has_all_the_weight():
    with pytest.raises(ValueError, match="negative"):
        pss.PluginClassifier().fit([[0], [1], [2]], [4, 7, 7], sample_weight=[0, 2, -1])
