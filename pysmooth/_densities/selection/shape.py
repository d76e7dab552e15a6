"""The default kernel in several columns.

It starts from the best kernel for normal data, and adapts to the data's local structure for as long
as the held-out likelihood improves. The result replaces the start only if that gain is significant.
bench/density_shapes.py checks the constants.
"""

import math
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._core import Line, column_bounds
from pysmooth._data.rows import effective_rows
from pysmooth._densities.bounds import Box
from pysmooth._densities.correlation import at_least, kernel_matrix, split_matrix
from pysmooth._densities.selection.automatic import Evidence
from pysmooth._densities.selection.crowd import Crowd, tells_rows_apart
from pysmooth._densities.selection.reference import (
    NoShapeError,
    normal_factor,
    normal_shape,
    warn_of,
)
from pysmooth._densities.selection.trials import GeometryTrials, Places, Trial, Trials
from pysmooth._select.search import MOST_SEARCHED_COLUMNS

# The number of locations from which the covariance is estimated.
_FOR_COVARIANCE = 20_000
# The number of locations on which the shape is searched. As many are then held out from all the
# locations, to find detail that the subset was too thin to show.
_SCORED = 2000
# Beyond three columns every pair is summed, so at most this many values (locations × columns) are
# used.
_MOST_SUMMED = 240_000
# At most this many values are held out.
_MOST_HELD_OUT = 8000
# At least this many locations are held out, however many columns there are.
_FEWEST_SCORED = 250
# Windows in more columns hold too few rows to have a shape, so only their size is searched.
_MOST_SHAPED_COLUMNS = 12
# The narrowest kernel, in spreads. A narrower one would lose digits when it is rotated.
_FINEST = 1e-5
# Rows more than this many spreads from the middle are ignored.
_FARTHEST = 1e7
# Values are rounded to this many spreads, so that rounding errors do not break ties.
_GRAIN = 2.0**-32
# Adding and subtracting this rounds a value to the grain, unless it lies over 500,000 spreads out.
_ROUNDER = 1.5 * 2.0**52 * _GRAIN
# So many values fit in the cache.
_CACHED = 1 << 14
# Pooled rows may narrow a kernel by so many octaves. A finer one would feel their cells.
_MOST_POOLED_OCTAVES = 0.6
# The search ends after a round that gains less than this in log-density per row.
_LEAST_GAIN = 0.004
# The most rounds.
_MOST_ROUNDS = 6
# From this λ on, the levels of a category count as alike.
_POOLED = 0.5
# The changes of size that one round tries, in octaves.
_SIZES = [-8, -6, -4.5, -3, -2, -1.5, -1, -0.5, 0, 0.5]
# The most octaves by which the search may widen the normal kernel.
_WIDEST = 0.5


def _log2_size(matrix: Floats) -> float:
    return float(np.linalg.slogdet(matrix)[1]) / (len(matrix) * math.log(2))


class _Kernels:
    """The kernels that the search may choose. None is narrower than `least`. If there is a `root`,
    they have its correlation and are no wider than `most`."""

    def __init__(self, least: Floats, most: Floats, root: Floats | None) -> None:
        self._least, self._most, self._root = least, most, root

    def nearest(self, matrix: Floats) -> Floats:
        if self._root is None:
            return at_least(matrix, self._least)
        # Find the lengths whose Gaussian has the highest expected likelihood under the given
        # kernel. Their inverses a minimise a·Ma − 2·Σ log a, by coordinate descent with a common
        # rescaling.
        lengths, inverse = np.linalg.norm(matrix, axis=1), np.linalg.inv(self._root)
        rows, scales = matrix / lengths[:, None], np.ones(len(matrix))
        form = (inverse.T @ inverse) * (rows @ rows.T)
        for _ in range(20):
            before = scales.copy()
            for j, row in enumerate(form):
                rest = row @ scales - row[j] * scales[j]
                scales[j] = (math.sqrt(rest**2 + 4 * row[j]) - rest) / (2 * row[j])
            scales *= math.sqrt(len(scales) / (scales @ form @ scales))
            if np.abs(scales / before - 1).max() < 1e-3:
                break
        return np.asarray(np.clip(lengths / scales, self._least, self._most)[:, None] * self._root)


