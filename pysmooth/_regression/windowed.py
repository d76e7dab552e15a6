"""The options of a fit by local polynomials, and how it shows them."""

from typing import Any, NamedTuple

from pysmooth._base.arguments import check_fraction, check_integer
from pysmooth._base.types import Floats
from pysmooth._data.layout import Layout
from pysmooth._data.lengths import read_bandwidth, show_bandwidth, show_lambdas
from pysmooth._engine.kernels import KERNELS, check_kernel
from pysmooth._engine.sums import count_terms
from pysmooth._local.local_bandwidths import LocalBandwidths
from pysmooth._local.smoother import Model
from pysmooth._regression.base import RegressionFit

MOST_DEGREE, MOST_TERMS, MOST_ITERATIONS = 5, 252, 1000


class Options(NamedTuple):
    """Exactly one of `bandwidth` and `span` is set."""

    degree: int
    kernel: str
    min_neighbors: int
    iterations: int
    bandwidth: Floats | LocalBandwidths | None = None
    span: float | None = None

    def sized(self, bandwidth: Floats | LocalBandwidths | None, span: float | None) -> "Options":
        return Options(*self[:4], bandwidth, span)

    @property
    def model(self) -> Model:
        return Model(KERNELS[self.kernel], self.degree, self.min_neighbors)


def check_options(
    dim: int, degree: Any, kernel: Any, min_neighbors: Any, iterations: Any
) -> Options:
    degree = check_integer(degree, "degree", low=0, high=MOST_DEGREE)
    if (terms := count_terms(dim, degree)) > MOST_TERMS:
        raise ValueError(
            f"degree {degree} in {dim} columns makes {terms} terms, and the limit is {MOST_TERMS}; "
            "lower the degree or use fewer columns"
        )
    return Options(
        degree,
        check_kernel(kernel),
        check_integer(min_neighbors, "min_neighbors", low=0),
        check_integer(iterations, "iterations", low=0, high=MOST_ITERATIONS),
    )


def options_from_state(state: dict[str, Any], layout: Layout) -> Options:
    given = (state[key] for key in ("degree", "kernel", "min_neighbors"))
    options = check_options(layout.dim, *given, iterations=0)  # type: ignore[misc]
    if state["span"] is not None:
        return options.sized(None, check_fraction(state["span"], "span", include_one=True))
    return options.sized(read_bandwidth(state["bandwidth"], layout.as_stored, infinite=True), None)


class WindowedFit(RegressionFit):
    _options: Options

    @property
    def bandwidth(self) -> Any:
        """A length for one column, else one per column or the matrix; one per row if adaptive. With
        a span: a dict of the categories' λ, or None."""
        bandwidth = self._options.bandwidth
        if isinstance(bandwidth, LocalBandwidths):
            return bandwidth.show(self._dataset.table.values, self._dataset.layout)
        layout = self._dataset.layout
        return show_lambdas(layout) if bandwidth is None else show_bandwidth(bandwidth, layout)

    @property
    def span(self) -> float | None:
        """The share of the rows in each window; None with a bandwidth."""
        return self._options.span

    @property
    def degree(self) -> int:
        """The degree of the local polynomial."""
        return self._options.degree

    @property
    def kernel(self) -> str:
        """The kernel's name."""
        return self._options.kernel

    @property
    def min_neighbors(self) -> int:
        """The fewest rows that a window is widened to hold."""
        return self._options.min_neighbors

    def _parameters(self) -> dict[str, Any]:
        size = {"bandwidth": self.bandwidth} if self.span is None else {"span": self.span}
        return {"degree": self.degree, "kernel": self.kernel} | size

    def _state(self) -> dict[str, Any]:
        options = self._options
        return self._shared.state() | {
            "degree": options.degree,
            "kernel": options.kernel,
            "min_neighbors": options.min_neighbors,
            "bandwidth": options.bandwidth,
            "span": options.span,
        }
