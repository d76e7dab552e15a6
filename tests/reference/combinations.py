"""Random problems: kinds of column, awkward rows and options, with each estimator's definition."""

import dataclasses

import numpy as np
from reference.definitions import KERNELS, least_squares
from reference.geometry_definitions import Columns
from reference.iterative_definitions import design_about, is_separated, local_programme, maximise
from reference.structured_definitions import penalised_design, penalised_solver, working

FLAWS = ("none", "rounded", "repeated", "clustered", "skewed", "two values", "outlier", "collinear")
# Beyond this, the definition's own rounding would show.
WELL_CONDITIONED = 300


@dataclasses.dataclass
class Problem:
    columns: Columns
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    at: np.ndarray
    bandwidth: np.ndarray
    # The rest are None where the option is not given.
    span: float | None
    weights: np.ndarray | None
    clusters: np.ndarray | None
    kernel: str
    degree: int
    family: str

    def only(self, rows):
        by_row = ("x", "y", "z", "weights", "clusters")
        some = {name: v[rows] for name in by_row if (v := getattr(self, name)) is not None}
        return dataclasses.replace(self, **some)

    @property
    def row_weights(self):
        return np.ones(len(self.x)) if self.weights is None else self.weights

    def window(self, a):
        """Every copy's row, offsets and weight; none where ties leave a span no row inside."""
        columns, lengths = self.columns, self.columns.lengths(self.bandwidth)
        if self.span:
            squares = columns.squares(*columns.offsets(self.x, a), np.ones(len(a)))
            reach = np.sqrt(np.sort(squares)[int(self.span * len(squares) + 1e-7) - 1])
            if not (squares < reach**2 * (1 - 1e-6)).any() or reach > 50 * min(
                columns.cycles.values(), default=np.inf
            ):
                return np.zeros(0, int), np.zeros((0, len(columns.measured))), np.zeros(0)
            lengths[columns.measured] = reach
        rows, offsets, weights = columns.window(self.x, a, lengths, self.kernel)
        return rows, offsets / lengths[columns.measured], weights * self.row_weights[rows]


