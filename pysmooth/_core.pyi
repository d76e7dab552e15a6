from collections.abc import Callable, Sequence
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from pysmooth._base.types import Flags, Floats, Integers, Reals

# The named tuples of the layers above, which the core takes apart by position.
_Windows = tuple[Any, ...]
_Window = tuple[Any, ...]
_Geometry = tuple[Any, ...] | None
_Summary = tuple[Any, ...]
_Equivalent = tuple[Floats, Floats, Floats, Flags]
_Degrees = NDArray[np.int8]

# Cython gives every module this table of doctests.
__test__: dict[str, str]

KERNELS: dict[str, tuple[int, int]]

@disjoint_base
class Run:
    def __new__(
        cls, workers: int | None = None, report: Callable[[float], None] | None = None
    ) -> Self: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...
    @property
    def workers(self) -> int: ...

def stop_polling() -> bool:
    """Runs at exit. Returns whether every check for signals has ended."""

def forget_polls() -> None:
    """Runs in the child of a fork."""

def unlimited_workers() -> int: ...
def set_core_quota(cores: int) -> None: ...
def thread_limit() -> int: ...
def set_thread_limit(limit: int) -> None: ...
def best_instruction_set() -> int: ...
def active_instruction_set() -> int: ...
def use_instruction_set(number: int) -> None: ...
def exp2_in_place(values: Floats) -> None: ...
def start_from(route: int) -> None: ...
def first_route() -> int: ...
def served_by(route: int) -> int: ...

MOST_IMAGES: float

@disjoint_base
class Borrowed:
    """Lends memory of the core to an array, and keeps its owner alive."""

def empty_floats(shape: tuple[int, ...]) -> Floats: ...
def all_finite(values: Floats, copy: Floats | None = None) -> bool: ...
def finite_matrix(value: object, copy: bool) -> Floats | None:
    """The value with two axes, if it is an array of one or two that the core can take as it is,
    and all its entries are finite. Otherwise None."""

def column_bounds(x: Floats) -> Floats:
    """The lowest and highest value in each column, as two rows."""

def sorting_order(x: Floats, run: Run) -> Integers:
    """The stable sort of rows by their first column, then their second, and so on."""

def wrap(values: Floats, period: float) -> Floats: ...

@disjoint_base
class PooledArrays:
    """Owns the memory of the arrays that `Locations.pool` returns."""

@disjoint_base
class Locations:
    """Rows are merged only where ties are common, unless `exact` asks that none be left."""

    rows: int
    x: Floats
    # Each row's location, and each location's rows; None if every row is its own location.
    index: Integers | None
    counts: Integers | None
    def __init__(self, x: Floats, run: Run, *, exact: bool = False, merge: bool = True) -> None: ...
    def __len__(self) -> int: ...
    def by_row(self, values: NDArray[Any]) -> NDArray[Any]: ...
    def total(self, values: Floats) -> Floats: ...
    @overload
    def pool(self, weights: Floats | None, y: Floats) -> tuple[Floats | None, Floats]:
        """Each location's total weight (None for ones), and its weighted mean responses."""
    @overload
    def pool(self, weights: Floats | None, y: None = None) -> tuple[Floats | None, None]: ...

class BorrowedLocations(Locations):
    """Locations that another object of the core owns."""

@disjoint_base
class Space:
    geometry: Any
    x: Floats
    codes: Floats | None
    scale: Floats
    squared_radius: float
    @staticmethod
    def of_lengths(
        x: Floats, bandwidth: Floats, closed: bool = False, geometry: _Geometry = None
    ) -> Space: ...
    @staticmethod
    def of_whitening(x: Floats, matrix: Floats) -> Space: ...
    @staticmethod
    def for_distances(x: Floats, geometry: _Geometry) -> Space: ...
    @staticmethod
    def for_spans(x: Floats, geometry: _Geometry) -> Space: ...
    def on(self, x: Floats) -> Space:
        """For one made of lengths: the same on other points."""
    def overlaps(self, kernel: tuple[int, int], squared_radius: float) -> bool:
        """Whether two copies of a point on a cycle can both have weight."""
    def squared(self, length: float) -> float: ...
    @overload
    def place(self, at: Floats) -> Floats: ...
    @overload
    def place(self, at: None) -> None: ...
    def codes_of(self, at: Floats | None) -> Floats | None: ...

