"""Local fits with their equivalent kernels: the weights w = K·P that they give the points."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pysmooth import _core
from pysmooth._base.types import Floats, Integers
from pysmooth._core import Sample, Space
from pysmooth._data.order import column_order
from pysmooth._windows.sums import Windows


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


class LocalFits(NamedTuple):
    space: Space
    degree: int
    windows: Windows
    # (queries, responses); NaN where no point has weight.
    estimates: Floats
    degrees: NDArray[np.int8]
    # Of a row of weight 1 at each query.
    leverages: Floats
    # The arrays of `Equivalent` in csrc/finish/polynomials.hpp.
    equivalent: Any

    @classmethod
    def solve(cls, sample: Sample, degree: int, windows: Windows, run: _core.Run) -> "LocalFits":
        solved = sample.solve_with_equivalent(windows, run, degree=degree)
        return cls(sample.space, degree, windows, *solved)

    def some(self, chosen: Integers) -> "LocalFits":
        return self._replace(
            windows=self.windows.some(chosen, self.space),
            estimates=self.estimates[chosen],
            degrees=self.degrees[chosen],
            leverages=self.leverages[chosen],
            equivalent=tuple(part[chosen] for part in self.equivalent),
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
