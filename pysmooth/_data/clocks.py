"""Converts dates to local time (the wall clock), which daily and weekly cycles follow."""

import datetime
import re
import zoneinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.types import Data
from pysmooth._data.containers import as_series, unwrapped
from pysmooth._data.values import as_array
from pysmooth._data.zones import is_zoned

_DAY = 86_400
# The range of Python's dates, in seconds from 1970, with a small margin.
_FIRST, _LAST = -62_135_000_000, 253_402_000_000
# The prefix for a time zone that cannot be looked up by name, such as dateutil's `tzlocal`.
_UNNAMED = "unnamed "


def _objects(given: Data) -> list[Any]:
    series = as_series(unwrapped(given), "a column")
    return as_array(given, "a column").ravel().tolist() if series is None else series.to_list()


def zone_named(name: str) -> datetime.tzinfo | None:
    if fixed := re.fullmatch(r"(?:UTC)?([-+])(\d\d):?(\d\d)", name):
        minutes = int(fixed[1] + "1") * (60 * int(fixed[2]) + int(fixed[3]))
        return datetime.timezone(datetime.timedelta(minutes=minutes))
    try:
        return datetime.UTC if name == "UTC" else zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


def _name_of(zone: datetime.tzinfo) -> str:
    if (offset := zone.utcoffset(None)) is not None:
        # A fixed offset may be called anything, even after a zone that has summer time.
        zone = datetime.timezone(offset)
    # dateutil shows the file that it read the rules from. On Windows its path has backslashes.
    path = re.sub(r"\\+", "/", str(zone))
    name = re.sub(r"tzfile\('(?:.*zoneinfo/)?(.*)'\)", r"\1", path)
    return name if zone_named(name) else f"{_UNNAMED}{zone!r}"


def find_zone(given: Data) -> str | None:
    """The name of a column's time zone: None without one, and "" if it has several."""
    if not is_zoned(given):
        return None
    series = as_series(unwrapped(given), "a column")
    if series is not None and getattr(series.dtype, "time_zone", None):
        given = series.drop_nulls()[:1].to_native()
    # dateutil's zones cannot be hashed.
    zones = {id(zone): zone for item in _objects(given) if (zone := getattr(item, "tzinfo", None))}
    names = set(map(_name_of, zones.values()))
    return names.pop() if len(names) == 1 else ""


def in_zone(dates: NDArray[Any], name: str | None) -> NDArray[Any]:
    """Convert UTC dates to Python datetimes in the named zone, if any. NaT becomes None."""
    if not name:
        return dates
    zone, moments = zone_named(name), dates.astype("datetime64[us]").astype(object)
    for place, moment in np.ndenumerate(moments):
        if isinstance(moment, datetime.datetime):
            moments[place] = moment.replace(tzinfo=datetime.UTC).astimezone(zone)
    return moments


def _offsets(zone: datetime.tzinfo, seconds: NDArray[np.int64]) -> NDArray[np.int64]:
    distinct, places = np.unique(np.clip(seconds, _FIRST, _LAST), return_inverse=True)
    start = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    moments = ((start + datetime.timedelta(seconds=s)).astimezone(zone) for s in distinct.tolist())
    return np.array([_offset(moment) for moment in moments], dtype=np.int64)[places]


def _offset(item: Any) -> int:
    offset = item.utcoffset() if getattr(item, "tzinfo", None) else None
    return 0 if offset is None else int(offset.total_seconds())


def on_wall_clock(dates: NDArray[Any], given: Data, zone: str) -> NDArray[Any]:
    """Convert UTC dates to local time in `zone`. If `zone` is "", each date uses its own zone."""
    if zone.startswith(_UNNAMED) and find_zone(given) != zone and not np.isnat(dates).all():
        raise ValueError(
            f"the dates in x wrap on the clock of {zone.removeprefix(_UNNAMED)}, which has no name "
            "to convert others by; give these in that zone too, or give x a zone such as "
            "'Europe/Berlin'"
        )
    if (clock := zone_named(zone) if zone else None) is None:
        offsets = np.array([_offset(item) for item in _objects(given)], dtype=np.int64)
    else:
        seconds = dates.astype("datetime64[s]").astype(np.int64)
        # Dates are looked up one by one only on the few days when the clocks change.
        days, day = np.unique(np.where(np.isnat(dates), 0, seconds // _DAY), return_inverse=True)
        before, after = (_offsets(clock, _DAY * (days + step)) for step in (0, 1))
        offsets, changing = before[day], (before != after)[day]
        offsets[changing] = _offsets(clock, seconds[changing])
    result: NDArray[Any] = dates + offsets.astype("timedelta64[s]")
    return result
