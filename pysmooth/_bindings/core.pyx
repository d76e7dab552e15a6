# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""Passes buffers to the C++ core and releases the GIL. Callers have checked the input."""

include "runtime.pxi"
include "grid.pxi"
include "histogram.pxi"
include "neighbors.pxi"
include "sums.pxi"
include "summary.pxi"
include "api.pxi"
include "density.pxi"
include "subspace.pxi"
