"""The size of the windows: by held-out error, or by the corrected Akaike criterion."""

import math
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.lengths import showable_bandwidth
from pysmooth._regression.base import show_curve
from pysmooth._regression.iterative.rows import Rows
from pysmooth._regression.iterative.search import Request, Trial
from pysmooth._regression.varying.regressors import Regressors
from pysmooth._regression.windowed import Options
from pysmooth._tuning.held_out import HeldOut
from pysmooth._tuning.search import Curve, search_length
from pysmooth._tuning.unknowns import Unknowns

# A held-out search takes about so many of the rows: where a fit's cost is linear in their number,
# and where it is quadratic.
_ROWS, _FEW_ROWS = 20_000, 3000
# The criterion is jagged in the number of neighbours, so this many around the best are tried.
_NEAR = 25


def corrected_akaike(squares: float, trace: float, rows: int) -> float:
    """Of Hurvich, Simonoff and Tsai (1998), with the constants that mgwr includes."""
    if not trace < rows - 2:
        return math.inf
    fit = math.log(2 * math.pi * squares / rows) if squares else -math.inf
    return rows * (fit + (rows + trace) / (rows - 2 - trace))


def begin_trial(regressors: Regressors, given: Rows, request: Request, run: _core.Run) -> Trial:
    rows, layout = given.in_order(run), given.layout
    linear = layout.dim == 1 or (layout.dim == 2 and request.span is None)
    most = _ROWS if linear and given.clusters is None else _FEW_ROWS
    share = min(max(most, 40 * rows.values.shape[1]) / len(rows.x), 1)
    rows = rows.thinned(share)
    y, weights = regressors.targets(rows.values), 1 if rows.weights is None else rows.weights
    # A row that its neighbours say nothing of costs what it would without any regressor.
    alone = y - np.average(y, weights=rows.weights) * regressors.intercept

    def score(rows: Rows, candidate: Options) -> float:
        model = regressors.compile(rows, candidate, run)
        if rows.clusters is None:
            _, fitted, leverages, _ = model.solve(None, run)
            left = 1 - leverages * weights
            errors = np.where(left > 1e-6, (y - fitted) / left, np.nan)
        else:
            z = np.ascontiguousarray(rows.values[:, :-1])
            errors = y - model.solve(rows.x, run, z=z, left_out=rows.clusters)[1]
        if (unknown := np.isnan(errors)).mean() > 0.5:
            return math.inf
        return float(np.average(np.where(unknown, alone, errors) ** 2, weights=rows.weights))

    return Trial(rows, share, score)


def _common_lengths(rows: Rows, options: Options, run: _core.Run) -> tuple[float, float]:
    """The least and the greatest that are searched."""
    layout, count = rows.layout, len(rows.x)
    if len({column.length_kind for column in layout.columns}) > 1:
        raise ValueError('bandwidth="aicc" needs one length for both times and numbers; use "auto"')
    places = HeldOut(
        rows.x, np.ones((count, 1)), None, run, textbook=False, geometry=layout.geometry
    )
    unknowns = Unknowns(places.length_range(), layout.geometry, options.model.kernel, count)
    if not (free := unknowns.low < unknowns.high).any():
        return 1.0, 1.0
    low, high = unknowns.low[free].min(), unknowns.high[free].max()
    if (geometry := layout.geometry) is not None and geometry.radius:
        high = min(high, math.pi * geometry.radius)
    if geometry is not None and len(geometry.cycles):
        high = min(high, 4 * geometry.sizes[geometry.cycles].min())
    return float(min(low, high)), float(high)


def minimise_aicc(
    regressors: Regressors,
    rows: Rows,
    options: Options,
    by_span: bool,
    run: _core.Run,
    tick: Callable[[], object],
) -> tuple[Options, Curve]:
    count, y = len(rows.x), regressors.targets(rows.values)
    weights = np.ones(count) if rows.weights is None else rows.weights
    scores: dict[float, float] = {}

    def lengths(size: float) -> Floats:
        return showable_bandwidth(np.full(rows.layout.width, size), rows.layout)

    def sized(size: float) -> Options:
        return options.sized(None, size / count) if by_span else options.sized(lengths(size), None)

    def score(size: float) -> float:
        if (size := round(size) if by_span else size) not in scores:
            tick()
            _, fitted, leverages, _ = regressors.compile(rows, sized(size), run).solve(None, run)
            squares = count * float(np.average(np.square(y - fitted), weights=weights))
            scores[size] = corrected_akaike(squares, float((leverages * weights).sum()), count)
        # On the scale of a mean square, which the search expects.
        return math.exp(min(scores[size] / count, 700))

    low, high = (
        (min(rows.values.shape[1], count), count)
        if by_span
        else _common_lengths(rows, options, run)
    )
    best = search_length(score, low, high, rows=count, converge=not by_span)[0]
    if by_span and count <= _FEW_ROWS:
        for neighbours in range(
            max(round(best) - _NEAR, int(low)), min(round(best) + _NEAR, count) + 1
        ):
            score(neighbours)
    sizes = np.array(sorted(scores))
    values = np.array([scores[size] for size in sizes]) + 2 * count * math.log(regressors.y_unit)
    # Among equals, the widest.
    chosen = sized(sizes[len(sizes) - 1 - np.nan_to_num(values[::-1], nan=np.inf).argmin()].item())
    if by_span:
        return chosen, Curve(sizes / count, values)
    return chosen, show_curve(
        Curve(np.array([lengths(size) for size in sizes]), values), rows.layout
    )
