import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import pysmooth as ps

CASES = {
    "line": (1, {"bandwidth": 0.01}),
    "compact": (2, {"bandwidth": 0.2, "kernel": "biweight"}),
    "correlated": (2, {"bandwidth": [0.02, 0.05], "correlation": [[1, 0.7], [0.7, 1]]}),
    "cycle": (1, {"bandwidth": 0.4, "period": 1}),
    "compact cycle": (1, {"bandwidth": 1.3, "period": 1, "kernel": "triangular"}),
    "places": (2, {"bandwidth": 3, "metric": "earth"}),
    "bounds": (2, {"bandwidth": 0.02, "bounds": (0, 1)}),
    "compact bounds": (2, {"bandwidth": 0.15, "bounds": (0, 1), "kernel": "epanechnikov"}),
    "bounds and cycle": (2, {"bandwidth": 0.1, "bounds": [(0, 1), None], "period": [None, 1]}),
    "many bounds": (6, {"bandwidth": 0.05, "bounds": (0, 1)}),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("columns", "options"), CASES.values(), ids=CASES)
def test_each_row_gets_the_density_of_the_others(rng, columns, options, weighted):
    x, weights = rng.random((25, columns)), rng.random(25) if weighted else np.ones(25)
    x[1], x[2], x[3], weights[4] = x[0], 0.001, 1 - 1e-9, 0
    fit = ps.kernel_density(x, weights=weights if weighted else weights > 0, **options)
    expected = [
        ps.kernel_density(x, weights=weights * (np.arange(25) != i), **options).logpdf(x[i])
        for i in range(25)
    ]
    assert_allclose(fit.logpdf(exclude_self=True), np.ravel(expected), rtol=1e-9, atol=1e-9)
    assert_allclose(fit.pdf(exclude_self=True), np.exp(np.ravel(expected)), rtol=1e-7)


@pytest.mark.parametrize("ordered", [False, True])
def test_beside_a_category(rng, ordered):
    levels = pd.Categorical(np.resize(list("abc"), 18), ordered=ordered)
    x, options = (
        pd.DataFrame({"a": rng.random(18).round(1), "b": levels}),
        {"bandwidth": [0.1, 0.3]},
    )
    expected = [ps.kernel_density(x.drop(i), **options).pdf(x.iloc[[i]])[0] for i in range(18)]
    assert_allclose(ps.kernel_density(x, **options).pdf(exclude_self=True), expected)


def test_adaptive_rows_keep_their_bandwidths(rng):
    x = np.append(rng.lognormal(size=300), 500)
    fit = ps.kernel_density(x, bandwidth="adaptive")
    logs = stats.norm.logpdf(x[:, None], x, fit.bandwidth)
    np.fill_diagonal(logs, -np.inf)
    assert_allclose(fit.logpdf(exclude_self=True), special.logsumexp(logs, 1) - np.log(300))


def test_one_of_the_counted_rows_is_left_out_also_after_pickling():
    fit = pickle.loads(pickle.dumps(ps.kernel_density([0, 1, 5], counts=[3, 2, 1], bandwidth=1)))
    repeated = ps.kernel_density([0, 0, 0, 1, 1, 5], bandwidth=1)
    assert_allclose(fit.pdf(exclude_self=True), repeated.pdf(exclude_self=True)[[0, 3, 5]])


def test_outliers_stand_out_in_many_columns(rng):
    x = rng.normal(size=(400, 15))
    x[0], x[1] = 4, 40
    scores = ps.kernel_density(x).logpdf(exclude_self=True)
    assert scores[1] < 10 * scores[0] and scores[0] < scores[2:].min() - 20


def test_groups_dates_and_what_is_refused(rng):
    x = np.datetime64("2024-01-01") + rng.integers(0, 99, 21).astype("m8[D]")
    with pytest.warns(ps.SmoothingWarning, match="NaN for 1 of 3 groups"):
        fits = ps.kernel_density(x, by=np.arange(21) // 10)
    others = ps.kernel_density(x[1:10], bandwidth=fits[0].bandwidth)
    assert fits.pdf(exclude_self=True)[0] == pytest.approx(others.pdf(x[0]))
    assert np.isnan(fits[2].pdf(exclude_self=True)).all()
    for fit in fits, fits[0]:
        with pytest.raises(ValueError, match="exclude_self cannot be combined with at"):
            fit.logpdf(x, exclude_self=True)
    with pytest.raises(TypeError, match="exclude_self"):
        fits[0].pdf(exclude_self="yes")
    with pytest.raises(ValueError, match="two rows"):
        ps.kernel_density([0.0], bandwidth=1).pdf(exclude_self=True)
