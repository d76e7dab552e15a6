"""The default kernel for very many rows in two columns, which are sampled and pooled."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pysmooth as ps
from pysmooth._base.runtime import make_run
from pysmooth._densities.selection.crowd import Crowd
from pysmooth._densities.selection.marginal import Marginal
from pysmooth._windows.cells import Cells, Grid

ROWS = 110_000


def make_rows(rng, shape):
    x = rng.normal(size=(ROWS, 2))
    if shape == "clustered":
        return x @ [[1, -0.8], [0, 0.6]] + 30 * rng.integers(3, size=(ROWS, 1))
    if shape == "skewed":
        return np.exp(x / 2)
    if shape == "rounded":
        x[:, 0] = x[:, 0].round(1)
    if shape == "striped":
        # The stripes are far thinner than the pooled cells, so the search must go back to the rows.
        x[:, 0] = (x[:, 0] / 0.3).round() * 0.3 + rng.normal(0, 0.02, ROWS)
    return x


@pytest.mark.parametrize("shape", ["normal", "clustered", "skewed", "rounded", "striped"])
def test_pooling_hardly_moves_the_choice(rng, monkeypatch, shape):
    x, calls, pool = make_rows(rng, shape), [], Crowd.pooled
    monkeypatch.setattr(Crowd, "pooled", lambda *arguments: calls.append(1) or pool(*arguments))
    fit = ps.kernel_density(x)
    assert len(calls) == 1
    # Each row now has a cell of its own, and the same rows are held out.
    monkeypatch.setattr("pysmooth._densities.selection.crowd._CELL", 1e-6)
    unpooled = ps.kernel_density(x)
    assert_allclose(fit.bandwidth, unpooled.bandwidth, rtol=0.05)
    assert_allclose(fit.correlation, unpooled.correlation, atol=1e-9)
    assert shape != "striped" or fit.bandwidth[0] < 0.03


@pytest.mark.parametrize("jitter", [0, 1e-8])
def test_rows_that_repeat_or_nearly_do_are_no_crowd(rng, monkeypatch, jitter):
    monkeypatch.setattr(Crowd, "of_rows", lambda *_: pytest.fail("the rows were sampled by hash"))
    x = rng.normal(size=(30, 2)).repeat(200, axis=0) + rng.normal(0, jitter, (6000, 2))
    with warnings.catch_warnings(action="ignore", category=ps.SmoothingWarning):
        assert (ps.kernel_density(x).bandwidth > 0).all()


def test_the_choice_ignores_order_units_and_threads(rng):
    x, weights, order = make_rows(rng, "clustered"), rng.random(ROWS), rng.permutation(ROWS)
    fit = ps.kernel_density(x, weights=weights, workers=1)
    moved = x[order, ::-1] * [1e-100, 1e50] + [0, 3e50]
    other = ps.kernel_density(moved, weights=7 * weights[order], workers=2)
    assert_allclose(other.bandwidth, fit.bandwidth[::-1] * [1e-100, 1e50], rtol=1e-6)
    assert_allclose(other.correlation, fit.correlation, rtol=1e-6)


def test_the_sample_is_fair_and_pooling_keeps_every_row(rng):
    x, weights = rng.normal(size=(ROWS, 2)), rng.lognormal(size=ROWS)
    x[::3], run = 2 + 1e-3 * x[::3], make_run(1)
    crowd, mean = Crowd.of_rows(x, weights, run), np.average(x, axis=0, weights=weights)
    assert crowd.sample.shares.sum() == pytest.approx(1, abs=0.03)
    assert_allclose(crowd.sample.shares @ crowd.sample.x, mean, atol=0.04)
    pooled = crowd.pooled(0.2 * np.eye(2), run)
    assert len(pooled.x) < ROWS / 4
    assert pooled.shares.sum() == pytest.approx(1, rel=1e-12)
    assert_allclose(pooled.shares @ pooled.x, mean, atol=1e-3)
    assert np.array_equal(pooled.first(2000), crowd.sample.first(2000))
    assert Crowd.of_rows(x, weights**9, run) is None


@pytest.mark.parametrize("side", [0.5, 1e-3, 1e-9])
def test_cells_know_their_numbers(rng, side):
    """The grids are dense, sparse, and too large to rank."""
    x, run = rng.normal(size=(3000, 2)), make_run(1)
    grid = Grid.of_sides(np.array([x.min(axis=0), x.max(axis=0)]), np.full(2, side), np.zeros(2))
    cells = Cells(grid, x, x[:, :0], None, run)
    np.testing.assert_array_equal(cells.numbers()[cells.locate(x, run)], np.floor(x / side))


@pytest.mark.parametrize("digits", [2, 4, 5, 7])
def test_the_typical_step_with_few_or_many_ties(rng, digits):
    x = rng.normal(size=(ROWS, 1)).round(digits)
    gaps = np.diff(np.unique(x))
    expected = np.quantile(gaps[:: len(gaps) // 20_000 + 1], 0.5, method="lower")
    assert_allclose(Marginal(x, None, 0).step, expected, rtol=1e-6)
