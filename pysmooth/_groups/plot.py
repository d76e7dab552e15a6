"""Pictures of groups, overlaid."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from pysmooth._base.arguments import MOST_CURVES
from pysmooth._base.extras import require
from pysmooth._base.runtime import make_run
from pysmooth._base.types import Floats
from pysmooth._data.geometry import refuse
from pysmooth._groups.fit import GroupedFit, asking
from pysmooth._groups.notes import Notes, holding_warnings, show_label
from pysmooth._plot.axes import Canvas, density_label, distance_from_data, mesh
from pysmooth._plot.corner import corner_legend
from pysmooth._plot.legend import leave_out, show_legend
from pysmooth._plot.options import PlotOptions, dashes
from pysmooth._plot.surfaces import draw_dots, draw_outlines, stand_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Matplotlib's cycle has ten colours, and more bands and clouds than that hide each other.
_MOST_IN_FULL, _MOST_IN_LEGEND = 10, 20
_CURVE_POINTS = 200
# The share of the data's range that a density's picture adds on each side.
_MARGIN = 0.3


def _legend_text(label: Any) -> str:
    text = show_label(label, str)
    # Matplotlib reads dollars as mathematics, and hides a label with a leading underscore.
    text = (text[1:-1] if isinstance(label, tuple) else text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") or not text else text


def _entry(label: Any, place: int, options: PlotOptions) -> str:
    """A group's text in the legend. Groups of one colour cannot be told apart, so share one."""
    if not options.colored:
        return options.name(_legend_text(label))
    return options.label if place == 0 and options.label is not None else "_nolegend_"


def _require_few(fits: GroupedFit[Any], what: str, most: int = _MOST_IN_FULL) -> None:
    if (count := int(fits._sound.sum())) > most:
        raise ValueError(
            f"{what} can overlay {most:,} groups, and there are {count:,}; plot single ones, "
            "as in fit[label].plot()"
        )


class _Picture:
    def __init__(self, fits: GroupedFit[Any], ax: "Axes | None", options: PlotOptions) -> None:
        self.fits, self.split, self.options = fits, fits._split, options
        self.groups: list[int] = np.flatnonzero(fits._sound).tolist()
        dataset = self.split.dataset
        self.density = dataset.responses is None
        advice = "plot single groups, as in fit[label].plot()"
        refuse(dataset.layout.geometry, "a plot with by", advice, but=["period", "metric"])
        flat, many = dataset.layout.width == 1, len(self.groups) > _MOST_IN_FULL
        takes = ["data", *(["mass"] if self.density else ["band"] * flat)]
        if not flat:
            _require_few(fits, "contours")
            options.refuse_fills("the contour lines of groups")
            takes.append("colorbar")
        elif many and options.mass:
            _require_few(fits, "shading by mass")
        _require_few(fits, "curves", MOST_CURVES)
        picture = f"the {'curves' if flat else 'contour lines'} of these groups"
        options.check(picture, takes, curves=flat, contours=not flat)
        self.canvas = Canvas(ax, dataset.x, dataset.layout)
        self.ax = self.canvas.ax

    def text(self, place: int) -> str:
        return _entry(self.split.labels[self.groups[place]], place, self.options)

    def views(self, rows: list[Floats]) -> list[Floats]:
        margin = self.density * _MARGIN * np.array([[-1], [1]])
        views = map(self.canvas.view, rows)
        return [self.canvas.held(view + margin * (view[1] - view[0])) for view in views]

    def values(self, grids: list[Floats]) -> Floats:
        """[group][point][response]. An empty window shows as a gap, so it needs no warning."""
        name, points = "pdf" if self.density else "predict", np.concatenate(grids)
        groups = np.repeat(self.groups, len(grids[0]))
        values = holding_warnings(
            [], lambda: self.fits._matched(name, asking(name), points, groups)
        )
        return np.reshape(values, (len(grids), len(grids[0]), -1))

    def draw_in_full(self) -> None:
        """Each fit's own picture, in one colour and under one label."""
        notes, drawn = Notes(self.split.labels), {*self.ax.get_children()}

        def draw(fit: Any, group: int) -> None:
            own = self.options.with_defaults(color=f"C{self.groups.index(group)}")
            fit._plot(self.ax, own._replace(label=None))

        for group, _ in self.fits._each("plotting", self.fits._sound, notes, draw):
            new = [a for a in (*self.ax.lines, *self.ax.collections) if a not in drawn]
            for artist in new:
                leave_out(artist)
            drawn.update(new)
            new[0].set_label(self.text(self.groups.index(group)))
        notes.report(any_result=len(notes.errors) < len(self.groups))

    def draw_curves(self) -> None:
        views = self.views([self.split.part(group).x for group in self.groups])
        grids = [np.linspace(low, high, _CURVE_POINTS) for low, high in views]
        values, count = self.values(grids), len(self.groups)
        colors = require("matplotlib", "plot").colormaps["viridis"](np.linspace(0, 0.92, count))
        listed = count if count <= _MOST_IN_LEGEND else _MOST_IN_FULL
        in_legend = set(np.linspace(0, count - 1, listed).round().tolist())
        style = {"linewidth": 1.4 if count <= 50 else 0.8, "alpha": min(8 / count**0.5, 1)}
        for i, grid in enumerate(grids):
            for j, curve in enumerate(values[i].T):
                own = self.options.for_curve(color=colors[i], linestyle=dashes(j), **style)
                label = self.text(i) if j == 0 and i in in_legend else None
                self.ax.plot(self.canvas.shown(grid), curve, label=label, **own)
        responses = self.split.dataset.responses
        names = responses and responses.layout.width == 1 and responses.layout.names
        self.canvas.label(
            1,
            density_label(self.split.dataset.layout)
            if self.density
            else names[0]
            if names
            else "y",
        )

    def draw_contours(self) -> None:
        from matplotlib.ticker import MaxNLocator

        rows = [self.canvas.charted(self.split.part(group).x) for group in self.groups]
        grids = [mesh(view) for view in self.views(rows)]
        surfaces, run = self.values(grids), make_run(self.fits._settings.workers)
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


