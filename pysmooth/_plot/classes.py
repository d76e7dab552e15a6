"""Pictures of classifiers."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._data.rows import Rows
from pysmooth._plot.axes import Canvas, colors, distance_from_data, line_grid, mesh, thinned
from pysmooth._plot.legend import name_literally, show_legend
from pysmooth._plot.levels import draw_levels
from pysmooth._plot.options import PlotOptions, dashes
from pysmooth._plot.surfaces import draw_outlines, stand_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From (m, d) points to (m, classes), with NaN where no point has weight.
Probabilities = Callable[[Floats], Floats]

# More entries than this would hide the picture.
_MOST_IN_LEGEND = 20


def _draw_curves(
    canvas: Canvas,
    x: Floats,
    members: list[Floats],
    probabilities: Probabilities,
    options: PlotOptions,
) -> list[Any]:
    ax, grid = canvas.ax, line_grid(x, *canvas.view(x)[:, 0])
    lines, rug_height = [], min(0.04, 0.25 / len(members))
    curves = zip(probabilities(grid).T, members, colors(len(members)), strict=False)
    for place, (curve, rows, color) in enumerate(curves):
        style = options.for_curve(color=color, linestyle=dashes(place * options.colored))
        lines += ax.plot(canvas.shown(grid), curve, **style)
        if options.data:
            top, style = -0.02 - place * rug_height, {"color": style["color"], "alpha": 0.6}
            ax.vlines(canvas.shown(rows), top - 0.8 * rug_height, top, lw=0.7, **style)
    ax.set_yticks(np.linspace(0, 1, 5))
    canvas.label(1, "probability")
    return lines


def _draw_regions(
    canvas: Canvas,
    x: Floats,
    members: list[Floats],
    probabilities: Probabilities,
    options: PlotOptions,
    run: _core.Run,
) -> list[Any]:
    """Returns each class's handle for the legend, or nothing if the classes have no colours."""
    from matplotlib.colors import to_rgba

    low, high = canvas.view(x)
    points = mesh(canvas.held(np.array([low - (high - low) / 25, high + (high - low) / 25])))
    values, distances = probabilities(points), distance_from_data(x, points, run)
    second, first = np.partition(values, -2, axis=1)[:, -2:].T
    winners = np.where(np.isnan(first), -1, values.argmax(axis=1))
    size, dots = np.clip(3000 / sum(map(len, members)), 4, 14), []
    line = None
    if not options.fills(canvas.has_contours):
        # The first colours of the cycle belong to the classes, so boundaries default to black.
        line = stand_in(
            canvas, options if canvas.has_contours else options.with_defaults(color="k")
        )
    for place, (rows, color) in enumerate(zip(members, colors(len(members)), strict=False)):
        if (wins := winners == place).any():
            # The lead over the best rival crosses 0 between mesh points, so edges come out smooth.
            lead = np.where(wins, first - second + 1e-9, values[:, place] - first - 1e-9)
            if line is None:
                # The edges lie over the dots, which would hide them where classes mix.
                style = options.for_contours(alpha=0.25, zorder=2)
                shade = to_rgba(color, style.pop("alpha"))
                region = canvas.contours(points, lead, levels=[0, 2], colors=[shade], **style)
                region.set(edgecolor="0.2", linewidth=0.7)
                canvas.clip(region, points, distances)
            elif place < winners.max():
                # Each boundary is drawn once, or two sets of dashes would fill each other's gaps.
                lead[(winners < place) | (distances > 1)] = np.nan
                draw_outlines(canvas, points, lead, [0], line, options)
        if options.data or line is None:
            across, up = (canvas.shown(rows if options.data else rows[:0], j) for j in (0, 1))
            dots.append(canvas.ax.scatter(across, up, s=size, color=color, linewidths=0))
    return dots


class ClassesPicture(NamedTuple):
    rows: Rows
    # Each row's place among the `names` of the classes.
    codes: Integers
    names: list[str]
    probabilities: Probabilities

    def draw(self, ax: "Axes | None", options: PlotOptions, run: _core.Run) -> "Axes":
        rows, codes, names, probabilities = self
        flat = rows.layout.dim < 2
        picture = f"a classifier's {'curves' if flat else 'regions'}"
        options.check(picture, ["data"], curves=flat, contours=not flat)
        options.refuse_fills(picture)
        options.refuse(picture, "levels")
        canvas = Canvas(ax, rows.x, rows.layout)
        x = canvas.charted(rows.x)
        if rows.layout.categories:
            draw_levels(
                canvas, rows, lambda at: (probabilities(at), None), names, options, responses=False
            )
            canvas.label(1, "probability")
            return canvas.ax
        # The classes keep their proportions, except that a rare one stays visible.
        classes = (codes == code for code in range(len(names)))
        members = [thinned(x[own], max(round(1500 * own.mean()), 20)) for own in classes]
        if flat:
            artists = _draw_curves(canvas, x, members, probabilities, options)
        else:
            artists = _draw_regions(canvas, x, members, probabilities, options, run)
        for artist, name in zip(artists, names, strict=False):
            name_literally(artist, options.name(name) if flat else name)
        if len(names) <= _MOST_IN_LEGEND:
            # Regions leave no free corner, so the legend goes beside them if it will get room.
            beside = not flat and canvas.ax.figure.get_constrained_layout()
            place: dict[str, Any] = (
                {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {}
            )
            columns = 1 + (len(names) > _MOST_IN_LEGEND // 2)
            show_legend(
                canvas.ax, frameon=True, edgecolor="none", ncols=columns, markerscale=2, **place
            )
        return canvas.ax
