"""The frame of a corner plot: each column along the diagonal, and each pair below it."""

from typing import Any

import numpy as np

from pysmooth._base.extras import require
from pysmooth._plot.legend import show_legend

_MOST_COLUMNS = 12


def corner_axes(ax: Any, count: int) -> Any:
    """A square array of axes: the given ones, or those of a new figure."""
    if ax is None:
        if count > _MOST_COLUMNS:
            raise ValueError(
                f"a corner plot shows {_MOST_COLUMNS} columns, and x has {count}; plot a marginal"
            )
        side = min(1.9 * count + 0.6, 14)
        pyplot = require("matplotlib.pyplot", "plot")
        grid = pyplot.subplots(count, count, figsize=(side, side), layout="constrained")[1]
        for panel in grid.flat:
            panel.spines[["top", "right"]].set_visible(False)
        return grid
    grid, kind = np.asarray(ax, dtype=object), require("matplotlib.axes", "plot").Axes
    if not all(isinstance(panel, kind) for panel in grid.flat):
        raise TypeError(f"ax must be Matplotlib Axes or None; got a {type(ax).__name__}")
    if grid.shape != (count, count):
        raise ValueError(
            f"a density of {count} columns gives a corner plot, so ax must be a {count} × {count} "
            f"array of Axes; got {'one' if grid.ndim == 0 else f'shape {grid.shape}'}"
        )
    if any(len(panel.get_shared_y_axes().get_siblings(panel)) > 1 for panel in grid.diagonal()):
        raise ValueError("the diagonal of a corner plot shows densities, so ax cannot share y")
    return grid


def _thin_ticks(locator: Any) -> None:
    """The usual ticks are too many for so small a panel."""
    if isinstance(locator, require("matplotlib.ticker", "plot").MaxNLocator):
        locator.set_params(nbins=4)
    elif isinstance(locator, require("matplotlib.dates", "plot").AutoDateLocator):
        locator.minticks, locator.maxticks = 2, dict.fromkeys(locator.maxticks, 6)


def tidy_corner(grid: Any) -> None:
    """Give each column one range, and name it only along the outer edges."""
    for (row, column), panel in np.ndenumerate(grid):
        if column > row:
            panel.set_axis_off()
            continue
        if row == column:
            panel.margins(x=0)
            panel.yaxis.set_visible(False)
            panel.spines["left"].set_visible(False)
        else:
            panel.set_xlim(grid[column, column].dataLim.intervalx)
            panel.set_ylim(grid[row, row].dataLim.intervalx)
        bottom, left = row == len(grid) - 1, column == 0
        panel.tick_params(labelbottom=bottom, labelleft=left, labelsize="small")
        for axis, outer in (panel.xaxis, bottom), (panel.yaxis, left):
            axis.label.set_visible(outer)
            axis.get_offset_text().set_visible(outer)
            _thin_ticks(axis.get_major_locator())


def corner_legend(grid: Any, line: Any, title: str | None = None) -> None:
    """List a curve under its label, in the empty corner."""
    spare = grid[0, -1]
    entry = spare.plot([], [])[0]
    entry.update_from(line)
    show_legend(spare, title, loc="upper right")
