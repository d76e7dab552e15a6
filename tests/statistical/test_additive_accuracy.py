"""Small versions of bench/additive_accuracy.py, and of an experiment in bench/experiments.py."""

import additive_accuracy
import numpy as np
import pytest
import simulations
from numpy.testing import assert_allclose

import pysmooth as ps


def test_the_default_is_near_mgcv():
    """Whose error on such samples is 0.191."""
    samples = (additive_accuracy.eight_columns(np.random.default_rng(s), 1000) for s in range(6))
    errors = [additive_accuracy.error(ps.additive_model(x, y).predict(), t) for x, y, t in samples]
    assert np.mean(errors) < 1.15 * 0.191


@pytest.mark.parametrize(
    "case",
    [
        ("gaussian", 500, 0.8, "unequal"),
        ("gaussian", 500, 0, "clusters"),
        ("poisson", 500, 0.8, ""),
    ],
)
def test_effects_are_covered(rng, case):
    peak, growth, zero, _, mean = additive_accuracy.coverage_of(rng, *case, repeats=25)
    assert 0.92 < (peak + growth + zero) / 3 < 0.985 and 0.91 < mean < 0.985


def test_many_columns_keep_the_rate_of_one():
    sizes = [2**11, 2**15]
    slope = simulations.slope(sizes, simulations.additive_errors(True, 6, sizes, repeats=40))
    assert_allclose(slope, -0.8, atol=0.06)