class _Search:
    def __init__(self, trials: Trials, kernels: _Kernels, start: Floats, normal: Floats) -> None:
        self._trials, self._kernels, self._normal = trials, kernels, kernels.nearest(normal)
        self._widest = _log2_size(self._normal) + _WIDEST
        self.start = self.best = trials.attempt(kernels.nearest(start))

    def _along(self, path: Callable[[float], Floats], grid: list[float], *probes: float) -> None:
        """Move to the best kernel on a path, which passes through the current kernel at 0."""
        tried: dict[float, Trial] = {0.0: self.best}

        def score(place: float) -> float:
            if place not in tried:
                tried[place] = self._trials.attempt(self._kernels.nearest(path(place)))
            return -tried[place].score

        line = Line(score)
        for place in (0.0, *probes):
            line.visit(place)
        line.descend(grid, grid.index(line.best()[0]))
        if line.best()[0] != 0 or self.best is not self.start:
            line.polish(line.best()[0], 0.05, steps=1)
        if (found := tried[line.best()[0]]).score > self.best.score + 1e-9:
            self.best = found

    def resize(self) -> None:
        matrix = self.best.matrix
        room = self._widest - _log2_size(matrix)
        grid = sorted({min(octaves, max(room, 0.0)) for octaves in _SIZES})
        self._along(lambda octaves: matrix * 2.0**octaves, grid)

    def reshape(self) -> None:
        """Stretch the kernel at constant volume, towards the covariance of the rows within a
        window. That covariance shows a cluster's shape, however far apart the clusters are."""
        matrix, covariance = self._trials.local_covariance(self.best.matrix)
        values, axes = np.linalg.eigh(covariance)
        logs = np.log(np.maximum(values, 1e-12)) / 2
        logs -= logs.mean()
        if np.abs(logs).max() >= 1e-3:
            self._along(lambda step: matrix @ (axes * np.exp(step * logs)), [0, 0.5, 1, 2, 3], 1)

    def convinced(self) -> bool:
        return self._trials.convinces(self.best, self.start)

    def run(self) -> bool:
        """Whether it found a kernel that is convincingly better than the start."""
        shaped = len(self.start.matrix) <= _MOST_SHAPED_COLUMNS
        for _ in range(_MOST_ROUNDS if shaped else 1):
            before = self.best.score
            if shaped:
                self.reshape()
            self.resize()
            if not self.convinced() or self.best.score - before < _LEAST_GAIN:
                break
        return self.convinced()

    def refine(self) -> bool:
        """As `run`, for the size alone."""
        self.resize()
        return self.convinced()

    def gains(self, method: Callable[[], bool], *, adaptive: bool) -> bool:
        """Run a search, and return whether it gained significantly.

        If its kernel leaves rows with almost no density, the search is repeated with their losses
        counted in full. An adaptive density skips that, because it widens those rows' own kernels.
        """
        if not method():
            return False
        if adaptive or not self._trials.protect(self.best, self._normal):
            return True
        self.start = self.best = self._trials.attempt(self.start.matrix)
        return method()


