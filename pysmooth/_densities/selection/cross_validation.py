"""Gaussian bandwidths for densities, by likelihood and by least-squares cross-validation."""

import math
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.runtime import warn
from pysmooth._base.types import Flags, Floats
from pysmooth._core import Locations, Sample, sorting_order
from pysmooth._data.geometry import Geometry
from pysmooth._data.order import column_order, spread_evenly
from pysmooth._data.rows import effective_rows
from pysmooth._densities.correlation import kernel_matrix
from pysmooth._densities.levels import Levels
from pysmooth._densities.mixture import GAUSSIAN_REACH, log_volume
from pysmooth._densities.selection.lines import Lines
from pysmooth._densities.selection.pair_sums import PairSums
from pysmooth._select.search import ColumnSearch, search_length
from pysmooth._select.unknowns import Unknowns
from pysmooth._windows.kernels import GAUSSIAN
from pysmooth._windows.space import make_space
from pysmooth._windows.sums import Windows, log_totals

# A value that lies this many spreads from every other is an outlier, and is not scored. It would
# otherwise decide the likelihood's bandwidth by itself.
_STRAY = 3.0
# The upper end of the search, in spreads. The range is no guide, since an outlier may set it.
_WIDEST = 12.0
# With two columns, at most about this many locations are held out in turn.
_MOST_SCORED = 20_000
# The same limit with more columns.
_MOST_SCORED_WIDE = 3000
# Newton's method is used up to this many columns. Each of its steps takes about d²/2 scores.
_MOST_CONVERGED_COLUMNS = 8


def _strays(x: Floats, spreads: Floats, run: _core.Run) -> Flags:
    found = np.zeros(len(x), dtype=bool)
    for column, spread in zip(x.T, spreads, strict=True):
        order = column_order(column, run)
        wide = np.diff(column[order], prepend=-np.inf, append=np.inf) > _STRAY * spread
        found[order[wide[:-1] & wide[1:]]] = True
    return found


def _log_own(bandwidth: Floats, geometry: Geometry | None) -> float:
    """The log of a row's kernel weight at its own location, including its copies on any cycle."""
    if geometry is None:
        return 0.0
    total = 0.0
    for j in geometry.cycles:
        step = min(geometry.sizes[j] / bandwidth[j], GAUSSIAN_REACH)
        copies = step * np.arange(1, GAUSSIAN_REACH / step + 1)
        total += math.log1p(2 * np.exp(-np.square(copies) / 2).sum())
    return total


