"""Intervals and Lepski's method as their definitions state them, on full smoother matrices."""

import numpy as np
from reference.definitions import as_columns, kernel_weights, monomials
from scipy import ndimage, optimize, stats


def smoother_matrix(x, at, bandwidth, kernel, degree, weights=1.0, along=()):
    """(m, n) weights of the local polynomial, and the leverage of a row of weight 1 at each query.
    `bandwidth` is as for `kernel_weights`, or a function of the queries that gives that.
    `along` lists the columns of a derivative."""
    x, at = as_columns(x), as_columns(at)
    local = kernel_weights(x, at, bandwidth(at) if callable(bandwidth) else bandwidth, kernel)
    root = np.sqrt(local * weights)
    offsets = x[None] - at[:, None]
    terms = [offsets[:, :, term].prod(axis=2) for term in monomials(x.shape[1], degree)]
    design = np.stack(terms, axis=2) * root[:, :, None]
    norms = np.linalg.norm(design, axis=1, keepdims=True) + 1e-300
    rows = np.linalg.pinv(design / norms) / norms.transpose(0, 2, 1)
    wanted = [sorted(term) for term in monomials(x.shape[1], degree)].index(sorted(along))
    factorial = 2 if len(along) == 2 and along[0] == along[1] else 1
    return factorial * rows[:, wanted] * root, (rows[:, 0] ** 2).sum(axis=1)


def shows_shared_effects(member, weights, residuals, leverages):
    """For each location, whether tied rows stray together more than chance allows."""
    sizes, whole = (weights @ member) ** 2 / (weights**2 @ member), leverages @ member
    within = ((weights * residuals) ** 2 / (1 - leverages)) @ member
    ratios = ((weights * residuals) @ member) ** 2 / (1 - whole) / within
    shares = np.sqrt(np.maximum(sizes - 1, 0))
    mean, variance = shares.sum(), shares**2 @ (2 * (sizes - 1) / (sizes + 2))
    chance = stats.gamma.sf(shares @ ratios, mean**2 / variance, scale=variance / mean)
    return chance < np.where(whole > 0.5, 0.01, 0.2)


def units(x, y, at, bandwidth, kernel, degree, weights, along=()):
    """Each row's weights in the estimates of one degree more, its residual and its leverage."""
    own = smoother_matrix(x, x, bandwidth, kernel, degree + 1, weights)[0]
    w = smoother_matrix(x, at, bandwidth, kernel, degree + 1, weights, along)[0]
    return w, y - own @ y, own.diagonal()


def critical(tail, freedom, weights, residuals, leverages):
    terms = weights * residuals / np.sqrt(1 - leverages)
    skewness, z = np.mean(terms**3) / np.mean(terms**2) ** 1.5, stats.norm.isf(tail / 2)
    edgeworth = min(skewness**2, 4) * z * max(z**4 + 2 * z**2 - 3, 0) / 18
    return stats.t.isf(tail / 2, freedom) + edgeworth / freedom


def pointwise(x, y, at, bandwidth, kernel, degree, weights=None, level=0.95, along=()):
    """Centres, standard errors and half-widths, from the fit of one degree more."""
    weights = np.ones(len(x)) if weights is None else weights
    w, residuals, leverages = units(x, y, at, bandwidth, kernel, degree, weights, along)
    at_query = smoother_matrix(x, at, bandwidth, kernel, degree + 1, weights)[1]
    # Which rows each unit holds: as it is measured, and as it enters the variance.
    rows, (places, index) = np.eye(len(x)), np.unique(x, axis=0, return_inverse=True)
    kinds, tied = [(rows, rows)], np.eye(len(places))[index.ravel()]
    if 12 < len(places) < len(x):
        shown = shows_shared_effects(tied, weights, residuals, leverages)
        kinds += [(tied, np.c_[tied[:, shown], rows[:, ~shown[index.ravel()]]])] * int(shown.any())
    errors, widths, least = [], [], 0
    for whole, member in kinds:
        sizes, shares = weights @ whole, w @ member
        errors.append(np.linalg.norm((w * residuals) @ member / (1 - leverages @ member), axis=1))
        rough, exact = 1 / at_query / sizes.max(), (shares**2).sum(1) ** 2 / (shares**4).sum(1)
        freedom = np.maximum(np.where(rough >= 200, rough, exact), least)
        least, means = np.minimum(freedom, 8), (weights * residuals) @ whole / sizes
        widths.append(errors[-1] * critical(1 - level, freedom, sizes, means, leverages @ whole))
    return w @ y, np.max(errors, axis=0), np.max(widths, axis=0)


def clustered(x, y, at, bandwidth, kernel, degree, clusters, weights, along=()):
    """Centres, standard errors and 95% half-widths."""
    w, residuals, leverages = units(x, y, at, bandwidth, kernel, degree, weights, along)
    member = clusters[:, None] == np.unique(clusters)
    shares = w**2 @ member / (w**2).sum(axis=1, keepdims=True)
    errors = np.linalg.norm((w * residuals) @ member / (1 - shares), axis=1)
    freedom = np.maximum(1 / (shares**2).sum(axis=1) - 1, 1)
    return w @ y, errors, errors * critical(0.05, freedom, weights, residuals, leverages)


def band(x, y, grid, h, kernel, reach, weights):
    """Standard errors and half-widths of the 95% band on a fine grid, for untied rows. The variance
    is pooled within `reach`."""
    w, residuals, leverages = units(x, y, grid, h, kernel, 1, weights)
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


def moderated(x, y, at, bandwidth, weights):
    """Standard errors and 95% half-widths of a Gaussian local line with `min_neighbors`, for untied
    rows whose windows need no widening."""
    w, residuals, leverages = units(x, y, at, bandwidth, "gaussian", 1, weights)
    distances = np.abs(x - x[:, None])
    near = (1 - np.minimum(distances / np.sort(distances)[:, [23]], 1) ** 3) ** 3 * weights**2
    nearby = w**2 @ (near @ residuals**2 / (near @ (1 - leverages) ** 2))
    own = w**2 @ (residuals**2 / (1 - leverages) / np.maximum(1 - leverages, 1 / 4))
    freedom = (w**2).sum(axis=1) ** 2 / (w**4).sum(axis=1)
    total = np.maximum(freedom, 8)
    errors = np.sqrt((freedom * own + (total - freedom) * nearby) / total)
    return errors, errors * critical(0.05, total, weights, residuals, leverages)
