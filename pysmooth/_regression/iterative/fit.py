"""What a local likelihood and a local quantile fit have in common."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.arguments import check_fraction
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Floats, Integers
from pysmooth._data.dataset import Dataset
from pysmooth._engine.sums import count_terms
from pysmooth._local.dependence.clusters import number_clusters
from pysmooth._local.inference.interval import Interval
from pysmooth._regression.base import Shared
from pysmooth._regression.windowed import MOST_TERMS, Options, WindowedFit


def clusters_from_state(state: dict[str, Any], dataset: Dataset) -> Integers | None:
    clusters = state["clusters"]
    return None if clusters is None else number_clusters(clusters, len(dataset.x))


class IterativeFit(WindowedFit):
    def __init__(self, shared: Shared, options: Options) -> None:
        super().__init__(shared)
        self._options = options

    def _degrees(self, at: Floats | None, run: _core.Run) -> NDArray[np.int8]:
        raise NotImplementedError

    def _limits(self, at: Floats | None, tail: float, run: _core.Run) -> Floats:
        """The fields of an `Interval`, (m, r, ..., 4)."""
        raise NotImplementedError

    def _held_out_residuals(self, run: _core.Run) -> Floats:
        raise ValueError(
            f"prediction_interval is not built for a {self._kind} fit; for the range of a new row, "
            "use local_quantile with two levels, such as q=[0.025, 0.975]"
        )

    def _answer(self, at: Data, label: str, find: Callable[[Floats | None, _core.Run], Any]) -> Any:
        """`find` gives (m, r, ...), and the r axis goes if y had none."""

        def evaluate(points: Floats | None) -> Any:
            values = find(points, run)
            return values[:, 0] if self._responses.layout.flat else values

        with self._shared.settings.running(label) as run, np.errstate(all="ignore"):
            return self._dataset.answer(at, evaluate)

    @property
    def _center_degree(self) -> int:
        """One more than the fit's, unless that makes too many terms."""
        more = self.degree + 1
        return more - (count_terms(self._dataset.layout.dim, more) > MOST_TERMS)

    def _interval(self, at: Data, level: float, advice: str) -> Interval:
        tail, counts = 1 - check_fraction(level, "level"), np.zeros(2, dtype=np.int64)

        def find(points: Floats | None, run: _core.Run) -> Floats:
            limits = self._limits(points, tail, run)
            counts[:] += np.isnan(limits).any(axis=tuple(range(1, limits.ndim))).sum(), len(limits)
            return limits

        fields = np.moveaxis(self._answer(at, "intervals", find), -1, 0)
        if counts[0]:
            warn(f"{counts[0]} of {counts[1]} intervals are NaN: {advice}")
        return Interval(*(field.copy() for field in fields))

    def local_degree(self, at: Data = None) -> Integers:
        """The highest degree fitted in full at each query; -1 where it is empty or missing.

        Examples
        --------
        >>> x, y = [0, 1, 2, 10, 11, 12], [0, 1, 0, 0, 1, 1]
        >>> fit = ps.local_likelihood(x, y, family="binomial", bandwidth=3, kernel="uniform")
        >>> fit.local_degree([1, 6, 11])
        array([ 1, -1,  0])
        """

        def evaluate(points: Floats | None) -> Integers:
            return np.maximum(self._degrees(points, run), -1).astype(np.int64)

        with self._shared.settings.running("local_degree") as run:
            result: Integers = self._dataset.answer(at, evaluate, -1)
        return result

    @property
    def cv_score(self) -> float | None:
        """The search's lowest weighted mean held-out deviance or check loss, or None."""
        return super().cv_score
