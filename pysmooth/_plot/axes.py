"""What every plot needs: labelled axes, dates on them, and filled contours near the data."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from pysmooth import _core
from pysmooth._base.extras import require
from pysmooth._base.types import Data, Floats
from pysmooth._core import column_bounds
from pysmooth._data.columns import Dates, Durations
from pysmooth._data.layout import Layout
from pysmooth._engine.kernels import GAUSSIAN
from pysmooth._engine.order import spread_evenly
from pysmooth._engine.space import make_space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIME_UNITS = {"days": 86400.0, "hours": 3600.0, "minutes": 60.0, "seconds": 1.0, "ms": 1e-3}
_MESH = 160


def thinned(x: Floats, most: int) -> Floats:
    """About `most` of the rows, the same ones every time."""
    return x if len(x) <= most else x[spread_evenly(len(x), most / len(x))]


def extent(x: Floats) -> Floats:
    """Each column's lowest and highest value, as two rows, moved apart if they are equal."""
    low, high = column_bounds(x)
    margin = (low == high) * np.maximum(np.abs(low) * 1e-3, 0.5)
    return np.array([low - margin, high + margin])


def line_grid(x: Floats, low: float, high: float) -> Floats:
    """Where to evaluate a curve, as (m, 1): evenly, and more closely where the data is."""
    some = thinned(x, 1000)[:, 0]
    return np.union1d(np.linspace(low, high, 1000), some[(low < some) & (some < high)])[:, None]


def mesh(bounds: Floats) -> Floats:
    """Where to evaluate a surface, as (m, 2)."""
    return np.stack(np.meshgrid(*np.linspace(bounds[0], bounds[1], _MESH).T), axis=-1).reshape(
        -1, 2
    )


def distance_from_data(x: Floats, points: Floats, run: _core.Run) -> Floats:
    """To the nearest row, in units of the widest gap that a surface should be drawn across."""
    low, high = extent(x)
    steps = [np.diff(np.unique(column)) for column in thinned(x, 5000).T]
    gaps = np.array([np.median(step) if len(step) else np.inf for step in steps])
    lengths = np.clip(0.8 * gaps, max(0.07, 1.5 / math.sqrt(len(x))) * (high - low), high - low)
    space = make_space(x, lengths, GAUSSIAN, None)
    return np.asarray(
        np.sqrt(_core.Census(space, None, run).reach(points, 1, run) / space.squared_radius)
    )


class Canvas:
    """Matplotlib axes, on which the columns of x appear as the user gave them."""

    def __init__(self, ax: "Axes | None", x: Floats, layout: Layout) -> None:
        if layout.width > 2:
            raise ValueError(f"plot needs one or two columns, and x has {layout.width}")
        if ax is None:
            ax = require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
            if layout.width == 1:
                ax.spines[["top", "right"]].set_visible(False)
        elif not isinstance(ax, require("matplotlib.axes", "plot").Axes):
            raise TypeError(f"ax must be one Matplotlib Axes or None; got a {type(ax).__name__}")
        self.ax: Axes = ax
        self._columns = layout.columns
        # How many seconds an axis counts as one, where it shows times.
        self._seconds = [1.0] * layout.width
        names = layout.names or (("x",) if layout.width == 1 else ("x[:, 0]", "x[:, 1]"))
        longest = np.abs(column_bounds(x)).max(axis=0) / layout.unit
        for j, (name, column) in enumerate(zip(names, layout.columns, strict=True)):
            if isinstance(column, Dates):
                dates, axis = require("matplotlib.dates", "plot"), (ax.xaxis, ax.yaxis)[j]
                axis.axis_date()
                axis.set_major_locator(ticks := dates.AutoDateLocator(minticks=4, maxticks=9))
                axis.set_major_formatter(dates.ConciseDateFormatter(ticks))
                self._seconds[j] = _TIME_UNITS["days"]
            elif isinstance(column, Durations):
                unit = next((u for u, size in _TIME_UNITS.items() if longest[j] >= 3 * size), "ms")
                name, self._seconds[j] = f"{name} ({unit})", _TIME_UNITS[unit]
            elif layout.width == 2:
                # A colour bar takes room that the default ticks count on.
                ax.locator_params("xy"[j], nbins=6)
            self.label(j, name)

    def label(self, j: int, text: str) -> None:
        """Name axis j, unless it has a name."""
        axis = (self.ax.xaxis, self.ax.yaxis)[j]
        if not axis.get_label_text():
            axis.set_label_text(text)

    def shown(self, points: Floats, j: int = 0) -> Floats:
        """Column j of some points, in the coordinates of its axis."""
        column = self._columns[j]
        values = points[:, j] / column.unit / self._seconds[j]
        if isinstance(column, Dates):
            values += require("matplotlib.dates", "plot").date2num(
                np.datetime64(column.origin, "s")
            )
        return values

    def contours(self, points: Floats, values: Floats, **style: Any) -> Any:
        """Fill the contours of values on a `mesh`."""
        across, up = self.shown(points[:_MESH], 0), self.shown(points[::_MESH], 1)
        filled = self.ax.contourf(across, up, values.reshape(_MESH, _MESH), **style)
        # Without edges, vector formats show hairlines between the levels.
        filled.set(edgecolor="face", linewidth=0.2)
        return filled

    def contour_lines(self, points: Floats, values: Floats, **style: Any) -> Any:
        """The same as lines, which can be overlaid."""
        across, up = self.shown(points[:_MESH], 0), self.shown(points[::_MESH], 1)
        grid = values.reshape(_MESH, _MESH)
        return self.ax.contour(across, up, grid, linewidths=1.3, linestyles="-", **style)

    def clip(self, artist: Any, points: Floats, distances: Floats) -> None:
        """Hide what lies beyond a distance of 1. A mask would leave a ragged edge."""
        outline = self.contours(points, distances, levels=[-1, 1])
        artist.set_clip_path(outline.get_paths()[0], self.ax.transData)
        outline.remove()

    def colorbar(self, filled: Any, label: str) -> None:
        self.ax.figure.colorbar(filled, ax=self.ax, label=label).ax.tick_params(length=2)

    def dots(self, x: Floats, **style: Data) -> None:
        """Two columns of data over a surface, thinned so that they do not hide it."""
        some = thinned(x, 1000)
        size = np.clip(3000 / len(some), 4, 12)
        self.ax.scatter(self.shown(some, 0), self.shown(some, 1), s=size, **style)
