"""What an estimator provides if the core can fit many of its groups in one loop."""

import importlib
from typing import Any, ClassVar, Self

from pysmooth._base.progress import Settings
from pysmooth._base.types import Flags, Floats, Integers
from pysmooth._fit.groups.notes import Notes
from pysmooth._fit.groups.split import Split

_KINDS: dict[str, type["Batch"]] = {}


class Batch:
    """The fits of the `served` groups, held without an object for each.

    A batch gives the same results as single fits, only faster. Single fits handle the groups and
    the calls that it does not.

    A subclass names its `estimator`, the public function whose module imports it.
    """

    estimator: ClassVar[str]
    served: Flags

    def __init_subclass__(cls) -> None:
        _KINDS[cls.estimator] = cls

    def single(self, group: int) -> Any:
        """Make the single fit of a served group, without repeating its search."""
        raise NotImplementedError

    def at_rows(self, notes: Notes, *, residuals: bool) -> tuple[Integers, Floats, Flags]:
        """Returns the indices of input rows, the predictions or residuals at those rows, and a mask
        of the groups that were answered."""
        raise NotImplementedError

    def predict(
        self, at: Floats, firsts: Integers, starts: Integers, notes: Notes
    ) -> tuple[Floats, Flags]:
        """Returns the predictions, and a mask of the groups that were answered.

        Group g's queries are the rows of `at` from `firsts[g]` on. Its predictions are stored from
        `starts[g]` up to `starts[g + 1]`.
        """
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def from_state(cls, state: dict[str, Any], split: Split, settings: Settings) -> Self:
        raise NotImplementedError


def restore_batch(state: dict[str, Any], split: Split, settings: Settings) -> Batch:
    # A batch class registers itself when its estimator's module is imported.
    getattr(importlib.import_module("pysmooth"), state["batch"])
    return _KINDS[state["batch"]].from_state(state, split, settings)
