"""Set-up shared by the tests."""

import os
from collections.abc import Iterator

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from pysmooth._base import runtime

# On a desktop, pyplot would open windows.
os.environ["MPLBACKEND"] = "agg"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """Wheels ship code that this processor may be unable to run, and a pass must not hide that."""
    tested = runtime.available_instruction_sets()
    terminalreporter.write_line(f"instruction sets available to the tests: {', '.join(tested)}")
    if missing := [name for name in runtime.INSTRUCTION_SETS if name not in tested]:
        message = f"NOT TESTED, because this processor lacks them: {', '.join(missing)}"
        terminalreporter.write_sep("!", message, yellow=True, bold=True)


@pytest.fixture(params=runtime.INSTRUCTION_SETS)
def instruction_set(request: pytest.FixtureRequest) -> Iterator[str]:
    if request.param not in runtime.available_instruction_sets():
        pytest.skip(f"this processor lacks {request.param}")
    with runtime.forced_instruction_set(request.param):
        yield request.param


@pytest.fixture
def rng() -> np.random.Generator:
    return np.random.default_rng(20)