def _in_spreads(x: Floats, middles: list[float], spreads: Floats) -> Floats:
    """The offsets from the middles over the spreads, rounded to the `_GRAIN`."""
    result, rows = _core.empty_floats(x.shape), min(len(x), _CACHED // x.shape[1])
    # NumPy is several times as quick on arrays of one shape as along short rows.
    shifts, units = np.tile(middles, (rows, 1)), np.tile(spreads, (rows, 1))
    for start in range(0, len(x), rows):
        block = result[start : start + rows]
        with np.errstate(over="ignore"):
            np.subtract(x[start : start + rows], shifts[: len(block)], out=block)
            block /= units[: len(block)]
        block += _ROUNDER
        block -= _ROUNDER
    return result


def _standardised(
    evidence: Evidence, spreads: Floats
) -> tuple[Floats, Floats | None, Floats | None, float]:
    """Returns the standardised rows that are not on a point mass, their weights, the same rows as
    they are stored (or None without a geometry), and their effective number."""
    lines, (rows, dim) = evidence.lines, evidence.lines.x.shape
    if rows <= dim:
        raise NoShapeError(
            f"x has {dim} columns and only {rows} rows, too few to show its shape. Each row is one "
            "point. If x is (chains, draws), pass x.ravel(); if each column is a point, pass x.T"
            if rows + 1 < dim
            else ""
        )
    if dim > MOST_SEARCHED_COLUMNS:
        raise NoShapeError
    x = _in_spreads(lines.x, [part.middle for part in evidence.smooth], spreads)
    kept, weights, counts = evidence.clear_of_masses(), lines.weights, lines.counts
    for j in np.flatnonzero(np.abs(column_bounds(x)).max(axis=0) >= _FARTHEST):
        kept &= np.abs(x[:, j]) < _FARTHEST
    stored = None if lines.whole.geometry is None else lines.rows
    if not kept.all():
        x = x.compress(kept, axis=0)
        weights, counts, stored = (
            None if v is None else v[kept] for v in (weights, counts, stored)
        )
    if len(x) <= dim:
        raise NoShapeError
    if weights is not None:
        weights = np.maximum(weights / weights.max(), 1e-100)
    draws = max(effective_rows(len(x), weights, counts) / evidence.seeming_copies, 2)
    return x, weights, stored, draws


def _search(
    evidence: Evidence,
    root: Floats | None,
    given: Floats,
    box: Box | None,
    run: _core.Run,
    tick: Callable[[], object],
    adaptive: bool,
) -> Floats:
    lines, geometry = evidence.lines, evidence.lines.whole.geometry
    spreads = np.array([part.spread() for part in evidence.smooth])
    if geometry is not None:
        spreads = lines.as_bandwidth(spreads)[geometry.measured]
        box = box and Box(box.low[geometry.measured], box.high[geometry.measured])
    dim, half_steps = len(spreads), evidence.half_steps / spreads
    x, weights, stored, rows = _standardised(evidence, spreads)
    distinct = geometry is None and any(map(tells_rows_apart, evidence.smooth))
    crowd = Crowd.of_rows(x, weights, run) if distinct else None
    places = crowd.sample if crowd else Places.of_rows(x, weights, stored, run)
    shape, lambdas = np.eye(dim), given.copy()
    if geometry is None:
        shape = normal_shape(places.thinned(_FOR_COVARIANCE), rows, lines.layout)
    elif dim == 1:
        # Beside categories, one column starts from the bandwidth that it would have alone.
        shape *= evidence.rule(run, tick) / spreads / normal_factor(evidence.draws, dim)
    # A Gaussian of half a period is already flat.
    most = np.array([column.period / 2 or np.inf for column in lines.layout.columns]) / spreads
    kernels = _Kernels(np.maximum(evidence.narrowest(run, tick) / spreads, _FINEST), most, root)

    with np.errstate(over="ignore"):
        box = box and Box(*(np.array(box) - [part.middle for part in evidence.smooth]) / spreads)

    def begin(some: Places, unit: Floats) -> tuple[_Search, float]:
        factor = normal_factor(1 / (1 / rows + some.noise), dim)
        scored = max(min(_SCORED, _MOST_HELD_OUT // dim), _FEWEST_SCORED)
        arguments = some, scored, half_steps, box, run, tick
        if geometry is None:
            trials = Trials(*arguments)
        else:
            trials = GeometryTrials(lines, spreads, lambdas, *arguments)
            trials.choose_lambdas(kernels.nearest(unit * factor))
        return _Search(trials, kernels, unit * factor, shape * factor), factor

    def refined(some: Places, unit: Floats) -> Floats:
        search, factor = begin(some, unit)
        gained = search.gains(search.refine, adaptive=adaptive)
        return search.best.matrix / factor if gained else unit

    # A kernel is scaled between sample sizes by the same factor as the best kernel for normal data.
    search, factor = begin(places.thinned(_SCORED), shape)
    if dim == 1 and geometry and lambdas[geometry.categories].min() >= _POOLED:
        # The levels are alike, so the column keeps its own bandwidth.
        return np.asarray(spreads * shape * normal_factor(evidence.draws, dim))
    unit = search.best.matrix / factor if search.gains(search.run, adaptive=adaptive) else shape
    if crowd:
        found = refined(crowd.pooled(kernels.nearest(unit * normal_factor(rows, dim)), run), unit)
        resolved = _log2_size(unit) - _log2_size(found) <= _MOST_POOLED_OCTAVES
        unit = found if resolved else refined(Places.of_rows(x, weights, stored, run), unit)
    elif len(places.x) > 2 * _SCORED:
        unit = refined(places if dim <= 3 else places.thinned(_MOST_SUMMED // dim), unit)
    matrix = kernels.nearest(unit * normal_factor(evidence.draws, dim))
    return np.asarray(spreads[:, None] * matrix)


def search_shape(
    evidence: Evidence,
    correlation: Floats | str | None,
    given: Floats,
    box: Box | None,
    run: _core.Run,
    tick: Callable[[], object],
    *,
    adaptive: bool,
) -> tuple[Floats | None, Floats | None]:
    """Returns the Gaussian's lengths in the measured columns, and its correlation.

    The lengths are None if the rows show no shape. The correlation is searched only if it is
    "auto". Only the λ of `given` are used.
    """
    dim = evidence.lines.layout.width
    if isinstance(correlation, str):
        try:
            return split_matrix(_search(evidence, None, given, box, run, tick, adaptive))
        except NoShapeError as error:
            warn_of(error)
            return None, None
    if dim > MOST_SEARCHED_COLUMNS:
        return None, correlation
    root = np.eye(dim) if correlation is None else kernel_matrix(np.ones(dim), correlation)
    try:
        matrix = _search(evidence, root, given, box, run, tick, adaptive)
        return split_matrix(matrix)[0], correlation
    except NoShapeError:
        return None, correlation
