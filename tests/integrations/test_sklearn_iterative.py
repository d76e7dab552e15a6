import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pysmooth as ps
from pysmooth.sklearn import LocalLikelihoodRegressor, LocalQuantileRegressor, PluginClassifier


def test_a_rate_with_weights_is_a_count_with_exposure(rng):
    x, exposure = rng.random((200, 1)), rng.uniform(0.5, 3, 200)
    counts = rng.poisson(4 * exposure)
    model = LocalLikelihoodRegressor(bandwidth=0.2).fit(
        x, counts / exposure, sample_weight=exposure
    )
    fit = ps.local_likelihood(x, counts, family="poisson", exposure=exposure, bandwidth=0.2)
    assert_allclose(model.predict(x), fit.predict(), rtol=1e-10)


def test_a_quantile_among_categories(rng):
    x = pd.DataFrame({"t": rng.random(90), "kind": rng.choice(["a", "b"], 90)})
    y, options = rng.normal(size=90), {"q": 0.8, "bandwidth": [0.2, 0.3], "period": {"t": 1}}
    found = LocalQuantileRegressor(**options).fit(x, y).predict(x)
    assert_array_equal(found, ps.local_quantile(x, y, **options).predict(x))
    with pytest.raises(TypeError, match="q must be a real number"):
        LocalQuantileRegressor(q=[0.1, 0.9]).fit(x, y)


def test_empty_windows_get_the_overall_estimate():
    x, y, options = [[0], [1], [2]], [1, 2, 9], {"bandwidth": 1, "kernel": "uniform"}
    assert LocalLikelihoodRegressor(**options).fit(x, y).predict([[9]]).tolist() == [4]
    assert LocalQuantileRegressor(**options).fit(x, y).predict([[9]]).tolist() == [2]
    assert LocalQuantileRegressor(**options).fit(x, y, [1, 1, 5]).predict([[9]]).tolist() == [9]


def test_the_classifier_takes_local_likelihood(rng):
    x, labels = rng.random((100, 1)), rng.choice(["a", "b"], 100)
    model = PluginClassifier(ps.local_likelihood, bandwidth=0.3).fit(x, labels)
    fit = ps.local_likelihood(x, labels == "b", family="binomial", bandwidth=0.3)
    assert_allclose(model.predict_proba(x)[:, 1], fit.predict(), rtol=1e-9)
