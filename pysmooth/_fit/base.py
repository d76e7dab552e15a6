"""The base class of all fits: how they answer queries, plot, and declare results for `by=`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.frozen import Frozen, brief
from pysmooth._base.progress import Settings
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Flags, Floats
from pysmooth._data.queries import Queries, read_at
from pysmooth._data.rows import Rows
from pysmooth._data.tables import Table, query_source
from pysmooth._fit.frames import Columns

if TYPE_CHECKING:
    from pysmooth._plot.options import Picture, PlotOptions

# Takes (m, d) points without missing values, or None for the rows that count. The first axis of its
# result has an entry for each.
Evaluate = Callable[[Floats | None, _core.Run], NDArray[Any]]
# Warns of results that are NaN. It takes their mask, which leaves out queries with missing values.
Explain = Callable[[Flags], None]


def count_and_advise(what: str, advice: str) -> Explain:
    """An `Explain` that counts the queries with a NaN result, and adds this advice."""

    def explain(missing: Flags) -> None:
        count = missing.reshape(len(missing), -1).any(axis=1).sum()
        warn(f"{count} of {len(missing)} {what} are NaN: {advice}")

    return explain


class Joined(NamedTuple):
    """Queries with other per-query arguments appended as columns, and the remaining options."""

    queries: Queries
    options: dict[str, Any]


class Fit(Frozen):
    """The base of regressions, densities and classifiers."""

    _rows: Rows
    _settings: Settings

    # The next three tuples name the members whose results a `GroupedFit` gathers into arrays. Every
    # other public member gives a dict by label. First, the methods whose first parameter is `at`:
    _by_query: ClassVar[tuple[str, ...]] = ()
    # The properties that have an entry for each input row:
    _by_row: ClassVar[tuple[str, ...]] = ()
    # The methods whose result has the same shape in every group:
    _stacked: ClassVar[tuple[str, ...]] = ()

    # The method that gives the estimates of `to_frame`.
    _estimates: ClassVar[str] = "predict"
    # The options of `plot` that `_picture` takes.
    _picture_options: ClassVar[tuple[str, ...]] = ()

    @property
    def _model_class(self) -> "type[Fit]":
        """The class whose public members this fit has."""
        return type(self)

    def _answer(
        self,
        at: Data,
        label: str,
        evaluate: Evaluate,
        *,
        blank: float = np.nan,
        explain: Explain | None = None,
    ) -> Any:
        """Read the user's queries, evaluate them under a progress bar of this label, and give the
        results their shape. A query with a missing value gets `blank`."""
        with self._settings.running(label) as run:
            if explain is None:
                return self._rows.answer(at, lambda points: evaluate(points, run), blank)
            missing: list[Flags] = []

            def noting_nan(points: Floats | None) -> NDArray[Any]:
                missing.append(np.isnan(values := evaluate(points, run)))
                return values

            result = self._rows.answer(at, noting_nan, blank)
        if any(part.any() for part in missing):
            explain(np.concatenate(missing))
        return result

    def _read_queries(self, at: Data, options: dict[str, Any]) -> Queries:
        """Read the queries of a method with these options, so that they can be split among
        groups."""
        return read_at(at, self._rows.layout)

    def _joined(
        self, name: str, at: Data, rows: Table, /, *arguments: Any, **options: Any
    ) -> Joined | None:
        """Append to the queries those arguments of the method `name` that have an entry for each
        query, so that both can be split among groups together.

        Returns None if the method has no such arguments. Without `at`, the queries are the `rows`.
        """
        return None

    def _frame_queries(self, at: Data, term: Any) -> tuple[Table | None, Columns]:
        """The queries of `to_frame`, or None for the rows, and their columns in the frame."""
        if term is not None:
            raise ValueError(f"term does not apply to a {self._model_class.__name__}; leave it out")
        layout = self._rows.layout
        if layout.sparse_width:
            raise ValueError("to_frame cannot be combined with sparse rows; use predict")
        if at is None:
            return None, Columns.stored(self._rows.table.values, layout)
        source = query_source(at, layout, "at")
        table = read_at(source, layout).table
        return table, Columns.given(source, range(layout.width), layout, layout)

    @property
    def _part_labels(self) -> Sequence[Any] | None:
        """Labels for the several estimates at one query and response, such as quantile levels."""
        return None

    def _adjusted(self, name: str, at: Data, result: Any) -> Any:
        """Correct the result of the method `name`, where that needs the queries as the user gave
        them."""
        return result

    def _picture(self, run: _core.Run) -> "Picture":
        """What `plot` draws."""
        raise NotImplementedError

    def _plot(self, ax: Any, options: "PlotOptions", **own: Any) -> Any:
        with self._settings.running("plotting") as run:
            return self._picture(run, **own).draw(ax, options, run)

    def _parameters(self) -> dict[str, Any]:
        """What the repr shows."""
        raise NotImplementedError

    @property
    def _row_count(self) -> int:
        return len(self._rows.x)

    def __repr__(self) -> str:
        shown = {"n": self._row_count, "d": self._rows.x.shape[1]} | self._parameters()
        if (responses := self._rows.responses) and responses.layout.event is not None:
            shown["event"] = responses.layout.event
        listed = ", ".join(f"{name}={brief(value)}" for name, value in shown.items())
        return f"{self._model_class.__name__}({listed})"
