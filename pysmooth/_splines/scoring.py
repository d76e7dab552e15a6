"""The part of Fisher scoring that needs the rows: updating the links and the family's
parameters."""

import math
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._splines import sums
from pysmooth._splines.dependence import Products
from pysmooth._splines.newton import MOST_STEPS, minimise
from pysmooth._splines.random import Effects
from pysmooth._splines.source import Pass, Position, Source
from pysmooth._splines.working_model import WorkingModel

_MOST_HALVINGS = 30


def uses_sandwich(source: Source, position: Position) -> bool:
    """Whether each term's dispersion is estimated from the residuals, by a sandwich."""
    _, response, given, clusters, series = source.observations
    unequal = response.weights is not None or source.has_unequal_noise
    unequal = unequal and given is None and series is None
    return (clusters is not None or unequal) and any(term.splines for term in position.terms)


class _Sums:
    """All that the solver may need of the rows at one position, asked for at once."""

    def __init__(self, source: Source, rows: Pass, model: WorkingModel | None) -> None:
        """`model` is the one whose solution gave the position. If it is given, the sums that update
        its estimates are asked for too."""
        self.rows, observations, response = rows, source.observations, source.observations.response
        if response.iterative:
            self.products, self.deviance = rows.ask(sums.cross_products), rows.ask(sums.deviance)
        self.dispersion: Callable[[], float] | None = None
        if model is None:
            return
        if response.counts and not response.has_nominal_dispersion and not observations.dispersion:
            self.dispersion = sums.ask_dispersion(rows, response, model.effective_df, robust=True)
        if uses_sandwich(source, rows.position):
            inverse = model.system.expand_matrix(model.posterior.inverse)
            clusters = sums.count_clusters(observations)
            self.of_scores = rows.ask(
                sums.score_covariance, inverse, model.absorption, clusters, True
            )
            self.information = sums.ask_empirical_information(
                rows, observations, inverse, model.absorption, trimmed=True
            )
        if len(response.parameters):
            # Without penalties this is plain maximum likelihood, as in a generalised linear model.
            unpenalised = int(np.count_nonzero(model.posterior.precisions == 0))
            freedom = min(model.effective_df - unpenalised, 0.9 * source.rows)
            self._derivatives = rows.ask(sums.family_derivatives, freedom)

    @property
    def gradient(self) -> Floats:
        return self._derivatives()[0]

    @property
    def hessian(self) -> Floats:
        return self._derivatives()[1]


def _penalty(precisions: Floats, mean: Floats, effects: Effects | None) -> float:
    return float(precisions @ mean**2 + (effects.penalty if effects else 0))


class Scoring:
    def __init__(self, source: Source, rows: Pass, model: WorkingModel, run: _core.Run) -> None:
        """`rows` is a pass at the starting position."""
        self._source, self._model, self._run = source, model, run
        self._response, self._sums = source.observations.response, _Sums(source, rows, None)
        self.uses_sandwich = uses_sandwich(source, rows.position)

    @property
    def rows(self) -> Pass:
        """The pass at the present position."""
        return self._sums.rows

    @property
    def products(self) -> Callable[[], Products]:
        """Gives the cross-products at the present position. Only an iterative family has them."""
        return self._sums.products

    def _at(self, position: Position, *, estimating: bool = True) -> _Sums:
        rows = self.rows.moved(position, self._run)
        return _Sums(self._source, rows, self._model if estimating else None)

    def take_step(self, mean: Floats, before: Floats | None, *, estimating: bool) -> Floats:
        """Move the links to those of the coordinates `mean`, and return the coordinates reached.
        The step from the coordinates `before` is halved until the penalised deviance does not rise.
        Pass `estimating` if the family or the dispersions may be updated next."""
        model, old = self._model, self.rows.position
        coefficients = model.system.expand(mean)
        new = old._replace(coefficients=coefficients, effects=model.effects(coefficients))
        if not self._response.iterative or self._source.observations.series:
            before = None
        allowed = math.inf if before is None else self._sums.deviance()
        # This frees the arrays of the old position, before those of the new one are made.
        self._sums = self._at(new, estimating=estimating)
        if before is not None:
            precisions, effects = model.posterior.precisions, new.effects
            earlier = effects and old.effects and effects._replace(values=old.effects.values)
            allowed += _penalty(precisions, before, earlier)
            allowed += 1e-9 * self._source.rows
            for _ in range(_MOST_HALVINGS):
                if self._sums.deviance() + _penalty(precisions, mean, effects) <= allowed:
                    break
                mean = (mean + before) / 2
                if effects and earlier:
                    effects = effects._replace(values=(effects.values + earlier.values) / 2)
                new = new._replace(coefficients=model.system.expand(mean), effects=effects)
                self._sums = self._at(new, estimating=estimating)
        return mean

    def update_spreads(self, *, damped: bool) -> None:
        """Update the standard deviations that random effects leave in the links, if the family
        needs them."""
        factor, position = self.rows.factor, self.rows.position
        if factor and position.effects and self._response.iterative:
            found = factor.spreads(position.effects)
            if position.spreads is not None and damped:
                found = (found + position.spreads) / 2
            self._sums = self._at(position._replace(spreads=found))

    def update_family(self, tolerance: float, tick: Callable[[], object]) -> bool:
        """Estimate the family's parameters at the present links, and return whether they
        changed."""
        before, position = self._sums, self.rows.position

        def at(parameters: Floats) -> _Sums:
            if np.array_equal(parameters, position.parameters):
                return before
            return self._at(position._replace(parameters=parameters))

        # Each Newton step costs a pass. If passes are costly, take one, and go on in the solver's
        # next step.
        steps = 1 if self._source.passes_are_dear else MOST_STEPS
        limits = self._response.limits
        self._sums = minimise(at, position.parameters, limits, tolerance, tick, steps)
        return self._sums is not before

    def update_dispersions(self, damping: float) -> None:
        """`damping` is that of `WorkingModel.update_term_dispersions`."""
        if self._sums.dispersion:
            self._model.dispersion = self._sums.dispersion()
        if self.uses_sandwich:
            of_scores = self._sums.of_scores().matrix()
            self._model.update_term_dispersions(of_scores, self._sums.information(), damping)
