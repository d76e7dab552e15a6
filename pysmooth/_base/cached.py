"""An attribute that is computed on first use, without a lock."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached(Generic[Value]):
    """A cached attribute.

    On Python 3.11, `functools.cached_property` has one lock for all instances, so unrelated fits
    wait for each other and a forked child can wait for ever. This class has no lock: threads that
    race each compute an equal value, and the first is kept.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            raise AttributeError(self._compute.__name__)
        value: Value = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value
