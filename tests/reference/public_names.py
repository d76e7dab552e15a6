"""Everything that users may import, for the tests that must leave none of it out."""

import importlib
import inspect
import pkgutil

import pysmooth as ps

MODULES = [ps] + [
    importlib.import_module(f"pysmooth.{module.name}")
    for module in pkgutil.iter_modules(ps.__path__)
    if not module.name.startswith("_")
]
# By full name, as in "pysmooth.theory.excess_risk".
EXPORTS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
FUNCTIONS = {name: thing for name, thing in EXPORTS.items() if not inspect.isclass(thing)}
CLASSES = {name: thing for name, thing in EXPORTS.items() if inspect.isclass(thing)}


def members(cls):
    """The public methods and properties that pysmooth gives a class, inherited ones included."""
    return {
        name: member
        for base in reversed(cls.__mro__)
        if base.__module__.partition(".")[0] == "pysmooth"
        for name, member in vars(base).items()
        if not name.startswith("_")
        and (inspect.isroutine(member) or isinstance(member, property))
        # scikit-learn writes these into every subclass.
        and not name.startswith("set_")
    }


MEMBERS = {
    f"{owner}.{name}": member
    for owner, cls in CLASSES.items()
    for name, member in members(cls).items()
}
