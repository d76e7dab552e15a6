"""Text that was meant as something else: numbers, dates, or another label that looks alike."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from pysmooth._base.arguments import describe
from pysmooth._base.runtime import warn

# As spreadsheets write them: with signs of currency, separators, an exponent or a percentage.
_NUMBER = re.compile(r"\(?[-+−]?[$€£¥]?\s?[-+−]?[.,]?\d[\d,.'_\s]*(e[-+]?\d+)?\s?[%$€£]?\)?", re.I)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}[-/.](\d\d?|{_MONTH})[-/.]\d{{1,4}}|\d{{4}}-[01]\d$|\d\d?:\d\d"
    rf"|\d\d? {_MONTH},? \d{{4}}|{_MONTH} \d\d?,? \d{{4}})",
    re.I,
)
# What spreadsheets and people put in a cell that has no value.
_BLANK = re.compile(r"#[a-z/0_]+[!?]?|n/?a|nan|null|[-–—.?]*", re.I)
# Each kind with its test, and the remedy.
_KINDS = (
    ("dates", _DATE.match, "parse it with numpy.datetime64 or pandas.to_datetime"),
    ("numbers", _NUMBER.fullmatch, "convert it to numbers"),
)
# The number of values that are examined to decide whether text is really numbers or dates.
_SAMPLED = 1000
# The largest number of labels that a warning quotes.
_MOST_QUOTED = 5


def is_text(value: Any) -> bool:
    return isinstance(value, str | bytes)


def _stripped(value: Any) -> str:
    return (str(value, "latin1") if isinstance(value, bytes) else str(value)).strip()


def unparsed(values: Sequence[Any]) -> str | None:
    """If most of these distinct values look like numbers or dates, return part of an error message.
    It names their kind, any value that does not fit, and the remedy."""
    some = map(_stripped, values[:: len(values) // _SAMPLED + 1])
    filled = [text for text in some if not _BLANK.fullmatch(text)]
    for kind, matches, advice in _KINDS:
        alike = [text for text in filled if matches(text)]
        if 2 * len(alike) <= len(filled):
            continue
        if (odd := next((v for v in values if not matches(_stripped(v))), None)) is None:
            return f"text that reads as {kind} (found {describe(alike[0])}); {advice}"
        return (
            f"text that reads as {kind}, apart from {describe(odd)}; correct that or make it "
            f"missing, and {advice}"
        )
    return None


def likeness(label: Any) -> Any:
    """A key shared by labels that differ only by case, outer spaces or encoding of accents."""
    if isinstance(label, tuple):
        return tuple(map(likeness, label))
    if isinstance(label, str):
        return unicodedata.normalize("NFD", label).strip().casefold()
    return label.strip().lower() if isinstance(label, bytes) else label


def _listed(parts: Sequence[str], separator: str = ", ") -> str:
    more = len(parts) - _MOST_QUOTED
    return separator.join(parts[:_MOST_QUOTED]) + f"{separator}and {more:,} more" * (more > 0)


def warn_of_lookalikes(labels: Any, name: str) -> None:
    """Warn if distinct labels have the same `likeness`. If the first is text, all must be."""
    if len(labels) < 2 or not isinstance(labels[0], str | bytes | tuple):
        return
    alike: dict[Any, list[Any]] = {}
    for label in labels if isinstance(labels, list) else labels.tolist():
        alike.setdefault(likeness(label), []).append(label)
    if sets := [" and ".join(map(repr, same)) for same in alike.values() if len(same) > 1]:
        warn(
            f"{name} has labels that differ only by case or outer spaces, and are kept apart: "
            f"{_listed(sets, '; ')}. If they mean the same, make them equal, as with "
            "str.strip().str.lower()"
        )


def quote_unknown(unknown: Iterable[Any], known: Iterable[Any]) -> str:
    """The unknown labels, each with any known one that it looks like."""
    near = {likeness(label): label for label in known}
    return _listed(
        [
            f"{label!r} (did you mean {near[key]!r}?)"
            if (key := likeness(label)) in near
            else repr(label)
            for label in unknown
        ]
    )
