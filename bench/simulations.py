"""The simulations that experiments.py draws. The tests run small versions of them."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import pysmooth as ps
from pysmooth import theory

NOISE = 0.5


def slope(sizes: Sequence[int], errors: np.ndarray) -> float:
    return float(np.polyfit(np.log(sizes), np.log(errors), 1)[0])


def waves(x: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * x).sum(axis=1) / math.sqrt(x.shape[1])


def sawtooth(x: np.ndarray, period: float) -> np.ndarray:
    """Lipschitz, and as rough as that allows at one scale. A gentler η would leave only noise."""
    return 4 * np.abs(x[:, 0] % period - period / 2)


def draw_regression(
    rng: np.random.Generator, eta: Callable[[np.ndarray], np.ndarray], n: int, dim: int
) -> tuple[np.ndarray, np.ndarray]:
    x = rng.random((n, dim))
    return x, eta(x) + rng.normal(0, NOISE, n)


class TradeOff(NamedTuple):
    bandwidths: np.ndarray
    bias2: np.ndarray
    variance: np.ndarray
    # By cross-validation, one for each sample.
    chosen: np.ndarray


def trade_off(n: int, bandwidths: np.ndarray, repeats: int) -> TradeOff:
    """Gaussian local lines on a noisy sine, with errors averaged over the unit interval."""
    at = (np.arange(200)[:, None] + 0.5) / 200
    sample = functools.partial(draw_regression, eta=waves, n=n, dim=1)
    parts = []
    for bandwidth in bandwidths:
        estimator = functools.partial(ps.local_polynomial, bandwidth=bandwidth)
        error = theory.bias_variance(estimator, sample, waves(at), at, repeats=repeats, rng=0)
        parts.append((error.bias2.mean(), error.variance.mean()))
    rng = np.random.default_rng(0)
    chosen = [ps.local_polynomial(*sample(rng), bandwidth="cv").bandwidth for _ in range(repeats)]
    return TradeOff(bandwidths, *np.transpose(parts), np.array(chosen))


def _as_many_neighbors(x: np.ndarray, y: np.ndarray, bandwidth: float) -> Any:
    """k is the expected number of rows within the bandwidth."""
    n, dim = x.shape
    ball = math.pi ** (dim / 2) / math.gamma(dim / 2 + 1) * bandwidth**dim
    return ps.knn_regression(x, y, k=round(n * ball))


# Each with the smoothness that it can use.
REGRESSIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "kernel average": (functools.partial(ps.kernel_regression, kernel="uniform"), 1),
    "local linear": (functools.partial(ps.local_polynomial, kernel="epanechnikov"), 2),
    "histogram": (functools.partial(ps.histogram_regression, fill_value=0.0), 1),
    "nearest neighbours": (_as_many_neighbors, 1),
}


def regression_errors(name: str, dim: int, sizes: Sequence[int], repeats: int) -> np.ndarray:
    """The mean squared error at each size, at 200 queries away from the edges."""
    (estimator, smoothness), rng = REGRESSIONS[name], np.random.default_rng(dim)
    at, errors = rng.uniform(0.25, 0.75, (200, dim)), []
    for n in sizes:
        bandwidth = 0.7 * theory.rate_bandwidth(n, dim, smoothness=smoothness)
        eta = waves if smoothness == 2 else functools.partial(sawtooth, period=bandwidth)
        fit = functools.partial(estimator, bandwidth=bandwidth)
        sample = functools.partial(draw_regression, eta=eta, n=n, dim=dim)
        error = theory.bias_variance(fit, sample, eta(at), at, repeats=repeats, rng=rng)
        errors.append(error.mse.mean())
    return np.array(errors)


# Pairs of the margin exponent α and the smoothness s.
LOW_NOISE_CASES = ((0.5, 2), (1, 1), (2, 0.5), (1, 2))


def low_noise(x: np.ndarray, margin: float) -> np.ndarray:
    """For X uniform on [−1, 1], P(|η − ½| ≤ t) = (2t)^margin."""
    return 0.5 + 0.5 * np.sign(x) * np.abs(x) ** (1 / margin)


def excess_risks(
    margin: float, smoothness: float, sizes: Sequence[int], repeats: int
) -> np.ndarray:
    """The mean excess risk at each size, of the local polynomial classifier."""
    rng = np.random.default_rng(0)
    at = (np.arange(4096) + 0.5) / 2048 - 1
    eta, risks = low_noise(at, margin), np.empty((len(sizes), repeats))
    options = {"degree": math.ceil(smoothness) - 1, "kernel": "uniform", "fill_value": 0.0}
    for i, repeat in np.ndindex(risks.shape):
        x = rng.uniform(-1, 1, sizes[i])
        labels = rng.random(len(x)) < low_noise(x, margin)
        bandwidth = theory.rate_bandwidth(len(x), 1, smoothness=smoothness)
        fit = ps.plugin_classifier(x, labels, ps.local_polynomial, bandwidth=bandwidth, **options)
        risks[i, repeat] = theory.excess_risk(eta, fit.predict(at))
    return risks.mean(axis=1)


# Log odds, which depend on the first two columns only.
BOUNDARIES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda x: 4 * (x[:, 0] + x[:, 1]),
    "curved": lambda x: 8 * (x[:, 0] ** 2 + x[:, 1] ** 2 - 2 / np.pi),
}


def _logistic_regression(x: np.ndarray, labels: np.ndarray) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression().fit(x, labels)


def _one_bandwidth(x: np.ndarray, labels: np.ndarray) -> Any:
    """The same for every column, by five-fold cross-validation of the Brier score."""
    folds = np.arange(len(x)) % 5 == np.arange(5)[:, None]

    def brier(bandwidth: float) -> float:
        total = 0.0
        for held in folds:
            fit = ps.plugin_classifier(x[~held], labels[~held], bandwidth=bandwidth)
            total += np.square(fit.predict_proba(x[held])[:, 1] - labels[held]).sum()
        return total

    return ps.plugin_classifier(x, labels, bandwidth=min(np.geomspace(0.05, 2, 17), key=brier))


RULES: dict[str, Callable[[np.ndarray, np.ndarray], Any]] = {
    "logistic regression": _logistic_regression,
    "plug-in, one bandwidth": _one_bandwidth,
    "plug-in, one per column": ps.plugin_classifier,
}


def risks_of_rules(boundary: str, irrelevant: int, n: int, repeats: int) -> np.ndarray:
    """The mean excess risk of each of the RULES, for X uniform on a cube about 0."""
    rng = np.random.default_rng(0)
    risks = np.empty((repeats, len(RULES)))
    for repeat in range(repeats):
        points = rng.uniform(-1, 1, (n + 4000, 2 + irrelevant))
        eta = 1 / (1 + np.exp(-BOUNDARIES[boundary](points)))
        x, labels = points[:n], rng.random(n) < eta[:n]
        for j, rule in enumerate(RULES.values()):
            risks[repeat, j] = theory.excess_risk(eta[n:], rule(x, labels).predict(points[n:]))
    return risks.mean(axis=0)


def additive_errors(additive: bool, dim: int, sizes: Sequence[int], repeats: int) -> np.ndarray:
    """The mean squared error on a sum of waves: of an additive model at the rate bandwidth of one
    column, or of Gaussian local lines in all the columns at once at that of `dim`."""
    rng, errors = np.random.default_rng(0), np.zeros(len(sizes))
    at = rng.uniform(0.2, 0.8, (200, dim))
    for i, n in enumerate(sizes):
        bandwidth = 0.25 * theory.rate_bandwidth(n, 1 if additive else dim, smoothness=2)
        estimator = ps.additive_model if additive else ps.local_polynomial
        for _ in range(repeats):
            fit = estimator(*draw_regression(rng, waves, n, dim), degree=1, bandwidth=bandwidth)
            errors[i] += np.mean((fit.predict(at) - waves(at)) ** 2) / repeats
    return errors
