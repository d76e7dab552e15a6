"""The response under each family, and the least-squares problem of a step of Fisher scoring.

Everything is stored in units in which a row of average weight has an information of about 1, and
the link is near 0. So the solver's bounds and tolerances do not depend on the user's units.
"""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._data.scales import power_of_two_above, standardise

# In a step of scoring, links are held within this distance of 0, so that no weight vanishes.
_FARTHEST_LINK = 60.0


class Working(NamedTuple):
    """The next links are the weighted fit of the present ones plus these residuals."""

    # None stands for ones.
    weights: Floats | None
    residuals: Floats
    # Up to a constant.
    deviance: float = 0.0


class Response:
    """The Gaussian, and the base of the other families. A link is origin + unit·(stored link)."""

    name: ClassVar[str] = "gaussian"
    # Whether the working weights and responses depend on the links.
    iterative: ClassVar[bool] = False
    # Whether y counts events, so that the mean sets the least variance.
    counts: ClassVar[bool] = False

    origin, unit = 0.0, 1.0
    # The stored value of a dispersion of 1 is the square of this.
    nominal_scale = 1.0
    # Whether every row is a single trial, which cannot be over-dispersed.
    binary = False

    def __init__(self, y: Floats, weights: Floats | None, sizes: Floats | None) -> None:
        """`y` is per unit of `sizes`, which are the trials or the exposure."""
        equal = weights is None or weights.min() == weights.max()
        self.weights = None if weights is None or equal else weights / weights.mean()
        self.y = self._store(y, np.ones(1) if sizes is None else sizes)

    def _store(self, y: Floats, sizes: Floats) -> Floats:
        self.origin, self.unit = standardise(y)
        self.nominal_scale = 1 / self.unit
        return y / self.unit - self.origin / self.unit

    @property
    def nominal_dispersion(self) -> float:
        return self.nominal_scale * self.nominal_scale

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def average(self, values: Floats) -> float:
        return float(self.weighted(values).mean())

    def first_links(self) -> Floats:
        return self.y

    def working(self, links: Floats) -> Working:
        return Working(self.weights, self.y - links)

    def means(self, links: Floats) -> Floats:
        """In the user's units."""
        return self.origin + self.unit * links

    def slopes(self, links: Floats) -> Floats:
        """The derivatives of `means`."""
        return np.full_like(links, self.unit)

    def skewness(self, links: Floats, working: Working) -> float:
        """The mean of V′(μ)(y − μ)/V(μ), by which Fletcher (2012) corrects Pearson's dispersion."""
        return 0.0


class _Counts(Response):
    iterative, counts = True, True

    def _set_sizes(self, sizes: Floats, information: float) -> None:
        """`information` is that of a unit of size at the overall mean."""
        largest = power_of_two_above(sizes.max())
        typical = self.average(sizes / largest) * information
        self._sizes, self.nominal_scale = sizes / largest / typical, (typical * largest) ** -0.5

    def _refuse_one_outcome(self, missing: str) -> None:
        raise ValueError(
            f"y has no {missing}, so with family={self.name!r} no effect can be estimated"
        )

    def _shrunk(self, overall: float, events_per_size: float) -> Floats:
        """The responses, drawn towards their overall mean by half an event."""
        prior = 0.5 * self.nominal_dispersion / events_per_size
        return (self.y * self._sizes + prior * overall) / (self._sizes + prior)


class Binomial(_Counts):
    name = "binomial"

    def _store(self, y: Floats, sizes: Floats) -> Floats:
        relative = sizes / sizes.max()
        self._overall = self.average(y * relative) / self.average(relative)
        if y.max() == 0 or y.min() == 1:
            self._refuse_one_outcome("failures" if y[0] else "events")
        self._set_sizes(sizes, max(self._overall * (1 - self._overall), 1e-100))
        self.binary = bool((sizes == 1).all() and ((y == 0) | (y == 1)).all())
        return y

    def first_links(self) -> Floats:
        chances = self._shrunk(self._overall, max(min(self._overall, 1 - self._overall), 1e-100))
        chances = np.clip(chances, 1e-15, 1 - 1e-15)
        return np.asarray(np.log(chances / (1 - chances)))

    def working(self, links: Floats) -> Working:
        links = np.clip(links, -_FARTHEST_LINK, _FARTHEST_LINK)
        odds_against, failures, sizes = np.exp(-links), 1 - self.y, self.weighted(self._sizes)
        total = 1 + odds_against
        deviance = 2 * float((sizes * (np.log(total) + failures * links)).sum())
        residuals = total * (self.y - failures / odds_against)
        return Working(sizes * odds_against / (total * total), residuals, deviance)

    def means(self, links: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-links)))

    def slopes(self, links: Floats) -> Floats:
        return self.means(links) * self.means(-links)

    def skewness(self, links: Floats, working: Working) -> float:
        return self.average((1 - 2 * self.means(links)) * working.residuals)


class _LogLink(Response):
    iterative = True

    def _in_unit_of_mean(self, y: Floats, sizes: Floats) -> Floats:
        largest, relative = power_of_two_above(y.max()), sizes / sizes.max()
        self._overall = self.average(y / largest * relative) / self.average(relative) * largest
        self.origin = math.log(self._overall)
        return y / self._overall

    def means(self, links: Floats) -> Floats:
        return np.minimum(np.exp(links) * self._overall, np.finfo(np.float64).max)

    def slopes(self, links: Floats) -> Floats:
        return self.means(links)


class Poisson(_Counts, _LogLink):
    name = "poisson"

    def _store(self, y: Floats, sizes: Floats) -> Floats:
        if y.max() == 0:
            self._refuse_one_outcome("events")
        stored = self._in_unit_of_mean(y, sizes)
        self._set_sizes(sizes, self._overall)
        self._sizes = self._sizes * self._overall
        return stored

    def first_links(self) -> Floats:
        return np.log(np.maximum(self._shrunk(1, 1), math.exp(-_FARTHEST_LINK)))

    def working(self, links: Floats) -> Working:
        links = np.clip(links, -_FARTHEST_LINK, _FARTHEST_LINK)
        means, sizes = np.exp(links), self.weighted(self._sizes)
        deviance = 2 * float((sizes * (means - self.y * links)).sum())
        return Working(sizes * means, self.y / means - 1, deviance)

    def skewness(self, links: Floats, working: Working) -> float:
        return self.average(working.residuals)


class Gamma(_LogLink):
    name = "gamma"

    def _store(self, y: Floats, sizes: Floats) -> Floats:
        return self._in_unit_of_mean(y, sizes)

    def first_links(self) -> Floats:
        return np.log(np.maximum(self.y, math.exp(-_FARTHEST_LINK)))

    def working(self, links: Floats) -> Working:
        links = np.clip(links, -_FARTHEST_LINK, _FARTHEST_LINK)
        ratios = self.y * np.exp(-links)
        return Working(self.weights, ratios - 1, 2 * float(self.weighted(ratios + links).sum()))


FAMILIES = {family.name: family for family in (Response, Binomial, Poisson, Gamma)}
