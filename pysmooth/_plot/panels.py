"""Pictures with a panel for each of several functions, such as the terms of a model."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.extras import require
from pysmooth._base.types import Floats
from pysmooth._data.columns import Categories
from pysmooth._data.layout import NUMBERS, Layout
from pysmooth._data.rows import Rows, as_responses
from pysmooth._data.tables import Table
from pysmooth._plot.axes import Canvas, coarse_grid, thinned
from pysmooth._plot.curves import draw_function, draw_rows, limit_view, row_style
from pysmooth._plot.legend import leave_out, name_literally, show_legend
from pysmooth._plot.levels import draw_levels
from pysmooth._plot.options import PlotOptions
from pysmooth._plot.surfaces import draw_surface

_MOST_PANELS, _MOST_DOTS = 48, 3000


def make_axes(ax: Any, count: int, what: str) -> Any:
    """A flat array of so many axes: the given ones, or those of a new figure."""
    if ax is not None:
        panels, kind = np.ravel(ax), require("matplotlib.axes", "plot").Axes
        if not all(isinstance(panel, kind) for panel in panels):
            raise TypeError(f"ax must be Matplotlib Axes or None; got a {type(ax).__name__}")
        if len(panels) < count:
            raise ValueError(f"ax must hold Axes for each of the {count} {what}; got {len(panels)}")
        return panels[:count]
    if count > _MOST_PANELS:
        raise ValueError(f"one figure shows {_MOST_PANELS} {what}, and there are {count}; pass ax")
    across = count if count <= 3 else min(math.ceil(math.sqrt(count)), 6)
    down = math.ceil(count / across)
    figure, grid = require("matplotlib.pyplot", "plot").subplots(
        down, across, figsize=(3.8 * across + 0.4, 3 * down), layout="constrained", squeeze=False
    )
    for spare in grid.ravel()[count:]:
        figure.delaxes(spare)
    for panel in grid.ravel():
        panel.spines[["top", "right"]].set_visible(False)
    return grid.ravel()[:count]


class Panel(NamedTuple):
    """A function of some columns of one fit."""

    name: str
    x: Floats
    layout: Layout
    # From complete (m, d) points to their values, (m,), and to their limits, (2, m).
    values: Callable[[Floats], Floats]
    limits: Callable[[Floats], Floats]
    # A height for each row of `x`, if the rows are to be drawn as dots.
    heights: Floats | None = None


def _as_levels(panels: list[Panel]) -> list[Panel]:
    """Draw a column with only two values, such as 0 and 1, as a category. `panels` holds the same
    function for each group."""
    layout, values = panels[0].layout, np.unique(np.vstack([panel.x for panel in panels]))
    if layout.columns != (NUMBERS,) or len(values) != 2:
        return panels
    layout = layout._replace(columns=(Categories(levels=tuple(f"{v:g}" for v in values)),))

    def by_level(evaluate: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
        return lambda levels: evaluate(values[levels.astype(np.intp)])

    return [
        panel._replace(
            x=(panel.x == values[1]).astype(float),
            layout=layout,
            values=by_level(panel.values),
            limits=by_level(panel.limits),
        )
        for panel in panels
    ]


def _draw(canvas: Canvas, panel: Panel, options: PlotOptions, run: _core.Run) -> None:
    if panel.layout.dim == 2:
        return draw_surface(canvas, panel.x, panel.values, panel.name, options, run)
    heights, some = panel.heights, thinned(np.arange(len(panel.x)), _MOST_DOTS)
    dots = {"s": 7} | row_style(options, True, len(some))
    if panel.layout.categories:
        responses = None if heights is None else as_responses(heights[:, None])
        rows = Rows(Table(panel.x, panel.layout, None), responses)

        def evaluate(at: Floats) -> tuple[Floats, Floats | None]:
            return panel.values(at)[:, None], panel.limits(at)[:, :, None] if options.band else None

        own = options if panel.layout.dim else options._replace(label=None)
        lines = draw_levels(canvas, rows, evaluate, [panel.name], own, responses=bool(responses))
        if not panel.layout.dim:
            lines[0].set_label(options.label)
            if heights is not None:
                places = lines[0].get_xdata()[
                    np.unique(panel.x[:, 0], return_inverse=True)[1][some]
                ]
                # The dots of a level are fanned out, so that they do not hide each other.
                draw_rows(lines[0], places + 0.15 * np.sin(some), heights[some], **dots)
    else:
        grid = coarse_grid(panel.x, *canvas.view(panel.x)[:, 0])
        limits, values = panel.limits(grid) if options.band else None, panel.values(grid)
        line = draw_function(canvas, panel.x, grid, values, limits, options)
        line.set_label(options.label)
        if heights is not None:
            draw_rows(line, canvas.shown(panel.x[some]), heights[some], **dots)
            limit_view(canvas, [values, heights[some]])
    canvas.label(1, panel.name)


class PanelsPicture(NamedTuple):
    # What messages call the panels, such as "terms".
    what: str
    panels: list[Panel]

    def draw(self, ax: Any, options: PlotOptions, run: _core.Run) -> Any:
        return plot_panels({None: self.panels}, ax, self.what, options, run)


def plot_panels(
    groups: dict[Any, list[Panel]], ax: Any, what: str, options: PlotOptions, run: _core.Run
) -> Any:
    """Each group has the same panels, which are overlaid. A lone fit has the label None."""
    first = next(iter(groups.values()))
    if len(groups) > 1 and any(panel.layout.width > 1 for panel in first):
        raise ValueError(
            "a plot with by cannot overlay functions of two columns; plot single groups, as in "
            "fit[label].plot()"
        )
    dims = [panel.layout.dim for panel in first]
    curves, contours = min(dims) < 2, max(dims) >= 2
    takes = ["data", *["band"] * curves, *["colorbar"] * contours]
    options.check(f"the plot of these {what}", takes, curves=curves, contours=contours)
    axes = make_axes(ax, len(first), what)
    for k, own in enumerate(axes):
        alike = _as_levels([panels[k] for panels in groups.values()])
        x = np.vstack([panel.x for panel in alike])
        for i, (label, panel) in enumerate(zip(groups, alike, strict=True)):
            canvas = Canvas(own, x, panel.layout)
            if label is None:
                _draw(canvas, panel, options, run)
                continue
            _draw(canvas, panel, options.with_defaults(color=f"C{i}"), run)
            if not options.colored and first[k].layout.width == 1:
                name_literally(own.lines[-1], options.name(label))
            elif i:
                leave_out(own.lines[-1])
    if None not in groups or options.label is not None:
        show_legend(axes[0])
    return axes
