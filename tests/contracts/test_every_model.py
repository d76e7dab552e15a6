"""Threads, pickles, progress, forks, Ctrl-C and the exit, for each of `reference.models`."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.interrupts import CtrlC, count_calls
from reference.models import MODELS, make_rows
from reference.processes import needs_fork, run_script

from pysmooth._base import progress

every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@pytest.mark.threaded
@every_model
def test_neither_workers_nor_concurrent_first_queries_change_a_bit(model):
    x, y = make_rows(1500)
    serial, shared = (model.fit(x, y, workers=workers) for workers in (1, 5))
    batches = [x[:size] for size in (2, 700, 30, 700)]
    with ThreadPoolExecutor(len(batches)) as pool:
        results = pool.map(lambda at: model.ask(shared, at), batches)
        for at, result in zip(batches, results, strict=True):
            assert_array_equal(result, model.ask(serial, at))


@every_model
def test_progress_shows_and_a_pickle_keeps_every_bit(model, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    x, y = make_rows(200)
    expected = model.ask(model.fit(x, y), x[:9])
    assert np.isfinite(expected).all() and capsys.readouterr() == ("", "")
    fit = model.fit(x, y, progress=True)
    assert capsys.readouterr().err
    for copy in fit, pickle.loads(pickle.dumps(fit)):
        assert_array_equal(model.ask(copy, x[:9]), expected)
        out, err = capsys.readouterr()
        assert out == "" and "%" in err


@needs_fork
@pytest.mark.unsanitized
def test_a_child_forked_during_other_threads_queries_gives_the_same_bits():
    output = run_script("""
        from reference.models import MODELS, make_rows
        x, y = make_rows(1000)
        for name, model in MODELS.items():
            expected = model.ask(model.fit(x, y, workers=3), x)
            fit = model.fit(x, y, workers=3)
            other = threading.Thread(target=model.ask, args=[fit, x])
            other.start()
            time.sleep(0.002)
            if (child := os.fork()) == 0:
                signal.alarm(120)
                os._exit(not np.array_equal(model.ask(fit, x), expected))
            other.join()
            print(name if os.waitpid(child, 0)[1] else "same")
    """)
    assert output == "same\n" * len(MODELS)


@every_model
def test_ctrl_c_at_any_moment_ends_the_call_and_leaves_the_fit_usable(model):
    x, y = make_rows(1000)
    fit = model.fit(x, y, workers=2)
    saved, expected = pickle.dumps(fit), model.ask(fit, x)
    # Each copy starts without the caches that an interrupt could leave half built.
    calls = count_calls(model.ask, pickle.loads(saved), x)
    in_python = [(0.1, 0), (0.4, 0), (0.7, 0), (0.95, 0)]
    in_core = [(0, 1), (0, 2), (0.3, 2), (0.6, 2)]
    for share, polls in in_python + in_core:
        fit, ctrl_c = pickle.loads(saved), CtrlC(after_calls=int(share * calls), polls=polls)
        assert ctrl_c.ends(model.ask, fit, x) == ctrl_c.pressed, (share, polls)
        # Late in a call, the core may have no loop left in which to poll a second time.
        assert ctrl_c.pressed or polls == 2, (share, polls)
        assert_array_equal(model.ask(fit, x), expected)


@pytest.mark.unsanitized
@pytest.mark.parametrize("workers", [1, 3])
def test_python_exits_cleanly_while_daemon_threads_compute(workers):
    output = run_script(f"""
        from reference.models import MODELS, make_rows
        x, y = make_rows(400)
        wide = rng.random((200_000, 8))
        calls = [ps.local_polynomial(wide, wide[:, 0], bandwidth=1, workers={workers}).predict]
        for model in MODELS.values():
            calls.append(lambda model=model: model.ask(model.fit(x, y, workers={workers}), x))
            calls[-1]()
        def repeat(call):
            while True:
                call()
        for call in calls:
            threading.Thread(target=repeat, args=[call], daemon=True).start()
        def spin(seconds, now=time.monotonic):
            end = now() + seconds
            while now() < end:
                pass
        class Slow:
            # Keeps the interpreter shutting down for several of the core's polls.
            def __del__(self, spin=spin):
                spin(0.3)
        sys.slow = Slow()
        time.sleep(0.3)
        print("done", flush=True)
        # The shutdown then begins with a poll waiting for the interpreter's lock.
        sys.setswitchinterval(0.2)
        spin(0.1)
    """)
    assert output == "done\n"
