"""A fit and its predictions need at most three times the memory of the data."""

import tracemalloc

import numpy as np
import pytest

import pysmooth as ps


@pytest.mark.parametrize(
    ("estimator", "rows", "columns", "random"),
    [
        (ps.smoothing_spline, 120_000, 1, False),
        (ps.additive_model, 60_000, 4, False),
        (ps.additive_model, 120_000, 2, True),
    ],
    ids=["a curve", "four curves", "random intercepts"],
)
def test_the_peak_is_within_three_times_the_data(rng, estimator, rows, columns, random):
    """tracemalloc sees only NumPy's share; `bench/rows_splines.py` measures the whole process.
    These arrays are too small for padding to huge pages, which would count although it is never
    touched."""
    x, options = rng.random((rows, columns)), {"random": [1]} if random else {}
    y = np.sin(6 * x[:, 0]) + rng.normal(size=rows)
    if random:
        x[:, 1] = levels = rng.integers(rows // 20, size=rows)
        y += rng.normal(size=rows // 20)[levels]
    # This loads the code.
    estimator(x[:3000], y[:3000], **options).predict()
    tracemalloc.start()
    try:
        estimator(x, y, **options).predict()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * (x.nbytes + y.nbytes)