@disjoint_base
class Census:
    def __init__(self, space: Space, counts: Integers | None, run: Run) -> None: ...
    def reach(
        self,
        at: Floats | None,
        k: int,
        run: Run,
        *,
        at_least: float = 0.0,
        exclude_location: bool = False,
        own_points: Integers | None = None,
    ) -> Floats:
        """The squared distance of each query's k-th nearest row."""
    def rank_errors(
        self,
        weights: Floats | None,
        y: Floats,
        at: Floats,
        own_points: Integers,
        squared_radii: Floats,
        most: int,
        run: Run,
    ) -> Floats: ...

@disjoint_base
class Finder:
    """`at` is None for the rows of x, and a radius has shape () or (m,)."""

    def __init__(self, x: Floats, geometry: _Geometry, run: Run) -> None: ...
    def count(self, at: Floats | None, radius: Floats, run: Run) -> Integers: ...
    def within(
        self, at: Floats | None, radius: Floats, counts: Integers, run: Run
    ) -> tuple[Floats, Integers]: ...
    def nearest(self, at: Floats | None, k: int, run: Run) -> tuple[Floats, Integers]: ...
    def cover(self, radius: float, run: Run) -> Integers: ...

@disjoint_base
class SparseFinder:
    """As `Finder`, where `x` and `at` are `SparseRows`."""

    def __init__(self, x: Any, norm: int, run: Run, *, short_share: float = ...) -> None: ...
    def count(self, at: Any, radius: Floats, run: Run) -> Integers: ...
    def within(
        self, at: Any, radius: Floats, counts: Integers, run: Run
    ) -> tuple[Floats, Integers]: ...
    def nearest(self, at: Any, k: int, run: Run) -> tuple[Floats, Integers]: ...
    def cover(self, radius: float, run: Run) -> Integers: ...
    def add_up(
        self, at: Any, values: Floats, ks: Integers, run: Run, left_out: tuple[Any, ...] = ...
    ) -> Floats: ...

def drop_own_rows(distances: Floats, rows: Integers) -> tuple[Floats, Integers]:
    """It overwrites its arguments."""

def number_by_edges(x: Floats, edges: tuple[Floats, ...], run: Run) -> Floats: ...

@disjoint_base
class Histogram:
    def __new__(
        cls, x: Floats, axes: Floats, binned: bool, weights: Floats | None, y: Floats, run: Run
    ) -> Self: ...
    @property
    def cells(self) -> int: ...
    def take_totals(self, totals: Floats) -> None: ...
    def locate(self, at: Floats, cells: Integers, run: Run) -> None: ...
    def place_cells(self) -> Floats: ...
    def place(self, at: Floats, run: Run) -> Floats: ...

@disjoint_base
class Sample:
    space: Space
    def __init__(
        self, space: Space, weights: Floats | None, values: Floats | None, *, weighted: bool = True
    ) -> None: ...
    def moments(
        self, windows: _Windows, run: Run, *, degree: int = 0, least: float = 0.0
    ) -> Floats:
        """(queries, columns, monomials). A lone column's sum is judged as at least `least`."""
    def scaled_totals(self, windows: _Windows, run: Run) -> tuple[Floats, Floats]:
        """(queries, columns), short of a factor 2^p for each query so that none underflows; p."""
    def solve(
        self,
        windows: _Windows,
        run: Run,
        *,
        degree: int,
        order: int = 0,
        least_response: float = 0.0,
    ) -> tuple[Floats, _Degrees]:
        """The coefficients, (queries, responses, monomials of that order), and the degrees."""
    def solve_with_leverages(
        self, windows: _Windows, run: Run, *, degree: int
    ) -> tuple[Floats, _Degrees, Floats]:
        """The estimates, (queries, responses), degrees and leverages, without a cycle's copies."""
    def solve_with_equivalent(
        self, windows: _Windows, run: Run, *, degree: int, order: int = 0
    ) -> tuple[Floats, _Degrees, Floats, _Equivalent]:
        """The estimates, (queries, responses), degrees, leverages and equivalent kernels. Above
        order 0, the coefficients as in `solve`, and a kernel for each."""
    def power_sums(
        self,
        windows: _Windows,
        equivalent: _Equivalent | Sample,
        degree: int,
        of_kernel: int,
        of_polynomial: int,
        run: Run,
    ) -> Floats: ...

def square_residuals(
    residuals: Floats, leverages: Floats, weights: Floats | None, least_freedom: float
) -> tuple[Floats, Floats, Flags, Floats]:
    """`held_out`, `unbiased`, `unknown` and `powers`, as in csrc/models/limits.hpp."""

