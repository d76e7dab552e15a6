"""Marginal and conditional densities. Under the Gaussian, each is a kernel density again."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import describe
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.columns import Dates, Durations
from pysmooth._data.description import find_column
from pysmooth._data.frames import as_mapping
from pysmooth._data.layout import Layout, make_columns
from pysmooth._data.lengths import showable_bandwidth
from pysmooth._data.rows import Extras, Rows
from pysmooth._data.tables import Table, read_shaped
from pysmooth._densities.blend import Widths
from pysmooth._densities.bounds import Box
from pysmooth._densities.correlation import kernel_matrix, shadow, split_matrix, tidied
from pysmooth._densities.levels import Levels
from pysmooth._densities.mixture import Mixture
from pysmooth._windows.kernels import GAUSSIAN
from pysmooth._windows.space import triangle


class Model(NamedTuple):
    rows: Rows
    widths: Widths
    box: Box | None


def _find_columns(keys: Iterable[Any], layout: Layout, name: str) -> Integers:
    columns = [find_column(key, layout.names, layout.width, name) for key in keys]
    if not columns:
        raise ValueError(f"{name} needs at least one column")
    if len(set(columns)) < len(columns):
        twice = next(j for j in columns if columns.count(j) > 1)
        raise ValueError(f"{name} names {layout.label(twice)} twice")
    pair = [] if layout.geometry is None else layout.geometry.sphere.tolist()
    if (places := [j for j in columns if j in pair]) and len(places) == 1:
        raise ValueError(f"with metric, {name} takes the latitude and the longitude, or neither")
    return np.array(columns)


def _by_input_row(rows: Rows, weights: Floats | None) -> Floats | None:
    """The weights of the rows that count, with 0 for the others."""
    if rows.kept is None:
        return weights
    return rows.for_input_rows(np.ones(len(rows.x)) if weights is None else weights, 0)


def _restricted(
    model: Model, columns: Integers, values: Floats, weights: Floats | None, widths: Widths
) -> Model:
    """The model on some columns. `values` and `weights` cover all input rows. `values` and `widths`
    are already restricted to these columns."""
    layout, box = model.rows.layout.some(columns.tolist()), model.box and model.box.only(columns)
    # The stored unit of times changes if no column of numbers remains beside them.
    unit = make_columns([type(column) for column in layout.columns], layout.origins)[0].unit
    factors = np.array([unit / c.unit if isinstance(c, Durations) else 1 for c in layout.columns])
    pairs = zip(layout.columns, factors.tolist(), strict=True)
    kinds = tuple(dataclasses.replace(c, unit=unit, period=c.period * f) for c, f in pairs)
    zoned = layout.zoned if any(isinstance(column, Dates) for column in kinds) else None
    layout, values = Layout(len(kinds) == 1, layout.names, kinds, zoned), values * factors
    for j, column in enumerate(kinds):
        values[:, j] = column.wrapped(values[:, j])
    missing = np.isnan(values).any(axis=1)
    table = Table(np.ascontiguousarray(values), layout, missing if missing.any() else None)
    rows, bandwidth = Rows(table, None, Extras(weights)), (widths.bandwidth.T * factors).T
    if bandwidth.ndim == 1:
        bandwidth = showable_bandwidth(bandwidth, layout)
    if (steps := widths.steps) is not None and rows.kept is not None:
        steps = steps[rows.kept if (kept := model.rows.kept) is None else rows.kept[kept]]
    widths = Widths(np.ascontiguousarray(bandwidth), widths.correlation, steps)
    return Model(rows, widths, box and Box(box.low * factors, box.high * factors))


def marginal(model: Model, keys: Data) -> Model:
    rows, (bandwidth, correlation, steps) = model.rows, model.widths
    keys = keys[()] if isinstance(keys, np.ndarray) else keys
    listed = [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else keys
    columns = _find_columns(listed, rows.layout, "marginal")
    kinds = [rows.layout.kinds[j] for j in columns]
    if "latitudes" in kinds and kinds.index("latitudes") > kinds.index("longitudes"):
        raise ValueError("with metric, marginal takes the latitude before the longitude")
    if correlation is not None:
        correlation = tidied(correlation[np.ix_(columns, columns)])
    widths = Widths(shadow(bandwidth, columns), correlation, steps)
    values, weights = rows.table.values[:, columns], _by_input_row(rows, rows.weights)
    return _restricted(model, columns, values, weights, widths)


def _read_values(values: Data, layout: Layout) -> tuple[Integers, Floats]:
    """The columns in ascending order, and one point in them."""
    if (entries := as_mapping(values)) is None:
        raise TypeError(f"conditional takes a dict from column to value; got {describe(values)}")
    keys = list(entries.keys())
    columns = _find_columns(keys, layout, "conditional")
    if len(columns) == layout.width:
        raise ValueError("conditional must leave a column; for the density at a point, use pdf")
    point = np.empty((1, layout.width))
    for j, key in zip(columns.tolist(), keys, strict=True):
        name = f"the value for {layout.label(j)}"
        if np.ndim(entries[key]):
            raise ValueError(f"{name} must be a single one; got {describe(entries[key])}")
        alone = layout.only(j)
        if not isinstance(layout.columns[j], Dates):
            alone = alone._replace(zoned=None)
        if (table := read_shaped([entries[key]], alone, name)[0]).missing is not None:
            raise ValueError(f"{name} is missing")
        point[0, j] = table.values[0, 0]
    columns = np.sort(columns)
    return columns, point.take(columns, axis=1)


def _log_kernels(model: Model, given: Integers, point: Floats, run: _core.Run) -> Floats:
    """The log of each row's kernel at the point, in the given columns."""
    rows, widths, box = model.rows, model.widths, model.box and model.box.only(given)
    x, layout = rows.x.take(given, axis=1), rows.layout.some(given.tolist())
    levels, logs = Levels(x, layout), np.full(len(x), -np.inf)
    if levels.unseen(point)[0] or (box and not box.holds(point)[0]):
        return logs
    for step, members in widths.classes():
        matrix = kernel_matrix(widths.at_step(step, rows.layout), widths.correlation)
        # Kernels are symmetric, so one kernel at the point, evaluated at the rows, gives them all.
        mixture = Mixture(point, None, GAUSSIAN, shadow(matrix, given), box, run, layout.geometry)
        logs[members] = mixture.logpdf(x[members], run)
    factors = levels.normalised(x, rows.weights, widths.bandwidth[given])
    return logs if factors is None else logs + np.log(factors)


