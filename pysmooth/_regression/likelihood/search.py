"""The held-out deviance of a candidate bandwidth or span."""

import math

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._engine.space import varying_columns
from pysmooth._engine.sums import count_terms
from pysmooth._regression.iterative.rows import Rows
from pysmooth._regression.iterative.search import Trial
from pysmooth._regression.likelihood.families import Family
from pysmooth._regression.likelihood.model import (
    Extra,
    Likelihood,
    distinct_responses,
    judge,
    weighted,
)
from pysmooth._regression.windowed import Options

# In one and two columns, the rows are pooled into about so many cells, which keeps every event. In
# more, and with clusters, a search takes so many of the rows. Each makes it last about a second.
_CELLS, _ROWS = {1: 2048, 2: 1600}, 1500
# With more combinations of levels than this, each would have too few cells.
_MOST_STRATA = 32


def _pooled(rows: Rows, starts: Integers) -> Rows:
    """Runs of rows as one each, at the place of their middle row."""
    middles = (starts + np.append(starts[1:], len(rows.x))) // 2
    weights = np.ones(len(rows.x)) if rows.weights is None else rows.weights
    totals = np.add.reduceat(weights, starts)
    values = np.add.reduceat(weighted(rows), starts) / totals[:, None, None]
    return Rows(rows.layout, rows.x[middles], values, totals, None)


def _in_cells(rows: Rows, columns: Integers, strata: Integers, run: _core.Run) -> Rows:
    """Strips of equally many rows along one column, each cut alike along any other."""
    count = len(rows.x)
    side = round(_CELLS[len(columns)] ** (1 / len(columns)))
    order = np.lexsort((rows.x[:, columns[0]], strata))
    rows, cells = rows.take(order), np.arange(count) * side // count + strata[order]
    if len(columns) == 2:
        rows = rows.take(np.lexsort((rows.x[:, columns[1]], cells)))
        cells += np.arange(count) * side**2 // count
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    pooled = _pooled(rows, starts)
    if len(columns) == 2:
        # A middle row along one column lies anywhere across its strip.
        first = rows.x[:, columns[0]]
        order = np.lexsort((first, cells))
        pooled.x[:, columns[0]] = first[order[(starts + np.append(starts[1:], count)) // 2]]
    return pooled.in_order(run)


def _reduced(rows: Rows, options: Options, run: _core.Run) -> tuple[Rows, float]:
    """The rows that are held out one at a time, and the share of the information in them."""
    if rows.clusters is not None:
        share = min(_ROWS / len(rows.x), 1)
        return rows.thinned(share), share
    if rows.has_few_locations(run):
        return rows, 1.0
    if (locations := rows.locations())[-1] < len(rows.x) - 1:
        rows = _pooled(rows, np.flatnonzero(np.diff(locations, prepend=-1)))
    varying, categories = varying_columns(rows.x), list(rows.layout.categories)
    columns, strata = np.setdiff1d(varying, categories), np.zeros(len(rows.x), dtype=np.int64)
    if categories and len(columns) == 1:
        strata = np.unique(rows.x[:, categories], axis=0, return_inverse=True)[1].ravel()
    if (len(columns) == 1 and strata.max() < _MOST_STRATA) or len(columns) == len(varying) == 2:
        many = len(rows.x) > _CELLS[len(columns)]
        return _in_cells(rows, columns, strata, run) if many else rows, 1.0
    terms = count_terms(len(columns), options.degree)
    size = max(_ROWS * min(1, math.sqrt(8 / terms)), 8 * terms)
    share = min(size / len(rows.x), 1)
    rows = rows.thinned(share)
    # In many columns a row can outweigh all its neighbours, and must be left out in earnest.
    return rows._replace(clusters=np.arange(len(rows.x))) if len(columns) > 2 else rows, share


def _held_out_links(model: Likelihood, rows: Rows, values: Floats, run: _core.Run) -> Floats:
    """NaN where no other row has weight."""
    if rows.clusters is not None:
        return model.evaluate(rows.x, run, left_out=rows.clusters)[0][:, 0]
    links, factors = model.evaluate(None, run, Extra.ROUGH_LEVERAGE)[0].T
    scores, curvatures, _, _ = judge(model.family, links, values, run)
    # One step of Newton's method takes a row out of its own fit.
    moved = links - factors * scores / np.maximum(1 - factors * curvatures, 1e-9)
    alone = factors * values.sum(axis=1) > 1 - 1e-9
    return np.where(np.isinf(links), np.where(alone, np.nan, links), moved)


def begin_trial(given: Rows, family: Family, options: Options, run: _core.Run) -> Trial:
    given = given._replace(values=given.values[:, : distinct_responses(given, family)])
    rows, share = _reduced(given.in_order(run), options, run)
    values = weighted(rows)
    total = len(rows.x) if rows.weights is None else rows.weights.sum()

    def mean_deviance(some: Rows, links: Floats, response: int) -> float:
        deviances = judge(family, links, some.values[:, response], run)[3]
        return float(np.average(deviances, weights=some.weights))

    def saturated(some: Rows) -> float:
        """How much better each row's own mean fits it than the mean of all does."""
        links = (np.full(len(some.x), link) for link in overall)
        return sum(mean_deviance(some, link, c) for c, link in enumerate(links)) / len(overall)

    a, b = np.maximum(values.sum(axis=0), 1e-300 * total).T
    overall = np.log(b) - np.log(a)
    # A row that its neighbours rule out costs as much as one event in a hundred times the rows.
    own = np.log(rows.values[..., 1]) - np.log(rows.values[..., 0])
    own = np.where(np.isfinite(own), own, overall)
    margin = math.log(100 * len(given.x))
    lowest = np.minimum(own.min(axis=0), overall) - margin
    highest = np.maximum(own.max(axis=0), overall) + margin
    # The deviance within the cells, which no candidate changes.
    within = saturated(given) - saturated(rows) if share == 1 else 0.0

    neighbors = options.min_neighbors
    if share == 1:
        # A cell stands for several rows of the rarer outcome, and `min_neighbors` counts those.
        cells, before = (np.count_nonzero(some.values, axis=0).ravel() for some in (rows, given))
        neighbors = math.ceil(neighbors * np.max(cells / np.maximum(before, 1)))

    def score(rows: Rows, candidate: Options) -> float:
        candidate = candidate._replace(min_neighbors=neighbors)
        smoother, result = rows.smoother(candidate, run), 0.0
        for c in range(len(overall)):
            model = Likelihood(rows, c, family, candidate, smoother, run)
            links = _held_out_links(model, rows, values[:, c], run)
            if (empty := np.isnan(links)).mean() > 0.5 and len(links) > 1:
                return math.inf
            links = np.where(empty, overall[c], np.clip(links, lowest[c], highest[c]))
            result += mean_deviance(rows, links, c) / len(overall)
        return result + within

    return Trial(rows, share, score)
