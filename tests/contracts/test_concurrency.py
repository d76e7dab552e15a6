"""Threads, forks, interrupts and memory."""

import functools
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference.definitions import make_points
from reference.processes import linux_only, run_script

import pysmooth as ps


@pytest.mark.threaded
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize(("dim", "n"), [(1, 70_000), (2, 40_000), (4, 3000)])
def test_the_thread_count_changes_no_bit(rng, kernel, dim, n):
    x, y = make_points(rng, "skewed", n, dim), rng.normal(size=n)
    options = {"bandwidth": 0.05 * dim, "kernel": kernel, "min_neighbors": 12}
    one, many = (ps.local_polynomial(x, y, workers=w, **options) for w in (1, 5))
    np.testing.assert_array_equal(one.predict(), many.predict())
    np.testing.assert_array_equal(one.gradient(x[::9]), many.gradient(x[::9]))


def test_threads_share_no_state_in_students_quantiles(rng):
    x = rng.random(20_000)
    fit = ps.local_polynomial(x, rng.normal(size=len(x)), bandwidth=3e-4, workers=1)
    expected = fit.interval().upper
    with ThreadPoolExecutor(4) as pool:
        for limits in pool.map(fit.interval, [None] * 4):
            np.testing.assert_array_equal(limits.upper, expected)


def project(method, x, workers):
    projection = ps.random_projection(x.shape[1], 64, method=method, rng=0, workers=workers)
    z = projection.transform(x)
    return z, projection.inverse_transform(z)


def search_projected(x, workers):
    projection = ps.random_projection(x.shape[1], 16, method="hadamard", rng=0)
    return ps.nearest_neighbors(x, k=3, projection=projection, workers=workers)


def histogram(bandwidth, x, workers):
    fit = ps.histogram_regression(x, x[:, 0], bandwidth=bandwidth, workers=workers)
    return fit.predict(), fit.predict(x[::-1])


def quantiles(x, workers):
    fit = ps.kernel_density(x, bandwidth=0.1, workers=workers)
    return fit.cdf(x[:10_000]), fit.ppf(np.linspace(0.01, 0.99, 10_000))


# The shape of x, and the call. A loop starts threads only if it has several pieces of work, so each
# shape is large enough to be cut up. Otherwise ThreadSanitizer would have nothing to see.
THREADED_CALLS = {
    "hadamard": ((3000, 1000), functools.partial(project, "hadamard")),
    "orthonormal": ((100, 9000), functools.partial(project, "orthonormal")),
    "distortion": ((1500, 30), lambda x, workers: ps.distortion(x, x[:, :9], workers=workers)),
    "dense histogram": ((200_000, 2), functools.partial(histogram, 0.5)),
    "hashed histogram": ((200_000, 2), functools.partial(histogram, 0.001)),
    "wide search": ((3000, 60), functools.partial(ps.nearest_neighbors, k=3)),
    "projected search": ((3000, 60), search_projected),
    "tree search": ((20_000, 2), functools.partial(ps.nearest_neighbors, k=3)),
    "choice of k": (
        (20_000, 2),
        lambda x, workers: [ps.knn_regression(x, np.sin(9 * x[:, 0]), workers=workers).cv_score],
    ),
    "moments": (
        (3000, 2),
        lambda x, workers: [ps.local_moments(x, x, x, bandwidth=0.3, workers=workers).solve()],
    ),
    "quantiles": ((20_000,), quantiles),
}


@pytest.mark.threaded
@pytest.mark.parametrize("name", THREADED_CALLS)
def test_the_thread_count_changes_no_bit_of_other_calls(rng, name):
    shape, call = THREADED_CALLS[name]
    x = rng.normal(size=shape)
    for one, many in zip(call(x, workers=1), call(x, workers=5), strict=True):
        np.testing.assert_array_equal(one, many)


def nearest(x, _):
    return functools.partial(ps.NeighborIndex(x).nearest, k=3)


@pytest.mark.threaded
@pytest.mark.parametrize(
    ("width", "make"),
    [
        (2, lambda x, y: ps.local_polynomial(x, y, bandwidth=0.05).predict),
        (2, lambda x, y: ps.local_polynomial(x, y, bandwidth=0.2, kernel="biweight").predict),
        (1, lambda x, y: ps.lowess(x, y, span=0.1).predict),
        (2, lambda x, y: ps.knn_regression(x, y, k=9).predict),
        (2, lambda x, y: ps.kernel_density(x, bandwidth=0.05).pdf),
        (2, lambda x, y: ps.histogram_regression(x, y, bandwidth=0.002, fill_value=0).predict),
        (2, nearest),
        (30, lambda x, y: nearest(x[:2000], y)),
        (30, lambda *_: ps.random_projection(30, 9, method="hadamard", rng=0).transform),
        (30, lambda *_: ps.random_projection(30, 9, method="orthonormal", rng=0).transform),
    ],
)
def test_concurrent_first_queries_agree_with_serial_ones(rng, make, width):
    x, y = rng.random((20_000, width)), rng.normal(size=20_000)
    serial, shared = make(x, y), make(x, y)
    batches = [rng.random((size, width)) for size in (1, 900, 20, 3000) * 2]
    with ThreadPoolExecutor(8) as pool:
        for batch, result in zip(batches, pool.map(shared, batches), strict=True):
            np.testing.assert_array_equal(result, serial(batch))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_pool_of_processes_after_threads_gives_the_same_bits(rng):
    fit = ps.local_polynomial(rng.random(100_000), rng.random(100_000), bandwidth=0.01, workers=4)
    expected = fit.predict()
    with multiprocessing.Pool(2) as pool:
        for result in pool.map_async(type(fit).predict, [fit, fit]).get(timeout=120):
            np.testing.assert_array_equal(result, expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(), expected)


