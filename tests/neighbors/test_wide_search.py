import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.neighbor_definitions import distances_by

import pysmooth as ps
from pysmooth import _core
from pysmooth._data.geometry import NORMS
from pysmooth._neighbors.wide_search import blocked_nearest, projected_nearest, unit_scales

SERIAL = _core.Run(1)

SHAPES = {
    "normal": lambda x, rng: x,
    "offset": lambda x, rng: x + 1.7e9,
    "timestamps": lambda x, rng: np.c_[1.7e9 + np.arange(len(x)), x[:, 1:]],
    "far groups": lambda x, rng: x + 1e9 * rng.integers(3, size=(len(x), 1)),
    "nested groups": lambda x, rng: x + rng.choice([0, 1e5, 1e10, 1e10 + 1e5], (len(x), 1)),
    "outliers": lambda x, rng: np.where(rng.random((len(x), 1)) < 0.05, 1e40, 1) * x,
    "every scale": lambda x, rng: x * 10 ** rng.uniform(-140, 140, (len(x), 1)),
    "huge": lambda x, rng: x * 1e120,
    "rounded": lambda x, rng: x.round() / 10,
    "one-hot": lambda x, rng: (x == x.max(axis=1, keepdims=True)) * 1.0,
    "repeats": lambda x, rng: x[rng.integers(len(x) // 50 + 1, size=len(x))],
    "near ties": lambda x, rng: np.sign(x) + 1e-9 * x,
}


def squared_distances(x, at):
    squares = np.zeros((len(at), len(x)))
    for j in range(x.shape[1]):
        squares += (x[:, j] - at[:, j, None]) ** 2
    return squares


def smallest(squares, k):
    indices = np.argsort(squares, axis=1, kind="stable")[:, :k]
    return np.sqrt(np.take_along_axis(squares, indices, axis=1)), indices


def assert_same(result, expected):
    for ours, theirs in zip(result, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@given(
    n=st.integers(1, 400),
    m=st.integers(0, 70),
    dim=st.integers(1, 70),
    k=st.sampled_from([1, 2, 10, 60, 400]),
    shape=st.sampled_from(list(SHAPES)),
)
def test_blocked_search_equals_the_definition(instruction_set, n, m, dim, k, shape):
    rng, k = np.random.default_rng(n + m), min(k, n)
    points = SHAPES[shape](rng.normal(size=(n + m, dim)), rng)
    x, at = points[:n], points[n:]
    assert_same(blocked_nearest(x, at, k, SERIAL), smallest(squared_distances(x, at), k))


@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_data_on_any_number_of_threads(instruction_set, rng, shape):
    x = SHAPES[shape](rng.normal(size=(1500, 21)), rng)
    at = x[::5].copy()
    distances, indices = smallest(squared_distances(x, at), 7)
    for k, workers in ((1, 1), (7, 1), (7, 3)):
        result = blocked_nearest(x, at, k, _core.Run(workers))
        assert_same(result, (distances[:, :k], indices[:, :k]))


@pytest.mark.parametrize("metric", NORMS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_few_queries_are_screened_without_loss(instruction_set, rng, metric, shape):
    """Up to eight queries bound each row's distance, and measure only the rows that may be near."""
    points, norm = SHAPES[shape](rng.normal(size=(906, 19)), rng), NORMS[metric]
    for dtype in (float,) if np.abs(points).max() > 1e30 else (float, np.float32):
        x, at = points[6:].astype(dtype), points[:8].astype(dtype)
        keys = distances_by(metric, x, at)
        rows = np.argsort(keys, kind="stable")[:, :5]
        least = np.take_along_axis(np.sqrt(keys) if metric == "euclidean" else keys, rows, axis=1)
        for count in (1, 8):
            found = blocked_nearest(x, at[:count], 5, SERIAL, norm, unit_scales(x, norm, SERIAL))
            assert_same(found, (least[:count], rows[:count]))


@pytest.mark.parametrize("size", [1e-320, 1e307])
def test_a_screened_cosine_takes_rows_of_any_length(instruction_set, rng, size):
    x, norm = rng.normal(size=(900, 19)) * size, NORMS["cosine"]
    found = blocked_nearest(x, x[:2], 5, SERIAL, norm, unit_scales(x, norm, SERIAL))[0]
    np.testing.assert_array_equal(found, np.sort(distances_by("cosine", x, x[:2]))[:, :5])


def test_rounding_that_all_goes_one_way_hides_no_neighbour(instruction_set, rng):
    x = rng.choice([-1.1, 1.1], (200, 1)) + 1e-5 * rng.normal(size=(200, 3000))
    at = x[:40]
    assert_same(blocked_nearest(x, at, 5, SERIAL), smallest(squared_distances(x, at), 5))


def test_squares_out_of_range_give_no_wrong_number(rng):
    x = rng.normal(size=(50, 30))
    distances, indices = blocked_nearest(x, x, 3, SERIAL)
    tiny = np.ldexp(x, -700)
    assert_same(blocked_nearest(tiny, tiny, 3, SERIAL), (np.ldexp(distances, -700), indices))
    with_outlier = np.r_[x, np.full((1, 30), 1e308)]
    assert_same(blocked_nearest(with_outlier, x, 3, SERIAL), (distances, indices))
    with pytest.raises(ValueError, match=r"query 50 .* overflows"):
        blocked_nearest(with_outlier, with_outlier, 3, SERIAL)


def test_a_long_search_can_be_interrupted(rng):
    def interrupt(share):
        raise KeyboardInterrupt

    x = rng.normal(size=(100_000, 24))
    with pytest.raises(KeyboardInterrupt):
        blocked_nearest(x, x, 5, _core.Run(2, interrupt))


@pytest.mark.parametrize("method", ["orthonormal", "unit", "gaussian", "hadamard"])
@pytest.mark.parametrize("candidates", [4, 25, 10**6])
def test_projected_search_ranks_its_candidates_by_true_distance(
    instruction_set, rng, method, candidates
):
    x, at = rng.normal(size=(300, 45)), rng.normal(size=(40, 45))
    projection = ps.random_projection(45, 6, method=method, rng=0)
    projected = squared_distances(projection.transform(x), projection.transform(at))
    squares = squared_distances(x, at)
    np.put_along_axis(squares, np.argsort(projected, axis=1)[:, candidates:], np.inf, axis=1)
    assert_same(projected_nearest(x, at, 4, projection, candidates, SERIAL), smallest(squares, 4))


def test_default_candidates_recall_neighbours_whatever_the_offset(rng):
    x = rng.normal(size=(3000, 12)) @ rng.normal(size=(12, 200)) + rng.normal(0, 0.5, (3000, 200))
    projection = ps.random_projection(200, 40, rng=0)
    for constant in (0, 1.7e18):
        x[:, 0] = constant
        true = blocked_nearest(x, x, 10, SERIAL)[1]
        found = projected_nearest(x, x, 10, projection, None, SERIAL)[1]
        np.testing.assert_array_equal(found[:, 0], np.arange(3000))
        assert (found[:, :, None] == true[:, None, :]).any(axis=1).mean() > 0.98


@pytest.mark.parametrize(
    ("projection", "candidates", "error", "message"),
    [
        (np.eye(8), None, TypeError, "projection must come from random_projection"),
        (ps.random_projection(9, 2, method="unit"), None, ValueError, "9 columns, but x has 8"),
        (ps.random_projection(8, 2, method="unit"), 2, ValueError, "candidates must be at least k"),
        (
            ps.random_projection(8, 2, method="unit"),
            5.0,
            TypeError,
            "candidates must be an integer",
        ),
    ],
)
def test_bad_options_are_explained(projection, candidates, error, message):
    with pytest.raises(error, match=message):
        projected_nearest(np.eye(8), np.eye(8), 3, projection, candidates, SERIAL)
