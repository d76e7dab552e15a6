import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import KERNELS, kernel_weights, make_points, widened_bandwidths
from reference.iterative_definitions import local_programme, lowest_vertex
from scipy import special, stats

import pysmooth as ps
from pysmooth._models.quantile.objective import CheckLoss


@pytest.mark.parametrize(("dim", "degree"), [(1, 0), (1, 1), (1, 3), (2, 1), (3, 2)])
def test_solves_the_linear_programme(rng, instruction_set, dim, degree):
    x, at, w = rng.random((303, dim)), rng.random((4, dim)), rng.uniform(0.2, 2, 303)
    y, h = np.sin(4 * x.sum(axis=1)) + rng.standard_t(2, 303), 0.2 * dim
    fit = ps.local_quantile(x, y, q=0.8, degree=degree, bandwidth=h, weights=w)
    weights = kernel_weights(x, at, h, "gaussian") * w
    assert_allclose(fit.predict(at), local_programme(x, y, at, weights, 0.8, degree), atol=1e-9)


@pytest.mark.parametrize("shape", ["clustered", "skewed", "rounded"])
def test_a_step_goes_on_past_many_light_rows(rng, instruction_set, shape):
    """The rows' weights and residuals are so uneven that the first guess at a step falls short."""
    x = make_points(rng, shape, 600, 2)
    y, at = rng.normal(size=600) ** 3, np.median(x, axis=0)[None]
    w = np.where(np.abs(y) < 1, 1e-3, 1)
    fit = ps.local_quantile(x, y, q=0.7, bandwidth=0.5, weights=w)
    weights = kernel_weights(x, at, 0.5, "gaussian") * w
    assert_allclose(fit.predict(at), local_programme(x, y, at, weights, 0.7, 1), atol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
def test_every_kernel_on_tied_x(rng, kernel):
    x, at, w = rng.random(400).round(2), np.array([0, 0.333, 0.777]), rng.uniform(0.2, 2, 400)
    y = x + rng.normal(size=400)
    fit = ps.local_quantile(x, y, q=0.3, bandwidth=0.255, kernel=kernel, weights=w)
    weights = kernel_weights(x, at, 0.255, kernel) * w
    assert_allclose(fit.predict(at), local_programme(x, y, at, weights, 0.3, 1), atol=1e-9)


@pytest.mark.parametrize("q", [0.5, 0.995])
@pytest.mark.parametrize("ties", ["none", "whole numbers", "mostly zero", "mostly on a line"])
def test_queries_that_start_from_their_neighbours(rng, instruction_set, q, ties):
    x, at = rng.random(1500), np.linspace(0, 1, 400)
    y = 3 * np.sin(6 * x) + rng.normal(size=1500)
    y = {
        "whole numbers": y.round(),
        "mostly zero": np.maximum(y - 2, 0),
        "mostly on a line": np.where(rng.random(1500) < 0.8, 2 * x + 1, y),
    }.get(ties, y)
    found = ps.local_quantile(x, y, q=q, bandwidth=0.15).predict(at)
    some = [57, 222, 399]
    weights = kernel_weights(x, at[some], 0.15, "gaussian")
    assert np.isfinite(found).all()
    assert_allclose(found[some], local_programme(x, y, at[some], weights, q, 1), atol=1e-9)


@given(st.integers(0, 2), st.sampled_from([0.25, 0.5, 0.7]), st.integers(0, 1000))
def test_of_equal_losses_the_lowest_wins(degree, q, seed):
    rng = np.random.default_rng(seed)
    x = np.append([0, 1, 2], rng.integers(0, 5, 9 if q != 0.7 else 7))
    y, at = 1.0 * rng.integers(0, 4, len(x)), np.linspace(-1, 5, 5)
    fit = ps.local_quantile(x, y, q=q, degree=degree, bandwidth=10, kernel="uniform")
    expected = [lowest_vertex(x, y, [a], np.ones(len(x)), q, degree) for a in at]
    assert_allclose(fit.predict(at), expected, atol=1e-10)


@pytest.mark.parametrize("q", [1e-300, 0.1, 0.3, 0.5, 1 - 1e-16])
def test_degree_zero_is_the_lowest_quantile(rng, q):
    y = rng.normal(size=1000)
    fit = ps.local_quantile(np.zeros(1000), y, q=q, degree=0, bandwidth=1, weights=[0.1] * 1000)
    assert fit.predict(0) == np.sort(y)[max(round(1000 * q) - 1, 0)]


def test_spans_and_min_neighbors(rng):
    x, at = rng.lognormal(size=300), np.array([0.2, 1, 6])
    y = np.sin(x) + rng.normal(size=300)
    radii = np.sort(np.abs(x - at[:, None]))[:, 89]
    widened = widened_bandwidths(x, at, 0.1, "gaussian", 25, 1)
    for options, lengths, kernel in (
        ({"span": 0.3}, radii, "tricube"),
        ({"bandwidth": 0.1, "min_neighbors": 25}, widened, "gaussian"),
    ):
        weights = kernel_weights(x, at, lengths[:, None, None], kernel)
        expected = local_programme(x, y, at, weights, 0.5, 1)
        assert_allclose(ps.local_quantile(x, y, **options).predict(at), expected, atol=1e-9)


def test_levels_keep_their_order_and_never_cross(rng):
    x, y, at = rng.random(60), rng.normal(size=(60, 2)), np.linspace(-0.5, 1.5, 50)
    q = [0.55, 0.45, 0.5, 0.45]
    fit = ps.local_quantile(x, y, q=q, bandwidth=0.1)
    alone = [
        ps.local_quantile(x, y, q=level, bandwidth=0.1).predict(at) for level in (0.45, 0.5, 0.55)
    ]
    assert (alone[0] > alone[2]).any()
    expected = np.sort(np.stack(alone, axis=-1))[..., [2, 0, 1, 0]]
    assert_allclose(fit.predict(at), expected, rtol=1e-9)
    assert fit.predict(0.5).shape == (2, 4) and fit.residuals.shape == (60, 2, 4)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(at), fit.predict(at))
    assert ps.local_quantile(x, y[:, 0], q=[0.5], bandwidth=1).interval(x).lower.shape == (60, 1)


