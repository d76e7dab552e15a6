"""How often a Hadamard projection to `jl_dimension` coordinates breaks its promise of 1 ± 0.3.

One-hot rows are the hardest case for a structured map, and for the union bound the tightest: an
orthonormal projection fails on them just under 1% of the time.
"""

import numpy as np

import pysmooth as ps

POINTS, EPS, SEEDS = 200, 0.3, 3000

for dim in (1024, 1025, 1536, 2047):
    x, k = np.eye(POINTS, dim), ps.jl_dimension(POINTS, EPS, dim=dim)
    failures = 0
    for seed in range(SEEDS):
        z = ps.random_projection(dim, k, method="hadamard", rng=seed).transform(x)
        low, high = ps.distortion(x, z)
        failures += low < 1 - EPS or high > 1 + EPS
    print(f"dim {dim}, k {k}: {failures / SEEDS:.1%} of {SEEDS} seeds fail", flush=True)
