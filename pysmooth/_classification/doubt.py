"""Corrects the overconfidence of a kernel average whose bandwidth minimises the Brier score.

That score barely punishes a confident mistake, and a narrow kernel gives probabilities of 1e-100.
So a share of each probability, the doubt, is spread evenly over the classes. That keeps their
order.
"""

import numpy as np

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.types import Flags, Floats
from pysmooth._data.order import spread_evenly
from pysmooth._data.rows import Rows
from pysmooth._select.held_out import HeldOut
from pysmooth._windows.window import Window

# The approximate number of locations that are held out and scored.
_SCORED = 4000
# With `_ENOUGH_ERRORS` held-out errors, the data shows how confident the classifier may be. Doubt
# is then added only if it raises the log-likelihood by `_LEAST_GAIN`. See
# bench/classifier_accuracy.py.
_ENOUGH_ERRORS, _LEAST_GAIN = 10, 2.0


def with_doubt(scores: Floats, doubt: float, possible: Flags) -> Floats:
    """`scores` is (m, classes), on any scale. A class that is not `possible` gets nothing."""
    with np.errstate(under="ignore"):
        even = scores.sum(axis=1, keepdims=True) * (doubt * possible / possible.sum())
        return np.asarray((1 - doubt) * scores + even)


def find_doubt(rows: Rows, settings: Settings, window: Window) -> float:
    """The doubt that minimises the held-out log loss, after adding one imaginary wrong label."""
    with settings.running("calibrating") as run:
        data = HeldOut(rows, run)
        if not data.by_location or len(data.locations) < 2:
            return 0.0
        weights, shares = data.pooled
        space = window.space(data.locations.x, data.geometry)
        chosen = np.flatnonzero(spread_evenly(len(shares), _SCORED / len(shares)))
        left_out = _core.LeaveOut(
            data.locations,
            space,
            window,
            weights,
            shares,
            run,
            by_location=True,
            least=0,
            least_response=1,
        )
        predicted = left_out.predict(space.squared_radius, chosen, run)
    total, classes = data.y.shape
    # The weight of each class at each chosen location, scaled so that the mean row weighs 1.
    counts = shares[chosen]
    if weights is not None:
        counts = counts * (weights[chosen] * total / weights.sum())[:, None]
    seen = ~np.isnan(predicted[:, 0])
    counts, predicted = counts[seen], np.clip(predicted[seen], 1e-300, 1)
    wrong = (counts.sum(axis=1, keepdims=True) - counts) / (classes - 1)

    def loss(doubt: float, labels: Floats) -> float:
        return -float(np.vdot(labels, np.log((1 - doubt) * predicted + doubt / classes)))

    with np.errstate(under="ignore"):
        candidates = np.geomspace(0.25 / total, 0.5, 25)
        supposed = counts + wrong / total
        doubt = float(min(candidates, key=lambda doubt: loss(doubt, supposed)))
        errors = (
            counts.sum() - np.take_along_axis(counts, predicted.argmax(axis=1)[:, None], 1).sum()
        )
        needless = errors >= _ENOUGH_ERRORS and loss(0, counts) < loss(doubt, counts) + _LEAST_GAIN
    return 0.0 if needless or not seen.any() else doubt
