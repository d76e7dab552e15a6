"""Small versions of the studies in bench/term_tests.py. The bounds allow for their chance
errors."""

import numpy as np
import pytest
from scipy import stats
from term_tests import CASES, other_sample, power, power_data, rates, size


@pytest.mark.parametrize(
    "name",
    [
        "Gaussian, 60",
        "negative binomial, 300",
        "10 clusters of 30",
        "serial noise, 300",
        "random intercepts, 12 of 10",
    ],
)
def test_true_hypotheses_are_seldom_rejected_and_contrasts_hold(name):
    found = size(CASES[name], 50, seed=1)
    assert 0.01 <= found.iloc[:4].mean() <= 0.1
    assert found.iloc[4:].mean() >= 0.92


def test_random_effects_pairs_and_cycles_that_are_absent_are_seldom_found():
    assert 0.01 <= rates(lambda rng: other_sample(rng, "gaussian"), 50, 1).mean() <= 0.1


def test_little_power_is_lost_against_a_line():
    x, y = power_data("a line", "gaussian", 100)
    of_best_test = np.mean(
        [stats.linregress(*both).pvalue < 0.05 for both in zip(x, y, strict=True)]
    )
    assert power(x, y, "gaussian") >= of_best_test - 0.06


def test_a_parabola_is_found_as_often_as_mgcv_finds_it():
    # mgcv finds about half.
    assert power(*power_data("a parabola", "gaussian", 100), "gaussian") >= 0.42
