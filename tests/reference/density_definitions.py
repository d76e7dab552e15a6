"""Densities and their selectors as their definitions state them, in plain NumPy and SciPy."""

import itertools

import numpy as np
from reference.definitions import KERNELS, as_columns, kernel_weights
from scipy import integrate, optimize, special, stats


def kernel_integral(kernel, dim):
    if kernel == "gaussian":
        return (2 * np.pi) ** (dim / 2)
    power, exponent = KERNELS[kernel]
    radial = integrate.quad(lambda r: r ** (dim - 1) * (1 - r**power) ** exponent, 0, 1)[0]
    return radial * 2 * np.pi ** (dim / 2) / special.gamma(dim / 2)


def mirror_images(value, low, high, repeats):
    if low is None or high is None:
        return [value] + [2 * wall - value for wall in (low, high) if wall is not None]
    shifts = 2 * (high - low) * np.arange(-repeats, repeats + 1)
    return [image + shift for image in (value, 2 * low - value) for shift in shifts]


def density(x, at, bandwidth, kernel, weights=None, bounds=None, repeats=6):
    x, at = as_columns(x), as_columns(at)
    dim = x.shape[1]
    if bounds is not None:
        images = [mirror_images(at[:, j], *bounds[j], repeats) for j in range(dim)]
        return sum(
            density(x, np.column_stack(columns), bandwidth, kernel, weights)
            for columns in itertools.product(*images)
        )
    matrix = bandwidth if np.ndim(bandwidth) == 2 else np.eye(dim) * bandwidth
    mean = np.average(kernel_weights(x, at, bandwidth, kernel), axis=1, weights=weights)
    return mean / abs(np.linalg.det(matrix)) / kernel_integral(kernel, dim)


def log_gaussian_density(x, at, bandwidth):
    logs = stats.norm.logpdf(as_columns(at)[:, None], as_columns(x), bandwidth).sum(axis=2)
    return special.logsumexp(logs, axis=1) - np.log(len(x))


def kernel_cdf(u, kernel):
    if kernel == "gaussian":
        return special.ndtr(u)
    power, exponent = KERNELS[kernel]
    share = np.minimum(abs(u), 1) ** power
    # Each form loses digits at the other's end.
    inner = 1 - special.betainc(1 / power, exponent + 1, share)
    tail = np.where(share < 0.5, inner, special.betainc(exponent + 1, 1 / power, 1 - share)) / 2
    return np.where(u < 0, tail, 1 - tail)


def distribution(x, at, bandwidth, kernel, weights=None):
    return np.average(kernel_cdf((at[:, None] - x) / bandwidth, kernel), axis=1, weights=weights)


def pair_sum(x, order, bandwidth, weights=None):
    p = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
    u = (x[:, None] - x) / bandwidth
    return (
        p @ (special.eval_hermitenorm(order, u) * stats.norm.pdf(u)) @ p / bandwidth ** (order + 1)
    )


def spread(x, normal_range=1.34):
    return min(x.std(ddof=1), stats.iqr(x) / normal_range)


def sheather_jones(x):
    n, s = len(x), spread(x, 1.349)
    ratio = -pair_sum(x, 4, 1.24 * s * n ** (-1 / 7)) / pair_sum(x, 6, 1.23 * s * n ** (-1 / 9))

    def excess(h):
        roughness = pair_sum(x, 4, 1.357 * ratio ** (1 / 7) * h ** (5 / 7)) * n / (n - 1)
        return (2 * np.sqrt(np.pi) * n * roughness) ** -0.2 - h

    return optimize.brentq(excess, s / 100, 2 * s, xtol=1e-12)


def held_out_scores(x, bandwidth, weights):
    """The likelihood and least-squares scores of cross-validation. Lower is better."""
    x, p = as_columns(x), weights / weights.sum()

    def pairs(h):
        return stats.norm.pdf(x[:, None], x, h).prod(axis=2)

    others = (pairs(bandwidth) * (1 - np.eye(len(x)))) @ p
    squares = p @ pairs(np.sqrt(2) * bandwidth) @ p - 2 * p @ others / (1 - p @ p)
    with np.errstate(divide="ignore"):
        return {"cv": -p @ np.log(others / (1 - p)), "lscv": squares}


def plugin_bandwidth(x, y):
    order = np.argsort(x, kind="stable")[len(x) // 100 : len(x) - len(x) // 100]
    x, y = x[order], y[order]
    n, extent, root_pi = len(x), np.ptp(x), np.sqrt(np.pi)

    def quartics(count):
        blocks = np.split(np.arange(n), n // count * np.arange(1, count))
        fits = [(np.polynomial.Polynomial.fit(x[b], y[b], 4), b) for b in blocks]
        return (
            sum(((y[b] - q(x[b])) ** 2).sum() for q, b in fits),
            sum(q.deriv(2)(x[b]) @ q.deriv(4)(x[b]) for q, b in fits) / n,
        )

    def smoother(h, degree, term):
        roots = np.sqrt(kernel_weights(x, x, h, "gaussian"))
        designs = roots[:, :, None] * ((x - x[:, None]) / h)[:, :, None] ** np.arange(degree + 1)
        return np.linalg.pinv(designs)[:, term] * roots / h**term

    most = max(min(n // 20, 5), 1)
    unit = quartics(most)[0] / (n - 5 * most)
    count = min(range(1, most + 1), key=lambda k: quartics(k)[0] / unit + 10 * k)
    squares, product = quartics(count)
    variance = squares / (n - 5 * count)
    factor = 3 / (8 * root_pi) if product < 0 else 15 / (16 * root_pi)
    second = 2 * smoother((factor * variance * extent / abs(product) / n) ** (1 / 7), 3, 2) @ y
    curvature = (second[abs(x - x[0] - extent / 2) <= 0.45 * extent] ** 2).sum() / n
    constant = 4 * (0.5 + 2 * np.sqrt(2) - 4 / 3 * np.sqrt(3)) / np.sqrt(2 * np.pi)
    pilot = (constant * variance**2 * extent / (curvature * n) ** 2) ** (1 / 9)
    rest = np.eye(n) - smoother(pilot, 1, 0)
    variance = ((rest @ y) ** 2).sum() / (rest**2).sum()
    return (variance * extent / (2 * root_pi * curvature * n)) ** (1 / 5)
