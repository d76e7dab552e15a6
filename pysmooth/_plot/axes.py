"""What every plot needs: labelled axes, dates on them, and filled contours near the data."""

import math
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.extras import require
from pysmooth._base.types import Floats
from pysmooth._core import column_bounds
from pysmooth._data.columns import RADII, Dates, Durations, Longitudes
from pysmooth._data.layout import Layout
from pysmooth._data.order import spread_evenly
from pysmooth._data.rows import Rows
from pysmooth._plot.dates import Placing, date_axis, pandas_tick
from pysmooth._windows.kernels import GAUSSIAN
from pysmooth._windows.space import make_space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIME_UNITS = {"days": 86400.0, "hours": 3600.0, "minutes": 60.0, "seconds": 1.0, "ms": 1e-3}
_MESH = 160
# The fewest points along each side of the mesh of a costly surface.
_COARSEST_MESH = 56
# A density's view leaves out a tail where 0.5% of the mass is spread over more than this share of
# the interquartile range. The density there is under a fiftieth of that between the quartiles.
_WIDEST_SLICE = 0.5
# The share of the weight that a density's view may leave out at each end in any case.
_FAINT = 1e-4
# For each axis, the choices of its first plot that later plots must follow: the unit of time, the
# western edge of a map, or the order of levels.
_CHOICES: "weakref.WeakKeyDictionary[Any, dict[str, Any]]" = weakref.WeakKeyDictionary()


def thinned(x: NDArray[Any], most: int) -> NDArray[Any]:
    """About `most` of the rows, the same ones every time."""
    return x if len(x) <= most else x[spread_evenly(len(x), most / len(x))]


def thinned_by_weight(x: Floats, weights: Floats | None, most: int) -> Floats:
    """As `thinned`, but so that the rows which are left show where the weight lies."""
    if weights is None:
        return thinned(x, most)
    totals = weights.cumsum()
    return x.take(np.unique(totals.searchsorted((np.arange(most) + 0.5) / most * totals[-1])), 0)


def bulk(x: Floats, weights: Floats | None, reach: Floats) -> Floats:
    """The lowest and highest corner of the rows that a density's plot shows. Outliers, thin tails
    and rows of negligible weight are left out, since they would squeeze the rest together."""
    some = thinned(np.arange(len(x)), 20_000)
    own = np.ones(len(some)) if weights is None else weights[some]
    fences = np.empty((2, x.shape[1]))
    for j, column in enumerate(x[some].T):
        order = np.argsort(column)
        values, shares = column[order], (own[order].cumsum() - own[order] / 2) / own.sum()
        # Cut the mass into equal slices. A wide slice has a low density.
        edges = np.interp(np.linspace(0.01, 0.99, 197), shares, values)
        lower, upper, low, high = np.interp([0.25, 0.75, 0.05, 0.95], shares, values)
        visible = np.diff(edges) <= max(_WIDEST_SLICE * (upper - lower), reach[j] / 3)
        low, high = edges[:-1][visible].min(initial=low), edges[1:][visible].max(initial=high)
        slack = (high - low) / 4 + reach[j]
        fences[:, j] = low - slack, high + slack
        if weights is not None:
            # If the outermost row has a noticeable weight, that end is not cut, since `some` may be
            # only a sample of the rows.
            ends = np.interp([_FAINT, 1 - _FAINT], shares, values, left=-np.inf, right=np.inf)
            fences[:, j] = max(fences[0, j], ends[0]), min(fences[1, j], ends[1])
    near = x[((fences[0] <= x) & (x <= fences[1])).all(axis=1)]
    return np.asarray(column_bounds(near if len(near) else x))


def extent(x: Floats) -> Floats:
    """Each column's lowest and highest value, as two rows, moved apart if they are equal."""
    low, high = column_bounds(x)
    margin = (low == high) * np.maximum(np.abs(low) * 1e-3, 0.5)
    return np.array([low - margin, high + margin])


def line_grid(x: Floats, low: float, high: float) -> Floats:
    """Where to evaluate a curve, as (m, 1): evenly, and more closely where the data is."""
    some = thinned(x, 1000)[:, 0]
    return np.union1d(np.linspace(low, high, 1000), some[(low < some) & (some < high)])[:, None]


def coarse_grid(x: Floats, low: float, high: float) -> Floats:
    """A quarter of `line_grid`, for results that are costly or many."""
    grid = line_grid(x, low, high)
    return np.vstack([grid[:-1:4], grid[-1:]])


