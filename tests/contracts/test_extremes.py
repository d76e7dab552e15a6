"""Extreme values give a sound answer or a ValueError: never a crash, a hang or a stray NaN.

Which cases are refused, and why, is written out in full, so that an answer cannot turn into a
refusal unnoticed. The tables have a row for each column that is ever refused. A row has a word for
each of the three `widths`, and a word has a character for each of the `LENGTHS`, or just one if
the call takes no length. "." is an answer, and a letter is one of the `REASONS`.
"""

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
    # Over enough of them that the column is not a constant with rounding errors.
    "adjacent floats": 1 + np.round(BASE * 12) * np.finfo(float).eps,
    "equal": np.full(200, 0.1),
    "signed zeros": np.where(BASE < 0.5, 0.0, -0.0),
    "one row": BASE[:1],
}
LENGTHS = [TINY, 1e-300, 1e-16, 0.3, 1e299, 1.7e308]
REASONS = {
    "b": "bandwidth must be at most 1e300 for a density",
    "c": "x is constant, so no bandwidth can be chosen",
    "f": "needs five distinct values of x",
    "h": "lies more cells from the origin than a float can count",
    "n": "found no curvature in the data",
    "r": "cannot span the range of x",
    "o": "squared distances would overflow: some points lie more than 1e150 bandwidths",
    "s": "so its squared distances would overflow or vanish",
    "u": "change its units",
}
every_column = pytest.mark.parametrize("column", COLUMNS)


def widths(column):
    return [column[:, None], np.c_[column, column[::-1]], np.c_[column, BASE[: len(column)]]]


def outcome(check, *arguments):
    with warnings.catch_warnings(action="ignore", category=ps.SmoothingWarning):
        try:
            check(*arguments)
        except ValueError as error:
            for letter, reason in REASONS.items():
                if reason in str(error):
                    return letter
            raise
    return "."


def assert_outcomes(check, column, refusals, lengths=None):
    """`check` takes x, and a length if there are any, and asserts that the answer is sound."""
    cases = [()] if lengths is None else [(length,) for length in lengths]
    words = ["".join(outcome(check, x, *case) for case in cases) for x in widths(COLUMNS[column])]
    assert " ".join(words) == refusals.get(column, " ".join(["." * len(cases)] * 3))


def at_any_length(refusals):
    return {
        column: " ".join(letter * len(LENGTHS) for letter in row.split())
        for column, row in refusals.items()
    }


# Rows lie too many bandwidths apart.
KERNEL_REFUSALS = {
    "huge": "oooo.. oooo.. oooo..",
    "both ends": "oooooo oooooo oooooo",
    "small": "...... ...... oo....",
    "subnormal": "...... ...... oo....",
    "every scale": "oooo.. oooo.. oooo..",
    "one far": "oooo.. oooo.. oooo..",
    "adjacent floats": "oo.... oo.... oo....",
    "equal": "...... ...... oo....",
    "signed zeros": "...... ...... oo....",
}
# No one unit holds both the largest and the smallest squared distance.
SEARCH_REFUSALS = {
    "huge": ". . s",
    "both ends": "o o s",
    "every scale": "s s s",
    "one far": "s s s",
}
SPAN_REFUSALS = {"both ends": "o o o", "every scale": "o o o", "one far": "o o o"}
ESTIMATOR_REFUSALS = {
    "loess": at_any_length(SPAN_REFUSALS),
    "neighbours": at_any_length(SEARCH_REFUSALS),
    "histogram": {
        "huge": "hhh... hhh... hhh...",
        "both ends": "hhhhhh hhhhhh hhhhhh",
        "small": "...... ...... h.....",
        "subnormal": "...... ...... h.....",
        "every scale": "hhh... hhh... hhh...",
        "one far": "hhh... hhh... hhh...",
        "adjacent floats": "h..... h..... h.....",
        "equal": "...... ...... h.....",
        "signed zeros": "...... ...... h.....",
    },
    # As for any kernel, and always at the last length.
    "density": {
        column: " ".join(word[:-1] + "b" for word in row.split())
        for column, row in (KERNEL_REFUSALS | {"one row": "...... ...... ......"}).items()
    },
}


