"""Reads one chunk of a spline's rows, in the columns that all the chunks share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.containers import is_instance
from pysmooth._data.labels import encode_labels
from pysmooth._data.layout import NUMBERS, Layout
from pysmooth._data.pairing import check_paired
from pysmooth._data.reader import read_beside, require_one_response
from pysmooth._data.rounding import Constant, without_rounding
from pysmooth._data.rows import Rows
from pysmooth._data.tables import Table, read_queries
from pysmooth._noise.families import check_responses, per_unit


class Part(NamedTuple):
    """A chunk that has at least one row that counts."""

    rows: Rows
    # With clusters: the chunk's distinct labels, and an index into them for each row that counts.
    labels: list[Any]
    places: Integers | None

    @property
    def weights(self) -> Floats | None:
        """The weights as the user gave them, so that all chunks share one scale."""
        weights = self.rows.weights
        return None if weights is None else np.ldexp(weights, self.rows.log2_weight_unit)


def encode_chunk(labels: Data, name: str) -> tuple[NDArray[Any], Integers]:
    """As `encode_labels`, but a pandas series is factorised first, which avoids making a Python
    object for each row."""
    if not is_instance(labels, "pandas", "Series"):
        return encode_labels(labels, name)
    codes, distinct = labels.factorize()
    found, places = encode_labels(distinct, name)
    return found, np.append(places, -1)[codes]


def _read_points(x: Data, layout: Layout) -> Table:
    """Read a chunk of x. Every pass does this again, so for speed only the distinct values of a
    frame's categories are converted."""
    plain = list(layout.columns)
    if is_instance(x, "pandas", "DataFrame"):
        x = x.copy(deep=False)
        for j in layout.categories:
            codes, distinct = x.iloc[:, j].factorize()
            stored = read_queries(distinct, layout.only(j)._replace(zoned=None), "x")[0].values
            x.isetitem(j, np.append(stored, np.nan)[codes])
            plain[j] = NUMBERS
    table = read_queries(x, layout._replace(columns=tuple(plain)), "x")[0]
    return table._replace(layout=layout)


def _as_outcomes(y: Data, layout: Layout) -> Table:
    levels, codes = encode_chunk(y, "y")
    values = np.array([*(str(level) == layout.event for level in levels.tolist()), np.nan])[codes]
    return Table(values[:, None], layout, missing if (missing := codes < 0).any() else None)


class Reader(NamedTuple):
    # The function's name, for messages.
    estimator: str
    layout: Layout
    # The layout of y, if it holds two levels instead of numbers.
    outcomes: Layout | None
    family: str
    nan_policy: str
    # Trials or exposure, if one number stands for all rows.
    scalars: dict[str, Data]
    # The columns that are constant over all the chunks, up to rounding error.
    constants: tuple[Constant, ...] = ()

    def read(self, parts: dict[str, Data]) -> Part | None:
        given = self.scalars | parts
        x, y = given.pop("x"), given.pop("y")
        if np.shape(x)[:1] == np.shape(y)[:1] == (0,):
            return None
        check_paired(**parts)
        table = _read_points(x, self.layout)
        table = table._replace(values=without_rounding(table.values, list(self.constants)))
        y = _as_outcomes(y, self.outcomes) if self.outcomes else y
        labels, places = [], None
        if "clusters" in given:
            found, places = encode_chunk(given["clusters"], "clusters")
            labels, given["clusters"] = found.tolist(), np.ma.masked_less(places, 0)
        rows = read_beside(table, None, y, self.nan_policy, given)
        require_one_response(rows, self.estimator)
        if len(rows.x) == 0:
            return None
        if rows.sizes is not None and not (rows.sizes > 0).any():
            check_responses(rows.y, rows.sizes, self.family)
            return None
        rows = rows if self.family == "gaussian" else per_unit(rows, self.family)
        return Part(
            rows, labels, places if places is None or rows.kept is None else places[rows.kept]
        )
