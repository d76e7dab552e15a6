"""Makes the compiled fit, and reads what its robustness passes did."""

from typing import NamedTuple

from pysmooth import _core
from pysmooth._base.types import Floats
from pysmooth._core import Locations, Smoother, Space
from pysmooth._data.dataset import Dataset
from pysmooth._engine.kernels import Kernel
from pysmooth._engine.space import make_space
from pysmooth._local.local_bandwidths import LocalBandwidths

# A default window holds so many rows for each term that it fits. For counts it also holds so many
# of each outcome: with fewer, its link is too noisy for its interval to hold.
ROWS_PER_TERM, ROWS_PER_OUTCOME = 5, 10


class Model(NamedTuple):
    """Everything about a local polynomial but the size of its windows."""

    kernel: Kernel
    degree: int
    min_neighbors: int
    limit_leverage: bool = True


class Passes(NamedTuple):
    """The robustness passes of one response; see csrc/models/robust.hpp."""

    done: int
    # Each row's after the last of them; None for ones.
    weights: Floats | None
    ran_dry: bool = False
    most_empty: int = 0


def make_smoother(
    dataset: Dataset,
    model: Model,
    bandwidth: Floats | LocalBandwidths | None,
    span: float | None,
    iterations: int,
    run: _core.Run,
) -> Smoother:
    """Exactly one of `bandwidth` and `span` is given."""
    assert dataset.y is not None
    locations, steps = Locations(dataset.x, run), None
    if isinstance(bandwidth, LocalBandwidths):
        steps, bandwidth = (bandwidth.borders, bandwidth.steps), bandwidth.typical
    x, geometry = locations.x, dataset.layout.geometry
    if bandwidth is None:
        space = Space.for_spans(x, geometry)
    else:
        space = make_space(x, bandwidth, model.kernel, geometry)
    return Smoother(
        locations, space, model, dataset.weights, dataset.y, run, iterations, span, steps
    )
