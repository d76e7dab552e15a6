"""How an estimator gets `by=`: it is marked `@groupable`, and fits through `by_group`."""

import functools
from collections.abc import Callable, Sized
from typing import Any, Never, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np

from pysmooth._base.memory import require_memory
from pysmooth._base.progress import Settings
from pysmooth._base.types import Data, Flags
from pysmooth._data.rows import Rows
from pysmooth._fit.groups.batch import Batch
from pysmooth._fit.groups.fit import GroupedFit
from pysmooth._fit.groups.notes import Notes
from pysmooth._fit.groups.responses import fit_by_response
from pysmooth._fit.groups.split import Split

Options = ParamSpec("Options")
Fit = TypeVar("Fit", covariant=True)
Labels = TypeVar("Labels", bound=Sized)
NoLabels = TypeVar("NoLabels", bound=None)

# More groups of one row than this are taken for a mistake, if they are nearly all the groups.
_MOST_LONERS = 50_000
# The approximate size in bytes of a fit to a few rows.
_FIT_BYTES = 4000


class ChosenByGroups(Protocol[Fit]):
    """The result of an estimator: only a call with `by` returns a `GroupedFit`.

    Since `by` is a type variable, mypy takes labels of an unknown type, such as a column of pandas,
    for the first case. It would otherwise find the call ambiguous.
    """

    __name__: str

    @overload
    def __call__(self, *data: object, by: Labels, **options: object) -> GroupedFit[Fit]: ...
    @overload
    def __call__(self, *data: object, by: NoLabels = ..., **options: object) -> Fit: ...


def groupable(
    estimator: Callable[Options, Fit | GroupedFit[Fit]],
) -> Callable[Options, Never] | ChosenByGroups[Fit]:
    """Tells type checkers how `by` decides the result. It changes nothing at run time.

    A call to a union must suit both its members, and returns the union of their results. So the
    first member checks the arguments against the estimator's own signature, and since it adds
    nothing to the result, the second gives that alone.
    """
    return cast("ChosenByGroups[Fit]", estimator)


def _check_singles(split: Split, left: Flags) -> None:
    """Refuse too many groups among those `left` to be fitted singly, at a millisecond or more
    each."""
    count, loners = int(left.sum()), int((np.diff(split.members.starts)[left] == 1).sum())
    if loners > max(_MOST_LONERS, 0.9 * count):
        raise ValueError(
            f"by makes {loners:,} groups of one row; it looks like an identifier or a measurement, "
            "and should label the rows that are fitted together"
        )
    require_memory(_FIT_BYTES * count, f"the fits of {count:,} groups", "fit them in parts")


def by_group(
    fit: Callable[[Rows, Settings], Fit],
    rows: Rows,
    settings: Settings,
    by: Data,
    nan_policy: Any,
    batch: Callable[[Fit, Split, Settings], Batch | None] | None = None,
) -> Fit | GroupedFit[Fit]:
    """Fit all the rows if `by` is None, and otherwise each group. Responses that are missing in
    different rows are passed to `fit` separately.

    `batch` may fit many groups in one loop. It gets one group's own fit as an example.
    """
    if nan_policy == "omit" and rows.has_gaps:
        fit, batch = functools.partial(fit_by_response, fit), None
    if by is None:
        return fit(rows, settings)
    split, quiet = Split.read(rows, by, nan_policy), settings._replace(progress=False)
    notes, singles = Notes(split.labels), dict[int, Fit]()

    def attempt(group: int) -> None:
        if (single := notes.attempt(group, lambda: fit(split.part(group), quiet))) is not None:
            singles[group] = single

    left, batched = np.ones(len(split.labels), dtype=bool), None
    if batch:
        # Tiny groups are the least likely to give an example, so they come last.
        for group in np.argsort(-np.diff(split.members.starts), kind="stable").tolist():
            attempt(group)
            left[group] = False
            if singles:
                batched = batch(singles[group], split, settings)
                break
    if batched:
        batched.served &= left
        left &= ~batched.served
    _check_singles(split, left)
    for group in settings.each(np.flatnonzero(left).tolist(), "fitting"):
        attempt(group)
    notes.report(any_result=bool(singles))
    return GroupedFit(split, settings, singles, notes.errors, batched)
