"""Pictures of densities."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.geometry import refuse
from pysmooth._data.rows import Rows
from pysmooth._plot.axes import (
    Canvas,
    bulk,
    column_names,
    density_label,
    line_grid,
    mesh,
    thinned,
    thinned_by_weight,
)
from pysmooth._plot.corner import corner_axes, corner_legend, tidy_corner
from pysmooth._plot.curves import draw_rug
from pysmooth._plot.legend import show_legend
from pysmooth._plot.levels import draw_levels
from pysmooth._plot.options import PlotOptions
from pysmooth._plot.surfaces import draw_dots, draw_outlines, name_fill, stand_in

# Beyond this many rows a rug is a solid bar, so a histogram stands in for it.
_MOST_TICKS, _BINS = 500, 60
# More dots than this would cover the peaks, so those inside the contours are left out.
_MOST_DOTS = 150
_MASS = (0.95, 0.8, 0.5)


class DensityPicture(NamedTuple):
    rows: Rows
    # From complete (m, d) points to the density, in the units that the user sees.
    pdf: Callable[[Floats], Floats]
    # From shares of the mass to the heights that enclose them.
    heights: Callable[[Sequence[float]], Floats]
    # How far the kernel reaches along each column.
    reach: Floats
    # The lowest and highest corner of the density's bounds, if it has any.
    bounds: tuple[Floats, Floats] | None
    # Gives the picture of the marginal density of some columns.
    marginal: Callable[[Sequence[int]], "DensityPicture"]

    def draw(self, ax: Any, options: PlotOptions, run: _core.Run) -> Any:
        return _plot_density(self, ax, options)

    def view(self, x: Floats) -> Floats:
        """The axis limits: the bulk of the charted rows `x`, plus the kernel's reach."""
        margins = self.reach.copy()
        if (geometry := self.rows.layout.geometry) is not None and geometry.radius:
            margins *= 180 / math.pi / geometry.radius
            latitude = min(np.abs(x[:, 0]).max() + margins[0], 90)
            margins[1] /= max(math.cos(math.radians(latitude)), 0.01)
        view = bulk(x, self.rows.weights, margins) + np.array([-margins, margins])
        return np.asarray(view if self.bounds is None else np.clip(view, *self.bounds))


def _histogram(rows: Rows, low: float, high: float) -> tuple[Floats, Floats]:
    """A histogram's heights and edges. On rounded data, a bin is a whole number of steps."""
    values = np.unique(thinned(rows.x, 20_000))
    values, width, start = values[(low <= values) & (values <= high)], (high - low) / _BINS, low
    if len(values) > 2 and (step := np.median(np.diff(values))) > width / 20:
        width, start = step * math.ceil(width / step), values[0] - step / 2
    edges = start + width * np.arange(math.ceil((high - start) / width - 1e-9) + 1)
    weights = rows.weights
    masses = np.histogram(rows.x[:, 0], len(edges) - 1, (start, edges[-1]), weights=weights)[0]
    total = len(rows.x) if weights is None else weights.sum()
    return masses / (width / rows.layout.unit) / total, edges


def _shade(line: Any, heights: Floats) -> None:
    """Shade under a curve wherever it reaches each of the heights."""
    across, up = line.get_data()
    style = {"color": line.get_color(), "zorder": line.get_zorder() - 0.5, "lw": 0}
    for height in heights:
        line.axes.fill_between(across, up, where=up >= height, alpha=0.2, **style)


def _within(x: Floats, view: Floats) -> Floats:
    return np.asarray(x[((view[0] <= x) & (x <= view[1])).all(axis=1)])


def _draw_curve(density: DensityPicture, canvas: Canvas, options: PlotOptions) -> Any:
    ax, rows, x = canvas.ax, density.rows, density.rows.x
    view = canvas.held(density.view(x))
    grid = line_grid(x, *view[:, 0])
    heights = density.pdf(grid)
    label = "density" if options.label is None else options.label
    (line,) = ax.plot(canvas.shown(grid), heights, **options.for_curve(label=label))
    line.sticky_edges.y.append(0)
    ax.update_datalim([(0, 0)], updatex=False)
    if options.mass:
        _shade(line, density.heights(options.mass))
    style: dict[str, Any] = {"color": line.get_color(), "zorder": line.get_zorder() - 1}
    if options.data and len(x) <= _MOST_TICKS:
        if not options.mass:
            ax.fill_between(canvas.shown(grid), heights, alpha=0.15, lw=0, **style)
        draw_rug(canvas, line, _within(x, view), 0.6)
    elif options.data:
        masses, edges = _histogram(rows, *view[:, 0])
        # Filled bars could not be told from the shading by mass.
        style |= {"alpha": 0.5} if options.mass else {"fill": True, "alpha": 0.2}
        ax.stairs(masses, canvas.shown(edges[:, None]), **style)
    canvas.label(1, density_label(rows.layout))
    return line


def _fill_by_height(canvas: Canvas, points: Floats, values: Floats, options: PlotOptions) -> Any:
    from matplotlib.ticker import MaxNLocator

    style = options.for_contours(cmap="Blues", levels=12)
    if not np.ndim(style["levels"]):
        levels = np.array(MaxNLocator(style["levels"]).tick_values(0, values.max() or 1))
        # Where the density is negligible, the plot stays blank.
        style["levels"] = np.append(levels[1] / 10, levels[1:])
    elif values.max() > style["levels"][-1]:
        style["extend"] = "max"
    return canvas.contours(points, values, **style)


