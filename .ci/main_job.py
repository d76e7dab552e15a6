"""Smooth the flights with an installed pysmooth, then touch the parts that stand on SciPy."""

import importlib
import pickle
import sys
from pathlib import Path

import numpy as np
import scipy
import scipy.sparse
from numpy.testing import assert_allclose, assert_raises_regex

import pysmooth as ps

package = Path(ps.__file__).parent
assert package.is_relative_to(Path(sys.prefix).absolute()), f"{package} is not an install"
for shipped in ("py.typed", "_core.pyi", "include/pysmooth.h", "include/pysmooth.pxd"):
    assert (package / shipped).is_file(), f"{shipped} is not installed"
for extra in ("dask", "sklearn"):
    with assert_raises_regex(ImportError, rf"pysmooth-core\[{extra}\]"):
        importlib.import_module(f"pysmooth.{extra}")

hour, delay = np.load(sys.argv[1])
fit = ps.local_polynomial(hour, delay)
assert fit.predict().shape == (328_521,)
assert 0.7 < fit.bandwidth < 1.6, fit.bandwidth

at, expected = [8.0, 13.0, 19.0], []
for query in at:
    root = np.exp(-(((hour - query) / fit.bandwidth) ** 2) / 4)
    expected.append(np.polyfit(hour - query, delay, 1, w=root)[1])
chunks = zip(np.array_split(hour, 3), np.array_split(delay, 3), strict=True)
moments = sum(ps.local_moments(x, y, at, bandwidth=fit.bandwidth) for x, y in chunks)
for actual in (fit.predict(at), pickle.loads(pickle.dumps(moments)).solve()):
    assert_allclose(actual, expected, rtol=0, atol=1e-9 * np.abs(delay).mean())

points = np.random.default_rng(0).random((300, 2))
density = ps.kernel_density(points[:, 0])
assert_allclose(density.cdf(density.ppf([0.1, 0.9])), [0.1, 0.9])
assert_allclose(ps.local_polynomial(points, points[:, 0] ** 2, degree=2).residuals, 0, atol=1e-8)
near = ps.NeighborIndex(points).within(radius=0.1)
assert_allclose(np.diff(near.indptr), ps.count_neighbors(points, radius=0.1))
rows = scipy.sparse.csr_array(np.eye(20, 400))
projection = ps.random_projection(400, ps.jl_dimension(20, 0.5, dim=400), rng=0)
assert 0.5 < ps.distortion(rows.toarray(), projection.transform(rows)).min < 1

print(f"Python {sys.version.split()[0]}, SciPy {scipy.__version__}: {fit!r}")
ps.show_config()
