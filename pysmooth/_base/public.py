"""Marks what users may import."""

from collections.abc import Callable
from typing import TypeVar

Exported = TypeVar("Exported")


def exported_by(module: str) -> Callable[[Exported], Exported]:
    """Make reprs, help and pickles name the public module, so that the definition can move."""

    def mark(thing: Exported) -> Exported:
        thing.__module__ = module
        return thing

    return mark


public = exported_by("pysmooth")
