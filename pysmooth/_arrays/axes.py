"""The axes that are smoothed: which they are, their coordinates and their bandwidths."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pysmooth._arrays.labelled import Labelled
from pysmooth._base.arguments import check_integer, describe
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.columns import Column
from pysmooth._data.description import Description
from pysmooth._data.layout import NUMBERS, Layout
from pysmooth._data.tables import MOST_ROWS, Table, read_table, require_complete

MOST_AXES = 3


class Axis(NamedTuple):
    size: int
    # Stored values in ascending order. None stands for 0, 1, 2, ...
    x: Floats | None = None
    # The position of each sorted value in the array. None if the array is in ascending order.
    order: Integers | None = None
    column: Column = NUMBERS

    @property
    def period(self) -> float:
        return self.column.period

    @property
    def ascending(self) -> Floats:
        return np.arange(self.size, dtype=np.float64) if self.x is None else self.x

    def in_array_order(self) -> Floats:
        return self.ascending if self.order is None else self.ascending[self.order.argsort()]

    def part(self, start: int, stop: int) -> "Axis":
        """The axis of a chunk that holds the sorted coordinates from `start` up to `stop`."""
        return Axis(stop - start, None if self.x is None else self.x[start:stop], None, self.column)


def layout_of(axes: Sequence[Axis]) -> Layout:
    return Layout(len(axes) == 1, None, tuple(axis.column for axis in axes))


def table_of(axes: Sequence[Axis]) -> Table:
    """The coordinates as a table, with a row for each entry of a series."""
    points = np.meshgrid(*(axis.in_array_order() for axis in axes), indexing="ij", copy=False)
    return Table(np.stack(points, axis=-1).reshape(-1, len(axes)), layout_of(axes), None)


def _find_place(axis: Any, source: Labelled, name: str) -> int:
    count = source.array.ndim
    if not isinstance(axis, str):
        return int(check_integer(axis, name, low=-count, high=count - 1) % count)
    if axis not in source.names:
        known = f"one of {', '.join(map(repr, source.names))}, or " * bool(source.names)
        raise ValueError(
            f"{name} names the dimension {axis!r}, which values lacks; give {known}a number "
            f"from 0 to {count - 1}"
        )
    return source.names.index(axis)


def read_places(axis: Any, source: Labelled) -> tuple[int, ...]:
    """The numbers of the axes, in the order given."""
    if source.array.ndim == 0:
        raise ValueError("values is one number; it must be an array with an axis to smooth along")
    given = axis if isinstance(axis, tuple | list) else [axis]
    places = tuple(_find_place(one, source, "axis") for one in given)
    if not 1 <= len(set(places)) == len(places) <= MOST_AXES:
        raise ValueError(f"axis must be one, two or three different axes; got {describe(axis)}")
    return places


def for_each_axis(value: Data, name: str, places: tuple[int, ...], source: Labelled) -> list[Data]:
    """An option's value for each axis. It may be one value for all axes, a sequence in the order of
    `axis`, or a dict by axis. An axis that a dict leaves out gets None."""
    if isinstance(value, Mapping):
        entries = {_find_place(key, source, f"a key of {name}"): value[key] for key in value}
        if not entries.keys() <= set(places):
            raise ValueError(f"{name} has the keys {list(value)}, and not all of them are in axis")
        return [entries.get(place) for place in places]
    listed = isinstance(value, tuple | list)
    if name == "x" and len(places) == 1:
        return list(value) if listed and len(value) == 1 and np.ndim(value[0]) else [value]
    if not listed and np.ndim(value) == 0:
        return [value] * len(places)
    if len(value) != len(places):
        raise ValueError(
            f"{name} must have one entry for each axis that is smoothed, so {len(places)}; got "
            f"{len(value)}"
        )
    return list(value)


def _read_axis(x: Data, period: Data, size: int, label: str) -> Axis:
    if size > MOST_ROWS:
        raise ValueError(f"values has {size:,} entries along {label}; the limit is {MOST_ROWS:,}")
    if x is None and period is None:
        return Axis(size)
    description = Description(period, with_categories=False)
    table = read_table(
        np.arange(size) if x is None else x, "x", copy=False, description=description
    )
    if table.values.shape != (size, 1):
        got = len(table.values) if table.layout.width == 1 else f"shape {table.values.shape}"
        raise ValueError(
            f"x must have one coordinate for each of the {size} entries of values along {label}; "
            f"got {got}. If the series run along another axis, name it with axis="
        )
    stored = require_complete(table, "x", "remove those entries, and their values")[:, 0]
    order = None
    if (stored[1:] < stored[:-1]).any():
        order = stored.argsort(kind="stable").astype(np.int64, copy=False)
    return Axis(size, stored if order is None else stored[order], order, table.layout.columns[0])


def _in_seconds(axis: Axis) -> Axis:
    """Convert a time axis to seconds, the unit in which times are stored beside numbers."""
    if (unit := axis.column.unit) == 1:
        return axis
    column = dataclasses.replace(axis.column, unit=1.0, period=axis.period / unit)
    return axis._replace(x=axis.ascending / unit, column=column)


def read_axes(x: Data, period: Data, places: tuple[int, ...], source: Labelled) -> tuple[Axis, ...]:
    axes = []
    for place, given, length in zip(
        places,
        for_each_axis(x, "x", places, source),
        for_each_axis(period, "period", places, source),
        strict=True,
    ):
        label = repr(source.names[place]) if source.names else f"axis {place}"
        coordinates = source.coordinates(place) if given is None else given
        axes.append(_read_axis(coordinates, length, source.array.shape[place], label))
    mixed = len({axis.column.unit for axis in axes}) > 1
    return tuple(map(_in_seconds, axes) if mixed else axes)
