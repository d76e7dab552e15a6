"""Runs the installed tests of SciPy, statsmodels and scikit-misc on `pysmooth.compat`.

`python peer_suites.py` prints each test's outcome as JSON, on its last line. It is a process of its
own, because those tests need neither our settings for pytest nor our filters for warnings.
"""

import importlib
import json
import os
import tempfile
from pathlib import Path

import pytest

from pysmooth import compat

# By package: its module of tests, the module from which that takes the names, and the names.
SUITES = {
    "scipy": ("stats.tests.test_kdeoth", "stats", ["gaussian_kde"]),
    "statsmodels": (
        "nonparametric.tests.test_lowess",
        "nonparametric.smoothers_lowess",
        ["lowess"],
    ),
    "skmisc": ("loess.tests.test_loess", "loess", ["loess", "loess_anova"]),
}


class Recorder:
    def __init__(self):
        self.outcomes = {package: {} for package in SUITES}

    def pytest_collection_modifyitems(self, items):
        # SciPy leaves these out of its own ordinary runs.
        items[:] = [item for item in items if not item.get_closest_marker("xslow")]

    def pytest_runtest_makereport(self, item, call):
        outcomes = self.outcomes[item.module.__name__.partition(".")[0]]
        if call.excinfo is None:
            outcomes.setdefault(item.name, "passed")
        elif call.excinfo.errisinstance(pytest.skip.Exception):
            outcomes[item.name] = "skipped"
        else:
            outcomes[item.name] = call.excinfo.exconly()


def main():
    for package, (_, source, names) in SUITES.items():
        for name in names:
            setattr(importlib.import_module(f"{package}.{source}"), name, getattr(compat, name))
    modules = [f"{package}.{tests}" for package, (tests, *_) in SUITES.items()]
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="")
    recorder = Recorder()
    with tempfile.TemporaryDirectory() as folder:
        (settings := Path(folder, "pytest.ini")).touch()
        options = ["-q", "--tb=no", "--assert=plain", "--noconftest", "-p", "no:cacheprovider"]
        pytest.main([*options, "-c", str(settings), "--pyargs", *modules], [recorder])
    print(json.dumps(recorder.outcomes))


if __name__ == "__main__":
    main()
