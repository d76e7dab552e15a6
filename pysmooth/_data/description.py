"""Reads `period`, `metric` and `categorical`, which say what the columns of x mean."""

import dataclasses
import math
import numbers
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pysmooth._base.arguments import check_choice, describe
from pysmooth._base.types import Data
from pysmooth._data.clocks import find_zone
from pysmooth._data.columns import (
    MONDAY,
    RADII,
    Categories,
    Column,
    Dates,
    Latitudes,
    Longitudes,
    kind_of,
)
from pysmooth._data.frames import as_mapping
from pysmooth._data.geometry import NORMS, Norm
from pysmooth._data.layout import Layout
from pysmooth._data.values import as_array, as_typed


class Description(NamedTuple):
    """The options as the user gave them."""

    period: Data = None
    metric: Any = "euclidean"
    categorical: Data = None
    # Whether the estimator takes categories at all.
    with_categories: bool = True
    # Whether it only looks for neighbours, and so takes every norm, and sparse rows.
    of_neighbors: bool = False
    # Whether a float32 array is kept as float32.
    with_singles: bool = False
    # Whether a pandas categorical is a category whatever its levels are, and keeps their order.
    as_declared: bool = False
    # The columns whose levels have random effects. They are categories too.
    random: tuple[Any, ...] = ()
    # Whether y may be two levels, of which the second is the event.
    with_outcomes: bool = False

    @property
    def silent(self) -> bool:
        plain = self.period is None and self.categorical is None and not self.random
        return plain and isinstance(self.metric, str) and self.metric == "euclidean"


# For data that can only be numbers, dates and durations.
LINES = Description(with_categories=False)


def for_distances(period: Data, metric: Any) -> Description:
    """For an estimator without categories."""
    return Description(period, metric, with_categories=False)


def for_neighbors(period: Data, metric: Any, *, with_singles: bool = False) -> Description:
    return Description(period, metric, None, False, True, with_singles)


def split_norm(description: Description) -> tuple[Norm, Description]:
    """Split a neighbour search's description into its norm and a description of the columns."""
    metric = check_choice(description.metric, "metric", (*NORMS, *RADII))
    norm = NORMS.get(metric, Norm.EUCLIDEAN)
    if norm == Norm.COSINE and description.period is not None:
        raise ValueError("metric='cosine' cannot be combined with period: a cycle has no origin")
    return norm, description._replace(metric="euclidean" if norm else metric, of_neighbors=False)


def find_column(key: Any, names: tuple[str, ...] | None, width: int, option: str) -> int:
    """By name or, where no column has that name, by position."""
    if names is not None and str(key) in names:
        return names.index(str(key))
    if (
        isinstance(key, numbers.Integral)
        and not isinstance(key, bool)
        and -width <= int(key) < width
    ):
        return int(key) % width
    known = f"x has the columns {list(names)}" if names else f"x has {width} without names"
    raise ValueError(f"{option} names the column {describe(key)}, but {known}")


def named_categories(
    description: Description, names: tuple[str, ...] | None, width: int
) -> set[int]:
    if (given := description.categorical) is None:
        return set()
    keys = [given] if isinstance(given, str) or not hasattr(given, "__iter__") else list(given)
    if len(keys) == width and all(isinstance(key, bool | np.bool_) for key in keys):
        return set(np.flatnonzero(keys).tolist())
    return {find_column(key, names, width, "categorical") for key in keys}


def random_columns(description: Description, layout: Layout) -> set[int]:
    return {
        find_column(key, layout.term_names(), layout.width, "random") for key in description.random
    }


def periods_by_column(period: Data, layout: Layout) -> Mapping[int, Any]:
    if (entries := as_mapping(period)) is not None:
        pairs = dict(entries).items()
        return {find_column(k, layout.names, layout.width, "period"): v for k, v in pairs}
    if not isinstance(period, list | tuple) and np.ndim(period) == 0:
        columns = [j for j, c in enumerate(layout.columns) if not isinstance(c, Categories)]
        return dict.fromkeys(columns or [0], period)
    if len(period) != layout.width:
        raise ValueError(
            f"period must be one length, a dict by name, or have an entry for each of the "
            f"{layout.width} columns of x, with None where there is none; got {describe(period)}"
        )
    return dict(enumerate(period))


