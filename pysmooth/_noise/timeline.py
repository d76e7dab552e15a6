"""Serial noise for fits with several columns, or with a loss other than least squares.

The rows are ordered in time, as one series or as the series of a panel. Their correlation gives a
factor on every variance, and the length of the blocks of time that a search holds out.
"""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._data.order import spread_evenly
from pysmooth._data.rows import Rows
from pysmooth._noise.anchors import ROUGH_REACH
from pysmooth._noise.series import SerialNoise, model_series
from pysmooth._windows.equivalent import LocalFits
from pysmooth._windows.sums import Windows

# A category separates the series of a panel if splitting by it multiplies the number of distinct
# (series, time) pairs by at least this.
_PANEL_RATIO = 1.2
# This many of a panel's longest series are modelled. The one with the median inflation stands for
# all.
_MODELLED_SERIES = 5
# Different series are numbered this many steps apart, which makes them independent.
_BETWEEN_SERIES = 1 << 20
# The factor on the variance is averaged over about this many rows.
_PROBES = 64
# The length of a held-out block, in multiples of the number of steps that are worth one independent
# value.
_BLOCK_LENGTHS = 4
# Blocks are shortened if there would be fewer than this many.
_FEWEST_BLOCKS = 20


def _numbered(values: Floats | Integers) -> Integers:
    return np.unique(values, return_inverse=True)[1]


def series_of(rows: Rows, times: Integers) -> Integers:
    """Each row's series. The levels of a category are series of their own if they share times."""
    series, count = np.zeros(len(times), dtype=np.int64), times.max() + 1
    categories = [_numbered(rows.x[:, j]) for j in rows.layout.categories]
    while categories:
        joint = [_numbered(series * len(times) + levels) for levels in categories]
        counts = [len(np.unique(labels * len(times) + times)) for labels in joint]
        if max(counts) < _PANEL_RATIO * count:
            break
        series, count = joint[int(np.argmax(counts))], max(counts)
    return series


def _without_other_columns(rows: Rows, column: int) -> Floats:
    """y minus a rough additive fit to the columns other than time, whose effects would otherwise be
    modelled as noise. The fit has a mean for each level, and a cubic in the ranks of each
    number."""
    rest = rows.y - rows.y.mean(axis=0)
    others = [j for j in range(rows.layout.width) if j != column]
    numbers = [_numbered(rows.x[:, j]) for j in others if j not in rows.layout.categories]
    powers = [(ranks / max(ranks.max(), 1) - 0.5) ** k for ranks in numbers for k in (1, 2, 3)]
    design = np.column_stack([np.ones(len(rest)), *powers])
    for _ in range(2 if powers and len(numbers) < len(others) else 1):
        effects = np.zeros(rest.shape)
        for j in rows.layout.categories:
            levels = _numbered(rows.x[:, j])
            means = np.array([np.bincount(levels, y) for y in rest.T]) / np.bincount(levels)
            effects += means.T[levels] / len(rows.layout.categories)
        rest = rest - effects
        rest -= design @ np.linalg.lstsq(design.T @ design, design.T @ rest, rcond=1e-10)[0]
    return np.asarray(rest)


class Timeline:
    def __init__(self, rows: Rows, column: int, run: _core.Run) -> None:
        """`column` is the column of time. The noise is modelled from `rows.y`."""
        rows = rows.with_y(rows.y / np.maximum(np.abs(rows.y).max(axis=0), 1e-300))
        self._rows, self._times = rows, _numbered(rows.x[:, column])
        series = series_of(rows, self._times)
        slots = _numbered(series * len(series) + self._times)
        self._steps = slots + series * _BETWEEN_SERIES
        y = rows.y if rows.layout.width == 1 else _without_other_columns(rows, column)
        weights = np.ones(len(y)) if rows.weights is None else rows.weights
        totals = np.bincount(slots, weights)
        means = np.column_stack([np.bincount(slots, weights * v) / totals for v in y.T])
        places, owners = np.empty((len(totals), 1)), np.empty(len(totals), dtype=np.int64)
        places[slots, 0], owners[slots] = rows.x[:, column], series
        longest = np.argsort(-np.bincount(owners), kind="stable")[:_MODELLED_SERIES]
        found = (model_series(places[owners == s], means[owners == s], None, run) for s in longest)
        models = sorted(filter(None, found), key=_most_inflation)
        self._model = models[len(models) // 2] if models else None
        # The variance of rows about the mean at their time.
        self._within = np.square(y - means[slots]).sum(axis=0) / max(len(y) - len(totals), 1)

    def blocks(self) -> Integers | None:
        """For each row, its block of time. None if neighbouring times are about independent."""
        if self._model is None or (inflation := _most_inflation(self._model)) <= 1:
            return None
        longest = (self._times.max() + 1) // _FEWEST_BLOCKS
        return self._times // max(min(math.ceil(_BLOCK_LENGTHS * inflation), longest), 1)

    def factors(
        self, sizer: _core.WindowSizer, degree: int, run: _core.Run, z: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """For each response, the factor by which serial noise raises the variance of least squares
        in these windows, and the factor's degrees of freedom. `z`, if given, multiplies each row's
        noise."""
        rows, model, ones = self._rows, self._model, np.ones(self._rows.y.shape[1])
        if model is None or not any(model.spectra):
            return ones, ones * np.inf
        order = np.lexsort([*rows.x.T, self._steps])
        x, steps = rows.x[order], self._steps[order]
        sizes = np.ones(len(x)) if rows.weights is None else rows.weights[order]
        sizes = (sizes if z is None else sizes * z[order])[:, None] * ones
        probes = x[spread_evenly(len(x), min(_PROBES / len(x), 1))]
        sample = _core.Sample(sizer.space, *sizer.locations.pool(rows.weights, rows.y))
        kernels = LocalFits.solve(sample, degree, Windows(*sizer.windows(probes, run)), run).kernels
        ordered, white = _core.OrderedRows(sizer.space, x, ROUGH_REACH, run), 0 * model.recursions
        serial = ordered.sum_series(kernels, steps, sizes, model.recursions, run)
        by_row = ordered.sum_series(kernels, np.arange(len(x)), sizes, white, run)
        shared = np.mean(np.square(model.sizes), axis=0)
        variances = shared * serial + self._within * by_row
        with np.errstate(all="ignore"):
            ratios = np.nan_to_num(variances / by_row / (shared + self._within), nan=1, posinf=1)
        served = shared > 0
        factors = np.where(served, ratios.mean(axis=0).clip(1), 1)
        return factors, np.where(served, model.freedom, np.inf)


def _most_inflation(model: SerialNoise) -> float:
    return max(map(model.inflation, range(len(model.spectra))))
