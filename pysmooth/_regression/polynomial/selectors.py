"""The table of bandwidth selectors for local polynomials."""

import functools
from collections.abc import Callable

import numpy as np

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.types import Floats
from pysmooth._data.dataset import Dataset
from pysmooth._local.dependence.assumption import Assumption
from pysmooth._local.smoother import Model
from pysmooth._regression.polynomial.cross_validation import (
    Scorer,
    choose_bandwidth,
    choose_lambdas,
    choose_span,
)
from pysmooth._regression.polynomial.plugin_bandwidth import plugin_bandwidth
from pysmooth._tuning.held_out import HeldOut
from pysmooth._tuning.search import Curve

# Fills the NaN entries of a bandwidth. It gives that, and the candidates if it cross-validated.
Selector = Callable[[Dataset, Model, Assumption, Settings, Floats], tuple[Floats, Curve | None]]
# A location is a point mass if it has this share of the rows, and so many times the usual number.
MASS_SHARE, MASS_RATIO = 0.25, 100


def _without_masses(data: HeldOut) -> Floats | None:
    """Weights under which a point mass counts as an ordinary location; None if there is none.

    Held out as a whole, a mass such as the zeros of a column would make the score little more than
    one squared error, and the choice a matter of chance.
    """
    counts = data.locations.counts
    if counts is None or not data.by_location or counts.max() < MASS_SHARE * len(data.x):
        return None
    usual = np.median(counts)
    masses = counts >= max(MASS_SHARE * len(data.x), MASS_RATIO * usual)
    factors = data.locations.by_row(np.where(masses, usual / counts, 1))
    return factors * (1 if data.weights is None else data.weights) if masses.any() else None


def _held_out(
    dataset: Dataset, assumption: Assumption, run: _core.Run, *, textbook: bool
) -> tuple[HeldOut, Callable[..., Scorer]]:
    """The rows of a search, and what scores them."""
    x, y, weights = dataset.x, dataset.y, dataset.weights
    assert y is not None
    geometry = dataset.layout.geometry
    scorer: Callable[..., Scorer] = Scorer
    if assumption.clusters is None:
        data = HeldOut.of(dataset, run, textbook=textbook)
        if assumption.ties_share and (lighter := _without_masses(data)) is not None:
            data = HeldOut(
                data.x, data.y * data.unit, lighter, run, textbook=textbook, geometry=geometry
            )
    else:
        from pysmooth._regression.polynomial.dependent_scores import FoldScorer
        from pysmooth._tuning.folds import Folded, deal_folds

        folds = deal_folds(x, assumption.clusters, run)
        data, scorer = (
            Folded(x, y, weights, folds, run, textbook=textbook, geometry=geometry),
            FoldScorer,
        )
    if not assumption.ties_share and data.locations.index is not None:
        data.by_location = False
    if assumption.kind == "serial" and not textbook:
        from pysmooth._local.dependence.series import model_series
        from pysmooth._regression.polynomial.dependent_scores import SerialScorer

        totals, means = data.pooled
        if noise := model_series(data.locations.x, means, totals, run):
            scorer = functools.partial(SerialScorer, noise)
    return data, scorer


def _cross_validation(*, textbook: bool) -> Selector:
    def select(
        dataset: Dataset, model: Model, assumption: Assumption, settings: Settings, given: Floats
    ) -> tuple[Floats, Curve]:
        with settings.searching("choosing the bandwidth") as (run, tick):
            data, scorer = _held_out(dataset, assumption, run, textbook=textbook)
            return choose_bandwidth(data, model, run, tick, given=given, make_scorer=scorer)

    return select


SELECTORS: dict[str, Selector] = {
    "auto": _cross_validation(textbook=False),
    "cv": _cross_validation(textbook=True),
    "plugin": lambda dataset, model, _, settings, given: plugin_bandwidth(dataset, model, settings),
}


def select_span(
    dataset: Dataset,
    model: Model,
    assumption: Assumption,
    settings: Settings,
    span: float | None,
    lambdas: Floats,
) -> tuple[float, Floats, Curve]:
    """Searches the span if it is None, and each λ that is NaN."""
    with settings.searching("choosing the span") as (run, tick):
        data, scorer = _held_out(dataset, assumption, run, textbook=False)
        if np.isnan(lambdas).any():
            lambdas, curve = choose_lambdas(
                data, model, span, lambdas, run, tick, make_scorer=scorer
            )
        if span is None:
            span, curve = choose_span(data, model, run, tick, lambdas=lambdas, make_scorer=scorer)
        return span, lambdas, curve
