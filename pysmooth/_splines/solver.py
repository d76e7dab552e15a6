"""Fits given terms: Fisher scoring, with the smoothing chosen on each step's working model.

That is the performance iteration of Gu (1992). A step passes over the rows once for their
cross-products, and all else is done on those. `_splines.scoring` asks the rows, and
`_splines.working_model` does the rest. This module decides what is done when.
"""

import math
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._splines.dependence import Products
from pysmooth._splines.faults import Faults, Separation, drop_repeats
from pysmooth._splines.monotone import Constraints, nearest_allowed
from pysmooth._splines.scoring import Scoring
from pysmooth._splines.search import TermSearch
from pysmooth._splines.solution import Solution
from pysmooth._splines.source import Pass, Position, Source
from pysmooth._splines.sums import cross_products
from pysmooth._splines.working_model import ROUGH_TOLERANCE, WorkingModel

# The most steps in a round of Fisher scoring. A fit that uses a sandwich may take a second round.
_MOST_STEPS = 100
# In the first round, a term's dispersion keeps this share of its last value, on the log scale.
_DAMPING = 0.3
# The fit has converged when a step's squared length, in standard errors, is below this.
_TOLERANCE = 1e-11
# The tolerance where each step is a costly pass. The last step then moves no estimate by more than
# a twentieth of its standard error. `bench/large_dask.py splines` measures the remaining error.
_DEAR_TOLERANCE = 0.0025
# The estimates of the noise may settle slowly or oscillate. So after `_STRICT_STEPS` steps, the
# tolerance grows by `_RELAXATION` in each step, up to about a tenth of a standard error.
_STRICT_STEPS, _RELAXATION = 30, 1.3
# Without noise, the links' mean squared step need only be below this.
_LEAST_SQUARED_STEP = 1e-16
# Each term's whole range of smoothing is scanned at the start, and again whenever the squared step
# is below `_RESCAN_BELOW`. That stops once a scan changes nothing, or after `_MOST_SCANS` scans.
_RESCAN_BELOW, _MOST_SCANS = 0.1, 3
# The least tolerance of a search by finite differences or under constraints, which lose digits.
_COARSE_TOLERANCE = 1e-8


def _damping(step: int) -> float:
    """Near separation, the terms' dispersions can circle their fixed point for ever. In the second
    round they are therefore the running means of their estimates (Robbins and Monro 1951)."""
    return _DAMPING if step < _MOST_STEPS else 1 - 1 / (step - _MOST_STEPS + 2)


