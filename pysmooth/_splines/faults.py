"""Finds the effects that the rows cannot determine."""

from typing import NamedTuple

import numpy as np

from pysmooth._base.types import Floats, Integers
from pysmooth._splines.rank import independent_columns
from pysmooth._splines.terms import Role
from pysmooth._splines.working_model import WorkingModel

# An unpenalised coefficient is taken to diverge once its variance has grown by this factor.
_RUNAWAY_VARIANCE = 1e6
# A diverging coefficient's variance grows by about e in each step. Growth by this factor marks one
# that may be diverging.
_GROWTH_PER_STEP = 1.5


class Faults(NamedTuple):
    converged: bool
    # By term: places among its prior's `parametric` coordinates that repeat earlier ones.
    repeated: list[Integers]
    # Likewise, the places of the coordinates that separate the outcomes.
    separating: list[Integers]

    @property
    def is_settled(self) -> bool:
        """Whether further steps would leave every coefficient where it is."""
        return self.converged and not any(map(len, self.separating))


def drop_repeats(model: WorkingModel) -> list[Integers]:
    """Find the parametric coordinates that are collinear with earlier ones, taking smooth terms
    before linear ones. Those without a penalty are then held at 0."""
    model.solve()
    system, terms = model.system, model.terms
    order = sorted(range(len(terms)), key=lambda j: not terms[j].splines)
    own = {j: system.priors[j].parametric + system.coordinates[j].start for j in order}
    chosen = np.concatenate([[0], *own.values()]) + 1
    repeats = np.zeros(len(system.fixed), dtype=bool)
    products = model.posterior.equations.products
    repeats[chosen - 1] = ~independent_columns(products[np.ix_(chosen, chosen)])
    unpenalised = ~system.penalties.any(axis=0)
    for j, one in enumerate(model.smoothing):
        model.smoothing[j] = one._replace(dropped=np.flatnonzero((repeats & unpenalised)[own[j]]))
    return [np.flatnonzero(repeats[own[j]]) for j in range(len(terms))]


class Separation:
    """Detects separation by tracking the variances of the parametric coordinates over the steps."""

    def __init__(self, model: WorkingModel, separable: bool) -> None:
        self._model, self._separable = model, separable
        self._first = self._variances()
        self._last = np.concatenate(self._first)

    def _variances(self) -> list[Floats]:
        variances, system = self._model.posterior.inverse.diagonal(), self._model.system
        pairs = zip(system.coordinates, system.priors, strict=True)
        return [variances[own][prior.parametric] for own, prior in pairs]

    def is_undecided(self) -> bool:
        """Whether some coefficient may be diverging, but has not yet reached the threshold. Call
        this once after each step."""
        before, self._last = self._last, np.concatenate(self._variances())
        near = self._last <= _RUNAWAY_VARIANCE * np.concatenate(self._first)
        return self._separable and bool(((self._last > _GROWTH_PER_STEP * before) & near).any())

    def find(self) -> list[Integers]:
        """For each term, the parametric coordinates that separate the outcomes. A smooth term does
        so if its line has the smallest penalty that is allowed."""
        found, model = [], self._model
        by_term = model.searches, model.smoothing, self._first, self._variances()
        for search, one, first, last in zip(*by_term, strict=True):
            lower, upper, _ = search.limits(one.degree)
            lines = np.array(search.priors[one.degree].roles) == Role.LINE
            stopped = ((one.logs <= lower) & (lower < upper) & lines).any()
            running = (last > _RUNAWAY_VARIANCE * first) | stopped
            found.append(np.flatnonzero(running & self._separable))
        return found
