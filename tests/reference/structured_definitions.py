"""Additive models and varying coefficients as their definitions state them, in plain NumPy."""

from typing import NamedTuple

import numpy as np
from reference.definitions import monomials
from scipy import special


class Varying(NamedTuple):
    # The weight of each row in each coefficient, (m, p, n).
    equivalents: np.ndarray
    coefficients: np.ndarray


def varying(columns, x, y, z, at, lengths, kernel, degree, weights=None):
    """`z` includes any intercept, and `lengths` are one bandwidth, or one for each query."""
    weights, found = np.ones(len(x)) if weights is None else weights, []
    for a, length in zip(at, np.broadcast_to(lengths, np.shape(at)), strict=True):
        rows, offsets, kernels = columns.window(x, a, columns.lengths(length), kernel)
        offsets = offsets / length[columns.measured]
        terms = monomials(offsets.shape[1], degree)
        design = np.hstack([z[rows] * offsets[:, t].prod(axis=1, keepdims=True) for t in terms])
        roots = np.sqrt(kernels * weights[rows])
        solver = np.linalg.pinv(design * roots[:, None], 1e-14)[: z.shape[1]] * roots
        found.append([np.bincount(rows, part, len(x)) for part in solver])
    return Varying(np.array(found), np.array(found) @ y)


def smoother_matrix(columns, x, at, bandwidth, degree, weights):
    """Of a Gaussian local polynomial, (m, n)."""
    ones = np.ones((len(x), 1))
    found = varying(
        columns, x, ones[:, 0], ones, at, np.array(bandwidth), "gaussian", degree, weights
    )
    return found.equivalents[:, 0]


def projection(design, weights):
    roots = np.sqrt(weights)
    return design @ np.linalg.pinv(design * roots[:, None], 1e-11) * roots


def backfitting(smoothers, polynomials, linear, weights):
    """The matrices from y to the parametric part's coefficients and to each curve.

    A curve is its smoother's fit to the partial residuals, less that fit's projection on the
    intercept and the term's polynomial. The coefficients fit what the curves leave.
    """
    n, count = len(weights), len(smoothers)
    ones, eye = np.ones((n, 1)), np.eye(n)
    design = np.hstack([ones, *polynomials, linear])
    left = eye - projection(design, weights)
    steps = [
        (eye - projection(np.hstack([ones, own]), weights)) @ smoother
        for smoother, own in zip(smoothers, polynomials, strict=True)
    ]
    system = np.block(
        [
            [(j == k) * (eye - step) + step @ left for k in range(count)]
            for j, step in enumerate(steps)
        ]
    )
    curves = np.linalg.solve(system, np.vstack([step @ left for step in steps])).reshape(
        count, n, n
    )
    roots = np.sqrt(weights)
    return (
        np.linalg.pinv(design * roots[:, None]) * roots @ (eye - curves.sum(axis=0)),
        curves,
        design,
    )


def working(family, links, y, sizes):
    """The weights and responses of a step of Fisher scoring, for y per unit of size."""
    if family == "gaussian":
        return sizes, y
    means = special.expit(links) if family == "binomial" else np.exp(links)
    slopes = means * (1 - means) if family == "binomial" else means
    return sizes * (1 if family == "gamma" else slopes), links + (y - means) / slopes
