"""The response under each family, and the least-squares problem of a step of Fisher scoring.

Everything is stored in units in which a row of average weight has an information of about 1, and
the link is near 0. So the solver's bounds and tolerances do not depend on the user's units.
"""

import copy
import math
from collections.abc import Iterator
from typing import ClassVar, NamedTuple, Self

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._data.scales import power_of_two_above, standardise
from pysmooth._splines import distributions
from pysmooth._splines.blocks import row_blocks
from pysmooth._splines.newton import Limits
from pysmooth._splines.totals import Totals

# In a step of scoring, links are held within this distance of 0, so that no weight vanishes.
_FARTHEST_LINK = 60.0
# If the response can be zero, no part of a smooth term has a prior standard deviation above this on
# the link scale. That keeps a term finite when it separates the outcomes.
_LARGEST_EFFECT = 30.0
# The negative binomial's θ at which the search starts. At this θ, a row's stored information is
# about 1.
_USUAL_THETA = 3.0
# Gauss and Hermite's rule, for averages over a link that a random effect leaves uncertain.
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


class Working(NamedTuple):
    """The working model. The next links are the weighted fit to the present links plus these
    residuals."""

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
    # Whether over-dispersion is ruled out, as when every row is a single trial.
    has_nominal_dispersion = False
    # The family's parameters that are estimated with the fit, on scales that suit Newton's method.
    parameters: Floats = np.empty(0)
    limits = Limits(parameters, parameters)
    # The stored trials or exposure: one value for each row, or a single value for all.
    _sizes: Floats = np.ones(1)

    def __init__(
        self, y: Floats, weights: Floats | None, sizes: Floats | None, totals: Totals | None = None
    ) -> None:
        """`y` is per unit of `sizes`, which are the trials or the exposure. A chunk of the rows
        needs the `totals` of them all, which set the units."""
        self.totals = totals = totals or Totals.of(y, weights, sizes, self.name)
        self.rows = totals.rows
        self.weights = None
        if weights is not None and totals.weighted:
            self.weights = weights / totals.mean_weight
        self._y = self._store(y, np.ones(1) if sizes is None else sizes)

    @property
    def y(self) -> Floats:
        """The response in the stored unit."""
        return self._y

    def blocks(self) -> Iterator[tuple[slice, Self]]:
        """Consecutive blocks of the rows, each with its own part of the response."""
        for rows in row_blocks(len(self._y)):
            part = copy.copy(self)
            part._y = self._y[rows]
            part.weights = None if self.weights is None else self.weights[rows]
            part._sizes = self._sizes if len(self._sizes) == 1 else self._sizes[rows]
            yield rows, part

    def with_parameters(self, parameters: Floats) -> Self:
        changed = copy.copy(self)
        changed.parameters = parameters
        return changed

    def _store(self, y: Floats, sizes: Floats) -> Floats:
        totals = self.totals
        self.origin, self.unit = standardise(
            np.array([totals.lowest, totals.centre, totals.highest])
        )
        self.nominal_scale = 1 / self.unit
        return y / self.unit - self.origin / self.unit

    @property
    def nominal_dispersion(self) -> float:
        return self.nominal_scale * self.nominal_scale

    def _refuse_one_outcome(self, missing: str) -> None:
        raise ValueError(
            f"y has no {missing}, so with family={self.name!r} no effect can be estimated"
        )

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def average(self, values: Floats) -> float:
        """For a chunk, its part of the weighted mean over all the rows."""
        return float(self.weighted(values).sum() / self.rows)

    def first_links(self) -> Floats:
        return self.y

    @property
    def least_precision(self) -> float:
        """The lower bound on the prior precision of any part of a smooth term. It is positive if
        the outcomes can be separated."""
        return (self.nominal_scale / _LARGEST_EFFECT) ** 2 if self.counts else 0

    def working(self, links: Floats, spreads: Floats | None = None) -> Working:
        """The working model at these links. With `spreads`, it is averaged over normally
        distributed links with those standard deviations.

        That is the Gaussian variational approximation of Ormerod and Wand (2012). Without it,
        random effects that rest on few rows get too small a variance, and the other effects are
        underestimated.
        """
        if not self.iterative or len(row_blocks(len(links))) <= 1:
            return self._averaged_working(links, spreads)
        weights, residuals, deviance = np.empty(len(links)), np.empty(len(links)), 0.0
        for rows, part in self.blocks():
            one = part._averaged_working(links[rows], None if spreads is None else spreads[rows])
            residuals[rows], deviance = one.residuals, deviance + one.deviance
            if one.weights is not None:
                weights[rows] = one.weights
        return Working(None if one.weights is None else weights, residuals, deviance)

    def _averaged_working(self, links: Floats, spreads: Floats | None) -> Working:
        if spreads is None:
            return self._working(links)
        weights, scores, deviance = np.zeros(len(links)), np.zeros(len(links)), 0.0
        for node, share in zip(_NODES, _NODE_WEIGHTS / _NODE_WEIGHTS.sum(), strict=True):
            one = self._working(links + node * spreads)
            own = share if one.weights is None else share * one.weights
            weights += own
            scores += own * one.residuals
            deviance += share * one.deviance
        return Working(weights, scores / weights, deviance)

    def _working(self, links: Floats) -> Working:
        return Working(self.weights, self.y - links)

    def misfit(self, parameters: Floats, links: Floats, freedom: float) -> float:
        """Minus twice the log likelihood at these `parameters`, with the adjustment of Cox and Reid
        (1987) for `freedom` fitted degrees of freedom. It adds up over chunks."""
        raise NotImplementedError

    @property
    def named_parameters(self) -> dict[str, float]:
        return {}

    def distribution(self, dispersion: float) -> distributions.Normal:
        """The distribution of y. `dispersion` is in the user's units, and is ignored if the family
        sets its own."""
        return distributions.Normal(dispersion)

    def means(self, links: Floats) -> Floats:
        """The means at these stored links, in the user's units."""
        means = self.unit * links
        # NumPy reuses a temporary array by itself only on some systems.
        means += self.origin
        return means

    def slopes(self, links: Floats) -> Floats:
        """The derivatives of `means`."""
        return np.full_like(links, self.unit)

    def skewness(self, links: Floats, residuals: Floats) -> float:
        """The mean of V′(μ)(y − μ)/V(μ), by which Fletcher (2012) corrects Pearson's dispersion."""
        return 0.0


