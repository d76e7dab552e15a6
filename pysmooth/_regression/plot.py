"""Pictures of regression fits."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._data.dataset import Dataset
from pysmooth._plot.axes import Canvas, column_names, line_grid
from pysmooth._plot.curves import draw_band, draw_rows, limit_view, row_style, tamed
from pysmooth._plot.legend import show_legend
from pysmooth._plot.levels import draw_levels
from pysmooth._plot.options import PlotOptions, dashes
from pysmooth._plot.surfaces import draw_surface
from pysmooth._regression.base import RegressionFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Beyond this many rows a scatter is a blot, so the means of bins stand in for it.
_MOST_DOTS, _BINS = 5000, 200


def _bins_of(points: Floats, low: float, high: float) -> Integers:
    return np.minimum((points[:, 0] - low) / (high - low) * _BINS, _BINS - 1).astype(np.int64)


def _dots(dataset: Dataset, y: Floats, bins: Integers) -> tuple[Floats, Floats, Floats, Flags]:
    """Places, heights and areas; and which dots are steady enough to set the limits."""
    x, weights = dataset.x, dataset.weights
    if len(x) <= _MOST_DOTS:
        size = np.full(len(x), np.clip(400 / np.sqrt(len(x)), 5, 20))
        return x, y, size, np.ones(len(x), dtype=bool)
    counts, totals = np.bincount(bins), np.bincount(bins, weights)
    shares = (1 if weights is None else weights) / totals[bins]
    means: Any = np.column_stack([np.bincount(bins, shares * column) for column in (x[:, 0], *y.T)])
    means, counts, totals = (part[counts > 0] for part in (means, counts, totals))
    areas = np.clip(14 * np.sqrt(totals / totals.mean()), 5, 40)
    return means[:, :1], means[:, 1:], areas, counts >= min(np.median(counts) / 10, 30)


def _draw_curves(
    fit: RegressionFit, canvas: Canvas, names: list[str], options: PlotOptions, run: _core.Run
) -> None:
    ax, x = canvas.ax, fit._dataset.x
    low, high = canvas.view(x)[:, 0]
    grid, bins = line_grid(x, low, high), _bins_of(x, low, high)
    curves, band = fit._predict(grid, run), fit._band(grid, run) if options.band else None
    near = (np.bincount(bins, minlength=_BINS) > 0)[_bins_of(grid, low, high)]
    seen = [np.clip(curves[near], fit._y.min(axis=0), fit._y.max(axis=0))]
    if options.data:
        places, heights, areas, steady = _dots(fit._dataset, fit._y, bins)
        seen.append(heights[steady])
    elif band is not None and near.any():
        seen.append(tamed(seen[0], band[:, near]))
    alone, binned = len(names) == 1, options.data and len(x) > _MOST_DOTS
    # A plot with a label of its own is one entry in the legend.
    itemised = alone and options.label is None
    for c, name in enumerate(names):
        label = "fit" if itemised else options.label if alone else options.name(name)
        style = options.for_curve(label=label, linestyle=dashes(c * options.colored))
        (line,) = ax.plot(canvas.shown(grid), curves[:, c], **style)
        if band is not None:
            draw_band(line, band[:, :, c], label="95% interval" if itemised else None)
        if options.data:
            label = ("binned means" if binned else "data") if itemised else None
            style = row_style(options, alone, heights.size)
            draw_rows(line, canvas.shown(places), heights[:, c], s=areas, label=label, **style)
    limit_view(canvas, seen)
    canvas.label(1, names[0] if alone else "y")
    if binned or not itemised:
        show_legend(ax)


def plot_regression(fit: RegressionFit, ax: "Axes | None", options: PlotOptions) -> "Axes":
    layout, count = fit._dataset.layout, fit._y.shape[1]
    if layout.dim == 2 and count > 1:
        raise ValueError(f"contours show one response, and y has {count}; fit each to plot it")
    if layout.dim < 2:
        options.check("a regression's curve", ["data", "band"], curves=True)
    else:
        options.check("a regression's contours", ["data", "colorbar"], contours=True)
    names = column_names(fit._responses.layout, "y")
    canvas = Canvas(ax, fit._dataset.x, layout)
    with fit._shared.settings.running("plotting") as run:
        if layout.categories:

            def evaluate(at: Floats) -> tuple[Floats, Floats | None]:
                return fit._predict(at, run), fit._band(at, run) if options.band else None

            draw_levels(canvas, fit._dataset, evaluate, names, options, responses=True)
            canvas.label(1, names[0] if count == 1 else "y")
        elif layout.width == 1:
            _draw_curves(fit, canvas, names, options, run)
        else:
            x, plausible = fit._dataset.x, (fit._y.min(), fit._y.max())
            draw_surface(
                canvas, x, lambda at: fit._predict(at, run)[:, 0], names[0], options, run, plausible
            )
            if options.label is not None:
                show_legend(canvas.ax)
    return canvas.ax