@pytest.mark.unsanitized
def test_ctrl_c_stops_long_calls():
    """Each call would run for hours, so finishing at all shows that the interrupt got through."""
    output = run_script("""
        from scipy.sparse import csr_array
        wide = rng.random((1_000_000, 30))
        x, y = wide[:, :12].copy(), wide[:, 12]
        few, groups = x[:200_000], np.arange(1_000_000) % 500
        for call in [
            lambda: ps.kernel_sum(x, bandwidth=1, workers=1),
            lambda: ps.local_polynomial(x, y, degree=2, bandwidth=1, workers=2).predict(),
            lambda: ps.lowess(x[:, :2], y, workers=1),
            lambda: ps.kernel_density(x, bandwidth=1, workers=2).logpdf(),
            lambda: ps.count_neighbors(x, radius=1.4, workers=1),
            lambda: ps.nearest_neighbors(wide, k=1, workers=2),
            lambda: ps.distortion(x, x, workers=1),
            lambda: ps.kernel_sum(x, bandwidth=30, metric="earth", period={2: 1}),
            lambda: ps.local_polynomial(x, y, degree=2, span=1, iterations=999, by=groups),
            lambda: ps.local_likelihood(x, y, family="gamma", bandwidth=1).predict(),
            lambda: ps.local_quantile(x[:, 0], y, bandwidth=1).predict(),
            lambda: ps.varying_coefficients(x, y, wide[:, 13:16], bandwidth=1).coefficients(),
            lambda: ps.nearest_neighbors(wide, k=1, metric="manhattan"),
            lambda: ps.nearest_neighbors(csr_array(few), x, k=1, metric="cosine"),
        ]:
            print(interrupted(call, 1))
        print(ps.count_neighbors([0, 1, 5], radius=1))
    """)
    assert output == "True\n" * 14 + "[2 2 1]\n"


@linux_only
@pytest.mark.unsanitized
def test_running_out_of_memory_leaves_the_fit_usable():
    output = run_script("""
        import resource
        x = rng.random((3_000_000, 2))
        fit = ps.kernel_regression(x, x[:, 0] * 0 + 7, bandwidth=0.01, kernel="uniform", workers=2)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (used + 40_000_000, hard))
        try:
            fit.predict([0.5, 0.5])
        except MemoryError:
            print("refused")
        resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
        print(fit.predict([0.5, 0.5]).round(9))
    """)
    assert output == "refused\n7.0\n"


@linux_only
@pytest.mark.unsanitized
def test_ten_thousand_calls_leak_nothing():
    output = run_script("""
        x, y = rng.random((300, 2)), rng.random(300)
        calls = [
            lambda: ps.local_polynomial(x[:, 0], y, bandwidth=0.1).predict(),
            lambda: ps.local_polynomial(x[:, 0], y, span=0.9).gradient(0.5),
            lambda: ps.kernel_sum(x, bandwidth=0.6, kernel="epanechnikov"),
            lambda: ps.nearest_neighbors(x, k=3),
            lambda: ps.kernel_density(x[:, 0], bandwidth=0.1).cdf(0.5),
        ]
        def pages(rounds):
            for call in calls * rounds:
                call()
            return int(open("/proc/self/statm").read().split()[1])
        # The process grows by 250 kB in the first 1,000 rounds, and then no more.
        before = pages(1200)
        print((pages(2000) - before) * 4096)
    """)
    assert int(output) < 300_000


@linux_only
@pytest.mark.unsanitized
def test_intervals_take_linear_memory_at_a_million_rows():
    output = run_script("""
        from pathlib import Path
        def kilobytes(field):
            return int(Path("/proc/self/status").read_text().split(field)[1].split()[0])
        # The small round loads the modules.
        for n in (1000, 10**6):
            x, y = rng.random(n), rng.normal(size=n)
            fit = ps.local_polynomial(x, y, bandwidth=0.05, kernel="epanechnikov", workers=2)
            # This makes the kernel forget the peak so far.
            Path("/proc/self/clear_refs").write_text("5")
            before = kilobytes("VmRSS:")
            fit.interval([0.2, 0.5, 0.8])
        print((kilobytes("VmHWM:") - before) * 1024 // n)
    """)
    # Bytes per row, of which about 150 are needed. One array takes 8, so less is a broken measure.
    assert 8 <= int(output) < 200


@linux_only
@pytest.mark.unsanitized
def test_requests_past_a_limit_are_refused_within_two_gigabytes():
    output = run_script("""
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        x, y = rng.random((100_000, 2)), rng.random(100_000)
        for call in [
            lambda: ps.local_polynomial(np.ones((5, 3000)), y[:5], degree=5),
            lambda: ps.nearest_neighbors(x, k=10**9),
            lambda: ps.nearest_neighbors(x, k=100_000),
            lambda: ps.NeighborIndex(x).within(x, radius=2),
            lambda: ps.kernel_sum(np.broadcast_to(0.0, 3 * 10**9), bandwidth=1),
        ]:
            try:
                call()
            except (ValueError, MemoryError) as error:
                print(isinstance(error, MemoryError))
    """)
    assert output.split() == ["False", "False", "True", "True", "False"]
