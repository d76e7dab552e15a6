"""The process around a call: its forks, address space, signals and NumPy's error state."""

import sys

import numpy as np
import pytest
from reference.estimators import ESTIMATORS
from reference.processes import linux_only, needs_fork, run_script

import pysmooth as ps
from pysmooth._base import memory
from pysmooth._base.quota import core_quota, memory_left

pytestmark = pytest.mark.unsanitized


@needs_fork
def test_a_first_query_holds_no_lock_that_other_fits_or_a_forked_child_need():
    output = run_script("""
        from pysmooth._densities import fit as density
        from pysmooth._neighbors import index
        calls = [
            lambda x: ps.kernel_density(x, bandwidth=1).cdf(1.0),
            lambda x: ps.NeighborIndex(x).count(1.0, radius=1),
        ]
        def ask(x):
            return [call(x) for call in calls]
        expected, entered = ask([0, 1, 2]), threading.Semaphore(0)
        def stalling(real):
            def make(*arguments):
                if threading.current_thread() is not threading.main_thread():
                    entered.release()
                    threading.Event().wait()
                return real(*arguments)
            return make
        density.Distribution, index.Finder = stalling(density.Distribution), stalling(index.Finder)
        for call in calls:
            threading.Thread(target=call, args=[[5.0]], daemon=True).start()
            entered.acquire()
        child = os.fork()
        signal.alarm(60)
        if child == 0:
            os._exit(ask([0, 1, 2]) != expected)
        print(ask([0, 1, 2]) == expected, os.waitpid(child, 0)[1])
    """)
    assert output == "True 0\n"


@needs_fork
def test_a_stuck_progress_bar_holds_up_neither_the_exit_nor_a_forked_child():
    output = run_script("""
        from pysmooth._base import progress
        entered = threading.Event()
        def stuck(share):
            entered.set()
            threading.Event().wait()
        x = rng.random((20_000, 8))
        fit = ps.kernel_regression(x, x[:, 0], bandwidth=1)
        progress.Settings.running = lambda *_: ps._core.Run(1, stuck)
        threading.Thread(target=fit.predict, daemon=True).start()
        entered.wait()
        if (child := os.fork()) == 0:
            os._exit(not ps._core.stop_polling())
        print(os.waitpid(child, 0)[1], ps._core.stop_polling())
    """)
    assert output == "0 False\n"


@linux_only
def test_workers_without_address_space_raise_or_answer():
    output = run_script("""
        import resource
        x = rng.random((20_000, 2))
        fit = ps.kernel_regression(x, np.ones(len(x)), bandwidth=0.1, kernel="tricube", workers=4)
        fit.predict(x[0])
        stack = resource.getrlimit(resource.RLIMIT_STACK)[0]
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        stack = stack if stack > 0 else 2 << 20
        # Room for the results and one thread's stack, and page by page a little more.
        for room in range(stack, stack + (3 << 19), 4096):
            if (child := os.fork()) == 0:
                used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + room, hard))
                try:
                    os._exit(int(abs(fit.predict(x[:400]) - 1).max() > 1e-9))
                except MemoryError:
                    os._exit(0)
            print(os.waitpid(child, 0)[1])
    """)
    assert set(output.split()) == {"0"}


def test_long_work_on_large_data_is_cut_into_pieces_that_hear_signals(monkeypatch, rng):
    """Python runs a handler only between calls of NumPy, so none of those may be long."""
    from pysmooth._projections import products

    sizes, matmul = [], np.matmul
    monkeypatch.setattr(products, "_DENSE_WORK", 10**5)
    monkeypatch.setattr(np, "matmul", lambda a, b, out: sizes.append(len(a)) or matmul(a, b, out))
    monkeypatch.setattr(np, "lexsort", None)
    x, projection = rng.random((3000, 40)), ps.random_projection(40, 9, rng=0)
    z = projection.transform(x)
    np.testing.assert_allclose(z, x @ projection.matrix, atol=1e-13)
    np.testing.assert_allclose(
        projection.inverse_transform(z), ps.project(x, projection.matrix), atol=1e-12
    )
    assert sum(sizes) == 4 * len(x) and max(sizes) < 300
    for estimator in ps.local_polynomial, ps.knn_regression, ps.histogram_regression:
        assert estimator(x[:200, :2], x[:200, 2]).cv_score > 0


@pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)
def test_no_estimator_depends_on_the_error_state(rng, estimator):
    x, y, w = rng.random((60, 1)), 1e-160 * rng.normal(size=60), np.exp(-700 * rng.random(60))
    at = np.array([[0.5], [38.5 * 0.1], [1e6]])
    expected = estimator.values(x, y, 0.1, at, weights=w)
    with np.errstate(all="raise"):
        np.testing.assert_array_equal(estimator.values(x, y, 0.1, at, weights=w), expected)
        assert np.geterr()["under"] == "raise"


@pytest.mark.parametrize(
    "call",
    [
        lambda x, y: ps.kernel_density(x, bounds=(-99, None)).pdf([3.0, 9, 50]),
        lambda x, y: ps.kernel_density(x, bandwidth="cv").cdf([-9, 0.5, 9]),
        lambda x, y: ps.plugin_classifier(x, x > 0.5, ps.kernel_density).predict_proba([-50, 50]),
        lambda x, y: ps.local_polynomial(x, y * 1e-170).cv_curve.scores,
        lambda x, y: ps.local_polynomial(x, y * (x > 0.5) ** 900).interval(0.7).upper,
        lambda x, y: ps.random_projection(60, 2, rng=0).transform(np.full(60, 1e-308)),
    ],
)
def test_no_other_call_depends_on_the_error_state(rng, call):
    x, y = rng.random(60), rng.normal(size=60)
    expected = call(x, y)
    with np.errstate(all="raise"):
        np.testing.assert_array_equal(call(x, y), expected)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, None),
        ({"cpu.max": "max 100000"}, None),
        ({"cpu.max": "150000 100000"}, 2),
        ({"jobs/cpu.max": "300000 100000", "jobs/ours/cpu.max": "800000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_containers_quota_is_read(tmp_path, files, cores):
    for name, text in (files | {"membership": "0::/jobs/ours"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert core_quota(str(tmp_path), str(tmp_path / "membership")) == cores


def test_the_quota_limits_the_default_workers_alone():
    output = run_script("""
        ps._core.set_core_quota(1)
        print(ps._core.Run().workers, ps._core.Run(3).workers)
    """)
    assert output == "1 3\n"


@pytest.mark.parametrize(
    ("files", "left"),
    [
        ({"memory.max": "max"}, np.inf),
        ({"jobs/memory.max": "900", "jobs/ours/memory.max": "max"}, 900),
        ({"jobs/ours/memory.max": "900", "jobs/ours/memory.current": "800"}, 100),
        (
            {
                "memory.max": "900",
                "memory.current": "800",
                "memory.stat": "anon 300\ninactive_file 400\nactive_file 100",
            },
            600,
        ),
        (
            {
                "memory/jobs/memory.limit_in_bytes": "900",
                "memory/jobs/memory.usage_in_bytes": "800",
                "memory/jobs/memory.stat": "inactive_file 1\ntotal_inactive_file 50",
            },
            150,
        ),
    ],
)
def test_the_room_under_a_control_groups_memory_limit(tmp_path, monkeypatch, files, left):
    for name, text in (files | {"membership": "0::/jobs/ours"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert memory_left(str(tmp_path), str(tmp_path / "membership")) == left
    # Windows has no control groups, and its room comes from the system.
    if left < np.inf and sys.platform != "win32":
        monkeypatch.setattr(memory, "memory_left", lambda: left)
        with pytest.raises(MemoryError, match="draw them in batches"):
            ps.kernel_density([0.0], bandwidth=1).sample(10**7)