def _plot_corners(fits: GroupedFit[Any], ax: Any, options: PlotOptions, title: str | None) -> Any:
    _require_few(fits, "a corner plot")
    options.refuse_fills("the contour lines of groups")
    for i, label in enumerate(itertools.compress(fits, fits._sound)):
        ax = fits[label]._plot(ax, options.with_defaults(color=f"C{i}")._replace(label=None))
        (line := ax[0, 0].lines[-1]).set_label(_entry(label, i, options))
        corner_legend(ax, line, title)
    return ax


def plot_groups(fits: GroupedFit[Any], ax: Any, options: PlotOptions) -> Any:
    if together := getattr(fits._example, "_plot_together", None):
        # A fit that draws several panels overlays its own kind.
        _require_few(fits, "panels")
        sound = itertools.compress(fits, fits._sound)
        return together({show_label(label, str): fits[label] for label in sound}, ax, options)
    dataset, title = fits._split.dataset, ", ".join(fits._split.keys.names or ())
    if dataset.responses is None and dataset.layout.dim > 2:
        return _plot_corners(fits, ax, options, None if options.colored else title)
    picture = _Picture(fits, ax, options)
    had_legend = picture.ax.get_legend() is not None
    if dataset.layout.width == 2 and not picture.density:
        picture.draw_contours()
    elif len(picture.groups) <= _MOST_IN_FULL:
        picture.draw_in_full()
    else:
        picture.draw_curves()
    # The search for the best place visits every curve.
    count, legend = len(picture.groups), None
    place = "best" if count <= 100 else "upper left"
    if options.colored:
        if options.label is not None:
            legend = show_legend(picture.ax, loc=place)
        elif not had_legend and (stale := picture.ax.get_legend()) is not None:
            stale.remove()
    else:
        if count > _MOST_IN_LEGEND:
            title = f"{title or 'groups'} ({_MOST_IN_FULL} of {count:,})"
        legend = show_legend(
            picture.ax,
            title,
            fontsize="small" if count > 5 else None,
            ncols=1 + (_MOST_IN_FULL < count <= _MOST_IN_LEGEND),
            loc=place,
        )
    for line in legend.get_lines() if legend else []:
        line.set(alpha=1, linewidth=1.8)
    return picture.ax
