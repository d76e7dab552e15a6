"""A fit and its predictions need at most three times the memory of the data."""

import tracemalloc

import numpy as np
import pytest
from term_tests import draw

import pysmooth as ps
from pysmooth._splines import blocks


@pytest.mark.parametrize(
    ("estimator", "rows", "columns", "options"),
    [
        (ps.smoothing_spline, 120_000, 1, {}),
        (ps.smoothing_spline, 120_000, 1, {"family": "binomial"}),
        (ps.smoothing_spline, 120_000, 1, {"family": "poisson"}),
        (ps.smoothing_spline, 120_000, 1, {"family": "negative_binomial"}),
        (ps.additive_model, 60_000, 4, {}),
        (ps.additive_model, 120_000, 2, {"random": [1]}),
    ],
    ids=["a curve", "binomial", "poisson", "negative binomial", "four curves", "random intercepts"],
)
def test_the_peak_is_within_three_times_the_data(
    rng, monkeypatch, estimator, rows, columns, options
):
    """tracemalloc sees only NumPy's share; `bench/rows_splines.py` measures the whole process.
    These arrays are too small for padding to huge pages, which would count although it is never
    touched. The blocks of rows take a fixed amount of memory, so they are scaled down too."""
    monkeypatch.setattr(blocks, "_BLOCK_ROWS", blocks._BLOCK_ROWS // 4)
    x = rng.random((rows, columns))
    y = np.sin(6 * x[:, 0]) + rng.normal(size=rows)
    if "family" in options:
        y = draw(rng, options["family"], y / 2).astype(np.float64)
    if "random" in options:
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
