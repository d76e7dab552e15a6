"""The normal equations of all the terms together, in the coordinates of their priors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pysmooth._base.types import Floats, Integers
from pysmooth._splines.marginal import Equations, Posterior, factor, residual_floor
from pysmooth._splines.terms import EXCLUDED, Prior, Role, Term, consecutive, term_columns

# The residual degrees of freedom are reduced by these amounts: for each penalty of a smooth term,
# and once for the whole model. Otherwise a model with more coefficients than rows may conclude that
# there is no noise.
_RESERVE_PER_PENALTY, _RESERVE = 0.25, 2.0


class Smoothing(NamedTuple):
    """What has been chosen for one term."""

    degree: int
    # The logarithms of its penalties.
    logs: Floats
    # Places among its prior's `parametric` coordinates that repeat other terms and are held at 0.
    dropped: Integers


def _transformed(rows: Floats, prior: Prior) -> Floats:
    return rows if prior.transform is None else prior.transform.T @ rows


def _fixed(prior: Prior, dropped: Integers) -> Floats:
    fixed = prior.fixed.copy()
    fixed[prior.parametric[dropped]] = EXCLUDED
    return fixed


class System:
    """Coordinate 0 is the intercept, and each term's follow."""

    def __init__(
        self, terms: Sequence[Term], priors: Sequence[Prior], smoothing: Sequence[Smoothing]
    ) -> None:
        self.priors, self.smoothing, self.columns = priors, smoothing, term_columns(terms)
        self.coordinates = consecutive([len(prior.fixed) for prior in priors], 1)
        self.places = consecutive([len(prior.roles) for prior in priors], 0)
        self.logs = np.concatenate([one.logs for one in smoothing])
        own = (_fixed(prior, one.dropped) for prior, one in zip(priors, smoothing, strict=True))
        self.fixed = np.concatenate([[0], *own])
        self.penalties = np.zeros((len(self.logs), len(self.fixed)))
        for prior, place, own_coordinates in zip(
            priors, self.places, self.coordinates, strict=True
        ):
            self.penalties[place, own_coordinates] = prior.penalties

    def project_rows(self, matrix: Floats) -> Floats:
        pairs = zip(self.columns, self.priors, strict=True)
        return np.vstack([matrix[:2], *(_transformed(matrix[own], prior) for own, prior in pairs)])

    def project(self, products: Floats) -> Floats:
        """From cross-products of the model matrix to those of the response and the coordinates."""
        return self.project_rows(self.project_rows(products).T)

    def expand(self, values: Floats) -> Floats:
        """From coordinates to the columns of the model matrix, along the first axis."""
        parts = [np.zeros_like(values[:1]), values[:1]]
        for prior, own in zip(self.priors, self.coordinates, strict=True):
            parts.append(values[own] if prior.transform is None else prior.transform @ values[own])
        return np.concatenate(parts)

    def expand_matrix(self, matrix: Floats) -> Floats:
        return np.ascontiguousarray(self.expand(self.expand(matrix).T))

    def by_coordinate(self, by_term: Floats) -> Floats:
        return np.append(by_term[0], by_term.repeat([len(prior.fixed) for prior in self.priors]))

    def equations(self, products: Floats, rows: int, dispersions: Floats | None) -> Equations:
        """`dispersions` has one for each term, or is None if they share one unknown dispersion."""
        projected = self.project(products)
        free = rows - np.count_nonzero(self.fixed + self.penalties.sum(axis=0) == 0)
        smoothing = sum(role != Role.LEVELS for prior in self.priors for role in prior.roles)
        reserved = free - _RESERVE * (smoothing > 0) - _RESERVE_PER_PENALTY * smoothing
        return Equations(
            projected,
            projected.diagonal(),
            self.fixed,
            self.penalties,
            max(reserved, 0.6 * free, 0.5),
            None if dispersions is None else self.by_coordinate(dispersions),
        )

    def term_dispersions(
        self, posterior: Posterior, of_scores: Floats, otherwise: float, information: Floats | None
    ) -> Floats:
        """Each term's effective dispersion: the one at which the model's noise would add as much to
        the term's penalty as scores with this covariance do. An unpenalised term gets
        `otherwise`. The rows' `information`, by column of the model matrix, is by default that of
        the normal equations."""
        inverse, products = posterior.inverse, posterior.equations.products
        of_model = products if information is None else self.project(information)
        weighing = inverse * posterior.parts.sum(axis=0)
        actual, assumed = (
            np.einsum("ij,ij->j", weighing, matrix @ inverse)
            for matrix in (of_scores, of_model[1:, 1:])
        )
        totals = [(actual[own].sum(), assumed[own].sum()) for own in self.coordinates]
        found = [above / below if below > 0 else otherwise for above, below in totals]
        return np.asarray(np.maximum(found, residual_floor(products[0, 0]) / products[1, 1]))


class OneTerm:
    """One term's problem, with the others' coefficients integrated out at their penalties."""

    def __init__(self, system: System, posterior: Posterior, products: Floats, j: int) -> None:
        joint, own = posterior.equations, system.coordinates[j]
        others = np.delete(np.arange(len(joint.fixed)), own)
        columns = np.r_[0, system.columns[j]]
        block = joint.products[np.ix_(others + 1, others + 1)]
        lower = factor(block, posterior.precisions[others], block.diagonal())
        mixed = system.project_rows(products[:, columns])[others + 1]
        explained = lapack.dtrtrs(lower, mixed, lower=True)[0]
        self._whole = products[np.ix_(columns, columns)]
        self._left = self._whole - explained.T @ explained
        self._freedom, self._dropped = joint.freedom, system.smoothing[j].dropped
        known = joint.dispersion
        self._dispersion = float(known[own.start]) if isinstance(known, np.ndarray) else known

    def equations(self, prior: Prior) -> Equations:
        def project(matrix: Floats) -> Floats:
            half = np.vstack([matrix[:1], _transformed(matrix[1:], prior)]).T
            return np.vstack([half[:1], _transformed(half[1:], prior)])

        return Equations(
            project(self._left),
            project(self._whole).diagonal(),
            _fixed(prior, self._dropped),
            prior.penalties,
            self._freedom,
            self._dispersion,
        )
