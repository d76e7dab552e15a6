"""Pictures of fits among categories: a curve for each combination of levels, or a point."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._plot.axes import Canvas, coarse_grid, colors, earlier_choice, thinned
from pysmooth._plot.curves import draw_band, draw_rows, draw_rug, limit_view, tamed, telling
from pysmooth._plot.legend import name_literally, show_legend
from pysmooth._plot.options import PlotOptions, dashes

# From complete (m, d) points to (m, r) values, and perhaps their limits, (2, m, r).
Evaluate = Callable[[Floats], tuple[Floats, Floats | None]]

_MOST_CURVES, _MOST_POINTS, _MOST_BANDS, _MOST_DOTS = 20, 60, 6, 3000
_MARKERS = "os^Dv"
# In units of the font's size, with some space to spare.
_LETTER_WIDTH, _LINE_HEIGHT = 0.75, 1.25


def _strata(rows: Rows, most: int) -> tuple[Floats, Any, list[str]]:
    """The distinct combinations of levels, each row's index among them, and their names."""
    categories = rows.layout.categories
    codes, of_row = np.unique(rows.x[:, list(categories)], axis=0, return_inverse=True)
    if len(codes) > most:
        raise ValueError(
            f"plot can show {most} combinations of levels, and x has {len(codes):,}; predict at "
            "those that you want to see"
        )
    levels = [
        [c.levels[int(k)] for c, k in zip(categories.values(), row, strict=True)] for row in codes
    ]
    return codes, of_row.ravel(), [", ".join(map(str, row)) for row in levels]


def _name_ticks(ax: Any, names: list[str]) -> None:
    """Label the ticks. Labels that would overlap are rotated, and shrunk if they still would."""
    from matplotlib import font_manager, rcParams

    size = font_manager.FontProperties(size=rcParams["xtick.labelsize"]).get_size_in_points()
    room = 72 * ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi / len(names)
    upright = _LETTER_WIDTH * size * max(map(len, names)) > room
    style = {"rotation": 90, "fontsize": min(size, room / _LINE_HEIGHT)} if upright else {}
    ax.set_xticks(range(len(names)), names, parse_math=False, **style)


def _draw_points(
    canvas: Canvas, rows: Rows, evaluate: Evaluate, names: list[str], options: PlotOptions
) -> list[Any]:
    ax, (codes, _, labels) = canvas.ax, _strata(rows, _MOST_POINTS)
    values, limits = evaluate(codes)
    ticks = earlier_choice(ax.xaxis, "levels", [])
    ticks += [label for label in labels if label not in ticks]
    # Each later plot is shifted sideways, so that its points do not cover the earlier ones.
    step, drawn = 0.07 * (len(ax.lines) // len(names) % 5), []
    for c, name in enumerate(names):
        offset = step + 0.4 * ((c + 0.5) / len(names) - 0.5)
        places = np.array([*map(ticks.index, labels)]) + offset
        marker = _MARKERS[c * options.colored % len(_MARKERS)]
        (dots,) = ax.plot(places, values[:, c], **options.for_curve(marker=marker, linestyle=""))
        if len(names) > 1:
            name_literally(dots, options.name(name))
        else:
            dots.set_label(name if options.label is None else options.label)
        if limits is not None:
            ax.vlines(places, *limits[:, :, c], color=dots.get_color())
        drawn.append(dots)
    _name_ticks(ax, ticks)
    ax.set_xlim(-0.5, len(ticks) - 0.5)
    canvas.label(0, canvas.level_names)
    if len(names) > 1 or options.label is not None:
        show_legend(ax)
    return drawn


def draw_levels(
    canvas: Canvas,
    rows: Rows,
    evaluate: Evaluate,
    names: list[str],
    options: PlotOptions,
    *,
    responses: bool,
    view: Floats | None = None,
) -> list[Any]:
    """Draw a curve for each combination of levels, and return the lines. `names` labels the columns
    of the values. With `responses`, the rows are drawn as dots. Otherwise they are drawn as a rug,
    and every curve spans the `view`."""
    if rows.layout.dim == 0:
        return _draw_points(canvas, rows, evaluate, names, options)
    codes, of_row, labels = _strata(rows, _MOST_CURVES)
    if options.colored and len(names) > 1 and len(codes) > 1:
        options.refuse("several curves for each level, which only colours tell apart", "color")
    ax, x, lines = canvas.ax, rows.x, []
    (j,) = (j for j in range(x.shape[1]) if j not in rows.layout.categories)
    whole, seen = (canvas.view(x) if view is None else view)[:, j], []
    for stratum, color in enumerate(colors(len(codes))[: len(codes)]):
        members = np.flatnonzero(of_row == stratum)
        along = coarse_grid(
            x[members, j, None], *(canvas.view(x[members])[:, j] if responses else whole)
        )
        grid = np.repeat(x[members[:1]], len(along), axis=0)
        grid[:, j] = along[:, 0]
        values, limits = evaluate(grid)
        some = thinned(members, max(_MOST_DOTS * len(members) // len(x), 20))
        for c in range(values.shape[1]):
            style = options.for_curve(color=color, linestyle=dashes(c + stratum * options.colored))
            (line,) = ax.plot(canvas.shown(grid), values[:, c], **style)
            lines.append(line)
            if c == 0:
                name_literally(line, options.name(labels[stratum]))
            shown = [values[:, c]]
            if limits is not None and len(codes) <= _MOST_BANDS:
                draw_band(line, limits[:, :, c], 0.2)
                shown.append(tamed(values[:, c], limits[:, :, c]))
            if responses and options.data:
                heights = rows.y[some, min(c, rows.y.shape[1] - 1)]
                shown = [telling(rows, heights, values[:, c])]
                if c < rows.y.shape[1]:
                    draw_rows(line, canvas.shown(x[some]), heights, s=7, alpha=0.3)
            seen += shown
        if options.data and not responses:
            draw_rug(canvas, line, x[thinned(some, 200)], 0.4)
    limit_view(canvas, seen)
    for c, name in enumerate(names if len(names) > 1 else []):
        name_literally(ax.plot([], [], "k", ls=dashes(c))[0], name)
    show_legend(ax, canvas.level_names)
    return lines
