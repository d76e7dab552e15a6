"""The table of bandwidth selectors for local polynomials."""

from collections.abc import Callable

import numpy as np

from pysmooth._base.progress import Settings
from pysmooth._base.types import Floats
from pysmooth._data.dataset import Dataset
from pysmooth._local.smoother import Model
from pysmooth._regression.polynomial.cross_validation import (
    choose_bandwidth,
    choose_lambdas,
    choose_span,
)
from pysmooth._regression.polynomial.plugin_bandwidth import plugin_bandwidth
from pysmooth._tuning.held_out import HeldOut
from pysmooth._tuning.search import Curve

# Fills the NaN entries of a bandwidth. It gives that, and the candidates if it cross-validated.
Selector = Callable[[Dataset, Model, Settings, Floats], tuple[Floats, Curve | None]]


def _cross_validation(*, textbook: bool) -> Selector:
    def select(
        dataset: Dataset, model: Model, settings: Settings, given: Floats
    ) -> tuple[Floats, Curve]:
        with settings.searching("choosing the bandwidth") as (run, tick):
            data = HeldOut.of(dataset, run, textbook=textbook)
            return choose_bandwidth(data, model, run, tick, given=given)

    return select


SELECTORS: dict[str, Selector] = {
    "auto": _cross_validation(textbook=False),
    "cv": _cross_validation(textbook=True),
    "plugin": lambda dataset, model, settings, given: plugin_bandwidth(dataset, model, settings),
}


def select_span(
    dataset: Dataset, model: Model, settings: Settings, span: float | None, lambdas: Floats
) -> tuple[float, Floats, Curve]:
    """Searches the span if it is None, and each λ that is NaN."""
    with settings.searching("choosing the span") as (run, tick):
        data = HeldOut.of(dataset, run, textbook=False)
        if np.isnan(lambdas).any():
            lambdas, curve = choose_lambdas(data, model, span, lambdas, run, tick)
        if span is None:
            span, curve = choose_span(data, model, run, tick, lambdas=lambdas)
        return span, lambdas, curve
