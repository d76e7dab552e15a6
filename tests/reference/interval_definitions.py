"""Intervals and Lepski's method as their definitions state them, on full smoother matrices."""

import numpy as np
from reference.definitions import as_columns, kernel_weights, monomials
from scipy import ndimage, optimize, stats


def smoother_matrix(x, at, bandwidth, kernel, degree, weights=1.0):
    """(m, n) weights of the local polynomial, and the leverage of a row of weight 1 at each query.
    `bandwidth` is as for `kernel_weights`, or a function of the queries that gives that."""
    x, at = as_columns(x), as_columns(at)
    local = kernel_weights(x, at, bandwidth(at) if callable(bandwidth) else bandwidth, kernel)
    root = np.sqrt(local * weights)
    offsets = x[None] - at[:, None]
    terms = [offsets[:, :, term].prod(axis=2) for term in monomials(x.shape[1], degree)]
    design = np.stack(terms, axis=2) * root[:, :, None]
    norms = np.linalg.norm(design, axis=1, keepdims=True) + 1e-300
    first = np.linalg.pinv(design / norms)[:, 0] / norms[:, :, 0]
    return first * root, (first**2).sum(axis=1)


def units(x, y, at, bandwidth, kernel, degree, weights):
    """The centres; and for rows, then for locations if they count, each unit's place, weight,
    weights in the estimates, residual and leverage."""
    own = smoother_matrix(x, x, bandwidth, kernel, degree + 1, weights)[0]
    w = smoother_matrix(x, at, bandwidth, kernel, degree + 1, weights)[0]
    residuals, leverages = y - own @ y, own.diagonal()
    kinds = [(x, weights, w, residuals, leverages)]
    places, index = np.unique(x, axis=0, return_inverse=True)
    if 12 < len(places) < len(x):
        member = np.eye(len(places))[index.ravel()]
        totals = weights @ member
        means = (weights * residuals) @ member / totals
        kinds.append((places, totals, w @ member, means, leverages @ member))
    return w @ y, kinds


def critical(tail, freedom, weights, residuals, leverages):
    terms = weights * residuals / np.sqrt(1 - leverages)
    skewness, z = np.mean(terms**3) / np.mean(terms**2) ** 1.5, stats.norm.isf(tail / 2)
    edgeworth = min(skewness**2, 4) * z * max(z**4 + 2 * z**2 - 3, 0) / 18
    return stats.t.isf(tail / 2, freedom) + edgeworth / freedom


def pointwise(x, y, at, bandwidth, kernel, degree, weights=None, level=0.95):
    """Centres, standard errors and half-widths."""
    weights = np.ones(len(x)) if weights is None else weights
    center, kinds = units(x, y, at, bandwidth, kernel, degree, weights)
    at_query = smoother_matrix(x, at, bandwidth, kernel, degree + 1, weights)[1]
    rough, w = 1 / (at_query * weights.max()), kinds[0][2]
    freedom = np.where(rough >= 200, rough, (w**2).sum(axis=1) ** 2 / (w**4).sum(axis=1))
    errors, widths = [], []
    for _, sizes, w, residuals, leverages in kinds:
        errors.append(np.sqrt(w**2 @ (residuals / (1 - leverages)) ** 2))
        widths.append(errors[-1] * critical(1 - level, freedom, sizes, residuals, leverages))
    return center, np.max(errors, axis=0), np.max(widths, axis=0)


def band(x, y, grid, h, kernel, reach, weights):
    """Standard errors and half-widths of the 95% band on a fine grid, for untied rows. The variance
    is pooled within `reach`."""
    _, [(_, _, w, residuals, leverages)] = units(x, y, grid, h, kernel, 1, weights)
    near = (np.abs(x - x[:, None]) <= reach) * weights**2
    scaled = w * np.sqrt(near @ (residuals**2 / (1 - leverages)) / near.sum(axis=1))
    errors = np.linalg.norm(scaled, axis=1)
    length = np.arccos((scaled[1:] * scaled[:-1]).sum(axis=1) / errors[1:] / errors[:-1]).sum()
    c = optimize.brentq(
        lambda c: 2 * stats.norm.sf(c) + length / np.pi * np.exp(-c * c / 2) - 0.05, 1, 10
    )
    near = (np.abs(x - grid[:, None]) <= reach) * weights**2
    freedom = near.sum(axis=1) ** 2 / (near**2).sum(axis=1)
    return errors, errors * critical(2 * stats.norm.sf(c), freedom, weights, residuals, leverages)


def lepski(x, y, kernel, factor):
    """The adaptive bandwidths of under 512 sorted, distinct points, before gaps are bridged."""
    lines = [np.interp(x[i], x[[i - 1, i + 1]], [0, 1]) for i in range(1, len(x) - 1)]
    misses = [
        np.dot([1 - t, -1, t], y[i : i + 3]) / np.linalg.norm([1 - t, -1, t])
        for i, t in enumerate(lines)
    ]
    noise = np.median(np.abs(misses)) / 0.6745
    candidates = 1.5 * np.median(np.diff(x)) * 1.25 ** np.arange(99)
    candidates = factor * candidates[candidates <= np.ptp(x) / 4]
    w = np.array([smoother_matrix(x, x, h, kernel, 1)[0] for h in candidates])
    fits, margins = w @ y, 2 * noise * np.linalg.norm(w, axis=2)
    meet = np.maximum.accumulate(fits - margins) <= np.minimum.accumulate(fits + margins)
    last = ndimage.median_filter(meet.sum(axis=0) - 1, 7, mode="nearest")
    return candidates[np.maximum(last - 3, 0)]