def _spoil(rng, x, columns, flaw):
    n, lines = len(x), columns.of_kind(None)
    if flaw == "rounded":
        x[:, columns.measured] = np.round(x[:, columns.measured] * 4) / 4
    elif flaw == "repeated":
        x = x[rng.integers(n // 3, size=n)]
    elif flaw == "clustered":
        x[:, columns.measured] += 0.98 * (x[rng.integers(6, size=n)] - x)[:, columns.measured]
    elif flaw == "skewed":
        x[:, lines] = np.exp(1.5 * x[:, lines])
    elif flaw == "two values":
        x[:, lines[-1:]] = x[:, lines[-1:]] > 0
    elif flaw == "outlier":
        x[-1, lines] = 1e9
    elif flaw == "collinear":
        x[:, lines[-1:]] = 1.8 * x[:, lines[:1]] + 32
    return x


def draw_problem(rng, options):
    """With any of the given options."""

    def takes(option, chance=0.4):
        return option in options and rng.random() < chance

    kinds = ["lat", "lon"] if takes("metric", 0.25) else []
    for _ in range(rng.integers(0, 2) if kinds else rng.integers(1, 3)):
        kinds.append([24, 7.5][rng.integers(2)] if takes("period") else None)
    while takes("categorical", 0.35) and len(kinds) < 4:
        kinds.append(str(rng.choice(["category", "ordered"])))
    columns, n = Columns(tuple(kinds)), int(rng.choice([60, 130, 400]))
    x = _spoil(rng, columns.draw(rng, n), columns, rng.choice(FLAWS))
    at = np.vstack([x[:3], columns.draw(rng, 2)])
    width, lambdas = rng.choice([0.37, 1.03, 2.9]), rng.choice([0, 0.02, 0.5, 1], len(kinds))
    units = {None: 1, "lat": 6000, "lon": 6000}
    bandwidth = np.array(
        [
            lambdas[j] if j not in columns.measured else width * (units.get(kind) or kind / 4)
            for j, kind in enumerate(kinds)
        ]
    )
    weights = np.exp(rng.choice([0.3, 3]) * rng.normal(size=n)) * (rng.random(n) < 0.9)
    return Problem(
        columns,
        x,
        y=rng.normal(size=n).round(rng.choice([0, 12])),
        z=rng.normal([0, 3], size=(n, 2)),
        at=at,
        bandwidth=bandwidth,
        span=rng.choice([0.3, 0.8]) if takes("span", 0.3) else None,
        weights=weights if takes("weights") else None,
        clusters=rng.integers(12, size=n) if takes("clusters") else None,
        kernel=str(rng.choice(["gaussian"] * 3 + [k for k in KERNELS if k != "uniform"])),
        degree=int(rng.choice([0, 1, 1, 2])),
        family=str(rng.choice(["binomial", "poisson", "gamma"])),
    )


def outcomes(problem):
    """The responses as its family takes them."""
    y = problem.y
    return {"binomial": y > 0, "poisson": np.floor(y * y), "gamma": np.exp(y)}[problem.family] * 1.0


# Each definition below takes a problem and one query, and gives None where it cannot tell.


def _terms(problem, a):
    """The design of a window's rows, with their weights and numbers, if it is well-conditioned."""
    rows, offsets, weights = problem.window(a)
    weights = weights * (weights > 2.0**-120 * weights.max(initial=0))
    if weights.max(initial=0) < 1e-6:
        return None
    origin = np.zeros(offsets.shape[1])
    condition = least_squares(offsets, 0 * weights, [origin], [weights], problem.degree)[2][0]
    if condition > WELL_CONDITIONED:
        return None
    terms, _, kept = design_about(offsets, origin, weights, problem.degree)
    return terms, weights[kept], rows[kept], offsets[kept]


def polynomial(problem, a):
    if found := _terms(problem, a):
        terms, weights, rows, _ = found
        roots = np.sqrt(weights)
        return np.linalg.lstsq(terms * roots[:, None], roots * problem.y[rows], rcond=None)[0][0]


def link(problem, a):
    if found := _terms(problem, a):
        terms, weights, rows, _ = found
        y = outcomes(problem)[rows]
        data, heavy = (problem.family, y, np.ones(len(y))), weights > 1e-2 * weights.max()
        if heavy.sum() > 5 * terms.shape[1] and not is_separated(
            terms[heavy], problem.family, y[heavy], 1
        ):
            return maximise(terms, weights, *data)[0]


def quantile(problem, a, q):
    """None also where several vertices are optimal, which shows as a jump at the level."""
    if found := _terms(problem, a):
        _, weights, rows, offsets = found
        window = (
            offsets,
            problem.y[rows],
            0 * offsets[:1],
            [weights * (weights > 1e-9 * weights.max())],
        )
        below, above = (local_programme(*window, q + s, problem.degree)[0] for s in (-1e-6, 1e-6))
        return below if abs(above - below) < 1e-10 else None


def coefficients(problem, a):
    if found := _terms(problem, a):
        terms, weights, rows, _ = found
        z, roots = np.c_[np.ones(len(rows)), problem.z[rows]], np.sqrt(weights)
        design = (terms[:, :, None] * z[:, None]).reshape(len(rows), -1) * roots[:, None]
        if len(rows) >= design.shape[1] and np.linalg.cond(design) < WELL_CONDITIONED:
            return np.linalg.lstsq(design, roots * problem.y[rows], rcond=None)[0][:3]


def additive_links(problem, fit, links):
    """At all rows: where a step of Fisher scoring leads from the links, at the fit's penalties."""
    given = problem.row_weights / problem.row_weights.mean()
    weights, y = working(problem.family, links, outcomes(problem), given)
    design, precisions, _ = penalised_design(fit)
    if np.linalg.cond(design.T * weights @ design + np.diag(np.minimum(precisions, 1e3))) < 1e8:
        return design @ penalised_solver(design, precisions, weights) @ y


def kernel_sum(problem, a):
    rows, _, weights = problem.window(a)
    return weights @ problem.y[rows]


def density_ratio(problem, a):
    """Over the density at the first row, which spares the kernel's integral."""
    columns, shares = problem.columns, np.ones(len(problem.x))
    for j in columns.of_kind("category", "ordered"):
        codes, ordered = problem.x[:, j], columns.kinds[j] == "ordered"
        levels = np.arange(5) if ordered else np.unique(codes)
        if a[j] not in levels:
            return 0.0
        steps = np.abs(codes[:, None] - levels)
        shares /= (problem.bandwidth[j] ** (steps if ordered else steps > 0)).sum(axis=1)
    here, first = (
        weights @ shares[rows] for rows, _, weights in map(problem.window, (a, problem.at[0]))
    )
    return here / first if first > 1e-6 else None


def nearest_distances(problem, a, k):
    return np.sort(problem.columns.distances(problem.x, [a])[0])[:k]


def neighbor_mean(problem, a, k):
    distances = problem.columns.distances(problem.x, [a])[0]
    edge = np.sort(distances)[k - 1]
    tied = np.abs(distances - edge) <= 1e-9 * edge
    # Rows at different places may tie in exact arithmetic and not after rounding.
    if len(np.unique(problem.x[tied], axis=0)) == 1:
        nearer = (distances < edge) & ~tied
        weights = (nearer + tied * (k - nearer.sum()) / tied.sum()) * problem.row_weights
        return weights @ problem.y / weights.sum()


def cell_mean(problem, a):
    cells, wanted = (np.floor((points - 0.01) / problem.bandwidth) for points in (problem.x, a))
    weights = (cells == wanted).all(axis=1) * problem.row_weights
    return weights @ problem.y / weights.sum() if weights.any() else np.nan
