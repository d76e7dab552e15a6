"""Searches and the estimators built on them, by all pairs."""

import numpy as np
from reference.definitions import as_columns


def squared_distances(x, at, scale=1.0):
    """(m, n), added in column order."""
    x, at = as_columns(x), as_columns(at)
    scale = np.broadcast_to(scale, x.shape[1])
    return sum(((x[:, j] - at[:, j, None]) * scale[j]) ** 2 for j in range(x.shape[1]))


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
