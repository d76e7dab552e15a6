"""`ps.smooth` of one series as its definition states it, in plain NumPy."""

import math

import numpy as np
from reference.definitions import assert_within, kernel_weights, least_squares


def window_weights(values, x, bandwidth, kernel, side, weights, period):
    """The points and values that count, copies on a cycle included; the queries; the weights,
    (queries, points); and which queries have a value near enough to be answered."""
    x = [np.arange(size) for size in values.shape] if x is None else x
    at = np.stack(np.meshgrid(*x, indexing="ij"), axis=-1).reshape(-1, values.ndim).astype(float)
    own = np.broadcast_to(1.0 if weights is None else weights, values.shape).ravel()
    present = ~np.isnan(values.ravel()) & (own > 0)
    points, y, own = at[present], values.ravel()[present].astype(float), own[present]
    if period:
        turns = math.ceil(np.max(bandwidth) * (38 if kernel == "gaussian" else 1) / period) + 1
        shifts = np.arange(-turns, turns + 1)[:, None, None] * period * np.eye(values.ndim)[-1]
        points = (points + shifts).reshape(-1, values.ndim)
        y, own = np.tile(y, len(shifts)), np.tile(own, len(shifts))
    allowed = points[:, 0] <= at[:, :1] if side == "past" else True
    found = kernel_weights(points, at, bandwidth, kernel) * allowed
    found[found < 2.0**-960] = 0
    near = found >= math.exp(-4.5 - 1e-12) if kernel == "gaussian" else found > 0
    return points, y, at, found * own, near.any(axis=1)


def assert_smoothed(
    found,
    values,
    *,
    bandwidth,
    x=None,
    degree=1,
    kernel="gaussian",
    derivative=0,
    side="both",
    weights=None,
    period=None,
):
    """`x` has an array for each axis, and `period` is that of the last. Results are compared
    wherever the design is well conditioned, which must be at half of the queries or more."""
    points, y, at, kernel_factors, answered = window_weights(
        values, x, bandwidth, kernel, side, weights, period
    )
    expected, sizes, conditions = least_squares(points, y, at, kernel_factors, degree)
    found, sound = found.ravel(), answered & (conditions < 300)
    assert np.isnan(found[~answered]).all()
    assert derivative or not np.isnan(found[answered]).any()
    assert sound.sum() >= answered.sum() / 2
    truth = expected[sound, derivative] * math.factorial(derivative)
    scale = sizes[sound] * math.factorial(derivative) / np.min(bandwidth) ** derivative
    assert_within(found[sound], truth, scale + np.abs(truth))


def running_quantile(values, q, *, bandwidth, x=None, side="both", period=None):
    """The lowest value that has at least this share of the window's values at or below it."""
    _, y, _, inside, _ = window_weights(values, x, bandwidth, "uniform", side, None, period)
    windows = (np.sort(y[row > 0]) for row in inside)
    return np.array([w[math.ceil(q * len(w) - 1e-9) - 1] if len(w) else np.nan for w in windows])
