"""The classes' kernel densities at one bandwidth, as logarithms."""

from typing import Any, Self

import numpy as np

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._classification.classes import class_shares
from pysmooth._core import Locations, Sample
from pysmooth._data.lengths import (
    read_bandwidth,
    read_selector,
    require_finite,
    show_bandwidth,
    showable_bandwidth,
)
from pysmooth._data.rows import Rows
from pysmooth._data.tables import Table
from pysmooth._densities.bounds import Box, read_bounds
from pysmooth._densities.correlation import shadow
from pysmooth._densities.levels import Levels
from pysmooth._densities.mixture import Mixture
from pysmooth._densities.selection.lines import Lines
from pysmooth._densities.selection.selectors import DENSITY_SELECTORS, select_kernel
from pysmooth._noise.noise import AUTOMATIC
from pysmooth._select.choose import choose
from pysmooth._select.squared_error import SquaredError
from pysmooth._windows.kernels import KERNELS, check_kernel
from pysmooth._windows.space import make_space, varying_columns
from pysmooth._windows.sums import Windows
from pysmooth._windows.window import Window

# When all classes are summed in one pass, a sum far below the largest underflows. That matters only
# if the priors favour one class by more than this factor. Each class then gets its own pass.
_MOST_FAVOUR = 1e3


def _telling_columns(rows: Rows) -> Integers:
    """The columns that can distinguish the classes. Constant columns are left out, except that a
    latitude and a longitude always stay together."""
    columns, geometry = varying_columns(rows.x), rows.layout.geometry
    if geometry is not None and np.isin(geometry.sphere, columns).any():
        return np.union1d(columns, geometry.sphere)
    return columns


def _select(selector: str, given: Floats, rows: Rows, kernel: str, settings: Settings) -> Floats:
    """Choose the lengths that are NaN in `given`. A constant column gets 1, which is never used."""
    lengths, columns = np.where(np.isnan(given), 1, given), _telling_columns(rows)
    if not np.isnan(given := given[columns]).any():
        return lengths
    table, layout = rows.table, rows.layout.some(columns.tolist())
    telling = rows.replaced(Table(table.values.take(columns, axis=1), layout, table.missing))
    if selector in ("auto", "cv"):
        # At a shared bandwidth, Bayes' rule gives the kernel average of the indicators.
        window = Window(KERNELS[kernel], 0, 0, given, selector=selector)
        lengths[columns] = choose(window, telling, AUTOMATIC, SquaredError(), settings)[0].lengths
    else:
        lines = Lines(telling.x, rows.weights, layout)
        lengths[columns] = select_kernel(selector, lines, KERNELS[kernel], settings).lengths
    return showable_bandwidth(lengths, rows.layout)


class ClassDensities:
    """Queries are complete (m, d) points, or None for the rows that count."""

    _kind = "kernel density"

    def __init__(
        self,
        rows: Rows,
        settings: Settings,
        priors: Floats | None,
        kernel: str,
        bandwidth: Floats,
        box: Box | None,
    ) -> None:
        self._rows, self._kernel, self._bandwidth, self._box = rows, kernel, bandwidth, box
        self._columns = columns = _telling_columns(rows)
        shares = class_shares(rows)
        self._log_shares = np.log(shares)
        self._mixtures: list[Mixture] = []
        if len(columns) == 0:
            return
        self._x = x = rows.x.take(columns, axis=1)
        lengths, weights = shadow(self._bandwidth, columns), rows.weights
        layout = rows.layout.some(columns.tolist())
        geometry, self._levels = layout.geometry, Levels(x, layout)
        box = box and box.only(columns)
        favour = np.ones(1) if priors is None else priors / priors.max() / shares
        with settings.running("fitting") as run:
            if box is None and favour.max() <= _MOST_FAVOUR * favour.min():
                self._locations = Locations(x, run)
                space = make_space(self._locations.x, lengths, KERNELS[kernel], geometry)
                weights = self._levels.normalised(x, weights, lengths)
                self._sample = Sample(space, *self._locations.pool(weights, rows.y))
                return
            for members in rows.y.T > 0:
                own = None if weights is None else weights[members]
                parts = KERNELS[kernel], lengths, box, run, geometry, self._levels
                self._mixtures.append(Mixture(x[members], own, *parts))

    @property
    def window(self) -> Window:
        return Window(KERNELS[self._kernel], 0, 0, self._bandwidth)

    def logs(self, at: Floats | None, run: _core.Run) -> Floats:
        """(m, classes) log densities, up to an additive constant that the classes share."""
        if len(self._columns) == 0:
            return np.zeros((len(self._rows.x if at is None else at), len(self._log_shares)))
        points = self._x if at is None else at.take(self._columns, axis=1)
        if self._mixtures:
            return np.column_stack([mixture.logpdf(points, run) for mixture in self._mixtures])
        windows = Windows.of_bandwidth(
            KERNELS[self._kernel], self._sample.space, None if at is None else points
        )
        # The scale is left out, since adding a far query's huge logarithm would round away digits.
        totals = self._sample.scaled_totals(windows, run)[0]
        if at is not None:
            totals[self._levels.unseen(points)] = 0
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(np.maximum(totals[:, 1:], 0)) - self._log_shares
        return self._locations.by_row(logs) if at is None else logs

    def _parameters(self) -> dict[str, Any]:
        bandwidth = show_bandwidth(self._bandwidth, self._rows.layout)
        return {"kernel": self._kernel, "bandwidth": bandwidth}

    def _state(self) -> dict[str, Any]:
        bounds = None if self._box is None else np.column_stack(self._box)
        return {"kernel": self._kernel, "bandwidth": self._bandwidth, "bounds": bounds}

    @classmethod
    def from_state(
        cls, rows: Rows, settings: Settings, priors: Floats | None, state: dict[str, Any]
    ) -> Self:
        stored = rows.layout.as_stored
        kernel, box = check_kernel(state["kernel"]), read_bounds(state["bounds"], stored, rows.x)
        bandwidth = read_bandwidth(state["bandwidth"], stored)
        return cls(rows, settings, priors, kernel, bandwidth, box)


def fit_class_densities(
    rows: Rows,
    settings: Settings,
    priors: Floats | None,
    *,
    kernel: Any,
    bandwidth: Data,
    bounds: Data,
) -> ClassDensities:
    """`kernel`, `bandwidth` and `bounds` are the user's options for `kernel_density`."""
    kernel, box = check_kernel(kernel), read_bounds(bounds, rows.layout, rows.x)
    selector, lengths = read_selector(bandwidth, rows.layout, DENSITY_SELECTORS)
    require_finite(lengths, rows.layout)
    if selector is not None:
        lengths = _select(selector, lengths, rows, kernel, settings)
    return ClassDensities(rows, settings, priors, kernel, lengths, box)
