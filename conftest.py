"""Set-up shared by the tests and the examples in docstrings."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import pysmooth as ps
from pysmooth._base import runtime

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _docstring_names(doctest_namespace: dict[str, Any]) -> None:
    doctest_namespace.update(np=np, ps=ps)


@pytest.fixture(params=runtime.available_instruction_sets())
def instruction_set(request: pytest.FixtureRequest) -> Iterator[str]:
    with runtime.forced_instruction_set(request.param):
        yield request.param


@pytest.fixture
def rng() -> np.random.Generator:
    return np.random.default_rng(20)
