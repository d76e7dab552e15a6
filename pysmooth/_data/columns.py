"""The kinds of column. Each knows how its values and lengths are stored, and how they are shown.

The core sees only floats. A new kind is a subclass of `Column`, and an entry in `KINDS`.
"""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.types import Floats
from pysmooth._core import wrap
from pysmooth._data.geometry import Role

_SECOND, _NANOSECOND = np.timedelta64(1, "s"), np.timedelta64(1, "ns")
# Where the cycles of dates start, in seconds from 1970.
MONDAY = 4 * 86_400
# The sphere's radius for each metric: in km for the Earth, and otherwise in degrees.
RADII = {"earth": 6371.0088, "sphere": 180 / math.pi}


@dataclass(frozen=True)
class Column:
    """A column of numbers, which are stored as they are."""

    # The column's kind in messages and pickles, and the kind of a length (a bandwidth) along it.
    kind: ClassVar[str] = "numbers"
    length_kind: ClassVar[str] = "numbers"
    # How many stored units make one unit of the slopes, densities and distances that users see.
    unit: float = 1.0
    # What is stored as zero.
    origin: int = 0
    # If not 0, values are stored modulo this.
    period: float = 0.0

    @property
    def role(self) -> tuple[int, float]:
        """The column's role and size, as `Geometry` holds them."""
        return Role.CYCLE if self.period else Role.LINE, self.period

    def wrapped(self, stored: Floats) -> Floats:
        return wrap(np.ascontiguousarray(stored), self.period) if self.period else stored

    def store(self, values: NDArray[Any], name: str) -> Floats:
        if self.period and np.isinf(values).any():
            # The caller raises the error for an infinity.
            return values
        return self.wrapped(values)

    def holds(self, stored: Floats) -> bool:
        """Whether `store` could have given these values, none of which is missing."""
        return not self.period or bool(((stored >= 0) & (stored < self.period)).all())

    def show(self, stored: Floats) -> NDArray[Any]:
        return self.wrapped(stored)

    def show_lengths(self, stored: Floats) -> NDArray[Any]:
        return stored

    def showable_length(self, stored: float) -> float:
        """Round a length so that the user can see it, and pass it back, without any loss."""
        return stored


@dataclass(frozen=True)
class Durations(Column):
    """`unit` is the stored value of one second: 1e9 for nanoseconds, or 1 for seconds."""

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
        if self.period:
            return self._phases(seconds, rest)
        # Whole seconds are kept separate, since a count of nanoseconds overflows after 292 years.
        stored: Floats = seconds / _SECOND * 1e9 + rest / _NANOSECOND
        return stored if self.unit == 1e9 else stored / 1e9

    def _phases(self, seconds: NDArray[Any], rest: NDArray[Any]) -> Floats:
        """Each time's position in the cycle. It is computed in whole nanoseconds, so that the same
        time on different days gives exactly the same value."""
        period = max(round(self.period * (1e9 / self.unit)), 1)
        # The smallest whole number of seconds that is also a whole number of periods.
        together = period // math.gcd(period, 10**9)
        kind = np.int64 if max(together * 10**9, period) < 2**62 else object
        ticks = seconds.astype(np.int64).astype(kind) % together * 10**9
        ticks += rest.astype("timedelta64[ns]").astype(np.int64)
        phases = (ticks % period).astype(np.float64) / (1e9 / self.unit)
        return self.wrapped(np.where(np.isnat(seconds), np.nan, phases))

    def show(self, stored: Floats) -> NDArray[Any]:
        """What is not finite becomes NaT."""
        if self.period:
            # Rounding to whole nanoseconds must not move a value into the next cycle.
            stored = np.minimum(self.wrapped(stored), self.period - self.unit / 1e9)
        known = np.isfinite(stored)
        # The resolution must be coarse enough to hold each date after the origin is added.
        largest = abs(self.origin) * self.unit + np.abs(stored[known]).max(initial=0)
        durations = self.show_lengths(np.append(stored[known], largest))
        shown = np.full(stored.shape, "NaT", dtype=durations.dtype)
        shown[known] = durations[:-1]
        return shown

    def show_lengths(self, stored: Floats) -> NDArray[Any]:
        """Durations in nanoseconds, or in seconds beyond 250 years, to avoid overflow."""
        resolution, ticks = ("ns", 1e9) if np.abs(stored).max() < 8e9 * self.unit else ("s", 1)
        counts = np.rint(stored * (ticks / self.unit))
        return counts.astype(np.int64).astype(f"timedelta64[{resolution}]")

    def showable_length(self, stored: float) -> float:
        if stored == math.inf:
            return stored
        shown = self.show_lengths(np.array([max(stored, self.unit / 1e9)]))
        return float(Durations(self.unit).store(shown, "bandwidth")[0])


