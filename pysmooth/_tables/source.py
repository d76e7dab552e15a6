"""What a table needs to know of a fit."""

from collections.abc import Callable
from typing import NamedTuple

from pysmooth import _core
from pysmooth._base.progress import Settings
from pysmooth._base.types import Floats
from pysmooth._data.rows import Rows
from pysmooth._windows.kernels import Kernel


class Source(NamedTuple):
    """Exactly one of `bandwidth` and `span` is set."""

    rows: Rows
    settings: Settings
    # From complete (m, d) points to (m, r) values, which are NaN where no row has weight.
    evaluate: Callable[[Floats, _core.Run], Floats]
    kernel: Kernel
    bandwidth: Floats | None
    span: float | None = None
    min_neighbors: int = 0
    # The number of terms in the local polynomial.
    terms: int = 1
    # (2, d): the lowest and highest corner of a box outside which the values drop to zero.
    walls: Floats | None = None

    @property
    def responses(self) -> int:
        return 1 if self.rows.responses is None else self.rows.y.shape[1]

    @property
    def analytic(self) -> bool:
        """Whether the fit has no kinks, except where `min_neighbors` widens its windows."""
        return self.kernel.gaussian and self.span is None
