"""The variances of an additive model's estimates, and its degrees of freedom.

A Gaussian window smooths away all that a cubic spline with a knot every bandwidth cannot follow. So
the equations of backfitting, written for such splines, are a small dense system, and its inverse
gives the weight of each row in each estimate to about 1%.

The *parameters* are the coefficients of the parametric parts and, for each curve, those of its
partial residuals in its splines. An effect at a query is linear in them.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.interpolate import BSpline

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._models.additive.bases import Basis
from pysmooth._models.additive.cells import Cells, cuts, knots
from pysmooth._models.additive.curves import LocalFit, TermWindows
from pysmooth._models.additive.model import AdditiveModel, Solution
from pysmooth._windows.kernels import GAUSSIAN
from pysmooth._windows.space import make_space

# The dense system takes about half a minute at this size.
MOST_COLUMNS = 6000
# Queries are taken in batches of about so many numbers.
_BATCH = 1 << 22
# Above this leverage, a cluster's mean residual says next to nothing of its mean.
_FITTED_OUTRIGHT = 0.9


def as_sparse(bases: list[Basis]) -> Any:
    parts = []
    for values, starts, steps, width in bases:
        entries, rows = values.shape
        columns = steps + (np.zeros((rows, 1), np.int64) if starts is None else starts[:, None])
        parts.append(
            sparse.csr_array(
                (values.T.ravel(), columns.ravel(), np.arange(rows + 1) * entries), (rows, width)
            )
        )
    return sparse.hstack(parts, format="csr")


def _whitening(products: Floats, least: float) -> Floats:
    """Orthonormal combinations of some columns, without those that next to nothing is left of."""
    sizes = np.sqrt(products.diagonal())
    inverses = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 1e-150)
    values, vectors = np.linalg.eigh(products * inverses * inverses[:, None])
    return np.asarray(
        inverses[:, None] * vectors[:, values > least] / np.sqrt(values[values > least])
    )


class _Splines:
    """For one term. Those on a line include the periodic ones."""

    def __init__(self, model: AdditiveModel, j: int, windows: TermWindows) -> None:
        self._layout, self._knots, self.edges = model.terms[j].layout, [], []
        # A polynomial of higher degree passes shorter waves.
        steps = windows.bandwidth / (0.8 + 0.2 * (model.degree // 2))
        self.width = 1
        for k, column in enumerate(model.x[j].T):
            ordered, category = np.sort(column), self._layout.categories.get(k)
            step = min(steps[k], (ordered[-1] - ordered[0]) or 1)
            self._knots.append(along := np.empty(0) if category else knots(ordered, step))
            self.edges.append(cuts(ordered, 1 if category else step / (6 / self._layout.dim)))
            self.width *= len(category.levels) if category else len(along) + 2

    def _along(self, k: int, values: Floats) -> Basis:
        if category := self._layout.categories.get(k):
            return Basis.of_levels(values, len(category.levels))
        if len(along := self._knots[k]) == 1:
            return Basis.of_levels(np.zeros(len(values)), 3)
        inside = np.clip(values, along[0], along[-1])
        matrix = BSpline.design_matrix(inside, np.pad(along, 3, "edge"), 3)
        entries = np.ascontiguousarray(matrix.data.reshape(-1, 4).T)
        return Basis(entries, matrix.indices[::4].astype(np.int64), np.arange(4), len(along) + 2)

    def __call__(self, x: Floats) -> Basis:
        first, *rest = (self._along(k, column) for k, column in enumerate(x.T))
        return first.times(rest[0]) if rest else first


class _Smoother(NamedTuple):
    """One curve's local polynomial, as it acts on orthonormal splines."""

    # From those to the splines as they are.
    whitening: Floats
    # At any queries, and as a matrix on their coefficients.
    fit: LocalFit
    matrix: Floats
    # The fit's mean over the rows.
    means: Floats


def _find_smoother(
    model: AdditiveModel,
    j: int,
    windows: TermWindows,
    splines: _Splines,
    products: Floats,
    weights: Floats | None,
    run: _core.Run,
) -> _Smoother:
    cells = Cells(model.x[j], splines.edges)
    totals, at_cells = cells.total(weights), splines(cells.x)
    # Only what both the cells and the rows determine.
    seen = _whitening(_core.Bases([at_cells]).cross(totals, run), 1e-7)
    whitening = seen @ _whitening(seen.T @ products @ seen, 1e-7)
    values = np.ascontiguousarray(as_sparse([at_cells]) @ whitening)
    space = make_space(cells.x, windows.bandwidth, GAUSSIAN, model.terms[j].layout.geometry)
    fit = LocalFit(windows, space, totals, values)
    smoothed, weighted = fit(cells.x, run), values.T * totals
    matrix = np.linalg.solve(weighted @ values, weighted @ smoothed)
    means = np.average(smoothed, axis=0, weights=cells.total(model.response.weights))
    return _Smoother(whitening, fit, matrix, means)


