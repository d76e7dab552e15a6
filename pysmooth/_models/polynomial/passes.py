"""What Cleveland's robustness passes did, and warnings of where they broke down."""

from typing import NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.runtime import warn
from pysmooth._base.types import Floats
from pysmooth._data.order import spread_evenly
from pysmooth._data.rows import Rows


class Passes(NamedTuple):
    """The robustness passes of one response; see csrc/models/robust.hpp."""

    done: int
    # Each row's weight after the last of them; None for ones.
    weights: Floats | None
    # Whether they stopped early, because the median residual was zero.
    ran_dry: bool = False
    # The most windows that any pass left without weight.
    most_empty: int = 0


def _interpolates(smoother: _core.Smoother, rows: Rows, run: _core.Run) -> bool:
    """Whether the fit passes through most rows, estimated from a sample of about 2,000."""
    count = len(rows.x)
    step = max(count // 200_000, 1)
    some = step * np.flatnonzero(spread_evenly(count // step, 2000 * step / count))
    weights = 1 if rows.weights is None else rows.weights[some]
    return bool(np.median(smoother.leverages(rows.x[some], run) * weights) > 1 - 1e-6)


def warn_of_passes(
    each: list[Passes], smoother: _core.Smoother, rows: Rows, workers: int | None
) -> None:
    faults = []
    for passes in each:
        if passes.ran_dry and _interpolates(smoother, rows, _core.Run(workers)):
            faults.append(
                "the windows hold too few rows, so the fit passes through them and the robustness "
                "passes have no residuals to weigh; widen the span or bandwidth"
            )
        elif passes.ran_dry:
            faults.append(
                f"the median residual is zero after {passes.done} robustness passes, so they "
                "stopped; if y has no noise or is mostly one value, pass iterations=0"
            )
        if passes.most_empty:
            faults.append(
                f"the robustness passes left {passes.most_empty} windows without weight, which "
                "keep their earlier values; widen the span or bandwidth"
            )
    for fault in dict.fromkeys(faults):
        warn(fault)