@every_column
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_constant_response_comes_back(name, column):
    estimator = ESTIMATORS[name]

    def check(x, length):
        ask = getattr(estimator.fit(x, np.full(len(x), 7e-5), length), estimator.method)
        assert ask(x[:0]).shape == (0,)
        for values in (ask(), ask(x[:9])):
            if estimator.method == "logpdf":
                assert np.isfinite(values).all()
            else:
                np.testing.assert_allclose(values, 7e-5, rtol=1e-6)

    assert_outcomes(check, column, ESTIMATOR_REFUSALS.get(name, KERNEL_REFUSALS), LENGTHS)


SELECTORS = {
    "auto": ps.local_polynomial,
    "lowess": ps.lowess,
    "k": ps.knn_regression,
    "cells": ps.histogram_regression,
    "cv": lambda x, y: ps.kernel_regression(x, y, bandwidth="cv", kernel="tricube"),
    "span": lambda x, y: ps.local_polynomial(x, y, span="auto"),
    "plugin": lambda x, y: ps.local_polynomial(x[:, :1], y, bandwidth="plugin"),
}
BANDWIDTH_SEARCH_REFUSALS = {
    "both ends": "u u u",
    "small": "u u u",
    "subnormal": "u u u",
    "one far": "u u u",
}
SELECTOR_REFUSALS = {
    "auto": BANDWIDTH_SEARCH_REFUSALS,
    "lowess": SPAN_REFUSALS,
    "k": SEARCH_REFUSALS,
    "cells": BANDWIDTH_SEARCH_REFUSALS,
    "cv": BANDWIDTH_SEARCH_REFUSALS,
    "span": {"both ends": "o o o", "every scale": "o o o", "one far": "o o o"},
    "plugin": {
        "both ends": "r r r",
        "every scale": "n n n",
        "one far": "o o o",
        "equal": "f f f",
        "signed zeros": "f f f",
        "one row": "f f f",
    },
}


@every_column
@pytest.mark.parametrize("selector", SELECTORS)
def test_selectors_end_with_a_usable_fit(selector, column):
    def check(x):
        assert np.isfinite(SELECTORS[selector](x, BASE[::-1][: len(x)]).predict()).all()

    assert_outcomes(check, column, SELECTOR_REFUSALS[selector])


DENSITY_SELECTOR_REFUSALS = {
    "both ends": "u u u",
    "small": "u u u",
    "subnormal": "u u u",
    "one far": "u u u",
    "equal": "c c c",
    "signed zeros": "c c c",
    "one row": "c c c",
}


@every_column
@pytest.mark.parametrize("selector", ["auto", "silverman", "cv", "lscv"])
def test_density_selectors_end_with_a_usable_fit(selector, column):
    def check(x):
        assert np.isfinite(ps.kernel_density(x, bandwidth=selector).logpdf()).all()

    assert_outcomes(check, column, DENSITY_SELECTOR_REFUSALS)


@every_column
def test_each_point_finds_itself(column):
    def nearest(x):
        distances, rows = ps.nearest_neighbors(x, k=1)
        assert (distances == 0).all()
        np.testing.assert_array_equal(x[rows[:, 0]], x)

    def count(x, length):
        assert (ps.count_neighbors(x, radius=length) >= 1).all()

    def cover(x, length):
        assert len(ps.cover(x, radius=length)) >= 1

    def kernel_sum(x, length):
        assert (ps.kernel_sum(x, bandwidth=length) >= 1 - 1e-9).all()

    assert_outcomes(nearest, column, SEARCH_REFUSALS)
    assert_outcomes(count, column, at_any_length(SEARCH_REFUSALS), LENGTHS)
    assert_outcomes(cover, column, at_any_length(SEARCH_REFUSALS), LENGTHS)
    assert_outcomes(kernel_sum, column, KERNEL_REFUSALS, LENGTHS)


@pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)
@pytest.mark.parametrize("size", [1.7e308, 1e-310])
def test_extreme_responses_and_weights(estimator, size):
    x, y = BASE.round(1)[:, None], BASE[::-1] / 2
    expected = estimator.values(x, y, 0.33, weights=BASE)
    values = estimator.values(x, y * size, 0.33, weights=BASE * size)
    scale = size if estimator.method == "predict" else 1
    np.testing.assert_allclose(values / scale, expected, rtol=1e-7)
