"""Measure the constants behind the choice of route (csrc/sums/lattice.cpp), and check the choice.

It also reports how near the direct route comes to the processor's arithmetic peak.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.pop("OPENBLAS_CORETYPE", None)

import numpy as np
from harness import SHAPES, best_time, make_data

import pysmooth as ps
from pysmooth._base.runtime import available_instruction_sets
from pysmooth._windows.sums import forced_route

LANES = {"baseline": 2, "avx2": 4, "avx512": 8}[available_instruction_sets()[-1]]


def seconds(route: str | None, x: np.ndarray, y: np.ndarray, h: float, **options: object) -> float:
    fit = {"degree": 0, "bandwidth": h} | options
    with forced_route(route):
        return best_time(lambda: ps.local_polynomial(x, y, **fit).predict())[0]


def constants() -> None:
    x, y = make_data(200_000, 3)
    # One cell and one query: the work is to expand each point into 16³ terms.
    with forced_route("series"):
        expanding = best_time(lambda: ps.kernel_sum(x, x[:1], values=y, bandwidth=10))[0]
    unit = expanding / (len(x) / LANES * 16**3)
    print(f"a vector multiply-add of the series: {unit * 1e9:.2f} ns")
    x, y = make_data(10_000, 2)
    pair = seconds("direct", x, y, 10) / (len(x) ** 2 / LANES)
    print(f"a pair, with its two moments: {pair / unit:.0f} multiply-adds")
    for dim in (1, 2, 3):
        x, y = make_data(200_000, dim)
        # A window this small holds no other point, so only the tile's own cost is left.
        alone = seconds("direct", x, y, 1e-9, kernel="epanechnikov", min_neighbors=0)
        tile = alone / (len(x) / LANES)
        print(f"a tile in {dim}-D, with its share of the tree: {tile / unit / dim:.0f} per column")


def choice() -> None:
    print("time as chosen, over the better of the series and the tree:")
    for dim, bandwidths in ((1, (1e-5, 1e-4, 1e-3)), (2, (0.004, 0.01, 0.03)), (3, (0.03, 0.06))):
        for shape in SHAPES[:3]:
            x, y = make_data(100_000 if dim < 3 else 30_000, dim, shape)
            # Forced on thin cells, the series would only take long to lose.
            x = x / 4 if shape == "lognormal" else x
            ratios = [
                seconds(None, x, y, h) / min(seconds(way, x, y, h) for way in ("series", "proxies"))
                for h in bandwidths
            ]
            print(f"  {dim}-D {shape}: {', '.join(f'{ratio:.1f}' for ratio in ratios)}", flush=True)


def peak() -> None:
    """A fused multiply-add counts as one instruction, as does an addition or a comparison."""
    a = np.ones((2000, 2000))
    product = 2000**3 / best_time(lambda: a @ a)[0]
    print(f"BLAS matrix product: {product / 1e9:.0f} billion multiply-adds a second")
    # Arithmetic instructions per pair, as in csrc/sums/direct_simd.cpp; AVX-512's exp is shorter.
    exp = 14 if LANES == 8 else 19
    for dim, kernel, degree, operations in (
        (2, "epanechnikov", 1, 20),
        (8, "gaussian", 0, 20 + exp),
    ):
        x, y = make_data(20_000, dim)
        pair = seconds("direct", x, y, 10, kernel=kernel, degree=degree) / len(x) ** 2
        rate = operations / pair
        print(
            f"{dim}-D {kernel}, degree {degree}: {pair * 1e9:.2f} ns a pair, {rate / 1e9:.0f} "
            f"billion operations a second, {rate / product:.0%} of the matrix product's rate"
        )


if __name__ == "__main__":
    peak()
    constants()
    choice()
