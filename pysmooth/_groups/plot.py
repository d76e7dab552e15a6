"""Pictures of groups, overlaid. They use the fits' public methods, so any estimator has them."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from pysmooth._base.extras import require
from pysmooth._base.runtime import make_run
from pysmooth._base.types import Floats
from pysmooth._data.geometry import refuse
from pysmooth._groups.fit import GroupedFit, asking
from pysmooth._groups.notes import Notes, holding_warnings, show_label
from pysmooth._plot.axes import Canvas, density_label, distance_from_data, mesh

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Matplotlib's cycle has ten colours, and more bands and clouds than that hide each other.
_MOST_IN_FULL, _MOST_IN_LEGEND = 10, 20
_CURVE_POINTS = 200
_DASHES = ("-", "--", ":", "-.")
# The share of the data's range that a density's picture adds on each side.
_MARGIN = 0.3


def _legend_text(label: Any) -> str:
    text = show_label(label, str)
    # Matplotlib reads dollars as mathematics, and hides a label with a leading underscore.
    text = (text[1:-1] if isinstance(label, tuple) else text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") or not text else text


class _Picture:
    def __init__(self, fits: GroupedFit[Any], ax: "Axes | None") -> None:
        self.fits, self.split = fits, fits._split
        self.groups: list[int] = np.flatnonzero(fits._sound).tolist()
        dataset = self.split.dataset
        self.density = dataset.responses is None
        advice = "plot single groups, as in fit[label].plot()"
        refuse(dataset.layout.geometry, "a plot with by", advice, but=["period", "metric"])
        if dataset.layout.width == 2 and len(self.groups) > _MOST_IN_FULL:
            raise ValueError(
                f"contours can overlay {_MOST_IN_FULL} groups, and there are {len(self.groups)}; "
                "plot single ones, as in fit[label].plot()"
            )
        self.canvas = Canvas(ax, dataset.x, dataset.layout)
        self.ax = self.canvas.ax

    def text(self, group: int) -> str:
        return _legend_text(self.split.labels[group])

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
        notes = Notes(self.split.labels)
        drawn = {*self.ax.get_children()}
        parts = self.fits._each("plotting", self.fits._sound, notes, lambda f, _: f.plot(self.ax))
        for i, (group, _) in enumerate(parts):
            lines = [line for line in self.ax.lines if line not in drawn]
            others = [a for a in (*self.ax.collections, *self.ax.patches) if a not in drawn]
            for artist in (*lines, *others):
                artist.set(color=f"C{i}", label="_nolegend_")
                drawn.add(artist)
            for j, line in enumerate(lines):
                line.set(linestyle=_DASHES[j % len(_DASHES)])
            lines[0].set_label(self.text(group))
        notes.report(any_result=len(notes.errors) < len(self.groups))

    def draw_curves(self) -> None:
        views = self.views([self.split.part(group).x for group in self.groups])
        grids = [np.linspace(low, high, _CURVE_POINTS) for low, high in views]
        values, count = self.values(grids), len(self.groups)
        colors = require("matplotlib", "plot").colormaps["viridis"](np.linspace(0, 0.92, count))
        listed = count if count <= _MOST_IN_LEGEND else _MOST_IN_FULL
        in_legend = set(np.linspace(0, count - 1, listed).round().tolist())
        style: dict[str, Any] = {"lw": 1.4 if count <= 50 else 0.8, "alpha": min(8 / count**0.5, 1)}
        for i, group in enumerate(self.groups):
            lines = self.ax.plot(self.canvas.shown(grids[i]), values[i], color=colors[i], **style)
            for j, line in enumerate(lines):
                line.set(linestyle=_DASHES[j % len(_DASHES)])
            if i in in_legend:
                lines[0].set_label(self.text(group))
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
            if not self.density:
                surface[distance_from_data(x, grid, run) > 1] = np.nan
        known = surfaces[np.isfinite(surfaces)]
        common = MaxNLocator(6).tick_values(*np.quantile(known if len(known) else 0, [0.02, 0.98]))
        for i, (x, grid, surface) in enumerate(zip(rows, grids, surfaces, strict=True)):
            levels = (surface.max() or 1) * np.array([0.1, 0.4, 0.7]) if self.density else common
            lines = self.canvas.contour_lines(grid, surface, levels=levels, colors=f"C{i}")
            if not self.density:
                self.ax.clabel(lines, fontsize="small")
            self.canvas.dots(x, color=f"C{i}", linewidths=0, alpha=0.3)
            self.ax.plot([], [], color=f"C{i}", label=self.text(self.groups[i]))


def plot_groups(fits: GroupedFit[Any], ax: "Axes | None") -> Any:
    if together := getattr(fits._example, "_plot_together", None):
        # A fit that draws several panels overlays its own kind.
        if (count := int(fits._sound.sum())) > _MOST_IN_FULL:
            raise ValueError(
                f"panels can overlay {_MOST_IN_FULL} groups, and there are {count}; plot single "
                "ones, as in fit[label].plot()"
            )
        sound = itertools.compress(fits, fits._sound)
        return together({show_label(label, str): fits[label] for label in sound}, ax)
    picture = _Picture(fits, ax)
    if fits._split.dataset.layout.width == 2:
        picture.draw_contours()
    elif len(picture.groups) <= _MOST_IN_FULL:
        picture.draw_in_full()
    else:
        picture.draw_curves()
    count, title = len(picture.groups), ", ".join(fits._split.keys.names or ())
    if count > _MOST_IN_LEGEND:
        title = f"{title or 'groups'} ({_MOST_IN_FULL} of {count:,})"
    legend = picture.ax.legend(
        frameon=False,
        title=title or None,
        fontsize="small" if count > 5 else None,
        ncols=1 + (_MOST_IN_FULL < count <= _MOST_IN_LEGEND),
        # The search for the best place visits every curve.
        loc="best" if count <= 100 else "upper left",
    )
    for line in legend.get_lines():
        line.set(alpha=1, linewidth=1.8)
    return picture.ax
