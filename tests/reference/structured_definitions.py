"""Additive models and varying coefficients as their definitions state them, in plain NumPy."""

from typing import NamedTuple

import numpy as np
from reference.definitions import monomials
from scipy import special
from scipy.interpolate import BSpline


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


def spline_matrix(spline, values, derivative=0):
    """SciPy's B-splines on the same knots, continued as straight lines."""
    t, knots = values * spline.scale - spline.shift, spline.knots
    before = knots[0] - (knots[1] - knots[0]) * np.array([3, 2, 1])
    after = knots[-1] + (knots[-1] - knots[-2]) * np.array([1, 2, 3])
    functions = BSpline(np.r_[before, knots, after], np.eye(len(knots) + 2), 3)
    inside = np.clip(t, knots[0], knots[-1])
    if derivative:
        return functions(inside, 1) * spline.scale
    return functions(inside) + functions(inside, 1) * (t - inside)[:, None]


def term_matrix(term, x, derivative=None):
    """Each row's products of the term's functions of single columns."""
    if term.kind == "slope":
        line = x[:, [term.column]] * term.scale - term.shift
        return line if derivative is None else np.full_like(line, term.scale)
    matrix = np.ones((len(x), 1))
    if hasattr(term, "seen"):
        matrix = 1.0 * (x[:, [term.column]] == np.arange(len(term.seen)))
    if getattr(term, "slope", None) is not None:
        matrix = matrix * (
            x[:, [term.slope]] * term.scale - term.shift if derivative is None else term.scale
        )
    for spline in term.splines:
        factor = spline_matrix(spline, x[:, spline.column], derivative == spline.column)
        matrix = (matrix[:, :, None] * factor[:, None, :]).reshape(len(x), -1)
    return matrix


def penalised_design(fit):
    """An additive fit's model matrix in the coordinates of its priors, with the intercept first;
    their precisions, where the weights have a mean of 1; and each one's term, or −1. The largest
    random factor is left out."""
    model = fit._model
    x, solution = model.observations.x, model.solution
    columns, precisions, owners = [np.ones((len(x), 1))], [[0.0]], [-1]
    for j, (term, smoothing) in enumerate(zip(solution.terms, solution.smoothing, strict=True)):
        if getattr(term, "absorbed", False):
            continue
        prior, matrix = term.prior(smoothing.degree), term_matrix(term, x)
        own = prior.fixed + np.exp(smoothing.logs) @ prior.penalties
        own[prior.parametric[smoothing.dropped]] = np.inf
        columns.append(
            (matrix if prior.transform is None else matrix @ prior.transform)[:, own < 1e25]
        )
        precisions.append(own[own < 1e25])
        owners += [j] * len(precisions[-1])
    scale = model.response.nominal_dispersion if model.response.counts else 1
    return np.hstack(columns), np.concatenate(precisions) / scale, np.array(owners)


def penalised_solver(design, precisions, weights):
    """The matrix from the working responses to the coordinates, for weights or their matrix."""
    weighted = design.T * weights if np.ndim(weights) == 1 else design.T @ weights
    return np.linalg.solve(weighted @ design + np.diag(precisions), weighted)


def working(family, links, y, sizes):
    """The weights and responses of a step of Fisher scoring, for y per unit of size."""
    if family == "gaussian":
        return sizes, y
    means = special.expit(links) if family == "binomial" else np.exp(links)
    slopes = means * (1 - means) if family == "binomial" else means
    return sizes * (1 if family == "gamma" else slopes), links + (y - means) / slopes
