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

# From so many queries in all, and so many to a bandwidth, the core interpolates between most.
_MANY_QUERIES, _MANY_TO_A_BANDWIDTH = 4096, 512


def in_chunks(
    windows: Windows, space: Space, width: int, run: _core.Run
) -> Iterator[tuple[slice | Integers, Windows]]:
    """Few enough queries at a time that `width` numbers for each take O(n + m) memory."""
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
    """As in `LocalFits`. Without the equivalent kernels they may be interpolated, but on a cycle
    the leverages of a row's copies come from those."""
    if (geometry := sample.space.geometry) is not None and len(geometry.cycles):
        estimates, _, leverages, _ = sample.solve_with_equivalent(windows, run, degree=degree)
    else:
        estimates, _, leverages = sample.solve_with_leverages(windows, run, degree=degree)
    return estimates, leverages


def are_interpolated(windows: Windows, space: Space) -> bool:
    """Whether most results will be, as the middle half of a sample of the queries shows."""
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
    # Of a row of weight 1 at each query.
    leverages: Floats
    # The arrays of `Equivalent` in csrc/finish/polynomials.hpp; or the sample, if they are to
    # be found where they are needed.
    equivalent: Any

    @classmethod
    def solve(cls, sample: Sample, degree: int, windows: Windows, run: _core.Run) -> "LocalFits":
        solved = sample.solve_with_equivalent(windows, run, degree=degree)
        return cls(sample.space, degree, windows, *solved)

    @classmethod
    def for_sums(cls, sample: Sample, degree: int, windows: Windows, run: _core.Run) -> "LocalFits":
        """Fits whose equivalent kernels serve only `power_sums`. Where those are interpolated, no
        query needs its own kernel."""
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
        """Σ(K·P)^power·value for a power of 2 or 4 and columns of values that are not negative, as
        (queries, columns). P may have a power of its own, which may also be 0."""
        powers = power, power if of_polynomial is None else of_polynomial
        return values.power_sums(self.windows, self.equivalent, self.degree, *powers, run)

    def on_line(self, x: Floats) -> Floats:
        """K·P itself at (queries, k) places in one column."""
        return _core.weigh_on_line(self.space, self.windows, self.equivalent, self.degree, x)
