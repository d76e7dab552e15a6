"""An additive model's rows and terms, and its solution at given bandwidths by local scoring.

csrc/additive/backfitting.hpp gives the equations. For a likelihood they are solved again and again,
with the weights and working responses of the last solution.
"""

import math
from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.memory import require_memory
from pysmooth._base.types import Flags, Floats
from pysmooth._data.rows import Rows
from pysmooth._models.additive.bases import Basis, Parametric
from pysmooth._models.additive.curves import Sites, TermWindows, is_flat, window_model
from pysmooth._models.additive.response import Response, Working
from pysmooth._models.additive.terms import Term

# They are solved as one dense system, which takes seconds at this size.
MOST_COEFFICIENTS = 4000
# Of the effects, as a share of what least squares alone leaves of y.
TOLERANCE = 1e-9
_MOST_STEPS = 100
# On the link scale, for a row near the overall mean.
_LONGEST_STEP = 2.0


class Curve(NamedTuple):
    """What a smooth term adds to its parametric part, by row."""

    values: Floats
    partial_residuals: Floats
    # What was taken out of their local polynomial: the intercept, and the term's own coefficients.
    taken: Floats


class Solution(NamedTuple):
    working: Working
    links: Floats
    # The intercept, and each term's in its `place`.
    coefficients: Floats
    # By term, in the order of the sweep.
    curves: dict[int, Curve]
    converged: bool
    # Which coefficients were still running off to infinity.
    running: Flags | None = None

    @property
    def residuals(self) -> Floats:
        return self.working.y - self.links


