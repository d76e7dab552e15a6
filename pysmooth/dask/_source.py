"""Rows in chunks, as a source of the sums that a spline asks for; see `_splines.source`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.runtime import make_run
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.columns import Column
from pysmooth._data.rows import Rows
from pysmooth._splines.families import FAMILIES
from pysmooth._splines.knots import Spread
from pysmooth._splines.observations import Observations
from pysmooth._splines.random import Factor
from pysmooth._splines.source import Chunk, Position, Source, Sum
from pysmooth._splines.sums import count_clusters
from pysmooth._splines.totals import Totals
from pysmooth.dask._partitions import Partitions
from pysmooth.dask._reader import Part, Reader
from pysmooth.dask._survey import Survey

# The limit on clusters times coefficients. Each pair has two sums, so a chunk's sums take at most
# 64 MB.
_MOST_CLUSTER_SUMS = 1 << 22

Question = tuple[Callable[..., Any], tuple[Any, ...]]


class ReadChunk(Chunk):
    """A chunk that also holds its rows in the user's units."""

    rows: Rows


class Task(NamedTuple):
    """Turns a chunk's arguments into observations, and answers questions about them."""

    reader: Reader
    totals: Totals
    dispersion: float | None
    workers: int | None
    # Each cluster's number, by its label.
    numbers: dict[Any, int] | None = None
    # The column whose ties are the clusters, and its values in ascending order.
    ties: tuple[int, Floats] | None = None

    def _clusters(self, part: Part) -> Integers | None:
        if self.ties is not None:
            return np.searchsorted(self.ties[1], part.rows.x[:, self.ties[0]])
        if self.numbers is None:
            return None
        # A label has no number if none of its rows counts, so the -1 is never selected.
        return np.array([self.numbers.get(label, -1) for label in part.labels])[part.places]

    def answer(
        self, position: Position, questions: list[Question], _: int, parts: dict[str, Data]
    ) -> tuple[Any, ...] | None:
        """The number of rows, and the answer to each question."""
        if (part := self.reader.read(parts)) is None:
            return None
        rows, family = part.rows, FAMILIES[self.reader.family]
        response = family(rows.y[:, 0], part.weights, rows.sizes, self.totals)
        observations = Observations(rows.x, response, self.dispersion, self._clusters(part))
        chunk = ReadChunk(observations, position, make_run(self.workers))
        chunk.rows = rows
        return len(rows.x), *(question(chunk, *arguments) for question, arguments in questions)


class ChunkedPass:
    factor: Factor | None = None

    def __init__(self, partitions: Partitions, task: Task, position: Position) -> None:
        self._partitions, self._task, self.position = partitions, task, position
        self._waiting: list[Question] = []
        self._answers: list[Any] = []

    def _read_rows(self) -> None:
        answer = functools.partial(self._task.answer, self.position, self._waiting)
        count, *answers = self._partitions.add_up(answer) or [0]
        if count != self._task.totals.rows:
            raise ValueError(
                f"the chunks had {self._task.totals.rows:,} rows, and now have {count:,}; they are "
                "read several times, so seed any random choice among them, or persist() them"
            )
        self._waiting, self._answers = [], self._answers + answers

    def ask(self, question: Callable[..., Sum], *arguments: Any) -> Callable[[], Sum]:
        place = len(self._answers) + len(self._waiting)
        self._waiting.append((question, arguments))

        def answer() -> Any:
            if place >= len(self._answers):
                self._read_rows()
            return self._answers[place]

        return answer

    def moved(self, position: Position, run: _core.Run) -> "ChunkedPass":
        if position is self.position:
            return self
        return ChunkedPass(self._partitions, self._task, position)


class ChunkedSource(Source):
    passes_are_dear = True

    def __init__(
        self, observations: Observations, partitions: Partitions, task: Task, survey: Survey
    ) -> None:
        super().__init__(observations)
        self._partitions, self._task, self._survey = partitions, task, survey
        # Keyed by the id of the coefficients, so that all questions about one solution share a
        # pass.
        self._passes: dict[int, ChunkedPass] = {}

    def _refuse_ties(self, column: int) -> None:
        raise ValueError(
            f"rows that tie in {self._task.reader.layout.label(column)} share an effect, and for "
            "data in chunks, noise cannot allow for that among so many values; round that column, "
            'pass coarser labels as clusters, or pass noise="independent" to accept narrower limits'
        )

    def _check_clusters(self, position: Position) -> None:
        count, width = count_clusters(self.observations), sum(t.width for t in position.terms)
        if count * width <= _MOST_CLUSTER_SUMS:
            return
        if self._task.ties is not None:
            self._refuse_ties(self._task.ties[0])
        raise ValueError(
            f"clusters may mark at most {_MOST_CLUSTER_SUMS // width:,} clusters for data in "
            f"chunks and {width:,} coefficients; got {count:,}. Merge them into larger ones"
        )

    def at(self, position: Position, run: _core.Run) -> ChunkedPass:
        self._check_clusters(position)
        new = ChunkedPass(self._partitions, self._task, position)
        if position.coefficients is None:
            return new
        return self._passes.setdefault(id(position.coefficients), new)

    def spreads(self, wanted: set[int], columns: Sequence[Column]) -> dict[int, Spread]:
        found = {}
        for j in wanted:
            values = self._survey.columns[j]
            spread = Spread.of_values(values.with_bounds, j, columns[j].period)
            found[j] = spread._replace(distinct=min(values.distinct, self.rows), rows=self.rows)
        return found

    def with_tied_clusters(self, column: int) -> "ChunkedSource":
        if not (values := self._survey.columns[column]).complete:
            self._refuse_ties(column)
        return ChunkedSource(
            self.observations._replace(clusters=np.arange(len(values.kept))),
            self._partitions,
            self._task._replace(ties=(column, values.kept)),
            self._survey,
        )
