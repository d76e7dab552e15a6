"""A pilot spline for a quantile, and the clipping of outliers that it needs."""

import numpy as np
from scipy import special

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.order import plotting_positions
from pysmooth._data.rows import Rows
from pysmooth._select.held_out import HeldOut
from pysmooth._select.pilots import Pilot, fit_pilot

# A response is clipped to within this many typical steps of the running median.
_FARTHEST = 6
# The number of rows in the running median of the responses.
_MEDIAN_ROWS = 5
# The typical step is the median absolute difference between neighbours, over this many rows.
_DISTANCE_ROWS = 31


def _running_median(values: Floats, size: int) -> Floats:
    padded = np.pad(values, [(size // 2, size // 2), (0, 0)], mode="reflect")
    return np.median(np.lib.stride_tricks.sliding_window_view(padded, size, axis=0), axis=-1)


def _clipped(y: Floats) -> Floats:
    """Clip outliers towards a running median. The rows must be in order along a line."""
    middle = _running_median(y, _MEDIAN_ROWS)
    steps = np.abs(np.diff(y, axis=0, prepend=y[1:2] if len(y) > 1 else y))
    # On long lines, the typical step is estimated from a subset of the rows.
    stride = len(y) // 4096 + 1
    reach = (
        _FARTHEST
        * _running_median(steps[::stride], _DISTANCE_ROWS).repeat(stride, axis=0)[: len(y)]
    )
    return np.asarray(np.where(reach > 0, np.clip(y, middle - reach, middle + reach), y))


def without_wild_rows(rows: Rows) -> Rows:
    if rows.layout.width > 1:
        return rows.with_y(np.clip(rows.y, *np.quantile(rows.y, [0.01, 0.99], axis=0)))
    order = _core.sorting_order(np.column_stack([rows.x, rows.y[:, ::-1]]), _core.Run(1))
    y = np.empty(rows.y.shape)
    y[order] = _clipped(rows.y[order] / 4)
    return rows.with_y(y)


def quantile_pilots(
    data: HeldOut, response: int, levels: Floats, run: _core.Run
) -> list[Pilot] | None:
    """One pilot for each level, in `data.unit`. Its `noise` is the expected check loss of a new
    row. Returns None if the residuals are tied at a level, and so have no density there.

    Each pilot starts as the mean plus a multiple of the noise's scale. One Newton step on a
    smoothed check loss then lets it take its own shape.
    """
    locations, weights = data.locations, data.rows.weights
    x, y = locations.x[:, 0], data.rows.y[:, response] / data.unit
    weights = np.ones(len(y)) if weights is None else weights
    tied = 0 if data.by_location else len(y) - len(x)
    clipped = _clipped(y[:, None])
    totals, means = locations.pool(weights, clipped)
    series = data.noise.series(locations.x, means, totals, run)
    inflation = max(series.restrained_inflation(0), 1) if series else 1

    def smooth(values: Floats, precisions: Floats, variance: float = 0) -> Pilot:
        totals, means = locations.pool(precisions, values[:, None].copy())
        within = (
            float(precisions @ np.square(values - locations.by_row(means[:, 0]))) if tied else 0
        )
        least = variance * inflation
        return fit_pilot(
            x,
            means[:, 0],
            totals,
            series,
            within=(within, tied, False),
            least=least,
            known=least > 0,
        )

    # Σw²/Σw: the factor by which unequal weights raise the variance that a weighted mean sees.
    heaviness = weights @ weights / weights.sum()
    variance = (
        float(np.mean(np.square(series.sizes[:, 0]) / locations.total(weights))) if series else 0
    )
    center = locations.by_row(smooth(clipped[:, 0], weights, variance).curve(x))
    distances = np.abs(y - center)
    if not (typical := np.median(distances)) > 1e-12 * np.ptp(y):
        return None
    logs = np.log(np.maximum(distances, typical / 4))
    sizes = np.exp(locations.by_row(smooth(logs, weights, logs.var() * heaviness).curve(x)))
    ratios, pilots = (y - center) / sizes, []
    ordered, chances = plotting_positions(ratios, weights)
    for level in levels:
        normal = special.ndtri(level)
        # Hall and Sheather's bandwidth, on the scale of probabilities.
        half = (5.8 * np.exp(-(normal**2)) / (2 * np.pi) / (2 * normal**2 + 1) / len(y)) ** (1 / 3)
        shares = np.clip(
            [level - half, level, level + half], [level / 4, 0, 0], [1, 1, (3 + level) / 4]
        )
        low, shift, high = np.interp(shares, chances, ordered)
        if not high - low > 1e-6:
            return None
        sparsity = (high - low) / (shares[2] - shares[0])
        pulls = level - np.clip((high - ratios) / (high - low), 0, 1)
        pulls -= np.average(pulls, weights=weights)
        working = center + sizes * (shift + sparsity * pulls)
        pilot = smooth(working, weights / sizes**2, heaviness * sparsity**2 * pulls.var())
        curve = locations.by_row(pilot.curve(x))
        loss = np.average((y - curve) * (level - (y < curve)), weights=weights)
        pilots.append(pilot._replace(noise=loss * (1 + 2 * pilot.freedom / len(y))))
    return pilots
