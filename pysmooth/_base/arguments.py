"""Checks of single options. Arrays of data are read in `_data`."""

import math
import numbers
from collections.abc import Collection, Sized
from typing import Any, TypeVar

import numpy as np

from pysmooth._base.types import Floats

Word = TypeVar("Word", bound=str)

_DRAWS_AT_ONCE = 1 << 22
# The largest number of quantiles, contours or plotted groups. Each is computed separately.
MOST_CURVES = 10_000
_FLAGS = (bool, np.bool_)


def describe(value: object) -> str:
    """A value as an error message quotes it."""
    text = repr(value.item() if isinstance(value, np.number) else value)
    return text if len(text) <= 60 and "\n" not in text else f"a {type(value).__name__}"


def _is_number(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool | np.timedelta64)


def check_integer(value: Any, name: str, *, low: int, high: int | None = None) -> int:
    if type(value) is not int and not _is_number(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer; got {describe(value)}")
    if value < low or (high is not None and value > high):
        allowed = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {allowed}; got {value}")
    return int(value)


def check_real(value: Any, name: str) -> float:
    if not _is_number(value, numbers.Real):
        raise TypeError(f"{name} must be a real number; got {describe(value)}")
    return float(value)


def check_positive(value: Any, name: str) -> float:
    number = check_real(value, name)
    if not 0 < number < math.inf:
        raise ValueError(f"{name} must be positive and finite; got {number}")
    return number


def check_fraction(value: Any, name: str, *, include_one: bool = False) -> float:
    number = check_real(value, name)
    if not (0 < number < 1 or (include_one and number == 1)):
        raise ValueError(f"{name} must lie in (0, 1{']' if include_one else ')'}; got {number}")
    return number


def check_few(values: Any, name: str) -> None:
    """Refuse an option that asks for more than `MOST_CURVES` curves."""
    if isinstance(values, Sized) and np.iterable(values) and len(values) > MOST_CURVES:
        raise ValueError(f"{name} has {len(values):,} entries, and the limit is {MOST_CURVES:,}")


def check_flag(value: Any, name: str) -> bool:
    if not isinstance(value, _FLAGS):
        raise TypeError(f"{name} must be True or False; got {describe(value)}")
    return bool(value)


def check_choice(value: Any, name: str, choices: Collection[Word]) -> Word:
    if isinstance(value, str) and value in choices:
        word: Any = str(value)
        return word  # type: ignore[no-any-return]
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {', '.join(map(repr, choices))}; got {describe(value)}")


def private_generator(rng: Any) -> "np.random.Generator":
    """A new generator, seeded from `rng`. Users often simulate their data with the same seed, and
    our draws must be independent of that data."""
    try:
        source = np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng must be None, a non-negative integer or a Generator; got {describe(rng)}"
        ) from None
    return np.random.default_rng(source.integers(2**63, size=4))


def draw_normals(generator: "np.random.Generator", shape: tuple[int, ...]) -> Floats:
    """The same draws as `standard_normal`, made in pieces so that Ctrl-C can interrupt them."""
    draws = np.empty(shape)
    for start in range(0, draws.size, _DRAWS_AT_ONCE):
        generator.standard_normal(out=draws.reshape(-1)[start : start + _DRAWS_AT_ONCE])
    return draws
