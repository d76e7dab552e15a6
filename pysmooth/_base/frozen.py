"""Immutable objects that pickle as named arrays and parameters, with a format version."""

import importlib
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from pysmooth._base.public import exported_by

# Raise this whenever a saved state changes its meaning, and convert older states in `_migrate`.
# 2 adds tables, and the codes that a classifier of many classes holds in place of indicators.
# 3 adds periods, metrics, categories, groups and kinds of noise, whose keys older states lack.
# 4 adds a density's correlation and adaptive steps; norms, sparse and float32 rows, a histogram's
# edges and the sparse projection; additive models and varying coefficients; time zones.
# 5 keeps the λ of a fit by span with its window, where earlier formats have them in its columns.
# 6 holds an additive model's basis and coefficients, where earlier formats have its bandwidths.
# 7 adds random effects, monotone terms, a family's parameters, and the level that is the event.
# 8 adds additive models that were fitted to chunks, and hold no rows.
FORMAT_VERSION = 8

_KINDS: dict[str, type["Frozen"]] = {}


class Frozen:
    """Base of fits, indexes and projections.

    A subclass names its `kind`, which is what a pickle records, so classes are free to move. Its
    public attributes are properties, and no others can be set.
    """

    _kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls._kind = kind
            _KINDS[kind] = cls

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            self.__delattr__(name)
        object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"cannot change {name}: a {type(self).__name__} is immutable")

    def _state(self) -> dict[str, Any]:
        """The data to pickle, as arrays and built-in values only."""
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild the object, checking the state as if it were a user's input."""
        raise NotImplementedError

    @classmethod
    def _migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Convert a state of an earlier format to the current format."""
        return state

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (self._kind, FORMAT_VERSION, self._state())


def class_of(kind: str) -> type[Frozen] | None:
    if kind not in _KINDS:
        # A class registers its kind when its module is imported, so import them all.
        package = importlib.import_module("pysmooth")
        for name in package.__all__:
            getattr(package, name)
    return _KINDS.get(kind)


@exported_by("pysmooth._frozen")
def restore(kind: str, version: int, state: dict[str, Any]) -> Frozen:
    """Every pickle names this function, so it must keep its name; see `pysmooth._moved`."""
    cls = class_of(kind)
    if not isinstance(version, int) or not 1 <= version <= FORMAT_VERSION or cls is None:
        raise ValueError(
            f"this pickle holds a {kind!r} in format {version!r}, and this pysmooth reads formats "
            f"up to {FORMAT_VERSION}; upgrade pysmooth"
        )
    try:
        return cls._from_state(state if version == FORMAT_VERSION else cls._migrate(state, version))
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise ValueError(f"this pickled {kind} is damaged: {error!r}") from error


def read_only(array: Any) -> Any:
    """A view that cannot be written through; anything but an array is returned as it is."""
    if isinstance(array, np.ndarray):
        array = array.view()
        array.flags.writeable = False
    return array


def brief(value: Any) -> str:
    """Format a parameter for a one-line repr."""
    if isinstance(value, np.ndarray):
        if value.size > 6:
            return f"<{'×'.join(map(str, value.shape))} values>"
        return f"[{', '.join(map(brief, value))}]"
    if isinstance(value, np.timedelta64):
        seconds = value / np.timedelta64(1, "s")
        units = {"days": 86400, "hours": 3600, "minutes": 60}
        unit = next((name for name, size in units.items() if seconds >= 2 * size), "s")
        return f"{seconds / units.get(unit, 1):.4g} {unit}"
    return f"{value:.4g}" if isinstance(value, float) else repr(value)
