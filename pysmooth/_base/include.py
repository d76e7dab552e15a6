"""Where other extension modules find the compiled interface."""

import os

from pysmooth import _core
from pysmooth._base.public import public


@public
def get_include() -> str:
    """The folder of `pysmooth.pxd` and `pysmooth.h`, for Cython's and the C compiler's paths.

    Examples
    --------
    >>> import os
    >>> sorted(os.listdir(ps.get_include()))
    ['pysmooth.h', 'pysmooth.pxd']
    """
    # In an editable install, the folder lies beside the compiled module and not beside this file.
    return os.path.join(os.path.dirname(_core.__file__), "include")
