from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.types import Floats, Integers, Reals

class Run:
    def __init__(self, workers: int, report: Callable[[float], None] | None = None) -> None: ...
    @property
    def workers(self) -> int: ...

def thread_limit() -> int: ...
def set_thread_limit(limit: int) -> None: ...
def best_instruction_set() -> int: ...
def active_instruction_set() -> int: ...
def use_instruction_set(number: int) -> None: ...
def exp2_in_place(values: Floats) -> None: ...

class Points:
    def __init__(self, x: Floats, scale: Floats) -> None: ...
    def order(self, rows: Integers, run: Run) -> None: ...

def all_finite(values: Floats, copy: Floats | None = None) -> bool: ...
def column_bounds(x: Floats, bounds: Floats) -> None: ...
def repeats_often(x: Floats) -> bool: ...
def group_rows(x: Floats, group_of_row: Integers, first_row: Integers, run: Run) -> int: ...

class Census:
    def __init__(self, points: Points, counts: Integers | None, run: Run) -> None: ...
    def reach(
        self,
        at: Floats | None,
        k: int,
        at_least: float,
        exclude_location: bool,
        own_rows: Integers | None,
        squared: Floats,
        run: Run,
    ) -> None: ...

def find_neighbors(
    points: Points,
    starts: Integers | None,
    members: Integers | None,
    at: Floats | None,
    squared_radii: Floats | None,
    offsets: Integers | None,
    k: int,
    distances: Floats,
    rows: Integers,
    run: Run,
) -> None: ...
def list_members(group_of_row: Integers, starts: Integers, members: Integers) -> None: ...
def add_rank_errors(
    points: Points,
    counts: Integers | None,
    weights: Floats | None,
    y: Floats,
    at: Floats,
    own_points: Integers,
    squared_radii: Floats,
    errors: Floats,
    run: Run,
) -> None: ...
def find_cover(points: Points, squared_radius: float, chosen: Integers, run: Run) -> int: ...

class Histogram:
    def __init__(
        self, x: Floats, axes: Floats, binned: bool, weights: Floats | None, y: Floats, run: Run
    ) -> None: ...
    @property
    def cells(self) -> int: ...
    def take_totals(self, totals: Floats) -> None: ...
    def locate(self, at: Floats, cells: Integers, run: Run) -> None: ...

class Sample:
    def __init__(
        self, points: Points, weighted: bool, weights: Floats | None, values: Floats | None
    ) -> None: ...
    def evaluate(
        self,
        run: Run,
        route: int,
        kernel: tuple[int, int],
        degrees_of_moments: tuple[int, int],
        at: Floats | None,
        squared_radius: float,
        squared_radii: Floats | None,
        leave_out: NDArray[np.uint8] | None,
        own_points: Integers | None,
        *,
        moments: Floats | None = None,
        log2_factors: Floats | None = None,
        about: Floats | None = None,
        coefficients: Floats | None = None,
        order: int = 0,
        degrees: NDArray[np.int8] | None = None,
        leverages: Floats | None = None,
        equivalents: Floats | None = None,
        centres: Floats | None = None,
        least_response: float = 0,
        once: bool = False,
    ) -> list[int]: ...

def solve_summary(
    at: Floats,
    centres: Floats,
    units: Floats,
    moments: Floats,
    degree: int,
    estimates: Floats,
    run: Run,
) -> None: ...

class Distribution:
    def __init__(
        self, x: Floats, weights: Floats, kernel: tuple[int, int], bandwidth: float, run: Run
    ) -> None: ...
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
def wide_nearest(x: Floats, at: Floats, distances: Floats, indices: Integers, run: Run) -> None: ...
def nearest_candidates(
    x: Floats, at: Floats, candidates: Integers, distances: Floats, indices: Integers, run: Run
) -> None: ...
def distortion(x: Floats, z: Floats, run: Run) -> tuple[float, float]: ...
