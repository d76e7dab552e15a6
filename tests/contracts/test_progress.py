import sys

import numpy as np
import pytest

import pysmooth as ps
from pysmooth._base import progress


@pytest.fixture
def data(rng):
    return rng.random(300), rng.normal(size=300)


def test_silent_by_default_and_on_short_work(data, capsys, monkeypatch):
    for delay, shown in (0, False), (3600, True):
        monkeypatch.setattr(progress, "_DELAY", delay)
        ps.local_polynomial(*data, progress=shown).interval()
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "label"),
    [
        ({}, "choosing the bandwidth"),
        ({"span": "auto"}, "choosing the span"),
        ({"bandwidth": "adaptive"}, "adapting the bandwidth"),
    ],
)
def test_bars_name_the_work_and_change_nothing(data, capsys, monkeypatch, options, label):
    monkeypatch.setattr(progress, "_DELAY", 0)
    shown = ps.local_polynomial(*data, progress=True, **options).interval(0.5)
    out, err = capsys.readouterr()
    assert out == "" and "fitting: 100%" in err and "intervals: 100%" in err
    assert int(err.split(f"{label}: ")[-1].split()[0]) > 3
    np.testing.assert_array_equal(
        shown.upper, ps.local_polynomial(*data, **options).interval(0.5).upper
    )


def test_a_bar_that_starts_again_says_so(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setattr(progress, "make_run", lambda workers, report: report)
    with progress.Settings(1, True).running("fitting") as report:
        for share in 0.2, 0.9, 0.1, 0.5, 0.3:
            report(share)
    assert "fitting, step 3: 100%" in capsys.readouterr().err


def test_missing_tqdm_names_the_extra(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm", None)
    with pytest.raises(ImportError, match=r"pysmooth-core\[progress\]"):
        ps.local_polynomial(*data, progress=True)
