"""The shape and size of a model's windows, as the user asks for them and as a search fills them."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_choice, check_fraction, check_integer
from pysmooth._base.types import Data, Floats
from pysmooth._data.geometry import Geometry
from pysmooth._data.layout import Layout
from pysmooth._data.lengths import (
    read_bandwidth,
    read_lambdas,
    read_selector,
    show_bandwidth,
    show_lambdas,
)
from pysmooth._data.rows import Rows
from pysmooth._windows.kernels import KERNELS, Kernel, check_kernel
from pysmooth._windows.local_bandwidths import LocalBandwidths
from pysmooth._windows.space import make_space
from pysmooth._windows.sums import count_terms

MOST_DEGREE = 5
MOST_TERMS = 252
# A default window holds at least this many rows for each term that is fitted in it.
ROWS_PER_TERM = 5

_NO_LENGTHS = np.empty(0)


class Window(NamedTuple):
    """A window is sized by its `span` if it has one, and otherwise by its `lengths`. An entry of
    either is NaN until `choose` has searched it."""

    kernel: Kernel
    degree: int
    min_neighbors: int = 0
    # A length for each column and a λ for each category, or a bandwidth matrix. With a span, only
    # the λ count.
    lengths: Floats = _NO_LENGTHS
    span: float | None = None
    # The name of the criterion that is to choose the NaN entries, or None if nothing is open.
    selector: str | None = None
    # Whether `min_neighbors` is to be chosen with them.
    free_neighbors: bool = False
    # A bandwidth that varies along one column. `lengths` then holds its typical value.
    local: LocalBandwidths | None = None
    # Whether `min_neighbors` also limits the leverage; see csrc/models/leverage_limit.hpp.
    limit_leverage: bool = True
    # Whether the degree is to be chosen from 1 and 2. Until then it is 2.
    free_degree: bool = False

    @property
    def bridged(self) -> bool:
        """Whether it would bridge wide gaps in a single column; see csrc/models/bridges.hpp."""
        return self.degree == 1 and self.min_neighbors > 0 and self.span is None

    def sized(self, lengths: Floats, span: float | None = None) -> "Window":
        """The same window with nothing left to choose."""
        return Window(*self[:3], lengths, span, None, False, None, self.limit_leverage)

    def for_degree(self, degree: int) -> "Window":
        """The same window for a fit of a higher degree, which needs more neighbours. It gets
        those of one further degree, since more would bias it at peaks."""
        fewest = self.min_neighbors * min(degree + 1, self.degree + 2) // (self.degree + 1)
        return self._replace(degree=degree, min_neighbors=fewest)

    def space(self, x: Floats, geometry: Geometry | None) -> _core.Space:
        """The points in this window's metric."""
        if self.span is None:
            return make_space(x, self.lengths, self.kernel, geometry)
        return _core.Space.for_spans(x, geometry and geometry.with_lambdas(self.lengths))

    def sizer(self, rows: Rows, run: _core.Run) -> _core.WindowSizer:
        """What gives each query its radius among these rows."""
        locations = _core.Locations(rows.x, run)
        space = self.space(locations.x, rows.layout.geometry)
        return _core.WindowSizer(locations, space, self, rows.weights)

    def smoother(self, rows: Rows, run: _core.Run, iterations: int = 0) -> _core.Smoother:
        """The least-squares fit to the rows, after `iterations` robustness passes."""
        locations = _core.Locations(rows.x, run)
        space = self.space(locations.x, rows.layout.geometry)
        return _core.Smoother(locations, space, self, rows.weights, rows.y, run, iterations)

    def show_bandwidth(self, rows: Rows) -> Any:
        if self.local is not None:
            return self.local.show(rows.table.values, rows.layout)
        return (show_bandwidth if self.span is None else show_lambdas)(self.lengths, rows.layout)

    def with_local(self, local: LocalBandwidths) -> "Window":
        return self.sized(local.typical)._replace(local=local)

    def state(self) -> dict[str, Any]:
        state = {
            "degree": self.degree,
            "kernel": self.kernel.name,
            "min_neighbors": self.min_neighbors,
            "bandwidth": self.lengths if self.span is None else None,
            "span": self.span,
        }
        if self.local is not None:
            return state | {"bandwidth": None, "local_bandwidths": self.local.lengths}
        return state if self.span is None else state | {"lambdas": self.lengths}

    @classmethod
    def from_state(cls, state: dict[str, Any], rows: Rows) -> "Window":
        stored = rows.layout.as_stored
        window = cls(
            KERNELS[check_kernel(state["kernel"])],
            check_degree(state["degree"], stored.dim),
            check_integer(state["min_neighbors"], "min_neighbors", low=0),
        )
        if "local_bandwidths" in state:
            return window.with_local(LocalBandwidths(rows.x, state["local_bandwidths"]))
        if state["span"] is None:
            return window.sized(read_bandwidth(state["bandwidth"], stored, infinite=True))
        lambdas = np.array(state["lambdas"], dtype=np.float64)
        if lambdas.shape != (stored.width,) or not ((lambdas >= 0) & (lambdas <= 1)).all():
            raise ValueError("each column needs a λ in [0, 1]")
        return window.sized(lambdas, check_fraction(state["span"], "span", include_one=True))


def check_degree(degree: Any, dim: int) -> int:
    degree = check_integer(degree, "degree", low=0, high=MOST_DEGREE)
    if (terms := count_terms(dim, degree)) > MOST_TERMS:
        raise ValueError(
            f"degree {degree} in {dim} columns makes {terms} terms, and the limit is {MOST_TERMS}; "
            "lower the degree or use fewer columns"
        )
    return int(degree)


def read_window(
    layout: Layout,
    degree: Any,
    bandwidth: Data,
    span: Any,
    kernel: Any,
    min_neighbors: Any,
    selectors: Collection[str] = ("auto",),
    span_selectors: Collection[str] = ("auto",),
    *,
    any_degree: bool = True,
) -> Window:
    """Check the user's options. `selectors` and `span_selectors` are the names that `bandwidth` and
    `span` may take, and `any_degree` says whether `degree` may be "auto"."""
    if span is None:
        selector, lengths = read_selector(bandwidth, layout, selectors)
    else:
        if isinstance(bandwidth, str) and check_choice(bandwidth, "bandwidth", selectors) != "auto":
            raise ValueError(f"give span or bandwidth, not both; got bandwidth={bandwidth!r}")
        lengths = read_lambdas(bandwidth, layout)
        if isinstance(span, str):
            selector, span = check_choice(span, "span", span_selectors), math.nan
        else:
            span = check_fraction(span, "span", include_one=True)
            selector = None if _core.all_finite(lengths) else "auto"
    if kernel is None:
        kernel = "gaussian" if span is None else "tricube"
    free_neighbors = selector == "auto" and span is None and min_neighbors is None
    if free_degree := any_degree and isinstance(degree, str):
        check_choice(degree, "degree", ("auto",))
        if selector not in (None, "auto", "cv"):
            raise ValueError(f'degree="auto" does not combine with bandwidth={selector!r}')
        degree, selector = 1 + (count_terms(layout.dim, 2) <= MOST_TERMS), selector or "auto"
    return Window(
        KERNELS[check_kernel(kernel)],
        check_degree(degree, layout.dim),
        0 if min_neighbors is None else check_integer(min_neighbors, "min_neighbors", low=0),
        lengths,
        span,
        selector,
        free_neighbors,
        free_degree=free_degree,
    )