class _Counts(Response):
    iterative, counts = True, True

    def _set_sizes(self, sizes: Floats, information: float) -> None:
        """`information` is that of a unit of size at the overall mean."""
        largest = power_of_two_above(self.totals.largest_size)
        typical = self.totals.weighted_mean_size / largest * information
        self._sizes, self.nominal_scale = sizes / largest / typical, (typical * largest) ** -0.5

    def _shrunk(self, overall: float, events_per_size: float) -> Floats:
        """The responses, drawn towards their overall mean by half an event."""
        prior = 0.5 * self.nominal_dispersion / events_per_size
        return (self.y * self._sizes + prior * overall) / (self._sizes + prior)


class Binomial(_Counts):
    name = "binomial"

    def _store(self, y: Floats, sizes: Floats) -> Floats:
        totals, self._overall = self.totals, self.totals.centre
        if totals.highest == 0 or totals.lowest == 1:
            self._refuse_one_outcome("failures" if totals.highest else "events")
        self._set_sizes(sizes, max(self._overall * (1 - self._overall), 1e-100))
        self.has_nominal_dispersion = totals.single_trials
        return y

    def first_links(self) -> Floats:
        chances = self._shrunk(self._overall, max(min(self._overall, 1 - self._overall), 1e-100))
        chances = np.clip(chances, 1e-15, 1 - 1e-15)
        return np.asarray(np.log(chances / (1 - chances)))

    def _working(self, links: Floats) -> Working:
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

    def skewness(self, links: Floats, residuals: Floats) -> float:
        return self.average((1 - 2 * self.means(links)) * residuals)

    def distribution(self, dispersion: float) -> distributions.Normal:
        return distributions.Binomial()


class _LogLink(Response):
    iterative = True

    def _store(self, y: Floats, sizes: Floats) -> Floats:
        self._overall = self.totals.centre
        self.origin = math.log(self._overall)
        return y

    @property
    def y(self) -> Floats:
        """The unit is the mean. Dividing on each use saves keeping a copy of the response."""
        return self._y / self._overall

    def means(self, links: Floats) -> Floats:
        return np.minimum(np.exp(links) * self._overall, np.finfo(np.float64).max)

    def slopes(self, links: Floats) -> Floats:
        return self.means(links)


class Poisson(_Counts, _LogLink):
    name = "poisson"

    def _store(self, y: Floats, sizes: Floats) -> Floats:
        if self.totals.highest == 0:
            self._refuse_one_outcome("events")
        stored = super()._store(y, sizes)
        self._set_sizes(sizes, self._overall)
        self._sizes = self._sizes * self._overall
        return stored

    def first_links(self) -> Floats:
        return np.log(np.maximum(self._shrunk(1, 1), math.exp(-_FARTHEST_LINK)))

    def _working(self, links: Floats) -> Working:
        links = np.clip(links, -_FARTHEST_LINK, _FARTHEST_LINK)
        y, means, sizes = self.y, np.exp(links), self.weighted(self._sizes)
        deviance = 2 * float((sizes * (means - y * links)).sum())
        return Working(sizes * means, y / means - 1, deviance)

    def skewness(self, links: Floats, residuals: Floats) -> float:
        return self.average(residuals)

    def distribution(self, dispersion: float) -> distributions.Normal:
        return distributions.Poisson()


