import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.base import clone
from sklearn.cluster import SpectralClustering
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import (
    check_sample_weight_equivalence_on_dense_data,
    parametrize_with_checks,
)

import pysmooth as ps
import pysmooth.sklearn as pss

ESTIMATORS = [getattr(pss, name)() for name in pss.__all__]


def expected_failures(estimator):
    if isinstance(estimator, pss.NeighborsRegressor):
        checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
        return dict.fromkeys(checks, "k counts rows")
    return {}


# The checks' tiny, noiseless data sets earn the warnings about doubtful fits.
@pytest.mark.filterwarnings("ignore::pysmooth.SmoothingWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_the_checks_of_scikit_learn(estimator, check):
    compares_weights = check.func is check_sample_weight_equivalence_on_dense_data
    if compares_weights and isinstance(estimator, pss.AdditiveClassifier):
        # This check fits six models of 30 columns, which is slow if all of them are smooth.
        estimator = pss.AdditiveClassifier(linear=range(2, 30))
    check(estimator)


@pytest.mark.parametrize(
    "estimator",
    [
        pss.HistogramRegressor(bins=2),
        pss.PluginClassifier(bandwidth=1),
        pss.LocalPolynomialRegressor(bandwidth=1, degree=0),
    ],
)
def test_at_a_given_bandwidth_weights_equal_repeated_rows(estimator):
    check_sample_weight_equivalence_on_dense_data(type(estimator).__name__, estimator)


@pytest.fixture
def data(rng):
    x = rng.random((300, 2))
    return x, np.sin(6 * x[:, 0]) + rng.normal(0, 0.2, 300)


@pytest.mark.parametrize(
    ("adapter", "function", "options"),
    [
        (pss.LocalPolynomialRegressor, ps.local_polynomial, {"degree": 2, "span": 0.4}),
        (pss.LocalPolynomialRegressor, ps.local_polynomial, {}),
        (pss.NeighborsRegressor, ps.knn_regression, {"k": 7}),
        (pss.HistogramRegressor, ps.histogram_regression, {"bins": 4}),
    ],
)
def test_regressors_equal_their_functions(rng, data, adapter, function, options):
    weights = rng.random(300)
    actual = adapter(**options).fit(*data, sample_weight=weights).predict(data[0][:50])
    expected = function(*data, weights=weights, **options).predict(data[0][:50])
    np.testing.assert_array_equal(actual, expected)


def test_empty_windows_get_the_weighted_mean_unless_told_otherwise():
    x, y = [[0], [1]], [[0, 10], [4, 30]]
    model = pss.LocalPolynomialRegressor(bandwidth=1, kernel="uniform")
    assert model.fit(x, y, sample_weight=[3, 1]).predict([[9]]).tolist() == [[1, 15]]
    assert model.set_params(fill_value=-1).fit(x, y).predict([[9]]).tolist() == [[-1, -1]]
    with pytest.warns(ps.SmoothingWarning):
        assert np.isnan(model.set_params(fill_value=None).fit(x, y).predict([[9]])).all()
    with pytest.raises(ValueError, match="fill_value"):
        model.set_params(fill_value="median").fit(x, y)


def test_the_density_equals_its_function(data):
    x = data[0]
    model = pss.KernelDensity(bounds=(0, 1)).fit(x)
    np.testing.assert_array_equal(
        model.score_samples(x), ps.kernel_density(x, bounds=(0, 1)).logpdf(x)
    )
    np.testing.assert_array_equal(model.sample(5, random_state=1), model.sample(5, random_state=1))
    assert pss.KernelDensity().fit(x[:, :1]).sample(3).shape == (3, 1)


@pytest.mark.parametrize(
    ("estimator", "name", "best", "others"),
    [
        (pss.LocalPolynomialRegressor(), "bandwidth", 0.3, [0.02, 5]),
        (pss.NeighborsRegressor(), "k", 8, [1, 150]),
        (pss.HistogramRegressor(), "bins", 6, [1, 50]),
        (pss.KernelDensity(), "bandwidth", 0.3, [0.02, 5]),
    ],
)
def test_a_parallel_search_over_a_pipeline(data, estimator, name, best, others):
    pipeline = make_pipeline(StandardScaler(), estimator)
    key = f"{pipeline.steps[-1][0]}__{name}"
    search = GridSearchCV(pipeline, {key: [*others, best]}, n_jobs=2, error_score="raise")
    assert search.fit(*data).best_params_ == {key: best}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"estimator": ps.kernel_density, "priors": [3, 1]},
        {"estimator": ps.knn_regression, "k": 9},
    ],
)
def test_the_classifier_equals_its_function(data, options):
    x, labels = data[0], np.where(data[1] > 0, "up", "down")
    model, fit = (
        pss.PluginClassifier(**options).fit(x, labels),
        ps.plugin_classifier(x, labels, **options),
    )
    np.testing.assert_array_equal(model.predict_proba(x), fit.predict_proba(x))
    np.testing.assert_array_equal(model.predict(x), fit.predict(x))


