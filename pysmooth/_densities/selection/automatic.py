"""The data that a density's default bandwidth is chosen from, after point masses and repeated draws
are discounted, and the standard rule that is applied to it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.runtime import warn
from pysmooth._base.types import Flags, Floats
from pysmooth._core import Locations
from pysmooth._data.layout import Layout
from pysmooth._data.rows import effective_rows
from pysmooth._densities.selection.lines import Lines
from pysmooth._densities.selection.marginal import Marginal
from pysmooth._densities.selection.rules import SILVERMAN, half_step, normal_reference, oversmoothed
from pysmooth._densities.selection.sheather_jones import NO_ROOT, sheather_jones
from pysmooth._densities.selection.ties import LEAST_SHARE, Ties, find_ties

_MOST_NAMED = 3
# If point masses hold this share of the weight they dominate the picture, and the other rows are
# smoothed at least as much as by Silverman's rule.
_LARGE_MASS = 0.04
# About this many rows are examined to estimate how often whole rows repeat.
_MOST_POOLED = 20_000
# With fewer distinct draws than this, the few with the most copies can sway Sheather-Jones. See
# bench/default_density.py.
_FEW_DRAWS = 5000
# Its choice is then kept within this factor of its choice for the distinct values.
_SWAY = 1.4
# A column has heaps if its values have this many times the copies that whole rows have.
_HEAPED = 1.5


class _SmoothPart(NamedTuple):
    """A column without its point masses."""

    marginal: Marginal
    # For a large column, these are the ties of a sample.
    ties: Ties | None
    # The share of the weight in the point masses, and their description for a warning.
    mass: float = 0.0
    description: str | None = None
    # The lowest and highest offset of each point mass, in the whole column.
    places: tuple[tuple[float, float], ...] = ()


def _show(value: float, layout: Layout) -> str:
    shown = layout.columns[0].show(np.array([value]))[0]
    if isinstance(shown, np.datetime64):
        return str(np.datetime_as_string(shown, "auto", "UTC" if layout.zoned else "naive"))
    if isinstance(shown, np.timedelta64):
        return f"{shown / np.timedelta64(1, 's'):.15g} s"
    return f"{shown + 0.0:.15g}"


def _describe(
    x: Floats, marginal: Marginal, ties: Ties, places: list[int], layout: Layout, j: int
) -> str:
    name = "x" if layout.flat else layout.label(j)
    whole, named = "rows" if marginal.weights is None else "weight", []
    for place in places[:_MOST_NAMED]:
        # Adding the offset to the middle value would not give the user's value back exactly.
        row = np.argmax(x[:, j] - marginal.middle == marginal.offsets[ties.edges[place]])
        share = ties.totals[place] / ties.totals.sum()
        named.append(f"{_show(x[row, j], layout.only(j))} ({share:.0%} of the {whole})")
    if len(places) > _MOST_NAMED:
        named.append(f"{len(places) - _MOST_NAMED} more")
    what = "a point mass" if len(places) == 1 else "point masses"
    return f"{name} has {what} at {' and '.join(named)}"


def _smooth_part(x: Floats, marginal: Marginal, layout: Layout, j: int) -> _SmoothPart:
    ties, places = find_ties(marginal)
    if ties and places:
        kept = np.ones(len(marginal.offsets), dtype=bool)
        for place in places:
            kept[ties.edges[place] : ties.edges[place + 1]] = False
        if rest := marginal.some(kept):
            mass = ties.totals[places].sum() / ties.totals.sum()
            large = [p for p in places if ties.totals[p] >= LEAST_SHARE * ties.totals.sum()]
            description = _describe(x, marginal, ties, large, layout, j) if large else None
            offsets, edges = marginal.offsets, ties.edges
            ends = tuple((offsets[edges[p]], offsets[edges[p + 1] - 1]) for p in places)
            return _SmoothPart(rest, find_ties(rest)[0], mass, description, ends)
    return _SmoothPart(marginal, ties)


def _ties_of_places(lines: Lines) -> tuple[Ties | None, float]:
    """The ties among the latitudes, and half their rounding step as a length on the sphere."""
    geometry = lines.whole.geometry
    assert geometry is not None
    if np.ptp(lines.rows[:, j := geometry.sphere[0]]) < 1e-9:
        return None, 0.0
    latitudes = Marginal(lines.rows, lines.weights, j, 0, lines.counts)
    part = _smooth_part(lines.rows, latitudes, lines.whole, j)
    return part.ties, math.radians(half_step(part.marginal)) * geometry.radius


def _copies_of_rows(
    x: Floats, weights: Floats | None, column: Marginal, j: int, run: _core.Run
) -> float:
    """The mean number of times that a whole row repeats."""
    if (half := len(column.offsets) // 2) > _MOST_POOLED:
        # A slab across one column holds all the copies of its rows.
        low, high = column.offsets[[half - _MOST_POOLED // 2, half + _MOST_POOLED // 2]]
        offsets = x[:, j] - column.middle
        slab = np.flatnonzero((low <= offsets) & (offsets <= high))
        x, weights = x[slab], None if weights is None else weights[slab]
    locations = Locations(x, run, exact=True)
    pooled = locations.pool(weights)[0]
    return effective_rows(len(x), weights) / effective_rows(len(locations), pooled)


def _steadied(
    bandwidth: float, part: _SmoothPart, run: _core.Run, tick: Callable[[], object]
) -> float:
    """Limit the effect of a few much-repeated draws on the bandwidth; see `_FEW_DRAWS`."""
    ties, offsets = part.ties, part.marginal.offsets
    whole = ties is not None and ties.edges[-1] == len(offsets)
    if not (ties and whole and ties.unrounded and len(ties.totals) <= _FEW_DRAWS):
        return bandwidth
    distinct = Marginal(offsets[ties.edges[:-1], None], None, 0)
    root = sheather_jones(distinct, 0.0, run, tick) or bandwidth
    return min(max(bandwidth, root / _SWAY), root * _SWAY)


class Evidence:
    """The measured columns without their point masses, and with the copies of a draw as one row."""

    def __init__(self, lines: Lines, run: _core.Run) -> None:
        x, marginals = lines.x, lines.marginals
        self.lines = lines
        self._parts = parts = [
            _smooth_part(x, marginal, lines.layout, j) for j, marginal in enumerate(marginals)
        ]
        self.half_steps = np.array([half_step(part.marginal) for part in parts])
        if lines.layout.geometry is not None and len(pair := lines.layout.geometry.sphere):
            # The map's coordinates hide how the user's values were rounded, so use the latitudes.
            ties, self.half_steps[pair] = _ties_of_places(lines)
            for j in pair:
                parts[j] = parts[j]._replace(ties=ties, description=None)
        self._column_copies = [part.ties.copies() if part.ties else 1 for part in parts]
        # Rounding can hide copies in one column, so the column that shows the most is used. The
        # estimate is capped by how often whole rows repeat.
        copies, j = max((copies, j) for j, copies in enumerate(self._column_copies))
        # `seeming_copies` rows look like one draw, and `copies` rows are counted as one. The two
        # differ only with `counts`, whose rows are known to be independent.
        self.seeming_copies = self.copies = copies
        if copies > 1 and (len(parts) > 1 or lines.counts is not None):
            repeats = _copies_of_rows(x, lines.weights, marginals[j], j, run)
            counted = marginals[j].rows / effective_rows(len(x), lines.weights)
            self.seeming_copies, self.copies = min(copies, repeats * counted), min(copies, repeats)
        self.smooth = [part.marginal.discounted(self.copies) for part in parts]

    @property
    def draws(self) -> float:
        return min(part.rows for part in self.smooth)

    def warn_of_masses(self) -> None:
        if masses := [part.description for part in self._parts if part.description]:
            warn(
                f"{'; '.join(masses)}. A point mass has no density and shows as a peak, so the "
                "bandwidth was chosen for the other rows; consider modelling it separately"
            )

    def clear_of_masses(self) -> Flags:
        """The rows that lie on a point mass in no column."""
        clear, lines = np.ones(len(self.lines.x), dtype=bool), self.lines
        for values, marginal, part in zip(lines.x.T, lines.marginals, self._parts, strict=True):
            for low, high in part.places:
                offsets = values - marginal.middle
                clear &= (offsets < low) | (offsets > high)
        return clear

    def narrowest(self, run: _core.Run, tick: Callable[[], object]) -> Floats:
        """Each column's least bandwidth. A narrower kernel would show how the column was recorded:
        its rounding steps, or its heaps at round numbers. Heaps are repeats within one column that
        whole rows do not have."""
        least, rule = self.half_steps.copy(), normal_reference(self.smooth)
        for j, (part, copies) in enumerate(zip(self._parts, self._column_copies, strict=True)):
            if copies > _HEAPED * self.seeming_copies:
                root = sheather_jones(part.marginal.discounted(copies), least[j], run, tick)
                least[j] = max(least[j], min(root or 0, rule[j]))
        return least

    def rule(self, run: _core.Run, tick: Callable[[], object]) -> Floats:
        """Sheather-Jones in one column, and otherwise Scott."""
        smooth, least, part = self.smooth, self.half_steps.copy(), self._parts[0]
        if len(smooth) == 1:
            if part.mass >= _LARGE_MASS:
                # A mass at the edge of a long tail is common, and there Sheather-Jones fills the
                # tail with bumps. A far mass inflates Silverman's rule, hence the cap.
                rough = normal_reference(self.lines.marginals, SILVERMAN)[0]
                least[0] = max(least[0], min(rough, oversmoothed(smooth[0])))
            if (root := sheather_jones(smooth[0], least[0], run, tick)) is not None:
                if self.copies > 1 and self.lines.counts is None:
                    root = _steadied(root, part, run, tick)
                return np.array([max(root, least[0])])
            warn(f"{NO_ROOT}, so Scott's rule chose the bandwidth")
        return np.asarray(np.maximum(normal_reference(smooth), least))
