"""A curve with its band, or a surface, of anything that can be evaluated along some columns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._plot.axes import Canvas, distance_from_data, extent, line_grid, mesh, thinned


def draw_band(canvas: Canvas, x: Floats, evaluate: Callable[[Floats], Floats], color: Any) -> Any:
    """`evaluate` gives the value and its limits, (3, m). The rows are marked along the foot."""
    ax, grid = canvas.ax, line_grid(x, *canvas.view(x)[:, 0])
    grid = np.vstack([grid[:-1:4], grid[-1:]])
    values, lower, upper = evaluate(grid)
    (line,) = ax.plot(canvas.shown(grid), values, lw=1.8, color=color)
    # Where rows are few, a band can be wide enough to flatten all the rest.
    margin = np.nan_to_num(
        np.fmax.reduce(np.append(0, np.sort(upper - lower)[: len(grid) * 4 // 5]))
    )
    limits = ax.dataLim.intervaly + np.array([-margin, margin])
    ax.fill_between(canvas.shown(grid), lower, upper, color=color, alpha=0.25, lw=0)
    ax.dataLim.intervaly = np.clip(ax.dataLim.intervaly, *limits)
    ax.autoscale_view()
    marks = canvas.shown(thinned(x, 400))
    foot = ax.get_xaxis_transform()
    ax.plot(marks, np.zeros(len(marks)), "|", color=color, alpha=0.25, transform=foot, scaley=False)
    return line


def draw_surface(
    canvas: Canvas,
    x: Floats,
    evaluate: Callable[[Floats], Floats],
    name: str,
    run: _core.Run,
    plausible: tuple[float, float] = (-np.inf, np.inf),
) -> None:
    """Filled contours near the rows. The colours span no more than the `plausible` values."""
    x = canvas.charted(x)
    points = mesh(canvas.view(x))
    distances = distance_from_data(x, points, run)
    values = np.full(len(points), np.nan)
    # A little past the outline, so that the colours reach it.
    values[distances < 1.2] = evaluate(points[distances < 1.2])
    # Extrapolation must not use up the colours.
    close = np.append(values[distances < 0.25], evaluate(x[:1]))
    if np.isfinite(values).any() and np.isfinite(close).any():
        low, high = extent(np.clip(close[np.isfinite(close), None], *plausible))[:, 0]
        from matplotlib.ticker import MaxNLocator

        levels = MaxNLocator(14).tick_values(low, high)
        below, above = np.nanmin(values) < levels[0], np.nanmax(values) > levels[-1]
        extend = ("neither", "min", "max", "both")[below + 2 * above]
        filled = canvas.contours(points, values, levels=levels, extend=extend)
        canvas.clip(filled, points, distances)
        canvas.colorbar(filled, name)
    canvas.dots(x, color="white", edgecolors="0.15", linewidths=0.3, alpha=0.8)
