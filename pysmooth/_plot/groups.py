"""Pictures of groups, overlaid."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import MOST_CURVES
from pysmooth._base.extras import require
from pysmooth._base.types import Floats
from pysmooth._data.geometry import refuse
from pysmooth._data.rows import Rows
from pysmooth._plot.axes import (
    Canvas,
    bulk,
    density_label,
    distance_from_data,
    extent,
    mesh,
    response_names,
)
from pysmooth._plot.corner import corner_legend
from pysmooth._plot.legend import leave_out, show_legend
from pysmooth._plot.options import Picture, PlotOptions, dashes
from pysmooth._plot.panels import PanelsPicture, plot_panels
from pysmooth._plot.surfaces import draw_dots, draw_outlines, stand_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Matplotlib's cycle has ten colours, and more bands and clouds than that hide each other.
_MOST_IN_FULL, _MOST_IN_LEGEND = 10, 20
_CURVE_POINTS = 200
# The share of the data's range that a density's picture adds on each side.
_MARGIN = 0.3


class GroupsPicture(NamedTuple):
    """A group's place is its position among the `labels`."""

    # The rows of all the groups together.
    rows: Rows
    labels: list[str]
    title: str
    # One group's own picture, which shows what kind they all are.
    example: Picture
    # From a group's place to its rows.
    part: Callable[[int], Rows]
    # Calls its argument with each group's place and picture.
    pictures: Callable[[Callable[[int, Any], None]], None]
    # From a grid for each group to the values there, [group][point][response].
    values: Callable[[list[Floats]], Floats]

    def draw(self, ax: Any, options: PlotOptions, run: _core.Run) -> Any:
        if isinstance(self.example, PanelsPicture):
            self.require_few("panels")
            panels: dict[str, Any] = {}
            self.pictures(lambda place, own: panels.update({self.labels[place]: own.panels}))
            return plot_panels(panels, ax, self.example.what, options, run)
        if self.rows.responses is None and self.rows.layout.dim > 2:
            return _draw_corners(self, ax, options, run)
        return _Overlay(self, ax, options, run).draw()

    def entry(self, place: int, options: PlotOptions) -> str:
        """A group's text in the legend. If all groups have one colour, they share one entry."""
        if options.colored:
            return options.label if place == 0 and options.label is not None else "_nolegend_"
        # Matplotlib reads dollars as mathematics, and hides a label with a leading underscore.
        text = self.labels[place].replace("$", r"\$")
        return options.name(f" {text}" if text.startswith("_") or not text else text)

    def require_few(self, what: str, most: int = _MOST_IN_FULL) -> None:
        if len(self.labels) > most:
            raise ValueError(
                f"{what} can overlay {most:,} groups, and there are {len(self.labels):,}; plot "
                "single ones, as in fit[label].plot()"
            )


