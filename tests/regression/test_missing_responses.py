"""With `nan_policy="omit"`, a missing value leaves out its own response only."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import pysmooth as ps
import pysmooth.dask as psd
from pysmooth.dask import _regression_choice, _sketch

OMIT = {"nan_policy": "omit"}
AT = np.linspace(0.05, 0.95, 6)
# Each with its other options, the option that sizes its windows, and a size.
MODELS = {
    "polynomial": (ps.local_polynomial, {}, "bandwidth", 0.1),
    "kernel": (ps.kernel_regression, {}, "bandwidth", 0.1),
    "lowess": (ps.lowess, {}, "span", 0.3),
    "likelihood": (ps.local_likelihood, {"family": "gamma"}, "bandwidth", 0.1),
    "quantile": (ps.local_quantile, {"q": [0.3, 0.6]}, "bandwidth", 0.1),
    "neighbours": (ps.knn_regression, {}, "k", 9),
    "histogram": (ps.histogram_regression, {"origin": 0, "fill_value": 0}, "bandwidth", 0.2),
}
each_model = pytest.mark.parametrize(
    ("model", "options", "size", "value"), MODELS.values(), ids=MODELS
)


def draw(rng, rows=300):
    """The first and last responses are complete, and the second lacks the peak of the first."""
    x = rng.random(rows)
    y = 4 + np.column_stack([np.sin(6 * x), np.cos(4 * x), x]) + rng.normal(0, 0.2, (rows, 3))
    y[(x > 0.15) & (x < 0.35), 1] = np.nan
    return x, y


@each_model
def test_each_response_is_fitted_as_it_would_be_alone(rng, model, options, size, value):
    x, y = draw(rng)
    x[0], y[1], options = np.nan, np.nan, options | OMIT | {size: value, "weights": rng.random(300)}
    fit = pickle.loads(pickle.dumps(model(x, y, **options)))
    for c in range(3):
        alone = model(x, y[:, c], **options)
        assert_allclose(fit.predict()[:, c], alone.predict())
        assert_allclose(fit.predict(AT.reshape(2, 3))[:, :, c], alone.predict(AT.reshape(2, 3)))
        assert_allclose(fit.predict(0.5)[c], alone.predict(0.5))
        assert_allclose(fit.residuals[:, c], alone.residuals, atol=1e-9)
        assert_allclose(fit.effective_df[c], alone.effective_df)
        if hasattr(alone, "interval"):
            assert_allclose(
                fit.interval(0.6, level=0.8).upper[c], alone.interval(0.6, level=0.8).upper
            )
    assert repr(fit).startswith(type(alone).__name__)


@each_model
def test_the_chosen_window_is_shared_and_reproduces_the_fit(rng, model, options, size, value):
    x, y = draw(rng)
    # No row has every response.
    y[::2, 0], y[1::2, 2] = np.nan, np.nan
    fit = model(x, y, **options | OMIT | {size: "auto"})
    chosen = {size: getattr(fit, size)}
    if size == "bandwidth" and hasattr(fit, "min_neighbors"):
        chosen["min_neighbors"] = fit.min_neighbors
    assert_allclose(fit.predict(AT), model(x, y, **options | OMIT | chosen).predict(AT))
    assert np.abs(fit.predict(0.25)[0] - 5).max() < 0.3


def test_the_other_answers(rng):
    x, y = draw(rng)
    fit, alone = (ps.local_polynomial(x, v, bandwidth=0.1, **OMIT) for v in (y, y[:, 1]))
    assert_allclose(fit.gradient(AT)[:, 1], alone.gradient(AT))
    assert_allclose(fit.prediction_interval(AT).lower[:, 1], alone.prediction_interval(AT).lower)
    assert_allclose(fit.tabulate()(AT), fit.predict(AT), atol=1e-5)
    assert_array_equal(fit.local_degree([0.5, np.nan]), [1, -1])
    lines = fit.plot(Figure().subplots()).lines
    assert_allclose(lines[0].get_ydata(), fit.predict(lines[0].get_xdata())[:, 0])
    options = {"family": "poisson", "exposure": 1 + x, "bandwidth": 0.1} | OMIT
    rates, alone = (ps.local_likelihood(x, v.round(), **options) for v in (y, y[:, 0]))
    assert rates.deviance[0] == pytest.approx(alone.deviance)


def test_cells_hold_each_responses_own_rows():
    y = [[1, np.nan], [3, np.nan], [5, 10], [np.nan, 20]]
    cells = ps.histogram_regression([0, 1, 2, 3], y, bins=[0, 2, 4], **OMIT).cells()
    assert_array_equal(cells.mean, [[2, np.nan], [5, 15]])
    assert_array_equal(cells.std, [[1, np.nan], [0, 5]])
    assert_array_equal([cells.lower, cells.count], [[0, 2], [2, 2]])


def test_groups_with_gaps_without_any_and_without_a_response(rng):
    x, y = draw(rng)
    by = np.arange(300) % 3
    y[by == 0, 1], y[by == 2, 1] = y[by == 0, 2], np.nan
    with pytest.warns(ps.SmoothingWarning, match="group 2: no row is left for column 'b' of y"):
        frame = pd.DataFrame(y, columns=list("abc"))
        fits = ps.local_polynomial(x, frame, by=by, bandwidth=0.1, **OMIT)
    fits = pickle.loads(pickle.dumps(fits))
    complete = ps.local_polynomial(x, y[:, 0], by=by, bandwidth=0.1)
    assert_allclose(fits.predict(AT)[..., 0], complete.predict(AT))
    assert_allclose(fits.interval().lower[:, 0], complete.interval().lower)
    assert_array_equal(np.isnan(fits.predict(0.5)[:, 1]), [False, False, True])
    assert fits.bandwidth == {0: 0.1, 1: 0.1, 2: 0.1}


def test_chunks_add_up_whether_or_not_they_have_gaps(rng):
    x, y = draw(rng)
    x, y = np.sort(x), y[np.argsort(x)]
    options = {"bandwidth": 0.1} | OMIT
    expected = ps.local_polynomial(x, y, **options).predict(AT)
    parts = zip(np.split(x, 10), np.split(y, 10), strict=True)
    total = sum(ps.local_moments(*part, AT, **options) for part in parts)
    assert_allclose(pickle.loads(pickle.dumps(total)).solve(), expected)
    assert_allclose(psd.local_polynomial(da.from_array(x, 30), y, AT, **options), expected)
    default = ps.local_polynomial(x, y, **OMIT).predict(AT)
    assert_allclose(psd.local_polynomial(da.from_array(x, 30), y, AT, **OMIT), default)


@pytest.mark.parametrize("columns", [1, 2])
def test_a_sketch_of_responses_with_gaps(rng, monkeypatch, columns):
    for module in _sketch, _regression_choice:
        monkeypatch.setattr(module, "capacity", lambda columns: 512)
    monkeypatch.setattr(_sketch, "_ROWS_AT_ONCE", 700)
    x, y = draw(rng, 8000)
    x, at = np.c_[x, rng.random(8000)][:, :columns], np.c_[AT, AT][:, :columns]
    y[::2, 2] = np.nan
    curves = psd.local_polynomial(da.from_array(x, 2000), y, at, **OMIT).compute()
    assert_allclose(curves - 4, np.c_[np.sin(6 * AT), np.cos(4 * AT), AT], atol=0.15)