def conditional(model: Model, values: Data, run: _core.Run) -> Model:
    rows, widths = model.rows, model.widths
    given, point = _read_values(values, rows.layout)
    rest = np.setdiff1d(np.arange(rows.layout.width), given)
    matrix = kernel_matrix(widths.bandwidth, widths.correlation)
    if matrix.ndim == 2 and model.box is not None:
        raise ValueError(
            "conditional cannot be combined with bounds and a correlation or a bandwidth matrix; "
            "give one length per column"
        )
    logs = _log_kernels(model, given, point, run)
    if logs.max() == -np.inf:
        raise ValueError(
            f"the density is 0 at {describe(values)}, outside the bounds or at a level without "
            "rows, so it has no conditional there"
        )
    weights, table = np.exp(logs - logs.max()), rows.table.values
    if any(j in rows.layout.categories for j in rest):
        # A density covers only the levels of rows with weight, so no weight may underflow to 0.
        weights = np.maximum(weights, 1e-300)
    centres, bandwidth, correlation = table[:, rest], matrix[rest], None
    if matrix.ndim == 2:
        count, root = len(given), triangle(matrix[np.append(given, rest)])
        slopes = np.linalg.solve(root[:count, :count].T, root[count:, :count].T)
        centres += np.einsum("ij,jk->ik", point - table[:, given], slopes)
        bandwidth, correlation = split_matrix(root[count:, count:])
    widths = Widths(bandwidth, correlation, widths.steps)
    return _restricted(model, rest, centres, _by_input_row(rows, weights), widths)
