"""A weighted GLM and a linear programme for each query, in plain NumPy and SciPy."""

import itertools

import numpy as np
from reference.definitions import as_columns, monomials
from scipy import optimize, special

MEANS = {"binomial": special.expit, "poisson": np.exp, "gamma": np.exp}


def design_about(x, a, weights, degree):
    """The terms of the rows that have weight, scaled alike; their scales; and those rows."""
    rows = np.flatnonzero(weights)
    offsets = as_columns(x)[rows] - a
    terms = np.stack([offsets[:, t].prod(axis=1) for t in monomials(len(a), degree)], axis=1)
    scales = np.sqrt(np.average(terms**2, axis=0, weights=weights[rows])) + 1e-300
    return terms / scales, scales, rows


def likelihood(family, eta, y, size):
    """Each row's log-likelihood, its derivative, and minus its second derivative."""
    if family == "binomial":
        p, q = special.expit(eta), special.expit(-eta)
        value = y * special.log_expit(eta) + (size - y) * special.log_expit(-eta)
        return value, y * q - (size - y) * p, size * p * q
    if family == "poisson":
        return y * eta - size * np.exp(eta), y - size * np.exp(eta), size * np.exp(eta)
    return -eta - y * np.exp(-eta), y * np.exp(-eta) - 1, y * np.exp(-eta)


def is_separated(terms, family, y, size):
    """Whether some direction raises the likelihood for ever."""
    falls, rises = (y < size) | (family != "binomial"), y > 0
    signed = np.vstack([terms[falls], -terms[rises]])
    signed /= np.abs(signed).max(axis=1, keepdims=True)
    found = optimize.linprog(signed.sum(axis=0), signed, np.zeros(len(signed)), bounds=(-1, 1))
    return found.fun < -1e-7


def maximise(terms, w, family, y, size):
    beta = np.zeros(terms.shape[1])
    beta[0] = np.log(w @ y / (w @ (size - y if family == "binomial" else size)))
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(300):
            values, scores, curvatures = likelihood(family, terms @ beta, y, size)
            step = np.linalg.solve((terms.T * w * curvatures) @ terms, terms.T @ (w * scores))
            if np.abs(step).max() < 1e-9 * max(1, np.abs(beta).max()):
                return beta + step
            least = w @ values - 1e-13 * w @ np.abs(values)
            while not w @ likelihood(family, terms @ (beta + step), y, size)[0] >= least:
                step /= 2
            beta += step
    raise AssertionError("the definition did not converge")


def local_glm(x, y, size, at, weights, family, degree, *, lower=False):
    """Each query's coefficients on the link scale, (m, terms), and its degree. With `lower`, that
    falls until a maximum exists; the terms left out are NaN."""
    at, size = as_columns(at), np.broadcast_to(size, len(y))
    coefficients = np.full((len(at), len(monomials(at.shape[1], degree))), np.nan)
    degrees = np.full(len(at), -1)
    for i, (a, w) in enumerate(zip(at, weights, strict=True)):
        for k in range(degree, -1, -1) if w.any() else ():
            terms, scales, rows = design_about(x, a, w, k)
            data, degrees[i] = (family, y[rows], size[rows]), k
            if not lower or (
                np.linalg.matrix_rank(terms) == len(scales) and not is_separated(terms, *data)
            ):
                coefficients[i, : len(scales)] = maximise(terms, w[rows], *data) / scales
                break
        else:
            coefficients[i, 0] = np.nan if not w.any() else np.inf if w @ y else -np.inf
    return coefficients, degrees


def local_programme(x, y, at, weights, q, degree):
    """The quantile at each query, from the dual of its linear programme."""
    values = []
    for a, w in zip(as_columns(at), weights, strict=True):
        terms, _, rows = design_about(x, a, w, degree)
        bounds = np.outer(w[rows] / w.max(), [q - 1, q])
        tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
        zeros = np.zeros(terms.shape[1])
        found = optimize.linprog(-y[rows], None, None, terms.T, zeros, bounds, options=tight)
        values.append(-found.eqlin.marginals[0])
    return np.array(values)


def lowest_vertex(x, y, a, weights, q, degree):
    """Of the polynomials through as many rows as they have terms, the lowest of least loss."""
    terms, _, rows = design_about(x, a, weights, degree)
    bases = np.array(list(itertools.combinations(range(len(rows)), terms.shape[1])))
    bases = bases[np.linalg.cond(terms[bases]) < 1e9]
    betas = np.linalg.solve(terms[bases], y[rows][bases][..., None])[..., 0]
    residuals = y[rows] - betas @ terms.T
    losses = (residuals * (q - (residuals < 0))) @ weights[rows]
    return betas[losses <= losses.min() + 1e-11 * (weights @ np.abs(y)), 0].min()
