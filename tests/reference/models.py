"""Each model and each kind of column, with its searches, for the contracts that hold for all."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

import pysmooth as ps


def make_rows(n):
    rng = np.random.default_rng(0)
    x = rng.random((n, 2))
    return x, np.sin(5 * x[:, 0]) + x[:, 1] + rng.normal(0, 0.4, n)


def _limits(fit, at):
    return np.array([fit.predict(at), fit.interval(at).upper])


def _line_limits(fit, at):
    return _limits(fit, at[:, 0])


def _labels(x, count):
    return np.arange(len(x)) % count


def _with_level(x):
    return np.c_[x[:, 0], np.floor(4 * x[:, 1])]


def _with_subject(x):
    return np.c_[x[:, 0], np.floor(20 * x[:, 1])]


def _sparse(x):
    waves = np.sin(x @ np.arange(1, 25).reshape(2, 12))
    return csr_array(np.c_[waves * (waves > 0.5), np.ones(len(x))])


def _array(**options):
    """`smooth` makes no fit. One pass over an array with gaps stands for it, and a second for the
    query."""

    def fit(x, y, **settings):
        values = np.where(x < 0.8, ps.smooth(x + y[:, None], bandwidth=1, **settings), np.nan)
        values[0] = 0
        return functools.partial(ps.smooth, values, **options, **settings)

    return Model(fit, lambda second_pass, at: second_pass())


class Model(NamedTuple):
    # (x, y, **settings) -> a fit, for two columns in the unit square.
    fit: Callable
    # (fit, at) -> an array, for two such columns.
    ask: Callable = _limits


MODELS = {
    "cycle": Model(lambda x, y, **s: ps.local_polynomial(x[:, 0], y, period=1, **s), _line_limits),
    "places": Model(lambda x, y, **s: ps.local_polynomial(x, y, metric="earth", **s)),
    "categories": Model(
        lambda x, y, **s: ps.local_polynomial(_with_level(x), y, categorical=[1], **s),
        lambda fit, at: _limits(fit, _with_level(at)),
    ),
    "serial noise": Model(
        lambda x, y, **s: ps.local_polynomial(x[:, 0], y, noise="serial", **s), _line_limits
    ),
    "clusters": Model(
        lambda x, y, **s: ps.local_polynomial(x[:, 0], y, clusters=_labels(x, 30), **s),
        _line_limits,
    ),
    "prediction interval": Model(
        lambda x, y, **s: ps.local_polynomial(x[:, 0], y, **s),
        lambda fit, at: fit.prediction_interval(at[:, 0]).upper,
    ),
    "groups in one loop": Model(
        lambda x, y, **s: ps.lowess(x[:, 0], y, by=_labels(x, len(x) // 50), **s),
        lambda fit, at: fit.predict(at[:, 0], by=_labels(at, 2)),
    ),
    "groups in turn": Model(
        lambda x, y, **s: ps.knn_regression(x, y, by=_labels(x, 3), **s),
        lambda fit, at: fit.predict(at),
    ),
    "likelihood": Model(
        lambda x, y, **s: ps.local_likelihood(x[:, 0], y > 0.5, family="binomial", **s),
        _line_limits,
    ),
    "quantiles": Model(
        lambda x, y, **s: ps.local_quantile(x[:, 0], y, q=[0.3, 0.6], **s), _line_limits
    ),
    "additive": Model(lambda x, y, **s: ps.additive_model(x, y, **s)),
    "serial spline": Model(
        lambda x, y, **s: ps.smoothing_spline(x[:, 0], y, noise="serial", **s), _line_limits
    ),
    "additive likelihood": Model(
        lambda x, y, **s: ps.additive_model(x, np.exp(y), family="gamma", **s)
    ),
    "random effects": Model(
        lambda x, y, **s: ps.additive_model(_with_subject(x), y, random=[(1, 0)], **s),
        lambda fit, at: _limits(fit, _with_subject(at)),
    ),
    "monotone counts": Model(
        lambda x, y, **s: ps.smoothing_spline(
            x[:, 1], np.floor(np.exp(y)), family="negative_binomial", monotone="increasing", **s
        ),
        _line_limits,
    ),
    "frame of groups": Model(
        lambda x, y, **s: ps.smoothing_spline(x[:, 0], y, by=_labels(x, 2), **s),
        lambda fit, at: fit.to_frame(at[:, 0]).to_numpy(float),
    ),
    "varying": Model(
        lambda x, y, **s: ps.varying_coefficients(x[:, 0], y, x[:, 1], **s),
        lambda fit, at: np.array([fit.coefficients(at[:, 0]), fit.standard_errors(at[:, 0])]),
    ),
    "correlated density": Model(
        lambda x, y, **s: ps.kernel_density(np.c_[x[:, 1], y], **s),
        lambda fit, at: np.append(fit.gradient(at), fit.conditional({0: 0.5}).pdf(at[:, 0])),
    ),
    "adaptive density": Model(
        lambda x, y, **s: ps.kernel_density(y, bandwidth="adaptive", **s),
        lambda fit, at: np.r_[fit.pdf(at[:, 0]), fit.height(0.9), fit.modes()],
    ),
    "table": Model(
        lambda x, y, **s: ps.local_polynomial(x, y, bandwidth=0.3, **s),
        lambda fit, at: fit.tabulate(tolerance=1e-4)(at),
    ),
    "neighbours by a norm": Model(
        lambda x, y, **s: ps.knn_regression(x, y, metric="manhattan", **s),
        lambda fit, at: fit.predict(at),
    ),
    "sparse rows": Model(
        lambda x, y, **s: ps.knn_regression(_sparse(x), y, metric="cosine", **s),
        lambda fit, at: fit.predict(_sparse(at)),
    ),
    "array": _array(axis=(0, 1), bandwidth=3),
    "running quantile": _array(bandwidth=20, q=0.5, degree=0, kernel="uniform", side="past"),
}