def test_a_parallel_search_over_the_classifiers_estimators(data):
    grid = [
        {"estimator": [ps.kernel_density], "bandwidth": [100]},
        {"estimator": [ps.knn_regression], "k": [9]},
    ]
    search = GridSearchCV(pss.PluginClassifier(), grid, n_jobs=2, error_score="raise")
    assert search.fit(data[0], data[1] > 0).best_params_ == {"estimator": ps.knn_regression, "k": 9}


def test_a_projection_gives_named_columns(rng):
    frame = pd.DataFrame(rng.normal(size=(40, 9)), index=range(5, 45)).add_prefix("x")
    pipeline = make_pipeline(StandardScaler(), pss.RandomProjection(2, random_state=0))
    result = pipeline.set_output(transform="pandas").fit_transform(frame)
    assert list(result.columns) == ["randomprojection0", "randomprojection1"]
    assert result.index.equals(frame.index)


@pytest.mark.parametrize("method", ["orthonormal", "unit", "gaussian", "hadamard"])
def test_an_automatic_projection_keeps_distances(method):
    x = scipy.sparse.csr_array(np.eye(40, 2000))
    model = pss.RandomProjection(eps=0.4, method=method, random_state=0)
    z = model.fit_transform(x)
    ratios = ps.distortion(x.toarray(), z)
    assert z.shape[1] == model.n_components_ < 400 and 0.6 < ratios.min < ratios.max < 1.4
    np.testing.assert_allclose(model.transform(model.inverse_transform(z)), z, atol=1e-12)


def test_the_fit_knows_the_names_of_the_columns(rng):
    frame = pd.DataFrame({"a": rng.random(50), "b": 100 * rng.random(50)})
    model = pss.LocalPolynomialRegressor(bandwidth={"b": 20, "a": 0.2}).fit(frame, frame["b"])
    assert model.fit_.bandwidth.tolist() == [0.2, 20]
    np.testing.assert_allclose(model.fit_.predict(frame[["b", "a"]]), frame["b"])


@pytest.mark.parametrize("estimator", [ps.kernel_regression, ps.kernel_density, ps.knn_regression])
@pytest.mark.parametrize("priors", [None, [1, 5, 3], {"a": 1, "b": 5, "c": 3}, [1, 3]])
def test_a_class_without_weight_keeps_its_column(data, estimator, priors):
    x, labels = data[0], np.array(list("abc"), dtype=object)[np.digitize(data[1], [-0.5, 0.5])]
    kept = labels != "b"
    model = pss.PluginClassifier(estimator, priors=priors).fit(x, labels, sample_weight=kept)
    rest = ps.plugin_classifier(x[kept], labels[kept], estimator, priors=priors and [1, 3])
    assert model.classes_.tolist() == ["a", "b", "c"]
    np.testing.assert_allclose(model.predict_proba(x), np.insert(rest.predict_proba(x), 1, 0, 1))
    np.testing.assert_array_equal(model.predict(x), rest.predict(x))


