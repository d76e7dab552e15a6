"""The estimators as their definitions state them, in plain NumPy, and the data to try them on."""

import itertools

import numpy as np

KERNELS = {
    "gaussian": None,
    "uniform": (1, 0),
    "triangular": (1, 1),
    "epanechnikov": (2, 1),
    "biweight": (2, 2),
    "triweight": (2, 3),
    "tricube": (3, 3),
}
SHAPES = ("uniform", "skewed", "clustered", "rounded", "outlier")


def make_points(rng, shape, n, dim):
    x = rng.random((n, dim))
    if shape == "skewed":
        return rng.lognormal(size=(n, dim)) / 3
    if shape == "clustered":
        return rng.random((5, dim))[rng.integers(5, size=n)] + rng.normal(0, 0.01, (n, dim))
    if shape == "rounded":
        return np.round(x * 23) / 23
    if shape == "outlier":
        x[n // 2] = 1e9
    return x


def as_columns(x):
    return np.asarray(x, dtype=float).reshape(len(x), -1)


def kernel_weights(x, at, bandwidth, kernel, rescale=False):
    """(m, n) weights. A bandwidth of shape (m, 1, 1) or (m, 1, d) differs between queries."""
    offsets = as_columns(x)[None] - as_columns(at)[:, None]
    if np.ndim(bandwidth) == 2:
        squared = ((offsets @ np.linalg.inv(bandwidth).T) ** 2).sum(axis=2)
    else:
        squared = ((offsets / bandwidth) ** 2).sum(axis=2)
    if kernel == "gaussian":
        return np.exp(-(squared - rescale * squared.min(axis=1, keepdims=True)) / 2)
    power, exponent = KERNELS[kernel]
    return (squared <= 1) * (1 - np.minimum(squared, 1) ** (power / 2)) ** exponent


def monomials(dim, degree):
    """Each as the tuple of its variables, by degree and then by column."""
    pick = itertools.combinations_with_replacement
    return [term for k in range(degree + 1) for term in pick(range(dim), k)]


def least_squares(x, y, at, weights, degree):
    """Local polynomial coefficients about each query, (m, terms); the local size of y; and the
    condition number of each scaled design, infinite where it is singular or empty."""
    x, at = as_columns(x), as_columns(at)
    terms = monomials(x.shape[1], degree)
    coefficients = np.full((len(at), len(terms)), np.nan)
    sizes, conditions = np.full(len(at), np.nan), np.full(len(at), np.inf)
    for i, (a, w) in enumerate(zip(at, weights, strict=True)):
        rows = np.argsort(-w)[: np.count_nonzero(w)]
        if len(rows) == 0:
            continue
        sizes[i] = w @ np.abs(y) / w.sum()
        root = np.sqrt(w[rows])
        design = np.stack([root * (x[rows] - a)[:, term].prod(axis=1) for term in terms], axis=1)
        norms = np.linalg.norm(design, axis=0)
        if len(rows) >= len(terms) and norms.all():
            conditions[i] = np.linalg.cond(design / norms)
            if conditions[i] < 1e12:
                q, r = np.linalg.qr(design / norms)
                coefficients[i] = np.linalg.solve(r, q.T @ (root * y[rows])) / norms
    return coefficients, sizes, conditions


def assert_within(actual, expected, scale, tolerance=1e-9):
    errors = np.abs(actual - expected)
    assert (errors <= tolerance * scale + 1e-290).all(), np.nanmax(errors / (scale + 1e-290))


def class_probabilities(x, labels, at, bandwidth, kernel, weights, priors=None):
    """Bayes' rule on each class's weighted mean of kernel weights; the priors where all are 0."""
    members = (labels[:, None] == np.unique(labels)) * weights[:, None]
    priors = members.sum(axis=0) if priors is None else np.asarray(priors, dtype=float)
    densities = kernel_weights(x, at, bandwidth, kernel, rescale=True) @ members / members.sum(0)
    joint = densities * priors
    joint[joint.sum(axis=1) == 0] = priors
    return joint / joint.sum(axis=1, keepdims=True)


def leverage(x, a, weights, degree):
    """e₁ᵀM⁻¹e₁ at the query a."""
    design = np.stack([(x - a)[:, t].prod(axis=1) for t in monomials(x.shape[1], degree)], axis=1)
    return np.sum(np.linalg.pinv(design * np.sqrt(weights)[:, None], 1e-14)[0] ** 2)


def widened_bandwidths(x, at, bandwidth, kernel, min_neighbors, degree, weights=None):
    """Each query's: wide enough for so many rows, and for a leverage of at most 1 + 2g."""
    x, at = as_columns(x), as_columns(at)
    weights = np.ones(len(x)) if weights is None else weights / weights.mean()
    cover = 1 + np.sqrt(np.count_nonzero(np.ptp(x, axis=0))) if kernel == "gaussian" else 0.9
    lengths = []
    for a in at:
        low = max(bandwidth, np.sort(np.linalg.norm(x - a, axis=1))[min_neighbors - 1] / cover)
        limit = 1 + 2 * leverage(x, a, weights, degree)

        def swings(h, a=a, limit=limit):
            return leverage(x, a, weights * kernel_weights(x, [a], h, kernel)[0], degree) > limit

        high = low
        while swings(high):
            low, high = high, 2 * high
        while high - low > 1e-12 * high:
            middle = (low + high) / 2
            low, high = (middle, high) if swings(middle) else (low, middle)
        lengths.append(high)
    return np.array(lengths)


def bridged(x, at, local, least_reach, min_neighbors):
    """The estimates and slopes in one column, with wide gaps bridged. `local(at)` gives the local
    lines' own, as (m, 2)."""
    from scipy.interpolate import CubicHermiteSpline

    results, places = local(at), np.unique(x)
    for a, b in itertools.pairwise(places):
        reach = max(least_reach, min(np.sort(np.abs(x - e))[min_neighbors - 1] for e in (a, b)))
        inside, share = (a < at) & (at < b), min(2 * ((b - a) / reach - 1), 1)
        if share <= 0 or not inside.any():
            continue
        before, after = x[x <= a - 0.499 * reach], x[x >= b + 0.499 * reach]
        outer = [before.max()] if len(before) else [], [after.min()] if len(after) else []
        slopes = []
        for edge, own, other in (a, *outer), (b, *outer[::-1]):
            through = np.array([a, b, *(own or other)])
            parabola = np.polyfit(through - edge, local(through)[:, 0], len(through) - 1)
            slopes.append(parabola[-2])
        ends = local(np.array([a, b]))[:, 0]
        steepest = sorted([0, 3 * (ends[1] - ends[0]) / (b - a)])
        cubic = CubicHermiteSpline([a, b], ends, np.clip(slopes, *steepest))
        bridge = np.column_stack([cubic(at[inside]), cubic(at[inside], 1)])
        results[inside] += share * (bridge - results[inside])
    return results
