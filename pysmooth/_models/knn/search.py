"""The number of neighbours, by cross-validation."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._data.order import spread_evenly
from pysmooth._models.knn.means import NeighborMeans
from pysmooth._select.held_out import HeldOut
from pysmooth._select.search import Curve

# The most locations that are scored. This and the next three keep a search to seconds.
_MOST_SCORED = 100_000
# The fewest locations that are scored, if there are that many.
_FEWEST_SCORED = 2000
# The most products of coordinates in one search for neighbours, where a tree cannot prune.
_MOST_PRODUCTS = 1e10
# The most neighbours that are listed in all, when the small k are scored.
_MOST_LISTED = 2_000_000
# Every k up to this is scored, whatever the size of the data.
_SMALL_K = 32
# The ratio between successive candidates beyond the small k.
_GROWTH = 1.3


def scored_locations(data: HeldOut, columns: int | None = None) -> Integers:
    """The locations to score. `columns` is the cost of a distance, by default the width of x."""
    count, dim = len(data.locations), columns or data.x.shape[1]
    limit = _MOST_SCORED if dim <= 3 else _MOST_PRODUCTS / (count * dim)
    limit = min(max(limit, _FEWEST_SCORED), _MOST_SCORED)
    return np.flatnonzero(spread_evenly(count, limit / count))


def count_small_k(data: HeldOut, chosen: Integers) -> int:
    """The k up to which every value is scored."""
    most = max(_MOST_LISTED // len(chosen), _SMALL_K) if data.by_location else _SMALL_K
    return min(most, len(data.x) - 1)


def next_k(k: int, rows: int) -> int:
    """The candidate after this one, beyond the small ones."""
    return min(math.ceil(_GROWTH * k), rows - 1)


class Scorer(Protocol):
    """Held-out scores at the `chosen` locations."""

    chosen: Integers

    def of_k(self, k: int) -> float: ...

    def of_small_k(self) -> Floats:
        """The scores of k = 1, 2, and so on."""


class _MeanScorer:
    def __init__(self, data: HeldOut, run: _core.Run) -> None:
        self._data, self._run = data, run
        self._means = NeighborMeans(data.locations, data.geometry, *data.pooled)
        self.chosen = scored_locations(data)

    def of_k(self, k: int) -> float:
        data, means, run = self._data, self._means, self._run
        if data.by_location:
            totals = means.totals(means.held_out_windows(self.chosen, k, run), k, run)
            return data.score_locations(totals.y / totals.weight, self.chosen)
        totals = means.totals(means.windows(None, k + 1, run), k, run, spare=1)
        weight, y, own = map(data.locations.by_row, totals)
        own = (own if data.weights is None else own * data.weights)[:, None]
        return data.score_rows((y - own * data.y) / np.where(weight > own, weight - own, np.nan))

    def of_small_k(self) -> Floats:
        data, chosen = self._data, self.chosen
        most = count_small_k(data, chosen)
        if not data.by_location:
            return np.array([self.of_k(k) for k in range(1, most + 1)])
        _, at, _, reach, *_ = self._means.held_out_windows(chosen, most, self._run)
        assert at is not None and reach is not None
        (weights, y), run = data.pooled, self._run
        errors = self._means.census(run).rank_errors(weights, y, at, chosen, reach, most, run)
        total = len(chosen) if weights is None else weights[chosen].sum()
        # Predicting each location's own mean leaves what no k can explain.
        return np.asarray(errors / total / y.shape[1] + data.score_locations(y[chosen], chosen))


def search_k(scorer: Scorer, rows: int, tick: Callable[[], object]) -> tuple[int, Curve]:
    """There must be two rows or more."""
    scores = scorer.of_small_k().tolist()
    candidates = list(range(1, len(scores) + 1))

    def best() -> int:
        # Among scores that differ only by rounding, the largest k has the least variance.
        limit = min(scores) * (1 + 1e-11)
        return max(k for k, score in zip(candidates, scores, strict=True) if score <= limit)

    # A dip by chance must not end the search, so it goes on until the score has clearly risen.
    last, risen = rows - 1, 1 + min(0.02, 30 / len(scorer.chosen))
    while (k := candidates[-1]) < last and (k < 2 * best() or scores[-1] < risen * min(scores)):
        tick()
        candidates.append(next_k(k, rows))
        scores.append(scorer.of_k(candidates[-1]))
    return best(), Curve(np.array(candidates), np.array(scores))


def choose_k(data: HeldOut, run: _core.Run, tick: Callable[[], object]) -> tuple[int, Curve]:
    k, curve = search_k(_MeanScorer(data, run), len(data.x), tick)
    return k, Curve(curve.candidates, data.in_units_of_y(curve.scores))
