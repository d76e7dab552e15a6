import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.definitions import (
    KERNELS,
    SHAPES,
    assert_within,
    kernel_weights,
    least_squares,
    make_points,
)

import pysmooth as ps
from pysmooth._base.frozen import restore


def in_chunks(x, y, at, chunks, weights=None, **options):
    """`chunks` lists each chunk's rows."""
    return sum(
        ps.local_moments(
            x[rows], y[rows], at, weights=None if weights is None else weights[rows], **options
        )
        for rows in chunks
    )


def consecutive(n, count):
    return np.array_split(np.arange(n), count)


def assert_equals_one_fit(x, y, at, chunks, **options):
    expected = ps.local_polynomial(x, y, fill_value=0, **options).predict(at)
    actual = in_chunks(x, y, at, chunks, **options).solve(fill_value=0)
    assert actual.shape == expected.shape
    assert_within(actual, expected, np.maximum(np.abs(y).max(axis=0), np.abs(expected)))


@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from(SHAPES),
    kernel=st.sampled_from(list(KERNELS)),
    dim=st.integers(1, 4),
    degree=st.integers(0, 3),
    ordered=st.booleans(),
)
def test_chunks_add_up_to_the_definition(seed, shape, kernel, dim, degree, ordered):
    rng = np.random.default_rng(seed)
    x, weights = make_points(rng, shape, 900, dim), rng.lognormal(0, 2, 900)
    y, at = np.sin(4 * x[:, 0]) + rng.normal(0, 0.3, 900), x[:21] + 0.003
    bandwidth = 0.15 * dim * (0.6 if kernel == "gaussian" else 1.7)
    rows = np.argsort(x[:, 0]) if ordered else np.arange(900)
    chunks = np.split(rows, np.sort(rng.integers(901, size=6)))
    options = {"bandwidth": bandwidth, "degree": degree, "kernel": kernel}
    actual = in_chunks(x, y, at, chunks, weights, **options).solve(fill_value=0)
    local = kernel_weights(x, at, bandwidth, kernel, rescale=True) * weights
    expected, sizes, conditions = least_squares(x, y, at, local, degree)
    sound = conditions < 300
    assert_within(actual[sound], expected[sound, 0], sizes[sound])


@pytest.mark.parametrize("degree", range(6))
def test_every_degree_and_instruction_set(rng, instruction_set, degree):
    x = np.sort(rng.random(20_000))
    y = np.column_stack([np.sin(6 * x), 1e6 * rng.normal(size=len(x))])
    at = np.linspace(0, 1, 301)
    assert_equals_one_fit(x, y, at, consecutive(len(x), 30), bandwidth=0.05, degree=degree)


@pytest.mark.parametrize("bandwidth", [[0.2, 0.5], [[0.3, 0.1], [-0.1, 0.4]], [0.2, 1e200], 1e300])
def test_kinds_of_bandwidth(rng, bandwidth):
    x, y = rng.random((2000, 2)) + 1000, rng.normal(size=2000)
    chunks = [*consecutive(1999, 3), [1999]]
    assert_equals_one_fit(x, y, x[:20], chunks, bandwidth=bandwidth, degree=2)


@pytest.mark.parametrize(("unit", "offset"), [(1e-150, 0), (1e-9, 0), (1, 1.7e9), (1e150, 0)])
def test_units_and_offset_do_not_matter(unit, offset):
    x, y = np.arange(50) * unit + offset, 2.0 * np.arange(50) + 1
    assert_within(in_chunks(x, y, x, consecutive(50, 50), bandwidth=3 * unit).solve(), y, 100)


def test_far_queries_keep_their_scale():
    x, at = np.arange(10.0), [-1e4, 40, 1e6]
    for chunks in (consecutive(10, 10), consecutive(10, 3)[::-1]):
        total = in_chunks(x, x + 100, at, chunks, bandwidth=0.5, degree=0)
        assert_within(total.solve(), [100, 109, 109], 100)
        assert_within(in_chunks(x, x + 100, 14, chunks, bandwidth=0.5).solve(), 114, 100)


@pytest.mark.parametrize("level", [0.0, 0.1, 1e9 / 7])
@pytest.mark.parametrize("degree", [1, 2])
def test_a_column_that_is_constant_in_a_window_is_dropped(rng, level, degree):
    t, y = rng.random(600), rng.normal(size=600)
    x = np.column_stack([level + 5 * (np.arange(600) % 2), t])
    at = np.column_stack([np.full(9, level + 0.1), np.linspace(0, 1, 9)])
    options = {"bandwidth": 0.4, "kernel": "biweight", "degree": degree}
    assert_equals_one_fit(x, y, at, consecutive(600, 11), **options)


def test_dependent_columns_follow_the_rank_rule(rng):
    t, y = rng.random(500), rng.normal(size=500) + 100
    x = np.column_stack([t, 2 * t])
    assert_equals_one_fit(x, y, rng.random((15, 2)), consecutive(500, 7), bandwidth=0.3)


