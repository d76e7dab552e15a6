import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import pysmooth as ps


def qr_with_positive_diagonal(vectors):
    q, r = np.linalg.qr(vectors)
    return q * np.sign(np.diag(r))


def with_condition(rng, dim, k, condition):
    left, right = (np.linalg.qr(rng.normal(size=(rows, k)))[0] for rows in (dim, k))
    return left * np.geomspace(1, 1 / condition, k) @ right


def assert_factorises(vectors):
    q = ps.gram_schmidt(vectors)
    assert np.linalg.norm(q.T @ q - np.eye(q.shape[1]), 2) < 1e-13
    r = np.triu(q.T @ vectors)
    assert (np.diag(r) > 0).all()
    residuals = np.linalg.norm(q @ r - vectors, axis=0)
    assert (residuals < 1e-13 * np.linalg.norm(vectors, axis=0)).all()


@given(k=st.integers(1, 40), spare=st.integers(0, 60), seed=st.integers(0, 999))
def test_gram_schmidt_equals_qr(k, spare, seed):
    vectors = np.random.default_rng(seed).normal(size=(k + spare, k))
    expected = qr_with_positive_diagonal(vectors)
    np.testing.assert_allclose(ps.gram_schmidt(vectors), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("condition", [1, 10, 1e4, 1e7, 1e8, 1e10, 1e12])
@pytest.mark.parametrize("shape", [(2, 2), (150, 150), (500, 60), (30_000, 40)])
def test_orthogonality_does_not_depend_on_the_condition_number(rng, shape, condition):
    assert_factorises(with_condition(rng, *shape, condition))


def test_textbook_hard_matrices(rng):
    assert_factorises(np.vstack([np.ones(30), 1e-9 * np.eye(30)]))
    assert_factorises(np.vander(np.linspace(0, 1, 200), 14, increasing=True))
    # Kahan's: no column is near the span of the earlier ones, yet the matrix is ill-conditioned.
    kahan = (np.eye(80) - 0.2 * np.triu(np.ones((80, 80)), 1)) * 0.98 ** np.arange(80)[:, None]
    assert_factorises(np.linalg.qr(rng.normal(size=(200, 80)))[0] @ kahan)


def test_a_long_constant_column_gets_unit_length(rng):
    q = ps.gram_schmidt(np.c_[np.full(3_000_000, 0.1), rng.random(3_000_000)])
    assert abs((q[:, 0] ** 2).sum() - 1) < 3e-14


def test_column_lengths_do_not_matter_and_the_input_is_untouched(rng):
    vectors = rng.normal(size=(20, 4))
    scaled = np.asfortranarray(vectors * [1e300, 1e-300, 1, 1e-150])
    before = scaled.copy()
    np.testing.assert_allclose(ps.gram_schmidt(scaled), ps.gram_schmidt(vectors), atol=1e-14)
    np.testing.assert_array_equal(scaled, before)


@given(
    column=st.integers(1, 19),
    condition=st.sampled_from([1, 1e5, 1e10]),
    kind=st.sampled_from(["zero", "copy", "mixture"]),
    seed=st.integers(0, 999),
)
def test_the_first_dependent_column_is_named(column, condition, kind, seed):
    rng = np.random.default_rng(seed)
    vectors = with_condition(rng, 50, 24, condition)
    weights = {"zero": np.zeros(column), "copy": np.eye(column)[0], "mixture": rng.random(column)}
    vectors[:, column] = vectors[:, :column] @ weights[kind]
    vectors[:, 22] = vectors[:, 21]
    with pytest.raises(ValueError, match=f"column {column} of vectors depends"):
        ps.gram_schmidt(vectors)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ps.gram_schmidt(np.zeros((3, 2))), ValueError, "column 0 of vectors is zero"),
        (lambda: ps.gram_schmidt([[1, 1], [0, 0]]), ValueError, "column 1 of vectors"),
        (lambda: ps.gram_schmidt([[1, 0, 1], [0, 1, 1]]), ValueError, "column 2 .* at most 2"),
        (lambda: ps.gram_schmidt([[1, np.nan], [0, 1]]), ValueError, "vectors is missing"),
        (lambda: ps.gram_schmidt(np.empty((0, 2))), ValueError, "no rows"),
        (lambda: ps.project(np.ones(3), np.ones((3, 2))), ValueError, "column 1 of basis"),
        (lambda: ps.project(np.ones((2, 4)), np.eye(3)), ValueError, "x must have 3 columns"),
        (lambda: ps.project(np.full((1, 3), np.inf), np.eye(3)), ValueError, "x is infinite"),
        (lambda: ps.project([1], [1], coefficients=1), TypeError, "coefficients"),
        (lambda: ps.random_subspace(3, 4), ValueError, "k must be at most dim"),
        (lambda: ps.random_subspace(3.0, 2), TypeError, "dim must be an integer"),
        (lambda: ps.sample_sphere(3, 0), ValueError, "dim must be at least 1"),
    ],
)
def test_bad_input_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()


@given(n=st.integers(0, 5), k=st.integers(1, 6), spare=st.integers(2, 9), seed=st.integers(0, 999))
def test_project_equals_the_closed_form(n, k, spare, seed):
    rng = np.random.default_rng(seed)
    basis = rng.normal(size=(k + spare, k)) * rng.uniform(0.1, 30, k)
    x = rng.normal(size=(n, k + spare))
    expected = np.linalg.solve(basis.T @ basis, basis.T @ x.T).T
    for rows in (x, pd.DataFrame(x), scipy.sparse.csr_array(x)):
        np.testing.assert_allclose(ps.project(rows, basis, coefficients=True), expected, atol=1e-10)
        np.testing.assert_allclose(ps.project(rows, basis), expected @ basis.T, atol=1e-10)
