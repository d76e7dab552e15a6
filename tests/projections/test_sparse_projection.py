"""What is special to the sparse method. test_projection.py holds what all methods share."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pysmooth as ps


def split_mix(seed):
    while True:
        bits = seed = (seed + 0x9E3779B97F4A7C15) % 2**64
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = (bits ^ bits >> shift) * factor % 2**64
        yield bits ^ bits >> 31


def matrix_definition(dim, k, blocks, seed, **_):
    matrix, starts = np.zeros((dim, k)), [b * k // blocks for b in range(blocks + 1)]
    runs = itertools.product(range(dim), itertools.pairwise(starts))
    for (column, (start, end)), bits in zip(runs, split_mix(seed), strict=False):
        matrix[column, start + ((bits >> 32) * (end - start) >> 32)] = (-1) ** (bits % 2)
    return matrix / np.sqrt(blocks)


@pytest.mark.parametrize(("k", "blocks"), [(1, 1), (3, 3), (25, 10), (301, 35)])
def test_it_equals_its_definition(rng, instruction_set, k, blocks):
    projection = ps.random_projection(70, k, method="sparse", rng=k)
    matrix = matrix_definition(**projection._state())
    assert_array_equal(projection.matrix, matrix)
    assert_array_equal(np.count_nonzero(matrix, axis=1), blocks)
    x = rng.normal(size=(37, 70)) * (rng.random((37, 70)) < 0.3)
    for rows in (x, x.astype(np.float32)):
        z = projection.transform(rows)
        assert z.dtype == rows.dtype
        assert_allclose(z, rows @ matrix, atol=20 * np.finfo(z.dtype).eps)
        assert_array_equal(projection.transform(sparse.csr_array(rows)), z)


def test_one_hot_rows_keep_their_distances():
    x, k = sparse.csr_array(np.eye(60)), ps.jl_dimension(60, 0.3)
    for seed in range(40):
        z = ps.random_projection(60, k, method="sparse", rng=seed).transform(x)
        low, high = ps.distortion(x, z)
        assert 0.7 < low < 1 < high < 1.3


def test_the_width_costs_nothing():
    projection = ps.random_projection(2**50, 400, method="sparse", rng=0)
    x = sparse.csr_array(([3.0, 4.0], [7, 2**50 - 1], [0, 1, 2]), shape=(2, 2**50))
    stored = pickle.dumps(projection)
    assert len(stored) < 300
    assert_allclose(np.linalg.norm(pickle.loads(stored).transform(x), axis=1), [3, 4])
    with pytest.raises(MemoryError, match="matrix of this projection"):
        _ = projection.matrix


@pytest.mark.threaded
def test_threads_change_nothing(rng):
    x = rng.normal(size=(300, 200))
    one, two = (ps.random_projection(200, 90, method="sparse", rng=0, workers=w) for w in (1, 2))
    for rows in (x, sparse.csr_array(x)):
        assert_array_equal(one.transform(rows), two.transform(rows))
