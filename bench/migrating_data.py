"""The small sample on which `migrating.py` compares pysmooth with other tools."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

# A row's name, the peer's result or the reason that there is none, and our result.
Comparison = tuple[str, ArrayLike, ArrayLike]

N = 200


def make_rows() -> pd.DataFrame:
    """Two columns of numbers, a category, a subject, and a response for each kind of model."""
    rng = np.random.default_rng(0)
    x, w, z = rng.random(N), rng.normal(0.5, 0.2, N), rng.normal(size=N)
    level, subject = rng.integers(3, size=N), np.arange(N) // 10
    curve = np.sin(2 * np.pi * x)
    noise, exposure = rng.normal(0, 0.3, N), rng.uniform(1, 3, N)
    intercepts, slopes = rng.normal(size=(2, N // 10))[:, subject]
    claims = rng.poisson(np.exp(curve))
    serial = np.convolve(rng.normal(0, 0.3, N), 0.5 ** np.arange(N))[:N]
    return pd.DataFrame(
        {
            "x": x,
            "w": w,
            "z": z,
            "level": level,
            "group": np.array(["a", "b", "c"])[level],
            "subject": subject,
            "time": np.arange(N) / N,
            "exposure": exposure,
            "y": curve + 4 * (w - 0.5) ** 2 + 0.3 * level + noise,
            "event": rng.binomial(1, 1 / (1 + np.exp(-curve))),
            "successes": rng.binomial(10, 1 / (1 + np.exp(-curve))),
            "count": rng.poisson(exposure * np.exp(1 + curve)),
            "spread_count": rng.poisson(np.exp(1 + curve) * rng.gamma(3, 1 / 3, N)),
            "amount": np.exp(curve) * rng.gamma(5, 1 / 5, N),
            "loss": rng.gamma(2 * claims, 0.5),
            "repeated": 2 * x + intercepts + slopes * x + noise,
            "series": np.sin(2 * np.pi * np.arange(N) / N) + serial,
            "varying": curve * z + noise,
            "rising": np.tanh(8 * x - 4) + 4 * (w - 0.5) ** 2 + noise,
        }
    )


ROWS = make_rows()
X, Y, PAIR = ROWS.x.to_numpy(), ROWS.y.to_numpy(), ROWS[["x", "w"]].to_numpy()
AT = np.linspace(0.05, 0.95, 19)
PAIR_AT = np.column_stack([AT, np.linspace(0.3, 0.7, 19)])
