"""The table of bandwidth selectors for local polynomials."""

from collections.abc import Callable

from pysmooth._base.progress import Settings
from pysmooth._base.types import Floats
from pysmooth._data.dataset import Dataset
from pysmooth._local.smoother import Model
from pysmooth._regression.polynomial.cross_validation import choose_bandwidth, choose_span
from pysmooth._regression.polynomial.plugin_bandwidth import plugin_bandwidth
from pysmooth._tuning.held_out import HeldOut
from pysmooth._tuning.search import Curve

# Gives one bandwidth per column, and the candidates if it cross-validated.
Selector = Callable[[Dataset, Model, Settings], tuple[Floats, Curve | None]]


def _cross_validation(*, textbook: bool) -> Selector:
    def select(dataset: Dataset, model: Model, settings: Settings) -> tuple[Floats, Curve]:
        assert dataset.y is not None
        with settings.searching("choosing the bandwidth") as (run, tick):
            data = HeldOut(dataset.x, dataset.y, dataset.weights, run, textbook=textbook)
            return choose_bandwidth(data, model, run, tick)

    return select


SELECTORS: dict[str, Selector] = {
    "auto": _cross_validation(textbook=False),
    "cv": _cross_validation(textbook=True),
    "plugin": plugin_bandwidth,
}


def select_span(dataset: Dataset, model: Model, settings: Settings) -> tuple[float, Curve]:
    assert dataset.y is not None
    with settings.searching("choosing the span") as (run, tick):
        data = HeldOut(dataset.x, dataset.y, dataset.weights, run, textbook=False)
        return choose_span(data, model, run, tick)