def test_the_only_class_with_weight_is_certain():
    model = pss.PluginClassifier().fit([[0], [1], [2]], [4, 7, 7], sample_weight=[0, 1, 1])
    assert model.predict_proba([[0]]).tolist() == [[0, 1]]
    assert model.predict([[0]]).tolist() == [7]
    with pytest.raises(ValueError, match="sample_weight is missing"):
        model.fit([[0], [1], [2]], [4, 7, 7], sample_weight=[np.nan, 1, 1])


@pytest.mark.parametrize("classes", [2, 3])
def test_ensembles_survive_a_rare_class(data, classes):
    x, labels = data[0], np.append(0, 1 + (data[1][1:] > 0) * (classes - 2))
    member = pss.PluginClassifier(bandwidth=0.1)
    bagged = BaggingClassifier(member, random_state=0).fit(x, labels)
    voted = VotingClassifier([("ours", member), ("tree", DecisionTreeClassifier())], voting="soft")
    for model in bagged, voted.fit(x, labels, sample_weight=1.0 * (labels > 0)):
        np.testing.assert_allclose(model.predict_proba(x).sum(axis=1), 1)
        assert model.score(x, labels) > 0.8


@pytest.mark.parametrize(
    ("parent", "fixed"),
    [
        (pss.LocalPolynomialRegressor, {"degree": 2, "bandwidth": 0.3}),
        (pss.LocalLikelihoodRegressor, {"family": "binomial", "bandwidth": 0.3}),
        (pss.LocalQuantileRegressor, {"q": 0.8, "bandwidth": 0.3}),
        (pss.AdditiveRegressor, {"family": "poisson"}),
        (pss.NeighborsRegressor, {"k": 3}),
        (pss.HistogramRegressor, {"bins": 3}),
        (pss.PluginClassifier, {"estimator": ps.knn_regression, "k": 3}),
        (pss.KernelDensity, {"kernel": "biweight"}),
    ],
)
def test_subclasses_and_a_scalar_weight(data, parent, fixed):
    class Child(parent):
        def __init__(self, note="its own"):
            super().__init__(**fixed)
            self.note = note

    x, y = data[0], 1 * (data[1] > 0)
    method = "score_samples" if parent is pss.KernelDensity else "predict"
    expected = getattr(parent(**fixed).fit(x, y), method)(x)
    for weight in None, 3, np.float32(0.5), np.array(2.0):
        model = clone(Child()).fit(x, y, sample_weight=weight)
        np.testing.assert_allclose(getattr(model, method)(x), expected, atol=1e-9)
    with pytest.raises(ValueError, match="negative"):
        Child().fit(x, y, sample_weight=-1)


def test_a_subclass_may_add_an_option_of_the_function():
    class Shifted(pss.PluginClassifier):
        def __init__(self, origin=1):
            super().__init__(ps.histogram_regression, bandwidth=2)
            self.origin = origin

    assert Shifted().fit([[0], [1]], [0, 1]).predict([[0], [1]]).tolist() == [0, 1]


def test_neighbors_within_a_radius_feed_graph_routines(data):
    graph = ps.NeighborIndex(data[0]).within(radius=0.3)
    assert graph.indices.dtype == graph.indptr.dtype == np.int32
    assert minimum_spanning_tree(graph).nnz == 299
    graph.data = np.exp(-graph.data)
    assert set(SpectralClustering(2, affinity="precomputed").fit_predict(graph)) == {0, 1}


def test_noise_and_clusters_reach_the_fit(rng):
    x, y, clusters = rng.random((90, 1)), rng.normal(size=90), np.arange(90) % 9
    estimator = pss.LocalPolynomialRegressor().fit(x, y, clusters=clusters)
    assert estimator.fit_.cv_score == ps.local_polynomial(x, y, clusters=clusters).cv_score
    assert pss.LocalPolynomialRegressor(noise="serial").fit(x, y).fit_.noise == "serial"
    # As in a pickle from before there was such a parameter.
    del estimator.noise
    assert estimator.get_params()["noise"] == "auto"
