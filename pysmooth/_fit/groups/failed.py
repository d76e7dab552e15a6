"""The placeholder for a group that could not be fitted."""

import math
from typing import Any, Self

import numpy as np

from pysmooth._base.arguments import check_integer
from pysmooth._base.frozen import Frozen
from pysmooth._base.public import own_error_state, public
from pysmooth._fit.base import Fit
from pysmooth._fit.groups.notes import holding_warnings
from pysmooth._fit.groups.results import blank_of, blanks_like, map_arrays, no_queries


def public_member(fit: Any, name: str) -> Any:
    """The function or property that a fit's class has under this name."""
    if (member := getattr(fit._model_class, name, None)) is None:
        raise AttributeError(f"a {fit._model_class.__name__} has no attribute {name!r}")
    return member


@public
class FailedFit(Frozen, kind="failed group"):
    """The entry of a `GroupedFit` for a group on which the estimator raised an error.

    Its predictions, densities, intervals and properties are NaN, in the shapes of the other groups'
    fits. A method that gives no numbers, such as `plot`, raises an error with the `reason`.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore"):
    ...     fits = ps.knn_regression([0, 1, 2], [1, 3, 5], k=2, by=["a", "a", "b"])
    >>> isinstance(fits["b"], ps.FailedFit), fits["b"].predict([0, 1])
    (True, array([nan, nan]))
    """

    def __init__(self, like: Any, rows: int, reason: str) -> None:
        """`like` is another group's fit."""
        self._like, self._count, self._reason = like, rows, reason

    @property
    def reason(self) -> str:
        """The message of the error."""
        return self._reason

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        like = self._like
        if name in like._by_row:
            return blanks_like(holding_warnings([], lambda: getattr(like, name)), self._count)
        if not callable(public_member(like, name)):
            return math.nan

        @own_error_state
        def method(*arguments: Any, **options: Any) -> Any:
            if name not in like._by_query + like._stacked:
                raise ValueError(f"{name} needs a fit, and this group has none: {self._reason}")
            at = arguments[0] if arguments else options.get("at")
            if at_rows := name in like._by_query and at is None:
                options.pop("at", None)
                arguments = (no_queries(like._rows.layout), *arguments[1:])
            result = holding_warnings([], lambda: getattr(like, name)(*arguments, **options))
            if at_rows:
                return blanks_like(result, self._count)
            return map_arrays(lambda array: np.full_like(array, blank_of(array))[()], result)

        return method

    def __repr__(self) -> str:
        return f"FailedFit({self._reason!r})"

    def _state(self) -> dict[str, Any]:
        return {"like": self._like, "rows": self._count, "reason": self._reason}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        if not isinstance(state["like"], Fit):
            raise TypeError("it holds no fit")
        return cls(state["like"], check_integer(state["rows"], "rows", low=1), str(state["reason"]))
