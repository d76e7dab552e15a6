"""Pictures of fits among categories: a curve for each combination of levels, or a point."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._data.dataset import Dataset
from pysmooth._plot.axes import Canvas, colors, line_grid, thinned

# From complete (m, d) points to (m, r) values, and perhaps their limits, (2, m, r).
Evaluate = Callable[[Floats], tuple[Floats, Floats | None]]

_MOST_CURVES, _MOST_POINTS, _MOST_BANDS, _MOST_DOTS = 20, 60, 6, 3000
_DASHES = ("-", "--", ":", "-.")


def _strata(dataset: Dataset, most: int) -> tuple[Floats, Any, list[str]]:
    """The combinations of levels that the rows have, each row's, and their names."""
    categories = dataset.layout.categories
    codes, of_row = np.unique(dataset.x[:, list(categories)], axis=0, return_inverse=True)
    if len(codes) > most:
        raise ValueError(
            f"plot can show {most} combinations of levels, and x has {len(codes):,}; predict at "
            "those that you want to see"
        )
    levels = [
        [c.levels[int(k)] for c, k in zip(categories.values(), row, strict=True)] for row in codes
    ]
    return codes, of_row.ravel(), [", ".join(map(str, row)) for row in levels]


def _draw_points(canvas: Canvas, dataset: Dataset, evaluate: Evaluate, names: list[str]) -> None:
    codes, _, labels = _strata(dataset, _MOST_POINTS)
    values, limits = evaluate(codes)
    for c, name in enumerate(names):
        places = np.arange(len(codes)) + 0.4 * ((c + 0.5) / len(names) - 0.5)
        (dots,) = canvas.ax.plot(places, values[:, c], "o", label=name)
        if limits is not None:
            canvas.ax.vlines(places, *limits[:, :, c], color=dots.get_color())
    long = sum(map(len, labels)) > 50 or len(labels) > 12
    canvas.ax.set_xticks(range(len(codes)), labels, parse_math=False, rotation=90 * long)
    canvas.ax.set_xlim(-0.5, len(codes) - 0.5)
    canvas.label(0, canvas.level_names)
    if len(names) > 1:
        canvas.ax.legend(frameon=False)


def draw_levels(
    canvas: Canvas, dataset: Dataset, evaluate: Evaluate, names: list[str], *, data: bool
) -> None:
    """`names` are those of the values. With `data`, the rows' responses are drawn too."""
    if dataset.layout.dim == 0:
        return _draw_points(canvas, dataset, evaluate, names)
    codes, of_row, labels = _strata(dataset, _MOST_CURVES)
    ax, x, handles = canvas.ax, dataset.x, []
    categories = list(dataset.layout.categories)
    (j,) = (j for j in range(x.shape[1]) if j not in categories)
    whole, seen = canvas.view(x)[:, j], []
    for stratum, color in enumerate(colors(len(codes))[: len(codes)]):
        rows = np.flatnonzero(of_row == stratum)
        along = line_grid(x[rows, j, None], *(canvas.view(x[rows])[:, j] if data else whole))[
            ::4, 0
        ]
        grid = np.repeat(x[rows[:1]], len(along), axis=0)
        grid[:, j] = along
        values, limits = evaluate(grid)
        some = thinned(rows, max(_MOST_DOTS * len(rows) // len(x), 20))
        for c in range(values.shape[1]):
            style = {"color": color, "linestyle": _DASHES[c % len(_DASHES)]}
            (line,) = ax.plot(canvas.shown(grid), values[:, c], lw=1.8, **style)
            handles += [line] * (c == 0)
            if limits is not None and len(codes) <= _MOST_BANDS:
                ax.fill_between(canvas.shown(grid), *limits[:, :, c], color=color, alpha=0.2, lw=0)
            if data and dataset.y is not None:
                seen.append(heights := dataset.y[some, min(c, dataset.y.shape[1] - 1)])
                ax.scatter(canvas.shown(x[some]), heights, s=7, color=color, alpha=0.3, lw=0)
    if seen:
        # A band, or a curve across a gap, can swing far beyond the data.
        ax.dataLim.intervaly = min(map(np.min, seen)), max(map(np.max, seen))
        ax.autoscale_view()
    for line, label in zip(handles, labels, strict=True):
        line.set_label(label)
    if len(names) > 1:
        handles += [
            ax.plot([], [], "k", ls=_DASHES[c % len(_DASHES)])[0] for c in range(len(names))
        ]
        labels += names
    name_lines(ax, labels, handles, canvas.level_names)


def name_lines(ax: Any, labels: list[Any], handles: list[Any], title: str | None = None) -> None:
    legend = ax.legend(handles, [" "] * len(handles), title=title, frameon=False)
    # Labels are data: Matplotlib would hide "_other", and read "$10-$20" as a formula.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), parse_math=False)