@pytest.mark.parametrize("outlier", [1e20, 1e250])
def test_the_size_of_an_outlier_does_not_matter(rng, outlier):
    x, y = rng.random(500), rng.normal(size=500)
    fits = [ps.local_quantile(x, np.append(v, y[1:]), bandwidth=0.1) for v in (1e3, outlier)]
    assert_allclose(fits[1].predict(), fits[0].predict(), atol=1e-10)


def test_an_offset_in_y_costs_only_its_own_rounding(rng):
    x, y = rng.random(500), rng.integers(0, 1024, 500) / 1024
    fits = [ps.local_quantile(x, y + offset, bandwidth=0.1) for offset in (0, 2.0**30)]
    assert_allclose(fits[1].predict() - 2.0**30, fits[0].predict(), atol=1e-5)


def test_terms_that_a_window_cannot_determine_are_dropped():
    x, y = [0, 0, 0, 5, 6, 6], [1, 2, 9, 3, 4, 4]
    fit = ps.local_quantile(x, y, bandwidth=1.5, kernel="uniform", degree=2, fill_value=-1)
    assert_allclose(fit.predict([0.5, 5.5, 20]), [2, 3.5, -1])
    assert fit.local_degree([0.5, 5.5, 20]).tolist() == [0, 1, -1]
    with pytest.warns(ps.SmoothingWarning, match="1 of 1 queries have no point"):
        assert np.isnan(
            ps.local_quantile(x, y, q=[0.1, 0.9], bandwidth=1, kernel="biweight").predict(9)
        ).all()


def test_the_standard_error_is_the_asymptotic_one(rng):
    x, q, h = rng.random(40_000), 0.8, 0.1
    limits = ps.local_quantile(x, rng.normal(size=40_000), q=q, bandwidth=h).interval([0.4, 0.6])
    density = np.exp(-(special.ndtri(q) ** 2) / 2) / np.sqrt(2 * np.pi)
    # The integral of the squared equivalent kernel of a Gaussian local quadratic.
    squares = 27 / 32 / np.sqrt(np.pi) / (40_000 * h)
    assert_allclose(limits.standard_error, np.sqrt(q * (1 - q) * squares) / density, rtol=0.2)
    assert (limits.lower < limits.center).all() and (limits.center < limits.upper).all()


def test_a_level_beyond_the_rows_has_no_interval(rng):
    fit = ps.local_quantile(rng.random(100), rng.normal(size=100), q=0.9999)
    assert np.isfinite(fit.predict()).all()
    with pytest.warns(ps.SmoothingWarning, match="too few rows there lie beyond the quantile"):
        assert np.isnan(fit.interval(0.5).upper)


