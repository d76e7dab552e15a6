"""The parts of a picture along one column: a curve, its band, and the rows beneath both."""

from typing import Any

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._plot.axes import Canvas, thinned
from pysmooth._plot.options import PlotOptions

# The axis of a rate or a proportion reaches at most this multiple of the curve's maximum.
_MOST_RATES = 3


def draw_band(line: Any, limits: Floats, alpha: float = 0.3, label: str | None = None) -> None:
    """Shade the band between the (2, m) limits of a curve."""
    style = {"color": line.get_color(), "zorder": line.get_zorder() - 0.5, "label": label}
    line.axes.fill_between(line.get_xdata(), *limits, alpha=alpha, lw=0, **style)


def draw_rows(line: Any, across: Floats, up: Floats, **style: Any) -> None:
    """Draw the rows as dots beneath a curve and its band, by default in the curve's colour."""
    defaults = {"color": line.get_color(), "zorder": line.get_zorder() - 1, "linewidths": 0}
    line.axes.scatter(across, up, **defaults | style)


def draw_rug(canvas: Canvas, line: Any, x: Floats, alpha: float) -> None:
    """Marks the rows along the foot of the axes."""
    ax, limits = canvas.ax, canvas.ax.dataLim.intervaly.copy()
    style = {"color": line.get_color(), "zorder": line.get_zorder() - 1, "alpha": alpha}
    ax.vlines(canvas.shown(x), 0, 0.03, lw=0.7, transform=ax.get_xaxis_transform(), **style)
    # The marks' heights are shares of the axes, which some versions of Matplotlib take for data.
    ax.dataLim.intervaly = limits


def row_style(options: PlotOptions, alone: bool, count: int) -> dict[str, Any]:
    """The style of `count` dots. `alone` says whether the plot has only one response."""
    style: dict[str, Any] = {"alpha": 0.55 if count <= 500 else 0.25}
    if alone and not options.overlaid:
        return style | {"color": "0.35"}
    # A curve must stand out against dots of its own colour.
    return {"alpha": float(np.clip(5 / np.sqrt(count), 0.12, 0.4))}


def limit_view(canvas: Canvas, seen: list[Floats]) -> None:
    """Set the vertical limits from `seen` and from earlier plots only. A band, or a curve across a
    gap, can swing far beyond the data."""
    heights = np.concatenate([np.ravel(part) for part in seen])
    heights = np.append(heights, canvas.earlier_heights)
    if len(heights := heights[np.isfinite(heights)]):
        canvas.ax.dataLim.intervaly = heights.min(), heights.max()
        canvas.ax.autoscale_view()


def telling(rows: Rows, heights: Floats, curves: Floats) -> Floats:
    """The heights of the dots, capped for setting the axis limits. One event in a tiny exposure is
    a huge rate, which says little and would flatten the curve."""
    top = np.fmax.reduce(np.ravel(curves), initial=0)
    return heights if rows.sizes is None or top == 0 else np.minimum(heights, _MOST_RATES * top)


def tamed(values: Floats, limits: Floats) -> Floats:
    """The band's limits, clipped so that its widest parts do not set the scale of the plot."""
    widths = np.sort(np.ravel(limits[1] - limits[0]))
    margin = np.fmax.reduce(np.append(0, widths[: len(widths) * 4 // 5]))
    known = np.ravel(values)
    return np.asarray(
        np.clip(limits, np.fmin.reduce(known) - margin, np.fmax.reduce(known) + margin)
    )


def draw_function(
    canvas: Canvas,
    x: Floats,
    grid: Floats,
    values: Floats,
    limits: Floats | None,
    options: PlotOptions,
) -> Any:
    """A curve that has no responses to show, such as a term of a model, over a rug."""
    (line,) = canvas.ax.plot(canvas.shown(grid), values, **options.for_curve())
    if limits is not None:
        draw_band(line, limits, 0.25)
    if options.data:
        draw_rug(canvas, line, thinned(x, 400), 0.3)
    limit_view(canvas, [values] if limits is None else [values, tamed(values, limits)])
    return line
