"""Marks what users may import."""

import functools
import types
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

Exported = TypeVar("Exported")
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_DEFAULT_ERROR_STATE: Any = {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}


def own_error_state(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a function run under NumPy's default floating-point error state, whatever the caller has
    set. Kernel weights underflow by design."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        # Setting the state costs several times as much as reading it.
        if np.geterr() == _DEFAULT_ERROR_STATE:
            return function(*arguments, **options)
        with np.errstate(**_DEFAULT_ERROR_STATE):
            return function(*arguments, **options)

    return call


def _guard_methods(kind: type) -> None:
    for name, member in list(vars(kind).items()):
        if name.startswith("_") and name not in ("__add__", "__repr__"):
            continue
        if isinstance(member, property) and member.fget:
            setattr(kind, name, property(own_error_state(member.fget)))
        elif isinstance(member, types.FunctionType):
            setattr(kind, name, own_error_state(member))


def exported_by(module: str) -> Callable[[Exported], Exported]:
    """A decorator for public functions and classes.

    It makes reprs, help and pickles name the public module, so that the definition can move. It
    also applies `own_error_state` to a function, or to a class's public methods.
    """

    def mark(thing: Any) -> Any:
        if isinstance(thing, type):
            _guard_methods(thing)
        else:
            thing = own_error_state(thing)
        thing.__module__ = module
        return thing

    return mark


public = exported_by("pysmooth")
