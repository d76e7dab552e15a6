"""The response on the scale of its link, and the least-squares problem of each step of scoring."""

import math
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._data.scales import standardise
from pysmooth._noise.families import FAMILIES, likelihood_terms, sufficient_statistics

FAMILY_NAMES = ("gaussian", *FAMILIES)
# A row keeps this share of an ordinary row's weight when its mean runs off to a bound.
_LEAST_INFORMATION = 1e-10


class Working(NamedTuple):
    """The weights, or None for ones, and the responses whose fit is the next link."""

    weights: Floats | None
    y: Floats
    deviance: float = 0.0


class Response:
    """Links are stored as (link − origin) / unit, which keeps their squares within the floats."""

    def __init__(self, dataset: Rows, family: str) -> None:
        assert dataset.y is not None
        self.weights, self.family, y = dataset.weights, FAMILIES.get(family), dataset.y[:, 0]
        if self.family is None:
            self.origin, self.unit = standardise(y)
            self.y, self.overall, self.binary = y / self.unit - self.origin / self.unit, 0.0, False
            return
        statistics, units = sufficient_statistics(dataset, self.family)
        self.origin, self.unit = math.log(units[0]), 1.0
        # As in csrc/iterative/families.hpp.
        self._values = np.ascontiguousarray(statistics[:, 0])
        a, b = np.average(self._values, axis=0, weights=self.weights)
        if min(a, b) == 0:
            raise ValueError(
                f"y has no {'failures' if b else 'events'}, so with family={family!r} no effect "
                "can be estimated"
            )
        self.overall = math.log(b) - math.log(a)
        # Single trials cannot be over-dispersed.
        self.binary = self.family.bounded and bool(np.isin(self._values, (0, 1)).all())
        size = self._values.sum(axis=1) if self.family.bounded else self._values[:, 0]
        usual = a * b / (a + b) ** 2 if self.family.bounded else b / a if self.family.counts else 1
        # Each row's information at the overall mean, up to that of one event.
        self.usual_information = np.minimum(size * usual, 1)

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def working(self, links: Floats, run: _core.Run) -> Working:
        if self.family is None:
            return Working(self.weights, self.y)
        scores, _, information, deviances = likelihood_terms(self.family, links, self._values, run)
        information = np.maximum(information, _LEAST_INFORMATION * self.usual_information)
        deviance = float(self.weighted(deviances).sum())
        return Working(self.weighted(information), links + scores / information, deviance)

    def means(self, links: Floats, run: _core.Run, *, slopes: bool = False) -> Floats:
        """Or their derivatives by the stored links."""
        if self.family is None:
            return np.full_like(links, self.unit) if slopes else self.origin + self.unit * links
        means = _core.invert_links(self.family.code, np.ascontiguousarray(links), run, slopes)
        return means * 2.0 ** round(self.origin / math.log(2))
