"""Statistics for `seaborn.objects`. They need the extra `pysmooth-core[seaborn]`."""

from typing import Any

import numpy as np

import pysmooth as ps
from pysmooth._base.extras import require
from pysmooth._base.runtime import make_run

require("seaborn", "seaborn")

from pysmooth.seaborn._statistic import GRID, Coordinate, Statistic  # noqa: E402

__all__ = ["Density", "Smooth"]


class Smooth(Statistic):
    """A `local_polynomial` of y on x for each hue and facet, with its pointwise 95% `interval`.

    A `Line` draws the curve, and a `Band` the interval, which is `ymin` and `ymax`. The fit is made
    on the plot's scales, so a logarithmic axis smooths logarithms. Rows with a missing value are
    left out, and a variable `weight` gives the weights. With `orient="y"`, x is smoothed on y.

    Parameters
    ----------
    options : for `local_polynomial`, except those that have an entry for each row.

    Examples
    --------
    >>> import seaborn.objects as so
    >>> x = np.linspace(0, 6, 200)
    >>> plot = so.Plot(x=x, y=np.sin(x) + np.cos(99 * x) / 4).add(so.Dots())
    >>> plot = plot.add(so.Line(), Smooth(degree=2)).add(so.Band(), Smooth(degree=2))
    >>> Smooth(degree=2)
    Smooth(degree=2)
    """

    _estimator = staticmethod(ps.local_polynomial)
    _has_response = True

    def _columns(self, rows: Any, along: Coordinate, other: str) -> dict[str, Any]:
        x = rows[along.name].to_numpy(float)
        fit = self._fit(rows, along.given(x), rows[other].to_numpy(float))
        grid = np.linspace(x.min(), x.max(), GRID)
        at = along.given(grid)
        values, limits = fit.predict(at), fit.interval(at)
        ends = {f"{other}min": limits.lower, f"{other}max": limits.upper}
        return {along.name: grid, other: values} | ends


class Density(Statistic):
    """A `kernel_density` of x, or of y if there is no x, for each hue and facet.

    A `Line` or an `Area` draws it. Each group's density integrates to 1, and along dates it is per
    second. The fit is made on the plot's scale, so a logarithmic axis gives the density of the
    logarithms. Rows with a missing value are left out, and a variable `weight` gives the weights.

    Parameters
    ----------
    options : for `kernel_density`, except those that have an entry for each row.

    Examples
    --------
    >>> import seaborn.objects as so
    >>> waits = np.random.default_rng(0).exponential(size=200)
    >>> plot = so.Plot(x=waits).add(so.Area(), Density(bounds=(0, None)))
    >>> Density(bounds=(0, None))
    Density(bounds=(0, None))
    """

    _estimator = staticmethod(ps.kernel_density)
    _has_response = False

    def _columns(self, rows: Any, along: Coordinate, other: str) -> dict[str, Any]:
        x = rows[along.name].to_numpy(float)
        fit = self._fit(rows, along.given(x))
        (column,) = fit._rows.layout.columns
        if not column.period:
            view = fit._picture(make_run(1)).view(fit._rows.x)
            ends = along.scaled(column.show(view[:, 0]))
        elif along.dated or x.min() < 0 or x.max() > column.period:
            # The rows lie outside the first cycle, and the density is repeated over them.
            ends = np.array([x.min(), x.max()])
        else:
            ends = np.array([0, column.period])
        grid = np.linspace(ends[0], ends[1], GRID)
        heights = fit.pdf(along.given(grid))
        return {along.name: grid, other: heights, "density": heights}
