"""Weights that depend on the response, as where a survey oversamples a rare outcome.

The heavily weighted rows decide a weighted fit's error, and the model's variance does not describe
those rows.
"""

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._data.rows import Rows
from pysmooth._windows.window import Window

# Once their local means are subtracted, responses and weights must be correlated by this many
# standard errors.
_CLEAR = 3.0


def _ranks(values: Floats) -> Floats:
    """Mid-ranks, scaled to lie in (0, 1)."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[places] / len(values))


def informative_weights(rows: Rows, window: Window, run: _core.Run) -> Flags:
    """For each response, whether the weights are correlated with its level or its spread, given x.

    This is the test of Pfeffermann and Sverchkov (1999), on the ranks of the responses.
    """
    if rows.weights is None or np.ptp(rows.weights) == 0:
        return np.zeros(rows.y.shape[1], dtype=bool)
    values = np.column_stack([np.log(rows.weights), *map(_ranks, rows.y.T)])
    means = window._replace(degree=0)
    unweighted = rows.with_y(values).replaced(weights=None)
    rest = values - means.smoother(unweighted, run).evaluate(None, 0, run)[0]
    features = np.stack([rest[:, 1:], np.abs(rest[:, 1:])])
    products = (features - features.mean(axis=1, keepdims=True)) * rest[:, :1]
    # The added term keeps rounding errors from passing for a correlation.
    errors = np.sqrt(np.square(products).sum(axis=1)) + 1e-8 * len(values)
    return np.asarray((np.abs(products.sum(axis=1)) > _CLEAR * errors).any(axis=0))


def sampling_units(rows: Rows) -> Integers:
    """Labels for a sandwich: the clusters, or else one for each row."""
    return np.arange(len(rows.x)) if rows.clusters is None else rows.clusters


def relative_weight(weights: Floats, events: Floats | Flags, sizes: Floats | float = 1.0) -> float:
    """The mean weight of the events divided by the mean weight of all rows. Both means are
    weighted."""
    of_events, of_rows = weights * events, weights * sizes
    if not of_events.any():
        return 1.0
    return float(np.average(weights, weights=of_events) / np.average(weights, weights=of_rows))
