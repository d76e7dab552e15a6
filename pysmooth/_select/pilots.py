"""In one column, the default window is the one whose fit comes closest to a pilot spline.

csrc/tuning/pilot.hpp has the spline, and csrc/tuning/closest_window.hpp has the search. The spline
assumes independent rows. Under serial noise it is given their long-run variance, and cycles are
fitted separately and added to it.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._select.held_out import HeldOut
from pysmooth._windows.window import Window

if TYPE_CHECKING:
    from pysmooth._noise.series import SerialNoise


class Pilot(NamedTuple):
    # From places along the column to values.
    curve: Callable[[Floats], Floats]
    freedom: float
    # The variance of the noise at a point of weight 1.
    dispersion: float
    # The pilot's expected loss on a new row.
    noise: float


class Target(NamedTuple):
    # (probes, 1), and (probes, pilots).
    at: Floats
    values: Floats
    # What `cv_score` adds to a distance, to make it an estimate of the loss on new rows.
    noise: float

    @classmethod
    def of(cls, pilots: Sequence[Pilot], data: HeldOut, window: Window) -> "Target":
        freedom = max(pilot.freedom for pilot in pilots)
        at = _core.probe_places(data.locations.x, freedom, window.bridged)
        values = np.empty((len(at), len(pilots)))
        for c, pilot in enumerate(pilots):
            values[:, c] = pilot.curve(at)
        return cls(at[:, None], values, sum(pilot.noise for pilot in pilots) / len(pilots))


def fit_pilot(
    x: Floats,
    y: Floats,
    weights: Floats | None,
    series: "SerialNoise | None",
    response: int = 0,
    *,
    within: tuple[float, float, bool],
    least: float,
    known: bool,
) -> Pilot:
    """Fit a pilot at distinct, ascending places x. `series` is the model of serial noise, in which
    y has the index `response`. The other options are those of the core's `Pilot`."""
    if series is None or not len(frequencies := series.frequencies[response]):
        spline = _core.Pilot(x, np.ascontiguousarray(y), weights, within, least, known)
        return Pilot(spline, spline.freedom, spline.dispersion, spline.noise)
    from pysmooth._noise.cycles import Cycles

    cycles, rest = Cycles.fit(x, y, frequencies, weights)
    spline = _core.Pilot(x, rest, weights, within, least, known)
    freedom = spline.freedom + 2 * frequencies.max()
    return Pilot(lambda at: spline(at) + cycles(at), freedom, spline.dispersion, spline.noise)
