"""An estimator's checked data: every array that has an entry for each row, kept together."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.types import Data, Flags, Floats, Integers
from pysmooth._data.categories import warn_of_unseen
from pysmooth._data.labels import number_labels
from pysmooth._data.layout import NUMBERS, Layout
from pysmooth._data.queries import Queries
from pysmooth._data.rounding import find_constants, without_rounding
from pysmooth._data.tables import Table, read_numbers, read_shaped


class Extras(NamedTuple):
    """The optional arrays beside x and y. Each has an entry for each input row, or is None."""

    # NaN where they are missing. They include the `counts`.
    weights: Floats | None = None
    # Integer labels, which need not be consecutive.
    clusters: Integers | None = None
    # Trials or exposure. The responses are then per trial or per unit of exposure.
    sizes: Floats | None = None
    # How many independent rows each row of a frequency table stands for.
    counts: Floats | None = None
    # The regressors of varying coefficients.
    z: Table | None = None

    def take(self, index: Flags | Integers) -> "Extras":
        arrays = (None if array is None else array[index] for array in self[:-1])
        return Extras._make([*arrays, self.z and self.z.take(index)])


NO_EXTRAS = Extras()


def as_responses(y: Floats) -> Table:
    """For computed values, (n, r), of which none is missing."""
    return Table(np.ascontiguousarray(y), Layout(False, None, (NUMBERS,) * y.shape[1]), None)


def require_values(table: Table, name: str, preface: str = "") -> None:
    """Refuses a column in which every value is missing."""
    if (empty := np.isnan(table.values).all(axis=0)).any():
        advice = "; leave it out" * (table.layout.width > 1)
        label = table.layout.label(int(empty.argmax()), name)
        raise ValueError(f"{preface}{label} is missing in every row{advice}")


class Rows:
    """`table`, `responses` and `extras` hold every input row. The other arrays hold the rows that
    count: those whose weight is positive, and in which nothing is missing but perhaps some of
    several responses. A model never sees such gaps; see `by_response`."""

    # Whether each input row counts; None if all do.
    kept: Flags | None = None
    # Divided by 2 to the power `log2_weight_unit`, so that their sums cannot overflow.
    weights: Floats | None = None
    log2_weight_unit = 0
    # Numbered from 0 without gaps.
    clusters: Integers | None = None
    sizes: Floats | None = None
    # None if every row stands for one.
    counts: Floats | None = None
    z: Floats | None = None

    def __init__(
        self,
        table: Table,
        responses: Table | None = None,
        extras: Extras = NO_EXTRAS,
        *,
        of_classes: bool = False,
    ) -> None:
        """With `of_classes`, the responses are the indicators of a classifier's classes."""
        self.table, self.responses, self.extras = table, responses, extras
        self.layout, self.of_classes = table.layout, of_classes
        self.x = table.values
        # A density has no responses, and nothing that needs them is ever given its rows.
        self.y: Floats = None if responses is None else responses.values  # type: ignore[assignment]
        dropped = [] if table.missing is None else [table.missing]
        if responses is not None and responses.missing is not None:
            dropped.append(responses.missing)
        if dropped or extras is not NO_EXTRAS:
            self._select(dropped)
        self._constants = find_constants(self.x, self.layout)

    def _select(self, dropped: list[Flags]) -> None:
        """Set the arrays of the rows that count."""
        extras = self.extras
        if extras.z is not None and extras.z.missing is not None:
            dropped.append(extras.z.missing)
        if (weights := extras.weights) is not None:
            self.log2_weight_unit = math.frexp(np.fmax.reduce(weights, initial=0))[1]
            weights = np.ldexp(weights, -self.log2_weight_unit)
            if not (positive := weights > 0).all():
                dropped.append(~positive)
        if dropped:
            self.kept = ~np.logical_or.reduce(dropped)
            self.x, extras = self.x[self.kept], extras.take(self.kept)
            weights = None if weights is None else weights[self.kept]
            if self.responses is not None:
                self.y = self.y[self.kept]
        self.weights, self.sizes = weights, extras.sizes
        if extras.clusters is not None:
            self.clusters = number_labels(extras.clusters)
        if extras.counts is not None and extras.counts.max(initial=1) > 1:
            self.counts = extras.counts
        if extras.z is not None:
            self.z = extras.z.values

    def replaced(
        self, table: Table | None = None, responses: Table | None = None, **extras: Any
    ) -> "Rows":
        """The same input rows, with some of their arrays exchanged."""
        own = self.extras._replace(**extras) if extras else self.extras
        return Rows(
            table or self.table, responses or self.responses, own, of_classes=self.of_classes
        )

    def take(self, index: Flags | Integers) -> "Rows":
        """Some of the input rows."""
        responses = self.responses and self.responses.take(index)
        extras = self.extras if self.extras is NO_EXTRAS else self.extras.take(index)
        return Rows(self.table.take(index), responses, extras, of_classes=self.of_classes)

    def some(self, index: Flags | Integers) -> "Rows":
        """Some of the rows that count."""
        return self.take(index if self.kept is None else np.flatnonzero(self.kept)[index])

    def with_columns(self, order: Integers) -> "Rows":
        """With the columns of x in another order."""
        layout, names = self.layout, self.layout.names
        layout = layout._replace(
            names=names and tuple(names[j] for j in order),
            columns=tuple(layout.columns[j] for j in order),
        )
        return self.replaced(
            Table(self.table.values.take(order, axis=1), layout, self.table.missing)
        )

    def with_y(self, y: Floats) -> "Rows":
        """The rows that count, with other responses."""
        counted = self if self.kept is None else self.take(self.kept)
        return counted.replaced(responses=as_responses(y))

    @property
    def has_gaps(self) -> bool:
        """Whether a row that counts lacks some of its responses."""
        return self.y is not None and self.y.shape[1] > 1 and not _core.all_finite(self.y)

    def of_responses(self, columns: Sequence[int]) -> "Rows":
        """The same input rows with some of the responses. A row that lacks any does not count."""
        assert self.responses is not None
        table = read_numbers(self.responses.values.take(columns, axis=1), "y", copy=False)
        return self.replaced(responses=table._replace(layout=self.responses.layout.some(columns)))

    def without_gaps(self) -> list["Rows"]:
        """These rows if they have no gaps, and otherwise those of each response."""
        return [self.of_responses([c]) for c in range(self.y.shape[1])] if self.has_gaps else [self]

    def by_response(self) -> list[tuple[list[int], "Rows"]]:
        """Each set of responses that are missing in the same rows, and its rows without gaps."""
        alike: dict[bytes, list[int]] = {}
        for column, values in enumerate(self.y.T):
            alike.setdefault(np.packbits(np.isnan(values)).tobytes(), []).append(column)
        return [(columns, self.of_responses(columns)) for columns in alike.values()]

    def with_sorted_ties(self, run: _core.Run) -> "Rows":
        """For rows that are sorted by x. Those that tie are then sorted by all their other values,
        so that a choice by position does not depend on the order in which they were given."""
        if (self.x[1:] != self.x[:-1]).any(axis=1).all():
            return self
        parts = self.x, self.y, self.weights, self.sizes, self.z, self.clusters
        keys: Any = np.column_stack([part for part in parts if part is not None])
        return self.some(_core.sorting_order(keys, run))

    def without_rounding(self) -> "Rows":
        """Make a column exactly constant if it varies only by rounding error. Otherwise a fit would
        estimate a slope, and a search would choose a bandwidth, from that error."""
        if not self._constants:
            return self
        values = without_rounding(self.table.values, self._constants)
        return self.replaced(self.table._replace(values=values))

    def in_float64(self) -> "Rows":
        """The rows with dense x in float64. A neighbour search may have kept it in float32."""
        if self.layout.sparse_width or self.x.itemsize == 8:
            return self
        return self.replaced(self.table._replace(values=self.table.values.astype(np.float64)))

    def _name_empty_column(self) -> None:
        """If no row is left because a column is entirely missing, name it in an error."""
        extras, preface = self.extras, "no row is left: "
        amounts = {"weights": extras.weights, "trials or exposure": extras.sizes}
        empty = [name for name, v in amounts.items() if v is not None and np.isnan(v).all()]
        if extras.clusters is not None and (extras.clusters < 0).all():
            empty.append("clusters")
        if empty:
            raise ValueError(f"{preface}{empty[0]} is missing in every row; leave it out")
        for name, table in ("x", self.table), ("y", self.responses), ("z", extras.z):
            if table is not None and not table.layout.sparse_width:
                require_values(table, name, preface)

    def require_some(self) -> "Rows":
        if len(self.x) == 0:
            self._name_empty_column()
            others = (self.extras.counts, "count"), (self.extras.sizes, "trials or exposure")
            names = " or ".join(["weight", *(name for array, name in others if array is not None)])
            raise ValueError(f"no row is left: each has a missing value or a {names} of zero")
        return self

    def for_input_rows(self, values: NDArray[Any], blank: Any) -> NDArray[Any]:
        """Extend values for the rows that count to all input rows."""
        if self.kept is None:
            return values
        result = np.full((len(self.kept), *values.shape[1:]), blank, dtype=values.dtype)
        result[self.kept] = values
        return result

    @cached
    def _unused_levels(self) -> dict[int, Integers]:
        """For each category, the levels that none of these rows has, though omitted rows or other
        groups do. Ordered and random categories are skipped, since they can predict such a
        level."""
        unused = {
            j: np.setdiff1d(np.arange(len(column.levels)), self.x[:, j])
            for j, column in self.layout.categories.items()
            if not (column.ordered or column.random)
        }
        return {j: places for j, places in unused.items() if len(places)}

    def read_at(self, at: Data) -> Queries:
        """Read the user's queries. Constant columns lose their rounding error, as in x."""
        table, single, shape = read_shaped(at, self.layout)
        if self._constants:
            exact = [constant for constant in self._constants if constant.exact]
            table = table._replace(values=without_rounding(table.values, exact))
        for j, unused in () if self.layout.numeric else self._unused_levels.items():
            levels = self.layout.categories[j].levels
            asked = [levels[k] for k in unused[np.isin(unused, table.values[:, j])]]
            warn_of_unseen(asked, (), self.layout.label(j))
        return Queries(table, single, shape)

    def answer(
        self, at: Data, evaluate: Callable[[Floats | None], NDArray[Any]], blank: float = np.nan
    ) -> Any:
        """Apply `evaluate` to the user's queries, or to the input rows if `at` is None.

        It gets complete (m, d) points, or None for the rows that count, and returns an array with
        one leading entry for each. A row that does not count is a query like any other.
        """
        if at is not None:
            return (at if type(at) is Queries else self.read_at(at)).answer(evaluate, blank)
        if self.kept is None:
            return evaluate(None)
        result = self.for_input_rows(evaluate(None), blank)
        if (others := self.uncounted()).any():
            result[others] = evaluate(self.table.values[others])
        return result

    def uncounted(self) -> Flags:
        """The input rows that do not count, though their x is complete."""
        assert self.kept is not None
        return ~self.kept if self.table.missing is None else ~self.kept & ~self.table.missing


def squared_weights(weights: Floats, counts: Floats | None) -> Floats:
    """Each row's squared weight. A row with count c is c rows that share its weight equally."""
    return np.square(weights) if counts is None else np.square(weights) / counts


def effective_rows(rows: int, weights: Floats | None, counts: Floats | None = None) -> float:
    """Kish's effective sample size."""
    if weights is None:
        return rows
    return float(weights.sum() ** 2 / squared_weights(weights, counts).sum())
