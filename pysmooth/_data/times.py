"""Dates and durations that come as single objects, each in a unit of its own."""

import datetime
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.runtime import warn

# From the finest unit to the coarsest. Nanoseconds span 292 years, and each later unit spans a
# thousand times as long.
_TICKS_PER_SECOND = {"ns": 1e9, "us": 1e6, "ms": 1e3, "s": 1.0}


def _as_datetime64(item: Any) -> np.datetime64:
    if hasattr(item, "to_datetime64"):  # A pandas Timestamp has nanoseconds.
        return item.to_datetime64()  # type: ignore[no-any-return]
    if isinstance(item, datetime.datetime) and (offset := item.utcoffset()) is not None:
        # Python's own conversion overflows on the first and last day that it can hold.
        return np.datetime64(item.replace(tzinfo=None)) - np.timedelta64(offset)
    moment: np.datetime64 = np.datetime64(item)
    return moment


def _as_timedelta64(item: Any) -> np.timedelta64:
    span: np.timedelta64 = np.timedelta64(getattr(item, "asm8", item))
    # NumPy counts Python's durations in microseconds, and wraps around beyond 292,000 years.
    if type(item) is datetime.timedelta and abs(item.days) > 10**8:
        return np.timedelta64(item.days * 86_400 + item.seconds, "s")
    return span


def _in_one_unit(items: list[Any], name: str) -> NDArray[Any]:
    """Convert times to the finest unit that can hold them all. NumPy would take the finest unit
    present, and silently overflow."""
    rows_of: dict[np.dtype[Any], list[int]] = {}
    for row, item in enumerate(items):
        rows_of.setdefault(item.dtype, []).append(row)
    if len(rows_of) == 1:
        return np.array(items)
    parts = [np.array([items[row] for row in rows]) for rows in rows_of.values()]
    kind, units = parts[0].dtype.kind, {np.datetime_data(dtype)[0] for dtype in rows_of}
    if kind == "m" and units & {"Y", "M", "generic"}:
        raise ValueError(f"{name} needs units of fixed length, such as days; got {sorted(units)}")
    seconds = max(np.abs(part.astype(f"{kind}8[s]").astype(float)).max() for part in parts) + 1
    unit = next((u for u, ticks in _TICKS_PER_SECOND.items() if seconds * ticks < 2**63), "s")
    result = np.empty(len(items), dtype=f"{kind}8[{unit}]")
    for rows, part in zip(rows_of.values(), parts, strict=True):
        result[rows] = part
    if any(
        (result[rows] != part).any() for rows, part in zip(rows_of.values(), parts, strict=True)
    ):
        warn(f"no one unit holds all the times in {name}, so they are rounded to whole {unit}")
    return result


def read_dates(items: Iterable[Any], name: str) -> NDArray[Any]:
    """In UTC, if they have a time zone."""
    items = list(items)
    naive = {getattr(i, "tzinfo", None) is None for i in items if isinstance(i, datetime.date)}
    if len(naive) > 1:
        raise TypeError(
            f"some dates in {name} have a time zone and some have none; give all one, or none"
        )
    return _in_one_unit([_as_datetime64(item) for item in items], name)


def read_durations(items: Iterable[Any], name: str) -> NDArray[Any]:
    return _in_one_unit([_as_timedelta64(item) for item in items], name)


def read_times_of_day(items: Iterable[datetime.time]) -> NDArray[Any]:
    """As durations from midnight, on each one's own clock."""
    ticks = [((t.hour * 60 + t.minute) * 60 + t.second) * 10**6 + t.microsecond for t in items]
    return np.array(ticks, dtype="timedelta64[us]")


def read_periods(items: Iterable[Any], name: str) -> NDArray[Any]:
    """The start of each of pandas' periods. Finding one is slow, and a panel repeats them."""
    places: dict[Any, int] = {}
    rows = [places.setdefault(item, len(places)) for item in items]
    return read_dates([period.start_time for period in places], name)[rows]