class HeldOutDensity:
    """Scores of the densities that leave out one row each. Lower is better.

    Densities are measured per box of sides `spreads`, so that no score depends on the units.
    """

    def __init__(
        self, lines: Lines, spreads: Floats, correlation: Floats | None, run: _core.Run
    ) -> None:
        """`spreads` are those of the measured columns."""
        x, weights, layout, counts = lines.rows, lines.weights, lines.whole, lines.counts
        strays, self._correlation = _strays(lines.x, spreads, run), correlation
        order, self._geometry = sorting_order(x, run), layout.geometry
        self._levels = Levels(x, layout)
        x, weights = x[order], np.ones(len(x)) if weights is None else weights[order]
        self._log_cell, self._run = float(np.log(spreads).sum()), run
        self._locations = locations = Locations(x, run, exact=True)
        self._totals = locations.total(weights)
        # In one column a single space serves every bandwidth.
        self._on_line = self._sample(spreads) if x.shape[1] == layout.dim == 1 else None
        most = (
            math.inf if x.shape[1] == 1 else _MOST_SCORED if layout.dim <= 2 else _MOST_SCORED_WIDE
        )
        scored = spread_evenly(len(locations), most / len(locations))
        self._chosen = None if scored.all() else np.flatnonzero(scored)
        self.count = int(scored.sum())

        rows = locations.by_row(scored)
        self._places = locations.by_row(np.cumsum(scored) - 1)[rows]
        self._weights, self._scored = weights[rows], x[rows]
        # A row with a count stands for several observations, of which one is held out.
        self._held_weights = self._weights
        if counts is not None:
            self._held_weights, strays = self._weights / counts[order][rows], strays & (counts == 1)
        self._tied = locations.index is not None or counts is not None
        self._tied_weights = locations.by_row(self._totals)[rows] - self._held_weights
        typical = ~strays[order][rows]
        self._typical_weights = self._weights * typical if typical.any() else self._weights

    def _sample(self, bandwidth: Floats) -> Sample:
        x = self._locations.x
        space = make_space(x, kernel_matrix(bandwidth, self._correlation), GAUSSIAN, self._geometry)
        return Sample(space, self._levels.normalised(x, self._totals, bandwidth), None)

    def _log_volume(self, bandwidth: Floats) -> float:
        matrix = kernel_matrix(bandwidth, self._correlation)
        return log_volume(GAUSSIAN, matrix, self._geometry) - self._log_cell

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
        if self._tied:
            tied = self._levels.normalised(self._scored, self._tied_weights, bandwidth)
            assert tied is not None
            with np.errstate(divide="ignore"):
                logs = np.logaddexp(logs, np.log(tied) + _log_own(bandwidth, self._geometry))
        return logs - self._log_volume(bandwidth)

    def likelihood(self, bandwidth: Floats) -> float:
        """−Σ pᵢ·log f₋ᵢ(xᵢ) over the rows that are not strays, less a constant."""
        logs = self._log_held_out(bandwidth)
        return math.log(self._totals.sum()) - float(np.average(logs, weights=self._typical_weights))

    def least_squares(self, bandwidth: Floats, rows: float) -> float:
        """∫f² − 2·Σ pᵢ·f₋ᵢ(xᵢ), after an increasing transform that keeps it from overflowing."""
        wider = math.sqrt(2) * bandwidth
        own = np.log(self._held_weights) + _log_own(wider, self._geometry) - self._log_volume(wider)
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
    lines: Lines,
    given: Floats,
    correlation: Floats | None,
    run: _core.Run,
    tick: Callable[[], object],
    *,
    likelihood: bool,
) -> Floats:
    """The entries of `given` that are NaN are searched."""
    x, weights, layout, marginals = lines.rows, lines.weights, lines.whole, lines.marginals
    spreads = np.array([marginal.spread() for marginal in marginals])
    high = np.minimum([2 * marginal.extent for marginal in marginals], _WIDEST * spreads)
    low = np.minimum([marginal.step / 2 for marginal in marginals], high / 2)
    rows, dim = effective_rows(len(x), weights, lines.counts), len(marginals)
    ranges = lines.as_ranges(low, spreads * rows ** (-1 / (dim + 4)), high)
    unknowns = Unknowns(ranges, layout.geometry, GAUSSIAN, len(x), given)
    if layout.width == dim == 1 and not likelihood:
        pairs, count = PairSums(marginals[0], spreads[0], run), len(x)
    else:
        held_out = HeldOutDensity(lines, spreads, correlation, run)
        count = held_out.count

    def score(values: Floats) -> float:
        tick()
        bandwidth = unknowns.bandwidth(values)
        if likelihood:
            return held_out.likelihood(bandwidth)
        if dim > 1:
            return held_out.least_squares(bandwidth, rows)
        length = float(bandwidth[0] / spreads[0])
        own = math.exp(_log_own(bandwidth, layout.geometry)) / (length * math.sqrt(2 * math.pi))
        others = rows * pairs.mean(0, length) - own
        return pairs.mean(0, math.sqrt(2) * length) - 2 * others / (rows - 1)

    unit, low, high = 1.0 if likelihood else None, unknowns.low, unknowns.high
    if layout.width == dim == 1:
        best = np.array([_search_column(score, low[0], high[0], count, unit)])
    else:
        search = ColumnSearch(score, unknowns.start, low, high, unknowns.lambdas)
        search.explore(count, unit)
        search.refine((0.5, 0.25, 0.125) if len(low) <= 4 else (0.5,), count, unit)
        if len(low) <= _MOST_CONVERGED_COLUMNS:
            search.converge()
        best = search.best
    if ((best <= low * (1 + 1e-9)) & ~unknowns.lambdas).any():
        warn(
            "cross-validation stopped at its lower limit, half the typical step between values, "
            'which suggests rounded or repeated data; bandwidth="auto" suits those better'
        )
    return unknowns.bandwidth(best)
