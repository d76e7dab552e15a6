"""A fit to a sample of the rows, from which the fit to all of them needs only a few steps."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Flags, Floats
from pysmooth._data.layout import Layout
from pysmooth._splines.families import FAMILIES
from pysmooth._splines.fitting import fit_terms
from pysmooth._splines.observations import Observations
from pysmooth._splines.pilot import Pilot
from pysmooth._splines.search import Request
from pysmooth.dask._survey import Survey

# The pilot fit includes a level if this many of its sampled rows have a response above the overall
# minimum, and this many have one below the overall maximum.
_OUTCOMES_PER_LEVEL = 20
# The same requirement for the sample as a whole.
_FEWEST_OUTCOMES = 200


def _well_known(levels: Floats, count: int, outcomes: tuple[Flags, Flags]) -> Flags:
    totals = [np.bincount(levels[rows].astype(np.int64), minlength=count) for rows in outcomes]
    return np.asarray(np.min(totals, axis=0) >= _OUTCOMES_PER_LEVEL)


def fit_pilot(
    survey: Survey,
    family: str,
    requests: Sequence[Request],
    layout: Layout,
    run: _core.Run,
    tick: Callable[[], object],
) -> Pilot | None:
    """Fit the sample. Return None if the family needs no iteration, or the sample is too
    uninformative."""
    if survey.sample is None:
        return None
    (_, table, weights), totals = survey.sample.sample, survey.totals
    x, y, sizes = table[:, :-2], table[:, -2], table[:, -1]
    outcomes = y > totals.lowest, y < totals.highest
    levels = tuple(
        (j, _well_known(x[:, j], len(column.levels), outcomes))
        for j, column in layout.categories.items()
    )
    kept = np.ones(len(x), dtype=bool)
    for j, good in levels:
        kept &= good[x[:, j].astype(np.int64)]
    if min(np.count_nonzero(rows & kept) for rows in outcomes) < _FEWEST_OUTCOMES:
        return None
    # Use the totals of all the rows, so that the pilot's links and parameters have the same units.
    x, totals = x[kept], dataclasses.replace(totals, rows=int(kept.sum()))
    observations = Observations(x, FAMILIES[family](y[kept], weights[kept], sizes[kept], totals))
    # The sample may be too small for the degrees of freedom that were asked for.
    free = [request._replace(df=None, monotone=0) for request in requests]
    fitted = fit_terms(observations, free, layout.columns, run, tick, screen_ties=False)
    if not fitted.faults.is_settled:
        return None
    return Pilot(fitted.solution, _core.column_bounds(x), levels)
