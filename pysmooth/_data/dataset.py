"""An estimator's checked data, and the way from a user's queries to results in their shape."""

import copy
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.arguments import check_choice
from pysmooth._base.types import Data, Flags, Floats
from pysmooth._data.geometry import NORMS
from pysmooth._data.geometry.description import LINES, Description, for_neighbors
from pysmooth._data.layout import Layout, restore_layout
from pysmooth._data.pairing import check_paired
from pysmooth._data.rounding import find_constants, without_noise
from pysmooth._data.sparse import stored_rows
from pysmooth._data.tables import (
    Table,
    read_numbers,
    read_shaped,
    read_table,
    require_complete,
    with_kinds_of,
)

OMIT_ADVICE = 'pass nan_policy="omit" to leave those rows out'


class Dataset:
    """Every input row (`table`, `responses`), and the rows that count (`x`, `y`, `weights`).

    A row counts if nothing in it is missing and its weight is positive. All arrays are copies.
    """

    # Whether the responses are the indicators of classes.
    of_classes = False

    def __init__(self, table: Table, responses: Table | None, weights: Table | None) -> None:
        self.table, self.responses, self._given_weights = table, responses, weights
        self.layout = table.layout
        self.kept: Flags | None = None
        self.x = table.values
        self.y = None if responses is None else responses.values
        self.weights = None if weights is None else weights.values[:, 0]
        self.log2_weight_unit = 0
        dropped = [] if table.missing is None else [table.missing]
        if responses is not None and responses.missing is not None:
            dropped.append(responses.missing)
        if self.weights is not None:
            # Scaled by a power of two so that sums of weights cannot overflow.
            largest = np.max(self.weights, initial=0, where=self.weights > 0)
            self.log2_weight_unit = int(np.frexp(largest)[1])
            self.weights = np.ldexp(self.weights, -self.log2_weight_unit)
            if not (positive := self.weights > 0).all():
                dropped.append(~positive)
        if dropped:
            self.kept = ~np.logical_or.reduce(dropped)
            self.x = self.x[self.kept]
            self.y = None if self.y is None else self.y[self.kept]
            self.weights = None if self.weights is None else self.weights[self.kept]
        self._constants = find_constants(self.x, self.layout)

    def without_noise(self) -> "Dataset":
        """With each column that is constant but for rounding made constant, so that no estimator
        fits a slope, and no selector a bandwidth, to its last bits."""
        if not self._constants:
            return self
        table = self.table._replace(values=without_noise(self.table.values, self._constants))
        return Dataset(table, self.responses, self._given_weights)

    def widened(self) -> "Dataset":
        """With x in float64, if it was kept in float32."""
        if self.layout.sparse_width or self.x.itemsize == 8:
            return self
        table = self.table._replace(values=self.table.values.astype(np.float64))
        return Dataset(table, self.responses, self._given_weights)

    def read_at(self, at: Data) -> "Queries":
        """The user's queries, which lose the same noise as the rows did."""
        table, single, shape = read_shaped(at, self.layout)
        if self._constants:
            exact = [constant for constant in self._constants if constant.exact]
            table = table._replace(values=without_noise(table.values, exact))
        return Queries(table, single, shape)

    def with_lambdas(self, bandwidth: Floats) -> "Dataset":
        dataset = copy.copy(self)
        dataset.layout = self.layout.with_lambdas(bandwidth)
        dataset.table = self.table._replace(layout=dataset.layout)
        return dataset

    def labelled(self, indicators: Table) -> "Dataset":
        dataset = Dataset(self.table, indicators, self._given_weights)
        dataset.of_classes = True
        return dataset

    def some(self, chosen: Flags) -> "Dataset":
        """A choice among the rows that count."""
        weights = None if self.weights is None else self.weights[:, None]
        x = self.table._replace(values=self.x[chosen], missing=None)
        others = (None if v is None else read_numbers(v[chosen], "y") for v in (self.y, weights))
        return Dataset(x, *others)

    def of_kept(self, values: Any) -> Any:
        """From a value for each input row, or None, to those of the rows that count."""
        return values if values is None or self.kept is None else values[self.kept]

    def by_input_row(
        self, of_kept: NDArray[Any], evaluate: Callable[[Floats], NDArray[Any]], blank: float
    ) -> NDArray[Any]:
        """Extend results for the rows that count to all rows."""
        if self.kept is None:
            return of_kept
        result = np.full((len(self.kept), *of_kept.shape[1:]), blank, dtype=of_kept.dtype)
        result[self.kept] = of_kept
        others = ~self.kept if self.table.missing is None else ~self.kept & ~self.table.missing
        if others.any():
            result[others] = evaluate(self.table.values[others])
        return result

    def answer(
        self, at: Data, evaluate: Callable[[Floats | None], NDArray[Any]], blank: float = np.nan
    ) -> Any:
        """Apply `evaluate` to the user's queries. It gets complete (m, d) points, or None for the
        rows that count, and returns an array with one leading entry for each."""
        if at is None:
            return self.by_input_row(evaluate(None), evaluate, blank)
        return self.read_at(at).answer(evaluate, blank)

    def state(self) -> dict[str, Any]:
        """What a pickle holds; `from_state` reads it back."""
        layout, responses = self.layout, self.responses
        x: Any = self.table.values
        return {
            **(x.state() if layout.sparse_width else {"x": x}),
            "x_norm": layout.norm.name.lower(),
            "x_flat": layout.flat,
            "x_names": layout.names,
            "x_kinds": layout.kinds,
            "x_origins": layout.origins,
            "x_zoned": layout.zoned,
            "x_zones": layout.zones if layout.zoned else None,
            "x_details": layout.details,
            "y": None if responses is None else responses.values,
            "y_flat": responses is not None and responses.layout.flat,
            "y_names": None if responses is None else responses.layout.names,
            "weights": None if self._given_weights is None else self._given_weights.values[:, 0],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], *, with_singles: bool = False) -> "Dataset":
        norm = check_choice(state.get("x_norm", "euclidean"), "x_norm", NORMS)
        description = for_neighbors(None, norm, with_singles=with_singles)
        # Not `without_noise`: the stored bandwidth was chosen for these very values.
        stored = _read_whole(stored_rows(state), state["y"], state["weights"], "omit", description)
        described = (state[key] for key in ("x_flat", "x_names", "x_kinds", "x_origins", "x_zoned"))
        layout = restore_layout(stored.layout.width, *described, details=state.get("x_details"))
        layout = layout._replace(norm=stored.layout.norm, sparse_width=stored.layout.sparse_width)
        if (zones := state.get("x_zones")) is not None:
            layout = layout.with_zones(zones)
        table = stored.table._replace(layout=layout)
        for j, column in enumerate(layout.columns):
            if column.role[0] and not column.holds(table.values[~np.isnan(table.values[:, j]), j]):
                raise ValueError(f"x does not hold the {column.kind} that it describes")
        if (responses := stored.responses) is not None:
            y = responses.layout
            layout = restore_layout(y.width, state["y_flat"], state["y_names"], y.kinds, y.origins)
            responses = responses._replace(layout=layout)
        return cls(table, responses, stored._given_weights)


