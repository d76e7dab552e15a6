"""Pictures of local quantiles."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._plot.axes import Canvas, line_grid, thinned
from pysmooth._plot.levels import draw_levels
from pysmooth._regression.plot import plot_regression
from pysmooth._regression.quantile.fit import LocalQuantileFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Means of bins would hide the spread that the curves describe, so large data is thinned instead.
_MOST_DOTS = 5000
# Each query costs a pass over its window, so a curve takes every so many points of the usual grid.
_STEP = 4


def _draw_curves(fit: LocalQuantileFit, canvas: Canvas, names: list[str], run: _core.Run) -> None:
    ax, x, levels = canvas.ax, fit._dataset.x, fit._levels
    grid = line_grid(x, *canvas.view(x)[:, 0])
    grid = np.vstack([grid[:-1:_STEP], grid[-1:]])
    curves, alone = fit._evaluate(grid, fit.degree, run)[0], len(names) == 1
    dots = thinned(np.column_stack([x, fit._y]), _MOST_DOTS)
    before, shown = ax.dataLim.intervaly.copy(), canvas.shown(grid)
    # Levels that mirror each other look alike, and the farther from the median the fainter.
    distances = np.unique(np.abs(levels - 0.5).round(9), return_inverse=True)[1]
    limits = fit._band(grid, run) if len(levels) == 1 else None
    for c, name in enumerate(names):
        color = None
        for k, (level, rank) in enumerate(zip(levels, distances, strict=True)):
            label = f"q = {level:g}" if alone else f"{name}, q = {level:g}"
            dashes = ("-", "--", "-.", ":")[min(rank, 3)]
            style: dict[str, Any] = {"lw": 1.3 if rank else 1.8, "ls": dashes, "color": color}
            color = ax.plot(shown, curves[:, c, k], label=label, **style)[0].get_color()
        if limits is not None:
            label = "95% interval" if alone else ""
            band = ax.fill_between(shown, *limits[:, :, c], color=color, alpha=0.3, lw=0)
            band.set(label=label, zorder=1.5)
        ax.scatter(
            canvas.shown(dots),
            dots[:, 1 + c],
            s=np.clip(400 / np.sqrt(len(dots)), 5, 20),
            color="0.35" if alone else color,
            alpha=0.55 if len(dots) <= 500 else 0.2,
            linewidths=0,
            label="data" if alone else None,
        )
    # A band, or a curve across a gap, can swing far beyond the data.
    seen = np.append(dots[:, 1:], np.clip(curves, fit._y.min(), fit._y.max()))
    ax.dataLim.intervaly = min(before[0], np.nanmin(seen)), max(before[1], np.nanmax(seen))
    ax.autoscale_view()
    canvas.label(1, names[0] if alone else "y")
    ax.legend(frameon=False)


def plot_quantiles(fit: LocalQuantileFit, ax: "Axes | None") -> "Axes":
    dataset, count, levels = fit._dataset, fit._y.shape[1], fit._levels
    layout = dataset.layout
    if layout.dim > 1 or (layout.categories and len(levels) == 1):
        if layout.dim == 2 and len(levels) > 1:
            raise ValueError(
                f"contours show one level, and q has {len(levels)}; fit each to plot it"
            )
        return plot_regression(fit, ax)
    if layout.categories and count > 1:
        raise ValueError("among categories, plot shows several levels of q or several responses")
    names = fit._responses.layout.names
    labels = list(names or (["y"] if count == 1 else [f"y[:, {c}]" for c in range(count)]))
    canvas = Canvas(ax, dataset.x, layout)
    with fit._shared.settings.running("plotting") as run:
        if not layout.categories:
            _draw_curves(fit, canvas, labels, run)
            return canvas.ax

        def evaluate(at: Floats) -> tuple[Floats, None]:
            return fit._evaluate(at, fit.degree, run)[0][:, 0], None

        draw_levels(canvas, dataset, evaluate, [f"q = {level:g}" for level in levels], data=True)
    canvas.label(1, labels[0])
    return canvas.ax
