"""Putting the groups' results together: arrays, or records of arrays such as an `Interval`."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.memory import require_memory
from pysmooth._base.types import Integers
from pysmooth._data.layout import Layout
from pysmooth._data.tables import Table

_BLANKS = {"f": np.nan, "i": -1, "b": False, "m": "NaT", "M": "NaT"}


def no_queries(layout: Layout) -> Table:
    """An empty table. Querying a fit with it shows the shape of the results, and checks the other
    arguments."""
    return Table(np.empty((0, layout.width)), layout, None)


def blank_of(array: NDArray[Any]) -> Any:
    """What stands for a missing entry."""
    return _BLANKS.get(array.dtype.kind)


def map_arrays(change: Callable[[NDArray[Any]], Any], result: Any) -> Any:
    """Apply a function to each array in a result, and keep the result's structure."""
    if isinstance(result, np.ndarray | np.generic):
        return change(np.asarray(result))
    if dataclasses.is_dataclass(result) and not isinstance(result, type):
        names = (field.name for field in dataclasses.fields(result))
        return type(result)(**{name: map_arrays(change, getattr(result, name)) for name in names})
    if isinstance(result, tuple):
        parts = [map_arrays(change, part) for part in result]
        return type(result)(*parts) if hasattr(result, "_fields") else tuple(parts)
    return result


def blanks_like(result: Any, length: int) -> Any:
    """A blank result of the same structure, with `length` entries along the first axis."""
    return map_arrays(lambda a: np.full((length, *a.shape[1:]), blank_of(a), a.dtype), result)


def arrays_of(result: Any) -> list[NDArray[Any]]:
    found: list[NDArray[Any]] = []
    map_arrays(found.append, result)
    return found


def require_room(result: Any, length: int) -> None:
    """Check that memory suffices for a result like this one with `length` entries along axis 0."""
    entries = length * sum(math.prod(array.shape[1:]) for array in arrays_of(result))
    # The results may be held twice while they are put in order.
    advice = "ask for fewer, or give each query its `by`"
    require_memory(16 * entries, f"{entries:,} results", advice)


class Assembly:
    """A result with `length` entries along its first axis, each blank until it is put there."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._first: Any = None
        self._arrays: list[NDArray[Any]] = []

    @property
    def begun(self) -> bool:
        return self._first is not None

    def put(self, places: Integers, result: Any) -> None:
        arrays = arrays_of(result)
        if not self.begun:
            require_room(result, self._length)
            self._first, self._arrays = result, arrays_of(blanks_like(result, self._length))
        for i, array in enumerate(arrays):
            if array.dtype.kind in "mM" and array.dtype != self._arrays[i].dtype:
                # Times are shown in seconds only where a finer unit would overflow.
                self._arrays[i] = self._arrays[i].astype(f"{array.dtype.kind}8[s]", copy=False)
            self._arrays[i][places] = array

    def result(self) -> Any:
        arrays = iter(self._arrays)
        return map_arrays(lambda _: next(arrays), self._first)
