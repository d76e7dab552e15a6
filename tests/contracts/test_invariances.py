"""Every estimator against its definition, and against itself under changes that must not matter."""

import contextlib
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.definitions import SHAPES, make_points
from reference.estimators import ESTIMATORS, REGRESSIONS

from pysmooth._base import runtime
from pysmooth._windows.sums import ROUTES, forced_route


class Problem(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    at: np.ndarray
    length: float
    rng: np.random.Generator


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, dim = draw(st.sampled_from([1, 2, 7, 9, 65, 300, 1100])), draw(st.integers(1, 4))
    x = make_points(rng, draw(st.sampled_from(SHAPES)), n, dim)
    at = np.vstack([x[:6], rng.uniform(-0.3, 1.3, (5, dim))])
    # On a binary grid, so that the changes of units and dtype below are exact.
    x, at = (np.round(v * 2**12) / 2**12 for v in (x, at))
    y = rng.normal(size=n).astype(np.float32).astype(float)
    length = draw(st.sampled_from([0.0213, 0.171, 0.613, 5.1]))
    return Problem(x, y, rng.integers(1, 4, n), at, length, rng)


def agreement(estimator, problem):
    """A check of values at the problem's queries, wherever the definition is well-conditioned."""
    x, y, weights, at, length, _ = problem
    expected = estimator.define(x, y, weights, at, length)
    sound = ~np.isnan(expected)
    scale = np.abs(y).max() if estimator.method == "predict" else np.maximum(1, np.abs(expected))

    def check(values):
        errors = np.abs(values - expected) / scale
        assert (errors[sound] <= 1e-9).all(), errors

    return check


every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)


@every_estimator
@given(
    problem=problems(),
    route=st.sampled_from([None, *ROUTES]),
    instruction_set=st.sampled_from(runtime.available_instruction_sets()),
)
def test_any_route_and_instruction_set(estimator, problem, route, instruction_set):
    x, y, weights, at, length, _ = problem
    # Forced on thin cells in three dimensions, the series is right but slow.
    slow = route == "series" and x.shape[1] == 3 and length < 0.5
    with (
        runtime.forced_instruction_set(instruction_set),
        contextlib.nullcontext() if slow else forced_route(route),
    ):
        values = estimator.values(x, y, length, at, weights=weights)
    agreement(estimator, problem)(values)


@every_estimator
@given(problem=problems())
def test_how_the_rows_and_queries_are_handed_over(estimator, problem):
    x, y, weights, at, length, rng = problem
    check, order = agreement(estimator, problem), rng.permutation(len(x))
    check(estimator.values(x[order], y[order], length, at, weights=weights[order] * 1e-200))
    if not estimator.counts_rows:
        check(estimator.values(x.repeat(weights, axis=0), y.repeat(weights), length, at))
    ask = getattr(estimator.fit(x, y, length, weights=weights, workers=1), estimator.method)
    check(np.array([ask(a[None])[0] for a in at]))
    check(np.r_[ask()[:6], ask(at[-5:])])
    other = estimator.values(
        np.asfortranarray(x, ">f8"), y.astype(np.float32), length, at, weights=weights, workers=3
    )
    np.testing.assert_array_equal(other, ask(at))


@every_estimator
@given(problem=problems(), power=st.sampled_from([-900, -30, 0, 40, 900]))
def test_units_and_offset_of_x(estimator, problem, power):
    x, y, weights, at, length, _ = problem
    unit, offset = 2.0**power, 1.7e9
    values = estimator.values(
        (x + offset) * unit, y, length * unit, (at + offset) * unit, weights=weights
    )
    if estimator.method == "logpdf":
        values += x.shape[1] * np.log(unit)
    agreement(estimator, problem)(values)


@pytest.mark.parametrize("estimator", REGRESSIONS.values(), ids=REGRESSIONS)
@given(problem=problems(), factor=st.sampled_from([-1e-300, -3, 1e300]))
def test_shift_and_scale_of_y(estimator, problem, factor):
    x, y, weights, at, length, _ = problem
    values = estimator.values(x, (y + 100) * factor, length, at, weights=weights)
    agreement(estimator, problem)(values / factor - 100)
