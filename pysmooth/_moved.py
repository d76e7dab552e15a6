"""The modules that pickles name but that have no file. This one answers for them all.

A pickle finds a function or class by its module and name. Fits name `pysmooth._frozen.restore`.
The other modules are where public functions and classes were defined at commit 483763f; since
then those name the public module that exports them.
"""

import importlib
import sys

_MODULES = (
    "_bias_variance _classifier _density _distortion _frozen _histogram _include _interval "
    "_kernel_sum _knn _local_fit _local_moments _local_polynomial _margins _projection _rates "
    "_runtime _search _subspace"
)


def __getattr__(name: str) -> object:
    if name == "restore":
        return importlib.import_module("pysmooth._base.frozen").restore
    # Tools probe every loaded module for names such as __path__, which must load nothing.
    for home in () if name.startswith("_") else ("pysmooth", "pysmooth.theory"):
        if name in (module := importlib.import_module(home)).__all__:
            return getattr(module, name)
    raise AttributeError(f"pysmooth has no {name!r}")


sys.modules.update({f"pysmooth.{name}": sys.modules[__name__] for name in _MODULES.split()})
