"""How an estimator gets `by=`: it is marked `@groupable`, and fits through `by_group`."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

from pysmooth._base.memory import require_memory
from pysmooth._base.progress import Settings
from pysmooth._base.types import Data, Flags, Integers
from pysmooth._data.containers import NamedColumns, as_frame, to_numpy
from pysmooth._data.dataset import Dataset, check_same_rows
from pysmooth._data.pairing import check_paired
from pysmooth._groups.batch import Batch
from pysmooth._groups.fit import GroupedFit
from pysmooth._groups.notes import Notes
from pysmooth._groups.split import Split

Options = ParamSpec("Options")
Fit = TypeVar("Fit")

# Groups of one row beyond this number are a slip, if they are nearly all the groups.
_MOST_LONERS = 50_000
# A fit of a few rows holds about so many bytes.
_FIT_BYTES = 4000


class Groupable(Protocol[Options, Fit]):
    """An estimator as type checkers see it: only a call with `by` returns a `GroupedFit`."""

    __name__: str

    @overload
    def __call__(self, *data: Data, by: None, **options: Any) -> Fit: ...
    @overload
    def __call__(self, *data: Data, by: object, **options: Any) -> GroupedFit[Fit]: ...
    @overload
    def __call__(self, *data: Options.args, **options: Options.kwargs) -> Fit: ...


def groupable(estimator: Callable[Options, Fit | GroupedFit[Fit]]) -> Groupable[Options, Fit]:
    """It changes nothing at run time."""
    return cast("Groupable[Options, Fit]", estimator)


def _row_taker(value: Data, name: str, rows: int) -> Callable[[Integers], Data]:
    """For an argument with an entry for each row, or one for all, that the estimator will read."""
    if (frame := as_frame(value, name)) is not None:
        columns = {label: _row_taker(frame.column(label), name, rows) for label in frame.labels}
        return lambda some: NamedColumns(frame.labels, lambda label: columns[label](some))
    if isinstance(value, list | tuple):
        check_same_rows(rows, len(value), name)
        return lambda some: [value[row] for row in some.tolist()]
    array: NDArray[Any] = to_numpy(value, name)
    if array.ndim == 0:
        return lambda some: value
    check_same_rows(rows, len(array), name)
    return array.__getitem__


def _check_singles(split: Split, left: Flags) -> None:
    """For the groups that are left to be fitted one by one, which takes a millisecond or more."""
    count, loners = int(left.sum()), int((np.diff(split.rows.starts)[left] == 1).sum())
    if loners > max(_MOST_LONERS, 0.9 * count):
        raise ValueError(
            f"by makes {loners:,} groups of one row; it looks like an identifier or a measurement, "
            "and should label the rows that are fitted together"
        )
    require_memory(_FIT_BYTES * count, f"the fits of {count:,} groups", "fit them in parts")


def _fit_groups(
    fit: Callable[..., Fit],
    split: Split,
    settings: Settings,
    options: Mapping[str, Any],
    takers: Mapping[str, Callable[[Integers], Data]],
    batch_kind: type[Batch] | None,
) -> GroupedFit[Fit]:
    notes, quiet = Notes(split.labels), settings._replace(progress=False)
    singles: dict[int, Fit] = {}

    def fit_one(group: int) -> Fit:
        own = {name: take(split.rows.of_group(group)) for name, take in takers.items()}
        return fit(split.part(group), quiet, **{**options, **own})

    def attempt(group: int) -> None:
        if (single := notes.attempt(group, functools.partial(fit_one, group))) is not None:
            singles[group] = single

    left, batch = np.ones(len(split.labels), dtype=bool), None
    if batch_kind and not takers:
        # A single fit checks the options and settles their defaults. Tiny groups are the least
        # likely to give one, so they come last.
        for group in np.argsort(-np.diff(split.rows.starts), kind="stable").tolist():
            attempt(group)
            left[group] = False
            if singles:
                batch = batch_kind.attempt(singles[group], split, settings, options)
                break
    if batch:
        batch.served &= left
        left &= ~batch.served
    _check_singles(split, left)
    for group in settings.each(np.flatnonzero(left).tolist(), "fitting"):
        attempt(group)
    notes.report(any_result=bool(singles))
    return GroupedFit(split, settings, singles, notes.errors, batch)


def by_group(
    fit: Callable[Concatenate[Dataset, Settings, Options], Fit],
    by: Data,
    x: Data,
    nan_policy: Any,
    *,
    per_row: tuple[str, ...] = (),
    batch: type[Batch] | None = None,
) -> Callable[Concatenate[Dataset, Settings, Options], Fit | GroupedFit[Fit]]:
    """`fit` itself if `by` is None, and otherwise a function that calls it for each group.

    `fit` takes its options by keyword. Those named in `per_row` have an entry for each input row,
    and each group gets its own. `x` is the user's, whose row labels must not contradict theirs.
    """
    if by is None:
        return fit

    def fit_groups(dataset: Dataset, settings: Settings, /, **options: Any) -> GroupedFit[Fit]:
        split = Split.read(dataset, by, x, nan_policy)
        given = {name: options[name] for name in per_row if options.get(name) is not None}
        check_paired(x=x, by=by, **given)
        takers = {name: _row_taker(value, name, len(split.codes)) for name, value in given.items()}
        return _fit_groups(fit, split, settings, options, takers, batch)

    return cast("Callable[..., GroupedFit[Fit]]", fit_groups)
