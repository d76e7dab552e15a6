import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.linalg
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import pysmooth as ps

METHODS = ["orthonormal", "unit", "gaussian", "hadamard", "sparse"]
every_method = pytest.mark.parametrize("method", METHODS)


def hadamard_definition(x, flips, shuffle, kept, **_):
    x, block = x.copy(), flips.shape[1]
    rotation = scipy.linalg.hadamard(block) / np.sqrt(block)
    for stage, flipped in enumerate(flips):
        if stage == len(flips) // 2:
            x = x[:, shuffle]
        part = slice(-block, None) if stage % 2 else slice(block)
        x[:, part] = np.where(flipped, -x[:, part], x[:, part]) @ rotation
    return x[:, kept] * np.sqrt(x.shape[1] / len(kept))


@pytest.mark.parametrize("dim", [1, 2, 3, 15, 16, 33, 64, 127, 128, 300, 512, 1025])
def test_hadamard_equals_its_definition(instruction_set, rng, dim):
    k = dim // 3 + 1
    projection = ps.random_projection(dim, k, method="hadamard", rng=dim)
    x = rng.normal(size=(5, dim))
    expected = hadamard_definition(x, **projection._state())
    np.testing.assert_allclose(projection.transform(x), expected, rtol=0, atol=1e-12)
    np.testing.assert_allclose(x @ projection.matrix, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("dim", [4096, 8191, 40_000])
def test_a_full_hadamard_projection_is_a_rotation(instruction_set, rng, dim):
    projection = ps.random_projection(dim, dim, method="hadamard", rng=0)
    x = rng.normal(size=(3, dim))
    z = projection.transform(x)
    np.testing.assert_allclose(z @ z.T, x @ x.T, rtol=0, atol=1e-13 * dim)
    np.testing.assert_allclose(projection.inverse_transform(z), x, rtol=0, atol=1e-13)


@every_method
@given(dim=st.integers(1, 70), k=st.integers(1, 70), n=st.integers(0, 4))
def test_transforms_are_the_matrix_and_its_pseudoinverse(method, dim, k, n):
    if method in ("orthonormal", "hadamard"):
        k = min(k, dim)
    projection = ps.random_projection(dim, k, method=method, rng=dim + k)
    matrix, rng = projection.matrix, np.random.default_rng(n)
    x, z = rng.normal(size=(n, dim)), rng.normal(size=(n, k))
    for form in (np.asarray, scipy.sparse.csr_array):
        np.testing.assert_allclose(projection.transform(form(x)), x @ matrix, atol=1e-12)
        preimage = projection.inverse_transform(form(z))
        np.testing.assert_allclose(preimage, z @ np.linalg.pinv(matrix), atol=1e-10)
    if method in ("orthonormal", "hadamard"):
        np.testing.assert_allclose(matrix.T @ matrix, np.eye(k) * dim / k, atol=1e-12)
    elif method == "unit":
        np.testing.assert_allclose((matrix**2).sum(axis=0), dim / k)


@every_method
def test_squared_lengths_are_kept_on_average(method):
    matrix = ps.random_projection(700, 200, method=method, rng=0).matrix
    assert (matrix**2).sum(axis=1).mean() == pytest.approx(1, abs=0.015)


@every_method
def test_every_form_of_input_gives_the_clean_result(method, rng):
    projection = ps.random_projection(12, 5, method=method, rng=0)
    x = rng.integers(0, 200, (7, 12)).astype(float)
    expected = projection.transform(x)
    forms = [
        x.tolist(),
        x.astype(np.uint8),
        x.astype(">f8"),
        np.asfortranarray(x),
        np.repeat(x, 2, axis=1)[:, ::2],
        np.broadcast_to(x, x.shape),
        np.ma.masked_array(x),
        pd.DataFrame(x).astype("Int64"),
        pl.DataFrame(x),
        scipy.sparse.csc_matrix(x),
        scipy.sparse.coo_array(x.astype(np.uint8)),
    ]
    for form in forms:
        result = projection.transform(form)
        assert type(result) is np.ndarray
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(result, expected, rtol=0, atol=1e-11)
    row = projection.transform(x[0])
    assert (row.shape, row.dtype) == (expected[0].shape, expected.dtype)
    np.testing.assert_allclose(row, expected[0], atol=1e-11)
    single = x.astype(np.float32)
    for form in (single, x.astype(">f4"), pd.DataFrame(single), scipy.sparse.csr_array(single)):
        result = projection.transform(form)
        assert result.dtype == projection.inverse_transform(result).dtype == np.float32
        np.testing.assert_allclose(result, expected, rtol=0, atol=2e-4)


@every_method
def test_one_hot_rows_keep_their_distances(method):
    dim = 20_000
    # The union bound is tight on these rows: at the default `failure`, one seed in 100 fails.
    orthogonal = method in ("orthonormal", "hadamard")
    k = ps.jl_dimension(200, 0.3, dim=dim if orthogonal else None, failure=1e-4)
    x = scipy.sparse.csr_array((np.ones(200), (np.arange(200), np.arange(200) * 100)), (200, dim))
    low, high = ps.distortion(x, ps.random_projection(dim, k, method=method, rng=0).transform(x))
    assert 0.7 < low < high < 1.3


@every_method
@pytest.mark.parametrize("shape", [(100, 1000), (1000, 100)])
def test_a_seed_shared_with_the_data_adds_no_distortion(method, shape):
    x = np.random.default_rng(0).normal(size=shape)
    x = x if shape[0] == 100 else x.T
    z = ps.random_projection(1000, 100, method=method, rng=0).transform(x)
    assert (z**2).sum() / (x**2).sum() == pytest.approx(1, abs=0.06)


@every_method
def test_seeds_threads_and_pickles_give_the_same_bits(method, rng):
    x = rng.normal(size=(4000, 300))
    one, three = (ps.random_projection(300, 20, method=method, rng=1, workers=w) for w in (1, 3))
    copy = pickle.loads(pickle.dumps(one))
    assert repr(copy) == f"Projection(dim=300, k=20, method='{method}')"
    z = one.transform(x)
    for other in (three, copy):
        np.testing.assert_array_equal(other.transform(x), z)
        np.testing.assert_array_equal(other.inverse_transform(z), one.inverse_transform(z))
    assert not np.allclose(ps.random_projection(300, 20, method=method, rng=2).matrix, one.matrix)
    with pytest.raises(ValueError, match="read-only"):
        one.matrix[0, 0] = 1


def test_a_hadamard_projection_stores_no_matrix():
    assert len(pickle.dumps(ps.random_projection(20_000, 1000, method="hadamard"))) < 16 * 20_000


@pytest.mark.parametrize(
    "damage", [{"kept": [0, 10]}, {"shuffle": np.zeros(10, int)}, {"flips": np.zeros((2, 8))}]
)
def test_a_damaged_pickle_is_refused(damage):
    restore, (kind, version, state) = ps.random_projection(10, 2, method="hadamard").__reduce__()
    with pytest.raises(ValueError, match="damaged"):
        restore(kind, version, state | damage)


@every_method
def test_bad_rows_are_explained(method):
    projection = ps.random_projection(40, 3, method=method, rng=0)
    with pytest.raises(ValueError, match=r"x must have 40 columns.*\(2, 39\)"):
        projection.transform(np.ones((2, 39)))
    with pytest.raises(ValueError, match=r"z must have 3 columns.*\(40,\)"):
        projection.inverse_transform(np.ones(40))
    for column in (0, 20, 39):
        for value, message in ((np.nan, "missing"), (np.inf, "infinite")):
            x = np.zeros((4, 40))
            x[2, column] = value
            with pytest.raises(ValueError, match=f"x is {message}.*row 2"):
                projection.transform(x)
            with pytest.raises(ValueError, match="row 2"):
                projection.transform(scipy.sparse.csr_array(x))
    with pytest.raises(ValueError, match="overflows float32"):
        projection.transform(np.sign(projection.matrix.T).astype(np.float32) * 3e38)
    for form in (np.asarray, scipy.sparse.csr_array):
        with pytest.raises(TypeError, match="real numbers"):
            projection.transform(form(np.ones((1, 40), complex)))


def test_bad_options_are_explained():
    for method in ("orthonormal", "hadamard"):
        with pytest.raises(ValueError, match="k must be at most dim"):
            ps.random_projection(5, 6, method=method)
    with pytest.raises(ValueError, match="method must be one of"):
        ps.random_projection(5, 2, method="fourier")
    with pytest.raises(ValueError, match="k must be at least 1"):
        ps.random_projection(5, 0)
