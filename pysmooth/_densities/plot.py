"""Pictures of densities."""

import math
from typing import TYPE_CHECKING

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._core import column_bounds
from pysmooth._data.dataset import Dataset
from pysmooth._densities.blend import Blend
from pysmooth._plot.axes import Canvas, density_label, line_grid, mesh, thinned
from pysmooth._plot.levels import draw_levels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Beyond this many rows a rug is a solid bar, so a histogram stands in for it.
_MOST_TICKS, _BINS = 500, 60


def _view(x: Floats, mixture: Blend) -> Floats:
    """The data and the kernel's reach, short of strays that would squeeze the rest into a spike."""
    lengths = mixture.bandwidth
    lengths = lengths if lengths.ndim == 1 else np.linalg.norm(lengths, axis=1)
    margins = lengths * (3 if mixture.kernel.gaussian else 1.05)
    if (geometry := mixture.geometry) is not None and geometry.radius:
        margins *= 180 / math.pi / geometry.radius
        margins[1] /= max(math.cos(math.radians(min(np.abs(x[:, 0]).max() + margins[0], 90))), 0.01)
    low, high = np.quantile(thinned(x, 20_000), [0.01, 0.99], axis=0, method="nearest")
    slack = 2 * (high - low) + 3 * margins
    near = x[((low - slack <= x) & (x <= high + slack)).all(axis=1)]
    view = column_bounds(near if len(near) else x) + np.array([-margins, margins])
    return view if mixture.box is None else np.clip(view, *mixture.box)


def _histogram(dataset: Dataset, low: float, high: float) -> tuple[Floats, Floats]:
    """Heights and edges. Rounded data gets the same number of its values in every bin."""
    values = np.unique(thinned(dataset.x, 20_000))
    values, width, start = values[(low <= values) & (values <= high)], (high - low) / _BINS, low
    if len(values) > 2 and (step := np.median(np.diff(values))) > width / 20:
        width, start = step * math.ceil(width / step), values[0] - step / 2
    edges = start + width * np.arange(math.ceil((high - start) / width - 1e-9) + 1)
    weights = dataset.weights
    masses = np.histogram(dataset.x[:, 0], len(edges) - 1, (start, edges[-1]), weights=weights)[0]
    total = len(dataset.x) if weights is None else weights.sum()
    return masses / (width / dataset.layout.unit) / total, edges


def plot_density(dataset: Dataset, mixture: Blend, ax: "Axes | None", run: _core.Run) -> "Axes":
    x, layout = dataset.x, dataset.layout
    canvas = Canvas(ax, x, layout)
    ax, x, label = canvas.ax, canvas.charted(x), density_label(layout)
    if layout.categories:
        scale = layout.unit**layout.dim
        draw_levels(
            canvas,
            dataset,
            lambda at: (mixture.pdf(at, run)[:, None] * scale, None),
            [label],
            data=False,
        )
        canvas.label(1, label)
        ax.set_ylim(bottom=0)
        return ax
    view = canvas.held(_view(x, mixture))
    inside = x[((view[0] <= x) & (x <= view[1])).all(axis=1)]
    if layout.width == 2:
        from matplotlib.ticker import MaxNLocator

        points = mesh(view)
        values = mixture.pdf(points, run) * layout.unit**2
        levels = np.array(MaxNLocator(12).tick_values(0, values.max() or 1))
        # Next to nothing stays blank.
        levels[0] = levels[1] / 10
        canvas.colorbar(canvas.contours(points, values, levels=levels, cmap="Blues"), label)
        canvas.dots(inside, color="black", linewidths=0, alpha=0.4)
        return ax
    grid = line_grid(x, *view[:, 0])
    heights = mixture.pdf(grid, run) * layout.unit
    (line,) = ax.plot(canvas.shown(grid), heights, lw=1.8, label="density")
    line.sticky_edges.y.append(0)
    color = line.get_color()
    if len(x) <= _MOST_TICKS:
        ax.fill_between(canvas.shown(grid), heights, color=color, alpha=0.15, lw=0)
        rug = ax.get_xaxis_transform()
        ax.vlines(canvas.shown(inside), 0, 0.03, color=color, alpha=0.6, lw=0.7, transform=rug)
    else:
        masses, edges = _histogram(dataset, *view[:, 0])
        ax.stairs(masses, canvas.shown(edges[:, None]), fill=True, color=color, alpha=0.2)
    canvas.label(1, label)
    return ax
