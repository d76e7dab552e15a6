"""The columns of x taken together, so that queries can be read and results shown like them."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pysmooth._base.types import Data, Floats
from pysmooth._data.columns import KINDS, Column


def make_columns(kinds: Sequence[type[Column]], origins: Iterable[int]) -> tuple[Column, ...]:
    """Times are stored as nanoseconds, so that regular samples are whole numbers and fall exactly
    on edges. Beside a column of numbers they are seconds, as distances there mix the two."""
    unit = 1.0 if Column in kinds else 1e9
    return tuple(kind(unit, origin) for kind, origin in zip(kinds, origins, strict=True))


NUMBERS = Column()


class Layout(NamedTuple):
    # Whether x was (n,).
    flat: bool
    names: tuple[str, ...] | None
    columns: tuple[Column, ...]
    # Whether dates have a time zone; None if there are none, or their type could not have one.
    zoned: bool | None = None

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(column.kind for column in self.columns)

    @property
    def numeric(self) -> bool:
        """Whether all values are stored as they were given."""
        return self.columns.count(NUMBERS) == len(self.columns)

    @property
    def unit(self) -> float:
        """See `Column`. All columns have the same."""
        return self.columns[0].unit

    @property
    def as_stored(self) -> "Layout":
        """For reading values that are in their stored form already, as in a pickle."""
        return self._replace(columns=(NUMBERS,) * self.width)

    def only(self, j: int) -> "Layout":
        return Layout(True, None, self.columns[j : j + 1], self.zoned)

    def show(self, points: Floats) -> Data:
        """(m, d) stored points as the user would give them."""
        if self.numeric:
            return points[:, 0] if self.flat else points
        shown = [column.show(values) for column, values in zip(self.columns, points.T, strict=True)]
        if len(set(self.kinds)) > 1:
            shown = [np.fromiter(values, dtype=object) for values in shown]
        return shown[0] if self.flat else np.column_stack(shown)

    @property
    def origins(self) -> tuple[int, ...]:
        return tuple(column.origin for column in self.columns)


def restore_layout(
    width: int, flat: Any, names: Any, kinds: Any, origins: Any, zoned: Any = None
) -> Layout:
    """Check a pickled layout."""
    labels = None if names is None else tuple(map(str, names))
    columns = make_columns([KINDS[kind] for kind in kinds], map(operator.index, origins))
    if {len(columns), len(columns if labels is None else labels), 1 if flat else width} != {width}:
        raise ValueError("the description of the columns does not match the data")
    return Layout(bool(flat), labels, columns, None if zoned is None else bool(zoned))
