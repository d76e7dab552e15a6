"""The default's error from 1,000 to a million rows: `python bench/default_rates.py [MOST_ROWS]`.

Each line is one kernel regression in one to three columns. It gives the root mean squared error at
200 queries for each tenfold of the rows, and marks an error that failed to fall.
"""

import sys
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

import pysmooth as ps

Fitted = Callable[[np.random.Generator, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def signal(x: np.ndarray) -> np.ndarray:
    return np.sin(4 * x[:, 0]) * np.cos(2 * x[:, 1:]).prod(axis=1)


def _noisy(estimator: Callable) -> Fitted:
    return lambda rng, x, f, at: estimator(x, f + rng.normal(0, 0.5, len(x))).predict(at)


def _binomial(rng: np.random.Generator, x: np.ndarray, f: np.ndarray, at: np.ndarray) -> np.ndarray:
    shares = ps.local_likelihood(x, rng.random(len(x)) < expit(f), family="binomial").predict(at)
    return np.log(shares / (1 - shares))


def _varying(rng: np.random.Generator, x: np.ndarray, f: np.ndarray, at: np.ndarray) -> np.ndarray:
    z, noise = rng.normal(size=(2, len(x)))
    return ps.varying_coefficients(x, f * z + noise / 2, z).coefficients(at)[:, 1]


ESTIMATORS: dict[str, Fitted] = {
    "polynomial": _noisy(ps.local_polynomial),
    "mean": _noisy(ps.kernel_regression),
    "quantile": _noisy(ps.local_quantile),
    "binomial": _binomial,
    "varying": _varying,
}


def errors(name: str, columns: int, sizes: Sequence[int]) -> np.ndarray:
    rng, found = np.random.default_rng(columns), []
    at = rng.random((200, columns))
    for size in sizes:
        x = rng.random((size, columns))
        found.append(np.sqrt(np.mean((ESTIMATORS[name](rng, x, signal(x), at) - signal(at)) ** 2)))
    return np.array(found)


def main(most: int = 10**6) -> None:
    sizes = [size for size in (10**3, 10**4, 10**5, 10**6) if size <= most]
    for name in ESTIMATORS:
        for columns in 1, 2, 3:
            found = errors(name, columns, sizes)
            mark = "" if (np.diff(found) < 0).all() else "  does not fall"
            print(f"{name:10} {columns}  {'  '.join(f'{e:.4f}' for e in found)}{mark}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
