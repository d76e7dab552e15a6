"""Whether dates have a time zone, which their arrays no longer show."""

import datetime

import numpy as np

from pysmooth._base.types import Data
from pysmooth._data.containers import as_series, is_instance, unwrapped
from pysmooth._data.values import is_missing

_WITHOUT_DATES = (float, int, np.generic, str, type(None))


def is_zoned(value: Data) -> bool | None:
    """Whether a date, a column or a list of either has a time zone. None if it holds no dates, or
    only NumPy's, which cannot have one."""
    if isinstance(value, _WITHOUT_DATES):
        return None
    if isinstance(value, datetime.date):
        return None if is_missing(value) else getattr(value, "tzinfo", None) is not None
    if is_instance(value, "pandas", "Period"):
        return False
    if isinstance(value, list | tuple):
        return max(set(map(is_zoned, value)) - {None}, key=bool, default=None)
    if isinstance(value := unwrapped(value), np.ndarray):
        return is_zoned(np.ma.compressed(value).tolist()) if value.dtype.kind == "O" else None
    if (series := as_series(value, "a column")) is None:
        return None
    import narwhals.stable.v2 as nw

    if (dtype := series.dtype).is_numeric() or series.null_count() == len(series):
        return None
    if isinstance(dtype, nw.Datetime):
        return dtype.time_zone is not None
    # Days, categories or objects.
    values = series.drop_nulls().to_numpy()
    return False if values.dtype.kind == "M" else is_zoned(values)


def check_same_zones(of_x: bool | None, of_other: bool | None, name: str) -> None:
    """Raise if only one of two sets of dates has a time zone. The flags come from `is_zoned`."""
    if of_x is not None and of_other is (not of_x):
        has, lacks = ("x", name) if of_x else (name, "x")
        raise TypeError(
            f"the dates in {has} have a time zone and those in {lacks} have none; give both one, "
            "or neither"
        )
