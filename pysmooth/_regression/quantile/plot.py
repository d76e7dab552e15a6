"""Pictures of local quantiles."""

from typing import TYPE_CHECKING

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._plot.axes import Canvas, coarse_grid, column_names, thinned
from pysmooth._plot.curves import draw_band, draw_rows, limit_view, row_style, tamed
from pysmooth._plot.legend import show_legend
from pysmooth._plot.levels import draw_levels
from pysmooth._plot.options import PlotOptions
from pysmooth._regression.plot import plot_regression
from pysmooth._regression.quantile.fit import LocalQuantileFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Means of bins would hide the spread that the curves describe, so large data is thinned instead.
_MOST_DOTS = 5000


def _draw_curves(
    fit: LocalQuantileFit, canvas: Canvas, names: list[str], options: PlotOptions, run: _core.Run
) -> None:
    ax, x, levels = canvas.ax, fit._dataset.x, fit._levels
    grid = coarse_grid(x, *canvas.view(x)[:, 0])
    curves, alone = fit._evaluate(grid, fit.degree, run)[0], len(names) == 1
    dots = thinned(np.column_stack([x, fit._y]), _MOST_DOTS)
    # Levels that mirror each other look alike, and the farther from the median the fainter.
    distances = np.unique(np.abs(levels - 0.5).round(9), return_inverse=True)[1]
    limits = fit._band(grid, run) if len(levels) == 1 and options.band else None
    itemised = alone and options.label is None
    for c, name in enumerate(names):
        color = None
        for k, (level, rank) in enumerate(zip(levels, distances, strict=True)):
            label = options.name(f"q = {level:g}" if alone else f"{name}, q = {level:g}")
            if alone and len(levels) == 1 and options.label is not None:
                label = options.label
            dashes, width = ("-", "--", "-.", ":")[min(rank, 3)], 1.3 if rank else 1.8
            style = options.for_curve(linewidth=width, linestyle=dashes, color=color, label=label)
            (line,) = ax.plot(canvas.shown(grid), curves[:, c, k], **style)
            color = line.get_color()
        if limits is not None:
            draw_band(line, limits[:, :, c], label="95% interval" if itemised else None)
        if options.data:
            style = row_style(options, alone, len(dots)) | {"label": "data" if itemised else None}
            size = np.clip(400 / np.sqrt(len(dots)), 5, 20)
            draw_rows(line, canvas.shown(dots), dots[:, 1 + c], s=size, **style)
    seen = [np.clip(curves, fit._y.min(), fit._y.max())]
    if options.data:
        seen.append(dots[:, 1:])
    elif limits is not None:
        seen.append(tamed(seen[0], limits))
    limit_view(canvas, seen)
    canvas.label(1, names[0] if alone else "y")
    show_legend(ax)


def plot_quantiles(fit: LocalQuantileFit, ax: "Axes | None", options: PlotOptions) -> "Axes":
    dataset, count, levels = fit._dataset, fit._y.shape[1], fit._levels
    layout = dataset.layout
    if layout.dim > 1 or (layout.categories and len(levels) == 1):
        if layout.dim == 2 and len(levels) > 1:
            raise ValueError(
                f"contours show one level, and q has {len(levels)}; fit each to plot it"
            )
        return plot_regression(fit, ax, options)
    if layout.categories and count > 1:
        raise ValueError("among categories, plot shows several levels of q or several responses")
    options.check("curves of quantiles", ["data", "band"], curves=True)
    labels = column_names(fit._responses.layout, "y")
    canvas = Canvas(ax, dataset.x, layout)
    with fit._shared.settings.running("plotting") as run:
        if not layout.categories:
            _draw_curves(fit, canvas, labels, options, run)
            return canvas.ax

        def evaluate(at: Floats) -> tuple[Floats, None]:
            return fit._evaluate(at, fit.degree, run)[0][:, 0], None

        names = [f"q = {level:g}" for level in levels]
        draw_levels(canvas, dataset, evaluate, names, options, responses=True)
    canvas.label(1, labels[0])
    return canvas.ax
