"""The panels in which an additive model's terms are drawn."""

from collections.abc import Callable

import numpy as np
from scipy import special

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._data.layout import NUMBERS, Layout
from pysmooth._models.additive.limits import Estimates
from pysmooth._models.additive.model import Model
from pysmooth._plot.panels import Panel
from pysmooth._splines.terms import Random

_SCALES = {"gaussian": "", "binomial": " on the logit"}


def _panel(
    model: Model,
    j: int,
    x: Floats,
    layout: Layout,
    points: Callable[[Floats], Floats],
    derivative: int | None,
    run: _core.Run,
) -> Panel:
    """`points` turns places on the panel's axes into points with all the columns."""
    unit = model.response.unit * (1 if derivative is None else model.terms[j].layout.unit)
    return Panel(
        f"effect{_SCALES.get(model.assumptions.family, ' on the log')}",
        x,
        layout,
        lambda at: model.values(j, points(at), run, derivative) * unit,
        lambda at: Estimates(model, j, points(at), run, derivative).fields(0.05)[:, 2:].T * unit,
    )


def _random_panel(model: Model, j: int, term: Random, run: _core.Run) -> Panel:
    """The levels' intercepts or slopes in ascending order, against normal quantiles."""
    levels = np.zeros((int(term.seen.sum()), model.observations.x.shape[1]))
    levels[:, term.column] = np.flatnonzero(term.seen)
    levels = levels[np.argsort(model.values(j, levels, run, term.slope))]
    quantiles = special.ndtri((np.arange(len(levels)) + 0.5) / len(levels))

    def nearest(at: Floats) -> Floats:
        return levels[np.searchsorted((quantiles[1:] + quantiles[:-1]) / 2, at[:, 0])]

    layout = Layout(False, (f"{model.terms[j].name}: normal quantile",), (NUMBERS,))
    return _panel(model, j, quantiles[:, None], layout, nearest, term.slope, run)


def term_panel(model: Model, j: int, with_residuals: bool, run: _core.Run) -> Panel:
    """A partial residual is the term's effect plus the row's residual on the link scale."""
    if isinstance(term := model.solution.terms[j], Random):
        return _random_panel(model, j, term, run)
    columns, x = model.terms[j].columns, model.observations.x

    def filled(at: Floats) -> Floats:
        points = np.zeros((len(at), x.shape[1]))
        points[:, columns] = at
        return points

    panel = _panel(model, j, x.take(columns, axis=1), model.terms[j].layout, filled, None, run)
    if not with_residuals:
        return panel
    residuals = model.values(j, x, run) + model.residuals(run)
    return panel._replace(heights=residuals * model.response.unit)
