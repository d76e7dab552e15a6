"""Pictures of regression fits."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._data.dataset import Dataset
from pysmooth._plot.axes import Canvas, line_grid
from pysmooth._plot.curves import draw_surface
from pysmooth._plot.levels import draw_levels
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


def _draw_curves(fit: RegressionFit, canvas: Canvas, names: list[str], run: _core.Run) -> None:
    ax, x = canvas.ax, fit._dataset.x
    low, high = canvas.view(x)[:, 0]
    grid, bins = line_grid(x, low, high), _bins_of(x, low, high)
    curves, band = fit._predict(grid, run), fit._band(grid, run)
    places, heights, areas, steady = _dots(fit._dataset, fit._y, bins)
    before = ax.dataLim.intervaly.copy()
    alone, binned = len(names) == 1, len(x) > _MOST_DOTS
    for c, name in enumerate(names):
        (line,) = ax.plot(canvas.shown(grid), curves[:, c], lw=1.8, label="fit" if alone else name)
        color = line.get_color()
        if band is not None:
            label = "95% interval" if alone else None
            lower, upper = band[:, :, c]
            ax.fill_between(
                canvas.shown(grid), lower, upper, color=color, alpha=0.3, lw=0, label=label
            ).set_zorder(1.5)
        ax.scatter(
            canvas.shown(places),
            heights[:, c],
            s=areas,
            color="0.35" if alone else color,
            alpha=0.55 if heights.size <= 500 else 0.25,
            linewidths=0,
            label=("binned means" if binned else "data") if alone else None,
        )
    # A band, or a curve across a gap, can swing far beyond the data.
    inside = curves[(np.bincount(bins, minlength=_BINS) > 0)[_bins_of(grid, low, high)]]
    seen = np.append(heights[steady], np.clip(inside, fit._y.min(axis=0), fit._y.max(axis=0)))
    ax.dataLim.intervaly = min(before[0], np.nanmin(seen)), max(before[1], np.nanmax(seen))
    ax.autoscale_view()
    canvas.label(1, names[0] if alone else "y")
    if binned or not alone:
        ax.legend(frameon=False)


def plot_regression(fit: RegressionFit, ax: "Axes | None") -> "Axes":
    layout, count = fit._dataset.layout, fit._y.shape[1]
    if layout.dim == 2 and count > 1:
        raise ValueError(f"contours show one response, and y has {count}; fit each to plot it")
    names = fit._responses.layout.names
    labels = list(names or (["y"] if count == 1 else [f"y[:, {c}]" for c in range(count)]))
    canvas = Canvas(ax, fit._dataset.x, layout)
    with fit._shared.settings.running("plotting") as run:
        if layout.categories:
            draw_levels(
                canvas,
                fit._dataset,
                lambda at: (fit._predict(at, run), fit._band(at, run)),
                labels,
                data=True,
            )
            canvas.label(1, labels[0] if count == 1 else "y")
        elif layout.width == 1:
            _draw_curves(fit, canvas, labels, run)
        else:
            x, plausible = fit._dataset.x, (fit._y.min(), fit._y.max())
            draw_surface(
                canvas, x, lambda at: fit._predict(at, run)[:, 0], labels[0], run, plausible
            )
    return canvas.ax