def _with_period(column: Column, period: Data, given: Data, label: str) -> Column:
    if isinstance(column, Categories | Latitudes | Longitudes):
        other = "categories" if isinstance(column, Categories) else "metric"
        raise ValueError(f"period cannot be combined with {other} on one column, as on {label}")
    name, timed = f"the period of {label}", column.length_kind != "numbers"
    wanted = "a duration such as numpy.timedelta64(1, 'D')" if timed else "a number"
    array = as_array(period, name).reshape(-1)
    if isinstance(period, str | bool | np.bool_) or len(array) != 1:
        raise TypeError(f"{name} must be {wanted}; got {describe(period)}")
    kind = kind_of(array := as_typed(array, name))
    if kind.kind != column.length_kind:
        raise TypeError(
            f"{name} must be {wanted}, as it holds {column.kind}; got {describe(period)}"
        )
    length = float(kind(column.unit).store(array, name)[0])
    if not 0 < length < math.inf:
        raise ValueError(f"{name} must be positive and finite; got {describe(period)}")
    if isinstance(column, Dates):
        return dataclasses.replace(column, origin=MONDAY, period=length, zone=find_zone(given))
    return dataclasses.replace(column, period=length)


def _words(name: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return set(re.findall(r"[a-z]+", spaced.lower().replace("coord", " ")))


def _says(name: str, *words: str) -> bool:
    return any(part in words or part.endswith(words[-1]) for part in _words(name))


def check_place_names(names: tuple[str, ...], pair: list[int], name: str) -> None:
    """Raise if the names suggest that these two columns are not latitude followed by longitude."""
    latitude, longitude = ("lat", "latitude"), ("lon", "long", "lng", "longitude")
    # On a map x runs east, as in the coordinates that GeoPandas gives.
    as_on_map = {"x", "easting"} & _words(names[pair[0]]) and (
        {"y", "northing"} & _words(names[pair[1]])
    )
    for j, right, wrong in zip(pair, (latitude, longitude), (longitude, latitude), strict=True):
        elsewhere = any(other.lower() in right for other in names)
        if not _says(names[j], *right) and (as_on_map or elsewhere or _says(names[j], *wrong)):
            raise ValueError(
                f"the metric takes latitude then longitude, but in {name} the first two columns of "
                f"numbers are {names[pair[0]]!r} and {names[pair[1]]!r}; reorder them"
            )


def _with_sphere(layout: Layout, metric: str) -> Layout:
    pair = [j for j, column in enumerate(layout.columns) if type(column) is Column][:2]
    if len(pair) < 2:
        raise ValueError(
            f"metric={metric!r} needs two columns of numbers, latitude then longitude; x holds "
            f"{', '.join(layout.kinds)}"
        )
    if layout.names:
        check_place_names(layout.names, pair, "x")
    columns = list(layout.columns)
    for j, kind in zip(pair, (Latitudes, Longitudes), strict=True):
        columns[j] = kind(radius=RADII[metric])
    return layout._replace(columns=tuple(columns))


def describe_columns(layout: Layout, description: Description, given: list[Data]) -> Layout:
    """Add the metric and the periods to a layout. `given` holds each column as the user gave it."""
    metrics = ("euclidean", *RADII)
    if isinstance(description.metric, str) and NORMS.get(description.metric):
        raise ValueError(
            f"this estimator cannot use metric={description.metric!r}, which is for the neighbour "
            f"functions and knn_regression, in memory; it takes {', '.join(map(repr, metrics))}"
        )
    metric = check_choice(description.metric, "metric", metrics)
    if metric in RADII:
        layout = _with_sphere(layout, metric)
    if description.period is None:
        return layout
    columns = list(layout.columns)
    for j, period in periods_by_column(description.period, layout).items():
        if period is not None:
            columns[j] = _with_period(columns[j], period, given[j], layout.label(j))
    return layout._replace(columns=tuple(columns))
