"""Gaussian bandwidths for densities, by likelihood and by least-squares cross-validation."""

import math
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.runtime import warn
from pysmooth._base.types import Flags, Floats
from pysmooth._core import Locations, Sample, sorting_order
from pysmooth._densities.mixture import log_volume
from pysmooth._densities.pair_sums import PairSums
from pysmooth._engine.kernels import GAUSSIAN
from pysmooth._engine.order import column_order, spread_evenly
from pysmooth._engine.space import make_space
from pysmooth._engine.sums import Windows, log_totals
from pysmooth._tuning.marginal import Marginal
from pysmooth._tuning.search import ColumnSearch, search_length

# A value this many spreads from every other would set the likelihood's bandwidth by itself.
_STRAY = 3.0
# In spreads: the end of the search, since the range may be an outlier's.
_WIDEST = 12.0
# In two columns, and in more, at most about so many locations are held out in turn.
_MOST_SCORED, _MOST_SCORED_WIDE = 20_000, 3000
# A step of Newton's method takes about d²/2 scores.
_MOST_CONVERGED_COLUMNS = 8


def _strays(x: Floats, spreads: Floats, run: _core.Run) -> Flags:
    found = np.zeros(len(x), dtype=bool)
    for column, spread in zip(x.T, spreads, strict=True):
        order = column_order(column, run)
        wide = np.diff(column[order], prepend=-np.inf, append=np.inf) > _STRAY * spread
        found[order[wide[:-1] & wide[1:]]] = True
    return found


class HeldOutDensity:
    """Scores of the densities that leave out one row each. Lower is better.

    Densities are per cell of sides `spreads`, so that no score depends on the units.
    """

    def __init__(self, x: Floats, weights: Floats | None, spreads: Floats, run: _core.Run) -> None:
        order = sorting_order(x, run)
        x, weights = x[order], np.ones(len(x)) if weights is None else weights[order]
        self._spreads, self._run = spreads, run
        self._locations = locations = Locations(x, run, exact=True)
        self._totals = locations.total(weights)
        # In one column a single space serves every bandwidth.
        self._on_line = self._sample(spreads) if x.shape[1] == 1 else None
        most = {1: math.inf, 2: _MOST_SCORED}.get(x.shape[1], _MOST_SCORED_WIDE)
        scored = spread_evenly(len(locations), most / len(locations))
        self._chosen = None if scored.all() else np.flatnonzero(scored)
        self.count = int(scored.sum())

        rows = locations.by_row(scored)
        self._places = locations.by_row(np.cumsum(scored) - 1)[rows]
        self._weights = weights[rows]
        self._tied_weights = (locations.by_row(self._totals) - weights)[rows]
        typical = ~_strays(x, spreads, run)[rows]
        self._typical_weights = self._weights * typical if typical.any() else self._weights

    def _sample(self, bandwidth: Floats) -> Sample:
        return Sample(make_space(self._locations.x, bandwidth), self._totals, None)

    def _log_sums(self, bandwidth: Floats) -> Floats:
        """At each scored row, the log of the sum over the other locations."""
        sample = self._on_line or self._sample(bandwidth)
        radius = (
            sample.space.squared(bandwidth[0]) if self._on_line else sample.space.squared_radius
        )
        windows = Windows(GAUSSIAN, None, radius, leave_out=np.ones(len(self._totals), dtype=bool))
        if self._chosen is not None:
            windows = windows.some(self._chosen, sample.space)
        logs = log_totals(sample, windows, self._run)[:, 0]
        return logs if self._locations.index is None else logs[self._places]

    def _log_held_out(self, bandwidth: Floats) -> Floats:
        logs = self._log_sums(bandwidth)
        if self._locations.index is not None:
            with np.errstate(divide="ignore"):
                logs = np.logaddexp(logs, np.log(self._tied_weights))
        return logs - log_volume(GAUSSIAN, bandwidth / self._spreads)

    def likelihood(self, bandwidth: Floats) -> float:
        """−Σ pᵢ·log f₋ᵢ(xᵢ) over the rows that are not strays, less a constant."""
        logs = self._log_held_out(bandwidth)
        return math.log(self._totals.sum()) - float(np.average(logs, weights=self._typical_weights))

    def least_squares(self, bandwidth: Floats, rows: float) -> float:
        """∫f² − 2·Σ pᵢ·f₋ᵢ(xᵢ), on a scale that keeps its order and cannot overflow."""
        wider = math.sqrt(2) * bandwidth
        own = np.log(self._weights) - log_volume(GAUSSIAN, wider / self._spreads)
        square = np.logaddexp(self._log_held_out(wider), own)
        held_out = self._log_held_out(bandwidth) + math.log(2 * rows / (rows - 1))
        top = max(square.max(), held_out.max())
        mean = np.average(np.exp(square - top) - np.exp(held_out - top), weights=self._weights)
        # The root makes the score an inverse length in any number of columns.
        dim = len(bandwidth)
        size = abs(mean / self._totals.sum()) ** (1 / dim) * math.exp(top / dim)
        return math.copysign(size, mean)


def _search_column(
    score: Callable[[Floats], float], low: float, high: float, rows: int, unit: float | None
) -> float:
    def search(start: float) -> tuple[float, Floats, Floats]:
        best, curve = search_length(
            lambda length: score(np.array([length])),
            start,
            high,
            rows=rows,
            unit=unit,
            converge=True,
        )
        return best, curve.candidates, curve.scores

    best, lengths, scores = search(low)
    if best == low and len(falls := np.flatnonzero(np.diff(scores) < 0)):
        # Ties reward ever narrower spikes, so a true local minimum is the better answer.
        best = search(float(lengths[falls[0]]))[0]
    return best


def cross_validate(
    x: Floats,
    weights: Floats | None,
    marginals: list[Marginal],
    run: _core.Run,
    tick: Callable[[], object],
    *,
    likelihood: bool,
) -> Floats:
    spreads = np.array([marginal.spread() for marginal in marginals])
    high = np.minimum([2 * marginal.extent for marginal in marginals], _WIDEST * spreads)
    low = np.minimum([marginal.step / 2 for marginal in marginals], high / 2)
    rows, dim = marginals[0].rows, len(marginals)
    if dim == 1 and not likelihood:
        pairs, count = PairSums(marginals[0], spreads[0], run), len(x)
    else:
        held_out = HeldOutDensity(x, weights, spreads, run)
        count = held_out.count

    def score(bandwidth: Floats) -> float:
        tick()
        if likelihood:
            return held_out.likelihood(bandwidth)
        if dim > 1:
            return held_out.least_squares(bandwidth, rows)
        length = float(bandwidth[0] / spreads[0])
        others = rows * pairs.mean(0, length) - 1 / (length * math.sqrt(2 * math.pi))
        return pairs.mean(0, math.sqrt(2) * length) - 2 * others / (rows - 1)

    unit = 1.0 if likelihood else None
    if dim == 1:
        best = np.array([_search_column(score, low[0], high[0], count, unit)])
    else:
        search = ColumnSearch(score, spreads * rows ** (-1 / (dim + 4)), low, high)
        search.explore(count, unit)
        search.refine((0.5, 0.25, 0.125) if dim <= 4 else (0.5,), count, unit)
        if dim <= _MOST_CONVERGED_COLUMNS:
            search.converge()
        best = search.best
    if (best <= low * (1 + 1e-9)).any():
        warn(
            "cross-validation stopped at its lower limit, half the typical step between values, "
            'which suggests rounded or repeated data; bandwidth="auto" suits those better'
        )
    return best
