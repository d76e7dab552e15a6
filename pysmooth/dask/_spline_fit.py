"""Fits an additive model to rows in chunks, with the solver that fits rows in memory."""

import functools
import numbers
from typing import NamedTuple

import numpy as np

from pysmooth._base.arguments import check_choice
from pysmooth._base.types import Data
from pysmooth._data.rounding import find_constants, without_rounding
from pysmooth._data.rows import Rows
from pysmooth._data.text import warn_of_lookalikes
from pysmooth._fit.regression import Shared
from pysmooth._models.additive.assumptions import Assumptions
from pysmooth._models.additive.call import Call
from pysmooth._models.additive.fit import AdditiveFit
from pysmooth._models.additive.model import name_terms
from pysmooth._models.additive.rowless import observe_outline
from pysmooth._models.additive.summary import warn_of_faults
from pysmooth._noise.noise import FEWEST_CLUSTERS, check_noise
from pysmooth._splines.fitting import fit_terms
from pysmooth._splines.search import Request
from pysmooth.dask._layout import read_layouts
from pysmooth.dask._partitions import Partitions
from pysmooth.dask._reader import Reader
from pysmooth.dask._results import ModelOnChunks
from pysmooth.dask._serial import SERIAL_ADVICE, refuse_serial
from pysmooth.dask._sketch import NO_ROWS
from pysmooth.dask._source import ChunkedSource, Task
from pysmooth.dask._survey import Survey, Values, take_survey
from pysmooth.dask._warm_start import fit_pilot


class Surveyed(NamedTuple):
    partitions: Partitions
    reader: Reader
    survey: Survey
    outline: Rows


def _is_scalar(value: Data) -> bool:
    return isinstance(value, numbers.Number) or getattr(value, "shape", None) == ()


def survey_rows(call: Call) -> Surveyed:
    if "by" in call.by_row:
        raise ValueError(
            "by cannot be combined with pysmooth.dask; fit each group's rows, or make the labels a "
            "column of x, which gives each level a curve in interactions"
        )
    check_choice(call.nan_policy, "nan_policy", ("raise", "omit"))
    if call.assumptions.noise == "serial":
        raise ValueError(f'noise="serial" cannot be combined with pysmooth.dask. {SERIAL_ADVICE}')
    scalars = {name: value for name, value in call.by_row.items() if _is_scalar(value)}
    chunked = {name: value for name, value in call.by_row.items() if name not in scalars}
    partitions, family = Partitions(call.x, y=call.y, **chunked), call.assumptions.family
    layout, outcomes = read_layouts(partitions, call.x, call.y, call.description)
    reader = Reader(call.estimator, layout, outcomes, family, call.nan_policy, scalars)
    if (survey := partitions.add_up(functools.partial(take_survey, reader))) is None:
        raise ValueError(NO_ROWS)
    outline = survey.outline(layout, outcomes)
    # From here on, a column that varies only by rounding error is read as constant.
    constants, columns = find_constants(outline.x, layout), list(survey.columns)
    for j, value, _ in constants:
        columns[j] = Values.of(np.array([value]), columns[j].most)
    table = outline.table._replace(values=without_rounding(outline.x, constants))
    return Surveyed(
        partitions,
        reader._replace(constants=tuple(constants)),
        survey._replace(columns=tuple(columns)),
        outline.replaced(table),
    )


def _make_source(
    rows: Surveyed, assumptions: Assumptions, workers: int | None
) -> tuple[ChunkedSource, Assumptions]:
    """Make the source, with the user's clusters or those that `noise="tied"` implies."""
    partitions, reader, survey, outline = rows
    labels = sorted(survey.clusters.found) if survey.clusters else []
    if labels:
        warn_of_lookalikes(labels, "clusters")
        some = np.arange(len(outline.x)) % len(labels)
        check_noise(assumptions.noise, outline.replaced(clusters=some))
    observations = observe_outline(survey.totals, len(labels), outline, assumptions)
    numbers = {label: number for number, label in enumerate(labels)} or None
    task = Task(reader, survey.totals, observations.dispersion, workers, numbers)
    source = ChunkedSource(observations, partitions, task, survey)
    if assumptions.noise != "tied":
        return source, assumptions
    if (width := outline.layout.width) > 1 and not labels:
        raise ValueError(
            'noise="tied" cannot be combined with several columns for data in chunks; label the '
            "rows that tie, and pass those labels as clusters"
        )
    values = survey.columns[0]
    may_tie = not values.complete or FEWEST_CLUSTERS <= values.distinct < source.rows
    if may_tie and not labels:
        source = source.with_tied_clusters(0)
    return source, assumptions._replace(tied_columns=tuple(range(width)))


def fit_chunks(call: Call, rows: Surveyed, requests: list[Request]) -> AdditiveFit:
    partitions, reader, survey, outline = rows
    layout, settings = outline.layout, call.settings
    with settings.searching("choosing the smoothing") as (run, tick), np.errstate(all="ignore"):
        source, assumptions = _make_source(rows, call.assumptions, settings.workers)
        if screen := assumptions.noise == "auto" and survey.clusters is None:
            refuse_serial(partitions, reader, survey, outline)
        pilot = fit_pilot(survey, assumptions.family, requests, layout, run, tick)
        fitted = fit_terms(
            source, requests, layout.columns, run, tick, screen_ties=screen, pilot=pilot
        )
        if fitted.tied_column is not None:
            assumptions = assumptions._replace(noise="tied", tied_columns=(fitted.tied_column,))
        terms, are_shares = name_terms(layout, requests), survey.with_shares > 0
        model = ModelOnChunks(terms, assumptions, fitted, are_shares, run).without_rows(run)
    warn_of_faults(model, fitted.faults)
    return AdditiveFit(Shared(outline, settings._replace(workers=None)), model, call.plots_mean)
