"""What a `loess` is given: its rows, and its options in scikit-misc's two groups."""

import dataclasses
from collections.abc import Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np

from pysmooth._base.arguments import check_choice, check_integer, check_positive
from pysmooth._base.public import exported_by
from pysmooth._base.types import Data, Floats
from pysmooth._data.layout import restore_layout
from pysmooth._data.reader import check_same_rows
from pysmooth._data.tables import read_numbers, read_queries, read_table, require_complete
from pysmooth._models.polynomial.fit import check_iterations
from pysmooth._windows.window import check_degree

Family: TypeAlias = Literal["gaussian", "symmetric"]
Surface: TypeAlias = Literal["interpolate", "direct"]
Statistics: TypeAlias = Literal["approximate", "exact"]
Trace: TypeAlias = Literal["wait.to.decide", "exact", "approximate"]


def _read_column(values: Data, name: str, count: int) -> Floats:
    table = require_complete(read_numbers(values, name), name)
    if table.shape[1] != 1:
        raise ValueError(f"{name} must have shape ({count},); got {table.shape}")
    check_same_rows(count, len(table), name)
    return table[:, 0]


@exported_by("pysmooth.compat")
class loess_inputs:
    """A copy of the rows of a `loess`: `x`, `y` and `weights`, with `n` rows and `p` columns."""

    def __init__(self, x: Data, y: Data, weights: Data = None) -> None:
        table = read_table(x, "x")
        points, layout = require_complete(table, "x"), table.layout
        # The layout is kept as plain values, so that a pickle names no private class.
        names = layout.names if layout.width > 1 else None
        self._layout = layout.flat, names, layout.kinds, layout.origins, layout.zoned
        self.n, self.p = points.shape
        if self.n < 2:
            raise ValueError(f"x must have two rows or more; got {self.n}")
        self.x: Floats = points[:, 0] if self.p == 1 else points
        self.y = _read_column(y, "y", self.n)
        self.weights = np.ones(self.n)
        if weights is not None:
            self.weights = _read_column(weights, "weights", self.n)
        if self.weights.min() < 0 or not self.weights.any():
            raise ValueError(
                f"weights must not be negative, nor all zero; the least is {self.weights.min()}"
            )

    def _read_queries(self, newdata: Data) -> Floats:
        """The queries as (m, p) numbers, in the order and the units of the columns of `x`."""
        return read_queries(newdata, restore_layout(self.p, *self._layout), "newdata")[0].values


@exported_by("pysmooth.compat")
@dataclasses.dataclass(slots=True)
class loess_model:
    """The options of a `loess` that describe its model. They may be changed before `fit`."""

    p: int
    family: Family = "gaussian"
    span: float = 0.75
    degree: int = 2
    normalize: bool = True
    parametric: bool | Sequence[bool] = False
    drop_square: bool | Sequence[bool] = False

    def _check(self) -> None:
        check_choice(self.family, "family", get_args(Family))
        check_positive(self.span, "span")
        check_degree(check_integer(self.degree, "degree", low=0, high=2), self.p)
        for name in ("parametric", "drop_square"):
            if np.any(getattr(self, name)):
                raise ValueError(
                    f"{name} is not supported, and must be False; for a model that is linear in "
                    "some columns, use pysmooth.varying_coefficients"
                )


@exported_by("pysmooth.compat")
@dataclasses.dataclass(slots=True)
class loess_control:
    """The options of a `loess` that describe its computation. They may be changed before `fit`."""

    surface: Surface = "interpolate"
    statistics: Statistics = "approximate"
    trace_hat: Trace = "wait.to.decide"
    iterations: int = 4
    cell: float = 0.2

    def _check(self) -> None:
        check_choice(self.surface, "surface", get_args(Surface))
        check_choice(self.statistics, "statistics", get_args(Statistics))
        check_choice(self.trace_hat, "trace_hat", get_args(Trace))
        check_iterations(self.iterations)
        check_positive(self.cell, "cell")