def mesh(bounds: Floats, detail: Floats | None = None) -> Floats:
    """The points at which to evaluate a surface, as (m, 2). For a costly surface, `detail` gives
    the length along each column over which it is nearly flat, and the mesh is made that coarse."""
    side = _MESH
    if detail is not None:
        side = int(np.clip(np.max((bounds[1] - bounds[0]) / detail), _COARSEST_MESH, _MESH))
    return np.stack(np.meshgrid(*np.linspace(bounds[0], bounds[1], side).T), axis=-1).reshape(-1, 2)


def distance_from_data(x: Floats, points: Floats, run: _core.Run) -> Floats:
    """Each point's distance to the nearest row. A surface is drawn where this is at most 1."""
    low, high = extent(x)
    steps = [np.diff(np.unique(column)) for column in thinned(x, 5000).T]
    gaps = np.array([np.median(step) if len(step) else np.inf for step in steps])
    # With more rows, gaps that arise by chance are smaller, so smaller gaps are left blank.
    spacing = 1 / math.sqrt(len(x))
    share = max(1.5 * spacing, min(3 * spacing, 0.07), 0.02)
    lengths = np.clip(0.8 * gaps, share * (high - low), high - low)
    space = make_space(x, lengths, GAUSSIAN, None)
    return np.asarray(
        np.sqrt(_core.Census(space, None, run).reach(points, 1, run) / space.squared_radius)
    )


def column_names(layout: Layout, name: str = "x") -> list[str]:
    unnamed = [name] if layout.width == 1 else [f"{name}[:, {j}]" for j in range(layout.width)]
    return list(layout.names or unnamed)


def response_names(rows: Rows) -> list[str]:
    assert rows.responses is not None
    return column_names(rows.responses.layout, "y")


def density_label(layout: Layout) -> str:
    radius = 0 if (geometry := layout.geometry) is None else geometry.radius
    units = ["km²" if radius == RADII["earth"] else "square degree"] * bool(radius)
    units += ["second"] * layout.timed
    return (
        f"density (per {' and '.join(units)})"
        if units
        else "density"
        if layout.dim
        else "probability"
    )


def colors(count: int) -> list[Any]:
    """At least `count` distinct colours."""
    from matplotlib import colormaps, rcParams

    cycle = rcParams["axes.prop_cycle"].by_key().get("color", [])
    return list(cycle if count <= len(cycle) else colormaps["turbo"](np.linspace(0, 1, count)))


def _western_edge(longitudes: Floats) -> float:
    """The longitude at which a map starts: the date line, unless there is a much wider gap in the
    data elsewhere."""
    ordered = np.sort(longitudes)
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    return float(ordered[gaps.argmax()]) if gaps.max() > gaps[0] + 45 else -180.0


def _start_of_cycle(column: Durations) -> str:
    seconds = column.period / column.unit
    if not (isinstance(column, Dates) and seconds):
        return ""
    starts = {_TIME_UNITS["days"]: "midnight", 7 * _TIME_UNITS["days"]: "Monday"}
    return f" from {starts[seconds]}" if seconds in starts else " into the cycle"


def earlier_choice(axis: Any, key: str, choice: Any) -> Any:
    """The choice of an earlier plot along the axis, or else this one."""
    if not axis.get_label_text() and not axis.axes.has_data():
        # The axes are new, or have been cleared.
        _CHOICES.pop(axis, None)
    return _CHOICES.setdefault(axis, {}).setdefault(key, choice)


