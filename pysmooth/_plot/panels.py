"""Pictures with a panel for each of several functions, such as the terms of a model."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.extras import require
from pysmooth._base.types import Floats
from pysmooth._data.dataset import Dataset
from pysmooth._data.layout import Layout
from pysmooth._data.tables import Table
from pysmooth._plot.axes import Canvas
from pysmooth._plot.curves import draw_band, draw_surface
from pysmooth._plot.levels import draw_levels, name_lines

_MOST_PANELS = 48


def _make_axes(ax: Any, count: int, what: str) -> Any:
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


def _draw(canvas: Canvas, panel: Panel, color: Any, run: _core.Run) -> Any:
    """Returns the line that stands for it in a legend, if it has one."""
    if panel.layout.categories:
        rows = Dataset(Table(panel.x, panel.layout, None), None, None)

        def evaluate(at: Floats) -> tuple[Floats, Floats]:
            return panel.values(at)[:, None], panel.limits(at)[:, :, None]

        draw_levels(canvas, rows, evaluate, [panel.name], data=False)
    elif panel.layout.width == 2:
        return draw_surface(canvas, panel.x, panel.values, panel.name, run)
    else:
        draw_band(
            canvas, panel.x, lambda at: np.vstack([panel.values(at), panel.limits(at)]), color
        )
    canvas.label(1, panel.name)
    return canvas.ax.lines[-1 if panel.layout.categories else -2]


def plot_panels(groups: dict[Any, list[Panel]], ax: Any, what: str, run: _core.Run) -> Any:
    """Each group has the same panels, which are overlaid. A lone fit has the label None."""
    first = next(iter(groups.values()))
    if len(groups) > 1 and any(panel.layout.width > 1 for panel in first):
        raise ValueError(
            "a plot with by cannot overlay functions of two columns; plot single groups, as in "
            "fit[label].plot()"
        )
    axes, lines = _make_axes(ax, len(first), what), []
    for k, own in enumerate(axes):
        canvas = Canvas(
            own, np.vstack([panels[k].x for panels in groups.values()]), first[k].layout
        )
        lines.append(
            [_draw(canvas, panels[k], f"C{i}", run) for i, panels in enumerate(groups.values())]
        )
    if None not in groups:
        name_lines(axes[0], list(groups), lines[0])
    return axes