class AdditiveModel:
    def __init__(
        self,
        dataset: Rows,
        terms: list[Term],
        degree: int,
        family: str,
        run: _core.Run,
    ) -> None:
        self.terms, self.degree, self.family = terms, degree, family
        self.clusters, self.rows = dataset.clusters, len(dataset.x)
        self.response = Response(dataset, family)
        self.x = [term.take(dataset.x) for term in terms]
        self.parametric = [Parametric(*pair, degree) for pair in zip(terms, self.x, strict=True)]
        self._check_size()
        ones, weights = Basis.of_ones(self.rows), dataset.weights
        own = [part.bases(x) for part, x in zip(self.parametric, self.x, strict=True)]
        self.own = [_core.Bases([ones, *bases]) for bases in own]
        # Smooth terms come first: a linear term that repeats a part of one has no coefficient.
        self.order = sorted(range(len(terms)), key=lambda j: not terms[j].smooth)
        self.bases = [ones, *(basis for j in self.order for basis in own[j])]
        ends = 1 + np.cumsum([self.parametric[j].width for j in self.order])
        last = dict(zip(self.order, ends.tolist(), strict=True))
        self.places = [np.arange(last[j] - p.width, last[j]) for j, p in enumerate(self.parametric)]
        self._joint = _core.Bases(self.bases)
        self._fitted_joint = _core.LeastSquares(self._joint, weights, run)
        self._fitted_own = [_core.LeastSquares(bases, weights, run) for bases in self.own]
        self.kept: Flags = self._fitted_joint.kept
        # By term, for the intercept and its own columns: whether they differ from each other.
        self.own_kept: list[Flags] = [fitted.kept for fitted in self._fitted_own]
        self._sites: dict[int, Sites] = {}
        self._outcomes = self._find_outcomes(dataset)

    def _check_size(self) -> None:
        widths = [part.width for part in self.parametric]
        if sum(widths) > MOST_COEFFICIENTS:
            raise ValueError(
                f"the terms have {sum(widths):,} coefficients, {max(widths):,} of them in "
                f"{self.terms[np.argmax(widths)].name!r}, and the limit is {MOST_COEFFICIENTS:,}; "
                "merge rare levels, or pass such labels as clusters"
            )
        smooth = sum(term.smooth for term in self.terms)
        size = 8 * self.rows * (2 * len(self.terms) + smooth * (self.degree + 24))
        require_memory(size, f"{len(self.terms):,} terms of {self.rows:,} rows", "use fewer")

    def _find_outcomes(self, dataset: Rows) -> list[Flags]:
        """The rows with an event, and those with a failure, unless all have."""
        family, y = self.response.family, dataset.y
        if family is None or not family.counts or y is None:
            return []
        return [rows for rows in [y[:, 0] > 0, y[:, 0] < 1][: 1 + family.bounded] if not rows.all()]

    def windows(self, j: int, bandwidth: Floats | None, run: _core.Run) -> TermWindows | None:
        """None if the term has only its parametric part."""
        if bandwidth is None or is_flat(bandwidth, self.terms[j]):
            return None
        if j not in self._sites:
            rule = window_model(self.terms[j], self.degree)
            self._sites[j] = Sites.of(self.x[j], self.response.weights, self._outcomes, rule, run)
        return TermWindows(self.terms[j], self._sites[j], bandwidth, self.degree, run)

    def _backfit(
        self,
        windows: dict[int, TermWindows],
        working: Working,
        start: Solution | None,
        tolerance: float,
        run: _core.Run,
    ) -> Solution:
        joint, own = self._fitted_joint, {j: self._fitted_own[j] for j in windows}
        if self.response.family is not None:
            joint = _core.LeastSquares(self._joint, working.weights, run, joint.kept)
            own = {
                j: _core.LeastSquares(self.own[j], working.weights, run, own[j].kept) for j in own
            }
        known = {} if start is None else start.curves
        curves = {j: known[j].values.copy() if j in known else np.zeros(self.rows) for j in windows}
        terms = [
            (w.locations, w.space, w.own, w.degree, own[j], curves[j]) for j, w in windows.items()
        ]
        converged, coefficients, links, found = _core.backfit(
            joint, terms, working.weights, working.y, tolerance, run
        )
        by_term = {j: Curve(curves[j], *one) for j, one in zip(windows, found, strict=True)}
        return Solution(working, links, coefficients, by_term, converged)

    def solve(
        self,
        windows: list[TermWindows | None],
        run: _core.Run,
        start: Solution | None = None,
        tolerance: float = TOLERANCE,
    ) -> Solution:
        # In an order that the data sets, so that the columns' own leaves no trace.
        order = sorted(range(len(windows)), key=lambda j: self.x[j][:64].tobytes())
        smooth = {j: one for j in order if (one := windows[j]) is not None}
        links = np.full(self.rows, self.response.overall)
        working = self.response.working(links, run)
        if self.response.family is None:
            return self._backfit(smooth, working, start, tolerance, run)
        return self._score(smooth, links, working, start, tolerance, run)

    def _score(
        self,
        windows: dict[int, TermWindows],
        links: Floats,
        working: Working,
        start: Solution | None,
        tolerance: float,
        run: _core.Run,
    ) -> Solution:
        """`links` and `working` are those of the overall mean."""
        response, null_deviance = self.response, working.deviance
        if start and (warm := response.working(start.links, run)).deviance < null_deviance:
            links, working = start.links, warm
        usual = np.linalg.norm(response.weighted(response.usual_information))
        most, change = response.weighted(np.ones(self.rows)), math.inf
        # The share of its step that each row takes, and its last step.
        shares, step = np.ones(self.rows), np.zeros(self.rows)
        best: tuple[float, Solution] | None = None
        for count in range(_MOST_STEPS):
            # Early steps need not be solved closely, as their weights are still wrong.
            closeness = min(max(0.03 * change, tolerance), 0.01)
            found = self._backfit(windows, working, start, closeness, run)
            last, step, before, start = step, found.links - links, start or found, found
            # On the scale of the mean, where a link that runs off the right way comes to rest.
            pulls = np.maximum(np.abs(working.y - links), 1) * working.weights
            change = float(np.linalg.norm(np.minimum(most, pulls) * step) / usual)
            if change <= 10 * tolerance:
                return found._replace(
                    running=np.abs(found.coefficients - before.coefficients) > 0.1
                )
            if count >= _MOST_STEPS // 2:
                deviance = response.working(found.links, run).deviance
                best = best if best and best[0] <= deviance else (deviance, found)
            # The weights hold only near the last links, and a row that swings must settle.
            swinging = step * last < -0.5 * last * last
            shares = np.where(swinging & (count > 2), shares / 2, np.minimum(1.25 * shares, 1))
            reach = _LONGEST_STEP + np.abs(links - response.overall) / 4
            links = links + shares * np.clip(step, -reach, reach)
            working = response.working(links, run)
        return (best[1] if best else found)._replace(converged=False)
