"""The rows of an estimator, and later its queries, sorted into groups by their labels."""

import datetime
from typing import Any, NamedTuple, Self

import numpy as np

from pysmooth._base.arguments import describe
from pysmooth._base.cached import cached
from pysmooth._base.runtime import warn
from pysmooth._base.types import Data, Integers
from pysmooth._data.labels import Keys, encode_keys, encode_labels
from pysmooth._data.reader import check_same_rows, require_labels
from pysmooth._data.rows import Extras, Rows
from pysmooth._data.state import load_rows, save_rows
from pysmooth._data.text import likeness, quote_unknown, warn_of_lookalikes
from pysmooth._data.times import read_dates, read_durations
from pysmooth._data.values import is_missing

_DATES, _DURATIONS = (datetime.date, np.datetime64), (datetime.timedelta, np.timedelta64)


class Runs(NamedTuple):
    """Positions sorted by group. Group g has `order[starts[g] : starts[g + 1]]`."""

    order: Integers
    starts: Integers

    @classmethod
    def of(cls, codes: Integers, groups: int) -> Self:
        """A code of -1 is in no group. Within a group the order is kept."""
        shifted = codes + 1
        ends = np.bincount(shifted, minlength=groups + 1).cumsum()
        # NumPy uses a radix sort for 16-bit integers, which is several times as fast.
        order = np.argsort(shifted.astype(np.uint16), kind="stable")
        if groups >= 1 << 16:
            order = order[np.argsort((shifted[order] >> 16).astype(np.uint16), kind="stable")]
        return cls(order[ends[0] :], ends - ends[0])

    def of_group(self, group: int) -> Integers:
        return self.order[self.starts[group] : self.starts[group + 1]]


def _comparable(label: Any) -> Any:
    """A dictionary key for a label. Equal times may differ in type, unit and hash, but their keys
    are the same."""
    if isinstance(label, tuple):
        return tuple(map(_comparable, label))
    if isinstance(label, _DATES + _DURATIONS) and not is_missing(label):
        time = (read_dates if isinstance(label, _DATES) else read_durations)([label], "by")[0]
        seconds = time.astype(f"{time.dtype.kind}8[s]")
        rest = (time - seconds) / np.timedelta64(1, "ns") if time != seconds else 0
        return time.dtype.type, int(seconds.astype(np.int64)), rest
    return label


def _text_parts(label: Any) -> list[bool]:
    return [isinstance(part, str) for part in (label if isinstance(label, tuple) else [label])]


class Split:
    """The rows, and each input row's group as an index into `keys`, or -1 for none."""

    def __init__(self, rows: Rows, keys: Keys, codes: Integers) -> None:
        self.rows, self.keys, self.codes = rows, keys, codes
        self.labels = keys.labels()
        self.members = Runs.of(codes, len(self.labels))

    @classmethod
    def read(cls, rows: Rows, by: Data, nan_policy: Any) -> Self:
        keys, codes = encode_keys(by, "by")
        check_same_rows(len(rows.table.values), len(codes), "by")
        missing = codes < 0
        if nan_policy != "omit":
            require_labels(missing, "by")
        if missing.all():
            raise ValueError("no row is left: by is missing in each")
        for column in keys.columns:
            warn_of_lookalikes(encode_labels(column)[0] if keys.tupled else column, "by")
        return cls(rows, keys, codes)

    def part(self, group: int) -> Rows:
        """One group's rows, with the same layout as the whole data."""
        return self.rows.take(self.members.of_group(group)).require_some().without_rounding()

    @cached
    def _places(self) -> dict[Any, int]:
        return {_comparable(label): group for group, label in enumerate(self.labels)}

    def find(self, label: Any) -> int:
        """The group that has this label, or -1."""
        return self._places.get(_comparable(label), -1)

    def _find_all(self, labels: list[Any]) -> list[int]:
        groups = [*map(self.find, labels)]
        if labels and max(groups) < 0 and not is_missing(labels[0]):
            given, own = labels[0], self.labels[0]
            if _text_parts(given) != _text_parts(own):
                warn(
                    f"by holds labels such as {describe(given)}, and the fit has labels such as "
                    f"{describe(own)}; text never equals a number, so every result is NaN"
                )
        if unknown := [label for label, group in zip(labels, groups, strict=True) if group < 0]:
            alike = set(map(likeness, self.labels))
            if mistyped := [label for label in unknown if likeness(label) in alike]:
                quoted = quote_unknown(mistyped, self.labels)
                warn(f"no group has the label {quoted}, so the result there is NaN")
        return groups

    def find_each(self, by: Data, count: int) -> Integers:
        """The group of each of `count` queries. `by` is a label for each query, or one for all."""
        parts, tupled = len(self.keys.columns), self.keys.tupled
        if tupled and isinstance(by, tuple) and len(by) == parts and not isinstance(by[0], tuple):
            return np.full(count, self._find_all([by])[0])
        if isinstance(by, np.ndarray) and not tupled and by.size in (count, 1):
            by = by.reshape(-1) if by.ndim else by[()]
        if not tupled and (isinstance(by, str | bytes) or not hasattr(by, "__len__")):
            return np.full(count, self._find_all([by])[0])
        keys, codes = encode_keys(by, "by", self.keys.names)
        if len(codes) != count:
            raise ValueError(
                f"at has {count} queries but by has {len(codes)} labels; they must match"
            )
        if (codes >= 0).any() and (len(keys.columns), keys.tupled) != (parts, tupled):
            raise ValueError(
                f"by must hold labels such as {describe(self.labels[0])}, as in the fit; got "
                f"{describe(keys.labels()[0])}"
            )
        return np.array([*self._find_all(keys.labels()), -1])[codes]

    def state(self) -> dict[str, Any]:
        """Of the extra arrays, only the weights are saved. Groups that have others are fitted
        singly, and those fits save them."""
        weighted = Extras(self.rows.extras.weights)
        return save_rows(Rows(self.rows.table, self.rows.responses, weighted)) | {
            "keys": self.keys.columns,
            "keys_tupled": self.keys.tupled,
            "key_names": self.keys.names,
            "groups": self.codes,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        # A batch shares this state, and its key "sizes" holds window sizes, not trials.
        rows, codes = load_rows(state | {"sizes": None}), np.array(state["groups"])
        names = None if state["key_names"] is None else tuple(map(str, state["key_names"]))
        keys = Keys([np.array(part) for part in state["keys"]], bool(state["keys_tupled"]), names)
        count = len(keys.labels())
        sound = codes.dtype.kind == "i" and codes.shape == (len(rows.table.values),)
        if not (sound and codes.min() >= -1 and codes.max() == count - 1):
            raise ValueError("the groups do not match the rows and the labels")
        return cls(rows, keys, codes.astype(np.int64))
