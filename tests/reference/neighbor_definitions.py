"""Searches and the estimators built on them, by all pairs."""

import numpy as np
from numpy.testing import assert_array_equal
from reference.definitions import as_columns

import pysmooth as ps


def squared_distances(x, at, scale=1.0):
    """(m, n), added in column order."""
    x, at = as_columns(x), as_columns(at)
    scale = np.broadcast_to(scale, x.shape[1])
    return sum(((x[:, j] - at[:, j, None]) * scale[j]) ** 2 for j in range(x.shape[1]))


def unit_rows(x):
    """Divided by the largest entry and then the length, whose squares are added in eight sums."""
    x = x / np.abs(x).max(axis=1, keepdims=True)
    total = sum(sum(x.T[first::8] ** 2) for first in range(8))
    return x * (1 / np.sqrt(total))[:, None]


def to_41_bits(values):
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.floor(fractions * 2**41 + 0.5), exponents - 41)


def distances_by(metric, x, at):
    """(m, n), added in column order. Euclidean ones are squared, since that is how they rank."""
    x, at = as_columns(x), as_columns(at)
    if metric == "euclidean":
        return squared_distances(x, at)
    if metric == "cosine":
        return to_41_bits(squared_distances(unit_rows(x), unit_rows(at))) / 2
    sizes = np.abs(x.T[:, None] - at.T[:, :, None])
    return sum(sizes) if metric == "manhattan" else sizes.max(axis=0)


def check_index(x, at, metric, keys, ks, radii, **options):
    """Every search against the (m, n) `keys` of `distances_by`."""
    index, squared = ps.NeighborIndex(x, metric=metric, **options), metric == "euclidean"
    shown = np.sqrt if squared else np.asarray

    def key_of(radius):
        return (
            np.square(radius) if squared else to_41_bits(radius) if metric == "cosine" else radius
        )

    order = np.argsort(keys, kind="stable")
    for others in (False, True) if at is None else (False,):
        if others:
            order = order[order != np.arange(len(order))[:, None]].reshape(len(order), -1)
        ranked = np.take_along_axis(keys, order, axis=1)
        for k in np.minimum(ks, order.shape[1]).astype(int):
            found = index.nearest(at, k=k, exclude_self=others)
            assert_array_equal(found, (shown(ranked[:, :k]), order[:, :k]))
        for radius in radii:
            inside = ranked <= np.reshape(key_of(radius), (-1, 1))
            assert_array_equal(index.count(at, radius=radius, exclude_self=others), inside.sum(1))
            found = index.within(at, radius=radius, exclude_self=others)
            assert_array_equal(np.diff(found.indptr), inside.sum(axis=1))
            assert_array_equal((found.data, found.indices), (shown(ranked[inside]), order[inside]))
    for radius in radii if at is None else ():
        near, chosen = keys <= key_of(radius), []
        for row in range(len(keys)):
            if not near[row, chosen].any():
                chosen.append(row)
        assert_array_equal(ps.cover(x, radius=radius, metric=metric, **options), chosen)


def make_sparse(rng, kind, n, dim):
    """A dense array that is mostly zeros, though no row wholly."""
    x = rng.integers(1, 5, (n, dim)) * 1.0 if kind == "counts" else rng.normal(size=(n, dim))
    held = rng.random((n, dim)) < 1.5 / dim + 0.03
    held[np.arange(n), rng.integers(dim, size=n)] = True
    x *= held
    if kind == "offset":
        x[:, 5] += 1e9
    return x.astype(np.float32) if kind == "singles" else x


def knn_smoother(squared, k, weights):
    """The (m, n) matrix of the k-nearest average. Infinite entries are left out."""
    edge = np.sort(squared)[:, k - 1, None]
    nearer, tied = squared < edge, (squared == edge) & np.isfinite(squared)
    share = (k - nearer.sum(1, keepdims=True)) / np.maximum(tied.sum(1, keepdims=True), 1)
    matrix = (nearer + share * tied) * weights
    return matrix / matrix.sum(1, keepdims=True)


def same_cell(x, at, side, origin):
    """(m, n) flags. A value within rounding of an edge lies on it."""
    places = ((as_columns(points) - origin) / side for points in (x, at))
    cells, wanted = (np.floor(place * (1 + 2e-15 * np.sign(place))) for place in places)
    return (cells == wanted[:, None]).all(axis=2)


def left_out(x, robust=True):
    """(n, n) flags of the rows that cross-validation hides from each row."""
    whole_locations = robust and len(np.unique(x, axis=0)) > 12
    return squared_distances(x, x) == 0 if whole_locations else np.eye(len(x), dtype=bool)
