"""Pictures of local quantiles."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._plot.axes import Canvas, coarse_grid, response_names, thinned
from pysmooth._plot.curves import draw_band, draw_rows, limit_view, row_style, tamed
from pysmooth._plot.legend import show_legend
from pysmooth._plot.levels import draw_levels
from pysmooth._plot.options import PlotOptions
from pysmooth._plot.regression import RegressionPicture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Means of bins would hide the spread that the curves describe, so large data is thinned instead.
_MOST_DOTS = 5000


def _draw_curves(
    picture: "QuantilesPicture", canvas: Canvas, names: list[str], options: PlotOptions
) -> None:
    ax, x, y, levels = canvas.ax, picture.rows.x, picture.rows.y, picture.levels
    grid = coarse_grid(x, *canvas.view(x)[:, 0])
    curves, alone = picture.values(grid), len(names) == 1
    dots = thinned(np.column_stack([x, y]), _MOST_DOTS)
    # Levels q and 1 − q share a line style, which depends on their distance from the median.
    distances = np.unique(np.abs(levels - 0.5).round(9), return_inverse=True)[1]
    limits = picture.band(grid) if len(levels) == 1 and options.band else None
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
    seen = [np.clip(curves, np.nanmin(y), np.nanmax(y))]
    if options.data:
        seen.append(dots[:, 1:])
    elif limits is not None:
        seen.append(tamed(seen[0], limits))
    limit_view(canvas, seen)
    canvas.label(1, names[0] if alone else "y")
    show_legend(ax)


class QuantilesPicture(NamedTuple):
    rows: Rows
    # Distinct and ascending.
    levels: Floats
    # From complete (m, d) points to the quantiles, (m, r, levels).
    values: Callable[[Floats], Floats]
    # From the same points to the confidence limits of the lowest level, (2, m, r).
    band: Callable[[Floats], Floats]
    # As in `RegressionPicture`.
    detail: Floats | None

    def draw(self, ax: "Axes | None", options: PlotOptions, run: _core.Run) -> "Axes":
        rows, layout, levels = self.rows, self.rows.layout, self.levels
        if layout.dim == 2 and len(levels) > 1:
            raise ValueError(
                f"contours show one level, and q has {len(levels)}; fit each to plot it"
            )
        if layout.dim > 1 or (layout.categories and len(levels) == 1):
            only = RegressionPicture(
                rows, lambda at: self.values(at)[:, :, 0], self.band, self.detail
            )
            return only.draw(ax, options, run)
        if layout.categories and rows.y.shape[1] > 1:
            raise ValueError(
                "among categories, plot shows several levels of q or several responses"
            )
        options.check("curves of quantiles", ["data", "band"], curves=True)
        labels, canvas = response_names(rows), Canvas(ax, rows.x, layout)
        if layout.categories:
            names = [f"q = {level:g}" for level in levels]
            draw_levels(
                canvas,
                rows,
                lambda at: (self.values(at)[:, 0], None),
                names,
                options,
                responses=True,
            )
            canvas.label(1, labels[0])
        else:
            _draw_curves(self, canvas, labels, options)
        return canvas.ax
