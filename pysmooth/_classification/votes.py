"""Nearest-neighbour votes among many classes, without an array of rows × classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_choice
from pysmooth._base.progress import Settings
from pysmooth._base.types import Floats
from pysmooth._classification.ballots import BATCH_ENTRIES, Ballots
from pysmooth._classification.classes import class_codes
from pysmooth._classification.vote_scores import VoteScorer
from pysmooth._core import Locations
from pysmooth._data.rows import Rows
from pysmooth._models.knn.fit import NeighborsFit
from pysmooth._models.knn.search import search_k
from pysmooth._neighbors.index import check_k
from pysmooth._select.held_out import HeldOut

# Up to this many classes, a regression on their indicators is used instead. It needs memory for
# each row and class, but unlike a vote it does not visit each of the k neighbours.
MOST_INDICATORS = 100


class NeighborVotes:
    """Equal to `knn_regression` on the indicators. The rows' responses are class codes."""

    _kind = NeighborsFit._kind

    def __init__(self, rows: Rows, settings: Settings, k: Any) -> None:
        self._x, self._k = rows.x, check_k(k, len(rows.x))
        with settings.running("fitting") as run:
            locations = Locations(rows.x, run)
            self._ballots = Ballots(
                locations, rows.layout.geometry, class_codes(rows), rows.weights, run
            )

    def batches(self, at: Floats | None) -> Iterator[Floats]:
        """Split the queries into one or more batches whose probabilities fit in memory."""
        points, step = self._x if at is None else at, BATCH_ENTRIES // self._ballots.classes + 1
        return (points[start : start + step] for start in range(0, len(points) or 1, step))

    def _predict(self, at: Floats | None, run: _core.Run) -> Floats:
        return self._ballots.probabilities(self._x if at is None else at, self._k, None, run)

    def _parameters(self) -> dict[str, Any]:
        return {"k": self._k}

    _state = _parameters


def fit_votes(rows: Rows, settings: Settings, *, k: Any) -> NeighborVotes:
    if isinstance(k, str):
        check_choice(k, "k", ("auto",))
        with settings.searching("choosing k") as (run, tick), np.errstate(under="ignore"):
            data = HeldOut(rows, run)
            k = search_k(VoteScorer(data, run), len(data.x), tick)[0]
    return NeighborVotes(rows, settings, k)
