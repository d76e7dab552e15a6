"""Pictures of regression fits."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._data.rows import Rows
from pysmooth._plot.axes import Canvas, line_grid, response_names
from pysmooth._plot.curves import draw_band, draw_rows, limit_view, row_style, tamed, telling
from pysmooth._plot.legend import show_legend
from pysmooth._plot.levels import draw_levels
from pysmooth._plot.options import PlotOptions, dashes
from pysmooth._plot.surfaces import draw_surface

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Beyond `_MOST_DOTS` rows a scatter plot is unreadable, so the means of `_BINS` bins are drawn.
_MOST_DOTS, _BINS = 5000, 200


def _bins_of(points: Floats, low: float, high: float) -> Integers:
    return np.minimum((points[:, 0] - low) / (high - low) * _BINS, _BINS - 1).astype(np.int64)


def _is_binned(rows: Rows) -> bool:
    """Whether to draw binned means. That starts sooner if exposures or trials are very unequal."""
    uneven = rows.sizes is not None and rows.sizes.min() < np.median(rows.sizes) / 20
    return len(rows.x) > (2 * _BINS if uneven else _MOST_DOTS)


def _means(bins: Integers, weights: Floats | None, values: Floats) -> Floats:
    """The weighted mean of each bin, ignoring missing values. It is NaN if all are missing."""
    present = ~np.isnan(values) * (1.0 if weights is None else weights)
    totals = np.bincount(bins, present)
    shares = present / np.where(totals > 0, totals, 1)[bins]
    return np.where(totals > 0, np.bincount(bins, shares * np.nan_to_num(values)), np.nan)


def _dots(rows: Rows, bins: Integers) -> tuple[Floats, Floats, Floats, Flags]:
    """The dots' positions, heights and areas, and which are reliable enough to set the limits."""
    x, y, weights = rows.x, rows.y, rows.weights
    if not _is_binned(rows):
        size = np.full(len(x), np.clip(400 / np.sqrt(len(x)), 5, 20))
        steady = np.ones(len(x), bool) if weights is None else weights >= np.median(weights) / 100
        return x, y, size, steady
    if rows.sizes is not None:
        weights = rows.sizes / rows.sizes.max() * (1 if weights is None else weights)
    counts, totals = np.bincount(bins), np.bincount(bins, weights)
    means: Any = np.column_stack([_means(bins, weights, column) for column in (x[:, 0], *y.T)])
    means, counts, totals = (part[counts > 0] for part in (means, counts, totals))
    areas = np.clip(14 * np.sqrt(totals / totals.mean()), 5, 40)
    return means[:, :1], means[:, 1:], areas, counts >= min(np.median(counts) / 10, 30)


def _draw_curves(
    picture: "RegressionPicture", canvas: Canvas, names: list[str], options: PlotOptions
) -> None:
    ax, x, y = canvas.ax, picture.rows.x, picture.rows.y
    low, high = canvas.view(x)[:, 0]
    grid, bins = line_grid(x, low, high), _bins_of(x, low, high)
    curves, band = picture.evaluate(grid, options)
    near = (np.bincount(bins, minlength=_BINS) > 0)[_bins_of(grid, low, high)]
    seen = [np.clip(curves[near], np.nanmin(y, axis=0), np.nanmax(y, axis=0))]
    if options.data:
        places, heights, areas, steady = _dots(picture.rows, bins)
        seen.append(telling(picture.rows, heights[steady], seen[0]))
    elif band is not None and near.any():
        seen.append(tamed(seen[0], band[:, near]))
    alone, binned = len(names) == 1, options.data and _is_binned(picture.rows)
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


class RegressionPicture(NamedTuple):
    rows: Rows
    # From complete (m, d) points to the estimates, (m, r).
    values: Callable[[Floats], Floats]
    # From the same points to the confidence limits, (2, m, r). None if there are no intervals.
    band: Callable[[Floats], Floats] | None
    # For a costly surface; see `mesh`.
    detail: Floats | None = None

    def evaluate(self, at: Floats, options: PlotOptions) -> tuple[Floats, Floats | None]:
        return self.values(at), self.band(at) if self.band and options.band else None

    def draw(self, ax: "Axes | None", options: PlotOptions, run: _core.Run) -> "Axes":
        rows, layout, count = self.rows, self.rows.layout, self.rows.y.shape[1]
        if layout.dim == 2 and count > 1:
            raise ValueError(f"contours show one response, and y has {count}; fit each to plot it")
        if layout.dim < 2:
            options.check("a regression's curve", ["data", "band"], curves=True)
        else:
            options.check("a regression's contours", ["data", "colorbar"], contours=True)
        names, canvas = response_names(rows), Canvas(ax, rows.x, layout)
        if layout.categories:
            draw_levels(
                canvas, rows, lambda at: self.evaluate(at, options), names, options, responses=True
            )
            canvas.label(1, names[0] if count == 1 else "y")
        elif layout.width == 1:
            _draw_curves(self, canvas, names, options)
        else:
            plausible = rows.y.min(), rows.y.max()

            def surface(at: Floats) -> Floats:
                return self.values(at)[:, 0]

            draw_surface(canvas, rows.x, surface, names[0], options, run, plausible, self.detail)
            if options.label is not None:
                show_legend(canvas.ax)
        return canvas.ax
