"""Dates along an axis: Matplotlib's own, which counts days, or pandas', which counts periods."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.extras import require
from pysmooth._base.types import Floats
from pysmooth._data.clocks import on_wall_clock, zone_named
from pysmooth._data.columns import Dates

# From stored values to places along an axis.
Placing = Callable[[Floats], Floats]

# Dates form a regular series if their positions within their periods differ by less than this.
_SAME_PHASE = 0.1


def _pandas_frequency(axis: Any) -> Any:
    """The frequency of a regular series that pandas has drawn on this axis or a shared one."""
    if axis is not axis.axes.xaxis or "pandas" not in sys.modules:
        return None
    siblings = axis.axes.get_shared_x_axes().get_siblings(axis.axes)
    found = (getattr(ax.xaxis, "freq", None) for ax in siblings)
    return next((frequency for frequency in found if frequency is not None), None)


def pandas_tick(axis: Any) -> float | None:
    """The seconds in one unit of the axis, if pandas has drawn regular durations along it."""
    formatter = axis.get_major_formatter()
    if type(formatter).__name__ != "TimeSeries_TimedeltaFormatter":
        return None
    # Before pandas 3 they are always nanoseconds.
    return {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}[getattr(formatter, "unit", "ns")]


def _periods(dates: NDArray[Any], frequency: Any) -> tuple[Floats, Floats]:
    """The number of each date's period, and the share of it that has passed."""
    pandas = sys.modules["pandas"]
    if getattr(frequency, "freqstr", frequency).lstrip("0123456789") == "B":
        # pandas warns against periods of business days. Friday's lasts until Monday.
        days = np.busday_offset(dates.astype("datetime64[D]"), 0, roll="backward")
        counts = np.busday_count(np.datetime64(0, "D"), days)
        return counts.astype(float), (dates - days) / (np.busday_offset(days, 1) - days)
    # With a frequency such as "15min", the axis counts single minutes.
    single = pandas.Period("2000-01-01", frequency).freqstr.lstrip("0123456789")
    periods = pandas.DatetimeIndex(dates).to_period(single)
    start, end = (part.to_timestamp().to_numpy() for part in (periods, periods + 1))
    length = np.maximum(end - start, np.timedelta64(1, "ns"))
    return periods.asi8.astype(float), (dates - start) / length


def _among_periods(column: Dates, rows: Floats, frequency: Any) -> Placing:
    def periods(stored: Floats) -> tuple[Floats, Floats]:
        dates = column.show(stored)
        if column.display_zone:
            dates = on_wall_clock(dates, None, column.display_zone)
        return _periods(dates, frequency)

    # pandas draws a value at its period's number, even if it is dated at the period's end.
    phases = periods(rows)[1]
    phase = np.median(phases) if np.ptp(phases) < _SAME_PHASE else 0.0
    return lambda stored: np.add(*periods(stored)) - phase if len(stored) else stored


def date_axis(axis: Any, column: Dates, rows: Floats) -> Placing:
    """Make the axis show dates in the column's zone, unless it has been given its ticks."""
    if (frequency := _pandas_frequency(axis)) is not None:
        return _among_periods(column, rows, frequency)
    dates = require("matplotlib.dates", "plot")
    zone = zone_named(column.display_zone) if column.display_zone else None
    plain = axis.isDefault_majfmt and axis.isDefault_majloc
    if not axis.have_units():
        axis.axis_date(zone)
    if plain:
        zone = zone or axis.get_units()
        axis.set_major_locator(ticks := dates.AutoDateLocator(zone, minticks=4, maxticks=9))
        axis.set_major_formatter(dates.ConciseDateFormatter(ticks, zone))
    start = dates.date2num(np.datetime64(column.origin, "s"))
    return lambda stored: stored / column.unit / 86400 + start
