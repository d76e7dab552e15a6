"""What an estimator provides if the core can fit many of its groups in one loop."""

import importlib
from typing import Any, ClassVar, Self

from pysmooth._base.progress import Settings
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._fit.groups.notes import Notes
from pysmooth._fit.groups.split import Split

_KINDS: dict[str, type["Batch"]] = {}


class Batch:
    """The fits of the `served` groups, without an object for each. It is only a quicker way to
    the results of single fits, which take every group and every call that it does not.

    A subclass names its `estimator`, the public function whose module imports it.
    """

    estimator: ClassVar[str]
    served: Flags

    def __init_subclass__(cls) -> None:
        _KINDS[cls.estimator] = cls

    def single(self, group: int) -> Any:
        """A served group's own fit, which repeats no search."""
        raise NotImplementedError

    def at_rows(self, notes: Notes, *, residuals: bool) -> tuple[Integers, Floats, Flags]:
        """Input rows, the predictions or residuals there, and the groups for which they hold."""
        raise NotImplementedError

    def predict(
        self, at: Floats, firsts: Integers, starts: Integers, notes: Notes
    ) -> tuple[Floats, Flags]:
        """Group g's queries are the rows of `at` from `firsts[g]` on, and its predictions lie from
        `starts[g]` up to `starts[g + 1]`. The flags tell the groups for which they hold."""
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def from_state(cls, state: dict[str, Any], split: Split, settings: Settings) -> Self:
        raise NotImplementedError


def restore_batch(state: dict[str, Any], split: Split, settings: Settings) -> Batch:
    # A kind is known once its subject has been loaded.
    getattr(importlib.import_module("pysmooth"), state["batch"])
    return _KINDS[state["batch"]].from_state(state, split, settings)
