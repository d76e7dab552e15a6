"""Pictures over two columns: filled contours, or lines where several plots share the axes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._plot.axes import Canvas, distance_from_data, extent, mesh, thinned
from pysmooth._plot.options import PlotOptions

# Dots over a surface are thinned to one for each cell of a grid with this many cells a side.
_CELLS = 45


def stand_in(canvas: Canvas, options: PlotOptions) -> Any:
    """An empty line, which takes the next colour and stands for contour lines in a legend."""
    style = options.for_contours(linewidth=1.3)
    own = {key: style[key] for key in style.keys() & {"color", "linestyle", "linewidth", "alpha"}}
    # Contours may have a width and dashes for each level.
    own |= {k: v[-1] for k, v in own.items() if k != "color" and isinstance(v, list | np.ndarray)}
    return canvas.ax.plot([], [], label=options.label, **own)[0]


def draw_outlines(
    canvas: Canvas, points: Floats, values: Floats, levels: Any, line: Any, options: PlotOptions
) -> Any:
    """Contour lines on a `mesh`, in the colour of their `stand_in`."""
    style = options.for_contours(levels=levels, linewidth=1.3, linestyle="-")
    style.pop("color", None)
    widths, dashes = style.pop("linewidth"), style.pop("linestyle")
    dashes = [dashes] if isinstance(dashes, tuple) else dashes
    return canvas.contour_lines(
        points, values, colors=[line.get_color()], linewidths=widths, linestyles=dashes, **style
    )


def name_fill(canvas: Canvas, filled: Any, options: PlotOptions) -> None:
    """Legends do not list contours, so an empty patch stands for them."""
    if options.label is not None:
        canvas.ax.fill([], [], color=filled.cmap(0.7), label=options.label)


def draw_dots(canvas: Canvas, x: Floats, **style: Any) -> None:
    """Up to 1,000 of the charted rows."""
    some = thinned(x, 1000)
    size = np.clip(3000 / max(len(some), 1), 4, 12)
    across, up = canvas.shown(some, 0), canvas.shown(some, 1)
    canvas.ax.scatter(across, up, **{"s": size, "linewidths": 0} | style)


def _spaced(x: Floats) -> Floats:
    """Rows that are far enough apart to leave the surface between them in sight."""
    some, (low, high) = thinned(x, 1000), extent(x)
    cells = np.floor((some - low) / (high - low) * _CELLS)
    return some[np.unique(cells, axis=0, return_index=True)[1]]


def _levels(values: Floats, count: int, options: PlotOptions) -> Any:
    from matplotlib.ticker import MaxNLocator

    if np.ndim(given := options.style.get("levels", count)):
        return given
    low, high = extent(values[:, None])[:, 0]
    ends = options.style.get("vmin", low), options.style.get("vmax", high)
    return MaxNLocator(given).tick_values(*ends)


def draw_surface(
    canvas: Canvas,
    x: Floats,
    evaluate: Callable[[Floats], Floats],
    name: str,
    options: PlotOptions,
    run: _core.Run,
    plausible: tuple[float, float] = (-np.inf, np.inf),
    detail: Floats | None = None,
) -> None:
    """Contours near the rows. Their levels span no more than the `plausible` values, and `detail`
    is as for `mesh`."""
    fills, x = options.fills(canvas.has_contours), canvas.charted(x)
    points = mesh(canvas.view(x), detail)
    distances = distance_from_data(x, points, run)
    values = np.full(len(points), np.nan)
    # A little past the outline, so that the colours reach it.
    values[distances < 1.2] = evaluate(points[distances < 1.2])
    # Only values close to the rows set the colour scale, since extrapolated ones can be extreme.
    close = np.append(values[distances < 0.25], evaluate(x[:1]))
    line = None if fills else stand_in(canvas, options)
    if np.isfinite(values).any() and np.isfinite(close).any():
        levels = _levels(
            np.clip(close[np.isfinite(close)], *plausible), 14 if fills else 7, options
        )
        options = options._replace(style=options.style | {"levels": levels})
        if fills:
            below, above = np.nanmin(values) < levels[0], np.nanmax(values) > levels[-1]
            extend = ("neither", "min", "max", "both")[below + 2 * above]
            filled = canvas.contours(points, values, **options.for_contours(extend=extend))
            canvas.clip(filled, points, distances)
            name_fill(canvas, filled, options)
            if options.colorbar:
                canvas.colorbar(filled, name)
        else:
            values[distances > 1] = np.nan
            lines = draw_outlines(canvas, points, values, levels, line, options)
            canvas.ax.clabel(lines, fontsize="small")
    if options.data and line is not None:
        draw_dots(canvas, x, color=line.get_color(), alpha=0.25)
    elif options.data:
        style = {"color": "white", "edgecolors": "0.15", "linewidths": 0.3, "alpha": 0.7}
        draw_dots(canvas, _spaced(x), s=np.clip(1500 / len(x), 3, 12), **style)
