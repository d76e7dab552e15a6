"""The kinds of column. Each knows how its values and lengths are stored, and how they are shown.

The core sees only floats. A new kind is a subclass of `Column`, and an entry in `KINDS`.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.types import Floats

_SECOND, _NANOSECOND = np.timedelta64(1, "s"), np.timedelta64(1, "ns")


@dataclass(frozen=True)
class Column:
    """A column of numbers, which are stored as they are."""

    # As messages and pickles name it, and the kind of a length along it, such as a bandwidth.
    kind: ClassVar[str] = "numbers"
    length_kind: ClassVar[str] = "numbers"
    # The stored size of the unit that slopes, densities and distances are shown in.
    unit: float = 1.0
    # What is stored as zero.
    origin: int = 0

    def store(self, values: NDArray[Any], name: str) -> Floats:
        return values

    def show(self, stored: Floats) -> NDArray[Any]:
        return stored

    def show_lengths(self, stored: Floats) -> NDArray[Any]:
        return stored

    def showable_length(self, stored: float) -> float:
        """The nearest positive length that can be shown, and so be passed back, exactly."""
        return stored


@dataclass(frozen=True)
class Durations(Column):
    """`unit` is a second: 1e9 if they are stored as nanoseconds, and 1 if as seconds."""

    kind: ClassVar[str] = "durations"
    length_kind: ClassVar[str] = "durations"
    unit: float = 1e9

    def store(self, values: NDArray[Any], name: str) -> Floats:
        if np.datetime_data(values.dtype)[0] in ("Y", "M", "generic"):
            if not np.isnat(values).all():
                raise ValueError(
                    f"{name} needs a unit of fixed length, such as days; got {values.dtype}"
                )
            return np.full(len(values), np.nan)
        whole = values.astype("timedelta64[s]")
        return self._joined(whole, values - whole)

    def _joined(self, seconds: NDArray[Any], rest: NDArray[Any]) -> Floats:
        # Whole seconds come apart from the rest, since nanoseconds overflow in 292 years.
        stored: Floats = seconds / _SECOND * 1e9 + rest / _NANOSECOND
        return stored if self.unit == 1e9 else stored / 1e9

    def show(self, stored: Floats) -> NDArray[Any]:
        """What is not finite becomes NaT."""
        known = np.isfinite(stored)
        # The origin shares in the choice of a resolution that can hold every date.
        largest = abs(self.origin) * self.unit + np.abs(stored[known]).max(initial=0)
        durations = self.show_lengths(np.append(stored[known], largest))
        shown = np.full(stored.shape, "NaT", dtype=durations.dtype)
        shown[known] = durations[:-1]
        return shown

    def show_lengths(self, stored: Floats) -> NDArray[Any]:
        """In nanoseconds, or in seconds from 250 years on, where those would soon overflow."""
        resolution, ticks = ("ns", 1e9) if np.abs(stored).max() < 8e9 * self.unit else ("s", 1)
        counts = np.rint(stored * (ticks / self.unit))
        return counts.astype(np.int64).astype(f"timedelta64[{resolution}]")

    def showable_length(self, stored: float) -> float:
        shown = self.show_lengths(np.array([max(stored, self.unit / 1e9)]))
        return float(Durations.store(self, shown, "bandwidth")[0])


@dataclass(frozen=True)
class Dates(Durations):
    """Stored as durations since `origin`, a whole second near the data, counted from 1970."""

    kind: ClassVar[str] = "dates"

    def store(self, values: NDArray[Any], name: str) -> Floats:
        whole = values.astype("datetime64[s]")
        return self._joined(whole - np.datetime64(self.origin, "s"), values - whole)

    def show(self, stored: Floats) -> NDArray[Any]:
        dates: NDArray[Any] = super().show(stored) + np.datetime64(self.origin, "s")
        return dates


KINDS: dict[str, type[Column]] = {kind.kind: kind for kind in (Column, Durations, Dates)}


def kind_of(values: NDArray[Any]) -> type[Column]:
    """For an array of real numbers, durations or dates."""
    return {"m": Durations, "M": Dates}.get(values.dtype.kind, Column)


def choose_origin(values: NDArray[Any]) -> int:
    """The median second of dates, so that their stored values keep as many digits as they can."""
    if kind_of(values) is not Dates:
        return 0
    known = values[~np.isnat(values)].astype("datetime64[s]").astype(np.int64)
    return int(np.partition(known, len(known) // 2)[len(known) // 2]) if len(known) else 0
