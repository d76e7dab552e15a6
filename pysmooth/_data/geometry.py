"""Describes non-Euclidean columns and distances: cycles, places, categories and other norms."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.types import Floats, Integers


class Role:
    """In the order of csrc/tree/geometry.hpp. They are plain integers, since NumPy probes an enum
    with Python code and discards any Ctrl-C that arrives meanwhile."""

    LINE, CYCLE, LATITUDE, LONGITUDE, CATEGORY, ORDERED = range(6)


class Norm(enum.IntEnum):
    """In the order of csrc/tree/norm.hpp."""

    EUCLIDEAN, MANHATTAN, CHEBYSHEV, COSINE = range(4)


# By the name of their metric.
NORMS = {norm.name.lower(): norm for norm in Norm}


class Geometry(NamedTuple):
    """Each column's role and size, for the core. Plain Euclidean data uses None instead."""

    roles: NDArray[np.int8]
    # A cycle's period, the sphere's radius, or a category's λ; 0 for a line.
    sizes: Floats
    # Only searches for neighbours follow it. Kernels are always Euclidean.
    norm: Norm = Norm.EUCLIDEAN

    @classmethod
    def of(cls, roles: Sequence[int], sizes: Sequence[float]) -> "Geometry | None":
        return cls(np.array(roles, np.int8), np.array(sizes, np.float64)) if any(roles) else None

    @property
    def cycles(self) -> Integers:
        return np.flatnonzero(self.roles == Role.CYCLE)

    @property
    def sphere(self) -> Integers:
        """The latitude and the longitude, or nothing."""
        return np.flatnonzero((self.roles == Role.LATITUDE) | (self.roles == Role.LONGITUDE))

    @property
    def radius(self) -> float:
        return float(self.sizes[self.sphere].max(initial=0))

    @property
    def categories(self) -> Integers:
        return np.flatnonzero(self.roles >= Role.CATEGORY)

    @property
    def measured(self) -> Integers:
        """The columns that are not categories."""
        return np.flatnonzero(self.roles < Role.CATEGORY)

    @property
    def axes(self) -> Integers:
        """The core's axis for each measured column: north and east come first, and then up."""
        axes = np.empty(len(self.roles), np.int64)
        others = np.flatnonzero(self.roles <= Role.CYCLE)
        axes[self.sphere] = np.arange(len(self.sphere))
        axes[others] = np.arange(len(others)) + (3 if len(self.sphere) else 0)
        return axes[self.measured]

    def only(self, columns: Integers) -> "Geometry | None":
        return Geometry.of(self.roles[columns].tolist(), self.sizes[columns].tolist())

    def with_lambdas(self, bandwidth: Floats) -> "Geometry":
        """A copy that takes each category's λ from `bandwidth`. Its other entries are ignored."""
        return self._replace(sizes=np.where(self.roles >= Role.CATEGORY, bandwidth, self.sizes))

    def options(self) -> list[str]:
        """What the user asked for, as messages name it."""
        asked = {"period": self.cycles, "metric": self.sphere, "categories": self.categories}
        return [name for name in asked if len(asked[name]) or (name == "metric" and self.norm)]


def refuse(geometry: Geometry | None, what: str, advice: str, *, but: Sequence[str] = ()) -> None:
    """Raise if there are cycles, places, categories or another norm, unless `but` allows them."""
    if geometry is not None and (asked := [o for o in geometry.options() if o not in but]):
        raise ValueError(f"{what} cannot be combined with {' or '.join(asked)}; {advice}")
