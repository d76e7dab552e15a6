"""What a fit assumes of its noise: the options `noise` and `clusters`, once they are read."""

from typing import Any, NamedTuple

import numpy as np

from pysmooth._base.arguments import check_choice
from pysmooth._base.types import Data, Flags, Integers
from pysmooth._data.dataset import Dataset
from pysmooth._local.dependence.clusters import number_clusters

_KINDS = ("auto", "independent", "tied", "serial")


class Assumption(NamedTuple):
    # "auto" is "tied" where any rows tie, and may warn of serial correlation. It is never serial.
    kind: str = "auto"
    # A number for each row that counts, from 0 and without gaps.
    clusters: Integers | None = None

    @property
    def ties_share(self) -> bool:
        """Whether tied rows may share an effect."""
        return self.kind != "independent"

    def some(self, chosen: Flags) -> "Assumption":
        if self.clusters is None:
            return self
        return self._replace(clusters=np.unique(self.clusters[chosen], return_inverse=True)[1])

    def state(self) -> dict[str, Any]:
        return {"noise": self.kind, "clusters": self.clusters}

    @classmethod
    def from_state(cls, state: dict[str, Any], dataset: Dataset) -> "Assumption":
        """A pickle from before these options has neither key."""
        kind, clusters = state.get("noise", "auto"), state.get("clusters")
        if clusters is not None:
            clusters = number_clusters(clusters, len(dataset.x))
        return _checked(kind, clusters, dataset)


DEFAULT = Assumption()


def obstacle_to_serial(dataset: Dataset, clusters: Integers | None) -> str | None:
    """What keeps the rows from being one series, as the end of a sentence; None if nothing does."""
    if clusters is not None:
        return "does not combine with clusters, which already allow any correlation within one"
    if (geometry := dataset.layout.geometry) is not None:
        return f"does not combine with {' or '.join(geometry.options())}: the rows have no order"
    if dataset.layout.width > 1:
        return f"needs one column, and x has {dataset.layout.width}"
    return None


def _checked(noise: Any, clusters: Integers | None, dataset: Dataset) -> Assumption:
    kind = check_choice(noise, "noise", _KINDS)
    if kind == "serial" and (obstacle := obstacle_to_serial(dataset, clusters)):
        raise ValueError(f'noise="serial" {obstacle}')
    return Assumption(kind, clusters)


def read_assumption(dataset: Dataset, noise: Any, clusters: Data) -> Assumption:
    """`clusters` has a label for each input row, or is None."""
    if clusters is not None:
        clusters = number_clusters(clusters, len(dataset.table.values), dataset.kept)
    assumption = _checked(noise, clusters, dataset)
    # A classifier has no intervals, and its search is for the held-out Brier score.
    dated = dataset.layout.columns[0].kind == "dates" and not dataset.of_classes
    if assumption.kind == "auto" and dated and not obstacle_to_serial(dataset, clusters):
        return Assumption("serial")
    return assumption
