"""A panel for each term of an additive model."""

from typing import Any

import numpy as np

from pysmooth import _core
from pysmooth._plot.options import PlotOptions
from pysmooth._plot.panels import Panel, plot_panels
from pysmooth._regression.additive.fit import AdditiveFit

_SCALES = {
    "gaussian": "",
    "binomial": " on the logit",
    "poisson": " on the log",
    "gamma": " on the log",
}


def _panel(fit: AdditiveFit, j: int, run: _core.Run) -> Panel:
    model = fit._model
    return Panel(
        f"effect{_SCALES[fit.family]}",
        model.x[j],
        model.terms[j].layout,
        lambda at: fit._effect(j, at, run) * model.response.unit,
        lambda at: fit._limits(j, [at], 0.05, run)[:, 2:].T,
    )


def plot_effects(fits: dict[Any, AdditiveFit], ax: Any, options: PlotOptions) -> Any:
    settings = next(iter(fits.values()))._shared.settings
    with settings.running("plotting") as run, np.errstate(all="ignore"):
        groups = {
            label: [_panel(fit, j, run) for j in range(len(fit.terms))]
            for label, fit in fits.items()
        }
        return plot_panels(groups, ax, "terms", options, run)