def _between_clusters(
    bases: list[Basis],
    influence: Floats,
    clusters: Integers,
    weights: Floats,
    scores: Floats,
    variances: Floats,
) -> Floats:
    """The sum over clusters of the products of their sums of scores.

    A fit follows a cluster's mean by that mean's leverage, so the mean residual is enlarged to what
    it would be without the cluster, as in the jackknife. Where a term fits the mean outright, it is
    taken to vary as the others' do, and at least as the `variances` of independent scores imply.
    """
    places = clusters, np.arange(len(clusters))
    by_score, by_weight = (
        sparse.hstack(
            [sparse.csr_array((values, places)) @ as_sparse([one]) for one in bases], "csr"
        )
        for values in (scores, weights)
    )
    totals = np.bincount(clusters, weights)
    means, products = np.bincount(clusters, scores) / totals, np.zeros_like(influence)
    step, leverages = max(_BATCH // len(influence), 1), np.empty(len(totals))
    batches = [slice(start, start + step) for start in range(0, len(totals), step)]
    for some in batches:
        leverages[some] = (
            np.einsum("ij,ij->i", by_weight[some] @ influence, by_weight[some].toarray())
            / totals[some]
        )
    fitted = leverages > _FITTED_OUTRIGHT
    held_out = np.where(fitted, 0, means / np.minimum(1 - leverages, 1))
    typical = np.square(held_out).sum() / max(np.count_nonzero(~fitted), 1)
    unseen = fitted * np.sqrt(np.maximum(typical, np.bincount(clusters, variances) / totals**2))
    for some in batches:
        columns = by_weight[some].toarray()
        sums = by_score[some].toarray() + (held_out - means)[some, None] * columns
        sums = np.vstack([sums, (unseen[some, None] * columns)[fitted[some]]])
        products += sums.T @ sums
    return products


class Covariance:
    def __init__(
        self,
        model: AdditiveModel,
        windows: list[TermWindows | None],
        solution: Solution,
        run: _core.Run,
    ) -> None:
        self._model, weights = model, solution.working.weights
        smooth = {j: one for j, one in enumerate(windows) if one is not None}
        splines = {j: _Splines(model, j, one) for j, one in smooth.items()}
        self._check_size(splines)
        bases = [*model.bases, *(one(model.x[j]) for j, one in splines.items())]
        columns = _core.Bases(bases)
        products, count = columns.cross(weights, run), len(model.kept)
        kept = np.flatnonzero(model.kept)
        inner = _whitening(products[np.ix_(kept, kept)], 1e-15)
        first = np.zeros((count, inner.shape[1]))
        first[kept] = inner
        self._smoothers: dict[int, _Smoother] = {}
        start = count
        for j, one in splines.items():
            own = products[start : start + one.width, start : start + one.width]
            self._smoothers[j] = _find_smoother(model, j, smooth[j], one, own, weights, run)
            start += one.width
        # From here on, columns are orthonormal within the parametric part and within each curve.
        whitening = linalg.block_diag(first, *(s.whitening for s in self._smoothers.values()))
        mixed = products @ whitening
        gram = whitening.T @ mixed
        inverse, parameters = self._solve(products, mixed, gram, first)
        diagonal = np.einsum("ij,ji->i", inverse, gram)
        self.effective_df = float(diagonal.sum())
        # By term, beyond its parametric part.
        self.curve_df = {j: float(diagonal[s].sum()) for j, s in self._spans.items()}
        influence = whitening @ (inverse + inverse.T) @ whitening.T / 2
        leverages = columns.forms(influence, run)
        self.leverages = np.clip(leverages if weights is None else leverages * weights, 0, 1)
        noise = whitening.T @ self._noise(bases, columns, influence, solution, run) @ whitening
        # The parameters' covariance, and what it would be if a row of weight 1 had a variance of 1.
        self.matrix = parameters @ noise @ parameters.T
        self._unit_matrix = parameters @ gram @ parameters.T

    def _check_size(self, splines: dict[int, _Splines]) -> None:
        widths = {j: part.width for j, part in enumerate(self._model.parametric)}
        widths |= {j: widths[j] + one.width for j, one in splines.items()}
        if (total := sum(widths.values())) > MOST_COLUMNS:
            widest = max(widths, key=widths.__getitem__)
            raise ValueError(
                f"standard errors need {total:,} columns, {widths[widest]:,} of them for "
                f"{self._model.terms[widest].name!r}, and the limit is {MOST_COLUMNS:,}; widen its "
                "bandwidth, or merge its levels"
            )

    def _solve(
        self, products: Floats, mixed: Floats, gram: Floats, first: Floats
    ) -> tuple[Floats, Floats]:
        """From the columns' products with y: to their coefficients, and to the parameters."""
        model, size, (count, start) = self._model, len(gram), first.shape
        smoothing, others = np.eye(size), gram - np.eye(size)
        self._spans: dict[int, slice] = {}
        taken = {}
        for j, smoother in self._smoothers.items():
            span = self._spans[j] = slice(start, start := start + len(smoother.matrix))
            own = np.append(0, model.places[j])[model.own_kept[j]]
            coordinates = mixed[own, span]
            polynomial = _whitening(products[np.ix_(own, own)], 1e-15)
            taken[j] = own, polynomial @ (polynomial.T @ coordinates) @ smoother.matrix
            smoothing[span, span] = smoother.matrix - coordinates.T @ taken[j][1]
        # Terms that repeat each other leave the system singular, and this picks one solution.
        inverse = np.linalg.solve((1 + 1e-11) * np.eye(size) + smoothing @ others, smoothing)
        partial = (np.eye(size) - others @ inverse)[first.shape[1] :]
        parameters = np.vstack([first @ inverse[: first.shape[1]], partial])
        self._places: list[Integers] = list(model.places)
        for j, span in self._spans.items():
            places = np.arange(span.start, span.stop) - first.shape[1] + count
            parameters[taken[j][0]] -= taken[j][1] @ parameters[places]
            self._places[j] = np.append(model.places[j], places)
        return np.asarray(inverse, np.float64), parameters

    def _noise(
        self,
        bases: list[Basis],
        columns: _core.Bases,
        influence: Floats,
        solution: Solution,
        run: _core.Run,
    ) -> Floats:
        """The covariance of the columns' weighted products with the working responses."""
        model, response = self._model, self._model.response
        weights = (
            np.ones(model.rows) if solution.working.weights is None else solution.working.weights
        )
        scores, self.freedom = weights * solution.residuals, model.rows - self.effective_df
        if self.freedom < 0.5:
            self.freedom = np.nan
        # A score's variance under the model, for a dispersion of 1.
        variances = response.weighted(weights)
        pearson = np.average(scores * scores / variances, weights=response.weights)
        self.dispersion = float(pearson * model.rows / self.freedom)
        if counts := response.family is not None and response.family.counts:
            self.dispersion = 1.0 if response.binary else max(self.dispersion, 1.0)
        if counts and model.clusters is None:
            return self.dispersion * columns.cross(variances, run)
        # A fit shrinks a row's residual by its leverage, and the model makes up for that.
        shrunk = self.dispersion * self.leverages * variances
        if model.clusters is None:
            return columns.cross(scores * scores + shrunk, run)
        self.freedom = min(self.freedom, int(model.clusters.max()))
        between = _between_clusters(
            bases, influence, model.clusters, weights, scores, self.dispersion * variances
        )
        return between + columns.cross(shrunk, run)

    def _variances(
        self, terms: list[int], x: list[Floats], matrix: Floats, run: _core.Run
    ) -> Floats:
        """Of the intercept plus some terms. `matrix` is the covariance of the intercept, their
        coefficients and their curves' parameters, in that order."""
        model, results = self._model, np.empty(len(x[0]))
        for start in range(0, len(results), step := max(_BATCH // len(matrix), 1)):
            some = {j: one[start : start + step] for j, one in zip(terms, x, strict=True)}
            out = results[start : start + step]
            bases = [basis for j in terms for basis in model.parametric[j].bases(some[j])]
            first = as_sparse([Basis.of_ones(len(out)), *bases])
            curves = (
                self._smoothers[j].fit(some[j], run) for j in sorted(some.keys() & self._smoothers)
            )
            rest, count = np.hstack([np.empty((len(out), 0)), *curves]), first.shape[1]
            product = first @ matrix[:count] + rest @ matrix[count:]
            out[:] = np.ravel(first.multiply(product[:, :count]).sum(axis=1))
            out += np.einsum("ij,ij->i", rest, product[:, count:])
        return np.maximum(results, 0)

    def of_link(self, x: list[Floats], run: _core.Run, *, unit: bool = False) -> Floats:
        """Its variance, or with `unit` that over a row of weight 1's. `x` is by term."""
        order, matrix = self._model.order, self._unit_matrix if unit else self.matrix
        return self._variances(order, [x[j] for j in order], matrix, run)

    def of_effect(self, j: int, x: Floats, run: _core.Run) -> Floats:
        """The variance of one term, less its mean over the rows."""
        model, places = self._model, self._places[j]
        sums = model.own[j].project(np.ones(model.rows), model.response.weights)
        means = np.append(
            sums[1:] / sums[0], self._smoothers[j].means if j in self._smoothers else []
        )
        centring = np.vstack([-means, np.eye(len(means))])
        return self._variances(
            [j], [x], centring @ self.matrix[np.ix_(places, places)] @ centring.T, run
        )