class _Overlay:
    """Groups in one or two columns, on one pair of axes."""

    def __init__(
        self, groups: GroupsPicture, ax: "Axes | None", options: PlotOptions, run: _core.Run
    ) -> None:
        self.groups, self.options, self.run, rows = groups, options, run, groups.rows
        self.count, self.density = len(groups.labels), rows.responses is None
        advice = "plot single groups, as in fit[label].plot()"
        refuse(rows.layout.geometry, "a plot with by", advice, but=["period", "metric"])
        flat = rows.layout.width == 1
        takes = ["data", *(["mass"] if self.density else ["band"] * flat)]
        if not flat:
            groups.require_few("contours")
            options.refuse_fills("the contour lines of groups")
            takes.append("colorbar")
        elif options.mass:
            groups.require_few("shading by mass")
        groups.require_few("curves", MOST_CURVES)
        picture = f"the {'curves' if flat else 'contour lines'} of these groups"
        options.check(picture, takes, curves=flat, contours=not flat)
        self.canvas = Canvas(ax, rows.x, rows.layout)
        self.ax = self.canvas.ax

    def text(self, place: int) -> str:
        return self.groups.entry(place, self.options)

    def view(self, rows: Rows) -> Floats:
        if not self.density:
            return self.canvas.view(rows.x)
        view = extent(bulk(self.canvas.charted(rows.x), rows.weights, np.zeros(rows.layout.width)))
        return self.canvas.held(view + _MARGIN * np.array([[-1], [1]]) * (view[1] - view[0]))

    def draw_in_full(self) -> None:
        """Each fit's own picture, in one colour and under one label."""
        drawn = {*self.ax.get_children()}

        def draw(place: int, picture: Picture) -> None:
            own = self.options.with_defaults(color=f"C{place}")
            picture.draw(self.ax, own._replace(label=None), self.run)
            new = [a for a in (*self.ax.lines, *self.ax.collections) if a not in drawn]
            for artist in new:
                leave_out(artist)
            drawn.update(new)
            new[0].set_label(self.text(place))

        self.groups.pictures(draw)

    def draw_curves(self) -> None:
        views = [self.view(self.groups.part(place)) for place in range(self.count)]
        grids = [np.linspace(low, high, _CURVE_POINTS) for low, high in views]
        values, count = self.groups.values(grids), self.count
        colors = require("matplotlib", "plot").colormaps["viridis"](np.linspace(0, 0.92, count))
        listed = count if count <= _MOST_IN_LEGEND else _MOST_IN_FULL
        in_legend = set(np.linspace(0, count - 1, listed).round().tolist())
        style = {"linewidth": 1.4 if count <= 50 else 0.8, "alpha": min(8 / count**0.5, 1)}
        for i, grid in enumerate(grids):
            for j, curve in enumerate(values[i].T):
                own = self.options.for_curve(color=colors[i], linestyle=dashes(j), **style)
                label = self.text(i) if j == 0 and i in in_legend else None
                self.ax.plot(self.canvas.shown(grid), curve, label=label, **own)
        rows = self.groups.rows
        names = [density_label(rows.layout)] if self.density else response_names(rows)
        self.canvas.label(1, names[0] if len(names) == 1 else "y")

    def draw_contours(self) -> None:
        from matplotlib.ticker import MaxNLocator

        parts = [self.groups.part(place) for place in range(self.count)]
        rows = [self.canvas.charted(part.x) for part in parts]
        grids = [mesh(self.view(part)) for part in parts]
        surfaces, run = self.groups.values(grids), self.run
        if surfaces.shape[2] > 1:
            raise ValueError(f"contours show one result, and these fits give {surfaces.shape[2]}")
        for x, grid, surface in zip(rows, grids, surfaces, strict=True):
            surface[distance_from_data(x, grid, run) > 1] = np.nan
        known = surfaces[np.isfinite(surfaces)]
        if not np.ndim(levels := self.options.style.get("levels", 6)):
            ends = np.quantile(known if len(known) else 0, [0.02, 0.98])
            levels = MaxNLocator(levels).tick_values(*ends)
        shared = self.options._replace(style=self.options.style | {"levels": levels})
        for i, (x, grid, surface) in enumerate(zip(rows, grids, surfaces, strict=True)):
            own = shared.with_defaults(color=f"C{i}")._replace(label=self.text(i))
            line = stand_in(self.canvas, own)
            lines = draw_outlines(self.canvas, grid, surface, levels, line, own)
            self.ax.clabel(lines, fontsize="small")
            if own.data:
                draw_dots(self.canvas, x, color=line.get_color(), alpha=0.3)

    def draw(self) -> "Axes":
        ax, options, count, title = self.ax, self.options, self.count, self.groups.title
        had_legend = ax.get_legend() is not None
        if self.groups.rows.layout.width == 2 and not self.density:
            self.draw_contours()
        elif count <= _MOST_IN_FULL:
            self.draw_in_full()
        else:
            self.draw_curves()
        # The search for the best place visits every curve.
        place, legend = "best" if count <= 100 else "upper left", None
        if not options.colored:
            if count > _MOST_IN_LEGEND:
                title = f"{title or 'groups'} ({_MOST_IN_FULL} of {count:,})"
            size, columns = (
                "small" if count > 5 else None,
                1 + (_MOST_IN_FULL < count <= _MOST_IN_LEGEND),
            )
            legend = show_legend(ax, title, fontsize=size, ncols=columns, loc=place)
        elif options.label is not None:
            legend = show_legend(ax, loc=place)
        elif not had_legend and (stale := ax.get_legend()) is not None:
            stale.remove()
        for line in legend.get_lines() if legend else []:
            line.set(alpha=1, linewidth=1.8)
        return ax


def _draw_corners(groups: GroupsPicture, ax: Any, options: PlotOptions, run: _core.Run) -> Any:
    groups.require_few("a corner plot")
    options.refuse_fills("the contour lines of groups")

    def draw(place: int, picture: Picture) -> None:
        nonlocal ax
        ax = picture.draw(ax, options.with_defaults(color=f"C{place}")._replace(label=None), run)
        (line := ax[0, 0].lines[-1]).set_label(groups.entry(place, options))
        corner_legend(ax, line, None if options.colored else groups.title)

    groups.pictures(draw)
    return ax