def quartic_of_inverse(coefficients: tuple[float, ...], values: Floats) -> Floats: ...
def limit_fields(
    centres: Floats,
    errors: Floats,
    widths: Floats,
    leverages: Floats,
    unsupported: Flags,
    unit: Floats,
    typical: Floats,
    factors: Floats | None,
    rounding: float,
) -> Floats:
    """The result of `write_limits` in csrc/models/limits.hpp."""

def weigh_on_line(
    space: Space, windows: _Windows, equivalent: _Equivalent, degree: int, x: Floats
) -> Floats: ...
def may_be_serial(values: Floats) -> bool: ...

@disjoint_base
class OrderedRows:
    """`x` is in the coordinates of the space."""

    def __init__(self, space: Space, x: Floats, reach: float, run: Run) -> None: ...
    def sum_clusters(
        self,
        fits: tuple[_Windows, _Equivalent, int],
        clusters: Integers,
        values: Floats,
        norms: Floats,
        run: Run,
    ) -> Floats: ...
    def sum_series(
        self,
        fits: tuple[_Windows, _Equivalent, int],
        steps: Integers,
        sizes: Floats,
        recursions: Floats,
        run: Run,
    ) -> Floats: ...

@disjoint_base
class WindowSizer:
    """`at` is None for the locations."""

    locations: Locations
    space: Space
    window: Any
    def __init__(
        self, locations: Locations, space: Space, window: _Window, weights: Floats | None
    ) -> None: ...
    def windows(self, at: Floats | None, run: Run) -> _Windows: ...

@disjoint_base
class Smoother(WindowSizer):
    """`at` is None for the rows."""

    def __init__(
        self,
        locations: Locations,
        space: Space,
        window: _Window,
        weights: Floats | None,
        y: Floats,
        run: Run,
        iterations: int = 0,
    ) -> None: ...
    def evaluate(self, at: Floats | None, order: int, run: Run) -> tuple[Floats, _Degrees]:
        """The derivatives, (m, r) with `order` more axes of d, and the degrees."""
    def leverages(self, at: Floats | None, run: Run, response: int | None = None) -> Floats:
        """Under the given weights, or those of one response's last robustness pass."""
    def passes(self, response: int) -> tuple[int, Floats | None, bool, int]: ...

@disjoint_base
class LocalLikelihood:
    def __init__(
        self,
        sizer: WindowSizer,
        family: int,
        values: Floats,
        labels: Integers | None,
        outcomes: tuple[tuple[WindowSizer, int], ...],
    ) -> None: ...
    def radii(self, at: Floats, run: Run) -> Floats:
        """In the units of the first column."""
    def evaluate(
        self, at: Floats | None, degree: int, extra: int, run: Run, left_out: Integers | None = None
    ) -> tuple[Floats, _Degrees]: ...

@disjoint_base
class LocalQuantile:
    def __init__(
        self, sizer: WindowSizer, values: Floats, weights: Floats | None, labels: Integers | None
    ) -> None: ...
    def evaluate(
        self,
        at: Floats | None,
        degree: int,
        levels: Floats,
        run: Run,
        left_out: Integers | None = None,
        critical: float | None = None,
        informative_weights: bool = False,
    ) -> tuple[Floats, _Degrees, Any]: ...

@disjoint_base
class ModelMatrix:
    """A block is one or two of `_splines.bases.Basis`. Combinations are (starts, rows, factors)."""

    def __init__(self, x: Floats, blocks: Sequence[Sequence[tuple[Any, ...]]]) -> None: ...
    def cross_products(
        self, response: Floats | None, weights: Floats | None, run: Run
    ) -> Floats: ...
    def combined_cross_products(
        self, response: Floats | None, combinations: tuple[Integers, Integers, Floats], run: Run
    ) -> Floats: ...
    def column_sums(self, values: Floats, run: Run) -> Floats:
        """(2, columns): the sums of the products, and of their squares."""
    def multiply(self, coefficients: Floats, run: Run) -> Floats: ...
    def dense_rows(self, combinations: tuple[Integers, Integers, Floats], run: Run) -> Floats: ...
    def quadratic_forms(self, matrix: Floats, run: Run) -> Floats: ...
    def combined_quadratic_forms(
        self, matrix: Floats, combinations: tuple[Integers, Integers, Floats], run: Run
    ) -> Floats: ...