class Canvas:
    """Matplotlib axes, on which the columns of x appear as the user gave them."""

    def __init__(self, ax: "Axes | None", x: Floats, layout: Layout) -> None:
        if layout.sparse_width:
            raise ValueError("plot cannot be combined with sparse rows; make x dense")
        if layout.dim > 2 - bool(layout.categories):
            beside = " beside categories" * bool(layout.categories)
            most = "one column" if beside else "one or two columns"
            raise ValueError(f"plot needs {most}{beside}, and x has {layout.dim}")
        if ax is None:
            ax = require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
            if layout.dim < 2:
                ax.spines[["top", "right"]].set_visible(False)
        elif not isinstance(ax, require("matplotlib.axes", "plot").Axes):
            raise TypeError(f"ax must be one Matplotlib Axes or None; got a {type(ax).__name__}")
        self.ax: Axes = ax
        self.earlier_heights = ax.dataLim.intervaly.copy()
        contours = require("matplotlib.contour", "plot").ContourSet
        self.has_contours = any(isinstance(artist, contours) for artist in ax.collections)
        self._columns, self._on_map = layout.columns, "latitudes" in layout.kinds
        # The column along each axis. On a map, the longitude is horizontal.
        measured = [j for j in range(layout.width) if j not in layout.categories]
        self._along = measured[::-1] if self._on_map else measured
        names = column_names(layout)
        self.level_names = ", ".join(names[j] for j in layout.categories)
        self._west = (
            earlier_choice(ax.xaxis, "west", _western_edge(x[:, 1])) if self._on_map else -180.0
        )
        longest = np.abs(self.view(x)).max(axis=0) / layout.unit
        self._placings = [
            self._set_axis(place, names[j], thinned(x, 1000)[:, j], float(longest[j]))
            for place, j in enumerate(self._along)
        ]
        if self._on_map:
            # Degrees of longitude shrink towards the poles.
            middle = np.clip(self.view(x)[:, 0].mean(), -75, 75)
            ax.set_aspect(1 / math.cos(math.radians(middle)))

    def _set_axis(self, place: int, name: str, rows: Floats, longest: float) -> Placing:
        axis, column = (self.ax.xaxis, self.ax.yaxis)[place], self._columns[self._along[place]]
        if isinstance(column, Dates) and not column.period:
            self.label(place, name)
            return date_axis(axis, column, rows)
        if isinstance(column, Durations) and (tick := pandas_tick(axis)):
            self.label(place, name)
            return lambda stored: stored / column.unit / tick
        # The number of seconds in one unit of the axis, if it shows times.
        seconds, ticker = 1.0, require("matplotlib.ticker", "plot")
        if isinstance(column, Durations):
            unit = next((u for u, size in _TIME_UNITS.items() if longest >= 3 * size), "ms")
            unit = earlier_choice(axis, "unit", unit)
            name, seconds = f"{name} ({unit}{_start_of_cycle(column)})", _TIME_UNITS[unit]
        elif len(self._along) == 2 and isinstance(axis.get_major_locator(), ticker.AutoLocator):
            # A colour bar narrows the axes, so the default ticks would be crowded.
            self.ax.locator_params("y" if place else "x", nbins=6)
        if isinstance(column, Longitudes):
            axis.set_major_formatter(lambda east, _: f"{east - 360 * (east > 180):g}")
        period = column.period / column.unit / seconds
        if period and period % 12 == 0:
            axis.set_major_locator(ticker.MultipleLocator(period / (8 if period % 8 == 0 else 6)))
        self.label(place, name)
        return lambda stored: stored / column.unit / seconds

    def charted(self, x: Floats) -> Floats:
        """The rows as they are plotted. On a map, longitudes are unwrapped across the date line."""
        if not self._on_map:
            return x
        return np.column_stack([x[:, 0], x[:, 1] + 360 * (x[:, 1] < self._west)])

    def view(self, x: Floats) -> Floats:
        """As `extent`, of the charted rows."""
        return self.held(extent(self.charted(x)))

    def held(self, bounds: Floats) -> Floats:
        """Adjust a view so that it shows each cycle whole, and the globe at most once."""
        bounds = bounds.copy()
        for j, column in enumerate(self._columns):
            if column.period:
                bounds[:, j] = 0, column.period
        if self._on_map:
            middle = bounds[:, 1].mean()
            bounds = np.clip(bounds, [-90, middle - 180], [90, middle + 180])
        return bounds

    def label(self, j: int, text: str) -> None:
        """Name axis j, unless it has a name."""
        axis = (self.ax.xaxis, self.ax.yaxis)[j]
        if not axis.get_label_text():
            axis.set_label_text(text)

    def shown(self, points: Floats, axis: int = 0) -> Floats:
        """Where some charted points lie along an axis."""
        return self._placings[axis](points[:, self._along[axis]])

    def _on_mesh(self, points: Floats, values: Floats) -> list[Floats]:
        side = math.isqrt(len(points))
        first, second, grid = points[:side], points[::side], values.reshape(side, side)
        if self._on_map:
            return [self.shown(second, 0), self.shown(first, 1), grid.T]
        return [self.shown(first, 0), self.shown(second, 1), grid]

    def contours(self, points: Floats, values: Floats, **style: Any) -> Any:
        """Fill the contours of values on a `mesh`."""
        filled = self.ax.contourf(*self._on_mesh(points, values), **style)
        # Without edges, vector formats show hairlines between the levels.
        filled.set(edgecolor="face", linewidth=0.2)
        return filled

    def contour_lines(self, points: Floats, values: Floats, **style: Any) -> Any:
        """Draw the contours of values on a `mesh` as lines, which can be overlaid."""
        return self.ax.contour(*self._on_mesh(points, values), **style)

    def clip(self, artist: Any, points: Floats, distances: Floats) -> None:
        """Hide what lies beyond a distance of 1. A mask would leave a ragged edge."""
        outline = self.contours(points, distances, levels=[-1, 1])
        artist.set_clip_path(outline.get_paths()[0], self.ax.transData)
        outline.remove()

    def colorbar(self, filled: Any, label: str) -> Any:
        bar = self.ax.figure.colorbar(filled, ax=self.ax, label=label)
        bar.ax.tick_params(length=2)
        return bar
