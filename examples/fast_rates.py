"""
How fast a classifier learns
============================

Audibert and Tsybakov's classifier is a local polynomial at the rate bandwidth, cut at ½. Few points
lie near this boundary, so its error above the best possible falls faster than n^(−1/2).

The data is simulated, since that error needs the true probabilities.
"""

import math

import matplotlib.pyplot as plt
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
sizes = np.array([1000, 4000, 16_000, 64_000])
risks = [np.mean([excess_risk(n, at, rng) for _ in range(REPEATS)]) for n in sizes]
slope = np.polyfit(np.log(sizes), np.log(risks), 1)[0]
exponent = ps.theory.classification_exponent(2, smoothness=SMOOTHNESS, margin=MARGIN)

figure, ax = plt.subplots(layout="constrained")
ax.loglog(sizes, risks, "o", label=f"measured: slope {slope:.2f}")
ax.loglog(sizes, risks[0] * (sizes / sizes[0]) ** -exponent, label=f"theory: slope {-exponent:.2f}")
ax.set(xlabel="rows", ylabel="excess risk")
ax.legend()
plt.show()
