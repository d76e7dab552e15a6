"""A curve or a map for each varying coefficient."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._plot.options import PlotOptions
from pysmooth._plot.panels import Panel, plot_panels
from pysmooth._regression.varying.fit import VaryingCoefficientsFit

Find = Callable[[Floats, _core.Run], Floats]


def _remembering(find: Find, run: _core.Run) -> Callable[[Floats], Floats]:
    """Every panel asks about the same points, and one solve gives all the coefficients."""
    known: dict[bytes, Floats] = {}

    def recall(at: Floats) -> Floats:
        if (key := at.tobytes()) not in known:
            known[key] = find(np.ascontiguousarray(at), run)
        return known[key]

    return recall


def _panels(fit: VaryingCoefficientsFit, run: _core.Run) -> list[Panel]:
    values, errors = (_remembering(find, run) for find in (fit._coefficients, fit._standard_errors))

    def panel(k: int, name: str) -> Panel:
        return Panel(
            name,
            fit._dataset.x,
            fit._dataset.layout,
            lambda at: values(at)[:, k],
            lambda at: values(at)[:, k] + np.outer([-2, 2], errors(at)[:, k]),
        )

    return [panel(k, name) for k, name in enumerate(fit.names)]


def plot_coefficients(
    fits: dict[Any, VaryingCoefficientsFit], ax: Any, options: PlotOptions
) -> Any:
    with next(iter(fits.values()))._shared.settings.running("plotting") as run:
        groups = {label: _panels(fit, run) for label, fit in fits.items()}
        return plot_panels(groups, ax, "coefficients", options, run)
