"""How often a structured projection to `jl_dimension` coordinates breaks its promise of 1 ± 0.3.

One-hot rows are the hardest case for a Hadamard map, and for the union bound the tightest: an
orthonormal projection fails on them just under 1% of the time. A sparse map keeps their lengths
exactly, so it also gets rows of several equal entries. Name a method to run only that.
"""

import sys

import numpy as np
from scipy import sparse

import pysmooth as ps

POINTS, EPS, SEEDS = 200, 0.3, 3000


def report(method: str, x: np.ndarray, k: int, what: str) -> None:
    """The rows of x must be orthonormal, so that every squared distance is 2."""
    failures, pairs = 0, np.triu_indices(POINTS, 1)
    for seed in range(SEEDS):
        z = ps.random_projection(x.shape[1], k, method=method, rng=seed).transform(x)
        products = z @ z.T
        ratios = np.add.outer(products.diagonal(), products.diagonal()) / 2 - products
        failures += np.abs(ratios[pairs] - 1).max() > EPS
    print(f"{method}, {what}, k {k}: {failures / SEEDS:.2%} of {SEEDS} seeds fail", flush=True)


methods = sys.argv[1:] or ["hadamard", "sparse"]
for dim in (1024, 1025, 1536, 2047) if "hadamard" in methods else ():
    report("hadamard", np.eye(POINTS, dim), ps.jl_dimension(POINTS, EPS, dim=dim), f"dim {dim}")
for entries in (1, 2, 10, 50) if "sparse" in methods else ():
    rows = sparse.csr_array(np.kron(np.eye(POINTS), np.full(entries, entries**-0.5)))
    report("sparse", rows, ps.jl_dimension(POINTS, EPS), f"{entries} entries a row")