class NegativeBinomial(Poisson):
    """Its parameter p satisfies sinh²(p) = (mean count)/θ. So the Poisson is at p = 0, where the
    log likelihood is still about quadratic."""

    name, has_nominal_dispersion = "negative_binomial", True
    limits = Limits(np.array([0.02]), np.array([30.0]))

    def _store(self, y: Floats, sizes: Floats) -> Floats:
        stored, self._mean_count = super()._store(y, sizes), 1 / self.nominal_dispersion
        # However large a count is, its information is less than θ.
        share = _USUAL_THETA / (self._mean_count + _USUAL_THETA)
        self._sizes, self.nominal_scale = self._sizes / share, self.nominal_scale / math.sqrt(share)
        first = math.asinh(math.sqrt(self._mean_count / _USUAL_THETA))
        self.parameters = np.clip([first], *self.limits[:2])
        return stored

    def _working(self, links: Floats) -> Working:
        links = np.clip(links, -_FARTHEST_LINK, _FARTHEST_LINK)
        means, sizes = np.exp(links), self._sizes
        excess = 1 / (self._theta(self.parameters) * self.nominal_dispersion)
        counts, ratios = self.y * sizes, excess * sizes * means
        deviances = (counts + 1 / excess) * np.log1p(ratios) - counts * links
        weights = self.weighted(sizes * means / (1 + ratios))
        return Working(weights, self.y / means - 1, 2 * float(self.weighted(deviances).sum()))

    def _theta(self, parameters: Floats) -> float:
        return self._mean_count / math.sinh(parameters[0]) ** 2

    def misfit(self, parameters: Floats, links: Floats, freedom: float) -> float:
        means = np.exp(np.clip(links, -_FARTHEST_LINK, _FARTHEST_LINK))
        theta, sizes = self._theta(parameters), self._sizes / self.nominal_dispersion
        logs = distributions.NegativeBinomial(theta=theta).log_densities(self.y, means, sizes)
        adjustment = -freedom * self.average(np.log1p(sizes * means / theta))
        return adjustment - 2 * self.rows * self.average(logs)

    @property
    def named_parameters(self) -> dict[str, float]:
        return {"theta": self._theta(self.parameters)}

    def distribution(self, dispersion: float) -> distributions.Normal:
        return distributions.NegativeBinomial(theta=self._theta(self.parameters))


class Gamma(_LogLink):
    name = "gamma"

    def first_links(self) -> Floats:
        return np.log(np.maximum(self.y, math.exp(-_FARTHEST_LINK)))

    def _working(self, links: Floats) -> Working:
        links = np.clip(links, -_FARTHEST_LINK, _FARTHEST_LINK)
        ratios = self.y * np.exp(-links)
        return Working(self.weights, ratios - 1, 2 * float(self.weighted(ratios + links).sum()))

    def distribution(self, dispersion: float) -> distributions.Normal:
        return distributions.Gamma(dispersion)


class Tweedie(_LogLink):
    """Its parameters are ten times the power, and the logarithm of the stored dispersion."""

    name = "tweedie"
    parameters, limits = np.array([15.0, 0.0]), Limits(np.array([10.1, -18]), np.array([19.9, 18]))

    def _store(self, y: Floats, sizes: Floats) -> Floats:
        if self.totals.highest == 0:
            self._refuse_one_outcome("positive value")
        self._sizes = np.broadcast_to(sizes / self.totals.mean_size, y.shape)
        return super()._store(y, sizes)

    @property
    def _power(self) -> float:
        return float(self.parameters[0] / 10)

    @property
    def nominal_dispersion(self) -> float:
        return float(self._overall ** (self._power - 2) / self.totals.mean_size)

    @property
    def least_precision(self) -> float:
        return _LARGEST_EFFECT**-2

    def first_links(self) -> Floats:
        return np.asarray(np.log((self.y * self._sizes + 0.5) / (self._sizes + 0.5)))

    def _working(self, links: Floats) -> Working:
        links, p = np.clip(links, -_FARTHEST_LINK, _FARTHEST_LINK), self._power
        weights, ratios = (
            self.weighted(self._sizes) * np.exp((2 - p) * links),
            self.y * np.exp(-links),
        )
        deviance = 2 * float(weights @ (ratios / (p - 1) + 1 / (2 - p)))
        return Working(weights, ratios - 1, deviance)

    def misfit(self, parameters: Floats, links: Floats, freedom: float) -> float:
        links, p = np.clip(links, -_FARTHEST_LINK, _FARTHEST_LINK), parameters[0] / 10
        family = distributions.Tweedie(math.exp(parameters[1]), p)
        logs = family.log_densities(self.y, np.exp(links), self._sizes)
        adjustment = freedom * self.average((2 - p) * links - parameters[1])
        return float(adjustment - 2 * self.rows * self.average(logs))

    @property
    def named_parameters(self) -> dict[str, float]:
        return {"power": self._power}

    def distribution(self, dispersion: float) -> distributions.Normal:
        own = math.exp(self.parameters[1]) / self.nominal_dispersion
        return distributions.Tweedie(own, self._power)


FAMILIES = {
    family.name: family
    for family in (Response, Binomial, Poisson, Gamma, NegativeBinomial, Tweedie)
}