@dataclass(frozen=True)
class Dates(Durations):
    """Stored as durations since `origin`, a whole second near the data, counted from 1970."""

    kind: ClassVar[str] = "dates"
    # With a period, the time zone whose local time the cycle follows; see `clocks.find_zone`.
    zone: str | None = None
    # The time zone for plots, if the dates have a single named one. It changes no stored value.
    display_zone: str | None = field(default=None, compare=False)

    def store(self, values: NDArray[Any], name: str) -> Floats:
        whole = values.astype("datetime64[s]")
        return self._joined(whole - np.datetime64(self.origin, "s"), values - whole)

    def show(self, stored: Floats) -> NDArray[Any]:
        dates: NDArray[Any] = super().show(stored) + np.datetime64(self.origin, "s")
        return dates


@dataclass(frozen=True)
class Latitudes(Column):
    """In degrees. Their lengths are along a great circle, in the unit of its radius."""

    kind: ClassVar[str] = "latitudes"
    radius: float = RADII["earth"]

    @property
    def role(self) -> tuple[int, float]:
        return Role.LATITUDE, self.radius

    def store(self, values: NDArray[Any], name: str) -> Floats:
        if (wrong := (np.abs(values) > 90) & np.isfinite(values)).any():
            raise ValueError(
                f"{name} is a latitude, and must lie from −90 to 90; row {wrong.argmax()} has "
                f"{values[wrong.argmax()]:g}. The order is latitude then longitude, in degrees"
            )
        return values

    def holds(self, stored: Floats) -> bool:
        return bool((np.abs(stored) <= 90).all())


@dataclass(frozen=True)
class Longitudes(Column):
    """In degrees, and stored from −180 up to 180."""

    kind: ClassVar[str] = "longitudes"
    radius: float = RADII["earth"]

    @property
    def role(self) -> tuple[int, float]:
        return Role.LONGITUDE, self.radius

    def store(self, values: NDArray[Any], name: str) -> Floats:
        if not (outside := ((values < -180) | (values >= 180)) & np.isfinite(values)).any():
            return values
        stored, turned = values.copy(), wrap(values[outside], 360)
        stored[outside] = turned - 360 * (turned >= 180)
        return stored


@dataclass(frozen=True)
class Categories(Column):
    """Stored as indices into `levels`, with −1 for an unseen level; see `_data.categories`."""

    kind: ClassVar[str] = "categories"
    levels: tuple[Any, ...] = ()
    ordered: bool = False
    # Whether the levels are a sample from a population, so that a new one is to be expected.
    random: bool = False

    @property
    def role(self) -> tuple[int, float]:
        return Role.ORDERED if self.ordered else Role.CATEGORY, 1.0

    def holds(self, stored: Floats) -> bool:
        return bool(np.isin(stored, np.arange(len(self.levels))).all())

    def show(self, stored: Floats) -> NDArray[Any]:
        levels = np.fromiter(self.levels, dtype=object)
        if {*map(type, self.levels)} in ({str}, {int}, {float}, {bool}):
            levels = np.array(self.levels)
        shown: NDArray[Any] = levels[stored.astype(np.intp)]
        return shown


KINDS: dict[str, type[Column]] = {
    kind.kind: kind for kind in (Column, Durations, Dates, Latitudes, Longitudes, Categories)
}


def kind_of(values: NDArray[Any]) -> type[Column]:
    """For an array of real numbers, durations or dates."""
    return {"m": Durations, "M": Dates}.get(values.dtype.kind, Column)


def choose_origin(values: NDArray[Any]) -> int:
    """The median second of dates, so that their stored values keep as many digits as they can."""
    if kind_of(values) is not Dates:
        return 0
    known = values[~np.isnat(values)].astype("datetime64[s]").astype(np.int64)
    return int(np.partition(known, len(known) // 2)[len(known) // 2]) if len(known) else 0
