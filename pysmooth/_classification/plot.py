"""Pictures of classifiers."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._classification.classes import class_codes
from pysmooth._data.dataset import Dataset
from pysmooth._plot.axes import Canvas, colors, distance_from_data, line_grid, mesh, thinned
from pysmooth._plot.levels import draw_levels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From (m, d) points to (m, classes), with NaN where no point has weight.
Probabilities = Callable[[Floats], Floats]

# More entries than this would hide the picture.
_MOST_IN_LEGEND = 20


def _draw_curves(
    canvas: Canvas, x: Floats, members: list[Floats], probabilities: Probabilities
) -> list[Any]:
    ax, grid = canvas.ax, line_grid(x, *canvas.view(x)[:, 0])
    lines, rug_height = [], min(0.04, 0.25 / len(members))
    curves = zip(probabilities(grid).T, members, colors(len(members)), strict=False)
    for place, (curve, rows, color) in enumerate(curves):
        lines += ax.plot(canvas.shown(grid), curve, lw=1.8, color=color)
        top = -0.02 - place * rug_height
        ax.vlines(canvas.shown(rows), top - 0.8 * rug_height, top, color=color, alpha=0.6, lw=0.7)
    ax.set_yticks(np.linspace(0, 1, 5))
    canvas.label(1, "probability")
    return lines


def _draw_regions(
    canvas: Canvas, x: Floats, members: list[Floats], probabilities: Probabilities, run: _core.Run
) -> list[Any]:
    low, high = canvas.view(x)
    points = mesh(canvas.held(np.array([low - (high - low) / 25, high + (high - low) / 25])))
    values, distances = probabilities(points), distance_from_data(x, points, run)
    second, first = np.partition(values, -2, axis=1)[:, -2:].T
    winners = np.where(np.isnan(first), -1, values.argmax(axis=1))
    size, dots = np.clip(3000 / sum(map(len, members)), 4, 14), []
    for place, (rows, color) in enumerate(zip(members, colors(len(members)), strict=False)):
        if (wins := winners == place).any():
            # The lead over the best rival crosses 0 between mesh points, so edges come out smooth.
            lead = np.where(wins, first - second + 1e-9, values[:, place] - first - 1e-9)
            region = canvas.contours(points, lead, levels=[0, 2], colors=[color], alpha=0.25)
            region.set_linewidth(0)
            canvas.clip(region, points, distances)
        across, up = canvas.shown(rows, 0), canvas.shown(rows, 1)
        dots.append(canvas.ax.scatter(across, up, s=size, color=color, linewidths=0, zorder=2))
    return dots


def plot_classifier(
    dataset: Dataset,
    names: list[str],
    probabilities: Probabilities,
    ax: "Axes | None",
    run: _core.Run,
) -> "Axes":
    x, codes = dataset.x, class_codes(dataset)
    canvas = Canvas(ax, x, dataset.layout)
    x = canvas.charted(x)
    if dataset.layout.categories:
        draw_levels(canvas, dataset, lambda at: (probabilities(at), None), names, data=False)
        canvas.label(1, "probability")
        return canvas.ax
    # The classes keep their proportions, except that a rare one stays visible.
    classes = (codes == code for code in range(len(names)))
    members = [thinned(x[rows], max(round(1500 * rows.mean()), 20)) for rows in classes]
    if x.shape[1] == 1:
        artists = _draw_curves(canvas, x, members, probabilities)
    else:
        artists = _draw_regions(canvas, x, members, probabilities, run)
    for artist, name in zip(artists, names, strict=True):
        artist.set_label(name)
    if len(names) <= _MOST_IN_LEGEND:
        # Regions leave no free corner, so the legend goes beside them if room will be made for it.
        beside = x.shape[1] == 2 and canvas.ax.figure.get_constrained_layout()
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {}
        columns = 1 + (len(names) > _MOST_IN_LEGEND // 2)
        blanks = [" "] * len(names)
        legend = canvas.ax.legend(
            artists, blanks, edgecolor="none", ncols=columns, markerscale=2, **place
        )
        # Labels are data: Matplotlib would hide "_other", and read "$10-$20" as a formula.
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name, parse_math=False)
    return canvas.ax
