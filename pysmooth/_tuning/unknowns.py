"""The entries of a bandwidth that a search may move, and their ranges in a geometry."""

import math
from collections.abc import Callable

import numpy as np

from pysmooth._base.types import Flags, Floats
from pysmooth._core import MOST_IMAGES
from pysmooth._data.geometry import Geometry, Role
from pysmooth._engine.kernels import Kernel

# Where a search for λ starts. It ends where all other rows together weigh this share of one row,
# and not at 0, so that an unseen level still has an estimate.
_FIRST_LAMBDA, _LEAST_POOL = 0.25, 0.01
# Each λ has a search of its own, in which every candidate visits every category.
_MOST_LAMBDAS = 200


def _widest_in_periods(kernel: Kernel, cycles: int) -> float:
    """A deviation of half a period leaves under 1% of any wave. From six cycles on, so wide a
    Gaussian would have too many images: ten bandwidths to each side, and four periods more."""
    if not (kernel.gaussian and cycles):
        return 0.5 / kernel.deviation(1)
    return float(np.clip((MOST_IMAGES ** (1 / cycles) - 4) / 20, 0.02, 0.5))


class Unknowns:
    """A category has one, as has the sphere's pair. `low`, `start` and `high` are theirs."""

    def __init__(
        self,
        ranges: tuple[Floats, Floats, Floats],
        geometry: Geometry | None,
        kernel: Kernel,
        rows: int,
        given: Floats | None = None,
    ) -> None:
        """`ranges` is each column's (low, start, high), as if it were a line. `given` has NaN for
        the entries to search, and None stands for all."""
        bounds = np.array(ranges)
        width = bounds.shape[1]
        self._given = np.full(width, np.nan) if given is None else given
        self._sources, lambdas = np.arange(width), np.zeros(width, dtype=bool)
        if geometry is not None:
            lambdas = geometry.roles >= Role.CATEGORY
            varying = bounds[0] < bounds[2]
            bounds[:, lambdas & varying] = np.c_[[_LEAST_POOL / rows, _FIRST_LAMBDA, 1.0]]
            widest = _widest_in_periods(kernel, len(geometry.cycles))
            for j in geometry.cycles:
                bounds[2, j] = geometry.sizes[j] * (widest if varying[j] else 1)
                bounds[0, j] = min(bounds[0, j], bounds[2, j] / 4) if varying[j] else bounds[2, j]
            if len(pair := geometry.sphere):
                lengths = bounds[:, pair[varying[pair]] if varying[pair].any() else pair]
                lengths *= geometry.radius * math.pi / 180
                # Degrees of longitude overstate lengths, and a spread across the date line more so.
                shared = lengths[0].min(), lengths[1].min(), lengths[2].max()
                bounds[:, pair] = np.minimum(shared, math.pi * geometry.radius)[:, None]
                self._sources[pair[1]] = pair[0]
        self._free = np.isnan(self._given) & (self._sources == np.arange(width))
        self.low, self.start, self.high = bounds[:, self._free]
        self.lambdas: Flags = lambdas[self._free]
        if (count := self.lambdas.sum()) > _MOST_LAMBDAS:
            raise ValueError(
                f"x has {count:,} categories whose bandwidth is to be searched, and the limit is "
                f"{_MOST_LAMBDAS}; give those bandwidths, or use additive_model"
            )

    def bandwidth(self, unknowns: Floats) -> Floats:
        """For one set of them, or for each row of several."""
        full = np.broadcast_to(self._given, (*unknowns.shape[:-1], len(self._given))).copy()
        full[..., self._free] = unknowns
        return full.take(self._sources, axis=-1)

    def count_columns(self, chosen: Flags) -> int:
        """How many columns some of the unknowns stand for."""
        return int(np.isin(self._sources, np.flatnonzero(self._free)[chosen]).sum())

    def scoring(self, score: Callable[[Floats], float]) -> Callable[[Floats], float]:
        return lambda unknowns: score(self.bandwidth(unknowns))