class Solver:
    def __init__(
        self,
        source: Source,
        searches: list[TermSearch],
        start: Position,
        run: _core.Run,
        tick: Callable[[], object],
    ) -> None:
        self._source, self._searches, self._tick = source, searches, tick
        self._response, rows = source.observations.response, source.at(start, run)
        self._model = WorkingModel(source.observations, searches, rows.factor, tick)
        self._scoring = Scoring(source, rows, self._model, run)
        self._has_factor, self._scans_left = rows.factor is not None, _MOST_SCANS
        # Whether each step needs the rows' residuals.
        self._moves_links = self._response.iterative or self._scoring.uses_sandwich
        # Whether one pass over the rows gives all that the search needs.
        dependent = source.observations.series or self._has_factor
        self._products_are_final = not (self._moves_links or dependent)
        self._steps_are_dear = source.passes_are_dear and self._moves_links

    @property
    def rows(self) -> Pass:
        """The pass at the last solution."""
        return self._scoring.rows

    def products(self) -> Products:
        """The cross-products at the last solution."""
        return self._scoring.products() if self._response.iterative else self._model.passed

    def _update_estimates(self, step: int, change: float, tolerance: float) -> bool:
        """Update all estimates except the penalties, as accurately as the last `change` warrants.
        Return whether those that are found by a search have settled."""
        least = max(tolerance, _DEAR_TOLERANCE if self._steps_are_dear else _COARSE_TOLERANCE)
        wanted = least if self._steps_are_dear else min(max(1e-3 * change, least), ROUGH_TOLERANCE)
        # Very uncertain links can make the spreads swing from one step to the next.
        self._scoring.update_spreads(damped=step >= _STRICT_STEPS // 2)
        has_parameters = len(self._response.parameters) > 0
        moved = has_parameters and self._scoring.update_family(wanted, self._tick)
        if self._moves_links:
            self._scoring.update_dispersions(_damping(step))
        if self._has_factor:
            moved |= self._model.update_random_effects(wanted)
        elif self._model.passed.serial:
            self._model.update_noise()
        return not (self._has_factor or has_parameters) or (wanted == least and not moved)

    def _choose_smoothing(self, step: int, change: float) -> None:
        """Choose the smoothing on the present working model, as accurately as the last `change`
        warrants."""
        model = self._model
        with_df = [j for j, search in enumerate(self._searches) if search.request.df is not None]
        scanning = self._scans_left > 0 and (step == 0 or change < _RESCAN_BELOW)
        if scanning or with_df:
            model.solve()
        for j in with_df:
            self._searches[j].hold_df(model.one_term(j))
        if scanning and model.passed.serial and not self._has_factor and step == 0:
            model.scan_correlations()
        elif scanning:
            self._scans_left = self._scans_left - 1 if model.scan() or step == 0 else 0
        last = self._steps_are_dear or (self._products_are_final and not self._scans_left)
        model.solve(_TOLERANCE if last else min(max(1e-3 * change, _TOLERANCE), ROUGH_TOLERANCE))

    def _squared_length(self, step: Floats) -> float:
        """The squared length of a step in the coefficients, in standard errors."""
        model, least = self._model, _LEAST_SQUARED_STEP / _TOLERANCE * self._source.rows
        return float(step @ model.products @ step / max(np.min(model.posterior.dispersion), least))

    def _iterate(self, separation: Separation) -> bool:
        """Run Fisher scoring, and return whether it converged."""
        model, scoring = self._model, self._scoring
        alone = sum(search.searches for search in self._searches) < 2
        if alone and self._products_are_final:
            self._scans_left = 1
        if self._has_factor:
            model.update_random_effects(ROUGH_TOLERANCE)
            model.solve()
        if scoring.uses_sandwich:
            scoring.take_step(model.posterior.mean, None, estimating=True)
            scoring.update_dispersions(_DAMPING)
        last, change, taken, settled = np.zeros(len(model.products)), math.inf, None, False
        rounds = 2 if scoring.uses_sandwich else 1
        for step in range(rounds * _MOST_STEPS):
            if step and self._response.iterative:
                model.use(scoring.products())
            degrees = model.degrees
            self._choose_smoothing(step, change)
            change = self._squared_length(model.coefficients - last) if step else math.inf
            tolerance = _TOLERANCE * _RELAXATION ** max(step % _MOST_STEPS - _STRICT_STEPS, 0)
            if self._steps_are_dear:
                # The scans that are due need not wait for another pass.
                while change < _RESCAN_BELOW and self._scans_left:
                    self._choose_smoothing(step, change)
                    change = self._squared_length(model.coefficients - last)
                if not separation.is_undecided():
                    tolerance = max(tolerance, _DEAR_TOLERANCE)
            if change < tolerance and settled and not self._scans_left:
                return True
            last = model.coefficients
            if self._moves_links:
                # Another degree has other coordinates, which cannot be compared with the last.
                before = taken if degrees == model.degrees else None
                taken = scoring.take_step(model.posterior.mean, before, estimating=True)
            settled = self._update_estimates(step, change, tolerance)
        return False

    def fit(self) -> tuple[Solution, Faults]:
        model, scoring = self._model, self._scoring
        model.use(
            scoring.products() if self._response.iterative else self.rows.ask(cross_products)()
        )
        repeated = drop_repeats(model)
        model.solve()
        separation = Separation(model, self._response.least_precision > 0)
        converged = self._iterate(separation)
        scoring.take_step(model.posterior.mean, None, estimating=False)
        solution = Solution(
            model.terms,
            model.smoothing,
            model.coefficients,
            model.bandwidths(),
            model.dependence.noise,
            self.rows.position.parameters,
            self.rows.position.effects,
        )
        return solution, Faults(converged, repeated, separation.find())

    def make_monotone(self, solution: Solution) -> Solution:
        """After `fit`: the best fit at its penalties that is monotone where it was asked to be."""
        model, scoring = self._model, self._scoring
        constraints = Constraints(model.terms, [one.request.monotone for one in self._searches])
        rises = model.system.project_rows(constraints.rises().T)[1:].T
        tolerance = _DEAR_TOLERANCE if self._steps_are_dear else _COARSE_TOLERANCE
        coefficients, taken = solution.coefficients, None
        for _ in range(_MOST_STEPS):
            allowed = nearest_allowed(model.posterior, rises)
            taken = scoring.take_step(allowed, taken, estimating=False)
            last, coefficients = coefficients, model.system.expand(taken)
            change = self._squared_length(coefficients - last)
            if change < tolerance or not self._response.iterative:
                break
            model.use(scoring.products())
            model.solve()
        return solution._replace(
            coefficients=constraints.enforce(coefficients), effects=self.rows.position.effects
        )