def test_extreme_weights_and_responses(rng):
    x, y = np.sort(rng.random(400)), 1e307 * (2 + rng.random(400))
    weights = np.where(x < 0.5, 1e300, 1e290)
    options = {"bandwidth": 0.1, "kernel": "tricube", "weights": weights}
    assert_equals_one_fit(x, y, [0.2, 0.55, 0.9], consecutive(400, 8), **options)


def test_dates_and_missing_values(rng):
    x = np.datetime64("2024-01-01", "ns") + rng.integers(10**10, size=300).astype("m8[ns]")
    x, y = np.sort(x), rng.normal(size=300)
    at = x[::40].copy()
    x[:30], y[100], at[2] = np.datetime64("NaT", "ns"), np.nan, np.datetime64("NaT", "ns")
    options = {"bandwidth": np.timedelta64(500, "ms"), "nan_policy": "omit"}
    actual = in_chunks(x, y, at, consecutive(300, 10), **options).solve()
    np.testing.assert_allclose(actual, ps.local_polynomial(x, y, **options).predict(at), atol=1e-9)
    assert np.isnan(actual).sum() == 1


def test_frames_are_matched_by_name(rng):
    frame = pd.DataFrame(rng.random((200, 2)), columns=["a", "b"])
    total = ps.local_moments(frame, frame["a"], frame[["b", "a"]][:5], bandwidth=0.3)
    assert_within(total.solve(), frame["a"][:5].to_numpy(), 1)
    with pytest.raises(ValueError, match="differ in the columns of x"):
        total + ps.local_moments(frame[["b", "a"]], frame["a"], frame[:5], bandwidth=0.3)


def test_empty_windows_chunks_and_queries():
    options = {"bandwidth": 1, "kernel": "uniform"}
    nothing = ps.local_moments([], [], [0, 9], **options)
    nothing += ps.local_moments([1], [1], [0, 9], weights=[0], **options)
    with pytest.raises(ValueError, match="no row is left"):
        nothing.solve()
    with pytest.warns(ps.SmoothingWarning, match="1 of 2 queries"):
        values = (nothing + ps.local_moments([1], [4], [0, 9], **options)).solve()
    np.testing.assert_array_equal(values, [4, np.nan])
    no_queries = ps.local_moments([1], [4], [], **options)
    assert (no_queries + no_queries).solve().shape == (0,)


def test_a_summary_owns_its_data_and_pickles(rng):
    x, y, at = rng.random((300, 2)), rng.random((300, 3)), rng.random((7, 2))
    at[3] = np.nan
    first = ps.local_moments(x, y, at, bandwidth=[[0.3, 0.1], [0, 0.3]])
    copy, before = pickle.loads(pickle.dumps(first)), first.solve()
    at += 1
    np.testing.assert_array_equal(first.solve(), before)
    np.testing.assert_array_equal((copy + first).solve(), (first + first).solve())
    assert repr(copy) == "LocalMoments(n=300, m=7, d=2, degree=1, kernel='gaussian')"
    kind, version, state = first.__reduce__()[1]
    for damage in ({"degree": 2}, {"moments": state["moments"][1:]}, {"y_shape": (9,)}):
        with pytest.raises(ValueError, match="damaged"):
            restore(kind, version, state | damage)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"at": [0, 2]}, "at"),
        ({"bandwidth": 2}, "bandwidth"),
        ({"degree": 0}, "degree"),
        ({"kernel": "uniform"}, "kernel"),
        ({"y": [[1, 2], [3, 4]]}, "the shape of a row of y"),
    ],
)
def test_different_problems_do_not_add(change, cause):
    usual = {"x": [0, 1], "y": [1, 2], "at": [0, 1], "bandwidth": 1}
    with pytest.raises(ValueError, match=f"differ in {cause}"):
        ps.local_moments(**usual) + ps.local_moments(**usual | change)


def test_bad_input():
    with pytest.raises(TypeError, match="every chunk needs the same"):
        ps.local_moments([0], [1], [0], bandwidth="auto")
    with pytest.raises(TypeError, match="at must be an array"):
        ps.local_moments([0], [1], None, bandwidth=1)
    with pytest.raises(TypeError, match="unsupported operand"):
        ps.local_moments([0], [1], [0], bandwidth=1) + 1


@pytest.mark.parametrize("nothing", [[], [None, None]])
def test_a_chunk_without_values_holds_what_the_queries_do(nothing):
    days = np.arange(10).astype("M8[D]")
    options = {"bandwidth": np.timedelta64(2, "D"), "nan_policy": "omit"}
    blank = ps.local_moments(nothing, np.ones(len(nothing)), days, **options)
    total = blank + ps.local_moments(days, np.arange(10), days, **options)
    np.testing.assert_allclose(total.solve(), np.arange(10), atol=1e-9)
