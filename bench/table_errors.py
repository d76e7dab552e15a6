"""Tables against dense evaluation of their fits: `python bench/table_errors.py [COLUMNS ...]`.

`used` is the largest error over the error allowed. It must be below 1 unless the call warned.
"""

import itertools
import sys
import time
import warnings

import numpy as np
from harness import make_data

import pysmooth as ps

ROWS, QUERIES = 2000, 100_000
TOLERANCES = {1: (1e-3, 1e-6), 2: (1e-2, 1e-4), 3: (1e-2,)}
FITS = {
    "default": lambda x, y, h: ps.local_polynomial(x, y),
    "gaussian": lambda x, y, h: ps.kernel_regression(x, y, bandwidth=h),
    "epanechnikov": lambda x, y, h: ps.local_polynomial(
        x, y, bandwidth=2 * h, kernel="epanechnikov"
    ),
    "lowess": lambda x, y, h: ps.lowess(x, y, span=0.2),
    "density": lambda x, y, h: ps.kernel_density(x, bandwidth=h),
    "triangular density": lambda x, y, h: ps.kernel_density(x, bandwidth=h, kernel="triangular"),
}


def dense_points(x: np.ndarray, spread: float) -> np.ndarray:
    """Half of them all over the data's box, and half near rows."""
    rng, low, high = np.random.default_rng(1), x.min(axis=0), x.max(axis=0)
    shape = (QUERIES // 2, *x.shape[1:])
    near = x[rng.integers(len(x), size=shape[0])] + rng.normal(0, spread, shape)
    return np.concatenate([rng.uniform(low, high, shape), np.clip(near, low, high)])


def main() -> None:
    shapes = ("uniform", "lognormal", "clusters")
    for dim, shape, name in itertools.product(map(int, sys.argv[1:] or "123"), shapes, FITS):
        (x, y), h = make_data(ROWS, dim, shape), (0.02, 0.08, 0.15)[dim - 1]
        at = dense_points(x, h)
        with warnings.catch_warnings(action="ignore"):
            fit = FITS[name](x, y, h)
            exact = fit.pdf(at) if isinstance(fit, ps.DensityFit) else fit.predict(at)
        for tolerance in TOLERANCES[dim]:
            with warnings.catch_warnings(record=True, action="always") as warned:
                start = time.perf_counter()
                table = fit.tabulate(tolerance=tolerance)
                seconds = time.perf_counter() - start
            found = table(at)
            same = (np.isnan(found) == np.isnan(exact)).all()
            error = np.nanmax(np.abs(found - exact)) if same else np.inf
            used = error / (tolerance * (np.nanmax(exact) - np.nanmin(exact)))
            verdict = "warned" if warned else "" if used < 1 else "MISSED"
            print(
                f"{shape:9} {name:18} {tolerance:.0e} {seconds:6.2f} s  used {used:<8.2g} "
                f"{table} {verdict}",
                flush=True,
            )


if __name__ == "__main__":
    main()