@disjoint_base
class VaryingCoefficients:
    def __init__(
        self,
        sizer: WindowSizer,
        values: Floats,
        centres: Floats | None,
        weights: Floats | None,
        labels: Integers | None,
    ) -> None: ...
    # The numbers that `keep` keeps for each query.
    equivalent_width: int
    # The coefficients, (m, p); predictions at the rows or with `z`; leverages at the rows; and with
    # `keep` what `variances` needs. The others are None.
    def solve(
        self,
        at: Floats | None,
        run: Run,
        *,
        z: Floats | None = None,
        left_out: Integers | None = None,
        keep: bool = False,
    ) -> tuple[Floats, Any, Any, Any]: ...
    # For each regressor, and then for each column of the rows' noise variances.
    def variances(
        self, at: Floats | None, run: Run, kept: Any, noises: Floats | None = None
    ) -> Floats: ...
    # The variances by cluster, and their degrees of freedom.
    def sandwiches(
        self, at: Floats | None, run: Run, residuals: Floats
    ) -> tuple[Floats, Floats]: ...

def invert_links(family: int, links: Floats, run: Run, slopes: bool = False) -> Floats: ...
def likelihood_terms(family: int, links: Floats, values: Floats, run: Run) -> Floats: ...

@disjoint_base
class Bridges:
    def __init__(
        self, sizer: WindowSizer, estimate: Callable[[Floats, Run], Floats], run: Run
    ) -> None: ...
    def blend(self, at: Floats, results: Floats, order: int) -> Floats:
        """`results` has as many entries for each query as `estimate` gives. It may be changed."""

@disjoint_base
class LeaveOut:
    def __init__(
        self,
        locations: Locations,
        space: Space,
        window: _Window,
        weights: Floats | None,
        y: Floats,
        run: Run,
        *,
        by_location: bool,
        least: float,
        least_response: float,
    ) -> None: ...
    def predict(self, size: float, chosen: Integers | None, run: Run) -> Floats:
        """`size` is a span if the window has one, and otherwise a squared radius."""

def clear_summary(summary: _Summary, degree: int, at: Floats) -> None: ...
def summarise(
    summary: _Summary,
    degree: int,
    at: Floats,
    x: Floats,
    y: Floats,
    weights: Floats | None,
    bandwidth: Floats,
    kernel: tuple[int, int],
    geometry: _Geometry,
    run: Run,
) -> None: ...
def merge_summaries(merged: _Summary, degree: int, first: _Summary, second: _Summary) -> None: ...
def solve_summary(
    summary: _Summary, degree: int, at: Floats, geometry: _Geometry, run: Run
) -> Floats: ...

@disjoint_base
class Distribution:
    def __new__(
        cls, x: Floats, weights: Floats, kernel: tuple[int, int], bandwidth: float, run: Run
    ) -> Self: ...
    def evaluate(self, at: Floats, shares: Floats, run: Run) -> None: ...

def gram_schmidt(vectors: Floats, run: Run) -> int: ...
def hadamard(
    rows: Reals,
    result: Reals,
    signs: Floats,
    shuffle: Integers,
    kept: Integers,
    scale: float,
    transposed: bool,
    run: Run,
) -> None: ...
def map_sparsely(
    drawn: tuple[int, int, int],
    values: Reals,
    starts: Integers | None,
    columns: Integers | None,
    result: Reals,
    run: Run,
) -> None: ...
def sparse_map_entries(
    drawn: tuple[int, int, int], first: int, count: int
) -> tuple[Floats, Integers]: ...
def unit_scales(x: Reals, run: Run) -> Floats: ...
def wide_nearest(
    x: Reals,
    at: Reals,
    distances: Floats,
    indices: Integers,
    run: Run,
    norm: int = 0,
    units: Floats | None = None,
) -> None: ...
def nearest_candidates(
    x: Reals,
    at: Reals,
    candidates: Integers,
    distances: Floats,
    indices: Integers,
    run: Run,
    norm: int,
    units: Floats | None,
) -> None: ...
def distortion(x: Floats, z: Floats, run: Run) -> tuple[float, float]: ...
def evaluate_pieces(
    low: Floats, high: Floats, coefficients: Floats, owners: Integers, at: Floats, run: Run
) -> Floats:
    """(m, r). `coefficients` has an axis for the pieces, the responses and each column."""

@disjoint_base
class Piecewise:
    def __new__(
        cls,
        box: Floats,
        axes: Integers,
        children: Integers,
        cuts: Floats,
        sizes: Integers,
        coefficients: Floats,
        responses: int,
    ) -> Self: ...
    def evaluate(self, at: Floats, run: Run) -> Floats: ...
    def at_point(self, at: object, flat: bool) -> Any:
        """(r,), or a number if `flat`. None unless `at` is one bare point of finite numbers."""