class Queries(NamedTuple):
    table: Table
    # One bare point was given, so the result has no leading axis.
    single: bool
    # The leading axes of the result, if it has several.
    shape: tuple[int, ...] | None = None

    def answer(self, evaluate: Callable[[Floats], NDArray[Any]], blank: float = np.nan) -> Any:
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


def check_same_rows(rows: int, other_rows: int, name: str) -> None:
    if other_rows != rows:
        raise ValueError(f"x has {rows} rows but {name} has {other_rows}; they must match")


def read_points(x: Data, description: Description = LINES, *, copy: bool = True) -> Table:
    table = read_table(x, "x", copy=copy, description=description)
    if len(table.values) == 0:
        raise ValueError("x is empty; at least one row is needed")
    return table


def _read_paired(value: Data, name: str, table: Table) -> Table:
    paired = read_numbers(value, name)
    check_same_rows(len(table.values), len(paired.values), name)
    return paired


def _read_weights(weights: Data, table: Table) -> Table:
    wanted = f"weights must have shape ({len(table.values)},)"
    if isinstance(weights, numbers.Number):
        raise ValueError(f"{wanted}, one for each row; got {weights}")
    given = _read_paired(weights, "weights", table)
    if given.layout.width != 1:
        raise ValueError(f"{wanted}; got {given.values.shape}")
    if (negative := given.values[:, 0] < 0).any():
        row = negative.argmax()
        raise ValueError(f"weights must not be negative; row {row} has {given.values[row, 0]}")
    return given


def _read_rows(x: Data, table: Table, y: Data, weights: Data, nan_policy: Any) -> Dataset:
    policy = check_choice(nan_policy, "nan_policy", ("raise", "omit"))
    if weights is not None or type(x) is not np.ndarray:
        check_paired(x=x, y=y, weights=weights)
    responses = None if y is None else _read_paired(y, "y", table)
    given = None if weights is None else _read_weights(weights, table)
    dataset = Dataset(table, responses, given)
    if policy == "raise" and dataset.kept is not None:
        for name, part in ("x", table), ("y", responses), ("weights", given):
            if part is not None:
                require_complete(part, name, OMIT_ADVICE)
    return dataset


def _read_whole(
    x: Data, y: Data, weights: Data, nan_policy: Any, description: Description = LINES
) -> Dataset:
    dataset = _read_rows(x, read_points(x, description), y, weights, nan_policy)
    if len(dataset.x) == 0:
        raise ValueError("no row is left: each has a missing value or a weight of zero")
    return dataset


def read_dataset(
    x: Data, y: Data, weights: Data, nan_policy: Any, description: Description = LINES
) -> Dataset:
    """Check an estimator's data. `y` is None for a density."""
    return _read_whole(x, y, weights, nan_policy, description).without_noise()


def read_chunk(
    x: Data, y: Data, weights: Data, nan_policy: Any, at: Data, description: Description = LINES
) -> Dataset:
    """As `read_dataset`, but no row need count. The queries tell what a blank column holds."""
    table = read_table(x, "x", description=description)
    return _read_rows(x, table._replace(layout=with_kinds_of(at, table)), y, weights, nan_policy)
