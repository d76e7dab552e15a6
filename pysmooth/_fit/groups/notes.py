"""Collects the groups' warnings and errors during one call, and reports them together."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from pysmooth._base.runtime import HELD_WARNINGS, warn

Result = TypeVar("Result")

# The largest number of groups that one message names.
_MOST_NAMED = 10
# The largest number of kinds of message that are reported separately.
_MOST_REASONS = 5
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
    """Make a call, and append its warnings to `held` instead of issuing them."""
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
        """Make a call for one group, and record its warnings. A ValueError is recorded too, and
        gives None. A TypeError is raised, because it would be the same for every group."""
        held: list[str] = []
        try:
            result = holding_warnings(held, call)
        except ValueError as error:
            self.errors[group] = str(error)
            return None
        self._warnings += [(group, message) for message in held]
        return result

    def _by_kind(self, messages: Sequence[tuple[int, str]]) -> list[dict[int, str]]:
        """Group the messages that differ only in their numbers. The commonest kind comes first."""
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
        """Issue the warnings. If no group has a result, raise the errors instead: they are then
        likely to come from the call itself, such as a bad argument."""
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
