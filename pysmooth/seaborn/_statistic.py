"""From seaborn's frame of scaled coordinates to one fit for each of its groups, and back."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
import seaborn.objects as so

from pysmooth._base.extras import require
from pysmooth._base.public import own_error_state
from pysmooth._base.types import Floats
from pysmooth._fit.groups.notes import Notes

# So many points draw each curve.
GRID = 400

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
        """Seaborn makes numbers of dates, but the estimators' defaults and lengths depend on them
        being dates."""
        if not self.dated:
            return scaled
        # A float of days cannot hold a date to the microsecond, and regular steps must stay so.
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

    # Seaborn's base is a data class without fields, by which any two would be equal.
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

    def _fit(self, rows: Any, *data: Any) -> Any:
        weights = rows["weight"].to_numpy(float) if "weight" in rows else None
        return type(self)._estimator(*data, weights=weights, **self._options)

    def _columns(self, rows: Any, along: Coordinate, other: str) -> dict[str, Any]:
        """The result for one group, by seaborn's names."""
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
        other = "y" if orient == "x" else "x"
        needed = [orient, other] if self._has_response else [orient]
        self._check(data, needed, other, scales)
        along = Coordinate(orient, isinstance(scales.get(orient), so.Temporal))
        # A logarithmic scale makes what is not positive infinite or missing.
        data = data[np.isfinite(data[needed + ["weight"] * ("weight" in data)]).all(axis=1)]
        if data.empty:
            raise ValueError(f"no row is left for {type(self).__name__}: each has a missing value")
        keys = [key for key in groupby.order if key in data]
        labels: list[Any] = []
        notes = Notes(labels)

        def of_group(rows: Any) -> Any:
            columns = None
            if not keys:
                columns = self._columns(rows, along, other)
            elif len(rows):
                label = tuple(rows[key].iloc[:1].tolist()[0] for key in keys)
                labels.append(label if len(keys) > 1 else label[0])
                columns = notes.attempt(len(labels) - 1, lambda: self._columns(rows, along, other))
            return type(data)(columns)

        result = groupby.apply(data, of_group)
        notes.report(any_result=len(result) > 0)
        return result
