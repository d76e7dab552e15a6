"""Local fits with their equivalent kernels: the weights w = K·P that they give the points."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Sample, Space
from pysmooth._data.order import column_order
from pysmooth._windows.sums import Sizing, Windows

# The core interpolates most results if there are at least this many queries in all...
_MANY_QUERIES = 4096
# ...and at least this many within one bandwidth.
_MANY_TO_A_BANDWIDTH = 512


def in_chunks(
    windows: Windows, space: Space, width: int, run: _core.Run
) -> Iterator[tuple[slice | Integers, Windows]]:
    """Split the queries into chunks, so that storing `width` numbers for each query of a chunk
    takes O(n + m) memory."""
    queries = windows.queries(space)
    size = max(16 * max(len(queries), len(space.x), 1 << 18) // width, 1)
    if len(queries) <= size:
        yield slice(None), windows
        return
    # Neighbouring queries share most of their work.
    order = column_order(queries[:, 0], run)
    for start in range(0, len(queries), size):
        chosen = order[start : start + size]
        yield chosen, windows.some(chosen, space)


def estimates_and_leverages(
    sample: Sample, degree: int, windows: Windows, run: _core.Run
) -> tuple[Floats, Floats]:
    """The `estimates` and `leverages` of `LocalFits`. The equivalent kernels are skipped, which
    allows interpolation, except on a cycle: there the leverage of a row's copies comes from
    them."""
    if (geometry := sample.space.geometry) is not None and len(geometry.cycles):
        estimates, _, leverages, _ = sample.solve_with_equivalent(windows, run, degree=degree)
    else:
        estimates, _, leverages = sample.solve_with_leverages(windows, run, degree=degree)
    return estimates, leverages


def are_interpolated(windows: Windows, space: Space) -> bool:
    """Whether the core will interpolate most results. The queries' density is estimated from the
    interquartile range of a sample."""
    queries = windows.queries(space)
    if queries.shape[1] > 1 or space.geometry is not None or len(queries) < _MANY_QUERIES:
        return False
    low, high = np.quantile(queries[:: len(queries) // 64] * space.scale, [0.25, 0.75])
    crowded = len(queries) / 2 * windows.squared_radius**0.5 >= _MANY_TO_A_BANDWIDTH * (high - low)
    return bool(crowded and windows.kernel.gaussian and windows.sizing == Sizing.COMMON)


class LocalFits(NamedTuple):
    space: Space
    degree: int
    windows: Windows
    # (queries, responses); NaN where no point has weight.
    estimates: Floats
    degrees: NDArray[np.int8]
    # The leverage of a row of weight 1 at each query.
    leverages: Floats
    # The arrays of `Equivalent` in csrc/finish/polynomials.hpp, or the sample from which to compute
    # them on demand.
    equivalent: Any

    @classmethod
    def solve(cls, sample: Sample, degree: int, windows: Windows, run: _core.Run) -> "LocalFits":
        solved = sample.solve_with_equivalent(windows, run, degree=degree)
        return cls(sample.space, degree, windows, *solved)

    @classmethod
    def for_sums(cls, sample: Sample, degree: int, windows: Windows, run: _core.Run) -> "LocalFits":
        """Fits whose equivalent kernels are needed only for `power_sums`. If those sums are
        interpolated, the kernels are not computed for each query."""
        if not are_interpolated(windows, sample.space):
            return cls.solve(sample, degree, windows, run)
        solved = sample.solve_with_leverages(windows, run, degree=degree)
        return cls(sample.space, degree, windows, *solved, sample)

    def some(self, chosen: Integers) -> "LocalFits":
        kept = self.equivalent
        return self._replace(
            windows=self.windows.some(chosen, self.space),
            estimates=self.estimates[chosen],
            degrees=self.degrees[chosen],
            leverages=self.leverages[chosen],
            equivalent=kept if isinstance(kept, Sample) else tuple(part[chosen] for part in kept),
        )

    @property
    def queries(self) -> Floats:
        return self.windows.queries(self.space)

    @property
    def kernels(self) -> tuple[Windows, Any, int]:
        """As `EquivalentKernels` in csrc/dependence/ordered_rows.hpp."""
        return self.windows, self.equivalent, self.degree

    def power_sums(
        self, values: Sample, run: _core.Run, power: int = 2, *, of_polynomial: int | None = None
    ) -> Floats:
        """Σ(K·P)^power·value, as (queries, columns). The power is 2 or 4, and the values must not
        be negative. `of_polynomial` gives P a different power from K, which may be 0."""
        powers = power, power if of_polynomial is None else of_polynomial
        return values.power_sums(self.windows, self.equivalent, self.degree, *powers, run)

    def on_line(self, x: Floats) -> Floats:
        """K·P itself at (queries, k) places in one column."""
        return _core.weigh_on_line(self.space, self.windows, self.equivalent, self.degree, x)
