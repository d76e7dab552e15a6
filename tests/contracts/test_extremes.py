"""Extreme values give a sound answer or a ValueError: never a crash, a hang or a stray NaN."""

import contextlib
import itertools
import warnings

import numpy as np
import pytest
from reference.estimators import ESTIMATORS

import pysmooth as ps

TINY = 5e-324
BASE = np.random.default_rng(0).random(200)
COLUMNS = {
    "huge": BASE * 1e300,
    "both ends": (BASE - 0.5) * 1.7e308 * 2,
    "small": BASE * 1e-300,
    "subnormal": np.round(BASE * 50) * TINY,
    "every scale": 10 ** (600 * BASE - 300),
    "one far": np.r_[BASE[1:], 1e300],
    "adjacent floats": 1 + np.round(BASE * 5) * np.finfo(float).eps,
    "equal": np.full(200, 0.1),
    "signed zeros": np.where(BASE < 0.5, 0.0, -0.0),
    "one row": BASE[:1],
}
LENGTHS = [TINY, 1e-300, 1e-16, 0.3, 1e299, 1.7e308]
every_column = pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)


@contextlib.contextmanager
def may_refuse():
    with warnings.catch_warnings(action="ignore", category=ps.SmoothingWarning):
        try:
            yield
        except ValueError as error:
            assert any(word in str(error) for word in ("x", "bandwidth", "distances")), error


def widths(column):
    return [column[:, None], np.c_[column, column[::-1]], np.c_[column, BASE[: len(column)]]]


@every_column
@pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)
def test_a_constant_response_comes_back(estimator, column):
    for x, length in itertools.product(widths(column), LENGTHS):
        with may_refuse():
            ask = getattr(estimator.fit(x, np.full(len(x), 7e-5), length), estimator.method)
            assert ask(x[:0]).shape == (0,)
            for values in (ask(), ask(x[:9])):
                if estimator.method == "logpdf":
                    assert np.isfinite(values).all()
                else:
                    np.testing.assert_allclose(values, 7e-5, rtol=1e-6)


@every_column
@pytest.mark.parametrize(
    "fit",
    [
        ps.local_polynomial,
        ps.lowess,
        ps.knn_regression,
        ps.histogram_regression,
        lambda x, y: ps.kernel_regression(x, y, bandwidth="cv", kernel="tricube"),
        lambda x, y: ps.local_polynomial(x, y, span="auto"),
        lambda x, y: ps.local_polynomial(x[:, :1], y, bandwidth="plugin"),
    ],
)
def test_selectors_end_with_a_usable_fit(fit, column):
    for x in widths(column):
        with may_refuse():
            assert np.isfinite(fit(x, BASE[::-1][: len(x)]).predict()).all()


@every_column
@pytest.mark.parametrize("selector", ["auto", "silverman", "cv", "lscv"])
def test_density_selectors_end_with_a_usable_fit(selector, column):
    for x in widths(column):
        with may_refuse():
            assert np.isfinite(ps.kernel_density(x, bandwidth=selector).logpdf()).all()


@every_column
def test_each_point_finds_itself(column):
    for x in widths(column):
        with may_refuse():
            distances, rows = ps.nearest_neighbors(x, k=1)
            assert (distances == 0).all()
            np.testing.assert_array_equal(x[rows[:, 0]], x)
        for length in LENGTHS:
            with may_refuse():
                assert (ps.count_neighbors(x, radius=length) >= 1).all()
                assert len(ps.cover(x, radius=length)) >= 1
            with may_refuse():
                assert (ps.kernel_sum(x, bandwidth=length) >= 1 - 1e-9).all()


@pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)
@pytest.mark.parametrize("size", [1.7e308, 1e-310])
def test_extreme_responses_and_weights(estimator, size):
    x, y = BASE.round(1)[:, None], BASE[::-1] / 2
    expected = estimator.values(x, y, 0.33, weights=BASE)
    values = estimator.values(x, y * size, 0.33, weights=BASE * size)
    scale = size if estimator.method == "predict" else 1
    np.testing.assert_allclose(values / scale, expected, rtol=1e-7)