def _fill_by_mass(
    canvas: Canvas, points: Floats, values: Floats, heights: Floats, options: PlotOptions
) -> Any:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import BoundaryNorm, ListedColormap

    style = options.for_contours(cmap="Blues")
    # Each share is one even step darker, however far apart the heights are.
    steps = (np.arange(len(heights)) + 1) / (len(heights) + 0.5)
    shades = ListedColormap(ScalarMappable(cmap=style["cmap"]).get_cmap()(steps))
    levels = np.append(heights, max(values.max(), heights[-1]) * 1.01)
    own = {"levels": levels, "cmap": shades, "norm": BoundaryNorm(levels, len(heights))}
    return canvas.contours(points, values, **style | own)


def _draw_contours(
    density: DensityPicture, canvas: Canvas, options: PlotOptions, *, fills: bool
) -> None:
    layout, x = density.rows.layout, canvas.charted(density.rows.x)
    view = canvas.held(density.view(x))
    points = mesh(view)
    values = density.pdf(points)
    mass = options.mass or (None if fills or "levels" in options.style else _MASS)
    # Where the density is flat, several shares have the same height. The largest share is kept.
    heights, firsts = np.unique(density.heights(mass) if mass else [], return_index=True)
    if not fills:
        line = stand_in(canvas, options)
        drawn = draw_outlines(canvas, points, values, heights, line, options)
    elif mass:
        drawn = _fill_by_mass(canvas, points, values, heights, options)
        if options.colorbar:
            bar = canvas.colorbar(drawn, "mass enclosed")
            bar.set_ticks(heights, labels=[f"{100 * mass[i]:g}%" for i in firsts])
    else:
        drawn = _fill_by_height(canvas, points, values, options)
        if options.colorbar:
            canvas.colorbar(drawn, density_label(layout))
    if fills:
        name_fill(canvas, drawn, options)
        # Advance the colour cycle, or the next plot's lines would be blue like the fill.
        canvas.ax.plot([], [])[0].remove()
    if options.data:
        weights = density.rows.weights
        rows = _within(x if len(x) <= _MOST_DOTS else thinned_by_weight(x, weights, 1000), view)
        if len(rows) > _MOST_DOTS:
            # With evenly spaced levels, the lowest band is so pale that dots may be drawn over it.
            edge = drawn.levels[1 if fills and not mass else 0]
            rows = thinned(rows[density.pdf(rows) < edge], _MOST_DOTS)
        color = "black" if fills else line.get_color()
        draw_dots(canvas, rows, s=4 if len(x) > _MOST_DOTS else 10, color=color, alpha=0.4)


def _draw_corner(density: DensityPicture, ax: Any, options: PlotOptions) -> tuple[Any, Any]:
    """Returns the axes, and a curve that can stand for the fit in a legend."""
    layout, picture = density.rows.layout, "a corner plot"
    options.check(picture, ["data", "mass"], curves=True, contours=True)
    options.refuse(picture, "levels", "norm", "vmin", "vmax")
    advice = "plot a marginal or a conditional of fewer columns"
    refuse(layout.geometry, picture, advice, but=["period"])
    first = density.marginal([0])
    grid = corner_axes(ax, layout.width)
    names, fills = column_names(layout), options.fills(grid[0, 0].has_data())

    def panel(*columns: int) -> tuple[DensityPicture, Canvas]:
        part = first if columns == (0,) else density.marginal(columns)
        named = part.rows.layout._replace(names=tuple(names[j] for j in columns))
        return part, Canvas(grid[columns[-1], columns[0]], part.rows.x, named)

    line = _draw_curve(*panel(0), options)
    options = options._replace(label=None, colorbar=False)
    alike = options.with_defaults(color=line.get_color())
    pairs = (options if fills else alike)._replace(mass=options.mass or _MASS)
    for row in range(1, layout.width):
        _draw_curve(*panel(row), alike)
        for column in range(row):
            _draw_contours(*panel(column, row), pairs, fills=fills)
    tidy_corner(grid)
    return grid, line


def _draw_levels(density: DensityPicture, canvas: Canvas, options: PlotOptions) -> None:
    layout = density.rows.layout
    label = density_label(layout)

    def evaluate(at: Floats) -> tuple[Floats, None]:
        return density.pdf(at)[:, None], None

    view = canvas.held(density.view(density.rows.x))
    lines = draw_levels(
        canvas, density.rows, evaluate, [label], options, responses=False, view=view
    )
    if options.mass:
        heights = density.heights(options.mass)
        for line in lines:
            _shade(line, heights)
    canvas.label(1, label)
    canvas.ax.update_datalim([(0, 0)], updatex=False)
    lines[0].sticky_edges.y.append(0)
    canvas.ax.autoscale_view()


def _plot_density(density: DensityPicture, ax: Any, options: PlotOptions) -> Any:
    layout = density.rows.layout
    if layout.width > 2 and layout.dim > 1:
        grid, line = _draw_corner(density, ax, options)
        if options.label is not None:
            corner_legend(grid, line)
        return grid
    if layout.dim == 2:
        options.check("a density's contours", ["data", "mass", "colorbar"], contours=True)
        if options.mass:
            options.refuse("contours by mass", "levels", "norm", "vmin", "vmax")
    elif layout.dim == 1:
        options.check("a density's curve", ["data", "mass"], curves=True)
    else:
        options.check("the probabilities of levels", ["data"], curves=True)
    canvas = Canvas(ax, density.rows.x, layout)
    if layout.categories:
        _draw_levels(density, canvas, options)
        return canvas.ax
    if layout.dim == 2:
        _draw_contours(density, canvas, options, fills=options.fills(canvas.has_contours))
    else:
        _draw_curve(density, canvas, options)
    if options.label is not None:
        show_legend(canvas.ax)
    return canvas.ax
