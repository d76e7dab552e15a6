"""Small versions of bench/likelihood_coverage.py."""

import pytest
from likelihood_coverage import CASES, coverage


@pytest.mark.parametrize(
    "case",
    [
        "binomial, logit 6x − 5.5",
        "poisson, over-dispersed",
        "gamma, shape from 1 to 9",
        "quantile 0.9, noise that triples",
    ],
)
def test_intervals_cover(case):
    assert 0.88 < coverage(CASES[case], repeats=16, seed=1).mean() < 0.995
