# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
# cython: freethreading_compatible=True, binding=False
"""Passes arrays to the C++ core and releases the GIL. Callers have checked the input.

The headers in csrc/ explain the arguments, and _core.pyi gives their types and shapes. An object
holds on to the arrays that it was made from, which must not change.
"""

include "arrays.pxi"
include "runtime.pxi"
include "tree.pxi"
include "histogram.pxi"
include "neighbors.pxi"
include "sparse.pxi"
include "sums.pxi"
include "models.pxi"
include "limits.pxi"
include "tuning.pxi"
include "pilot.pxi"
include "groups.pxi"
include "dependence.pxi"
include "iterative.pxi"
include "grid.pxi"
include "splines.pxi"
include "varying.pxi"
include "api.pxi"
include "density.pxi"
include "subspace.pxi"
include "table.pxi"
