"""The source of rows that a fit asks for sums. Rows in memory are one chunk.

A question is a function of a `Chunk`, whose results add up over chunks. Asking it returns a
function that gives the answer. As soon as any answer is needed, a source with many chunks reads the
rows once, and answers every question that has been asked of that `Pass`. So callers should ask all
their questions first, and only then read the answers.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from pysmooth import _core
from pysmooth._base.cached import cached
from pysmooth._base.types import Floats
from pysmooth._data.columns import Column
from pysmooth._splines.families import Response, Working
from pysmooth._splines.knots import Spread
from pysmooth._splines.observations import Observations
from pysmooth._splines.random import Absorption, Effects, Factor
from pysmooth._splines.sandwich import Scores
from pysmooth._splines.terms import Term, model_matrix

Sum = TypeVar("Sum")
# Gives the links at which Fisher scoring starts.
Guess = Callable[[Observations, _core.Run], Floats]


def from_responses(observations: Observations, run: _core.Run) -> Floats:
    return observations.response.first_links()


class Position(NamedTuple):
    """The state of a fit that determines each row's link and variance."""

    terms: list[Term]
    # As `Response.parameters`.
    parameters: Floats
    # The links are the guess, if there are no coefficients. Otherwise they are the model matrix
    # times the coefficients, plus the effects, plus a share of the guess.
    coefficients: Floats | None = None
    effects: Effects | None = None
    guess: Guess = from_responses
    share_of_guess: float = 0.0
    # By row: the standard deviation that the effects leave in its link, if the family needs it.
    spreads: Floats | None = None


class Pass(Protocol):
    """All the rows, at one position."""

    position: Position
    # The absorbed random factor, which only rows in memory can have.
    factor: Factor | None

    def ask(self, question: Callable[..., Sum], *arguments: Any) -> Callable[[], Sum]:
        """Ask for the sum of `question(chunk, *arguments)`. Tuples add up entry by entry."""

    def moved(self, position: Position, run: _core.Run) -> "Pass":
        """The same rows at a position with the same terms."""


class Chunk:
    """Rows in memory, at one position. Each array is made when a question first needs it."""

    def __init__(
        self,
        observations: Observations,
        position: Position,
        run: _core.Run,
        like: "Chunk | None" = None,
    ) -> None:
        """Arrays that the chunk `like` has already computed are reused, if they are still valid.
        The links are never shared, since `release_links` lets them be overwritten."""
        self.observations, self.position, self.run = observations, position, run
        self.response: Response = observations.response.with_parameters(position.parameters)
        self._scores: tuple[Floats, Scores] | None = None
        x, terms = observations.x, position.terms
        self.matrix: _core.ModelMatrix = like.matrix if like else model_matrix(x, terms)
        self.factor: Factor | None = like.factor if like else Factor.of(terms, x)
        if like and position is like.position:
            vars(self).update(vars(like), run=run)
            vars(self).pop("links", None)

    @property
    def is_whole(self) -> bool:
        """Whether this chunk holds all the rows."""
        return len(self.observations.x) == self.response.rows

    @cached
    def links(self) -> Floats:
        position = self.position
        if position.coefficients is None:
            return position.guess(self.observations, self.run)
        links = self.matrix.multiply(position.coefficients, self.run)
        if self.factor and position.effects:
            links += self.factor.values(position.effects.values, self.observations.x)
        if position.share_of_guess:
            links += position.share_of_guess * position.guess(self.observations, self.run)
        return links

    def release_links(self) -> Floats:
        """Return the links and stop keeping them, so that their memory can be used again."""
        links = self.links
        del self.links
        return links

    @cached
    def working(self) -> Working:
        return self.response.working(self.links, self.position.spreads)

    def scores(
        self, inverse: Floats, absorption: Absorption | None, *, trimmed: bool = False
    ) -> Scores:
        """The arguments are those of `Scores`. The last result is kept."""
        if self._scores is None or self._scores[0] is not inverse:
            x, matrix = self.observations.x, self.matrix
            reduced = absorption.reduce(matrix, x) if absorption else matrix
            scores = Scores(
                reduced, self.response, self.working, inverse, self.run, trimmed=trimmed
            )
            self._scores = inverse, scores
        return self._scores[1]

    def ask(self, question: Callable[..., Sum], *arguments: Any) -> Callable[[], Sum]:
        return functools.cache(lambda: question(self, *arguments))

    def moved(self, position: Position, run: _core.Run) -> "Chunk":
        return Chunk(self.observations, position, run, self)


class Source:
    """Rows in memory. In a subclass for many chunks, `observations` is only an outline: its x spans
    each column's values, its response has no rows, and each cluster appears once."""

    # Whether a pass costs so much more than a search that a fit should make as few as it can.
    passes_are_dear = False
    # Whether the noise was found to be far larger where the rows are sparse.
    has_unequal_noise = False

    def __init__(self, observations: Observations) -> None:
        self.observations, self.rows = observations, observations.response.rows

    def at(self, position: Position, run: _core.Run) -> Pass:
        return Chunk(self.observations, position, run)

    def spreads(self, wanted: set[int], columns: Sequence[Column]) -> dict[int, Spread]:
        x, bounds = self.observations.x, _core.column_bounds(self.observations.x)
        return {j: Spread.of(x, j, columns[j].period, bounds[:, j]) for j in wanted}

    def with_tied_clusters(self, column: int) -> "Source":
        """The same rows, with each set of ties in this column as a cluster."""
        clusters = np.unique(self.observations.x[:, column], return_inverse=True)[1]
        return Source(self.observations._replace(clusters=clusters))
