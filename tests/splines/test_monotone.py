"""Monotone terms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference.structured_definitions import term_matrix
from scipy import optimize
from term_tests import draw

import pysmooth as ps

GRID = np.linspace(-3, 4, 20_001)
SHAPES = {
    "step": lambda x: 2.0 * (x > 0.5),
    "wave": lambda x: np.sin(9 * x),
    "flat": np.zeros_like,
    "falling": lambda x: -2 * x,
}


@settings(max_examples=25)
@given(
    st.sampled_from(sorted(SHAPES)),
    st.sampled_from(["gaussian", "binomial", "poisson", "gamma", "negative_binomial"]),
    st.sampled_from([1, -1]),
    st.integers(0, 2**32),
)
def test_it_holds_everywhere(shape, family, sign, seed):
    rng = np.random.default_rng(seed)
    x = rng.random(300)
    word = "increasing" if sign > 0 else "decreasing"
    fit = ps.smoothing_spline(x, draw(rng, family, SHAPES[shape](x)), family=family, monotone=word)
    assert (sign * np.diff(fit.predict(GRID)) >= 0).all() and (sign * fit.gradient(GRID) >= 0).all()


def test_it_is_the_constrained_minimum(rng):
    x = rng.random(200)
    y = np.sin(9 * x) + 2 * x + rng.normal(0, 0.3, 200)
    fit = ps.smoothing_spline(x, y, monotone="increasing")
    (term,), (smoothing,) = fit._model.solution.terms, fit._model.solution.smoothing
    prior, design = term.prior(smoothing.degree), term_matrix(term, x[:, None])
    # From the first coefficient and the rises to the coefficients, and on to the coordinates.
    sums = np.tril(np.ones((term.width, term.width)))
    coordinates = np.linalg.inv(np.c_[np.ones(term.width), prior.transform])[1:]
    penalty = np.sqrt(np.exp(smoothing.logs) @ prior.penalties)[:, None] * coordinates
    bounds = np.append(-np.inf, np.zeros(term.width - 1)), np.inf
    stacked = np.vstack([design, penalty]) @ sums, np.append(y, np.zeros(len(penalty)))
    rises = optimize.lsq_linear(*stacked, bounds, method="bvls", tol=1e-14).x
    assert (rises == 0).any()
    assert_allclose(fit.predict(), design @ sums @ rises, atol=1e-6)


def test_a_curve_that_is_monotone_already_does_not_move(rng):
    x = rng.random(500)
    y = np.exp(x) + rng.normal(0, 0.05, 500)
    assert_allclose(
        ps.smoothing_spline(x, y, monotone="increasing").predict(),
        ps.smoothing_spline(x, y).predict(),
    )


def test_lines_levels_and_random_effects_combine_with_it(rng):
    x = pd.DataFrame(rng.random((600, 3)), columns=["dose", "age", "free"])
    x["arm"], x["subject"] = rng.choice(list("abc"), 600), np.arange(600) // 6
    y = (
        np.sin(8 * x.dose) * (x.arm != "a")
        + x.age
        + np.cos(6 * x.free)
        + rng.normal(size=100)[x.subject]
        + rng.normal(0, 0.3, 600)
    )
    monotone = {"dose": "increasing", "age": "decreasing"}
    fit = ps.additive_model(
        x, y, monotone=monotone, linear="age", interactions=("dose", "arm"), random="subject"
    )
    for arm in "abc":
        assert (np.diff(fit.predict({"dose": GRID, "age": 0, "free": 0.5, "arm": arm})) >= 0).all()
    assert abs(fit.linear["age"].estimate) < 1e-9
    assert_allclose(np.diff(fit.interval([0, 0.52], term="free").center), -2, 0.25)
    assert "Increasing by constraint: dose:arm" in fit.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": {"a": "increasing"}, "period": {"a": 1}}, "monotone.*period.*cycle"),
        ({"monotone": {"kind": "increasing"}}, "monotone.*categor.*'kind'"),
        ({"monotone": {"a": "increasing"}, "interactions": ("a", "b")}, "monotone.*surface"),
        ({"monotone": "increasing"}, "must name its columns"),
        ({"monotone": {"a": "up"}}, "one of 'increasing', 'decreasing'"),
        ({"monotone": {"z": "increasing"}}, "monotone names the column 'z'"),
    ],
)
def test_what_cannot_be_monotone_names_its_cause(rng, options, message):
    x = pd.DataFrame(
        {"a": rng.random(50), "b": rng.random(50), "kind": rng.choice(list("pqr"), 50)}
    )
    with pytest.raises(ValueError, match=message):
        ps.additive_model(x, rng.random(50), **options)
