"""Audibert and Tsybakov's classifier: a local polynomial at the rate bandwidth, cut at ½.

Few points lie near this boundary, so the excess risk falls faster than n^(−1/2).
"""

import math

import numpy as np

import pysmooth as ps

SMOOTHNESS, MARGIN, REPEATS = 2, 1, 40


def eta(x: np.ndarray) -> np.ndarray:
    """P(Y = 1 | x). It crosses ½ at a slant, which makes the margin exponent 1."""
    return 0.5 + 0.3 * (x[:, 1] - 0.6 * np.sin(3 * x[:, 0]))


def excess_risk(n: int, at: np.ndarray, rng: np.random.Generator) -> float:
    x = rng.uniform(-1, 1, (n, 2))
    fit = ps.plugin_classifier(
        x,
        rng.random(n) < eta(x),
        ps.local_polynomial,
        degree=math.ceil(SMOOTHNESS) - 1,
        bandwidth=ps.theory.rate_bandwidth(n, 2, smoothness=SMOOTHNESS),
        kernel="epanechnikov",
    )
    return ps.theory.excess_risk(eta(at), fit.predict(at))


rng = np.random.default_rng(0)
at = rng.uniform(-1, 1, (10_000, 2))
print(f"margin exponent: {ps.theory.margin_exponent(eta(at)):.2f}")
sizes, risks = [1000, 4000, 16_000, 64_000], []
for n in sizes:
    risks.append(np.mean([excess_risk(n, at, rng) for _ in range(REPEATS)]))
    print(f"n = {n:6,}: excess risk {risks[-1]:.5f}")
exponent = ps.theory.classification_exponent(2, smoothness=SMOOTHNESS, margin=MARGIN)
print(f"slope {np.polyfit(np.log(sizes), np.log(risks), 1)[0]:.2f}, theory {-exponent:.2f}")
