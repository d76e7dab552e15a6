"""From seaborn's frame of scaled coordinates to one fit for each of its groups, and back."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
import seaborn.objects as so

from pysmooth._base.extras import require
from pysmooth._base.public import own_error_state
from pysmooth._base.types import Floats
from pysmooth._fit.groups.notes import Notes

# The number of points on each curve.
GRID = 400
_FACETS = ["col", "row"]

_OF_ROWS = "seaborn splits the rows among the hues and facets"
_REFUSED = {
    "by": "map the labels to color, group or a facet",
    "weights": "map them to the variable weight",
    "clusters": _OF_ROWS,
    "counts": _OF_ROWS,
    "categorical": "map the categories to color, group or a facet",
    "nan_policy": "rows with a missing value are always left out",
}


class Coordinate(NamedTuple):
    name: str
    dated: bool

    def given(self, scaled: Floats) -> Any:
        """Convert seaborn's scaled numbers back to dates if they were dates, because the
        estimators' defaults and bandwidths depend on that."""
        if not self.dated:
            return scaled
        # A float of days cannot hold microseconds, so dates are rounded to keep regular steps
        # equal.
        tick = 1000 if np.ptp(scaled) > 1 / 24 else 1
        steps = np.rint(scaled * (86_400e6 / tick)).astype(np.int64) * tick
        epoch: str = require("matplotlib.dates", "seaborn").get_epoch()
        return np.datetime64(epoch, "us") + steps.astype("timedelta64[us]")

    def scaled(self, given: Any) -> Floats:
        to_days = require("matplotlib.dates", "seaborn").date2num
        return np.asarray(to_days(given) if self.dated else given)


class Statistic(so.Stat):
    _estimator: ClassVar[Callable[..., Any]]
    _has_response: ClassVar[bool]

    # Seaborn's base is a data class without fields, so any two instances would compare equal.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, **options: Any) -> None:
        estimator, name = type(self)._estimator, type(self).__name__
        parameters = inspect.signature(estimator).parameters
        for key in options:
            if key not in parameters or parameters[key].kind != inspect.Parameter.KEYWORD_ONLY:
                raise TypeError(f"{name} takes the options of {estimator.__name__}; got {key!r}")
            if key in _REFUSED:
                raise ValueError(f"{name} cannot be combined with {key}; {_REFUSED[key]}")
        self._options = options

    def __repr__(self) -> str:
        options = ", ".join(f"{key}={value!r}" for key, value in self._options.items())
        return f"{type(self).__name__}({options})"

    def _defaults(self) -> dict[str, Any]:
        """The defaults that differ from the estimator's own."""
        return {}

    def _fit(self, rows: Any, along: Coordinate, other: str) -> Any:
        data = [along.given(rows[along.name].to_numpy(float))]
        if self._has_response:
            data.append(rows[other].to_numpy(float))
        weights = rows["weight"].to_numpy(float) if "weight" in rows else None
        return type(self)._estimator(*data, weights=weights, **self._defaults() | self._options)

    def _ends(self, fit: Any, along: Coordinate, places: Floats) -> Floats:
        """Where a group's curve starts and ends, given the places of its rows. Both are scaled."""
        return np.array([places.min(), places.max()])

    def _grid(self, own: Floats, of_facet: Floats) -> Floats:
        """Where to evaluate a group's fit, given its ends and those of every group beside it."""
        return np.linspace(own[0], own[1], GRID)

    def _columns(self, fit: Any, at: Any, other: str) -> dict[str, Any]:
        """One group's results on its grid, by seaborn's names."""
        raise NotImplementedError

    def _check(self, data: Any, needed: list[str], other: str, scales: dict[str, Any]) -> None:
        name = type(self).__name__
        for variable in needed:
            if variable not in data:
                raise ValueError(f"{name} needs the variable {variable}")
            if isinstance(scales.get(variable), so.Nominal):
                raise TypeError(f"{name} needs numbers or dates, and {variable} holds categories")
        if other in data and other not in needed:
            raise ValueError(
                f"{name} takes one of x and y, and the layer has both; pass {other}=None to add, "
                "or use kernel_density(...).plot() for two columns"
            )

    @own_error_state
    def __call__(self, data: Any, groupby: Any, orient: str, scales: dict[str, Any]) -> Any:
        if self._has_response and orient == "y" and isinstance(scales.get("y"), so.Boolean):
            # A boolean y is the response. Seaborn would orient the marks along it, and so sort the
            # curve by its height. Giving its scale the priority of numbers prevents that.
            orient, scales["y"]._priority = "x", so.Continuous._priority
        other = "y" if orient == "x" else "x"
        needed = [orient, other] if self._has_response else [orient]
        self._check(data, needed, other, scales)
        along = Coordinate(orient, isinstance(scales.get(orient), so.Temporal))
        # A logarithmic scale turns values that are not positive into infinities or NaN.
        data = data[np.isfinite(data[needed + ["weight"] * ("weight" in data)]).all(axis=1)]
        if data.empty:
            raise ValueError(f"no row is left for {type(self).__name__}: each has a missing value")
        return self._by_group(data, groupby, along, other)

    def _by_group(self, data: Any, groupby: Any, along: Coordinate, other: str) -> Any:
        """All groups are fitted before any is evaluated, since a grid may depend on them all."""
        keys = [key for key in groupby.order if key in data]
        labels: list[Any] = []
        notes, fits, ends = Notes(labels), dict[Any, Any](), dict[Any, dict[Any, Floats]]()

        def label_of(rows: Any, variables: list[str]) -> Any:
            label = tuple(rows[key].iloc[:1].tolist()[0] for key in variables if key in keys)
            return label[0] if len(label) == 1 else label

        def attempt(group: int, call: Callable[[], Any]) -> Any:
            return notes.attempt(group, call) if keys else call()

        for _, rows in data.groupby(keys, observed=True, sort=False) if keys else [((), data)]:
            group, label = len(labels), label_of(rows, keys)
            labels.append(label)
            if fit := attempt(group, functools.partial(self._fit, rows, along, other)):
                fits[label] = group, fit
                own = self._ends(fit, along, rows[along.name].to_numpy(float))
                ends.setdefault(label_of(rows, _FACETS), {})[label] = own

        def of_group(rows: Any) -> Any:
            if rows.empty or (label := label_of(rows, keys)) not in fits:
                return type(data)()
            (group, fit), facet = fits[label], ends[label_of(rows, _FACETS)]
            grid = self._grid(facet[label], np.array(list(facet.values())))
            columns = attempt(group, lambda: self._columns(fit, along.given(grid), other))
            return type(data)(columns and {along.name: grid} | columns)

        result = groupby.apply(data, of_group)
        notes.report(any_result=len(result) > 0)
        return result
