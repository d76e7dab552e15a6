"""The core's passes over a model matrix, against the matrix itself."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.structured_definitions import term_matrix

from pysmooth import _core
from pysmooth._base.runtime import available_instruction_sets, forced_instruction_set
from pysmooth._splines.bases import Spline
from pysmooth._splines.terms import Category, CurvesByLevel, Random, Slope, Smooth, model_matrix

KINDS = ("slope", "category", "curve", "surface", "curves by level", "slopes by level")


def draw_spline(rng, column):
    """Its knots leave some rows beyond each end."""
    count = rng.integers(1, 7)
    steps = np.ones(count) if rng.random() < 0.5 else rng.lognormal(size=count)
    return Spline(column, 2.0, 0.25, np.append(0, steps.cumsum()) / steps.sum(), False)


def draw_term(rng, kind):
    seen = np.ones(3, dtype=bool)
    return {
        "slope": Slope(int(rng.integers(2)), 0.5, 0.1),
        "category": Category(2, seen, 0),
        "curve": Smooth((draw_spline(rng, 0),)),
        "surface": Smooth((draw_spline(rng, 1), draw_spline(rng, 0))),
        "curves by level": CurvesByLevel(2, seen, (draw_spline(rng, 1),), 0.5),
        "slopes by level": Random(2, seen, False, 1, 0.5, 0.1),
    }[kind]


def draw(rng, kinds, rows):
    """Some rows lie on knots, and some have the unknown level −1."""
    x = np.c_[rng.random((rows, 2)), rng.integers(-1, 3, rows)]
    x[::3, :2] = (8 * x[::3, :2]).round() / 8
    count = rng.integers(rows + 1)
    starts = np.sort(np.r_[0, rng.integers(2 * rows + 1, size=count)])
    combinations = starts, rng.integers(max(rows, 1), size=starts[-1]), rng.normal(size=starts[-1])
    return x, [draw_term(rng, kind) for kind in kinds], combinations


def passes(matrix, y, weights, coefficients, combinations, run):
    square = np.add.outer(coefficients, coefficients)
    return [
        matrix.cross_products(y, weights, run),
        matrix.cross_products(None, None, run),
        matrix.combined_cross_products(y, combinations, run),
        matrix.column_sums(y, run),
        matrix.multiply(coefficients, run),
        matrix.quadratic_forms(square, run),
        matrix.combined_quadratic_forms(square, combinations, run),
        matrix.dense_rows(combinations, run),
    ]


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(KINDS), min_size=1, max_size=7),
    st.sampled_from([1, 2, 7, 105, 300]),
    st.integers(0, 2**32),
)
def test_every_pass_equals_its_definition(kinds, rows, seed):
    rng = np.random.default_rng(seed)
    x, terms, combinations = draw(rng, kinds, rows)
    y, weights = rng.normal(size=rows), rng.random(rows)
    dense = np.column_stack([0 * y, 1 + 0 * y, *(term_matrix(term, x) for term in terms)])
    with_y, coefficients = np.c_[y, dense[:, 1:]], rng.normal(size=dense.shape[1])
    starts, listed, factors = combinations
    sums, square = np.zeros((len(starts) - 1, rows)), np.add.outer(coefficients, coefficients)
    np.add.at(sums, (np.arange(len(sums)).repeat(np.diff(starts)), listed), factors)
    expected = [
        with_y.T * weights @ with_y,
        dense.T @ dense,
        (sums @ with_y).T @ (sums @ with_y),
        [y @ dense, y**2 @ dense**2],
        dense @ coefficients,
        np.sum(dense @ square * dense, axis=1),
        np.sum(sums @ dense @ square * (sums @ dense), axis=1),
        sums @ dense,
    ]
    for name in available_instruction_sets():
        with forced_instruction_set(name):
            found = passes(
                model_matrix(x, terms), y, weights, coefficients, combinations, _core.Run()
            )
        for ours, theirs in zip(found, expected, strict=True):
            assert_allclose(ours, theirs, atol=1e-11 * np.abs(theirs).max(initial=1))


@pytest.mark.parametrize("kind", ["curve", "surface", "curves by level"])
def test_derivatives_equal_their_definition(instruction_set, rng, kind):
    x, (term,), _ = draw(rng, [kind], 200)
    coefficients = np.r_[0, 0, rng.normal(size=term.width)]
    for column in (spline.column for spline in term.splines):
        found = model_matrix(x, [term], column).multiply(coefficients, _core.Run())
        assert_allclose(found, term_matrix(term, x, column) @ coefficients[2:], atol=1e-10)


@pytest.mark.threaded
def test_long_passes_have_the_same_bits_on_any_threads_and_instruction_set(rng):
    x, terms, combinations = draw(rng, KINDS, 50_001)
    y, weights = rng.normal(size=len(x)), rng.random(len(x))
    dense = np.column_stack([y, 1 + 0 * y, *(term_matrix(term, x) for term in terms)])
    given = model_matrix(x, terms), y, weights, rng.normal(size=dense.shape[1]), combinations
    expected = passes(*given, _core.Run(1))
    assert_allclose(expected[0], dense.T * weights @ dense, 1e-10, 1e-9)
    for workers, name in enumerate(available_instruction_sets(), 2):
        with forced_instruction_set(name):
            for ours, theirs in zip(passes(*given, _core.Run(workers)), expected, strict=True):
                assert_array_equal(ours, theirs)
