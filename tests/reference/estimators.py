"""Every estimator behind one signature, with its definition, for the tests that apply to all."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from reference.definitions import kernel_weights, least_squares

import pysmooth as ps


class Estimator(NamedTuple):
    # (x, y, length, **options) -> a fit. `length` is a bandwidth, where the estimator has one.
    fit: Callable
    # (x, y, weights, at, length) -> the values, NaN where the definition is ill-conditioned.
    define: Callable
    method: str = "predict"
    counts_rows: bool = False

    def values(self, x, y, length, at=None, **options):
        return getattr(self.fit(x, y, length, **options), self.method)(at)


def _distances(x, at):
    return np.sqrt(((x - at[:, None]) ** 2).sum(axis=2))


def _solved(x, y, at, weights, degree):
    coefficients, _, conditions = least_squares(x, y, at, weights, degree)
    return np.where(conditions < 100, coefficients[:, 0], np.nan)


def _polynomial(degree, kernel):
    return Estimator(
        lambda x, y, h, **options: ps.local_polynomial(
            x, y, degree=degree, kernel=kernel, bandwidth=h, fill_value=np.nan, **options
        ),
        lambda x, y, w, at, h: _solved(
            x, y, at, kernel_weights(x, at, h, kernel, True) * w, degree
        ),
    )


def _loess(x, y, w, at, _):
    radii = np.sort(_distances(x, at))[:, min(max(int(0.4 * len(x) + 1e-7), 2), len(x)) - 1]
    weights = np.maximum(1 - (_distances(x, at) / np.maximum(radii, 1e-30)[:, None]) ** 3, 0) ** 3
    return _solved(x, y, at, weights * w * (radii > 0)[:, None], 1)


def _neighbours(x, y, w, at, _):
    distances, k = _distances(x, at), min(5, len(x))
    last = np.sort(distances)[:, [k - 1]]
    inside, tied = distances < last, distances == last
    shares = inside + tied * ((k - inside.sum(axis=1)) / tied.sum(axis=1))[:, None]
    return (shares * w) @ y / (shares @ w)


def _histogram(x, y, w, at, h):
    same = (np.floor((x - x.min(0)) / h) == np.floor((at[:, None] - x.min(0)) / h)).all(axis=2)
    return _solved(x, y, at, same * w, 0)


def _log_density(x, _, w, at, h):
    exponents = -((_distances(x, at) / h) ** 2) / 2 + np.log(w / w.sum())
    return np.logaddexp.reduce(exponents, axis=1) - x.shape[1] * np.log(np.sqrt(2 * np.pi) * h)


REGRESSIONS = {
    "gaussian average": _polynomial(0, "gaussian"),
    "gaussian line": _polynomial(1, "gaussian"),
    "uniform average": _polynomial(0, "uniform"),
    "epanechnikov line": _polynomial(1, "epanechnikov"),
    "triangular parabola": _polynomial(2, "triangular"),
    "loess": Estimator(
        lambda x, y, _, **options: ps.lowess(x, y, span=0.4, iterations=0, **options),
        _loess,
        counts_rows=True,
    ),
    "neighbours": Estimator(
        lambda x, y, _, **options: ps.knn_regression(x, y, k=min(5, len(x)), **options),
        _neighbours,
        counts_rows=True,
    ),
    "histogram": Estimator(
        lambda x, y, h, **options: ps.histogram_regression(
            x, y, bandwidth=h, fill_value=np.nan, **options
        ),
        _histogram,
    ),
}
ESTIMATORS = REGRESSIONS | {
    "density": Estimator(
        lambda x, _, h, **options: ps.kernel_density(x, bandwidth=h, **options),
        _log_density,
        "logpdf",
    )
}
