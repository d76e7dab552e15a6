import numpy as np
import threadpoolctl

import pysmooth as ps
from pysmooth import _core
from pysmooth._base import runtime


def test_show_config_names_the_instruction_set(instruction_set, capsys):
    ps.show_config()
    assert f"instruction set: {instruction_set} " in capsys.readouterr().out


def test_workers_obey_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert runtime.make_run(None).workers == 1
    assert runtime.make_run(3).workers == 3


def test_threadpoolctl_limits_workers_without_pinning_them():
    with threadpoolctl.threadpool_limits(1):
        assert runtime.make_run(None).workers == 1
    assert _core.thread_limit() == 0


def test_vector_exp_is_right_to_two_ulps(instruction_set, rng):
    x = np.r_[rng.uniform(-960, 60, 10_000), rng.uniform(-1, 0, 10_000), 0, -np.inf, -1e300]
    result = x.copy()
    _core.exp2_in_place(result)
    np.testing.assert_allclose(result, np.exp2(x), rtol=2 * np.finfo(float).eps)
