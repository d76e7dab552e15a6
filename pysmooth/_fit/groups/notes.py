"""What went wrong in the groups of one call, said once for all of them."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from pysmooth._base.runtime import HELD_WARNINGS, warn

Result = TypeVar("Result")

_MOST_NAMED, _MOST_REASONS = 10, 5
_NUMBER = re.compile(r"-?\d[\d.,]*(e[-+]\d+)?")


def show_label(label: Any, quote: Callable[[Any], str] = repr, *, bare: bool = False) -> str:
    """With `bare`, a label of several parts has no brackets."""
    if isinstance(label, tuple):
        parts = ", ".join(show_label(part, quote) for part in label)
        return parts if bare else f"({parts})"
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, "auto"))
    return quote(label) if isinstance(label, str) else str(label)


def holding_warnings(held: list[str], call: Callable[[], Result]) -> Result:
    """Its warnings go into `held`, and not to the user."""
    token = HELD_WARNINGS.set(held)
    try:
        return call()
    finally:
        HELD_WARNINGS.reset(token)


class Notes:
    """The warnings and the errors of each group."""

    def __init__(self, labels: Sequence[Any]) -> None:
        self._labels = labels
        self._warnings: list[tuple[int, str]] = []
        self.errors: dict[int, str] = {}

    def attempt(self, group: int, call: Callable[[], Result]) -> Result | None:
        """None if the call refuses this group's values. A wrong kind of argument is wrong for all
        groups, so a TypeError passes."""
        held: list[str] = []
        try:
            result = holding_warnings(held, call)
        except ValueError as error:
            self.errors[group] = str(error)
            return None
        self._warnings += [(group, message) for message in held]
        return result

    def _by_kind(self, messages: Sequence[tuple[int, str]]) -> list[dict[int, str]]:
        """Messages that differ only in their numbers are of one kind. The commonest come first."""
        kinds: dict[str, dict[int, str]] = {}
        for group, message in sorted(messages):
            kinds.setdefault(_NUMBER.sub("", message), {}).setdefault(group, message)
        return sorted(kinds.values(), key=len, reverse=True)

    def _describe(self, kind: Mapping[int, str]) -> str:
        groups = list(kind)
        names = [show_label(self._labels[group]) for group in groups[:_MOST_NAMED]]
        more = f" and {len(groups) - len(names):,} more" if len(groups) > len(names) else ""
        example = f"for {names[0]}, " if len(set(kind.values())) > 1 else ""
        which = f"group{'s' * (len(groups) > 1)} {', '.join(names)}{more}"
        return f"in {which}: {example}{kind[groups[0]]}"

    def _summary(self, kinds: list[dict[int, str]]) -> list[str]:
        lines = [self._describe(kind) for kind in kinds[:_MOST_REASONS]]
        if others := {
            group: text for kind in kinds[_MOST_REASONS:] for group, text in kind.items()
        }:
            lines.append(self._describe(others))
        return lines

    def report(self, *, any_result: bool) -> None:
        """An error that leaves no group with a result is the call's own, such as a bad argument."""
        kinds = self._by_kind(list(self.errors.items()))
        if kinds and not any_result:
            if len(reasons := set(self.errors.values())) == 1:
                raise ValueError(*reasons)
            raise ValueError("\n".join(["no group has a result:", *self._summary(kinds)]))
        if kinds:
            count = f"{len(self.errors):,} of {len(self._labels):,}"
            warn("\n".join([f"the results are NaN for {count} groups:", *self._summary(kinds)]))
        for line in self._summary(self._by_kind(self._warnings)):
            warn(line)