@pytest.mark.parametrize(("rows", "size"), [(400, {}), (400, {"span": "auto"}), (3000, {})])
def test_the_search_follows_the_curve_and_can_be_passed_back(rng, rows, size):
    x, at = rng.random(rows), np.linspace(0.05, 0.95, 30)
    y = np.sin(9 * x) + rng.exponential(0.3, rows)
    fit = ps.local_quantile(x, y, q=0.75, **size)
    given = [ps.local_quantile(x, y, q=0.75, bandwidth=h) for h in np.geomspace(0.01, 0.08, 7)]
    truth = np.sin(9 * at) + 0.3 * np.log(4)
    errors = [np.abs(each.predict(at) - truth).mean() for each in (fit, *given)]
    assert errors[0] < 1.3 * min(errors[1:])
    chosen = {"span": fit.span} if size else {"bandwidth": fit.bandwidth}
    again = ps.local_quantile(x, y, q=0.75, min_neighbors=fit.min_neighbors, **chosen)
    assert_array_equal(again.predict(at), fit.predict(at))


def test_the_score_is_the_held_out_check_loss(rng, monkeypatch):
    monkeypatch.setattr(CheckLoss, "has_pilots", False)
    x = rng.random(40)
    y = x + rng.normal(0, 0.1, 40)
    fit = ps.local_quantile(x, y, q=0.3, min_neighbors=0)
    weights = kernel_weights(x, x, fit.bandwidth, "gaussian") * (1 - np.eye(40))
    errors = y - np.clip(local_programme(x, y, x, weights, 0.3, 1), y.min(), y.max())
    assert fit.cv_score == pytest.approx(np.mean(errors * (0.3 - (errors < 0))))


@pytest.mark.threaded
def test_threads_change_no_bit(rng):
    x, y = rng.random((1000, 2)), rng.poisson(3, 1000)
    fits = [ps.local_quantile(x, y, bandwidth=0.1, workers=k) for k in (1, 3)]
    assert_array_equal(fits[0].predict(), fits[1].predict())


@pytest.mark.parametrize("q", [0, 1, -0.1, np.nan, [0.5, 1.5], [], "median", None, [[0.5]], True])
def test_bad_levels_are_named(q):
    with pytest.raises((ValueError, TypeError), match="q must"):
        ps.local_quantile([0, 1, 2], [1, 2, 3], q=q)


def test_plots(rng):
    x, y = rng.random((200, 2)), rng.normal(size=200)
    fit = ps.local_quantile(x[:, 0], y, q=[0.9, 0.1], bandwidth=0.2)
    lower, upper = fit.plot(Figure().subplots()).lines
    assert_allclose(upper.get_ydata(), fit.predict(upper.get_xdata())[:, 0], atol=1e-10)
    assert lower.get_color() == upper.get_color()
    ax = ps.local_quantile(x[:, 0], y, bandwidth=0.2).plot(Figure().subplots())
    assert ax.get_legend_handles_labels()[1] == ["q = 0.5", "95% interval", "data"]
    with pytest.raises(ValueError, match="contours show one level, and q has 2"):
        ps.local_quantile(x, y, q=[0.1, 0.9], bandwidth=0.3).plot(Figure().subplots())


@pytest.mark.parametrize("q", [0.1, 0.5, 0.9])
def test_limits_hold_on_counts_and_follow_a_shift(rng, q):
    grid, hits = np.linspace(0, 1, 15), []
    truth = stats.poisson.ppf(q, 3 + 2 * np.sin(6 * grid))
    for _ in range(10):
        x = rng.random(600)
        y = rng.poisson(3 + 2 * np.sin(6 * x))
        limits = ps.local_quantile(x, y, q=q, bandwidth=0.08).interval(grid)
        hits.append((limits.lower <= truth) & (truth <= limits.upper))
        assert (limits.upper > limits.lower).all() and np.median(limits.upper - limits.lower) < 3
    assert np.mean(hits) > 0.94
    moved = ps.local_quantile(x[::-1], y[::-1] + 100.3, q=q, bandwidth=0.08).interval(grid)
    assert_allclose(
        [moved.lower - 100.3, moved.upper - 100.3], [limits.lower, limits.upper], 0, 1e-9
    )


def test_limits_hold_beside_a_pile_of_zeros(rng):
    grid, hits = np.linspace(0, 1, 15), []
    truth = np.maximum(stats.norm.ppf(0.8, 2 * np.sin(6 * grid)), 0)
    for _ in range(10):
        x = rng.random(600)
        y = np.maximum(rng.normal(2 * np.sin(6 * x)), 0)
        limits = ps.local_quantile(x, y, q=0.8, bandwidth=0.06).interval(grid)
        hits.append((limits.lower <= truth) & (truth <= limits.upper))
        assert limits.lower.min() >= 0
    assert np.mean(hits) > 0.92