# Searches: csrc/tuning/.

CONVERGED: float
FEWEST_POINTS: int
FEW_LOCATIONS: int

def beats(score: float, other: float) -> bool: ...

@disjoint_base
class Line:
    def __new__(cls, score: Callable[[float], float]) -> Self: ...
    def visit(self, place: float) -> float: ...
    def best(self) -> tuple[float, float]:
        """Its place and its score."""
    def descend(self, grid: list[float], start: int) -> None: ...
    def polish(self, place: float, precision: float, steps: int) -> None: ...

def search_length(
    score: Callable[[float], float],
    low: float,
    high: float,
    rows: float,
    unit: float | None,
    screen: Callable[[float], float] | None,
    converge: bool,
) -> tuple[float, Floats, Floats]:
    """The best length, all the lengths, and their scores."""

@disjoint_base
class HeldOut:
    unit: float
    typical_response: float
    varying_columns: int
    by_location: bool
    def __new__(
        cls, x: Floats, y: Floats, weights: Floats | None, run: Run, ordinary: bool
    ) -> Self: ...
    def rows(self) -> tuple[Floats, Floats | None, Floats]:
        """The sorted x, weights and y."""
    def locations(self) -> Locations: ...
    def pooled(self) -> tuple[Floats | None, Floats]: ...
    def order(self) -> Integers:
        """Where each sorted row came from."""
    def score_locations(self, predictions: Floats, chosen: Integers | None) -> float: ...
    def score_rows(self, predictions: Floats) -> float: ...
    def squares_within(self, response: int) -> float: ...
    def length_range(self, column: int, run: Run) -> tuple[float, float, float]: ...

@disjoint_base
class SquaredError:
    def __new__(
        cls, data: HeldOut, space: Space, window: _Window, by_location: bool, least: float, run: Run
    ) -> Self: ...
    def score(self, size: float, chosen: Integers | None, run: Run) -> float:
        """`size` is a span if the window has one, and otherwise a squared radius."""

@disjoint_base
class Pilot:
    """`x` rises strictly, and `within` has the last three fields of `LinePoints`."""

    dispersion: float
    freedom: float
    noise: float
    def __new__(
        cls,
        x: Floats,
        y: Floats,
        weights: Floats | None,
        within: tuple[float, float, bool] = ...,
        least: float = 0.0,
        known: bool = False,
    ) -> Self: ...
    def __call__(self, at: Floats) -> Floats: ...

# The best size and `min_neighbors`, then all sizes that were tried and their scores.
_Choice = tuple[float, int, Floats, Floats]

def probe_places(x: Floats, freedom: float, bridged: bool) -> Floats: ...
def narrowest_length(x: Floats) -> float: ...
def neighbor_candidates(usual: int, least: int, degree: int, locations: Locations) -> list[int]: ...
def closest_window(
    of_size: Callable[[float], float],
    of_neighbors: Callable[[float], float],
    distances: Floats,
    radii: Floats,
    low: float,
    high: float,
    neighbors: list[int],
) -> _Choice: ...
def closest_polynomial(
    data: HeldOut,
    window: _Window,
    target: tuple[Floats, Floats, float],
    low: float,
    high: float,
    neighbors: list[int],
    run: Run,
) -> _Choice: ...

@disjoint_base
class GroupSmoothers:
    """`search` and `fit` write into `sizes`, and each method into the flags that it is given."""

    def __new__(
        cls,
        x: Floats,
        y: Floats,
        weights: Floats | None,
        starts: Integers,
        kernel: tuple[int, int],
        degree: int,
        min_neighbors: Integers,
        iterations: int,
        by_span: bool,
        sizes: Floats,
    ) -> Self: ...
    def search(
        self, ordinary: bool, free_neighbors: bool, suspects: Flags, run: Run
    ) -> tuple[Integers, Floats]:
        """Where each group's candidates start, and all candidates beside their scores."""
    def fit(self, run: Run) -> Floats: ...
    def predict(
        self, at: Floats, firsts: Integers, starts: Integers, served: Flags, run: Run
    ) -> Floats: ...

def smooth_array(
    values: NDArray[Any],
    weights: NDArray[Any] | None,
    largest_weight: float,
    results: Reals,
    factor: float,
    axes: Sequence[Any],
    window: _Window,
    order: int,
    side: int,
    level: float,
    run: Run,
) -> int:
    """The arrays have one shape and any strides. The `axes` are their last, after at least one
    other. Returns how many quantiles were not solved."""

def slabs_convolved() -> int: ...
