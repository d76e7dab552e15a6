"""Statistics for `seaborn.objects`. They need the extra `pysmooth-core[seaborn]`."""

from typing import Any, TypedDict, Unpack

import numpy as np

import pysmooth as ps
from pysmooth._base.extras import require
from pysmooth._base.runtime import make_run
from pysmooth._base.types import (
    Auto,
    Data,
    DensitySelector,
    Floats,
    KernelName,
    Metric,
    NoiseKind,
    PolynomialSelector,
    Values,
)

require("seaborn", "seaborn")

from pysmooth.seaborn._statistic import GRID, Coordinate, Statistic  # noqa: E402

__all__ = ["Density", "Smooth"]

# Densities share an even grid, unless their joint range is over this many times the narrowest
# one's.
_MOST_EVEN_STRETCH = 5


class SmoothOptions(TypedDict, total=False):
    degree: int | Auto
    bandwidth: Values | PolynomialSelector
    span: float | Auto | None
    kernel: KernelName | None
    min_neighbors: int | None
    iterations: int
    fill_value: float | None
    period: Data
    metric: Metric
    noise: NoiseKind
    workers: int | None
    progress: bool


class DensityOptions(TypedDict, total=False):
    bandwidth: Values | DensitySelector
    correlation: Values | Auto | None
    kernel: KernelName
    bounds: Data
    period: Data
    metric: Metric
    workers: int | None
    progress: bool


class Smooth(Statistic):
    """A `local_polynomial` of y on x for each hue and facet, with its pointwise 95% `interval`.

    A `Line` draws the curve, and a `Band` the interval, which is `ymin` and `ymax`. The fit is made
    on the plot's scales, so a logarithmic axis smooths logarithms. Rows with a missing value are
    left out, and a variable `weight` gives the weights. With `orient="y"`, x is smoothed on y.
    A boolean y is always the response, and the plot's marks then run along x unless given `orient`.

    Parameters
    ----------
    options : for `local_polynomial`, except those that have an entry for each row. Unless a
        bandwidth or a span is given, `degree` is "auto" by default.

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

    def __init__(self, **options: "Unpack[SmoothOptions]") -> None:
        super().__init__(**options)

    def _defaults(self) -> dict[str, Any]:
        sizes = (self._options.get(name, "auto") for name in ("bandwidth", "span"))
        chosen = all(size is None or (isinstance(size, str) and size == "auto") for size in sizes)
        return {"degree": "auto"} if chosen else {}

    def _columns(self, fit: Any, at: Any, other: str) -> dict[str, Any]:
        values, limits = fit.predict(at), fit.interval(at)
        return {other: values, f"{other}min": limits.lower, f"{other}max": limits.upper}


class Density(Statistic):
    """A `kernel_density` of x, or of y if there is no x, for each hue and facet.

    A `Line` or an `Area` draws it. Each group's density integrates to 1, and along dates it is per
    second. The groups of a facet share one grid, so `Stack` piles them up. The fit is made on the
    plot's scale, so a logarithmic axis gives the density of the logarithms. Rows with a missing
    value are left out, and a variable `weight` gives the weights.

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

    def __init__(self, **options: "Unpack[DensityOptions]") -> None:
        super().__init__(**options)

    def _ends(self, fit: Any, along: Coordinate, places: Floats) -> Floats:
        (column,) = fit._rows.layout.columns
        if not column.period:
            view = fit._picture(make_run(1)).view(fit._rows.x)
            return along.scaled(column.show(view[:, 0]))
        if along.dated or places.min() < 0 or places.max() > column.period:
            # The rows lie outside the first cycle, and the density is repeated over them.
            return super()._ends(fit, along, places)
        return np.array([0, column.period])

    def _grid(self, own: Floats, of_facet: Floats) -> Floats:
        """One grid for the whole facet, since `Stack` adds up the heights at equal places."""
        low, high, narrowest = of_facet.min(), of_facet.max(), np.diff(of_facet).min()
        if high - low <= _MOST_EVEN_STRETCH * narrowest:
            return np.linspace(low, high, round(GRID * (high - low) / (narrowest or 1)) or GRID)
        return np.unique(np.linspace(of_facet[:, 0], of_facet[:, 1], GRID))

    def _columns(self, fit: Any, at: Any, other: str) -> dict[str, Any]:
        return dict.fromkeys([other, "density"], fit.pdf(at))
