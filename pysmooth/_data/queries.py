"""Evaluates the user's queries, and gives the results the queries' shape."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.types import Data, Floats
from pysmooth._data.layout import Layout
from pysmooth._data.tables import Table, read_shaped


class Queries(NamedTuple):
    table: Table
    # One bare point was given, so the result has no leading axis.
    single: bool
    # The leading axes of the result, if it has several.
    shape: tuple[int, ...] | None = None

    def answer(self, evaluate: Callable[[Floats], NDArray[Any]], blank: float = np.nan) -> Any:
        """Evaluate the complete queries. One with a missing value gets `blank`."""
        values, _, missing = self.table
        if missing is None:
            result = evaluate(values)
        else:
            known = evaluate(values[~missing])
            result = np.full((len(values), *known.shape[1:]), blank, dtype=known.dtype)
            result[~missing] = known
        return self.shaped(result)

    def shaped(self, result: NDArray[Any]) -> Any:
        """A result with one leading entry for each query, in the shape of the queries."""
        if self.shape is not None:
            return result.reshape(self.shape + result.shape[1:])
        return result[0] if self.single else result


def read_at(at: Data, layout: Layout) -> Queries:
    return Queries(*read_shaped(at, layout))
