"""The columns of x taken together, so that queries can be read and results shown like them."""

import dataclasses
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pysmooth._base.cached import cached
from pysmooth._base.types import Data, Floats
from pysmooth._data.columns import KINDS, RADII, Categories, Column, Dates, Durations
from pysmooth._data.geometry import Geometry, Norm


def make_columns(kinds: Sequence[type[Column]], origins: Iterable[int]) -> tuple[Column, ...]:
    """Times are stored as nanoseconds, so that regular samples are whole numbers and fall exactly
    on edges. Beside a column of numbers they are seconds, as distances there mix the two."""
    timed = [issubclass(kind, Durations) for kind in kinds if kind is not Categories]
    unit = 1e9 if timed and all(timed) else 1.0
    return tuple(kind(unit, origin) for kind, origin in zip(kinds, origins, strict=True))


NUMBERS = Column()


class _Fields(NamedTuple):
    # Whether x was (n,).
    flat: bool
    names: tuple[str, ...] | None
    columns: tuple[Column, ...]
    # Whether dates have a time zone; None if there are none, or their type could not have one.
    zoned: bool | None = None
    norm: Norm = Norm.EUCLIDEAN
    # The width of x if it is `SparseRows`, or else 0. Sparse rows have one entry in `columns`.
    sparse_width: int = 0
    # If the response was given as two levels, the level that is stored as 1.
    event: str | None = None


class Layout(_Fields):
    """Unlike a named tuple itself, a subclass can keep what it derives from its fields."""

    @cached
    def width(self) -> int:
        return len(self.columns)

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(column.kind for column in self.columns)

    @cached
    def numeric(self) -> bool:
        """Whether all values are stored as they were given."""
        return self.columns.count(NUMBERS) == len(self.columns)

    @property
    def timed(self) -> bool:
        return any(isinstance(column, Durations) for column in self.columns)

    @cached
    def geometry(self) -> Geometry | None:
        geometry = None
        if not self.numeric:
            geometry = Geometry.of(*zip(*(column.role for column in self.columns), strict=True))
        if not self.norm:
            return geometry
        lines = Geometry(np.zeros(self.width, np.int8), np.zeros(self.width))
        return (geometry or lines)._replace(norm=self.norm)

    @property
    def categories(self) -> dict[int, Categories]:
        return {j: c for j, c in enumerate(self.columns) if isinstance(c, Categories)}

    @cached
    def dim(self) -> int:
        """The number of columns that are not categories."""
        return len(self.columns) - (0 if self.numeric else len(self.categories))

    def label(self, j: int, name: str = "x") -> str:
        """What messages call a column of the argument `name`."""
        if self.names:
            return f"column {self.names[j]!r} of {name}"
        return name if self.width == 1 else f"column {j} of {name}"

    def term_names(self, letter: str = "x") -> tuple[str, ...]:
        """What a model's terms call the columns."""
        return self.names or tuple(f"{letter}{j}" for j in range(self.width))

    def with_origins(self, origins: Iterable[int]) -> "Layout":
        """A copy with these origins. A periodic column keeps its own origin."""
        pairs = zip(self.columns, origins, strict=True)
        moved = (c if c.period else dataclasses.replace(c, origin=origin) for c, origin in pairs)
        return self._replace(columns=tuple(moved))

    @property
    def zones(self) -> tuple[str | None, ...]:
        """See `Dates.display_zone`."""
        return tuple(c.display_zone if isinstance(c, Dates) else None for c in self.columns)

    def with_zones(self, zones: Iterable[Any]) -> "Layout":
        named = (
            dataclasses.replace(c, display_zone=str(zone)) if zone and isinstance(c, Dates) else c
            for c, zone in zip(self.columns, zones, strict=True)
        )
        return self._replace(columns=tuple(named))

    @property
    def unit(self) -> float:
        """See `Column`. All columns have the same."""
        return self.columns[0].unit

    @property
    def as_stored(self) -> "Layout":
        """The layout for reading values that are already in their stored form, as in a pickle."""
        stored = (
            Column(period=c.period)
            if isinstance(c, Durations)
            else dataclasses.replace(c, unit=1.0)
            for c in self.columns
        )
        return self._replace(columns=tuple(stored))

    def some(self, chosen: Sequence[int]) -> "Layout":
        names = self.names and tuple(self.names[j] for j in chosen)
        return self._replace(names=names, columns=tuple(self.columns[j] for j in chosen))

    def only(self, j: int) -> "Layout":
        return Layout(True, None, self.columns[j : j + 1], self.zoned)

    def show(self, points: Floats) -> Data:
        """(m, d) stored points as the user would give them."""
        if self.numeric:
            return points[:, 0] if self.flat else points
        shown = [column.show(values) for column, values in zip(self.columns, points.T, strict=True)]
        if len({values.dtype.kind for values in shown}) > 1:
            shown = [np.fromiter(values, dtype=object) for values in shown]
        return shown[0] if self.flat else np.column_stack(shown)

    @property
    def origins(self) -> tuple[int, ...]:
        return tuple(column.origin for column in self.columns)

    @property
    def details(self) -> tuple[dict[str, Any], ...] | None:
        """What a pickle holds of each column beside its kind and origin; None if all are lines."""
        if self.numeric or self.geometry is None:
            return None
        return tuple({k: getattr(c, k) for k in _DETAILS if hasattr(c, k)} for c in self.columns)


# The attributes of a column that a pickle may hold, each with a test that its value is valid.
_DETAILS: dict[str, Callable[[Any], Any]] = {
    "period": lambda period: isinstance(period, float) and 0 <= period < math.inf,
    "zone": lambda zone: isinstance(zone, str | None),
    "radius": lambda radius: radius in RADII.values(),
    "levels": lambda levels: isinstance(levels, tuple),
    "ordered": lambda ordered: isinstance(ordered, bool),
    "random": lambda random: isinstance(random, bool),
}


def _with_details(column: Column, details: dict[str, Any]) -> Column:
    # Up to format 4 a category also held its λ, which `WindowedFit._migrate` reads.
    details = {key: value for key, value in details.items() if key != "pooling"}
    if not all(_DETAILS[key](value) for key, value in details.items()):
        raise ValueError(f"a column of {column.kind} cannot have {details}")
    return dataclasses.replace(column, **details)


def restore_layout(
    width: int,
    flat: Any,
    names: Any,
    kinds: Any,
    origins: Any,
    zoned: Any = None,
    *,
    details: Any = None,
) -> Layout:
    """Check a pickled layout."""
    labels = None if names is None else tuple(map(str, names))
    columns = make_columns([KINDS[kind] for kind in kinds], map(operator.index, origins))
    if details is not None:
        columns = tuple(_with_details(*pair) for pair in zip(columns, details, strict=True))
    on_sphere = [kind for kind in kinds if kind in ("latitudes", "longitudes")]
    if on_sphere not in ([], ["latitudes", "longitudes"]):
        raise ValueError("a latitude needs its longitude")
    if {len(columns), len(columns if labels is None else labels), 1 if flat else width} != {width}:
        raise ValueError("the description of the columns does not match the data")
    return Layout(bool(flat), labels, columns, None if zoned is None else bool(zoned))
