"""The two pictures by which a model's assumptions are checked."""

from typing import Any, NamedTuple

import numpy as np

from pysmooth._base.types import Floats
from pysmooth._plot.panels import make_axes


class ChecksPicture(NamedTuple):
    fitted: Floats
    residuals: Floats
    # For each rank, (3, n): the residual that the model expects, and its 95% limits.
    expected: Floats

    def draw(self, ax: Any) -> Any:
        against_fit, quantiles = axes = make_axes(ax, 2, "checks")
        dots = {"s": 9, "linewidths": 0, "alpha": 0.7 if len(self.fitted) <= 500 else 0.3}
        against_fit.scatter(self.fitted, self.residuals, **dots)
        against_fit.axhline(0, color="0.35", linewidth=1)
        against_fit.set(xlabel="fitted mean", ylabel="deviance residual")
        against_fit.locator_params(axis="x", nbins=4)
        middle, lower, upper = self.expected
        quantiles.scatter(middle, np.sort(self.residuals), **dots | {"alpha": 0.8, "zorder": 3})
        quantiles.fill_between(middle, lower, upper, color="0.85", linewidth=0)
        quantiles.plot(middle[[0, -1]], middle[[0, -1]], color="0.35", linewidth=1)
        quantiles.set(xlabel="expected under the model", ylabel="deviance residual")
        return axes
